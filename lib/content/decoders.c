#include "content/decoders.h"

#include <bzlib.h>
#include <lz4frame.h>
#include <lzma.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "base/error.h"
#include "base/units.h"

/* Enough for xz -9 and zstd --long. */
#define WINDOW_LOG_LIMIT 27
#define XZ_MEMORY_LIMIT (100 * MIB)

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
        ZSTD_DCtx_setParameter(decoding->state = ZSTD_createDCtx(), ZSTD_d_windowLogMax, WINDOW_LOG_LIMIT);
    ZSTD_inBuffer in = {decoding->in.data, decoding->in.size, 0};
    ZSTD_outBuffer out = {decoding->out, decoding->room, 0};
    size_t hint = ZSTD_decompressStream(decoding->state, &out, &in);
    decoding_advance(decoding, in.pos, out.pos);
    return ZSTD_isError(hint) ? -1 : hint == 0;
}

static void end_zstd(struct decoding *decoding)
{
    ZSTD_freeDCtx(decoding->state);
}

/* pzstd puts a skippable frame before each real one. */
static bool detect_zstd(struct bytes head)
{
    return head.size > 4 && memcmp(head.data, "\x50\x2a\x4d\x18", 4) == 0;
}

static int step_xz(struct decoding *decoding)
{
    lzma_stream *stream = decoding->state;
    if (!stream &&
        lzma_auto_decoder(stream = decoding->state = NEW(lzma_stream), XZ_MEMORY_LIMIT, 0) != LZMA_OK)
        return -1;
    stream->next_in = (const uint8_t *)decoding->in.data;
    stream->avail_in = decoding->in.size;
    stream->next_out = (uint8_t *)decoding->out;
    stream->avail_out = decoding->room;
    lzma_ret result = lzma_code(stream, LZMA_RUN);
    decoding_advance(decoding, decoding->in.size - stream->avail_in, decoding->room - stream->avail_out);
    return result == LZMA_STREAM_END ? 1 : result == LZMA_OK ? 0 : -1;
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

static void end_plain(struct decoding *decoding)
{
    free(decoding->state);
}

#define OPENING(text) \
    { \
        text, sizeof(text) - 1 \
    }

const struct encoding encodings[] = {
    {"gzip", OPENING("\x1f\x8b\x08\0\0\0\0\0\0\x03"), 3, true, NULL, step_gzip_or_zlib, end_zlib},
    {"zstd", OPENING("\x28\xb5\x2f\xfd\x04\x58"), 4, true, detect_zstd, step_zstd, end_zstd},
    {"xz",
     OPENING("\xfd"
             "7zXZ\0\0\x04\xe6\xd6\xb4\x46\x02\0\x21\x01\x16\0\0\0\x74\x2f\xe5\xa3"),
     6, true, NULL, step_xz, end_xz},
    {"bzip2", OPENING("BZh91AY&SY"), 3, true, NULL, step_bzip2, end_bzip2},
    {"lz4", OPENING("\x04\x22\x4d\x18\x64\x70\xb9"), 4, true, NULL, step_lz4, end_lz4},
    {"lzma", OPENING("\x5d\0\0\x80\0\xff\xff\xff\xff\xff\xff\xff\xff"), 5, true, NULL, step_xz, end_xz},
    {"zlib", OPENING("\x78\x9c"), 0, true, detect_zlib, step_gzip_or_zlib, end_zlib},
    {"armour", .detect = detect_armour, step_armour, end_plain},
    {"hex", .detect = detect_hex, step_hex, end_plain},
    {"base64", .detect = detect_base64, step_base64, end_plain},
    /* These have no mark of their own, and are tried where something else suggests them. */
    {"deflate", .compresses = true, .step = step_deflate, end_zlib},
    {"chunked", .step = step_chunked, end_plain},
    {0},
};

static bool begins(const struct encoding *encoding, struct bytes head)
{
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
    int outcome;
};

static void reset(struct decoder *decoder)
{
    if (decoder->decoding.state)
        decoder->encoding->end(&decoder->decoding);
    decoder->decoding.state = NULL;
}

static ssize_t pull(struct source *source, char *data, size_t size)
{
    struct decoder *decoder = CONTAINER_OF(source, struct decoder, source);
    struct decoding *decoding = &decoder->decoding;
    decoding->out = data;
    decoding->room = size;
    while (decoder->outcome == 0 && decoding->room == size) {
        struct bytes next = decoding->in = source_peek(decoder->inner, 1);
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
        return fail("the %s data is cut, corrupt or needs too much memory", decoder->encoding->name);
    return (ssize_t)(size - decoding->room);
}

static void release(struct source *source)
{
    struct decoder *decoder = CONTAINER_OF(source, struct decoder, source);
    reset(decoder);
    free(decoder);
}

struct source *decoder_open(const struct encoding *encoding, struct source *inner)
{
    struct decoder *decoder = NEW(struct decoder);
    *decoder = (struct decoder){{pull, release}, inner, encoding};
    return &decoder->source;
}
