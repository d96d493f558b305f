/* A process that works for a collector, and must not count as one of the command's. */
#pragma once

/* Runs `work` in a copy of this process, which ends when that returns. Returns a pidfd. Call it before
 * starting threads. */
int helper_start(void (*work)(void *context), void *context);
/* Does nothing for -1. */
void helper_signal(int pidfd, int signal);
