#include "judge/hang/sentences.h"

#include <inttypes.h>

#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "judge/hang/frames.h"

#define COMMAND_LIMIT 48
#define HOLDERS_NAMED 2

/* A sentence reads: BEFORE OBJECT AFTER, and then HELD HOLDERS or else UNHELD. */
struct wait_words {
    const char *before, *after, *held, *unheld;
};

static const struct wait_words words_by_blocker[] = {
    [BLOCKER_KIND_NONE] = {.before = "for "},
    [BLOCKER_KIND_CHILD] = {.held = "for ", .unheld = "for a child"},
    [BLOCKER_KIND_EMPTY_PIPE] = {.before = "for input from ",
                                 .held = ", whose write end is held by ",
                                 .unheld = ", whose writer was not found"},
    [BLOCKER_KIND_FULL_PIPE] = {.before = "for room in ",
                                .held = ", which is not being read by ",
                                .unheld = ", whose reader was not found"},
    [BLOCKER_KIND_FIFO_READER] = {.before = "for a reader of the FIFO ",
                                  .after = ", which nobody has opened"},
    [BLOCKER_KIND_FIFO_WRITER] = {.before = "for a writer of the FIFO ",
                                  .after = ", which nobody has opened"},
    [BLOCKER_KIND_RECEIVE] = {.before = "for data from ", .held = ", whose other end is held by "},
    [BLOCKER_KIND_SEND] = {.before = "for room to send to ", .held = ", which is not being read by "},
    [BLOCKER_KIND_CONNECT] = {.before = "for a connection to ", .after = ", which does not answer"},
    [BLOCKER_KIND_UNACCEPTED] = {.before = "on a connection to ",
                                 .after = ", which has not been accepted",
                                 .held = " by "},
    [BLOCKER_KIND_LISTEN] = {.before = "for a client on "},
    [BLOCKER_KIND_TERMINAL] = {.before = "for input from the terminal "},
    [BLOCKER_KIND_FILE] = {.before = "for "},
    [BLOCKER_KIND_FILE_LOCK] = {.before = "for a lock on ",
                                .held = ", held by ",
                                .unheld = ", whose holder was not found"},
    [BLOCKER_KIND_IPC] = {.before = "on System V "},
    [BLOCKER_KIND_MUTEX] = {.before = "for the mutex ", .held = ", held by "},
    [BLOCKER_KIND_RWLOCK] = {.before = "for the read-write lock ", .held = ", held for writing by "},
    [BLOCKER_KIND_JOIN] = {.held = "for the end of "},
    [BLOCKER_KIND_FUTEX] = {.before = "on "},
    [BLOCKER_KIND_SHARED_FUTEX] = {.before = "on ", .after = ", in shared memory"},
};

static void say_command(struct buf *out, const struct thread_fields *facts)
{
    AUTO(buf) struct buf words = {0};

    list_each(word, facts->argv) {
        if (words.size)
            buf_char(&words, ' ');
        text_word(&words, word == facts->argv.data && *word == '/' && !strchr(word, ' ') ? path_basename(word)
                                                                                         : word);
    }
    if (!words.size)
        buf_puts(&words, facts->name);

    text_abridge(out, buf_bytes(&words), COMMAND_LIMIT);
}

void say_process(struct buf *out, const struct model *model, const struct dumped_process *process)
{
    const struct thread_fields *facts = dumped_process_facts(&model->thread_dump, process);

    say_command(out, facts);
    buf_printf(out, " (pid %u%s)", process->pid, facts->outside ? ", outside the run" : "");
}

static const struct dumped_process *process_of(const struct model *model, const struct dumped_thread *thread)
{
    return &model->thread_dump.processes.at[thread->process];
}

static void say_thread_alone(struct buf *out, const struct model *model, const struct dumped_thread *thread)
{
    const char *name = thread->event->thread.name;

    buf_printf(out, "thread %u", thread->tid);
    if (!streq(name, dumped_process_facts(&model->thread_dump, process_of(model, thread))->name))
        buf_printf(out, " \"%s\"", name);
}

void say_thread(struct buf *out, const struct model *model, const struct dumped_thread *thread)
{
    if (thread->event->tid) {
        say_thread_alone(out, model, thread);
        buf_puts(out, " of ");
    }
    say_process(out, model, process_of(model, thread));
}

static void say_owner(struct buf *out, const struct model *model, const struct dumped_thread *waiter,
                      const struct blocked_fields *object)
{
    const struct dumped_thread *owner = thread_dump_thread(&model->thread_dump, object->owner);

    if (!object->holders.size)
        buf_printf(out, "thread %" PRIu64 ", which has ended or was left behind by fork", object->owner);
    else if (!owner)
        buf_printf(out, "thread %" PRIu64, object->owner);
    else if (owner == waiter)
        buf_puts(out, "itself");
    else if (owner->process != waiter->process)
        say_thread(out, model, owner);
    else if (owner->event->tid)
        say_thread_alone(out, model, owner);
    else
        buf_printf(out, "the main thread (%u)", owner->tid);
}

