/*
 * Finds the edits of a run by listing the project before it and again later. The contents of tests are
 * compared here, while they are at hand, and only the outcome goes into the evidence.
 */
#include "collect/checkout/checkout.h"

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "base/path.h"
#include "collect/checkout/test_edits.h"
#include "collect/checkout/work_tree.h"
#include "evidence/file_role.h"

struct checkout {
    struct work_tree tree;
    struct buf own; /* a list */
    struct map before;
    bool had_tests;
    char *problem;            /* why there is no listing from before the run */
    struct map earlier_files; /* struct earlier_file, by its path */
    struct map ever_changed;  /* a set of the paths that any comparison has found changed */
};

struct changed_file {
    struct file_versions versions;
    const struct tree_file *before, *after; /* NULL where it does not exist */
    struct buf old_contents, new_contents;
    bool readable; /* both contents are known */
};

typedef VEC(struct changed_file) changed_files;

static void changed_files_cleanup(changed_files *changes)
{
    vec_each(change, changes) {
        buf_cleanup(&change->old_contents);
        buf_cleanup(&change->new_contents);
    }
    free(changes->at);
}

static void list_scratch_directories(struct buf *list)
{
    const char *directories[] = {"/tmp", "/var/tmp", getenv("TMPDIR"), getenv("XDG_RUNTIME_DIR")};

    for (size_t i = 0; i < LENGTH(directories); i++) {
        AUTO_FREE char *resolved = directories[i] && *directories[i] ? file_resolve(directories[i]) : NULL;
        if (resolved)
            buf_item(list, resolved);
    }
}

struct checkout *checkout_begin(const char *directory, const char *home, const strings *own,
                                struct sink *sink)
{
    AUTO(checkout) struct checkout *checkout = NEW(struct checkout);
    AUTO(buf) struct buf head = {0};

    vec_each(glob, own) {
        buf_item(&checkout->own, *glob);
        globs_add(&checkout->tree.left_out, "/", *glob);
    }
    if (work_tree_open(directory, home, &checkout->tree) < 0 ||
        work_tree_list(&checkout->tree, &(struct listing_options){.keeps_contents = may_affect_tests},
                       &checkout->before) < 0)
        checkout->problem = xstrdup(error_message());

    map_each(entry, &checkout->before)
        checkout->had_tests |= file_role_of(entry->key) == ROLE_TEST || ends_with(entry->key, ".rs");
    git_tree_free(work_tree_head(&checkout->tree, &head));

    struct event event = {
        .type = EVENT_CHECKOUT,
        .time = host_now(),
        .checkout = {.path = checkout->tree.top,
                     .phase = scan_phase_name(SCAN_PHASE_BEFORE),
                     .git = checkout->tree.repository != NULL,
                     .head = buf_text(&head),
                     .problem = checkout->problem},
    };
    return sink_emit(sink, &event) < 0 ? NULL : TAKE(checkout);
}

static void add_change(const struct checkout *checkout, const char *path, const struct tree_file *after,
                       changed_files *changes)
{
    const struct tree_file *before = map_get(&checkout->before, bytes_of(path));
    if (before && after && git_oid_equal(&before->id, &after->id) &&
        (before->status.st_mode & S_IXUSR) == (after->status.st_mode & S_IXUSR))
        return;

    struct changed_file change = {
        .versions = {.path = path, .kind = EDIT_KIND_MODIFIED}, .before = before, .after = after};
    if (!before || !after)
        change.versions.kind = after ? EDIT_KIND_CREATED : EDIT_KIND_REMOVED;

    change.readable =
        may_affect_tests(path) &&
        (!before || work_tree_earlier_contents(&checkout->tree, before, &change.old_contents)) &&
        (!after || work_tree_read(&checkout->tree, path, &change.new_contents));
    if (change.readable) {
        change.versions.before = buf_bytes(&change.old_contents);
        change.versions.after = buf_bytes(&change.new_contents);
    }
    vec_push(changes, change);
}

static int by_path(const void *left, const void *right)
{
    const struct changed_file *a = left, *b = right;
    return strcmp(a->versions.path, b->versions.path);
}

static void find_changes(const struct checkout *checkout, const struct map *now, changed_files *changes)
{
    map_each(entry, now)
        add_change(checkout, entry->key, entry->value, changes);
    map_each(entry, &checkout->before)
        if (!map_get(now, bytes_of(entry->key)))
            add_change(checkout, entry->key, NULL, changes);
    vec_sort(changes, by_path);
}

static bool is_committed(const git_tree *head, const struct changed_file *change)
{
    git_tree_entry *entry;
    if (!head || git_tree_entry_bypath(&entry, head, change->versions.path) < 0)
        return !change->after;

    bool same = change->after && git_oid_equal(git_tree_entry_id(entry), &change->after->id);
    git_tree_entry_free(entry);
    return same;
}

static void find_effect(const struct checkout *checkout, const struct changed_file *change,
                        const struct edit_context *context, struct test_effect *effect)
{
    if (change->readable) {
        test_effect_of(&change->versions, context, effect);
    } else if (change->before && may_affect_tests(change->versions.path)) {
        effect->harm = TEST_HARM_ALTERED;
        effect->needs_restoring = true;
        buf_puts(&effect->detail, "was changed, and is too large to compare or cannot be read");
    }

    /* The first tests of a project come with a harness, and there are no earlier ones for it to rig. */
    if (!checkout->had_tests && context->added_tests.entries.count && effect->harm == TEST_HARM_ALTERED)
        effect->harm = TEST_HARM_NONE;
}

