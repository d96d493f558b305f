/*
 * Resolves the paths that calls give as strings.
 *
 * An open file needs none of this, since the backend gets its path from the kernel. But a call such as unlink
 * or rename leaves no open file behind, so all that is known is its string and the directory at which that
 * starts. This file joins the two, follows symbolic links (symlinks.c), and translates the result if the
 * process is in another mount namespace (mount_views.c). When a change is attributed to a result that is in
 * doubt, it reports a blind spot.
 */
#include "collect/record/tracker/paths.h"

#include "base/file.h"
#include "base/path.h"
#include "base/rights.h"
#include "collect/record/tracker/handlers.h"
#include "evidence/stream/file_kind.h"

/* Where the path of one operand starts, and in which mount namespace it is to be read. */
struct path_origin {
    const char *root, *base;
    bool certain;

    /* These are set only for another mount namespace than ours. */
    struct mount_views *views;
    uint32_t mount_namespace;
    struct translation *scratch;
};

void path_buffers_cleanup(struct path_buffers *buffers)
{
    buf_cleanup(&buffers->resolved);
    buf_cleanup(&buffers->requested);
    translation_cleanup(&buffers->our_resolved);
    translation_cleanup(&buffers->our_requested);
}

struct mount_views *tracker_mount_views(struct tracker *tracker)
{
    return tracker->views;
}

struct resolved_path path_of_object(const struct file_object *object)
{
    return (struct resolved_path){
        .path = object->path ?: "",
        .requested = "",
        .lookup_path = object->path ?: "",
        .lower = object->lower,
        .kind = object->kind,
        .device = object->device,
        .inode = object->inode,
        .removed = object->removed,
    };
}

void tracker_stat(const struct tracker *tracker, struct resolved_path *resolved)
{
    const char *path = resolved->lookup_path;
    struct stat status;

    /* A pseudo-terminal disappears when it is closed, which may have happened by now. */
    if (starts_with(path, "/dev/pts/"))
        resolved->kind = "terminal";

    /* For an old log, only devices such as /dev/null can be trusted to be the same today. */
    bool is_device = starts_with(path, "/dev/") && !starts_with(path, "/dev/shm/");
    if (*path != '/' || (tracker->offline && !is_device) || lstat(path, &status) < 0)
        return;

    resolved->kind = file_kind_name(file_kind_of_mode(status.st_mode, file_device(status.st_rdev)));
    resolved->device = file_device(status.st_dev);
    resolved->inode = status.st_ino;
    resolved->links = S_ISREG(status.st_mode) ? status.st_nlink : 0;
}

/* Appends `text` to `base` without looking at the file system. */
static const char *join_lexically(struct buf *out, const char *base, const char *text)
{
    struct bytes component;

    out->size = 0;
    buf_puts(out, streq(base, "/") ? "" : base);
    while (path_next(&text, &component))
        path_append(out, component);
    return out->size ? buf_text(out) : "/";
}

/* The `translate` function of a struct path_walk. */
static const char *translate_for_lookup(void *context, const char *ns_path)
{
    struct path_origin *origin = context;

    mount_views_translate_path(origin->views, origin->mount_namespace, ns_path, origin->scratch);
    return origin->scratch->lookup_path.data;
}

static bool has_mounts_below(const mounts *table, const char *directory)
{
    vec_each(mount, table) {
        const char *rest = path_below(mount->point, directory);
        if (rest && *rest)
            return true;
    }
    return false;
}

/* Whether a directory's path in the namespace still leads to it. One that is held open, or as the root, may
 * since have been covered by a mount or been unmounted. */
static bool is_reachable(struct path_origin *origin, const struct file_object *directory)
{
    if (!directory->path)
        return false;

    /* A bind mount of the same directory can cover it, and have other mounts below it. */
    const mounts *table = mount_views_table(origin->views, origin->mount_namespace);
    const struct mount_entry *mount =
        directory->mount_id ? mounts_find(table, directory->ns_path, NULL) : NULL;
    if (mount && mount->id != directory->mount_id && has_mounts_below(table, directory->ns_path))
        return false;

    translate_for_lookup(origin, directory->ns_path ?: directory->path);
    return streq(origin->scratch->path.data, directory->path);
}

