/* Detects archive formats, and feeds libarchive from a `struct source` or from stored bytes. */
#include "content/decode/archives.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/units.h"
#include "content/decode/step.h"

#define BLOCK_SIZE (64 * KIB)
#define NAMES_LOCALE "C.UTF-8"

#define TAR_HEADER_SIZE 512
#define TAR_CHECKSUM_OFFSET 148
#define TAR_CHECKSUM_SIZE 8
#define TAR_MAGIC_OFFSET 257

#define CPIO_BINARY_MAGIC "\xc7\x71"
#define CPIO_HEADER_SIZE 26
#define CPIO_NAME_SIZE_OFFSET 20
#define CPIO_TEXT_MAGIC "07070"
#define CPIO_TEXT_HEADER_SIZE 76 /* of the shortest kind */

/*
 * A zip ends with the "end of central directory" record. In zip64, a larger record and a locator come just
 * before that.
 */
#define ZIP_MAGIC_SIZE 4
#define ZIP_END_MAGIC "PK\5\6"
#define ZIP_END_DISKS_OFFSET 4
#define ZIP_END_DIRECTORY_SIZE_OFFSET 12
#define ZIP_END_DIRECTORY_START_OFFSET 16
#define ZIP_END_COMMENT_SIZE_OFFSET 20
#define ZIP_END_SIZE 22
#define ZIP64_LOCATOR_MAGIC "PK\6\7"
#define ZIP64_LOCATOR_RECORD_OFFSET 8
#define ZIP64_LOCATOR_SIZE 20
#define ZIP64_END_SIZE 56

static uint64_t little_endian(const char *at, size_t size)
{
    uint64_t value = 0;
    while (size--)
        value = value << 8 | (uint8_t)at[size];
    return value;
}

/* The oldest tar has no magic number, only a checksum of the header in octal. */
static bool detect_old_tar(struct bytes head)
{
    char digits[TAR_CHECKSUM_SIZE + 1] = {0};
    unsigned long sum = ' ' * TAR_CHECKSUM_SIZE;
    if (head.size < TAR_HEADER_SIZE || !head.data[0])
        return false;

    memcpy(digits, head.data + TAR_CHECKSUM_OFFSET, TAR_CHECKSUM_SIZE);
    if (digits[0] != '0' && digits[0] != ' ')
        return false;
    for (size_t i = 0; i < TAR_HEADER_SIZE; i++)
        if (i < TAR_CHECKSUM_OFFSET || i >= TAR_CHECKSUM_OFFSET + TAR_CHECKSUM_SIZE)
            sum += (uint8_t)head.data[i];
    return strtoul(digits, NULL, 8) == sum;
}

/* The magic number of binary cpio has only two bytes, so the first name must also have its stated length. */
static bool detect_binary_cpio(struct bytes head)
{
    if (head.size < TAR_HEADER_SIZE || memcmp(head.data, CPIO_BINARY_MAGIC, strlen(CPIO_BINARY_MAGIC)) != 0)
        return false;
    size_t length = strnlen(head.data + CPIO_HEADER_SIZE, head.size - CPIO_HEADER_SIZE);
    return length && little_endian(head.data + CPIO_NAME_SIZE_OFFSET, 2) == length + 1;
}

/* Each kind of cpio in text begins with 07070, one more digit, and a long row of digits. */
static bool detect_text_cpio(struct bytes head)
{
    if (head.size < CPIO_TEXT_HEADER_SIZE || memcmp(head.data, CPIO_TEXT_MAGIC, strlen(CPIO_TEXT_MAGIC)) != 0)
        return false;

    char kind = head.data[strlen(CPIO_TEXT_MAGIC)];
    if (kind != '1' && kind != '2' && kind != '7')
        return false;

    for (size_t i = 0; i < CPIO_TEXT_HEADER_SIZE; i++)
        if (hex_value(head.data[i]) < 0)
            return false;
    return memchr(head.data, '\0', head.size);
}