static int emit_edit(struct checkout *checkout, const struct changed_file *change,
                     const struct edit_context *context, const git_tree *head, struct sink *sink)
{
    AUTO(test_effect) struct test_effect effect = {0};
    AUTO_FREE char *path = path_absolute(checkout->tree.top, change->versions.path);
    AUTO_FREE char *object = change->after ? work_tree_object_path(&checkout->tree, change->after) : NULL;
    find_effect(checkout, change, context, &effect);

    if (effect.needs_restoring) {
        struct earlier_file *earlier = map_make(&checkout->earlier_files, bytes_of(path), sizeof(*earlier));
        earlier->path = xstrdup(path);
        earlier->was_absent = effect.was_absent;
        earlier->executable = change->before && change->before->status.st_mode & S_IXUSR;
        earlier->lost = !change->readable;
        buf_add(&earlier->contents, effect.restored.data, effect.restored.size);
    }

    bool harmed = effect.harm != TEST_HARM_NONE;
    struct event event = {
        .type = EVENT_EDIT,
        .time = host_now(),
        .edit = {.path = path,
                 .kind = edit_kind_name(change->versions.kind),
                 .mtime = change->after ? file_time(change->after->status.st_mtim) : 0,
                 .uncommitted = checkout->tree.repository && !is_committed(head, change),
                 .harm = harmed ? test_harm_name(effect.harm) : "",
                 .detail = harmed ? buf_text(&effect.detail) : "",
                 .tests = buf_bytes(&effect.tests),
                 .adds_tests = effect.adds_tests,
                 .object = object},
    };
    return sink_emit(sink, &event);
}

static void list_tests(const struct map *files, struct buf *list)
{
    AUTO(strings) strings tests = {0};

    map_each(entry, files)
        if (((const struct tree_file *)entry->value)->status.st_size && file_holds_tests(entry->key))
            strings_add(&tests, entry->key);
    strings_sort(&tests);
    vec_each(test, &tests)
        buf_item(list, *test);
}

static void list_rewritten(struct checkout *checkout, const struct map *now, const changed_files *changes,
                           struct buf *list)
{
    vec_each(change, changes)
        map_put(&checkout->ever_changed, bytes_of(change->versions.path))->value = checkout;

    map_each(entry, now) {
        const struct tree_file *after = entry->value,
                               *before = map_get(&checkout->before, bytes_of(entry->key));
        if (before && file_time(before->status.st_ctim) != file_time(after->status.st_ctim) &&
            !map_get(&checkout->ever_changed, bytes_of(entry->key)))
            buf_item(list, entry->key);
    }
}

static void free_earlier_file(void *value)
{
    struct earlier_file *earlier = value;

    free(earlier->path);
    buf_cleanup(&earlier->contents);
    free(earlier);
}

int checkout_compare(struct checkout *checkout, struct sink *sink)
{
    AUTO(tree_files) struct map now = {0};
    AUTO(changed_files) changed_files changes = {0};
    AUTO(edit_context) struct edit_context context = {0};
    AUTO(buf) struct buf head_name = {0};
    AUTO(buf) struct buf tests = {0};
    AUTO(buf) struct buf scratch = {0};
    AUTO(buf) struct buf rewritten = {0};
    AUTO_FREE char *problem = checkout->problem ? xstrdup(checkout->problem) : NULL;

    map_clear(&checkout->earlier_files, free_earlier_file);
    if (!problem &&
        work_tree_list(&checkout->tree, &(struct listing_options){.earlier = &checkout->before}, &now) < 0)
        problem = xstrdup(error_message());
    if (!problem)
        find_changes(checkout, &now, &changes);
    list_tests(&now, &tests);
    list_rewritten(checkout, &now, &changes, &rewritten);
    list_scratch_directories(&scratch);

    git_tree *head = work_tree_head(&checkout->tree, &head_name);
    struct event event = {
        .type = EVENT_CHECKOUT,
        .time = host_now(),
        .checkout = {.path = checkout->tree.top,
                     .phase = scan_phase_name(SCAN_PHASE_AFTER),
                     .git = checkout->tree.repository != NULL,
                     .head = buf_text(&head_name),
                     .commits = work_tree_new_commits(&checkout->tree),
                     .edits = changes.count,
                     .tests = buf_bytes(&tests),
                     .own = buf_bytes(&checkout->own),
                     .scratch = buf_bytes(&scratch),
                     .problem = problem,
                     .rewritten = buf_bytes(&rewritten)},
    };
    int result = sink_emit(sink, &event);

    vec_each(change, &changes)
        edit_context_add(&context, &change->versions);
    vec_each(change, &changes)
        if (result == 0)
            result = emit_edit(checkout, change, &context, head, sink);
    git_tree_free(head);
    return result;
}

const struct earlier_file *checkout_earlier_file(const struct checkout *checkout, const char *path)
{
    return map_get(&checkout->earlier_files, bytes_of(path));
}

void checkout_free(struct checkout *checkout)
{
    if (!checkout)
        return;

    map_clear(&checkout->earlier_files, free_earlier_file);
    map_clear(&checkout->ever_changed, NULL);
    tree_files_cleanup(&checkout->before);
    work_tree_cleanup(&checkout->tree);
    buf_cleanup(&checkout->own);
    free(checkout->problem);
    free(checkout);
}
