/* Parses perf maps, and the names that V8, CPython and the JVM write in them. */
#include "collect/symbols/jit_table.h"

#include <ctype.h>

#include "base/text.h"

#define NAME_LIMIT 1024
/* Two numbers of 64 bits with their 0x and a space each. */
#define NUMBERS_LIMIT 38
/* For the lines of a map, and for the functions of all its versions. */
#define ENTRY_LIMIT 1000000
#define PYTHON_PREFIX "py::"
#define V8_REGEXP_PREFIX "RegExp"

/* Removes ":NUMBER" from the end of `text` and returns the number, or returns 0. */
static unsigned cut_number(char *text)
{
    char *colon = strrchr(text, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return 0;

    *colon = '\0';
    return (unsigned)strtoul(colon + 1, NULL, 10);
}

/*
 * V8 writes "JS:*name file:line:column", where the sign before the name is the compiler's tier. Without the
 * tier, all the code of a function has one name.
 */
static bool parse_v8_name(const char *text, struct jit_function *function)
{
    static const char *const kinds[] = {
        "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"};
    size_t kind = 0;
    while (kind < LENGTH(kinds) && !starts_with(text, kinds[kind]))
        kind++;
    if (kind == LENGTH(kinds))
        return false;

    text += strlen(kinds[kind]);
    text += strspn(text, "~^+*'");

    /* Both the name and the path can hold spaces. */
    const char *space = strstr(text, " /") ?: strstr(text, " file:") ?: strrchr(text, ' ');
    if (!space)
        return false;

    function->name = space == text ? xstrdup("(anonymous)") : xmemdup(text, (size_t)(space - text));
    function->script = xstrdup(space + 1);
    unsigned last = cut_number(function->script);
    function->line = cut_number(function->script) ?: last;
    return true;
}

/* V8 names the code of a regular expression by its text. Brackets mark that as no function's name. */
static bool parse_regexp_name(const char *text, struct jit_function *function)
{
    if (!starts_with(text, V8_REGEXP_PREFIX ":") && !starts_with(text, V8_REGEXP_PREFIX "."))
        return false;

    function->name = xprintf("[%s]", text);
    return true;
}

/* CPython writes "py::name:file". */
static bool parse_python_name(const char *text, struct jit_function *function)
{
    if (!starts_with(text, PYTHON_PREFIX))
        return false;

    text += strlen(PYTHON_PREFIX);
    const char *colon = strchr(text, ':');
    if (!colon || colon == text)
        return false;

    function->name = xmemdup(text, (size_t)(colon - text));
    function->script = xstrdup(colon + 1);
    return true;
}

/* The JVM writes "int app.Main.run(int)". As with C++, the return type and the parameters are left out. */
static bool parse_java_name(const char *text, struct jit_function *function)
{
    const char *space = strchr(text, ' ');
    if (!space || !ends_with(text, ")"))
        return false;

    size_t length = strcspn(space + 1, " (");
    if (space[1 + length] != '(' || !memchr(space + 1, '.', length))
        return false;
    function->name = xmemdup(space + 1, length);
    return true;
}

static struct jit_function *intern_function(struct jit_table *table, const char *text)
{
    struct jit_function *function = map_make(&table->functions, bytes_of(text), sizeof(*function));
    if (!function->name && !parse_v8_name(text, function) && !parse_regexp_name(text, function) &&
        !parse_python_name(text, function) && !parse_java_name(text, function))
        function->name = xstrdup(text);
    return function;
}

/* Parses a number and the spaces after it. */
static bool parse_hex(char **at, uint64_t *value)
{
    if (!isxdigit((unsigned char)**at))
        return false;

    *value = strtoull(*at, at, 16);
    size_t spaces = strspn(*at, " \t");
    *at += spaces;
    return spaces > 0;
}

static bool add_line(struct jit_table *table, struct bytes line)
{
    line = utf8_prefix(line, NUMBERS_LIMIT + NAME_LIMIT);
    AUTO_FREE char *copy = xmemdup(line.data, line.size);
    char *at = copy;
    uint64_t start, size;
    if (!parse_hex(&at, &start) || !parse_hex(&at, &size) || !*at || size > UINT64_MAX - start)
        return false;

    ranges_put(&table->ranges,
               (struct range){.start = start, .end = start + size, .value = intern_function(table, at)});
    return true;
}

size_t jit_table_add(struct jit_table *table, struct bytes text)
{
    size_t used = 0;
    for (const char *end; used < text.size && (end = memchr(text.data + used, '\n', text.size - used));) {
        struct bytes line = {text.data + used, (size_t)(end - text.data) - used};
        table->is_full = ++table->lines > ENTRY_LIMIT || table->functions.entries.count >= ENTRY_LIMIT;
        if (line.size && !table->is_full && !add_line(table, line))
            table->bad_lines++;
        used += line.size + 1;
    }
    return used;
}

const struct jit_function *jit_table_find(const struct jit_table *table, uint64_t address)
{
    const struct range *range = ranges_find(&table->ranges, address);
    return range ? range->value : NULL;
}

void jit_table_reset(struct jit_table *table)
{
    ranges_cleanup(&table->ranges);
    table->lines = 0;
    table->bad_lines = 0;
    table->is_full = false;
}

static void free_function(void *value)
{
    struct jit_function *function = value;
    free(function->name);
    free(function->script);
    free(function);
}

void jit_table_cleanup(struct jit_table *table)
{
    jit_table_reset(table);
    map_clear(&table->functions, free_function);
}
