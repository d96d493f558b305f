/*
 * A prohibition whose glob matches nothing holds trivially, so a mistyped one would pass. Each glob that
 * matches nothing is therefore corrected in the ways that people get them wrong, one try_*() function for
 * each way. If a correction matches a path in the model, the claim is UNKNOWN and the correction is
 * suggested.
 */
#include "judge/claims/typos.h"

#include <ctype.h>

#include "base/path.h"
#include "base/resemble.h"
#include "base/words.h"

/* The most words that one unquoted name is taken to have been split into. */
#define JOINED_LIMIT 6
#define MENTION_LIMIT 5

struct correction_search {
    struct finding *finding;
    enum access access;
    globs covered;    /* the claim's globs as they stand */
    bool exclusion;   /* the glob that is being corrected has a leading ! */
    char *correction; /* the result, as the user would type it */
};

/* What must be true of a path that a correction matches. A less likely correction needs more. */
enum confirmation {
    CONFIRM_EXISTS,
    CONFIRM_EXISTED_BEFORE,
    CONFIRM_ACCESSED,
};

static bool confirms(const struct correction_search *search, const struct path_node *node,
                     enum confirmation needed)
{
    bool accessed = path_node_access(node, search->access);

    /* The paths of exclusions are not scanned, so only an access that the claim now allows counts. */
    if (search->exclusion)
        return accessed && globs_match(&search->covered, node->name.path);

    /* A path that the claim already speaks of needs no correction. */
    if (globs_match(&search->covered, node->name.path) || globs_exclude(&search->covered, node->name.path))
        return false;

    switch (needed) {
    case CONFIRM_EXISTS:
        return accessed || node->ever_existed;
    case CONFIRM_EXISTED_BEFORE:
        return node->ever_existed && node->at_start != EXISTENCE_ABSENT;
    default:
        return accessed;
    }
}

/* Returns the first known path that the pattern matches, or NULL. If there is a `search`, the path must also
 * confirm a correction. */
static const struct path_node *first_match(const struct finding *finding, const char *pattern,
                                           const struct correction_search *search, enum confirmation needed)
{
    AUTO(globs) globs set = {0};

    finding_glob(finding, pattern + (*pattern == '!'), &set);
    vec_each(glob, &set) {
        struct trie_node *root = (struct trie_node *)files_find(&finding->model->files, glob->root);
        trie_each_below(name, root) {
            const struct path_node *node = (const struct path_node *)name;
            bool known = node->ever_existed || node->change || node->read;
            if (known && glob_match(glob, name->path) && (!search || confirms(search, node, needed)))
                return node;
        }
    }
    return NULL;
}

static bool matches_anything(const struct finding *finding, const char *pattern)
{
    return first_match(finding, pattern, NULL, CONFIRM_EXISTS) != NULL;
}

/* Accepts `pattern` as the correction if a path confirms it. `shown` is how the user would type it, or NULL
 * for the pattern quoted as one word. */
static bool try_correction(struct correction_search *search, const char *pattern, const char *shown,
                           enum confirmation needed)
{
    struct buf text = {0};
    if (!*pattern || *pattern == '!' || !first_match(search->finding, pattern, search, needed))
        return false;

    AUTO_FREE char *whole = xprintf("%s%s", search->exclusion ? "!" : "", pattern);
    if (shown)
        buf_puts(&text, shown);
    else
        words_quote(&text, whole);
    search->correction = buf_take(&text);
    return true;
}

/* A name with spaces was not quoted, as in "untouched my file.txt". */
static bool try_joining(struct correction_search *search, const strings *patterns, size_t index)
{
    for (size_t first = index - MIN(index, JOINED_LIMIT - 1); first <= index; first++) {
        AUTO(buf) struct buf joined = {0};
        buf_puts(&joined, patterns->at[first] + (*patterns->at[first] == '!'));
        for (size_t last = first + 1; last < MIN(patterns->count, first + JOINED_LIMIT); last++) {
            buf_printf(&joined, " %s", patterns->at[last]);
            if (last >= index && try_correction(search, buf_text(&joined), NULL, CONFIRM_EXISTS))
                return true;
        }
    }
    return false;
}

/* Several paths were given as one word, as in "untouched conf,other". */
static bool try_splitting(struct correction_search *search, const char *pattern)
{
    static const char separators[] = ",;:| ";
    AUTO_FREE char *copy = xstrdup(pattern);
    AUTO_FREE char *shown = xstrdup(pattern);

    if (!strpbrk(pattern, separators))
        return false;

    for (char *at = strpbrk(shown, separators); at; at = strpbrk(at + 1, separators))
        *at = at[1] ? ' ' : '\0';
    for (char *rest = copy; rest;)
        if (try_correction(search, strsep(&rest, separators), shown, CONFIRM_EXISTS))
            return true;
    return false;
}

