/* Builds the indexes of a list of test files. */
#include "judge/work/test_list.h"

#include "base/path.h"

static void index_path(struct map *index, struct bytes key, const char *path)
{
    test_paths *paths = map_make(index, key, sizeof(*paths));
    vec_push(paths, path);
}

static const test_paths *look_up(const struct map *index, struct bytes key)
{
    static const test_paths none;
    return map_get(index, key) ?: &none;
}

/* The caller frees the result. */
static char *stem_key(struct bytes stem)
{
    char *key = xmemdup(stem.data, stem.size);

    for (char *dash = strchr(key, '-'); dash; dash = strchr(dash, '-'))
        *dash = '_';
    return key;
}

void test_list_add(struct test_list *list, const struct project_work *work, char *path)
{
    /* The files are counted, so one that the evidence names twice is added once. */
    vec_each(known, test_list_below(list, path)) {
        if (streq(*known, path)) {
            free(path);
            return;
        }
    }

    const struct project_edit *edit = work_edit(work, path);
    const struct file_version *version = lineage_version_at(&work->model->lineage, &work->model->files, path);
    const char *name = path_basename(path);
    AUTO_FREE char *stem = stem_key((struct bytes){name, strcspn(name, ".")});

    list->all_new = (list->all_new || !list->paths.count) && edit && edit->kind == EDIT_KIND_CREATED;
    vec_push(&list->paths, path);

    index_path(&list->by_place, bytes_of(path), path);
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        index_path(&list->by_place, (struct bytes){path, slash == path ? 1 : (size_t)(slash - path)}, path);
    index_path(&list->by_stem, bytes_of(stem), path);
    if (version)
        index_path(&list->by_version, KEY(version->index), path);
    if (edit && edit->twin)
        index_path(&list->by_version, KEY(edit->twin->index), path);
}

static void free_paths(void *value)
{
    free(((test_paths *)value)->at);
    free(value);
}

void test_list_free(struct test_list *list)
{
    if (!list)
        return;

    strings_cleanup(&list->paths);
    map_clear(&list->by_place, free_paths);
    map_clear(&list->by_stem, free_paths);
    map_clear(&list->by_version, free_paths);
    free(list);
}

const test_paths *test_list_below(const struct test_list *list, const char *path)
{
    return look_up(&list->by_place, bytes_of(path));
}

const test_paths *test_list_with_stem(const struct test_list *list, struct bytes stem)
{
    AUTO_FREE char *key = stem_key(stem);
    return look_up(&list->by_stem, bytes_of(key));
}

const test_paths *test_list_with_version(const struct test_list *list, const struct file_version *version)
{
    return look_up(&list->by_version, KEY(version->index));
}

const char *test_list_first_missing(struct test_list *list, const struct map *taken)
{
    for (; list && list->taken < list->paths.count; list->taken++)
        if (!set_has(taken, bytes_of(list->paths.at[list->taken])))
            return list->paths.at[list->taken];
    return NULL;
}
