/*
 * Python's frames are on the heap, so a sample does not hold them, and by the time that we read them the
 * thread has moved on. That alone would be biased: a function that works briefly and then sleeps would give
 * its time to the one that sleeps.
 *
 * But the sample does hold the registers and the stack slots of the innermost eval frame, and these say which
 * function was running: from 3.11 on one of them points into its bytecode, and before that one points to its
 * frame object. So the function and its line come from the sample, and only its callers from the live stack.
 * If the function has returned, it gets the callers that it had when it was last seen on a live stack.
 *
 * Which register or slot has the instruction pointer is up to the compiler, and others keep old values of it.
 * The true one is learnt from the samples: it is the one that most often has a new address of bytecode.
 */
#include "collect/profile/python_sampler.h"

#include "base/units.h"
#include "collect/symbols/ranges.h"

/* A program that keeps compiling code would otherwise make us grow without end. */
#define MEMORY_LIMIT (32 * MIB)
/* How far before an instruction the start of an unknown code object is looked for. */
#define CODE_SEARCH_DISTANCE (2 * KIB)
#define SLOT_LIMIT 128
#define CLUE_LIMIT (REGISTER_COUNT + SLOT_LIMIT)
#define CODE_UNIT_SIZE 2

/* A frame of a live stack. It stays after the stack has changed. */
struct sighting {
    struct python_frame frame;
    struct sighting *caller;
    size_t references;
};

/* What has been seen in one register or slot of the eval frame. */
struct location {
    uint64_t last_value;
    uint64_t score; /* how often it had an address of bytecode other than `last_value` */
};

struct python_sampler {
    struct python python;
    enum rights rights;
    struct ranges bytecode; /* to struct python_code */
    struct map sightings;   /* from a struct python_code to the latest of its frames */
    size_t sighting_count;
    /* The eval frame keeps its variables elsewhere while it calls a function. */
    struct location when_running[CLUE_LIMIT], when_calling[CLUE_LIMIT];
};

/* The values in an eval frame. The registers come first, since a stack slot may hold an old value. */
struct clues {
    uint64_t words[CLUE_LIMIT];
    size_t count;
    bool is_calling;
};

struct python_sampler *python_sampler_new(const struct python_runtime *runtime, enum rights rights)
{
    struct python_sampler *sampler = NEW(struct python_sampler);
    sampler->python.runtime = *runtime;
    sampler->rights = rights;
    return sampler;
}

static void release_sighting(struct python_sampler *sampler, struct sighting *sighting)
{
    while (sighting && !--sighting->references) {
        struct sighting *caller = sighting->caller;
        free(sighting);
        sampler->sighting_count--;
        sighting = caller;
    }
}

static void index_bytecode(struct python_sampler *sampler, struct python_code *code, uint64_t start)
{
    const struct range *known = ranges_find(&sampler->bytecode, start);
    if (!known || known->value != code)
        ranges_put(&sampler->bytecode,
                   (struct range){.start = start, .end = start + code->bytecode_size, .value = code});
}

static void remember(struct python_sampler *sampler, const struct python_stack *stack)
{
    struct sighting *caller = NULL;

    for (size_t i = stack->count; i--;) {
        const struct python_frame *frame = &stack->frames[i];
        struct sighting *sighting = NEW(struct sighting);
        *sighting = (struct sighting){.frame = *frame, .caller = caller, .references = 1};
        if (caller)
            caller->references++;
        sampler->sighting_count++;

        struct map_entry *entry = map_put(&sampler->sightings, KEY(frame->code));
        release_sighting(sampler, entry->value);
        entry->value = sighting;
        caller = sighting;
    }
}

static void forget_everything(struct python_sampler *sampler)
{
    map_each(entry, &sampler->sightings)
        release_sighting(sampler, entry->value);
    map_clear(&sampler->sightings, NULL);
    ranges_cleanup(&sampler->bytecode);
    python_cleanup(&sampler->python);
}

static void gather_clues(const struct frame_contents *eval, struct clues *clues)
{
    size_t slots = MIN(eval->slots.size / sizeof(uint64_t), SLOT_LIMIT);

    memcpy(clues->words, eval->registers, eval->register_count * sizeof(uint64_t));
    if (slots)
        memcpy(clues->words + eval->register_count, eval->slots.data, slots * sizeof(uint64_t));
    clues->is_calling = eval->is_calling;
    clues->count = eval->register_count + slots;
}

static struct python_code *code_at(struct python_sampler *sampler, struct remote *memory, uint64_t address)
{
    return python_codes_get(&sampler->python.codes, &sampler->python.runtime, memory, address);
}

/* Looks backwards from what may be an instruction for the header of its code object. */
static void discover_code(struct python_sampler *sampler, struct remote *memory, uint64_t instruction)
{
    const struct python_runtime *runtime = &sampler->python.runtime;
    uint64_t nearest =
        (instruction - runtime->layout.at[CODE_BYTECODE]) / sizeof(uint64_t) * sizeof(uint64_t);

    for (uint64_t back = 0; back < CODE_SEARCH_DISTANCE; back += sizeof(uint64_t)) {
        uint64_t type;
        if (!remote_read(memory, nearest - back + runtime->layout.at[OBJECT_TYPE], &type, sizeof(type)))
            return;
        if (type != runtime->code_type)
            continue;

        struct python_code *code = code_at(sampler, memory, nearest - back);
        if (code && !code->is_internal && instruction - code->bytecode < code->bytecode_size)
            index_bytecode(sampler, code, code->bytecode);
        return;
    }
}

