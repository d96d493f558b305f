#include "content/layers.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdio.h>

#include "base/error.h"
#include "base/text.h"

#define DEPTH_LIMIT 6
#define STATISTICS_LIMIT (64 * MIB)
/* Formats begin with a header that is not meant to look random, so this much (or half) is left out. */
#define HEADER_ALLOWANCE KIB

/* Passes a layer's bytes on to whatever decodes it, and examines them on the way. */
struct layer {
    struct source source, *inner;
    struct peeling *peeling;
    const char *format;
    int depth;
    uint64_t size;
    struct hasher *hasher;
    struct matcher matcher;
    struct histogram histogram;
    char header[HEADER_ALLOWANCE];
};

static void peel_layer(struct peeling *peeling, struct source *source, const char *format, int depth);

static const char *archive_format_of(struct bytes head)
{
    if (head.size > 262 && memcmp(head.data + 257, "ustar", 5) == 0)
        return "tar";
    return head.size > 4 && memcmp(head.data, "PK\3\4", 4) == 0 ? "zip" : NULL;
}

const char *sniff_format(struct bytes head)
{
    const struct encoding *encoding = encoding_detect(head);
    struct bytes start = utf8_prefix(head, DETECTION_SIZE);
    if (archive_format_of(head) || encoding)
        return archive_format_of(head) ?: encoding->name;
    return utf8_valid(start) && !(start.size && memchr(start.data, '\0', start.size)) ? "text" : "data";
}

static void note_found(struct layer *layer)
{
    if (!layer->peeling->hits++)
        snprintf(layer->peeling->format, FORMAT_SIZE, "%s", layer->format);
}

static ssize_t pull_layer(struct source *source, char *data, size_t size)
{
    struct layer *layer = CONTAINER_OF(source, struct layer, source);
    struct peeling *peeling = layer->peeling;
    struct bytes next = source_peek(layer->inner, 1);
    next.size = MIN(next.size, size);
    if (!next.size)
        return layer->inner->problem ? fail("%s", layer->inner->problem) : 0;
    if (layer->depth && next.size > peeling->budget) {
        peeling->exhausted = true;
        return fail("it decodes to too much");
    }
    peeling->budget -= layer->depth ? next.size : 0;
    size_t in_header = layer->size < HEADER_ALLOWANCE ? MIN(HEADER_ALLOWANCE - layer->size, next.size) : 0;
    if (in_header)
        memcpy(layer->header + layer->size, next.data, in_header);
    if (layer->size < STATISTICS_LIMIT)
        histogram_add(&layer->histogram, (struct bytes){next.data + in_header, next.size - in_header});
    layer->size += next.size;
    hasher_add(layer->hasher, next.data, next.size);
    if (peeling->index)
        matcher_add(&layer->matcher, next);
    memcpy(data, next.data, next.size);
    source_skip(layer->inner, next.size);
    return (ssize_t)next.size;
}

static void note_whole(struct layer *layer, const struct digest *digest)
{
    struct peeling *peeling = layer->peeling;
    for (size_t i = 0; peeling->original && i < peeling->original->files.count; i++) {
        struct original_file *file = &peeling->original->files.at[i];
        if (file->size != layer->size ||
            !bytes_equal(digest_bytes(digest), digest_bytes(original_digest(peeling->original, file))))
            continue;
        map_put(&peeling->whole, KEY(i));
        if (file->size)
            note_found(layer);
    }
}

static void note_core(struct layer *layer, const struct digest *digest)
{
    struct core *core = &layer->peeling->largest;
    if (layer->size < core->size)
        return;
    size_t skipped = MIN(layer->size / 2, HEADER_ALLOWANCE);
    histogram_add(&layer->histogram,
                  (struct bytes){layer->header + skipped, MIN(layer->size, HEADER_ALLOWANCE) - skipped});
    *core = (struct core){"", layer->size, histogram_entropy(&layer->histogram),
                          histogram_looks_random(&layer->histogram), *digest};
    snprintf(core->format, FORMAT_SIZE, "%s", layer->format);
}

static void note_packing(struct peeling *peeling, uint64_t packed, uint64_t unpacked)
{
    uint64_t ratio = MAX(packed * 1000 / MAX(unpacked, 1), 1);
    peeling->packed = peeling->packed ? MIN(peeling->packed, ratio) : ratio;
}

static void join_format(char *joined, const char *outer, const char *name)
{
    snprintf(joined, FORMAT_SIZE, "%.54s%s%.8s", outer, *outer ? "+" : "", name);
}

