/* The restrictions that a jailed process cannot lift again: Landlock, no capabilities, and seccomp. */
#pragma once

#include "base/units.h"
#include "run/jail/grants.h"

/* Room for the compiled seccomp filter. */
#define FILTER_SIZE_LIMIT (32 * KIB)

/* Repeats the mounts' restrictions in Landlock, which also covers paths reached by inherited descriptors. */
int confine_files(const struct grants *grants);
/* The same for a root that has nothing of the host's, and in which everything may be changed. */
int confine_files_to_root(void);
/* Drops every capability, from the bounding set too, but those whose bits are set in `kept`. */
int confine_privileges(uint64_t kept);
/*
 * Where kernel.core_pattern names a program, the kernel starts that on the host, as root, for a crash in any
 * namespace. This then sets the one RLIMIT_CORE at which it does not, and CONFINE_SEALED keeps it so.
 */
void confine_cores(void);

enum jail_kind {
    CONFINE_WITH_GRANTS,   /* files and sockets of the host can be seen */
    CONFINE_WITH_TERMINAL, /* the command also inherits a terminal of the host */
    CONFINE_SEALED,        /* nothing of the host can be seen, so no call needs the supervisor */
    CONFINE_SEALED_TRACER, /* the same, for what records a sealed command and so has access to its processes
                            */
};

/* Compiles the seccomp filter. */
int confine_compile(enum jail_kind kind, struct buf *filter);
/* Compiles a further one, under which no library can be loaded. */
int confine_compile_no_loading(struct buf *filter);
/* Installs a filter that needs no supervisor. */
int confine_sealed_calls(struct bytes filter);
/* Installs any other. Returns the seccomp listener, which receives the calls to connect() and listen(). */
int confine_calls(struct bytes filter);
