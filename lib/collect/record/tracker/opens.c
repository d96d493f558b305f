#include "collect/record/tracker/tracker.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <stdio.h>

#include "base/file.h"
#include "base/units.h"
#include "evidence/stream/file_kind.h"

#define LONGEST_TICK (10 * MILLISECOND)

static const char *spell_flags(struct buf *out, unsigned flags)
{
    /* O_SYNC and O_TMPFILE include the bits of flags that follow them. */
    static const struct {
        unsigned bits;
        const char *name;
    } names[] = {
        {O_CREAT, "|O_CREAT"},       {O_EXCL, "|O_EXCL"},       {O_NOCTTY, "|O_NOCTTY"},
        {O_TRUNC, "|O_TRUNC"},       {O_APPEND, "|O_APPEND"},   {O_NONBLOCK, "|O_NONBLOCK"},
        {O_SYNC, "|O_SYNC"},         {O_DSYNC, "|O_DSYNC"},     {O_DIRECT, "|O_DIRECT"},
        {O_NOFOLLOW, "|O_NOFOLLOW"}, {O_NOATIME, "|O_NOATIME"}, {O_CLOEXEC, "|O_CLOEXEC"},
        {O_PATH, "|O_PATH"},         {O_TMPFILE, "|O_TMPFILE"}, {O_DIRECTORY, "|O_DIRECTORY"},
    };
    static const char *const modes[] = {"O_RDONLY", "O_WRONLY", "O_RDWR", "O_ACCMODE"};
    out->size = 0;
    buf_puts(out, modes[flags & O_ACCMODE]);
    for (size_t i = 0; i < LENGTH(names); i++) {
        if ((flags & names[i].bits) == names[i].bits) {
            buf_puts(out, names[i].name);
            flags &= ~names[i].bits;
        }
    }
    return buf_text(out);
}

static struct event opened_event(struct tracker *tracker, const struct call *call, unsigned flags,
                                 bool inherited)
{
    const struct object *file = &call->operands[1].object;
    struct event event = call_event(call, EVENT_OPEN);
    event.open = (struct open_fields){
        .path = file->path,
        .flags = spell_flags(&tracker->scratch, flags),
        .fd = (uint64_t)call->result,
        .handle = tracker_handle(tracker, file, !inherited),
        .kind = file->kind,
        .device = file->device,
        .inode = file->inode,
        .reading = file->readable,
        .inherited = inherited,
        .links = file->links,
        .outside = is_outside_process_file(tracker, call, file->path, file->device),
        .mounted_as = file->shown && file->path && !streq(file->path, file->shown) &&
                              !starts_with(file->path, PRIVATE_MARK)
                          ? file->shown
                          : "",
    };
    note_fifo_opened(tracker, file);
    /* A container often inherits a log from outside. Having it is no read, and each use of it is reported. */
    if (file->lost && (!inherited || file->readable))
        tracker_blind(tracker, call, ASPECT_READS | ASPECT_CHANGES, NULL, "an open file could not be named");
    return event;
}

static void report_failed_open(struct tracker *tracker, const struct call *call, unsigned flags)
{
    uint64_t error = call_errno(call);
    bool absent = error == ENOENT || error == ENOTDIR;
    unsigned how = absent ? 0 : LOCATE_IDENTIFY | (flags & O_NOFOLLOW ? 0 : LOCATE_FOLLOW);
    struct location location = locate(tracker, call, 0, how);
    struct event event = call_event(call, EVENT_OPEN);
    event.open = (struct open_fields){
        .path = location.path,
        .requested = location.requested,
        .flags = spell_flags(&tracker->scratch, flags),
        .error = error,
        .kind = location.kind,
        .device = location.device,
        .inode = location.inode,
        .reading = (flags & O_ACCMODE) != O_WRONLY && !(flags & O_PATH),
    };
    tracker_emit(tracker, &event);
}

unsigned open_flags(const struct call *call)
{
    unsigned flags = call_flags(call);
    if (call->blob.size >= sizeof(flags)) /* struct open_how begins with them */
        memcpy(&flags, call->blob.data, sizeof(flags));
    return flags;
}

/* A birth time is of the last tick of the clock, so one just before we began may be from just after. */
static void suppose_created(struct tracker *tracker, const struct call *call, struct object *file)
{
    struct statx status;
    if (resolver_saw_made(tracker->resolver, file->path) ||
        (file_kind_of(file->kind) != FILE_KIND_FILE && *file->kind))
        return;
    file->maybe_created = true;
    if (tracker->offline || statx(AT_FDCWD, file->path, 0, STATX_BTIME, &status) < 0 ||
        !(status.stx_mask & STATX_BTIME))
        return;
    int64_t born = status.stx_btime.tv_sec * SECOND + status.stx_btime.tv_nsec;
    file->created = born >= tracker->began && born <= call->time;
    file->maybe_created = !file->created && born >= tracker->began - LONGEST_TICK;
}

