/* Decides which events change a file, for everything that hashes files or judges claims about them. */
#include "evidence/stream/change.h"

#include <ctype.h>

/*
 * Writing to /proc/PID changes that process and no stored data. It counts as a change only if the process is
 * `outside` the recorded run.
 */
static bool is_own_process_file(const char *path, bool outside)
{
    return !outside && starts_with(path, "/proc/") && isdigit((uint8_t)path[strlen("/proc/")]);
}

/* Pipes, terminals, /dev/null and the like do not store what is written to them. */
static bool holds_data(const char *kind)
{
    return file_kind_of(kind) == FILE_KIND_FILE || file_kind_of(kind) == FILE_KIND_DEVICE;
}

static struct change change_of_open(const struct open_fields *open)
{
    if ((!open->created && !open->maybe_created && !open->truncated) || !holds_data(open->kind) ||
        is_own_process_file(open->path, open->outside))
        return (struct change){0};

    return (struct change){
        .path = open->path,
        .requested = open->requested,
        .device = open->device,
        .inode = open->inode,
        .removed = open->unnamed,
    };
}

static struct change change_of_write(const struct read_fields *write)
{
    if (!write->bytes || !holds_data(write->kind) || is_own_process_file(write->path, write->outside))
        return (struct change){0};

    return (struct change){
        .path = write->path,
        .requested = write->requested,
        .device = write->device,
        .inode = write->inode,
        .removed = write->removed,
    };
}

static struct change change_of_call(const struct truncate_fields *call)
{
    if (call->error || is_own_process_file(call->path, call->outside))
        return (struct change){0};

    return (struct change){
        .path = call->path,
        .requested = call->requested,
        .device = call->device,
        .inode = call->inode,
        .removed = call->removed,
    };
}

static struct change find_change(const struct event *event)
{
    switch (event->type) {
    case EVENT_OPEN:
        return change_of_open(&event->open);
    case EVENT_WRITE:
        return change_of_write(&event->write);
    case EVENT_RENAME:
    case EVENT_LINK:
        if (event->rename.error)
            return (struct change){0};
        return (struct change){.path = event->rename.to, .requested = event->rename.requested_to};
    case EVENT_MAP:
    case EVENT_UNCONFIRMED:
    case EVENT_TRUNCATE:
    case EVENT_CHMOD:
    case EVENT_ATTRIBUTE:
        if (file_kind_of(event->truncate.kind) == FILE_KIND_NULL ||
            file_kind_of(event->truncate.kind) == FILE_KIND_TERMINAL)
            return (struct change){0};
        return change_of_call(&event->truncate);
    case EVENT_UNLINK:
    case EVENT_MKDIR:
    case EVENT_SYMLINK:
    case EVENT_MKNOD:
        return change_of_call(&event->truncate);
    default:
        return (struct change){0};
    }
}

struct change event_change(const struct event *event)
{
    struct change change = find_change(event);
    return change.path && *change.path == '/' ? change : (struct change){0};
}
