#include "report/findings/findings.h"

#include "judge/claims/judge.h"
#include "judge/hang/hang.h"
#include "judge/hang/wait_chain.h"

#define BRIEF_RUN SECOND
/* A step of the critical path that is shorter than this part of the run hardly shows in the account. */
#define NOTABLE_SHARE 0.1

static bool is_in_chain(const struct model *model, const struct wait_chain *chain, uint32_t pid)
{
    vec_each(link, &chain->links)
        if (model->thread_dump.processes.at[link->thread->process].pid == pid)
            return true;
    return false;
}

/* A run that was merely slow also gets a snapshot at its timeout, and there the time is of interest. But of
 * the jobs that were cut short, the critical path takes whichever happened to end last. */
static bool hang_explains_time(const struct findings *findings)
{
    const struct model *model = findings->model;
    AUTO(wait_chain) struct wait_chain chain = {0};
    if (!findings->hang.count)
        return false;

    wait_chain_find(&chain, model);
    if (chain.is_cycle || (model->end && model->end->end.stalled))
        return true;
    vec_each(step, &findings->time.steps)
        if (step->node->cut_short &&
            (double)(step->to - step->from) > NOTABLE_SHARE * (double)findings->time.total &&
            !is_in_chain(model, &chain, step->node->process->pid))
            return true;
    return false;
}

void findings_init(struct findings *findings, const struct model *model, const struct output_log *log)
{
    *findings = (struct findings){.model = model};
    process_tree_init(&findings->tree, model);
    hang_explain(&findings->hang, model);
    findings->races = races_find(model);
    wall_time_init(&findings->time, &findings->tree);
    findings->hang_explains_time = hang_explains_time(findings);

    findings->failure = find_failure(&findings->tree);
    if (findings->failure.culprit)
        last_words_init(&findings->words, &findings->tree, log, findings->failure.culprit);
}

void findings_cleanup(struct findings *findings)
{
    last_words_cleanup(&findings->words);
    races_cleanup(&findings->races);
    wall_time_cleanup(&findings->time);
    strings_cleanup(&findings->hang);
    process_tree_cleanup(&findings->tree);
}

bool findings_have_cause(const struct findings *findings)
{
    return findings->hang.count || findings->failure.culprit || findings->tree.stopped;
}

bool findings_have_trouble(const struct findings *findings)
{
    struct tally tally = tally_verdicts(&findings->model->verdicts);

    return findings_have_cause(findings) || tally.failed || tally.unknown;
}

bool findings_are_brief(const struct findings *findings)
{
    return findings->time.total < BRIEF_RUN;
}
