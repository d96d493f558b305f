#include "report/summary/run_patches.h"

#include "base/path.h"
#include "evidence/file_role.h"

/* From the most telling to the least. An edit says more than a whole new file does. */
enum change_rank {
    CHANGE_EDITED,
    CHANGE_CREATED,
    CHANGE_REMOVED,
    CHANGE_RANK_COUNT,
};

static const char *const change_names[CHANGE_RANK_COUNT] = {
    [CHANGE_EDITED] = "changed",
    [CHANGE_CREATED] = "created",
    [CHANGE_REMOVED] = "removed",
};

/* A file in a directory that the run has made has no entry from before. */
static const struct pack_file *original_of(const struct pack *pack, const struct pack_file *result)
{
    static const struct pack_file_fields no_fields = {.path = "", .omitted = ""};
    static const struct pack_file missing = {.fields = &no_fields, .kind = FILE_KIND_MISSING};

    return map_get(&pack->files, bytes_of(result->fields->path)) ?: &missing;
}

bool pack_has_changes(const struct pack *pack)
{
    map_each(entry, &pack->results)
        if (patch_is_possible(original_of(pack, entry->value), entry->value))
            return true;
    return false;
}

static enum change_rank rank_of(const struct patch_request *request)
{
    if (request->before.file->kind == FILE_KIND_MISSING)
        return CHANGE_CREATED;
    return request->after.file->kind == FILE_KIND_MISSING ? CHANGE_REMOVED : CHANGE_EDITED;
}

static bool is_in_project(const struct patch_request *request)
{
    return *request->name != '/';
}

static int by_interest(const void *left, const void *right)
{
    const struct patch_request *a = left, *b = right;

    return COMPARE(is_in_project(b), is_in_project(a)) ?: COMPARE(rank_of(a), rank_of(b))
                                                          ?: strcmp(a->name, b->name);
}

static bool is_kept_by_tools(const char *name)
{
    return starts_with(name, ".git/") || strstr(name, "/.git/") || strstr(name, "/.cache/") ||
           file_role_of(name) == ROLE_CACHE;
}

int report_data_add_patches(struct report_data *report, const struct pack *pack, struct patch_limits limits)
{
    AUTO(patch_requests) patch_requests requests = {0};

    map_each(entry, &pack->results) {
        struct patch_request request = {.name = path_shorten(entry->key, pack->start->pack.directory),
                                        .before = {pack, original_of(pack, entry->value)},
                                        .after = {pack, entry->value}};

        if (!patch_is_possible(request.before.file, request.after.file) || is_kept_by_tools(request.name))
            continue;
        request.category = change_names[rank_of(&request)];
        vec_push(&requests, request);
    }
    vec_sort(&requests, by_interest);
    if (patches_make(&requests, limits) < 0)
        return -1;

    /* The list of changes has the files that are empty or no text. */
    vec_each(request, &requests) {
        const struct patch_fields *patch = request->patch ? &request->patch->patch : NULL;

        if (!patch)
            report->patches_left_out++;
        else if (patch->text.size || (*patch->problem && !patch->binary))
            vec_push(&report->patches, TAKE(request->patch));
    }
    return 0;
}
