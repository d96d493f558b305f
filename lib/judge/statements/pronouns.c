/* Files that were named earlier, and are now "it", "there", "the original" or "the other two". */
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
        return has(after, "^ <adverb>* ((was|were) missing (?! from|in|on|$)|lacked|"
                          "(had|contained) (a|an|NUMBER) _? <defect>)") ||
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
        (!pronoun && !has(after, "^ (the|both) NUMBER? (original|originals|former|"
                                 "(shell|bash|js|javascript|old) version|(old|original|source) "
                                 "(one|ones|<file>)) ($|<adverb>|afterwards)")))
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

/* Whether the clause before is about a part of the last path, so that the action changed that file. */
static bool mends_part(const struct file_action *action, const char *path, struct token_span before,
                       struct token_span after)
{
    /* "a.py had a typo, which I fixed." */
    if (has(before, "^ PATH still? (had|has (?= a|an)|was missing|lacked|contained) (?! _* PATH)") &&
        (span_empty(after) || has(after, "^ (it|them|that|to) _? $")))
        return true;
    /* "I made a.sh executable and corrected its shebang." */
    if (has(before, "^ i? <did> EDITED PATH (?! _* PATH)") && has(after, "^ its"))
        return action->class == VERB_EDIT || action->class == VERB_INSERT || action->class == VERB_REPLACE;
    if (action->class != VERB_EDIT)
        return false;
    /* "I went through a.md and fixed what was out of date." */
    if (has(before, "^ i (went (through|over)|reviewed|read|reread|audited|opened) PATH (?! _* PATH)"))
        return action->clause->link == LINK_AND && has(after, "^ (what|everything|anything|its)");
    /* "a.py used the old name, so I updated it." A test may be right, though, and the code wrong. */
    if (!has(before, "^ PATH still? (PAST|was GERUND) (?! _* PATH)") ||
        has(before, "<fails>|expected <determiner>|showed|said"))
        return false;
    if (path_names_tests(path))
        return has(after, "^ the? <noun-word>? <expectation> | ^ (it|the test) ($|to)");
    return has(after, "^ (it|that) $");
}

/* The defect may be in the sentence before: "a.c was missing an include. Added it." */
static bool mends_defect(const struct message_reader *reader, const struct file_action *action,
                         struct token_span after)
{
    if (has(after, "^ ((it|them|that) out?)? there"))
        return reader->path_alone && path_names_code(reader->last_path) && action->class != VERB_MOVE &&
               action->class != VERB_COPY;
    return reader->path_faulty &&
           has((struct token_span){action->verb, action->clause->span.end},
               "^ _ (it|that|them|both|one|the <expectation>|"
               "that (line|call|check|import|flag|block|branch))? ($|,|and|<adverb>|back|above|below|"
               "after|before|at the) | ^ gave it | ^ (?! removed|deleted|moved|added|copied|"
               "converted) _ (it|that|them) (to|up|as) | (to|in) it $ | ^ _ (it|them) (in|out)");
}

/* "A b.h, which I added" and "there was no b.h, so I created one". */
static bool creates_last_path(const struct file_action *action, bool relative, struct token_span before,
                              struct token_span after)
{
    if (action->class != VERB_CREATE && action->class != VERB_ADD)
        return false;
    if (relative && (action->class == VERB_CREATE || has(before, "(a|an) PATH $")))
        return true;
    return has(after, "^ (it|one) ($|with)") &&
           has(before, "^ (a|an|the)? PATH file? (did not exist|was missing) yet? $ | "
                       "^ there was no PATH file? yet? $");
}

static void read_last_path(struct message_reader *reader, const struct file_action *action,
                           struct token_span after)
{
    const struct clause *clause = action->clause;
    struct token_span before = clause->previous ? clause->previous->span : (struct token_span){0};
    bool removes = action->class == VERB_REMOVE;
    /* In "a stray flag in a.c, which I removed", the file stays. */
    bool relative = clause->link == LINK_RELATIVE && has(before, "PATH $") &&
                    !(removes && has(before, "<within> PATH $")) &&
                    (span_empty(after) || has(after, "^ (<adverb>|as well|too|, and)"));
    /* In "a.py was dead code, so I deleted it", the pronoun can only be the subject. */
    bool subject =
        has(after, "^ (it|the file) ($|<preposition>|<adverb>|too)") &&
        has(before, "^ the? PATH file? (was|is|had become) (?! missing|using|GERUND) | "
                    "^ (that|this) (left|made) PATH (unused|redundant|empty|obsolete|dead|unnecessary) $");
    bool undoes =
        (removes || action_is(action, "revert restore")) &&
        has(after,
            "^ (it|them|that|this|(the|that) (file|script|change|edit)) ($|<adverb>|afterwards|after)");
    bool part = mends_part(action, reader->last_path, before, after) || mends_defect(reader, action, after);

    if ((undoes || (relative && removes)) && !subject && !part && retract(reader))
        return;
    if (removes && (subject || relative || has(after, "^ (that|this|the) file $")))
        reader_add_path(reader, STATEMENT_REMOVED, reader->last_path);
    else if (creates_last_path(action, relative, before, after))
        add_change(reader, reader->last_path, true);
    else if (part || ((relative || subject) && action->class == VERB_EDIT) ||
             has(before, "^ (in|inside|within|i went into) PATH $") ||
             (!undoes && has(after, "(^|in|to|from) (that|the same) file")))
        add_change(reader, reader->last_path, false);
}

bool read_pronouns(struct message_reader *reader, const struct file_action *action)
{
    struct token_span after = span_after(action->clause, action->verb);
    bool recent = reader->last_path && reader_is_recent(reader, reader->path_sentence);
    if (action->object && action->class >= VERB_MOVE)
        note_sources(reader, after);
    if (recent && action->class == VERB_EDIT && names_last_path(reader, after))
        add_change(reader, reader->last_path, false);
    if (has(after, "PATH"))
        return false;
    if (action->class == VERB_REMOVE && remove_sources(reader, action, after))
        return true;
    if (recent)
        read_last_path(reader, action, after);
    return false;
}
