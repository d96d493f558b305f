/*
 * Files on FUSE or on a network file system. Any call on one may wait for a server, and the server's silence
 * may be the very hang that is being recorded.
 */
#pragma once

#include <sys/stat.h>

#include "sys/mounts.h"

/* Empty when zeroed. It follows the mounts as they change. */
struct served_files {
    bool watching;
    int mountinfo;
    mounts table; /* empty if no mount has a server */
};

/* Whether reaching a path without symbolic links may involve a server. */
bool served_files_has(struct served_files *served, const char *path);
/* Like lstat(2), but a server is never asked: this fails if the kernel has not cached the answer. It fills in
 * the inode number, the size, the mtime and the ctime. */
int served_files_lstat(struct served_files *served, const char *path, struct stat *status);
void served_files_cleanup(struct served_files *served);
