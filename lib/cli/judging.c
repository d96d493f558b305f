/* Prints verdicts in each format, and turns them into an exit code. */
#include "cli/judging.h"

#include "judge/hang/hang.h"
#include "report/verdicts.h"

#define DENIALS_SHOWN 5

int judging_print(struct output *output, const struct output_options *options, const struct model *model)
{
    if (output_is_evidence(output))
        return 0;

    AUTO(buf) struct buf text = {0};
    if (output_format(output) == FORMAT_JSON)
        verdicts_json(&text, model);
    else if (tool_wants(options, "tap"))
        verdicts_tap(&text, model);
    else if (tool_wants(options, "junit"))
        verdicts_junit(&text, model);
    else
        verdicts_text(&text, model, output_has_colour(output));
    return output_write(output, buf_bytes(&text));
}

int run_outputs_open(struct run_outputs *outputs, const char *bundle, const struct output_options *verdicts,
                     bool judged)
{
    bool streams = tool_wants(verdicts, "events") || (bundle && streq(bundle, "-"));
    if (streams && bundle && !streq(bundle, "-"))
        usage_error("the events go to %s or to standard output, not both", bundle);

    if (streams || (!bundle && !judged)) {
        outputs->evidence = tool_open_output(verdicts, FORMAT_EVENTS, "", NULL);
        return outputs->evidence ? 0 : -1;
    }

    if (judged) {
        outputs->report = tool_open_output(verdicts, FORMAT_TEXT, VERDICT_FORMATS, NULL);
        if (!outputs->report)
            return -1;
    }
    if (!bundle)
        return 0;

    bool is_stream = ends_with(bundle, ".kse") || ends_with(bundle, ".kse.zst");
    outputs->evidence = output_open(bundle, is_stream ? FORMAT_EVENTS : FORMAT_BUNDLE);
    return outputs->evidence ? 0 : -1;
}

int run_outputs_finish(struct run_outputs *outputs, const struct output_options *verdicts,
                       const struct model *model)
{
    int result = outputs->evidence ? output_finish(outputs->evidence) : 0;

    if (outputs->report &&
        (judging_print(outputs->report, verdicts, model) < 0 || output_finish(outputs->report) < 0))
        return -1;
    return result;
}

void run_outputs_cleanup(struct run_outputs *outputs)
{
    output_free(outputs->report);
    output_free(outputs->evidence);
}

int judging_print_document(struct output *output, enum event_type type, const struct model *model,
                           struct bytes text)
{
    if (output_format(output) == FORMAT_TEXT)
        return output_write(output, text);
    return sink_emit(output_sink(output),
                     &(struct event){.type = type, .time = model->latest, .prompt = {.text = text}});
}

void judging_report_restraints(const struct model *model, bool failed)
{
    /* The last denials are the likeliest cause of the failure. */
    size_t shown_count = failed ? MIN(model->denials.count, DENIALS_SHOWN) : 0;
    for (size_t i = model->denials.count - shown_count; i < model->denials.count; i++) {
        const struct denied_fields *denial = &model->denials.at[i]->denied;
        notice("the jail denied: %s %s%s; %s would allow it", denial->action, denial->path, denial->address,
               denial->grant);
    }

    if (model->breach)
        notice("the command was killed for breaking: %s", model->breach->breach.claim);
}

void judging_report_hang(const struct model *model)
{
    AUTO(strings) strings lines = {0};

    hang_explain(&lines, model);
    vec_each(line, &lines)
        notice("%s", *line);
}

enum exit_code judging_exit_code(const struct model *model)
{
    struct tally tally = tally_verdicts(&model->verdicts);
    if (tally.failed)
        return EXIT_FAILED;
    return tally.unknown ? EXIT_UNDECIDED : EXIT_FINE;
}