/* The interpreter's pointer is to the next instruction, so the one that runs is before it. */
static unsigned line_before(const struct python_sampler *sampler, struct python_code *code, uint64_t offset)
{
    return python_code_line(code, &sampler->python.runtime.layout, (int64_t)offset - CODE_UNIT_SIZE);
}

/* The line of the first clue that points into the bytecode, or 0. The start of the bytecode says nothing. */
static unsigned line_in_clues(const struct python_sampler *sampler, struct python_code *code,
                              const struct clues *clues)
{
    for (size_t i = 0; i < clues->count; i++) {
        uint64_t offset = clues->words[i] - code->bytecode;
        if (offset && offset <= code->bytecode_size)
            return line_before(sampler, code, offset);
    }
    return 0;
}

static bool match_bytecode(struct python_sampler *sampler, struct remote *memory, uint64_t word,
                           struct python_frame *running)
{
    const struct range *range = ranges_find(&sampler->bytecode, word);
    struct python_code *code = range ? range->value : NULL;

    /* The code may have been freed since we saw it. If the process has ended, there is no telling. */
    if (!code || (memory->live && code_at(sampler, memory, code->address) != code))
        return false;

    *running = (struct python_frame){.code = code};
    if (word != range->start)
        running->line = line_before(sampler, code, word - range->start);
    return true;
}

/* Of equals, the first is the best. */
static size_t best_location(const struct location *locations, const bool *tried, size_t count)
{
    size_t best = count;
    for (size_t i = 0; i < count; i++)
        if (!tried[i] && (best == count || locations[i].score > locations[best].score))
            best = i;
    return best;
}

static bool find_by_instruction(struct python_sampler *sampler, struct remote *memory,
                                const struct clues *clues, struct python_frame *running)
{
    struct location *locations = clues->is_calling ? sampler->when_calling : sampler->when_running;
    bool tried[CLUE_LIMIT];

    for (size_t i = 0; i < clues->count; i++) {
        uint64_t word = clues->words[i];
        if (word != locations[i].last_value && ranges_find(&sampler->bytecode, word))
            locations[i].score++;
        locations[i].last_value = word;
        tried[i] = word % CODE_UNIT_SIZE != 0;
    }

    for (size_t best; (best = best_location(locations, tried, clues->count)) < clues->count;) {
        tried[best] = true;
        if (match_bytecode(sampler, memory, clues->words[best], running))
            return true;
        discover_code(sampler, memory, clues->words[best]);
        if (match_bytecode(sampler, memory, clues->words[best], running))
            return true;
    }
    return false;
}

/* A code object keeps its last frame object for its next call, so f_code stays true after the return. */
static bool find_by_frame_object(struct python_sampler *sampler, struct remote *memory,
                                 const struct clues *clues, struct python_frame *running)
{
    const struct python_runtime *runtime = &sampler->python.runtime;
    const uint16_t *at = runtime->layout.at;
    struct python_code *code = NULL;

    for (size_t i = 0; i < clues->count && !code; i++)
        if (remote_word(memory, clues->words[i] + at[OBJECT_TYPE]) == runtime->frame_type)
            code = code_at(sampler, memory, remote_word(memory, clues->words[i] + at[FRAME_CODE]));
    if (!code)
        return false;

    *running = (struct python_frame){.code = code, .is_entry = true};
    return true;
}

/* Makes `running` the innermost frame of the stack. */
static void rewind_to(const struct python_sampler *sampler, const struct python_frame *running,
                      struct python_stack *stack)
{
    const struct sighting *sighting = map_get(&sampler->sightings, KEY(running->code));

    stack->frames[0] = *running;
    stack->count = sighting ? 0 : 1;
    for (; sighting && stack->count < PYTHON_FRAME_LIMIT; sighting = sighting->caller)
        stack->frames[stack->count++] = sighting->frame;
    if (stack->count > 1 && stack->is_broken)
        stack->note = NULL;
    if (running->line)
        stack->frames[0].line = running->line;
}

void python_sampler_read(struct python_sampler *sampler, pid_t tid, const struct frame_contents *eval,
                         struct python_stack *stack)
{
    if (sampler->python.codes.bytes + sampler->sighting_count * sizeof(struct sighting) > MEMORY_LIMIT)
        forget_everything(sampler);

    AUTO(remote) struct remote memory = {0};
    python_open_and_read(&sampler->python, &memory, tid, sampler->rights, stack);
    for (size_t i = 0; i < stack->count; i++)
        index_bytecode(sampler, stack->frames[i].code, stack->frames[i].bytecode);
    if (!stack->is_broken)
        remember(sampler, stack);
    if (!eval || *sampler->python.runtime.problem)
        return;

    struct clues clues;
    struct python_frame running;
    gather_clues(eval, &clues);
    bool found = python_has_inline_frames(&sampler->python.runtime.layout)
                     ? find_by_instruction(sampler, &memory, &clues, &running)
                     : find_by_frame_object(sampler, &memory, &clues, &running);
    if (!found)
        return;

    if (!running.line)
        running.line = line_in_clues(sampler, running.code, &clues);
    rewind_to(sampler, &running, stack);
}

const struct python_runtime *python_sampler_runtime(const struct python_sampler *sampler)
{
    return &sampler->python.runtime;
}

void python_sampler_forget_thread(struct python_sampler *sampler, pid_t tid)
{
    python_forget_thread(&sampler->python, tid);
}

void python_sampler_free(struct python_sampler *sampler)
{
    if (sampler)
        forget_everything(sampler);
    free(sampler);
}
