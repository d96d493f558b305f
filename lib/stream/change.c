#include "stream/change.h"

#include <ctype.h>

/* Pipes, terminals and the like hold nothing, and /proc/PID is the process itself. */
static bool holds_data(const char *kind, const char *path)
{
    return (streq(kind, "file") || streq(kind, "device")) &&
           !(starts_with(path, "/proc/") && isdigit((uint8_t)path[6]));
}

static struct change find_change(const struct event *event)
{
    const struct truncate_fields *named = &event->truncate;
    switch (event->type) {
    case EVENT_OPEN:
        if ((event->open.created || event->open.maybe_created || event->open.truncated) &&
            holds_data(event->open.kind, event->open.path))
            return (struct change){event->open.path, event->open.requested, event->open.device,
                                   event->open.inode, event->open.unnamed};
        break;
    case EVENT_WRITE:
        if (event->write.bytes && holds_data(event->write.kind, event->write.path))
            return (struct change){event->write.path, "", event->write.device, event->write.inode,
                                   event->write.removed};
        break;
    case EVENT_RENAME:
    case EVENT_LINK:
        if (!event->rename.error)
            return (struct change){event->rename.to, event->rename.requested_to};
        break;
    case EVENT_MAP:
    case EVENT_UNCONFIRMED:
    case EVENT_TRUNCATE:
    case EVENT_CHMOD:
    case EVENT_ATTRIBUTE:
        if (streq(named->kind, "null") || streq(named->kind, "terminal"))
            break;
        /* fall through */
    case EVENT_UNLINK:
    case EVENT_MKDIR:
    case EVENT_SYMLINK:
    case EVENT_MKNOD:
        if (!named->error)
            return (struct change){named->path, named->requested, named->device, named->inode,
                                   named->removed};
        break;
    default:
        break;
    }
    return (struct change){0};
}

struct change event_change(const struct event *event)
{
    struct change change = find_change(event);
    return change.path && *change.path == '/' ? change : (struct change){0};
}
