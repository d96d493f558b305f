/* Formats verdicts as text, JSON, TAP and JUnit XML. */
#include "report/verdicts.h"

#include "base/text.h"
#include "evidence/stream/render.h"

#define INDENT "        "
#define SENTENCE_LIMIT 300
#define COLOUR_RESET "\033[0m"

static const struct result_style {
    const char *label, *colour, *junit_element;
} result_styles[] = {
    [RESULT_PASS] = {.label = "PASS", .colour = "\033[1;32m", .junit_element = "system-out"},
    [RESULT_FAIL] = {.label = "FAIL", .colour = "\033[1;31m", .junit_element = "failure"},
    [RESULT_UNKNOWN] = {.label = "UNKNOWN", .colour = "\033[1;33m", .junit_element = "error"},
};

enum result verdict_result(const struct event *verdict)
{
    enum result result = result_of(verdict->verdict.result);

    return result == RESULT_NONE ? RESULT_UNKNOWN : result;
}

const char *verdict_label(const struct event *verdict)
{
    return result_styles[verdict_result(verdict)].label;
}

const struct event *verdict_sentence(const struct model *model, const struct event *verdict)
{
    vec_each(sentence, &model->project.sentences)
        list_each(claim, (*sentence)->sentence.claims)
            if (streq(claim, verdict->verdict.claim))
                return *sentence;
    return NULL;
}

void verdicts_summary(struct buf *out, const events *verdicts)
{
    struct tally tally = tally_verdicts(verdicts);

    buf_printf(out, "%zu claim%s: %zu hold%s", verdicts->count, plural(verdicts->count), tally.passed,
               tally.passed == 1 ? "s" : "");
    if (tally.failed)
        buf_printf(out, ", %zu fail%s", tally.failed, tally.failed == 1 ? "s" : "");
    if (tally.unknown)
        buf_printf(out, ", %zu undecided", tally.unknown);
}

const char *tamper_warning(const struct model *model)
{
    if (model->run && model->run->run.uid == 0)
        return "The command ran as root, so it could have tampered with the recorder.";
    return NULL;
}

static void add_line(struct buf *out, const char *prefix, const char *text)
{
    buf_puts(out, prefix);
    text_escape(out, bytes_of(text));
    buf_char(out, '\n');
}

static void add_sentence(struct buf *out, const char *prefix, const struct event *sentence)
{
    struct bytes text = utf8_prefix(sentence->sentence.text, SENTENCE_LIMIT);

    buf_puts(out, prefix);
    text_escape(out, text);
    buf_puts(out, text.size < sentence->sentence.text.size ? "...\n" : "\n");
}

static void add_unchecked(struct buf *out, const struct model *model, const char *prefix)
{
    vec_each(sentence, &model->project.sentences)
        if (!(*sentence)->sentence.claims.size)
            add_sentence(out, prefix, *sentence);
}

static void add_details(struct buf *out, const struct model *model, const struct event *event,
                        const char *indent)
{
    const struct verdict_fields *verdict = &event->verdict;
    const struct event *sentence = verdict_sentence(model, event);
    AUTO_FREE char *said_indent = xprintf("%ssaid: ", indent);
    AUTO_FREE char *event_indent = xprintf("%s  ", indent);
    AUTO_FREE char *advice_indent = xprintf("%snext: ", indent);

    add_line(out, indent, verdict->reason);
    if (result_of(verdict->result) == RESULT_PASS)
        return;

    if (sentence)
        add_sentence(out, said_indent, sentence);
    list_each(citation, verdict->evidence)
        add_line(out, event_indent, citation);
    if (*verdict->advice)
        add_line(out, advice_indent, verdict->advice);
}

