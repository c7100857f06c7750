"""Public ids, as docs/formats.md defines them. The key is 32 bytes."""
import hmac
import re
import string

DIGITS = string.digits + string.ascii_uppercase + string.ascii_lowercase


def _mask(tag, key):
    return int.from_bytes(hmac.digest(key, b"\x02" + tag, "sha256")[:8], "big")


def id_to_public(id, prefix, key):
    if len(key) != 32 or not re.fullmatch("[a-z][a-z0-9_]{0,29}", prefix) or not 0 <= id < 2**63:
        raise ValueError("invalid key, prefix or id")
    tag = hmac.digest(key, b"\x01" + id.to_bytes(8, "big") + prefix.encode(), "sha256")[:12]
    number = int.from_bytes(tag, "big") << 64 | id ^ _mask(tag, key)
    return prefix + "_" + "".join(DIGITS[number // 62**place % 62] for place in range(26, -1, -1))


def id_from_public(text, prefix, key):
    if not re.fullmatch(re.escape(prefix) + "_[0-9A-Za-z]{27}", text):
        raise ValueError("invalid public id")
    number = sum(DIGITS.index(text[-1 - place]) * 62**place for place in range(27))
    tag = ((number >> 64) % 2**96).to_bytes(12, "big")
    id = (number ^ _mask(tag, key)) % 2**63
    if not hmac.compare_digest(id_to_public(id, prefix, key), text):
        raise ValueError("invalid public id")
    return id
