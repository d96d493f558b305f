/* Sets up a new user namespace so that we keep our uid and gid in it. */
#pragma once

#include <sys/types.h>

/* Call it in the new namespace, with the ids that the caller had outside. */
int users_map_self(uid_t uid, gid_t gid);
