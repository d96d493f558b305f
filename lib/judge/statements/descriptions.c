/*
 * A report often lists its changes as plain descriptions: "a.py parses the option". An explanation of code
 * that nobody changed has the same words, so these count only if the message tells of work somewhere.
 */
#include "judge/statements/sites.h"

static bool is_source(const char *path)
{
    return path_names_code(path) || path_names_tests(path) || ends_with(path, ".md") ||
           ends_with(path, ".rst");
}

/* Whether any of the words makes them a diagnosis, a result or a caveat. */
static bool has_reservation(struct token_span words)
{
    return has(words,
               "still|already|remains|remain|stays|keeps working|<unchanged>|the same|similar|too $|but|"
               "though|although|however|you|your|<modal>|need|needs|<fails>|(pass|passes|passed|passing|"
               "green|ok|compiles|builds) <result-end>|<trouble> (<preposition>|$)|(is|are|has|have|does|"
               "do|did|was|were) (not|no|never)|nothing|(is|are|has|have) (a|an)? <defect>|bug|bugs|"
               "culprit|cause|caused|problem|HASH|was|were|had|read-only|reference|for context|e.g|"
               "example|unaffected|depends|relies");
}

bool is_first_citation(const struct message_reader *reader, const struct clause *clause)
{
    struct token_span cited = reader->tokens->main.end[-1].aside;
    return reader->sentence == 0 && clause->span.end == reader->tokens->main.end && has(cited, "^ PATH $") &&
           path_names_code(cited.begin->text) && !has_reservation(reader->tokens->main) &&
           !has(reader->tokens->main, "^ (yes|no) | lives|defined|comes from|handled|set|happens");
}

static bool is_listed(const struct message_reader *reader, const struct site *site)
{
    const struct clause *clause = site->clause, *note = clause->next;
    if (has(clause->span, "^ <looks> (<determiner>|at|PATH)"))
        return false;
    if (clause->topic == TOPIC_CHECKS)
        return clause->link == LINK_COLON &&
               has(clause->span, "^ (a|NUMBER)? <noun-word>? (case|cases|coverage) in PATH $");
    /* "Done: the check in a.sh, and the probe in b.sh." */
    if (clause->link == LINK_COLON && clause->previous &&
        has(clause->previous->span, "^ (done|implemented|fixed) $"))
        return is_place(site) && is_source(site->paths.begin->text) && !has(clause->span, "<finite>|<tests>");
    /* A list at the very top has no heading, as the message itself is the summary. */
    bool summary = clause->topic == TOPIC_SUMMARY || clause->topic == TOPIC_CHANGED || reader->sentence == 0;
    /* So is a list of files, each with an edit in the imperative, that follows the new behaviour. */
    summary |= reader->worked && reader->setting.topic == TOPIC_NONE && has(clause->span, "^ PATH $") &&
               note && has(note->span, "^ (?! <looks>) BASE _");
    if (!summary && !reader->setting.checked)
        return false;

    if (!(reader->in_list || (site->cited && has(clause->span, "^ _ <determiner>"))) ||
        clause->link > LINK_COLON || (clause->previous && clause->link != LINK_COLON))
        return false;
    bool bare = span_empty(site->before) && span_empty(site->after);
    if (bare && clause->previous)
        return !note && reader->setting.topic == TOPIC_CHANGED;
    /* A note that begins with a number is a measurement, and one in the past tense is a diagnosis. */
    if (bare)
        return note && note->link == LINK_COLON &&
               !has(note->span, "^ (<count>|~.~|~ms|~%|is|PAST) (?! _? <tests>)");
    /* What follows a file's name tells of that file, so any other that it names is only used by it. */
    if (clause->previous && has(clause->previous->span, "PATH"))
        return false;
    if (span_empty(site->before))
        return has(site->after, "^ (also|now|no-longer)? (?! exists|lives) <s-form> _");
    return is_place(site) && is_source(site->paths.begin->text) && !has(site->before, "PAST|PATH") &&
           (site->cited || (span_empty(site->after) && !has(site->before, "<finite>|existing")));
}

/* "Fix: a.c", "Config: app.yml" and "Export added: a.py". */
static bool follows_label(const struct message_reader *reader, const struct site *site)
{
    const struct clause *clause = site->clause;
    if (clause->link != LINK_COLON || !clause->previous)
        return false;
    if (has(reader->tokens->main, "^ (fix|change) : (PATH|BASE _+ in PATH) $ | ^ test : PATH , NUMBER new | "
                                  "^ (new|regression) (test|tests) : PATH $"))
        return true;
    return reader->worked && !clause->next && has(clause->span, "^ <paths> $") &&
           has(clause->previous->span, "^ (config|configuration|docs|documentation) $ | "
                                       "^ <noun-word>{1,2} (added|updated|fixed) $");
}

