/* The stream reader, and everything that judges or tells of what it gives. */
#include "tests/fuzz/fuzz.h"

#include "evidence/replay/process_state.h"
#include "evidence/stream/reader.h"
#include "judge/diff/diff.h"
#include "report/export/pcapng.h"
#include "report/export/profile.h"
#include "report/prompt/prompt.h"
#include "report/summary/details.h"
#include "report/verdicts.h"
#include "signal/engine/engine.h"
#include "tests/fuzz/checksums.h"

static void tell(struct report_data *report, struct run_details *details)
{
    static const struct model *nothing;
    AUTO(buf) struct buf out = {0};
    AUTO(diff) struct diff diff = {0};
    nothing = nothing ?: model_new();
    lines_finish(&report->tail.lines);
    report_text(&out, report, false);
    report_markdown(&out, report);
    AUTO(strings) strings listings = {0};
    report_wall_time(&listings, report);
    report_threads(&listings, report->model);
    vec_each(line, &listings)
        buf_puts(&out, *line);
    verdicts_text(&out, report->model, false);
    verdicts_tap(&out, report->model);
    verdicts_junit(&out, report->model);
    profile_summary(&out, &report->model->samples);
    profile_folded(&out, &report->model->samples);

    struct diff_options options = {.threshold = 10};
    AUTO(run_details) struct run_details none = {0};
    AUTO(run_outline) struct run_outline *before = run_outline_of(nothing, &none, &options);
    AUTO(run_outline) struct run_outline *after = run_outline_of(report->model, details, &options);
    diff_runs(before, after, &options, &diff);
    diff_text(&out, &diff, false);
    AUTO(diff) struct diff with_itself = {0};
    diff_runs(after, after, &options, &with_itself);
    CHECK(!with_itself.differing && !with_itself.certain_causes && !with_itself.output_differs);
    check_harmless(buf_bytes(&out));
    out.size = 0;
    prompt_write(&out, report->model, &report->tail, 2048);
    CHECK(out.size <= 2048);
    out.size = 0;
    report_html(&out, report);
    const char *script = strcasestr(buf_text(&out), "<script");
    CHECK(script && !strcasestr(script + 1, "<script"));
    profile_pprof(&out, &report->model->samples);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    static settings usual;
    struct sink renderer = {render_event};
    struct pcapng pcapng = {0};
    AUTO(buf) struct buf packets = {0};
    AUTO_FREE char *repaired = xmemdup(data, size);
    CHECK(usual.count || settings_load(NULL, &usual) == 0);
    repair_checksums(repaired, size);
    AUTO(source) struct source *source = source_of_bytes((struct bytes){repaired, size});
    AUTO(reader) struct reader *reader = reader_new(source, "input");
    AUTO(engine) struct engine *engine = engine_new(&usual, &renderer);
    AUTO(process_state) struct process_state *state =
        process_state_new((struct time_arg){TIME_ARG_AFTER_START, 5 * MILLISECOND});
    AUTO(judge) struct judge *judge = judge_new(every_claim(), engine_sink(engine));
    AUTO(run_details) struct run_details details = {0};
    AUTO(report_data) struct report_data report;
    report_data_init(&report, judge_model(judge), judge_sink(judge));
    judge_keep_stacks(judge);
    for (const struct event *event; reader_next(reader, &event) > 0;) {
        report.sink.take(&report.sink, event);
        process_state_sink(state)->take(process_state_sink(state), event);
        run_details_observe(&details, event);
        pcapng_add(&pcapng, event, &packets);
    }
    process_state_report(state, &renderer);
    if (judge_decide(judge) == 0)
        tell(&report, &details);
    return 0;
}
