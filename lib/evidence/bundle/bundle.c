/*
 * Reads a bundle in one pass, so that it can come from a pipe.
 *
 * A bundle is a tar archive: the manifest, its signature if it has one, and then the members that the
 * manifest lists. libarchive parses the tar format, reading from `source`. Each member is offered as the
 * source `contents`, which hashes the bytes as they pass. Its digest is compared with the manifest when the
 * caller moves on, so the caller learns that a member was changed only after reading it.
 */
#include "evidence/bundle/bundle.h"

#include <archive.h>
#include <archive_entry.h>

#include "base/error.h"

#define TAR_MAGIC_OFFSET 257
#define PADDING_LIMIT MIB

struct bundle {
    struct source *source; /* the decompressed archive */
    size_t lent; /* the bytes of `source` that libarchive has been given, and that are not skipped yet */
    struct archive *tar;
    struct buf manifest_text, signature;
    struct manifest manifest;
    bool *seen;   /* for each member of the manifest, whether the archive has had it */
    bool altered; /* see bundle_altered() */

    /* The member that is being read. */
    const struct member *current;
    struct source contents;
    struct bytes block; /* bytes from libarchive that `contents` has not pulled yet */
    struct hasher *hasher;
};

bool bundle_detect(struct source *source)
{
    return source_starts_with(source, TAR_MAGIC_OFFSET, "ustar");
}

static la_ssize_t on_tar_read(struct archive *tar, void *context, const void **data)
{
    struct bundle *bundle = context;
    source_skip(bundle->source, bundle->lent);
    struct bytes next = source_peek(bundle->source, 1);
    bundle->lent = next.size;
    *data = next.data;
    return (la_ssize_t)next.size;
}

/* Sets the error for a failure of libarchive or of the source, and decides whether it is more than a
 * truncation. */
static int fail_reading(struct bundle *bundle)
{
    const char *problem = bundle->source->problem;
    bundle->altered = problem ? strstr(problem, "corrupt") != NULL : !bundle->source->ended;
    if (!problem)
        problem = archive_error_string(bundle->tar);
    return fail("%s", problem ?: "the archive is cut short");
}

/* As fail(), for data that is present but wrong. */
#define fail_altered(bundle, ...) \
    ({ \
        (bundle)->altered = true; \
        fail(__VA_ARGS__); \
    })

static ssize_t pull_member(struct source *source, char *data, size_t size)
{
    struct bundle *bundle = CONTAINER_OF(source, struct bundle, contents);
    /* archive_read_data() is not used, because it discards what it has read when it meets a truncation. */
    while (!bundle->block.size) {
        la_int64_t offset;
        int result = archive_read_data_block(bundle->tar, (const void **)&bundle->block.data,
                                             &bundle->block.size, &offset);
        if (result != ARCHIVE_OK) {
            bundle->block.size = 0;
            return result == ARCHIVE_EOF ? 0 : fail_reading(bundle);
        }
    }

    size = MIN(size, bundle->block.size);
    memcpy(data, bundle->block.data, size);
    hasher_add(bundle->hasher, data, size);
    bundle->block = (struct bytes){bundle->block.data + size, bundle->block.size - size};
    return (ssize_t)size;
}

/* Moves to the next entry, which must be a regular file. Returns 1, 0 at the end of the archive, or -1. */
static int next_header(struct bundle *bundle, const char **name, uint64_t *size)
{
    struct archive_entry *entry;
    int result = archive_read_next_header(bundle->tar, &entry);
    if (result == ARCHIVE_EOF)
        return 0;
    if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
        return fail_reading(bundle);

    *name = archive_entry_pathname(entry) ?: "";
    *size = (uint64_t)archive_entry_size(entry);
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) ||
        archive_entry_sparse_count(entry))
        return fail_altered(bundle, "the member '%.200s' is not a regular file", *name);

    source_free(&bundle->contents);
    bundle->contents = (struct source){.pull = pull_member};
    hasher_finish(bundle->hasher); /* resets it */
    return 1;
}

static int read_whole_member(struct bundle *bundle, uint64_t size, struct buf *out)
{
    struct bytes all = source_peek(&bundle->contents, size + 1);
    buf_add(out, all.data, all.size);
    return bundle->contents.problem ? fail("%s", bundle->contents.problem) : 0;
}

static int read_manifest(struct bundle *bundle)
{
    if (archive_read_open(bundle->tar, bundle, NULL, on_tar_read, NULL) != ARCHIVE_OK)
        return fail_reading(bundle);

    const char *name;
    uint64_t size;
    int found = next_header(bundle, &name, &size);
    if (found < 0)
        return -1;
    if (!found || !streq(name, MANIFEST_NAME))
        return fail("this archive is not a bundle: it does not begin with " MANIFEST_NAME);

    if (size > MANIFEST_LIMIT)
        return fail(MANIFEST_NAME " is larger than the limit of %s", show_size(MANIFEST_LIMIT).text);
    if (read_whole_member(bundle, size, &bundle->manifest_text) < 0 ||
        manifest_parse(buf_bytes(&bundle->manifest_text), &bundle->manifest) < 0)
        return fail_in(MANIFEST_NAME);
    return 0;
}

