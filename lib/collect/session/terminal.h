/*
 * The command's terminal: a pseudo-terminal that stands in for ours.
 *
 * To record what the command writes to /dev/tty, its controlling terminal has to be one whose master side we
 * hold. The usual way, as in script(1), puts the real terminal in raw mode and copies every key. That would
 * record the echo of what is typed as the command's output, take typed-ahead commands from the shell, and
 * break a pager later in our own pipeline. So the real terminal goes on doing the echo, the line editing and
 * the signal keys, and it mirrors whatever modes the command sets on the pseudo-terminal:
 *
 * - Input is passed on one read at a time, and only when the command seems to want it. EXTPROC keeps the
 *   pseudo-terminal from echoing it a second time. What is unread at the end goes back to the real terminal.
 * - Ctrl-C, Ctrl-\ and Ctrl-Z signal our own process group, as they would have without us, and we signal the
 *   pseudo-terminal's foreground group in turn.
 * - When the command stops, so does our process group, which is how the shell learns of it.
 * - In the background we leave the real terminal alone, and a command that reads or sets modes is stopped.
 *
 * Between terminal_begin() and terminal_free(), only the output tee's thread calls these functions, unless a
 * function says otherwise.
 */
#pragma once

#include "base/buf.h"
#include "sys/cgroup.h"

struct terminal;

/* Leaves `*opened` NULL if we have no terminal. The pseudo-terminal belongs to `owner`. `typed` is as in
 * struct command_start. */
int terminal_open(uid_t owner, struct buf *typed, struct terminal **opened);
/* Whether a descriptor of ours, or a path, is the real terminal. */
bool terminal_is_real_fd(const struct terminal *terminal, int fd);
bool terminal_is_real_path(const struct terminal *terminal, const char *path);
/* The slave side of the pseudo-terminal. */
int terminal_command_fd(const struct terminal *terminal);
/* Our descriptors of the real terminal that the command would inherit. The slave side must replace them. */
const pids *terminal_inherited_fds(const struct terminal *terminal);
/* `group` is the command's process group. `cgroup_to_freeze`, which may be NULL, is frozen while we are
 * stopped. */
void terminal_begin(struct terminal *terminal, pid_t command, pid_t group,
                    const struct cgroup *cgroup_to_freeze);

/* The descriptors to poll (or -1), and the longest time to wait, before the next terminal_update(). */
int terminal_output_fd(const struct terminal *terminal);
int terminal_input_fd(const struct terminal *terminal);
int terminal_timeout_ms(const struct terminal *terminal);
/* Reads some of what the command has printed, as it printed it. Returns 0 if there is nothing. */
size_t terminal_read(struct terminal *terminal, char *data, size_t size);
void terminal_show(struct terminal *terminal, struct bytes output);
/* Mirrors the modes and the size, and passes on input. */
void terminal_update(struct terminal *terminal);
/* If the command has stopped, terminal_stop() stops us until we are continued. Show its output first. */
bool terminal_must_stop(const struct terminal *terminal);
void terminal_stop(struct terminal *terminal);

/* Sends a signal to the pseudo-terminal's foreground group. Any thread may call it. */
void terminal_signal(struct terminal *terminal, int signal);
/* Reports the signal that stopped the command, or 0 if it is no longer stopped. Any thread may call it. */
void terminal_note_stop(struct terminal *terminal, int signal);

/* Gives back unread input and restores the real terminal. Returns the master side of the pseudo-terminal,
 * which the caller must close, or -1. */
int terminal_free(struct terminal *terminal);
