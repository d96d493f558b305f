/* Adds text diffs to the differences. It is apart from diff.c so that only its callers link libgit2. */
#include "evidence/pack/patches.h"
#include "judge/diff/diff.h"

static const struct patch_limits text_limits = {.file_lines = 40, .total_lines = 400};
static const struct patch_limits event_limits = {.file_lines = 2000, .total_lines = 20000};

/* An input is compared as each run found it, and a change as each run left it. */
static const struct pack_file *version_of(const struct packed_files *files,
                                          const struct difference_fields *difference)
{
    if (streq(difference->category, "input"))
        return map_get(&files->before, bytes_of(difference->name));
    if (streq(difference->category, "change"))
        return map_get(&files->after, bytes_of(difference->name));
    return NULL;
}

int diff_add_patches(const struct run_outline *before, const struct run_outline *after, bool for_text,
                     struct diff *diff)
{
    const struct packed_files *old = run_outline_files(before), *new = run_outline_files(after);
    AUTO(patch_requests) patch_requests requests = {0};
    if (!old->pack || !new->pack)
        return 0;

    AUTO_FREE size_t *indexes = xcalloc(diff->differences.count + 1, sizeof(*indexes));
    for (size_t i = 0; i < diff->differences.count; i++) {
        const struct difference_fields *difference = &diff->differences.at[i]->difference;
        struct patch_request request = {.category = difference->category,
                                        .name = difference->name,
                                        .before = {old->pack, version_of(old, difference)},
                                        .after = {new->pack, version_of(new, difference)}};

        if ((for_text && !diff_text_lists(diff, i)) ||
            !patch_is_possible(request.before.file, request.after.file))
            continue;
        indexes[requests.count] = i;
        vec_push(&requests, request);
    }
    if (patches_make(&requests, for_text ? text_limits : event_limits) < 0)
        return -1;

    while (diff->patches.count < diff->differences.count)
        vec_push(&diff->patches, NULL);
    for (size_t i = 0; i < requests.count; i++) {
        struct event *patch = TAKE(requests.at[i].patch);

        if (patch)
            patch->time = diff->differences.at[indexes[i]]->time;
        diff->patches.at[indexes[i]] = patch;
        diff->patches_left_out += !patch;
    }
    return 0;
}
