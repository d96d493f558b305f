/* Looks up functions by address, and reads the kernel's symbols. */
#include "collect/symbols/table.h"

#include "base/file.h"
#include "base/rights.h"
#include "base/units.h"
#include "collect/symbols/demangle.h"

#define KALLSYMS_SIZE_LIMIT (256 * MIB)

#define RADIX_BITS 11
#define RADIX (1 << RADIX_BITS)

static size_t digit_of(const struct symbol *symbol, unsigned shift)
{
    return (symbol->address >> shift) % RADIX;
}

/* Copies the symbols in the order of one digit of their addresses, and keeps the order of equals. */
static void sort_by_digit(struct symbol *to, const struct symbol *from, size_t count, unsigned shift)
{
    size_t positions[RADIX + 1] = {0};

    for (size_t i = 0; i < count; i++)
        positions[digit_of(&from[i], shift) + 1]++;
    for (size_t digit = 1; digit < RADIX; digit++)
        positions[digit] += positions[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[positions[digit_of(&from[i], shift)]++] = from[i];
}

/* This is a radix sort, because a compiler has tens of thousands of symbols and runs for a moment only. */
void symbol_table_sort(symbol_table *table)
{
    uint64_t differing_bits = 0;
    vec_each(symbol, table)
        differing_bits |= symbol->address ^ table->at[0].address;
    if (!differing_bits)
        return;

    AUTO_FREE struct symbol *spare = xrealloc(NULL, table->count, sizeof(*spare));
    for (unsigned shift = 0; shift < sizeof(differing_bits) * CHAR_BIT && differing_bits >> shift;
         shift += RADIX_BITS) {
        struct symbol *sorted = spare;
        sort_by_digit(sorted, table->at, table->count, shift);
        spare = table->at;
        table->at = sorted;
        table->room = table->count;
    }
}

/* Among aliases, the name with the fewest leading underscores comes first, and then a global one. */
static int compare_aliases(const struct symbol *a, const struct symbol *b)
{
    return COMPARE(strspn(a->name, "_"), strspn(b->name, "_")) ?: COMPARE(a->local, b->local) ?: strcmp(a->name, b->name);
}

/* `last` is the last of the symbols at its address. */
static struct symbol *preferred_alias(symbol_table *table, struct symbol *last)
{
    struct symbol *best = last;

    for (struct symbol *alias = last; alias > table->at && alias[-1].address == last->address; alias--)
        if (compare_aliases(&alias[-1], best) < 0)
            best = &alias[-1];
    return best;
}

static struct symbol *nearest_at_or_below(symbol_table *table, uint64_t address)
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
    return low ? preferred_alias(table, &table->at[low - 1]) : NULL;
}

const char *symbol_table_find(symbol_table *table, uint64_t address)
{
    struct symbol *symbol = nearest_at_or_below(table, address);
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
