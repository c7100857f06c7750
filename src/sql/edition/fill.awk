# Usage: [IDGEN_SCHEMA=NAME] awk -v version=VERSION -f fill.awk FRAME FILE...
#
# Prints the frame with the files in place of its line "@script@", and fills in @version@ and, if
# one is given, @schema@.

function fill(line,    at) {
    gsub(/@version@/, version, line)
    if (("IDGEN_SCHEMA" in ENVIRON) && (at = index(line, "@schema@")))
        line = substr(line, 1, at - 1) ENVIRON["IDGEN_SCHEMA"] substr(line, at + 8)
    return line "\n"
}

FNR == 1 && ++file > 2 { script = script "\n" }
file > 1 { script = script fill($0); next }
$0 == "@script@" { ++part; next }
{ frame[part + 0] = frame[part + 0] fill($0) }

END {
    if (("IDGEN_SCHEMA" in ENVIRON) && ENVIRON["IDGEN_SCHEMA"] ~ /["$'\\]|^$/) {
        print "SCHEMA must be a name without quotes, dollar signs and backslashes." >"/dev/stderr"
        exit 1
    }
    printf "%s%s%s", frame[0], script, frame[1]
}