struct object suppose_opened(struct tracker *tracker, const struct call *call, unsigned flags,
                             const char *path)
{
    unsigned mode = flags & O_PATH ? O_ACCMODE : flags & O_ACCMODE;
    bool exclusive = (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL);
    struct location location =
        path ? (struct location){.path = path, .entry = path}
             : locate(tracker, call, 0,
                      LOCATE_RELIED_ON | (exclusive || flags & O_NOFOLLOW ? 0 : LOCATE_FOLLOW));
    locate_identify(tracker, &location);
    if (location.device)
        volumes_note_device(tracker, call->time, location.entry, location.device);
    struct object file = {.path = location.path,
                          .kind = location.kind ?: "",
                          .lower = location.lower,
                          .device = location.device,
                          .inode = location.inode,
                          .links = location.links,
                          .flags = flags,
                          .readable = mode == O_RDONLY || mode == O_RDWR,
                          .writable = mode == O_WRONLY || mode == O_RDWR,
                          .created = exclusive};
    if ((flags & O_TMPFILE) == O_TMPFILE)
        file.kind = "file";
    else if (flags & O_CREAT && !exclusive && *file.path == '/')
        suppose_created(tracker, call, &file);
    if (!*file.kind)
        file.kind = flags & O_DIRECTORY ? "directory" : "file";
    return file;
}

static void emit_open(struct tracker *tracker, const struct call *call, bool registered)
{
    const struct object *file = &call->operands[1].object;
    unsigned flags = open_flags(call);
    /* Another thread closed it at once. Whatever was read or written meanwhile has events of its own. */
    struct location asked =
        locate(tracker, call, 0, file->path ? LOCATE_UNRESOLVED : LOCATE_FOLLOW | LOCATE_IDENTIFY);
    if (!file->path)
        tracker_blind(tracker, call, call->syscall->rule.aspects, NULL,
                      "a descriptor was closed before its open returned");
    struct event event = opened_event(tracker, call, flags, false);
    struct open_fields *open = &event.open;
    open->path = file->path ?: asked.path;
    open->unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    open->created = file->created || open->unnamed;
    open->maybe_created = file->maybe_created;
    open->registered = registered;
    open->truncated = flags & O_TRUNC && !(flags & O_PATH) && !open->created && file->path &&
                      file_kind_of(file->kind) == FILE_KIND_FILE;
    if (!streq(asked.path, open->path) && !open->unnamed)
        open->requested = asked.path;
    struct handle *handle = tracker_open_file(tracker, file, false);
    if (handle && file->writable && open->requested)
        replace_string(&handle->requested, xstrdup(open->requested));
    if ((file->created || file->maybe_created) && *open->path == '/')
        resolver_made(tracker->resolver, call->time, open->path, NULL);
    tracker_emit(tracker, &event);
    if (file->readable && !open->truncated)
        report_lower_read(tracker, call, file->lower);
}

void report_open(struct tracker *tracker, const struct call *call)
{
    if (call_errno(call))
        report_failed_open(tracker, call, open_flags(call));
    else
        emit_open(tracker, call, false);
}

/* By the time of the completion, the descriptor may have been closed and given to another file. */
void report_uring_open(struct tracker *tracker, const struct call *call)
{
    if (call_errno(call)) {
        report_open(tracker, call);
        return;
    }
    struct call settled = *call;
    struct object *file = &settled.operands[1].object,
                  supposed = suppose_opened(tracker, call, call_flags(call), NULL);
    AUTO_FREE char *path = xstrdup(supposed.path);
    AUTO_FREE char *lower = xstrdup(supposed.lower ?: "");
    bool unnamed = (supposed.flags & O_TMPFILE) == O_TMPFILE;
    if (!file->path || (unnamed ? !file->removed : !streq(file->path, path))) {
        *file = supposed;
        file->path = path;
        file->lower = lower;
    }
    emit_open(tracker, &settled, call->values[URING_DIRECT]);
}

void report_inherited(struct tracker *tracker, const struct call *call)
{
    struct event event = opened_event(tracker, call, call->operands[1].object.flags, true);
    if (call->operands[1].object.path)
        tracker_emit(tracker, &event);
}

void report_close(struct tracker *tracker, const struct call *call)
{
    const struct object *file = &call->operands[0].object;
    struct event event = call_event(call, EVENT_CLOSE);
    event.close = (struct close_fields){.path = file->path,
                                        .fd = (uint32_t)call->values[call->syscall->rule.operands[0].fd],
                                        .handle = tracker_handle(tracker, file, false)};
    tracker_emit(tracker, &event);
}

void report_close_range(struct tracker *tracker, const struct call *call)
{
    bool later = call->values[3] & CLOSE_RANGE_CLOEXEC;
    struct event event = call_event(call, later ? EVENT_DESCRIPTOR : EVENT_CLOSE);
    event.close = (struct close_fields){
        .fd = (uint32_t)call->values[1], .through = (uint32_t)call->values[2], .cloexec = later};
    tracker_emit(tracker, &event);
}

