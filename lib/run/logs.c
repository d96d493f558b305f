#include "run/logs.h"

#include <ctype.h>
#include <fcntl.h>
#include <jansson.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "stream/stash.h"

#define LOG_LIMIT (64 * MIB) /* of each file; past that, its end is taken */
#define LOG_LINE_LIMIT (64 * KIB)

struct written {
    uint64_t start, size;
    int64_t first, last;
};

struct log {
    const char *path;
    struct stat before;
    VEC(struct written) writes; /* to any file of its name, as the kernel saw them */
    char *resolved;
};

struct line {
    struct event *event;
    size_t order;
};

struct logs {
    struct sink sink;
    struct stash *stash;
    struct output *preview;
    VEC(struct log) files;
    VEC(struct line) lines;
    int64_t began, ended;
};

static int take(struct sink *sink, const struct event *event)
{
    struct logs *logs = CONTAINER_OF(sink, struct logs, sink);
    logs->began = event->type == EVENT_RUN ? event->time : logs->began;
    logs->ended = MAX(logs->ended, event->time);
    vec_each(log, &logs->files) {
        if (event->type == EVENT_OPEN && event->open.truncated && streq(event->open.path, log->resolved))
            log->before.st_size = (off_t)(log->writes.count = 0);
        if (event->type == EVENT_WRITE && event->write.bytes && streq(event->write.path, log->resolved))
            vec_push(&log->writes, (struct written){event->write.offset, event->write.bytes, event->time,
                                                    event->write.last ?: event->time});
    }
    if (logs->preview)
        output_preview(logs->preview, event);
    return stash_sink(logs->stash)->take(stash_sink(logs->stash), event);
}

struct logs *logs_new(const strings *paths, struct output *preview)
{
    CLEANUP(logs) struct logs *logs = NEW(struct logs);
    logs->sink.take = take;
    logs->preview = preview;
    vec_each(path, paths) {
        struct log log = {*path, .resolved = file_resolve(*path)};
        stat(*path, &log.before);
        vec_push(&logs->files, log);
    }
    return (logs->stash = stash_new()) ? TAKE(logs) : NULL;
}

struct sink *logs_sink(struct logs *logs)
{
    return &logs->sink;
}

/* A date near the start of some text; without a zone it is local time. 0 if there is none. */
static int64_t find_date(const char *text)
{
    for (size_t at = 0; at < 40 && text[at]; at++) {
        size_t size = isdigit((uint8_t)text[at]) ? strspn(text + at, "0123456789-/") : 0;
        if (size != strlen("2026-01-02") || !text[at + size])
            continue;
        size += 1 + strspn(text + at + size + 1, "0123456789:.,");
        size_t zone = text[at + size] == 'Z' ? 1
                      : text[at + size] == '+' || text[at + size] == '-'
                          ? 1 + strspn(text + at + size + 1, "0123456789:")
                          : 0;
        CLEANUP(heap) char *copy = xmemdup(text + at, size + zone);
        int64_t date;
        struct tm local;
        copy[4] = copy[7] = '-';
        if (parse_date(copy, &date) == 0)
            return date - (zone ? 0 : localtime_r(&(time_t){date / SECOND}, &local)->tm_gmtoff * SECOND);
    }
    return 0;
}

static json_t *first_of(json_t *object, const char *const *keys)
{
    while (*keys && !json_object_get(object, *keys))
        keys++;
    return *keys ? json_object_get(object, *keys) : NULL;
}

/* Seconds, or a thousandth, millionth or billionth of them: the size tells which. */
static int64_t json_date(json_t *value)
{
    double number = json_number_value(value);
    if (json_is_string(value))
        return find_date(json_string_value(value));
    while (number > 1e8 && number < 1e17)
        number *= 1000;
    return number >= 1e17 && number < 9e18 ? (int64_t)number : 0;
}

static const char *find_level(const char *text)
{
    static const char *const levels[] = {"CRITICAL", "FATAL", "ERROR", "WARN", "INFO", "DEBUG"};
    for (size_t i = 0; i < LENGTH(levels); i++)
        if (memmem(text, strnlen(text, 60), levels[i], strlen(levels[i])))
            return levels[i];
    return "";
}

