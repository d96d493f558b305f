/* Gathers the details, and decides which of a run's paths are temporary and which are the bookkeeping of
 * tools. */
#include "judge/diff/details.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/random_name.h"
#include "sys/cgroup.h"

/* An entry of Go's build cache is named by a SHA-256, and a suffix says whether it is an action or its data.
 */
#define GO_CACHE_NAME_LENGTH (64 + sizeof("-a") - 1)

void run_details_observe(struct run_details *details, const struct event *event)
{
    normalizer_observe(&details->normalizer, event);
    run_output_observe(&details->output, event);

    if (event->type == EVENT_INPUT && !map_get(&details->inputs, bytes_of(event->input.path)))
        map_put(&details->inputs, bytes_of(event->input.path))->value = event_clone(event);
    if (event->type == EVENT_FINGERPRINT)
        event_keep(
            (struct event **)&map_put(&details->fingerprints, bytes_of(event->fingerprint.path))->value,
            event);
}

/* cp also creates its copy exclusively. What mktemp makes is private, unless the program has changed that. */
static bool looks_like_mktemp(const struct path_node *node)
{
    struct event scanned;

    if (!node->file->exclusive || !path_looks_like_mktemp(node->name.path))
        return false;
    return name_looks_random(bytes_of(path_basename(node->name.path))) ||
           !path_node_scanned(node, RUN_PHASE_AFTER, &scanned) || !(scanned.file.mode & (S_IRWXG | S_IRWXO));
}

/* Whether the run created the path, and either removed it again or gave it a random name. */
static bool is_temporary(const struct path_node *node)
{
    return node->change && !node->only_requested && node->at_start == EXISTENCE_ABSENT &&
           (!node->file || looks_like_mktemp(node));
}

/* Unlike cp and tar, mkstemp(3) opens its new file for reading too. mkdtemp(3) makes a private directory. */
static bool has_drawn_name(const struct path_node *node)
{
    const struct event *made = node->change;

    if (!path_looks_like_mktemp(node->name.path))
        return false;
    if (made->type == EVENT_MKDIR)
        return made->mkdir.mode == S_IRWXU;
    return made->type == EVENT_OPEN && made->open.reading && strstr(made->open.flags, "O_EXCL");
}

void run_details_finish(struct run_details *details, const struct model *model)
{
    AUTO(set) struct map names = {0};

    path_node_each(node, &model->files)
        if (is_temporary(node))
            set_add(&names, bytes_of(path_basename(node->name.path)));

    /* A name is not temporary if a lasting file has it too, such as one that was built in a scratch directory
     * and moved out. */
    path_node_each(node, &model->files)
        if (names.entries.count && (node->file || node->original) && !is_temporary(node))
            map_remove(&names, bytes_of(path_basename(node->name.path)));

    map_each(entry, &names)
        normalizer_add_temporary(&details->normalizer, entry->key);
    path_node_each(node, &model->files)
        if (is_temporary(node) && has_drawn_name(node))
            normalizer_add_drawn(&details->normalizer, path_basename(node->name.path));
    path_node_each(node, &model->files)
        if (node->change && node->file && !is_temporary(node))
            normalizer_add_lasting(&details->normalizer, path_basename(node->name.path));
    normalizer_finish(&details->normalizer);
    run_output_finish(&details->output, &details->normalizer);
}

void run_details_cleanup(struct run_details *details)
{
    normalizer_cleanup(&details->normalizer);
    run_output_cleanup(&details->output);
    map_cleanup(&details->inputs);
    map_cleanup(&details->fingerprints);
}

char *run_details_name(const struct run_details *details, const char *path)
{
    struct buf name = {0};

    normalize_exactly(&details->normalizer, &name, path);
    if (starts_with(buf_text(&name), "./"))
        buf_drop(&name, strlen("./"));
    return buf_take(&name);
}

/* GOCACHE can be anywhere, so its entries are known by their names. */
static bool is_in_go_cache(const char *path)
{
    const char *name = path_basename(path);

    return strlen(name) == GO_CACHE_NAME_LENGTH && fnmatch("*/[0-9a-f][0-9a-f]/*-[ad]", path, 0) == 0;
}

bool is_bookkeeping(const struct run_details *details, const char *path)
{
    /* The marker is quick to find. The pattern must match from there on, and keeps a user's file that only
     * has a similar name from being set aside. */
    static const struct {
        const char *marker, *pattern;
    } places[] = {
        {"/__pycache__", "/__pycache__"},
        {"/__pycache__/", "*.pyc"},
        {"/__pycache__/", "*.pyc.[0-9]*"},
        {"/.pytest_cache", "/.pytest_cache"},
        {"/.pytest_cache/", "*"},
        {"/pytest-of-", "/pytest-of-*/pytest-[0-9]*"},
        {"/pytest-of-", "/pytest-of-*/pytest-current"},
        {"/pytest-of-", "/pytest-of-*/garbage-*"},
        {"/.npm/_cacache", "*"},
        {"/.npm/_update-notifier-last-checked", "*"},
        {"/_logs/", "/_logs/*-debug-[0-9].log"},
        {"/incremental/", "/incremental/*-?????????*/s-?????????*-*"},
        {"/.rustc_info.json", "/.rustc_info.json"},
        {"/Testing/Temporary/", "*"},
        {"/CMakeFiles/CMakeScratch", "*"},
        {"/autom4te.cache/requests", "/autom4te.cache/requests"},
        {"/.ninja_log", "/.ninja_log"},
        {"/.ninja_deps", "/.ninja_deps"},
        {"/.cache/go-build/", "*"},
        {"/.cache/ccache/", "/.cache/ccache/[0-9a-f]/*"},
        {"/.ccache/", "/.ccache/[0-9a-f]/*"},
        {"/go/telemetry/local/", "*"},
        {"/go/telemetry/upload/", "*.json"},
        {"/hsperfdata_", "/hsperfdata_*/[0-9]*"},
        {"/sys/fs/cgroup/", "*/" CGROUP_PREFIX "*"},
        {"/proc/sys/vm/overcommit_memory", "*"}, /* glibc reads it if a thread's heap happens to shrink */
    };

    /* The run may itself take place in one of those. */
    if (details->normalizer.directory)
        path = path_below(path, details->normalizer.directory) ?: path;

    for (size_t i = 0; i < LENGTH(places); i++) {
        const char *found = strstr(path, places[i].marker);
        if (found && fnmatch(places[i].pattern, found, 0) == 0)
            return true;
    }
    return is_in_go_cache(path) || fnmatch("/tmp/hsperfdata_*", path, FNM_PATHNAME) == 0 ||
           fnmatch("/tmp/pytest-of-*", path, FNM_PATHNAME) == 0;
}
