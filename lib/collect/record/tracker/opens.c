/*
 * Calls that open, duplicate and close descriptors. The second operand of an open is the file that it gave.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/close_range.h>

#include "base/file.h"
#include "collect/record/tracker/daemons.h"
#include "collect/record/tracker/handlers.h"
#include "collect/record/tracker/inputs.h"
#include "collect/record/tracker/paths.h"
#include "evidence/stream/file_kind.h"

/* Some flags, such as O_TMPFILE, are more than one bit. */
static bool has_all(unsigned flags, unsigned wanted)
{
    return (flags & wanted) == wanted;
}

static const char *format_open_flags(struct buf *out, unsigned flags)
{
    /* O_SYNC and O_TMPFILE include the bits of the flags that follow them. */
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
        if (has_all(flags, names[i].bits)) {
            buf_puts(out, names[i].name);
            flags &= ~names[i].bits;
        }
    }
    return buf_text(out);
}

/* The file's path in the process's own mount namespace, or "" if the event's path shows that already. */
static const char *mounted_as(const struct file_object *file)
{
    if (!file->ns_path || !file->path || streq(file->path, file->ns_path) ||
        starts_with(file->path, PRIVATE_MARK))
        return "";
    return file->ns_path;
}

/* The part of an open event that an inherited descriptor has too. */
static struct event make_open_event(struct tracker *tracker, const struct call *call, unsigned flags,
                                    bool inherited)
{
    const struct file_object *file = &call->operands[1].object;
    struct event event = call_event(call, EVENT_OPEN);

    event.open = (struct open_fields){
        .path = file->path,
        .flags = format_open_flags(&tracker->scratch, flags),
        .fd = (uint64_t)call->result,
        .handle = handle_number(tracker, file, !inherited),
        .kind = file->kind,
        .device = file->device,
        .inode = file->inode,
        .reading = file->readable,
        .inherited = inherited,
        .links = file->links,
        .outside = is_outside_process_file(tracker, call, file->path, file->device),
        .mounted_as = mounted_as(file),
    };
    note_fifo_opened(tracker, file);

    /* A container often inherits a log file that it has no path for. That is no blind spot by itself, since
     * the file cannot be read and each write to it is reported as one. */
    if (file->path_unknown && (!inherited || file->readable))
        tracker_blind(tracker, call, ASPECT_READS | ASPECT_CHANGES, NULL, "an open file could not be named");
    return event;
}

static void report_failed_open(struct tracker *tracker, const struct call *call)
{
    unsigned flags = call_open_flags(call);
    uint64_t error = call_errno(call);
    unsigned resolve_flags = 0;

    if (error != ENOENT && error != ENOTDIR)
        resolve_flags = flags & O_NOFOLLOW ? PATH_STAT : PATH_STAT | PATH_FOLLOW;
    struct resolved_path file = tracker_resolve(tracker, call, 0, resolve_flags);

    struct event event = call_event(call, EVENT_OPEN);
    event.open = (struct open_fields){
        .path = file.path,
        .requested = file.requested,
        .flags = format_open_flags(&tracker->scratch, flags),
        .error = error,
        .kind = file.kind,
        .device = file.device,
        .inode = file.inode,
        .reading = (flags & O_ACCMODE) != O_WRONLY && !(flags & O_PATH),
    };
    tracker_emit(tracker, &event);
}

/* Decides by the file's birth time whether an open with O_CREAT and without O_EXCL made it. */
static void infer_created(struct tracker *tracker, const struct call *call, struct file_object *file)
{
    struct statx status;

    bool may_be_regular = !*file->kind || file_kind_of(file->kind) == FILE_KIND_FILE;
    if (symlink_cache_saw_made(tracker->symlinks, file->path) || !may_be_regular)
        return;

    file->maybe_created = true;
    if (tracker->offline || statx(AT_FDCWD, file->path, 0, STATX_BTIME, &status) < 0 ||
        !(status.stx_mask & STATX_BTIME))
        return;

    /* A file that seems to be from just before the recording began may be from just after. */
    int64_t born = status.stx_btime.tv_sec * SECOND + status.stx_btime.tv_nsec;
    file->created = born >= tracker->began && born <= call->time;
    file->maybe_created = !file->created && born >= tracker->began - TIMESTAMP_GRANULARITY;
}

struct file_object tracker_infer_opened(struct tracker *tracker, const struct call *call, unsigned flags,
                                        const char *path)
{
    bool exclusive = has_all(flags, O_CREAT | O_EXCL);
    bool follows_link = !exclusive && !(flags & O_NOFOLLOW);

    struct resolved_path resolved = {.path = path, .lookup_path = path};
    if (!path)
        resolved = tracker_resolve(tracker, call, 0, PATH_RELIED_ON | (follows_link ? PATH_FOLLOW : 0));
    tracker_stat(tracker, &resolved);
    if (resolved.device)
        tracker_note_device(tracker, call->time, resolved.lookup_path, resolved.device);

    /* The mode O_ACCMODE allows neither reading nor writing. */
    unsigned mode = flags & O_PATH ? O_ACCMODE : flags & O_ACCMODE;
    struct file_object file = {
        .path = resolved.path,
        .kind = resolved.kind ?: "",
        .lower = resolved.lower,
        .device = resolved.device,
        .inode = resolved.inode,
        .links = resolved.links,
        .flags = flags,
        .readable = mode == O_RDONLY || mode == O_RDWR,
        .writable = mode == O_WRONLY || mode == O_RDWR,
        .created = exclusive,
    };

    if (has_all(flags, O_TMPFILE))
        file.kind = "file";
    else if (flags & O_CREAT && !exclusive && *file.path == '/')
        infer_created(tracker, call, &file);
    if (!*file.kind)
        file.kind = flags & O_DIRECTORY ? "directory" : "file";
    return file;
}

