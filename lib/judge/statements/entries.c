/* Files that are listed, or whose state is described, without a verb of the writer's. */
#include "judge/statements/reader.h"

#define NO_KIND (-1)

static void add_paths(struct reader *reader, enum statement_kind kind, struct span paths)
{
    span_each(path, paths)
        if (path->tag == TAG_PATH && (kind != STATEMENT_CHANGED || !path_names_directory(path->text)))
            reader_add_path(reader, kind, path->text);
}

/* The letters are those of `git status`. */
static enum statement_kind status_kind(const struct token *letter)
{
    if (token_is(letter, "m"))
        return STATEMENT_CHANGED;
    return token_is(letter, "a") ? STATEMENT_CREATED : STATEMENT_REMOVED;
}

/* The kind that a note such as "(new)" or "- deleted" gives a listed file, or NO_KIND. */
static int noted_kind(struct span note)
{
    if (has(note, "^ SYMBOL? (a)? (new|created|added|new-mark) (file|test file|module|script)? "
                  "($|,|;|:|dash) | ^ (a)? new (test)? (file|module)"))
        return STATEMENT_CREATED;
    if (has(note, "^ SYMBOL? (file)? (deleted|removed|deleted-mark) (file|entirely)? ($|,|;|:|dash)"))
        return STATEMENT_REMOVED;
    if (has(note, "^ (left)? (<unchanged>|not <changed>|no <changes> (needed|required)?) ($|,|;|:|dash)"))
        return STATEMENT_UNTOUCHED;
    if (has(note, "^ SYMBOL? (modified|updated|changed|edited|rewritten|modified-mark) ($|,|;|:|dash)"))
        return STATEMENT_CHANGED;
    return NO_KIND;
}

static int topic_kind(const struct reader *reader, const struct clause *clause)
{
    const char *symbol = clause->previous ? "" : reader->tokens->symbol;
    if (streq(symbol, "new") || clause->topic == TOPIC_CREATED)
        return STATEMENT_CREATED;
    if (streq(symbol, "deleted") || clause->topic == TOPIC_REMOVED)
        return STATEMENT_REMOVED;
    if (streq(symbol, "modified") || clause->topic == TOPIC_CHANGED || clause->topic == TOPIC_ONLY)
        return STATEMENT_CHANGED;
    return clause->topic == TOPIC_UNTOUCHED ? STATEMENT_UNTOUCHED : NO_KIND;
}

static void read_listed(struct reader *reader, const struct clause *clause, const struct token *path)
{
    const struct clause *next = clause->next && clause->next->link == LINK_COLON ? clause->next : NULL;
    struct span note = next ? next->span : (struct span){0};
    int kind = noted_kind(path->aside);
    if (kind == NO_KIND)
        kind = noted_kind(note);
    if (kind == NO_KIND && has(note, "^ (m|a|d) $"))
        kind = status_kind(note.begin);
    if (kind == NO_KIND &&
        (has(note, "^ (not|no "
                   "<changes>|read|reviewed|inspected|looked|checked|skipped|todo|needs|still|left|kept)") ||
         (next && next->mood >= MOOD_UNREAL && has(note, "^ _? <modal>"))) &&
        clause->topic != TOPIC_UNTOUCHED)
        return;
    if (kind == NO_KIND)
        kind = topic_kind(reader, clause);
    /* Under "Removed", "a.py: the unused imports" is a change. */
    if (kind == STATEMENT_REMOVED && noted_kind(note) == NO_KIND &&
        has(note, "^ (removed|deleted|dropped) _ | import~|function~"))
        kind = STATEMENT_CHANGED;
    bool described =
        (next && next->mood == MOOD_FACT &&
         has(note, "^ (i)? <did> EDITED (?! by|in HASH|on|at|when|from PATH $) _ | ^ now ~s")) ||
        has(path->aside, "^ EDITED (?! by|in|on|at|when) _") ||
        (clause->topic != TOPIC_OTHER && has(note, "^ (adds|fixes)")) ||
        (reader->worked && has(note, "^ new")) ||
        (clause->topic == TOPIC_SUMMARY && next && (reader->worked || has(note, "^ (removes|updates|new)")));
    if (kind == NO_KIND && described &&
        !has(note, "^ (generated|imported|cached|exported|listed|defined|written) (<preposition>|$)"))
        kind = STATEMENT_CHANGED;
    if (kind != NO_KIND)
        add_paths(reader, (enum statement_kind)kind, (struct span){path, path + 1});
}

static bool read_list(struct reader *reader, const struct clause *clause)
{
    struct span paths;
    if (has(clause->span, "^ PATH (arrow|is now|became|has become) PATH $")) {
        bool renamed = clause->topic == TOPIC_CHANGED || reader->setting.renames ||
                       has(reader->tokens->all, "renamed|moved|is now|become");
        if (renamed) {
            reader_add_path(reader, STATEMENT_REMOVED, clause->span.begin->text);
            reader_add_path(reader, STATEMENT_CREATED, clause->span.end[-1].text);
        }
        return true;
    }
    if (!find(clause->span, "^ [<paths>] SYMBOL? $", &paths))
        return false;
    /* In "a.py - loads b.json", only the first is the entry. */
    if (clause->previous && has(clause->previous->span, "^ <paths> $") && clause->link != LINK_AND)
        return true;
    span_each(path, paths)
        if (path->tag == TAG_PATH)
            read_listed(reader, clause, path);
    if (clause->topic == TOPIC_ONLY)
        reader->nothing_else = reader->sentence + 1;
    return true;
}

