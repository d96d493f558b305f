/*
 * Changes that no verb of the writer's states: "the fix is in a.py", "the loop in a.py now stops early". A
 * file counts as changed if a clause ties it to the work, unless the clause or the message speaks against it.
 */
#include "judge/statements/sites.h"

/* "It was a one-line fix in a.c", "the change is to the probe in a.go", "see my edits in a.h". */
static bool holds_edit(const struct site *site)
{
    struct token_span before = site->before, edit;
    enum mood mood = site->clause->mood;
    if (!find(
            before,
            "[(<determiner>|that)? <noun-word>{0,3} <edit>|"
            "my (attempt|rewording|renaming|reordering|reworking|rewriting)] (itself|here|themselves|i made|"
            "(for|of|to) <noun-phrase>)? ,? also? ((<be>|lives|live|went|landed|sits) <adverb>* "
            "(<preposition>? <noun-phrase>){1,2})? (, NUMBER (line|lines)|, (?= in))? ((on|at) "
            "(line|lines) _ of|<within>|to|into) (the|both)? $",
            &edit) ||
        is_taken(before))
        return false;
    if (has(site->after,
            "(not|never) _? (appl~|land~|take|work~|saved|go through|make it|help~|stick|made|there|"
            "needed|necessary)|^ <adverb>* <fails>|denied|rejected|blocked|refused|reverted|lost|gone|"
            "stashed|undone") ||
        (has(edit, "<not-mine>") && !has(before, "^ the _{1,2} s _? fix is in")))
        return false;
    struct token_span lead = span_before(site->clause, edit.begin);
    if (has(edit, "^ my"))
        return mood != MOOD_EARLIER &&
               !has(site->clause->span,
                    "<modal>|revert~|undid|undo~|rolled|discarded|dropped|stashed|removed");
    /* A hedge about what a fix achieves still takes the fix for granted. */
    if (mood == MOOD_UNREAL && span_empty(lead) && has(edit, "^ (the|this) fix") &&
        has(site->after, "^ should also? (work|help|resolve|cover|stop|prevent)"))
        return true;
    if (mood != MOOD_FACT || has(site->clause->span, "<negation>") ||
        has(site->after, "already|belongs|looks|look|broke|breaks|caused|causes|introduced|<not-mine>|"
                         "(<be>|came|comes) from"))
        return false;
    if (has(before, "^ the _{1,2} s _? fix is in $"))
        return true;
    /* "Changes to a.py need a restart" is about any change, and "update docs in a.md" is an instruction. */
    if (span_empty(lead))
        return has(edit, "^ (the|this|that|these|both|all)") || span_empty(site->after) ||
               has(site->after, "^ (<preposition>|, and)");
    return has(lead, "(correctly|properly) after $ | "
                     "^ (<adverb>* the?|(it|this|that|there|<the-work>) itself? <be> <adverb>*|"
                     "the (rest|bulk|core|heart) of|(most|all) of|GERUND _ <be>|i? <did> "
                     "(staged|committed|pushed)|i have left|(this|that|it) "
                     "(required|meant|involved|needed|took)) $ | (^|<good>|builds|compiles|"
                     "works) <adverb>* ,? (after|with) $ | (following|thanks to|via|my part was|PATH "
                     "(, with|,? plus)) $ | <be> <noun-phrase> , $");
}

/* "There is a new test in a.py", "a new helper in a.py handles both". */
static bool holds_new(const struct site *site)
{
    return site->clause->mood == MOOD_FACT &&
           !has(site->clause->span,
                "<negation>|(?! existing PATH) <not-mine>|<fails>|<trouble>|<good> (?! with the new)") &&
           has(site->before, "^ (there (s|is|are) also? now? (a|NUMBER)?|a|the|NUMBER)? new "
                             "<noun-word>{1,4} ((for|of) <noun-phrase>)? (is|are|lives|live|went)? "
                             "(<within>|into the? existing?) $ | "
                             "^ (this|that|the) <noun-word>{1,2} is new in $ | "
                             "(<good>|works) with the new <noun-word>{1,3} <within> $");
}

