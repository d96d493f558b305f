#include "agent/ask/inquiry.h"

#include <fcntl.h>
#include <unistd.h>

#include "agent/ask/live_host.h"
#include "agent/ask/topics.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "judge/claims/judged.h"
#include "report/phases.h"
#include "report/redact/redactor.h"

#define HOST_TASK \
    "You answer an operator's question about a Linux host. If one of the actions that simulate lists would " \
    "help, call propose_action."
#define RUN_TASK "You answer a question about one recorded run of a program on Linux."
#define QUESTION_LIMIT 4000

struct inquiry {
    struct sink sink;
    const struct inquiry_options *options;
    struct agent_options agent_options;
    struct chat *chat;
    struct agent *agent;
    struct database *database;
    int out, redacted;
    char *evidence;
    struct judged run;
    struct report_data report;
    bool is_of_run, fixing;
    size_t phases;
};

static int say(const struct inquiry *inquiry, struct buf *text)
{
    int result =
        fd_write(inquiry->out, text->data, text->size) < 0 ? fail_errno("cannot write the answer") : 0;
    text->size = 0;
    return result;
}

static int show_phase(struct sink *sink, const struct event *event)
{
    struct inquiry *inquiry = CONTAINER_OF(sink, struct inquiry, sink);
    AUTO(buf) struct buf text = {0};
    if (event->type != EVENT_PHASE || !inquiry->fixing || streq(event->phase.phase, "simulate"))
        return 0;
    inquiry->phases++;
    phase_text(&text, event);
    return say(inquiry, &text);
}

/* A secret may be known for one only by what stands beside it elsewhere, so the whole bundle is redacted,
 * into a file without a name. */
static int redact_evidence(struct inquiry *inquiry)
{
    AUTO_FREE char *directory = xprintf("%s/ks-ask-XXXXXX", getenv("TMPDIR") ?: "/var/tmp");
    if (!mkdtemp(directory))
        return fail_errno("cannot make %s", directory);
    AUTO_FREE char *path = xprintf("%s/redacted.ksb", directory);
    AUTO(input) struct input *input = input_open(&(strings){.at = &inquiry->evidence, .count = 1});
    AUTO(output) struct output *output = input ? output_open(path, FORMAT_BUNDLE) : NULL;
    AUTO(buf) struct buf summary = {0};
    if (output)
        output_follow(output, input);
    bool done = output && redact(input, &(struct redact_options){0}, output, &summary) == 0 &&
                output_finish(output) == 0;
    inquiry->redacted = open(path, O_RDONLY | O_CLOEXEC);
    unlink(path);
    rmdir(directory);
    replace_string(&inquiry->evidence, xprintf("/proc/self/fd/%d", inquiry->redacted));
    return done ? 0 : -1;
}

static int read_evidence(struct inquiry *inquiry)
{
    if ((inquiry->chat && redact_evidence(inquiry) < 0) ||
        judged_open(&inquiry->run, inquiry->evidence, &(struct claim_options){0}, NULL) < 0)
        return -1;
    report_data_init(&inquiry->report, judge_model(inquiry->run.judge), judge_sink(inquiry->run.judge));
    if (judged_read(&inquiry->run, &inquiry->report.sink) < 0)
        return -1;
    lines_finish(&inquiry->report.tail.lines);
    vec_each(reason, input_damage(inquiry->run.input))
        inquiry->agent_options.warn(*reason);
    inquiry->is_of_run = !report_data_is_of_hosts(&inquiry->report);
    agent_start_over(inquiry->agent, NULL);
    return inquiry->is_of_run
               ? 0
               : look_at_recording(inquiry->agent, inquiry->evidence, inquiry->report.charts.signal_count);
}

static struct agent *need_agent(struct inquiry *inquiry)
{
    return inquiry->agent = inquiry->agent ?: agent_new(&inquiry->agent_options, NULL, &inquiry->sink);
}

struct inquiry *inquiry_open(const struct inquiry_options *options, struct chat *chat, int out)
{
    AUTO(inquiry) struct inquiry *inquiry = NEW(struct inquiry);
    const char *database = options->agent.database;
    *inquiry = (struct inquiry){.sink = {show_phase},
                                .options = options,
                                .agent_options = options->agent,
                                .chat = chat,
                                .out = out,
                                .redacted = -1,
                                .evidence = options->evidence ? xstrdup(options->evidence) : NULL};
    inquiry->agent_options.recorded = options->evidence;
    inquiry->agent_options.database = options->evidence ? NULL : database;
    if ((database && !(inquiry->database = database_open(database, DATABASE_READ))) ||
        ((options->evidence || !database) && !need_agent(inquiry)) ||
        (options->evidence && read_evidence(inquiry) < 0))
        return NULL;
    return TAKE(inquiry);
}

