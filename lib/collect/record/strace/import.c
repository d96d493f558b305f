#include "collect/record/strace/import.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"
#include "collect/record/strace/interpreter.h"
#include "collect/record/strace/log_files.h"

/* Events wait this long, or in this much memory, for runs to be summed and for late forks. */
#define WINDOW (100 * MILLISECOND)
#define BACKLOG_LIMIT (8 * MIB)

#define UNFILTERED "give strace no -e trace=, -e status=, -z, -Z or -P"

static const char limits[] = "exact peaks of memory\0"
                             "the stack of a crash\0"
                             "a path or descriptor that another thread swaps during a call\0"
                             "links that are neither in the log nor on the importing host\0"
                             "single calls that a filter left out, and lines that the program forged";

/* What has to be known before the first event. */
struct survey {
    struct map children, heard; /* tids */
    bool timed, precise;
    uint32_t own_tid; /* as the first process's calls reveal it */
    struct omissions omissions;
    uint64_t calls;
};

static void survey_cleanup(struct survey *survey)
{
    map_cleanup(&survey->children);
    map_cleanup(&survey->heard);
}

static void survey_call(struct survey *survey, const struct entry *entry, const struct spelled_call *call)
{
    uint32_t child = spelled_child(call);
    survey->calls++;
    if (child)
        map_make(&survey->children, KEY(child), 1);
    if (!entry->tid && !survey->own_tid && streq(call->name, "set_tid_address"))
        survey->own_tid = syntax_pid(call->result);
}

static int survey_file(struct survey *survey, struct log_file *file)
{
    struct entry *entry;
    struct spelled_call call;
    int result = log_file_open(file);
    for (; result >= 0 && (result = log_file_peek(file, &entry)) > 0; file->taken++) {
        if (entry->tid)
            map_make(&survey->heard, KEY(entry->tid), 1);
        bool whole = entry->kind == ENTRY_CALL && syntax_split(entry->text, &call);
        if (whole)
            survey_call(survey, entry, &call);
        omissions_survey(&survey->omissions, entry, whole ? &call : NULL);
    }
    survey->timed |= file->log.timed;
    survey->precise |= file->log.precise;
    return result;
}

static uint32_t find_root(const struct survey *survey)
{
    map_each(entry, &survey->heard)
        if (!map_get(&survey->children, (struct bytes){entry->key, entry->size}))
            return *(const uint32_t *)entry->key;
    return survey->own_tid ?: 1;
}

/* The first entries of the first process say what was run, when, and with -y also where. */
struct opening {
    struct buf argv, directory;
    int64_t time;
    bool attached;
};

static void opening_cleanup(struct opening *opening)
{
    buf_cleanup(&opening->argv);
    buf_cleanup(&opening->directory);
}

static int read_opening(struct log_file *file, struct opening *opening)
{
    struct entry *entry;
    struct spelled_call call;
    bool deleted;
    int result = log_file_open(file);
    for (; result >= 0 && !opening->directory.size && (result = log_file_peek(file, &entry)) > 0;
         file->taken++) {
        bool first = !opening->time, whole = entry->kind == ENTRY_CALL && syntax_split(entry->text, &call);
        opening->time = opening->time ?: entry->time;
        opening->attached |= first && !(whole && streq(call.name, "execve"));
        if (first && !opening->attached)
            spelled_arguments(&call, &opening->argv);
        if (whole && (strstr(call.name, "chdir") || spelled_child(&call)))
            break;
        if (whole && starts_with(call.arguments[1], "AT_FDCWD"))
            syntax_note(call.arguments[1], &opening->directory, &deleted);
        else if (whole && streq(call.name, "getcwd"))
            syntax_string(call.arguments[1], &opening->directory);
    }
    return MIN(result, 0);
}

struct import {
    log_files files;
    struct map by_tid;              /* the files that have not been opened yet */
    VEC(struct log_file *) reading; /* in the order in which they were opened */
    struct timeline *timeline;
    struct follower *follower;
    bool timed;
    int64_t time;
};

static void import_cleanup(struct import *import)
{
    log_files_cleanup(&import->files);
    map_clear(&import->by_tid, NULL);
    free(import->reading.at);
    follower_free(import->follower);
    timeline_free(import->timeline);
}

static int begin_reading(struct import *import, uint32_t tid)
{
    struct log_file *file = map_remove(&import->by_tid, KEY(tid));
    if (file)
        vec_push(&import->reading, file);
    return file ? log_file_open(file) : 0;
}

/* The earliest. Without times, a child is taken to run to its end before its parent goes on. */
static int choose_file(struct import *import, struct log_file **chosen)
{
    struct entry *entry;
    size_t kept = 0;
    int64_t earliest = INT64_MAX;
    *chosen = NULL;
    vec_each(file, &import->reading) {
        int result = log_file_peek(*file, &entry);
        if (result < 0)
            return -1;
        if (!result)
            continue;
        if (!import->timed || entry->time <= earliest) {
            earliest = entry->time;
            *chosen = *file;
        }
        import->reading.at[kept++] = *file;
    }
    import->reading.count = kept;
    return 0;
}

