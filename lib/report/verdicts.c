#include "report/verdicts.h"

#include "base/text.h"
#include "evidence/stream/render.h"

#define INDENT "        "

const char *verdict_label(const struct event *verdict)
{
    const char *result = verdict->verdict.result;
    return result_of(result) == RESULT_PASS ? "PASS" : result_of(result) == RESULT_FAIL ? "FAIL" : "UNKNOWN";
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
    return model->run && model->run->run.uid == 0
               ? "The command ran as root, so it could have tampered with the recorder."
               : NULL;
}

static void add_line(struct buf *out, const char *prefix, const char *text)
{
    buf_puts(out, prefix);
    text_escape(out, bytes_of(text));
    buf_char(out, '\n');
}

static void add_details(struct buf *out, const struct verdict_fields *verdict, const char *indent)
{
    AUTO_FREE char *event_indent = xprintf("%s  ", indent);
    AUTO_FREE char *advice_indent = xprintf("%snext: ", indent);
    add_line(out, indent, verdict->reason);
    if (result_of(verdict->result) == RESULT_PASS)
        return;
    list_each(citation, verdict->evidence)
        add_line(out, event_indent, citation);
    if (*verdict->advice)
        add_line(out, advice_indent, verdict->advice);
}

void verdicts_text(struct buf *out, const struct model *model, bool colour)
{
    vec_each(verdict, &model->verdicts) {
        const char *label = verdict_label(*verdict);
        if (colour)
            buf_printf(out, "\033[1;%dm", *label == 'P' ? 32 : *label == 'F' ? 31 : 33);
        buf_printf(out, "%-7s%s", label, colour ? "\033[0m" : "");
        add_line(out, " ", (*verdict)->verdict.claim);
        add_details(out, &(*verdict)->verdict, INDENT);
    }
    verdicts_summary(out, &model->verdicts);
    buf_char(out, '\n');
    if (tamper_warning(model))
        add_line(out, "", tamper_warning(model));
}

void verdicts_json(struct buf *out, const struct model *model)
{
    vec_each(verdict, &model->verdicts)
        render_json(out, *verdict);
}

/* An undecided claim is "not ok": as a skip, it would let a CI job pass. */
void verdicts_tap(struct buf *out, const struct model *model)
{
    buf_printf(out, "TAP version 13\n1..%zu\n", model->verdicts.count);
    vec_each(verdict, &model->verdicts) {
        AUTO(buf) struct buf claim = {0};
        const char *label = verdict_label(*verdict);
        buf_printf(out, "%s %zu - %s", *label == 'P' ? "ok" : "not ok",
                   (size_t)(verdict - model->verdicts.at) + 1, *label == 'U' ? "UNKNOWN: " : "");
        text_escape(&claim, bytes_of((*verdict)->verdict.claim));
        for (size_t i = 0; i < claim.size; i++) /* an unescaped # would start a SKIP or TODO directive */
            buf_printf(out, "%s%c", claim.data[i] == '#' || claim.data[i] == '\\' ? "\\" : "", claim.data[i]);
        buf_char(out, '\n');
        add_details(out, &(*verdict)->verdict, "# ");
    }
}

static void add_test_case(struct buf *out, const struct event *verdict)
{
    AUTO(buf) struct buf details = {0};
    const char *label = verdict_label(verdict), *element = *label == 'P'   ? "system-out"
                                                           : *label == 'F' ? "failure"
                                                                           : "error";
    add_details(&details, &verdict->verdict, "");
    buf_puts(out, "    <testcase classname=\"claims\" name=\"");
    text_markup(out, bytes_of(verdict->verdict.claim));
    buf_printf(out, "\">\n      <%s", element);
    if (*label != 'P') {
        buf_printf(out, " type=\"%s\" message=\"", label);
        text_markup(out, bytes_of(verdict->verdict.reason));
        buf_char(out, '"');
    }
    buf_char(out, '>');
    for (char *rest = buf_text(&details), *line; (line = strsep(&rest, "\n")) && rest;) {
        text_markup(out, bytes_of(line));
        buf_char(out, '\n');
    }
    buf_printf(out, "</%s>\n    </testcase>\n", element);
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
        add_test_case(out, *verdict);
    buf_puts(out, "  </testsuite>\n</testsuites>\n");
}