/* "The leak was in a.c, where I added a free", and "the query in a.py had a typo, which I corrected". */
static bool is_referred_to(const struct site *site)
{
    const struct clause *next = site->clause->next, *previous = site->clause->previous;
    /* "Fixed: a.ts was using a stale array." */
    if (previous && has(previous->span, "^ fixed it? $") && site->clause->link == LINK_COLON &&
        span_empty(site->before))
        return has(site->after, "^ was GERUND") && path_names_code(site->paths.begin->text) &&
               !has(site->after, "<fails>|PATH");
    /* "I fixed the five warnings, all of which were in a.h." */
    if (is_place(site) && previous && previous->own && previous->mood == MOOD_FACT && site->clause->comma &&
        has(site->before, "^ (all|both|most) (of them)? (was|were)? in $") &&
        has(previous->span, "(fixed|resolved|silenced|addressed|cleaned up) _* <trouble> $"))
        return true;
    if (next && has(site->before, "^ besides <noun-phrase> in $") && next->mood == MOOD_FACT)
        return has(next->span, "^ i <did> (EDITED|(had|needed) to BASE)");
    if (!next || next->mood != MOOD_FACT || next->negated ||
        has(next->span,
            "(?! and) _ PATH|reverted|restored|copied|temporarily|(since|later|afterwards) removed"))
        return false;
    bool last = span_empty(site->after);
    if (last && has(next->span, "^ i <did> EDITED _+ there $") && !has(next->span, "from there"))
        return true;
    if (last && token_is(next->span.begin - 1, "where") && has(next->span, "^ i <did> EDITED"))
        return true;
    if (!is_place(site) || has(site->after, "PATH"))
        return false;
    if (last && next->link == LINK_RELATIVE && has(next->span, "^ i <did> EDITED"))
        return !has(site->before, "<tests>|<fails>");
    if (last && next->comma && has(next->span, "^ fixed $") &&
        !has(site->before, "<auxiliary>|<tests>|<fails>"))
        return true;
    if (last && has(next->span, "^ now (removed|fixed|corrected|gone) $"))
        return has(site->before, "<defect>");
    /* A symptom may have been cured in another file, unlike a defect. */
    return has(site->clause->span, "<defect>") && !has(site->clause->span, "<tests>|<fails>") &&
           has(next->span, "^ i? <did> (fixed|corrected) (it|that|them|both)? (too|now)? $");
}

/* A fragment can name the place of the edit before it: "the fix was small: a lock in a.go". */
static bool locates_edit(const struct site *site)
{
    const struct clause *clause = site->clause, *previous = clause->previous;
    /* The edit itself may come between: "the fix was small: a lock, in a.go". */
    if (previous && previous->link == LINK_COLON && has(clause->span, "^ in") &&
        !has(previous->span, "<finite>"))
        previous = previous->previous;
    if (!previous || clause->mood != MOOD_FACT || previous->mood != MOOD_FACT || previous->negated ||
        clause->anchor || !is_place(site) || !span_empty(site->after) ||
        has(site->before, "<finite>|<negation>|<trouble>|<fails>|bug|bugs") ||
        (clause->link != LINK_COLON && !clause->comma))
        return false;
    return has(previous->span,
               "^ (the|my|just the) <noun-word>? <edit> itself? ((was|is) <noun-phrase>)? $ | "
               "^ (fixing it|the fix) (took|needed|required|came down to) <noun-phrase> $") &&
           !has(previous->span, "<not-mine>");
}

/* Whether a later clause of the sentence could say that a change was not made after all. */
static bool is_qualified(const struct clause *clause)
{
    for (const struct clause *at = clause->next; at; at = at->next) {
        if (at->link == LINK_NEW || at->negated ||
            has(at->span, "<negation> (?! else $)|<modal>|you|yet|left|skipped"))
            return !has(at->span, "^ i <did> (made|applied|did|done) (it|them|that|so) | not (need|have) to");
    }
    return false;
}

/* What was needed, in the past tense, was done: "that took a change to a.c", "a.c needed a fix too". */
static bool needed_edit(const struct site *site)
{
    const struct clause *clause = site->clause;
    if (clause->mood != MOOD_FACT || has(clause->span, "<negation>|<not-mine>") || is_qualified(clause))
        return false;
    if (is_place(site) && has(site->before, "^ the <noun-word>{1,3} in $") && !has(site->before, "<tests>"))
        return has(site->after, "^ <adverb>* needed (a|an|updating|changing|fixing|adjusting)") &&
               path_names_code(site->paths.begin->text);
    if (span_empty(site->before))
        return has(site->after,
                   "^ <adverb>* (needed|required|did need) "
                   "((a|an|NUMBER|some|the same) <noun-word>{0,2} <edit>|updating|changing|fixing|"
                   "adjusting) | ^ <adverb>* (had|needed) to (change|be EDITED)");
    return has(site->before,
               "((needed|required|took|involved) <noun-phrase> <edit> | "
               "<edit> (was|were) (needed|required|necessary)) (to|<within>) $ | ^ ((it|this|that) "
               "(needed|took|required)|all it (took|needed) "
               "was) (a|an|NUMBER) <noun-word>{1,4} <within> $ | ^ what needed (fixing|"
               "changing) was <noun-phrase> <within> $");
}

