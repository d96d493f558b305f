/* Running processes, as /proc shows them. Under sudo these functions read it as root. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/rights.h"

typedef VEC(pid_t) pids;

static inline void pids_cleanup(pids *list)
{
    free(list->at);
    *list = (pids){0};
}

bool pids_contain(const pids *list, pid_t pid);
/*
 * Appends the live descendants of `ancestor`, except the subtrees of those in `ignored`, which may be NULL.
 */
void processes_below(pid_t ancestor, const pids *ignored, pids *found);
/* Appends the numbered entries of a directory such as /proc or /proc/PID/task. */
void processes_list(const char *directory, pids *found);
/* Appends the thread ids of a process. */
void process_threads(pid_t pid, pids *found);
/* Appends the contents of /proc/PID/NAME. */
int process_read(pid_t pid, const char *name, struct buf *out);
/* The target of the link /proc/PID/NAME, which the caller frees, or NULL. */
char *process_link(pid_t pid, const char *name);
/* The number after `label` (such as "\nPPid:") in such a file's text, or 0. */
uint64_t process_figure(const char *text, const char *label);
/* A numeric field of the text of /proc/PID/stat, numbered as in proc(5), or 0. */
uint64_t process_stat_field(const char *text, int field);
/* The process that a thread belongs to, or 0 if it has ended. */
pid_t process_of_thread(pid_t tid);
/* The state letter of /proc/TID/stat, or 0 if the thread has gone. */
char thread_state(pid_t tid);
/* Its parent's pid, 0 if it has none in our pid namespace, or -1 if it has gone. */
pid_t process_parent(pid_t pid);
/* Whether any thread of the process has yet to end. */
bool process_is_live(pid_t pid);
/* The CPU time of all its threads in nanoseconds, or -1 if it has gone. */
int64_t process_cpu_time(pid_t pid);
/* Opens the process's memory for reading. With the invoker's rights this fails for a set-user-id program, and
 * for one that has made itself undumpable. */
int process_open_memory(pid_t pid, enum rights rights);
/* The same through a thread that is known to be alive. It sets errno. */
int thread_open_memory(pid_t tid, enum rights rights);
/* The id that a thread or process has in its own pid namespace, or 0 if it has ended. */
pid_t thread_own_id(pid_t tid);
/* Whether the thread neither ignores nor catches the signal. */
bool thread_has_default_action(pid_t tid, int signal);

/* A line of /proc/PID/maps. */
struct mapping {
    uint64_t start, end, offset, device, inode;
    bool readable, writable, executable, shared;
    bool removed; /* the file has been deleted */
    char *path;
};

typedef VEC(struct mapping) mappings;

void process_mappings(pid_t pid, mappings *found);
void mappings_cleanup(mappings *list);
