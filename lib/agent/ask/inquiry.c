/* Answers a question. The rules in topics.c always gather the measured facts first. A language model, if
 * there is one, then answers from those facts and the tools. Any fix is left to an agent. */
#include "agent/ask/inquiry.h"

#include <fcntl.h>
#include <unistd.h>

#include "agent/ask/feed.h"
#include "agent/ask/topics.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "judge/claims/judged.h"
#include "report/phases.h"
#include "report/redact/redactor.h"

#define HOST_INSTRUCTIONS \
    "You answer an operator's question about a Linux host. If one of the actions that simulate lists would " \
    "help, call propose_action."
#define RUN_INSTRUCTIONS "You answer a question about one recorded run of a program on Linux."
#define QUESTION_LIMIT 4000

enum inquiry_source {
    ABOUT_LIVE_HOST,
    ABOUT_DATABASE,
    ABOUT_RECORDED_HOSTS, /* evidence that holds telemetry */
    ABOUT_RECORDED_RUN,   /* evidence of a command */
};

struct inquiry {
    const struct inquiry_options *options;
    enum inquiry_source source;
    struct chat *chat;
    struct database *database; /* NULL without --db */
    int out_fd;

    struct agent *agent; /* for ABOUT_DATABASE it is NULL until a fix is asked for */
    struct agent_options agent_options;
    struct sink phase_sink; /* takes the agent's output */
    bool show_phases;
    size_t phases_shown;

    char *evidence;  /* the path of the evidence or of its redacted copy, or NULL */
    int redacted_fd; /* keeps that copy alive */
    struct judged run;
    struct report_data report;
};

static int print(const struct inquiry *inquiry, struct bytes text)
{
    if (fd_write(inquiry->out_fd, text.data, text.size) < 0)
        return fail_errno("cannot write the answer");
    return 0;
}

static int show_phase(struct sink *sink, const struct event *event)
{
    struct inquiry *inquiry = CONTAINER_OF(sink, struct inquiry, phase_sink);
    if (event->type != EVENT_PHASE || !inquiry->show_phases ||
        agent_phase_of(event->phase.phase) == AGENT_PHASE_SIMULATE)
        return 0;

    AUTO(buf) struct buf text = {0};
    phase_text(&text, event);
    inquiry->phases_shown++;
    return print(inquiry, buf_bytes(&text));
}

static int write_redacted_copy(char *from, const char *to)
{
    AUTO(input) struct input *input = input_open(&(strings){.at = &from, .count = 1});
    if (!input)
        return -1;
    AUTO(output) struct output *output = output_open(to, FORMAT_BUNDLE);
    if (!output)
        return -1;

    AUTO(buf) struct buf summary = {0};
    output_follow(output, input);
    if (redact(input, &(struct redact_options){0}, output, &summary, &summary) != 0 ||
        output_finish(output) != 0)
        return -1;
    return 0;
}

/* Replaces the evidence by a redacted copy in an unlinked file. Redacting only what is sent to the model
 * would not be enough: a secret may be recognisable only by its context in another part of the bundle. */
static int redact_evidence(struct inquiry *inquiry)
{
    AUTO_FREE char *directory = xprintf("%s/ks-ask-XXXXXX", getenv("TMPDIR") ?: "/var/tmp");
    if (!mkdtemp(directory))
        return fail_errno("cannot make %s", directory);

    AUTO_FREE char *path = xprintf("%s/redacted.ksb", directory);
    int result = write_redacted_copy(inquiry->evidence, path);
    inquiry->redacted_fd = open(path, O_RDONLY | O_CLOEXEC);
    unlink(path);
    rmdir(directory);

    replace_string(&inquiry->evidence, xprintf("/proc/self/fd/%d", inquiry->redacted_fd));
    return result;
}

static int read_evidence(struct inquiry *inquiry)
{
    if (inquiry->chat && redact_evidence(inquiry) < 0)
        return -1;
    if (judged_open(&inquiry->run, inquiry->evidence, &(struct claim_options){0}, NULL) < 0)
        return -1;

    report_data_init(&inquiry->report, judge_model(inquiry->run.judge), judge_sink(inquiry->run.judge));
    core_list_watch(&inquiry->report.cores, inquiry->run.input);
    if (judged_read(&inquiry->run, &inquiry->report.sink) < 0)
        return -1;
    lines_finish(&inquiry->report.tail.lines);
    vec_each(reason, input_damage(inquiry->run.input))
        inquiry->agent_options.warn(*reason);

    agent_reset(inquiry->agent, NULL);
    if (!report_data_is_of_hosts(&inquiry->report)) {
        inquiry->source = ABOUT_RECORDED_RUN;
        return 0;
    }

    inquiry->source = ABOUT_RECORDED_HOSTS;
    return feed_from_recording(inquiry->agent, inquiry->evidence,
                               inquiry->report.charts.signal_count ? FEED_HAS_SIGNALS : 0);
}

static int ensure_agent(struct inquiry *inquiry)
{
    if (!inquiry->agent)
        inquiry->agent = agent_new(&inquiry->agent_options, NULL, &inquiry->phase_sink);
    return inquiry->agent ? 0 : -1;
}

static int open_source(struct inquiry *inquiry)
{
    const struct inquiry_options *options = inquiry->options;
    if (options->agent.database) {
        inquiry->database = database_open(options->agent.database, DATABASE_READ);
        if (!inquiry->database)
            return -1;
    }

    if (options->evidence) {
        inquiry->evidence = xstrdup(options->evidence);
        inquiry->agent_options.database = NULL; /* the agent would open it for writing */
        return ensure_agent(inquiry) < 0 ? -1 : read_evidence(inquiry);
    }
    if (inquiry->database) {
        inquiry->source = ABOUT_DATABASE;
        return 0;
    }
    inquiry->source = ABOUT_LIVE_HOST;
    return ensure_agent(inquiry);
}

