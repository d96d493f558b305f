#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/incident/agent.h"
#include "agent/remedy/journal.h"
#include "cli/tool.h"
#include "report/phases.h"

static struct agent_options setup = AGENT_DEFAULTS;
static struct chat_options model = CHAT_DEFAULTS;
static struct output_options output;
static int64_t undo = -1;
static bool list;

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "text (default), json or events"),
    {.name = "db",
     .kind = OPTION_TEXT,
     .value = &setup.database,
     .argument = "FILE",
     .help = "the database of ks-signal, for history and the journal"},
    {.name = "dir",
     .kind = OPTION_TEXT,
     .value = &setup.directory,
     .argument = "DIR",
     .help = "keep a bundle of each incident here"},
    AGENT_OPTIONS(setup),
    {.name = "window",
     .kind = OPTION_DURATION,
     .value = &setup.window,
     .argument = "TIME",
     .help = "measure for so long before and after an action (2s)"},
    {.name = "list", .kind = OPTION_FLAG, .value = &list, .help = "list the journal's actions"},
    {.name = "undo",
     .kind = OPTION_NUMBER,
     .value = &undo,
     .argument = "ID",
     .help = "put back what that action changed"},
    CHAT_OPTIONS(model),
    {0},
};

static const struct tool tool = {
    .name = "ks-agent",
    .usage = "[OPTION]... [EVIDENCE]...",
    .summary = "Explain each signal of ks-signal and, where allowed, fix it, verify the fix or undo it.",
    .options = options};

static struct filter_io io;

static int print(struct sink *sink, const struct event *event)
{
    AUTO(buf) struct buf text = {0};
    if (event->type != EVENT_PHASE && !output_is_evidence(io.output))
        return 0;
    if (output_format(io.output) != FORMAT_TEXT)
        return output_sink(io.output)->take(output_sink(io.output), event);
    phase_text(&text, event);
    return output_write(io.output, buf_bytes(&text)) < 0 ? -1 : output_flush(io.output);
}

static int use_journal(void)
{
    AUTO_FREE char *path = setup.database ? xstrdup(setup.database) : journal_usual_path(false);
    AUTO(buf) struct buf text = {0};
    /* This goes by the real user, who under sudo is root, as is the journal's owner. */
    if (access(path, F_OK) < 0)
        usage_error("there is no journal in %s; give the --db that the agent had", path);
    AUTO(database) struct database *journal = database_open(path, list ? DATABASE_AUDIT : DATABASE_DURABLE);
    if (!journal || (list ? journal_list(journal, &text) : journal_undo(journal, undo, NULL, &text)) < 0)
        return tool_trouble();
    printf(list ? "%s" : "%s\n", buf_text(&text));
    return tool_finish_printing(EXIT_FINE);
}

static bool reads_a_file(const strings *operands)
{
    struct stat status;
    vec_each(operand, operands)
        if (!streq(*operand, "-") && stat(*operand, &status) == 0 && S_ISREG(status.st_mode))
            return true;
    return (!operands->count || strings_contain(operands, "-")) && fstat(STDIN_FILENO, &status) == 0 &&
           S_ISREG(status.st_mode);
}

static int run(const strings *operands, struct chat *chat)
{
    struct sink printer = {print};
    setup.recorded = reads_a_file(operands);
    AUTO(agent) struct agent *agent = agent_new(&setup, chat, &printer);
    /* A reader that goes away must not end us between an action and its undoing, nor a slow model stall the
     * watcher. */
    signal(SIGPIPE, SIG_IGN);
    fcntl(STDIN_FILENO, F_SETPIPE_SZ, MIB);
    if (!agent || filter_io_open(&io, operands, &output, FORMAT_TEXT, "") < 0 ||
        input_drain(io.input, agent_sink(agent)) < 0 || agent_finish(agent) < 0)
        return tool_trouble();
    struct tool_context seen = agent_tool_context(agent);
    if (!seen.scene->hosts.entries.count)
        notice("the input has no telemetry in it; use: ks-watch | ks-signal | ks-agent");
    else if (!seen.diagnoses->count && output_format(io.output) == FORMAT_TEXT)
        output_write(io.output,
                     bytes_of("No incident: the input has no signal in it. Signals come from ks-signal.\n"));
    return filter_io_finish(&io, seen.scene->hosts.entries.count ? EXIT_FINE : EXIT_UNDECIDED);
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    AUTO(chat) struct chat *chat = NULL;
    if ((list || undo >= 0) && (operands.count || (list && undo >= 0)))
        usage_error("--list and --undo go with --db alone");
    if (setup.window < SECOND || setup.window > HOUR)
        usage_error("--window must be from 1s to 1h");
    int code = list || undo >= 0              ? use_journal()
               : chat_open(&model, &chat) < 0 ? tool_trouble()
                                              : run(&operands, chat);
    filter_io_cleanup(&io);
    return code;
}
