/* ks-agent runs the agent on a stream of telemetry and signals, or lists or undoes the journal's actions. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/incident/agent.h"
#include "agent/remedy/journal.h"
#include "cli/agent_options.h"
#include "cli/tool.h"
#include "report/phases.h"

static struct agent_options setup = AGENT_DEFAULTS;
static struct chat_options model = CHAT_DEFAULTS;
static struct output_options output;
static int64_t undo_id = -1;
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
     .value = &undo_id,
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

/* Text and JSON show only the phases. A bundle or an event stream gets the input too. */
static int write_event(struct sink *sink, const struct event *event)
{
    if (event->type != EVENT_PHASE && !output_is_evidence(io.output))
        return 0;
    if (output_format(io.output) != FORMAT_TEXT)
        return output_sink(io.output)->take(output_sink(io.output), event);

    AUTO(buf) struct buf text = {0};
    phase_text(&text, event);
    if (output_write(io.output, buf_bytes(&text)) < 0)
        return -1;
    return output_flush(io.output);
}

static struct database *open_existing_journal(enum database_use use)
{
    AUTO_FREE char *path = setup.database ? xstrdup(setup.database) : journal_default_path();

    /* access() checks as the real user. Under sudo that is root, who owns the journal. */
    if (access(path, F_OK) < 0)
        usage_error("there is no journal in %s; give the --db that the agent had", path);
    return database_open(path, use);
}

static int list_actions(void)
{
    AUTO(database) struct database *journal = open_existing_journal(DATABASE_AUDIT);
    AUTO(buf) struct buf text = {0};
    if (!journal || journal_list(journal, &text) < 0)
        return tool_trouble();

    printf("%s", buf_text(&text));
    return tool_finish_printing(EXIT_FINE);
}

static int undo_action(void)
{
    AUTO(database) struct database *journal = open_existing_journal(DATABASE_DURABLE);
    AUTO(buf) struct buf text = {0};
    if (!journal || journal_undo(journal, undo_id, AGENT_OUTCOME_NONE, &text) < 0)
        return tool_trouble();

    printf("%s\n", buf_text(&text));
    return tool_finish_printing(EXIT_FINE);
}

static bool reads_a_file(const strings *operands)
{
    struct stat status;
    vec_each(operand, operands)
        if (!streq(*operand, "-") && stat(*operand, &status) == 0 && S_ISREG(status.st_mode))
            return true;

    bool reads_stdin = !operands->count || strings_contain(operands, "-");
    return reads_stdin && fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode);
}

static int run_agent(const strings *operands)
{
    AUTO(chat) struct chat *chat = NULL;
    if (chat_open(&model, &chat) < 0)
        return tool_trouble();

    struct sink writer = {write_event};
    setup.recorded = reads_a_file(operands);
    AUTO(agent) struct agent *agent = agent_new(&setup, chat, &writer);

    /* A reader that goes away must not kill us between an action and its undo. */
    signal(SIGPIPE, SIG_IGN);
    /* A large pipe keeps ks-watch from blocking while we wait for a slow model. */
    fcntl(STDIN_FILENO, F_SETPIPE_SZ, MIB);

    if (!agent || filter_io_open(&io, operands, &output, FORMAT_TEXT, "") < 0 ||
        input_drain(io.input, agent_sink(agent)) < 0 || agent_finish(agent) < 0)
        return tool_trouble();

    struct tool_context seen = agent_tool_context(agent);
    if (!seen.host_state->hosts.entries.count) {
        notice("the input has no telemetry in it; use: ks-watch | ks-signal | ks-agent");
        return filter_io_finish(&io, EXIT_UNDECIDED);
    }
    if (!seen.diagnoses->count && output_format(io.output) == FORMAT_TEXT)
        output_write(io.output,
                     bytes_of("No incident: the input has no signal in it. Signals come from ks-signal.\n"));
    return filter_io_finish(&io, EXIT_FINE);
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    bool undo = undo_id >= 0;
    if ((list && undo) || ((list || undo) && operands.count))
        usage_error("--list and --undo go with --db alone");
    if (setup.window < SECOND || setup.window > HOUR)
        usage_error("--window must be from 1s to 1h");

    if (list)
        return list_actions();
    if (undo)
        return undo_action();

    int code = run_agent(&operands);
    filter_io_cleanup(&io);
    return code;
}
