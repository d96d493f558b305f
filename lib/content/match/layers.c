/*
 * Unwraps nested formats as a stream, in bounded memory.
 *
 * A layer is one sequence of bytes: the input, what a decoder makes of another layer, or a member of an
 * archive. unwrap_layer() wraps it in a `struct layer`, detects its format from its first bytes, and lets the
 * decoder pull from it. The decoder's output is the next layer, so the function recurses. Whatever is pulled
 * passes through pull_layer(), which feeds a matcher, a histogram, and a hasher or a comparison. Each layer
 * is therefore read only once, and at its end we know whether it equals a file of the original, which pieces
 * of the original it holds, and whether it looks random.
 *
 * Some formats can only be guessed. Decoding on a guess runs between begin_speculation() and
 * end_speculation(). The summary of the input and most errors are rolled back, since a wrong guess produces
 * garbage. Matches with the original stay, but a decompressor's garbage is full of runs, which the original
 * may have too. So unless is_borne_out() holds for the guess, a layer's matches count only if one of them is
 * beyond chance (chance.h). What is collected of such a layer is searched under the same rule.
 */
#include "content/match/layers.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"
#include "content/match/chance.h"

/* Formats begin with a header that is not meant to look random, so this much (or half) is left out. */
#define HEADER_ALLOWANCE KIB
/* Room for a checksum, a signature or padding after a compressed stream. */
#define TRAILER_ALLOWANCE KIB

/* An HTTP body that is shorter than this is not taken for a part of a split upload. */
#define SHORTEST_UPLOAD_PART 256
/* A magic number of up to this many bytes also occurs by chance. */
#define WEAK_MAGIC_SIZE 3

/* A decompressor that runs for long on random bytes is copying a stored block, and expands less than this. */
#define REAL_EXPANSION 2

/* A decompressor that was started on a guess. */
struct guess {
    const struct encoding *encoding; /* NULL if it ran in an earlier round, and was not borne out */
    struct source *input, *output;
};

/* The position of a layer among those around it. */
struct nesting {
    const char *format; /* the layers around it */
    int depth;
    const struct stored *stored; /* its bytes, if they can be read at any offset */
    const struct guess *guess;   /* the innermost one that its bytes depend on, or NULL */
};

/* A source that passes the bytes of `inner` on to a decoder, and examines them on the way. */
struct layer {
    struct source source, *inner;
    struct unwrapper *unwrapper;
    struct nesting nesting;
    uint64_t size;
    struct hasher *hasher; /* NULL if the digest is not needed */
    bool equal_so_far;     /* the original has one file, which begins with the layer's bytes */
    struct matcher matcher;
    coverage found;
    struct byte_histogram histogram;
    char header[HEADER_ALLOWANCE];
    bool is_streamed_archive; /* all of its members' bytes become layers of their own */
    struct scratch *tee;      /* if set, it gets every byte, whatever a decoder takes */
};

static struct unwrap_result unwrap_layer(struct unwrapper *unwrapper, struct source *source,
                                         struct nesting nesting);

const char *sniff_format(struct bytes head)
{
    const struct archive_format *archive = archive_detect(head);
    const struct encoding *encoding = encoding_detect(head);
    struct bytes start = utf8_prefix(head, DETECTION_SIZE);

    if (archive)
        return archive->name;
    if (encoding)
        return encoding->name;
    return utf8_valid(start) && !(start.size && memchr(start.data, '\0', start.size)) ? "text" : "data";
}

static bool wants_only_whole_files(const struct unwrapper *unwrapper)
{
    return unwrapper->original && !unwrapper->index;
}

static void note_found(struct unwrapper *unwrapper, const char *format)
{
    if (!unwrapper->hits++)
        snprintf(unwrapper->format, FORMAT_SIZE, "%s", format);
}

static void keep_first(char **slot, const char *reason)
{
    if (reason && !*slot)
        *slot = xstrdup(reason);
}

struct stored unwrapper_read_scratch(struct unwrapper *unwrapper, struct scratch *scratch)
{
    struct stored stored = scratch_stored(scratch);
    keep_first(&unwrapper->unsupported, scratch->problem);
    return stored;
}

