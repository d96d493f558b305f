#include "evidence/pack/extract.h"

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "evidence/pack/contents.h"
#include "evidence/pack/patch_text.h"

/* Choosing. */

/* What a path led to in one phase. */
struct found_version {
    enum pack_phase phase;
    const struct pack_file *file; /* NULL if the pack has no entry */
    struct buf path;              /* without symbolic links */
};

static void found_version_cleanup(struct found_version *version)
{
    buf_cleanup(&version->path);
}

static bool exists(const struct found_version *version)
{
    return version->file && version->file->kind != FILE_KIND_MISSING;
}

/* Whether the pack shows that nothing was at the path: by its own entry, or by the nearest one above it. */
static bool is_known_missing(const struct pack *pack, const struct found_version *version)
{
    struct bytes above = buf_bytes(&version->path);
    if (version->file)
        return !exists(version);

    for (const char *slash; (slash = memrchr(above.data, '/', above.size));) {
        above.size = (size_t)(slash - above.data);

        const struct pack_file *file = pack_entry(pack, version->phase, above.size ? above : bytes_of("/"));
        if (file)
            return file->kind != FILE_KIND_DIRECTORY || file->fields->listed;
    }
    return false;
}

/* A file of the same name in another directory, or else one of a similar name in the same; or NULL. */
static const char *find_near_miss(const struct pack *pack, const char *path)
{
    const struct map *lists[] = {&pack->files, &pack->results};
    const char *name = path_basename(path), *elsewhere = NULL;
    size_t directory_size = (size_t)(name - path);
    struct suggestion similar = {.typed = name};

    for (size_t i = 0; i < LENGTH(lists); i++) {
        map_each(entry, lists[i]) {
            const char *other = path_basename(entry->key);
            if (!((const struct pack_file *)entry->value)->blob || streq(entry->key, path))
                continue;

            if (streq(other, name) && path_below(entry->key, pack->start->pack.directory))
                return entry->key;
            if (streq(other, name))
                elsewhere = entry->key;
            else if (other == entry->key + directory_size && !strncmp(entry->key, path, directory_size))
                suggestion_offer(&similar, other);
        }
    }
    return similar.best ? similar.best - directory_size : elsewhere;
}

static void explain_absence(struct buf *out, const struct pack *pack, struct found_version *version,
                            const struct found_version *other)
{
    if (exists(other)) {
        buf_puts(out, version->phase == PACK_AFTER ? "the run removed it" : "the run created it");
        return;
    }

    const char *near_miss = find_near_miss(pack, buf_text(&version->path));
    buf_puts(out, is_known_missing(pack, version) ? "there was no such file, before or after the run"
                                                  : "the run never looked at it, so it is not in the pack");
    if (near_miss)
        buf_printf(out, "; did you mean %s?", path_shorten(near_miss, pack->start->pack.directory));
}

static void explain_kind(struct buf *out, const struct pack_file *file)
{
    if (file->kind == FILE_KIND_DIRECTORY)
        buf_puts(out, "it is a directory; --files lists the files of the pack");
    else if (file->kind == FILE_KIND_LINK)
        buf_puts(out, "it leads through too many symbolic links");
    else if (file->kind != FILE_KIND_FILE)
        buf_printf(out, "it is a %s, and no regular file", file->fields->kind);
    else if (*file->fields->omitted)
        buf_printf(out, "the pack leaves it out: %s", pack_explain_omission(file));
    else
        buf_printf(out, "the run only looked at it, so the pack has its size (%s) and not its contents",
                   show_size(file->fields->size).text);
}

static void explain_lack(const struct pack *pack, const char *path, struct found_version *version,
                         const struct found_version *other)
{
    AUTO(buf) struct buf why = {0};

    if (exists(version))
        explain_kind(&why, version->file);
    else
        explain_absence(&why, pack, version, other);
    if (other->file && other->file->blob)
        buf_puts(&why, other->phase == PACK_AFTER ? "; --after prints it as the run left it"
                                                  : "; --before prints it as it was");
    error_set(0, "%s: %s", path, buf_text(&why));
}

static void note_other_version(struct buf *note, const char *path, const struct found_version *before,
                               const struct found_version *after)
{
    if (!exists(before) || (after->file && after->file->blob == before->file->blob))
        return;

    buf_printf(note, "this is %s as it was before the run, which ", path);
    if (!exists(after))
        buf_puts(note, "removed it");
    else if (after->file->blob)
        buf_puts(note, "changed it; --after prints the result");
    else
        buf_puts(note, "replaced or wrote to it; the pack does not have the result");
}

const struct pack_blob *pack_choose_version(const struct pack *pack, const char *path, enum pack_phase phase,
                                            struct buf *note)
{
    AUTO(found_version) struct found_version before = {.phase = PACK_BEFORE};
    AUTO(found_version) struct found_version after = {.phase = PACK_AFTER};

    before.file = pack_find_in(pack, PACK_BEFORE, path, &before.path);
    after.file = pack_find_in(pack, PACK_AFTER, path, &after.path);

    bool wants_before = phase == PACK_EITHER ? exists(&before) : phase == PACK_BEFORE;
    struct found_version *chosen = wants_before ? &before : &after;
    if (!chosen->file || !chosen->file->blob) {
        explain_lack(pack, path, chosen, wants_before ? &after : &before);
        return NULL;
    }

    if (phase == PACK_EITHER)
        note_other_version(note, path, &before, &after);
    return chosen->file->blob;
}

/* Writing. */

struct contents_writer {
    struct output *output;
    struct buf held; /* for a terminal, the end of the last piece, which may be inside a character */
};

static void contents_writer_cleanup(struct contents_writer *writer)
{
    buf_cleanup(&writer->held);
}

static int write_held(struct contents_writer *writer, size_t size)
{
    AUTO(buf) struct buf safe = {0};

    escape_contents(&safe, (struct bytes){writer->held.data, size});
    buf_drop(&writer->held, size);
    return output_write(writer->output, buf_bytes(&safe));
}

static int write_piece(void *context, const struct pack_blob *blob, uint64_t offset, struct bytes piece)
{
    struct contents_writer *writer = context;
    if (!output_is_terminal(writer->output))
        return output_write(writer->output, piece);

    buf_add(&writer->held, piece.data, piece.size);
    return write_held(writer, utf8_prefix(buf_bytes(&writer->held), writer->held.size - 1).size);
}

static int finish_writing(struct contents_writer *writer)
{
    return writer->held.size ? write_held(writer, writer->held.size) : 0;
}

static int ignore_piece(void *context, const struct pack_blob *blob, uint64_t offset, struct bytes piece)
{
    return 0;
}

int pack_verify_blob(const struct pack *pack, const struct pack_blob *blob)
{
    return pack_read_contents(pack, blob, ignore_piece, NULL);
}

int pack_write_blob(const struct pack *pack, const struct pack_blob *blob, struct output *output)
{
    AUTO(contents_writer) struct contents_writer writer = {.output = output};

    return pack_read_contents(pack, blob, write_piece, &writer) < 0 ? -1 : finish_writing(&writer);
}

int pack_write_input(const struct pack *pack, struct output *output)
{
    AUTO(contents_writer) struct contents_writer writer = {.output = output};
    AUTO(source) struct source *input =
        pack->input >= 0 ? source_of_file(pack->input) : source_of_bytes(pack->start->pack.typed);
    if (!input)
        return -1;

    for (struct bytes piece; source_next_piece(input, &piece);)
        if (write_piece(&writer, NULL, 0, piece) < 0)
            return -1;
    return input->problem ? fail("%s", input->problem) : finish_writing(&writer);
}
