/* A user namespace in which we are who we were. */
#pragma once

#include <sys/types.h>

/* Call it in the new namespace, with the ids from before. */
int users_map_self(uid_t uid, gid_t gid);
