/*
 * File identity where one file system holds several ranges of inode numbers.
 *
 * Events identify a file by the device and inode that stat(2) gives. On most file systems those are the
 * superblock's device and the inode's number, which the BPF program reads. A btrfs subvolume or snapshot, and
 * a layer of an overlay, is a volume: it numbers its inodes by itself, and stat gives it a device of its own.
 *
 * The BPF program reads the device of a btrfs subvolume from the kernel. For the others the tracker calls
 * lstat when it first meets an open file, and believes the answer if the inode number agrees. If it does not,
 * the name now belongs to another file, so the events carry no inode rather than one that may be wrong.
 */
#include "collect/record/tracker/volumes.h"

#include <linux/magic.h>

#include "base/file.h"

#define BCACHEFS_MAGIC 0xca451a4e

struct filesystem {
    bool single_volume; /* an overlay whose layers share one range of inode numbers */
};

/* What lstat said of one open file. */
struct open_identity {
    uint64_t kernel_device, kernel_inode;
    uint64_t device, inode; /* `inode` is 0 if lstat found another file, or none */
};

/* Reports once that `device` is a volume of `filesystem`, unless the two are the same. */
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

void tracker_note_device(struct tracker *tracker, int64_t time, const char *path, uint64_t device)
{
    if (map_get(&tracker->volumes.announced, KEY(device)))
        return;

    const struct mount_entry *mount = mount_views_own_mount(tracker->views, path);
    bool has_volumes = mount && (streq(mount->type, "btrfs") || streq(mount->type, "overlay") ||
                                 streq(mount->type, "bcachefs"));
    announce(tracker, time, device, has_volumes ? mount->device : device);
}

/* Writing to a hard-linked file of a lower layer copies it up and parts it from its other names. stat then
 * gives it a new number, while the kernel keeps the old one inside. */
static bool may_be_copied_up(const struct tracker *tracker, const struct kernel_identity *kernel,
                             const struct file_object *file)
{
    uint64_t key[] = {kernel->device, kernel->inode};

    if (kernel->magic != OVERLAYFS_SUPER_MAGIC)
        return false;
    return (file->writable && !file->created) || map_get(&tracker->volumes.copied_up, KEY(key));
}

static bool needs_stat(const struct tracker *tracker, const struct kernel_identity *kernel,
                       const struct file_object *file)
{
    if (kernel->magic != OVERLAYFS_SUPER_MAGIC)
        return kernel->magic == BTRFS_SUPER_MAGIC || kernel->magic == BCACHEFS_MAGIC;

    /* The directories of an overlay have the overlay's own device and numbers. */
    if (S_ISDIR(kernel->mode))
        return false;

    const struct filesystem *filesystem = map_get(&tracker->volumes.filesystems, KEY(kernel->device));
    return !filesystem || !filesystem->single_volume || may_be_copied_up(tracker, kernel, file);
}

/* Fills in `identity` if the file is at `path`. `copy_up_possible` excuses an inode number that differs. */
static bool identify_at(struct tracker *tracker, const struct call *call, const char *path,
                        bool copy_up_possible, struct open_identity *identity)
{
    struct stat status;
    if (!path || *path != '/' || lstat(path, &status) < 0)
        return false;

    if (status.st_ino != identity->kernel_inode) {
        uint64_t key[] = {identity->kernel_device, identity->kernel_inode};
        if (!copy_up_possible || status.st_nlink != 1)
            return false;
        map_make(&tracker->volumes.copied_up, KEY(key), 1);
    }

    identity->device = file_device(status.st_dev);
    identity->inode = status.st_ino;
    tracker_note_device(tracker, call->time, path, identity->device);
    return true;
}

static struct open_identity find_identity(struct tracker *tracker, const struct call *call,
                                          const struct kernel_identity *kernel,
                                          const struct file_object *file)
{
    struct open_identity identity = {
        .kernel_device = kernel->device,
        .kernel_inode = kernel->inode,
        .device = kernel->device,
    };

    bool copy_up_possible = may_be_copied_up(tracker, kernel, file);
    if (!file->removed && !identify_at(tracker, call, file->path, copy_up_possible, &identity))
        identify_at(tracker, call, file->lower, false, &identity);

    struct filesystem *filesystem =
        map_make(&tracker->volumes.filesystems, KEY(kernel->device), sizeof(*filesystem));
    if (identity.inode && identity.device == kernel->device && S_ISREG(kernel->mode))
        filesystem->single_volume = true;
    return identity;
}

void tracker_identify(struct tracker *tracker, const struct call *call, const struct kernel_identity *kernel,
                      struct file_object *file, bool opened)
{
    if (kernel->volume) {
        file->device = kernel->volume;
        announce(tracker, call->time, kernel->volume, kernel->device);
        return;
    }
    if (!file->key || !needs_stat(tracker, kernel, file))
        return;

    /* Entries are never removed. The kernel reuses the address of a closed file, which bounds the table. */
    struct open_identity *known = map_make(&tracker->volumes.open_files, KEY(file->key), sizeof(*known));
    if (opened || known->kernel_device != kernel->device || known->kernel_inode != kernel->inode)
        *known = find_identity(tracker, call, kernel, file);

    bool copied_up = known->inode && known->inode != kernel->inode;
    if (copied_up)
        file->links = 1;
    file->device = known->device;
    file->inode = known->inode;
}

void volumes_cleanup(struct tracker *tracker)
{
    map_cleanup(&tracker->volumes.filesystems);
    map_cleanup(&tracker->volumes.open_files);
    map_cleanup(&tracker->volumes.announced);
    map_cleanup(&tracker->volumes.copied_up);
}
