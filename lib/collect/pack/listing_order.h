/* Repeats the order in which a directory was listed, which on most file systems is that of a hash. */
#pragma once

#include "collect/pack/readings.h"

/* `entries` is what getdents64(2) has returned. Returns whether it has put them in another order. */
bool listing_order_repeat(struct readings *readings, struct live_thread *thread, struct buf *entries);
