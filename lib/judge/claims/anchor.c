/* Makes a claim's paths absolute, and plans what must be scanned and hashed there. */
#include "judge/claims/claim.h"

#include "base/path.h"
#include "judge/model/model.h"

struct anchor anchor_of(const struct model *model)
{
    return (struct anchor){.directory = model_directory(model),
                           .home = model->run ? model->run->run.home : ""};
}

/* Takes a leading "~" off `*path` and returns the directory at which the rest starts. */
static const char *start_of(struct anchor anchor, const char **path)
{
    if (!*anchor.home || (!streq(*path, "~") && !starts_with(*path, "~/")))
        return anchor.directory;
    *path += 1 + strspn(*path + 1, "/");
    return anchor.home;
}

char *anchor_path(struct anchor anchor, const char *path)
{
    const char *base = start_of(anchor, &path);
    return path_absolute(base, path);
}

void anchor_globs(struct anchor anchor, const strings *patterns, globs *set)
{
    vec_each(pattern, patterns) {
        bool exclude = **pattern == '!';
        const char *rest = *pattern + exclude;
        const char *base = start_of(anchor, &rest);

        /* The "./" keeps a further ! from being taken for an exclusion. */
        AUTO_FREE char *relative = xprintf("%s%s%s", exclude ? "!" : "", *rest == '/' ? "" : "./", rest);
        globs_add(set, base, relative);
    }
}

static void plan_path(struct hash_plan *plan, const char *path, unsigned when)
{
    globs set = {0};
    globs_add_path(&set, path);
    plan_request(plan, &set, when, DETAIL_HASH);
}

static void plan_claim(const struct claim *claim, struct anchor anchor, struct hash_plan *plan)
{
    unsigned wants = claim->kind->wants;
    AUTO_FREE char *source = claim->source ? anchor_path(anchor, claim->source) : NULL;
    AUTO_FREE char *destination = claim->destination ? anchor_path(anchor, claim->destination) : NULL;
    AUTO(globs) globs set = {0};
    anchor_globs(anchor, &claim->globs, &set);

    if (source)
        plan_path(plan, source, WHEN_BEFORE);
    if (destination)
        plan_path(plan, destination, WHEN_CHECKED);
    if (source && wants & WANTS_CONTENT)
        plan_pairing(plan, source, destination);

    if (wants & WANTS_SCANS)
        plan_request(plan, &set, WHEN_BEFORE | WHEN_AFTER, DETAIL_SAMPLE);
    else if (wants & (WANTS_STAT | WANTS_ROOTS))
        plan_request(plan, &set, WHEN_BEFORE, wants & WANTS_STAT ? DETAIL_STAT : DETAIL_ROOT);
}

void claims_plan(const claims *list, struct anchor anchor, struct hash_plan *plan)
{
    vec_each(outer, list)
        for (const struct claim *claim = *outer; claim; claim = claim->inner)
            plan_claim(claim, anchor, plan);
}

unsigned claims_wants(const claims *list)
{
    unsigned wants = 0;
    vec_each(outer, list)
        for (const struct claim *claim = *outer; claim; claim = claim->inner)
            wants |= claim->kind->wants;
    return wants;
}
