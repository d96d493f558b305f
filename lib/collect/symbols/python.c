/*
 * _PyRuntime has a list of interpreters, each of those a list of thread states, and each of those a list of
 * frames. A thread that has entered a subinterpreter has a state in both.
 */
#include "collect/symbols/python.h"

#include <errno.h>

/* For the interpreters and thread states of a process together. It also ends a list that is a cycle. */
#define STATE_LIMIT 16384
/* Up to two frames that run no code can come with each one that does. */
#define STEP_LIMIT (3 * PYTHON_FRAME_LIMIT)
/* For the states of one thread. */
#define MATCH_LIMIT 256
#define ATTEMPT_LIMIT 3
#define CODE_UNIT_SIZE 2

#define NOTE_DAMAGED "the Python stack is partial: the rest of it was unreadable or corrupt"
#define NOTE_TOO_DEEP "the Python stack is partial: it is too deep, so its outer frames are left out"
#define NOTE_NAMES "some names or lines of the Python stack were unreadable"
#define NOTE_NO_ACCESS "the Python frames are missing: reading the memory of the process is not permitted"
#define NOTE_GONE "the Python frames are missing: the process had ended"
#define NOTE_NO_THREADS "the Python frames are missing: the list of threads was unreadable or corrupt"

/* Where the C library keeps the kernel's thread id in what a pthread_t points to: glibc, and then musl. */
#ifdef __x86_64__
static const unsigned pthread_tid_offsets[] = {720, 48};
#else
static const unsigned pthread_tid_offsets[] = {208, 32};
#endif

struct python_thread {
    pid_t own_tid; /* as the thread's pid namespace numbers it */
    uint64_t tstate;
    uint64_t outermost; /* the address of that frame, when the stack was last read */
};

static uint64_t current_frame(const struct python_layout *layout, struct remote *memory, uint64_t tstate)
{
    uint64_t frame = remote_word(memory, tstate + layout->at[TSTATE_FRAME]);
    return frame && python_has_cframe(layout) ? remote_word(memory, frame + layout->at[CFRAME_FRAME]) : frame;
}

/* Without the GIL, each thread runs its own copy of the bytecode. co_tlbc is a count and then the copies. */
static uint64_t running_bytecode(const uint16_t *at, struct remote *memory, const struct python_frame *frame)
{
    uint64_t index = at[FRAME_TLBC_INDEX]
                         ? remote_number(memory, frame->address + at[FRAME_TLBC_INDEX], sizeof(int32_t))
                         : 0;
    if (!index)
        return frame->code->bytecode;

    uint64_t copies = remote_word(memory, frame->code->address + at[CODE_TLBC]);
    return remote_word(memory, copies + (1 + index) * sizeof(uint64_t));
}

static unsigned read_line(const struct python_layout *layout, struct remote *memory,
                          const struct python_frame *frame)
{
    uint64_t field = frame->address + layout->at[FRAME_INSTRUCTION];
    int64_t offset;

    if (python_has_inline_frames(layout)) {
        offset = (int64_t)(remote_word(memory, field) - frame->bytecode);
        if (offset < -CODE_UNIT_SIZE)
            return 0;
    } else {
        offset = (int32_t)remote_number(memory, field, sizeof(int32_t));
        if (layout->minor == 10)
            offset *= CODE_UNIT_SIZE;
    }
    return python_code_line(frame->code, layout, offset);
}

static bool has_frame(const struct python_stack *stack, uint64_t address)
{
    for (size_t i = 0; i < stack->count; i++)
        if (stack->frames[i].address == address)
            return true;
    return false;
}

static void set_broken(struct python_stack *stack)
{
    stack->is_broken = true;
    stack->note = NOTE_DAMAGED;
}

/* Returns false, with a note, if the stack cannot be followed any further. */
static bool add_frame(struct python *python, struct remote *memory, uint64_t address,
                      struct python_stack *stack)
{
    const struct python_layout *layout = &python->runtime.layout;
    const uint16_t *at = layout->at;

    if (at[FRAME_OWNER] && remote_number(memory, address + at[FRAME_OWNER], 1) >= PYTHON_OWNED_BY_C) {
        if (stack->count)
            stack->frames[stack->count - 1].is_entry = true;
        return true;
    }