static void say_holder(struct buf *out, const struct model *model, const struct dumped_thread *waiter,
                       uint64_t pid)
{
    const struct dumped_process *process = thread_dump_process(&model->thread_dump, pid);

    if (pid == waiter->event->pid)
        buf_puts(out, "the process itself");
    else if (process)
        say_process(out, model, process);
    else
        buf_printf(out, "pid %" PRIu64, pid);
}

/* The holder that the chain goes on with comes first. */
static void say_holders(struct buf *out, const struct model *model, const struct chain_link *link)
{
    VEC(uint64_t) holders = {0};

    if (link->holder)
        vec_push(&holders, link->holder->pid);
    list_each(holder, link->object->blocked.holders)
        if (!link->holder || strtoull(holder, NULL, 10) != link->holder->pid)
            vec_push(&holders, strtoull(holder, NULL, 10));

    size_t named = holders.count <= HOLDERS_NAMED ? holders.count : 1;
    for (size_t i = 0; i < named; i++) {
        buf_puts(out, i ? " and " : "");
        say_holder(out, model, link->thread, holders.at[i]);
    }
    if (named < holders.count)
        buf_printf(out, " and %zu others", holders.count - named);
    free(holders.at);
}

static void say_object(struct buf *out, const struct model *model, const struct dumped_thread *thread,
                       const struct blocked_fields *object)
{
    enum blocker_kind kind = blocker_kind_of(object->kind);
    const char *variable = thread->stack ? thread->stack->stack.variable : "";

    if (kind == BLOCKER_KIND_FUTEX || kind == BLOCKER_KIND_SHARED_FUTEX) {
        buf_puts(out, frames_name_futex(thread) ?: "a futex");
        if (*variable)
            buf_printf(out, " (%.*s)", (int)strcspn(variable, "+"), variable);
        else
            buf_printf(out, " at 0x%" PRIx64, object->address);
        return;
    }

    if (*object->object)
        buf_puts(out, path_shorten(object->object, model_directory(model)));
    else if (object->address && *variable)
        buf_puts(out, variable);
    else if (object->address)
        buf_printf(out, "at 0x%" PRIx64, object->address);

    if (object->standard_input)
        buf_puts(out, " (its standard input)");
}

static void say_blocked(struct buf *out, const struct model *model, const struct chain_link *link)
{
    const struct blocked_fields *object = &link->object->blocked;
    const struct wait_words *words = &words_by_blocker[blocker_kind_of(object->kind)];
    const char *call = link->thread->event->thread.call;

    if (object->guessed)
        buf_puts(out, "sleeps, probably polling ");
    else
        buf_printf(out, "waits in %s ", call);

    buf_puts(out, words->before ?: "");
    say_object(out, model, link->thread, object);
    buf_puts(out, words->after ?: "");

    if (words->held && object->owner) {
        buf_puts(out, words->held);
        say_owner(out, model, link->thread, object);
    } else if (words->held && object->holders.size) {
        buf_puts(out, words->held);
        say_holders(out, model, link);
    } else {
        buf_puts(out, words->unheld ?: "");
    }
}

static void say_without_object(struct buf *out, const struct thread_fields *facts)
{
    if (!*facts->call)
        buf_puts(out, facts->hidden ? "is blocked, and may not be examined"
                                    : "is blocked outside any system call");
    else if (facts->limit)
        buf_printf(out, "sleeps in %s for up to %s", facts->call, show_duration(facts->limit).text);
    else if (streq(facts->call, "pause") || starts_with(facts->call, "rt_sig"))
        buf_printf(out, "waits in %s for a signal", facts->call);
    else
        buf_printf(out, "waits in %s", facts->call);
}

void say_wait(struct buf *out, const struct model *model, const struct chain_link *link)
{
    const struct thread_fields *facts = &link->thread->event->thread;
    enum thread_status state = thread_status_of(facts->state);

    if (state == THREAD_STATUS_RUNNING)
        buf_puts(out, "is running, and waits for nothing");
    else if (state == THREAD_STATUS_STOPPED)
        buf_puts(out, "has been stopped by a signal, and waits for SIGCONT");
    else if (state == THREAD_STATUS_TRACED)
        buf_puts(out, "has been stopped by a debugger or tracer");
    else if (link->object)
        say_blocked(out, model, link);
    else
        say_without_object(out, facts);

    if (state == THREAD_STATUS_UNINTERRUPTIBLE && !link->holder && !strstr(facts->call, "fork"))
        buf_puts(out, ", uninterruptibly");
    if (!link->object && link->holder) {
        buf_puts(out, ", probably for its child ");
        say_process(out, model, link->holder);
    }
}
