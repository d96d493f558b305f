/* The files that we write while a command runs. The hashing must not take them for the command's. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* Call it before there are other threads. A `transient` file is one that the user did not ask for. */
void file_mark_own(int directory, const char *name, bool transient);
bool file_is_own(const struct stat *status);
/* Whether one of them has this name, in whatever directory. */
bool file_may_be_own(const char *name);
/*
 * Whether a name, as openat() takes it, is one of them, or a copy of a transient one, as a command makes that
 * copies the whole tree. A copy has the same name, and no byte that ours does not have in the same place.
 */
bool file_is_own_or_copy(int directory, const char *name);
