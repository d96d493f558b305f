/*
 * Translates the paths of other mount namespaces into the recorder's own.
 *
 * A process in a container or a sandbox has other names for the same files, and claims use our names. So a
 * path is translated in two steps. That namespace's mount table gives the file system and the path within it,
 * and our own mount table then gives the place where we have that mounted. A file of an overlay is named by
 * its layers, and a file of a tmpfs that we have not mounted gets PRIVATE_MARK before its path.
 */
#include "collect/record/tracker/mount_views.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>

#include "base/map.h"
#include "base/path.h"
#include "evidence/stream/event.h"

/* The namespace of a path that no known mount covers. Anything but 0, which is our own, would do. */
#define UNKNOWN_NAMESPACE UINT32_MAX

/* The layers of an overlay, by our own paths. */
struct overlay {
    char *upper; /* NULL if the overlay is read-only */
    strings lowers;
};

struct mount_views {
    mounts own;          /* as at the start, so that a later bind mount is not taken for the file itself */
    struct map tables;   /* the mounts of each other namespace */
    struct map overlays; /* a struct overlay for each, by device */
    struct map reread;   /* the set of devices for which our own table has been read again */
};

void translation_cleanup(struct translation *translation)
{
    buf_cleanup(&translation->path);
    buf_cleanup(&translation->lookup_path);
    buf_cleanup(&translation->lower);
}

static void table_free(void *table)
{
    if (table)
        mounts_cleanup(table);
    free(table);
}

static void overlay_free(void *value)
{
    struct overlay *overlay = value;
    if (!overlay)
        return;

    free(overlay->upper);
    strings_cleanup(&overlay->lowers);
    free(overlay);
}

struct mount_views *mount_views_new(void)
{
    struct mount_views *views = NEW(struct mount_views);

    mounts_read(&views->own);
    return views;
}

void mount_views_free(struct mount_views *views)
{
    if (!views)
        return;

    mounts_cleanup(&views->own);
    map_clear(&views->tables, table_free);
    map_clear(&views->overlays, overlay_free);
    map_cleanup(&views->reread);
    free(views);
}

const struct mount_entry *mount_views_own_mount(const struct mount_views *views, const char *path)
{
    return mounts_find(&views->own, path, NULL);
}

/* Sets `out` to `directory` and then `rest`, which is empty or begins with a slash. */
static const char *set_path(struct buf *out, const char *directory, const char *rest)
{
    out->size = 0;
    if (!streq(directory, "/") || !*rest)
        buf_puts(out, directory);
    if (!streq(rest, "/") || !out->size)
        buf_puts(out, rest);
    return buf_text(out);
}

/* The path within its file system of `path`, which is at or below the mount's point. */
static const char *to_fs_path(const struct mount_entry *mount, const char *path, struct buf *out)
{
    return set_path(out, mount->root, path_below(path, mount->point));
}

/* Whether `path` names the file, and is not covered by another mount. */
static bool leads_to(const mounts *table, const char *path, const struct mounted_file *file)
{
    AUTO(buf) struct buf fs_path = {0};
    const struct mount_entry *mount = mounts_find(table, path, NULL);

    return mount && mount->device == file->device && streq(to_fs_path(mount, path, &fs_path), file->fs_path);
}

/* Of several names that we have for the file, the one that the process used is the best. */
static bool find_in_own_mounts(const mounts *own, const struct mounted_file *file, struct buf *path)
{
    if (leads_to(own, set_path(path, file->ns_path, ""), file))
        return true;

    vec_each(mount, own) {
        const char *rest = mount->device == file->device ? path_below(file->fs_path, mount->root) : NULL;
        if (rest && leads_to(own, set_path(path, mount->point, rest), file))
            return true;
    }
    return false;
}

/* A disk that was mounted here after we started may have propagated to other namespaces. Returns whether
 * mounts of the device were added to our table. */
static bool add_new_mounts(struct mount_views *views, uint64_t device)
{
    AUTO(mounts) mounts current = {0};
    size_t old_count = views->own.count;

    if (map_get(&views->reread, KEY(device)))
        return false;
    map_make(&views->reread, KEY(device), 1);

    vec_each(mount, &views->own)
        if (mount->device == device)
            return false;

    mounts_read(&current);
    vec_each(mount, &current) {
        if (mount->device == device) {
            vec_push(&views->own, *mount);
            *mount = (struct mount_entry){0};
        }
    }
    return views->own.count > old_count;
}

static bool name_exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

static void find_in_layers(const struct overlay *overlay, const char *fs_path, struct translation *result)
{
    vec_each(lower, &overlay->lowers) {
        if (name_exists(set_path(&result->lower, *lower, fs_path)))
            break;
        result->lower.size = 0;
    }

    set_path(&result->path, overlay->upper ?: overlay->lowers.at[0], fs_path);
    if (result->lower.size && !name_exists(result->path.data))
        set_path(&result->lookup_path, result->lower.data, "");
}

