#include "content/decode/decoders.h"

#include <archive.h>
#include <brotli/decode.h>
#include <bzlib.h>
#include <ctype.h>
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

/* Enough for xz -9 and zstd --long. A larger window of zstd costs only as much memory as has been decoded. */
#define WINDOW_LIMIT (160 * MIB)
#define ZSTD_WINDOW_LOG_LIMIT 31
#define RAW_DICTIONARY_SIZE (64 * MIB)
#define TRIAL_HEADER_LIMIT 32
#define TRIAL_OUTPUT (32 * KIB)
#define SHORTEST_TRIAL 16

static int inflate_with(struct decoding *decoding, int window_bits)
{
    z_stream *stream = decoding->state;
    if (!stream && inflateInit2(stream = decoding->state = NEW(z_stream), window_bits) != Z_OK)
        return -1;
    stream->next_in = (const Bytef *)decoding->in.data;
    stream->avail_in = (uInt)decoding->in.size;
    stream->next_out = (Bytef *)decoding->out;
    stream->avail_out = (uInt)decoding->room;
    int result = inflate(stream, Z_NO_FLUSH);
    decoding_advance(decoding, decoding->in.size - stream->avail_in, decoding->room - stream->avail_out);
    if (result == Z_NEED_DICT || result == Z_MEM_ERROR)
        return STEP_UNSUPPORTED;
    return result == Z_STREAM_END ? 1 : result == Z_OK || result == Z_BUF_ERROR ? 0 : -1;
}

static int step_gzip_or_zlib(struct decoding *decoding)
{
    return inflate_with(decoding, 32 + MAX_WBITS);
}

static int step_deflate(struct decoding *decoding)
{
    return inflate_with(decoding, -MAX_WBITS);
}

static void end_zlib(struct decoding *decoding)
{
    inflateEnd(decoding->state);
    free(decoding->state);
}

static bool detect_zlib(struct bytes head)
{
    return head.size > 6 && head.data[0] == 0x78 && head.data[1] && strchr("\x01\x5e\x9c\xda", head.data[1]);
}

