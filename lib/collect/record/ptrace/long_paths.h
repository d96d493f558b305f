/* Names the files whose paths are longer than PATH_MAX, which /proc cannot show. */
#pragma once

#include "base/buf.h"

/* Appends the path of a directory. `link` leads to it from the directory `from`. Returns whether it could. */
bool long_path_of_directory(int from, const char *link, struct buf *path);
/* Returns the path of the file that `text` names below such a directory, if it has that device and inode;
 * otherwise NULL. The caller frees it. */
char *long_path_of_file(int from, const char *link, const char *text, uint64_t device, uint64_t inode);
