/*
 * Reading /proc/kallsyms makes the kernel format every symbol that it has, which takes longer than a short
 * command runs. A profile needs only a few of them, so bpf/symbol.bpf.c asks for those one by one. The file
 * is read only where that program cannot be loaded.
 */
#include "collect/symbols/kernel.h"

#include "base/map.h"
#include "base/rights.h"
#include "collect/probe/probe.h"
#include "collect/symbols/demangle.h"
#include "collect/symbols/table.h"

#include "generated/symbol.skel.h"

struct kernel_symbols {
    struct symbol_bpf *bpf; /* NULL if `table` is used instead */
    struct map names;       /* from an address to its function's name, or to "" */

    symbol_table table;
    char *table_text;
};

struct kernel_symbols *kernel_symbols_new(void)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    struct kernel_symbols *symbols = NEW(struct kernel_symbols);

    probe_prepare();
    symbols->bpf = symbol_bpf__open_and_load();
    if (!symbols->bpf)
        symbol_table_load_kernel(&symbols->table, &symbols->table_text);
    return symbols;
}

/* Returns the name or "", to be freed. */
static char *ask_kernel(struct symbol_bpf *bpf, uint64_t address)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    struct bpf_test_run_opts run = {.sz = sizeof(run)};
    const char *symbol = bpf->bss->symbol;

    bpf->bss->address = address;
    if (bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.name_address), &run) < 0 || run.retval ||
        starts_with(symbol, "0x"))
        return xstrdup("");

    /* Parts of the kernel are written in Rust. */
    AUTO_FREE char *name = xmemdup(symbol, strcspn(symbol, " "));
    return demangle(name) ?: TAKE(name);
}

const char *kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address)
{
    if (!symbols->bpf)
        return symbol_table_find(&symbols->table, address);

    struct map_entry *entry = map_put(&symbols->names, KEY(address));
    if (!entry->value)
        entry->value = ask_kernel(symbols->bpf, address);

    const char *name = entry->value;
    return *name ? name : NULL;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;

    symbol_bpf__destroy(symbols->bpf);
    map_cleanup(&symbols->names);
    symbol_table_cleanup(&symbols->table);
    free(symbols->table_text);
    free(symbols);
}
