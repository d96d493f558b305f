/*
 * SIGTERM, SIGINT and SIGHUP in the stages of a run that come before and after the recording. They stay
 * blocked throughout, so that none can cost the bundle. The first one sets a deadline for all the work that
 * is left: half of the grace, which leaves the other half for writing the bundle.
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
/* For a signal that the session took at that time. */
void cancellation_note(struct cancellation *cancellation, int signal, int64_t time);
/* Takes the signals that are pending, and says whether any has ever come. */
bool cancellation_is_requested(struct cancellation *cancellation);
/* Waits until `fd` is readable and returns true, or until a signal has come. */
bool cancellation_wait(struct cancellation *cancellation, int fd);
/* The same, but after a signal it waits on until the deadline. */
bool cancellation_wait_out(struct cancellation *cancellation, int fd);
void cancellation_cleanup(struct cancellation *cancellation);
