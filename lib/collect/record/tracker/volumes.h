/* File identity on btrfs, bcachefs and overlayfs. Private to this folder. */
#pragma once

#include "collect/record/tracker/state.h"

void volumes_cleanup(struct tracker *tracker);
