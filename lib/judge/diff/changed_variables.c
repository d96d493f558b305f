/* Compares the environments with which two commands were started, if both were recorded. */
#include "judge/diff/cause_list.h"

#include <fnmatch.h>

#include "base/glob.h"

/* These name the login, the terminal or the CI job, and differ between any two of those. */
static const char *const session_variables[] = {
    "_",
    "OLDPWD",
    "SHLVL",
    "SSH_*",
    "SUDO_COMMAND",
    "WINDOWID",
    "TMUX*",
    "STY",
    "*_SESSION_ID",
    "DBUS_SESSION_BUS_ADDRESS",
    "GPG_TTY",
    "INVOCATION_ID",
    "JOURNAL_STREAM",
    "SYSTEMD_EXEC_PID",
    "GITHUB_RUN_*",
    "CI_JOB_*",
    "CI_PIPELINE_*",
    "RUNNER_TRACKING_ID",
    NULL,
};

/* A comparison gets pasted into chats and logs, where the bundle itself would not go. */
static const char *const secret_variables[] = {"*TOKEN*", "*SECRET*", "*PASS*",   "*KEY*", "*CREDENTIAL*",
                                               "*AUTH*",  "*_PWD",    "*COOKIE*", NULL};
/* A URL with a password or a token before its host, and an option or a setting that gives one. */
static const char *const secret_values[] = {"*://*@*", "*PASSWORD*", "*TOKEN=*", "*SECRET=*", NULL};

static bool matches_any(const char *const *patterns, const char *name)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static bool is_ignored(const struct cause_list *list, const char *name)
{
    vec_each(pattern, &list->options->ignored)
        if (glob_match_word(*pattern, name))
            return true;
    return matches_any(session_variables, name);
}

static bool is_secret(const char *name, const char *value)
{
    return matches_any(secret_variables, name) || matches_any(secret_values, value);
}

static char *describe(const char *name, const char *value, const char *hidden)
{
    if (!value)
        return xstrdup("not set");
    return is_secret(name, value) ? xstrdup(hidden) : xprintf("\"%s\"", value);
}

static void compare_variable(struct cause_list *list, const char *name)
{
    const char *before = map_get(&list->runs[BEFORE]->variables, bytes_of(name));
    const char *after = map_get(&list->runs[AFTER]->variables, bytes_of(name));
    if (is_ignored(list, name))
        return;

    if (before && after && (strstr(before, REDACTED_MARK) || strstr(after, REDACTED_MARK))) {
        list->uncompared_variables = true;
        return;
    }
    if (before && after && streq(before, after))
        return;

    vec_push(
        &list->causes,
        (struct cause){
            .category = "variable",
            .name = xstrdup(name),
            .values = {[BEFORE] = describe(name, before, "a hidden value"),
                       [AFTER] = describe(name, after,
                                          before && is_secret(name, before) ? "another" : "a hidden value")},
            .rank = RANK_VARIABLE,
        });
}

void find_changed_variables(struct cause_list *list)
{
    const struct map *before = &list->runs[BEFORE]->variables, *after = &list->runs[AFTER]->variables;

    if (!before->entries.count || !after->entries.count) {
        list->uncompared_variables = before->entries.count || after->entries.count;
        return;
    }

    map_each(entry, before)
        compare_variable(list, entry->key);
    map_each(entry, after)
        if (!map_get(before, bytes_of(entry->key)))
            compare_variable(list, entry->key);
}
