#include "record/tracker.h"

#include "base/file.h"
#include "base/path.h"

struct location locate_object(const struct object *object)
{
    return (struct location){object->path ?: "", "", object->kind, object->device, object->inode,
                             object->removed};
}

static void identify(struct location *location)
{
    struct stat status;
    if (lstat(location->path, &status) == 0) {
        location->kind = file_kind(status.st_mode, file_device(status.st_rdev));
        location->device = file_device(status.st_dev);
        location->inode = status.st_ino;
    }
}

static const char *spell_request(struct buf *out, const char *base, const char *text)
{
    struct bytes component;
    out->size = 0;
    buf_puts(out, *text == '/' || streq(base, "/") ? "" : base);
    while (path_next(&text, &component))
        path_append(out, component);
    return out->size ? buf_text(out) : "/";
}

struct location locate(struct tracker *tracker, const struct call *call, int index, unsigned how)
{
    const struct operand *operand = &call->operands[index];
    const struct object *base = &operand->object;
    const char *text = operand->text ?: "";
    bool relied_on = how & LOCATE_RELIED_ON, needs_base = *text != '/' || base->direct;
    struct location location = locate_object(base);
    if (base->direct) {
        text += strlen("/proc/self/fd/");
        text += strspn(text, "0123456789");
        text += strspn(text, "/");
    }
    bool certain = !operand->unreadable && (!needs_base || (base->path && !base->lost));
    if (*text && (!needs_base || (base->path && *base->path == '/'))) {
        const char *root = call->operands[OPERAND_ROOT].object.path ?: "/";
        struct lookup lookup = {root, base->path, text, how & LOCATE_FOLLOW, relied_on};
        if (how & LOCATE_UNRESOLVED)
            spell_request(&tracker->paths[index], base->path, text);
        else
            certain &= resolver_resolve(tracker->resolver, &lookup, &tracker->paths[index]);
        location = (struct location){tracker->paths[index].size ? buf_text(&tracker->paths[index]) : "/",
                                     spell_request(&tracker->requested[index], base->path, text)};
        if (streq(location.path, location.requested))
            location.requested = "";
        if (how & LOCATE_IDENTIFY)
            identify(&location);
    }
    if (!certain && relied_on)
        tracker_blind(tracker, call, call->syscall->rule.aspects, NULL,
                      "the file that %s acted on could not be named", call->syscall->name);
    return location;
}

void locate_check(struct tracker *tracker, const struct call *call, bool sound)
{
    if (!sound)
        tracker_blind(tracker, call, ASPECT_CHANGES, NULL,
                      "a symbolic link was changed just after a change was made through it");
}
