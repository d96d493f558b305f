#include "content/match/layers.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"

/* Formats begin with a header that is not meant to look random, so this much (or half) is left out. */
#define HEADER_ALLOWANCE KIB
/* Room for a checksum, a signature or padding after a compressed stream. */
#define TRAILER_ALLOWANCE KIB

/* Where a layer lies. */
struct nesting {
    const char *format; /* the layers around it */
    int depth;
    const struct stored *stored; /* its bytes, if they can be read at any offset */
};

/* Passes a layer's bytes on to whatever decodes it, and examines them on the way. */
struct layer {
    struct source source, *inner;
    struct peeling *peeling;
    struct nesting nesting;
    uint64_t size;
    struct hasher *hasher;
    struct matcher matcher;
    struct histogram histogram;
    char header[HEADER_ALLOWANCE];
    struct scratch *tee; /* if set, it gets every byte, whatever a decoder takes */
};

static struct peeled peel_layer(struct peeling *peeling, struct source *source, struct nesting nesting);

const char *sniff_format(struct bytes head)
{
    const struct archive_format *archive = archive_detect(head);
    const struct encoding *encoding = encoding_detect(head);
    struct bytes start = utf8_prefix(head, DETECTION_SIZE);
    if (archive || encoding)
        return archive ? archive->name : encoding->name;
    return utf8_valid(start) && !(start.size && memchr(start.data, '\0', start.size)) ? "text" : "data";
}

static void note_found(struct peeling *peeling, const char *format)
{
    if (!peeling->hits++)
        snprintf(peeling->format, FORMAT_SIZE, "%s", format);
}

static void keep_first(char **slot, const char *reason)
{
    if (reason && !*slot)
        *slot = xstrdup(reason);
}

void peeling_note_matches(struct peeling *peeling, const struct matcher *matcher, const char *format,
                          bool random)
{
    const struct needle *scrap = matcher->scrap;
    if (matcher->hits)
        note_found(peeling, format);
    /* A repeated search is of separate messages, joined end to end. */
    if (matcher->found == &peeling->found && !peeling->repeating) {
        peeling->jumped |= matcher->jumped;
        peeling->whole_in_order |= matcher->whole_in_order;
    }
    if (!scrap || ((random || peeling->guessing) && scrap->size < SHORTEST_UNLIKELY_SCRAP))
        return;
    if (!peeling->scrap || scrap->size > peeling->scrap->size)
        peeling->scrap = scrap;
}

static ssize_t pull_layer(struct source *source, char *data, size_t size)
{
    struct layer *layer = CONTAINER_OF(source, struct layer, source);
    struct peeling *peeling = layer->peeling;
    struct bytes next = source_peek(layer->inner, 1);
    next.size = MIN(next.size, size);
    if (!next.size)
        return layer->inner->problem ? fail("%s", layer->inner->problem) : 0;
    if (layer->nesting.depth && next.size > peeling->budget) {
        peeling->exhausted = true;
        return fail("it decodes to too much");
    }
    peeling->budget -= layer->nesting.depth ? next.size : 0;

    size_t in_header = layer->size < HEADER_ALLOWANCE ? MIN(HEADER_ALLOWANCE - layer->size, next.size) : 0;
    if (in_header)
        memcpy(layer->header + layer->size, next.data, in_header);
    histogram_add(&layer->histogram, (struct bytes){next.data + in_header, next.size - in_header});
    layer->size += next.size;
    hasher_add(layer->hasher, next.data, next.size);
    if (peeling->index)
        matcher_add(&layer->matcher, next);

    if (layer->tee)
        scratch_add(layer->tee, next);

    memcpy(data, next.data, next.size);
    source_skip(layer->inner, next.size);
    return (ssize_t)next.size;
}

/* One layer stands for one file, however many files of the original have those bytes. */
static void note_whole(struct layer *layer, const struct digest *digest)
{
    struct peeling *peeling = layer->peeling;
    struct original_file *content = original_identify(peeling->original, layer->size, digest);
    if (!content || (peeling->guessing && !layer->size && !peeling->open_members))
        return;

    struct map_entry *last = map_put(&peeling->last_equal, KEY(content));
    struct original_file *file = last->value ? ((struct original_file *)last->value)->next_equal : content;
    if (file && (file == content || !peeling->repeating)) {
        last->value = file;
        map_put(&peeling->whole, KEY(file))->value = file;
    }

    peeling->whole_hits++;
    peeling->loose_hits += !peeling->open_members;
    peeling->last_whole = content;
    if (layer->size)
        note_found(peeling, layer->nesting.format);
}

