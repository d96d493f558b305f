/* The file that the kernel writes when a process dumps core. No system call shows it. */
#include "collect/record/tracker/core_files.h"

#include <glob.h>

#include "base/file.h"
#include "base/rights.h"

static void add_literal(struct buf *pattern, char c)
{
    if (strchr("*?[\\", c))
        buf_char(pattern, '\\');
    buf_char(pattern, c);
}

static bool appends_pid(const char *core_pattern)
{
    AUTO(buf) struct buf setting = {0};
    return !strstr(core_pattern, "%p") && file_read("/proc/sys/kernel/core_uses_pid", KIB, &setting) == 0 &&
           *buf_text(&setting) != '0';
}

/* Turns the specifiers of core(5) into wildcards for glob(3). */
static char *make_glob(const char *core_pattern, const char *directory)
{
    struct buf pattern = {0};

    if (*core_pattern != '/') {
        for (; *directory; directory++)
            add_literal(&pattern, *directory);
        if (pattern.size > 1)
            buf_char(&pattern, '/');
    }
    for (const char *at = core_pattern; *at; at++) {
        bool escaped = *at == '%' && at[1];
        if (escaped)
            at++;

        if (escaped && *at != '%')
            buf_char(&pattern, '*');
        else
            add_literal(&pattern, *at);
    }
    if (appends_pid(core_pattern))
        buf_puts(&pattern, ".*");
    return buf_take(&pattern);
}

static void report_file(struct tracker *tracker, const struct call *call, const char *path, uint64_t size)
{
    struct event created = call_event(call, EVENT_OPEN);
    struct event written = call_event(call, EVENT_WRITE);

    created.open = (struct open_fields){
        .path = path,
        .flags = "O_WRONLY|O_CREAT",
        .kind = "file",
        .created = true,
        .registered = true,
    };
    written.write = (struct read_fields){
        .path = path,
        .bytes = size,
        .calls = 1,
        .call = "core dump",
        .kind = "file",
    };
    tracker_emit(tracker, &created);
    tracker_emit(tracker, &written);
}

/* Returns whether any file that was written during the recording matches. */
static bool report_matches(struct tracker *tracker, const struct call *call, const char *pattern)
{
    glob_t matches = {0};
    bool found = false;

    WITH_RIGHTS(RIGHTS_INVOKER);
    glob(pattern, GLOB_NOSORT, NULL, &matches);
    for (size_t i = 0; i < matches.gl_pathc; i++) {
        struct stat status;
        if (lstat(matches.gl_pathv[i], &status) < 0 ||
            file_time(status.st_mtim) < tracker->began - TIMESTAMP_GRANULARITY)
            continue;

        AUTO_FREE char *path = file_resolve(matches.gl_pathv[i]);
        int64_t *reported = map_make(&tracker->core_files, bytes_of(path), sizeof(*reported));
        if (*reported != file_time(status.st_mtim))
            report_file(tracker, call, path, (uint64_t)status.st_size);
        *reported = file_time(status.st_mtim);
        found = true;
    }
    globfree(&matches);
    return found;
}

void report_core_file(struct tracker *tracker, const struct call *call, const char *cwd)
{
    AUTO(buf) struct buf setting = {0};

    if (!tracker->offline && file_read("/proc/sys/kernel/core_pattern", 4 * KIB, &setting) == 0) {
        char *core_pattern = buf_text(&setting);
        core_pattern[strcspn(core_pattern, "\n")] = '\0';

        /* What a handler behind a pipe or a socket writes is the host's doing, as with the system log. */
        if (*core_pattern == '|' || *core_pattern == '@')
            return;

        AUTO_FREE char *pattern = make_glob(core_pattern, cwd ?: "");
        if ((cwd || *core_pattern == '/') && report_matches(tracker, call, pattern))
            return;
    }
    tracker_blind(tracker, call, ASPECT_CHANGES, "run it under ulimit -c 0",
                  "a process dumped core, and the file could not be found");
}