static int follow_files(struct import *import, struct sink *sink)
{
    for (struct log_file *file;;) {
        if (choose_file(import, &file) < 0)
            return -1;
        if (!file && !import->by_tid.entries.count)
            return 0;
        if (!file) {
            if (begin_reading(import, *(uint32_t *)import->by_tid.entries.at[0].key) < 0)
                return -1;
            continue;
        }
        struct entry *entry = &file->log.entries[file->taken++];
        struct spelled_call call;
        AUTO_FREE char *copy = import->by_tid.entries.count ? xstrdup(entry->text) : NULL;
        entry->time = import->time = MAX(import->timed ? entry->time : 0, import->time + 2);
        follower_take(import->follower, entry);
        if ((copy && syntax_split(copy, &call) && begin_reading(import, spelled_child(&call)) < 0) ||
            timeline_release(import->timeline,
                             import->time - (timeline_backlog(import->timeline) < BACKLOG_LIMIT ? WINDOW : 0),
                             sink) < 0)
            return -1;
    }
}

/* Whatever these led to, they are the command's input and output, as they are when we run it. */
static void add_standard_streams(struct follower *follower)
{
    static const char *const names[] = {"stdin", "stdout", "stderr"};
    struct task *task = map_get(&follower->tasks.by_tid, KEY(follower->root));
    for (uint32_t fd = 0; fd < LENGTH(names); fd++) {
        struct description *stream =
            tasks_describe(&follower->tasks, &(struct file_object){.path = names[fd], .kind = "pipe"});
        stream->stream = fd ? names[fd] : NULL;
        table_set(&follower->tasks, task->files, fd, (struct descriptor){stream});
    }
}

static int begin(struct import *import, const struct import_options *options, struct survey *survey)
{
    AUTO(opening) struct opening opening = {0};
    AUTO_FREE char *here = getcwd(NULL, 0);
    uint32_t root = find_root(survey);
    struct log_file *first = map_get(&import->by_tid, KEY(root)) ?: import->files.at;
    struct sink *sink = timeline_sink(import->timeline);
    if (!first || read_opening(first, &opening) < 0)
        return -1;
    AUTO_FREE char *directory = path_absolute(here ? here : "/", *buf_text(&opening.directory) == '/' ? opening.directory.data : options->directory ?: ".");
    struct tracker *tracker = tracker_new(import->timeline, &(struct tracker_options){.offline = true});
    int64_t time = import->time = opening.time - 2;
    import->follower = follower_new(tracker, root, directory);
    import->follower->attached = opening.attached;
    import->follower->omissions = &survey->omissions;
    add_standard_streams(import->follower);
    /* Who it ran as is not known, so it is not said to be root. */
    sink_emit(sink, &(struct event){.type = EVENT_RUN,
                                    .pid = root,
                                    .time = time,
                                    .run = {.argv = buf_bytes(&opening.argv),
                                            .directory = directory,
                                            .uid = UINT32_MAX,
                                            .home = getenv("HOME"),
                                            .attached = opening.attached}});
    sink_backend(sink, time, "record", STRACE_COVERS, "import", (struct bytes){limits, sizeof(limits)});
    const char *missing = omissions_missing_calls(&survey->omissions);
    if (opening.attached)
        sink_blind(sink,
                   (struct blind_spot){.time = time,
                                       .affects = ASPECT_ALL,
                                       .reason = "the log does not begin with the start of a command",
                                       .remedy = "start the command under strace -f, without a filter"});
    else if (missing)
        sink_blind(sink, (struct blind_spot){
                             .time = time, .affects = ASPECT_ALL, .reason = missing, .remedy = UNFILTERED});
    return begin_reading(import, first->tid);
}

int strace_import(const struct import_options *options, struct sink *sink, bool *cut)
{
    AUTO(import) struct import import = {.timeline = timeline_new()};
    AUTO(survey) struct survey survey = {0};
    if (log_files_find(&options->files, &import.files) < 0)
        return -1;
    vec_each(file, &import.files) {
        if (survey_file(&survey, file) < 0)
            return -1;
        map_put(&import.by_tid, KEY(file->tid))->value = file;
    }
    if (!survey.calls)
        return fail("%s has no system calls in it; is it a log of strace, made without -c?",
                    options->files.at[0]);
    import.timed = survey.precise || (survey.timed && import.files.count == 1);
    if (begin(&import, options, &survey) < 0)
        return -1;
    int64_t began = import.time;
    if (follow_files(&import, sink) < 0)
        return -1;

    const struct follower *follower = import.follower;
    unsigned doubted = omissions_hidden_sockets(&survey.omissions);
    if (doubted)
        tracker_blind(follower->tracker, &(struct call){.time = import.time}, doubted, UNFILTERED,
                      "the log uses a descriptor that none of its calls made, which may be a socket");
    *cut = !follower_finish(import.follower, import.time);
    int status = follower->root_status;
    sink_emit(timeline_sink(import.timeline),
              &(struct event){.type = EVENT_END,
                              .pid = follower->root,
                              .time = import.time,
                              .end = {.reason = *cut ? "interrupted" : "finished",
                                      .status = WEXITSTATUS(status),
                                      .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                                      .duration = import.time - began,
                                      .survivors = 0,
                                      .unfinished = !follower->root_ended,
                                      .untimed = !survey.precise,
                                      .unordered = !survey.precise && import.files.count > 1}});
    return timeline_release(import.timeline, INT64_MAX, sink);
}
