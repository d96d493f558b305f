/*
 * The stack of a process that dies of a fault. Its frames are named at once, and the raw stack is not kept.
 */
#include "collect/record/tracker/crashes.h"

#include <inttypes.h>

#include "base/path.h"

#define FRAME_LIMIT 128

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

void tracker_fault(struct tracker *tracker, const struct call *call, const struct snapshot *snapshot)
{
    AUTO(buf) struct buf functions = {0};
    AUTO(buf) struct buf locations = {0};
    struct process_memory *memory = &get_process(tracker, call->pid)->memory;
    struct frame frames[FRAME_LIMIT];

    /* Of several threads, the first to fault is the one that kills the process. */
    if (memory->crash)
        return;

    add_kernel_mappings(tracker, &memory->image);
    size_t count = unwind(&memory->image.code, snapshot, frames, FRAME_LIMIT);
    for (const struct frame *frame = frames; frame < frames + count; frame++) {
        const char *file = frame->binary ? path_basename(binary_path(frame->binary)) : "";
        buf_item(&functions, frame->function);
        buf_printf(&locations, "%s+0x%" PRIx64 "%c", file, frame->address, '\0');
    }

    struct event event = call_event(call, EVENT_CRASH);
    event.crash = (struct crash_fields){.stack = buf_bytes(&functions), .locations = buf_bytes(&locations)};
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
