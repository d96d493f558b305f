/* Parses a policy file, which has one directive a line, and resolves --scope. */
#include "agent/remedy/policy.h"

#include <pwd.h>
#include <strings.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "base/words.h"
#include "sys/mounts.h"

#define ALL_ACTIONS UINT64_MAX

static bool is_word(const strings *words, size_t index, const char *word)
{
    return index < words->count && strcasecmp(words->at[index], word) == 0;
}

static uint64_t reversible_actions(void)
{
    uint64_t set = 0;
    action_each(action)
        if (action_is_reversible(action))
            set |= action_bit(action);
    return set;
}

/* Returns a copy of `word` without one trailing `suffix` character. */
static char *without_suffix(const char *word, const char *suffix)
{
    return xmemdup(word, strlen(word) - ends_with(word, suffix));
}

static int add_actions(const strings *words, uint64_t *set)
{
    for (size_t i = 1; i < words->count; i++) {
        AUTO_FREE char *name = without_suffix(words->at[i], ",");
        const struct action_spec *action = action_find(name);
        if (action)
            *set |= action_bit(action);
        else if (strcasecmp(name, "all") == 0)
            *set |= ALL_ACTIONS;
        else if (strcasecmp(name, "reversible") == 0)
            *set |= reversible_actions();
        else
            return -1;
    }
    return 0;
}

static int add_selector(enum selector_kind kind, const char *word, selectors *list)
{
    int64_t uid = 0;
    if (kind == SELECT_BY_USER && parse_number(word, &uid) < 0) {
        const struct passwd *user = getpwnam(word);
        if (!user)
            return fail("there is no user '%s'", word);
        uid = user->pw_uid;
    }

    /* A pattern that can never match is refused: it would look like a protection, and protect nobody. */
    if (ends_with(word, ",") || (kind == SELECT_BY_CGROUP && *word != '/'))
        return fail("'%s': patterns are separated by spaces alone, and a cgroup's begins with /", word);

    char *pattern = kind == SELECT_BY_USER ? xprintf("%lld", (long long)uid) : xstrdup(word);
    vec_push(list, (struct selector){.kind = kind, .pattern = pattern});
    return 0;
}

static int add_selectors(const strings *words, selectors *list)
{
    static const char *const kinds[] = {[SELECT_BY_NAME] = "name",
                                        [SELECT_BY_CGROUP] = "cgroup",
                                        [SELECT_BY_UNIT] = "unit",
                                        [SELECT_BY_USER] = "user"};
    size_t kind = 0;
    while (kind < LENGTH(kinds) && !is_word(words, 1, kinds[kind]))
        kind++;
    if (kind == LENGTH(kinds) || words->count < 3)
        return fail("after '%s' comes name, cgroup, unit or user, and then whom it means", words->at[0]);

    for (size_t i = 2; i < words->count; i++)
        if (add_selector((enum selector_kind)kind, words->at[i], list) < 0)
            return -1;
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
    AUTO_FREE char *number = without_suffix(words->at[1], "%");
    if (parse_number(number, &policy->confidence) < 0 || policy->confidence > 100)
        return fail("the confidence is a percentage from 0 to 100");
    return 0;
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
    if (parse_number(words->at[1], &policy->rate) < 0)
        return -1;
    return parse_duration(words->at[3], &policy->rate_period);
}

static const struct directive {
    const char *name, *usage;
    size_t arguments; /* how many words follow the name; 0 means one or more */
    int (*set)(const strings *words, struct policy *policy);
} directives[] = {
    {.name = "allow", .usage = "ACTION...", .set = set_allow},
    {.name = "auto", .usage = "ACTION...", .set = set_auto},
    {.name = "target", .usage = "KIND PATTERN...", .set = set_target},
    {.name = "protect", .usage = "KIND PATTERN...", .set = set_protect},
    {.name = "confidence", .usage = "PERCENT", .arguments = 1, .set = set_confidence},
    {.name = "cooldown", .usage = "TIME", .arguments = 1, .set = set_cooldown},
    {.name = "pause", .usage = "TIME", .arguments = 1, .set = set_pause},
    {.name = "rate", .usage = "N per TIME", .arguments = 3, .set = set_rate},
};

static int parse_directive(const strings *words, void *policy)
{
    struct suggestion suggestion = {.typed = words->at[0]};
    size_t arguments = words->count - 1;
    for (size_t i = 0; i < LENGTH(directives); i++) {
        const struct directive *directive = &directives[i];
        suggestion_offer(&suggestion, directive->name);
        if (!is_word(words, 0, directive->name))
            continue;

        if (!arguments || (directive->arguments && arguments != directive->arguments))
            return fail("write: %s %s", directive->name, directive->usage);
        return directive->set(words, policy);
    }

    if (suggestion.best)
        return fail("there is no rule '%s'; did you mean '%s'?", words->at[0], suggestion.best);
    return fail("there is no rule '%s'; ks-policy(5) lists them", words->at[0]);
}

/* Returns the resolved directory ROOT/PATH if that is a cgroup, and otherwise NULL. */
static char *cgroup_at(const char *root, const char *path)
{
    AUTO_FREE char *members = xprintf("%s/%s/cgroup.procs", root, path);
    AUTO_FREE char *directory = xprintf("%s/%s", root, path);
    return access(members, R_OK) == 0 ? realpath(directory, NULL) : NULL;
}

/* `scope` is a directory, or a cgroup's path as signals give it. The second is looked for in the v2
 * hierarchy, and then in the v1 hierarchies of the CPU controllers. */
static char *find_scope(const char *scope)
{
    char *found = cgroup_at(*scope == '/' ? "" : ".", scope);

    AUTO(mounts) mounts all = {0};
    mounts_read(&all);
    vec_each(mount, &all)
        if (!found && streq(mount->type, "cgroup2"))
            found = cgroup_at(mount->point, scope);
    vec_each(mount, &all)
        if (!found && streq(mount->type, "cgroup") && strstr(mount->point, "/cpu"))
            found = cgroup_at(mount->point, scope);
    return found;
}

int policy_load(const char *path, const char *scope, struct policy *policy)
{
    *policy = (struct policy){.allowed = path ? 0 : ALL_ACTIONS,
                              .confidence = 60,
                              .cooldown = 5 * MINUTE,
                              .rate = 10,
                              .rate_period = HOUR,
                              .pause = 10 * MINUTE};

    if (path && words_each_line(path, parse_directive, policy) < 0)
        return -1;
    if (!policy->allowed)
        return fail("%s allows no action; add a line such as 'allow reversible', or use --approve never",
                    path);
    if (!policy->automatic)
        policy->automatic = reversible_actions();

    if (scope && *scope)
        policy->scope = find_scope(scope);
    if (scope && !policy->scope)
        return fail("--scope: there is no cgroup '%s'", scope);
    return 0;
}

bool policy_automates(const struct policy *policy, const struct action_spec *action)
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
