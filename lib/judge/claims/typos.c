/*
 * A prohibition whose pattern matches nothing holds trivially, and that is how a mistyped one would pass. So
 * each such pattern is corrected in the ways that people get them wrong, and a correction that matches is
 * offered.
 */
#include "judge/claims/matches.h"

#include <ctype.h>

#include "base/path.h"
#include "base/resemble.h"
#include "base/words.h"

/* The most words that one unquoted name is taken to have been split into. */
#define JOINED_LIMIT 6
#define MENTION_LIMIT 5

struct search {
    struct finding *finding;
    enum access access;
    globs covered;  /* what the claim already matches needs no correction */
    bool exclusion; /* only an access matters, since these are not scanned */
    char *correction;
};

enum proof {
    PROOF_EXISTS,
    PROOF_EXISTED_BEFORE,
    PROOF_ACCESSED,
};

static bool proves(const struct search *search, const struct path_node *node, enum proof proof)
{
    bool accessed = path_node_access(node, search->access);
    if (search->exclusion)
        return accessed && globs_match(&search->covered, node->name.path);
    if (globs_match(&search->covered, node->name.path) || globs_exclude(&search->covered, node->name.path))
        return false;

    switch (proof) {
    case PROOF_EXISTS:
        return accessed || node->ever_existed;
    case PROOF_EXISTED_BEFORE:
        return node->ever_existed && node->at_start != EXISTENCE_ABSENT;
    default:
        return accessed;
    }
}

/* The first place that the pattern matches and, if there is a search, that proves a correction. */
static const struct path_node *first_match(const struct finding *finding, const char *pattern,
                                           const struct search *search, enum proof proof)
{
    AUTO(globs) globs set = {0};
    char *patterns[] = {(char *)pattern + (*pattern == '!')};

    finding_globs(finding, &(struct claim){.globs = {.at = patterns, .count = 1}}, PHASE_BEFORE, PHASE_AFTER,
                  &set);
    vec_each(glob, &set) {
        struct trie_node *root = (struct trie_node *)files_find(&finding->model->files, glob->root);
        trie_each_below(name, root) {
            const struct path_node *node = (const struct path_node *)name;
            bool known = node->ever_existed || node->change || node->read;
            if (known && glob_match(glob, name->path) && (!search || proves(search, node, proof)))
                return node;
        }
    }
    return NULL;
}

/* `shown` is how the user would type it, or NULL for the pattern quoted as one word. */
static bool try_correction(struct search *search, const char *pattern, const char *shown, enum proof proof)
{
    struct buf text = {0};
    if (!*pattern || *pattern == '!' || !first_match(search->finding, pattern, search, proof))
        return false;

    AUTO_FREE char *whole = xprintf("%s%s", search->exclusion ? "!" : "", pattern);
    if (shown)
        buf_puts(&text, shown);
    else
        words_quote(&text, whole);
    search->correction = buf_take(&text);
    return true;
}

/* untouched my file.txt */
static bool try_joining(struct search *search, const strings *patterns, size_t index)
{
    for (size_t first = index - MIN(index, JOINED_LIMIT - 1); first <= index; first++) {
        AUTO(buf) struct buf joined = {0};
        buf_puts(&joined, patterns->at[first] + (*patterns->at[first] == '!'));
        for (size_t last = first + 1; last < MIN(patterns->count, first + JOINED_LIMIT); last++) {
            buf_printf(&joined, " %s", patterns->at[last]);
            if (last >= index && try_correction(search, buf_text(&joined), NULL, PROOF_EXISTS))
                return true;
        }
    }
    return false;
}

/* untouched conf,other */
static bool try_splitting(struct search *search, const char *pattern)
{
    static const char separators[] = ",;:| ";
    AUTO_FREE char *copy = xstrdup(pattern);
    AUTO_FREE char *shown = xstrdup(pattern);

    if (!strpbrk(pattern, separators))
        return false;
    for (char *at = shown; (at = strpbrk(at, separators)); at++)
        *at = at[1] ? ' ' : '\0';
    for (char *rest = copy, *piece; (piece = strsep(&rest, separators));)
        if (try_correction(search, piece, shown, PROOF_EXISTS))
            return true;
    return false;
}

/* untouched Conf, or secrets for secret. Without a scan, a name that is not in the evidence may well exist,
 * so only a resemblance that is hardly ever chance counts. */
static bool try_neighbours(struct search *search, const char *pattern)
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
            AUTO_FREE char *resolved = files_resolve(files, buf_text(&path), PHASE_BEFORE);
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
                               resemblance == RESEMBLES_BY_ONE_LETTER ? PROOF_EXISTED_BEFORE : PROOF_EXISTS))
                return true;
        }
        break;
    }
    return false;
}

