/* Takes a pack out of a bundle, and looks up paths in it. */
#include "evidence/pack/pack.h"

#include <limits.h>
#include <zlib.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"

/* As in the kernel. */
#define LINK_LIMIT 40
/* Data that does not compress grows by less than this share. */
#define COMPRESSION_OVERHEAD_DIVISOR 64

struct pack *pack_new(bool keeps_contents)
{
    struct pack *pack = NEW(struct pack);

    pack->contents = -1;
    pack->input = -1;
    pack->keeps_contents = keeps_contents;
    return pack;
}

bool pack_has_member(const char *name)
{
    return path_below(name, PACK_DIRECTORY) != NULL;
}

static int keep_member(const struct member *member, struct source *contents, uint64_t limit, int *fd)
{
    if (member->size > limit)
        return fail("it is larger than the limit of %s", show_size(limit).text);

    *fd = file_large_scratch();
    if (*fd < 0)
        return -1;
    for (struct bytes piece; source_next_piece(contents, &piece);)
        if (fd_write(*fd, piece.data, piece.size) < 0)
            return fail_errno("cannot keep a copy of it in $TMPDIR or /var/tmp");
    return 0;
}

static int take_member(struct pack *pack, const struct member *member, struct source *contents)
{
    bool is_index = streq(member->name, PACK_INDEX_NAME);
    bool is_contents = streq(member->name, PACK_CONTENTS_NAME);
    bool is_input = streq(member->name, PACK_INPUT_NAME);

    if ((is_index && pack->start) || (is_contents && pack->has_contents) || (is_input && pack->input >= 0))
        return fail("the evidence has more than one pack");
    pack->has_contents |= is_contents;

    if (is_index)
        return pack_read_index(pack, contents);
    if (is_contents && pack->keeps_contents)
        return keep_member(member, contents, PACK_SIZE_LIMIT + PACK_SIZE_LIMIT / COMPRESSION_OVERHEAD_DIVISOR,
                           &pack->contents);
    if (is_input && pack->keeps_contents)
        return keep_member(member, contents, PACK_FILE_SIZE_LIMIT, &pack->input);
    return 0;
}

int pack_take_member(void *context, const struct member *member, struct source *contents)
{
    struct pack *pack = context;

    if (!pack->problem && take_member(pack, member, contents) < 0)
        pack->problem = xprintf("%s: %s", member->name, error_message());
    return 0;
}

bool pack_is_present(const struct pack *pack)
{
    return pack->start || pack->has_contents || pack->problem;
}

int pack_check(const struct pack *pack)
{
    if (pack->problem)
        return fail("%s", pack->problem);
    if (!pack_is_present(pack))
        return fail("it has no contents of files; ks-run --pack keeps them, and ks-redact removes them");
    if (!pack->start || !pack->has_contents)
        return fail("its member %s is missing", pack->start ? PACK_CONTENTS_NAME : PACK_INDEX_NAME);
    return 0;
}

static void free_file(void *value)
{
    struct pack_file *file = value;

    free(file->event);
    free(file->children.at);
    free(file);
}

static void free_readings(void *value)
{
    struct pack_readings *readings = value;

    vec_each(data, &readings->data)
        free((char *)data->data);
    free(readings->data.at);
    free(readings->moments.at);
    free(readings);
}

static void free_thread_list(void *value)
{
    pack_threads *list = value;

    free(list->at);
    free(list);
}

void pack_free(struct pack *pack)
{
    if (!pack)
        return;

    vec_each(thread, &pack->threads) {
        map_clear(&(*thread)->readings, free_readings);
        free((*thread)->processes.at);
        free((*thread)->siblings.at);
        free(*thread);
    }
    free(pack->threads.at);
    map_clear(&pack->programs, free_thread_list);
    map_clear(&pack->files, free_file);
    map_clear(&pack->results, free_file);
    map_cleanup(&pack->blobs);
    events_cleanup(&pack->limits);
    events_cleanup(&pack->gaps);
    fd_cleanup(&pack->contents);
    fd_cleanup(&pack->input);
    free(pack->start);
    free(pack->process);
    free(pack->problem);
    free(pack);
}

const struct pack_file *pack_entry(const struct pack *pack, enum pack_phase phase, struct bytes path)
{
    const struct pack_file *result = phase == PACK_AFTER ? map_get(&pack->results, path) : NULL;

    return result ?: map_get(&pack->files, path);
}

static void resolve(const struct pack *pack, enum pack_phase phase, const char *rest, struct buf *path,
                    unsigned *links)
{
    if (*rest == '/')
        path->size = 0;

    for (struct bytes name; path_next(&rest, &name);) {
        path_append(path, name);

        /* Links can make a path far longer than any in the pack, and to hash each would take seconds. */
        const struct pack_file *file =
            path->size < PATH_MAX ? pack_entry(pack, phase, buf_bytes(path)) : NULL;
        if (file && file->kind == FILE_KIND_LINK && *links < LINK_LIMIT) {
            (*links)++;
            path_append(path, bytes_of(".."));
            resolve(pack, phase, file->fields->target, path, links);
        }
    }
}

const struct pack_file *pack_find_in(const struct pack *pack, enum pack_phase phase, const char *path,
                                     struct buf *resolved)
{
    AUTO(buf) struct buf found = {0};
    unsigned links = 0;

    resolve(pack, phase, pack->start->pack.directory, &found, &links);
    resolve(pack, phase, path, &found, &links);
    if (!found.size)
        buf_char(&found, '/');
    if (resolved)
        buf_add(resolved, found.data, found.size);
    return pack_entry(pack, phase, buf_bytes(&found));
}

const struct pack_file *pack_find(const struct pack *pack, const char *path, struct buf *resolved)
{
    return pack_find_in(pack, PACK_BEFORE, path, resolved);
}

const char *pack_explain_omission(const struct pack_file *file)
{
    switch (omission_of(file->fields->omitted)) {
    case OMISSION_CREDENTIAL:
        return "it is where credentials are kept";
    case OMISSION_EXCLUDED:
        return "it was left out with --pack-exclude";
    case OMISSION_SECRET:
        return "it holds a secret";
    case OMISSION_UNREADABLE:
        return "it could not be read";
    case OMISSION_LARGE:
        return "it is past a limit of size";
    default:
        return "it was not read by the recorded run";
    }
}

uint32_t pack_key(struct bytes text)
{
    return (uint32_t)crc32_z(0, (const Bytef *)text.data, text.size);
}
