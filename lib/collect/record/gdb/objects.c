/*
 * gdb could find the libraries itself, but it would look on the host for one that was loaded by a relative
 * path. So we list them, with absolute paths. That list is the process's own, and may be anything.
 */
#include "collect/record/gdb/objects.h"

#include <limits.h>
#include <link.h>

#include "base/text.h"
#include "collect/record/ptrace/tasks.h"
#include "sys/processes.h"

#define LIBRARY_LIMIT 4096
#define TABLE_ENTRY_LIMIT 1024

struct stopped_memory {
    const breakpoints *breakpoints;
    pid_t tid;
};

static bool read_struct(const struct stopped_memory *memory, uint64_t address, void *out, size_t size)
{
    AUTO(buf) struct buf data = {0};
    bool whole = breakpoints_read_memory(memory->breakpoints, memory->tid, address, size, &data);

    if (whole)
        memcpy(out, data.data, size);
    return whole;
}

static uint64_t auxiliary_value(const struct buf *vector, uint64_t type)
{
    for (size_t at = 0; at + sizeof(Elf64_auxv_t) <= vector->size; at += sizeof(Elf64_auxv_t)) {
        Elf64_auxv_t entry;

        memcpy(&entry, vector->data + at, sizeof(entry));
        if (entry.a_type == type)
            return entry.a_un.a_val;
    }
    return 0;
}

/* The address of the loader's struct r_debug, or 0 if the program is static or has yet to be loaded. */
static uint64_t find_loader_state(const struct stopped_memory *memory)
{
    AUTO(buf) struct buf vector = {0};
    uint64_t bias = 0, dynamic = 0;
    Elf64_Phdr header;
    Elf64_Dyn entry;

    process_read(memory->tid, "auxv", &vector);
    uint64_t headers = auxiliary_value(&vector, AT_PHDR);
    uint64_t count = MIN(auxiliary_value(&vector, AT_PHNUM), TABLE_ENTRY_LIMIT);
    for (size_t i = 0;
         i < count && read_struct(memory, headers + i * sizeof(header), &header, sizeof(header)); i++) {
        if (header.p_type == PT_PHDR)
            bias = headers - header.p_vaddr;
        else if (header.p_type == PT_DYNAMIC)
            dynamic = header.p_vaddr;
    }

    for (size_t i = 0; dynamic && i < TABLE_ENTRY_LIMIT; i++) {
        if (!read_struct(memory, bias + dynamic + i * sizeof(entry), &entry, sizeof(entry)) ||
            entry.d_tag == DT_NULL)
            break;
        if (entry.d_tag == DT_DEBUG)
            return entry.d_un.d_ptr;
    }
    return 0;
}

/* Leaves `path` empty for a library that is no file. */
static void find_library_path(const struct stopped_memory *memory, const struct link_map *library,
                              const mappings *mapped, struct buf *path)
{
    char byte;

    while (path->size < PATH_MAX && read_struct(memory, (uintptr_t)library->l_name + path->size, &byte, 1) &&
           byte)
        buf_char(path, byte);
    if (*buf_text(path) == '/')
        return;

    path->size = 0;
    vec_each(mapping, mapped)
        if ((uintptr_t)library->l_ld >= mapping->start && (uintptr_t)library->l_ld < mapping->end &&
            mapping->path && *mapping->path == '/')
            buf_puts(path, mapping->path);
}

