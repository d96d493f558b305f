/* A tree scan walks directories, hashes files on all cores, and emits their events in a fixed order. */
#pragma once

#include "evidence/hash_plan.h"
#include "evidence/stream/event.h"

struct tree_scan;

/* `phase` is "before", "after" or "". */
struct tree_scan *tree_scan_new(const char *phase, struct sink *sink);
/* Scans all that matches, and the directories on the way. Links are followed only to reach a glob's root. */
int tree_scan_globs(struct tree_scan *scan, const globs *set, enum detail detail);
/* Scans one path, without what is below it. */
int tree_scan_path(struct tree_scan *scan, const char *path);
/* Waits for the files under way and reports them. More may be added afterwards. */
int tree_scan_flush(struct tree_scan *scan);
void tree_scan_free(struct tree_scan *scan);
DEFINE_CLEANUP(tree_scan)
