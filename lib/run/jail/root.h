/* The file system that a jailed command sees. */
#pragma once

#include "run/jail/grants.h"

/* Replaces the root of a new mount namespace. `scratch_size` bounds /tmp and /dev/shm, unless it is 0. */
int root_build(const struct grants *grants, int64_t scratch_size);
