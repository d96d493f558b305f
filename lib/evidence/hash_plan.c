/* Builds the plan of which files to hash and compare. */
#include "evidence/hash_plan.h"

#include <unistd.h>

#include "base/error.h"

void plan_request(struct hash_plan *plan, globs *set, unsigned when, enum detail detail)
{
    vec_push(&plan->requests, (struct request){.set = *set, .when = when, .detail = detail});
    *set = (globs){0};
}

int plan_patterns(struct hash_plan *plan, const strings *patterns, unsigned when, enum detail detail)
{
    AUTO_FREE char *directory = getcwd(NULL, 0);
    if (!directory)
        return fail_errno("cannot find the working directory");

    globs set = {0};
    vec_each(pattern, patterns)
        globs_add(&set, directory, *pattern);
    plan_request(plan, &set, when, detail);
    return 0;
}

void plan_pairing(struct hash_plan *plan, const char *source, const char *destination)
{
    vec_each(known, &plan->pairings)
        if (streq(known->source, source) && streq(known->destination ?: "", destination ?: ""))
            return;
    vec_push(&plan->pairings,
             (struct content_pairing){xstrdup(source), destination ? xstrdup(destination) : NULL});
}

void hash_plan_cleanup(struct hash_plan *plan)
{
    vec_each(request, &plan->requests)
        globs_cleanup(&request->set);
    vec_each(pairing, &plan->pairings) {
        free(pairing->source);
        free(pairing->destination);
    }
    free(plan->requests.at);
    free(plan->pairings.at);
}
