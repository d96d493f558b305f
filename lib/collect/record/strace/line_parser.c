#include "collect/record/strace/line_parser.h"

#include <ctype.h>
#include <time.h>

#include "collect/record/strace/constants.h"
#include "collect/record/strace/syntax.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz_" DIGITS
#define UNFINISHED " <unfinished ...>"
#define DAY (SECOND * 24 * 60 * 60)
#define LONGEST_NAME 32
/* A smaller number of seconds is no date, but the time since the line before (-r). */
#define EARLIEST_DATE 100000000

struct head {
    uint32_t tid;
    const char *time;
    char *body;
    bool marked; /* it has a prefix that program output is unlikely to have */
};

static char *skip_spaces(char *at)
{
    return at + strspn(at, " ");
}

static struct head read_head(char *line)
{
    struct head head = {.marked = starts_with(line, "[pid ")};
    char *at = head.marked ? skip_spaces(line + strlen("[pid ")) : line;
    size_t digits = strspn(at, DIGITS);
    if (digits && digits < 8 && at[digits] && strchr(" ]<", at[digits])) {
        head.tid = (uint32_t)strtoul(at, &at, 10);
        at += *at == '<' ? strcspn(at, ">") : 0; /* -Y */
        at += strspn(at, ">]");
    }
    at = skip_spaces(at);
    size_t length = strspn(at, DIGITS ":.");
    if (length >= 8 && at[length] == ' ' && isdigit((uint8_t)*at)) {
        head.time = at;
        head.marked = true;
        at = skip_spaces(at + length);
    }
    while ((*at == '[' || starts_with(at, "(+")) && strpbrk(at, "])")) /* -i, -n, and -r beside -t */
        at = skip_spaces(strpbrk(at, "])") + 1);
    head.body = at;
    return head;
}

static bool is_body(const struct head *head)
{
    const char *body = head->body;
    size_t length = strspn(body, NAME_CHARACTERS);
    if (starts_with(body, "<... "))
        return strstr(body, " resumed>");
    if (starts_with(body, "+++ "))
        return ends_with(body, " +++");
    if (starts_with(body, "--- "))
        return ends_with(body, " ---") && strstr(body, " SIG");
    return length && body[length] == '(' &&
           (head->marked || head->tid || starts_with(body, "syscall_") ||
            strace_is_syscall((struct bytes){body, length}));
}

/* The stack of -k and the dumps of -e read= and -e write= follow a call, and can quote anything. */
static bool is_attachment(const char *line)
{
    if (starts_with(line, " > "))
        return ends_with(line, "]") && strstr(line, ") [0x");
    return starts_with(line, " | ") && ends_with(line, " |");
}

/* Whether a line that holds no entry that we can read is strace's all the same, and not the program's. */
static bool resembles_entry(const struct head *head)
{
    size_t length = strspn(head->body, NAME_CHARACTERS);
    bool named = length > 2 && head->body[length] == '(';
    if (named)
        return syntax_find_end(head->body, false) || ends_with(head->body, UNFINISHED);
    return (head->tid || head->marked) && strchr(head->body, '(') && syntax_find_end(head->body, true);
}

/* Output without a newline of its own stands before strace's line. */
static bool find_glued_head(char *line, struct head *head)
{
    static const char *const marks[] = {"[pid ", "+++ ", "--- SIG", "<... "};
    for (size_t i = 0; i < LENGTH(marks); i++) {
        char *mark = strstr(line, marks[i]);
        if (mark && (*head = read_head(mark), is_body(head)))
            return true;
    }
    int tries = 0;
    for (char *open = line; tries < 8 && (open = strchr(open, '(')); open++, tries++)
        for (char *name = open - MIN(open - line, LONGEST_NAME); name < open; name++)
            if (strace_is_syscall((struct bytes){name, (size_t)(open - name)}) &&
                (syntax_find_end(name, false) || ends_with(name, UNFINISHED) || syntax_after(name, ", \"")))
                return *head = (struct head){.body = name}, true;
    return false;
}

