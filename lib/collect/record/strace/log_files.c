/* The files of an imported log. Each can be read several times, and may be compressed. */
#include "collect/record/strace/log_files.h"

#include <glob.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"

#define LINE_LIMIT (16 * MIB)

/* Copies the log to a scratch file, since an import reads it more than once. */
static int spool(struct log_file *file)
{
    AUTO(source) struct source *source = source_open(file->path, NULL);
    if (!source)
        return -1;

    file->spool_fd = file_large_scratch();
    if (file->spool_fd < 0)
        return -1;

    for (;;) {
        struct bytes chunk = source_peek(source, 1);
        if (!chunk.size)
            return 0;
        if (fd_write(file->spool_fd, chunk.data, chunk.size) < 0)
            return fail_errno("cannot spool %s", file->path);
        source_skip(source, chunk.size);
    }
}

/* Returns the tid in NAME.TID, or 0. */
static uint32_t tid_in_name(const char *path)
{
    const char *suffix = strrchr(path, '.');
    int64_t tid = 0;

    if (!suffix || parse_number(suffix + 1, &tid) < 0 || tid > INT32_MAX)
        return 0;
    return (uint32_t)tid;
}

static int add_file(const char *path, log_files *files)
{
    struct stat status = {0};
    bool regular = !streq(path, "-") && stat(path, &status) == 0 && S_ISREG(status.st_mode);
    if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        return fail("%s is a device, not a log of strace", path);

    struct log_file file = {
        .path = xstrdup(path),
        .tid = tid_in_name(path),
        .spool_fd = -1,
        .written = regular ? file_time(status.st_mtim) : host_now(),
    };
    vec_push(files, file);
    return regular ? 0 : spool(&files->at[files->count - 1]);
}

/* Adds every PREFIX.TID. */
static int add_prefixed(const char *prefix, log_files *files)
{
    AUTO(buf) struct buf pattern = {0};
    for (const char *at = prefix; *at; at++) {
        if (*at != '/')
            buf_char(&pattern, '\\');
        buf_char(&pattern, *at);
    }
    buf_puts(&pattern, ".[0-9]*");

    glob_t found = {0};
    int result = 0;
    if (glob(buf_text(&pattern), 0, NULL, &found) != 0)
        result = fail("%s: there is no such log, and none named %s.PID", prefix, prefix);
    for (size_t i = 0; i < found.gl_pathc && result == 0; i++)
        result = add_file(found.gl_pathv[i], files);

    globfree(&found);
    return result;
}

int log_files_find(const strings *names, log_files *files)
{
    vec_each(name, names) {
        bool is_prefix = !streq(*name, "-") && !file_exists(*name) && errno == ENOENT;
        int result = is_prefix ? add_prefixed(*name, files) : add_file(*name, files);
        if (result < 0)
            return -1;
    }

    vec_each(file, files)
        if (files->count > 1 && !file->tid)
            return fail("%s: several logs must be those of one strace -ff, named NAME.PID", file->path);
    return 0;
}

static void close_file(struct log_file *file)
{
    source_free(TAKE(file->source));
    line_parser_cleanup(&file->parser);
}

void log_files_cleanup(log_files *files)
{
    vec_each(file, files) {
        close_file(file);
        fd_cleanup(&file->spool_fd);
        free(file->path);
    }
    free(files->at);
}

int log_file_open(struct log_file *file)
{
    close_file(file);

    struct source *raw = file->spool_fd >= 0 ? source_of_file(file->spool_fd) : source_open(file->path, NULL);
    file->source = raw ? source_decompress(raw) : NULL;
    file->parser = (struct line_parser){.tid = file->tid, .time = file->written};
    file->taken = file->count = 0;
    return file->source ? 0 : -1;
}

/* Sets `line` to the next line with its newline or, if there is none, to the rest of the file. */
static int peek_line(struct log_file *file, struct bytes *line)
{
    for (size_t searched = 0;; searched = line->size) {
        if (searched > LINE_LIMIT)
            return fail("%s has a line longer than %s; is it a log of strace?", file->path,
                        show_size(LINE_LIMIT).text);

        *line = source_peek(file->source, searched + 1);
        if (line->size <= searched)
            return 0;

        const char *newline = memchr(line->data + searched, '\n', line->size - searched);
        if (newline) {
            line->size = (size_t)(newline - line->data) + 1;
            return 0;
        }
    }
}

static bool bytes_end_with(struct bytes bytes, const char *suffix)
{
    size_t length = strlen(suffix);
    return bytes.size >= length && memcmp(bytes.data + bytes.size - length, suffix, length) == 0;
}

/* Gives the parser one line. Returns 1, or 0 at the end of the file, or -1. */
static int read_line(struct log_file *file)
{
    struct bytes line;
    if (peek_line(file, &line) < 0)
        return -1;

    /* A last line without its newline may lack the end of its result, so it is left out. Only the notice of
     * an exit shows that it is whole. */
    size_t consumed = line.size;
    if (bytes_end_with(line, "\n"))
        line.size--;
    else if (!bytes_end_with(line, " +++"))
        return 0;

    file->count = line_parser_take(&file->parser, line);
    file->taken = 0;
    source_skip(file->source, consumed);
    return 1;
}

int log_file_peek(struct log_file *file, struct log_entry **entry)
{
    int result = file->source ? 1 : 0;
    while (result > 0 && file->taken == file->count)
        result = read_line(file);

    if (result > 0)
        *entry = &file->parser.entries[file->taken];
    else
        close_file(file);
    return result;
}

struct log_entry *log_file_take(struct log_file *file)
{
    return &file->parser.entries[file->taken++];
}
