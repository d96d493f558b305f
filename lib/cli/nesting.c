/*
 * In `ks-record -- ks-profile -- COMMAND`, ks-profile is never started. ks-record takes over its options, and
 * runs one session with both collectors around COMMAND. So there is no inner tool whose work would have to be
 * told from the command's, and nothing that a recorded program could do to have its own work excused.
 *
 * That happens only if the command line shows it: the first word of the command must lead to the very file
 * that is installed beside this tool. Any other command is recorded like every program. So is one of our
 * tools that wraps no command, that is already in the nest, or that something else starts.
 */
#include "cli/nesting.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/routing.h"

/* What execvp(3) searches if PATH is not set. */
#define DEFAULT_PATH "/bin:/usr/bin"

/* In the order in which their collectors start, which is that of ks-run. */
static const struct collector_tool *const tools[] = {&record_tool, &pcap_tool, &profile_tool};

struct nest {
    const struct collector_tool *outermost;
    bool has[LENGTH(tools)];
    /* The commands of the outer tools, into which the options of the inner ones point. */
    strings outer_commands[LENGTH(tools)];
    size_t inner_count;
};

static void nest_cleanup(struct nest *nest)
{
    for (size_t i = 0; i < nest->inner_count; i++)
        strings_cleanup(&nest->outer_commands[i]);
}

static bool is_executable(const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) &&
           faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0;
}

/* Finds the file that execvp(3) would run. */
static bool find_program(const char *name, struct stat *status)
{
    if (strchr(name, '/'))
        return is_executable(name, status);

    AUTO_FREE char *directories = xstrdup(getenv("PATH") ?: DEFAULT_PATH);
    for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
        AUTO_FREE char *path = xprintf("%s/%s", *directory ? directory : ".", name);

        if (is_executable(path, status))
            return true;
    }
    return false;
}

static bool is_tool(const struct stat *program, const struct collector_tool *tool)
{
    AUTO_FREE char *path = file_sibling_program(tool->tool->name);
    struct stat sibling;

    return *path == '/' && stat(path, &sibling) == 0 && sibling.st_dev == program->st_dev &&
           sibling.st_ino == program->st_ino;
}

/* Applies the session's options of an inner tool, which are in `collector_session`, on top of `outer`. */
static void reconcile(const struct session_options *outer)
{
    struct target_options *target = &collector_session.target;

    /* Started by itself, the inner tool would have had only the rights of the outer one's command. */
    if (target->user && !(outer->target.user && streq(target->user, outer->target.user)))
        usage_error("give --user to the first of the nested tools");
    target->user = outer->target.user;

    if (collector_session.ready_fd != outer->ready_fd && outer->ready_fd >= 0)
        usage_error("give --ready-fd to only one of the nested tools");
    if (outer->target.timeout && (!target->timeout || outer->target.timeout < target->timeout))
        target->timeout = outer->target.timeout;
    collect_check_target(target);
}

/* After --user, the command must not get from us a file or a capture that its user could not have. */
static bool may_act_for(const struct nest *nest, const struct collector_tool *inner, const char *user)
{
    /* The names are compared as text, since the user may be able to change where they lead. */
    const char *path = tool_output_path(inner->output);
    const char *outer_path = tool_output_path(nest->outermost->output);
    bool has_own_file = path && !(outer_path && streq(path, outer_path));
    if (!user || !(has_own_file || (inner->watches_host && inner->watches_host())))
        return true;

    options_speak_as(nest->outermost->tool);
    notice("%s has %s of its own, so it is started as %s and recorded as part of the command",
           inner->tool->name, has_own_file ? "an output file" : "an interface", user);
    return false;
}

/* Takes over the options of the tool that the session's command starts, if that wraps a command in turn. */
static bool absorb(struct nest *nest, const struct collector_tool *inner)
{
    struct session_options outer = collector_session;
    AUTO(strings) strings operands = {0};

    collector_session.target.command = (strings){0};
    collector_session.target.user = NULL;
    bool wraps = options_parse_wrapper(inner->tool, &outer.target.command, &operands) &&
                 inner->prepare(&operands) && may_act_for(nest, inner, outer.target.user);

    if (wraps) {
        reconcile(&outer);
        nest->outer_commands[nest->inner_count++] = outer.target.command;
    } else {
        strings_cleanup(&collector_session.target.command);
        collector_session = outer;
    }
    options_speak_as(nest->outermost->tool);
    return wraps;
}

/* Returns whether the nest has grown by a tool. */
static bool absorb_next(struct nest *nest)
{
    const strings *command = &collector_session.target.command;
    struct stat program;

    if (command->count < 2 || !find_program(command->at[0], &program))
        return false;

    for (size_t i = 0; i < LENGTH(tools); i++) {
        if (!nest->has[i] && is_tool(&program, tools[i])) {
            nest->has[i] = absorb(nest, tools[i]);
            return nest->has[i];
        }
    }
    return false;
}

static int record_alone(const struct collector_tool *tool)
{
    AUTO(output) struct output *output =
        tool_open_output(tool->output, FORMAT_EVENTS, tool->extra_formats, NULL);
    if (!output) {
        tool_trouble();
        return tool->output_trouble;
    }
    return collect_into(&collector_session, tool->plan(), output, tool->sink(output), tool->conclude);
}

/*
 * As in ks-run, the recorder goes on without another collector, and that is a blind spot. But an export has
 * no place for a blind spot, and a filter or an interface that does not work is a mistake to be told at once.
 */
static bool is_required(const struct collector_tool *tool, const struct collector_tool *first)
{
    return tool == &record_tool || first != &record_tool || collector_tool_exports(tool) ||
           (tool == &pcap_tool && !pcap_tool_flows());
}

static int record_together(const struct nest *nest)
{
    const struct collector_tool *members[LENGTH(tools)];
    struct collector_plan plans[LENGTH(tools)];
    size_t count = 0;

    for (size_t i = 0; i < LENGTH(tools); i++) {
        if (!nest->has[i])
            continue;
        if (tools[i] == &pcap_tool)
            record_tool_take_flows(pcap_tool_flows());
        members[count] = tools[i];
        plans[count] = tools[i]->plan();
        plans[count].required = is_required(tools[i], members[0]);
        count++;
    }

    struct session_options session = collector_session;
    session.plans = plans;
    session.plan_count = count;

    struct ending ending;
    AUTO(router) struct router *router = router_open(members, count, &session);
    if (!router || session_run(&session, router_sink(router), &ending) < 0 || router_finish(router) < 0)
        return collect_trouble();
    collect_report(&session, &ending);
    return collect_exit_code(&ending);
}

int collector_main(const struct collector_tool *tool, int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(tool->tool, argc, argv);
    if (!tool->prepare(&operands))
        return tool->read(&operands);
    collect_check_target(&collector_session.target);

    AUTO(nest) struct nest nest = {.outermost = tool};
    for (size_t i = 0; i < LENGTH(tools); i++)
        nest.has[i] = tools[i] == tool;
    while (absorb_next(&nest))
        continue;
    return nest.inner_count ? record_together(&nest) : record_alone(tool);
}
