/* Actions whose file is named outside their clause: in parentheses, in a heading, or in a later clause. */
#include "judge/statements/actions.h"

/* Whether `thing` is the file that is cited after it, and not something in that file. */
static bool is_whole_file(const struct file_action *action, struct token_span thing, const char *path)
{
    if (has(thing, "<whole-file> ((that|which) _{1,3})? $"))
        return true;
    if (action->class == VERB_REMOVE)
        return has(thing, "(copy|directory|folder) (of _)? $");
    if (!action_is(action, "write"))
        return has(thing, "^ (a|an) _{0,2} <document> $");
    return has(thing, "^ (a|an|the) _{0,2} <document> $") ||
           (has(thing, "(^|and) (a|an) <noun-word>{1,3} $") && !path_names_code(path));
}

/* "Fixed the overflow (`a.css:42`)" and "deleted two modules: a.py and b.py". */
void read_cited(struct message_reader *reader, const struct file_action *action, struct token_span thing,
                struct token_span cited)
{
    if (action->object ||
        !has(cited, "^ (in|see (?= PATH $))? <paths> "
                    "(,? (line|lines) _+|, CODE|, (about|around)? NUMBER (lines|words))? $") ||
        has(thing, "PATH") ||
        (action_is(action, "fix resolve repair") && has(thing, "<tests>|<fails>") &&
         path_names_tests(cited.end[-1].text)))
        return;
    /* "See" can also point at a document that explains the change. */
    if (has(cited, "^ see") &&
        (!path_names_code(cited.end[-1].text) || path_names_tests(cited.end[-1].text) ||
         has(thing, "<cited>|same|pattern|existing")))
        return;
    bool itself = is_whole_file(action, thing, cited.begin->text);
    span_each(path, cited) {
        if (path->tag != TAG_PATH)
            continue;
        if (action->class == VERB_REMOVE && itself)
            reader_add_path(reader, STATEMENT_REMOVED, path->text);
        else if (action->class != VERB_REMOVE || has(cited, "^ in"))
            add_change(reader, path->text,
                       itself && (action->class == VERB_ADD || action->class == VERB_CREATE ||
                                  action_is(action, "write")));
    }
}

/* A purpose can interrupt: "changed a.py to call it and b.py to export it". */
static void read_after_purpose(struct message_reader *reader, const struct file_action *action,
                               const struct clause *purpose)
{
    struct token_span path;
    bool edits = action->object &&
                 (action->class == VERB_EDIT || action->class == VERB_ADD || action->class == VERB_CREATE);
    for (const struct clause *at = purpose; edits && at && at->link == LINK_PURPOSE; at = at->next) {
        bool parallel = at->next && at->next->link == LINK_PURPOSE;
        if ((parallel && find(at->span, "(?! PATH|,) _ (,? and|,) [PATH] $", &path)) ||
            find(at->span, ", and [PATH] (accordingly|with|for)", &path))
            add_change(reader, path.begin->text, action->class != VERB_EDIT);
    }
    if (action_is(action, "amend") && find(purpose->span, "^ (include|add) _+ (in|to) [PATH] $", &path))
        add_change(reader, path.begin->text, false);
    if (has(action->thing, "<tests> $") && find(purpose->span, "(in|to) [PATH] $", &path) &&
        path_names_tests(path.begin->text))
        add_change(reader, path.begin->text, false);
}

/* The file may come at the end of a clause that depends on the action: "sorted them before comparing (in
 * a.py)". */
static void read_dependents(struct message_reader *reader, const struct file_action *action)
{
    if (action->class == VERB_REMOVE)
        return;
    for (const struct clause *at = action->clause->next; at && at->link >= LINK_CAUSE; at = at->next) {
        struct token_span place = at->span.end[-1].aside;
        bool means = at->link == LINK_PURPOSE || has(at->span, "^ GERUND");
        /* After a comma, the place is that of the action, whatever came between. */
        const struct clause *last_clause =
            at->next && at->next->comma && has(at->next->span, "^ in PATH $") ? at->next : at;
        if (!means && find(last_clause->span, "(^|,) [in PATH] $", &place) &&
            path_names_code(place.end[-1].text)) {
            read_cited(reader, action, action->thing, place);
            return;
        }
        /* A relative clause or a reason may cite the file that it is about. */
        const struct token *last = span_empty(place) ? at->span.end - 1 : place.begin;
        if (!means && (at->link != LINK_CONDITION || !path_names_code(last->text)))
            return;
        read_cited(reader, action, at->span, place);
        if (find(at->span, ", [in <paths>] $", &place) ||
            (token_is(at->span.begin - 1, "before") && find(at->span, "[in <paths>] $", &place) &&
             path_names_code(place.end[-1].text)))
            read_cited(reader, action, span_before(at, place.begin), place);
    }
}

void read_references(struct message_reader *reader, const struct file_action *action)
{
    const struct clause *clause = action->clause, *next = clause->next;
    struct token_span after = span_after(clause, action->verb), place;
    if (find(span_before(clause, action->verb), "^ (in|inside|within) [<paths>] (i|we)", &place))
        span_each(path, place)
            if (path->tag == TAG_PATH)
                add_change(reader, path->text, false);
    span_each(token, after)
        read_cited(reader, action, (struct token_span){after.begin, token + 1}, token->aside);
    if (next && next->link == LINK_COLON && !next->next &&
        (next->topic <= TOPIC_CHANGED || has(after, "that nothing")))
        read_cited(reader, action, after, next->span);
    if (next && (next->link == LINK_PURPOSE || (next->link == LINK_RELATIVE && !action->object)))
        read_after_purpose(reader, action, next);
    if (!has(after, "PATH") && !clause->anchor)
        read_dependents(reader, action);
    if (!action_is(action, "fix make give take") && clause->own && !clause->span.end[-1].aside.begin &&
        has(after, "(^|and) <noun-phrase> (<tests>|readme|changelog|docs|documentation|lockfile) "
                   "(?! _* PATH)"))
        reader->unnamed_change = true;
    if (!read_pronouns(reader, action) && reader->setting.path && !clause->anchor && !has(after, "PATH"))
        add_change(reader, reader->setting.path, false);
}
