/* Words for where the wall time went. */
#include "report/findings/findings.h"

#include "base/text.h"
#include "report/findings/label.h"

/* What took less than this part of the run is not listed. */
#define SMALLEST_SHARE 0.01
/* What took less than this part of the run cannot stand for all of it. */
#define LEADING_SHARE 0.25

static double share_of(const struct findings *findings, int64_t amount)
{
    return (double)amount / (double)MAX(findings->time.total, 1);
}

static void add_account(strings *lines, const struct findings *findings, const struct time_account *account)
{
    struct buf line = {0};

    buf_printf(&line, "%s of %s: ", show_duration(account->amount).text,
               show_duration(findings->time.total).text);
    describe_program(&line, account->node->process);
    buf_char(&line, ' ');
    describe_activity(&line, findings->model, account->kind, account->object);
    if (account->processes > 1)
        buf_printf(&line, " (%s processes)", show_count(account->processes).text);
    vec_push(lines, buf_take(&line));
}

static bool is_of_program(const struct time_account *account, const struct time_account *program)
{
    return streq(process_program(account->node->process), process_program(program->node->process));
}

static void add_program(strings *lines, const struct findings *findings, const struct time_account *program)
{
    struct buf line = {0};

    buf_printf(&line, "%s of %s: ", show_duration(program->amount).text,
               show_duration(findings->time.total).text);
    if (program->processes > 1) {
        describe_program(&line, program->node->process);
        buf_printf(&line, " (%s processes)", show_count(program->processes).text);
    } else {
        buf_puts(&line, process_label(findings->model, program->node->process).text);
    }
    vec_push(lines, buf_take(&line));
}

/* What is known of the time that add_program() gives. */
static void add_parts(strings *lines, const struct findings *findings, const struct time_account *program,
                      size_t limit)
{
    size_t count = 0;

    vec_each(account, &findings->time.accounts) {
        struct buf line = {0};
        if (count == limit || share_of(findings, account->amount) < SMALLEST_SHARE)
            break;
        if (!is_of_program(account, program))
            continue;

        buf_printf(&line, "  %s of that: ", show_duration(account->amount).text);
        describe_program(&line, account->node->process);
        buf_char(&line, ' ');
        describe_activity(&line, findings->model, account->kind, account->object);
        vec_push(lines, buf_take(&line));
        count++;
    }
}

static const char *what_is_missing(const struct model *model)
{
    bool has_samples = model->covered & ASPECT_SAMPLES;

    if (!model->activity.wait_count)
        return has_samples ? "the evidence has no waits" : "the evidence has neither waits nor CPU samples";
    return has_samples ? "short waits, or waiting for a CPU" : "the evidence has no CPU samples";
}

static void add_unaccounted(strings *lines, const struct findings *findings)
{
    int64_t amount = findings->time.unaccounted;

    vec_push(lines, xprintf("%s of the run (%.0f%%) is not accounted for: %s", show_duration(amount).text,
                            100 * share_of(findings, amount), what_is_missing(findings->model)));
}

void findings_time(strings *lines, const struct findings *findings, size_t limit)
{
    const struct wall_time *time = &findings->time;
    size_t start = lines->count;

    if (!findings->tree.timed && limit)
        strings_add(lines, "The log has no exact times, so the wall time cannot be accounted for.");
    if (!time->programs.count)
        return;

    /* If most of what the longest program did is not known, it leads, with its accounts below it. But it
     * is no news that the time went to the recorded command itself. */
    const struct time_account *longest = &time->programs.at[0];
    int64_t largest = time->accounts.count ? time->accounts.at[0].amount : 0;
    bool is_command = longest->processes == 1 && longest->node == process_tree_command(&findings->tree);
    bool program_leads = !is_command && 2 * largest < longest->amount;
    bool has_rest = share_of(findings, time->unaccounted) >= SMALLEST_SHARE;
    bool rest_leads =
        is_command && time->unaccounted > largest && share_of(findings, largest) < LEADING_SHARE;

    if (program_leads) {
        add_program(lines, findings, longest);
        add_parts(lines, findings, longest, limit / 2);
    }
    if (rest_leads && !limit)
        return;
    if (rest_leads)
        add_unaccounted(lines, findings);

    vec_each(account, &time->accounts) {
        size_t count = lines->count - start;
        if (count && (count >= limit || share_of(findings, account->amount) < SMALLEST_SHARE))
            break;
        if (!program_leads || !is_of_program(account, longest))
            add_account(lines, findings, account);
    }
    if (limit && has_rest && !rest_leads)
        add_unaccounted(lines, findings);
}

void findings_main_activity(struct buf *out, const struct findings *findings, const struct process_node *node)
{
    struct time_account activity = main_activity(node);
    if (!activity.amount)
        return;

    buf_puts(out, " (");
    describe_activity(out, findings->model, activity.kind, activity.object);
    buf_printf(out, " for %s)", show_duration(activity.amount).text);
}

static int by_start(const void *left, const void *right)
{
    const struct process_time *a = left, *b = right;

    return COMPARE(a->from, b->from);
}

void findings_path(strings *lines, const struct findings *findings, size_t limit)
{
    const struct wall_time *time = &findings->time;
    process_times shown = {0};
    int64_t rest = 0;

    vec_each(item, &time->on_path) {
        if (shown.count < limit && share_of(findings, item->amount) >= SMALLEST_SHARE)
            vec_push(&shown, *item);
        else
            rest += item->amount;
    }
    vec_sort(&shown, by_start);

    /* A path that is all in one command adds nothing to findings_time(). */
    if (shown.count == 1 && share_of(findings, rest) < SMALLEST_SHARE)
        shown.count = 0;

    vec_each(item, &shown)
        vec_push(lines, xprintf("%8s from %-8s %s", show_duration(item->amount).text,
                                show_duration(item->from - findings->tree.top.began).text,
                                process_label(findings->model, item->node->process).text));

    size_t others = time->on_path.count - shown.count;
    if (others && share_of(findings, rest) >= SMALLEST_SHARE)
        vec_push(lines, xprintf("%8s in %s shorter command%s", show_duration(rest).text,
                                show_count(others).text, plural(others)));
    free(shown.at);
}

void findings_slowest(strings *lines, const struct findings *findings, size_t limit)
{
    const process_times *slowest = &findings->time.slowest;

    for (size_t i = 0; i < MIN(slowest->count, limit); i++) {
        const struct process_time *item = &slowest->at[i];
        struct buf line = {0};
        if (share_of(findings, item->amount) < SMALLEST_SHARE)
            break;

        buf_printf(&line, "%8s %s", show_duration(item->amount).text,
                   process_label(findings->model, item->node->process).text);

        /* The figure covers the process's whole life, including the time in which it had children. */
        if (!item->node->children.count || main_activity(item->node).amount <= item->amount)
            findings_main_activity(&line, findings, item->node);
        vec_push(lines, buf_take(&line));
    }
}