static void add_pieces(struct unwrapper *unwrapper, const struct matcher *matcher, const char *format)
{
    bool folded = matcher->index != unwrapper->index;
    note_found(unwrapper, format);
    vec_each(span, matcher->found)
        coverage_add(folded ? &unwrapper->found_folded : &unwrapper->found, *span);

    /* A second pass searches separate messages joined end to end, so their order means nothing. */
    if (!folded && !unwrapper->second_pass) {
        unwrapper->jumped |= matcher->jumped;
        unwrapper->whole_in_order |= matcher->whole_in_order;
    }
}

void unwrapper_add_matches(struct unwrapper *unwrapper, struct matcher *matcher,
                           struct searched_bytes searched)
{
    bool is_chance = searched.may_be_garbage && may_all_be_chance(matcher->index->original, matcher->found);
    if (matcher->hits && !is_chance)
        add_pieces(unwrapper, matcher, searched.format);
    free(TAKE(matcher->found->at));

    const struct needle *weak_match = is_chance ? matcher->varied_weak_match : matcher->weak_match;
    if (weak_match && weak_match->size >= searched.shortest_weak &&
        (!unwrapper->weak_match || weak_match->size > unwrapper->weak_match->size))
        unwrapper->weak_match = weak_match;
}

static ssize_t pull_layer(struct source *source, char *data, size_t size)
{
    struct layer *layer = CONTAINER_OF(source, struct layer, source);
    struct unwrapper *unwrapper = layer->unwrapper;
    struct bytes next = source_peek(layer->inner, 1);
    next.size = MIN(next.size, size);
    if (!next.size)
        return layer->inner->problem ? fail("%s", layer->inner->problem) : 0;

    if (layer->nesting.depth && next.size > unwrapper->budget) {
        unwrapper->exhausted = true;
        return fail("it decodes to too much");
    }
    unwrapper->budget -= layer->nesting.depth ? next.size : 0;

    size_t in_header = layer->size < HEADER_ALLOWANCE ? MIN(HEADER_ALLOWANCE - layer->size, next.size) : 0;
    if (in_header)
        memcpy(layer->header + layer->size, next.data, in_header);
    histogram_add(&layer->histogram, (struct bytes){next.data + in_header, next.size - in_header});

    if (layer->equal_so_far)
        layer->equal_so_far = original_count_equal(unwrapper->original, layer->size, next) == next.size;
    layer->size += next.size;
    if (layer->hasher)
        hasher_add(layer->hasher, next.data, next.size);
    if (unwrapper->index)
        matcher_add(&layer->matcher, next);

    if (layer->tee)
        scratch_add(layer->tee, next);

    memcpy(data, next.data, next.size);
    source_skip(layer->inner, next.size);
    return (ssize_t)next.size;
}

/* One file is compared byte by byte, which costs less than hashing both sides. Several need a digest. */
static bool needs_digest(const struct original *original, struct nesting nesting)
{
    if (!original)
        return true;
    return original->files.count > 1 &&
           (!nesting.stored || map_get(&original->by_size, KEY(nesting.stored->size)));
}

/* Returns the first file of the original that the finished layer equals, or NULL. */
static struct original_file *identify(const struct layer *layer, const struct digest *digest)
{
    struct original *original = layer->unwrapper->original;
    if (layer->hasher)
        return original_identify(original, layer->size, digest);
    return layer->equal_so_far && layer->size == original->size ? original->files.at : NULL;
}

/*
 * Records that the layer equals a file of the original, if it does. One layer accounts for one file, so where
 * several files are equal, each further layer adds the next of them to `whole`.
 */
static void note_whole(struct layer *layer, const struct digest *digest)
{
    struct unwrapper *unwrapper = layer->unwrapper;
    struct original_file *content = identify(layer, digest);
    if (!content || (unwrapper->speculating && !layer->size && !unwrapper->member_depth))
        return;

    struct map_entry *last = map_put(&unwrapper->last_equal, KEY(content));
    struct original_file *file = last->value ? ((struct original_file *)last->value)->next_equal : content;
    if (file && (file == content || !unwrapper->second_pass)) {
        last->value = file;
        map_put(&unwrapper->whole, KEY(file))->value = file;
    }

    unwrapper->whole_hits++;
    unwrapper->unarchived_hits += !unwrapper->member_depth;
    unwrapper->last_whole = content;
    if (layer->size)
        note_found(unwrapper, layer->nesting.format);
}