/* The host is looked at afresh, and the agent takes it from there, through its policy, approval and
 * verification. */
static int fix(struct inquiry *inquiry, const struct proposal *wish)
{
    AUTO(buf) struct buf text = {0};
    if (inquiry->evidence) {
        buf_puts(&text, "Nothing is done about a recording.\n");
        return say(inquiry, &text);
    }
    if (!need_agent(inquiry))
        return -1;
    inquiry->fixing = true;
    inquiry->phases = 0;
    agent_start_over(inquiry->agent, wish);
    if (look_at_host(inquiry->agent, inquiry->options->duration, true) < 0)
        return -1;
    buf_puts(&text, inquiry->phases ? "" : "No signal is raised now, so there is nothing to fix.\n");
    return say(inquiry, &text) < 0 ? -1 : 1;
}

static int gather(struct inquiry *inquiry, struct tool_context *bench)
{
    bool live = !inquiry->evidence && !inquiry->database;
    if (live) {
        inquiry->fixing = false;
        agent_start_over(inquiry->agent, NULL);
        if (look_at_host(inquiry->agent, inquiry->options->duration, false) < 0)
            return -1;
    }
    *bench = live || (inquiry->evidence && !inquiry->is_of_run)
                 ? agent_tool_context(inquiry->agent)
                 : (struct tool_context){.reply_limit = TOOL_REPLY_LIMIT};
    bench->database = inquiry->database;
    bench->bundle = inquiry->is_of_run ? inquiry->evidence : NULL;
    return 0;
}

static void add_reply(struct buf *out, struct reply *reply)
{
    AUTO(buf) struct buf unfounded = {0};
    for (char *rest = buf_text(&reply->text), *line; (line = strsep(&rest, "\n")); buf_char(out, '\n'))
        text_escape(out, bytes_of(line));
    reply_unfounded_figures(reply, &unfounded);
    if (unfounded.size)
        buf_printf(out, "(These figures are not in the evidence: %s)\n", buf_text(&unfounded));
    buf_puts(out, "\nWhat was measured:\n");
}

int inquiry_answer(struct inquiry *inquiry, const char *question)
{
    AUTO(buf) struct buf facts = {0};
    AUTO(buf) struct buf text = {0};
    AUTO(reply) struct reply reply = {0};
    struct proposal proposal = {0};
    struct tool_context bench;
    if (strlen(question) > QUESTION_LIMIT)
        return fail("a question can have at most %d bytes", QUESTION_LIMIT);
    if (question_is_order(question))
        return fix(inquiry, &proposal);
    if (gather(inquiry, &bench) < 0)
        return -1;
    bool known = topics_answer(question, &bench, inquiry->is_of_run ? &inquiry->report : NULL, &facts),
         modelled = false;
    bench.proposal = bench.diagnoses && !inquiry->evidence ? &proposal : NULL;
    if (inquiry->chat && !(modelled = chat_ask(inquiry->chat, inquiry->is_of_run ? RUN_TASK : HOST_TASK,
                                               question, buf_bytes(&facts), &bench, true, &reply) == 0)) {
        text_escape(&text, bytes_of(error_message()));
        buf_puts(&text, "; the rules take over.\n");
    }
    if (modelled)
        add_reply(&text, &reply);
    if (known || modelled)
        buf_add(&text, facts.data, facts.size);
    else
        buf_puts(&text, "I cannot answer that. Without a model I know: why it is slow, CPU, memory, disk, "
                        "network, what changed, and why a run failed.\n");
    if (say(inquiry, &text) < 0)
        return -1;
    return modelled && proposal.action ? fix(inquiry, &proposal) : known || modelled;
}

void inquiry_free(struct inquiry *inquiry)
{
    if (!inquiry)
        return;
    inquiry->fixing = true;
    agent_free(inquiry->agent);
    if (inquiry->report.model)
        report_data_cleanup(&inquiry->report);
    judged_cleanup(&inquiry->run);
    database_free(inquiry->database);
    fd_cleanup(&inquiry->redacted);
    free(inquiry->evidence);
    free(inquiry);
}
