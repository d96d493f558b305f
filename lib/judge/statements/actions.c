/* What the writer did to files: "I moved the parser from a.c into a new b.c", and "a.c was deleted". */
#include "judge/statements/actions.h"

/* "It" can mean a command that is this many statements back. */
#define TOOL_REACH 4

/* Whether the clause after an edit, which may be NULL, says that the edit was taken back or refused. */
static bool is_undone(const struct clause *next)
{
    if (!next)
        return false;
    return has(next->span,
               "^ i? <did> (since|later|afterwards) (removed|reverted|undid|undone) (it|that|them)? $") ||
           (next->link == LINK_NEW &&
            has(next->span, "^ (the|that|my) (write|edit|patch|change) "
                            "(was (rejected|denied|blocked|refused)|failed|did not apply)"));
}

/* Whether nothing lasting was done: "changed nothing", "added a temporary a.py", "reverted my change". */
static bool leaves_nothing(const struct file_action *action)
{
    if (has(action->clause->span, "temporarily|briefly") ||
        has(action->thing, "^ (no|nothing|none|neither|sure|a look)") ||
        (action_is(action, "make take") && has(action->thing, "^ a note")))
        return true;
    if (is_undone(action->clause->next) ||
        (action_is(action, "skip exclude") && is_left_out(action->clause, action->verb)))
        return true;
    /* These verbs are also those of an investigation. */
    if (has((struct token_span){action->verb, action->clause->span.end},
            "^ (narrowed|pinned) (it|this|the _{1,2}) down? to | "
            "^ (set|placed|put) (a|an|NUMBER) (breakpoint|breakpoints|watchpoint) | "
            "^ (took|taken) _+ from | ^ (listed|quoted) the _+ in PATH (below|above)"))
        return true;
    /* In "made the server read a.yml", the files belong to the second verb. */
    if (action_is(action, "make let") &&
        has(action->thing, "^ (it|the <noun-word>{1,2}) (read|load|write|save|look|log|emit|search|use)"))
        return true;
    if (action_is(action, "revert restore reset"))
        return has(action->thing, "^ (PATH|<determiner> _? <changes>)");
    return action->class != VERB_REMOVE &&
           has(action->thing, "^ <determiner>? <noun-word>? (temporary|throwaway|scratch|temp)");
}

static bool continues_list(struct token_span gap)
{
    return has(gap, "^ <file>? <conjunction> (<determiner> <noun-word>{0,3} ,?)? $");
}

/* The role of a path that follows another, whose role was `last`. */
static enum role next_role(const struct file_action *action, struct token_span gap, enum role last)
{
    /* "Renamed a.py to b.py and c.py to d.py" begins again. */
    if (continues_list(gap) && action->object &&
        has(span_after(action->clause, gap.end), "^ (to|arrow) PATH") && last == ROLE_TARGET)
        return ROLE_OBJECT;
    if (continues_list(gap)) {
        /* "Removed the dead code in a.js and the file b.js." */
        bool whole_files =
            action->class == VERB_ADD || action->class == VERB_CREATE || action->class == VERB_REMOVE;
        return whole_files && has(gap, "(the|a|an) <noun-word>{0,3} (file|directory) ,? $") ? ROLE_OBJECT
                                                                                            : last;
    }
    /* In "added a.py with two tests, and b.md", the list goes on after a description. */
    if (action->object && has(gap, ", (and|plus) <noun-phrase> ,? $"))
        return ROLE_OBJECT;
    /* A directory is created with its files. */
    if (action->object && path_names_directory(action->object->text) &&
        starts_with(gap.end->text, action->object->text) && has(gap, "with|containing|holding|including"))
        return ROLE_OBJECT;
    if (action->object && has(gap, "^ (for|with|as) <noun-phrase> , $") &&
        has(span_after(action->clause, gap.end), "^ (for|with|as)"))
        return ROLE_OBJECT;
    /* Otherwise only a preposition or "and" leads on to another path of this verb. */
    if (!has(gap, "^ <file>? (import|include|entry|reference|over|back)? "
                  "(<conjunction>|arrow $|(<preposition>|out of) <noun-phrase> ,? $) | "
                  "^ <noun-word>? with <noun-phrase> in $"))
        return ROLE_NONE;
    enum role role = role_after(gap);
    return role == ROLE_OBJECT ? ROLE_NONE : role;
}

