#include "judge/cause/wall_time.h"

/* Accounts by a key, which is the program's name, the kind and the object. */
struct ledger {
    struct map accounts;
    struct map members; /* a set of each account's address with a process's index */
};

static void book(struct ledger *ledger, struct time_account entry)
{
    AUTO(buf) struct buf key = {0};
    if (entry.amount <= 0)
        return;

    buf_item(&key, process_program(entry.node->process));
    buf_char(&key, (char)entry.kind);
    buf_item(&key, entry.object);

    struct time_account *account = map_make(&ledger->accounts, buf_bytes(&key), sizeof(*account));
    uintptr_t member[] = {(uintptr_t)account, entry.node->process->index};
    entry.amount += account->amount;
    entry.processes = account->processes + set_add(&ledger->members, KEY(member));
    *account = entry;
}

static int by_account_size(const void *left, const void *right)
{
    const struct time_account *a = left, *b = right;

    if (a->amount != b->amount)
        return COMPARE(b->amount, a->amount);
    if (a->node != b->node)
        return COMPARE(a->node->process->index, b->node->process->index);
    return COMPARE(a->kind, b->kind) ?: strcmp(a->object, b->object);
}

/* Empties the ledger. */
static time_accounts close_ledger(struct ledger *ledger)
{
    time_accounts accounts = {0};

    map_each(entry, &ledger->accounts)
        vec_push(&accounts, *(const struct time_account *)entry->value);
    vec_sort(&accounts, by_account_size);

    map_cleanup(&ledger->accounts);
    set_cleanup(&ledger->members);
    return accounts;
}

/* Books what the step's process did, and returns how much of the step that explains. */
static int64_t book_step(struct ledger *ledger, const struct path_step *step)
{
    const struct process_activity *activity = step->node->activity;
    int64_t length = step->to - step->from, left = length, cpu = 0;

    /* A wait for a child says nothing: the path goes through the child if that was recorded. */
    vec_each(wait, &activity->waits) {
        int64_t amount = MIN(stretch_share(wait, step->from, step->to), left);
        if (wait->kind == WAIT_KIND_CHILD || !amount)
            continue;

        book(ledger, (struct time_account){
                         .node = step->node, .kind = wait->kind, .object = wait->object, .amount = amount});
        left -= amount;
    }

    /* Several threads can use more CPU time than there is wall time. */
    vec_each(stretch, &activity->cpu)
        cpu += stretch_share(stretch, step->from, step->to);
    cpu = MIN(cpu, left);
    book(ledger, (struct time_account){.node = step->node, .object = "", .amount = cpu});
    return length - left + cpu;
}

struct time_account main_activity(const struct process_node *node)
{
    struct ledger ledger = {0};

    book_step(&ledger, &(struct path_step){.node = node, .from = node->began, .to = node->ended});

    time_accounts accounts = close_ledger(&ledger);
    struct time_account largest = accounts.count ? accounts.at[0] : (struct time_account){.object = ""};
    free(accounts.at);
    return largest;
}

static int by_process_time(const void *left, const void *right)
{
    const struct process_time *a = left, *b = right;

    return COMPARE(b->amount, a->amount) ?: COMPARE(a->node->process->index, b->node->process->index);
}

static process_times add_up_by_process(const struct process_tree *tree, const path_steps *steps)
{
    AUTO_FREE struct process_time *all = xcalloc(tree->count, sizeof(*all));
    AUTO_FREE int64_t *longest = xcalloc(tree->count, sizeof(*longest));
    process_times found = {0};

    vec_each(step, steps) {
        size_t index = step->node->process->index;

        all[index].node = step->node;
        all[index].amount += step->to - step->from;
        if (step->to - step->from > longest[index]) {
            longest[index] = step->to - step->from;
            all[index].from = step->from;
        }
    }

    for (size_t i = 0; i < tree->count; i++)
        if (all[i].node)
            vec_push(&found, all[i]);
    vec_sort(&found, by_process_time);
    return found;
}

/* A child that was left running ran beside its parent, and not in its place. */
static int64_t time_without_children(const struct process_node *node)
{
    int64_t alone = 0, covered_until = node->began;

    vec_each(item, &node->children) {
        const struct process_node *child = *item;
        if (child->ended > node->ended && !node->activity->killed)
            continue;

        alone += MAX(MIN(child->began, node->ended) - covered_until, 0);
        covered_until = MAX(covered_until, child->ended);
    }
    return alone + MAX(node->ended - covered_until, 0);
}

void wall_time_init(struct wall_time *time, const struct process_tree *tree)
{
    struct ledger programs = {0}, accounts = {0};

    *time = (struct wall_time){0};
    if (!tree->timed)
        return;

    time->total = tree->top.ended - tree->top.began;
    time->steps = critical_path(tree);
    time->on_path = add_up_by_process(tree, &time->steps);
    time->unaccounted = time->total;
    vec_each(step, &time->steps) {
        book(&programs,
             (struct time_account){.node = step->node, .object = "", .amount = step->to - step->from});
        time->unaccounted -= book_step(&accounts, step);
    }
    time->programs = close_ledger(&programs);
    time->accounts = close_ledger(&accounts);

    for (size_t i = 0; i < tree->count; i++) {
        const struct process_node *node = &tree->nodes[i];

        vec_push(&time->slowest, (struct process_time){.node = node, .amount = time_without_children(node)});
    }
    vec_sort(&time->slowest, by_process_time);
}

void wall_time_cleanup(struct wall_time *time)
{
    free(time->steps.at);
    free(time->on_path.at);
    free(time->programs.at);
    free(time->accounts.at);
    free(time->slowest.at);
}
