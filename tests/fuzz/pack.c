/*
 * The index and the contents of a pack. The input is the index, then SEPARATOR, and then the contents: as
 * they are stored if they begin as zstd does, and otherwise the plain blobs. What loads must have the
 * properties that index.c promises, which are checked here in other ways.
 */
#include "tests/fuzz/fuzz.h"

#include <limits.h>
#include <zstd.h>

#include "evidence/pack/contents.h"
#include "tests/fuzz/checksums.h"

#define SEPARATOR "\fcontents\f"
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"
/* Each blob that is read alone costs a frame. */
#define LONE_BLOB_LIMIT 3

static void give_member(struct pack *pack, const char *name, struct bytes data)
{
    AUTO(source) struct source *source = source_of_bytes(data);

    CHECK(pack_take_member(pack, &(struct member){.name = (char *)name, .size = data.size}, source) == 0);
}

static void give_contents(struct pack *pack, struct bytes data)
{
    AUTO_FREE char *frame = xcalloc(ZSTD_compressBound(data.size), 1);

    if (data.size >= strlen(ZSTD_MAGIC) && memcmp(data.data, ZSTD_MAGIC, strlen(ZSTD_MAGIC)) != 0)
        data = (struct bytes){frame,
                              ZSTD_compress(frame, ZSTD_compressBound(data.size), data.data, data.size, 1)};
    give_member(pack, PACK_CONTENTS_NAME, data);
}

/* Walks down from the root as the maker of a root does, and returns how many files it has met. */
static size_t check_tree(const struct pack_file *file)
{
    const char *path = file->fields->path;
    size_t count = 1, length = streq(path, "/") ? 0 : strlen(path);

    CHECK(strlen(path) < PATH_MAX && (file->kind == FILE_KIND_DIRECTORY || !file->children.count));
    CHECK(!file->blob || (file->kind == FILE_KIND_FILE && file->blob->size == file->fields->size));
    CHECK(!file->same_as || (file->same_as->kind == FILE_KIND_FILE && file->same_as->blob == file->blob));
    vec_each(child, &file->children) {
        const char *whole = (*child)->fields->path;
        CHECK(strncmp(whole, path, length) == 0 && whole[length] == '/');

        const char *name = whole + length + 1;
        CHECK(*name && !strchr(name, '/') && !streq(name, ".") && !streq(name, ".."));
        count += check_tree(*child);
    }
    return count;
}

static void check_lookups(const struct pack *pack)
{
    map_each(entry, &pack->files) {
        const struct pack_file *file = entry->value;
        AUTO(buf) struct buf resolved = {0};
        const struct pack_file *found = pack_find(pack, entry->key, &resolved);

        CHECK(file->kind == FILE_KIND_LINK || found == file);
        CHECK(*buf_text(&resolved) == '/' && !strstr(resolved.data, "/../") &&
              !ends_with(resolved.data, "/.."));
        pack_find(pack, file->fields->target, NULL);
        pack_explain_omission(file);
    }
}

static int take_piece(void *context, const struct pack_blob *blob, uint64_t offset, struct bytes piece)
{
    uint64_t *taken = context;

    CHECK(piece.size && blob->offset + offset == *taken && offset + piece.size <= blob->size);
    *taken += piece.size;
    return 0;
}

static void check_contents(const struct pack *pack)
{
    uint64_t taken = 0;
    bool is_whole = pack_read_contents(pack, NULL, take_piece, &taken) == 0;

    CHECK(!is_whole || taken == pack->contents_size);
    for (size_t i = 0; i < MIN(pack->blobs.entries.count, LONE_BLOB_LIMIT); i++) {
        const struct pack_blob *blob = pack->blobs.entries.at[i].value;
        AUTO(buf) struct buf data = {0};
        bool was_read = pack_read_blob(pack, blob, &data) == 0;
        struct digest digest = digest_of(buf_bytes(&data));

        CHECK(was_read || !is_whole);
        CHECK(!was_read ||
              (data.size == blob->size && bytes_equal(digest_bytes(&digest), digest_bytes(&blob->sha256))));
    }
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    const char *separator = memmem(data, size, SEPARATOR, strlen(SEPARATOR));
    size_t index_size = separator ? (size_t)(separator - data) : size;
    size_t contents_at = separator ? index_size + strlen(SEPARATOR) : size;
    AUTO_FREE char *index = xmemdup(data, index_size);
    AUTO(pack) struct pack *pack = pack_new(true);

    repair_checksums(index, index_size);
    give_member(pack, PACK_INDEX_NAME, (struct bytes){index, index_size});
    give_contents(pack, (struct bytes){data + contents_at, size - contents_at});
    if (pack_check(pack) < 0)
        return 0;

    const struct pack_file *root = map_get(&pack->files, bytes_of("/"));
    CHECK(root && check_tree(root) == pack->files.entries.count);
    CHECK(pack->files_size <= PACK_SIZE_LIMIT && pack->contents_size <= PACK_SIZE_LIMIT);
    check_lookups(pack);
    check_contents(pack);
    return 0;
}
