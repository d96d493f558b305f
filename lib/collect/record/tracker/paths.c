#include "collect/record/tracker/tracker.h"

#include "base/file.h"
#include "base/path.h"
#include "base/rights.h"
#include "evidence/stream/file_kind.h"

struct location locate_object(const struct object *object)
{
    const char *path = object->path ?: "";
    return (struct location){.path = path,
                             .requested = "",
                             .kind = object->kind,
                             .device = object->device,
                             .inode = object->inode,
                             .removed = object->removed,
                             .entry = path,
                             .lower = object->lower};
}

void locate_identify(const struct tracker *tracker, struct location *location)
{
    struct stat status;
    const char *path = location->entry;
    bool usual_device = starts_with(path, "/dev/") && !starts_with(path, "/dev/shm/");
    if (starts_with(path, "/dev/pts/")) /* it may have been closed since */
        location->kind = "terminal";
    if (*path != '/' || (tracker->offline && !usual_device) || lstat(path, &status) < 0)
        return;
    location->kind = file_kind_name(file_kind_of_mode(status.st_mode, file_device(status.st_rdev)));
    location->device = file_device(status.st_dev);
    location->inode = status.st_ino;
    location->links = S_ISREG(status.st_mode) ? status.st_nlink : 0;
}

static const char *spell_request(struct buf *out, const char *base, const char *text)
{
    struct bytes component;
    out->size = 0;
    buf_puts(out, streq(base, "/") ? "" : base);
    while (path_next(&text, &component))
        path_append(out, component);
    return out->size ? buf_text(out) : "/";
}

/* How the paths of one call are to be read: in our own mounts, or in those of a namespace. */
struct view {
    struct views *views; /* NULL for our own */
    uint32_t mount_namespace;
    struct translation *scratch;
    const char *root, *base;
    bool certain;
};

static const char *translate_step(void *context, const char *path)
{
    struct view *view = context;
    views_translate_path(view->views, view->mount_namespace, path, view->scratch);
    return view->scratch->entry.data;
}

/* A directory that is held open or as the root may since have been covered by a mount, or left behind. */
static bool is_in_view(struct view *view, const struct object *directory)
{
    if (!directory->path)
        return false;
    translate_step(view, directory->shown ?: directory->path);
    return streq(view->scratch->path.data, directory->path);
}

static struct view choose_view(struct tracker *tracker, const struct call *call, const struct object *base,
                               const char *text, struct translation *scratch)
{
    const struct object *root = &call->operands[OPERAND_ROOT].object;
    struct view own = {.root = root->path ?: "/", .base = base ? base->path : "/", .certain = true};
    struct view view = {.views = tracker->views,
                        .mount_namespace = root->mount_namespace,
                        .scratch = scratch,
                        .root = root->shown,
                        .base = base ? base->shown ?: base->path : "/",
                        .certain = true};
    if (root->shown && is_in_view(&view, base ?: root))
        return view;
    /* Then only a name directly in that directory is sure to be the same for us. */
    if (root->shown || (base && base->shown))
        own.certain = base && !strchr(text, '/') && !streq(text, "..");
    return own;
}

static struct location locate_text(struct tracker *tracker, struct view *view, int index, const char *text,
                                   unsigned how)
{
    struct translation *ours = &tracker->translations[index], *asked = &tracker->translated_requests[index];
    struct lookup lookup = {
        .root = view->root,
        .base = view->base,
        .text = text,
        .follow_last = how & LOCATE_FOLLOW,
        .relied_on = how & LOCATE_RELIED_ON,
        .last_relied_on = how & LOCATE_LAST_RELIED_ON,
        .failed = how & LOCATE_FAILED,
        .translate = view->views ? translate_step : NULL,
        .context = view,
    };
    struct buf *path = &tracker->paths[index];
    const char *requested =
        spell_request(&tracker->requested[index], *text == '/' ? view->root : view->base, text);
    if (!(how & LOCATE_UNRESOLVED))
        view->certain &= resolver_resolve(tracker->resolver, &lookup, path);
    const char *resolved = how & LOCATE_UNRESOLVED ? requested : path->data;
    if (!view->views)
        return (struct location){.path = resolved, .requested = requested, .entry = resolved};
    view->certain &= views_translate_path(view->views, view->mount_namespace, resolved, ours);
    views_translate_path(view->views, view->mount_namespace, requested, asked);
    /* Changes go to an overlay's upper layer, whichever layer has the file now. */
    return (struct location){.path = ours->path.data,
                             .requested = asked->path.data,
                             .entry = ours->lower.size ? ours->path.data : ours->entry.data,
                             .lower = ours->lower.data};
}

