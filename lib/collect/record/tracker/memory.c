#include "collect/record/tracker/tracker.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/host.h"

#define LATENT_LIMIT 4096

static void report_shared(struct tracker *tracker, const struct call *call, uint64_t start, uint64_t size,
                          bool writable)
{
    const struct object *file = &call->operands[0].object;
    struct event event = call_event(call, EVENT_MAP);
    event.map = (struct truncate_fields){.path = file->path,
                                         .device = file->device,
                                         .inode = file->inode,
                                         .size = size,
                                         .kind = file->kind,
                                         .removed = file->removed,
                                         .requested = tracker_requested(tracker, file)};
    vec_each(known, &tracker->latent)
        if (!writable && known->start == start && known->end == start + size &&
            known->event->map.inode == file->inode)
            return;
    if (writable || tracker->latent.count == LATENT_LIMIT)
        tracker_emit(tracker, &event);
    else
        vec_push(&tracker->latent,
                 (struct latent_mapping){.start = start, .end = start + size, .event = event_clone(&event)});
}

void report_memory(struct tracker *tracker, const struct call *call)
{
    const struct object *file = &call->operands[0].object;
    const uint64_t *argument = call->values;
    struct event event = call_event(call, call->syscall->type);
    struct mmap_fields *mapping = &event.mmap;
    *mapping = (struct mmap_fields){
        .address = (uint64_t)call->result, .size = argument[2], .resident = call->resident};
    if (event.type == EVENT_MMAP) {
        mapping->path = file->path;
        mapping->shared = argument[4] & MAP_SHARED;
        mapping->replacing = argument[4] & MAP_FIXED;
        mapping->stack = argument[4] & MAP_STACK;
        mapping->reserved = argument[3] == PROT_NONE;
        if (argument[3] & PROT_EXEC && !call->compat && !tracker->offline)
            note_code(tracker, call, file,
                      (struct region){.start = mapping->address,
                                      .end = mapping->address + mapping->size,
                                      .offset = argument[6]});
        if (mapping->shared && file->path && file->writable &&
            file_kind_of(file->kind) != FILE_KIND_ANONYMOUS)
            report_shared(tracker, call, mapping->address, mapping->size, argument[3] & PROT_WRITE);
    } else if (event.type == EVENT_MUNMAP) {
        mapping->address = argument[1];
    } else if (event.type == EVENT_MREMAP) {
        mapping->old_address = argument[1];
        mapping->old_size = argument[2];
        mapping->size = argument[3];
        vec_each(known, &tracker->latent)
            if (known->start < argument[1] + argument[2] && argument[1] < known->end)
                known->start = MIN(known->start, mapping->address),
                known->end = MAX(known->end, mapping->address + mapping->size);
    } else if (argument[1]) {
        mapping->size =
            argument[2] ? mapping->address - argument[2] : 0; /* the backend puts the heap's start there */
    } else {
        return; /* brk(0) only asks */
    }
    tracker_emit(tracker, &event);
}

/* Any process counts, since a child inherits its parent's mappings at the same addresses. */
void report_mprotect(struct tracker *tracker, const struct call *call)
{
    vec_each(known, &tracker->latent) {
        if (known->start < call->values[1] + call->values[2] && call->values[1] < known->end) {
            known->event->time = call->time;
            known->event->pid = call->pid;
            known->event->tid = 0;
            tracker_emit(tracker, known->event);
        }
    }
}

void report_existing_mappings(struct tracker *tracker, pid_t pid)
{
    AUTO(mappings) mappings all = {0};
    process_mappings(pid, &all);
    vec_each(mapping, &all) {
        struct call call = {.syscall = syscall_find("mmap"),
                            .time = host_now(),
                            .pid = pid,
                            .tid = pid,
                            .result = (int64_t)mapping->start};
        call.values[2] = mapping->end - mapping->start;
        call.values[3] =
            PROT_READ | (mapping->writable ? PROT_WRITE : 0) | (mapping->executable ? PROT_EXEC : 0);
        call.values[6] = mapping->offset;
        call.values[4] = mapping->shared ? MAP_SHARED : 0;
        call.operands[0].object = (struct object){.path = mapping->path,
                                                  .kind = mapping->removed ? "anonymous" : "file",
                                                  .device = mapping->device,
                                                  .inode = mapping->inode,
                                                  .writable = mapping->writable};
        if (mapping->inode)
            report_memory(tracker, &call);
    }
}
