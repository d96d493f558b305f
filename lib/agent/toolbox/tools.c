#include "agent/toolbox/toolbox.h"

/* clang-format off */
#define BUNDLE(name, description) {name, PARAMETER_BUNDLE, description ", by its name in list_bundles", true}
#define OFFSET {"offset", PARAMETER_NUMBER, "how many to skip, to read on after a reply that was cut"}

const struct model_tool model_tools[] = {
    {"list_bundles", NEEDS_DIRECTORY, "List the recorded runs, newest first.", {OFFSET}, tool_list_bundles},
    {"summary", NEEDS_BUNDLE, "What happened in one run: its command, end, verdicts, changed files, peers and output.",
     {BUNDLE("bundle", "the run")}, tool_summary},
    {"query", NEEDS_BUNDLE, "The events of one run that meet all the given conditions, one a line.",
     {BUNDLE("bundle", "the run"),
      {"types", PARAMETER_LIST, "such as exec, exit, open, read, write, rename, unlink, connect, output, crash, denied"},
      {"paths", PARAMETER_LIST, "globs, with * and **"},
      {"pids", PARAMETER_LIST, "process ids"},
      {"since", PARAMETER_TEXT, "a date, or a time after the start such as 1.5s"},
      {"until", PARAMETER_TEXT, "likewise"},
      {"limit", PARAMETER_NUMBER, "at most so many events (100)"},
      OFFSET}, tool_query},
    {"verify", NEEDS_BUNDLE, "Judge claims against what the kernel saw in one run: PASS, FAIL or UNKNOWN, with the figures.",
     {BUNDLE("bundle", "the run"),
      {"claims", PARAMETER_LIST, "such as: exit 0; wrote out/*.o; identical SRC DST; changes-only src/**; never-reads .env; "
                                 "ran 'make test' after src/**; connects-only loopback; says REGEX. Without any, the run's own"}},
     tool_verify},
    {"diff", NEEDS_DIRECTORY, "What changed in behaviour from one run to another: commands, files, peers, verdicts and figures.",
     {BUNDLE("before", "the first run"), BUNDLE("after", "the second run"),
      {"ignore", PARAMETER_LIST, "globs of paths, commands and peers to leave out"}}, tool_diff},
    {"current_signals", NEEDS_SIGNALS, "What is wrong with the host now, with each culprit and its victims.", {{0}}, tool_current_signals},
    {"compare_baseline", NEEDS_SIGNALS, "The host's figures now, beside what is usual for it.",
     {{"about", PARAMETER_TEXT, "cpu, memory, io, forks, switches or retransmits; without it, all"}}, tool_compare_baseline},
    {"signal_history", NEEDS_SIGNALS, "Earlier signals, the latest first, and what was done about them.",
     {{"signal", PARAMETER_TEXT, "part of a name, such as cpu or memory_leak"},
      {"limit", PARAMETER_NUMBER, "at most so many (10)"}}, tool_signal_history},
    {"top_processes", NEEDS_SCENE, "The processes that use most of something, and how much they wait for it.",
     {{"by", PARAMETER_TEXT, "cpu, memory, disk or network"},
      {"limit", PARAMETER_NUMBER, "at most so many (5)"}}, tool_top_processes},
    {"simulate", NEEDS_DIAGNOSES, "Each possible action, with its predicted effect, its risk and whether it can be undone.", {{0}}, tool_simulate},
    {"propose_action", NEEDS_PROPOSAL, "Propose one action against a culprit. A policy and a person decide whether it is taken.",
     {{"action", PARAMETER_TEXT, "a name from simulate, or none", true},
      {"pid", PARAMETER_NUMBER, "the culprit's"}}, tool_propose_action},
    {0},
};
/* clang-format on */
