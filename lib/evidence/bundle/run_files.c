/* Reads each file as far as its `run` event. A pipe cannot be read again after that, so it is copied first.
 */
#include "evidence/bundle/run_files.h"

#include "base/error.h"
#include "base/file.h"
#include "evidence/bundle/input.h"

static bool can_be_read_twice(const char *path)
{
    struct stat status;

    /* A path that is missing or a directory is left to input_open(), which explains it. */
    return !streq(path, "-") &&
           (stat(path, &status) < 0 || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
}

/* Returns a path from which the operand's contents can be read twice, or NULL. The caller frees it. */
static char *lasting_path(struct sorted_files *sorted, const char *operand)
{
    if (can_be_read_twice(operand))
        return xstrdup(operand);

    AUTO(source) struct source *source = source_open(operand, NULL);
    int copy = source ? file_large_scratch() : -1;
    if (copy < 0)
        return NULL;
    vec_push(&sorted->copies, copy);

    for (struct bytes piece; source_next_piece(source, &piece);) {
        if (fd_write(copy, piece.data, piece.size) < 0) {
            error_set(errno, "cannot keep a copy of %s", operand);
            return NULL;
        }
    }
    if (source->problem) {
        error_set(0, "%s", source->problem);
        return NULL;
    }
    return xprintf("/proc/self/fd/%d", copy);
}

/* Returns 1 and fills in the identity of the run, 0 if the file starts no command, or -1. */
static int identify_run(char *path, struct run_files *run)
{
    AUTO(input) struct input *input = input_open(&(strings){.at = &path, .count = 1});
    if (!input)
        return -1;

    const struct event *event;
    int result;
    while ((result = input_next(input, &event)) > 0) {
        if (event->type == EVENT_RUN && !event->run.attached) {
            run->pid = event->pid;
            run->time = event->time;
            break;
        }
    }
    return result;
}

static void add_to_run(struct sorted_files *sorted, struct run_files identity, const char *path)
{
    vec_each(run, &sorted->runs) {
        if (run->pid == identity.pid && run->time == identity.time) {
            strings_add(&run->paths, path);
            return;
        }
    }
    strings_add(&identity.paths, path);
    vec_push(&sorted->runs, identity);
}

static const char *name_of(const char *operand)
{
    return streq(operand, "-") ? "standard input" : operand;
}

int sorted_files_init(struct sorted_files *sorted, const strings *operands)
{
    if (operands->count < 2) {
        const char *only = operands->count ? operands->at[0] : "-";

        add_to_run(sorted, (struct run_files){.name = name_of(only)}, only);
        return 0;
    }

    AUTO(strings) strings without_run = {0};
    const char *first_without_run = NULL;
    vec_each(operand, operands) {
        struct run_files identity = {.name = name_of(*operand)};
        AUTO_FREE char *path = lasting_path(sorted, *operand);
        if (!path)
            return -1;

        int found = identify_run(path, &identity);
        if (found < 0)
            return streq(path, *operand) ? -1 : fail_in("%s", identity.name);
        if (found) {
            add_to_run(sorted, identity, path);
        } else {
            strings_add(&without_run, path);
            first_without_run = first_without_run ?: identity.name;
        }
    }

    if (first_without_run && sorted->runs.count > 1)
        return fail("%s starts no command, so it is not known which of the %zu runs it belongs to; join the "
                    "files of each run with ks-bundle",
                    first_without_run, sorted->runs.count);
    if (!sorted->runs.count)
        vec_push(&sorted->runs, (struct run_files){.name = first_without_run});
    vec_each(path, &without_run)
        strings_add(&sorted->runs.at[0].paths, *path);
    return 0;
}

void sorted_files_cleanup(struct sorted_files *sorted)
{
    vec_each(run, &sorted->runs)
        strings_cleanup(&run->paths);
    vec_each(copy, &sorted->copies)
        fd_cleanup(copy);
    free(sorted->runs.at);
    free(sorted->copies.at);
}
