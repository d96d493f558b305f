/*
 * Adapts each compression library to the decode_step interface, lists all encodings, and drives the steps as
 * a `struct source`. To add a format, write its step and add a row to `encodings`.
 */
#include "content/decode/decoders.h"

#include <archive.h>
#include <brotli/decode.h>
#include <bzlib.h>
#include <ctype.h>
#include <endian.h>
#include <lz4frame.h>
#include <lzma.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "content/decode/archives.h"

/*
 * Enough for xz -9 and zstd --long. zstd and xz may declare more, up to 2 and 4 GB. Their libraries reserve
 * all of it, but touch only as much as they have decoded, so we give up only once that exceeds the limit.
 */
#define WINDOW_LIMIT (160 * MIB)
#define ZSTD_WINDOW_LOG_LIMIT 31
#define RAW_DICTIONARY_SIZE (64 * MIB)

#define ZSTD_BLOCK_HEADER_SIZE 3
#define LZ4_BLOCK_HEADER_SIZE 4

/* A trial skips a header of up to TRIAL_HEADER_LIMIT bytes, and has to decode at least SHORTEST_TRIAL. */
#define TRIAL_HEADER_LIMIT 32
#define SHORTEST_TRIAL 16
/* Only data that expands can fill this. */
#define TRIAL_OUTPUT LONG_TRIAL_SIZE

/* zlib (RFC 1950): the first byte says deflate with a 32 KB window, and the second varies with the level. */
#define ZLIB_METHOD 0x78
#define ZLIB_LEVEL_FLAGS "\x01\x5e\x9c\xda"
#define ZLIB_OVERHEAD 6 /* the header and the checksum */
/* Added to the window bits, this makes inflate() accept both a gzip and a zlib header. */
#define ZLIB_DETECT_HEADER 32
/* inflate() sets this bit of `data_type` when it stops between two blocks. */
#define ZLIB_BETWEEN_BLOCKS 128
/* A flush writes an empty stored block: 3 bits, which may begin a byte, and then these 4 fixed bytes. */
#define FLUSH_MARKER_SIZE 4

/* The header of .lzma: a byte of properties, then the little-endian sizes of dictionary and data. */
#define LZMA_USUAL_PROPERTIES 0x5d
#define LZMA_DICTIONARY_OFFSET 1
#define LZMA_HEADER_SIZE 13
#define LZMA_RANGE_CODER_START 5 /* the bytes that initialize the range coder, of which the first is zero */

/* The control byte of an LZMA2 chunk that resets the dictionary. */
#define LZMA2_STORED_RESET 0x01
#define LZMA2_COMPRESSED_RESET 0xe0 /* or higher */
#define LZMA2_CHUNK_HEADER_SIZE 6

struct inflater {
    z_stream stream;           /* first, so that the state can be used as one */
    uLong block_in, block_out; /* `total_in` and `total_out` at the start of the current block */
};

/* Works like inflate() with Z_NO_FLUSH, but looks at each block that ends, in order to set `flushed`. */
static int inflate_blocks(struct decoding *decoding)
{
    struct inflater *inflater = decoding->state;
    z_stream *stream = &inflater->stream;
    for (;;) {
        int result = inflate(stream, Z_BLOCK);
        if (result != Z_OK || !(stream->data_type & ZLIB_BETWEEN_BLOCKS))
            return result;

        /* An empty block of another type is shorter or much longer. Nobody flushes before sending anything.
         */
        uLong size = stream->total_in - inflater->block_in;
        if (stream->total_out && stream->total_out == inflater->block_out &&
            (size == FLUSH_MARKER_SIZE || size == FLUSH_MARKER_SIZE + 1))
            decoding->flushed = true;
        inflater->block_in = stream->total_in;
        inflater->block_out = stream->total_out;
    }
}

static enum step_status inflate_with(struct decoding *decoding, int window_bits)
{
    if (!decoding->state) {
        decoding->state = NEW(struct inflater);
        if (inflateInit2(decoding->state, window_bits) != Z_OK)
            return STEP_UNTRIED;
    }