/* When the kernel saw the byte at `offset` written, or 0. Lines are asked for in order. */
static int64_t written_at(const struct log *log, uint64_t offset, size_t *next)
{
    while (*next < log->writes.count && log->writes.at[*next].start + log->writes.at[*next].size <= offset)
        ++*next;
    const struct written *write = *next < log->writes.count ? &log->writes.at[*next] : NULL;
    if (!write || write->start > offset)
        return 0;
    return write->first + (int64_t)((double)(write->last - write->first) * (double)(offset - write->start) /
                                    (double)write->size);
}

static void add_line(struct logs *logs, const struct log *log, const char *text, int64_t written)
{
    json_t *json = *text == '{' ? json_loads(text, 0, NULL) : NULL;
    const char *message =
        json_string_value(first_of(json, (const char *[]){"message", "msg", "event", NULL}));
    const char *level =
        json_string_value(first_of(json, (const char *[]){"level", "severity", "levelname", NULL}));
    int64_t stated = json ? json_date(first_of(json, (const char *[]){"time", "timestamp", "ts", "@timestamp",
                                                                      "asctime", NULL}))
                          : find_date(text);
    /* A line's own time is believed if it lies within the run, unless it is in whole seconds and the write's
     * is finer. */
    bool believed = stated >= logs->began - SECOND && stated <= logs->ended &&
                    !(stated % SECOND == 0 && written - stated < SECOND && written >= stated);
    int64_t previous = logs->lines.count ? logs->lines.at[logs->lines.count - 1].event->time : logs->ended;
    struct event event = {EVENT_LOG, .time = believed ? MAX(stated, logs->began) : written ?: previous,
                          .log = {log->resolved, level ?: json ? "" : find_level(text), utf8_prefix(bytes_of(message ?: text), LOG_LINE_LIMIT),
                                  utf8_prefix(bytes_of(json ? text : ""), LOG_LINE_LIMIT)}};
    vec_push(&logs->lines, (struct line){event_clone(&event), logs->lines.count});
    json_decref(json);
}

/* The file is not followed if it has become a link: under sudo that could put any file in the user's bundle.
 */
static int read_log(struct logs *logs, const struct log *log)
{
    struct stat now;
    CLEANUP(heap) char *resolved = file_resolve(log->resolved);
    CLEANUP(fd) int fd = file_open_regular(log->resolved, &now);
    if (fd < 0 || !streq(resolved, log->resolved))
        return fail("--log %s: %s", log->path, fd < 0 ? strerror(errno) : "it has become a link");
    off_t start =
        now.st_ino == log->before.st_ino && now.st_size >= log->before.st_size ? log->before.st_size : 0;
    bool too_long = now.st_size - start > LOG_LIMIT;
    start = too_long ? now.st_size - LOG_LIMIT : start;
    CLEANUP(heap) char *text = xcalloc((size_t)(now.st_size - start) + 1, 1);
    ssize_t size = fd_read_at(fd, text, (size_t)(now.st_size - start), start);
    size_t next_write = 0;
    for (char *line = text + (starts_with(text, "\xef\xbb\xbf") ? 3 : 0), *end; line < text + size;
         line = end + 1) {
        end = memchr(line, '\n', (size_t)(text + size - line)) ?: text + size;
        *(end > line && end[-1] == '\r' ? end - 1 : end) = '\0';
        if (*line)
            add_line(logs, log, line, written_at(log, (uint64_t)(start + (line - text)), &next_write));
    }
    return too_long ? fail("--log %s: only its last %s are kept", log->path, show_size(LOG_LIMIT).text) : 0;
}

static int by_time(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    return COMPARE(a->event->time, b->event->time) ?: COMPARE(a->order, b->order);
}

int logs_merge(struct logs *logs, struct sink *sink, void (*warn)(const char *message))
{
    const struct event *event;
    size_t next = 0;
    int more;
    vec_each(log, &logs->files)
        if (read_log(logs, log) < 0)
            warn(error_message());
    vec_sort(&logs->lines, by_time);
    do {
        more = stash_next(logs->stash, &event);
        for (; next < logs->lines.count && (more <= 0 || logs->lines.at[next].event->time < event->time);
             next++)
            if (sink->take(sink, logs->lines.at[next].event) < 0)
                return -1;
    } while (more > 0 && (more = sink->take(sink, event) < 0 ? -1 : 1) > 0);
    return more;
}

void logs_free(struct logs *logs)
{
    if (!logs)
        return;
    vec_each(log, &logs->files) {
        free(log->writes.at);
        free(log->resolved);
    }
    vec_each(line, &logs->lines)
        free(line->event);
    free(logs->files.at);
    free(logs->lines.at);
    stash_free(logs->stash);
    free(logs);
}