static void note_core(struct layer *layer, const struct digest *digest, bool random)
{
    struct peeling *peeling = layer->peeling;
    struct bytes head = {layer->header, MIN(layer->size, HEADER_ALLOWANCE)};
    peeling->core_bytes += layer->size;
    if (!random) {
        peeling->orderly_bytes += layer->size;
        peeling->cipher_framing = peeling->cipher_framing ?: cipher_framing(head, &layer->histogram);
    }
    if (layer->size < peeling->largest.size)
        return;

    peeling->largest = (struct core){
        .size = layer->size,
        .entropy = histogram_entropy(&layer->histogram),
        .random = random,
        .binary = histogram_is_binary(&layer->histogram),
        .digest = *digest,
    };
    snprintf(peeling->largest.format, FORMAT_SIZE, "%s", layer->nesting.format);
}

static void note_packing(struct peeling *peeling, uint64_t packed, uint64_t unpacked)
{
    uint64_t ratio = MAX(packed * 1000 / MAX(unpacked, 1), 1);
    peeling->packed = peeling->packed ? MIN(peeling->packed, ratio) : ratio;
}

static struct nesting nest(struct nesting outer, const char *name, char *format)
{
    snprintf(format, FORMAT_SIZE, "%.53s%s%.9s", outer.format, *outer.format ? "+" : "", name);
    return (struct nesting){.format = format, .depth = outer.depth + 1};
}

/* Grows with each layer that may be a file of the original. Only a tree without bytes needs mere names. */
static uint64_t count_finds(const struct peeling *peeling)
{
    bool names_only = peeling->original && !peeling->original->size;
    return peeling->whole_hits + (names_only ? peeling->listing.members.count : 0);
}

static struct peeled peel_encoding(struct peeling *peeling, const struct encoding *encoding,
                                   struct source *source, struct nesting nesting)
{
    AUTO(source) struct source *decoded = decoder_open(encoding, source);
    uint64_t finds = count_finds(peeling);
    char format[FORMAT_SIZE];
    if (source_peek(decoded, 1).size || !decoded->problem)
        peel_layer(peeling, decoded, nest(nesting, encoding->name, format));

    /* A text that only resembles an encoding is not broken. Damage further in is the result of ours. */
    if (decoded->problem && decoder_gave_up(decoded))
        keep_first(&peeling->unsupported, decoded->problem);
    else if (decoded->problem && (decoded->offset || encoding->magic_size > 3))
        replace_string(&peeling->broken, xstrdup(decoded->problem));

    if (encoding->compresses && count_finds(peeling) > finds)
        note_packing(peeling, source->offset, decoded->offset);
    return (struct peeled){
        .consumed = encoding->compresses && (decoded->offset || !decoded->problem) ? source->offset : 0,
        .produced = decoded->offset,
        .finished = !decoded->problem,
    };
}

void peeling_list_member(struct peeling *peeling, struct container *container,
                         const struct archive_member *member, uint64_t size, uint64_t whole_hits)
{
    const struct original_file *content = peeling->whole_hits > whole_hits ? peeling->last_whole : NULL;
    bool itself = content && content->size == size;
    listing_add(&peeling->listing, peeling->original, container, member, itself ? content : NULL);
    if (itself || peeling->whole_hits != whole_hits + 1)
        return;

    AUTO_FREE char *name = xstrdup(member->name);
    char *extension = strrchr(name, '.');
    if (!extension || extension == name || strchr(extension, '/'))
        return;
    *extension = '\0';
    listing_add(&peeling->listing, peeling->original, container,
                &(struct archive_member){.name = name, .type = S_IFREG, .has_data = true}, content);
}

static void peel_member(struct peeling *peeling, struct unpacker *unpacker, struct container *container,
                        struct nesting nesting)
{
    uint64_t hits = peeling->hits, whole_hits = peeling->whole_hits;
    char *broken = TAKE(peeling->broken);
    if (unpacker->member.has_data) {
        peeling->open_members++;
        peel_layer(peeling, &unpacker->data, nesting);
        peeling->open_members--;
    }

    /* A damaged file that merely lies in an archive is no damage to that archive. */
    if (peeling->hits == hits)
        replace_string(&peeling->broken, NULL);
    if (broken)
        replace_string(&peeling->broken, broken);

    peeling->member_hits += peeling->hits - hits;
    if (container && unpacker->member.name)
        peeling_list_member(peeling, container, &unpacker->member, unpacker->data.offset, whole_hits);
}

/* Nothing counts as produced if some members are encrypted, so that the archive is judged as it is. */
static struct peeled peel_archive(struct peeling *peeling, const struct archive_format *archive,
                                  struct source *source, struct nesting nesting)
{
    AUTO(scratch) struct scratch copy = {0};
    struct stored stored = nesting.stored ? *nesting.stored : (struct stored){0};
    if (archive->seeks && !nesting.stored) {
        scratch_add_source(&copy, source);
        stored = scratch_stored(&copy);
        keep_first(&peeling->unsupported, copy.problem);
    }

