#include "judge/hang/hang.h"

#include "base/units.h"
#include "judge/hang/clues.h"
#include "judge/hang/frames.h"
#include "judge/hang/sentences.h"

/* Of a longer chain, the links after the first are left out until it has so many. */
#define LINK_LIMIT 6
#define OTHER_THREAD_LIMIT 3

static void take_line(strings *lines, struct buf *line)
{
    vec_push(lines, buf_take(line));
}

/* The headline. */

static void say_occasion(struct buf *out, const struct snapshot_fields *snapshot)
{
    if (streq(snapshot->trigger, "stall"))
        buf_printf(out, "No progress for %s: ", show_duration(snapshot->idle).text);
    else if (streq(snapshot->trigger, "timeout"))
        buf_puts(out, "At the timeout: ");
    else
        buf_printf(out, "At %s: ", snapshot->trigger);
}

static bool waits_within_process(const struct dumped_thread *thread)
{
    if (thread->event->thread.limit || thread->objects.count != 1)
        return false;

    const struct blocked_fields *object = &thread->objects.at[0]->blocked;
    if (object->owner)
        return !object->holders.size || strtoull(object->holders.data, NULL, 10) == thread->event->pid;
    return blocker_kind_of(object->kind) == BLOCKER_KIND_FUTEX;
}

/* Most locks store no owner. But if every thread waits for another of them, there is a cycle all the same. */
static bool is_deadlocked(const struct thread_dump *dump, const struct dumped_process *process)
{
    vec_each(index, &process->threads)
        if (!waits_within_process(&dump->threads.at[*index]))
            return false;
    return !*dump->snapshot->snapshot.problem;
}

static void say_cycle(struct buf *out, const struct model *model, const struct wait_chain *chain)
{
    const struct chain_link *first = &chain->links.at[chain->cycle_start];
    size_t count = chain->links.count - chain->cycle_start, in_first_process = 0;

    for (size_t i = 0; i < count; i++)
        in_first_process += first[i].thread->process == first->thread->process;

    if (!chain->is_idle)
        buf_puts(out, chain->is_certain ? "deadlock: " : "probable deadlock: ");
    if (count == 1) {
        say_thread(out, model, first->thread);
        buf_puts(out, chain->is_idle ? " waits for input from its own process" : " waits for itself");
        return;
    }

    if (in_first_process == count)
        buf_printf(out, "%zu threads of ", count);
    say_process(out, model, &model->thread_dump.processes.at[first->thread->process]);
    if (in_first_process < count && count == 2) {
        buf_puts(out, " and ");
        say_thread(out, model, first[1].thread);
    } else if (in_first_process < count) {
        buf_printf(out, " and %zu others", count - 1);
    }
    buf_puts(out, chain->is_idle ? " each wait for input from the other" : " wait for each other");
}

static bool passes_question_on(const struct chain_link *link)
{
    enum blocker_kind kind = link->object ? blocker_kind_of(link->object->blocked.kind) : BLOCKER_KIND_CHILD;
    return kind == BLOCKER_KIND_CHILD || kind == BLOCKER_KIND_JOIN;
}

/* The last link in the run that names an object, unless that is deep in a library while the chain ends in the
 * user's own code. Without one, the last link. */
static const struct chain_link *telling_link(const struct model *model, const struct wait_chain *chain)
{
    const struct chain_link *last = &chain->links.at[chain->links.count - 1];
    bool ends_in_own_code = !last->thread->event->thread.outside && frames_have_own_code(model, last->thread);

    for (size_t i = chain->links.count; i--;) {
        const struct chain_link *link = &chain->links.at[i];
        const struct thread_fields *facts = &link->thread->event->thread;
        bool is_blocked = thread_status_of(facts->state) == THREAD_STATUS_BLOCKED;

        if (facts->outside || (passes_question_on(link) && (is_blocked || link->holder)))
            continue;
        return ends_in_own_code && frames_depth_of_own_code(model, link->thread) == NO_OWN_CODE ? last : link;
    }
    return last;
}

static void add_headline(strings *lines, const struct model *model, const struct wait_chain *chain)
{
    const struct thread_dump *dump = &model->thread_dump;
    const struct chain_link *link = telling_link(model, chain);
    const struct dumped_process *process = &dump->processes.at[link->thread->process];
    struct buf line = {0};

    say_occasion(&line, &dump->snapshot->snapshot);
    if (chain->is_cycle) {
        say_cycle(&line, model, chain);
    } else if (is_deadlocked(dump, process)) {
        /* A signal handler can set an event or post a semaphore, and daemons wait for their end in that way.
         */
        buf_puts(&line, link->object && link->object->blocked.owner ? "deadlock: " : "probable deadlock: ");
        buf_puts(&line, process->threads.count == 1 ? "the only thread of " : "every thread of ");
        say_process(&line, model, process);
        buf_puts(&line, " waits for what no thread is left to release");
    } else {
        say_thread(&line, model, link->thread);
        buf_char(&line, ' ');
        say_wait(&line, model, link);
    }
    take_line(lines, &line);
}

/* The chain. */

