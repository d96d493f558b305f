/* The table of tools. The descriptions are what a model reads. */
#include "agent/toolbox/tools.h"

/* clang-format off */
#define BUNDLE_PARAMETER(parameter_name, what) \
    {.name = (parameter_name), .kind = PARAMETER_BUNDLE, .required = true, \
     .description = what ", by its name in list_bundles"}
#define OFFSET_PARAMETER \
    {.name = "offset", .kind = PARAMETER_NUMBER, \
     .description = "how many to skip, to read on after a reply that was cut"}

const struct model_tool model_tools[] = {
    {
        .name = "list_bundles",
        .need = NEEDS_DIRECTORY,
        .description = "List the recorded runs, newest first.",
        .parameters = {OFFSET_PARAMETER},
        .run = tool_list_bundles,
    },
    {
        .name = "summary",
        .need = NEEDS_BUNDLE,
        .description = "Why one run failed, hung or took long, and then its command, end, verdicts, changed "
                       "files, peers and output. Call this first.",
        .parameters = {BUNDLE_PARAMETER("bundle", "the run")},
        .run = tool_summary,
    },
    {
        .name = "threads",
        .need = NEEDS_BUNDLE,
        .description = "Every thread of a run that hung, with what it waited for and its stack.",
        .parameters = {BUNDLE_PARAMETER("bundle", "the run"), OFFSET_PARAMETER},
        .run = tool_threads,
    },
    {
        .name = "wall_time",
        .need = NEEDS_BUNDLE,
        .description = "What one run waited for, its slowest commands, and each step of its critical path.",
        .parameters = {BUNDLE_PARAMETER("bundle", "the run"), OFFSET_PARAMETER},
        .run = tool_wall_time,
    },
    {
        .name = "query",
        .need = NEEDS_BUNDLE,
        .description = "The events of one run that meet all the given conditions, one a line.",
        .parameters = {
            BUNDLE_PARAMETER("bundle", "the run"),
            {.name = "types", .kind = PARAMETER_LIST,
             .description = "such as exec, exit, open, read, write, rename, unlink, connect, output, crash, "
                            "denied"},
            {.name = "paths", .kind = PARAMETER_LIST, .description = "globs, with * and **"},
            {.name = "pids", .kind = PARAMETER_LIST, .description = "process ids"},
            {.name = "since", .kind = PARAMETER_TEXT,
             .description = "a date, or a time after the start such as 1.5s"},
            {.name = "until", .kind = PARAMETER_TEXT, .description = "likewise"},
            {.name = "limit", .kind = PARAMETER_NUMBER, .description = "at most so many events (100)"},
            OFFSET_PARAMETER,
        },
        .run = tool_query,
    },
    {
        .name = "verify",
        .need = NEEDS_BUNDLE,
        .description = "Judge claims against what the kernel saw in one run: PASS, FAIL or UNKNOWN, with "
                       "the figures.",
        .parameters = {
            BUNDLE_PARAMETER("bundle", "the run"),
            {.name = "claims", .kind = PARAMETER_LIST,
             .description = "such as: exit 0; wrote out/*.o; identical SRC DST; changes-only src/**; "
                            "never-reads .env; ran 'make test' after src/**; connects-only loopback; "
                            "says REGEX. Without any, the run's own"},
        },
        .run = tool_verify,
    },
    {
        .name = "diff",
        .need = NEEDS_DIRECTORY,
        .description = "What changed in behaviour from one run to another: commands, files, peers, verdicts "
                       "and figures.",
        .parameters = {
            BUNDLE_PARAMETER("before", "the first run"),
            BUNDLE_PARAMETER("after", "the second run"),
            {.name = "ignore", .kind = PARAMETER_LIST,
             .description = "globs of paths, commands and peers to leave out"},
        },
        .run = tool_diff,
    },
    {
        .name = "current_signals",
        .need = NEEDS_SIGNALS,
        .description = "What is wrong with the host now, with each culprit and its victims.",
        .run = tool_current_signals,
    },
    {
        .name = "compare_baseline",
        .need = NEEDS_SIGNALS,
        .description = "The host's figures now, beside what is usual for it.",
        .parameters = {
            {.name = "about", .kind = PARAMETER_TEXT,
             .description = "cpu, memory, io, forks, switches or retransmits; without it, all"},
        },
        .run = tool_compare_baseline,
    },
    {
        .name = "signal_history",
        .need = NEEDS_SIGNALS,
        .description = "Earlier signals, the latest first, and what was done about them.",
        .parameters = {
            {.name = "signal", .kind = PARAMETER_TEXT,
             .description = "part of a name, such as cpu or memory_leak"},
            {.name = "limit", .kind = PARAMETER_NUMBER, .description = "at most so many (10)"},
        },
        .run = tool_signal_history,
    },
    {
        .name = "top_processes",
        .need = NEEDS_HOST_STATE,
        .description = "The processes that use most of something, and how much they wait for it.",
        .parameters = {
            {.name = "by", .kind = PARAMETER_TEXT, .description = "cpu, memory, disk or network"},
            {.name = "limit", .kind = PARAMETER_NUMBER, .description = "at most so many (5)"},
        },
        .run = tool_top_processes,
    },
    {
        .name = "simulate",
        .need = NEEDS_DIAGNOSES,
        .description = "Each possible action, with its predicted effect, its risk and whether it can be "
                       "undone.",
        .run = tool_simulate,
    },
    {
        .name = "propose_action",
        .need = NEEDS_PROPOSAL,
        .description = "Propose one action against a culprit. A policy and a person decide whether it is "
                       "taken.",
        .parameters = {
            {.name = "action", .kind = PARAMETER_TEXT, .required = true,
             .description = "a name from simulate, or none"},
            {.name = "pid", .kind = PARAMETER_NUMBER, .description = "the culprit's"},
        },
        .run = tool_propose_action,
    },
    {0},
};
/* clang-format on */