static int step_zstd(struct decoding *decoding)
{
    if (!decoding->state)
        ZSTD_DCtx_setParameter(decoding->state = ZSTD_createDCtx(), ZSTD_d_windowLogMax,
                               ZSTD_WINDOW_LOG_LIMIT);
    ZSTD_inBuffer in = {.src = decoding->in.data, .size = decoding->in.size, .pos = 0};
    ZSTD_outBuffer out = {.dst = decoding->out, .size = decoding->room, .pos = 0};
    size_t hint = ZSTD_decompressStream(decoding->state, &out, &in);
    decoding_advance(decoding, in.pos, out.pos);

    switch (ZSTD_getErrorCode(hint)) {
    case ZSTD_error_no_error:
        break;
    case ZSTD_error_frameParameter_windowTooLarge:
    case ZSTD_error_dictionary_wrong:
    case ZSTD_error_memory_allocation:
        return STEP_UNSUPPORTED;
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
    return head.size > 4 && (head.data[0] & 0xf0) == 0x50 && memcmp(head.data + 1, "\x2a\x4d\x18", 3) == 0;
}

static int run_lzma(struct decoding *decoding)
{
    lzma_stream *stream = decoding->state;
    stream->next_in = (const uint8_t *)decoding->in.data;
    stream->avail_in = decoding->in.size;
    stream->next_out = (uint8_t *)decoding->out;
    stream->avail_out = decoding->room;
    lzma_ret result = lzma_code(stream, LZMA_RUN);
    decoding_advance(decoding, decoding->in.size - stream->avail_in, decoding->room - stream->avail_out);
    if (result == LZMA_MEMLIMIT_ERROR || result == LZMA_MEM_ERROR || result == LZMA_OPTIONS_ERROR)
        return STEP_UNSUPPORTED;
    return result == LZMA_STREAM_END ? 1 : result == LZMA_OK ? 0 : -1;
}

static int step_xz(struct decoding *decoding)
{
    if (!decoding->state && lzma_auto_decoder(decoding->state = NEW(lzma_stream), WINDOW_LIMIT, 0) != LZMA_OK)
        return STEP_UNSUPPORTED;
    return run_lzma(decoding);
}

/* The header of .lzma has no magic number: the usual properties, then a dictionary of at least 64 KB. */
static bool detect_lzma(struct bytes head)
{
    return head.size > 13 && memcmp(head.data, "\x5d\0\0", 3) == 0 && (head.data[3] || head.data[4]) &&
           !head.data[13] && (uint8_t)(head.data[12] + 1) <= 1;
}

/* A raw stream does not say how it was made, so we assume the properties that every preset has. */
static int step_raw_lzma(struct decoding *decoding, lzma_vli version)
{
    lzma_options_lzma options = {
        .dict_size = RAW_DICTIONARY_SIZE,
        .lc = LZMA_LC_DEFAULT,
        .lp = LZMA_LP_DEFAULT,
        .pb = LZMA_PB_DEFAULT,
    };
    lzma_filter filters[] = {{.id = version, .options = &options}, {.id = LZMA_VLI_UNKNOWN}};
    if (!decoding->state && lzma_raw_decoder(decoding->state = NEW(lzma_stream), filters) != LZMA_OK)
        return STEP_UNSUPPORTED;
    return run_lzma(decoding);
}

static int step_lzma1(struct decoding *decoding)
{
    return step_raw_lzma(decoding, LZMA_FILTER_LZMA1);
}

static int step_lzma2(struct decoding *decoding)
{
    return step_raw_lzma(decoding, LZMA_FILTER_LZMA2);
}

/* The first byte of a range coder's output is zero. */
static bool detect_lzma1(struct bytes head)
{
    return head.size > 5 && !head.data[0] && head.data[1];
}

/* The first chunk resets the dictionary, and is either stored or has a range coder after 6 bytes. */
static bool detect_lzma2(struct bytes head)
{
    return head.size > 6 && (head.data[0] == 1 || ((uint8_t)head.data[0] >= 0xe0 && !head.data[6]));
}

static void end_xz(struct decoding *decoding)
{
    lzma_end(decoding->state);
    free(decoding->state);
}

static int step_bzip2(struct decoding *decoding)
{
    bz_stream *stream = decoding->state;
    if (!stream && BZ2_bzDecompressInit(stream = decoding->state = NEW(bz_stream), 0, 0) != BZ_OK)
        return -1;
    stream->next_in = (char *)decoding->in.data;
    stream->avail_in = (unsigned)decoding->in.size;
    stream->next_out = decoding->out;
    stream->avail_out = (unsigned)decoding->room;
    int result = BZ2_bzDecompress(stream);
    decoding_advance(decoding, decoding->in.size - stream->avail_in, decoding->room - stream->avail_out);
    return result == BZ_STREAM_END ? 1 : result == BZ_OK ? 0 : -1;
}

static void end_bzip2(struct decoding *decoding)
{
    BZ2_bzDecompressEnd(decoding->state);
    free(decoding->state);
}

static int step_lz4(struct decoding *decoding)
{
    if (!decoding->state &&
        LZ4F_isError(LZ4F_createDecompressionContext((LZ4F_dctx **)&decoding->state, LZ4F_VERSION)))
        return -1;
    size_t read = decoding->in.size, written = decoding->room;
    size_t hint = LZ4F_decompress(decoding->state, decoding->out, &written, decoding->in.data, &read, NULL);
    decoding_advance(decoding, read, written);
    return LZ4F_isError(hint) ? -1 : hint == 0;
}

static void end_lz4(struct decoding *decoding)
{
    LZ4F_freeDecompressionContext(decoding->state);
}

static int step_brotli(struct decoding *decoding)
{
    if (!decoding->state && !(decoding->state = BrotliDecoderCreateInstance(NULL, NULL, NULL)))
        return STEP_UNSUPPORTED;

    const uint8_t *in = (const uint8_t *)decoding->in.data;
    uint8_t *out = (uint8_t *)decoding->out;
    size_t left = decoding->in.size, room = decoding->room;
    BrotliDecoderResult result =
        BrotliDecoderDecompressStream(decoding->state, &left, &in, &room, &out, NULL);
    decoding_advance(decoding, decoding->in.size - left, decoding->room - room);

    if (result == BROTLI_DECODER_RESULT_ERROR)
        return STEP_CORRUPT;
    return result == BROTLI_DECODER_RESULT_SUCCESS ? STEP_END : STEP_MORE;
}

static void end_brotli(struct decoding *decoding)
{
    BrotliDecoderDestroyInstance(decoding->state);
}

static bool detect_uuencode(struct bytes head)
{
    size_t start = strlen("begin ");
    return head.size > 16 && memcmp(head.data, "begin ", start) == 0 && isdigit((uint8_t)head.data[start]) &&
           isdigit((uint8_t)head.data[start + 2]) && head.data[start + 3] == ' ';
}

static void end_plain(struct decoding *decoding)
{
    free(decoding->state);
}

/* An opening of which the first `size` bytes never vary, and one that is all magic number. */
#define OPENING(text, size) .opening = {text, sizeof(text) - 1}, .magic_size = (size)
#define MAGIC(text) OPENING(text, sizeof(text) - 1)

/* clang-format off */
const struct encoding encodings[] = {
    {.name = "gzip", OPENING("\x1f\x8b\x08\0\0\0\0\0\0\x03", 3), .compresses = true,
     .step = step_gzip_or_zlib, .end = end_zlib},
    {.name = "zstd", OPENING("\x28\xb5\x2f\xfd\x04\x58", 4), .compresses = true, .detect = detect_zstd,
     .step = step_zstd, .end = end_zstd},
    {.name = "xz", OPENING("\3757zXZ\0\0\x04\xe6\xd6\xb4\x46\x02\0\x21\x01\x16\0\0\0\x74\x2f\xe5\xa3", 6),
     .compresses = true, .step = step_xz, .end = end_xz},
    {.name = "bzip2", OPENING("BZh91AY&SY", 3), .compresses = true, .step = step_bzip2, .end = end_bzip2},
    {.name = "lz4", OPENING("\x04\x22\x4d\x18\x64\x70\xb9", 4), .compresses = true,
     .step = step_lz4, .end = end_lz4},
    {.name = "lzma", OPENING("\x5d\0\0\x80\0\xff\xff\xff\xff\xff\xff\xff\xff", 5), .compresses = true,
     .detect = detect_lzma, .step = step_xz, .end = end_xz},
    {.name = "zlib", OPENING("\x78\x9c", 0), .compresses = true, .detect = detect_zlib,
     .step = step_gzip_or_zlib, .end = end_zlib},

    /* libarchive decodes these. It is not used for those above because it does not check gzip's CRC, and reads
     * past the end of a stream that lies inside other data. */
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

    {.name = "armour", .detect = detect_armour, .step = step_armour, .end = end_plain},
    {.name = "hex", .detect = detect_hex, .step = step_hex, .end = end_plain},
    {.name = "base32", .detect = detect_base32, .step = step_base32, .end = end_plain},
    {.name = "base64", .detect = detect_base64, .step = step_base64, .end = end_plain},

    {.name = "deflate", .unmarked = true, .compresses = true, .step = step_deflate, .end = end_zlib},
    {.name = "lzma2", .unmarked = true, .compresses = true, .detect = detect_lzma2,
     .step = step_lzma2, .end = end_xz},
    {.name = "lzma1", .unmarked = true, .compresses = true, .detect = detect_lzma1,
     .step = step_lzma1, .end = end_xz},
    {.name = "brotli", .unmarked = true, .compresses = true, .accepts_noise = true,
     .step = step_brotli, .end = end_brotli},
    {.name = "chunked", .unmarked = true, .step = step_chunked, .end = end_plain},
    {.name = "websocket", .unmarked = true, .step = step_websocket, .end = end_plain},
    {.name = "json", .unmarked = true, .step = step_json},
    {.name = "url", .unmarked = true, .step = step_url},
    {.name = "xml", .unmarked = true, .step = step_xml},
    {.name = "escapes", .unmarked = true, .step = step_any_escape},
    {0},
};
/* clang-format on */

static bool begins(const struct encoding *encoding, struct bytes head)
{
    if (encoding->unmarked)
        return false;
    if (encoding->magic_size && head.size > encoding->magic_size &&
        memcmp(head.data, encoding->opening.data, encoding->magic_size) == 0)
        return true;
    return encoding->detect && encoding->detect(head);
}

const struct encoding *encoding_detect(struct bytes head)
{
    head.size = MIN(head.size, DETECTION_SIZE);
    for (const struct encoding *encoding = encodings; encoding->name; encoding++)
        if (begins(encoding, head))
            return encoding;
    return NULL;
}

/* Returns how much of `data` decodes without an error to something longer than itself, or 0. */
static size_t run_trial(const struct encoding *encoding, struct bytes data)
{
    char out[TRIAL_OUTPUT];
    struct decoding decoding = {.in = data, .out = out, .room = sizeof(out)};
    if (encoding->detect && !encoding->detect(data))
        return 0;

    int outcome = encoding->step(&decoding);
    size_t consumed = data.size - decoding.in.size;
    if (decoding.state)
        encoding->end(&decoding);
    if (outcome < 0 || decoding.written <= consumed)
        return 0;
    return decoding.room ? consumed : data.size;
}

const struct encoding *encoding_try(struct bytes head, size_t *header_size)
{
    const struct encoding *best = NULL;
    size_t longest = SHORTEST_TRIAL - 1;
    head.size = MIN(head.size, TRIAL_SIZE);
    if (utf8_valid(utf8_prefix(head, DETECTION_SIZE)))
        return NULL;

    for (size_t skip = 0; skip <= TRIAL_HEADER_LIMIT && skip + longest < head.size; skip++) {
        for (const struct encoding *encoding = encodings; encoding->name; encoding++) {
            if (!encoding->unmarked || !encoding->compresses)
                continue;
            size_t length = run_trial(encoding, (struct bytes){head.data + skip, head.size - skip});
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

struct decoder {
    struct source source, *inner;
    const struct encoding *encoding;
    struct decoding decoding;
    struct unfilter *filter;
    int outcome;
};

static void reset(struct decoder *decoder)
{
    if (decoder->decoding.state)
        decoder->encoding->end(&decoder->decoding);
    decoder->decoding.state = NULL;
    decoder->decoding.written = 0;
}

static int report_failure(const struct decoder *decoder)
{
    const struct encoding *encoding = decoder->encoding;
    if (decoder->outcome == STEP_CORRUPT)
        return fail("the %s data is cut or corrupt", encoding->name);
    if (!encoding->step && !encoding->filter)
        return fail("there is no decoder for %s", encoding->name);
    return fail("the %s data needs a dictionary, an option or more memory than the decoder has",
                encoding->name);
}

static ssize_t pull(struct source *source, char *data, size_t size)
{
    struct decoder *decoder = CONTAINER_OF(source, struct decoder, source);
    struct decoding *decoding = &decoder->decoding;
    decoding->out = data;
    decoding->room = size;
    while (decoder->outcome == 0 && decoding->room == size) {
        struct bytes next = decoding->in = source_peek(decoder->inner, DECODER_LOOKAHEAD);
        decoding->input_ended = !next.size;
        decoder->outcome = decoder->encoding->step(decoding);
        source_skip(decoder->inner, next.size - decoding->in.size);
        if (decoder->outcome == 0 && decoding->room == size && next.size == decoding->in.size)
            decoder->outcome = -1;
        if (decoder->outcome > 0 && decoder->encoding->compresses &&
            begins(decoder->encoding, source_peek(decoder->inner, 16))) {
            reset(decoder);
            decoder->outcome = 0;
        }
    }
    if (decoding->room == size && decoder->outcome < 0)
        return report_failure(decoder);
    return (ssize_t)(size - decoding->room);
}

static ssize_t pull_filtered(struct source *source, char *data, size_t size)
{
    struct decoder *decoder = CONTAINER_OF(source, struct decoder, source);
    if (!decoder->filter)
        decoder->filter = unfilter_open(decoder->encoding->filter, decoder->inner);

    ssize_t count = unfilter_read(decoder->filter, data, size);
    if (count >= 0)
        return count;
    decoder->outcome = (int)count;
    return report_failure(decoder);
}

bool decoder_gave_up(struct source *decoder)
{
    return CONTAINER_OF(decoder, struct decoder, source)->outcome == STEP_UNSUPPORTED;
}

static void release(struct source *source)
{
    struct decoder *decoder = CONTAINER_OF(source, struct decoder, source);
    reset(decoder);
    unfilter_free(decoder->filter);
    free(decoder);
}

struct source *decoder_open(const struct encoding *encoding, struct source *inner)
{
    struct decoder *decoder = NEW(struct decoder);
    *decoder = (struct decoder){
        .source = {.pull = encoding->filter ? pull_filtered : pull, .release = release},
        .inner = inner,
        .encoding = encoding,
        .outcome = encoding->step || encoding->filter ? STEP_MORE : STEP_UNSUPPORTED,
    };
    return &decoder->source;
}
