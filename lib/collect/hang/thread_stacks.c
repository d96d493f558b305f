#include "collect/hang/thread_stacks.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/units.h"
#include "collect/symbols/source_lines.h"

#define FRAME_LIMIT 128
#define STACK_LIMIT (512 * KIB)
/* Once the copies total this much, each further one is only as long as SHORT_STACK_LIMIT. */
#define TOTAL_STACK_LIMIT (256 * MIB)
#define SHORT_STACK_LIMIT (16 * KIB)

/* Copying. */

static struct binary *binary_of(struct hang_capture *capture, pid_t tid, const struct mapping *mapping)
{
    if (!mapping->inode && !streq(mapping->path, "[vdso]"))
        return NULL;

    /* This finds the file in another mount namespace as well, and a program even after it has been removed. */
    AUTO_FREE char *program = process_link(tid, "exe");
    bool is_program = program && starts_with(program, mapping->path) &&
                      streq(program + strlen(mapping->path), mapping->removed ? " (deleted)" : "");
    AUTO_FREE char *fallback =
        is_program ? xprintf("/proc/%d/exe", tid) : xprintf("/proc/%d/root%s", tid, mapping->path);
    struct binary_id id = {
        .path = mapping->path,
        .device = mapping->device,
        .inode = mapping->inode,
        .fallback = is_program || !mapping->removed ? fallback : NULL,
    };
    return binaries_get(&capture->binaries, &id);
}

/* A file's variables follow its code, and those that start as zero may run on into an anonymous mapping. */
static void note_mappings(struct hang_capture *capture, struct captured_process *process, const mappings *all)
{
    struct region file = {0};
    uint64_t inode = 0;

    vec_each(mapping, all) {
        bool continues = mapping->inode ? mapping->inode == inode : mapping->start == file.end && !*mapping->path;
        if (!continues) {
            if (file.binary)
                vec_push(&process->files, file);
            file = (struct region){.start = mapping->start, .offset = mapping->offset};
            inode = mapping->inode;
        }
        file.end = mapping->end;
        if (!mapping->executable)
            continue;

        struct region code = {.start = mapping->start, .end = mapping->end, .offset = mapping->offset};
        code.binary = binary_of(capture, process->threads.at[0].tid, mapping);
        file.binary = file.binary ?: code.binary;
        vec_push(&process->code, code);
    }
}

static void copy_stack(struct hang_capture *capture, struct captured_thread *thread, int memory,
                       const mappings *all)
{
    uint64_t sp = thread->snapshot.registers[REGISTER_SP];
    size_t size = 0;

    vec_each(mapping, all)
        if (sp >= mapping->start && sp < mapping->end)
            size = MIN(mapping->end - sp, capture->stack_bytes < TOTAL_STACK_LIMIT ? STACK_LIMIT : SHORT_STACK_LIMIT);

    ssize_t copied = pread(memory, buf_reserve(&thread->stack, size), size, (off_t)sp);
    thread->stack.size = (size_t)MAX(copied, 0);
    thread->snapshot.stack = buf_bytes(&thread->stack);
    thread->snapshot.stack_start = sp;
    capture->stack_bytes += thread->stack.size;
}

void thread_stacks_copy(struct hang_capture *capture, struct captured_process *process, const held_threads *held)
{
    AUTO_CLOSE int memory = process_open_memory(process->pid, capture->binaries.rights);
    AUTO(mappings) mappings all = {0};
    if (!process->threads.count)
        return;

    process_mappings(process->threads.at[0].tid, &all);
    note_mappings(capture, process, &all);

    for (size_t i = 0; i < process->threads.count; i++) {
        struct captured_thread *thread = &process->threads.at[i];

        thread->has_registers = held->count && held->at[i].has_registers;
        if (thread->has_registers)
            snapshot_set_registers(&thread->snapshot, &held->at[i].registers);
        copy_stack(capture, thread, memory, &all);
    }
}

/* Naming. */

struct stack_lists {
    struct buf functions, sources, libraries;
};

static void stack_lists_cleanup(struct stack_lists *lists)
{
    buf_cleanup(&lists->functions);
    buf_cleanup(&lists->sources);
    buf_cleanup(&lists->libraries);
}

static void add_entry(struct stack_lists *lists, const char *function, const char *source, const char *library)
{
    buf_item(&lists->functions, function);
    buf_item(&lists->sources, source ?: "");
    buf_item(&lists->libraries, library);
}

/* `known` holds the source_places of each binary and address, since many threads have the same frames. */
static void add_native_frame(struct stack_lists *lists, struct map *known, const struct frame *frame)
{
    uint64_t key[] = {(uintptr_t)frame->binary, frame->address};
    source_places *places = map_make(known, KEY(key), sizeof(*places));

    if (!places->count)
        source_places_find(places, frame->binary, frame->address);
    vec_each(place, places)
        add_entry(lists, place->function ?: frame->function, place->location,
                  frame->binary ? binary_path(frame->binary) : "");
}

static char *find_variable(const struct captured_process *process, uint64_t address)
{
    uint64_t base;

    vec_each(file, &process->files)
        if (address >= file->start && address < file->end && binary_address(file->binary, file->offset, &base))
            return source_variable_at(file->binary, base + address - file->start);
    return NULL;
}

static const char *problem_of(const struct captured_process *process, const struct captured_thread *thread)
{
    if (!process->readable)
        return "its memory may not be read";
    if (!thread->stack.size)
        return "its stack could not be read";
    if (!thread->has_registers)
        return "it was not stopped, so outer frames may be missing";
    return NULL;
}

static void resolve_thread(const struct captured_process *process, const struct captured_thread *thread,
                           struct map *known, struct sink *sink)
{
    AUTO(stack_lists) struct stack_lists lists = {0};
    AUTO_FREE char *variable = find_variable(process, thread->futex);
    struct frame frames[FRAME_LIMIT];
    size_t count = 0;

    if (process->code.count && thread->snapshot.registers[REGISTER_PC])
        count = unwind(&process->code, &thread->snapshot, frames, FRAME_LIMIT);
    for (size_t i = 0; i < count; i++)
        add_native_frame(&lists, known, &frames[i]);

    struct event event = {
        .type = EVENT_STACK,
        .pid = (uint32_t)process->pid,
        .tid = thread->tid == process->pid ? 0 : (uint32_t)thread->tid,
        .stack.functions = buf_bytes(&lists.functions),
        .stack.sources = buf_bytes(&lists.sources),
        .stack.libraries = buf_bytes(&lists.libraries),
        .stack.variable = variable,
        .stack.problem = problem_of(process, thread),
    };
    sink_emit(sink, &event);
}

static void free_places(void *places)
{
    source_places_cleanup(places);
    free(places);
}

static void resolve_all(struct job *job, void *context)
{
    struct hang_capture *capture = context;
    struct map known = {0};

    WITH_RIGHTS(capture->binaries.rights);
    vec_each(process, &capture->processes)
        vec_each(thread, &process->threads)
            resolve_thread(process, thread, &known, job_sink(job));
    map_clear(&known, free_places);
}

struct job *thread_stacks_resolve(struct hang_capture *capture)
{
    return job_start((struct job_plan){.run = resolve_all, .release = hang_capture_free, .context = capture});
}
