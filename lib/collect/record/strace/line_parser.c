/*
 * Turns lines into entries.
 *
 * A line has a prefix, which depends on strace's options (a tid, a timestamp, and more that is skipped), and
 * a body. One line is not always one entry:
 *
 * - When another thread has something to report, a call's line ends in "<unfinished ...>", and the rest comes
 *   later as "<... NAME resumed>". The first half waits in `unfinished`.
 * - Without -o, the log shares stderr with the traced program. Its output can fill whole lines, which are
 *   skipped; stand in front of strace's line (find_embedded_entry); or break that line in two, whose first
 *   part then waits in `partial`.
 *
 * A line that is strace's but cannot be read becomes ENTRY_GARBLED, so that it ends up as a blind spot.
 */
#include "collect/record/strace/line_parser.h"

#include <ctype.h>
#include <time.h>

#include "collect/record/strace/constants.h"
#include "collect/record/strace/syntax.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz_" DIGITS
#define UNFINISHED " <unfinished ...>"

#define MAX_TID_DIGITS 7
#define MIN_TIMESTAMP_LENGTH 8 /* as in 12:34:56 and 0.000123 */
#define MIN_NAME_LENGTH 3
#define MAX_NAME_LENGTH 32
/* Only this many parentheses of a line of output are tried as the start of a call's arguments. */
#define MAX_PARENTHESES 8

#define DAY (SECOND * 24 * 60 * 60)
/* A smaller number of seconds is not a date, but the time since the line before (-r). */
#define EARLIEST_DATE (100000000 * SECOND)
/* These keep the times of a damaged log from overflowing. */
#define MAX_TIME (UINT32_MAX * SECOND)
#define MAX_DURATION (365 * DAY)

/* A line, with its prefix taken apart. */
struct line_parts {
    uint32_t tid;          /* 0 if there is none */
    const char *timestamp; /* NULL if there is none */
    bool distinctive;      /* the program's output is unlikely to have such a prefix */
    char *body;
};

/* Telling strace's lines from the program's. */

static char *skip_spaces(char *at)
{
    return at + strspn(at, " ");
}

static struct line_parts split_prefix(char *at)
{
    struct line_parts parts = {0};

    if (starts_with(at, "[pid ")) {
        parts.distinctive = true;
        at = skip_spaces(at + strlen("[pid "));
    }

    size_t digits = strspn(at, DIGITS);
    if (digits && digits <= MAX_TID_DIGITS && at[digits] && strchr(" ]<", at[digits])) {
        parts.tid = (uint32_t)strtoul(at, &at, 10);
        if (*at == '<') /* -Y adds the command's name. */
            at += strcspn(at, ">");
        at += strspn(at, ">]");
    }
    at = skip_spaces(at);

    size_t length = strspn(at, DIGITS ":.");
    if (length >= MIN_TIMESTAMP_LENGTH && at[length] == ' ' && isdigit((uint8_t)*at)) {
        parts.timestamp = at;
        parts.distinctive = true;
        at = skip_spaces(at + length);
    }

    /* Skip the fields of -i and -n, and that of -r when it is given together with -t. */
    while ((*at == '[' || starts_with(at, "(+")) && strpbrk(at, "])"))
        at = skip_spaces(strpbrk(at, "])") + 1);

    parts.body = at;
    return parts;
}

/* Whether the body is a notice, or the start or the resumption of a call. */
static bool begins_entry(const struct line_parts *parts)
{
    const char *body = parts->body;

    if (starts_with(body, "<... "))
        return strstr(body, " resumed>");
    if (starts_with(body, "+++ "))
        return ends_with(body, " +++");
    if (starts_with(body, "--- "))
        return ends_with(body, " ---") && strstr(body, " SIG");

    size_t length = strspn(body, NAME_CHARACTERS);
    if (!length || body[length] != '(')
        return false;
    return parts->distinctive || parts->tid || starts_with(body, "syscall_") ||
           strace_is_syscall((struct bytes){body, length});
}

/* The stack of -k and the dumps of -e read= and -e write= follow a call, and can quote anything. */
static bool is_stack_or_dump(const char *line)
{
    if (starts_with(line, " > "))
        return ends_with(line, "]") && strstr(line, ") [0x");
    return starts_with(line, " | ") && ends_with(line, " |");
}

