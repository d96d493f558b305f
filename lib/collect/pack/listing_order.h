/* Repeats the order in which a directory was listed, which on most file systems is that of a hash. */
#pragma once

#include "collect/pack/readings.h"
#include "collect/pack/shown_files.h"

/* `entries` is what getdents64(2) has returned. */
void listing_order_repeat(struct readings *readings, struct live_thread *thread, struct buf *entries);
/* For a directory of the replay's root: gives the entries the inode numbers that stat(2) is made to show. */
void listing_show_inodes(const struct shown_files *files, struct buf *entries);