/* Each mount of these has a device of its own, though all of them show the same kernel. */
static const char *conventional_mount_point(uint32_t magic)
{
    switch (magic) {
    case PROC_SUPER_MAGIC:
        return "/proc";
    case SYSFS_MAGIC:
        return "/sys";
    case DEVPTS_SUPER_MAGIC:
        return "/dev/pts";
    case MQUEUE_MAGIC:
        return "/dev/mqueue";
    default:
        return NULL;
    }
}

static bool find_own_path(struct mount_views *views, const struct mounted_file *file,
                          struct translation *result)
{
    if (find_in_own_mounts(&views->own, file, &result->path))
        return true;

    bool is_overlay = file->magic == OVERLAYFS_SUPER_MAGIC;
    const struct overlay *overlay = is_overlay ? map_get(&views->overlays, KEY(file->device)) : NULL;
    if (overlay) {
        find_in_layers(overlay, file->fs_path, result);
        return true;
    }

    const char *point = conventional_mount_point(file->magic);
    if (point) {
        set_path(&result->path, point, file->fs_path);
        return true;
    }

    /* A new mount in our own namespace has our path already, but an overlay stores its files elsewhere. */
    if (!file->mount_namespace) {
        set_path(&result->path, file->ns_path, "");
        return !is_overlay;
    }

    if (add_new_mounts(views, file->device))
        return find_own_path(views, file, result);

    if (file->magic == TMPFS_MAGIC || file->magic == RAMFS_MAGIC) {
        set_path(&result->path, PRIVATE_MARK, file->ns_path);
        buf_printf(&result->lookup_path, "/" PRIVATE_MARK "%" PRIu64 "%s", file->device,
                   path_below(file->fs_path, "/"));
        return true;
    }

    set_path(&result->path, file->ns_path, "");
    return false;
}

bool mount_views_translate(struct mount_views *views, const struct mounted_file *file,
                           struct translation *result)
{
    result->lookup_path.size = 0;
    result->lower.size = 0;

    bool found = find_own_path(views, file, result);
    if (!result->lookup_path.size)
        set_path(&result->lookup_path, result->path.data, "");

    /* Callers read both as strings. */
    buf_text(&result->lookup_path);
    buf_text(&result->lower);
    return found;
}

/* Translates `ns_path` as if the mount `ignored`, which may be NULL, were not there. */
static bool translate_ignoring(struct mount_views *views, uint32_t mount_namespace, const char *ns_path,
                               const struct mount_entry *ignored, struct translation *result)
{
    AUTO(buf) struct buf fs_path = {0};
    const mounts *table = map_get(&views->tables, KEY(mount_namespace));
    const struct mount_entry *mount = table ? mounts_find(table, ns_path, ignored) : NULL;
    struct mounted_file file = {.ns_path = ns_path, .fs_path = ns_path, .mount_namespace = UNKNOWN_NAMESPACE};

    if (mount) {
        file.fs_path = to_fs_path(mount, ns_path, &fs_path);
        file.device = mount->device;
        file.magic = mount->magic;
        file.mount_namespace = mount_namespace;
    }
    return mount_views_translate(views, &file, result);
}

bool mount_views_translate_path(struct mount_views *views, uint32_t mount_namespace, const char *ns_path,
                                struct translation *result)
{
    return translate_ignoring(views, mount_namespace, ns_path, NULL, result);
}

mounts *mount_views_table(struct mount_views *views, uint32_t mount_namespace)
{
    return map_make(&views->tables, KEY(mount_namespace), sizeof(mounts));
}

void mount_views_set_table(struct mount_views *views, uint32_t mount_namespace, mounts *table)
{
    mounts *kept = mount_views_table(views, mount_namespace);

    mounts_cleanup(kept);
    *kept = *table;
    *table = (mounts){0};
}

void mount_views_add_overlay(struct mount_views *views, uint32_t mount_namespace, const char *point,
                             const char *upper, const strings *lowers)
{
    AUTO(translation) struct translation layer = {0};
    const mounts *table = map_get(&views->tables, KEY(mount_namespace));
    const struct mount_entry *mount = table ? mounts_find(table, point, NULL) : NULL;
    if (!mount || mount->magic != OVERLAYFS_SUPER_MAGIC)
        return;

    overlay_free(map_remove(&views->overlays, KEY(mount->device)));

    /* An overlay may be mounted over one of its own layers, so it is ignored while they are translated. */
    struct overlay *overlay = NEW(struct overlay);
    bool known = lowers->count > 0;
    if (known && upper) {
        known = translate_ignoring(views, mount_namespace, upper, mount, &layer);
        overlay->upper = xstrdup(layer.path.data);
    }
    vec_each(lower, lowers) {
        known &= translate_ignoring(views, mount_namespace, *lower, mount, &layer) && !layer.lower.size;
        strings_add(&overlay->lowers, layer.path.data);
    }

    if (known)
        map_put(&views->overlays, KEY(mount->device))->value = overlay;
    else
        overlay_free(overlay);
}
