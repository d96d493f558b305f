/* Follows the file /tmp/perf-PID.map, in which a process names the code that it has generated. */
#pragma once

#include <sys/types.h>

#include "collect/symbols/jit_table.h"
#include "collect/symbols/unwind.h"

struct perf_map;

/*
 * Call it while the process lives: it holds the process's own /tmp, so that a map can be read even if it is
 * written at the exit. The file need not exist yet. Never NULL.
 */
struct perf_map *perf_map_open(pid_t pid, enum rights rights);
/* Reads what has been written since the last call. */
void perf_map_refresh(struct perf_map *map);
/* The function at an address, or NULL. It lasts as long as `map`. */
const struct jit_function *perf_map_find(const struct perf_map *map, uint64_t address);
/* Names the frame if it is in generated code that the map lists, and returns whether it did. */
bool perf_map_name_frame(const struct perf_map *map, struct frame *frame);
/* Whether a map has been read, even if only in part. */
bool perf_map_exists(const struct perf_map *map);
/* Why the file that is there was not used, or not all of it; otherwise NULL. */
const char *perf_map_problem(const struct perf_map *map);
void perf_map_free(struct perf_map *map);
DEFINE_CLEANUP(perf_map)
