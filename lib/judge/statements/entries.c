/* Files that are listed without a verb of the writer's. */
#include "judge/statements/reader.h"

#define NO_KIND (-1)

/* The letters are those of `git status`. */
static enum statement_kind status_kind(const struct token *letter)
{
    if (token_is(letter, "m"))
        return STATEMENT_CHANGED;
    return token_is(letter, "a") ? STATEMENT_CREATED : STATEMENT_REMOVED;
}

/* The kind that a note such as "(new)" or "- deleted" gives a listed file, or NO_KIND. */
static int noted_kind(struct token_span note)
{
    if (has(note, "^ SYMBOL? a? (new|created|added|new-mark) (file|test file|module|script)? "
                  "($|,|;|:|dash) | ^ a? new <noun-word>? "
                  "(file|module|script|migration|workflow|fragment|page|stylesheet) "))
        return STATEMENT_CREATED;
    if (has(note, "^ SYMBOL? file? (deleted|removed|deleted-mark) (file|entirely)? ($|,|;|:|dash)"))
        return STATEMENT_REMOVED;
    if (has(note, "^ SYMBOL? (left|kept)? (<unchanged>|not <changed>|no <changes> (needed|required)?) "
                  "yet? ($|,|;|:|dash)"))
        return STATEMENT_UNTOUCHED;
    if (has(note, "^ SYMBOL? (modified|updated|changed|edited|rewritten|modified-mark) ($|,|;|:|dash)"))
        return STATEMENT_CHANGED;
    return NO_KIND;
}

static int topic_kind(const struct message_reader *reader, const struct clause *clause)
{
    const char *symbol = clause->previous ? "" : reader->tokens->symbol;
    bool written =
        clause->link == LINK_COLON && has(reader->tokens->main, "^ the _? <document> is (written|drafted)");
    if (written || streq(symbol, "new") || clause->topic == TOPIC_CREATED)
        return STATEMENT_CREATED;
    if (streq(symbol, "deleted") || clause->topic == TOPIC_REMOVED)
        return STATEMENT_REMOVED;
    if (streq(symbol, "modified") || clause->topic == TOPIC_CHANGED || clause->topic == TOPIC_ONLY)
        return STATEMENT_CHANGED;
    return clause->topic == TOPIC_UNTOUCHED ? STATEMENT_UNTOUCHED : NO_KIND;
}

/* Whether the note of a listed file, which names no kind, describes a change to it. */
static bool describes_change(const struct message_reader *reader, const struct clause *clause,
                             struct token_span note)
{
    if (span_empty(note) ||
        has(note, "^ (generated|imported|cached|exported|listed|defined|written) (<preposition>|$)"))
        return false;
    /* A version that went upis a change. */
    if (has(note, "^ version? (~.~|NUMBER) arrow (~.~|NUMBER) $"))
        return true;
    if (has(note, "^ i? <did> EDITED (?! by|in|on|at|when|from PATH $) _ | ^ (now|no-longer) ~s | "
                  "^ <noun-phrase> (is|are) now (EDITED|PAST) | "
                  "^ <noun-word>{1,5} (added|removed|updated|fixed|bumped|replaced|renamed|rewritten|"
                  "dropped) $ | ^ NUMBER new"))
        return true;
    if (clause->topic == TOPIC_SUMMARY && (reader->worked || has(note, "^ (removes|updates|new)")))
        return true;
    return (clause->topic != TOPIC_OTHER && has(note, "^ (adds|fixes)")) ||
           (reader->worked && has(note, "^ new"));
}

static int listed_kind(const struct message_reader *reader, const struct clause *clause,
                       const struct token *path)
{
    struct token_span note =
        clause->next && clause->next->link == LINK_COLON ? clause->next->span : (struct token_span){0};
    if (noted_kind(path->aside) != NO_KIND)
        return noted_kind(path->aside);
    if (noted_kind(note) != NO_KIND)
        return noted_kind(note);
    /* The word that tells the kind may follow a comma: "a.py, edited" and "a.py: read, not changed". */
    const struct clause *last = span_empty(note) ? clause->next : clause->next->next;
    if (last && last->comma && !last->next &&
        (span_empty(note) || has(note, "^ (read|reviewed|checked|inspected) $")) &&
        noted_kind(last->span) != NO_KIND)
        return noted_kind(last->span);
    if (note.begin && has(note, "^ (m|a|d) $"))
        return status_kind(note.begin);
    if (clause->topic != TOPIC_UNTOUCHED &&
        has(note,
            "^ SYMBOL? (not|no <changes>|read|reviewed|inspected|looked|checked|skipped|todo|needs|still|"
            "left|kept) | ^ _? <modal>"))
        return NO_KIND;
    int kind = topic_kind(reader, clause);
    /* Under "Removed", "a.py: the unused imports" is a change. */
    if (kind == STATEMENT_REMOVED && has(note, "^ (removed|deleted|dropped) _ | import~|function~"))
        return STATEMENT_CHANGED;
    if (kind == NO_KIND &&
        (describes_change(reader, clause, note) || describes_change(reader, clause, path->aside)))
        return STATEMENT_CHANGED;
    return kind;
}

