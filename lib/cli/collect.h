/* What the tools that wrap a command or attach to processes share. */
#pragma once

#include "cli/tool.h"
#include "collect/session/session.h"

#define EXIT_WRAPPER_TROUBLE 125

#define SESSION_DEFAULTS \
    { \
        .target.grace = 2 * SECOND, .ready_fd = -1, .spool_limit = GIB \
    }

/* clang-format off */
#define COMMAND_OPTIONS(session) \
    {"user", 0, OPTION_TEXT, &(session).target.user, "USER", "run the command as USER (default: whoever called sudo)"}, \
    {"timeout", 0, OPTION_DURATION, &(session).target.timeout, "TIME", "end the run after TIME"}, \
    {"grace", 0, OPTION_DURATION, &(session).target.grace, "TIME", "wait so long for what outlives the command (2s)"}, \
    {"spool", 0, OPTION_SIZE, &(session).spool_limit, "SIZE", "hold up to SIZE for a slow reader (1G)"}, \
    {"ready-fd", 0, OPTION_NUMBER, &(session).ready_fd, "N", "write a newline to descriptor N once attached"}

#define ATTACH_OPTIONS(session) \
    {"pid", 'p', OPTION_NUMBER, &(session).target.pid, "PID", "attach to a running process and its descendants"}, \
    {"cgroup", 0, OPTION_TEXT, &(session).target.cgroup, "DIR", "attach to the processes of a cgroup"}

#define BACKEND_OPTIONS(backend) \
    {"backend", 0, OPTION_TEXT, &(backend).name, "BACKEND", "auto (eBPF if allowed, else strace), bpf or strace"}, \
    {"buffer", 0, OPTION_SIZE, &(backend).recorder.buffer, "SIZE", "size of the kernel's ring buffer (8M)"}
/* clang-format on */

#define BACKEND_DEFAULTS \
    { \
        .recorder.buffer = RECORDER_DEFAULT_BUFFER, .warn = notice_text \
    }

/* Exits with a usage error unless exactly one target was given. */
void collect_check_target(const struct target_options *target);
/* Completes the options. `output` is where the events will go, or NULL. For `delayed`, see
 * output_keep_partial(). */
int collect_prepare(struct session_options *options, struct output *output, bool delayed);
/* Tells the user of anything unusual about the end. */
void collect_report(const struct session_options *options, const struct ending *ending);
/* For a tool that also reads evidence: takes the command from the operands, and says whether there is a
 * target. */
bool collect_wanted(struct target_options *target, strings *operands);
void collect_check_frequency(int64_t frequency, int limit);
/* Runs one collector into `sink`, calls `conclude` unless it is NULL, finishes `output`, and returns the exit
 * code. */
int collect_into(const struct session_options *given, struct collector_plan plan, struct output *output,
                 struct sink *sink, int (*conclude)(struct output *output));
/* The exit code of a wrapper: the command's own. */
int collect_exit_code(const struct ending *ending);
/* Prints the library's error and returns EXIT_WRAPPER_TROUBLE. */
int collect_trouble(void);
