/* Folds text, and keeps a folded copy of the original in scratch files. */
#include "content/match/folded.h"

#include "base/file.h"
#include "content/decode/decoders.h"

struct source *unescaping_open(struct unescaping *unescaping, struct source *inner)
{
    for (size_t i = 0; i < UNESCAPING_DEPTH; i++)
        inner = unescaping->stages[i] = decoder_open(encoding_named("escapes"), inner);
    return inner;
}

void unescaping_cleanup(struct unescaping *unescaping)
{
    for (size_t i = 0; i < UNESCAPING_DEPTH; i++)
        source_free(unescaping->stages[i]);
}

void fold(struct fold_state *state, struct bytes text, struct buf *out, struct buf *gaps)
{
    /*
     * Besides white space, three bytes are dropped. A plus may be a space in a form, a backslash may be left
     * over from an escape, and a NUL may be half of a UTF-16 character.
     */
    static const bool droppable[256] = {
        [' '] = true, ['\t'] = true, ['\n'] = true, ['\r'] = true, ['+'] = true, ['\\'] = true, ['\0'] = true,
    };
    char *kept = buf_reserve(out, text.size), *widths = gaps ? buf_reserve(gaps, text.size) : NULL;
    size_t count = 0;

    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        /* CSV and SQL escape a quote by doubling it. */
        if (droppable[(uint8_t)c] || (c == state->last && (c == '"' || c == '\''))) {
            state->dropped += state->dropped < UINT8_MAX;
            continue;
        }

        if (widths)
            widths[count] = (char)state->dropped;
        kept[count++] = c;
        *state = (struct fold_state){.last = c};
    }

    out->size += count;
    if (gaps)
        gaps->size += count;
}

static void fold_file(const struct original *original, const struct original_file *file, struct scratch *copy,
                      struct scratch *gaps)
{
    struct stored_extent extent = {.offset = file->offset, .size = file->size};
    struct stored stored = {.fd = original->fd, .extents = &extent, .count = 1, .size = file->size};
    AUTO(stored_reader) struct stored_reader reader = stored_reader_open(&stored, 0, stored.size);
    AUTO(unescaping) struct unescaping unescaping = {0};
    AUTO(buf) struct buf kept = {0};
    AUTO(buf) struct buf widths = {0};
    struct source *text = unescaping_open(&unescaping, &reader.source);
    struct fold_state state = {0};

    for (struct bytes next; (next = source_peek(text, 1)).size; source_skip(text, next.size)) {
        kept.size = widths.size = 0;
        fold(&state, next, &kept, &widths);
        scratch_add(copy, buf_bytes(&kept));
        scratch_add(gaps, buf_bytes(&widths));
    }
}

/* Makes the scratch file the contents of `made`, which takes over its descriptor. */
static void move_scratch(struct folded *folded, struct original *made, struct scratch *scratch)
{
    struct stored stored = scratch_stored(scratch);
    made->fd = stored.fd;
    made->size = stored.size;
    scratch->opened = false;
    if (scratch->problem && !folded->original->problem)
        folded->original->problem = xstrdup(scratch->problem);
}

struct anchor_index *folded_index(struct folded *folded)
{
    if (folded->index)
        return folded->index;

    AUTO(scratch) struct scratch copy = {0};
    AUTO(scratch) struct scratch gaps = {0};
    folded->copy = NEW(struct original);
    folded->gaps = NEW(struct original);
    vec_each(file, &folded->original->files) {
        struct original_file made = {.offset = copy.extent.size, .name = file->name};
        fold_file(folded->original, file, &copy, &gaps);
        made.size = copy.extent.size - made.offset;
        vec_push(&folded->copy->files, made);
    }

    move_scratch(folded, folded->copy, &copy);
    move_scratch(folded, folded->gaps, &gaps);
    folded->index = index_new_folded(folded->copy, folded->gaps);
    return folded->index;
}

void folded_cleanup(struct folded *folded)
{
    index_free(folded->index);
    original_free(folded->copy);
    original_free(folded->gaps);
}
