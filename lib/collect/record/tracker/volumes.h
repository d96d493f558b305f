/* File identity on btrfs, bcachefs and overlayfs. Private to this folder. */
#pragma once

#include "collect/record/tracker/state.h"

/* Reports which file system a device belongs to, if it is a volume. lstat gave the device for `path`. */
void volumes_note_device(struct tracker *tracker, int64_t time, const char *path, uint64_t device);

void volumes_cleanup(struct tracker *tracker);
