/* ks-jail: runs a command in a sandbox. The sandbox itself is in run/jail. */
#include "base/error.h"
#include "base/rights.h"
#include "base/units.h"
#include "cli/jail_options.h"
#include "run/jail/jail.h"

static struct jail_options jail;

static const struct option_spec options[] = {
    GRANT_OPTIONS(jail.grants),
    {.name = "overlay",
     .kind = OPTION_LIST,
     .value = &jail.grants.overlays,
     .argument = "DIR",
     .help = "let it change this directory, and throw the changes away; repeatable"},
    LIMIT_OPTIONS(jail.limits),
    {.name = "timeout",
     .kind = OPTION_DURATION,
     .value = &jail.timeout,
     .argument = "TIME",
     .help = "kill it all after TIME"},
    {0},
};

static const struct tool tool = {
    .name = "ks-jail",
    .usage = "[OPTION]... -- COMMAND [ARG]...",
    .summary = "Run a command that can use only the system's programs, a private /tmp, and what is granted.",
    .options = options,
    .takes_command = true,
};

int main(int argc, char **argv)
{
    struct jail_ending ending;
    jail.command = options_parse(&tool, argc, argv);
    if (!jail.command.count)
        usage_error("no command to run; put it after --");

    /* The command keeps our user, so under sudo its grants are root's to give. */
    WITH_RIGHTS(RIGHTS_ROOT);
    if (jail_run(&jail, &ending) < 0) {
        notice("%s", error_message());
        return JAIL_EXIT_FAILURE;
    }
    if (ending.exec_errno)
        notice("%s: %s", jail.command.at[0], strerror(ending.exec_errno));
    if (ending.hit_memory)
        notice("a process was killed at the limit of %s of memory",
               show_size((uint64_t)jail.limits.memory).text);
    if (ending.hit_processes)
        notice("the command reached its limit of %s processes",
               show_count((uint64_t)jail.limits.processes).text);
    if (ending.timed_out)
        notice("the command was killed at the timeout of %s", show_duration(jail.timeout).text);
    return ending.timed_out ? JAIL_EXIT_TIMEOUT : ending.code;
}
