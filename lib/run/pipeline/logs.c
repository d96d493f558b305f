/*
 * Gives each new line of a log a time, and merges the lines into the run's events.
 *
 * A line gets the time that it states, if that is plausible. Otherwise it gets the time at which the kernel
 * saw its bytes written, which is found from the offsets in the write events. Offsets start again when the
 * log is truncated or rotated, so the writes are grouped into generations.
 */
#include "run/pipeline/logs.h"

#include <ctype.h>
#include <jansson.h>
#include <time.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "evidence/stream/stash.h"
#include "run/pipeline/log_follower.h"

#define LOG_LINE_LIMIT (64 * KIB)

/* How far into a line its date and its level are looked for. */
#define DATE_SEARCH_LIMIT 40
#define LEVEL_SEARCH_LIMIT 60
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* One write event, which may stand for many calls between the times `first` and `last`. */
struct log_write {
    uint64_t start, size;
    int64_t first, last;
};

/* The writes that the kernel saw to one file of the log's name, until it was truncated or renamed. */
struct log_generation {
    uint64_t inode;
    int64_t ended;
    VEC(struct log_write) writes;
};

struct merged_log {
    const char *path;
    char *resolved;
    struct log_follower *follower;
    struct log_history history;
    VEC(struct log_generation) generations;
    uint64_t appended; /* the bytes of all those writes */
};

struct merged_line {
    struct event *event;
    size_t order;
};

struct logs {
    struct sink sink;
    struct stash *stash;
    struct output *preview;
    VEC(struct merged_log) files;
    VEC(struct merged_line) lines;
    int64_t began, ended;
};

static void observe(struct merged_log *log, const struct event *event)
{
    struct log_generation *current =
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
        vec_push(&log->generations, (struct log_generation){.inode = event->write.inode, .ended = INT64_MAX});
        vec_push(&log->history.inodes, event->write.inode);
        current = &log->generations.at[log->generations.count - 1];
    }
    vec_push(&current->writes, (struct log_write){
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
    if (event->type == EVENT_RUN)
        logs->began = event->time;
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
        struct merged_log log = {.path = *path, .resolved = file_resolve(*path)};
        log.follower = log_follower_start(log.resolved);
        vec_push(&logs->files, log);
    }

    logs->stash = stash_new();
    return logs->stash ? TAKE(logs) : NULL;
}

struct sink *logs_sink(struct logs *logs)
{
    return &logs->sink;
}

/* The length of the time zone at the start of `text`, or 0. */
static size_t zone_length(const char *text)
{
    if (*text == '+' || *text == '-')
        return 1 + strspn(text + 1, "0123456789:");
    return *text == 'Z' ? 1 : 0;
}