    uint64_t code_address = remote_word(memory, address + at[FRAME_CODE]) & ~PYTHON_TAG_MASK;
    struct python_frame frame = {
        .code = python_codes_get(&python->codes, &python->runtime, memory, code_address),
        .address = address,
        .is_entry = !python_has_inline_frames(layout) ||
                    (at[FRAME_IS_ENTRY] && remote_number(memory, address + at[FRAME_IS_ENTRY], 1)),
    };
    if (stack->count == PYTHON_FRAME_LIMIT) {
        stack->note = NOTE_TOO_DEEP;
        return false;
    }
    if (!frame.code || has_frame(stack, address)) {
        set_broken(stack);
        return false;
    }
    if (frame.code->is_internal)
        return true;

    if (frame.code->is_partial)
        stack->note = NOTE_NAMES;
    frame.bytecode = running_bytecode(at, memory, &frame);
    frame.line = read_line(layout, memory, &frame);
    stack->frames[stack->count++] = frame;
    return true;
}

static void add_frames(struct python *python, struct remote *memory, uint64_t tstate,
                       struct python_stack *stack)
{
    const uint16_t *at = python->runtime.layout.at;
    uint64_t address = current_frame(&python->runtime.layout, memory, tstate);

    /* A running thread changes its frames, so get them all into `memory` before spending time on names. */
    uint64_t ahead = address;
    for (int steps = 0; ahead && steps < STEP_LIMIT; steps++)
        ahead = remote_word(memory, ahead + at[FRAME_PREVIOUS]);

    for (int steps = 0; address; steps++) {
        if (!add_frame(python, memory, address, stack))
            return;
        if (steps > STEP_LIMIT ||
            remote_read(memory, address + at[FRAME_PREVIOUS], &address, sizeof(address)) != sizeof(address)) {
            set_broken(stack);
            return;
        }
    }
}

/* Returns false if the version is unknown. */
static bool begin_stack(const struct python *python, struct python_stack *stack)
{
    stack->count = 0;
    stack->is_broken = false;
    stack->note = *python->runtime.problem ? python->runtime.problem : NULL;
    return !stack->note;
}

void python_read_state(struct python *python, struct remote *memory, uint64_t tstate,
                       struct python_stack *stack)
{
    if (begin_stack(python, stack))
        add_frames(python, memory, tstate, stack);
}

/* native_thread_id is not enough: 3.9 and 3.10 lack it, and some later versions keep the parent's after a
 * fork. */
static bool is_state_of(const uint16_t *at, struct remote *memory, uint64_t tstate, pid_t own_tid)
{
    if (at[TSTATE_TID] && remote_word(memory, tstate + at[TSTATE_TID]) == (uint64_t)own_tid)
        return true;

    uint64_t pthread = remote_word(memory, tstate + at[TSTATE_PTHREAD]);
    for (size_t i = 0; pthread && i < LENGTH(pthread_tid_offsets); i++)
        if (remote_number(memory, pthread + pthread_tid_offsets[i], sizeof(pid_t)) == (uint64_t)own_tid)
            return true;
    return false;
}

/* The newest interpreter is the first in the list, and was entered from an older one. */
static void search_states(struct python *python, struct remote *memory, uint64_t interpreter,
                          struct python_thread *thread, struct python_stack *stack)
{
    const uint16_t *at = python->runtime.layout.at;
    int steps = 0;
    int matches = 0;

    thread->tstate = 0;
    for (; interpreter && steps < STATE_LIMIT && !stack->note; steps++) {
        uint64_t tstate = remote_word(memory, interpreter + at[INTERPRETER_THREADS]);

        for (; tstate && steps < STATE_LIMIT && !stack->note; steps++) {
            if (matches < MATCH_LIMIT && is_state_of(at, memory, tstate, thread->own_tid)) {
                matches++;
                add_frames(python, memory, tstate, stack);
            }
            if (stack->count && !thread->tstate)
                thread->tstate = tstate;
            if (remote_read(memory, tstate + at[TSTATE_NEXT], &tstate, sizeof(tstate)) != sizeof(tstate))
                steps = STATE_LIMIT;
        }
        interpreter = remote_word(memory, interpreter + at[INTERPRETER_NEXT]);
    }
    if (steps >= STATE_LIMIT && !stack->count && !stack->note)
        stack->note = NOTE_NO_THREADS;
}

