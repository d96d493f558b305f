/*
 * What stat(2) says of a file in a replay.
 *
 * A tmpfs cannot be given another file's inode number, owner or ctime, and programs depend on those. Git, for
 * one, takes a file whose inode number is not that in its index for changed, and reads it. So the tracer puts
 * the recorded values into what the call returns.
 */
#pragma once

#include <sys/stat.h>

#include "collect/pack/shown_clock.h"
#include "evidence/pack/pack.h"

struct shown_files {
    struct map originals; /* struct shown_file, by the inode number in the root */
    struct map owners;    /* struct shown_owner, by the same, for the files that the command has given away */
    uint64_t device;      /* of the root */
    const struct pack_file *directory; /* the command's working one */
};

/* Call it in the replay's root, before the command has run. */
void shown_files_init(struct shown_files *files, const struct pack *pack);
void shown_files_cleanup(struct shown_files *files);

/* The sandbox has only one user, so an owner is only shown. As for chown(2), an id of -1 stays as it is. */
void shown_files_set_owner(struct shown_files *files, uint64_t inode, uint32_t uid, uint32_t gid);
/* What the command is to see for an inode number of the root. */
uint64_t shown_files_inode(const struct shown_files *files, uint64_t inode);

/* These change what the kernel has said into what the command is to see. */
void shown_files_edit_statx(const struct shown_files *files, const struct shown_clock *clock,
                            struct statx *status);
void shown_files_edit_stat(const struct shown_files *files, const struct shown_clock *clock,
                           struct stat *status);
