/* This machine's clocks and identity, and the user on whose behalf a tool runs. */
#pragma once

#include <sys/types.h>

#include "base/alloc.h"

/* CLOCK_MONOTONIC in nanoseconds: the clock of BPF programs and perf samples. */
int64_t host_monotonic(void);
/* What to add to the monotonic clock to get a date. Fixed at first use, so a clock step reorders nothing. */
int64_t host_clock_offset(void);
int64_t host_now(void);
/* "" if it cannot be read. */
const char *host_boot_id(void);
/* Under sudo, the user who called it; otherwise false. */
bool host_sudo_user(uid_t *uid, gid_t *gid);
/* The number of CPUs that this process may use. */
int host_cpu_count(void);
