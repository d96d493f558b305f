/* Records what a command prints and still shows it, through a pseudo-terminal where it would have had one. */
#pragma once

#include "collect/session/terminal.h"
#include "collect/session/timeline.h"

struct relay;

/* The command's stdout is shown on `stdout_to`, its stderr on ours. It takes over `terminal`, which may be
 * NULL. */
struct relay *relay_new(int stdout_to, struct terminal *terminal, struct timeline *timeline);
/* The descriptors that become the command's stdout and stderr. */
void relay_command_fds(const struct relay *relay, int fds[2]);
/* Starts copying, in a thread of its own, since a terminal or a pipe can stall. */
int relay_start(struct relay *relay);
/* Asks the thread to copy what has been printed so far and end; relay_has_stopped() says when it has. */
void relay_stop(struct relay *relay);
bool relay_has_stopped(struct relay *relay);
void relay_free(struct relay *relay);
DEFINE_CLEANUP(relay)