static void read_once(struct python *python, struct remote *memory, struct python_thread *thread,
                      struct python_stack *stack)
{
    const uint16_t *at = python->runtime.layout.at;
    uint64_t interpreter;
    if (!begin_stack(python, stack))
        return;
    if (memory->error) {
        stack->note = memory->error == EACCES || memory->error == EPERM ? NOTE_NO_ACCESS : NOTE_GONE;
        return;
    }
    if (remote_read(memory, python->runtime.state + at[RUNTIME_INTERPRETERS], &interpreter,
                    sizeof(interpreter)) != sizeof(interpreter)) {
        stack->note = NOTE_NO_THREADS;
        return;
    }

    /* With one interpreter, the state that the thread had last time saves a search through all the threads.
     */
    if (thread->tstate && !remote_word(memory, interpreter + at[INTERPRETER_NEXT]) &&
        is_state_of(at, memory, thread->tstate, thread->own_tid))
        add_frames(python, memory, thread->tstate, stack);
    if (stack->count)
        return;

    begin_stack(python, stack);
    search_states(python, memory, interpreter, thread, stack);
}

/*
 * A thread that calls or returns while it is read can leave us a list that is broken, or one that ends early
 * because a generator has yielded. The second shows in an outermost frame that is not the usual one.
 */
void python_read_thread(struct python *python, struct remote *memory, pid_t tid, struct python_stack *stack)
{
    struct python_thread *thread = map_make(&python->threads, KEY(tid), sizeof(*thread));
    if (!thread->own_tid)
        thread->own_tid = thread_own_id(tid) ?: tid;

    for (int attempt = 1;; attempt++) {
        read_once(python, memory, thread, stack);

        bool is_whole = stack->count && !stack->note;
        uint64_t outermost = is_whole ? stack->frames[stack->count - 1].address : thread->outermost;
        bool is_suspect = stack->is_broken || (thread->outermost && outermost != thread->outermost);
        if (!is_suspect || !memory->live || attempt == ATTEMPT_LIMIT) {
            thread->outermost = outermost;
            return;
        }
        remote_forget(memory);
    }
}

static void note_state(const struct map *by_own_tid, uint64_t own_tid, uint64_t tstate)
{
    struct python_thread *thread = map_get(by_own_tid, KEY(own_tid));

    if (thread && !thread->tstate)
        thread->tstate = tstate;
}

void python_index_threads(struct python *python, struct remote *memory, const pids *tids)
{
    const uint16_t *at = python->runtime.layout.at;
    struct map by_own_tid = {0};
    if (*python->runtime.problem)
        return;

    vec_each(tid, tids) {
        struct python_thread *thread = map_make(&python->threads, KEY(*tid), sizeof(*thread));
        uint64_t own_tid = (uint64_t)(thread_own_id(*tid) ?: *tid);

        thread->own_tid = (pid_t)own_tid;
        map_put(&by_own_tid, KEY(own_tid))->value = thread;
    }

    uint64_t interpreter = remote_word(memory, python->runtime.state + at[RUNTIME_INTERPRETERS]);
    uint64_t tstate = interpreter ? remote_word(memory, interpreter + at[INTERPRETER_THREADS]) : 0;
    for (int steps = 0; tstate && steps < STATE_LIMIT; steps++) {
        uint64_t pthread = remote_word(memory, tstate + at[TSTATE_PTHREAD]);

        for (size_t i = 0; pthread && i < LENGTH(pthread_tid_offsets); i++)
            note_state(&by_own_tid, remote_number(memory, pthread + pthread_tid_offsets[i], sizeof(pid_t)),
                       tstate);
        tstate = remote_word(memory, tstate + at[TSTATE_NEXT]);
    }
    map_clear(&by_own_tid, NULL);
}

uint64_t python_thread_state(const struct python *python, pid_t tid)
{
    const struct python_thread *thread = map_get(&python->threads, KEY(tid));
    return thread ? thread->tstate : 0;
}

void python_forget_thread(struct python *python, pid_t tid)
{
    free(map_remove(&python->threads, KEY(tid)));
}

void python_cleanup(struct python *python)
{
    python_codes_cleanup(&python->codes);
    map_cleanup(&python->threads);
}
