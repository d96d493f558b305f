#include "claims/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/error.h"
#include "base/text.h"

#define QUOTE_LIMIT 300

struct regex {
    pcre2_code *code;
    pcre2_match_data *data;
    struct buf plain;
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
    CLEANUP(buf) struct buf text = {0};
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
    *regex = (struct regex){code, pcre2_match_data_create(1, NULL)};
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
    size_t start = pcre2_get_ovector_pointer(regex->data)[0];
    start = start > QUOTE_LIMIT / 2 ? start - QUOTE_LIMIT / 4 : 0;
    struct bytes quoted = utf8_prefix((struct bytes){text.data + start, text.size - start}, QUOTE_LIMIT);
    regex->result.match =
        event_clone(&(struct event){EVENT_OUTPUT, .time = line->time, .output = {line->stream, quoted}});
}

void regex_offer(struct regex *regex, const struct line *line)
{
    regex->result.saw_redaction = regex->result.saw_redaction || memmem(line->text.data, line->text.size,
                                                                        REDACTED_MARK, strlen(REDACTED_MARK));
    if (!regex->result.match)
        try_text(regex, line, line->text);
    if (regex->result.match || (!memchr(line->text.data, '\033', line->text.size) &&
                                !memchr(line->text.data, '\r', line->text.size)))
        return;
    /* A carriage return starts the line again, so each stretch between two is a line to the eye. */
    for (struct bytes rest = line->text; rest.size && !regex->result.match;) {
        const char *end = memchr(rest.data, '\r', rest.size);
        size_t size = end ? (size_t)(end - rest.data) + 1 : rest.size;
        regex->plain.size = 0;
        text_strip_terminal(&regex->plain, (struct bytes){rest.data, size});
        buf_text(&regex->plain);
        try_text(regex, line, buf_bytes(&regex->plain));
        rest = (struct bytes){rest.data + size, rest.size - size};
    }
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