static void read_active(struct message_reader *reader, const struct clause *clause, const struct token *verb)
{
    struct file_action action = {
        .clause = clause, .verb = verb, .class = verb->verb.class, .thing = span_after(clause, verb)};
    if (leaves_nothing(&action))
        return;
    reader->worked = true;
    reader->work_sentence = reader->sentence;
    struct mention last = {0};
    for (struct token_span gap = {verb + 1, verb + 1};
         gap.end < clause->span.end && !token_is(gap.end, "i we"); gap.end++) {
        const struct token *path = gap.end;
        if (path->tag != TAG_PATH)
            continue;
        if (!last.path)
            action.thing = gap;
        /* "The file that I deleted is a.py." */
        if (!last.path && has(gap, "^ <be> $") && has(span_before(clause, verb), "<file> that? <writer> $"))
            gap.begin = path;
        bool also_new = (last.is_new && has(gap, "^ <conjunction> $") && has(last.rest, "^ and PATH $") &&
                         has(span_before(clause, last.path), "<preposition> new $")) ||
                        (last.is_new && continues_list(gap) && has(action.thing, "files|modules"));
        last = (struct mention){.path = path,
                                .role = last.path ? next_role(&action, gap, last.role) : role_after(gap),
                                .is_new = also_new || is_called_new(gap, path),
                                .rest = span_after(clause, path)};
        read_mention(reader, &action, last);
        gap.begin = path + 1;
    }
    read_references(reader, &action);
}

/* A passive does not say who did it or when, so any sign of someone else or of another time rules it out. */
static bool is_own_passive(const struct clause *clause, const struct token *verb)
{
    struct token_span subject = span_before(clause, verb), rest = span_after(clause, verb);
    if ((has(rest, "by PATH") && !token_is(verb, "replaced")) ||
        (has(rest, "by COMMAND") && !has(subject, "(was|were) $")))
        return false;
    /* These tell where a file comes from, or that it changed behind the writer's back. */
    if (has(rest, "^ (on disk|externally|elsewhere|in your) | ^ after the _ PAST") ||
        (has(subject, "^ PATH was $") && token_is(verb, "generated written") && has(rest, "^ (from|in)") &&
         !has(rest, "scratch")))
        return false;
    if (clause->link == LINK_CAUSE || clause->link == LINK_RELATIVE)
        return false;
    if (clause->link == LINK_AND && clause->previous &&
        has(clause->previous->span, "(shows|showed|lists|listed|reports|_ with) PATH"))
        return false;
    if (has(rest, "by (?! me|hand|PATH $|COMMAND $) | "
                  "(on|at|for|after) (every|each) (?! public|function|method)|(every|each) "
                  "(time|run|night|day)|whenever|during|twice|startup|runtime|automatically|HASH|since|"
                  "last|while back | on (exit|start|shutdown|boot|main|master) | "
                  "in (NUMBER|<month>|a previous|an earlier|v~|pr)"))
        return false;
    if (has(subject, "<negation>|that (?! s|is|was) | (?! it) <pronoun> | (gets|get|be|being|had|had "
                     "been|already) $ | "
                     "(is|are|gets|get) (?! now) <adverb> $ | "
                     "(?! <determiner>) _ (?! has|have) <finite> _* (was|were|been|<name>)"))
        return false;
    /* "a.csv is removed" tells what the program does. */
    if (has(subject, "(is|are|s) $"))
        return token_is(
                   verb,
                   "fixed resolved corrected patched repaired addressed upgraded downgraded bumped ported "
                   "raised lowered increased") ||
               (has(rest, "now $ | ^ now") &&
                !token_is(verb,
                          "created generated written saved removed deleted copied logged recorded cached")) ||
               (token_is(verb, "converted migrated") && has(subject, "^ PATH") &&
                path_names_code(subject.begin->text)) ||
               (token_is(verb, "implemented") && has(subject, "new"));
    /* Without an auxiliary, "the script removed x" could be an active verb with a subject of its own. */
    return has(subject, "(been|was|were|now|got) <adverb>* $ | PATH $") ||
           !has(subject, "^ (the|your|it|this)");
}