#define MAGIC(text) .magic = {text, sizeof(text) - 1}

/* clang-format off */
const struct archive_format archive_formats[] = {
    {.name = "tar", MAGIC("ustar\0"), .magic_offset = TAR_MAGIC_OFFSET,
     .support = archive_read_support_format_tar, .fully_supported = true},
    {.name = "tar", MAGIC("ustar  \0"), .magic_offset = TAR_MAGIC_OFFSET,
     .support = archive_read_support_format_tar, .fully_supported = true},
    {.name = "tar", .detect = detect_old_tar, .support = archive_read_support_format_tar},
    {.name = "cpio", MAGIC(CPIO_TEXT_MAGIC), .detect = detect_text_cpio,
     .support = archive_read_support_format_cpio, .fully_supported = true},
    {.name = "cpio", MAGIC(CPIO_BINARY_MAGIC), .detect = detect_binary_cpio,
     .support = archive_read_support_format_cpio, .fully_supported = true},
    {.name = "ar", MAGIC("!<arch>\n"), .support = archive_read_support_format_ar},
    {.name = "zip", MAGIC("PK\3\4"), .support = archive_read_support_format_zip_seekable,
     .compresses = true, .seeks = true, .fully_supported = true},
    {.name = "7z", MAGIC("7z\xbc\xaf\x27\x1c"), .support = archive_read_support_format_7zip,
     .compresses = true, .seeks = true},
    {.name = "rar", MAGIC("Rar!\x1a\x07\0"), .support = archive_read_support_format_rar,
     .compresses = true, .seeks = true},
    {.name = "rar", MAGIC("Rar!\x1a\x07\x01\0"), .support = archive_read_support_format_rar5,
     .compresses = true, .seeks = true},
    {.name = "cab", MAGIC("MSCF\0\0\0\0"), .support = archive_read_support_format_cab,
     .compresses = true, .seeks = true},
    {.name = "xar", MAGIC("xar!\0\x1c"), .support = archive_read_support_format_xar,
     .compresses = true, .seeks = true},
    {.name = "lha", MAGIC("-lh5-"), .magic_offset = 2, .support = archive_read_support_format_lha,
     .compresses = true, .seeks = true},
    {0},
};
/* clang-format on */

const struct archive_format *archive_detect(struct bytes head)
{
    for (const struct archive_format *format = archive_formats; format->name; format++) {
        struct bytes magic = format->magic;
        if (head.size <= format->magic_offset + magic.size)
            continue;
        if (bytes_equal(magic, (struct bytes){head.data + format->magic_offset, magic.size}) &&
            (!format->detect || format->detect(head)))
            return format;
    }
    return NULL;
}

/*
 * Gives libarchive the next block of `stream`. It uses a block until it asks for the next, so only then is
 * that one consumed.
 */
static la_ssize_t lend_block(struct source *stream, size_t *lent, const void **data)
{
    source_skip(stream, *lent);
    struct bytes next = source_peek(stream, 1);
    *data = next.data;
    *lent = next.size;
    return (la_ssize_t)next.size;
}

static la_ssize_t read_stream(struct archive *archive, void *context, const void **data)
{
    struct unpacker *unpacker = context;
    return lend_block(unpacker->stream, &unpacker->lent, data);
}

static la_ssize_t read_stored(struct archive *archive, void *context, const void **data)
{
    struct unpacker *unpacker = context;
    char *block = buf_reserve(&unpacker->block, BLOCK_SIZE);
    ssize_t count = stored_read(&unpacker->stored, block, BLOCK_SIZE, unpacker->position);
    unpacker->position += (uint64_t)MAX(count, 0);
    *data = block;
    return count;
}

static la_int64_t seek_stored(struct archive *archive, void *context, la_int64_t offset, int whence)
{
    struct unpacker *unpacker = context;
    uint64_t position = (uint64_t)offset;
    if (whence == SEEK_CUR)
        position += unpacker->position;
    else if (whence == SEEK_END)
        position += unpacker->stored.size;

    if (position > unpacker->stored.size)
        return ARCHIVE_FATAL;
    unpacker->position = position;
    return (la_int64_t)position;
}

