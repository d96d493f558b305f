/*
 * A pack: all that a run needs to be run again. It is three attachments of a bundle, which ks-format(5)
 * describes. Whoever made the bundle may be hostile, so loading checks everything that later code relies on.
 */
#pragma once

#include "base/map.h"
#include "evidence/bundle/input.h"

#define PACK_VERSION 1
#define PACK_DIRECTORY "pack"
#define PACK_INDEX_NAME PACK_DIRECTORY "/index.kse"
#define PACK_CONTENTS_NAME PACK_DIRECTORY "/contents"
#define PACK_INPUT_NAME PACK_DIRECTORY "/input"

/* ks-replay(1) states these. A recording stays within them, and a reader refuses what does not. */
#define PACK_FILE_SIZE_LIMIT (4 * GIB)
#define PACK_SIZE_LIMIT (16 * GIB)
#define PACK_PATH_COUNT_LIMIT 2000000
#define PACK_THREAD_LIMIT 2000000
#define PACK_READING_LIMIT 8000000
#define PACK_GAP_LIMIT 64
/* What the events of the index take in memory. */
#define PACK_INDEX_LIMIT GIB

/* pack_process has a bit for each inherited descriptor below this. */
#define PACK_DESCRIPTOR_LIMIT 64
#define PACK_SEED_SIZE 16
/* A time must stay far from overflow when another is added to it or subtracted. This is in the year 2116. */
#define PACK_LATEST_TIME (INT64_MAX / 2)

/* Which version of a file: from before the run, or from after it. */
enum pack_phase {
    PACK_BEFORE,
    PACK_AFTER,
    PACK_EITHER, /* only for pack_choose_version() */
};

/* Contents, which any number of files may have. */
struct pack_blob {
    struct digest sha256;
    uint64_t offset, size; /* in the decompressed PACK_CONTENTS_NAME */
    size_t index;          /* in pack->blobs */
};

struct pack_file {
    struct event *event; /* a pack_file or a pack_result, which have the same fields */
    const struct pack_file_fields *fields;
    enum file_kind kind;
    const struct pack_blob *blob; /* NULL unless the pack has its contents */

    /* Only a file from before the run has these. */
    const struct pack_file *same_as;        /* the first name of the same file, if this is a later one */
    VEC(const struct pack_file *) children; /* in the order of the directory's listing */
};

/* What one thread learned from one source, in order. */
struct pack_readings {
    VEC(int64_t) moments;
    VEC(struct bytes) data;
};

struct pack_reading_key {
    uint32_t source; /* enum reading_source */
    uint32_t key;
};

typedef VEC(const struct pack_thread *) pack_threads;

/* A thread, from its start or an exec to its end or its next exec. */
struct pack_thread {
    pid_t tid;
    int64_t began;
    uint32_t program, arguments;
    char seed[PACK_SEED_SIZE];
    pack_threads processes, siblings;    /* those that it made, in order */
    const struct pack_thread *successor; /* what its exec made of it, or NULL */
    struct map readings;                 /* struct pack_readings, by struct pack_reading_key */
};

struct pack {
    struct event *start, *process; /* the events pack and pack_process */
    events limits, gaps;
    struct map files, results;         /* struct pack_file, by path; a directory comes before what is in it */
    struct map blobs;                  /* struct pack_blob, by digest */
    VEC(struct pack_thread *) threads; /* the first is the command before its exec */
    struct map programs;               /* pack_threads, by the key of the arguments of their exec */
    uint64_t contents_size;            /* of all the blobs */
    uint64_t files_size;               /* of all the files that have one, which may share it */

    /* Scratch files with the other two members as they are stored; or -1. */
    int contents, input;
    bool keeps_contents;
    bool has_contents;
    uint64_t memory, reading_count; /* counted against the limits */
    char *problem;                  /* why the pack cannot be used, or NULL */
};

/* Without `keeps_contents`, only the index is loaded. */
struct pack *pack_new(bool keeps_contents);
/* Whether an attachment is a part of a pack. */
bool pack_has_member(const char *name);
/*
 * An attachment hook for struct input_hooks, whose context is the pack. It ignores other attachments. It
 * never fails, so that a bad pack does not cost the rest of the evidence; pack_check() reports that.
 */
int pack_take_member(void *context, const struct member *member, struct source *contents);
/* Whether the evidence had a pack, good or bad. */
bool pack_is_present(const struct pack *pack);
/* Call it after the last event of the input. It fails if there is no pack, or if that cannot be used. */
int pack_check(const struct pack *pack);
void pack_free(struct pack *pack);
DEFINE_CLEANUP(pack)

/* Parses PACK_INDEX_NAME into an empty pack. */
int pack_read_index(struct pack *pack, struct source *index);

/*
 * Finds a file as it was before the run, following the pack's symbolic links. `path` starts at the run's
 * directory. If `resolved` is not NULL, it gets the path without those links, even if the result is NULL.
 */
const struct pack_file *pack_find(const struct pack *pack, const char *path, struct buf *resolved);
/* The same in either phase. After the run, the links that it made are followed too. */
const struct pack_file *pack_find_in(const struct pack *pack, enum pack_phase phase, const char *path,
                                     struct buf *resolved);
/* The entry of an absolute path that has no symbolic links, or NULL. */
const struct pack_file *pack_entry(const struct pack *pack, enum pack_phase phase, struct bytes path);
/* Why the pack has no contents for a regular file, as a clause that begins with "it". */
const char *pack_explain_omission(const struct pack_file *file);

/* The key of a text, as the events of the index have it. */
uint32_t pack_key(struct bytes text);