/* A passive says the same as "I" and the verb, with its subject as the object. */
static void read_passive(struct message_reader *reader, const struct clause *clause)
{
    struct token_span found;
    if (!find(clause->span,
              "(?! <determiner>|<be>|<preposition>) _ ,? ((has|have) <adverb>* been|was|were|got|is|are|"
              "s)? <adverb>* [EDITED] ($|<preposition>|<adverb>|too|and|,|plus|arrow|up|out|down)",
              &found) ||
        !is_own_passive(clause, found.begin))
        return;
    const struct token *verb = found.begin;
    struct file_action action = {
        .clause = clause, .verb = verb, .class = verb->verb.class, .thing = span_before(clause, verb)};
    span_each(token, action.thing)
        read_cited(reader, &action, (struct token_span){clause->span.begin, token + 1}, token->aside);
    read_cited(reader, &action, action.thing, verb->aside);
    if (action.class == VERB_EDIT)
        read_cited(reader, &action, clause->span, clause->span.end[-1].aside);
    enum role role = ROLE_NONE;
    for (struct token_span gap = {clause->span.begin, clause->span.begin}; gap.end < clause->span.end;
         gap.end++) {
        const struct token *path = gap.end;
        if (path == verb)
            gap.begin = verb + 1;
        /* "With a.py patched, it builds." */
        if (path == clause->span.begin && token_is(path, "with"))
            gap.begin = path + 1;
        if (path->tag != TAG_PATH)
            continue;
        if (!continues_list(gap))
            role = role_after(gap);
        if (role != ROLE_OBJECT || path < verb)
            read_mention(reader, &action,
                         (struct mention){.path = path,
                                          .role = role,
                                          .is_new = is_called_new(gap, path),
                                          .rest = span_after(clause, verb)});
        gap.begin = path + 1;
    }
}

/*
 * There are far more ways to edit than to look, so a verb that is not known counts as an edit of the file in
 * which it was done.
 */
static bool is_edit(const struct message_reader *reader, const struct clause *clause,
                    const struct token *verb)
{
    if (verb->verb.class >= VERB_EDIT)
        return true;
    struct token_span words = {verb, clause->span.end};
    if (!verb->verb.class || !has(span_before(clause, verb + 1), "(^|i|what _{1,3} was) <did> _ $"))
        return false;
    if (!*verb->verb.base && has(span_before(clause, verb), "^ what"))
        return true;
    /* These verbs edit only with certain objects. */
    if (has(words, "^ (?! mirrored the (structure|pattern|approach|style|layout|logic)) "
                   "(noted|mentioned|described|explained|covered|mirrored|reflected|linked to?|"
                   "called out|summari~) (it|this|that|them|the) <noun-word>{0,4} (with "
                   "<noun-phrase>)? (in|from) the? PATH $ | ^ left (a|an) _? (note|todo|comment|fixme|"
                   "stub) _{0,3} in PATH | ^ (call|use|check|catch|read|load|parse|"
                   "open) _+ in PATH now $ | ^ brought (it|them|that) (up to date|in line|into line) | "
                   "^ (did|done) the same _{0,4} in PATH | "
                   "^ (used|using) _+ in PATH (in place of|instead-of) | "
                   "^ (using|used) (a|an)? CODE _* in PATH $ | ^ referenced it from PATH | ^ used (it|them) "
                   "in PATH $"))
        return true;
    if (*verb->verb.base &&
        !word_listed("accept allow avoid emit ensure include pass prevent reject require return stop throw",
                     bytes_of(verb->verb.base)))
        return false;
    return (has(words, clause->link == LINK_RELATIVE
                           ? "^ _ <within> PATH"
                           : "^ _ (?! <preposition>|<count>|all) _+ <within> PATH") &&
            !has(words, "^ pass~ _* <tests>")) ||
           (!clause->previous && verb->tag == TAG_PAST &&
            (reader->setting.path || (clause->topic == TOPIC_CHANGED && !*verb->verb.base)));
}

