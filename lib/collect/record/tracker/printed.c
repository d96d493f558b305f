/*
 * Cuts what each process writes to descriptors 1 and 2 into lines, and reports those that match a pattern.
 *
 * Part of a line could match where the whole does not. So after bytes that were not seen, everything up to
 * the next newline is skipped.
 */
#include "collect/record/tracker/printed.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/error.h"
#include "base/text.h"

/* The longest line that is examined, without and with its terminal sequences. */
#define LINE_LIMIT ((size_t)KIB)
#define RAW_LINE_LIMIT (4 * LINE_LIMIT)
#define LINES_PER_PROCESS 200000
#define PCRE2_MESSAGE_SIZE 256

struct line_matcher {
    pcre2_code *code;
    pcre2_match_data *match;
    struct buf plain; /* the current line without its terminal sequences */
};

struct line_matcher *line_matcher_new(const char *pattern)
{
    int error;
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                                     PCRE2_DUPNAMES | PCRE2_NEVER_UTF, &error, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR message[PCRE2_MESSAGE_SIZE];
        pcre2_get_error_message(error, message, sizeof(message));
        error_set(0, "bad regular expression for lines, at offset %zu: %s", offset, (const char *)message);
        return NULL;
    }

    /* Where there is no JIT, pcre2_match() interprets the pattern. */
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);

    struct line_matcher *matcher = NEW(struct line_matcher);
    matcher->code = code;
    matcher->match = pcre2_match_data_create(1, NULL);
    return matcher;
}

void line_matcher_free(struct line_matcher *matcher)
{
    if (!matcher)
        return;

    pcre2_match_data_free(matcher->match);
    pcre2_code_free(matcher->code);
    buf_cleanup(&matcher->plain);
    free(matcher);
}

int tracker_check_line_pattern(const char *pattern)
{
    struct line_matcher *matcher = line_matcher_new(pattern);
    if (!matcher)
        return -1;

    line_matcher_free(matcher);
    return 0;
}

static void report_missed(struct tracker *tracker, const struct call *call, struct process_prints *prints)
{
    if (prints->missed)
        return;
    prints->missed = true;

    struct event event = {
        .type = EVENT_PRINTED, .pid = call->pid, .time = call->time, .printed.missed = true};
    tracker_emit(tracker, &event);
}

static void examine_line(struct tracker *tracker, const struct call *call, struct process_prints *prints,
                         struct bytes raw)
{
    struct line_matcher *matcher = tracker->line_matcher;
    struct buf *plain = &matcher->plain;
    if (raw.size && memchr(raw.data, '\0', raw.size))
        return;

    plain->size = 0;
    text_strip_terminal(plain, raw);
    if (plain->size > LINE_LIMIT)
        return;

    int result =
        pcre2_match(matcher->code, (PCRE2_SPTR)buf_text(plain), plain->size, 0, 0, matcher->match, NULL);
    if (result == PCRE2_ERROR_NOMATCH)
        return;

    /* Any other error means that the match was given up, at one of PCRE2's limits. */
    if (result < 0 || prints->reported == LINES_PER_PROCESS) {
        report_missed(tracker, call, prints);
        return;
    }

    struct event event = {
        .type = EVENT_PRINTED, .pid = call->pid, .time = call->time, .printed.line = buf_bytes(plain)};
    tracker_emit(tracker, &event);
    prints->reported++;
}

static void skip_line(struct unfinished_line *line)
{
    line->text.size = 0;
    line->skipped = true;
}

static void extend_line(struct unfinished_line *line, const char *data, size_t size)
{
    if (line->text.size + size > RAW_LINE_LIMIT)
        skip_line(line);
    if (!line->skipped)
        buf_add(&line->text, data, size);
}

/* See MIN_BINARY_SIZE. */
static bool is_binary(struct bytes data)
{
    return data.size >= MIN_BINARY_SIZE && memchr(data.data, '\0', BINARY_SAMPLE_SIZE) &&
           memchr(data.data + data.size - BINARY_SAMPLE_SIZE, '\0', BINARY_SAMPLE_SIZE);
}

void tracker_print(struct tracker *tracker, const struct call *call, const struct print *print)
{
    struct process_prints *prints = &get_process(tracker, call->pid)->prints;
    struct unfinished_line *line = &prints->lines[print->fd - 1];
    const char *end = print->tail.data + print->tail.size;
    const char *at = is_binary(print->tail) ? end - BINARY_SAMPLE_SIZE : print->tail.data;

    if (print->written > MAX_PRINT_SIZE)
        report_missed(tracker, call, prints);
    if (print->written > (size_t)(end - at))
        skip_line(line);

    /* Once the process is past its limit, and that has been reported, it has nothing more to tell. */
    while (prints->reported < LINES_PER_PROCESS || !prints->missed) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        extend_line(line, at, (size_t)((newline ?: end) - at));
        if (!newline)
            return;

        if (!line->skipped)
            examine_line(tracker, call, prints, buf_bytes(&line->text));
        line->text.size = 0;
        line->skipped = false;
        at = newline + 1;
    }
}

void tracker_print_gap(struct tracker *tracker, const struct call *call, uint32_t fd)
{
    struct process_prints *prints = &get_process(tracker, call->pid)->prints;

    skip_line(&prints->lines[fd - 1]);
    report_missed(tracker, call, prints);
}

void report_unfinished_lines(struct tracker *tracker, const struct call *call, struct process_prints *prints)
{
    for (size_t i = 0; i < PRINT_FDS; i++)
        if (prints->lines[i].text.size)
            examine_line(tracker, call, prints, buf_bytes(&prints->lines[i].text));
}