void report_descriptor(struct tracker *tracker, const struct call *call)
{
    const struct object *file = &call->operands[0].object;
    uint32_t command = (uint32_t)call_value(call);
    bool only_flag = command == F_SETFD;
    struct event event = call_event(call, EVENT_DESCRIPTOR);
    event.descriptor = (struct close_fields){
        .path = file->path,
        .fd = only_flag ? (uint32_t)call->values[1] : (uint64_t)call->result,
        .handle = tracker_handle(tracker, file, false),
        .cloexec = only_flag ? call->values[3] & FD_CLOEXEC
                             : command == F_DUPFD_CLOEXEC || call_flags(call) & O_CLOEXEC};
    tracker_emit(tracker, &event);
}

static void describe_change(struct tracker *tracker, const struct call *call, const char *entry,
                            struct event *event)
{
    struct truncate_fields *change = &event->truncate;
    bool done = !change->error && *entry == '/', sound = true;
    switch (event->type) {
    case EVENT_TRUNCATE:
        change->size = call_value(call);
        break;
    case EVENT_UNLINK:
        change->kind = call_flags(call) & AT_REMOVEDIR ? "directory" : "";
        sound = !done || resolver_removed(tracker->resolver, call->time, entry, *change->kind);
        break;
    case EVENT_SYMLINK:
        change->target = call->operands[OPERAND_OTHER].text;
        /* fall through */
    case EVENT_MKDIR:
        sound = !done || resolver_made(tracker->resolver, call->time, entry, change->target);
        /* fall through */
    case EVENT_CHMOD:
        change->mode = call_value(call) & ALLPERMS;
        break;
    case EVENT_MKNOD:
        change->kind = file_kind_name(
            file_kind_of_mode(call_value(call) & S_IFMT ? (mode_t)call_value(call) : S_IFREG, 0));
        sound = !done || resolver_made(tracker->resolver, call->time, entry, NULL);
        if (done)
            note_fifo_made(tracker, entry, change->kind);
        break;
    default:
        break;
    }
    locate_check(tracker, call, sound);
}

void report_change(struct tracker *tracker, const struct call *call)
{
    const struct syscall *syscall = call->syscall;
    struct event event = call_event(call, syscall->type);
    bool names_entry = event.type == EVENT_UNLINK || event.type == EVENT_MKDIR ||
                       event.type == EVENT_SYMLINK || event.type == EVENT_MKNOD;
    unsigned how = call_errno(call) || !syscall->rule.operands[0].fd ? 0 : LOCATE_RELIED_ON;
    if (!names_entry)
        how |= LOCATE_IDENTIFY | (call_flags(call) & AT_SYMLINK_NOFOLLOW ? 0 : LOCATE_FOLLOW);
    if (event.type == EVENT_TRUNCATE && !call_errno(call))
        how |= LOCATE_LAST_RELIED_ON;
    struct location location = locate(tracker, call, 0, how);
    if (!call->operands[0].text && event.type != EVENT_SYNC)
        location.requested = tracker_requested(tracker, &call->operands[0].object);
    event.truncate = (struct truncate_fields){
        .path = location.path,
        .requested = location.requested,
        .error = call_errno(call),
        .device = location.device,
        .inode = location.inode,
        .call =
            event.type == EVENT_SYNC || !strstr(syscall->name, schemas[event.type].name) ? syscall->name : "",
        .kind = location.kind,
        .removed = location.removed,
        .began = event.type == EVENT_SYNC ? call->began : 0,
        .outside = is_outside_process_file(tracker, call, location.path, location.device),
    };
    describe_change(tracker, call, location.entry, &event);
    tracker_emit(tracker, &event);
}

void report_move(struct tracker *tracker, const struct call *call)
{
    struct event event = call_event(call, call->syscall->type);
    bool linking = event.type == EVENT_LINK;
    unsigned how = call_errno(call) ? 0 : LOCATE_RELIED_ON;
    unsigned source =
        !linking ? 0 : LOCATE_IDENTIFY | (call_flags(call) & AT_SYMLINK_FOLLOW ? LOCATE_FOLLOW : 0);
    struct location from = locate(tracker, call, 0, how | source), to = locate(tracker, call, 1, how);
    event.rename = (struct rename_fields){.path = from.path,
                                          .to = to.path,
                                          .requested = from.requested,
                                          .requested_to = to.requested,
                                          .error = call_errno(call),
                                          .exchanged = !linking && call_flags(call) & RENAME_EXCHANGE,
                                          .device = from.device,
                                          .inode = from.inode};
    event.rename.fresh = !event.rename.error && (linking || call_flags(call) & RENAME_NOREPLACE);
    if (!event.rename.error && *from.entry == '/' && *to.entry == '/')
        locate_check(tracker, call,
                     linking ? resolver_removed(tracker->resolver, call->time, to.entry, true)
                             : resolver_moved(tracker->resolver, call->time, from.entry, to.entry,
                                              event.rename.exchanged));
    if (!event.rename.error)
        report_lower_read(tracker, call, from.lower);
    tracker_emit(tracker, &event);
}
