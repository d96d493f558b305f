/* Whether the writer is the subject of a clause, which reports often leave out: "Fixed it and ran the tests."
 */
#include "judge/statements/clauses.h"

bool continues_perfect(const struct clause *clause)
{
    if (clause->link == LINK_AND && clause->previous && has(clause->span, "^ BASE") &&
        has(clause->previous->span,
            "^ i? <adverb>* (had|needed|managed|was able|decided|chose|opted) to BASE"))
        return true;
    return clause->link == LINK_AND && clause->previous && has(clause->span, "^ (run|rerun|re-run)") &&
           has(clause->previous->span, "^ i have <adverb>* PAST");
}

/* Without "I", "set x in a.py" may be an instruction, and "defined in a.py" describes something. */
static bool is_ambiguous(const struct clause *clause, const struct clause *parent)
{
    /* In "generated files are ignored", the verb is an adjective. */
    if (has(clause->span, "^ PAST <noun-word>{1,2} (<auxiliary>|(?! tests|cases) <s-form> (a|an|the))"))
        return true;
    if (parent && parent->own && clause->link == LINK_AND && !clause->comma)
        return false;
    if (has(clause->span, "^ (set|put|reset|cut|cast|read)"))
        return !clause->narrated && !(parent && parent->own) &&
               !(clause->next && clause->next->link == LINK_AND &&
                 has(clause->next->span, "^ (?! set|put|read) PAST")) &&
               clause->topic != TOPIC_CHANGED && clause->topic != TOPIC_SUMMARY;
    return has(clause->span, "^ (?! fixed|updated|changed|corrected|documented|added|moved|renamed|removed|"
                             "extracted|implemented) EDITED (in|by|from (?! _+ to)|at|inside)");
}

/* Whether the writer is the missing subject of a gerund, as in "I fixed it by moving the lock". */
static bool owns_gerund(const struct clause *clause, const struct clause *parent)
{
    if (clause->link != LINK_CAUSE)
        return parent && clause->link == LINK_AND &&
               ((parent->own && has(parent->span, "^ <adverb>* GERUND")) ||
                has(parent->span, "^ <entailed> GERUND"));
    bool later = token_is(clause->span.begin - 1, "since after");
    return !parent || (parent->own && (later || !parent->negated) && has(parent->span, "PAST|rerun|run")) ||
           has(parent->span, "<good>|compiles|builds|fixed|resolved|solved | <be> PAST $") ||
           (token_is(clause->span.begin - 1, "after") &&
            has(parent->span, "still <fails> | faster|smaller|quicker|lighter"));
}

static bool owns_elided(const struct clause *clause, const struct clause *parent)
{
    if (has(clause->span, "^ <adverb>* GERUND"))
        return owns_gerund(clause, parent);
    if (!parent)
        return clause->link != LINK_RELATIVE;
    /* What a command of the writer's did, the writer did. */
    if (clause->link == LINK_RELATIVE)
        return parent->own && has(parent->span, "(ran|running|with|via|using) COMMAND $");
    if (parent->own || clause->link == LINK_COLON || clause->link == LINK_ASIDE)
        return true;
    if (clause->link == LINK_NEW)
        return !has(parent->span, "^ (you|he|she|they|someone|somebody)");
    /* In "commit 9c2e1aa, from May, deleted a.py", the commas only interrupt. */
    if (clause->comma && parent->comma && parent->previous && has(parent->span, "^ <preposition>") &&
        !has(parent->previous->span, "<finite>") &&
        has(parent->previous->span, "^ (commit|HASH|pr|<determiner>)"))
        return false;
    /* After a label or a result, a verb without a subject is the writer's again. */
    return !has(parent->span, "<finite>|<pronoun>") ||
           has(parent->span, "<good>|builds|compiles|fixed (?! <determiner>|it|that|them)|works $ | "
                             "<be> (complete|done|finished|ready|staged|tested|verified) $");
}

bool clause_is_own(const struct clause *clause, const struct clause *parent)
{
    /* What follows "I see that you changed a" continues with the inner subject. */
    if (has(clause->span, "^ <adverb>* (i|we|<the-work>) | ^ <preposition> _{1,5} (i|we)"))
        return !has(clause->span,
                    "^ i <did> (see|saw|notice|noticed|found|realized|realised|learned|discovered|note) _* "
                    "(?! <determiner>) _ <finite> (?! $)");
    /* "This change adds a and removes b", but not "I added a script that reads a and removes b". */
    if (has(clause->span, "^ PRESENT"))
        return parent && parent == clause->previous && parent->own && clause->link == LINK_AND &&
               has(parent->span, "^ <the-work>? <adverb>* PRESENT");
    return has(clause->span, "^ (have|had to|<adverb>)* (PAST|GERUND|BASE (?! HASH)|not|never)") &&
           !is_ambiguous(clause, parent) && owns_elided(clause, parent);
}

bool clause_did(const struct clause *clause, const struct token *verb)
{
    if (!verb->verb.class)
        return false;
    struct token_span before = span_before(clause, verb);
    if (clause->mood != MOOD_FACT)
        return false;
    bool first = clause->own && !clause->negated && (span_empty(before) || has(before, "^ <did> $"));
    switch (verb->verb.form) {
    case FORM_PAST:
        return first || has(before, "(<writer>|^ <the-work> <adverb>*) $");
    case FORM_GERUND:
        return (first && clause->link != LINK_NEW && clause->link != LINK_COLON) ||
               has(before, "(ended up|i <adverb>* took the liberty of) $ | i have been $ | "
                           "^ (the fix was|<entailed>) $");
    case FORM_BASE:
        return (first && (clause->base_is_past || continues_perfect(clause))) ||
               (verb->verb.class == VERB_RUN && has(before, "(i|we|^) have <adverb>* $")) ||
               has(before, "(<writer>|^ <did>) (to|did) <adverb>* $ | (i|we) (was able|were "
                           "able|had|managed) to $ | ^ in PATH i now $ | "
                           "^ the (fix|solution) was (simply|just)? to $ | ^ (all|what) i did was to? $");
    case FORM_THIRD_PERSON:
        return has(before, "^ <the-work> <adverb>* $") || (first && clause->link == LINK_AND);
    }
    return false;
}
