/* Calls that change a file or a name without writing data: unlink, mkdir, chmod, rename and the like. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "collect/record/tracker/daemons.h"
#include "collect/record/tracker/handlers.h"
#include "collect/record/tracker/paths.h"
#include "evidence/stream/file_kind.h"

/* Whether the call makes or removes a directory entry, rather than changing the file that one leads to. */
static bool acts_on_entry(enum event_type type)
{
    return type == EVENT_UNLINK || type == EVENT_MKDIR || type == EVENT_SYMLINK || type == EVENT_MKNOD;
}

static unsigned resolve_flags_of_change(const struct call *call)
{
    enum event_type type = call->syscall->type;
    bool names_file = call->syscall->rule.operands[0].fd; /* sync(2) does not */
    bool succeeded = !call_errno(call);
    unsigned flags = 0;

    if (succeeded && names_file)
        flags |= PATH_RELIED_ON;
    if (succeeded && type == EVENT_TRUNCATE)
        flags |= PATH_LAST_RELIED_ON;
    if (!acts_on_entry(type))
        flags |= PATH_STAT;
    if (!acts_on_entry(type) && !(call_flags(call) & AT_SYMLINK_NOFOLLOW))
        flags |= PATH_FOLLOW;
    return flags;
}

/* Fills in the fields that only some types of change have. */
static void add_change_details(const struct call *call, struct event *event)
{
    struct truncate_fields *change = &event->truncate;
    uint64_t value = call_value(call);

    switch (event->type) {
    case EVENT_TRUNCATE:
        change->size = value;
        break;
    case EVENT_UNLINK:
        change->kind = call_flags(call) & AT_REMOVEDIR ? "directory" : "";
        break;
    case EVENT_SYMLINK:
        change->target = call->operands[OPERAND_OTHER].text;
        change->mode = value & ALLPERMS;
        break;
    case EVENT_MKDIR:
    case EVENT_CHMOD:
        change->mode = value & ALLPERMS;
        break;
    case EVENT_MKNOD:
        /* mknod takes a mode without a type for a regular file. */
        change->kind = file_kind_name(file_kind_of_mode(value & S_IFMT ? (mode_t)value : S_IFREG, 0));
        break;
    case EVENT_SYNC:
        change->began = call->began;
        break;
    default:
        break;
    }
}

/* Tells the symlink cache of a directory entry that the call made or removed. */
static void note_entry_change(struct tracker *tracker, const struct call *call, const struct event *event,
                              const char *lookup_path)
{
    const struct truncate_fields *change = &event->truncate;
    bool sound;

    if (event->type == EVENT_UNLINK)
        sound = symlink_cache_removed(tracker->symlinks, call->time, lookup_path,
                                      call_flags(call) & AT_REMOVEDIR);
    else
        sound = symlink_cache_made(tracker->symlinks, call->time, lookup_path, change->target);

    if (event->type == EVENT_MKNOD)
        note_fifo_made(tracker, lookup_path, change->kind);
    if (!sound)
        report_stale_symlink(tracker, call);
}

void report_change(struct tracker *tracker, const struct call *call)
{
    const char *name = call->syscall->name;
    struct event event = call_event(call, call->syscall->type);

    struct resolved_path file = tracker_resolve(tracker, call, 0, resolve_flags_of_change(call));
    if (!call->operands[0].text && event.type != EVENT_SYNC)
        file.requested = handle_requested_path(tracker, &call->operands[0].object);

    /* The call's name is left out where the event's type says as much, as "chmod" does for fchmodat. */
    bool type_names_call = event.type != EVENT_SYNC && strstr(name, schemas[event.type].name);
    event.truncate = (struct truncate_fields){
        .path = file.path,
        .requested = file.requested,
        .error = call_errno(call),
        .device = file.device,
        .inode = file.inode,
        .call = type_names_call ? "" : name,
        .kind = file.kind,
        .removed = file.removed,
        .outside = is_outside_process_file(tracker, call, file.path, file.device),
    };
    add_change_details(call, &event);

    if (acts_on_entry(event.type) && !call_errno(call) && *file.lookup_path == '/')
        note_entry_change(tracker, call, &event, file.lookup_path);
    tracker_emit(tracker, &event);
}

/* Tells the symlink cache of a rename or a hard link. */
static void note_move(struct tracker *tracker, const struct call *call, const struct event *event,
                      const char *from, const char *to)
{
    bool sound;

    /* A hard link can be to a symbolic link, so the cache must read the new name anew. Nothing had that name
     * before, which for the cache is as good as a directory. */
    if (event->type == EVENT_LINK)
        sound = symlink_cache_removed(tracker->symlinks, call->time, to, true);
    else
        sound = symlink_cache_moved(tracker->symlinks, call->time, from, to, event->rename.exchanged);

    if (!sound)
        report_stale_symlink(tracker, call);
}

/* For rename and link. */
void report_move(struct tracker *tracker, const struct call *call)
{
    struct event event = call_event(call, call->syscall->type);
    bool linking = event.type == EVENT_LINK;
    bool succeeded = !call_errno(call);

    unsigned to_flags = succeeded ? PATH_RELIED_ON : 0;
    unsigned from_flags = to_flags;
    if (linking)
        from_flags |= PATH_STAT;
    if (linking && call_flags(call) & AT_SYMLINK_FOLLOW)
        from_flags |= PATH_FOLLOW;
    struct resolved_path from = tracker_resolve(tracker, call, 0, from_flags);
    struct resolved_path to = tracker_resolve(tracker, call, 1, to_flags);

    event.rename = (struct rename_fields){
        .path = from.path,
        .to = to.path,
        .requested = from.requested,
        .requested_to = to.requested,
        .error = call_errno(call),
        .exchanged = !linking && call_flags(call) & RENAME_EXCHANGE,
        .fresh = succeeded && (linking || call_flags(call) & RENAME_NOREPLACE),
        .device = from.device,
        .inode = from.inode,
    };

    if (succeeded && *from.lookup_path == '/' && *to.lookup_path == '/')
        note_move(tracker, call, &event, from.lookup_path, to.lookup_path);
    if (succeeded)
        report_lower_read(tracker, call, from.lower);
    tracker_emit(tracker, &event);
}
