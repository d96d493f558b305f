/* What a jailed process gives up for good. */
#pragma once

#include "run/jail/grants.h"

/* Has Landlock say again what the mounts do. That also covers what inherited descriptors lead to. */
int confine_files(const struct grants *grants);
int confine_privileges(void);
/* Compiles the filter of system calls. `terminal` says that the command will have one of the host's. */
int confine_compile(bool terminal, struct buf *filter);
/* Returns the descriptor on which its connect and listen calls are handed over. */
int confine_calls(struct bytes filter);
