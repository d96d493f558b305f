#include "collect/record/strace/log_files.h"

#include <glob.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"

static int copy_aside(struct log_file *file)
{
    AUTO(source) struct source *source = source_open(file->path, NULL);
    if (!source || (file->copy = file_large_scratch()) < 0)
        return -1;
    for (struct bytes some; (some = source_peek(source, 1)).size; source_skip(source, some.size))
        if (fd_write(file->copy, some.data, some.size) < 0)
            return fail_errno("cannot spool %s", file->path);
    return 0;
}

static int add_file(const char *path, log_files *files)
{
    struct stat status = {0};
    int64_t tid = 0;
    bool regular = !streq(path, "-") && stat(path, &status) == 0 && S_ISREG(status.st_mode);
    const char *suffix = strrchr(path, '.');
    if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        return fail("%s is a device, not a log of strace", path);
    if (!suffix || parse_number(suffix + 1, &tid) < 0 || tid > INT32_MAX)
        tid = 0;
    vec_push(files, (struct log_file){.path = xstrdup(path),
                                      .tid = (uint32_t)tid,
                                      .copy = -1,
                                      .written = regular ? file_time(status.st_mtim) : host_now()});
    return regular ? 0 : copy_aside(&files->at[files->count - 1]);
}

static int add_prefixed(const char *prefix, log_files *files)
{
    AUTO(buf) struct buf pattern = {0};
    glob_t found = {0};
    for (const char *at = prefix; *at; at++)
        buf_printf(&pattern, *at == '/' ? "%c" : "\\%c", *at);
    buf_puts(&pattern, ".[0-9]*");
    int result = glob(buf_text(&pattern), 0, NULL, &found)
                     ? fail("%s: there is no such log, and none named %s.PID", prefix, prefix)
                     : 0;
    for (size_t i = 0; i < found.gl_pathc && result == 0; i++)
        result = add_file(found.gl_pathv[i], files);
    globfree(&found);
    return result;
}

int log_files_find(const strings *names, log_files *files)
{
    vec_each(name, names) {
        bool is_prefix = !streq(*name, "-") && !file_exists(*name) && errno == ENOENT;
        if ((is_prefix ? add_prefixed(*name, files) : add_file(*name, files)) < 0)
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
    log_cleanup(&file->log);
}

void log_files_cleanup(log_files *files)
{
    vec_each(file, files) {
        close_file(file);
        fd_cleanup(&file->copy);
        free(file->path);
    }
    free(files->at);
}

int log_file_open(struct log_file *file)
{
    close_file(file);
    struct source *raw = file->copy >= 0 ? source_of_file(file->copy) : source_open(file->path, NULL);
    file->source = raw ? source_decompress(raw) : NULL;
    file->log = (struct log){.tid = file->tid, .time = file->written};
    file->taken = file->count = 0;
    return file->source ? 0 : -1;
}

/* A last line without its newline may lack the end of its result, so it is left out. */
static int read_line(struct log_file *file)
{
    struct bytes held = source_peek(file->source, 1);
    const char *end;
    for (size_t searched = 0;
         !(end = held.size ? memchr(held.data + searched, '\n', held.size - searched) : NULL);) {
        searched = held.size;
        if (searched > LOG_LINE_LIMIT)
            return fail("%s has a line longer than %s; is it a log of strace?", file->path,
                        show_size(LOG_LINE_LIMIT).text);
        if ((held = source_peek(file->source, searched + 1)).size > searched)
            continue;
        if (!searched ||
            !bytes_equal((struct bytes){held.data + searched - MIN(searched, 4), MIN(searched, 4)},
                         bytes_of(" +++")))
            return 0;
        end = held.data + searched;
        break;
    }
    size_t size = (size_t)(end - held.data);
    file->count = log_take_line(&file->log, (struct bytes){held.data, size});
    file->taken = 0;
    source_skip(file->source, MIN(size + 1, held.size));
    return 1;
}

int log_file_peek(struct log_file *file, struct entry **entry)
{
    int result = file->source ? 1 : 0;
    while (result > 0 && file->taken == file->count)
        result = read_line(file);
    if (result > 0)
        *entry = &file->log.entries[file->taken];
    else
        close_file(file);
    return result;
}
