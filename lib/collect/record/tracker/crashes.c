/*
 * The stack of a process that dies of a fault. Its frames are named at once, and the raw stack is not kept.
 */
#include "collect/record/tracker/crashes.h"

#include <inttypes.h>

#include "base/path.h"
#include "collect/symbols/mixed_stack.h"

#define FRAME_LIMIT 128
#define MIXED_FRAME_LIMIT (FRAME_LIMIT + PYTHON_FRAME_LIMIT)

#define NOTE_NO_STATE "the Python frames are missing: the state of the thread was not found"
#define NOTE_CUT "the Python stack is partial: its outer frames were not copied, or were corrupt"

void tracker_add_code(struct tracker *tracker, const struct call *call, const struct file_object *file,
                      struct region region)
{
    if (file->path && *file->path == '/') {
        struct binary_id id = {.path = file->path, .device = file->device, .inode = file->inode};
        region.binary = binaries_get(&tracker->binaries, &id);
    }
    regions_add(&get_process(tracker, call->pid)->memory.image.code, region);
}

static void add_segment(struct process_image *image, struct binary *binary, uint64_t start,
                        const struct code_segment *segment)
{
    struct region region = {
        .start = start,
        .end = start + segment->size,
        .offset = segment->offset,
        .binary = binary,
    };
    regions_add(&image->code, region);
}

/* The kernel maps the program and its loader itself, so no system call has said where they are. */
static void add_kernel_mappings(struct tracker *tracker, struct process_image *image)
{
    struct code_segment program_code;
    if (!image->program || !image->code_start || !binary_code(image->program, &program_code))
        return;
    add_segment(image, image->program, image->code_start, &program_code);

    if (!program_code.interpreter)
        return;
    struct binary *loader =
        binaries_get(&tracker->binaries, &(struct binary_id){.path = program_code.interpreter});
    struct code_segment loader_code;
    if (loader && binary_code(loader, &loader_code))
        add_segment(image, loader, image->loader_base + loader_code.address, &loader_code);
}

void tracker_copy_memory(struct tracker *tracker, const struct call *call, uint64_t address)
{
    struct remote *copy = &get_process(tracker, call->pid)->memory.copied_blocks;

    for (size_t offset = 0; offset + REMOTE_BLOCK_SIZE <= call->blob.size; offset += REMOTE_BLOCK_SIZE)
        remote_add_block(copy, address + offset, (struct bytes){call->blob.data + offset, REMOTE_BLOCK_SIZE});
}

/* Merges the Python frames, if there are any, into `frames`. Returns why some are missing, or NULL. */
static const char *add_python_frames(struct python *python, struct process_memory *memory, uint64_t state,
                                     struct frame *frames, size_t *count)
{
    if (!python_runtime_find(&python->runtime, &memory->image.code, frames, *count))
        return NULL;

    if (!state) {
        bool runs_python = false;
        for (size_t i = 0; i < *count; i++)
            runs_python |= python_is_eval_frame(&frames[i]);
        if (*python->runtime.problem)
            return python->runtime.problem;
        return runs_python ? NOTE_NO_STATE : NULL;
    }

    struct python_stack stack;
    python_read_state(python, &memory->copied_blocks, state, &stack);
    *count = mixed_stack_merge(&stack, python->runtime.binary, frames, *count, MIXED_FRAME_LIMIT);
    if (!stack.count && !stack.note)
        return NOTE_NO_STATE;
    return stack.is_broken ? NOTE_CUT : stack.note;
}

static void add_location(struct buf *locations, const struct frame *frame)
{
    if (frame->script)
        buf_printf(locations, "%s:%u", frame->script, frame->script_line);
    else
        buf_printf(locations, "%s+0x%" PRIx64, frame->binary ? path_basename(binary_path(frame->binary)) : "",
                   frame->address);
    buf_char(locations, '\0');
}

void tracker_fault(struct tracker *tracker, const struct call *call, const struct snapshot *snapshot,
                   uint64_t python_state)
{
    AUTO(buf) struct buf functions = {0};
    AUTO(buf) struct buf locations = {0};
    AUTO(python) struct python python = {0};
    struct process_memory *memory = &get_process(tracker, call->pid)->memory;
    struct frame frames[MIXED_FRAME_LIMIT];

    /* Of several threads, the first to fault is the one that kills the process. */
    if (memory->crash)
        return;

    add_kernel_mappings(tracker, &memory->image);
    size_t count = unwind(&memory->image.code, snapshot, frames, FRAME_LIMIT);
    const char *note = add_python_frames(&python, memory, python_state, frames, &count);
    remote_cleanup(&memory->copied_blocks);
    for (const struct frame *frame = frames; frame < frames + count; frame++) {
        buf_item(&functions, frame->function);
        add_location(&locations, frame);
    }

    struct event event = call_event(call, EVENT_CRASH);
    event.crash = (struct crash_fields){.stack = buf_bytes(&functions), .locations = buf_bytes(&locations)};
    if (note)
        event.crash.note = note;
    memory->crash = event_clone(&event);
}

void report_crash(struct tracker *tracker, const struct call *call, struct tracked_process *process,
                  int signal)
{
    const struct process_memory *memory = &process->memory;
    struct event event = memory->crash ? event_copy(memory->crash) : call_event(call, EVENT_CRASH);

    event.time = call->time;
    event.crash.signal = (uint64_t)signal;
    event.crash.address = memory->fault_address;
    if (memory->image.program) {
        event.crash.path = binary_path(memory->image.program);
        event.crash.build_id = binary_build_id(memory->image.program);
    }
    tracker_emit(tracker, &event);
}
