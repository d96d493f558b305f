/*
 * A registry of the files that KernelSight itself writes while a command runs, such as its output. The code
 * that hashes files consults it, so that it does not attribute these files to the command.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

enum own_file_kind {
    OWN_FILE_OUTPUT,    /* the user asked for it */
    OWN_FILE_TEMPORARY, /* the user did not ask for it, so copies of it are recognised too */
};

/* Registers a file. Call it before there are other threads. */
void file_mark_own(int directory, const char *name, enum own_file_kind kind);
/* Whether this inode is registered. */
bool file_is_own(const struct stat *status);
/*
 * Whether `name`, relative to `directory` as for openat(), is a registered file or a copy of a temporary one.
 * A command that copies its whole tree makes such a copy. Our file may have grown since, so a copy is a file
 * with the same base name whose contents are a prefix of ours.
 */
bool file_is_own_or_copy(int directory, const char *name);