static void add_link(strings *lines, const struct model *model, const struct chain_link *link,
                     const char *prefix)
{
    AUTO(buf) struct buf frames = {0};
    AUTO(buf) struct buf sentence = {0};

    say_thread(&sentence, model, link->thread);
    buf_char(&sentence, ' ');
    say_wait(&sentence, model, link);

    /* The headline may have just said the same. */
    if (!ends_with(lines->at[lines->count - 1], buf_text(&sentence)))
        vec_push(lines, xprintf("  %s%s", prefix, buf_text(&sentence)));

    frames_summarize(&frames, model, link->thread);
    if (frames.size)
        vec_push(lines, xprintf("    in %s", buf_text(&frames)));
}

static struct chain_link link_of(const struct dumped_thread *thread, size_t object)
{
    return (struct chain_link){.thread = thread,
                               .object = object < thread->objects.count ? thread->objects.at[object] : NULL};
}

/* The child may be waiting for the thread at the end of the chain, as a client does for a server's. */
static void add_awaited_child(strings *lines, const struct model *model, const struct chain_link *link)
{
    const struct blocked_fields *object = link->object ? &link->object->blocked : NULL;
    if (!object || blocker_kind_of(object->kind) != BLOCKER_KIND_CHILD || !object->holders.size)
        return;

    const struct dumped_thread *child =
        thread_dump_thread(&model->thread_dump, strtoull(object->holders.data, NULL, 10));
    if (!child)
        return;

    struct chain_link next = link_of(child, 0);
    add_link(lines, model, &next, "and ");
}

/* The thread that would release a lock without an owner is most likely one that is in the user's own code. */
static void add_other_threads(strings *lines, const struct model *model, const struct wait_chain *chain)
{
    const struct thread_dump *dump = &model->thread_dump;
    const struct dumped_thread *last =
        chain->links.at[chain->is_cycle ? chain->cycle_start : chain->links.count - 1].thread;
    AUTO_FREE bool *shown = xcalloc(dump->threads.count, sizeof(*shown));
    size_t count = 0;

    vec_each(link, &chain->links)
        shown[link->thread - dump->threads.at] = true;

    /* The first thread has mostly just started the others, so it comes last. */
    const struct dumped_process *process = &dump->processes.at[last->process];
    for (size_t i = 1; i <= process->threads.count; i++) {
        size_t index = process->threads.at[i % process->threads.count];
        struct chain_link link = link_of(&dump->threads.at[index], 0);

        bool is_telling = frames_have_own_code(model, link.thread) || frames_wait_for_lock(link.thread);
        if (shown[index] || !is_telling || count++ >= OTHER_THREAD_LIMIT)
            continue;

        add_link(lines, model, &link, "also, ");
        add_awaited_child(lines, model, &link);
    }
    if (count > OTHER_THREAD_LIMIT)
        vec_push(lines, xprintf("  and %zu more of its threads", count - OTHER_THREAD_LIMIT));
}

static void add_notes(strings *lines, const struct model *model, const struct wait_chain *chain)
{
    const struct dumped_thread *thread = telling_link(model, chain)->thread;
    const char *problem = model->thread_dump.snapshot->snapshot.problem;

    if (*problem)
        vec_push(lines, xprintf("  Note: %s.", problem));
    if (!thread->stack)
        vec_push(lines,
                 xprintf("  Note: thread %u has no stack, because the snapshot was cut short.", thread->tid));
    else if (*thread->stack->stack.problem)
        vec_push(lines, xprintf("  Note on thread %u: %s.", thread->tid, thread->stack->stack.problem));
}

void hang_explain(strings *lines, const struct model *model)
{
    AUTO(wait_chain) struct wait_chain chain = {0};

    wait_chain_find(&chain, model);
    if (!chain.links.count)
        return;

    size_t skipped = chain.links.count > LINK_LIMIT + 1 ? chain.links.count - LINK_LIMIT : 0;
    add_headline(lines, model, &chain);
    add_link(lines, model, &chain.links.at[0], "");
    if (skipped)
        vec_push(lines, xprintf("  ... and through %zu more ...", skipped));
    for (size_t i = 1 + skipped; i < chain.links.count; i++)
        add_link(lines, model, &chain.links.at[i], "");

    if (!chain.is_certain)
        add_other_threads(lines, model, &chain);
    clues_add(lines, model, &chain);
    add_notes(lines, model, &chain);
}

/* Every thread. */

static void describe_thread(strings *lines, const struct model *model, const struct dumped_thread *thread)
{
    AUTO(dumped_frames) dumped_frames frames = {0};
    struct buf line = {0};

    for (size_t i = 0; i < MAX(thread->objects.count, 1); i++) {
        struct chain_link link = link_of(thread, i);

        if (i)
            buf_puts(&line, "  or");
        else
            say_thread(&line, model, thread);
        buf_char(&line, ' ');
        say_wait(&line, model, &link);
        take_line(lines, &line);
    }

    dumped_frames_read(&frames, thread);
    vec_each(frame, &frames) {
        buf_puts(&line, "    ");
        frames_describe_one(&line, model, frame);
        take_line(lines, &line);
    }
    if (thread->stack && *thread->stack->stack.problem)
        vec_push(lines, xprintf("    (%s)", thread->stack->stack.problem));
}

void hang_describe_threads(strings *lines, const struct model *model)
{
    vec_each(thread, &model->thread_dump.threads)
        describe_thread(lines, model, thread);
}
