/*
 * The files of a results directory:
 *
 *   claims, defines.list   the claims that the loop began with
 *   code.list              the files that the generator has written
 *   NNN.prompt             written when iteration NNN begins
 *   NNN-DIGEST.ksb         its bundle
 *   NNN-DIGEST.json        its result, which is written last
 */
#include "run/loop/results_dir.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "base/units.h"

#define FILE_LIMIT (64 * MIB)
#define DIGEST_PREFIX_SIZE 12 /* the digits of a digest that appear in a name */

static int save(const char *path, struct bytes contents)
{
    AUTO(atomic_file) struct atomic_file *file = atomic_file_open(path);
    if (!file)
        return -1;

    if (fd_write(file->fd, contents.data, contents.size) < 0)
        return fail_errno("cannot write %s", path);
    return atomic_file_commit(file);
}

static int save_list(const struct results_dir *results_dir, const char *name, const strings *items)
{
    AUTO_FREE char *path = path_absolute(results_dir->directory, name);
    AUTO(buf) struct buf list = {0};
    vec_each(item, items)
        buf_item(&list, *item);
    return save(path, buf_bytes(&list));
}

/* A file that does not exist is an empty list. */
static int load_list(const struct results_dir *results_dir, const char *name, strings *items)
{
    AUTO_FREE char *path = path_absolute(results_dir->directory, name);
    AUTO(buf) struct buf list = {0};
    if (file_exists(path) && file_read(path, FILE_LIMIT, &list) < 0)
        return -1;

    buf_text(&list); /* terminates the last item, even in a damaged file */
    list_each(item, buf_bytes(&list))
        strings_add(items, item);
    return 0;
}

/* The number of the iteration if the name is NUMBER-DIGEST and the suffix; otherwise 0. */
static size_t iteration_of(const char *name, const char *suffix)
{
    char *rest;
    size_t number = strtoul(name, &rest, 10);
    if (*rest != '-')
        return 0;

    const char *digest = rest + 1;
    if (strspn(digest, "0123456789abcdef") != DIGEST_PREFIX_SIZE ||
        !streq(digest + DIGEST_PREFIX_SIZE, suffix))
        return 0;
    return number;
}

static int load_result(struct results_dir *results_dir, const char *name)
{
    AUTO_FREE char *path = path_absolute(results_dir->directory, name);
    json_error_t error;
    json_t *result = json_load_file(path, 0, &error);
    if (!result)
        return fail("%s: %s", path, error.text);

    json_array_append_new(results_dir->results, result);
    if (iteration_of(name, ".json") != json_array_size(results_dir->results))
        return fail("%s: the result of an earlier iteration is missing", path);
    return 0;
}

static int load_results(struct results_dir *results_dir)
{
    struct dirent **entries;
    int count = scandir(results_dir->directory, &entries, NULL, versionsort), result = 0;
    if (count < 0)
        return fail_errno("cannot read %s", results_dir->directory);

    for (int i = 0; i < count && result == 0; i++)
        if (iteration_of(entries[i]->d_name, ".json"))
            result = load_result(results_dir, entries[i]->d_name);

    /* A bundle without a result belongs to an iteration that was cut short, and will be made again. */
    for (int i = 0; i < count; i++) {
        if (result == 0 &&
            iteration_of(entries[i]->d_name, ".ksb") == json_array_size(results_dir->results) + 1)
            unlinkat(results_dir->lock, entries[i]->d_name, 0);
        free(entries[i]);
    }
    free(entries);
    return result;
}

int results_dir_open(struct results_dir *results_dir, const char *directory)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    results_dir->results = json_array();
    results_dir->lock = file_lock_directory(directory);
    if (results_dir->lock < 0)
        return -1;

    results_dir->directory = realpath(directory, NULL);
    if (!results_dir->directory)
        return fail_errno("%s", directory);
    if (here && path_below(here, results_dir->directory))
        return fail("--dir %s holds the working directory; it is for the results, and the generator cannot "
                    "write there",
                    directory);

    if (load_results(results_dir) < 0)
        return -1;
    return load_list(results_dir, "code.list", &results_dir->code);
}

int results_dir_pin_claims(struct results_dir *results_dir, struct claim_set *set, bool *changed)
{
    AUTO_FREE char *path = path_absolute(results_dir->directory, "claims");
    AUTO(claim_text) struct claim_text kept = {0};

    if (!file_exists(path)) {
        if (save_list(results_dir, "defines.list", &set->text.defines) < 0)
            return -1;
        return save(path, buf_bytes(&set->text.text));
    }
    if (file_read(path, FILE_LIMIT, &kept.text) < 0 ||
        load_list(results_dir, "defines.list", &kept.defines) < 0)
        return -1;
    *changed = !bytes_equal(buf_bytes(&kept.text), buf_bytes(&set->text.text)) ||
               kept.defines.count != set->text.defines.count;
    vec_each(define, &kept.defines)
        *changed |= !strings_contain(&set->text.defines, *define);

    claim_set_cleanup(set);
    *set = (struct claim_set){0};
    return claims_load(&(struct claim_options){0}, &kept, set);
}

/* `*began` will be compared with file times, and file systems have clocks of their own, so it is one too. */
int results_dir_begin(struct results_dir *results_dir, struct bytes prompt, int64_t *began)
{
    AUTO_FREE char *path =
        xprintf("%s/%03zu.prompt", results_dir->directory, json_array_size(results_dir->results) + 1);
    struct stat status;
    if (!file_exists(path) && save(path, prompt) < 0)
        return -1;
    if (stat(path, &status) < 0)
        return fail_errno("%s", path);
    *began = file_time(status.st_mtim);
    return 0;
}

int results_dir_check_unmoved(const struct results_dir *results_dir)
{
    AUTO_CLOSE int named = open(results_dir->directory, O_PATH | O_CLOEXEC);
    if (fd_same_file(named, results_dir->lock))
        return 0;

    AUTO_FREE char *actual = fd_path(results_dir->lock);
    return fail("a step has moved the results to %s; do not trust what is in %s now",
                actual ?: "another place", results_dir->directory);
}

char *results_dir_path(const struct results_dir *results_dir, const char *digest, const char *suffix)
{
    return xprintf("%s/%03zu-%.*s%s", results_dir->directory, json_array_size(results_dir->results) + 1,
                   DIGEST_PREFIX_SIZE, digest, suffix);
}

int results_dir_add(struct results_dir *results_dir, const char *digest, json_t *result)
{
    AUTO_FREE char *path = results_dir_path(results_dir, digest, ".json");
    AUTO(buf) struct buf line = {0};
    json_line(&line, result);
    if (save_list(results_dir, "code.list", &results_dir->code) < 0 || save(path, buf_bytes(&line)) < 0)
        return -1;
    return json_array_append(results_dir->results, result);
}

void results_dir_cleanup(struct results_dir *results_dir)
{
    free(results_dir->directory);
    fd_cleanup(&results_dir->lock);
    json_decref(results_dir->results);
    strings_cleanup(&results_dir->code);
}