struct bundle *bundle_open(struct source *source)
{
    AUTO(bundle) struct bundle *bundle = NEW(struct bundle);
    bundle->source = source;
    bundle->hasher = hasher_new();
    bundle->tar = archive_read_new();
    archive_read_support_format_tar(bundle->tar);
    if (read_manifest(bundle) < 0)
        return NULL;
    bundle->seen = xcalloc(bundle->manifest.members.count, sizeof(bool));
    return TAKE(bundle);
}

static int verify_current_member(struct bundle *bundle)
{
    const struct member *member = TAKE(bundle->current);
    if (!member)
        return 0;

    /* Hash whatever the caller did not read. */
    while (source_next_piece(&bundle->contents, &(struct bytes){0}))
        continue;
    if (bundle->contents.problem)
        return fail("%s is incomplete: %s", member->name, bundle->contents.problem);

    struct digest actual = hasher_finish(bundle->hasher);
    if (!bytes_equal(digest_bytes(&actual), digest_bytes(&member->sha256)))
        return fail_altered(bundle, "%s was changed: its SHA-256 is not the one in the manifest",
                            member->name);
    return 0;
}

static bool is_all_zeros(struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if (bytes.data[i])
            return false;
    return true;
}

/* Checks that only tar's padding follows the archive, and that no member was missing. */
static int check_end(struct bundle *bundle)
{
    uint64_t consumed_by_tar = (uint64_t)archive_filter_bytes(bundle->tar, 0);
    source_skip(bundle->source, MIN(bundle->lent, consumed_by_tar - bundle->source->offset));

    /* Reading to the very end also makes zstd verify its checksum. */
    struct bytes rest = source_peek(bundle->source, PADDING_LIMIT);
    if (rest.size >= PADDING_LIMIT || !is_all_zeros(rest))
        return fail_altered(bundle, "more data follows the end of the bundle");
    if (bundle->source->problem)
        return fail_reading(bundle);

    for (size_t i = 0; i < bundle->manifest.members.count; i++)
        if (!bundle->seen[i])
            return fail("the member %s is missing", bundle->manifest.members.at[i].name);
    return 0;
}

/* Finds an entry of the archive in the manifest, and makes it the current member. */
static int begin_member(struct bundle *bundle, const char *name, uint64_t size)
{
    for (size_t i = 0; i < bundle->manifest.members.count; i++) {
        const struct member *listed = &bundle->manifest.members.at[i];
        if (!streq(listed->name, name))
            continue;

        if (bundle->seen[i])
            return fail_altered(bundle, "the member %s appears twice", name);
        if (listed->size != size)
            return fail_altered(bundle, "the member %s does not have the size in the manifest", name);
        bundle->seen[i] = true;
        bundle->current = listed;
        return 0;
    }
    return fail_altered(bundle, "the member '%.200s' is not in the manifest", name);
}

int bundle_next(struct bundle *bundle, const struct member **member, struct source **contents)
{
    bool follows_manifest = !bundle->current;
    if (verify_current_member(bundle) < 0)
        return -1;

    const char *name;
    uint64_t size;
    int found = next_header(bundle, &name, &size);
    if (found > 0 && follows_manifest && streq(name, SIGNATURE_NAME) && size == SIGNATURE_SIZE) {
        if (read_whole_member(bundle, size, &bundle->signature) < 0)
            return -1;
        found = next_header(bundle, &name, &size);
    }
    if (found == 0)
        return check_end(bundle);
    if (found < 0 || begin_member(bundle, name, size) < 0)
        return -1;

    *member = bundle->current;
    *contents = &bundle->contents;
    return 1;
}

const struct manifest *bundle_manifest(const struct bundle *bundle)
{
    return &bundle->manifest;
}

bool bundle_altered(const struct bundle *bundle)
{
    return bundle->altered;
}

struct bytes bundle_manifest_text(const struct bundle *bundle)
{
    return buf_bytes(&bundle->manifest_text);
}

struct bytes bundle_signature(const struct bundle *bundle)
{
    return buf_bytes(&bundle->signature);
}

bool bundle_is_signed(const struct bundle *bundle)
{
    return bundle->signature.size > 0;
}

bool bundle_signed_by(const struct bundle *bundle, const struct key *key)
{
    return bundle_is_signed(bundle) &&
           key_verifies(key, buf_bytes(&bundle->manifest_text), buf_bytes(&bundle->signature));
}

void bundle_free(struct bundle *bundle)
{
    if (!bundle)
        return;
    archive_read_free(bundle->tar);
    source_free(&bundle->contents);
    hasher_free(bundle->hasher);
    manifest_cleanup(&bundle->manifest);
    buf_cleanup(&bundle->manifest_text);
    buf_cleanup(&bundle->signature);
    free(bundle->seen);
    free(bundle);
}
