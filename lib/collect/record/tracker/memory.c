/*
 * Calls that change an address space.
 *
 * A store to a shared mapping of a file changes the file without any call. So a writable shared mapping is
 * also reported as a map event, which counts as a possible write. A read-only one of a file that is open for
 * writing is latent: it is reported if an mprotect later makes it writable.
 */
#include <sys/mman.h>

#include "base/host.h"
#include "collect/record/tracker/handlers.h"
#include "collect/record/tracker/state.h"

/* Past this many, a latent mapping is reported at once. */
#define LATENT_MAPPING_LIMIT 4096

/* The arguments of mmap. */
struct mmap_request {
    uint64_t size, offset;
    uint64_t protection, flags;
};

static bool overlaps(const struct latent_mapping *mapping, uint64_t start, uint64_t size)
{
    return mapping->start < start + size && start < mapping->end;
}

static void report_shared_mapping(struct tracker *tracker, const struct call *call, uint64_t start,
                                  const struct mmap_request *request)
{
    const struct file_object *file = &call->operands[0].object;
    uint64_t end = start + request->size;
    bool writable = request->protection & PROT_WRITE;

    struct event event = call_event(call, EVENT_MAP);
    event.map = (struct truncate_fields){
        .path = file->path,
        .device = file->device,
        .inode = file->inode,
        .size = request->size,
        .kind = file->kind,
        .removed = file->removed,
        .requested = handle_requested_path(tracker, file),
    };
    if (writable) {
        tracker_emit(tracker, &event);
        return;
    }

    vec_each(known, &tracker->latent_mappings)
        if (known->start == start && known->end == end && known->event->map.inode == file->inode)
            return;

    if (tracker->latent_mappings.count == LATENT_MAPPING_LIMIT)
        tracker_emit(tracker, &event);
    else
        vec_push(&tracker->latent_mappings,
                 (struct latent_mapping){.start = start, .end = end, .event = event_clone(&event)});
}

/* The first operand is the mapped file, if there is one. */
static void report_mmap(struct tracker *tracker, const struct call *call, const struct mmap_request *request)
{
    const struct file_object *file = &call->operands[0].object;
    uint64_t start = (uint64_t)call->result;
    bool shared = request->flags & MAP_SHARED;

    if (request->protection & PROT_EXEC && !call->compat && !tracker->offline) {
        struct region code = {.start = start, .end = start + request->size, .offset = request->offset};
        tracker_add_code(tracker, call, file, code);
    }
    if (shared && file->path && file->writable && file_kind_of(file->kind) != FILE_KIND_ANONYMOUS)
        report_shared_mapping(tracker, call, start, request);

    struct event event = call_event(call, EVENT_MMAP);
    event.mmap = (struct mmap_fields){
        .address = start,
        .size = request->size,
        .resident = call->resident,
        .path = file->path,
        .shared = shared,
        .replacing = request->flags & MAP_FIXED,
        .stack = request->flags & MAP_STACK,
        .reserved = request->protection == PROT_NONE,
    };
    tracker_emit(tracker, &event);
}

static void report_munmap(struct tracker *tracker, const struct call *call)
{
    struct event event = call_event(call, EVENT_MUNMAP);

    event.munmap = (struct mmap_fields){
        .address = call->values[1],
        .size = call->values[2],
        .resident = call->resident,
    };
    tracker_emit(tracker, &event);
}

static void report_mremap(struct tracker *tracker, const struct call *call)
{
    struct event event = call_event(call, EVENT_MREMAP);
    const struct mmap_fields *moved = &event.mremap;

    event.mremap = (struct mmap_fields){
        .address = (uint64_t)call->result,
        .size = call->values[3],
        .old_address = call->values[1],
        .old_size = call->values[2],
        .resident = call->resident,
    };

    /* Another process may still have a latent mapping at the old address, so it grows to cover both. */
    vec_each(known, &tracker->latent_mappings) {
        if (overlaps(known, moved->old_address, moved->old_size)) {
            known->start = MIN(known->start, moved->address);
            known->end = MAX(known->end, moved->address + moved->size);
        }
    }
    tracker_emit(tracker, &event);
}

static void report_brk(struct tracker *tracker, const struct call *call)
{
    bool only_asks = !call->values[1];
    uint64_t heap_start = call->values[2]; /* brk has no second argument; the backend puts this there */
    uint64_t heap_end = (uint64_t)call->result;
    if (only_asks)
        return;

    struct event event = call_event(call, EVENT_BRK);
    event.brk = (struct mmap_fields){
        .address = heap_end,
        .size = heap_start ? heap_end - heap_start : 0,
        .resident = call->resident,
    };
    tracker_emit(tracker, &event);
}

void report_memory(struct tracker *tracker, const struct call *call)
{
    switch (call->syscall->type) {
    case EVENT_MMAP: {
        struct mmap_request request = {
            .size = call->values[2],
            .protection = call->values[3],
            .flags = call->values[4],
            .offset = call->values[6],
        };
        report_mmap(tracker, call, &request);
        break;
    }
    case EVENT_MUNMAP:
        report_munmap(tracker, call);
        break;
    case EVENT_MREMAP:
        report_mremap(tracker, call);
        break;
    default:
        report_brk(tracker, call);
    }
}

/* A backend gives only the calls that ask for PROT_WRITE. The mappings of every process are checked, since a
 * child inherits its parent's at the same addresses. */
void report_mprotect(struct tracker *tracker, const struct call *call)
{
    vec_each(known, &tracker->latent_mappings) {
        if (!overlaps(known, call->values[1], call->values[2]))
            continue;

        known->event->time = call->time;
        known->event->pid = call->pid;
        known->event->tid = 0;
        tracker_emit(tracker, known->event);
    }
}

void tracker_adopt_mappings(struct tracker *tracker, pid_t pid)
{
    AUTO(mappings) mappings all = {0};

    process_mappings(pid, &all);
    vec_each(mapping, &all) {
        if (!mapping->inode)
            continue;

        struct call call = {.time = host_now(), .pid = pid, .tid = pid, .result = (int64_t)mapping->start};
        call.operands[0].object = (struct file_object){
            .path = mapping->path,
            .kind = mapping->removed ? "anonymous" : "file",
            .device = mapping->device,
            .inode = mapping->inode,
            .writable = mapping->writable,
        };
        struct mmap_request request = {
            .size = mapping->end - mapping->start,
            .protection =
                PROT_READ | (mapping->writable ? PROT_WRITE : 0) | (mapping->executable ? PROT_EXEC : 0),
            .flags = mapping->shared ? MAP_SHARED : 0,
            .offset = mapping->offset,
        };
        report_mmap(tracker, &call, &request);
    }
}
