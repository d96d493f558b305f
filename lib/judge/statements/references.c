/* Actions whose file is named outside their clause: in parentheses, in a heading, or as "it". */
#include "judge/statements/actions.h"

/* "It" is not looked for further back than this many statements. */
#define RETRACTED_REACH 64

/* Whether the defect is in the file, unlike a symptom, which may have been cured elsewhere. */
static bool is_faulty(const struct clause *clause, const struct token *path)
{
    struct token_span before = span_before(clause, path), after = span_after(clause, path);
    if (clause->mood > MOOD_EARLIER)
        return false;
    bool place = has(before, "<within> $") && !has(before, "PATH") && !is_taken(before);
    if ((span_empty(before) || place) && !path_names_data(path->text) &&
        (!path_names_tests(path->text) || has(before, "mock|fixture|helper|stub")) && !has(after, "PATH") &&
        has(clause->span, "(was|were) (being|GERUND|a|an|CODE|out of (date|step|sync)) | had (PAST|lost)") &&
        !has(clause->span,
             "<fails>|<trouble>|crash~|exception|hang~|panic~|segfault|symptom|trace~|missing|<negation>"))
        return true;
    if (span_empty(before) || has(before, "^ (the|your) $"))
        return has(after, "^ <adverb>* ((was|were) missing (?! from|in|on|$)|lacked|(had|contained) "
                          "(a|an|NUMBER) _? <defect>)") ||
               (path_names_tests(path->text) && has(after, "^ still? (expected|asserted)"));
    return !has(before, "<fails>|<trouble>|PATH") &&
           has(before, "(<defect>|left (a|an)|(a|an) fixture|^ of (a|an)) _* <within> $") &&
           !has(after, "PATH");
}

void note_paths(struct message_reader *reader, const struct clause *clause)
{
    span_each(token, clause->span) {
        if (token->tag != TAG_PATH)
            continue;
        reader->path_alone = !reader->last_path || reader->path_sentence != reader->sentence;
        replace_string(&reader->last_path, xstrdup(token->text));
        reader->path_sentence = reader->sentence;
        reader->path_faulty = reader->path_alone && is_faulty(clause, token);
        reader->path_leads =
            !clause->previous &&
            (token == clause->span.begin || has(span_before(clause, token), "^ the <noun-word>{1,3} in $"));
        if (reader->mentioned.count < MOST_MENTIONED && !strings_contain(&reader->mentioned, token->text))
            strings_add(&reader->mentioned, token->text);
    }
}

void read_counted(struct message_reader *reader, struct token_span object, enum statement_kind kind)
{
    if (!has(object, "^ (the other NUMBER files? | (the|those|these) NUMBER <noun-word>? files | "
                     "(both|either) (of (them|those)|files|file)?) $") ||
        reader->mentioned.count == MOST_MENTIONED || reader->message->statements.count > MOST_TOKENS)
        return;
    if (has(object, "^ (both|either)") && !reader_is_recent(reader, reader->path_sentence))
        return;
    AUTO(strings) strings others = {0};
    vec_each(path, &reader->mentioned)
        if (!reader_has_stated(reader, 0, *path))
            strings_add(&others, *path);
    int64_t count = has(object, "both|either") ? 2 : count_in(object);
    if ((int64_t)others.count != count)
        return;
    vec_each(path, &others)
        reader_add_path(reader, kind, *path);
}

