#include "report/findings/findings.h"

#include "judge/claims/judge.h"
#include "judge/hang/hang.h"

#define BRIEF_RUN SECOND

void findings_init(struct findings *findings, const struct model *model, const struct output_log *log)
{
    *findings = (struct findings){.model = model};
    process_tree_init(&findings->tree, model);
    hang_explain(&findings->hang, model);
    findings->races = races_find(model);
    wall_time_init(&findings->time, &findings->tree);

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
