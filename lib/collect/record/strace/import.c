/*
 * Imports the logs of one strace run. interpreter.c explains the backend as a whole.
 *
 * The logs are read twice. The first pass (struct log_summary) finds what must be known before the first
 * event: which process is the root, whether the lines have times, and whether a filter was used. The second
 * pass gives the entries to the interpreter. With -ff there is a file for each thread; each is opened when
 * its fork is seen, and the open ones are merged by time.
 */
#include "collect/record/strace/import.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"
#include "collect/record/strace/filter_check.h"
#include "collect/record/strace/handlers.h"
#include "collect/record/strace/log_files.h"

/* The timeline holds events for this long, or up to this much memory, so that I/O can be coalesced and forks
 * that are reported late can be sorted in. */
#define HOLD_TIME (100 * MILLISECOND)
#define BACKLOG_LIMIT (8 * MIB)

#define DEFAULT_ROOT_PID 1
#define UNKNOWN_UID UINT32_MAX /* 0 would say that the command ran as root */
#define REMEDY_NO_FILTER "give strace no -e trace=, -e status=, -z, -Z or -P"

static const char limits[] = "exact peaks of memory\0"
                             "the stack of a crash\0"
                             "a path or descriptor that another thread swaps during a call\0"
                             "links that are neither in the log nor on the importing host\0"
                             "single calls that a filter left out, and lines that the program forged";

/* Splits the entry's text in place. Returns `call`, or NULL if the entry is not a whole call. */
static const struct call_text *split_entry(const struct log_entry *entry, struct call_text *call)
{
    return entry->kind == ENTRY_CALL && syntax_split(entry->text, call) ? call : NULL;
}

/* The first pass. */

struct log_summary {
    struct map tids;     /* the set of those that have entries */
    struct map children; /* the set of tids that a fork returned */
    uint32_t own_tid;    /* that of the lines without one, if set_tid_address reveals it */
    bool timed, precise; /* as in struct line_parser, for any of the files */
    bool has_calls;
    struct filter_check filter_check;
};

static void log_summary_cleanup(struct log_summary *summary)
{
    map_cleanup(&summary->tids);
    map_cleanup(&summary->children);
}

static void summarize_entry(struct log_summary *summary, const struct log_entry *entry)
{
    struct call_text parts;
    const struct call_text *call = split_entry(entry, &parts);

    if (entry->tid)
        map_make(&summary->tids, KEY(entry->tid), 1);
    filter_check_scan(&summary->filter_check, entry, call);
    if (!call)
        return;

    summary->has_calls = true;
    uint32_t child = forked_child(call);
    if (child)
        map_make(&summary->children, KEY(child), 1);
    if (!entry->tid && !summary->own_tid && streq(call->name, "set_tid_address"))
        summary->own_tid = syntax_pid(call->result);
}

static int summarize_file(struct log_summary *summary, struct log_file *file)
{
    if (log_file_open(file) < 0)
        return -1;

    struct log_entry *entry;
    int result;
    while ((result = log_file_peek(file, &entry)) > 0)
        summarize_entry(summary, log_file_take(file));

    summary->timed |= file->parser.timed;
    summary->precise |= file->parser.precise;
    return result;
}

/* The root is the first task that no fork made. */
static uint32_t find_root(const struct log_summary *summary)
{
    map_each(entry, &summary->tids)
        if (!map_get(&summary->children, (struct bytes){entry->key, entry->size}))
            return *(const uint32_t *)entry->key;
    return summary->own_tid ?: DEFAULT_ROOT_PID;
}

/* What the first entries of the root say about the command. */
struct log_start {
    struct buf argv;
    struct buf directory; /* empty if the log does not say */
    int64_t time;
    bool attached; /* the log does not begin with execve */
};

static void log_start_cleanup(struct log_start *start)
{
    buf_cleanup(&start->argv);
    buf_cleanup(&start->directory);
}

/* Looks for the first working directory in a call. Returns whether to go on to the next call. */
static bool search_directory(const struct call_text *call, struct buf *directory)
{
    /* After these, a directory in the log need not be the one in which the command started. */
    if (strstr(call->name, "chdir") || forked_child(call))
        return false;

    bool deleted;
    if (starts_with(call->arguments[1], "AT_FDCWD"))
        syntax_annotation(call->arguments[1], directory, &deleted);
    else if (streq(call->name, "getcwd"))
        syntax_string(call->arguments[1], directory);
    return !directory->size;
}

