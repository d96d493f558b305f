#include "run/pipeline/logs.h"

#include <ctype.h>
#include <jansson.h>
#include <time.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "evidence/stream/stash.h"
#include "run/pipeline/follower.h"

#define LOG_LINE_LIMIT (64 * KIB)

struct written {
    uint64_t start, size;
    int64_t first, last;
};

/* The writes that the kernel saw to one file of the log's name, until it was truncated or renamed. */
struct generation {
    uint64_t inode;
    int64_t ended;
    VEC(struct written) writes;
};

struct log {
    const char *path;
    char *resolved;
    struct log_follower *follower;
    struct log_history history;
    VEC(struct generation) generations;
    uint64_t appended; /* the bytes of all those writes */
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

static void observe(struct log *log, const struct event *event)
{
    struct generation *current =
        log->generations.count ? &log->generations.at[log->generations.count - 1] : NULL;
    if (current && current->ended != INT64_MAX)
        current = NULL;

    bool truncates =
        (event->type == EVENT_OPEN && event->open.truncated && streq(event->open.path, log->resolved)) ||
        (event->type == EVENT_TRUNCATE && !event->truncate.size &&
         streq(event->truncate.path, log->resolved));
    bool renames = event->type == EVENT_RENAME && streq(event->rename.path, log->resolved);
    bool writes = event->type == EVENT_WRITE && event->write.bytes && streq(event->write.path, log->resolved);
    log->history.truncated |= truncates;
    if (current && (truncates || renames || (writes && event->write.inode != current->inode))) {
        current->ended = event->time;
        current = NULL;
    }
    if (!writes)
        return;

    if (!current) {
        vec_push(&log->generations, (struct generation){.inode = event->write.inode, .ended = INT64_MAX});
        vec_push(&log->history.inodes, event->write.inode);
        current = &log->generations.at[log->generations.count - 1];
    }
    vec_push(&current->writes, (struct written){
                                   .start = event->write.offset,
                                   .size = event->write.bytes,
                                   .first = event->time,
                                   .last = MAX(event->write.last, event->time),
                               });
    log->appended += event->write.bytes;
}

static int take(struct sink *sink, const struct event *event)
{
    struct logs *logs = CONTAINER_OF(sink, struct logs, sink);
    logs->began = event->type == EVENT_RUN ? event->time : logs->began;
    logs->ended = MAX(logs->ended, event->time);
    vec_each(log, &logs->files)
        observe(log, event);
    if (logs->preview)
        output_preview(logs->preview, event);
    return stash_sink(logs->stash)->take(stash_sink(logs->stash), event);
}

struct logs *logs_new(const strings *paths, struct output *preview)
{
    AUTO(logs) struct logs *logs = NEW(struct logs);
    logs->sink.take = take;
    logs->preview = preview;
    vec_each(path, paths) {
        struct log log = {.path = *path, .resolved = file_resolve(*path)};
        log.follower = log_follower_start(log.resolved);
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
        AUTO_FREE char *copy = xmemdup(text + at, size + zone);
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
static int64_t written_at(const struct generation *file, uint64_t offset, size_t *next)
{
    while (*next < file->writes.count && file->writes.at[*next].start + file->writes.at[*next].size <= offset)
        ++*next;
    const struct written *write = *next < file->writes.count ? &file->writes.at[*next] : NULL;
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
    struct event event = {.type = EVENT_LOG, .time = believed ? MAX(stated, logs->began) : written ?: previous,
                          .log = {.path = log->resolved, .level = level ?: json ? "" : find_level(text), .message = utf8_prefix(bytes_of(message ?: text), LOG_LINE_LIMIT),
                                  .record = utf8_prefix(bytes_of(json ? text : ""), LOG_LINE_LIMIT)}};
    vec_push(&logs->lines, (struct line){event_clone(&event), logs->lines.count});
    json_decref(json);
}

/* The generation in which a part was written: of those of its file, the first that had not ended when the
 * part was seen, or else the last. */
static const struct generation *find_generation(const struct log *log, const struct log_part *part)
{
    static const struct generation none;
    const struct generation *found = &none;
    vec_each(generation, &log->generations) {
        if (part->inode && generation->inode != part->inode)
            continue;
        found = generation;
        if (generation->ended >= part->seen)
            break;
    }
    return found;
}

static void add_lines(struct logs *logs, const struct log *log, struct log_part *part)
{
    const struct generation *generation = find_generation(log, part);
    char *text = buf_text(&part->text), *limit = text + part->text.size;
    size_t next_write = 0;
    for (char *line = text + (starts_with(text, "\xef\xbb\xbf") ? 3 : 0), *end; line < limit;
         line = end + 1) {
        /* A writer without O_APPEND leaves a hole where the file was truncated under it. */
        end = line;
        if (!*line)
            continue;

        end = memchr(line, '\n', (size_t)(limit - line)) ?: limit;
        *(end > line && end[-1] == '\r' ? end - 1 : end) = '\0';
        if (*line)
            add_line(logs, log, line,
                     written_at(generation, (uint64_t)(part->start + (line - text)), &next_write));
    }
}

static int read_log(struct logs *logs, const struct log *log)
{
    const log_parts *parts = log_follower_finish(log->follower, &log->history);
    uint64_t kept = 0;
    vec_each(part, parts) {
        kept += (*part)->text.size;
        add_lines(logs, log, *part);
    }

    if (log_follower_problem(log->follower))
        return fail("--log %s: %s", log->path, log_follower_problem(log->follower));
    if (kept < log->appended)
        return fail("--log %s: %s bytes were overwritten or removed before they could be read", log->path,
                    show_count(log->appended - kept).text);
    return 0;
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
        vec_each(generation, &log->generations)
            free(generation->writes.at);
        log_follower_free(log->follower);
        free(log->generations.at);
        free(log->history.inodes.at);
        free(log->resolved);
    }
    vec_each(line, &logs->lines)
        free(line->event);
    free(logs->files.at);
    free(logs->lines.at);
    stash_free(logs->stash);
    free(logs);
}