static int64_t read_seconds(const char *text)
{
    char *rest;
    int64_t time = (int64_t)MIN(strtoull(text, &rest, 10), (uint64_t)UINT32_MAX) * SECOND;
    for (int64_t unit = SECOND / 10;
         *rest && unit && isdigit((uint8_t)rest[1]) && (*rest == '.' || unit < SECOND / 10); unit /= 10)
        time += (*++rest - '0') * unit;
    return time;
}

/* -t and -tt give no date, so it is taken to be the last such time before the log was written. */
static int64_t read_time_of_day(struct log *log, const char *text)
{
    int64_t time = (strtol(text, NULL, 10) % 24 * 60 + strtol(text + 3, NULL, 10) % 60) * 60 * SECOND +
                   read_seconds(text + 6) % (61 * SECOND);
    if (!log->midnight) {
        struct tm local;
        localtime_r(&(time_t){log->time / SECOND}, &local);
        local.tm_hour = local.tm_min = local.tm_sec = 0;
        log->midnight = mktime(&local) * SECOND;
        log->midnight -= log->midnight + time > log->time + SECOND ? DAY : 0;
    } else if (log->midnight + time < log->time - DAY / 2) {
        log->midnight += DAY;
    }
    return log->midnight + time;
}

static void advance_clock(struct log *log, const char *stamp)
{
    int64_t time = log->time;
    if (stamp && stamp[2] == ':')
        time = read_time_of_day(log, stamp);
    else if (stamp && (time = read_seconds(stamp)) < EARLIEST_DATE * SECOND)
        time = MIN(log->time + time, UINT32_MAX * SECOND);
    log->timed |= stamp != NULL;
    log->precise |= stamp && stamp[strspn(stamp, DIGITS ":")] == '.';
    /* Two nanoseconds, so that there is room for a fork that the log reports late. */
    log->time = log->started ? MAX(time, log->time + 2) : time;
    log->started = true;
}

static struct entry complete(struct log *log, uint32_t tid, const char *start, const char *rest)
{
    log->joined.size = 0;
    buf_puts(&log->joined, start);
    buf_puts(&log->joined, rest);
    char *text = buf_text(&log->joined);
    const char *duration = strrchr(text, '<'); /* -T; a resumed call's line already has the time of its end */
    bool timed =
        !*start && duration && duration > text && duration[-1] == ' ' && isdigit((uint8_t)duration[1]);
    log->time += timed && log->precise ? MIN(read_seconds(duration + 1), 365 * DAY) : 0;
    log->time = MIN(log->time, UINT32_MAX * SECOND);
    return (struct entry){.kind = *text == '+' || *text == '-' ? ENTRY_NOTICE : ENTRY_CALL,
                          .tid = tid,
                          .time = log->time,
                          .text = text};
}

/* A descriptor is free for other threads before close returns. */
static size_t suspend(struct log *log, uint32_t tid, const char *text, struct entry *entry)
{
    bool closing = starts_with(text, "close(");
    replace_string((char **)&map_put(&log->unfinished, KEY(tid))->value, xstrdup(closing ? "" : text));
    if (!closing)
        *(int64_t *)map_make(&log->began, KEY(tid), sizeof(int64_t)) = log->time;
    if (closing)
        *entry = complete(log, tid, text, ") = 0 " LOG_ASSUMED_RESULT);
    return closing;
}

/* A line has no pid while only one process is traced, so a call can have one at only one of its ends. */
static char *take_unfinished(struct log *log, uint32_t tid)
{
    uint32_t none = 0;
    char *start = map_remove(&log->unfinished, KEY(tid)) ?: map_remove(&log->unfinished, KEY(none));
    if (!start && !tid && log->unfinished.entries.count) {
        tid = *(uint32_t *)log->unfinished.entries.at[0].key;
        start = map_remove(&log->unfinished, KEY(tid));
    }
    return start;
}

/* When a thread starts a program, it takes over the id of the first. */
static void follow_notice(struct log *log, uint32_t tid, const char *body)
{
    const char *thread = strstr(body, "superseded by execve in pid ");
    uint32_t old = thread ? (uint32_t)strtoul(strpbrk(thread, DIGITS) ?: "", NULL, 10) : 0;
    if (*body == '+')
        free(map_remove(&log->unfinished, KEY(tid)));
    char *start = old ? map_remove(&log->unfinished, KEY(old)) : NULL;
    if (start)
        map_put(&log->unfinished, KEY(tid))->value = start;
}

