/*
 * A knob is one kind of change that an action can make: a thread's nice value, a cgroup file, a signal. Every
 * knob takes its value as text, so the journal can store any change and its inverse in the same way.
 */
#pragma once

#include "base/units.h"
#include "sys/processes.h"

/* The unit of start times in /proc/PID/stat, in identity events and in the journal. */
#define CLOCK_TICK (SECOND / 100)
#define THREAD_ENDED UINT64_MAX

struct adjustment;

struct knob {
    const char *name; /* as the journal stores it */
    /* Returns the current value, which the caller frees, or NULL. An irreversible knob has no read(). */
    char *(*read)(const struct adjustment *adjustment);
    /* Fails with errno set. `pidfd` is -1 unless the adjustment is to a process. */
    int (*write)(const struct adjustment *adjustment, int pidfd, const char *value);
    bool per_thread;   /* each thread has its own value, which new threads and children inherit */
    bool asynchronous; /* read() may not yet show what write() has done */
};

extern const struct knob knob_nice, knob_policy, knob_ioprio, knob_affinity, knob_stopped, knob_setting,
    knob_device_limit, knob_terminate, knob_restart, knob_sync, knob_drop_caches;

/* Returns NULL for an unknown name, and for a knob that cannot be turned back. */
const struct knob *knob_find_reversible(const char *name);

/* One change of one knob. */
struct adjustment {
    const struct knob *knob;
    uint32_t pid, tid; /* 0 unless the change is to a process */
    uint64_t started;  /* thread_start_time(tid), which tells a reused id from the thread that was meant */
    char *path;        /* a file in /proc/sys or in a cgroup, or a systemd unit's name; otherwise "" */
    char *old, *new;
};

typedef VEC(struct adjustment) adjustments;

/* These read the old value and add an adjustment, unless it would change nothing. A thread that has ended or
 * whose value cannot be read is left out, while a file that cannot be read is an error. */
void adjustments_add_thread(adjustments *list, const struct knob *knob, uint32_t pid, uint32_t tid,
                            const char *new);
int adjustments_add_path(adjustments *list, const struct knob *knob, const char *path, const char *new);
/* Returns 1 if it wrote `value`, 0 if the thread or the file no longer exists, and -1 on failure. */
int adjustment_write(const struct adjustment *adjustment, const char *value);
void adjustments_cleanup(adjustments *list);

/* Returns when a thread started, in clock ticks since boot, or THREAD_ENDED. */
uint64_t thread_start_time(uint32_t tid);
/* Returns the first line of a kernel file, which the caller frees, or NULL. */
char *setting_read(const char *path);
/* The same for /sys/block/DISK/NAME. */
char *disk_setting_read(const char *disk, const char *name);