    z_stream *stream = decoding->state;
    stream->next_in = (const Bytef *)decoding->in.data;
    stream->avail_in = (uInt)decoding->in.size;
    stream->next_out = (Bytef *)decoding->out;
    stream->avail_out = (uInt)decoding->room;
    int result = inflate_blocks(decoding);
    decoding_advance(decoding, decoding->in.size - stream->avail_in, decoding->room - stream->avail_out);

    switch (result) {
    case Z_OK:
    case Z_BUF_ERROR:
        return STEP_MORE;
    case Z_STREAM_END:
        return STEP_END;
    case Z_NEED_DICT:
        return STEP_UNSUPPORTED;
    case Z_MEM_ERROR:
        return STEP_UNTRIED;
    default:
        return STEP_CORRUPT;
    }
}

static enum step_status step_gzip_or_zlib(struct decoding *decoding)
{
    return inflate_with(decoding, ZLIB_DETECT_HEADER + MAX_WBITS);
}

static enum step_status step_deflate(struct decoding *decoding)
{
    /* Negative window bits mean that there is no header. */
    return inflate_with(decoding, -MAX_WBITS);
}

static void end_zlib(struct decoding *decoding)
{
    inflateEnd(decoding->state);
    free(decoding->state);
}

static bool detect_zlib(struct bytes head)
{
    return head.size > ZLIB_OVERHEAD && head.data[0] == ZLIB_METHOD && head.data[1] &&
           strchr(ZLIB_LEVEL_FLAGS, head.data[1]);
}

/*
 * zstd and lz4 discard the output of a call that fails, which would hide the blocks before some damage. Both
 * ask for the rest of a block and the header of the next. This returns how much to give them without that
 * header.
 */
static size_t input_for_block(const struct decoding *decoding, size_t header_size)
{
    return MIN(decoding->in.size, decoding->wanted > header_size ? decoding->wanted - header_size : 1);
}

static enum step_status step_zstd(struct decoding *decoding)
{
    if (!decoding->state) {
        decoding->state = ZSTD_createDCtx();
        if (!decoding->state)
            return STEP_UNTRIED;
        ZSTD_DCtx_setParameter(decoding->state, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG_LIMIT);
    }
    ZSTD_inBuffer in = {
        .src = decoding->in.data, .size = input_for_block(decoding, ZSTD_BLOCK_HEADER_SIZE), .pos = 0};
    ZSTD_outBuffer out = {.dst = decoding->out, .size = decoding->room, .pos = 0};
    size_t hint = ZSTD_decompressStream(decoding->state, &out, &in);
    decoding_advance(decoding, in.pos, out.pos);
    decoding->wanted = hint;

    switch (ZSTD_getErrorCode(hint)) {
    case ZSTD_error_no_error:
        break;
    case ZSTD_error_frameParameter_windowTooLarge:
    case ZSTD_error_dictionary_wrong:
        return STEP_UNSUPPORTED;
    case ZSTD_error_memory_allocation:
        return STEP_UNTRIED;
    default:
        return STEP_CORRUPT;
    }
    if (decoding->written > WINDOW_LIMIT && ZSTD_sizeof_DCtx(decoding->state) > WINDOW_LIMIT)
        return STEP_UNSUPPORTED;
    return hint == 0 ? STEP_END : STEP_MORE;
}

static void end_zstd(struct decoding *decoding)
{
    ZSTD_freeDCtx(decoding->state);
}

