/* How scans and symbolic links enter the file model. Users of the model need only files.h. */
#pragma once

#include "judge/model/files.h"

/* Takes a `scan` event, which says where the path at which a scan starts really is. */
void files_note_scan_root(struct files *files, const struct event *event);
/* Takes a `file` or `entry` event, which says what a scan found at one path. */
void files_note_scanned(struct files *files, const struct event *event);
/* Records that `path` led to `resolved` in that phase. `link_target` is as in struct resolution. */
void files_note_resolution(struct files *files, enum run_phase phase, const char *path, const char *resolved,
                           const char *link_target);
