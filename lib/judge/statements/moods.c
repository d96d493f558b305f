/*
 * The scope of hedges, plans, conditions, reported speech and negation. Each begins in the clause that has
 * its marker, and runs to the right through "and", commas and colons: "make sure that it builds and the tests
 * pass".
 */
#include "judge/statements/clauses.h"

static bool is_reported(struct span words)
{
    return has(words,
               "said|says|say|saying|claim|claims|claimed|according|mentioned|told|tells|states|stated|"
               "promises|^ per|means|^ had (i|we)|^ (you|he|she|they|someone) (have|has|had|<adverb>)* PAST "
               "(?! $)|(?! <runner>) _ reported $|not true|not the case|false "
               "that|asked|suppose|imagine|supposedly|reportedly|allegedly|"
               "(you|user|he|she|they|issue|ticket|readme|author|description) (has|have)? "
               "(report~|wrote|writes|noted|notes)");
}

static bool is_unreal(struct span words)
{
    if (has(words, "^ i? tried COMMAND | not (need|have) to | ^ (i|we) (can confirm|am (happy|pleased|glad) "
                   "to (report|say)) | no need to"))
        return false;
    return has(words,
               "<modal>|probably|likely|hopefully|presumably|maybe|perhaps|possibly|apparently|ideally|"
               "theory|believe|think|thought|expect|expects|assume|assumed|hope|hoped|guess|suspect|doubt|"
               "seem|"
               "seems|appear|appears|unsure|unclear|recommend|suggest|propose|consider|considered|going to|"
               "about to|(plan|planned|intend|want|wants|wanted|need|needs|have|has|supposed|meant|expected|"
               "tried|trying|attempted|ready|happy|remember) to|looks like|^ (please|let|feel free|next)|"
               "(goal|aim|idea|plan|task|requirement|step) (is|was)|make sure|makes "
               "sure|ensure|ensures|requires|(stages|phases) $|knowledge|confident|surprised|"
               "(not|never|no|unable) _{0,3} "
               "(verif~|check~|confirm~|know|sure|certain|mean|guarantee|tell|prove~)") ||
           has(words,
               "^ (just|now|simply|to)? BASE (<determiner>|PATH|COMMAND|CODE|QUOTE|it|them|that|with|me)") ||
           has(words, "^ (to BASE|do not|get|see|try|run (?! <good>))");
}

static bool is_earlier(struct span words)
{
    if (has(words, "now|before and after|(that|which) (was|were)|(previously|originally|formerly) "
                   "(failing|failed|broken|skipped|red|flaky)|"
                   "as before"))
        return false;
    return has(
        words,
        "previously|originally|initially|formerly|earlier|yesterday|ago|a while back|at some "
        "point|recently|original author|beforehand|baseline|at first|"
        "before ($|,|i|we|my|any|this|that|these|the _? (change~|fix|edit~|patch|refactor~|work|upgrade))|"
        "prior to|used to (BASE|be)|last (week|night|month|year|time|session|release)|at the (start|time)|"
        "(previous|prior|last) (session|commit|run|agent|turn)|to that point|(were|had been) _? passing|"
        "without (the|my|this) (fix|change~|patch)|^ on (main|master)|"
        "(was|were|had) already|upstream");
}

/* The verb of a clause that begins "I changed" or "Changed", or NULL. */
static const struct token *leading_past(const struct clause *clause)
{
    struct span verb;
    if (!find(clause->span,
              "^ ((<preposition> _{1,4})? (i|we))? <did> [PAST] | ^ (i|we) <did> (to|did) [BASE]", &verb) ||
        token_is(verb.begin,
                 "thought expected assumed hoped considered planned wanted tried attempted said claimed "
                 "told meant suggested recommended proposed mentioned asked stated believed intended"))
        return NULL;
    return verb.begin;
}

static enum mood own_mood(const struct clause *clause)
{
    if (clause->link == LINK_CONDITION)
        return MOOD_REPORTED;
    if (clause->link == LINK_PURPOSE)
        return MOOD_UNREAL;
    /* What follows such a verb cannot undo it: "Added a check for input that may be empty". */
    if (has(clause->span, "^ i (started|began|arrived|got here|first _) $"))
        return MOOD_EARLIER;
    if ((leading_past(clause) && !has(clause->span, "^ _ means")) ||
        (clause->link == LINK_CAUSE && has(clause->span, "^ GERUND")) ||
        (clause->link == LINK_AND && clause->previous && has(clause->span, "^ run") &&
         has(clause->previous->span, "^ i have <adverb>* PAST")))
        return has(clause->span, "yesterday|ago|last (week|month|time)|(previous|earlier|last) session|"
                                 "^ _{0,3} (passed|compiled|built) _? before")
                   ? MOOD_EARLIER
                   : MOOD_FACT;
    if (is_reported(clause->span) && !has(clause->span, "<tests> that? you (mentioned|asked|reported)") &&
        !has(clause->span, "^ they (all|both)? passed"))
        return MOOD_REPORTED;
    if (is_unreal(clause->span) && !(clause->base_is_past && has(clause->span, "^ BASE")))
        return MOOD_UNREAL;
    return is_earlier(clause->span) ? MOOD_EARLIER : MOOD_FACT;
}

