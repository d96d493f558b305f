/* Paths as text. Nothing here looks at a file system. */
#pragma once

#include "base/buf.h"

/* Takes the next component off `*rest`, skipping slashes and ".". False when none is left. */
bool path_next(const char **rest, struct bytes *component);
/* Appends one component to an absolute path ("" is the root); ".." removes one. */
void path_append(struct buf *path, struct bytes component);
/* `path` made absolute against `base`, without ".", ".." or doubled slashes. The caller frees it. */
char *path_absolute(const char *base, const char *path);
/* Whether path_absolute() would return the path as it is. */
bool path_is_normal(const char *path);
const char *path_basename(const char *path);
/* Whether it is named as a shared library is, with or without a version. */
bool path_is_library(const char *path);
/* The directory part, "." if there is none. The caller frees it. */
char *path_dirname(const char *path);
/* If `path` is `root` or lies below it, the rest ("" or "/..."); otherwise NULL. */
const char *path_below(const char *path, const char *root);
/* For messages: `path` relative to `directory` if it lies below it, and otherwise unchanged. */
const char *path_shorten(const char *path, const char *directory);
