/* Everything that an action can do to a host, as values that can be read, journalled and written back. */
#pragma once

#include "sys/processes.h"

struct adjustment;

struct knob {
    const char *name;
    /* The present value, which the caller frees. A knob without this cannot be turned back. */
    char *(*read)(const struct adjustment *adjustment);
    int (*write)(const struct adjustment *adjustment, int pidfd, const char *value);
    bool per_thread; /* and new threads and children inherit it */
    bool lags;       /* what is read may not yet be what was written */
};

extern const struct knob knob_nice, knob_policy, knob_ioprio, knob_affinity, knob_stopped, knob_setting,
    knob_device_limit, knob_terminate, knob_restart, knob_sync, knob_drop_caches;

const struct knob *knob_find(const char *name);

struct adjustment {
    const struct knob *knob;
    uint32_t pid, tid; /* 0 unless it is about a process */
    uint64_t started;  /* the thread's, as in an identity event */
    char *path;        /* of a kernel's setting, or a unit's name; otherwise "" */
    char *old, *new;
};

typedef VEC(struct adjustment) adjustments;

/* Reads the old value and adds the adjustment, unless it would change nothing or the thread has ended. */
int adjustments_add(adjustments *list, const struct knob *knob, uint32_t pid, uint32_t tid, const char *path,
                    const char *new);
/* Writes a value. Returns 1, or 0 if what it was about is no more. */
int adjustment_write(const struct adjustment *adjustment, const char *value);
void adjustments_cleanup(adjustments *list);

/* When a thread started, as in an identity event; UINT64_MAX if it has ended. */
uint64_t thread_started(uint32_t tid);
/* The first line of a kernel's setting, which the caller frees, or NULL. */
char *setting_read(const char *path);
