/*
 * A file is copied while the call that first uses it is held. Nothing that the run does later can then change
 * what is kept, whether through a descriptor, a mapping or another name. Compression waits for the end.
 */
#include "collect/pack/journal.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "evidence/stream/writer.h"

/* The first piece of a file is also what the screen sees of it. */
#define PIECE_SIZE MIB
#define SPARE_TEXT_LIMIT (8 * MIB)
#define SPARE_BINARY_LIMIT (256 * KIB)
/* Minor gaps leave the rest of PACK_GAP_LIMIT to the others. */
#define MINOR_GAP_LIMIT (PACK_GAP_LIMIT / 2)

struct journal {
    const struct pack_setup *setup;
    struct writer *writer;
    struct hasher *hasher;
    struct map stored, banned; /* sets of digests */
    struct map gaps;           /* a set of reasons */
    off_t blobs_size;
    uint64_t files_size; /* with duplicates */
    int64_t time;        /* of the latest event that has one of its own */
    char piece[PIECE_SIZE];
};

static int note_failure(const struct journal *journal)
{
    struct pack_status *status = journal->setup->status;

    status->error = status->error ?: errno;
    return -1;
}

static int write_chunk(void *context, struct bytes chunk)
{
    const struct journal *journal = context;

    return fd_write(journal->setup->index, chunk.data, chunk.size) < 0 ? note_failure(journal) : 0;
}

struct journal *journal_new(const struct pack_setup *setup)
{
    struct journal *journal = NEW(struct journal);

    journal->setup = setup;
    journal->writer = writer_new(write_chunk, journal);
    journal->hasher = hasher_new();
    return journal;
}

void journal_emit(struct journal *journal, struct event *event)
{
    event->time = event->time ?: journal->time;
    journal->time = event->time;
    if (!journal->setup->status->error && sink_emit(writer_sink(journal->writer), event) < 0)
        journal->setup->status->error = journal->setup->status->error ?: EMSGSIZE;
}

void journal_gap(struct journal *journal, bool minor, const char *format, ...)
{
    AUTO(buf) struct buf reason = {0};
    va_list arguments;

    if (journal->gaps.entries.count >= (minor ? MINOR_GAP_LIMIT : PACK_GAP_LIMIT))
        return;
    va_start(arguments, format);
    buf_vprintf(&reason, format, arguments);
    va_end(arguments);

    if (set_add(&journal->gaps, buf_bytes(&reason)))
        journal_emit(journal, &(struct event){.type = EVENT_PACK_GAP,
                                              .pack_gap = {.reason = buf_text(&reason), .minor = minor}});
}

void journal_ban(struct journal *journal, int fd)
{
    ssize_t size = fd_read_at(fd, journal->piece, PIECE_SIZE, 0);

    if (size > 0) {
        struct digest head = digest_of((struct bytes){journal->piece, (size_t)size});
        set_add(&journal->banned, digest_bytes(&head));
    }
}

static enum omission screen_head(struct journal *journal, int fd, const strings *names, struct bytes head)
{
    const struct pack_screen *screen = journal->setup->screen;

    if (journal->banned.entries.count) {
        struct digest digest = digest_of(head);
        if (set_has(&journal->banned, digest_bytes(&digest)))
            return OMISSION_SECRET;
    }

    enum omission omitted = screen ? screen->by_contents(screen, names, head) : OMISSION_NONE;
    if (omitted)
        journal_ban(journal, fd);
    return omitted;
}

static bool take_room(struct spare_room *room, struct bytes head, int64_t size)
{
    bool is_text = !memchr(head.data, '\0', head.size);
    int64_t *left = is_text ? &room->text : &room->binary;
    if (size > MIN(*left, is_text ? SPARE_TEXT_LIMIT : SPARE_BINARY_LIMIT))
        return false;

    *left -= size;
    return true;
}

/* Appends the file to the blobs, whose size it leaves for the caller to change. Its first piece is read. */
static struct stored_contents copy(struct journal *journal, int fd, ssize_t size, uint64_t limit)
{
    struct stored_contents stored = {0};

    lseek(journal->setup->blobs, journal->blobs_size, SEEK_SET);
    while (size > 0 && stored.size + (uint64_t)size <= limit && !journal->setup->status->error) {
        hasher_add(journal->hasher, journal->piece, (size_t)size);
        if (fd_write(journal->setup->blobs, journal->piece, (size_t)size) < 0)
            note_failure(journal);
        stored.size += (uint64_t)size;
        size = size < PIECE_SIZE ? 0 : fd_read_at(fd, journal->piece, PIECE_SIZE, (off_t)stored.size);
    }

    stored.sha256 = hasher_finish(journal->hasher);
    if (size)
        stored.omitted = size < 0 ? OMISSION_UNREADABLE : OMISSION_LARGE;
    return stored;
}

struct stored_contents journal_store(struct journal *journal, int fd, const strings *names,
                                     struct spare_room *room)
{
    uint64_t limit =
        MIN(room ? SPARE_TEXT_LIMIT : PACK_FILE_SIZE_LIMIT, PACK_SIZE_LIMIT - journal->files_size);
    struct stat status;
    if (fstat(fd, &status) < 0 || (uint64_t)status.st_size > limit)
        return (struct stored_contents){.omitted = OMISSION_LARGE};

    ssize_t size = fd_read_at(fd, journal->piece, PIECE_SIZE, 0);
    if (size < 0)
        return (struct stored_contents){.omitted = OMISSION_UNREADABLE};

    struct bytes head = {journal->piece, (size_t)size};
    enum omission omitted = screen_head(journal, fd, names, head);
    if (!omitted && room && !take_room(room, head, status.st_size))
        omitted = OMISSION_LARGE;
    if (omitted)
        return (struct stored_contents){.omitted = omitted};

    struct stored_contents stored = copy(journal, fd, size, limit);
    if (stored.omitted)
        return stored;

    journal->files_size += stored.size;
    if (set_add(&journal->stored, digest_bytes(&stored.sha256))) {
        journal->blobs_size += (off_t)stored.size;
        journal_emit(journal, &(struct event){.type = EVENT_PACK_BLOB,
                                              .pack_blob = {.sha256 = digest_bytes(&stored.sha256),
                                                            .size = stored.size}});
    }
    return stored;
}

void journal_finish(struct journal *journal)
{
    if (ftruncate(journal->setup->blobs, journal->blobs_size) < 0)
        note_failure(journal);
    if (!journal->setup->status->error)
        journal->setup->status->finished = writer_finish(journal->writer) == 0;
}

void journal_free(struct journal *journal)
{
    writer_free(journal->writer);
    hasher_free(journal->hasher);
    set_cleanup(&journal->stored);
    set_cleanup(&journal->banned);
    set_cleanup(&journal->gaps);
    free(journal);
}
