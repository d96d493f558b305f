/* The `kind` that events give to a file. */
#pragma once

#include <sys/types.h>

#include "evidence/stream/event.h"

/* For a device node, `special_device` is its number in the form that file_device() returns. */
enum file_kind file_kind_of_mode(mode_t mode, uint64_t special_device);
