/* A process that works for a collector, and must not count as one of the command's. */
#pragma once

/* Runs `work` in a forked process, which exits when `work` returns. Returns a pidfd. Call it before
 * starting threads. */
int helper_start(void (*work)(void *context), void *context);
/* Does nothing if `pidfd` is -1. */
void helper_signal(int pidfd, int signal);
