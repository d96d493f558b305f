/* The restrictions that a jailed process cannot lift again: Landlock, no capabilities, and seccomp. */
#pragma once

#include "base/units.h"
#include "run/jail/grants.h"

/* Room for the compiled seccomp filter. */
#define FILTER_SIZE_LIMIT (32 * KIB)

/* Repeats the mounts' restrictions in Landlock, which also covers paths reached by inherited descriptors. */
int confine_files(const struct grants *grants);
/* Drops every capability, from the bounding set too. */
int confine_privileges(void);
/* Compiles the seccomp filter. `terminal` says that the command will inherit a terminal of the host. */
int confine_compile(bool terminal, struct buf *filter);
/* Installs the filter. Returns the seccomp listener, which receives the calls to connect() and listen(). */
int confine_calls(struct bytes filter);
