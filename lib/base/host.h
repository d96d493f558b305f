/* This machine's clocks and identity, and the user on whose behalf a tool runs. */
#pragma once

#include <sys/types.h>

#include "base/alloc.h"

/* CLOCK_MONOTONIC in nanoseconds: the clock of BPF programs and perf samples. */
int64_t host_monotonic(void);
/*
 * CLOCK_REALTIME minus CLOCK_MONOTONIC. It is measured once, at the first call, so that a later step of the
 * system clock cannot change the order of events.
 */
int64_t host_clock_offset(void);
/* The time for an event: host_monotonic() plus host_clock_offset(). */
int64_t host_now(void);
/* The kernel's UUID for this boot, or "" if it cannot be read. */
const char *host_boot_id(void);
/* Under sudo, stores the ids of the user who called it. Otherwise it stores nothing and returns false. */
bool host_sudo_user(uid_t *uid, gid_t *gid);
/* The number of CPUs that this process may use. */
int host_cpu_count(void);