static int read_log_start(struct log_file *file, struct log_start *start)
{
    if (log_file_open(file) < 0)
        return -1;

    struct log_entry *entry;
    int result;
    while ((result = log_file_peek(file, &entry)) > 0) {
        struct call_text parts;
        const struct call_text *call = split_entry(log_file_take(file), &parts);

        if (!start->time) {
            start->time = entry->time;
            if (!call || !streq(call->name, "execve"))
                start->attached = true;
            else if (!start->attached)
                read_exec_arguments(call, &start->argv);
        }
        if (call && !search_directory(call, &start->directory))
            return 0;
    }
    return result;
}

/* The second pass. */

struct import {
    log_files files;
    struct map unopened;            /* the files that the second pass has not reached yet, by tid */
    VEC(struct log_file *) reading; /* in the order in which they were opened */
    struct timeline *timeline;
    struct interpreter *interpreter;
    bool timed;   /* the entries' own times are good enough to order them */
    int64_t time; /* of the latest entry */
};

static void import_cleanup(struct import *import)
{
    log_files_cleanup(&import->files);
    map_clear(&import->unopened, NULL);
    free(import->reading.at);
    interpreter_free(import->interpreter);
    timeline_free(import->timeline);
}

/* Adds the file of `tid` to those being merged, if it has an unopened one. */
static int start_reading(struct import *import, uint32_t tid)
{
    struct log_file *file = map_remove(&import->unopened, KEY(tid));
    if (!file)
        return 0;

    vec_push(&import->reading, file);
    return log_file_open(file);
}

/*
 * Chooses the open file whose next entry is the earliest, or NULL, and drops the files that have ended.
 * Without times it chooses the newest file, as if a child ran to its end before its parent went on.
 */