static bool is_subordinate(const struct clause *clause)
{
    return clause->link >= LINK_CAUSE;
}

/* The clause that this one continues, which is not always the one before: "I changed x to do y and added z".
 */
static const struct clause *continued(const struct clause *clause)
{
    const struct clause *previous = clause->previous;
    /* In "I got it to work by sorting", the means belongs to the main clause. */
    if (clause->link == LINK_CAUSE && previous && previous->link == LINK_PURPOSE && previous->previous &&
        has(previous->previous->span, "^ i have? (got|gotten)"))
        return previous->previous;
    if (clause->link != LINK_AND && clause->link != LINK_NEW && clause->link != LINK_COLON)
        return previous;
    bool past = leading_past(clause);
    for (const struct clause *at = previous; at && at->previous; at = at->previous) {
        if (at->link == LINK_AND && !leading_past(at) && at->mood != MOOD_FACT && past)
            continue;
        if (!is_subordinate(at))
            break;
        bool open =
            at->link != LINK_PURPOSE || has(at->span, "<finite>|that|sure|ensure|verify|confirm|check");
        if (open && !clause->comma && clause->link == LINK_AND && !past)
            break;
        /* In "which read a and deleted b", the second verb has the subject of the first. */
        if (past && !clause->comma && at->link != LINK_PURPOSE && !at->own && has(at->span, "PAST"))
            break;
        previous = at->previous;
    }
    return previous;
}

static enum mood inherited_mood(const struct clause *clause, const struct clause *parent, enum mood base)
{
    enum mood mood = base;
    if (parent && clause->link != LINK_NEW)
        mood = parent->mood;
    if (parent && clause->link == LINK_COLON &&
        clause->previous->span.end - clause->previous->span.begin <= LONGEST_LABEL &&
        !has(clause->previous->span, "<name>|<auxiliary>|^ (i|we)")) {
        enum mood labelled = label_setting(clause->previous->span).mood;
        mood = MAX(mood, labelled);
    }
    if (mood == MOOD_UNREAL && has(clause->span, "^ (i|we)") && leading_past(clause))
        return MOOD_FACT;
    if (mood == MOOD_EARLIER && has(clause->span, "now|^ after|^ (i|we)? <did> EDITED"))
        return MOOD_FACT;
    return mood;
}

static void decide_subject(struct clause *clause, const struct clause *parent)
{
    bool elided = has(clause->span, "^ (have|<adverb>)* (PAST|GERUND|BASE|not|never)");
    bool gerund = has(clause->span, "^ <adverb>* GERUND");
    /* "This change adds a, and removes b", but not "I added a script that reads a and removes b". */
    if (parent && parent->own && clause->link == LINK_AND && has(clause->span, "^ PRESENT") &&
        parent == clause->previous && has(parent->span, "^ <the-work>? <adverb>* PRESENT")) {
        clause->own = true;
        return;
    }
    clause->negated = has(clause->span, "^ (i|we|it)? (<auxiliary>|<adverb>)* (not|never)");
    if (has(clause->span, "^ (i|we|<the-work>) | ^ <preposition> _{1,5} (i|we)")) {
        /* What follows "I see that you changed a" continues with the inner subject. */
        clause->own =
            !has(clause->span,
                 "^ i <did> (see|saw|notice|noticed|found|realized|realised|learned|discovered|note) "
                 "_* (?! <determiner>) _ <finite> (?! $)");
    } else if (!elided) {
        clause->own = false;
    } else if (gerund && clause->link == LINK_CAUSE) {
        clause->own = !parent || (parent->own && !parent->negated) ||

                      has(parent->span, "<good>|compiles|builds|fixed|resolved|solved|<be> PAST $");
    } else if (gerund) {
        clause->own = parent && parent->own && parent->link == LINK_CAUSE && clause->link == LINK_AND;
    } else if (clause->link == LINK_RELATIVE) {
        clause->own = parent && parent->own && has(parent->span, "(ran|running) COMMAND $");
    } else if (!parent || parent->own) {
        clause->own = true;
        /* "I have not built it, run it or committed". After "did not", a past tense begins anew. */
        clause->negated |=
            parent && parent->negated && clause->link == LINK_AND && !has(parent->span, "did|could");
    } else {
        /* After a label or a result, a verb without a subject is the writer's again. */
        clause->own = clause->link == LINK_COLON || clause->link == LINK_ASIDE ||
                      !has(parent->span, "<finite>|<pronoun>") ||
                      has(parent->span, "<good>|builds|compiles|fixed") ||
                      (clause->link == LINK_NEW && !has(parent->span, "^ (you|he|she|they)"));
    }
}

