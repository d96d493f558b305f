/* Work that is handed to processes outside the recording. Private to this folder. */
#pragma once

#include "collect/record/tracker/state.h"

/* Whether a recorded process is at the other end of a unix socket. `peer_pid` may be 0. */
bool is_recorded_unix_peer(struct tracker *tracker, const char *address, pid_t peer_pid);
/* The same for a peer that is met for the first time. If it is not recorded, that is a blind spot. */
bool check_unix_peer(struct tracker *tracker, const struct call *call, const char *address, pid_t peer_pid);

/* These three do nothing unless the file is a FIFO. */
void note_fifo_made(struct tracker *tracker, const char *path, const char *kind);
void note_fifo_opened(struct tracker *tracker, const struct file_object *file);
void note_fifo_transfer(struct tracker *tracker, const struct event *transfer, uint64_t bytes);
/* A FIFO that was written, and that no recorded process read, is a blind spot. */
void report_unread_fifos(struct tracker *tracker, int64_t time);

/* Whether it is a file in /proc/PID of a process that is not recorded. `path` may be NULL. */
bool is_outside_process_file(struct tracker *tracker, const struct call *call, const char *path,
                             uint64_t device);
