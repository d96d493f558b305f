/*
 * Schedules are not repeated, so there is no one order of readings. Each thread has a queue for each source,
 * and a replayed thread takes from the queues of its recorded counterpart. That is the thread with the same
 * ancestry: the third child of the second child, say. Parallel jobs start in any order, so at an exec the
 * counterpart is chosen again by the arguments.
 *
 * Random bytes are not stored. In the recording too they are made from the thread's seed, which is
 * truly random, with AES-256 in counter mode. So any amount of them costs nothing, and they never run out.
 * Each size of request has a sequence of its own, since a C library asks for a few more now and then, as
 * mkstemp does.
 */
#include "collect/pack/readings.h"

#include <openssl/evp.h>
#include <sys/random.h>

#define RANDOM_PIECE_SIZE (64 * KIB)
#define COUNTER_SIZE 16
/* Requests for random bytes are counted with the readings, under a source that no reading has. */
#define RANDOM_SOURCE UINT32_MAX

void readings_init(struct readings *readings, struct journal *journal, const struct pack_guide *guide)
{
    *readings = (struct readings){.journal = journal, .guide = guide};
    if (guide)
        shown_clock_init(&readings->clock, MAX(guide->pack->start->time, guide->earliest_time));
}

void readings_cleanup(struct readings *readings)
{
    shown_clock_cleanup(&readings->clock);
    set_cleanup(&readings->claimed);
    map_cleanup(&readings->searched);
}

static int64_t present_time(const struct readings *readings)
{
    return readings->guide ? shown_clock_latest(&readings->clock) : wall_clock();
}

/* Threads. */

static struct digest derive_key(const struct live_thread *thread, uint64_t purpose, uint64_t count)
{
    AUTO(buf) struct buf input = {0};

    buf_add(&input, thread->seed, sizeof(thread->seed));
    buf_add(&input, &purpose, sizeof(purpose));
    buf_add(&input, &count, sizeof(count));
    return digest_of(buf_bytes(&input));
}

static void choose_seed(const struct readings *readings, struct live_thread *thread,
                        const struct live_thread *parent)
{
    if (thread->recorded) {
        memcpy(thread->seed, thread->recorded->seed, sizeof(thread->seed));
    } else if (readings->guide && parent) {
        /* No request has the size 0. This keeps a replay that has diverged the same as the next one. */
        struct digest derived = derive_key(parent, 0, parent->processes + parent->siblings);
        memcpy(thread->seed, derived.bytes, sizeof(thread->seed));
    } else {
        (void)!getrandom(thread->seed, sizeof(thread->seed), 0);
    }
}

static struct live_thread *add_thread(struct readings *readings, const struct live_thread *parent,
                                      const struct pack_thread *recorded, pid_t tid,
                                      struct pack_thread_fields fields)
{
    struct live_thread *thread = NEW(struct live_thread);

    thread->recorded = recorded;
    choose_seed(readings, thread, parent);
    if (recorded)
        shown_clock_advance(&readings->clock, recorded->began);
    thread->last_time = parent ? parent->last_time : present_time(readings);
    thread->last_time_at = parent ? parent->last_time_at : wall_clock();

    if (readings->thread_count == PACK_THREAD_LIMIT) {
        journal_gap(readings->journal, false,
                    "the run had more than %s threads, and the later ones are not repeated",
                    show_count(PACK_THREAD_LIMIT).text);
        return thread;
    }
    thread->number = ++readings->thread_count;
    fields.number = thread->number;
    fields.parent = parent ? parent->number : 0;
    fields.seed = (struct bytes){thread->seed, sizeof(thread->seed)};
    journal_emit(readings->journal, &(struct event){.type = EVENT_PACK_THREAD,
                                                    .pid = (uint32_t)tid,
                                                    .time = present_time(readings),
                                                    .pack_thread = fields});
    return thread;
}

static const struct pack_thread *recorded_child(const struct live_thread *parent, bool sibling)
{
    if (!parent->recorded)
        return NULL;

    const pack_threads *children = sibling ? &parent->recorded->siblings : &parent->recorded->processes;
    size_t index = sibling ? parent->siblings : parent->processes;
    return index < children->count ? children->at[index] : NULL;
}