/* Adds a layer that decodes no further to the summary of the input. */
static void note_leaf(struct layer *layer, const struct digest *digest, bool random)
{
    struct unwrapper *unwrapper = layer->unwrapper;
    struct bytes head = {layer->header, MIN(layer->size, HEADER_ALLOWANCE)};
    unwrapper->leaf_bytes += layer->size;
    if (!random) {
        unwrapper->nonrandom_bytes += layer->size;
        unwrapper->cipher_format = unwrapper->cipher_format ?: cipher_format(head, &layer->histogram);
    }

    if (layer->size < unwrapper->largest.size)
        return;

    unwrapper->largest = (struct leaf_layer){
        .size = layer->size,
        .entropy = histogram_entropy(&layer->histogram),
        .random = random,
        .binary = histogram_is_binary(&layer->histogram),
        .digest = *digest,
    };
    snprintf(unwrapper->largest.format, FORMAT_SIZE, "%s", layer->nesting.format);
}

static void note_packing(struct unwrapper *unwrapper, uint64_t packed, uint64_t unpacked)
{
    uint64_t ratio = MAX(packed * 1000 / MAX(unpacked, 1), 1);
    unwrapper->packed = unwrapper->packed ? MIN(unwrapper->packed, ratio) : ratio;
}

/* Returns the position of a layer inside the format `name`. The caller provides the buffer `format`. */
static struct nesting nest(struct nesting outer, const char *name, char *format)
{
    snprintf(format, FORMAT_SIZE, "%.53s%s%.9s", outer.format, *outer.format ? "+" : "", name);
    return (struct nesting){.format = format, .depth = outer.depth + 1};
}

/*
 * Returns a number that grows with each layer that may be a file of the original. Names of members count only
 * if the original is a tree without any bytes.
 */
static uint64_t count_finds(const struct unwrapper *unwrapper)
{
    bool names_only = unwrapper->original && !unwrapper->original->size;
    return unwrapper->whole_hits + (names_only ? unwrapper->listing.members.count : 0);
}

/* `guessed` says that other data may have been taken for `encoding` by chance. */
static struct unwrap_result unwrap_encoding(struct unwrapper *unwrapper, const struct encoding *encoding,
                                            struct source *source, struct nesting nesting, bool guessed)
{
    AUTO(source) struct source *decoded = decoder_open(encoding, source);
    uint64_t finds = count_finds(unwrapper);
    char format[FORMAT_SIZE];
    struct guess guess = {.encoding = encoding, .input = source, .output = decoded};
    struct nesting inner = nest(nesting, encoding->name, format);

    inner.guess = encoding->compresses && (guessed || nesting.guess) ? &guess : nesting.guess;
    if (source_peek(decoded, 1).size || !decoded->problem)
        unwrap_layer(unwrapper, decoded, inner);

    /*
     * Text that merely resembles an encoding is not damaged. Our error replaces that of an inner layer, which
     * is only its consequence.
     */
    if (decoded->problem && decoder_gave_up(decoded))
        keep_first(&unwrapper->unsupported, decoded->problem);
    else if (decoded->problem && (decoded->offset || encoding->magic_size > WEAK_MAGIC_SIZE))
        replace_string(&unwrapper->broken, xstrdup(decoded->problem));

    if (encoding->compresses && count_finds(unwrapper) > finds)
        note_packing(unwrapper, source->offset, decoded->offset);
    return (struct unwrap_result){
        .consumed = encoding->compresses && (decoded->offset || !decoded->problem) ? source->offset : 0,
        .produced = decoded->offset,
        .finished = !decoded->problem,
        .untried = decoder_left_untried(decoded),
    };
}

void unwrapper_list_member(struct unwrapper *unwrapper, struct listed_archive *container,
                           const struct archive_member *member, uint64_t size, uint64_t whole_hits)
{
    const struct original_file *content = unwrapper->whole_hits > whole_hits ? unwrapper->last_whole : NULL;
    bool equals_file = content && content->size == size;
    listing_add(&unwrapper->listing, unwrapper->original, container, member, equals_file ? content : NULL);
    if (equals_file || unwrapper->whole_hits != whole_hits + 1)
        return;

    AUTO_FREE char *name = xstrdup(member->name);
    char *extension = strrchr(name, '.');
    if (!extension || extension == name || strchr(extension, '/'))
        return;

    *extension = '\0';
    listing_add(&unwrapper->listing, unwrapper->original, container,
                &(struct archive_member){.name = name, .type = S_IFREG, .has_data = true}, content);
}

