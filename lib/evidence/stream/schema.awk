# Turns formats/events.schema into a C header, C tables or a manual page: awk -v want=header|tables|manual.

BEGIN {
    split("uint octal errno signal address", unsigned, " ")
    for (i in unsigned)
        ctype[unsigned[i]] = "uint64_t "
    ctype["int"] = ctype["date"] = ctype["moment"] = ctype["duration"] = "int64_t "
    ctype["bool"] = "bool "
    ctype["string"] = ctype["prose"] = "const char *"
    ctype["text"] = ctype["digest"] = ctype["list"] = ctype["binary"] = "struct bytes "
}

# The current line without its first `skip` words. As usual in awk, parameters after the gap are local variables.
function rest(skip,    line) {
    line = $0
    while (skip--)
        sub(/^ *[^ ]+ */, "", line)
    return line
}

function refuse(why) {
    print FILENAME ":" FNR ": " why > "/dev/stderr"
    refused = 1
    exit 1
}

# The name of a field in C, where errno is a macro.
function member(field) {
    return field == "errno" ? "error" : field
}

/^ *(#|$)/ { next }

$1 == "event" {
    if ($2 in taken)
        refuse("number " $2 " is taken")
    taken[$2] = 1
    name = names[++count] = $3
    number[name] = $2
    aspects[name] = rest(3)
    layout[name] = name
    next
}

$1 == "set" {
    sets[++set_count] = $2
    set_words[$2] = rest(2)
    next
}

$1 == "reserved" {
    taken[$2] = 1
    reserved[++reserved_count] = $2
    reserved_classes[$2] = rest(2)
    next
}

$1 == "class" { classes[name] = rest(1); next }
$1 == "about" { about[name] = rest(1); next }
$1 == "text" { text[name] = rest(1); next }
# layout[name] is the event whose fields this one has: itself, or the one that its `like` line names.
$1 == "like" { layout[name] = $2; next }

# Any other line is a field: TAG NAME KIND DESCRIPTION. KIND? is optional, and KIND!a,b is hidden when a or b is set.
{
    n = ++fields[name]
    if ($1 != n + 7)
        refuse("tags count up from 8")
    field[name, n] = $2
    kind[name, n] = hidden_by[name, n] = $3
    sub(/[?!].*/, "", kind[name, n])
    sub(/^[^!]*!?/, "", hidden_by[name, n])
    optional[name, n] = $3 ~ /\?$/
    meaning[name, n] = rest(3)
    if (!(kind[name, n] in ctype))
        refuse("unknown kind " $3)
}

# Turns "reads changes" into "0 | ASPECT_READS | ASPECT_CHANGES".
function flag_expression(prefix, words) {
    words = toupper(words)
    gsub(/[A-Z]+/, "| " prefix "&", words)
    return "0 " words
}

function declare_set(set,    words, total, n) {
    total = split(set_words[set], words, " ")
    print "\nenum " set " {\n    " toupper(set) "_NONE, /* the field is empty, or has a word from a later release */"
    for (n = 1; n <= total; n++)
        print "    " toupper(set "_" words[n]) ","
    print "};\n\nenum " set " " set "_of(const char *word);"
    print "const char *" set "_name(enum " set " value);"
}

function define_set(set,    words, total, n) {
    total = split(set_words[set], words, " ")
    print "\nenum " set " " set "_of(const char *word)\n{"
    for (n = 1; n <= total; n++)
        print "    if (word && streq(word, \"" words[n] "\"))\n        return " toupper(set "_" words[n]) ";"
    print "    return " toupper(set) "_NONE;\n}"

    print "\nconst char *" set "_name(enum " set " value)\n{\n    static const char *const names[] = {\"\","
    for (n = 1; n <= total; n++)
        print "        \"" words[n] "\","
    print "    };\n    return names[value];\n}"
}

function header(    i, n, name) {
    print "#pragma once\n\n#include \"base/buf.h\"\n\nenum event_type {"
    for (i = 1; i <= count; i++)
        print "    EVENT_" toupper(names[i]) " = " number[names[i]] ","
    print "};"
    for (i = 1; i <= set_count; i++)
        declare_set(sets[i])
    for (i = 1; i <= count; i++) {
        name = names[i]
        if (layout[name] != name)
            continue
        print "\nstruct DESIGNATED_INIT " name "_fields {"
        for (n = 1; n <= fields[name]; n++)
            print "    " ctype[kind[name, n]] member(field[name, n]) "; /* " meaning[name, n] " */"
        print "};"
    }
    print "\n#define EVENT_BODIES \\"
    for (i = 1; i <= count; i++)
        print "    struct " layout[names[i]] "_fields " names[i] "; \\"
    print ""
}

function field_table(name,    n, m, mask, blank) {
    print "\nstatic const struct field " name "_table[] = {"
    for (n = 1; n <= fields[name]; n++) {
        mask = 0
        for (m = 1; m <= fields[name]; m++)
            if (index("," hidden_by[name, n] ",", "," field[name, m] ","))
                mask += 2 ^ (m - 1)
        printf "    {.name = \"%s\", .kind = FIELD_%s, .offset = offsetof(struct %s_fields, %s),\n", field[name, n],
            toupper(kind[name, n]), name, member(field[name, n])
        printf "        .optional = %d, .hidden_by = %s},\n", optional[name, n], mask
        if (ctype[kind[name, n]] == "const char *")
            blank = blank "." field[name, n] " = \"\", "
    }
    print "};\nstatic const struct " name "_fields " name "_blank = {" blank "};"
}

function tables(    i, name, like) {
    print "#include \"evidence/stream/event.h\""
    for (i = 1; i <= count; i++)
        if (layout[names[i]] == names[i])
            field_table(names[i])
    print "\nconst struct schema schemas[EVENT_TYPE_LIMIT] = {"
    for (i = 1; i <= count; i++) {
        name = names[i]
        like = layout[name]
        printf "    [%d] = {.name = \"%s\", .text = \"%s\",\n", number[name], name, name in text ? text[name] : text[like]
        printf "        .aspects = %s, .classes = %s,\n", flag_expression("ASPECT_", aspects[name]),
            flag_expression("EVENT_CLASS_", classes[name])
        printf "        .fields = %s_table, .field_count = %d, .blank = &%s_blank, .size = sizeof(%s_blank)},\n", like,
            fields[like], like, like
    }
    for (i = 1; i <= reserved_count; i++)
        printf "    [%d] = {.classes = %s},\n", reserved[i], flag_expression("EVENT_CLASS_", reserved_classes[reserved[i]])
    print "};"
    for (i = 1; i <= set_count; i++)
        define_set(sets[i])
}

function manual(    i, n, name) {
    print ".TH KS-EVENTS 5 2026-12-25 KernelSight\n.SH NAME\nks-events \\- every event type and its fields"
    print ".SH DESCRIPTION\nIn JSON each event has\n.BR type ,\n.BR time ,\nand where it has a process\n.B pid"
    print "and, for any thread but the first,\n.BR tid ."
    print "A field marked optional is left out when it is zero or empty.\n.BR ks-format (5)\ndefines the kinds."
    print ".SH EVENTS"
    for (i = 1; i <= count; i++) {
        name = names[i]
        print ".SS " name " (" number[name] ")\n" about[name]
        if (layout[name] != name)
            print "It has the fields of\n.BR " layout[name] " ."
        for (n = 1; n <= fields[name]; n++)
            print ".TP 14\n.B " field[name, n] "\n\\&" meaning[name, n] " (" kind[name, n] \
                (optional[name, n] ? ", optional" : "") \
                (hidden_by[name, n] != "" ? ", left out when there is " hidden_by[name, n] : "") ")"
    }
    print ".SH SEE ALSO\n.BR ks (7),\n.BR ks-cat (1),\n.BR ks-format (5)"
}

END {
    if (refused)
        exit 1
    if (want == "header")
        header()
    else if (want == "tables")
        tables()
    else
        manual()
}
