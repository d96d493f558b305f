#include "collect/symbols/table.h"

#include "base/file.h"
#include "base/rights.h"
#include "base/units.h"

/* From the C++ runtime, which has no C header. */
char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status); // NOLINT

static int by_address(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    return COMPARE(a->address, b->address) ?: COMPARE(b->rank, a->rank) ?: strcmp(b->name, a->name);
}

void symbol_table_sort(symbol_table *table)
{
    vec_sort(table, by_address);
}

static void drop_parameters(char *name)
{
    char *end = strrchr(name, ')');
    for (int depth = 0; end && end > name; end--) {
        depth += (*end == ')') - (*end == '(');
        if (!depth) {
            *end = '\0';
            return;
        }
    }
}

const char *symbol_table_find(symbol_table *table, uint64_t address)
{
    size_t low = 0;
    for (size_t high = table->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (table->at[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    struct symbol *symbol = low ? &table->at[low - 1] : NULL;
    if (!symbol || (symbol->size && address - symbol->address >= symbol->size))
        return NULL;
    if (!symbol->demangled) {
        AUTO_FREE char *unversioned = xmemdup(symbol->name, strcspn(symbol->name, "@"));
        symbol->demangled =
            starts_with(unversioned, "_Z") ? __cxa_demangle(unversioned, NULL, NULL, &(int){0}) : NULL;
        if (symbol->demangled)
            drop_parameters(symbol->demangled);
        else
            symbol->demangled = TAKE(unversioned);
    }
    return symbol->demangled;
}

void symbol_table_cleanup(symbol_table *table)
{
    vec_each(symbol, table)
        free(symbol->demangled);
    free(table->at);
}

/* A line reads: ADDRESS TYPE NAME [MODULE]. Without privileges every address is 0. */
void symbol_table_load_kernel(symbol_table *table, char **text)
{
    struct buf all = {0};
    bool sorted = true;
    WITH_RIGHTS(RIGHTS_ROOT);
    file_read("/proc/kallsyms", 256 * MIB, &all);
    *text = buf_take(&all);
    for (char *rest = *text, *line; (line = strsep(&rest, "\n"));) {
        uint64_t address = strtoull(line, &line, 16);
        if (!address || strlen(line) < 4 || !strchr("tTwW", line[1]) || starts_with(line + 3, "__pfx_"))
            continue;
        line[strcspn(line, "\t")] = '\0';
        sorted &= !table->count || table->at[table->count - 1].address <= address;
        vec_push(table, (struct symbol){.address = address, .size = 0, .name = line + 3});
    }
    if (!sorted)
        symbol_table_sort(table);
}
