#include "toolbox/toolbox.h"

/* clang-format off */
#define BUNDLE(name, description) {name, PARAMETER_TEXT, description ", by its name in list_bundles", true}
#define OFFSET {"offset", PARAMETER_NUMBER, "how many to skip, to read on after a reply that was cut"}

const struct model_tool model_tools[] = {
    {"list_bundles", "List the recorded runs, newest first.", {OFFSET}, tool_list_bundles},
    {"summary", "What happened in one run: its command, end, verdicts, changed files, peers and output.",
     {BUNDLE("bundle", "the run")}, tool_summary},
    {"query", "The events of one run that meet all the given conditions, one a line.",
     {BUNDLE("bundle", "the run"),
      {"types", PARAMETER_LIST, "such as exec, exit, open, read, write, rename, unlink, connect, output, crash, denied"},
      {"paths", PARAMETER_LIST, "globs, with * and **"},
      {"pids", PARAMETER_LIST, "process ids"},
      {"since", PARAMETER_TEXT, "a date, or a time after the start such as 1.5s"},
      {"until", PARAMETER_TEXT, "likewise"},
      {"limit", PARAMETER_NUMBER, "at most so many events (100)"},
      OFFSET}, tool_query},
    {"verify", "Judge claims against what the kernel saw in one run: PASS, FAIL or UNKNOWN, with the figures.",
     {BUNDLE("bundle", "the run"),
      {"claims", PARAMETER_LIST, "such as: exit 0; wrote out/*.o; identical SRC DST; changes-only src/**; never-reads .env; "
                                 "ran 'make test' after src/**; connects-only loopback; says REGEX. Without any, the run's own"}},
     tool_verify},
    {"diff", "What changed in behaviour from one run to another: commands, files, peers, verdicts and figures.",
     {BUNDLE("before", "the first run"), BUNDLE("after", "the second run"),
      {"ignore", PARAMETER_LIST, "globs of paths, commands and peers to leave out"}}, tool_diff},
    {0},
};
/* clang-format on */
