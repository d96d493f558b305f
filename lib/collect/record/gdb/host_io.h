/* The vFile packets, with which gdb reads programs and libraries from the replay's root. */
#pragma once

#include "base/map.h"

/* `request` follows "vFile:". `opened` is the set of the descriptors that gdb has. */
void host_io_answer(struct map *opened, const char *request, struct buf *reply);
void host_io_close_all(struct map *opened);
