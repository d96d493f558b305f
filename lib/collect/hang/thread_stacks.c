#include "collect/hang/thread_stacks.h"

#include <unistd.h>

#include "base/fd.h"
#include "base/host.h"
#include "base/units.h"
#include "collect/symbols/source_lines.h"

#define FRAME_LIMIT 128
#define STACK_LIMIT (512 * KIB)
/* Once the copies total this much, each further one is only as long as SHORT_STACK_LIMIT. */
#define TOTAL_STACK_LIMIT (256 * MIB)
#define SHORT_STACK_LIMIT (16 * KIB)

#define UNNAMED_CODE "its generated code has no names without a perf map, which ks-profile(1) says how to get"

/* Copying. */

/* A file's variables follow its code, and those that start as zero may run on into an anonymous mapping. */
static void note_mappings(struct hang_capture *capture, struct captured_process *process, const mappings *all)
{
    struct region file = {0};
    uint64_t inode = 0;

    vec_each(mapping, all) {
        bool continues =
            mapping->inode ? mapping->inode == inode : mapping->start == file.end && !*mapping->path;
        if (!continues) {
            if (file.binary)
                vec_push(&process->files, file);
            file = (struct region){.start = mapping->start, .offset = mapping->offset};
            inode = mapping->inode;
        }
        file.end = mapping->end;
        if (!mapping->executable)
            continue;

        regions_add_mapping(&process->code, &capture->binaries, process->threads.at[0].tid, mapping);
        file.binary = file.binary ?: regions_find(&process->code, mapping->start)->binary;
    }
}

static void copy_stack(struct hang_capture *capture, struct captured_thread *thread, int memory,
                       const mappings *all)
{
    uint64_t sp = thread->snapshot.registers[REGISTER_SP];
    size_t size = 0;

    vec_each(mapping, all)
        if (sp >= mapping->start && sp < mapping->end)
            size = MIN(mapping->end - sp,
                       capture->stack_bytes < TOTAL_STACK_LIMIT ? STACK_LIMIT : SHORT_STACK_LIMIT);

    ssize_t copied = pread(memory, buf_reserve(&thread->stack, size), size, (off_t)sp);
    thread->stack.size = (size_t)MAX(copied, 0);
    thread->snapshot.stack = buf_bytes(&thread->stack);
    thread->snapshot.stack_start = sp;
    capture->stack_bytes += thread->stack.size;
}

/* Python's frames are on the heap, so they are read now. A perf map can wait, once its directory is open. */
static void copy_script_frames(const struct hang_capture *capture, struct captured_process *process)
{
    vec_each(region, &process->code)
        if (!region->binary && !process->perf_map)
            process->perf_map = perf_map_open(process->pid, capture->binaries.rights);
    if (!python_runtime_find(&process->python.runtime, &process->code, NULL, 0))
        return;

    AUTO(remote) struct remote memory = {0};
    AUTO(pids) pids tids = {0};
    if (!remote_open(&memory, process->threads.at[0].tid, capture->binaries.rights))
        return;

    vec_each(thread, &process->threads)
        vec_push(&tids, thread->tid);
    python_index_threads(&process->python, &memory, &tids);

    for (size_t i = 0; i < tids.count && host_now() < capture->deadline; i++) {
        process->threads.at[i].python_stack = NEW(struct python_stack);
        python_read_thread(&process->python, &memory, tids.at[i], process->threads.at[i].python_stack);
    }
}

void thread_stacks_copy(struct hang_capture *capture, struct captured_process *process,
                        const held_threads *held)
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
    copy_script_frames(capture, process);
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

static void add_entry(struct stack_lists *lists, const char *function, const char *source,
                      const char *library)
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

static void add_script_frame(struct stack_lists *lists, const struct frame *frame)
{
    AUTO_FREE char *source =
        frame->script_line ? xprintf("%s:%u", frame->script, frame->script_line) : xstrdup(frame->script);

    add_entry(lists, frame->function, source, "");
}

static size_t find_frames(const struct captured_process *process, const struct captured_thread *thread,
                          struct frame frames[FRAME_LIMIT])
{
    size_t count = 0;

    if (process->code.count && thread->snapshot.registers[REGISTER_PC])
        count = unwind(&process->code, &thread->snapshot, frames, FRAME_LIMIT);
    if (thread->python_stack)
        count = mixed_stack_merge(thread->python_stack, process->python.runtime.binary, frames, count,
                                  FRAME_LIMIT);

    for (size_t i = 0; process->perf_map && i < count; i++)
        if (frames[i].is_generated)
            perf_map_name_frame(process->perf_map, &frames[i]);
    return count;
}

static char *find_variable(const struct captured_process *process, uint64_t address)
{
    uint64_t base;

    vec_each(file, &process->files)
        if (address >= file->start && address < file->end &&
            binary_address(file->binary, file->offset, &base))
            return source_variable_at(file->binary, base + address - file->start);
    return NULL;
}

static const char *problem_of(const struct captured_process *process, const struct captured_thread *thread)
{
    if (!process->readable)
        return "its memory may not be read";
    if (!thread->stack.size)
        return "its stack could not be read";
    if (process->python.runtime.binary && !thread->python_stack)
        return "its Python frames could not be read in time";
    if (thread->python_stack && thread->python_stack->note)
        return thread->python_stack->note;
    if (process->lacks_core)
        return "the core of its process could not be written, or not in time";
    if (!thread->has_registers && !process->outside)
        return "it was not stopped, so outer frames may be missing";
    return NULL;
}

static void resolve_thread(const struct captured_process *process, const struct captured_thread *thread,
                           struct map *known, struct sink *sink)
{
    AUTO(stack_lists) struct stack_lists lists = {0};
    AUTO_FREE char *variable = find_variable(process, thread->futex);
    struct frame frames[FRAME_LIMIT];
    size_t count = find_frames(process, thread, frames);
    const char *problem = problem_of(process, thread);

    for (const struct frame *frame = frames; frame < frames + count; frame++) {
        if (frame->script)
            add_script_frame(&lists, frame);
        else
            add_native_frame(&lists, known, frame);

        if (!problem && frame->is_generated && *frame->function == '[')
            problem = perf_map_problem(process->perf_map) ?: UNNAMED_CODE;
    }

    struct event event = {
        .type = EVENT_STACK,
        .pid = (uint32_t)process->pid,
        .tid = thread->tid == process->pid ? 0 : (uint32_t)thread->tid,
        .stack.functions = buf_bytes(&lists.functions),
        .stack.sources = buf_bytes(&lists.sources),
        .stack.libraries = buf_bytes(&lists.libraries),
        .stack.variable = variable,
        .stack.problem = problem,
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
    vec_each(process, &capture->processes) {
        if (process->perf_map)
            perf_map_refresh(process->perf_map);
        vec_each(thread, &process->threads)
            resolve_thread(process, thread, &known, job_sink(job));
    }
    map_clear(&known, free_places);
}

struct job *thread_stacks_resolve(struct hang_capture *capture)
{
    return job_start((struct job_plan){.run = resolve_all, .release = hang_capture_free, .context = capture});
}