/* Whether a line in which no entry was found is strace's all the same, and not the program's. */
static bool resembles_entry(const struct line_parts *parts)
{
    const char *body = parts->body;
    size_t length = strspn(body, NAME_CHARACTERS);

    if (length >= MIN_NAME_LENGTH && body[length] == '(')
        return syntax_find_end(body, false) || ends_with(body, UNFINISHED);
    return (parts->tid || parts->distinctive) && strchr(body, '(') && syntax_find_end(body, true);
}

/* Returns the start of the call whose arguments begin at `parenthesis`, or NULL if they are not a call's. */
static char *find_call_before(const char *line, char *parenthesis)
{
    for (char *name = parenthesis - MIN(parenthesis - line, MAX_NAME_LENGTH); name < parenthesis; name++) {
        if (!strace_is_syscall((struct bytes){name, (size_t)(parenthesis - name)}))
            continue;
        if (syntax_find_end(name, false) || ends_with(name, UNFINISHED) || syntax_after(name, ", \""))
            return name;
    }
    return NULL;
}

/* Finds strace's line behind output of the program that did not end in a newline. */
static bool find_embedded_entry(char *line, struct line_parts *parts)
{
    static const char *const marks[] = {"[pid ", "+++ ", "--- SIG", "<... "};

    for (size_t i = 0; i < LENGTH(marks); i++) {
        char *mark = strstr(line, marks[i]);
        if (!mark)
            continue;

        *parts = split_prefix(mark);
        if (begins_entry(parts))
            return true;
    }

    char *parenthesis = strchr(line, '(');
    for (int tries = 0; parenthesis && tries < MAX_PARENTHESES; tries++) {
        char *call = find_call_before(line, parenthesis);
        if (call) {
            *parts = (struct line_parts){.body = call};
            return true;
        }
        parenthesis = strchr(parenthesis + 1, '(');
    }
    return false;
}

/* Times. */

/* Parses seconds with an optional fraction, and returns nanoseconds. */
static int64_t read_seconds(const char *text)
{
    char *rest;
    int64_t time = (int64_t)MIN(strtoull(text, &rest, 10), (uint64_t)UINT32_MAX) * SECOND;
    if (*rest != '.')
        return time;

    const char *digit = rest + 1;
    for (int64_t unit = SECOND / 10; unit && isdigit((uint8_t)*digit); unit /= 10)
        time += (*digit++ - '0') * unit;
    return time;
}

static int64_t midnight_before(int64_t time)
{
    struct tm local;

    localtime_r(&(time_t){time / SECOND}, &local);
    local.tm_hour = local.tm_min = local.tm_sec = 0;
    return mktime(&local) * SECOND;
}

/* -t and -tt give no date, so the first line is put at the last such time before the log was written. */
static int64_t read_time_of_day(struct line_parser *parser, const char *text)
{
    int64_t hours = strtol(text, NULL, 10) % 24;
    int64_t minutes = strtol(text + strlen("HH:"), NULL, 10) % 60;
    int64_t in_minute = read_seconds(text + strlen("HH:MM:")) % (61 * SECOND); /* It may be a leap second. */
    int64_t time = (hours * 60 + minutes) * 60 * SECOND + in_minute;

    if (!parser->midnight) {
        parser->midnight = midnight_before(parser->time);
        if (parser->midnight + time > parser->time + SECOND)
            parser->midnight -= DAY;
    } else if (parser->midnight + time < parser->time - DAY / 2) {
        parser->midnight += DAY;
    }
    return parser->midnight + time;
}

static int64_t read_timestamp(struct line_parser *parser, const char *timestamp)
{
    if (timestamp[strlen("HH")] == ':')
        return read_time_of_day(parser, timestamp);

    int64_t time = read_seconds(timestamp);
    return time < EARLIEST_DATE ? MIN(parser->time + time, MAX_TIME) : time;
}

/* Moves `parser->time` on to a new line. `timestamp` may be NULL. */
static void advance_clock(struct line_parser *parser, const char *timestamp)
{
    int64_t time = parser->time;

    if (timestamp) {
        time = read_timestamp(parser, timestamp);
        parser->timed = true;
        parser->precise |= timestamp[strspn(timestamp, DIGITS ":")] == '.';
    }
    parser->time = parser->started ? MAX(time, parser->time + ENTRY_SPACING) : time;
    parser->started = true;
}