/* Whether the end record at `position` is that of the zip which began at 0, and not of one stored in it. */
static bool ends_zip(const struct stored *stored, const char *record, uint64_t position)
{
    char locator[ZIP64_LOCATOR_SIZE];
    if (position >= sizeof(locator) &&
        stored_read(stored, locator, sizeof(locator), position - sizeof(locator)) > 0 &&
        memcmp(locator, ZIP64_LOCATOR_MAGIC, ZIP_MAGIC_SIZE) == 0)
        return little_endian(locator + ZIP64_LOCATOR_RECORD_OFFSET, 8) + ZIP64_END_SIZE + sizeof(locator) ==
               position;

    uint64_t directory_size = little_endian(record + ZIP_END_DIRECTORY_SIZE_OFFSET, 4);
    uint64_t directory_offset = little_endian(record + ZIP_END_DIRECTORY_START_OFFSET, 4);
    bool one_disk = little_endian(record + ZIP_END_DISKS_OFFSET, 4) == 0;
    return one_disk && directory_size < position && directory_offset + directory_size >= position;
}

/*
 * Returns the size of the zip at the start of `stored`, or 0. libarchive looks for the directory at the end
 * of its input, where a network flow may have other data.
 */
static uint64_t find_zip_end(const struct stored *stored)
{
    AUTO(stored_reader) struct stored_reader reader = stored_reader_open(stored, 0, stored->size);
    for (struct bytes next; (next = source_peek(&reader.source, ZIP_END_SIZE)).size >= ZIP_END_SIZE;) {
        size_t starts = next.size - ZIP_END_SIZE + 1;
        const char *record = memmem(next.data, starts + ZIP_MAGIC_SIZE - 1, ZIP_END_MAGIC, ZIP_MAGIC_SIZE);
        size_t skipped = record ? (size_t)(record - next.data) : starts;
        uint64_t position = reader.source.offset + skipped;

        if (record && ends_zip(stored, record, position))
            return position + ZIP_END_SIZE + little_endian(record + ZIP_END_COMMENT_SIZE_OFFSET, 2);
        source_skip(&reader.source, record ? skipped + 1 : skipped);
    }
    return 0;
}

static void note_error(struct unpacker *unpacker)
{
    const char *error = archive_error_string(unpacker->archive) ?: "it is cut short";
    if (strcasestr(error, "encrypt") || strcasestr(error, "passphrase")) {
        unpacker->encrypted = true;
        return;
    }

    /* libarchive also gives ENOMEM for an absurd size in a header. */
    bool lacks_memory = archive_errno(unpacker->archive) == ENOMEM && !strcasestr(error, "malformed");
    bool damage = unpacker->format->fully_supported && !lacks_memory && !strcasestr(error, "unsupported");
    /* Without its directory a zip is `broken`, and a directory that points back at the start is no chance. */
    bool is_whole_zip = streq(unpacker->format->name, "zip") && !unpacker->broken;
    unpacker->untried |= lacks_memory || (is_whole_zip && !damage);

    char **reason = damage ? &unpacker->broken : &unpacker->unsupported;
    if (!*reason)
        *reason = xprintf("the %s archive cannot be read: %.*s", unpacker->format->name,
                          (int)strcspn(error, "\n"), error);
}

