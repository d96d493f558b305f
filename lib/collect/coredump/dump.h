/* Writes an ELF core file of a process whose threads are all stopped under our ptrace. */
#pragma once

#include <signal.h>

#include "sys/processes.h"

/* The first thread is the one that got the signal. */
int core_dump(pid_t pid, const pids *threads, const siginfo_t *signal, int fd);
