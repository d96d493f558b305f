/* Words for the threads of a snapshot and for what they wait for. */
#pragma once

#include "judge/hang/wait_chain.h"

/* Such as "make -j2 (pid 12)". */
void say_process(struct buf *out, const struct model *model, const struct dumped_process *process);
/* The same, after "thread 13 of" unless it is the process's first. */
void say_thread(struct buf *out, const struct model *model, const struct dumped_thread *thread);
/* What follows that, such as "waits in flock for a lock on db, held by ...". */
void say_wait(struct buf *out, const struct model *model, const struct chain_link *link);
