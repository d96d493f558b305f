/* The stack of a process that dies of a fault. It is named here and now; its raw copy is never kept. */
#include "collect/record/tracker/tracker.h"

#include <inttypes.h>

#include "base/path.h"

#define FRAME_LIMIT 128

void free_process(void *process)
{
    if (!process)
        return;
    free(((struct process *)process)->image.code.at);
    free(((struct process *)process)->crash);
    free(((struct process *)process)->directory);
    free(process);
}

void note_code(struct tracker *tracker, const struct call *call, const struct object *file,
               struct region region)
{
    if (file->path && *file->path == '/')
        region.binary = binaries_get(
            &tracker->binaries,
            &(struct binary_id){.path = file->path, .device = file->device, .inode = file->inode});
    regions_add(&tracker_process(tracker, call->pid)->image.code, region);
}

/* The kernel maps the program and its loader itself, so no system call says where they are. */
static void add_kernel_mappings(struct tracker *tracker, const struct image *image, regions *map)
{
    struct code_segment code, loader_code;
    if (!image->program || !binary_code(image->program, &code))
        return;
    regions_add(map, (struct region){.start = image->code_start,
                                     .end = image->code_start + code.size,
                                     .offset = code.offset,
                                     .binary = image->program});
    struct binary *loader =
        code.interpreter ? binaries_get(&tracker->binaries, &(struct binary_id){.path = code.interpreter})
                         : NULL;
    if (loader && binary_code(loader, &loader_code)) {
        uint64_t start = image->loader_base + loader_code.address;
        regions_add(map, (struct region){.start = start,
                                         .end = start + loader_code.size,
                                         .offset = loader_code.offset,
                                         .binary = loader});
    }
}

void note_crash(struct tracker *tracker, const struct call *call, const struct snapshot *snapshot)
{
    struct process *process = tracker_process(tracker, call->pid);
    struct frame frames[FRAME_LIMIT];
    AUTO(buf) struct buf stack = {0};
    AUTO(buf) struct buf locations = {0};
    add_kernel_mappings(tracker, &process->image, &process->image.code);
    size_t count = unwind(&process->image.code, snapshot, frames, FRAME_LIMIT);
    for (const struct frame *frame = frames; frame < frames + count; frame++) {
        buf_item(&stack, frame->function);
        buf_printf(&locations, "%s+0x%" PRIx64 "%c",
                   frame->binary ? path_basename(binary_path(frame->binary)) : "", frame->address, '\0');
    }
    struct event event = call_event(call, EVENT_CRASH);
    event.crash = (struct crash_fields){.stack = buf_bytes(&stack), .locations = buf_bytes(&locations)};
    if (!process->crash) /* of several threads, the first to fault is the one that kills the process */
        process->crash = event_clone(&event);
}

void report_crash(struct tracker *tracker, const struct call *call, struct process *process, int signal)
{
    struct event bare = call_event(call, EVENT_CRASH), *event = process->crash ?: &bare;
    struct binary *program = process->image.program;
    event->time = call->time;
    event->crash.signal = (uint64_t)signal;
    event->crash.address = process->fault_address;
    event->crash.path = program ? binary_path(program) : "";
    event->crash.build_id = program ? binary_build_id(program) : (struct bytes){0};
    tracker_emit(tracker, event);
}
