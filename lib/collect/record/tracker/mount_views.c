#include "collect/record/tracker/mount_views.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>

#include "base/map.h"
#include "base/path.h"
#include "evidence/stream/event.h"

#define MQUEUE_MAGIC 0x19800202

/* The layers by our own paths. */
struct overlay {
    char *upper;
    strings lowers;
};

struct views {
    mounts own;          /* as they were at the start, so that a later bind mount is not taken for the file */
    struct map tables;   /* by namespace */
    struct map overlays; /* by device */
    struct map sought;   /* the devices for which our own table was read again */
};

struct views *views_new(void)
{
    struct views *views = NEW(struct views);
    mounts_read(&views->own);
    return views;
}

const struct mount_entry *views_own_mount(const struct views *views, const char *path)
{
    return mounts_find(&views->own, path, NULL);
}

static const char *join(struct buf *out, const char *directory, const char *rest)
{
    out->size = 0;
    buf_puts(out, streq(directory, "/") && *rest ? "" : directory);
    buf_puts(out, streq(rest, "/") && out->size ? "" : rest);
    return buf_text(out);
}

static bool leads_to(const mounts *table, const char *path, const struct foreign_file *file)
{
    const struct mount_entry *mount = mounts_find(table, path, NULL);
    AUTO(buf) struct buf inner = {0};
    return mount && mount->device == file->device &&
           streq(join(&inner, mount->root, path_below(path, mount->point)), file->inner);
}

static bool find_own_name(const mounts *own, const struct foreign_file *file, struct buf *path)
{
    if (leads_to(own, join(path, file->shown, ""), file))
        return true;
    vec_each(mount, own) {
        const char *rest = mount->device == file->device ? path_below(file->inner, mount->root) : NULL;
        if (rest && leads_to(own, join(path, mount->point, rest), file))
            return true;
    }
    return false;
}

/* A disk that was mounted here after we started may have spread to other namespaces. */
static bool adopt_new_mounts(struct views *views, uint64_t device)
{
    AUTO(mounts) mounts now = {0};
    size_t known = views->own.count;
    if (map_get(&views->sought, KEY(device)))
        return false;
    map_make(&views->sought, KEY(device), 1);
    vec_each(mount, &views->own)
        if (mount->device == device)
            return false;
    mounts_read(&now);
    vec_each(mount, &now) {
        if (mount->device == device) {
            vec_push(&views->own, *mount);
            *mount = (struct mount_entry){0};
        }
    }
    return views->own.count > known;
}

static bool exists(const char *path)
{
    return lstat(path, &(struct stat){0}) == 0;
}

static void find_layers(const struct overlay *overlay, const char *inner, struct translation *result)
{
    vec_each(lower, &overlay->lowers) {
        if (exists(join(&result->lower, *lower, inner)))
            break;
        result->lower.size = 0;
    }
    join(&result->path, overlay->upper ?: overlay->lowers.at[0], inner);
    if (result->lower.size && !exists(result->path.data))
        join(&result->entry, result->lower.data, "");
}

/* Each mount of these is a file system of its own, and all show the same kernel. */
static const char *usual_point(uint32_t magic)
{
    return magic == PROC_SUPER_MAGIC     ? "/proc"
           : magic == SYSFS_MAGIC        ? "/sys"
           : magic == DEVPTS_SUPER_MAGIC ? "/dev/pts"
           : magic == MQUEUE_MAGIC       ? "/dev/mqueue"
                                         : NULL;
}

