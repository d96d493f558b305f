/*
 * Handles SIGTERM, SIGINT and SIGHUP in the stages of a run before and after the recording. They stay blocked
 * throughout, so that none of them can lose the bundle. The first one sets a deadline for the remaining work.
 * That is half of the grace period, which leaves the other half for writing the bundle.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct cancellation {
    sigset_t original_mask;
    int signals; /* a signalfd */
    int64_t grace;
    int signal; /* the first that came, or 0 */
    int64_t deadline;
};

int cancellation_open(struct cancellation *cancellation, int64_t grace);
/* Records a signal that the session received at `time`. A `signal` of 0 is ignored. */
void cancellation_note(struct cancellation *cancellation, int signal, int64_t time);
/* Takes the signals that are pending, and says whether any has ever come. */
bool cancellation_is_requested(struct cancellation *cancellation);
/* Waits until `fd` is readable and returns true, or until a signal has come and returns false. */
bool cancellation_wait(struct cancellation *cancellation, int fd);
/* The same, except that after a signal it keeps waiting until the deadline. */
bool cancellation_wait_until_deadline(struct cancellation *cancellation, int fd);
void cancellation_cleanup(struct cancellation *cancellation);
