/* Looks up functions by address, and reads the kernel's symbols. */
#include "collect/symbols/table.h"

#include "base/file.h"
#include "base/rights.h"
#include "base/units.h"
#include "collect/symbols/demangle.h"

#define KALLSYMS_SIZE_LIMIT (256 * MIB)

/* Of the symbols at one address, the preferred one sorts last, which is where last_at_or_below() lands. */
static int by_address(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    return COMPARE(a->address, b->address) ?: COMPARE(b->rank, a->rank) ?: strcmp(b->name, a->name);
}

void symbol_table_sort(symbol_table *table)
{
    vec_sort(table, by_address);
}

static struct symbol *last_at_or_below(symbol_table *table, uint64_t address)
{
    size_t low = 0;
    size_t high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->at[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &table->at[low - 1] : NULL;
}

const char *symbol_table_find(symbol_table *table, uint64_t address)
{
    struct symbol *symbol = last_at_or_below(table, address);
    if (!symbol || (symbol->size && address - symbol->address >= symbol->size))
        return NULL;

    if (!symbol->demangled) {
        AUTO_FREE char *unversioned = xmemdup(symbol->name, strcspn(symbol->name, "@"));
        symbol->demangled = demangle(unversioned) ?: TAKE(unversioned);
    }
    return symbol->demangled;
}

void symbol_table_cleanup(symbol_table *table)
{
    vec_each(symbol, table)
        free(symbol->demangled);
    free(table->at);
}

/* Parses a line of /proc/kallsyms, "ADDRESS TYPE NAME\t[MODULE]". Returns false unless it is a function. */
static bool parse_kallsyms_line(char *line, struct symbol *symbol)
{
    /* Without privileges every address reads as 0. */
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);
    if (!address || strlen(rest) <= strlen(" T "))
        return false;

    /* The types are those of nm(1): text or weak. A __pfx_ symbol marks the padding before a function. */
    char type = rest[1];
    char *name = rest + strlen(" T ");
    if (!strchr("tTwW", type) || starts_with(name, "__pfx_"))
        return false;

    name[strcspn(name, "\t")] = '\0';
    *symbol = (struct symbol){.address = address, .name = name};
    return true;
}

void symbol_table_load_kernel(symbol_table *table, char **text)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    struct buf contents = {0};
    file_read("/proc/kallsyms", KALLSYMS_SIZE_LIMIT, &contents);
    *text = buf_take(&contents);

    bool sorted = true;
    for (char *rest = *text, *line; (line = strsep(&rest, "\n"));) {
        struct symbol symbol;
        if (!parse_kallsyms_line(line, &symbol))
            continue;
        if (table->count && symbol.address < table->at[table->count - 1].address)
            sorted = false;
        vec_push(table, symbol);
    }
    if (!sorted)
        symbol_table_sort(table);
}