/* pzstd puts a skippable frame before each real one. Such frames have sixteen magic numbers. */
static bool detect_zstd(struct bytes head)
{
    uint32_t magic;
    if (head.size <= sizeof(magic))
        return false;

    memcpy(&magic, head.data, sizeof(magic));
    return (le32toh(magic) & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

/* `on_unknown_option` is the status for a header that names a filter or a flag which liblzma lacks. */
static enum step_status run_lzma(struct decoding *decoding, enum step_status on_unknown_option)
{
    lzma_stream *stream = decoding->state;
    stream->next_in = (const uint8_t *)decoding->in.data;
    stream->avail_in = decoding->in.size;
    stream->next_out = (uint8_t *)decoding->out;
    stream->avail_out = decoding->room;
    lzma_ret result = lzma_code(stream, LZMA_RUN);
    decoding_advance(decoding, decoding->in.size - stream->avail_in, decoding->room - stream->avail_out);

    switch (result) {
    case LZMA_OK:
        return STEP_MORE;
    case LZMA_STREAM_END:
        return STEP_END;
    case LZMA_MEMLIMIT_ERROR:
        return STEP_UNSUPPORTED;
    case LZMA_MEM_ERROR:
        return STEP_UNTRIED;
    case LZMA_OPTIONS_ERROR:
        return on_unknown_option;
    default:
        return STEP_CORRUPT;
    }
}

static enum step_status step_xz(struct decoding *decoding)
{
    if (!decoding->state) {
        decoding->state = NEW(lzma_stream);
        if (lzma_stream_decoder(decoding->state, UINT64_MAX, 0) != LZMA_OK)
            return STEP_UNTRIED;
    }

    /* liblzma reads the options in a header only after it has verified the header's CRC. */
    enum step_status status = run_lzma(decoding, STEP_UNTRIED);
    if (status == STEP_MORE && decoding->written > WINDOW_LIMIT &&
        lzma_memusage(decoding->state) > WINDOW_LIMIT)
        return STEP_UNSUPPORTED;
    return status;
}

/* Other data often resembles the header of .lzma, so the size of window that it declares is not reserved. */
static enum step_status step_lzma(struct decoding *decoding)
{
    if (!decoding->state) {
        decoding->state = NEW(lzma_stream);
        if (lzma_auto_decoder(decoding->state, WINDOW_LIMIT, 0) != LZMA_OK)
            return STEP_UNTRIED;
    }
    return run_lzma(decoding, STEP_UNSUPPORTED);
}

/* The .lzma format has no magic number, so each field of its header must have a plausible value. */
static bool detect_lzma(struct bytes head)
{
    uint32_t dictionary_size;
    if (head.size <= LZMA_HEADER_SIZE || head.data[0] != LZMA_USUAL_PROPERTIES)
        return false;

    memcpy(&dictionary_size, head.data + LZMA_DICTIONARY_OFFSET, sizeof(dictionary_size));
    dictionary_size = le32toh(dictionary_size);
    if (!dictionary_size || dictionary_size % (64 * KIB))
        return false;

    /* The size of the data is either small or unknown (all ones). The range coder then begins with zero. */
    uint8_t size_top_byte = (uint8_t)head.data[LZMA_HEADER_SIZE - 1];
    return (size_top_byte == 0 || size_top_byte == UINT8_MAX) && !head.data[LZMA_HEADER_SIZE];
}

/* A raw stream does not say how it was made, so we assume the properties that every preset has. */
static enum step_status step_raw_lzma(struct decoding *decoding, lzma_vli version)
{
    lzma_options_lzma options = {
        .dict_size = decoding->is_trial ? TRIAL_OUTPUT : RAW_DICTIONARY_SIZE,
        .lc = LZMA_LC_DEFAULT,
        .lp = LZMA_LP_DEFAULT,
        .pb = LZMA_PB_DEFAULT,
    };
    lzma_filter filters[] = {{.id = version, .options = &options}, {.id = LZMA_VLI_UNKNOWN}};

    if (!decoding->state) {
        decoding->state = NEW(lzma_stream);
        if (lzma_raw_decoder(decoding->state, filters) != LZMA_OK)
            return STEP_UNTRIED;
    }
    return run_lzma(decoding, STEP_UNSUPPORTED);
}

static enum step_status step_lzma1(struct decoding *decoding)
{
    return step_raw_lzma(decoding, LZMA_FILTER_LZMA1);
}

static enum step_status step_lzma2(struct decoding *decoding)
{
    return step_raw_lzma(decoding, LZMA_FILTER_LZMA2);
}

/* The first byte of a range coder's output is zero. */
static bool detect_lzma1(struct bytes head)
{
    return head.size > LZMA_RANGE_CODER_START && !head.data[0] && head.data[1];
}

/* The first chunk resets the dictionary. It is either stored, or has a range coder after its header. */
static bool detect_lzma2(struct bytes head)
{
    if (head.size <= LZMA2_CHUNK_HEADER_SIZE)
        return false;

    uint8_t control = (uint8_t)head.data[0];
    return control == LZMA2_STORED_RESET ||
           (control >= LZMA2_COMPRESSED_RESET && !head.data[LZMA2_CHUNK_HEADER_SIZE]);
}

static void end_xz(struct decoding *decoding)
{
    lzma_end(decoding->state);
    free(decoding->state);
}

static enum step_status step_bzip2(struct decoding *decoding)
{
    if (!decoding->state) {
        decoding->state = NEW(bz_stream);
        if (BZ2_bzDecompressInit(decoding->state, 0, 0) != BZ_OK)
            return STEP_UNTRIED;
    }

    bz_stream *stream = decoding->state;
    stream->next_in = (char *)decoding->in.data;
    stream->avail_in = (unsigned)decoding->in.size;
    stream->next_out = decoding->out;
    stream->avail_out = (unsigned)decoding->room;
    int result = BZ2_bzDecompress(stream);
    decoding_advance(decoding, decoding->in.size - stream->avail_in, decoding->room - stream->avail_out);

    if (result == BZ_STREAM_END)
        return STEP_END;
    if (result == BZ_MEM_ERROR)
        return STEP_UNTRIED;
    return result == BZ_OK ? STEP_MORE : STEP_CORRUPT;
}

static void end_bzip2(struct decoding *decoding)
{
    BZ2_bzDecompressEnd(decoding->state);
    free(decoding->state);
}

static enum step_status step_lz4(struct decoding *decoding)
{
    if (!decoding->state &&
        LZ4F_isError(LZ4F_createDecompressionContext((LZ4F_dctx **)&decoding->state, LZ4F_VERSION)))
        return STEP_UNTRIED;
    size_t read = input_for_block(decoding, LZ4_BLOCK_HEADER_SIZE), written = decoding->room;
    size_t hint = LZ4F_decompress(decoding->state, decoding->out, &written, decoding->in.data, &read, NULL);
    decoding_advance(decoding, read, written);
    decoding->wanted = hint;

    if (LZ4F_isError(hint))
        return STEP_CORRUPT;
    return hint == 0 ? STEP_END : STEP_MORE;
}

static void end_lz4(struct decoding *decoding)
{
    LZ4F_freeDecompressionContext(decoding->state);
}

static enum step_status step_brotli(struct decoding *decoding)
{
    if (!decoding->state)
        decoding->state = BrotliDecoderCreateInstance(NULL, NULL, NULL);
    if (!decoding->state)
        return STEP_UNTRIED;

    const uint8_t *in = (const uint8_t *)decoding->in.data;
    uint8_t *out = (uint8_t *)decoding->out;
    size_t left = decoding->in.size, room = decoding->room;
    BrotliDecoderResult result =
        BrotliDecoderDecompressStream(decoding->state, &left, &in, &room, &out, NULL);
    decoding_advance(decoding, decoding->in.size - left, decoding->room - room);

    /* The codes of failed allocations are consecutive and negative. */
    BrotliDecoderErrorCode error = BrotliDecoderGetErrorCode(decoding->state);
    if (error <= BROTLI_DECODER_ERROR_ALLOC_CONTEXT_MODES &&
        error >= BROTLI_DECODER_ERROR_ALLOC_BLOCK_TYPE_TREES)
        return STEP_UNTRIED;
    if (result == BROTLI_DECODER_RESULT_ERROR)
        return STEP_CORRUPT;
    return result == BROTLI_DECODER_RESULT_SUCCESS ? STEP_END : STEP_MORE;
}

static void end_brotli(struct decoding *decoding)
{
    BrotliDecoderDestroyInstance(decoding->state);
}

/* The first line has the form "begin 644 name". */
static bool detect_uuencode(struct bytes head)
{
    size_t start = strlen("begin ");
    return head.size > 16 && memcmp(head.data, "begin ", start) == 0 && isdigit((uint8_t)head.data[start]) &&
           isdigit((uint8_t)head.data[start + 2]) && head.data[start + 3] == ' ';
}

static void end_malloced(struct decoding *decoding)
{
    free(decoding->state);
}

/* PREFIX gives the usual first bytes, of which `size` never vary. With MAGIC, none of them varies. */
#define PREFIX(text, size) .prefix = {text, sizeof(text) - 1}, .magic_size = (size)
#define MAGIC(text) PREFIX(text, sizeof(text) - 1)

/* clang-format off */
const struct encoding encodings[] = {
    {.name = "gzip", PREFIX("\x1f\x8b\x08\0\0\0\0\0\0\x03", 3), .compresses = true,
     .step = step_gzip_or_zlib, .end = end_zlib},
    {.name = "zstd", PREFIX("\x28\xb5\x2f\xfd\x04\x58", 4), .compresses = true, .detect = detect_zstd,
     .step = step_zstd, .end = end_zstd},
    {.name = "xz", PREFIX("\3757zXZ\0\0\x04\xe6\xd6\xb4\x46\x02\0\x21\x01\x16\0\0\0\x74\x2f\xe5\xa3", 6),
     .compresses = true, .step = step_xz, .end = end_xz},
    {.name = "bzip2", PREFIX("BZh91AY&SY", 3), .compresses = true, .step = step_bzip2, .end = end_bzip2},
    {.name = "lz4", PREFIX("\x04\x22\x4d\x18\x64\x70\xb9", 4), .compresses = true,
     .step = step_lz4, .end = end_lz4},
    {.name = "lzma", PREFIX("\x5d\0\0\x80\0\xff\xff\xff\xff\xff\xff\xff\xff", 5), .compresses = true,
     .resembles_numbers = true, .detect = detect_lzma, .step = step_lzma, .end = end_xz},
    {.name = "zlib", PREFIX("\x78\x9c", 0), .compresses = true, .detect = detect_zlib,
     .step = step_gzip_or_zlib, .end = end_zlib},

    /*
     * libarchive decodes these. It is not used for those above because it does not check gzip's CRC, and
     * reads past the end of a stream that lies inside other data.
     */
    {.name = "lzip", MAGIC("LZIP\x01"), .compresses = true, .filter = archive_read_support_filter_lzip},
    {.name = "lz4", MAGIC("\x02\x21\x4c\x18"), .compresses = true, .filter = archive_read_support_filter_lz4},
    {.name = "compress", MAGIC("\x1f\x9d\x90"), .compresses = true,
     .filter = archive_read_support_filter_compress},
    {.name = "uuencode", .detect = detect_uuencode, .filter = archive_read_support_filter_uu},

    /* These are only recognised, so that they pass neither for ciphertext nor for the wrong contents. */
    {.name = "lzop", MAGIC("\x89LZO\0\r\n"), .compresses = true},
    {.name = "lrzip", MAGIC("LRZI\0"), .compresses = true},
    {.name = "rzip", MAGIC("RZIP\x02"), .compresses = true},
    {.name = "grzip", MAGIC("GRZipII\0"), .compresses = true},
    {.name = "bzip3", MAGIC("BZ3v1"), .compresses = true},
    {.name = "snappy", MAGIC("\xff\x06\0\0sNaPpY"), .compresses = true},
    {.name = "s2", MAGIC("\xff\x06\0\0S2sTwO"), .compresses = true},
    {.name = "zpaq", MAGIC("7kSt\xa0\x31\x83\xd3"), .compresses = true},
    {.name = "zpaq", MAGIC("zPQ\x01\x01"), .compresses = true},
    {.name = "zpaq", MAGIC("zPQ\x02\x01"), .compresses = true},
    {.name = "ppmd", MAGIC("\x8f\xaf\xac\x84"), .compresses = true},
    {.name = "lzfse", MAGIC("bvx2"), .compresses = true},
    {.name = "squashfs", MAGIC("hsqs"), .compresses = true},
    {.name = "wim", MAGIC("MSWIM\0\0\0"), .compresses = true},

    {.name = "armour", .detect = detect_armour, .step = step_armour, .end = end_malloced},
    {.name = "hex", .detect = detect_hex, .step = step_hex, .end = end_malloced},
    {.name = "base32", .detect = detect_base32, .step = step_base32, .end = end_malloced},
    {.name = "base64", .detect = detect_base64, .step = step_base64, .end = end_malloced},

    /* These have no magic number. */
    {.name = "deflate", .no_magic = true, .compresses = true, .step = step_deflate, .end = end_zlib},
    {.name = "lzma2", .no_magic = true, .compresses = true, .detect = detect_lzma2,
     .step = step_lzma2, .end = end_xz},
    {.name = "lzma1", .no_magic = true, .compresses = true, .detect = detect_lzma1,
     .step = step_lzma1, .end = end_xz},
    {.name = "brotli", .no_magic = true, .compresses = true, .accepts_noise = true,
     .step = step_brotli, .end = end_brotli},
    {.name = "chunked", .no_magic = true, .step = step_chunked, .end = end_malloced},
    {.name = "websocket", .no_magic = true, .step = step_websocket, .end = end_malloced},
    {.name = "json", .no_magic = true, .step = step_json},
    {.name = "url", .no_magic = true, .step = step_url},
    {.name = "xml", .no_magic = true, .step = step_xml},
    {.name = "escapes", .no_magic = true, .step = step_any_escape},
    {0},
};
/* clang-format on */

static bool begins_stream(const struct encoding *encoding, struct bytes head)
{
    if (encoding->no_magic)
        return false;
    if (encoding->magic_size && head.size > encoding->magic_size &&
        memcmp(head.data, encoding->prefix.data, encoding->magic_size) == 0)
        return true;
    return encoding->detect && encoding->detect(head);
}

static bool step_failed(enum step_status status)
{
    return status == STEP_CORRUPT || status == STEP_UNSUPPORTED || status == STEP_UNTRIED;
}

const struct encoding *encoding_detect(struct bytes head)
{
    head.size = MIN(head.size, DETECTION_SIZE);
    for (const struct encoding *encoding = encodings; encoding->name; encoding++)
        if (begins_stream(encoding, head))
            return encoding;
    return NULL;
}

/*
 * Returns how much of `data` decodes without an error to something longer than itself, or 0. `more` is what
 * follows `data`, and may be empty.
 */
static size_t run_trial(const struct encoding *encoding, struct bytes data, struct bytes more)
{
    char out[TRIAL_OUTPUT];
    struct decoding decoding = {.in = data, .out = out, .room = sizeof(out), .is_trial = true};
    if (encoding->detect && !encoding->detect(data))
        return 0;

    enum step_status status = encoding->step(&decoding);
    size_t consumed = data.size - decoding.in.size;

    /* The code tables of brotli alone can be longer than `data`. */
    bool may_be_in_tables = encoding->accepts_noise && !decoding.written;
    if (status == STEP_MORE && !decoding.in.size && decoding.written <= consumed && more.size) {
        decoding.in = more;
        status = encoding->step(&decoding);
        consumed += more.size - decoding.in.size;
    }
    if (decoding.state)
        encoding->end(&decoding);

    /* Short messages do not shrink. They count if they are flushed, or end just where the input does. */
    bool ends_with_input = status == STEP_END && decoding.written && consumed == data.size && !more.size;
    if (decoding.flushed || ends_with_input)
        return MAX(MIN(consumed, data.size), SHORTEST_TRIAL);

    if (step_failed(status))
        return 0;
    if (!decoding.room)
        return data.size;
    if (decoding.written > consumed)
        return MIN(consumed, data.size);

    /* They can even outweigh the output of the long trial. Any other find is better than this one. */
    return may_be_in_tables && status == STEP_MORE && consumed > data.size ? SHORTEST_TRIAL : 0;
}

const struct encoding *encoding_try(struct bytes head, size_t *header_size)
{
    const struct encoding *best = NULL;
    size_t longest = SHORTEST_TRIAL - 1, size = MIN(head.size, TRIAL_SIZE);
    if (utf8_valid(utf8_prefix(head, DETECTION_SIZE)))
        return NULL;

    struct bytes more = {head.data + size, MIN(head.size, LONG_TRIAL_SIZE) - size};
    for (size_t skip = 0; !skip || (skip <= TRIAL_HEADER_LIMIT && skip + longest < size); skip++) {
        for (const struct encoding *encoding = encodings; encoding->name; encoding++) {
            if (!encoding->no_magic || !encoding->compresses)
                continue;
            size_t length = run_trial(encoding, (struct bytes){head.data + skip, size - skip}, more);
            if (length > longest) {
                best = encoding;
                longest = length;
                *header_size = skip;
            }
        }
    }
    return best;
}

const struct encoding *encoding_named(const char *name)
{
    const struct encoding *encoding = encodings;
    while (!streq(encoding->name, name))
        encoding++;
    return encoding;
}

struct stream_decoder {
    struct source source, *inner;
    const struct encoding *encoding;
    struct decoding decoding;
    struct unfilter *filter;
    enum step_status status;
};

static void reset(struct stream_decoder *decoder)
{
    if (decoder->decoding.state)
        decoder->encoding->end(&decoder->decoding);
    decoder->decoding.state = NULL;
    decoder->decoding.written = 0;
}

static int report_failure(const struct stream_decoder *decoder)
{
    const struct encoding *encoding = decoder->encoding;
    if (decoder->status == STEP_CORRUPT)
        return fail("the %s data is cut or corrupt", encoding->name);
    if (!encoding->step && !encoding->filter)
        return fail("there is no decoder for %s", encoding->name);
    return fail("the %s data needs a dictionary, an option or more memory than the decoder has",
                encoding->name);
}

static ssize_t pull(struct source *source, char *data, size_t size)
{
    struct stream_decoder *decoder = CONTAINER_OF(source, struct stream_decoder, source);
    struct decoding *decoding = &decoder->decoding;
    decoding->out = data;
    decoding->room = size;

    while (decoder->status == STEP_MORE && decoding->room == size) {
        struct bytes next = source_peek(decoder->inner, DECODER_LOOKAHEAD);
        decoding->in = next;
        decoding->input_ended = !next.size;
        decoder->status = decoder->encoding->step(decoding);
        source_skip(decoder->inner, next.size - decoding->in.size);

        /* A step that wants more but neither reads nor writes has met the end of a truncated stream. */
        if (decoder->status == STEP_MORE && decoding->room == size && next.size == decoding->in.size)
            decoder->status = STEP_CORRUPT;

        /* Another stream may follow, as after `cat a.gz b.gz`. */
        if (decoder->status == STEP_END && decoder->encoding->compresses &&
            begins_stream(decoder->encoding, source_peek(decoder->inner, DECODER_LOOKAHEAD))) {
            reset(decoder);
            decoder->status = STEP_MORE;
        }
    }

    if (decoding->room == size && step_failed(decoder->status))
        return report_failure(decoder);
    return (ssize_t)(size - decoding->room);
}

static ssize_t pull_filtered(struct source *source, char *data, size_t size)
{
    struct stream_decoder *decoder = CONTAINER_OF(source, struct stream_decoder, source);
    if (!decoder->filter)
        decoder->filter = unfilter_open(decoder->encoding->filter, decoder->inner);

    ssize_t count = unfilter_read(decoder->filter, data, size);
    if (count >= 0)
        return count;
    decoder->status = (enum step_status)count;
    return report_failure(decoder);
}

bool decoder_saw_flush(struct source *decoder)
{
    return CONTAINER_OF(decoder, struct stream_decoder, source)->decoding.flushed;
}

bool decoder_left_untried(struct source *decoder)
{
    return CONTAINER_OF(decoder, struct stream_decoder, source)->status == STEP_UNTRIED;
}

bool decoder_gave_up(struct source *decoder)
{
    return CONTAINER_OF(decoder, struct stream_decoder, source)->status == STEP_UNSUPPORTED ||
           decoder_left_untried(decoder);
}

static void release(struct source *source)
{
    struct stream_decoder *decoder = CONTAINER_OF(source, struct stream_decoder, source);
    reset(decoder);
    unfilter_free(decoder->filter);
    free(decoder);
}

struct source *decoder_open(const struct encoding *encoding, struct source *inner)
{
    struct stream_decoder *decoder = NEW(struct stream_decoder);
    *decoder = (struct stream_decoder){
        .source = {.pull = encoding->filter ? pull_filtered : pull, .release = release},
        .inner = inner,
        .encoding = encoding,
        .status = encoding->step || encoding->filter ? STEP_MORE : STEP_UNSUPPORTED,
    };
    return &decoder->source;
}