/* `registered` says that the file went into a table of io_uring, and has no descriptor. */
static void report_successful_open(struct tracker *tracker, const struct call *call, bool registered)
{
    const struct file_object *file = &call->operands[1].object;
    unsigned flags = call_open_flags(call);

    /* If another thread closed the descriptor at once, only the string is left to name the file. Whatever was
     * read or written in between has events of its own. */
    struct resolved_path requested =
        tracker_resolve(tracker, call, 0, file->path ? PATH_LEXICAL : PATH_FOLLOW | PATH_STAT);
    if (!file->path)
        tracker_blind(tracker, call, call->syscall->rule.aspects, NULL,
                      "a descriptor was closed before its open returned");

    struct event event = make_open_event(tracker, call, flags, false);
    struct open_fields *open = &event.open;
    open->path = file->path ?: requested.path;
    open->unnamed = has_all(flags, O_TMPFILE);
    open->created = file->created || open->unnamed;
    open->maybe_created = file->maybe_created;
    open->registered = registered;
    open->truncated = flags & O_TRUNC && !(flags & O_PATH) && !open->created && file->path &&
                      file_kind_of(file->kind) == FILE_KIND_FILE;
    if (!streq(requested.path, open->path) && !open->unnamed)
        open->requested = requested.path;

    struct handle *handle = get_handle(tracker, file, false);
    if (handle && file->writable && open->requested)
        replace_string(&handle->requested, xstrdup(open->requested));
    if ((file->created || file->maybe_created) && *open->path == '/')
        symlink_cache_made(tracker->symlinks, call->time, open->path, NULL);

    tracker_emit(tracker, &event);
    note_opened_input(tracker, call, open);
    if (file->readable && !open->truncated)
        report_lower_read(tracker, call, file->lower);
}

void report_open(struct tracker *tracker, const struct call *call)
{
    if (call_errno(call))
        report_failed_open(tracker, call);
    else
        report_successful_open(tracker, call, false);
}

/* By the time of the completion, the descriptor may have been closed and given to another file. So the file
 * that the backend found there is believed only if the request's path leads to it. */
void report_uring_open(struct tracker *tracker, const struct call *call)
{
    if (call_errno(call)) {
        report_failed_open(tracker, call);
        return;
    }

    /* The strings of `inferred` would not outlast the next tracker_resolve(). */
    struct file_object inferred = tracker_infer_opened(tracker, call, call_flags(call), NULL);
    AUTO_FREE char *path = xstrdup(inferred.path);
    AUTO_FREE char *lower = xstrdup(inferred.lower ?: "");
    inferred.path = path;
    inferred.lower = lower;

    struct call checked = *call;
    struct file_object *file = &checked.operands[1].object;
    bool unnamed = has_all(inferred.flags, O_TMPFILE);
    bool same_file = file->path && (unnamed ? file->removed : streq(file->path, path));
    if (!same_file)
        *file = inferred;

    report_successful_open(tracker, &checked, call->values[URING_DIRECT]);
}

void tracker_inherit(struct tracker *tracker, const struct call *call)
{
    const struct file_object *file = &call->operands[1].object;
    struct event event = make_open_event(tracker, call, file->flags, true);

    if (!file->path)
        return;
    tracker_emit(tracker, &event);
    note_opened_input(tracker, call, &event.open);
}

void tracker_close(struct tracker *tracker, const struct call *call)
{
    const struct file_object *file = &call->operands[0].object;
    struct event event = call_event(call, EVENT_CLOSE);

    event.close = (struct close_fields){
        .path = file->path,
        .fd = (uint32_t)call->values[call->syscall->rule.operands[0].fd],
        .handle = handle_number(tracker, file, false),
    };
    tracker_emit(tracker, &event);
}

void report_close_range(struct tracker *tracker, const struct call *call)
{
    uint32_t first = (uint32_t)call->values[1];
    uint32_t last = (uint32_t)call->values[2];
    bool only_marks = call->values[3] & CLOSE_RANGE_CLOEXEC;

    struct event event = call_event(call, only_marks ? EVENT_DESCRIPTOR : EVENT_CLOSE);
    event.close = (struct close_fields){.fd = first, .through = last, .cloexec = only_marks};
    tracker_emit(tracker, &event);
}

/* For the calls that duplicate a descriptor, and for fcntl(F_SETFD). */
void report_descriptor(struct tracker *tracker, const struct call *call)
{
    const struct file_object *file = &call->operands[0].object;
    uint32_t fcntl_command = (uint32_t)call_value(call);

    struct event event = call_event(call, EVENT_DESCRIPTOR);
    event.descriptor.path = file->path;
    event.descriptor.handle = handle_number(tracker, file, false);

    if (fcntl_command == F_SETFD) {
        event.descriptor.fd = (uint32_t)call->values[1];
        event.descriptor.cloexec = call->values[3] & FD_CLOEXEC;
    } else {
        event.descriptor.fd = (uint64_t)call->result;
        event.descriptor.cloexec = fcntl_command == F_DUPFD_CLOEXEC || call_flags(call) & O_CLOEXEC;
    }
    tracker_emit(tracker, &event);
}
