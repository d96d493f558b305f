/*
 * The kernel gives a new task the first free id after the one in ns_last_pid. Any task of the namespace may
 * be the one to get it, so our own threads are kept from starting meanwhile.
 */
#include "sys/pid_steering.h"

#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/thread.h"

#define NUMBER_SIZE 16

static bool set_last_pid(const struct pid_steering *steering, pid_t pid)
{
    char text[NUMBER_SIZE];
    int length = snprintf(text, sizeof(text), "%d", pid);

    return pwrite(steering->last_pid, text, (size_t)length, 0) == length;
}

void pid_steering_begin(struct pid_steering *steering, pid_t wanted)
{
    char text[NUMBER_SIZE] = {0};
    if (wanted <= 0)
        return;

    thread_gate_close();
    if (pread(steering->last_pid, text, sizeof(text) - 1, 0) > 0 && set_last_pid(steering, wanted - 1))
        steering->resumed = (pid_t)strtol(text, NULL, 10);
}

void pid_steering_end(struct pid_steering *steering)
{
    if (steering->resumed)
        set_last_pid(steering, steering->resumed);
    steering->resumed = 0;
    thread_gate_open();
}
