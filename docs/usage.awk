# Usage: awk -f usage.awk idgenctl.1 idgenctl.md
#
# Prints the page with each of its "usage" blocks written anew, for the commands that the block
# names. It reads the man page and not --help, whose form differs between releases of CLI11.

function plain(roff) {
    gsub(/\\f[BIR]/, "", roff)
    gsub(/\\-/, "-", roff)
    gsub(/\\\(aq/, "'", roff)
    gsub(/\\\(ti/, "~", roff)
    gsub(/\\e/, "\\", roff)
    return roff
}

function next_line(    line) {
    getline line
    return plain(line)
}

# An option that several commands share is described only where the page first has it.
function print_usage(name,    i, label, help, shared) {
    print synopsis[name]
    if (name != "")
        print "  " summary[name]
    for (i = 1; i <= options[name]; i++) {
        label = labels[name, i]
        help = helps[name, i]
        if (!described[label, help]++) {
            printf "    %-24s %s\n", label, help
        } else if (label ~ /^-/) {
            match(label, /--[a-z-]+/)
            shared = shared (shared == "" ? "" : ", ") substr(label, RSTART, RLENGTH)
        }
    }
    if (shared != "")
        print "    As above: " shared
    delete synopsis[name]
}

NR == FNR {
    if ($0 == ".SH SYNOPSIS") {
        synopsis[""] = next_line()
    } else if ($1 == ".SS") {
        command = plain($2)
        synopsis[command] = "idgenctl " plain(substr($0, 5))
        sub(/ \[OPTION\]\.\.\./, "", synopsis[command])
        summary[command] = next_line()
    } else if ($0 == ".TP" && (label = next_line()) !~ /^\.B /) {  # the others are exit codes
        labels[command, ++options[command]] = label
        helps[command, options[command]] = next_line()
    }
    next
}

/^```/ {
    in_block = $0 == "```usage"
    commands_in_block = 0
    print
    next
}

!in_block { print }

in_block && /^idgenctl/ {
    if (commands_in_block++)
        print ""
    name = $2 ~ /^[a-z]/ ? $2 : ""
    if (name in synopsis)
        print_usage(name)
    else
        errors = errors "\n  " $0 ": no such command"
}

END {
    for (name in synopsis)
        errors = errors "\n  idgenctl " name ": in no block"
    if (errors != "") {
        print "The page's commands are not idgenctl's:" errors >"/dev/stderr"
        exit 1
    }
}