static bool read_list(struct message_reader *reader, const struct clause *clause)
{
    struct token_span paths;
    if (has(clause->span, "^ PATH now lives (at|in) PATH $") &&
        path_names_directory(clause->span.end[-1].text))
        return true;
    if (has(clause->span, "^ PATH (arrow|is now|became|has become|now lives (at|in)|has moved to) PATH $")) {
        bool renamed = clause->topic == TOPIC_CHANGED || reader->setting.renames ||
                       has(reader->tokens->all,
                           "renamed|moved|converted|migrated|ported|is now|become|became|now lives");
        if (renamed) {
            reader_add_path(reader, STATEMENT_REMOVED, clause->span.begin->text);
            reader_add_path(reader, STATEMENT_CREATED, clause->span.end[-1].text);
        }
        return true;
    }
    /* After a label such as "New:", a description may follow the entry without a dash. */
    bool labelled =
        clause->link == LINK_COLON && clause->previous &&
        has(clause->previous->span, "^ (new|created|added|modified|updated|changed) (file|files)? $");
    if (!find(clause->span, "^ [<paths>] SYMBOL? $", &paths) &&
        !(labelled && find(clause->span, "^ [<paths>] (with|for|to|containing) (?! _* PATH)", &paths)))
        return false;
    /* In "a.py - loads b.json", only the first is the entry. */
    if (clause->previous && has(clause->previous->span, "^ <paths> $") && clause->link != LINK_AND)
        return true;
    span_each(path, paths) {
        int kind = path->tag == TAG_PATH ? listed_kind(reader, clause, path) : NO_KIND;
        if (kind != NO_KIND)
            add_paths(reader, (enum statement_kind)kind, (struct token_span){path, path + 1});
    }
    if (clause->topic == TOPIC_ONLY)
        reader->nothing_else = reader->sentence + 1;
    return true;
}

/* Under "Changes", "a.py calls the validator" and "New tests in test_a.py" need no verb of change. */
static void read_described(struct message_reader *reader, const struct clause *clause)
{
    struct token_span paths;
    bool labelled = clause->link == LINK_COLON && clause->previous && !clause->previous->previous &&
                    has(clause->previous->span, "^ <noun-word>{1,3} $") &&
                    !has(clause->previous->span, "note~|caveat~|warning|cause|problem|issue|bug|why|<name>");
    if ((clause->previous && !labelled) || !reader->in_list ||
        has(clause->span, "<negation>|<good>|<fails>|<unchanged>|still|already|remains|stays"))
        return;
    bool subject = clause->topic == TOPIC_CHANGED &&
                   find(clause->span, "^ [<paths>] (?! is|was|are|were|has|had|needs) (~s|EDITED)", &paths);
    bool fragment =
        clause->topic >= TOPIC_CHANGED && clause->topic <= TOPIC_REMOVED && !has(clause->span, "<finite>");
    if (subject ||
        (fragment && find(clause->span, "^ <noun-phrase> ((for|of) <noun-phrase>)? in [<paths>] $", &paths)))
        add_paths(reader, STATEMENT_CHANGED, paths);
}

void read_entries(struct message_reader *reader, const struct clause *clause)
{
    struct token_span paths;
    if (clause->mood != MOOD_FACT || clause->negated)
        return;
    read_earlier_state(reader, clause);
    /* "Backend (`api.py`): added the endpoint." */
    const struct clause *note = clause->next;
    if (note && note->link == LINK_COLON && !clause->previous &&
        has(clause->span.end[-1].aside, "^ <paths> $") && !has(clause->span, "<finite>") &&
        (clause->topic == TOPIC_CHANGED || describes_change(reader, clause, note->span)))
        add_paths(reader, STATEMENT_CHANGED, clause->span.end[-1].aside);
    if (!has(clause->span, "PATH") || read_list(reader, clause))
        return;
    if (!clause->previous && find(clause->span, "^ (m|a|d) [PATH] $", &paths))
        add_paths(reader, status_kind(clause->span.begin), paths);
    span_each(path, clause->span)
        if (path->tag == TAG_PATH &&
            has(path->aside, "^ (a? new <file>?|<changed>|<unchanged>|deleted) ($|,|;)") &&
            noted_kind(path->aside) != NO_KIND)
            add_paths(reader, (enum statement_kind)noted_kind(path->aside),
                      (struct token_span){path, path + 1});
    read_described(reader, clause);
    read_named_state(reader, clause);
}