struct inquiry *inquiry_open(const struct inquiry_options *options, struct chat *chat, int out_fd)
{
    AUTO(inquiry) struct inquiry *inquiry = NEW(struct inquiry);
    *inquiry = (struct inquiry){.options = options,
                                .chat = chat,
                                .out_fd = out_fd,
                                .agent_options = options->agent,
                                .phase_sink = {show_phase},
                                .redacted_fd = -1};
    inquiry->agent_options.recorded = options->evidence != NULL;

    if (open_source(inquiry) < 0)
        return NULL;
    return TAKE(inquiry);
}

/* Watches the host afresh and leaves the rest to the agent, so that a fix goes through the same policy,
 * approval and verification as in ks-agent. Returns what inquiry_answer() does. */
static int fix(struct inquiry *inquiry, const struct proposal *requested)
{
    if (inquiry->evidence)
        return print(inquiry, bytes_of("Nothing is done about a recording.\n"));
    if (ensure_agent(inquiry) < 0)
        return -1;

    inquiry->show_phases = true;
    inquiry->phases_shown = 0;
    agent_reset(inquiry->agent, requested);
    if (feed_from_live_host(inquiry->agent, inquiry->options->duration, FEED_FINISH_INCIDENTS) < 0)
        return -1;

    if (!inquiry->phases_shown &&
        print(inquiry, bytes_of("No signal is raised now, so there is nothing to fix.\n")) < 0)
        return -1;
    return 1;
}

/* Sets up the context for the tools. For the live host, that means watching it first. */
static int prepare_tools(struct inquiry *inquiry, struct tool_context *tools)
{
    *tools = (struct tool_context){.reply_limit = TOOL_REPLY_LIMIT};
    switch (inquiry->source) {
    case ABOUT_LIVE_HOST:
        inquiry->show_phases = false;
        agent_reset(inquiry->agent, NULL);
        if (feed_from_live_host(inquiry->agent, inquiry->options->duration, 0) < 0)
            return -1;
        *tools = agent_tool_context(inquiry->agent);
        break;
    case ABOUT_RECORDED_HOSTS:
        *tools = agent_tool_context(inquiry->agent);
        break;
    case ABOUT_RECORDED_RUN:
        tools->bundle = inquiry->evidence;
        break;
    case ABOUT_DATABASE:
        break;
    }

    tools->database = inquiry->database;
    return 0;
}

/* Appends the model's answer to `out` and returns true, or appends why it failed and returns false. */
static bool add_model_answer(struct inquiry *inquiry, const char *text, struct bytes facts,
                             const struct tool_context *tools, struct buf *out)
{
    struct chat_question question = {
        .instructions = inquiry->source == ABOUT_RECORDED_RUN ? RUN_INSTRUCTIONS : HOST_INSTRUCTIONS,
        .text = text,
        .facts = facts,
        .tools = tools,
        .remember = true};
    AUTO(chat_reply) struct chat_reply reply = {0};
    if (chat_ask(inquiry->chat, &question, &reply) < 0) {
        text_escape(out, bytes_of(error_message()));
        buf_puts(out, "; the rules take over.\n");
        return false;
    }

    /* Each line is escaped apart, so that the newlines stay. */
    for (char *rest = buf_text(&reply.text); rest;) {
        text_escape(out, bytes_of(strsep(&rest, "\n")));
        buf_char(out, '\n');
    }

    AUTO(buf) struct buf unfounded = {0};
    chat_reply_unfounded_figures(&reply, &unfounded);
    if (unfounded.size)
        buf_printf(out, "(These figures are not in the evidence: %s)\n", buf_text(&unfounded));
    buf_puts(out, "\nWhat was measured:\n");
    return true;
}

int inquiry_answer(struct inquiry *inquiry, const char *question)
{
    struct proposal proposal = {0};
    if (strlen(question) > QUESTION_LIMIT)
        return fail("a question can have at most %d bytes", QUESTION_LIMIT);
    if (question_is_fix_command(question))
        return fix(inquiry, &proposal);

    struct tool_context tools;
    if (prepare_tools(inquiry, &tools) < 0)
        return -1;

    AUTO(buf) struct buf facts = {0};
    const struct report_data *run = inquiry->source == ABOUT_RECORDED_RUN ? &inquiry->report : NULL;
    bool rules_answered = topics_answer(question, &tools, run, &facts);

    AUTO(buf) struct buf text = {0};
    if (inquiry->source == ABOUT_LIVE_HOST)
        tools.proposal = &proposal;
    bool model_answered =
        inquiry->chat && add_model_answer(inquiry, question, buf_bytes(&facts), &tools, &text);

    bool answered = rules_answered || model_answered;
    if (answered)
        buf_add(&text, facts.data, facts.size);
    else
        buf_puts(&text, "I cannot answer that. Without a model I know: why it is slow, CPU, memory, disk, "
                        "network, what changed, and why a run failed or hung.\n");
    if (print(inquiry, buf_bytes(&text)) < 0)
        return -1;

    if (model_answered && proposal.action)
        return fix(inquiry, &proposal);
    return answered;
}

void inquiry_free(struct inquiry *inquiry)
{
    if (!inquiry)
        return;

    /* agent_free() ends the agent's pauses, and the operator should see that. */
    inquiry->show_phases = true;
    agent_free(inquiry->agent);

    if (inquiry->report.model)
        report_data_cleanup(&inquiry->report);
    judged_cleanup(&inquiry->run);
    database_free(inquiry->database);
    fd_cleanup(&inquiry->redacted_fd);
    free(inquiry->evidence);
    free(inquiry);
}