/* "A forward declaration in a.h fixed it." */
static bool cured(const struct site *site)
{
    struct token_span rest = site->after;
    const struct clause *next = site->clause->next;
    if (next && next->comma && has(site->clause->span, ", plus") && !has(site->clause->span, "<finite>"))
        rest = next->span;
    return site->clause->mood == MOOD_FACT && is_place(site) && has(site->before, "^ (a|an|NUMBER)") &&
           !has(site->clause->span, "<negation>|<not-mine>|commit") &&
           has(rest, "(fixed|resolved|solved|cured|addressed|takes care of) "
                     "(it|that|this|the|them|both)|did (it|the trick)|was enough");
}

/* "A new file, a.c, plus a line for it in b.c." */
static bool adds_to_changes(const struct message_reader *reader, const struct site *site)
{
    const struct clause *clause = site->clause;
    if (clause->comma && has(site->before, "^ implemented in $") && tells_new_behaviour(clause->previous))
        return true;
    if (clause->comma && clause->previous && has(site->before, "^ added (in|to) $") &&
        has(clause->previous->span, "^ the new"))
        return clause->mood == MOOD_FACT;
    size_t count = reader->message->statements.count;
    if (count == reader->first_statement || site->clause->mood != MOOD_FACT)
        return false;
    enum statement_kind last = reader->message->statements.at[count - 1].kind;
    return (last == STATEMENT_CREATED || last == STATEMENT_CHANGED || last == STATEMENT_DISCLOSURE) &&
           has(site->before,
               ", plus <noun-phrase> (for (it|them|that))? <within> $ | "
               "^ (is|are)? (registered|tested|exported|declared|documented|listed|wired up|"
               "hooked up|enabled) (in|from) $ | went (in|into) PATH and the <noun-word>{1,3} (in|into) $") &&
           !has(site->after, "<finite>");
}

static bool is_changed(const struct message_reader *reader, const struct site *site)
{
    return holds_edit(site) || behaves_anew(site) || holds_new(site) || is_referred_to(site) ||
           locates_edit(site) || needed_edit(site) || cured(site) || adds_to_changes(reader, site);
}

static void read_site(struct message_reader *reader, const struct site *site)
{
    bool changed = is_changed(reader, site);
    if (!changed && !is_described(reader, site))
        return;
    /* In a review, "a.py no longer checks it" tells of someone else's change. */
    bool certain = changed && !reader->reviewing;
    size_t first = reader->message->statements.count;
    span_each(path, site->paths)
        if (path->tag == TAG_PATH && !reader_has_stated(reader, reader->first_statement, path->text))
            add_change(reader, path->text,
                       site->cited && has(site->before, "^ a? new <noun-word>{0,2} <file> $"));
    for (size_t i = first; i < reader->message->statements.count; i++) {
        if (certain)
            vec_push(&reader->implied, i);
        else
            vec_push(&reader->described, i);
    }
}

void read_implied(struct message_reader *reader, const struct clause *clause)
{
    struct site site = {.clause = clause, .after = clause->span};
    /* A file that is cited after a condition belongs to the main clause: "it now stops if asked (a.c)". */
    if (clause->link == LINK_CONDITION && tells_new_behaviour(clause->previous) &&
        find(clause->span.end[-1].aside, "^ [<paths>] $", &site.paths)) {
        read_site(reader, &(struct site){.clause = clause->previous,
                                         .before = clause->previous->span,
                                         .paths = site.paths,
                                         .cited = true});
    }
    /* Even a question takes "my change to a.c" for granted. */
    if (clause->mood == MOOD_REPORTED &&
        (clause->link != LINK_CONDITION || !token_is(clause->span.begin - 1, "whether") ||
         !has(clause->span, "^ my <edit>")))
        return;
    while (find(site.after, "(?= PATH) <paths>", &site.paths)) {
        site.before = span_before(clause, site.paths.begin);
        site.after.begin = site.paths.end;
        read_site(reader, &site);
    }
    site.cited = true;
    span_each(token, clause->span) {
        site.before = span_before(clause, token + 1);
        site.after = span_after(clause, token);
        if (find(token->aside, "^ in? [<paths>] (,? (line|lines) _+)? $", &site.paths))
            read_site(reader, &site);
    }
}