/* "Fixed the overflow (`a.css:42`)" and "deleted two modules: a.py and b.py". */
void read_cited(struct message_reader *reader, const struct file_action *action, struct token_span thing,
                struct token_span cited)
{
    if (action->object ||
        !has(cited, "^ in? <paths> (,? (line|lines) _+|, CODE|, (about|around)? NUMBER (lines|words))? $") ||
        has(thing, "PATH") ||
        (action_is(action, "fix resolve repair") && has(thing, "<tests>|<fails>") &&
         path_names_tests(cited.end[-1].text)))
        return;
    bool itself = (has(thing, "<whole-file> ((that|which) _{1,3})? $") ||
                   (action_is(action, "write") && has(thing, "(^|and) (a|an) <noun-word>{1,3} $") &&
                    !path_names_code(cited.begin->text))) ||
                  (action->class == VERB_REMOVE
                       ? has(thing, "(copy|directory|folder) (of _)? $")
                       : has(thing, action_is(action, "write") ? "^ (a|an|the) _{0,2} <document> $"
                                                               : "^ (a|an) _{0,2} <document> $"));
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

/* Takes back what was said of a file that was only there for a while: "created a.py, and then deleted it". */
static bool retract(struct message_reader *reader)
{
    size_t before = reader->retracted.count;

    size_t end = reader->message->statements.count;
    for (size_t i = end - MIN(end, RETRACTED_REACH); i < end; i++) {
        const struct statement *statement = &reader->message->statements.at[i];
        if ((statement->kind == STATEMENT_CREATED || statement->kind == STATEMENT_CHANGED) &&
            streq(statement->paths.at[0], reader->last_path))
            vec_push(&reader->retracted, i);
    }
    return reader->retracted.count > before;
}

static void note_sources(struct message_reader *reader, struct token_span after)
{
    struct token_span paths;
    if (!find(after, "<paths>", &paths))
        return;
    strings_cleanup(&reader->sources);
    reader->sources = (strings){0};
    reader->source_sentence = reader->sentence;
    span_each(path, paths)
        if (path->tag == TAG_PATH)
            strings_add(&reader->sources, path->text);
}

/* "Merged a.c into b.c and deleted the original." */
static bool remove_sources(struct message_reader *reader, const struct file_action *action,
                           struct token_span after)
{
    const struct clause *previous = action->clause->previous;
    bool pronoun = has(after, "^ (it|them) $") && previous &&
                   has(previous->span, "^ i? <did> (merged|folded|split|inlined) <paths> into");
    if (!reader_is_recent(reader, reader->source_sentence) ||
        (!pronoun &&
         !has(after, "^ (the|both) NUMBER? (original|originals|former|(shell|bash|js|javascript|old) "
                     "version|(old|original|source) (one|ones|<file>)) "
                     "($|<adverb>|afterwards)")))
        return false;
    vec_each(path, &reader->sources)
        reader_add_path(reader, STATEMENT_REMOVED, *path);
    return true;
}

/* "That file", or "the README" after README.md. */
static bool names_last_path(const struct message_reader *reader, struct token_span object)
{
    struct token_span name;
    if (find(object, "^ the [readme|changelog] ($|<preposition>|<adverb>|too)", &name))
        return !strncasecmp(last_component(reader->last_path), name.begin->text, strlen(name.begin->text));
    return has(object, "^ (that|the same) file (?! <noun-word> $)");
}

static void read_last_path(struct message_reader *reader, const struct file_action *action,
                           struct token_span after)
{
    const struct clause *clause = action->clause;
    struct token_span before = clause->previous ? clause->previous->span : (struct token_span){0};
    /* In "a stray flag in a.c, which I removed", the file stays. */
    bool inner = action->class == VERB_REMOVE && has(before, "<within> PATH $");
    bool relative = clause->link == LINK_RELATIVE && has(before, "PATH $") && !inner &&
                    (span_empty(after) || has(after, "^ (<adverb>|as well|too|, and)"));
    /* In "a.py was dead code, so I deleted it", the pronoun can only be the subject. */
    bool subject =
        has(after, "^ (it|the file) ($|<preposition>|<adverb>|too)") &&
        has(before, "^ the? PATH file? (was|is|had become) (?! missing|using|GERUND) | "
                    "^ (that|this) (left|made) PATH (unused|redundant|empty|obsolete|dead|unnecessary) $");
    bool undoes =
        (action->class == VERB_REMOVE || action_is(action, "revert restore")) &&
        has(after,
            "^ (it|them|that|this|(the|that) (file|script|change|edit)) ($|<adverb>|afterwards|after)");
    /* "a.py had a typo, which I fixed" is about a part of the file. */
    bool part = has(before, "^ PATH still? (had|has (?= a|an)|was missing|lacked|contained) (?! _* PATH)") &&
                (span_empty(after) || has(after, "^ (it|them|that|to) _? $"));
    /* "I went through a.md and fixed what was out of date." */
    part |= has(before, "^ i (went (through|over)|reviewed|read|reread|audited|opened) PATH (?! _* PATH)") &&
            clause->link == LINK_AND && action->class == VERB_EDIT &&
            has(after, "^ (what|everything|anything|its)");
    /* So is "a.py used the old name, so I updated the call". A test may be right, though, and the code wrong.
     */
    part |= action->class == VERB_EDIT && has(before, "^ PATH still? (PAST|was GERUND) (?! _* PATH)") &&
            !has(before, "<fails>|expected <determiner>|showed|said") &&
            has(after, path_names_tests(reader->last_path)
                           ? "^ the? <noun-word>? <expectation> | ^ (it|the test) ($|to)"
                           : "^ (it|that) $");
    /* "a.c was missing an include. Added it." */
    part |=
        reader->path_faulty &&
        has((struct token_span){action->verb, clause->span.end},
            "^ _ (it|that|them|both|one|the <expectation>|that (line|call|check|import|flag|block|branch))? "
            "($|,|and|<adverb>|back|above|below|after|before|at the) | ^ gave it | ^ (?! "
            "removed|deleted|moved|added|copied|converted) _ (it|that|them) (to|up|as) | (to|in) it $ | ^ _ "
            "(it|them) (in|out)");
    part |= reader->path_alone && has(after, "^ ((it|them|that) out?)? there") &&
            action->class != VERB_MOVE && action->class != VERB_COPY && path_names_code(reader->last_path);
    if ((undoes || (relative && action->class == VERB_REMOVE)) && !subject && !part && retract(reader))
        return;
    /* In "made a.sh executable and corrected its shebang", the file is the object of the clause before. */
    part |= has(before, "^ i? <did> EDITED PATH (?! _* PATH)") && has(after, "^ its") &&
            (action->class == VERB_EDIT || action->class == VERB_INSERT || action->class == VERB_REPLACE);
    if (action->class == VERB_REMOVE && (subject || relative || has(after, "^ (that|this|the) file $")))
        reader_add_path(reader, STATEMENT_REMOVED, reader->last_path);
    else if ((action->class == VERB_CREATE || action->class == VERB_ADD) &&
             ((relative && (action->class == VERB_CREATE || has(before, "(a|an) PATH $"))) ||
              (has(after, "^ (it|one) ($|with)") &&
               has(before, "^ (a|an|the)? PATH file? (did not exist|was missing) yet? $ | ^ there was no "
                           "PATH file? yet? $"))))
        add_change(reader, reader->last_path, true);
    else if (part || ((relative || subject) && action->class == VERB_EDIT) || has(before, "^ in PATH $") ||
             (!undoes && has(after, "(^|in|to|from) (that|the same) file")))
        add_change(reader, reader->last_path, false);
}

void read_references(struct message_reader *reader, const struct file_action *action)
{
    const struct clause *clause = action->clause, *next = clause->next;
    struct token_span after = span_after(clause, action->verb), place;
    if (find(span_before(clause, action->verb), "^ in [<paths>] (i|we)", &place))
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
    if (action->object && action->class >= VERB_MOVE)
        note_sources(reader, after);
    if (reader->last_path && reader_is_recent(reader, reader->path_sentence) && action->class == VERB_EDIT &&
        names_last_path(reader, after))
        add_change(reader, reader->last_path, false);
    if (has(after, "PATH"))
        return;

    if (action->class == VERB_REMOVE && remove_sources(reader, action, after))
        return;
    if (reader->setting.path && !clause->anchor)
        add_change(reader, reader->setting.path, false);
    if (reader->last_path && reader_is_recent(reader, reader->path_sentence))
        read_last_path(reader, action, after);
}