struct location locate(struct tracker *tracker, const struct call *call, int index, unsigned how)
{
    const struct operand *operand = &call->operands[index];
    const struct object *base = &operand->object;
    const char *text = operand->text ?: "";
    bool needs_base = *text != '/' || base->direct;
    struct location location = locate_object(operand->unreadable ? &(struct object){0} : base);
    if (call_errno(call))
        how |= LOCATE_FAILED;
    if (base->direct) {
        text += strlen("/proc/self/fd/");
        text += strspn(text, "0123456789");
        text += strspn(text, "/");
    }
    bool certain = !operand->unreadable && (!needs_base || (base->path && !base->lost));
    if (*text && (!needs_base || (base->path && (base->shown || *base->path == '/')))) {
        struct view view =
            choose_view(tracker, call, needs_base ? base : NULL, text, &tracker->translations[index]);
        if (*view.base == '/' && *view.root == '/')
            location = locate_text(tracker, &view, index, text, how);
        certain &= view.certain && *view.base == '/' && *view.root == '/';
        if (streq(location.path, location.requested))
            location.requested = "";
        if (how & LOCATE_IDENTIFY) {
            WITH_RIGHTS(how & LOCATE_FAILED ? RIGHTS_INVOKER : RIGHTS_ROOT);
            locate_identify(tracker, &location);
        }
    }
    if (!certain && how & LOCATE_RELIED_ON)
        tracker_blind(tracker, call, call->syscall->rule.aspects, NULL,
                      "the file that %s acted on could not be named", call->syscall->name);
    return location;
}

void report_lower_read(struct tracker *tracker, const struct call *call, const char *lower)
{
    if (!lower || *lower != '/')
        return;
    struct location location = {.entry = lower};
    struct event event = call_event(call, EVENT_OPEN);
    locate_identify(tracker, &location);
    event.open = (struct open_fields){.path = lower,
                                      .flags = "O_RDONLY",
                                      .kind = location.kind,
                                      .device = location.device,
                                      .inode = location.inode,
                                      .reading = true,
                                      .registered = true};
    tracker_emit(tracker, &event);
}

/* The second operand is the working directory. */
static char *locate_layer(struct tracker *tracker, const struct call *call, const char *text)
{
    struct call named = *call;
    named.operands[1].text = text;
    locate(tracker, &named, 1, LOCATE_FOLLOW);
    return xstrdup(buf_text(&tracker->paths[1]));
}

/* Only an overlay needs more than the table of mounts says. One that is not understood stays a blind spot. */
void report_mount(struct tracker *tracker, const struct call *call)
{
    const char *given = call->operands[OPERAND_OTHER].text;
    if (!given || !strstr(given, "lowerdir=") || strpbrk(given, "\\\"") || strstr(given, "::"))
        return;
    AUTO_FREE char *options = xstrdup(given);
    AUTO_FREE char *upper = NULL;
    AUTO(strings) strings lowers = {0};
    for (char *rest = options, *value; (value = strsep(&rest, ","));) {
        const char *name = strsep(&value, "=");
        if (value && streq(name, "upperdir"))
            replace_string(&upper, locate_layer(tracker, call, value));
        while (value && streq(name, "lowerdir"))
            vec_push(&lowers, locate_layer(tracker, call, strsep(&value, ":")));
    }
    locate(tracker, call, 0, LOCATE_FOLLOW);
    views_add_overlay(tracker->views, call->operands[OPERAND_ROOT].object.mount_namespace,
                      buf_text(&tracker->paths[0]), upper, &lowers);
}

void locate_check(struct tracker *tracker, const struct call *call, bool sound)
{
    if (sound || tracker->misled)
        return;

    tracker->misled = true;
    sink_blind(
        timeline_sink(tracker->timeline),
        (struct blind_spot){
            .time = call->time,
            .affects = ASPECT_CHANGES,
            .reason =
                "a name that a change had just gone through was replaced, and may have been a symbolic link",
            .misnamed = true,
        });
}
