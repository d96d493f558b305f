/*
 * File identity where one file system holds several ranges of inode numbers.
 *
 * Events identify a file by the device and inode that stat(2) gives. On most file systems those are the
 * superblock's device and the inode's number, which the BPF program reads. A btrfs subvolume or snapshot, and
 * a layer of an overlay, is a volume: it numbers its inodes by itself, and stat gives it a device of its own.
 *
 * The BPF program reads the device of a btrfs subvolume from the kernel. For the others the recorder calls
 * lstat when it first meets an open file, and believes the answer if the inode number agrees. If it does not,
 * the file has moved on, and its events carry no identity rather than one that another file may share.
 */
#pragma once

#include "base/map.h"
#include "collect/record/tracker/call.h"

struct tracker;

struct volumes {
    struct map filesystems; /* by device */
    struct map open_files;  /* the identity found for each, by the object's key */
    struct map copied_up;   /* the kernel's numbers of the files that a copy-up has renumbered */
    struct map announced;   /* the devices that need no further volume event */
};

/* Corrects the identity of a file that the BPF program described. `opened` says that the call has just opened
 * it. */
void volumes_identify(struct tracker *tracker, const struct call *call, const struct file_facts *facts,
                      struct object *file, bool opened);
/* Reports the file system of a device that lstat gave for `path`, if that is a volume. */
void volumes_note_device(struct tracker *tracker, int64_t time, const char *path, uint64_t device);
void volumes_cleanup(struct volumes *volumes);
