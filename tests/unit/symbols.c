/*
 * Without arguments, compares a table of symbols with a linear search. With hexadecimal addresses, prints the
 * kernel's function at each.
 */
#include "check.h"
#include "collect/symbols/kernel.h"
#include "collect/symbols/table.h"

#define SYMBOL_COUNT 3000
#define SYMBOL_SIZE 16
#define NAME_SIZE 16

static void check_against_linear_search(uint64_t base, uint64_t span)
{
    static char names[SYMBOL_COUNT][NAME_SIZE];
    uint64_t addresses[SYMBOL_COUNT];
    symbol_table table = {0};

    /* The names sort as their numbers do, so of several at one address the first is preferred. */
    for (size_t i = 0; i < SYMBOL_COUNT; i++) {
        snprintf(names[i], NAME_SIZE, "f%05zu", i);
        addresses[i] = base + draw(span / SYMBOL_SIZE) * SYMBOL_SIZE;
        vec_push(&table, (struct symbol){.address = addresses[i], .size = SYMBOL_SIZE, .name = names[i]});
    }
    symbol_table_sort(&table);

    for (size_t i = 0; i < SYMBOL_COUNT; i++) {
        uint64_t address = addresses[i] + draw(2UL * SYMBOL_SIZE);
        size_t first = 0;
        while (first < SYMBOL_COUNT && address - addresses[first] >= SYMBOL_SIZE)
            first++;
        CHECK(streq(symbol_table_find(&table, address) ?: "", first < SYMBOL_COUNT ? names[first] : ""));
    }
    symbol_table_cleanup(&table);
}

static void check_aliases(void)
{
    symbol_table table = {0};

    vec_push(&table, (struct symbol){.address = 1, .name = "__read"});
    vec_push(&table, (struct symbol){.address = 1, .name = "read"});
    vec_push(&table, (struct symbol){.address = 1, .name = "a_local_read", .local = true});
    symbol_table_sort(&table);
    CHECK(streq(symbol_table_find(&table, 1), "read"));
    symbol_table_cleanup(&table);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        AUTO(kernel_symbols) struct kernel_symbols *kernel = kernel_symbols_new();
        for (int i = 1; i < argc; i++)
            puts(kernel_symbols_find(kernel, strtoull(argv[i], NULL, 16)) ?: "none");
        return 0;
    }

    check_against_linear_search(0, 1 << 15);
    check_against_linear_search(0xffffffff81000000, 1 << 26);
    check_against_linear_search(0, 1ULL << 63);
    check_aliases();
    return 0;
}
