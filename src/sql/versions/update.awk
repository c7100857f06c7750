# Usage: awk -f update.awk RELEASED-SCRIPT TODAYS-SCRIPT UPDATE-SCRIPT
#
# Prints the update script with a new draft between its lines "-- BEGIN DRAFT" and "-- END DRAFT".
# The draft holds only what follows from the two install scripts without judgement:
#
# - A statement that the release lacks is copied, unless a line of it ends in "-- install only". A
#   new function gets no OR REPLACE, which could adopt a lookalike that someone has planted.
# - A changed comment, view or function's body is replaced, which keeps users' objects on it.
# - A function in idgen_private is dropped if it has gone or has another signature. A trigger
#   function is not, since users' tables may call it.
#
# Any other statement that has changed or gone is an error, until a person has dealt with it outside
# the draft and has said so there, in the line "-- By hand: ..." that the error shows.

function on_one_line(text) {
    gsub(/--[^\n]*/, "", text)
    gsub(/[ \n]+/, " ", text)
    gsub(/\( /, "(", text)
    sub(/;? $/, "", text)
    return text
}

# What tells a statement's later self from other statements. For most kinds that is all of its text.
function identity_of(statement,    line) {
    line = on_one_line(statement)
    if (line ~ /^CREATE FUNCTION /) {
        gsub(/ DEFAULT [^,)]*/, "", line)
        return substr(line, 1, index(line, ")"))
    }
    if (line ~ /^COMMENT ON /)
        return substr(line, 1, index(line, " IS ") - 1)
    if (match(line, /^CREATE (TABLE|VIEW|SEQUENCE|TYPE) [^ ]+ /))
        return substr(line, 1, RLENGTH - 1)
    return line
}

# All that CREATE OR REPLACE may be unable to change: the arguments, their defaults and the result.
function signature_of(statement,    line) {
    line = on_one_line(statement)
    return match(line, / (LANGUAGE|AS) /) ? substr(line, 1, RSTART) : line
}

function is_replaceable(identity) {
    return identity ~ /^(COMMENT ON|CREATE VIEW) / ||
        (identity ~ /^CREATE FUNCTION / &&
         signature_of(text[1, identity]) == signature_of(text[2, identity]))
}

# The name of the function that a statement creates, comments on or gives privileges for.
function function_in(identity) {
    return match(identity, /FUNCTION [^ (]+\(/) ? substr(identity, RSTART, RLENGTH) : ""
}

function end_statement(    identity) {
    if (statement != "" && statement !~ /-- install only\n/) {
        identity = identity_of(statement)
        order[file, ++count[file]] = identity
        text[file, identity] = statement
    }
    statement = gap = ""
}

# Deals with the released statements that today's script does not have as they were.
function retire(    i, identity, drops) {
    for (i = 1; i <= count[1]; ++i) {
        identity = order[1, i]
        if ((2, identity) in text &&
            (text[2, identity] == text[1, identity] || is_replaceable(identity)))
            continue
        if (identity in by_hand) {
            handled[identity] = 1
        } else if (identity ~ /^CREATE FUNCTION idgen_private\./ &&
                   signature_of(text[1, identity]) !~ /RETURNS trigger/) {
            drops = drops (drops == "" ? "" : ",\n    ") substr(identity, 17)
            dropped[function_in(identity)] = 1
        } else if (identity ~ /^CREATE/ || !(function_in(identity) in dropped)) {
            complain("cannot derive what becomes of a released statement. Write that, and add:",
                     identity)
        }
    }
    for (identity in by_hand)
        if (!(identity in handled))
            complain("no released statement needs this line:", identity)
    return drops == "" ? "" : "\nDROP FUNCTION " drops ";\n"
}

function complain(message, identity) {
    printf "update.awk: %s\n-- By hand: %s\n", message, identity >"/dev/stderr"
    failed = 1
}

function changes(    i, identity, statement, all) {
    for (i = 1; i <= count[2]; ++i) {
        identity = order[2, i]
        statement = text[2, identity]
        if (identity in handled)
            continue
        if ((1, identity) in text) {
            if (!is_replaceable(identity) && identity ~ /^CREATE FUNCTION /)
                ;    # retire() has dropped it
            else if (statement != text[1, identity])
                sub(/^CREATE /, "CREATE OR REPLACE ", statement)
            else if (identity ~ /^CREATE/ || !(function_in(identity) in dropped))
                continue
        }
        all = all (statement ~ /^CREATE/ ? "\n" : "") statement
    }
    return all
}

FNR == 1 { end_statement(); ++file }

file == 3 && $0 == "-- END DRAFT" { ++part }
file == 3 && part != 1 { around[part + 0] = around[part + 0] $0 "\n" }
file == 3 && part != 1 && /^-- By hand: / { by_hand[substr($0, 13)] = 1 }
file == 3 && $0 == "-- BEGIN DRAFT" { ++part }
file == 3 { next }

# A statement begins in the first column. Blank lines and comments count only inside one.
/^(--|$)/ { gap = gap $0 "\n"; next }
/^(ALTER|COMMENT|CREATE|DELETE|DO|DROP|GRANT|INSERT|REVOKE|SELECT|SET|UPDATE) / { end_statement() }
{ statement = statement (statement == "" ? "" : gap) $0 "\n"; gap = "" }

END {
    if (part != 2) {
        print "update.awk: the update script lacks its BEGIN DRAFT and END DRAFT" >"/dev/stderr"
        exit 1
    }
    drops = retire()
    if (failed)
        exit 1
    printf "%s%s%s\n%s", around[0], drops, changes(), around[2]
}
