/* Which verdicts an agent is told about, and in what order. */
#pragma once

#include "judge/model/model.h"

typedef VEC(const struct event *) verdict_list;

/* Lists the verdicts that did not pass, with the one to fix first at the start, and each cause once. */
void verdicts_problems(const struct model *model, verdict_list *problems);
/* Whether there is a problem that is not merely one of the recording. */
bool verdicts_can_be_fixed(const struct model *model);

static inline void verdict_list_cleanup(verdict_list *list)
{
    free(list->at);
}