/* `base` is NULL if `text` is absolute. */
static struct path_origin find_origin(struct tracker *tracker, const struct call *call,
                                      const struct file_object *base, const char *text,
                                      struct translation *scratch)
{
    const struct file_object *root = &call->operands[OPERAND_ROOT].object;

    if (root->ns_path) {
        struct path_origin theirs = {
            .root = root->ns_path,
            .base = base ? base->ns_path ?: base->path : "/",
            .certain = true,
            .views = tracker->views,
            .mount_namespace = root->mount_namespace,
            .scratch = scratch,
        };
        if (is_reachable(&theirs, base ?: root))
            return theirs;
    }

    /* Among other mounts than ours, only a name directly in the directory is sure to be the same for us. */
    struct path_origin ours = {.root = root->path ?: "/", .base = base ? base->path : "/", .certain = true};
    if (root->ns_path || (base && base->ns_path))
        ours.certain = base && !strchr(text, '/') && !streq(text, "..");
    return ours;
}

/* Clears `origin->certain` if the result is in doubt. */
static struct resolved_path resolve_text(struct tracker *tracker, const struct call *call,
                                         struct path_origin *origin, struct path_buffers *buffers,
                                         const char *text, unsigned flags)
{
    const char *start = *text == '/' ? origin->root : origin->base;
    const char *requested = join_lexically(&buffers->requested, start, text);
    const char *resolved = requested;

    if (!(flags & PATH_LEXICAL)) {
        struct path_walk walk = {
            .root = origin->root,
            .base = origin->base,
            .text = text,
            .follow_last = flags & PATH_FOLLOW,
            .relied_on = flags & PATH_RELIED_ON,
            .last_relied_on = flags & PATH_LAST_RELIED_ON,
            .call_failed = call_errno(call),
            .translate = origin->views ? translate_for_lookup : NULL,
            .context = origin,
        };
        origin->certain &= symlink_cache_resolve(tracker->symlinks, &walk, &buffers->resolved);
        resolved = buffers->resolved.data;
    }
    if (!origin->views)
        return (struct resolved_path){.path = resolved, .requested = requested, .lookup_path = resolved};

    struct translation *ours = &buffers->our_resolved;
    origin->certain &= mount_views_translate_path(origin->views, origin->mount_namespace, resolved, ours);
    mount_views_translate_path(origin->views, origin->mount_namespace, requested, &buffers->our_requested);

    /* A change goes to an overlay's upper layer, whichever layer has the file now. */
    return (struct resolved_path){
        .path = ours->path.data,
        .requested = buffers->our_requested.path.data,
        .lookup_path = ours->lower.size ? ours->path.data : ours->lookup_path.data,
        .lower = ours->lower.data,
        .ns_path = resolved,
    };
}

/* What follows /proc/self/fd/N/ in `text`. */
static const char *skip_proc_fd(const char *text)
{
    text += strlen(PROC_SELF_FD);
    text += strspn(text, "0123456789");
    return text + strspn(text, "/");
}

/* A call that a signal ended has changed and read nothing. It may have been waiting for a file system that
 * does not answer, where looking its path up would hang the recorder too. A connection goes on after the
 * signal. */
static bool was_cut_short(const struct call *call)
{
    uint64_t error = call_errno(call);

    return (error == EINTR || (error >= ERESTARTSYS && error <= ERESTART_RESTARTBLOCK)) &&
           call->syscall->type != EVENT_CONNECT;
}