pid_t readings_next_child(const struct live_thread *parent, bool sibling)
{
    const struct pack_thread *child = recorded_child(parent, sibling);

    return child ? child->tid : 0;
}

struct live_thread *readings_begin_thread(struct readings *readings, struct live_thread *parent, pid_t tid,
                                          bool sibling)
{
    const struct pack_thread *recorded = NULL;

    if (parent) {
        recorded = recorded_child(parent, sibling);
        parent->siblings += sibling;
        parent->processes += !sibling;
    } else if (readings->guide) {
        recorded = readings->guide->pack->threads.at[0];
    }

    if (recorded && recorded->tid != tid)
        journal_gap(readings->journal, true,
                    "a process could not be given the pid that it had in the recording");
    return add_thread(readings, parent, recorded, tid, (struct pack_thread_fields){.sibling = sibling});
}

static const struct pack_thread *match_exec(struct readings *readings, const struct live_thread *before,
                                            uint32_t program, uint32_t arguments)
{
    const struct pack_thread *successor = before->recorded ? before->recorded->successor : NULL;
    if (successor && successor->arguments == arguments && set_add(&readings->claimed, KEY(successor)))
        return successor;

    const pack_threads *alike = map_get(&readings->guide->pack->programs, KEY(arguments));
    if (!alike)
        return successor && successor->program == program ? successor : NULL;

    size_t *searched = map_make(&readings->searched, KEY(alike), sizeof(*searched));
    for (; *searched < alike->count; (*searched)++)
        if (set_add(&readings->claimed, KEY(alike->at[*searched])))
            return alike->at[*searched];
    return successor && successor->arguments == arguments ? successor : alike->at[0];
}

static void free_thread(struct live_thread *thread)
{
    map_cleanup(&thread->counts);
    free(thread);
}

struct live_thread *readings_exec(struct readings *readings, struct live_thread *before, pid_t tid,
                                  uint32_t program, uint32_t arguments)
{
    const struct pack_thread *recorded =
        readings->guide ? match_exec(readings, before, program, arguments) : NULL;
    struct live_thread *thread =
        add_thread(readings, before, recorded, tid,
                   (struct pack_thread_fields){.exec = true, .program = program, .arguments = arguments});

    free_thread(before);
    return thread;
}

/* Readings. */

static size_t count_request(struct live_thread *thread, struct pack_reading_key key)
{
    size_t *count = map_make(&thread->counts, KEY(key), sizeof(*count));

    return (*count)++;
}

/* Returns the recorded queue, or NULL. `index` is the place in it that the thread has reached. */
static const struct pack_readings *take_turn(struct live_thread *thread, enum reading_source source,
                                             uint32_t key, size_t *index)
{
    struct pack_reading_key whole = {source, key};
    const struct pack_readings *queue =
        thread->recorded ? map_get(&thread->recorded->readings, KEY(whole)) : NULL;

    if (queue)
        *index = count_request(thread, whole);
    return queue;
}

static bool take_moment(struct live_thread *thread, enum reading_source source, uint32_t key, int64_t *moment)
{
    size_t index = 0;
    const struct pack_readings *queue = take_turn(thread, source, key, &index);
    if (!queue || index >= queue->moments.count)
        return false;

    *moment = queue->moments.at[index];
    return true;
}

static void emit_reading(struct readings *readings, const struct live_thread *thread,
                         enum reading_source source, struct pack_reading_fields fields)
{
    if (!thread->number)
        return;
    if (readings->reading_count == PACK_READING_LIMIT) {
        journal_gap(readings->journal, false,
                    "the run read the clock more than %s times, and the rest is not repeated",
                    show_count(PACK_READING_LIMIT).text);
        return;
    }

    readings->reading_count++;
    fields.thread = thread->number;
    fields.source = reading_source_name(source);
    journal_emit(readings->journal,
                 &(struct event){.type = EVENT_PACK_READING,
                                 .time = source == READING_SOURCE_CLOCK ? fields.moment : 0,
                                 .pack_reading = fields});
}

void readings_end_thread(struct readings *readings, struct live_thread *thread)
{
    int64_t ended;

    if (take_moment(thread, READING_SOURCE_END, 0, &ended))
        shown_clock_advance(&readings->clock, ended);
    emit_reading(readings, thread, READING_SOURCE_END,
                 (struct pack_reading_fields){.moment = present_time(readings)});
    free_thread(thread);
}