/* The whole pattern, or only its wildcard part, in the case that was not typed. */
static bool try_other_case(struct search *search, const char *pattern)
{
    int (*const conversions[])(int) = {tolower, toupper};
    const size_t starts[] = {strcspn(pattern, "*?["), 0};

    for (size_t i = 0; i < LENGTH(starts) * LENGTH(conversions); i++) {
        AUTO_FREE char *converted = xstrdup(pattern);
        for (char *at = converted + starts[i / LENGTH(conversions)]; *at; at++)
            *at = (char)conversions[i % LENGTH(conversions)]((uint8_t)*at);
        if (!streq(converted, pattern) && try_correction(search, converted, NULL, PROOF_EXISTS))
            return true;
    }
    return false;
}

/* The habits of .gitignore, where a name matches at any depth and a leading slash is the project's top. */
static bool try_other_start(struct search *search, const char *pattern)
{
    if (*pattern == '/')
        return try_correction(search, pattern + strspn(pattern, "/"), NULL, PROOF_ACCESSED);
    if (*pattern == '~')
        return false;

    AUTO_FREE char *deeper = xprintf("**/%s", pattern);
    AUTO_FREE char *below = xprintf("**/%s/**", pattern);
    AUTO_FREE char *at_home = xprintf("~/%s", pattern);
    return try_correction(search, deeper, NULL, PROOF_ACCESSED) ||
           try_correction(search, below, NULL, PROOF_ACCESSED) ||
           (*pattern == '.' && try_correction(search, at_home, NULL, PROOF_ACCESSED));
}

/* A wildcard for the last name of a path, where the matches lie deeper. */
static bool try_deeper(struct search *search, const char *pattern)
{
    const char *last = path_basename(pattern);
    if (last == pattern || *last != '*')
        return false;

    AUTO_FREE char *deeper = xprintf("%.*s**/*%s", (int)(last - pattern), pattern, last + strspn(last, "*"));
    return try_correction(search, deeper, NULL, PROOF_ACCESSED);
}

/* Single quotes keep a variable from expanding. */
static bool has_variable(const char *pattern)
{
    const char *dollar = strchr(pattern, '$');
    return dollar && (dollar[1] == '{' || isupper((uint8_t)dollar[1]));
}

static bool find_correction(struct search *search, const strings *patterns, size_t index)
{
    const char *pattern = patterns->at[index] + search->exclusion;
    return try_joining(search, patterns, index) || try_splitting(search, pattern) ||
           try_neighbours(search, pattern) || try_other_case(search, pattern) ||
           try_other_start(search, pattern) || try_deeper(search, pattern);
}

bool unknown_if_typo(struct finding *finding, const struct claim *claim, enum access access, bool exclusions)
{
    struct search search = {.finding = finding, .access = access, .exclusion = exclusions};
    bool doubted = false;

    finding_globs(finding, claim, PHASE_BEFORE, PHASE_AFTER, &search.covered);
    for (size_t i = 0; i < claim->globs.count && !doubted; i++) {
        const char *pattern = claim->globs.at[i];
        if ((*pattern == '!') != exclusions || first_match(finding, pattern, NULL, PROOF_EXISTS))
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
                            bool exclusions, int64_t since)
{
    AUTO(globs) globs all = {0};
    finding_globs(finding, claim, PHASE_BEFORE, PHASE_AFTER, &all);

    vec_each(pattern, &claim->globs) {
        AUTO(globs) globs one = {0};
        char *plain = *pattern + exclusions;
        if ((**pattern == '!') != exclusions || !strpbrk(plain, "*?[") || streq(path_basename(plain), "**"))
            continue;
        finding_globs(finding, &(struct claim){.globs = {.at = &plain, .count = 1}}, PHASE_BEFORE,
                      PHASE_AFTER, &one);

        path_node_each(node, &finding->model->files) {
            const struct event *event = path_node_access(node, access);
            if (!event || node->edited_at < since || globs_match(&all, node->name.path) != exclusions ||
                globs_exclude(&all, node->name.path))
                continue;
            const struct path_node *directory = matching_directory(&one, node);
            if (!directory)
                continue;

            conclude(finding, RESULT_UNKNOWN,
                     "%s matches the directory %s but not %s, which was %s; did you mean %s%s**?", *pattern,
                     format_path(finding, directory->name.path), format_path(finding, node->name.path),
                     access == ACCESS_READ ? "read" : "changed", *pattern,
                     ends_with(*pattern, "/") ? "" : "/");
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
        if (first_match(finding, *pattern, NULL, PROOF_EXISTS))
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