void verdicts_text(struct buf *out, const struct model *model, bool colour)
{
    vec_each(verdict, &model->verdicts) {
        const struct result_style *style = &result_styles[verdict_result(*verdict)];

        if (colour)
            buf_printf(out, "%s%-7s" COLOUR_RESET, style->colour, style->label);
        else
            buf_printf(out, "%-7s", style->label);
        add_line(out, " ", (*verdict)->verdict.claim);
        add_details(out, model, *verdict, INDENT);
    }

    add_unchecked(out, model, "not checked: ");
    verdicts_summary(out, &model->verdicts);
    buf_char(out, '\n');
    if (tamper_warning(model))
        add_line(out, "", tamper_warning(model));
}

void verdicts_json(struct buf *out, const struct model *model)
{
    vec_each(verdict, &model->verdicts)
        render_json(out, *verdict);
    vec_each(sentence, &model->project.sentences)
        render_json(out, *sentence);
}

/* In TAP, an unescaped # would start a SKIP or TODO directive. */
static void add_tap_description(struct buf *out, const char *claim)
{
    AUTO(buf) struct buf text = {0};

    text_escape(&text, bytes_of(claim));
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '#' || text.data[i] == '\\')
            buf_char(out, '\\');
        buf_char(out, text.data[i]);
    }
}

/* An undecided claim is "not ok", because as a skipped test it would let a CI job pass. */
void verdicts_tap(struct buf *out, const struct model *model)
{
    buf_printf(out, "TAP version 13\n1..%zu\n", model->verdicts.count);

    for (size_t i = 0; i < model->verdicts.count; i++) {
        const struct event *verdict = model->verdicts.at[i];
        enum result result = verdict_result(verdict);

        buf_printf(out, "%s %zu - ", result == RESULT_PASS ? "ok" : "not ok", i + 1);
        if (result == RESULT_UNKNOWN)
            buf_puts(out, "UNKNOWN: ");
        add_tap_description(out, verdict->verdict.claim);
        buf_char(out, '\n');
        add_details(out, model, verdict, "# ");
    }
    add_unchecked(out, model, "# not checked: ");
}

/* It goes line by line, because text_markup() would escape the newlines. */
static void add_markup_lines(struct buf *out, struct buf *lines)
{
    for (char *rest = buf_text(lines); rest && *rest;) {
        text_markup(out, bytes_of(strsep(&rest, "\n")));
        buf_char(out, '\n');
    }
}

static void add_test_case(struct buf *out, const struct model *model, const struct event *verdict)
{
    enum result result = verdict_result(verdict);
    const struct result_style *style = &result_styles[result];
    AUTO(buf) struct buf details = {0};

    buf_puts(out, "    <testcase classname=\"claims\" name=\"");
    text_markup(out, bytes_of(verdict->verdict.claim));
    buf_printf(out, "\">\n      <%s", style->junit_element);
    if (result != RESULT_PASS) {
        buf_printf(out, " type=\"%s\" message=\"", style->label);
        text_markup(out, bytes_of(verdict->verdict.reason));
        buf_char(out, '"');
    }
    buf_char(out, '>');

    add_details(&details, model, verdict, "");
    add_markup_lines(out, &details);
    buf_printf(out, "</%s>\n    </testcase>\n", style->junit_element);
}

void verdicts_junit(struct buf *out, const struct model *model)
{
    struct tally tally = tally_verdicts(&model->verdicts);

    buf_printf(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
        "  <testsuite name=\"kernelsight\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" time=\"%.3f\">\n",
        model->verdicts.count, tally.failed, tally.unknown,
        model->end ? (double)model->end->end.duration / SECOND : 0);
    vec_each(verdict, &model->verdicts)
        add_test_case(out, model, *verdict);

    AUTO(buf) struct buf unchecked = {0};
    add_unchecked(&unchecked, model, "not checked: ");
    if (unchecked.size) {
        buf_puts(out, "    <system-out>");
        add_markup_lines(out, &unchecked);
        buf_puts(out, "</system-out>\n");
    }
    buf_puts(out, "  </testsuite>\n</testsuites>\n");
}