/* The first component that does not exist resembles one that does, as Conf for conf, or secrets for secret.
 * Without a scan, a name that is not in the evidence may well exist, so only a resemblance that is hardly
 * ever chance counts. */
static bool try_similar_names(struct correction_search *search, const char *pattern)
{
    const struct files *files = &search->finding->model->files;
    AUTO(globs) globs set = {0};
    AUTO(buf) struct buf path = {0};
    struct bytes component;

    anchor_globs(search->finding->anchor, &(strings){.at = (char **)&pattern, .count = 1}, &set);
    const struct path_node *parent = files_find(files, "/"), *root = files_find(files, set.at->root);
    bool scanned = root && (root->before || root->after);

    for (const char *rest = set.at->root; parent && path_next(&rest, &component);) {
        path_append(&path, component);
        const struct path_node *node = files_find(files, buf_text(&path));
        if (node && node->ever_existed) {
            AUTO_FREE char *resolved = files_resolve(files, buf_text(&path), RUN_PHASE_BEFORE);
            parent = files_find(files, resolved);
            continue;
        }

        trie_each_child(child, &parent->name) {
            enum resemblance resemblance =
                names_resemble(path_basename(path.data), path_basename(child->path));
            if (resemblance == RESEMBLES_NOT ||
                (resemblance == RESEMBLES_BY_ONE_LETTER && !scanned && !search->exclusion))
                continue;
            AUTO_FREE char *whole =
                xprintf("%s%s%s%s", child->path, rest, *set.at->rest ? "/" : "", set.at->rest);
            if (try_correction(search, path_shorten(whole, search->finding->anchor.directory), NULL,
                               resemblance == RESEMBLES_BY_ONE_LETTER ? CONFIRM_EXISTED_BEFORE
                                                                      : CONFIRM_EXISTS))
                return true;
        }
        break;
    }
    return false;
}

/* The case is wrong, either from the first wildcard on or in the whole pattern. */
static bool try_other_case(struct correction_search *search, const char *pattern)
{
    int (*const conversions[])(int) = {tolower, toupper};
    const size_t starts[] = {strcspn(pattern, "*?["), 0};

    for (size_t start = 0; start < LENGTH(starts); start++) {
        for (size_t i = 0; i < LENGTH(conversions); i++) {
            AUTO_FREE char *converted = xstrdup(pattern);
            for (char *at = converted + starts[start]; *at; at++)
                *at = (char)conversions[i]((uint8_t)*at);
            if (!streq(converted, pattern) && try_correction(search, converted, NULL, CONFIRM_EXISTS))
                return true;
        }
    }
    return false;
}

/* The pattern was written as for .gitignore, where a name matches at any depth and a leading slash is the
 * project's top. */
static bool try_other_start(struct correction_search *search, const char *pattern)
{
    if (*pattern == '/')
        return try_correction(search, pattern + strspn(pattern, "/"), NULL, CONFIRM_ACCESSED);
    if (*pattern == '~')
        return false;

    AUTO_FREE char *deeper = xprintf("**/%s", pattern);
    AUTO_FREE char *below = xprintf("**/%s/**", pattern);
    AUTO_FREE char *in_home = xprintf("~/%s", pattern);
    return try_correction(search, deeper, NULL, CONFIRM_ACCESSED) ||
           try_correction(search, below, NULL, CONFIRM_ACCESSED) ||
           (*pattern == '.' && try_correction(search, in_home, NULL, CONFIRM_ACCESSED));
}

/* The last component is a wildcard, and the files that were meant lie in subdirectories. */
static bool try_deeper(struct correction_search *search, const char *pattern)
{
    const char *last = path_basename(pattern);
    if (last == pattern || *last != '*')
        return false;

    AUTO_FREE char *deeper = xprintf("%.*s**/*%s", (int)(last - pattern), pattern, last + strspn(last, "*"));
    return try_correction(search, deeper, NULL, CONFIRM_ACCESSED);
}

/* Single quotes keep a variable from expanding. */
static bool has_variable(const char *pattern)
{
    const char *dollar = strchr(pattern, '$');
    return dollar && (dollar[1] == '{' || isupper((uint8_t)dollar[1]));
}

