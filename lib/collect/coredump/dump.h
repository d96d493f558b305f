/* Writes an ELF core file of a process whose threads are stopped. */
#pragma once

#include "sys/held_threads.h"

/* The first thread is the one that got the signal, whose number is 0 if there was none. It gives up at
 * `deadline`, by host_now(). */
int core_dump(pid_t pid, const held_threads *threads, const siginfo_t *signal, int fd, int64_t deadline);
