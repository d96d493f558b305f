#include "collect/record/tracker/volumes.h"

#include <linux/magic.h>

#include "base/file.h"
#include "collect/record/tracker/tracker.h"

#define BCACHEFS_MAGIC 0xca451a4e

struct filesystem {
    bool single_volume; /* an overlay whose layers share one range of inode numbers */
};

struct open_identity {
    uint64_t kernel_device, kernel_inode;
    uint64_t device, inode;
};

static void announce(struct tracker *tracker, int64_t time, uint64_t device, uint64_t filesystem)
{
    if (map_get(&tracker->volumes.announced, KEY(device)))
        return;
    map_make(&tracker->volumes.announced, KEY(device), 1);

    struct event event = {.type = EVENT_VOLUME, .time = time};
    event.volume = (struct volume_fields){.device = device, .filesystem = filesystem};
    if (device != filesystem)
        tracker_emit(tracker, &event);
}

void volumes_note_device(struct tracker *tracker, int64_t time, const char *path, uint64_t device)
{
    if (map_get(&tracker->volumes.announced, KEY(device)))
        return;

    const struct mount_entry *mount = views_own_mount(tracker->views, path);
    bool has_volumes = mount && (streq(mount->type, "btrfs") || streq(mount->type, "overlay") ||
                                 streq(mount->type, "bcachefs"));
    announce(tracker, time, device, has_volumes ? mount->device : device);
}

/* Writing to a hard-linked file of a lower layer copies it up and parts it from its other names. stat then
 * gives it a new number, while the kernel keeps the old one inside. */
static bool may_be_copied_up(const struct volumes *volumes, const struct file_facts *facts,
                             const struct object *file)
{
    uint64_t key[] = {facts->device, facts->inode};
    return facts->magic == OVERLAYFS_SUPER_MAGIC &&
           ((file->writable && !file->created) || map_get(&volumes->copied_up, KEY(key)));
}

static bool needs_lookup(struct volumes *volumes, const struct file_facts *facts, const struct object *file)
{
    if (facts->magic != OVERLAYFS_SUPER_MAGIC)
        return facts->magic == BTRFS_SUPER_MAGIC || facts->magic == BCACHEFS_MAGIC;

    /* The directories of an overlay have the overlay's own device and numbers. */
    const struct filesystem *filesystem = map_get(&volumes->filesystems, KEY(facts->device));
    return !S_ISDIR(facts->mode) &&
           (!filesystem || !filesystem->single_volume || may_be_copied_up(volumes, facts, file));
}

static struct open_identity look_up(struct tracker *tracker, const struct call *call,
                                    const struct file_facts *facts, const struct object *file)
{
    struct open_identity found = {
        .kernel_device = facts->device, .kernel_inode = facts->inode, .device = facts->device};
    const char *paths[] = {file->path, file->lower};
    struct stat status;

    for (size_t i = 0; i < LENGTH(paths) && !file->removed; i++) {
        if (!paths[i] || *paths[i] != '/' || lstat(paths[i], &status) < 0)
            continue;
        bool copied_up = may_be_copied_up(&tracker->volumes, facts, file) && status.st_nlink == 1 && !i;
        if (status.st_ino != facts->inode && !copied_up)
            continue;

        if (status.st_ino != facts->inode) {
            uint64_t key[] = {facts->device, facts->inode};
            map_make(&tracker->volumes.copied_up, KEY(key), 1);
        }
        found.device = file_device(status.st_dev);
        found.inode = status.st_ino;
        volumes_note_device(tracker, call->time, paths[i], found.device);
        break;
    }

    struct filesystem *filesystem =
        map_make(&tracker->volumes.filesystems, KEY(facts->device), sizeof(*filesystem));
    filesystem->single_volume |= found.inode && found.device == facts->device && S_ISREG(facts->mode);
    return found;
}

void volumes_identify(struct tracker *tracker, const struct call *call, const struct file_facts *facts,
                      struct object *file, bool opened)
{
    struct volumes *volumes = &tracker->volumes;

    if (facts->volume) {
        file->device = facts->volume;
        announce(tracker, call->time, facts->volume, facts->device);
        return;
    }
    if (!file->key || !needs_lookup(volumes, facts, file))
        return;

    /* The kernel reuses a closed file's address, which bounds this table. */
    struct open_identity *known = map_make(&volumes->open_files, KEY(file->key), sizeof(*known));
    if (opened || known->kernel_device != facts->device || known->kernel_inode != facts->inode)
        *known = look_up(tracker, call, facts, file);

    if (known->inode && known->inode != facts->inode)
        file->links = 1;
    file->device = known->device;
    file->inode = known->inode;
}

void volumes_cleanup(struct volumes *volumes)
{
    map_cleanup(&volumes->filesystems);
    map_cleanup(&volumes->open_files);
    map_cleanup(&volumes->announced);
    map_cleanup(&volumes->copied_up);
}