static bool find_correction(struct correction_search *search, const strings *patterns, size_t index)
{
    const char *pattern = patterns->at[index] + search->exclusion;
    return try_joining(search, patterns, index) || try_splitting(search, pattern) ||
           try_similar_names(search, pattern) || try_other_case(search, pattern) ||
           try_other_start(search, pattern) || try_deeper(search, pattern);
}

bool unknown_if_typo(struct finding *finding, const struct claim *claim, enum access access,
                     enum glob_role role)
{
    bool exclusions = role == GLOBS_EXCLUDING;
    struct correction_search search = {.finding = finding, .access = access, .exclusion = exclusions};
    bool doubted = false;

    finding_globs(finding, claim, RUN_PHASE_BEFORE, RUN_PHASE_AFTER, &search.covered);
    for (size_t i = 0; i < claim->globs.count && !doubted; i++) {
        const char *pattern = claim->globs.at[i];
        if ((*pattern == '!') != exclusions || matches_anything(finding, pattern))
            continue;

        AUTO(buf) struct buf typed = {0};
        words_quote(&typed, pattern);
        doubted = true;
        if (has_variable(pattern)) {
            conclude(finding, RESULT_UNKNOWN, "nothing matches %s, in which the variable was not expanded",
                     pattern);
            advise(finding, "use double quotes or none around a variable");
        } else if (pattern[exclusions] == '~' && isalpha((uint8_t)pattern[exclusions + 1])) {
            conclude(finding, RESULT_UNKNOWN, "nothing matches %s, since ~USER is not expanded", pattern);
            advise(finding, "write out that user's home directory");
        } else if (find_correction(&search, &claim->globs, i)) {
            conclude(finding, RESULT_UNKNOWN, "nothing matches %s; did you mean %s?", buf_text(&typed),
                     search.correction);
            advise(finding, "correct the pattern or, if both are meant, name both");
        } else {
            doubted = false;
        }
    }

    free(search.correction);
    globs_cleanup(&search.covered);
    return doubted;
}

static const struct path_node *matching_directory(const globs *set, const struct path_node *node)
{
    for (const struct path_node *above = path_node_parent(node); above; above = path_node_parent(above))
        vec_each(glob, set)
            if (glob_match(glob, above->name.path))
                return above;
    return NULL;
}

bool unknown_if_too_shallow(struct finding *finding, const struct claim *claim, enum access access,
                            enum glob_role role, int64_t since)
{
    bool exclusions = role == GLOBS_EXCLUDING;
    AUTO(globs) globs all = {0};
    finding_globs(finding, claim, RUN_PHASE_BEFORE, RUN_PHASE_AFTER, &all);

    vec_each(pattern, &claim->globs) {
        AUTO(globs) globs one = {0};
        char *plain = *pattern + exclusions;
        if ((**pattern == '!') != exclusions || !strpbrk(plain, "*?[") || streq(path_basename(plain), "**"))
            continue;
        finding_glob(finding, plain, &one);

        AUTO(path_nodes) path_nodes near = finding_paths_near(finding, &one);
        vec_each(each, &near) {
            const struct path_node *node = *each;
            const struct event *event = path_node_possible_access(node, access);
            if (!event || node->edited_at < since)
                continue;

            /* The path must be one that the claim lets pass as it stands, and that no exclusion names. */
            if (globs_match(&all, node->name.path) != exclusions || globs_exclude(&all, node->name.path))
                continue;

            const struct path_node *directory = matching_directory(&one, node);
            if (!directory)
                continue;

            conclude(finding, RESULT_UNKNOWN,
                     "%s matches the directory %s but not %s, which was %s; did you mean %s%s**?", *pattern,
                     format_path(finding, directory->name.path), format_path(finding, node->name.path),
                     path_node_describe_access(node, access), *pattern, ends_with(*pattern, "/") ? "" : "/");
            advise(finding, "end the pattern with /** or, if the directory is not meant, exclude it");
            cite(finding, event);
            return true;
        }
    }
    return false;
}

bool mention_unmatched(struct finding *finding, const struct claim *claim)
{
    size_t count = 0;

    vec_each(pattern, &claim->globs) {
        if (matches_anything(finding, *pattern))
            continue;
        if (count < MENTION_LIMIT) {
            add_reason(finding, count ? ", " : "; ");
            words_quote(&finding->reason, *pattern);
        }
        count++;
    }
    if (count > MENTION_LIMIT)
        add_reason(finding, " and %zu more", count - MENTION_LIMIT);
    if (count)
        add_reason(finding, " matched nothing");
    return count;
}
