#include "run/loop/ledger.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "base/units.h"

#define FILE_LIMIT (64 * MIB)

static int save(const char *path, struct bytes contents)
{
    AUTO(atomic_file) struct atomic_file *file = atomic_file_open(path);
    if (file && fd_write(file->fd, contents.data, contents.size) < 0)
        return fail_errno("cannot write %s", path);
    return file ? atomic_file_commit(file) : -1;
}

static int save_list(const struct ledger *ledger, const char *name, const strings *items)
{
    AUTO_FREE char *path = path_absolute(ledger->directory, name);
    AUTO(buf) struct buf list = {0};
    vec_each(item, items)
        buf_item(&list, *item);
    return save(path, buf_bytes(&list));
}

/* One that is not there is empty. */
static int load_list(const struct ledger *ledger, const char *name, strings *items)
{
    AUTO_FREE char *path = path_absolute(ledger->directory, name);
    AUTO(buf) struct buf list = {0};
    if (file_exists(path) && file_read(path, FILE_LIMIT, &list) < 0)
        return -1;
    buf_text(&list);
    list_each(item, buf_bytes(&list))
        strings_add(items, item);
    return 0;
}

/* The number of the iteration if the name is NUMBER-DIGEST and the suffix; otherwise 0. */
static size_t iteration_of(const char *name, const char *suffix)
{
    char *rest;
    size_t number = strtoul(name, &rest, 10);
    return *rest == '-' && strspn(rest + 1, "0123456789abcdef") == 12 && streq(rest + 13, suffix) ? number
                                                                                                  : 0;
}

static int load_result(struct ledger *ledger, const char *name)
{
    AUTO_FREE char *path = path_absolute(ledger->directory, name);
    json_error_t error;
    json_t *result = json_load_file(path, 0, &error);
    if (!result)
        return fail("%s: %s", path, error.text);
    json_array_append_new(ledger->results, result);
    return iteration_of(name, ".json") == json_array_size(ledger->results)
               ? 0
               : fail("%s: the result of an earlier iteration is missing", path);
}

/* A bundle without its result is of an iteration that was cut short, and will be made again. */
static int load_results(struct ledger *ledger)
{
    struct dirent **entries;
    int count = scandir(ledger->directory, &entries, NULL, versionsort), result = 0;
    if (count < 0)
        return fail_errno("cannot read %s", ledger->directory);
    for (int i = 0; i < count && result == 0; i++)
        result = iteration_of(entries[i]->d_name, ".json") ? load_result(ledger, entries[i]->d_name) : 0;
    for (int i = 0; i < count; i++) {
        if (result == 0 && iteration_of(entries[i]->d_name, ".ksb") == json_array_size(ledger->results) + 1)
            unlinkat(ledger->lock, entries[i]->d_name, 0);
        free(entries[i]);
    }
    free(entries);
    return result;
}

int ledger_open(struct ledger *ledger, const char *directory)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    ledger->results = json_array();
    if ((ledger->lock = file_lock_directory(directory)) < 0)
        return -1;
    if (!(ledger->directory = realpath(directory, NULL)))
        return fail_errno("%s", directory);
    if (here && path_below(here, ledger->directory))
        return fail("--dir %s holds the working directory; it is for the results, and the generator cannot "
                    "write there",
                    directory);
    return load_results(ledger) < 0 ? -1 : load_list(ledger, "code.list", &ledger->code);
}

int ledger_settle_claims(struct ledger *ledger, struct claim_set *set, bool *changed)
{
    AUTO_FREE char *path = path_absolute(ledger->directory, "claims");
    AUTO(claim_text) struct claim_text kept = {0};
    if (!file_exists(path))
        return save_list(ledger, "defines.list", &set->text.defines) < 0
                   ? -1
                   : save(path, buf_bytes(&set->text.text));
    if (file_read(path, FILE_LIMIT, &kept.text) < 0 || load_list(ledger, "defines.list", &kept.defines) < 0)
        return -1;
    *changed = !bytes_equal(buf_bytes(&kept.text), buf_bytes(&set->text.text)) ||
               kept.defines.count != set->text.defines.count;
    vec_each(define, &kept.defines)
        *changed |= !strings_contain(&set->text.defines, *define);
    claim_set_cleanup(set);
    *set = (struct claim_set){0};
    return claims_load(&(struct claim_options){0}, &kept, set);
}

/* File systems have clocks of their own, so the time is a file's. */
int ledger_begin(struct ledger *ledger, struct bytes prompt, int64_t *began)
{
    AUTO_FREE char *path =
        xprintf("%s/%03zu.prompt", ledger->directory, json_array_size(ledger->results) + 1);
    struct stat status;
    if (!file_exists(path) && save(path, prompt) < 0)
        return -1;
    if (stat(path, &status) < 0)
        return fail_errno("%s", path);
    *began = file_time(status.st_mtim);
    return 0;
}

int ledger_check_place(const struct ledger *ledger)
{
    AUTO_CLOSE int named = open(ledger->directory, O_PATH | O_CLOEXEC);
    if (fd_same_file(named, ledger->lock))
        return 0;
    AUTO_FREE char *actual = fd_path(ledger->lock);
    return fail("a step has moved the results to %s; do not trust what is in %s now",
                actual ?: "another place", ledger->directory);
}

char *ledger_path(const struct ledger *ledger, const char *digest, const char *suffix)
{
    return xprintf("%s/%03zu-%.12s%s", ledger->directory, json_array_size(ledger->results) + 1, digest,
                   suffix);
}

int ledger_add(struct ledger *ledger, const char *digest, json_t *result)
{
    AUTO_FREE char *path = ledger_path(ledger, digest, ".json");
    AUTO(buf) struct buf line = {0};
    json_line(&line, result);
    if (save_list(ledger, "code.list", &ledger->code) < 0 || save(path, buf_bytes(&line)) < 0)
        return -1;
    return json_array_append(ledger->results, result);
}

void ledger_cleanup(struct ledger *ledger)
{
    free(ledger->directory);
    fd_cleanup(&ledger->lock);
    json_decref(ledger->results);
    strings_cleanup(&ledger->code);
}