    AUTO(unpacker) struct unpacker *unpacker = unpacker_open(archive, source, &stored);
    struct container *container = peeling->original ? listing_begin(&peeling->listing) : NULL;
    uint64_t finds = count_finds(peeling);
    char format[FORMAT_SIZE];
    while (!peeling->exhausted && unpacker_next(unpacker))
        peel_member(peeling, unpacker, container, nest(nesting, archive->name, format));

    keep_first(&peeling->broken, unpacker->broken);
    /* Other data can begin like a zip by chance, but it has no directory and nothing comes out of it. */
    if (!unpacker->broken || unpacker->unpacked) {
        keep_first(&peeling->unsupported, unpacker->unsupported);
        peeling->encrypted_members |= unpacker->encrypted;
    }

    /* A zip compresses each member by itself, and its headers would hide what that saves on small ones. */
    if (archive->compresses && count_finds(peeling) > finds)
        note_packing(peeling, streq(archive->name, "zip") ? unpacker->packed : stored.size,
                     unpacker->unpacked);
    return (struct peeled){.consumed = unpacker->consumed,
                           .produced = unpacker->encrypted ? 0 : unpacker->unpacked};
}

/* What a guess must leave as it was. */
struct description {
    struct core largest;
    uint64_t core_bytes, orderly_bytes, whole_hits;
    const char *cipher_framing;
    char *broken, *unsupported;
    bool encrypted_members, guessing;
};

static struct description begin_guess(struct peeling *peeling)
{
    struct description saved = {
        .largest = peeling->largest,
        .core_bytes = peeling->core_bytes,
        .orderly_bytes = peeling->orderly_bytes,
        .whole_hits = peeling->whole_hits,
        .cipher_framing = peeling->cipher_framing,
        .broken = TAKE(peeling->broken),
        .unsupported = TAKE(peeling->unsupported),
        .encrypted_members = peeling->encrypted_members,
        .guessing = peeling->guessing,
    };
    peeling->guessing = true;
    return saved;
}

static void end_guess(struct peeling *peeling, const struct description *saved, bool trusted)
{
    peeling->largest = saved->largest;
    peeling->core_bytes = saved->core_bytes;
    peeling->orderly_bytes = saved->orderly_bytes;
    peeling->cipher_framing = saved->cipher_framing;
    peeling->guessing = saved->guessing;

    /* A guess that led to a whole file was right, so the damage that it met is real. */
    if (saved->broken || peeling->whole_hits == saved->whole_hits)
        replace_string(&peeling->broken, saved->broken);
    if (saved->unsupported || !trusted)
        replace_string(&peeling->unsupported, saved->unsupported);
    if (!trusted)
        peeling->encrypted_members = saved->encrypted_members;
}

/*
 * Whether a layer that has just been decoded on trial is really compressed, and not ciphertext that decodes
 * by chance. Length settles that for deflate and LZMA. But one ciphertext in 1,400 is valid brotli for longer
 * than the trial, and one in 60,000 even up to an end mark, so that mark must also be where the layer ends.
 */
static bool is_beyond_chance(struct layer *layer, const struct encoding *encoding, struct peeled peeled)
{
    if (peeled.consumed < TRIAL_SIZE)
        return false;
    if (!encoding->accepts_noise)
        return true;
    return peeled.finished && source_peek(&layer->source, TRAILER_ALLOWANCE + 1).size <= TRAILER_ALLOWANCE;
}

/* Brotli, raw deflate and raw LZMA have no mark, and look much like ciphertext. */
static struct peeled peel_unmarked(struct layer *layer)
{
    struct peeling *peeling = layer->peeling;
    size_t header_size;
    struct bytes head = source_peek(&layer->source, TRIAL_SIZE);
    const struct encoding *encoding = layer->matcher.following ? NULL : encoding_try(head, &header_size);
    if (!encoding)
        return (struct peeled){0};

    /* The trial may be wrong, and what it takes must then still be searched as it is. */
    struct scratch *collected = layer->nesting.depth ? peeling->collected : NULL;
    AUTO(scratch) struct scratch copy = {0};
    if (collected) {
        layer->tee = &copy;
        scratch_add(&copy, head);
    }

    uint64_t whole_hits = peeling->whole_hits;
    struct description saved = begin_guess(peeling);
    source_skip(&layer->source, header_size);
    struct peeled peeled = peel_encoding(peeling, encoding, &layer->source, layer->nesting);
    end_guess(peeling, &saved, false);

    layer->tee = NULL;
    if (collected) {
        struct stored stored = scratch_stored(&copy);
        AUTO(reading) struct reading taken = read_range(&stored, 0, layer->source.offset);
        scratch_add_source(collected, &taken.source);
        keep_first(&peeling->unsupported, copy.problem);
    }