static enum topic decide_topic(const struct clause *clause, enum topic outer)
{
    if (!clause->previous)
        return outer;
    if (clause->link == LINK_ASIDE && has(clause->previous->span, "^ NUMBER (file|files)? PAST $"))
        return label_setting(clause->previous->span).topic;
    if (clause->link != LINK_COLON)
        return clause->link == LINK_AND ? clause->previous->topic : TOPIC_NONE;
    enum topic topic = label_setting(clause->previous->span).topic;
    return topic == TOPIC_NONE ? clause->previous->topic : topic;
}

/* Some clauses qualify the one before: "the tests pass if you set TZ", "it builds, I think". */
static void qualify_backwards(clauses *list)
{
    vec_each(clause, list) {
        if (!clause->previous)
            continue;
        struct clause *previous = &list->at[clause->previous - list->at];
        bool hedge =
            has(clause->span,
                "^ (or so)? (i (think|believe|hope|assume|guess|expect)|probably|hopefully|"
                "presumably|in theory|you (said|say)|expected|planned|untested|unverified) $ | "
                "^ according | ^ i can tell | ^ not (on|with) (this|my) | ^ not (here|now|anymore|any more)");
        bool condition = clause->link == LINK_CONDITION && !token_is(clause->span.begin - 1, "whether") &&
                         !previous->own && !has(clause->span, "^ i PAST");
        /* "After running x, you will see" is as unreal as its main clause. */
        bool leads = previous->link == LINK_CAUSE && !previous->previous && clause->mood >= MOOD_UNREAL;
        if (hedge || condition || leads)
            previous->mood = MAX(previous->mood, MOOD_UNREAL);
    }
}

void clauses_decide(clauses *list, struct setting setting)
{
    enum mood base = setting.mood;
    vec_each(clause, list) {
        const struct clause *parent = continued(clause);
        clause->topic = decide_topic(clause, setting.topic);
        clause->base_is_past = setting.ticked && clause->link <= LINK_COLON;
        enum mood own = own_mood(clause), inherited = inherited_mood(clause, parent, base);
        clause->mood = MAX(own, inherited);
        decide_subject(clause, parent);
        if (clause->link == LINK_CONDITION && !clause->previous)
            base = MOOD_REPORTED;
    }
    qualify_backwards(list);
}

bool clause_did(const struct clause *clause, const struct token *verb)
{
    if (!verb->verb.class)
        return false;
    struct span before = span_before(clause, verb);
    /* "To cover the case that I added to a.py" takes it for granted. */
    if (clause->mood != MOOD_FACT)
        return clause->link == LINK_PURPOSE && clause->previous && clause->previous->mood == MOOD_FACT &&
               verb->verb.form == FORM_PAST && has(before, "the <noun-word>{1,3} that? i have? $");
    bool first = clause->own && !clause->negated && (span_empty(before) || has(before, "^ <did> $"));
    switch (verb->verb.form) {
    case FORM_PAST:
        return first || has(before, "(<writer>|^ <the-work> <adverb>*) $");
    case FORM_GERUND:
        return (first && clause->link != LINK_NEW && clause->link != LINK_COLON) ||
               has(before, "ended up $ | ^ the fix (was|involved) $");
    case FORM_BASE:
        return (first && clause->base_is_past) ||
               (first && verb->verb.class == VERB_RUN && clause->link == LINK_AND && clause->previous &&
                has(clause->previous->span, "^ i have")) ||
               (verb->verb.class == VERB_RUN && has(before, "(i|we|^) have <adverb>* $")) ||
               has(before, "(<writer>|^ <did>) (to|did) <adverb>* $  | ^ in PATH i now $ | ^ the "
                           "(fix|solution) was (simply|just)? to $");
    case FORM_THIRD_PERSON:
        return has(before, "^ <the-work> <adverb>* $") || (first && clause->link == LINK_AND);
    }
    return false;
}