/* Returns whether anything came out. A text that only resembles an encoding is not broken. */
static bool peel_encoding(struct peeling *peeling, const struct encoding *encoding, struct source *source,
                          const char *outer, int depth)
{
    CLEANUP(source) struct source *decoded = decoder_open(encoding, source);
    size_t whole = peeling->whole.entries.count;
    char format[FORMAT_SIZE];
    join_format(format, outer, encoding->name);
    if (source_peek(decoded, 1).size || !decoded->problem)
        peel_layer(peeling, decoded, format, depth + 1);
    if (decoded->problem && !peeling->broken && (decoded->offset || encoding->magic_size > 3))
        peeling->broken = xstrdup(decoded->problem);
    if (encoding->compresses && peeling->whole.entries.count > whole)
        note_packing(peeling, source->offset, decoded->offset);
    return decoded->offset;
}

struct unpacking {
    struct source member, *outer;
    struct archive *archive;
    size_t lent;
};

static la_ssize_t lend(struct archive *archive, void *context, const void **data)
{
    struct unpacking *unpacking = context;
    source_skip(unpacking->outer, unpacking->lent);
    struct bytes next = source_peek(unpacking->outer, 1);
    *data = next.data;
    return (la_ssize_t)(unpacking->lent = next.size);
}

static ssize_t pull_member(struct source *source, char *data, size_t size)
{
    struct archive *archive = CONTAINER_OF(source, struct unpacking, member)->archive;
    la_ssize_t count = archive_read_data(archive, data, size);
    return count < 0
               ? fail("the archive cannot be read: %s", archive_error_string(archive) ?: "it is cut short")
               : count;
}

/* Hard links have no data of their own, but their contents are found under their first name. */
static bool peel_archive(struct peeling *peeling, const char *name, struct source *source, const char *outer,
                         int depth)
{
    struct unpacking unpacking = {.outer = source, archive_read_new()};
    struct archive_entry *entry;
    uint64_t unpacked = 0;
    size_t whole = peeling->whole.entries.count;
    char format[FORMAT_SIZE];
    join_format(format, outer, name);
    (streq(name, "tar") ? archive_read_support_format_tar
                        : archive_read_support_format_zip_streamable)(unpacking.archive);
    int result = archive_read_open(unpacking.archive, &unpacking, NULL, lend, NULL);
    int64_t packed = 0;
    while (result >= ARCHIVE_WARN &&
           (result = archive_read_next_header(unpacking.archive, &entry)) >= ARCHIVE_WARN &&
           result != ARCHIVE_EOF) {
        int64_t start = archive_filter_bytes(unpacking.archive, 0);
        if (archive_entry_filetype(entry) != AE_IFREG)
            continue;
        unpacking.member = (struct source){pull_member};
        peel_layer(peeling, &unpacking.member, format, depth + 1);
        unpacked += unpacking.member.offset;
        packed += archive_filter_bytes(unpacking.archive, 0) - start;
        result = unpacking.member.problem || peeling->exhausted ? ARCHIVE_FATAL : result;
        source_free(&unpacking.member);
    }
    if (result != ARCHIVE_EOF && !peeling->broken)
        peeling->broken = xprintf("the %s archive cannot be read: %s", name,
                                  archive_error_string(unpacking.archive) ?: "it is cut short");
    if (streq(name, "zip") && peeling->whole.entries.count > whole)
        note_packing(peeling, (uint64_t)packed, unpacked);
    archive_read_free(unpacking.archive);
    return unpacked;
}

static void peel_layer(struct peeling *peeling, struct source *source, const char *format, int depth)
{
    CLEANUP(heap) struct layer *layer = NEW(struct layer);
    CLEANUP(hasher) struct hasher *hasher = hasher_new();
    *layer = (struct layer){
        {pull_layer}, source, peeling, format, depth, .hasher = hasher, {peeling->index, &peeling->found}};
    struct bytes head = source_peek(&layer->source, DETECTION_SIZE);
    const char *archive = archive_format_of(head);
    const struct encoding *encoding = archive ? NULL : encoding_detect(head);
    bool decoded = false;
    if (depth == DEPTH_LIMIT)
        peeling->exhausted |= archive || (encoding && encoding->compresses);
    else if (archive)
        decoded = peel_archive(peeling, archive, &layer->source, format, depth);
    else if (encoding)
        decoded = peel_encoding(peeling, encoding, &layer->source, format, depth);
    for (struct bytes rest; (rest = source_peek(&layer->source, 1)).size;)
        source_skip(&layer->source, rest.size);
    if (peeling->index)
        matcher_finish(&layer->matcher);
    if (layer->matcher.hits)
        note_found(layer);
    struct digest digest = hasher_finish(hasher);
    if (!layer->source.problem)
        note_whole(layer, &digest);
    if (!decoded)
        note_core(layer, &digest);
    source_free(&layer->source);
}

void peel(struct peeling *peeling, struct source *source, const struct encoding *forced)
{
    if (forced)
        peel_encoding(peeling, forced, source, "", 0);
    else
        peel_layer(peeling, source, "", 0);
}

void peeling_cleanup(struct peeling *peeling)
{
    free(peeling->found.at);
    map_clear(&peeling->whole, NULL);
    free(peeling->broken);
}