static void unwrap_member(struct unwrapper *unwrapper, struct unpacker *unpacker,
                          struct listed_archive *container, struct nesting nesting)
{
    uint64_t hits = unwrapper->hits, whole_hits = unwrapper->whole_hits;
    char *broken = TAKE(unwrapper->broken);
    if (unpacker->member.has_data) {
        unwrapper->member_depth++;
        unwrap_layer(unwrapper, &unpacker->data, nesting);
        unwrapper->member_depth--;
    }

    /*
     * Damage inside a member that holds nothing of the original does not make the archive damaged. It takes
     * an index to know that.
     */
    if (unwrapper->hits == hits && !wants_only_whole_files(unwrapper))
        replace_string(&unwrapper->broken, NULL);
    if (broken)
        replace_string(&unwrapper->broken, broken);

    unwrapper->member_hits += unwrapper->hits - hits;
    if (container && unpacker->member.name)
        unwrapper_list_member(unwrapper, container, &unpacker->member, unpacker->data.offset, whole_hits);
}

/* If some members are encrypted, `produced` is 0, so that the archive itself is judged as a leaf. */
static struct unwrap_result unwrap_archive(struct unwrapper *unwrapper, const struct archive_format *archive,
                                           struct source *source, struct nesting nesting)
{
    AUTO(scratch) struct scratch copy = {0};
    struct stored stored = nesting.stored ? *nesting.stored : (struct stored){0};
    if (archive->seeks && !nesting.stored) {
        scratch_add_source(&copy, source);
        stored = scratch_stored(&copy);
        keep_first(&unwrapper->unsupported, copy.problem);
    }

    AUTO(unpacker) struct unpacker *unpacker = unpacker_open(archive, source, &stored);
    struct listed_archive *container = unwrapper->original ? listing_begin(&unwrapper->listing) : NULL;
    uint64_t finds = count_finds(unwrapper);
    char format[FORMAT_SIZE];
    while (!unwrapper->exhausted && unpacker_next(unpacker))
        unwrap_member(unwrapper, unpacker, container, nest(nesting, archive->name, format));

    keep_first(&unwrapper->broken, unpacker->broken);
    /* Other data can begin like a zip by chance, but it has no directory and nothing comes out of it. */
    if (!unpacker->broken || unpacker->unpacked) {
        keep_first(&unwrapper->unsupported, unpacker->unsupported);
        unwrapper->encrypted_members |= unpacker->encrypted;
    }

    /* A zip compresses each member separately. Its headers are left out, or they would hide the saving. */
    if (archive->compresses && count_finds(unwrapper) > finds)
        note_packing(unwrapper, streq(archive->name, "zip") ? unpacker->packed : stored.size,
                     unpacker->unpacked);
    return (struct unwrap_result){
        .consumed = unpacker->consumed,
        .produced = unpacker->encrypted ? 0 : unpacker->unpacked,
        .finished = !unpacker->broken && !unpacker->unsupported,
        .untried = unpacker->untried,
    };
}

/* The fields of an unwrapper that speculative decoding must not change. */
struct speculation {
    struct leaf_layer largest;
    uint64_t leaf_bytes, nonrandom_bytes, whole_hits;
    const char *cipher_format;
    char *broken, *unsupported;
    bool encrypted_members, speculating;
    bool trusted; /* the guess was good enough to keep `unsupported` and `encrypted_members` */
};

static struct speculation begin_speculation(struct unwrapper *unwrapper)
{
    struct speculation saved = {
        .largest = unwrapper->largest,
        .leaf_bytes = unwrapper->leaf_bytes,
        .nonrandom_bytes = unwrapper->nonrandom_bytes,
        .whole_hits = unwrapper->whole_hits,
        .cipher_format = unwrapper->cipher_format,
        .broken = TAKE(unwrapper->broken),
        .unsupported = TAKE(unwrapper->unsupported),
        .encrypted_members = unwrapper->encrypted_members,
        .speculating = unwrapper->speculating,
    };
    unwrapper->speculating = true;
    return saved;
}