static bool cut_unfinished(char *text)
{
    char *mark = ends_with(text, " ...>") ? strrchr(text, '<') : NULL;
    if (!mark || mark == text ||
        !(starts_with(mark - 1, UNFINISHED) || starts_with(mark, "<pid changed") ||
          starts_with(mark, "<detached")))
        return false;
    mark[-1] = '\0';
    return true;
}

static size_t take_body(struct log *log, const struct head *head, struct entry *entry)
{
    uint32_t tid = head->tid ?: log->tid;
    char *body = head->body;
    bool resumed = *body == '<';
    AUTO_FREE char *start = resumed ? take_unfinished(log, tid) : xstrdup("");
    advance_clock(log, head->time);
    AUTO_FREE int64_t *suspended_at = map_remove(&log->began, KEY(tid));
    int64_t began = resumed && suspended_at ? *suspended_at : log->time;
    if (resumed && (!start || !*start)) /* one that began before the log did, or a close */
        return 0;
    if (*body == '+' || *body == '-')
        follow_notice(log, tid, body);
    *entry = complete(log, tid, start, resumed ? strchr(body, '>') + 1 : body);
    entry->began = began;
    if (entry->kind == ENTRY_NOTICE || syntax_find_end(entry->text, false))
        return 1;
    AUTO_FREE char *text = xstrdup(entry->text);
    if (cut_unfinished(text))
        return suspend(log, tid, text, entry);
    buf_puts(&log->partial, text);
    log->partial_tid = tid;
    return 0;
}

/* Something else was printed in the middle of a call's line. */
static size_t continue_partial(struct log *log, char *line)
{
    bool unfinished = cut_unfinished(line);
    if (!unfinished && !syntax_find_end(line, true))
        return 0;
    log->partial.size = 0;
    if (unfinished)
        return suspend(log, log->partial_tid, log->partial.data, log->entries);
    log->entries[0] = complete(log, log->partial_tid, log->partial.data, line);
    return 1;
}

size_t log_take_line(struct log *log, struct bytes bytes)
{
    AUTO_FREE char *line =
        xmemdup(bytes.data, bytes.size - (bytes.size && bytes.data[bytes.size - 1] == '\r'));
    char *attached = ends_with(line, " attached") ? strstr(line, "strace: Process ") : NULL;
    for (size_t i = 0; i + 1 < bytes.size; i++) /* binary output must not hide the rest of its line */
        line[i] = (char)(line[i] ?: ' ');
    if (attached)
        *attached = '\0';
    struct head head = read_head(line);
    bool begins = is_body(&head);
    size_t count = 0;
    buf_text(&log->partial);
    if (is_attachment(line) && !log->partial.size)
        return 0;
    if (log->partial.size && !begins)
        return continue_partial(log, line);
    if (log->partial.size) {
        log->spare.size = log->partial.size = 0;
        buf_puts(&log->spare, log->partial.data);
        log->entries[count++] =
            (struct entry){.kind = syntax_find_end(buf_text(&log->spare), true) ? ENTRY_CALL : ENTRY_GARBLED,
                           .tid = log->partial_tid,
                           .time = log->time,
                           .text = log->spare.data};
    }

    /* A call that is found behind a prefix of another notation would be put down to the wrong thread. */
    struct head glued = head;
    bool found = begins || find_glued_head(line, &glued);
    bool misread = found ? head.tid && !glued.tid : resembles_entry(&head);
    if (misread)
        log->entries[count++] = (struct entry){.kind = ENTRY_GARBLED, .time = log->time, .text = (char *)""};
    else if (found)
        count += take_body(log, &glued, &log->entries[count]);
    return count;
}

void log_cleanup(struct log *log)
{
    map_cleanup(&log->unfinished);
    map_cleanup(&log->began);
    buf_cleanup(&log->partial);
    buf_cleanup(&log->joined);
    buf_cleanup(&log->spare);
}
