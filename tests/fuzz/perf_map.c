/* Perf maps, read at once and as they grow. */
#include "tests/fuzz/fuzz.h"

#include "collect/symbols/jit_table.h"

static const char *name_at(const struct jit_table *table, uint64_t address)
{
    const struct jit_function *function = jit_table_find(table, address);
    CHECK(!function || *function->name);
    return function ? function->name : "";
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    AUTO(jit_table) struct jit_table whole = {0};
    AUTO(jit_table) struct jit_table in_parts = {0};
    size_t used = jit_table_add(&whole, (struct bytes){data, size});
    CHECK(used <= size && !memchr(data + used, '\n', size - used));

    /* A map that is read while it grows must come out the same. */
    size_t first = jit_table_add(&in_parts, (struct bytes){data, size / 2});
    CHECK(first + jit_table_add(&in_parts, (struct bytes){data + first, size - first}) == used);
    CHECK(whole.bad_lines == in_parts.bad_lines);

    AUTO_FREE char *text = xmemdup(data, size);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        uint64_t start = strtoull(line, NULL, 16);
        for (int step = -1; step <= 1; step++)
            CHECK(streq(name_at(&whole, start + (uint64_t)step), name_at(&in_parts, start + (uint64_t)step)));
    }
    return 0;
}
