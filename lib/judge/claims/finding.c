#include "judge/claims/finding.h"

#include "base/path.h"
#include "base/text.h"
#include "evidence/stream/render.h"
#include "judge/claims/trust.h"

#define CITATION_LIMIT 5
#define CITATION_LENGTH_LIMIT 400
#define COMMAND_LENGTH_LIMIT 120

void conclude(struct finding *finding, enum result result, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    finding->result = result;
    finding->witnessed = false;
    finding->reason.size = 0;
    buf_vprintf(&finding->reason, format, arguments);
    va_end(arguments);
}

void add_reason(struct finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&finding->reason, format, arguments);
    va_end(arguments);
}

void advise(struct finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    finding->advice.size = 0;
    buf_vprintf(&finding->advice, format, arguments);
    va_end(arguments);
}

static void shorten(struct buf *text, size_t limit)
{
    if (text->size > limit) {
        text->size = utf8_prefix(buf_bytes(text), limit).size;
        buf_puts(text, "...");
    }
}

void cite(struct finding *finding, const struct event *event)
{
    AUTO(buf) struct buf line = {0};
    if (!event || finding->cited == CITATION_LIMIT)
        return;
    buf_printf(&line, event->pid ? "%s %u " : "%s - ", show_date(event->time).text, event->pid);
    render_summary(&line, event);
    shorten(&line, CITATION_LENGTH_LIMIT);
    buf_text(&line);
    list_each(earlier, buf_bytes(&finding->evidence))
        if (streq(earlier, line.data))
            return;
    buf_item(&finding->evidence, line.data);
    finding->cited++;
}

void cite_witness(struct finding *finding, const struct event *event)
{
    if (event)
        finding->witnessed = true;
    cite(finding, event);
}

void note_skipped(struct finding *finding, const struct event *event, const char *format, ...)
{
    if (finding->skipped.size)
        return;

    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&finding->skipped, format, arguments);
    va_end(arguments);
    finding->skipped_event = event;
}

static const char *keep(struct finding *finding, struct buf *text)
{
    vec_push(&finding->scratch, buf_take(text));
    return finding->scratch.at[finding->scratch.count - 1];
}

const char *format_path(struct finding *finding, const char *path)
{
    struct buf text = {0};
    text_word(&text, path_shorten(path, finding->anchor.directory));
    return keep(finding, &text);
}

const char *format_command(struct finding *finding, const struct event *exec)
{
    struct buf text = {0};
    if (exec)
        text_words(&text, exec->exec.argv);
    else
        buf_puts(&text, "a process");
    shorten(&text, COMMAND_LENGTH_LIMIT);
    return keep(finding, &text);
}

static unsigned required_aspects(const struct requirement *requirement)
{
    if (requirement->complete || requirement->scans_only)
        return requirement->complete;
    return ASPECT_ALL;
}

static const struct requirement *requirement_of(const struct finding *finding, const struct claim_kind *kind)
{
    return finding->result == RESULT_FAIL ? &kind->fail : &kind->pass;
}

static bool is_proven(const struct finding *finding, const struct claim_kind *kind)
{
    return finding->witnessed && requirement_of(finding, kind)->or_witness;
}

/* The aspects that the proposed result needs in full. An UNKNOWN is better explained by a gap that would have
 * prevented a PASS anyway. */
static unsigned needed_aspects(const struct finding *finding, const struct claim_kind *kind)
{
    if (finding->result == RESULT_UNKNOWN)
        return finding->needs_complete | kind->pass.complete;
    if (is_proven(finding, kind))
        return finding->needs_complete;
    return finding->needs_complete | required_aspects(requirement_of(finding, kind));
}

static struct gap find_gap(const struct finding *finding, const struct claim_kind *kind)
{
    const struct model *model = finding->model;
    if (model->altered)
        return (struct gap){.reason = xstrdup("the bundle is not as it was written"),
                            .remedy = "get a whole copy, or record again"};

    struct gap gap = model_gap(model, needed_aspects(finding, kind));
    if (!gap.reason)
        gap = model_gap_ignoring_blind_spots(model, finding->needs_undropped);
    if (!gap.reason && finding->skipped.size && finding->result != RESULT_UNKNOWN &&
        !is_proven(finding, kind))
        gap = (struct gap){.reason = xmemdup(finding->skipped.data, finding->skipped.size),
                           .remedy = "",
                           .event = finding->skipped_event};
    return gap;
}

void note_trust(struct finding *finding, const char *lines)
{
    if (!strstr(buf_text(&finding->trusted), lines))
        buf_printf(&finding->trusted, "%s%s", finding->trusted.size ? ", " : "", lines);
}

static void judge_on_model(struct finding *finding, const struct claim *claim)
{
    conclude(finding, RESULT_UNKNOWN, "the evidence does not decide it");
    claim->kind->judge(finding, claim);

    struct gap gap = find_gap(finding, claim->kind);
    if (gap.reason) {
        finding->evidence.size = finding->cited = 0;
        conclude(finding, RESULT_UNKNOWN, "%s", gap.reason);
        advise(finding, "%s", gap.remedy);
        cite(finding, gap.event);
        free(gap.reason);
    }

    unsigned needed = needed_aspects(finding, claim->kind);
    vec_each(delegation, &finding->model->delegations)
        if (delegation->excused_by && delegation->affects & needed)
            note_trust(finding, delegation->excused_by);
}

/* Takes the result of the run without its trusted daemons, if that one is decided and the daemons made the
 * difference. */
static void judge_without_daemons(struct finding *finding, const struct claim *claim)
{
    const struct model *narrowed = finding->trust ? trust_narrowed(finding->trust) : NULL;
    if (!narrowed || finding->result == RESULT_PASS ||
        (finding->result == RESULT_FAIL && !claim->kind->is_prohibition))
        return;

    AUTO(finding) struct finding second = {.model = narrowed, .anchor = finding->anchor};
    note_trust(&second, trust_narrowed_by(finding->trust));
    judge_on_model(&second, claim);
    if (second.result != RESULT_PASS)
        return;

    struct finding first = *finding;
    *finding = second;
    second = first;
}

void finding_judge(struct finding *finding, const struct claim *claim)
{
    if (finding->model->run_count > 1) {
        conclude(finding, RESULT_UNKNOWN, "the evidence holds %zu runs", finding->model->run_count);
        advise(finding, "judge one run at a time");
        return;
    }

    judge_on_model(finding, claim);
    judge_without_daemons(finding, claim);
    if (finding->result != RESULT_UNKNOWN && finding->trusted.size)
        add_reason(finding, "; this rests on: %s", finding->trusted.data);
}

void finding_cleanup(struct finding *finding)
{
    buf_cleanup(&finding->skipped);
    buf_cleanup(&finding->trusted);
    buf_cleanup(&finding->reason);
    buf_cleanup(&finding->advice);
    buf_cleanup(&finding->evidence);
    strings_cleanup(&finding->scratch);
}
