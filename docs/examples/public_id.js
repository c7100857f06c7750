// Public ids, as docs/formats.md defines them. An id is a BigInt, and the key a Buffer of 32 bytes.
const { createHmac, timingSafeEqual } = require('node:crypto');

const DIGITS = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';

const bytes = (number, count) => Buffer.from(number.toString(16).padStart(2 * count, '0'), 'hex');
const hmac = (key, ...parts) => createHmac('sha256', key).update(Buffer.concat(parts)).digest();
const mask = (tag, key) => hmac(key, bytes(2, 1), tag).readBigUInt64BE();

function idToPublic(id, prefix, key) {
  if (key.length !== 32 || !/^[a-z][a-z0-9_]{0,29}$/.test(prefix) || id >> 63n !== 0n) {
    throw new RangeError('invalid key, prefix or id');
  }
  const tag = hmac(key, bytes(1, 1), bytes(id, 8), Buffer.from(prefix)).subarray(0, 12);
  let number = BigInt(`0x${tag.toString('hex')}`) << 64n | id ^ mask(tag, key);
  let text = '';
  for (; text.length < 27; number /= 62n) text = DIGITS[number % 62n] + text;
  return `${prefix}_${text}`;
}

function idFromPublic(text, prefix, key) {
  const body = text.slice(-27);
  if (text === `${prefix}_${body}` && /^[0-9A-Za-z]{27}$/.test(body)) {
    const number = [...body].reduce((sum, digit) => sum * 62n + BigInt(DIGITS.indexOf(digit)), 0n);
    const id = BigInt.asUintN(63, number ^ mask(bytes(BigInt.asUintN(96, number >> 64n), 12), key));
    if (timingSafeEqual(Buffer.from(idToPublic(id, prefix, key)), Buffer.from(text))) return id;
  }
  throw new RangeError('invalid public id');
}

module.exports = { idToPublic, idFromPublic };