struct unpacker *unpacker_open(const struct archive_format *format, struct source *stream,
                               const struct stored *stored)
{
    struct unpacker *unpacker = NEW(struct unpacker);
    *unpacker = (struct unpacker){.format = format, .archive = archive_read_new(), .stream = stream};
    int (*support)(struct archive * archive) = format->support;

    if (format->seeks) {
        unpacker->stored = *stored;
        /* These formats store names in Unicode, which libarchive converts to the thread's locale. */
        unpacker->names_locale = newlocale(LC_CTYPE_MASK, NAMES_LOCALE, NULL);
        archive_read_set_seek_callback(unpacker->archive, seek_stored);
    }

    if (streq(format->name, "zip")) {
        unpacker->consumed = find_zip_end(stored);
        if (unpacker->consumed) {
            unpacker->stored = stored_range(stored, 0, unpacker->consumed);
        } else {
            /* Its members can still be read one after another, and may hold a leak. */
            unpacker->broken = xstrdup("the zip archive has no directory at its end");
            support = archive_read_support_format_zip_streamable;
        }
    }

    support(unpacker->archive);
    archive_read_set_callback_data(unpacker->archive, unpacker);
    archive_read_set_read_callback(unpacker->archive, format->seeks ? read_stored : read_stream);
    if (archive_read_open1(unpacker->archive) != ARCHIVE_OK) {
        note_error(unpacker);
        unpacker->ended = true;
    }
    return unpacker;
}

static int next_block(struct archive *archive, struct entry_cursor *cursor)
{
    const void *data = NULL;
    size_t size = 0;
    la_int64_t offset = 0;

    int result = archive_read_data_block(archive, &data, &size, &offset);
    if (result == ARCHIVE_EOF) {
        /* A sparse file may end with a hole. */
        cursor->ended = true;
        cursor->block_offset = MIN((uint64_t)offset, cursor->size);
        return ARCHIVE_OK;
    }
    if (result != ARCHIVE_OK)
        return result;
    if (size && offset < (la_int64_t)cursor->offset) {
        archive_set_error(archive, EILSEQ, "its blocks are out of order");
        return ARCHIVE_FAILED;
    }

    cursor->block = (struct bytes){data, size};
    cursor->block_offset = (uint64_t)MAX(offset, 0);
    return ARCHIVE_OK;
}

/*
 * Works like archive_read_data(), which discards the blocks that it has copied if a later one fails. Returns
 * a count, 0 at the end, or libarchive's negative status.
 */
static ssize_t read_entry(struct archive *archive, struct entry_cursor *cursor, char *data, size_t size)
{
    while (!cursor->block.size && cursor->offset >= cursor->block_offset) {
        if (cursor->ended)
            return 0;
        int result = next_block(archive, cursor);
        if (result != ARCHIVE_OK)
            return result;
    }

    if (cursor->offset < cursor->block_offset) {
        size = MIN(size, cursor->block_offset - cursor->offset);
        memset(data, 0, size);
    } else {
        size = MIN(size, cursor->block.size);
        memcpy(data, cursor->block.data, size);
        cursor->block = (struct bytes){cursor->block.data + size, cursor->block.size - size};
        cursor->block_offset += size;
    }
    cursor->offset += size;
    return (ssize_t)size;
}

static ssize_t pull_member(struct source *source, char *data, size_t size)
{
    struct unpacker *unpacker = CONTAINER_OF(source, struct unpacker, data);
    ssize_t count = read_entry(unpacker->archive, &unpacker->cursor, data, size);
    if (count >= 0)
        return count;

    note_error(unpacker);
    unpacker->ended = count == ARCHIVE_FATAL;
    return fail("%s", unpacker->broken ?: unpacker->unsupported ?: "it is encrypted");
}

static void end_member(struct unpacker *unpacker)
{
    int64_t position = archive_filter_bytes(unpacker->archive, 0);
    if (unpacker->data.offset) {
        unpacker->unpacked += unpacker->data.offset;
        unpacker->packed += (uint64_t)MAX(position - unpacker->member_start, 0);
    }
    unpacker->consumed = MAX(unpacker->consumed, (uint64_t)MAX(position, 0));

    source_free(&unpacker->data);
    unpacker->data = (struct source){.pull = pull_member};
}

