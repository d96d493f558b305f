/*
 * Reading any blob decompresses a whole frame. So the blobs are chosen first, within a budget, and each pack
 * is then read in one pass.
 */
#include "evidence/pack/patches.h"

#include "base/error.h"
#include "base/text_diff.h"
#include "evidence/pack/contents.h"

/* ks-diff(1) states these. The lines of both versions count. */
#define FILE_SIZE_LIMIT (8 * MIB)
#define TOTAL_SIZE_LIMIT (64 * MIB)
#define FILE_LINE_LIMIT 400000
#define TOTAL_LINE_LIMIT 1000000
#define FILE_COUNT_LIMIT 1000
/* The last diff may pass the limit on all lines, since less than one small hunk would say nothing. */
#define SMALLEST_ROOM 9

struct patch_work {
    struct map contents; /* struct buf, by digest */
    struct patch_limits limits;
    size_t lines_compared, lines_given;
};

static bool is_file_or_missing(const struct pack_file *file)
{
    return file && (file->kind == FILE_KIND_FILE || file->kind == FILE_KIND_MISSING);
}

bool patch_is_possible(const struct pack_file *before, const struct pack_file *after)
{
    if (!is_file_or_missing(before) || !is_file_or_missing(after))
        return false;
    if (before->blob && after->blob)
        return !bytes_equal(before->fields->sha256, after->fields->sha256);
    return before->kind == FILE_KIND_FILE || after->kind == FILE_KIND_FILE;
}

static uint64_t size_of(const struct packed_version *version)
{
    return version->file->blob ? version->file->blob->size : 0;
}

/* What one pack withholds must not be shown from the other. Returns NULL if a patch can be tried. */
static const char *obstacle_to(const struct patch_request *request)
{
    const struct pack_file *files[] = {request->before.file, request->after.file};

    for (size_t i = 0; i < LENGTH(files); i++)
        if (files[i]->kind == FILE_KIND_FILE && !files[i]->blob)
            return pack_explain_omission(files[i]);
    if (MAX(size_of(&request->before), size_of(&request->after)) > FILE_SIZE_LIMIT)
        return "it is too large to compare";
    return NULL;
}

/* Returns how many of the requests fit the budget. */
static size_t count_affordable(const patch_requests *requests)
{
    size_t count = MIN(requests->count, FILE_COUNT_LIMIT);
    uint64_t size = 0;

    for (size_t i = 0; i < count; i++) {
        if (!obstacle_to(&requests->at[i]))
            size += size_of(&requests->at[i].before) + size_of(&requests->at[i].after);
        if (size > TOTAL_SIZE_LIMIT)
            return i;
    }
    return count;
}

static int keep_piece(void *context, const struct pack_blob *blob, uint64_t offset, struct bytes piece)
{
    struct patch_work *work = context;

    buf_add(map_get(&work->contents, digest_bytes(&blob->sha256)), piece.data, piece.size);
    return 0;
}

static void want_version(struct patch_work *work, const struct pack *pack,
                         const struct packed_version *version, pack_blob_list *wanted)
{
    const struct pack_blob *blob = version->file->blob;
    if (version->pack != pack || !blob || map_get(&work->contents, digest_bytes(&blob->sha256)))
        return;

    map_make(&work->contents, digest_bytes(&blob->sha256), sizeof(struct buf));
    vec_push(wanted, blob);
}

static int by_index(const void *left, const void *right)
{
    return COMPARE((*(const struct pack_blob *const *)left)->index,
                   (*(const struct pack_blob *const *)right)->index);
}

static int read_versions(struct patch_work *work, const struct pack *pack, const patch_requests *requests,
                         size_t count)
{
    pack_blob_list wanted = {0};

    for (size_t i = 0; i < count; i++) {
        if (obstacle_to(&requests->at[i]))
            continue;
        want_version(work, pack, &requests->at[i].before, &wanted);
        want_version(work, pack, &requests->at[i].after, &wanted);
    }
    vec_sort(&wanted, by_index);

    int result = wanted.count ? pack_read_blobs(pack, &wanted, keep_piece, work) : 0;
    free(wanted.at);
    return result;
}

static struct bytes contents_of(const struct patch_work *work, const struct packed_version *version)
{
    const struct buf *contents = map_get(&work->contents, version->file->fields->sha256);

    return contents && contents->size ? buf_bytes(contents) : bytes_of("");
}

static size_t count_lines(struct bytes text)
{
    size_t count = 0;

    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '\n';
    return count;
}

/* `fields` is left pointing into `diff`. */
static void compare_versions(struct patch_work *work, struct bytes before, struct bytes after,
                             struct unified_diff *diff, struct patch_fields *fields)
{
    if (memchr(before.data, '\0', before.size) || memchr(after.data, '\0', after.size)) {
        fields->binary = true;
        fields->problem = "it is not text";
        return;
    }

    size_t lines = count_lines(before) + count_lines(after);
    if (lines > FILE_LINE_LIMIT) {
        fields->problem = "it has too many lines to compare";
        return;
    }

    size_t left = work->limits.total_lines - work->lines_given;
    size_t room = MIN(work->limits.file_lines, MAX(left, SMALLEST_ROOM));
    if (text_diff_unified(before, after, room, diff) < 0)
        fields->problem = error_message();
    work->lines_compared += lines;
    work->lines_given += diff->lines;

    fields->text = buf_bytes(&diff->text);
    fields->added = diff->added;
    fields->removed = diff->removed;
    fields->more = diff->omitted;
    fields->shortened = diff->shortened;
}

static void make_patch(struct patch_work *work, struct patch_request *request)
{
    AUTO(unified_diff) struct unified_diff diff = {0};
    struct event event = {
        .type = EVENT_PATCH,
        .patch = {.category = request->category, .name = request->name, .problem = obstacle_to(request)},
    };

    if (!event.patch.problem)
        compare_versions(work, contents_of(work, &request->before), contents_of(work, &request->after), &diff,
                         &event.patch);
    request->patch = event_clone(&event);
}

static void free_contents(void *contents)
{
    buf_cleanup(contents);
    free(contents);
}

static void patch_work_cleanup(struct patch_work *work)
{
    map_clear(&work->contents, free_contents);
}

int patches_make(patch_requests *requests, struct patch_limits limits)
{
    AUTO(patch_work) struct patch_work work = {.limits = limits};
    size_t count = count_affordable(requests);
    if (!count)
        return 0;

    if (read_versions(&work, requests->at[0].before.pack, requests, count) < 0 ||
        read_versions(&work, requests->at[0].after.pack, requests, count) < 0)
        return -1;

    for (size_t i = 0; i < count; i++) {
        if (work.lines_given >= limits.total_lines || work.lines_compared >= TOTAL_LINE_LIMIT)
            break;
        make_patch(&work, &requests->at[i]);
    }
    return 0;
}

void patch_requests_cleanup(patch_requests *requests)
{
    vec_each(request, requests)
        free(request->patch);
    free(requests->at);
}
