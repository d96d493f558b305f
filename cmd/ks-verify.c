/* ks-verify(1): judges claims against evidence. */
#include "cli/claim_options.h"
#include "cli/judging.h"
#include "cli/suggesting.h"

static struct claim_options claim_options;
static struct output_options output;
static bool suggest;

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "text (default), json, junit, tap or events"),
    CLAIM_OPTIONS(claim_options),
    {.name = "suggest",
     .kind = OPTION_FLAG,
     .value = &suggest,
     .help = "print claims that are learnt from these good runs"},
    {0},
};

static const struct tool tool = {
    .name = "ks-verify",
    .usage = "[OPTION]... [EVIDENCE]...",
    .summary = "Judge claims against evidence. Without --claims or --claim, those in the bundle.",
    .options = options};

static int print_verdicts(struct filter_io *io, const struct claim_set *set, struct judge *judge)
{
    if (!set->list.count) {
        notice("there are no claims in the evidence; give some with --claims FILE or --claim TEXT");

        /* The claims may have been lost to damage, which has an exit code of its own. */
        if (input_damage(io->input)->count)
            return tool_report_damage(io->input, EXIT_FINE);
        return EXIT_TROUBLE;
    }

    output_set_claims(io->output, &set->text);
    if (judge_decide(judge) < 0 || judging_print(io->output, &output, judge_model(judge)) < 0)
        return tool_trouble();
    return filter_io_finish(io, judging_exit_code(judge_model(judge)));
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    AUTO(claim_set) struct claim_set set = {0};
    AUTO(filter_io) struct filter_io io = {0};
    bool given = claims_given(&claim_options);

    /* The user's claims are loaded first, so that a mistake in them is reported without waiting for input. */
    claim_options.declarations_suffice = suggest;
    if (given && claims_load(&claim_options, NULL, &set) < 0)
        return tool_trouble();
    if (suggest)
        return suggest_from_runs(&operands, &set.list, &output);

    if (filter_io_open(&io, &operands, &output, FORMAT_TEXT, VERDICT_FORMATS) < 0)
        return tool_trouble();
    if (!given && claims_load(&claim_options, input_claims(io.input), &set) < 0)
        return tool_trouble();

    AUTO(judge) struct judge *judge = judge_new(&set.list, filter_io_passthrough(&io));
    judge_skip_accesses(judge);
    if (input_drain(io.input, judge_sink(judge)) < 0)
        return tool_trouble();
    return print_verdicts(&io, &set, judge);
}