static void end_speculation(struct unwrapper *unwrapper, const struct speculation *saved)
{
    unwrapper->largest = saved->largest;
    unwrapper->leaf_bytes = saved->leaf_bytes;
    unwrapper->nonrandom_bytes = saved->nonrandom_bytes;
    unwrapper->cipher_format = saved->cipher_format;
    unwrapper->speculating = saved->speculating;

    /* A guess that led to a whole file was right, so the damage that it met is real. */
    if (saved->broken || unwrapper->whole_hits == saved->whole_hits)
        replace_string(&unwrapper->broken, saved->broken);
    if (saved->unsupported || !saved->trusted)
        replace_string(&unwrapper->unsupported, saved->unsupported);
    if (!saved->trusted)
        unwrapper->encrypted_members = saved->encrypted_members;
}

/*
 * Whether a layer that has just been decoded on trial is really compressed, and not ciphertext that decodes
 * by chance. Length settles that for deflate and LZMA. But one ciphertext in 1,400 is valid brotli for longer
 * than the trial, and one in 60,000 even up to an end mark, so that mark must also be where the layer ends.
 */
static bool is_beyond_chance(struct layer *layer, const struct encoding *encoding,
                             struct unwrap_result result)
{
    if (result.consumed < TRIAL_SIZE)
        return false;
    if (!encoding->accepts_noise)
        return true;
    return result.finished && source_peek(&layer->source, TRAILER_ALLOWANCE + 1).size <= TRAILER_ALLOWANCE;
}

/* Tries brotli, raw deflate and raw LZMA, which have no magic number and look much like ciphertext. */
static struct unwrap_result unwrap_by_trial(struct layer *layer)
{
    struct unwrapper *unwrapper = layer->unwrapper;
    size_t header_size;
    struct bytes head = source_peek(&layer->source, LONG_TRIAL_SIZE);
    const struct encoding *encoding = layer->matcher.following ? NULL : encoding_try(head, &header_size);
    if (!encoding)
        return (struct unwrap_result){0};

    /* The guess may be wrong, so the bytes that the decoder takes are also collected undecoded. */
    struct scratch *collected = layer->nesting.depth ? unwrapper->collected : NULL;
    AUTO(scratch) struct scratch copy = {0};
    if (collected) {
        layer->tee = &copy;
        scratch_add(&copy, head);
    }

    uint64_t whole_hits = unwrapper->whole_hits;
    struct speculation saved = begin_speculation(unwrapper);
    source_skip(&layer->source, header_size);
    struct unwrap_result result = unwrap_encoding(unwrapper, encoding, &layer->source, layer->nesting, true);
    saved.trusted = result.untried;
    end_speculation(unwrapper, &saved);

    layer->tee = NULL;
    if (collected) {
        struct stored stored = scratch_stored(&copy);
        AUTO(stored_reader) struct stored_reader taken = stored_reader_open(&stored, 0, layer->source.offset);
        scratch_add_source(collected, &taken.source);
        keep_first(&unwrapper->unsupported, copy.problem);
    }

    if (unwrapper->whole_hits > whole_hits)
        return (struct unwrap_result){.consumed = result.consumed};

    if (is_beyond_chance(layer, encoding, result))
        unwrapper->nonrandom_bytes += result.produced;
    return (struct unwrap_result){0};
}

static struct unwrap_result decode_layer(struct layer *layer)
{
    struct unwrapper *unwrapper = layer->unwrapper;
    struct bytes head = source_peek(&layer->source, DETECTION_SIZE);
    const struct archive_format *archive = archive_detect(head);
    const struct encoding *encoding = archive ? NULL : encoding_detect(head);

    /* An archive that is one of the original's own files is compared as it is, damaged or not. */
    bool may_be_file = unwrapper->member_depth || (layer->nesting.depth && wants_only_whole_files(unwrapper));
    if (unwrapper->original && may_be_file && original_has_encoded_prefix(unwrapper->original, head))
        return (struct unwrap_result){0};
    if (layer->nesting.depth == DEPTH_LIMIT) {
        /* A wrong guess may give a run of one digit, and some of those decode to digits again without end. */
        bool is_garbage = layer->nesting.guess && head.size >= ANCHOR && is_padding(head.data);
        unwrapper->exhausted |= (archive || encoding) && !is_garbage;
        return (struct unwrap_result){0};
    }