    if (peeling->whole_hits > whole_hits)
        return (struct peeled){.consumed = peeled.consumed};

    if (is_beyond_chance(layer, encoding, peeled))
        peeling->orderly_bytes += peeled.produced;
    return (struct peeled){0};
}

static struct peeled decode_layer(struct layer *layer)
{
    struct peeling *peeling = layer->peeling;
    struct bytes head = source_peek(&layer->source, DETECTION_SIZE);
    const struct archive_format *archive = archive_detect(head);
    const struct encoding *encoding = archive ? NULL : encoding_detect(head);

    /* An archive that is one of the original's own files is compared as it is, damaged or not. */
    if (peeling->original && peeling->open_members && original_has_opening(peeling->original, head))
        return (struct peeled){0};
    if (layer->nesting.depth == DEPTH_LIMIT) {
        peeling->exhausted |= archive || encoding;
        return (struct peeled){0};
    }

    if (archive)
        return peel_archive(peeling, archive, &layer->source, layer->nesting);
    if (encoding)
        return peel_encoding(peeling, encoding, &layer->source, layer->nesting);
    return peeling->original ? peel_unmarked(layer) : (struct peeled){0};
}

/* Reads what no decoder took, and returns how many of those bytes are not padding. */
static uint64_t drain(struct layer *layer, bool decoded)
{
    struct scratch *collected = layer->nesting.depth ? layer->peeling->collected : NULL;
    uint64_t trailing = 0;
    for (struct bytes rest; (rest = source_peek(&layer->source, 1)).size;) {
        for (size_t i = 0; decoded && i < rest.size; i++)
            trailing += rest.data[i] != '\0';
        /* A layer that so far is all a stretch of the original has nothing more to give. */
        if (collected && layer->matcher.followed < layer->size)
            scratch_add(collected, rest);
        source_skip(&layer->source, rest.size);
    }
    return trailing;
}

static struct peeled peel_layer(struct peeling *peeling, struct source *source, struct nesting nesting)
{
    AUTO_FREE struct layer *layer = NEW(struct layer);
    AUTO(hasher) struct hasher *hasher = hasher_new();
    *layer = (struct layer){
        .source = {.pull = pull_layer},
        .inner = source,
        .peeling = peeling,
        .nesting = nesting,
        .hasher = hasher,
        .matcher = {.index = peeling->index, .found = &peeling->found},
    };

    struct peeled peeled = decode_layer(layer);
    bool was_read_in_place = nesting.stored && peeled.consumed > layer->source.offset;
    uint64_t trailing = drain(layer, peeled.produced && !was_read_in_place);

    size_t skipped = MIN(layer->size / 2, HEADER_ALLOWANCE);
    histogram_add(&layer->histogram,
                  (struct bytes){layer->header + skipped, MIN(layer->size, HEADER_ALLOWANCE) - skipped});
    bool random = histogram_looks_random(&layer->histogram);
    struct digest digest = hasher_finish(hasher);

    if (peeling->index) {
        matcher_finish(&layer->matcher);
        peeling_note_matches(peeling, &layer->matcher, nesting.format, random);
    }
    if (peeling->original && !layer->source.problem)
        note_whole(layer, &digest);
    if (!peeled.produced)
        note_core(layer, &digest, random);
    else if (!random)
        peeling->orderly_bytes += trailing;

    source_free(&layer->source);
    return peeled;
}

struct peeled peel(struct peeling *peeling, struct reading *reading, struct forced forced)
{
    struct nesting nesting = {.format = "", .stored = reading->key.size ? NULL : &reading->stored};
    if (forced.archive)
        return peel_archive(peeling, forced.archive, &reading->source, nesting);
    if (forced.encoding)
        return peel_encoding(peeling, forced.encoding, &reading->source, nesting);
    return peel_layer(peeling, &reading->source, nesting);
}

struct peeled peel_guess(struct peeling *peeling, struct reading reading, struct forced forced, bool trusted)
{
    struct description saved = begin_guess(peeling);
    struct peeled peeled = peel(peeling, &reading, forced);

    /* A decoder that fails may have run over the start of something else. */
    peeled.broken = peeling->broken != NULL;
    if (peeled.broken && !forced.archive)
        peeled.consumed = 0;
    end_guess(peeling, &saved, trusted || (peeled.produced && peeled.consumed));
    reading_cleanup(&reading);
    return peeled;
}

void peeling_cleanup(struct peeling *peeling)
{
    free(peeling->found.at);
    free(peeling->found_folded.at);
    map_clear(&peeling->whole, NULL);
    map_clear(&peeling->last_equal, NULL);
    listing_cleanup(&peeling->listing);
    free(peeling->broken);
    free(peeling->unsupported);
}