/* Returns the duration that -T prints at the end of a call, or 0. */
static int64_t read_duration(const char *text)
{
    const char *mark = strrchr(text, '<');
    if (!mark || mark == text || mark[-1] != ' ' || !isdigit((uint8_t)mark[1]))
        return 0;
    return MIN(read_seconds(mark + 1), MAX_DURATION);
}

/* Joining the pieces of a call. */

static bool is_notice(const char *body)
{
    return *body == '+' || *body == '-';
}

/* Makes an entry from `start`, which came on an earlier line or is "", and `rest`. */
static struct log_entry join_entry(struct line_parser *parser, uint32_t tid, const char *start,
                                   const char *rest)
{
    parser->joined.size = 0;
    buf_puts(&parser->joined, start);
    buf_puts(&parser->joined, rest);
    char *text = buf_text(&parser->joined);

    /* A timestamp says when a call began, except on a resumed line, where it already says when it ended. */
    if (!*start && parser->precise)
        parser->time += read_duration(text);
    parser->time = MIN(parser->time, MAX_TIME);

    return (struct log_entry){
        .kind = is_notice(text) ? ENTRY_NOTICE : ENTRY_CALL,
        .tid = tid,
        .time = parser->time,
        .text = text,
    };
}

/*
 * Keeps the first half of an unfinished call, and returns the number of entries that it put in `entry`.
 * A close is reported at once, because another thread can get the same descriptor before close returns. An
 * empty first half then makes take_body() skip its resumption.
 */
static size_t suspend_call(struct line_parser *parser, uint32_t tid, const char *text,
                           struct log_entry *entry)
{
    char **first_half = (char **)&map_put(&parser->unfinished, KEY(tid))->value;

    if (starts_with(text, "close(")) {
        replace_string(first_half, xstrdup(""));
        *entry = join_entry(parser, tid, text, ") = 0 " ASSUMED_RESULT);
        return 1;
    }

    replace_string(first_half, xstrdup(text));
    int64_t *began = map_make(&parser->began, KEY(tid), sizeof(*began));
    *began = parser->time;
    return 0;
}

/*
 * Returns the first half of a resumed call, which the caller frees, or NULL. Lines have no tid while only one
 * process is traced, so either half can lack the tid that the other has.
 */
static char *take_unfinished(struct line_parser *parser, uint32_t tid)
{
    uint32_t no_tid = 0;
    char *start = map_remove(&parser->unfinished, KEY(tid)) ?: map_remove(&parser->unfinished, KEY(no_tid));

    if (!start && !tid && parser->unfinished.entries.count) {
        tid = *(uint32_t *)parser->unfinished.entries.at[0].key;
        start = map_remove(&parser->unfinished, KEY(tid));
    }
    return start;
}

/*
 * A thread that has ended will not resume its call. When another thread than the leader calls execve, it
 * takes over the leader's tid, and its call is resumed under that.
 */
static void update_unfinished(struct line_parser *parser, uint32_t tid, const char *notice)
{
    if (*notice == '+')
        free(map_remove(&parser->unfinished, KEY(tid)));

    const char *superseded = strstr(notice, "superseded by execve in pid ");
    if (!superseded)
        return;

    uint32_t old_tid = (uint32_t)strtoul(strpbrk(superseded, DIGITS) ?: "", NULL, 10);
    char *start = old_tid ? map_remove(&parser->unfinished, KEY(old_tid)) : NULL;
    if (start)
        map_put(&parser->unfinished, KEY(tid))->value = start;
}

/* Removes "<unfinished ...>" or a variant from the end of `text`. Returns false if there is none. */
static bool strip_unfinished_mark(char *text)
{
    char *mark = ends_with(text, " ...>") ? strrchr(text, '<') : NULL;
    if (!mark || mark == text)
        return false;
    if (!starts_with(mark - 1, UNFINISHED) && !starts_with(mark, "<pid changed") &&
        !starts_with(mark, "<detached"))
        return false;

    mark[-1] = '\0';
    return true;
}