/* Returns a date near the start of `text`, or 0. Without a zone it is taken as local time. */
static int64_t find_date(const char *text)
{
    for (size_t at = 0; at < DATE_SEARCH_LIMIT && text[at]; at++) {
        size_t size = isdigit((uint8_t)text[at]) ? strspn(text + at, "0123456789-/") : 0;
        if (size != strlen("2026-01-02") || !text[at + size])
            continue;

        size += 1 + strspn(text + at + size + 1, "0123456789:.,");
        size_t zone = zone_length(text + at + size);
        AUTO_FREE char *copy = xmemdup(text + at, size + zone);
        int64_t date;
        struct tm local;

        copy[strlen("2026")] = copy[strlen("2026-01")] = '-';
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

/* A number may count seconds, milliseconds, microseconds or nanoseconds. Its magnitude tells which. */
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
        if (memmem(text, strnlen(text, LEVEL_SEARCH_LIMIT), levels[i], strlen(levels[i])))
            return levels[i];
    return "";
}

/* When the kernel saw the byte at `offset` written, or 0. Lines are asked for in order. */
static int64_t written_at(const struct log_generation *file, uint64_t offset, size_t *next)
{
    while (*next < file->writes.count && file->writes.at[*next].start + file->writes.at[*next].size <= offset)
        ++*next;
    const struct log_write *write = *next < file->writes.count ? &file->writes.at[*next] : NULL;
    if (!write || write->start > offset)
        return 0;
    return write->first + (int64_t)((double)(write->last - write->first) * (double)(offset - write->start) /
                                    (double)write->size);
}

/* Chooses between the time that a line states and the time at which it was written. Either may be 0. */
static int64_t line_time(const struct logs *logs, int64_t stated, int64_t written)
{
    bool within_run = stated >= logs->began - SECOND && stated <= logs->ended;
    bool write_is_finer = stated % SECOND == 0 && written >= stated && written - stated < SECOND;

    if (within_run && !write_is_finer)
        return MAX(stated, logs->began);
    if (written)
        return written;
    return logs->lines.count ? logs->lines.at[logs->lines.count - 1].event->time : logs->ended;
}

static void add_line(struct logs *logs, const struct merged_log *log, const char *text, int64_t written)
{
    static const char *const message_keys[] = {"message", "msg", "event", NULL};
    static const char *const level_keys[] = {"level", "severity", "levelname", NULL};
    static const char *const time_keys[] = {"time", "timestamp", "ts", "@timestamp", "asctime", NULL};

    json_auto_t *json = *text == '{' ? json_loads(text, 0, NULL) : NULL;
    const char *message = json_string_value(first_of(json, message_keys)) ?: text;
    const char *level = json ? json_string_value(first_of(json, level_keys)) : find_level(text);
    int64_t stated = json ? json_date(first_of(json, time_keys)) : find_date(text);

    struct event event = {.type = EVENT_LOG, .time = line_time(logs, stated, written)};
    event.log = (struct log_fields){
        .path = log->resolved,
        .level = level ?: "",
        .message = utf8_prefix(bytes_of(message), LOG_LINE_LIMIT),
        .record = utf8_prefix(bytes_of(json ? text : ""), LOG_LINE_LIMIT),
    };
    vec_push(&logs->lines, (struct merged_line){event_clone(&event), logs->lines.count});
}

/* The generation in which a part was written: of those of its file, the first that had not ended when the
 * part was seen, or else the last. */
static const struct log_generation *find_generation(const struct merged_log *log, const struct log_part *part)
{
    static const struct log_generation none;
    const struct log_generation *found = &none;
    vec_each(generation, &log->generations) {
        if (part->inode && generation->inode != part->inode)
            continue;
        found = generation;
        if (generation->ended >= part->seen)
            break;
    }
    return found;
}

static void add_lines(struct logs *logs, const struct merged_log *log, struct log_part *part)
{
    const struct log_generation *generation = find_generation(log, part);
    char *text = buf_text(&part->text), *limit = text + part->text.size;
    size_t next_write = 0;
    char *line = starts_with(text, BYTE_ORDER_MARK) ? text + strlen(BYTE_ORDER_MARK) : text;

    while (line < limit) {
        /* A writer without O_APPEND leaves a hole of NULs where the file was truncated under it. */
        if (!*line) {
            line++;
            continue;
        }

        char *end = memchr(line, '\n', (size_t)(limit - line)) ?: limit;
        *end = '\0';
        if (end > line && end[-1] == '\r')
            end[-1] = '\0';

        if (*line)
            add_line(logs, log, line,
                     written_at(generation, (uint64_t)(part->start + (line - text)), &next_write));
        line = end + 1;
    }
}

static int read_log(struct logs *logs, const struct merged_log *log)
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
    const struct merged_line *a = left, *b = right;
    return COMPARE(a->event->time, b->event->time) ?: COMPARE(a->order, b->order);
}

int logs_merge(struct logs *logs, struct sink *sink, void (*warn)(const char *message))
{
    vec_each(log, &logs->files)
        if (read_log(logs, log) < 0)
            warn(error_message());
    vec_sort(&logs->lines, by_time);

    for (size_t next = 0;;) {
        const struct event *event;
        int more = stash_next(logs->stash, &event);

        /* The lines before this event go first. After the last event, all that are left go. */
        for (; next < logs->lines.count && (more <= 0 || logs->lines.at[next].event->time < event->time);
             next++)
            if (sink->take(sink, logs->lines.at[next].event) < 0)
                return -1;

        if (more <= 0)
            return more;
        if (sink->take(sink, event) < 0)
            return -1;
    }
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