static bool read_header(struct unpacker *unpacker)
{
    struct archive_entry *entry;
    int result = archive_read_next_header(unpacker->archive, &entry);
    if (result != ARCHIVE_OK && result != ARCHIVE_WARN) {
        if (result != ARCHIVE_EOF)
            note_error(unpacker);
        return false;
    }

    struct archive_member *member = &unpacker->member;
    *member = (struct archive_member){
        .name = archive_entry_pathname(entry),
        .type = archive_entry_filetype(entry),
        .target = archive_entry_symlink(entry),
        .hard_link = archive_entry_hardlink(entry),
        .composed = unpacker->format->seeks,
    };
    member->has_data = member->hard_link ? archive_entry_size(entry) > 0 : S_ISREG(member->type);

    if (!member->name && !unpacker->unsupported)
        unpacker->unsupported = xprintf("a name in the %s archive cannot be read", unpacker->format->name);
    if (archive_entry_is_data_encrypted(entry) && member->has_data) {
        unpacker->encrypted = true;
        member->has_data = false;
    }

    unpacker->cursor = (struct entry_cursor){.size = (uint64_t)MAX(archive_entry_size(entry), 0)};
    unpacker->member_start = archive_filter_bytes(unpacker->archive, 0);
    return true;
}

bool unpacker_next(struct unpacker *unpacker)
{
    end_member(unpacker);
    if (unpacker->ended)
        return false;

    /* A null locale leaves the thread's as it is. */
    locale_t previous = uselocale(unpacker->names_locale);
    unpacker->ended = !read_header(unpacker);
    uselocale(previous);
    return !unpacker->ended;
}

void unpacker_free(struct unpacker *unpacker)
{
    if (!unpacker)
        return;
    archive_read_free(unpacker->archive);
    source_free(&unpacker->data);
    buf_cleanup(&unpacker->block);
    if (unpacker->names_locale)
        freelocale(unpacker->names_locale);
    free(unpacker->broken);
    free(unpacker->unsupported);
    free(unpacker);
}

char *archive_compose(const char *name)
{
    locale_t unicode = newlocale(LC_CTYPE_MASK, NAMES_LOCALE, NULL), previous = uselocale(unicode);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_update_pathname_utf8(entry, name);
    char *composed = xstrdup(archive_entry_pathname(entry) ?: name);

    archive_entry_free(entry);
    uselocale(previous);
    if (unicode)
        freelocale(unicode);
    return composed;
}

struct unfilter {
    struct archive *archive;
    struct source *inner;
    size_t lent;
    struct entry_cursor cursor;
    int failure;
};

static la_ssize_t read_filtered(struct archive *archive, void *context, const void **data)
{
    struct unfilter *filter = context;
    return lend_block(filter->inner, &filter->lent, data);
}

struct unfilter *unfilter_open(int (*support)(struct archive *archive), struct source *inner)
{
    struct archive_entry *entry;
    struct unfilter *filter = NEW(struct unfilter);
    *filter = (struct unfilter){.archive = archive_read_new(), .inner = inner};
    archive_read_support_format_raw(filter->archive);
    archive_read_support_format_empty(filter->archive);

    /* Any other answer means that libarchive would start an external program. */
    if (support(filter->archive) != ARCHIVE_OK)
        filter->failure = STEP_UNSUPPORTED;
    else if (archive_read_open(filter->archive, filter, NULL, read_filtered, NULL) != ARCHIVE_OK ||
             archive_filter_count(filter->archive) < 2 ||
             archive_read_next_header(filter->archive, &entry) < ARCHIVE_OK)
        filter->failure = STEP_CORRUPT;
    return filter;
}

ssize_t unfilter_read(struct unfilter *filter, char *data, size_t size)
{
    if (filter->failure)
        return archive_errno(filter->archive) == ENOMEM ? STEP_UNTRIED : filter->failure;
    if (archive_format(filter->archive) == ARCHIVE_FORMAT_EMPTY)
        return 0;

    ssize_t count = read_entry(filter->archive, &filter->cursor, data, size);
    return count < 0 ? STEP_CORRUPT : count;
}

void unfilter_free(struct unfilter *filter)
{
    if (!filter)
        return;
    archive_read_free(filter->archive);
    free(filter);
}