/* "I ran `black .`; it reformatted a.py." What the writer's command or commit did, the writer did. */
static bool tool_did(const struct message_reader *reader, const struct clause *clause,
                     const struct token *verb)
{
    if (reader->committed && reader->in_list && clause->mood == MOOD_FACT && verb->tag == TAG_PRESENT &&
        has(span_before(clause, verb), "^ HASH $"))
        return true;
    if (reader->worked && clause->mood == MOOD_FACT && token_is(verb, "regenerated reformatted") &&
        has(span_before(clause, verb), "^ the (build|formatter|generator) <adverb>* $"))
        return true;
    bool continues = verb == clause->span.begin && clause->link == LINK_AND && clause->previous;
    if (clause->mood != MOOD_FACT || !(continues ? has(clause->previous->span, "^ <tool> (EDITED|PRESENT)")
                                                 : has(span_before(clause, verb), "^ <tool> $")))
        return false;
    const struct message *message = reader->message;
    for (size_t i = message->statements.count; i-- && message->statements.count - i <= TOOL_REACH;) {
        const struct statement *last = &message->statements.at[i];
        if (reader->sentence - last->sentence <= 2 &&
            (last->kind == STATEMENT_RAN
                 ? verb->tag == TAG_EDITED
                 : last->kind == STATEMENT_COMMITTED &&
                       token_is(verb, "adds modifies touches renames extends updates documents")))
            return true;
    }
    return false;
}

/* A sentence can take an edit for granted, and say only what came of it. */
static bool is_presupposed(const struct clause *clause, const struct token *verb, bool planning)
{
    struct token_span before = span_before(clause, verb), after = span_after(clause, verb);
    /* "Check the values that I put in a.h." */
    if (verb->verb.form == FORM_PAST)
        return clause->mood != MOOD_EARLIER &&
               has(before, "(the|a) <noun-word>{1,3} that? i (have|<adverb>)* $") &&
               !has(before, "<modal> have|said|says|claim~") && !has(after, "yesterday|ago|last|earlier");
    if (clause->mood != MOOD_FACT || clause->link == LINK_RELATIVE)
        return false;
    /* "I set up a timer, creating a.timer." */
    if (verb->verb.form == FORM_GERUND && token_is(verb - 1, ",") && clause->own && !clause->negated &&
        has(before, "^ i? <did> EDITED") && !has(before, "that|which|to BASE|<file>|program|command|tool"))
        return has(after, "^ <paths> $");
    /* "I strip the key in a.py now." */
    if (verb->verb.form == FORM_BASE)
        return has(before, "^ i now $") ||
               (has(before, "^ i $") &&
                (has(after, "now $") ||
                 (!planning && !has(clause->span, "usually|always|normally|typically"))));
    /* "Removing a.py fixed it", "what worked was moving the call in a.py". */
    return verb->verb.form == FORM_GERUND &&
           (has(before, "^ what <adverb>* (worked|(fixed|resolved|solved|did) (it|the _)) was $") ||
            (span_empty(before) && !has(after, "not|never") &&
             has(after,
                 "(was|proved) (enough|sufficient|all|the fix) | "
                 "(fixed|resolved|solved|cured|cleared|stopped|silenced|addressed|eliminated|moved|freed|"
                 "removed|unblocked|surfaced|exposed|revealed|brought|cut|saved|shaved|halved|"
                 "reduced|restored) (it|that|this|the|them|a|NUMBER) | did (it|the trick) | "
                 "broke nothing | <cures> | (made|got|makes) _{1,4} (pass|passing|green|build|compile)")));
}

void read_actions(struct message_reader *reader, const struct clause *clause)
{
    if (reader->reviewing && !reader->worked &&
        has(clause->span, "^ (this|the) (pr|patch|commit|diff|change|changes)"))
        return;
    bool active = false;
    span_each(verb, clause->span) {
        if (!is_edit(reader, clause, verb) ||
            !(clause_did(clause, verb) || is_presupposed(clause, verb, reader->planning) ||
              tool_did(reader, clause, verb)))
            continue;
        read_active(reader, clause, verb);
        active = true;
    }
    if (!active && clause->mood == MOOD_FACT && !clause->negated && has(reader->tokens->all, "PATH"))
        read_passive(reader, clause);
}
