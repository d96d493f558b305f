/* Compiles each expression at its first use, and keeps it until the process ends. */
#include "base/expression.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/map.h"

struct compiled_expression {
    pcre2_code *code;
    pcre2_match_data *data;
};

static struct map compiled_by_address;
static const struct compiled_expression *latest_match;
static const char *latest_text;

static const struct compiled_expression *compile(const char *expression)
{
    struct compiled_expression *compiled = map_make(&compiled_by_address, KEY(expression), sizeof(*compiled));
    if (compiled->code)
        return compiled;

    int error;
    size_t offset;
    compiled->code =
        pcre2_compile((PCRE2_SPTR)expression, PCRE2_ZERO_TERMINATED, PCRE2_DUPNAMES, &error, &offset, NULL);
    if (!compiled->code)
        abort(); /* no input can cause this, only a mistake in the source */

    pcre2_jit_compile(compiled->code, PCRE2_JIT_COMPLETE);
    compiled->data = pcre2_match_data_create_from_pattern(compiled->code, NULL);
    return compiled;
}

bool expression_matches(const char *expression, struct bytes text)
{
    if (!expression)
        return false;

    const struct compiled_expression *compiled = compile(expression);
    const char *start = text.data ?: "";
    latest_match = NULL;
    if (pcre2_match(compiled->code, (PCRE2_SPTR)start, text.size, 0, 0, compiled->data, NULL) < 0)
        return false;

    latest_match = compiled;
    latest_text = start;
    return true;
}

struct bytes expression_group(const char *name)
{
    PCRE2_SPTR first, last;
    int entry_size = latest_match
                         ? pcre2_substring_nametable_scan(latest_match->code, (PCRE2_SPTR)name, &first, &last)
                         : 0;
    if (entry_size <= 0)
        return (struct bytes){0};

    /* Several groups may have the name. Each entry of the table begins with a big-endian group number. */
    const size_t *offsets = pcre2_get_ovector_pointer(latest_match->data);
    for (PCRE2_SPTR entry = first; entry <= last; entry += entry_size) {
        const size_t *range = offsets + 2 * ((size_t)entry[0] << 8 | entry[1]);
        if (range[0] != PCRE2_UNSET)
            return (struct bytes){latest_text + range[0], range[1] - range[0]};
    }
    return (struct bytes){0};
}