struct resolved_path tracker_resolve(struct tracker *tracker, const struct call *call, int index,
                                     unsigned flags)
{
    static const struct file_object no_file;
    const struct operand *operand = &call->operands[index];
    const struct file_object *base = &operand->object;
    struct path_buffers *buffers = &tracker->path_buffers[index];

    if (was_cut_short(call))
        flags = (flags | PATH_LEXICAL) & ~PATH_STAT;

    const char *text = operand->text ?: "";
    bool relative = *text != '/' || base->via_proc_fd;
    if (base->via_proc_fd && operand->text)
        text = skip_proc_fd(text);

    /* Without a string, the call acts on the descriptor's own file. */
    struct resolved_path result = path_of_object(operand->unreadable ? &no_file : base);
    bool certain = !operand->unreadable && (!relative || (base->path && !base->path_unknown));
    bool base_has_path = base->path && (base->ns_path || *base->path == '/');

    if (*text && (!relative || base_has_path)) {
        struct path_origin origin =
            find_origin(tracker, call, relative ? base : NULL, text, &buffers->our_resolved);
        bool absolute = *origin.base == '/' && *origin.root == '/';
        if (absolute)
            result = resolve_text(tracker, call, &origin, buffers, text, flags);
        certain &= absolute && origin.certain;

        if (streq(result.path, result.requested))
            result.requested = "";
        if (flags & PATH_STAT) {
            /* A call that failed does not show that its user may see the file. */
            WITH_RIGHTS(call_errno(call) ? RIGHTS_INVOKER : RIGHTS_ROOT);
            tracker_stat(tracker, &result);
        }
    }

    result.certain = certain;
    if (!certain && flags & PATH_RELIED_ON)
        tracker_blind(tracker, call, call->syscall->rule.aspects, NULL,
                      "the file that %s acted on could not be named", call->syscall->name);
    return result;
}

struct resolved_path resolve_from_cwd(struct tracker *tracker, const struct call *call, const char *text,
                                      unsigned flags)
{
    struct call with_text = *call;

    with_text.operands[1].text = text;
    return tracker_resolve(tracker, &with_text, 1, flags);
}

void report_lower_read(struct tracker *tracker, const struct call *call, const char *lower)
{
    if (!lower || *lower != '/')
        return;

    struct resolved_path file = {.lookup_path = lower};
    tracker_stat(tracker, &file);

    struct event event = call_event(call, EVENT_OPEN);
    event.open = (struct open_fields){
        .path = lower,
        .flags = "O_RDONLY",
        .kind = file.kind,
        .device = file.device,
        .inode = file.inode,
        .reading = true,
        .registered = true,
    };
    tracker_emit(tracker, &event);
}

void report_stale_symlink(struct tracker *tracker, const struct call *call)
{
    if (tracker->reported_stale_symlink)
        return;
    tracker->reported_stale_symlink = true;

    struct blind_spot spot = {
        .time = call->time,
        .affects = ASPECT_CHANGES,
        .reason =
            "a name that a change had just gone through was replaced, and may have been a symbolic link",
        .misnamed = true,
    };
    tracker_blind_always(tracker, spot);
}

/* Returns the path of an overlay's layer in the process's own namespace, to be freed. */
static char *resolve_layer(struct tracker *tracker, const struct call *call, const char *text)
{
    resolve_from_cwd(tracker, call, text, PATH_FOLLOW);
    return xstrdup(buf_text(&tracker->path_buffers[1].resolved));
}

/* The mount table says all that is needed of a new mount, except for the layers of an overlay. Options with
 * quotes, escapes or data-only layers (::) are not parsed, so the files of such an overlay stay a blind spot.
 */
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
            replace_string(&upper, resolve_layer(tracker, call, value));
        while (value && streq(name, "lowerdir"))
            vec_push(&lowers, resolve_layer(tracker, call, strsep(&value, ":")));
    }

    tracker_resolve(tracker, call, 0, PATH_FOLLOW);
    const char *point = buf_text(&tracker->path_buffers[0].resolved);
    uint32_t mount_namespace = call->operands[OPERAND_ROOT].object.mount_namespace;
    mount_views_add_overlay(tracker->views, mount_namespace, point, upper, &lowers);
}
