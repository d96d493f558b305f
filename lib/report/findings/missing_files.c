/*
 * Most programs look for many files that they can do without, so a failed search is shown only in two cases.
 * Either the program's output names the file. Or the file looks like its input or configuration, and the
 * program printed nothing, or no more than that something is missing.
 */
#include "report/findings/missing_files.h"

#include <ctype.h>

#include "base/path.h"
#include "judge/model/lookups.h"

#define SHOWN_SEARCHES 2
#define TERSE_LINES 2

static bool is_name_character(char c)
{
    return isalnum((uint8_t)c) || c == '_' || c == '-';
}

/* "app" is not named by "app.conf" or "app:main", but it is by "app: not found". */
static bool names(const char *line, const char *name)
{
    for (const char *at = strstr(line, name); *name && at; at = strstr(at + 1, name)) {
        const char *after = at + strlen(name);
        if (*after && strchr(".:/", *after))
            after++;
        if ((at == line || !is_name_character(at[-1])) && !is_name_character(*after))
            return true;
    }
    return false;
}

static bool was_printed(const struct last_words *words, const char *name)
{
    vec_each(line, &words->lines)
        if (names(*line, name))
            return true;
    return false;
}

static bool leaves_room_for_a_guess(const struct last_words *words)
{
    static const char *const complaints[] = {"no such file", "not found", "not find", "can't find",
                                             "not exist",    "missing",   "not open", "can't open",
                                             "not read",     "not load",  "denied"};

    if (!words->count)
        return words->certainty != OUTPUT_GONE;
    for (size_t i = 0; words->count <= TERSE_LINES && i < LENGTH(complaints); i++)
        vec_each(line, &words->lines)
            if (strcasestr(*line, complaints[i]))
                return true;
    return false;
}

/* A shell searches PATH, and it is the child that then finds the program. */
static bool was_run(const struct process_node *culprit, const char *name)
{
    vec_each(child, &culprit->children)
        if (streq(process_program((*child)->process), name))
            return true;
    return false;
}

static bool looks_like_input(const struct model *model, const char *path)
{
    const char *home = model->run ? model->run->run.home : "";

    /* Some programs, such as ld, try each of their options as a path. */
    if (*path_basename(path) == '-')
        return false;
    if (strstr(path, "/lib/") || strstr(path, "/bin/") || strstr(path, "/__pycache__"))
        return false;
    return path_below(path, model_directory(model)) || path_below(path, "/etc") ||
           (*home && path_below(path, home));
}

void describe_missing_files(strings *lines, const struct findings *findings)
{
    const struct process_node *culprit = findings->failure.culprit;
    const struct last_words *words = &findings->words;
    AUTO(failed_searches) failed_searches searches = failed_searches_of(findings->model, culprit->process);
    AUTO(strings) strings named = {0};
    AUTO(strings) strings others = {0};
    bool explained = !leaves_room_for_a_guess(words) || culprit->process->crash;

    vec_each(search, &searches) {
        const char *name = path_basename(search->path);
        if (was_run(culprit, name))
            continue;

        if (!was_printed(words, name)) {
            if (looks_like_input(findings->model, search->path))
                strings_add(&others, search->description);
            continue;
        }

        /* If it printed the one path at which it looked, there is nothing to add. */
        explained = true;
        if (search->places > 1 ||
            !was_printed(words, path_shorten(search->path, model_directory(findings->model))))
            strings_add(&named, search->description);
    }

    const strings *shown = explained ? &named : &others;
    for (size_t i = 0; i < MIN(shown->count, SHOWN_SEARCHES); i++)
        vec_push(lines, xprintf("  before that, it looked in vain for %s", shown->at[i]));
}
