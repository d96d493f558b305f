/* Ties an input, its claims and a judge together, for tools that judge whole files. */
#include "judge/claims/judged.h"

int judged_open(struct judged *judged, const char *path, const struct claim_options *options,
                struct sink *next)
{
    judged->input = input_open(&(strings){.at = (char **)&path, .count = 1});
    if (!judged->input || claims_load(options, input_claims(judged->input), &judged->set) < 0)
        return -1;

    judged->judge = judge_new(&judged->set.list, next);
    return 0;
}

int judged_read(struct judged *judged, struct sink *first)
{
    if (input_drain(judged->input, first ?: judge_sink(judged->judge)) < 0)
        return -1;
    return judge_decide(judged->judge);
}

void judged_cleanup(struct judged *judged)
{
    judge_free(judged->judge);
    claim_set_cleanup(&judged->set);
    input_free(judged->input);
}
