/* Reads each run into a judge of its own, and prints what is learnt from them. */
#include "cli/suggesting.h"

#include "cli/judging.h"
#include "evidence/bundle/run_files.h"
#include "judge/suggest/suggest.h"

struct lesson {
    claims trusted; /* borrows its claims */
    good_runs runs;
    bool damaged;
};

static void lesson_cleanup(struct lesson *lesson)
{
    vec_each(run, &lesson->runs)
        judge_free(run->judge);
    free(lesson->runs.at);
    free(lesson->trusted.at);
}

static int read_run(struct lesson *lesson, const struct run_files *files)
{
    AUTO(filter_io) struct filter_io io = {0};
    if (filter_io_open_input(&io, &files->paths) < 0)
        return -1;

    struct judge *judge = judge_new(&lesson->trusted, NULL);
    vec_push(&lesson->runs, (struct good_run){.name = files->name, .judge = judge});
    judge_count_passes(judge);
    if (input_drain(io.input, judge_sink(judge)) < 0)
        return -1;

    judge_finish_reading(judge);
    lesson->damaged |= tool_report_damage(io.input, EXIT_FINE) != EXIT_FINE;
    return 0;
}

int suggest_from_runs(const strings *operands, const claims *given, const struct output_options *options)
{
    AUTO(sorted_files) struct sorted_files sorted = {0};
    AUTO(lesson) struct lesson lesson = {0};
    AUTO(buf) struct buf text = {0};

    if (tool_format(options, FORMAT_TEXT, VERDICT_FORMATS) != FORMAT_TEXT)
        usage_error("--suggest prints a claims file, which is text");
    vec_each(claim, given)
        if (streq((*claim)->kind->name, "trusts"))
            vec_push(&lesson.trusted, *claim);

    if (sorted_files_init(&sorted, operands) < 0)
        return tool_trouble();
    vec_each(files, &sorted.runs)
        if (read_run(&lesson, files) < 0)
            return tool_trouble();

    enum suggest_outcome outcome = claims_suggest(&lesson.runs, &lesson.trusted, &text, notice_text);
    if (outcome != SUGGEST_DONE) {
        tool_trouble();
        return outcome == SUGGEST_BAD_RUNS ? EXIT_TROUBLE : EXIT_UNDECIDED;
    }

    /* The output is opened last, so that a refusal leaves an earlier claims file as it is. */
    AUTO(output) struct output *output = tool_open_output(options, FORMAT_TEXT, VERDICT_FORMATS, operands);
    if (!output || output_write(output, buf_bytes(&text)) < 0 || output_finish(output) < 0)
        return tool_trouble();
    return lesson.damaged ? EXIT_UNDECIDED : EXIT_FINE;
}
