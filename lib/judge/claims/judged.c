#include "judge/claims/judged.h"

int judged_open(struct judged *judged, const char *path, const struct claim_options *options,
                struct sink *next)
{
    if (!(judged->input = input_open(&(strings){.at = (char **)&path, .count = 1})) ||
        claims_load(options, input_claims(judged->input), &judged->set) < 0)
        return -1;
    judged->judge = judge_new(&judged->set.list, next);
    return 0;
}

int judged_read(struct judged *judged, struct sink *first)
{
    return input_drain(judged->input, first ? first : judge_sink(judged->judge)) < 0
               ? -1
               : judge_decide(judged->judge);
}

void judged_cleanup(struct judged *judged)
{
    judge_free(judged->judge);
    claim_set_cleanup(&judged->set);
    input_free(judged->input);
}
