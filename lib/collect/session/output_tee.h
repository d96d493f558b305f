/* Records what a command prints, and still shows it where it would have gone. */
#pragma once

#include "collect/session/terminal.h"
#include "collect/session/timeline.h"

struct output_tee;

/* The command's stdout is shown on the descriptor `stdout_to`, and its stderr on our own. The tee takes
 * ownership of `terminal`, which may be NULL. */
struct output_tee *output_tee_new(int stdout_to, struct terminal *terminal, struct timeline *timeline);
/* The descriptors that become the command's stdout and stderr. */
void output_tee_command_fds(const struct output_tee *tee, int fds[2]);
/* Starts copying, in a thread of its own, since a terminal or a pipe can stall. */
int output_tee_start(struct output_tee *tee);
/* Asks the thread to copy what has been printed so far and then to exit. It does not wait for that. */
void output_tee_stop(struct output_tee *tee);
/* Whether the thread is writing to one of our own streams, which can take any time. */
bool output_tee_is_showing(const struct output_tee *tee);
bool output_tee_has_stopped(struct output_tee *tee);
void output_tee_free(struct output_tee *tee);
DEFINE_CLEANUP(output_tee)
