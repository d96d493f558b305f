#include "agent/remedy/policy.h"

#include <pwd.h>
#include <strings.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "base/words.h"
#include "sys/mounts.h"

static bool is_word(const strings *words, size_t index, const char *word)
{
    return index < words->count && strcasecmp(words->at[index], word) == 0;
}

static uint64_t reversible_actions(void)
{
    uint64_t set = 0;
    action_each(action)
        set |= action->traits & TRAIT_FINAL ? 0 : action_bit(action);
    return set;
}

static int add_actions(const strings *words, uint64_t *set)
{
    for (size_t i = 1; i < words->count; i++) {
        AUTO_FREE char *name = xmemdup(words->at[i], strlen(words->at[i]) - ends_with(words->at[i], ","));
        const struct action *action = action_find(name);
        uint64_t named = action                                ? action_bit(action)
                         : strcasecmp(name, "all") == 0        ? UINT64_MAX
                         : strcasecmp(name, "reversible") == 0 ? reversible_actions()
                                                               : 0;
        if (!named)
            return -1;
        *set |= named;
    }
    return 0;
}

static int add_selectors(const strings *words, selectors *list)
{
    static const char *const kinds[] = {
        [BY_NAME] = "name", [BY_CGROUP] = "cgroup", [BY_UNIT] = "unit", [BY_USER] = "user"};
    size_t by = 0;
    while (by < LENGTH(kinds) && !is_word(words, 1, kinds[by]))
        by++;
    if (by == LENGTH(kinds) || words->count < 3)
        return fail("after '%s' comes name, cgroup, unit or user, and then whom it means", words->at[0]);
    for (size_t i = 2; i < words->count; i++) {
        const char *word = words->at[i];
        int64_t uid = 0;
        if (by == BY_USER && parse_number(word, &uid) < 0) {
            const struct passwd *user = getpwnam(word);
            if (!user)
                return fail("there is no user '%s'", word);
            uid = user->pw_uid;
        }
        /* One that can never match would protect nobody, and look as if it did. */
        if (ends_with(word, ",") || (by == BY_CGROUP && *word != '/'))
            return fail("'%s': patterns are separated by spaces alone, and a cgroup's begins with /", word);
        vec_push(list,
                 (struct selector){by, by == BY_USER ? xprintf("%lld", (long long)uid) : xstrdup(word)});
    }
    return 0;
}

static int set_allow(const strings *words, struct policy *policy)
{
    return add_actions(words, &policy->allowed);
}

static int set_auto(const strings *words, struct policy *policy)
{
    return add_actions(words, &policy->automatic);
}

static int set_target(const strings *words, struct policy *policy)
{
    return add_selectors(words, &policy->targets);
}

static int set_protect(const strings *words, struct policy *policy)
{
    return add_selectors(words, &policy->protect);
}

static int set_confidence(const strings *words, struct policy *policy)
{
    AUTO_FREE char *number = xmemdup(words->at[1], strlen(words->at[1]) - ends_with(words->at[1], "%"));
    return parse_number(number, &policy->confidence) < 0 || policy->confidence > 100
               ? fail("the confidence is a percentage from 0 to 100")
               : 0;
}

static int set_cooldown(const strings *words, struct policy *policy)
{
    return parse_duration(words->at[1], &policy->cooldown);
}

static int set_pause(const strings *words, struct policy *policy)
{
    return parse_duration(words->at[1], &policy->pause);
}

static int set_rate(const strings *words, struct policy *policy)
{
    if (!is_word(words, 2, "per"))
        return fail("write: rate N per TIME");
    return parse_number(words->at[1], &policy->rate) < 0 ? -1
                                                         : parse_duration(words->at[3], &policy->rate_period);
}

static const struct directive {
    const char *name, *usage;
    size_t count; /* of words after the name; 0 for any */
    int (*set)(const strings *words, struct policy *policy);
} directives[] = {
    {.name = "allow", .usage = "ACTION...", .count = 0, .set = set_allow},
    {.name = "auto", .usage = "ACTION...", .count = 0, .set = set_auto},
    {.name = "target", .usage = "KIND PATTERN...", .count = 0, .set = set_target},
    {.name = "protect", .usage = "KIND PATTERN...", .count = 0, .set = set_protect},
    {.name = "confidence", .usage = "PERCENT", .count = 1, .set = set_confidence},
    {.name = "cooldown", .usage = "TIME", .count = 1, .set = set_cooldown},
    {.name = "pause", .usage = "TIME", .count = 1, .set = set_pause},
    {.name = "rate", .usage = "N per TIME", .count = 3, .set = set_rate},
};

static int apply(const strings *words, void *policy)
{
    struct suggestion suggestion = {.typed = words->at[0]};
    for (const struct directive *directive = directives; directive < directives + LENGTH(directives);
         directive++) {
        suggestion_offer(&suggestion, directive->name);
        if (is_word(words, 0, directive->name))
            return words->count < 2 || (directive->count && words->count != directive->count + 1)
                       ? fail("write: %s %s", directive->name, directive->usage)
                       : directive->set(words, policy);
    }
    return suggestion.best ? fail("there is no rule '%s'; did you mean '%s'?", words->at[0], suggestion.best)
                           : fail("there is no rule '%s'; ks-policy(5) lists them", words->at[0]);
}

static char *cgroup_at(const char *root, const char *path)
{
    AUTO_FREE char *members = xprintf("%s/%s/cgroup.procs", root, path);
    AUTO_FREE char *directory = xprintf("%s/%s", root, path);
    return access(members, R_OK) == 0 ? realpath(directory, NULL) : NULL;
}

/* A directory, or a cgroup as signals name it. */
static char *find_scope(const char *scope)
{
    AUTO(mounts) mounts all = {0};
    char *found = cgroup_at(*scope == '/' ? "" : ".", scope);
    mounts_read(&all);
    for (int version = 2; version; version--)
        vec_each(mount, &all)
            if (!found && streq(mount->type, version == 2 ? "cgroup2" : "cgroup") &&
                (version == 2 || strstr(mount->point, "/cpu")))
                found = cgroup_at(mount->point, scope);
    return found;
}

int policy_load(const char *path, const char *scope, struct policy *policy)
{
    *policy = (struct policy){.allowed = path ? 0 : UINT64_MAX,
                              .confidence = 60,
                              .cooldown = 5 * MINUTE,
                              .rate = 10,
                              .rate_period = HOUR,
                              .pause = 10 * MINUTE};
    if (path && words_each_line(path, apply, policy) < 0)
        return -1;
    if (!policy->allowed)
        return fail("%s allows no action; add a line such as 'allow reversible', or use --approve never",
                    path);
    policy->automatic = policy->automatic ?: reversible_actions();
    if (scope && (!*scope || !(policy->scope = find_scope(scope))))
        return fail("--scope: there is no cgroup '%s'", scope);
    return 0;
}

bool policy_automates(const struct policy *policy, const struct action *action)
{
    return policy->automatic & action_bit(action);
}

static void selectors_cleanup(selectors *list)
{
    vec_each(selector, list)
        free(selector->pattern);
    free(list->at);
}

void policy_cleanup(struct policy *policy)
{
    selectors_cleanup(&policy->targets);
    selectors_cleanup(&policy->protect);
    free(policy->scope);
}
