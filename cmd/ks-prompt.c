/* ks-prompt(1): judges evidence and writes a prompt for a coding agent. */
#include "cli/claim_options.h"
#include "cli/judging.h"
#include "report/prompt/hook.h"
#include "report/prompt/prompt.h"

static struct claim_options claim_options;
static struct output_options output;
static int64_t max_bytes = PROMPT_DEFAULT_LIMIT, max_repeats = 3;

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "text (default), hook, json or events"),
    {.name = "max-bytes",
     .kind = OPTION_SIZE,
     .value = &max_bytes,
     .argument = "SIZE",
     .help = "fit the prompt in SIZE (8K)"},
    {.name = "max-repeats",
     .kind = OPTION_NUMBER,
     .value = &max_repeats,
     .argument = "N",
     .help = "as a hook, send the agent back at most N times in a row (3)"},
    CLAIM_OPTIONS(claim_options),
    {0},
};

static const struct tool tool = {.name = "ks-prompt",
                                 .usage = "[OPTION]... [EVIDENCE]...",
                                 .summary = "Turn verdicts and evidence into a prompt for a coding agent.",
                                 .options = options};

static int print_prompt(struct output *out, const struct model *model, struct output_tail *tail)
{
    AUTO(buf) struct buf prompt = {0};
    prompt_write(&prompt, model, tail, (size_t)max_bytes);
    if (!tool_wants(&output, "hook"))
        return judging_print_document(out, EVENT_PROMPT, model, buf_bytes(&prompt));

    AUTO(buf) struct buf request = {0};
    AUTO(buf) struct buf reply = {0};
    hook_read_request(&request);
    if (hook_reply(&reply, model, buf_bytes(&prompt), buf_bytes(&request), max_repeats) < 0)
        return -1;
    return output_write(out, buf_bytes(&reply));
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    AUTO(claim_set) struct claim_set set = {0};
    AUTO(filter_io) struct filter_io io = {0};
    if (max_bytes < PROMPT_MINIMUM)
        usage_error("--max-bytes must be at least %d", PROMPT_MINIMUM);

    if (filter_io_open(&io, &operands, &output, FORMAT_TEXT, "hook") < 0 ||
        claims_load(&claim_options, input_claims(io.input), &set) < 0)
        return tool_trouble();

    AUTO(judge) struct judge *judge = judge_new(&set.list, filter_io_passthrough(&io));
    AUTO(output_tail) struct output_tail tail;
    output_tail_init(&tail, judge_model(judge), judge_sink(judge));
    if (input_drain(io.input, &tail.sink) < 0 || judge_decide(judge) < 0 ||
        print_prompt(io.output, judge_model(judge), &tail) < 0)
        return tool_trouble();

    /* An agent reads a hook's reply only if it exits with 0, and the verdicts already mention any damage. */
    int code = filter_io_finish(&io, EXIT_FINE);
    return code == EXIT_UNDECIDED && tool_wants(&output, "hook") ? EXIT_FINE : code;
}