    layer->is_streamed_archive = archive && !archive->seeks;
    if (archive)
        return unwrap_archive(unwrapper, archive, &layer->source, layer->nesting);
    if (encoding)
        return unwrap_encoding(unwrapper, encoding, &layer->source, layer->nesting, false);
    return unwrapper->index ? unwrap_by_trial(layer) : (struct unwrap_result){0};
}

/*
 * Reads what no decoder took of the layer, up to the offset `end`. If the layer was `decoded`, returns how
 * many of those bytes are not zero padding.
 */
static uint64_t drain(struct layer *layer, uint64_t end, bool decoded)
{
    struct scratch *collected = layer->nesting.depth ? layer->unwrapper->collected : NULL;
    uint64_t trailing = 0;
    for (struct bytes rest; layer->source.offset < end && (rest = source_peek(&layer->source, 1)).size;) {
        rest.size = MIN(rest.size, end - layer->source.offset);
        for (size_t i = 0; decoded && i < rest.size; i++)
            trailing += rest.data[i] != '\0';
        /* While every byte so far matches the original, decoding the layer again would find nothing new. */
        if (collected && layer->matcher.followed < layer->size)
            scratch_add(collected, rest);
        source_skip(&layer->source, rest.size);
    }
    return trailing;
}

/* Whether the decompressor has done what random bytes do not make it do. */
static bool is_borne_out(const struct guess *guess)
{
    const struct encoding *encoding = guess->encoding;
    if (!encoding)
        return false;
    if (decoder_saw_flush(guess->output))
        return true;

    /* A format without a magic number has no checksum either, so its end must also be that of the input. */
    bool finished = !source_peek(guess->output, 1).size && !guess->output->problem;
    if (finished && (!encoding->no_magic || !source_peek(guess->input, 1).size))
        return true;

    uint64_t consumed = guess->input->offset;
    return !encoding->accepts_noise && consumed >= TRIAL_SIZE &&
           guess->output->offset >= REAL_EXPANSION * consumed;
}

static uint64_t collected_size(const struct unwrapper *unwrapper)
{
    return unwrapper->collected ? unwrapper->collected->extent.size : 0;
}

/*
 * Ends the search of a layer. `collected` is what collected_size() was when the layer began. `only_framing`
 * says that it has nothing but headers and padding, besides members that have been searched by themselves.
 */
static void finish_search(struct layer *layer, bool random, bool only_framing, uint64_t collected)
{
    struct unwrapper *unwrapper = layer->unwrapper;
    uint64_t hits = unwrapper->hits;
    struct searched_bytes searched = {
        .format = layer->nesting.format,
        .shortest_weak = random || unwrapper->speculating ? SHORTEST_UNLIKELY_MATCH : 0,
        .may_be_garbage = layer->nesting.guess && !is_borne_out(layer->nesting.guess),
    };

    matcher_finish(&layer->matcher);
    if (only_framing && !layer->matcher.found_needle && may_all_be_chance(unwrapper->original, &layer->found))
        matcher_retract(&layer->matcher);
    unwrapper_add_matches(unwrapper, &layer->matcher, searched);
    if (searched.may_be_garbage && unwrapper->hits == hits && collected_size(unwrapper) > collected)
        coverage_add(&unwrapper->collected_garbage, (struct span){collected, collected_size(unwrapper)});
}

static struct unwrap_result unwrap_layer(struct unwrapper *unwrapper, struct source *source,
                                         struct nesting nesting)
{
    uint64_t collected = collected_size(unwrapper);
    AUTO_FREE struct layer *layer = NEW(struct layer);
    AUTO(hasher) struct hasher *hasher = needs_digest(unwrapper->original, nesting) ? hasher_new() : NULL;
    *layer = (struct layer){
        .source = {.pull = pull_layer},
        .inner = source,
        .unwrapper = unwrapper,
        .nesting = nesting,
        .hasher = hasher,
        .equal_so_far = unwrapper->original && unwrapper->original->files.count == 1,
        .matcher = {.index = unwrapper->index, .found = &layer->found},
    };

