/* Judges candidates against the runs, and writes the claims and comments of the file. */
#include "judge/suggest/gate.h"

#include "base/error.h"
#include "base/text.h"
#include "base/words.h"

#define LINE_WIDTH 100
#define CONTINUATION " \\\n   "

char *claim_text_of(const char *kind, const strings *words)
{
    struct buf text = {0};

    buf_puts(&text, kind);
    vec_each(word, words) {
        buf_char(&text, ' ');
        words_quote(&text, *word);
    }
    return buf_take(&text);
}

bool gate_holds(struct gate *gate, const char *claim)
{
    AUTO(claims) claims list = {0};
    AUTO(buf) struct buf escaped = {0};

    gate->refusal.size = 0;
    text_escape(&escaped, bytes_of(claim));
    if (escaped.size != strlen(claim)) {
        buf_puts(&gate->refusal, "it would hold a name that is not safe to print");
        return false;
    }
    if (claims_parse(claim, "the candidate", &(strings){0}, &list) < 0 || list.count != 1) {
        buf_puts(&gate->refusal, error_message());
        return false;
    }

    vec_each(run, gate->runs) {
        gate->refusal.size = 0;
        buf_printf(&gate->refusal, "in %s, ", run->name);
        if (judge_try(run->judge, list.at[0], &gate->refusal) != RESULT_PASS)
            return false;
    }
    return true;
}

static void begin_line(struct gate *gate)
{
    if (gate->heading)
        buf_printf(gate->out, "\n# %s\n", TAKE(gate->heading));
}

bool gate_offer(struct gate *gate, const char *format, ...)
{
    AUTO(buf) struct buf claim = {0};
    va_list arguments;

    va_start(arguments, format);
    buf_vprintf(&claim, format, arguments);
    va_end(arguments);
    if (!gate_holds(gate, buf_text(&claim)))
        return false;

    begin_line(gate);
    buf_printf(gate->out, "%s\n", buf_text(&claim));
    return true;
}

bool gate_offer_list(struct gate *gate, const char *kind, const strings *words)
{
    AUTO_FREE char *claim = claim_text_of(kind, words);
    if (!gate_holds(gate, claim))
        return false;

    begin_line(gate);
    size_t line_start = gate->out->size;
    buf_puts(gate->out, kind);
    vec_each(word, words) {
        if (word != words->at && gate->out->size - line_start + strlen(*word) >= LINE_WIDTH) {
            buf_puts(gate->out, CONTINUATION);
            line_start = gate->out->size;
        }
        buf_char(gate->out, ' ');
        words_quote(gate->out, *word);
    }
    buf_char(gate->out, '\n');
    return true;
}

/* The length of the words at the start of `text` that fit on a line, or of the first if that does not. */
static size_t fitting_length(const char *text)
{
    if (strnlen(text, LINE_WIDTH + 1) <= LINE_WIDTH)
        return strlen(text);

    const char *space = memrchr(text, ' ', LINE_WIDTH);
    return space ? (size_t)(space - text) : strcspn(text, " ");
}

static PRINTF(3, 0) void add_comment(struct gate *gate, bool warns, const char *format, va_list arguments)
{
    AUTO(buf) struct buf message = {0};
    AUTO(buf) struct buf escaped = {0};

    buf_vprintf(&message, format, arguments);
    if (warns)
        gate->warn(buf_text(&message));

    begin_line(gate);
    text_escape(&escaped, buf_bytes(&message));
    for (const char *rest = buf_text(&escaped); *rest; rest += strspn(rest, " ")) {
        size_t length = fitting_length(rest);

        buf_printf(gate->out, "# %.*s\n", (int)length, rest);
        rest += length;
    }
}

void gate_comment(struct gate *gate, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    add_comment(gate, false, format, arguments);
    va_end(arguments);
}

void gate_warn(struct gate *gate, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    add_comment(gate, true, format, arguments);
    va_end(arguments);
}

void gate_warn_refused(struct gate *gate, const char *kind)
{
    gate_warn(gate, "There is no %s claim, because %s.", kind, buf_text(&gate->refusal));
}
