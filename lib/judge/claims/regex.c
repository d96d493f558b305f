/* Searches lines of output with PCRE2, both as they were printed and as a terminal showed them. */
#include "judge/claims/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/error.h"
#include "base/text.h"
#include "judge/model/screen.h"

/* The most bytes of a matching line that are kept as evidence. */
#define QUOTE_LIMIT 300

struct regex {
    pcre2_code *code;
    pcre2_match_data *data;
    struct buf plain; /* scratch space for a line without its terminal sequences */
    struct regex_result result;
};

/* grep spells the edges of a word \< and \>, which PCRE2 would take as plain brackets. */
static void accept_word_edges(struct buf *out, const char *pattern)
{
    for (; *pattern; pattern++) {
        buf_char(out, *pattern);
        if (*pattern == '\\' && pattern[1]) {
            pattern++;
            buf_char(out, (char)(*pattern == '<' || *pattern == '>' ? 'b' : *pattern));
        }
    }
}

struct regex *regex_new(const char *pattern)
{
    AUTO(buf) struct buf text = {0};
    int error;
    size_t offset;

    accept_word_edges(&text, pattern);
    uint32_t options = utf8_valid(bytes_of(pattern)) ? PCRE2_UTF | PCRE2_MATCH_INVALID_UTF : 0;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)buf_text(&text), text.size, options, &error, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR message[200];
        pcre2_get_error_message(error, message, sizeof(message));
        error_set(0, "bad regular expression '%s': %s", pattern, message);
        return NULL;
    }

    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE); /* without it, matching is only slower */
    struct regex *regex = NEW(struct regex);
    *regex = (struct regex){.code = code, .data = pcre2_match_data_create(1, NULL)};
    return regex;
}

static void try_text(struct regex *regex, const struct line *line, struct bytes text)
{
    uint32_t options = (line->continued ? PCRE2_NOTBOL : 0) | (line->continues ? PCRE2_NOTEOL : 0);
    int result = pcre2_match(regex->code, (PCRE2_SPTR)text.data, text.size, 0, options, regex->data, NULL);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT)
        result = pcre2_match(regex->code, (PCRE2_SPTR)text.data, text.size, 0, options | PCRE2_NO_JIT,
                             regex->data, NULL);
    regex->result.gave_up |= result < PCRE2_ERROR_NOMATCH;
    if (result < 0)
        return;

    /* A match far into the line is quoted with only a little of what precedes it. */
    size_t start = pcre2_get_ovector_pointer(regex->data)[0];
    start = start > QUOTE_LIMIT / 2 ? start - QUOTE_LIMIT / 4 : 0;
    struct bytes quoted = utf8_prefix((struct bytes){text.data + start, text.size - start}, QUOTE_LIMIT);
    regex->result.match = event_clone(&(struct event){
        .type = EVENT_OUTPUT, .time = line->time, .output = {.stream = line->stream, .data = quoted}});
}

struct row_context {
    struct regex *regex;
    const struct line *line;
};

static void try_row(void *context, struct bytes row)
{
    const struct row_context *attempt = context;
    if (!attempt->regex->result.match)
        try_text(attempt->regex, attempt->line, row);
}

static bool is_plain(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        if ((uint8_t)text.data[i] < ' ' && text.data[i] != '\t')
            return false;
    return utf8_valid(text);
}

/* The next piece of a long line repeats only the end of this one, so a match that began earlier is lost. */
static bool may_match_across_pieces(struct regex *regex, const struct line *line)
{
    uint32_t options = PCRE2_PARTIAL_HARD | PCRE2_NOTEOL | (line->continued ? PCRE2_NOTBOL : 0);
    int result =
        pcre2_match(regex->code, (PCRE2_SPTR)line->text.data, line->text.size, 0, options, regex->data, NULL);

    if (result == PCRE2_ERROR_PARTIAL)
        return line->text.size - pcre2_get_ovector_pointer(regex->data)[0] > LINE_OVERLAP;
    return result != PCRE2_ERROR_NOMATCH;
}

void regex_search_line(struct regex *regex, const struct line *line)
{
    struct row_context attempt = {.regex = regex, .line = line};

    if (memmem(line->text.data, line->text.size, REDACTED_MARK, strlen(REDACTED_MARK)))
        regex->result.saw_redaction = true;
    try_row(&attempt, line->text);
    if (!regex->result.match && line->continues && may_match_across_pieces(regex, line))
        regex->result.gave_up = true;
    if (regex->result.match || is_plain(line->text))
        return;

    /* Try it as a terminal shows it, and as a log viewer does, which drops the sequences without obeying
     * them. The latter would join the texts on both sides of a carriage return, so it is not tried on those.
     */
    regex->plain.size = 0;
    text_strip_terminal(&regex->plain, line->text);
    buf_text(&regex->plain);
    screen_play(line->text, try_row, &attempt);
    if (!memchr(line->text.data, '\r', line->text.size - 1))
        try_row(&attempt, buf_bytes(&regex->plain));
}

const struct regex_result *regex_result(const struct regex *regex)
{
    return &regex->result;
}

void regex_free(struct regex *regex)
{
    if (!regex)
        return;
    pcre2_match_data_free(regex->data);
    pcre2_code_free(regex->code);
    buf_cleanup(&regex->plain);
    free(regex->result.match);
    free(regex);
}