static int choose_file(struct import *import, struct log_file **chosen)
{
    int64_t earliest = INT64_MAX;
    size_t kept = 0;

    *chosen = NULL;
    vec_each(file, &import->reading) {
        struct log_entry *entry;
        int result = log_file_peek(*file, &entry);
        if (result < 0)
            return -1;
        if (result == 0)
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

static int import_entry(struct import *import, struct log_entry *entry, struct sink *sink)
{
    import->time = MAX(import->timed ? entry->time : 0, import->time + ENTRY_SPACING);
    entry->time = import->time;

    /* The interpreter overwrites the text, so a fork has to be looked for in a copy. */
    AUTO_FREE char *copy = import->unopened.entries.count ? xstrdup(entry->text) : NULL;
    interpreter_take(import->interpreter, entry);

    struct call_text call;
    if (copy && syntax_split(copy, &call) && start_reading(import, forked_child(&call)) < 0)
        return -1;

    int64_t hold = timeline_backlog(import->timeline) < BACKLOG_LIMIT ? HOLD_TIME : 0;
    return timeline_release(import->timeline, import->time - hold, sink);
}

static int import_entries(struct import *import, struct sink *sink)
{
    for (;;) {
        struct log_file *file;
        if (choose_file(import, &file) < 0)
            return -1;

        if (file) {
            if (import_entry(import, log_file_take(file), sink) < 0)
                return -1;
        } else if (import->unopened.entries.count) {
            /* No fork in the other files leads to this one. */
            if (start_reading(import, *(uint32_t *)import->unopened.entries.at[0].key) < 0)
                return -1;
        } else {
            return 0;
        }
    }
}

/* Whatever descriptors 0 to 2 led to, they count as the command's input and output, as in a live run. */
static void add_standard_streams(struct interpreter *interpreter)
{
    static const char *const names[] = {"stdin", "stdout", "stderr"};
    struct tasks *tasks = &interpreter->tasks;
    struct task *root = tasks_find(tasks, interpreter->root);

    for (uint32_t fd = 0; fd < LENGTH(names); fd++) {
        struct description *description =
            tasks_describe(tasks, &(struct file_object){.path = names[fd], .kind = "pipe"});
        if (fd != STDIN_FILENO)
            description->stream = names[fd];
        fd_table_set(tasks, root->files, fd, description, false);
    }
}

/* Returns the command's first working directory, which the caller frees. */
static char *choose_directory(const struct import_options *options, struct log_start *start)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    const char *directory = buf_text(&start->directory);

    if (*directory != '/')
        directory = options->directory ?: ".";
    return path_absolute(here ? here : "/", directory);
}

/* Reports what the first pass has shown to be missing. */
static void report_incomplete_log(struct import *import, const struct log_summary *summary, bool attached)
{
    struct blind_spot spot = {.time = import->time, .affects = ASPECT_ALL};

    if (attached) {
        spot.reason = "the log does not begin with the start of a command";
        spot.remedy = "start the command under strace -f, without a filter";
    } else {
        spot.reason = filter_check_missing_calls(&summary->filter_check);
        spot.remedy = REMEDY_NO_FILTER;
    }
    if (spot.reason)
        sink_blind(timeline_sink(import->timeline), spot);
}

/* Makes the interpreter, emits the events that open a recording, and opens the root's file. */
static int begin_run(struct import *import, const struct import_options *options, struct log_summary *summary)
{
    uint32_t root = find_root(summary);
    struct log_file *first = map_get(&import->unopened, KEY(root)) ?: import->files.at;
    AUTO(log_start) struct log_start start = {0};
    if (!first || read_log_start(first, &start) < 0)
        return -1;

    AUTO_FREE char *directory = choose_directory(options, &start);
    struct tracker *tracker = tracker_new(import->timeline, &(struct tracker_options){.offline = true});
    import->time = start.time - ENTRY_SPACING;
    import->interpreter = interpreter_new(tracker, root, directory);
    import->interpreter->attached = start.attached;
    import->interpreter->filter_check = &summary->filter_check;
    add_standard_streams(import->interpreter);

    struct sink *sink = timeline_sink(import->timeline);
    struct event event = {.type = EVENT_RUN, .pid = root, .time = import->time};
    event.run = (struct run_fields){
        .argv = buf_bytes(&start.argv),
        .directory = directory,
        .uid = UNKNOWN_UID,
        .home = getenv("HOME"),
        .attached = start.attached,
    };
    sink_emit(sink, &event);
    sink_backend(sink, import->time, "record", STRACE_COVERS, "import",
                 (struct bytes){limits, sizeof(limits)});
    report_incomplete_log(import, summary, start.attached);

    return start_reading(import, first->tid);
}

/* Emits the events that close a recording. Returns whether the log ends before its processes do. */
static bool end_run(struct import *import, const struct log_summary *summary, int64_t began)
{
    struct interpreter *interpreter = import->interpreter;

    unsigned in_doubt = filter_check_hidden_sockets(&summary->filter_check);
    if (in_doubt)
        tracker_blind(interpreter->tracker, &(struct call){.time = import->time}, in_doubt, REMEDY_NO_FILTER,
                      "the log uses a descriptor that none of its calls made, which may be a socket");

    bool cut = !interpreter_finish(interpreter, import->time);
    int status = interpreter->root_status;
    struct event event = {.type = EVENT_END, .pid = interpreter->root, .time = import->time};
    event.end = (struct end_fields){
        .reason = cut ? "interrupted" : "finished",
        .status = WEXITSTATUS(status),
        .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
        .duration = import->time - began,
        .unfinished = !interpreter->root_ended,
        .untimed = !summary->precise,
        .unordered = !summary->precise && import->files.count > 1,
    };
    sink_emit(timeline_sink(import->timeline), &event);
    return cut;
}

int strace_import(const struct import_options *options, struct sink *sink, bool *cut)
{
    AUTO(import) struct import import = {.timeline = timeline_new()};
    AUTO(log_summary) struct log_summary summary = {0};
    if (log_files_find(&options->files, &import.files) < 0)
        return -1;

    vec_each(file, &import.files) {
        if (summarize_file(&summary, file) < 0)
            return -1;
        map_put(&import.unopened, KEY(file->tid))->value = file;
    }
    if (!summary.has_calls)
        return fail("%s has no system calls in it; is it a log of strace, made without -c?",
                    options->files.at[0]);

    /* Whole seconds are too coarse to merge several files by. */
    import.timed = summary.precise || (summary.timed && import.files.count == 1);
    if (begin_run(&import, options, &summary) < 0)
        return -1;

    int64_t began = import.time;
    if (import_entries(&import, sink) < 0)
        return -1;

    *cut = end_run(&import, &summary, began);
    return timeline_release(import.timeline, INT64_MAX, sink);
}