    struct unwrap_result result = decode_layer(layer);
    bool was_read_in_place = nesting.stored && result.consumed > layer->source.offset;

    /* libarchive stops inside a block that it has only borrowed, so a part of the archive is still to be
     * read. */
    if (layer->is_streamed_archive)
        drain(layer, result.consumed, false);
    uint64_t trailing =
        drain(layer, UINT64_MAX, result.produced && (layer->is_streamed_archive || !was_read_in_place));
    bool only_framing = layer->is_streamed_archive && result.produced && result.finished && !trailing;

    size_t skipped = MIN(layer->size / 2, HEADER_ALLOWANCE);
    histogram_add(&layer->histogram,
                  (struct bytes){layer->header + skipped, MIN(layer->size, HEADER_ALLOWANCE) - skipped});
    bool random = histogram_looks_random(&layer->histogram);
    struct digest digest = hasher ? hasher_finish(hasher) : (struct digest){0};

    if (unwrapper->index)
        finish_search(layer, random, only_framing, collected);
    if (unwrapper->original && !layer->source.problem)
        note_whole(layer, &digest);
    if (!result.produced)
        note_leaf(layer, &digest, random);
    else if (!random && !was_read_in_place)
        unwrapper->nonrandom_bytes += trailing;

    source_free(&layer->source);
    return result;
}

static struct nesting outermost(const struct unwrapper *unwrapper, const struct stored_reader *reader)
{
    static const struct guess earlier_guess = {0};
    return (struct nesting){
        .format = "",
        /* Reading `stored` directly would bypass the XOR key. */
        .stored = reader->key.size ? NULL : &reader->stored,
        .guess = unwrapper->in_garbage ? &earlier_guess : NULL,
    };
}

struct unwrap_result unwrap(struct unwrapper *unwrapper, struct stored_reader *reader)
{
    return unwrap_layer(unwrapper, &reader->source, outermost(unwrapper, reader));
}

static bool has_weak_magic(const struct encoding *encoding)
{
    return encoding->magic_size <= WEAK_MAGIC_SIZE || encoding->resembles_numbers;
}

struct unwrap_result unwrap_speculatively(struct unwrapper *unwrapper, struct stored_reader reader,
                                          struct format_hint hint)
{
    struct speculation saved = begin_speculation(unwrapper);
    struct unwrap_result result;
    bool guessed = reader.key.size || (hint.encoding && has_weak_magic(hint.encoding));

    if (hint.archive)
        result = unwrap_archive(unwrapper, hint.archive, &reader.source, outermost(unwrapper, &reader));
    else if (hint.encoding)
        result =
            unwrap_encoding(unwrapper, hint.encoding, &reader.source, outermost(unwrapper, &reader), guessed);
    else
        result = unwrap(unwrapper, &reader);

    /* A decoder that failed may have read into whatever follows, which must still be searched. */
    result.broken = unwrapper->broken != NULL;
    if (result.broken && !hint.archive)
        result.consumed = 0;

    /* A key is chosen so that a header comes out, whatever the data is. */
    bool is_untried = result.untried && !reader.key.size;
    saved.trusted = hint.trusted || is_untried || (result.produced && result.consumed);
    end_speculation(unwrapper, &saved);
    stored_reader_cleanup(&reader);
    return result;
}

struct unwrap_result unwrap_body(struct unwrapper *unwrapper, const struct stored *body)
{
    struct format_hint hint = {.trusted = !unwrapper->second_pass};
    struct unwrap_result result =
        unwrap_speculatively(unwrapper, stored_reader_open(body, 0, body->size), hint);

    if (result.broken && result.produced >= SHORTEST_UPLOAD_PART)
        unwrapper->has_cut_body = true;
    else if (!result.produced && body->size >= SHORTEST_UPLOAD_PART)
        unwrapper->has_split_body |= unwrapper->has_cut_body;
    return result;
}

void unwrapper_cleanup(struct unwrapper *unwrapper)
{
    free(unwrapper->found.at);
    free(unwrapper->found_folded.at);
    free(unwrapper->collected_garbage.at);
    map_clear(&unwrapper->whole, NULL);
    map_clear(&unwrapper->last_equal, NULL);
    listing_cleanup(&unwrapper->listing);
    free(unwrapper->broken);
    free(unwrapper->unsupported);
}