static bool find_name(struct views *views, const struct foreign_file *file, struct translation *result)
{
    bool layered = file->magic == OVERLAYFS_SUPER_MAGIC;
    const struct overlay *overlay = layered ? map_get(&views->overlays, KEY(file->device)) : NULL;
    if (find_own_name(&views->own, file, &result->path))
        return true;
    if (overlay) {
        find_layers(overlay, file->inner, result);
    } else if (usual_point(file->magic)) {
        join(&result->path, usual_point(file->magic), file->inner);
    } else if (!file->mount_namespace) {
        join(&result->path, file->shown, "");
        return !layered;
    } else if (adopt_new_mounts(views, file->device)) {
        return find_name(views, file, result);
    } else if (file->magic == TMPFS_MAGIC || file->magic == RAMFS_MAGIC) {
        join(&result->path, PRIVATE_MARK, file->shown);
        buf_printf(&result->entry, "/" PRIVATE_MARK "%" PRIu64 "%s", file->device,
                   path_below(file->inner, "/"));
    } else {
        join(&result->path, file->shown, "");
        return false;
    }
    return true;
}

bool views_translate(struct views *views, const struct foreign_file *file, struct translation *result)
{
    result->entry.size = result->lower.size = 0;
    bool found = find_name(views, file, result);
    if (!result->entry.size)
        join(&result->entry, result->path.data, "");
    buf_text(&result->entry);
    buf_text(&result->lower);
    return found;
}

static bool translate_without(struct views *views, uint32_t mount_namespace, const char *shown,
                              const struct mount_entry *ignored, struct translation *result)
{
    const mounts *table = map_get(&views->tables, KEY(mount_namespace));
    const struct mount_entry *mount = table ? mounts_find(table, shown, ignored) : NULL;
    AUTO(buf) struct buf inner = {0};
    struct foreign_file file = {.shown = shown, .inner = shown, .mount_namespace = UINT32_MAX};
    if (mount)
        file = (struct foreign_file){.shown = shown,
                                     .inner = join(&inner, mount->root, path_below(shown, mount->point)),
                                     .device = mount->device,
                                     .magic = mount->magic,
                                     .mount_namespace = mount_namespace};
    return views_translate(views, &file, result);
}

bool views_translate_path(struct views *views, uint32_t mount_namespace, const char *shown,
                          struct translation *result)
{
    return translate_without(views, mount_namespace, shown, NULL, result);
}

static void free_table(void *table)
{
    if (table)
        mounts_cleanup(table);
    free(table);
}

void views_set_table(struct views *views, uint32_t mount_namespace, mounts *table)
{
    mounts *kept = map_make(&views->tables, KEY(mount_namespace), sizeof(*kept));
    mounts_cleanup(kept);
    *kept = *table;
    *table = (mounts){0};
}

static void free_overlay(void *value)
{
    struct overlay *overlay = value;
    if (!overlay)
        return;
    free(overlay->upper);
    strings_cleanup(&overlay->lowers);
    free(overlay);
}

void views_add_overlay(struct views *views, uint32_t mount_namespace, const char *point, const char *upper,
                       const strings *lowers)
{
    const mounts *table = map_get(&views->tables, KEY(mount_namespace));
    const struct mount_entry *mount = table ? mounts_find(table, point, NULL) : NULL;
    AUTO(translation) struct translation layer = {0};
    if (!mount || mount->magic != OVERLAYFS_SUPER_MAGIC)
        return;
    free_overlay(map_remove(&views->overlays, KEY(mount->device)));
    struct overlay *overlay = NEW(struct overlay);
    bool known = lowers->count && (!upper || translate_without(views, mount_namespace, upper, mount, &layer));
    if (known && upper)
        overlay->upper = xstrdup(layer.path.data);
    vec_each(lower, lowers) {
        known &= translate_without(views, mount_namespace, *lower, mount, &layer) && !layer.lower.size;
        strings_add(&overlay->lowers, layer.path.data);
    }
    if (known)
        map_put(&views->overlays, KEY(mount->device))->value = overlay;
    else
        free_overlay(overlay);
}

void views_free(struct views *views)
{
    if (!views)
        return;
    mounts_cleanup(&views->own);
    map_clear(&views->tables, free_table);
    map_clear(&views->overlays, free_overlay);
    map_cleanup(&views->sought);
    free(views);
}

void translation_cleanup(struct translation *translation)
{
    buf_cleanup(&translation->path);
    buf_cleanup(&translation->entry);
    buf_cleanup(&translation->lower);
}