int64_t readings_clock(struct readings *readings, struct live_thread *thread)
{
    int64_t now = wall_clock(), shown = now;

    if (readings->guide) {
        /* Past its last recorded reading, the thread's clock goes on at the usual rate. */
        if (!take_moment(thread, READING_SOURCE_CLOCK, 0, &shown)) {
            shown = MAX(present_time(readings), thread->last_time + (now - thread->last_time_at));
            journal_gap(readings->journal, true, "a thread read the clock more often than in the recording");
        }

        /* make warns of a file from the future. */
        shown = MAX(shown, MAX(thread->latest_mtime, readings->guide->earliest_time));
        shown_clock_advance(&readings->clock, shown);
    }

    thread->last_time = shown;
    thread->last_time_at = now;
    emit_reading(readings, thread, READING_SOURCE_CLOCK, (struct pack_reading_fields){.moment = shown});
    return shown;
}

int64_t readings_file_time(struct readings *readings, struct live_thread *thread, uint32_t key, int64_t mtime)
{
    int64_t shown = mtime;

    /* A time that the command has set itself stays, even if the recording has another. */
    if (readings->guide) {
        int64_t recorded;
        bool has_recorded = take_moment(thread, READING_SOURCE_FILE_TIME, key, &recorded);

        if (shown_clock_has_stamped(&readings->clock, mtime)) {
            shown = has_recorded ? recorded : shown_clock_convert(&readings->clock, mtime);
            shown_clock_note_stamp(&readings->clock, shown);
            thread->latest_mtime = MAX(thread->latest_mtime, shown);
        }
    }

    emit_reading(readings, thread, READING_SOURCE_FILE_TIME,
                 (struct pack_reading_fields){.key = key, .moment = MAX(0, MIN(shown, PACK_LATEST_TIME))});
    return shown;
}

struct bytes readings_data(struct readings *readings, struct live_thread *thread, enum reading_source source,
                           uint32_t key, struct bytes actual)
{
    size_t index = 0;
    const struct pack_readings *queue = take_turn(thread, source, key, &index);
    struct bytes shown = actual;

    /* The same question has the same answer again, except for a new UUID. */
    if (queue && queue->data.count && (index < queue->data.count || source != READING_SOURCE_UUID))
        shown = queue->data.at[MIN(index, queue->data.count - 1)];

    emit_reading(readings, thread, source, (struct pack_reading_fields){.key = key, .data = shown});
    return shown;
}

bool readings_take_choice(struct live_thread *thread, enum reading_source source, uint32_t key,
                          uint64_t *choice)
{
    size_t index = 0;
    const struct pack_readings *queue = take_turn(thread, source, key, &index);
    if (!queue || index >= queue->data.count || queue->data.at[index].size != sizeof(*choice))
        return false;

    memcpy(choice, queue->data.at[index].data, sizeof(*choice));
    return true;
}

void readings_note_choice(struct readings *readings, struct live_thread *thread, enum reading_source source,
                          uint32_t key, uint64_t choice)
{
    emit_reading(readings, thread, source, (struct pack_reading_fields){.key = key, .data = KEY(choice)});
}

int64_t readings_deadline(const struct live_thread *thread, int64_t deadline)
{
    return time_after(deadline, time_between(thread->last_time, thread->last_time_at));
}

void readings_random(struct live_thread *thread, size_t size, random_consumer *consume, void *context)
{
    static const unsigned char iv[COUNTER_SIZE];
    size_t count = count_request(thread, (struct pack_reading_key){RANDOM_SOURCE, (uint32_t)size});
    struct digest key = derive_key(thread, size, count);
    unsigned char piece[RANDOM_PIECE_SIZE];
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    bool works =
        cipher && EVP_EncryptInit_ex(cipher, EVP_aes_256_ctr(), NULL, (const unsigned char *)key.bytes, iv);

    for (size_t offset = 0; works && offset < size; offset += sizeof(piece)) {
        int length = (int)MIN(size - offset, sizeof(piece));

        memset(piece, 0, (size_t)length);
        works = EVP_EncryptUpdate(cipher, piece, &length, piece, length);
        if (works)
            consume(context, offset, (struct bytes){(const char *)piece, (size_t)length});
    }
    EVP_CIPHER_CTX_free(cipher);
}
