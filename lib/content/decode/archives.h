/* Reads archives, and the compression formats for which we have no library of their own, with libarchive. */
#pragma once

#include <locale.h>

#include "content/decode/stored.h"

struct archive;

struct archive_format {
    const char *name;
    struct bytes magic;
    size_t magic_offset;
    bool (*detect)(struct bytes head); /* if the magic number does not decide */
    int (*support)(struct archive *archive);
    bool compresses;
    bool seeks; /* it cannot be read as a stream */
    /*
     * libarchive implements all of the format, so an error means damage. Otherwise it may mean a missing
     * feature.
     */
    bool fully_supported;
};

/* Ends with an entry that has no name. */
extern const struct archive_format archive_formats[];

const struct archive_format *archive_detect(struct bytes head);

/* The strings last until the next member. */
struct archive_member {
    const char *name;
    mode_t type;           /* the S_IFMT bits */
    const char *target;    /* of a symbolic link */
    const char *hard_link; /* the earlier member of which this is another name */
    bool has_data;
    bool composed; /* the names have been through archive_compose() */
};

/* The position in the data of one entry, which libarchive hands out in blocks with holes between them. */
struct entry_cursor {
    struct bytes block;    /* what is left of the latest one */
    uint64_t block_offset; /* where that begins or, at the end, where the entry does */
    uint64_t offset;       /* of the next byte to deliver */
    uint64_t size;         /* by the entry's header; 0 if unknown */
    bool ended;
};

struct unpacker {
    struct source data; /* of the current member; ends early if that cannot be read */
    struct archive_member member;
    uint64_t packed, unpacked; /* the sizes of the members' data so far */
    uint64_t consumed;         /* how much of the input the archive takes up, once it has ended */
    char *broken;              /* why it is damaged */
    char *unsupported;         /* why some of it cannot be read, although it may be sound */
    bool untried;              /* `unsupported` is no sign that the data only resembles the format */
    bool encrypted;            /* some members are encrypted */

    /* Private. */
    const struct archive_format *format;
    struct archive *archive;
    struct source *stream;
    size_t lent; /* how many bytes of `stream` libarchive is still using */
    struct stored stored;
    struct buf block;
    uint64_t position;
    int64_t member_start;
    struct entry_cursor cursor;
    locale_t names_locale;
    bool ended;
};

/* Borrows `stored` if the format seeks, and otherwise `stream`. */
struct unpacker *unpacker_open(const struct archive_format *format, struct source *stream,
                               const struct stored *stored);
/* Moves to the next member. False at the end, or when the rest cannot be read. */
bool unpacker_next(struct unpacker *unpacker);
void unpacker_free(struct unpacker *unpacker);
DEFINE_CLEANUP(unpacker)

/* Returns `name` in Unicode normalization form C, as libarchive gives it. The caller frees it. */
char *archive_compose(const char *name);

/* Decompresses a stream with one of libarchive's filters. */
struct unfilter;

/* Borrows `inner`. */
struct unfilter *unfilter_open(int (*support)(struct archive *archive), struct source *inner);
/* Returns a count, 0 at the end, or one of the failures in `enum step_status`. */
ssize_t unfilter_read(struct unfilter *filter, char *data, size_t size);
void unfilter_free(struct unfilter *filter);
