/*
 * What threads learn from outside of their files: the time, random bytes, and a few facts about the machine.
 * Each function takes what the machine says and returns what the thread is to be shown. In a recording the
 * two are the same. Either way, what is shown goes into the journal, so a replay can be replayed in turn.
 */
#pragma once

#include "collect/pack/journal.h"
#include "collect/pack/shown_clock.h"

struct readings {
    struct journal *journal;
    const struct pack_guide *guide; /* NULL in a recording */
    struct shown_clock clock;       /* only in a replay */
    struct map claimed;             /* the set of recorded threads that an exec has been matched with */
    struct map searched; /* for each list in pack->programs, how many (size_t) at its start are claimed */
    uint64_t thread_count, reading_count;
};

/* A thread that is running now, since its start or its latest exec. */
struct live_thread {
    uint64_t number;                    /* in the journal; 0 past PACK_THREAD_LIMIT */
    const struct pack_thread *recorded; /* whose readings it gets, or NULL */
    size_t processes, siblings;         /* how many of each it has made */
    char seed[PACK_SEED_SIZE];
    struct map counts; /* how many readings (size_t) it has had, by struct pack_reading_key */

    int64_t last_time;    /* the latest time that it was shown */
    int64_t last_time_at; /* when that was, by the machine's wall clock */
    int64_t latest_mtime; /* of the files that it has looked at */
};

void readings_init(struct readings *readings, struct journal *journal, const struct pack_guide *guide);
void readings_cleanup(struct readings *readings);

/* `parent` is NULL for the command's first thread. `sibling` says that it is in its parent's process. */
struct live_thread *readings_begin_thread(struct readings *readings, struct live_thread *parent, pid_t tid,
                                          bool sibling);
/* The id that the thread's next child had in the recording, or 0. */
pid_t readings_next_child(const struct live_thread *parent, bool sibling);
/* Frees `before`, and returns what the thread is from now on. The other two are keys; see pack_key(). */
struct live_thread *readings_exec(struct readings *readings, struct live_thread *before, pid_t tid,
                                  uint32_t program, uint32_t arguments);
/* Frees the thread. */
void readings_end_thread(struct readings *readings, struct live_thread *thread);

int64_t readings_clock(struct readings *readings, struct live_thread *thread);
/* For a file whose mtime the run may have set. `key` is that of its path. */
int64_t readings_file_time(struct readings *readings, struct live_thread *thread, uint32_t key,
                           int64_t mtime);
/* For the other sources. The result is `actual`, or is in the guide's pack. */
struct bytes readings_data(struct readings *readings, struct live_thread *thread, enum reading_source source,
                           uint32_t key, struct bytes actual);
/* For what the kernel chooses, and a replay must ask for. The first returns whether the recording has a
 * choice. */
bool readings_take_choice(struct live_thread *thread, enum reading_source source, uint32_t key,
                          uint64_t *choice);
void readings_note_choice(struct readings *readings, struct live_thread *thread, enum reading_source source,
                          uint32_t key, uint64_t choice);
/* Converts a time by the thread's clock to one by the machine's. */
int64_t readings_deadline(const struct live_thread *thread, int64_t deadline);

/* Takes the next piece of some random bytes. `offset` is where it lies in them. */
typedef void random_consumer(void *context, size_t offset, struct bytes piece);
/* Makes the bytes for the thread's next request of this size. */
void readings_random(struct live_thread *thread, size_t size, random_consumer *consume, void *context);
