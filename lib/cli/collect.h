/* The options and the main flow that are shared by the tools that wrap a command or attach to processes. */
#pragma once

#include "cli/tool.h"
#include "collect/session/session.h"

/* A wrapper exits with its command's code, so it reports its own failure with this one, as env(1) does. */
#define EXIT_WRAPPER_TROUBLE 125

#define SESSION_DEFAULTS \
    { \
        .target.grace = 2 * SECOND, .ready_fd = -1, .spool_limit = GIB \
    }

/* clang-format off */
#define COMMAND_OPTIONS(session) \
    {.name = "user", .kind = OPTION_TEXT, .value = &(session).target.user, .argument = "USER", \
     .help = "run the command as USER (default: whoever called sudo)"}, \
    {.name = "timeout", .kind = OPTION_DURATION, .value = &(session).target.timeout, .argument = "TIME", \
     .help = "end the run after TIME"}, \
    {.name = "grace", .kind = OPTION_DURATION, .value = &(session).target.grace, .argument = "TIME", \
     .help = "wait so long for what outlives the command (2s)"}, \
    {.name = "spool", .kind = OPTION_SIZE, .value = &(session).spool_limit, .argument = "SIZE", \
     .help = "hold up to SIZE for a slow reader (1G)"}, \
    {.name = "ready-fd", .kind = OPTION_NUMBER, .value = &(session).ready_fd, .argument = "N", \
     .help = "write a newline to descriptor N once attached"}

#define ATTACH_OPTIONS(session) \
    {.name = "pid", .letter = 'p', .kind = OPTION_NUMBER, .value = &(session).target.pid, .argument = "PID", \
     .help = "attach to a running process and its descendants"}, \
    {.name = "cgroup", .kind = OPTION_TEXT, .value = &(session).target.cgroup, .argument = "DIR", \
     .help = "attach to the processes of a cgroup"}

#define BACKEND_OPTIONS(backend) \
    {.name = "backend", .kind = OPTION_TEXT, .value = &(backend).name, .argument = "BACKEND", \
     .help = "auto (eBPF if allowed, else ptrace), bpf, ptrace or strace"}, \
    {.name = "buffer", .kind = OPTION_SIZE, .value = &(backend).recorder.buffer, .argument = "SIZE", \
     .help = "size of the kernel's ring buffer (8M)"}, \
    {.name = "lookups", .kind = OPTION_FLAG, .value = &(backend).recorder.lookups, \
     .help = "record failed stat, access and readlink calls under ptrace too"}

#define STALL_OPTION(session) \
    {.name = "stall", .kind = OPTION_DURATION, .value = &(session).target.stall, .argument = "TIME", \
     .help = "end the run after TIME without progress"}

#define LEAN_OPTION(backend) \
    {.name = "lean", .kind = OPTION_FLAG, .value = &(backend).recorder.lean, \
     .help = "record only what claims need, which is faster without root"}
/* clang-format on */

#define BACKEND_DEFAULTS \
    { \
        .recorder.buffer = RECORDER_DEFAULT_BUFFER, .warn = notice_text \
    }

/* Exits with a usage error unless exactly one target was given. */
void collect_check_target(const struct target_options *target);
/*
 * Connects the session's options to `output`, which is where the events will go and may be NULL. For
 * `delayed`, see output_keep_partial().
 */
int collect_prepare(struct session_options *options, struct output *output, bool delayed);
/* Prints anything unusual about how the session ended: a failed exec, a timeout, survivors or lost events. */
void collect_report(const struct session_options *options, const struct ending *ending);
/*
 * For a tool that either records or reads evidence. Moves the command from `operands` to `target`, and
 * returns whether there is anything to record.
 */
bool collect_parse_target(struct target_options *target, strings *operands);
/* Exits with a usage error unless `frequency` is between 1 and `limit`. */
void collect_check_frequency(int64_t frequency, int limit);
/*
 * Runs a session with one collector, whose events go to `sink`. Then it calls `conclude` unless that is NULL,
 * finishes `output`, and returns the tool's exit code.
 */
int collect_into(const struct session_options *given, struct collector_plan plan, struct output *output,
                 struct sink *sink, int (*conclude)(struct output *output));
/* The exit code of a wrapper: the command's own. */
int collect_exit_code(const struct ending *ending);
/* Prints the library's error and returns EXIT_WRAPPER_TROUBLE. */
int collect_trouble(void);