/* Under "Changes", "a.py calls the validator" and "New tests in test_a.py" need no verb of change. */
static void read_described(struct reader *reader, const struct clause *clause)
{
    struct span paths;
    if (clause->previous || !reader->in_list ||
        has(clause->span, "<negation>|<good>|<fails>|<unchanged>|still|already|remains|stays"))
        return;
    if (clause->topic == TOPIC_CHANGED &&
        find(clause->span, "^ [<paths>] (?! is|was|are|were|has|had|needs) (~s|EDITED)", &paths))
        add_paths(reader, STATEMENT_CHANGED, paths);
    else if (clause->topic >= TOPIC_CHANGED && clause->topic <= TOPIC_REMOVED &&
             !has(clause->span, "<finite>") &&
             find(clause->span, "^ <noun-phrase> ((for|of) <noun-phrase>)? in [<paths>] $", &paths))
        add_paths(reader, STATEMENT_CHANGED, paths);
}

void read_entries(struct reader *reader, const struct clause *clause)
{
    struct span paths;
    if (clause->mood == MOOD_FACT && clause->link == LINK_RELATIVE &&
        has(clause->span, "^ is (new|a new file) $") && clause->previous &&
        find(clause->previous->span, "PATH $", &paths))
        add_paths(reader, STATEMENT_CREATED, paths);
    if (clause->mood != MOOD_FACT || clause->negated || !has(clause->span, "PATH") ||
        read_list(reader, clause))
        return;
    read_described(reader, clause);
    span_each(path, clause->span)
        if (path->tag == TAG_PATH && has(path->aside, "^ (a)? new (file)? $"))
            reader_add_path(reader, STATEMENT_CREATED, path->text);
    if (!clause->previous && find(clause->span, "^ (m|a|d) [PATH] $", &paths))
        add_paths(reader, status_kind(clause->span.begin), paths);
    else if (find(clause->span,
                  "^ <noun-phrase> [<paths>] (is|are) now? gone | ^ [<paths>] no-longer (exists|exist)",
                  &paths) &&
             has(reader->tokens->all, "now|since|too|also|^ <noun-phrase> PATH _ gone ($|,|;|and)"))
        add_paths(reader, STATEMENT_REMOVED, paths);
    else if (find(clause->span, "^ [<paths>] (is|are) (deleted|removed) $", &paths))
        add_paths(reader, STATEMENT_REMOVED, paths);
    else if (find(clause->span,
                  "^ [<paths>] (is|are) new $ | (the|a|my) (new|brand-new) (<noun-word>? <file> ,?)? [PATH] "
                  "($|<file>|<preposition>|and|,|<finite>) |"
                  "^ new <noun-word>? <file>? [<paths>] | ^ there (s|is) now a [PATH]",
                  &paths) &&
             !has(clause->span, "you|your|creates|writes|generates|produces|PRESENT (a|the) new|<negation>"))
        add_paths(reader, STATEMENT_CREATED, paths);
    else if (find(clause->span,
                  "^ [<paths>] (also|both|each)? (now (?! <fails>|<good>|builds|compiles|works|runs|loads $) "
                  "~s|no-longer (?! <good>|<fails>|builds|compiles|works|runs|exists|loads "
                  "$|matches|parses|needs) ~s|(has|have) (a|NUMBER) new|gained|gets a new|(got|received) "
                  "(a|an|the same|NUMBER)|has (a|an) _{1,5} now $)",
                  &paths) &&
             !(path_names_tests(paths.begin->text) &&
               !has(clause->span, "uses|has|covers|expects|asserts|checks|gained")))
        add_paths(reader, STATEMENT_CHANGED, paths);
    else if (find(clause->span,
                  "(^ (it|this|that) (was|is|s)|^ <the-work> (is|was)|^|after) (just)? (a|an|the|my|NUMBER)? "
                  "(~-line|~-character|~-word|small|single|tiny|minor|quick|actual|real|main|wording|doc|"
                  "typo|formatting|cosmetic|corresponding|matching|code|whole|key|core)* "
                  "(fix|fixes|change|changes|edit|edits|tweak|tweaks|patch|update|updates|cleanup) "
                  "(is|was|are|went|lives)? (in|to|into) "
                  "[<paths>] | "
                  "^ (the|a) new <noun-word>{1,3} (went|is|are|lives|live) (in|into) [<paths>] | ^ the "
                  "<noun-word>{1,3} went (in|into) [<paths>] | staged "
                  "(the|my) <changes> (to|in) [<paths>]",
                  &paths) &&
             !has(clause->span, "<negation>|PATH (?! and|,) _* <finite>"))
        add_paths(reader, STATEMENT_CHANGED, paths);
    else if (
        find(clause->span,
             "(after|with) (the|my|this) (change|changes|fix|edit|edits) (to|in) [<paths>] $ |"
             "^ (this|that|it) (touched|(required|meant|involved|needed|took) (<changes> (to|in)|<change>)) "
             "[<paths>] $ | ^ i? <did> brought [<paths>] (up to date|in line) | ^ the (only|one|main) "
             "<noun-word>{0,2} (file|files) (that)? i have? <changed> (is|are|was|were) [<paths>] |"
             "^ [<paths>] (is|are|was|were) the only <noun-word>{0,2} (file|files) (that)? i have? <changed>",
             &paths))
        add_paths(reader, STATEMENT_CHANGED, paths);
}
