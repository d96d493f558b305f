/*
 * When each file was last forced to disk.
 *
 * A sync covers what was written before it began, and not what other threads wrote while it ran. So the model
 * keeps the time at which a successful sync began.
 */
#include "judge/model/syncs.h"

#include <errno.h>

/* A btrfs subvolume or a layer of an overlay has a device number of its own, but syncfs covers them all. */
void files_note_volume(struct files *files, const struct event *event)
{
    uint64_t *filesystem =
        map_make(&files->filesystem_of_volume, KEY(event->volume.device), sizeof(*filesystem));
    *filesystem = event->volume.filesystem;
}

static uint64_t filesystem_of(const struct files *files, uint64_t device)
{
    const uint64_t *filesystem = map_get(&files->filesystem_of_volume, KEY(device));
    return filesystem ? *filesystem : device;
}

void files_note_sync(struct files *files, const struct event *event, struct file_node *file)
{
    const struct truncate_fields *sync = &event->sync;
    int64_t began = sync->began ?: event->time;
    int64_t *synced_at;

    if (streq(sync->call, "sync")) {
        synced_at = &files->synced_all_at;
    } else if (streq(sync->call, "syncfs")) {
        uint64_t filesystem = filesystem_of(files, sync->device);
        synced_at = map_make(&files->synced_filesystems, KEY(filesystem), sizeof(*synced_at));
    } else if (file) {
        if (sync->error == EIO || sync->error == ENOSPC || sync->error == EDQUOT)
            file->sync_failed = true;
        synced_at = &file->synced_at;
    } else {
        return;
    }

    if (!sync->error)
        *synced_at = MAX(*synced_at, began);
}

int64_t files_synced_at(const struct files *files, const struct file_node *file, uint64_t device)
{
    uint64_t filesystem = filesystem_of(files, device);
    const int64_t *syncfs_at = map_get(&files->synced_filesystems, KEY(filesystem));
    int64_t by_fsync = file ? file->synced_at : 0;
    int64_t by_syncfs = syncfs_at ? *syncfs_at : 0;

    return MAX(MAX(by_fsync, by_syncfs), files->synced_all_at);
}
