/* The findings, on a run in which a few processes do anything in any order. Four bytes make one event, so
 * nearly every change reaches the analysis, which few changes of an encoded stream do. */
#include "tests/fuzz/fuzz.h"

#include <signal.h>

#include "report/findings/findings.h"
#include "report/prompt/prompt.h"
#include "report/summary/report_data.h"

#define PID_COUNT 8
#define PICK(array, byte) ((array)[(byte) % LENGTH(array)])

struct fuzzed_event {
    uint8_t type, pid, delay, detail;
};

static const char *const programs[] = {"sh", "make", "ninja", "grep", "<a>\033", ""};
static const char *const files[] = {"pipe:[1]", "pipe:[2]", "pipe:[3]", "/work/log"};
static const char *const texts[] = {"error: x\n", "half", "\n", "a\nb\nc\n"};
static const char *const reasons[] = {"child", "pipe", "peer", "sleep", "new"};
static const char *const endings[] = {"finished", "timeout"};
static const int signals[] = {0, 0, 0, SIGTERM, SIGSEGV, SIGPIPE};
static const int64_t durations[] = {0,          MILLISECOND, 30 * MILLISECOND, 200 * MILLISECOND,
                                    2 * SECOND, -SECOND,     INT64_MAX,        INT64_MIN};
static const enum event_type types[] = {EVENT_FORK,   EVENT_EXEC,       EVENT_EXIT,  EVENT_WAIT,
                                        EVENT_SAMPLE, EVENT_KILL,       EVENT_WRITE, EVENT_OUTPUT,
                                        EVENT_OPEN,   EVENT_DESCRIPTOR, EVENT_END};

static void set_fields(struct event *event, uint8_t detail)
{
    uint8_t other = detail >> 4;
    const char *program = PICK(programs, detail);

    switch (event->type) {
    case EVENT_FORK:
        event->fork.ppid = 1 + detail % PID_COUNT;
        break;
    case EVENT_EXEC:
        event->exec = (struct exec_fields){.path = program, .argv = {program, strlen(program) + 1}};
        break;
    case EVENT_EXIT:
        event->exit = (struct exit_fields){.status = detail % 4, .signal = (uint64_t)PICK(signals, other)};
        break;
    case EVENT_WAIT:
        event->wait =
            (struct wait_fields){.reason = PICK(reasons, other), .duration = PICK(durations, detail)};
        break;
    case EVENT_SAMPLE:
        event->sample.period = PICK(durations, detail);
        break;
    case EVENT_KILL:
        event->kill = (struct kill_fields){.target = detail % PID_COUNT, .signal = SIGTERM};
        break;
    case EVENT_WRITE:
        event->write = (struct read_fields){.path = PICK(files, detail),
                                            .bytes = strlen(PICK(texts, other)),
                                            .calls = 1 + other / 8,
                                            .kind = "pipe"};
        break;
    case EVENT_OUTPUT:
        event->output = (struct output_fields){.stream = detail % 2 ? "stderr" : "stdout",
                                               .data = bytes_of(PICK(texts, other))};
        break;
    case EVENT_OPEN:
        event->open = (struct open_fields){.path = PICK(files, detail), .fd = other % 3, .inherited = true};
        break;
    case EVENT_DESCRIPTOR:
        event->descriptor = (struct close_fields){.path = PICK(files, detail), .fd = other % 3};
        break;
    default:
        event->end = (struct end_fields){.reason = PICK(endings, other), .duration = PICK(durations, detail)};
        break;
    }
}

/* No moment is counted twice, and no process gets more time than the run took. */
static void check_account(const struct report_data *report)
{
    AUTO(findings) struct findings findings;
    findings_init(&findings, report->model, &report->tail.log);

    int64_t reached = findings.tree.top.began, accounted = 0;
    vec_each(step, &findings.time.steps) {
        CHECK(reached <= step->from && step->from < step->to && step->to <= findings.tree.top.ended);
        CHECK(step->node->began <= step->from && step->to <= step->node->ended);
        reached = step->to;
    }
    vec_each(account, &findings.time.accounts)
        accounted += account->amount;
    CHECK(findings.time.unaccounted >= 0 && accounted + findings.time.unaccounted == findings.time.total);
    CHECK(!findings.failure.culprit || process_failed(findings.failure.culprit->process));
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    static const claims none;
    AUTO(judge) struct judge *judge = judge_new(&none, NULL);
    AUTO(report_data) struct report_data report;
    AUTO(buf) struct buf out = {0};
    uint64_t now = 1700000000 * SECOND;

    report_data_init(&report, judge_model(judge), judge_sink(judge));
    for (size_t at = 0; at + sizeof(struct fuzzed_event) <= size; at += sizeof(struct fuzzed_event)) {
        const struct fuzzed_event *input = (const void *)(data + at);

        now += (uint64_t)PICK(durations, input->delay);
        struct event event = {
            .type = PICK(types, input->type), .pid = 1 + input->pid % PID_COUNT, .time = (int64_t)now};
        set_fields(&event, input->detail);
        sink_emit(&report.sink, &event);
    }

    check_account(&report);
    lines_finish(&report.tail.lines);
    report_text(&out, &report, false);
    check_harmless(buf_bytes(&out));
    prompt_write(&out, report.model, &report.tail, PROMPT_MINIMUM);
    CHECK(out.size <= PROMPT_MINIMUM);
    out.size = 0;
    report_html(&out, &report);
    CHECK(!strstr(buf_text(&out), "<a>"));
    return 0;
}