static void describe_libraries(const struct stopped_memory *memory, struct buf *out)
{
    AUTO(mappings) mappings mapped = {0};
    uint64_t state_address = find_loader_state(memory);
    struct r_debug state;
    struct link_map library;

    /* The first entry is the program. */
    buf_puts(out, "<library-list-svr4 version=\"1.0\"");
    if (!state_address || !read_struct(memory, state_address, &state, sizeof(state)) ||
        !read_struct(memory, (uintptr_t)state.r_map, &library, sizeof(library))) {
        buf_puts(out, "/>");
        return;
    }
    buf_printf(out, " main-lm=\"0x%lx\">", (uintptr_t)state.r_map);
    process_mappings(memory->tid, &mapped);

    for (size_t i = 0; i < LIBRARY_LIMIT && library.l_next; i++) {
        AUTO(buf) struct buf path = {0};
        uintptr_t address = (uintptr_t)library.l_next;
        if (!read_struct(memory, address, &library, sizeof(library)))
            break;

        find_library_path(memory, &library, &mapped, &path);
        if (!path.size)
            continue;
        buf_puts(out, "<library name=\"");
        text_markup(out, buf_bytes(&path));
        buf_printf(out, "\" lm=\"0x%lx\" l_addr=\"0x%lx\" l_ld=\"0x%lx\" lmid=\"0x%lx\"/>", address,
                   library.l_addr, (uintptr_t)library.l_ld, state_address);
    }
    buf_puts(out, "</library-list-svr4>");
}

uint64_t object_find_tls(const struct inferior *inferior, const struct traced_task *task, uint64_t layout,
                         uint64_t library)
{
    const struct stopped_memory memory = {&inferior->breakpoints, task->tid};
    struct {
        uint32_t bits, count, offset;
    } field;
    struct {
        uint64_t value, unused;
    } length, block;
    uint64_t table, number = 1; /* a static program has no struct link_map, and the only block */

    if (library && (!read_struct(&memory, layout, &field, sizeof(field)) ||
                    !read_struct(&memory, library + field.offset, &number, sizeof(number))))
        return 0;

    /* The table's length is in the entry before it. */
    if (!read_struct(&memory, processor_tls_table_pointer(task), &table, sizeof(table)) ||
        !read_struct(&memory, table - sizeof(length), &length, sizeof(length)) || !number ||
        number > length.value || !read_struct(&memory, table + number * sizeof(block), &block, sizeof(block)))
        return 0;
    return block.value == UINT64_MAX ? 0 : block.value;
}

static void describe_threads(const struct inferior *inferior, struct buf *out)
{
    buf_puts(out, "<threads>");
    vec_each(thread, &inferior->threads) {
        AUTO(buf) struct buf name = {0};
        pid_t tid = (*thread)->task->tid;

        process_read(tid, "comm", &name);
        buf_printf(out, "<thread id=\"p%x.%x\" name=\"", inferior->pid, tid);
        text_markup(out, (struct bytes){name.data, name.size ? name.size - 1 : 0});
        buf_puts(out, "\"/>");
    }
    buf_puts(out, "</threads>");
}

void object_add_program(pid_t tid, struct buf *out)
{
    AUTO_FREE char *path = process_link(tid, "exe");
    AUTO(buf) struct buf escaped = {0};

    /* gdb prints the path as it is. */
    text_escape(&escaped, bytes_of(path ?: ""));
    if (path && *path == '/' && !ends_with(path, " (deleted)") && streq(path, buf_text(&escaped)))
        buf_puts(out, path);
    else
        buf_printf(out, "/proc/%d/exe", tid);
}

bool object_describe(const struct inferior *inferior, pid_t tid, const char *request, struct buf *out)
{
    siginfo_t info;

    if (starts_with(request, "features:read:target.xml:"))
        buf_puts(out, "<target><architecture>" GDB_ARCHITECTURE
                      "</architecture><osabi>GNU/Linux</osabi></target>");
    else if (starts_with(request, "auxv:read:"))
        process_read(tid, "auxv", out);
    else if (starts_with(request, "exec-file:read:"))
        object_add_program(tid, out);
    else if (starts_with(request, "threads:read:"))
        describe_threads(inferior, out);
    else if (starts_with(request, "libraries-svr4:read:"))
        describe_libraries(&(struct stopped_memory){&inferior->breakpoints, tid}, out);
    else if (starts_with(request, "siginfo:read:") &&
             task_request(PTRACE_GETSIGINFO, tid, 0, (uintptr_t)&info) == 0)
        buf_add(out, &info, sizeof(info));
    else
        return false;
    return true;
}