/* "See a.c for the fix", or only "See a.c" right after the work. */
static bool is_pointed_at(const struct message_reader *reader, const struct site *site)
{
    if (!span_empty(site->after))
        return has(site->after, "^ for the (<edit>|implementation|diff) $");
    return reader->worked && reader->work_sentence + 1 == reader->sentence &&
           path_names_code(site->paths.begin->text);
}

/* The file is the subject: "a.md describes the new flag", "so a.go uses the client instead". */
static bool serves_work(const struct site *site)
{
    const struct clause *clause = site->clause, *previous = clause->previous;
    if (previous && token_is(clause->span.begin - 1, "so") && has(site->after, "^ <s-form> _+ instead $"))
        return true;
    if (previous && clause->link == LINK_AND && has(previous->span, "PATH is new $") &&
        has(site->after, "^ <s-form> it"))
        return true;
    return has(site->after,
               "^ also? (documents|describes|explains|covers|defines|declares|exports|re-exports|"
               "registers|exposes|lists|mentions|has|holds|contains|implements|tests) (the|a|an) new | "
               "^ (wires|hooks|plugs) (it|them) | "
               "^ has (an entry|a note|a line|a section) (for|about|on) (it|this)");
}

/* The file is where a part of the work is: "most of it is in a.c", "the pins are updated in a.toml". */
static bool locates_work(const struct message_reader *reader, const struct site *site)
{
    const struct clause *previous = site->clause->previous;
    if (has(site->before, "^ there (is|are) (a|an|NUMBER) (extra|additional) _ in $ | "
                          "(is|are) (updated|bumped|adjusted|corrected) <within> $ | "
                          ", with (coverage|tests|a test) in $"))
        return true;
    if (reader->committed &&
        has(site->before, "^ (it|the commit) (contains|includes|has) (the|a) _+ <within> $"))
        return true;
    if (!is_source(site->paths.begin->text))
        return false;
    if (has(site->before, "^ (all of)? (that|this) (s|is) (all|(a|NUMBER) <noun-word>{1,2})? in $"))
        return reader_is_recent(reader, reader->work_sentence);
    if (site->cited && previous && has(previous->span, "^ (done|fixed|implemented) $"))
        return true;
    return has(site->before,
               "^ (it (s|is|was))? NUMBER (line|lines) in $ | "
               "^ ((most|all|the bulk|the rest) of (it|this|the work)|the (implementation|new code)) "
               "(is|lives|sits) <within> $ | plus the implementation in $ | "
               ", with (the|a|NUMBER)? new? <tests> alongside? in $");
}

/* Outside a list, the words themselves must point at the work. */
static bool points_at_work(const struct message_reader *reader, const struct site *site)
{
    const struct clause *clause = site->clause;
    if (clause->link > LINK_COLON)
        return false;
    if (follows_label(reader, site) || (site->cited && is_first_citation(reader, clause)))
        return true;
    if (span_empty(site->before))
        return serves_work(site);
    if (has(site->before, "^ see $"))
        return is_pointed_at(reader, site);
    if (has(site->before, "^ in $") && span_empty(site->after))
        return clause->topic == TOPIC_CHANGED && clause->next && !has_reservation(clause->next->span);
    if (has(site->before, "^ (a|an|one) _+ in $") && has(site->after, "^ <cures>"))
        return true;
    return (reader->worked || reader->committed) && is_place(site) && locates_work(reader, site);
}

bool is_described(const struct message_reader *reader, const struct site *site)
{
    /* A list of changes may be in the imperative, which is otherwise an instruction. */
    bool imperative = reader->setting.mood == MOOD_FACT && !reader->planning &&
                      (reader->in_list || site->clause->link == LINK_COLON) &&
                      has(site->clause->span, "^ (?! <looks>) BASE") &&
                      !has(site->clause->span, "please|let|sure");
    bool pointer = reader->setting.mood == MOOD_FACT && has(site->before, "^ see $");
    if ((site->clause->mood != MOOD_FACT && !imperative && !pointer) || site->clause->negated)
        return false;
    if (points_at_work(reader, site))
        return !has_reservation(site->clause->span);
    return is_listed(reader, site) && !has_reservation(reader->tokens->all);
}
