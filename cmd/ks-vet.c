/* ks-vet(1): holds a coding agent to the statements in its final message. The work is in run/vet. */
#include <sys/prctl.h>
#include <unistd.h>

#include "base/fd.h"
#include "cli/claim_options.h"
#include "cli/collect.h"
#include "cli/judging.h"
#include "report/prompt/hook.h"
#include "run/vet/hook_channel.h"
#include "run/vet/vet.h"

static struct vet_options vet = {
    .run = {.session = SESSION_DEFAULTS,
            .backend = BACKEND_DEFAULTS,
            .capture.buffer = CAPTURE_DEFAULT_BUFFER},
    .max_repeats = 3,
};
static struct claim_options claim_options;
static struct output_options verdicts;
static const char *bundle, *hook;

static const struct option_spec options[] = {
    {.name = "output",
     .letter = 'o',
     .kind = OPTION_TEXT,
     .value = &bundle,
     .argument = "FILE",
     .help = "keep the evidence, the words and the claims in this bundle"},
    {.name = "format",
     .kind = OPTION_TEXT,
     .value = &verdicts.format,
     .argument = "FORMAT",
     .help = "of standard output: text, json, junit, tap or events"},
    {.name = "said",
     .kind = OPTION_TEXT,
     .value = &vet.said,
     .argument = "FILE",
     .help = "take the final message from FILE, once the agent has ended"},
    {.name = "max-repeats",
     .kind = OPTION_NUMBER,
     .value = &vet.max_repeats,
     .argument = "N",
     .help = "send the agent back at most N times in a row (3); 0 only judges"},
    CLAIM_OPTIONS(claim_options),
    COMMAND_OPTIONS(vet.run.session),
    BACKEND_OPTIONS(vet.run.backend),
    {.name = "hook",
     .kind = OPTION_TEXT,
     .value = &hook,
     .argument = "NAME",
     .help = "act as the stop hook; ks-vet gives the agent this command itself"},
    {0},
};

static const struct tool tool = {
    .name = "ks-vet",
    .usage = "[OPTION]... -- AGENT [ARG]...",
    .summary = "Record a coding agent, and judge what it says it did against what the kernel saw.",
    .options = options,
    .takes_command = true,
};

/* To an agent, status 2 from a hook means "go back", which nothing would bound. */
static int act_as_hook(void)
{
    AUTO(buf) struct buf request = {0};
    AUTO(buf) struct buf reply = {0};

    /* Without root, a tracer can read the calls only of a dumpable process. A hook holds nothing secret. */
    prctl(PR_SET_DUMPABLE, 1);
    hook_read_request(&request);
    if (hook_channel_call(hook, buf_bytes(&request), &reply) < 0) {
        notice_text(error_message());
        return EXIT_FAILED;
    }
    return fd_write(STDOUT_FILENO, reply.data, reply.size) < 0 ? EXIT_FAILED : EXIT_FINE;
}

int main(int argc, char **argv)
{
    AUTO(claim_set) struct claim_set set = {0};
    AUTO(run_outputs) struct run_outputs outputs = {0};
    AUTO(strings) strings command = options_parse(&tool, argc, argv);
    struct session_options *session = &vet.run.session;
    struct run_result result = {0};

    if (hook)
        return act_as_hook();
    if (backend_check(&vet.run.backend) < 0)
        usage_error("%s", error_message());
    session->target.command = command;
    collect_check_target(&session->target);

    if (claims_append(&set, VET_FIRST_CLAIM, "ks-vet") < 0 || claims_load(&claim_options, NULL, &set) < 0 ||
        run_outputs_open(&outputs, bundle, &verdicts, true) < 0 ||
        collect_prepare(session, outputs.evidence, false) < 0)
        return tool_trouble();
    vet.run.evidence = outputs.evidence;
    session->target.stdout_taken |= outputs.report && verdicts.format && !tool_wants(&verdicts, "text");

    AUTO(judge) struct judge *judge =
        judge_new(&set.list, outputs.evidence ? output_lenient_sink(outputs.evidence) : NULL);
    if (vet_agent(&vet, &set, judge, &result) < 0)
        return tool_trouble();

    collect_report(session, &result.ending);
    if (outputs.evidence)
        output_set_claims(outputs.evidence, &set.text);

    int code = (int)judging_exit_code(judge_model(judge));
    if (run_outputs_finish(&outputs, &verdicts, judge_model(judge)) < 0)
        code = tool_trouble();

    /* The libraries' exit handlers would free what the abandoned hashing thread is using. */
    if (result.left_thread)
        _exit(code);
    return code;
}