/* Takes a line that begins an entry. Returns 1 if that completes `entry`, and otherwise 0. */
static size_t take_body(struct line_parser *parser, const struct line_parts *parts, struct log_entry *entry)
{
    uint32_t tid = parts->tid ?: parser->tid;
    const char *body = parts->body;
    bool resumed = *body == '<';

    advance_clock(parser, parts->timestamp);
    AUTO_FREE int64_t *suspended_at = map_remove(&parser->began, KEY(tid));
    int64_t began = resumed && suspended_at ? *suspended_at : parser->time;

    if (resumed) {
        /* There is no first half if the call began before the log did, or if it is a close. */
        AUTO_FREE char *start = take_unfinished(parser, tid);
        if (!start || !*start)
            return 0;
        *entry = join_entry(parser, tid, start, strchr(body, '>') + 1);
    } else {
        if (is_notice(body))
            update_unfinished(parser, tid, body);
        *entry = join_entry(parser, tid, "", body);
    }
    entry->began = began;
    if (entry->kind == ENTRY_NOTICE || syntax_find_end(entry->text, false))
        return 1;

    AUTO_FREE char *text = xstrdup(entry->text);
    if (strip_unfinished_mark(text))
        return suspend_call(parser, tid, text, entry);

    buf_puts(&parser->partial, text);
    parser->partial_tid = tid;
    return 0;
}

/* Takes a line that may be the rest of `parser->partial`. If it is not, it is output, and is skipped. */
static size_t continue_partial(struct line_parser *parser, char *line)
{
    bool unfinished = strip_unfinished_mark(line);
    if (!unfinished && !syntax_find_end(line, true))
        return 0;

    const char *start = buf_text(&parser->partial);
    parser->partial.size = 0;
    if (unfinished)
        return suspend_call(parser, parser->partial_tid, start, parser->entries);

    parser->entries[0] = join_entry(parser, parser->partial_tid, start, line);
    return 1;
}

/* Makes an entry of `parser->partial` as it is, since the next entry has begun and its rest never came. */
static struct log_entry abandon_partial(struct line_parser *parser)
{
    parser->abandoned.size = 0;
    buf_puts(&parser->abandoned, buf_text(&parser->partial));
    parser->partial.size = 0;

    char *text = buf_text(&parser->abandoned);
    return (struct log_entry){
        .kind = syntax_find_end(text, true) ? ENTRY_CALL : ENTRY_GARBLED,
        .tid = parser->partial_tid,
        .time = parser->time,
        .text = text,
    };
}

/* Returns the line as a string, without a carriage return or strace's "Process N attached" at its end. */
static char *clean_line(struct bytes bytes)
{
    bool has_return = bytes.size && bytes.data[bytes.size - 1] == '\r';
    char *line = xmemdup(bytes.data, has_return ? bytes.size - 1 : bytes.size);
    char *attached = ends_with(line, " attached") ? strstr(line, "strace: Process ") : NULL;

    /* A NUL in the program's output must not hide the rest of the line. */
    for (size_t i = 0; i + 1 < bytes.size; i++)
        if (!line[i])
            line[i] = ' ';

    if (attached)
        *attached = '\0';
    return line;
}

size_t line_parser_take(struct line_parser *parser, struct bytes bytes)
{
    AUTO_FREE char *line = clean_line(bytes);
    struct line_parts parts = split_prefix(line);
    bool begins = begins_entry(&parts);
    size_t count = 0;

    if (parser->partial.size) {
        if (!begins)
            return continue_partial(parser, line);
        parser->entries[count++] = abandon_partial(parser);
    } else if (is_stack_or_dump(line)) {
        return 0;
    }

    /* If the line has a tid and the call is found only further on, the prefix is in an unknown notation, and
     * the call would be attributed to the wrong thread. */
    struct line_parts embedded = parts;
    bool found = begins || find_embedded_entry(line, &embedded);
    bool garbled = found ? parts.tid && !embedded.tid : resembles_entry(&parts);

    if (garbled)
        parser->entries[count++] =
            (struct log_entry){.kind = ENTRY_GARBLED, .time = parser->time, .text = (char *)""};
    else if (found)
        count += take_body(parser, &embedded, &parser->entries[count]);
    return count;
}

void line_parser_cleanup(struct line_parser *parser)
{
    map_cleanup(&parser->unfinished);
    map_cleanup(&parser->began);
    buf_cleanup(&parser->partial);
    buf_cleanup(&parser->joined);
    buf_cleanup(&parser->abandoned);
}
