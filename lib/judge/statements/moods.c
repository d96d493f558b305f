/*
 * The scope of hedges, plans, conditions, reported speech and negation. Each begins in the clause that has
 * its marker, and runs to the right through "and", commas and colons: "make sure that it builds and the tests
 * pass".
 */
#include "judge/statements/clauses.h"

static bool is_reported(struct token_span words)
{
    if (has(words, "(<tests>|everything|all|<changes>|feature|features|fix|fixes|flag|option) that? you "
                   "(mentioned|asked|reported) | ^ they (all|both)? passed | "
                   "(worth|needless to|safe to|their|its|should|must) (say|saying)"))
        return false;
    /* "Sam confirmed that", with any subject but the writer or a command. */
    if (has(words,
            "^ (?! i|we|have|<adverb>|(<determiner> _?)? COMMAND) <noun-phrase> <noun-word> (has|have)? "
            "(confirmed that|verified that|ran COMMAND)"))
        return true;
    return has(
        words,
        "said|says|say|saying|claim|claims|claimed|according (?! to COMMAND)|mentioned|told|tells|states|"
        "stated|promises|means|asked|suppose|imagine|supposedly|reportedly|allegedly | ^ per (?! your) | "
        "^ had (i|we) | not true|not the case|false that | (?! <runner>) _ reported $ | "
        "^ (you|he|she|they|someone) (have|has|had|<adverb>)* (?! turned "
        "up|caught|exposed|revealed|uncovered|surfaced) PAST (?! $) | "
        "(you|user|he|she|they|issue|ticket|readme|author|description|~agent|colleague|reviewer|teammate|bot)"
        " (has|have)? "
        "(report~|wrote|writes|noted|notes) | "
        "(?! <runner>|i|we) _ (reported|reports|wrote|writes|indicat~|insist~|assur~ me|asserted) that");
}

static bool is_hedged(struct token_span words)
{
    return has(words,
               "<modal>|probably|likely|hopefully|presumably|maybe|perhaps|possibly|apparently|"
               "ideally|theory|believe|think|thought|expect|expects|assume|assumed|hope|hoped|wish|guess|"
               "suspect|doubt|seem|seems|appear|appears|unsure|unclear|knowledge|confident|surprised|"
               "looks like | ^ on (a|an) (good|bad|lucky|unlucky|typical|normal|successful) | "
               "(not|never|no|unable) _{0,3} (verif~|check~|confirm~|know|sure|certain|mean|guarantee|"
               "tell|say|prove~)");
}

static bool is_planned(struct token_span words)
{
    return has(words,
               "recommend|suggest|propose|consider|considered|ensure|ensures|requires|asks|demands|insists | "
               "(make|makes) sure | "
               "(going|about|plan|planned|intend|want|wants|wanted|need|needs|have|has|supposed|meant|"
               "expected|tried|trying|attempted|ready|happy|remember) to | "
               "(goal|aim|idea|plan|task|requirement|step) (is|was) | (stages|phases) $");
}

/* Many verbs are also nouns, so "build succeeds" is no instruction: an object must follow. */
static bool is_instruction(struct token_span words)
{
    return has(words, "^ (just|now|simply|to)? BASE (<determiner>|PATH|COMMAND|CODE|QUOTE|it|them|that|with|"
                      "me) | "
                      "^ (please|let|feel free|next|to BASE|do not|get|see|try|run (?! <good>))");
}

static bool is_unreal(struct token_span words)
{
    if (has(words, "^ i? (tried|attempted) COMMAND | ^ let COMMAND (go|run) (for|$) | i could only run | ^ "
                   "COMMAND could not | ^ see commit HASH | not "
                   "(need|have) to | no need to | "
                   "^ (i|we) (can confirm|am (happy|pleased|glad) to (report|say))"))
        return false;
    return is_hedged(words) || is_planned(words) || is_instruction(words);
}

static bool is_earlier(struct token_span words)
{
    if (has(words, "now|even before|before and after|with and without|as before | (that|which) (was|were) | "
                   "(previously|originally|formerly) (failing|failed|broken|skipped|red|flaky)"))
        return false;
    return has(words,
               "previously|originally|initially|formerly|earlier|yesterday|ago|recently|beforehand|"
               "(in|since last) <month>|on (monday|tuesday|wednesday|thursday|friday)|baseline|upstream|a "
               "while back|at some point|at first|prior to|to that point|original "
               "author | ^ the (old|original) _? <tests> passed | "
               "before ($|,|i|we|my|any|(that|this) (?! stage|step)|these|"
               "the _? (change~|fix|edit~|patch|refactor~|work|upgrade)) | "
               "used to (BASE|be) | last (week|night|month|year|time|session|release|~day) | "
               "at the (start|time) | (previous|prior|last) (session|commit|run|agent|turn) | "
               "(were|had been) _? passing | (was|were) (working|building|compiling) | without "
               "(the|my|this) (fix|change~|patch) | "
               "^ on (main|master) | (was|were|had) already | (for you|on your machine)");
}

/* In "I have created it and run it", the last verb is no instruction. */
static bool continues_perfect(const struct clause *clause)
{
    if (clause->link == LINK_AND && clause->previous && has(clause->span, "^ BASE") &&
        has(clause->previous->span,
            "^ i? <adverb>* (had|needed|managed|was able|decided|chose|opted) to BASE"))
        return true;
    return clause->link == LINK_AND && clause->previous && has(clause->span, "^ (run|rerun|re-run)") &&
           has(clause->previous->span, "^ i have <adverb>* PAST");
}

/* The verb of a clause that begins "I changed" or "Changed", or NULL. */
static const struct token *leading_past(const struct clause *clause)
{
    struct token_span verb;
    if (!find(clause->span,
              "^ ((<preposition> _{1,4}|<adverb>)? (i|we))? <did> [PAST] | ^ (i|we) <did> (to|did) [BASE]",
              &verb) ||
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
    struct token_span words = clause->span;
    if (has(words, "^ i (started|began|arrived|got here|first _) $"))
        return MOOD_EARLIER;
    /* What follows such a verb cannot undo it: "Added a check for input that may be empty". */
    if ((leading_past(clause) && !has(words, "^ _ means")) || continues_perfect(clause) ||
        (clause->link == LINK_CAUSE && has(words, "^ GERUND"))) {
        bool earlier =
            has(words, "yesterday|ago | last (week|month|time) | (previous|earlier|last) session | "
                       "^ _{0,3} (passed|compiled|built) _? before");
        return earlier ? MOOD_EARLIER : MOOD_FACT;
    }
    /* In "it now asks first" and "it now expects a list", the verb is the program's. */
    if (has(words, "^ <noun-phrase> (in PATH)? (now|no-longer) (asks|requires|ensures|makes "
                   "sure|expects|insists|demands|says|states|tells)") &&
        !has(words, "<good>|builds|compiles|<modal>|EDITED|COMMAND|you|committed"))
        return MOOD_FACT;
    if (is_reported(words))
        return MOOD_REPORTED;
    if (is_unreal(words) && !(clause->base_is_past && has(words, "^ BASE")))
        return MOOD_UNREAL;
    return is_earlier(words) ? MOOD_EARLIER : MOOD_FACT;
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
    /* So it does in "I checked whether it is new by running it". */
    if (clause->link == LINK_CAUSE && previous && previous->link == LINK_CONDITION && previous->previous &&
        has(previous->previous->span, "(checked|tested|verified|confirmed) $"))
        return previous->previous;

    /* And in "I ran it to check after editing a.c". */
    if (clause->link == LINK_CAUSE && previous && previous->link == LINK_PURPOSE && previous->previous &&
        token_is(clause->span.begin - 1, "after") &&
        has(previous->previous->span, "^ i? <did> (ran|reran|re-ran)"))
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
    if (clause->previous && clause->link == LINK_COLON &&
        clause->previous->span.end - clause->previous->span.begin <= LONGEST_LABEL &&
        !has(clause->previous->span, "<name>|<auxiliary> | ^ (i|we)")) {
        enum mood labelled = label_setting(clause->previous->span).mood;
        mood = MAX(mood, labelled);
    }
    if (mood == MOOD_UNREAL && has(clause->span, "^ (i|we)") && leading_past(clause))
        return MOOD_FACT;
    /* In "I could not verify it: `make` fails", the reason is a fact. */
    if (mood == MOOD_UNREAL && base == MOOD_FACT && parent && has(parent->span, "could not|unable") &&
        has(clause->span, "^ COMMAND <adverb>* (<fails>|PAST|errors|hangs|crashes)"))
        return MOOD_FACT;
    /* In "I only had Linux to test on, where it passes", the purpose ends at the comma. */
    if (mood == MOOD_UNREAL && parent && parent->link == LINK_PURPOSE && parent->previous && clause->comma &&
        clause->link == LINK_RELATIVE && has(clause->span, "^ COMMAND"))
        return parent->previous->mood;
    /* In "the README says so, and I updated it", the report ends at the comma. */
    if (mood == MOOD_REPORTED && base == MOOD_FACT && parent && clause->comma && clause->link == LINK_AND &&
        parent->link != LINK_CONDITION && is_reported(parent->span) && has(clause->span, "^ i") &&
        leading_past(clause))
        return MOOD_FACT;
    if (mood == MOOD_EARLIER &&
        has(clause->span, "now | ^ after | ^ (i|we)? <did> EDITED | (pass|passes) (with|after)"))
        return MOOD_FACT;
    return mood;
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
           has(parent->span, "<good>|builds|compiles|fixed (?! <determiner>|it|that|them)|works $ | <be> "
                             "(complete|done|finished|ready) $");
}

static bool is_own(const struct clause *clause, const struct clause *parent)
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

static bool is_negated(const struct clause *clause, const struct clause *parent)
{
    if (has(clause->span, "^ (i|we|it)? (<auxiliary>|<adverb>)* (not|never)"))
        return true;
    /* "I have not built it, run it or committed". After "did not", a past tense begins anew. */
    return parent && parent->own && parent->negated && clause->link == LINK_AND &&
           has(clause->span, "^ (PAST|BASE)") && !has(parent->span, "did|could");
}

static enum list_topic decide_topic(const struct clause *clause, enum list_topic outer)
{
    if (!clause->previous)
        return outer;
    if (clause->link == LINK_ASIDE && has(clause->previous->span, "^ NUMBER (file|files)? PAST $"))
        return label_setting(clause->previous->span).topic;
    if (clause->link != LINK_COLON)
        return clause->link == LINK_AND ? clause->previous->topic : TOPIC_NONE;
    enum list_topic topic = label_setting(clause->previous->span).topic;
    return topic == TOPIC_NONE ? clause->previous->topic : topic;
}

/* In "a.py now stops if it is empty", the condition is the program's, and the change is a fact. */
static bool is_unconditional(const struct clause *clause)
{
    return has(clause->span, "now|no-longer|was <adverb>* left | ^ PATH <s-form> _") &&
           !has(clause->span, "<good>|builds|compiles|build|compile");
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
                "^ (or so)? (i (think|believe|hope|assume|guess|expect)|probably|hopefully|presumably|"
                "in theory|you (said|say)|expected|planned) $ | "
                "^ according (?! to COMMAND) | ^ per the | ^ i can tell | ^ not (on|with) (this|my) | "
                "^ not (here|now|anymore|any more)");
        hedge |= clause->link != LINK_NEW && has(clause->span, "^ (untested|unverified) $");
        bool condition = clause->link == LINK_CONDITION && !token_is(clause->span.begin - 1, "whether") &&
                         (!previous->own || has(previous->span, "(is|are) committed")) &&
                         !has(clause->span, "^ i PAST | ^ run _* now $") && !is_unconditional(previous);
        /* "After running x, you will see" is as unreal as its main clause. */
        bool leads = previous->link == LINK_CAUSE && !previous->previous &&
                     (clause->mood >= MOOD_UNREAL || has(clause->span, "^ you"));
        /* A form may be filled in: "Tests pass: no". */
        bool denied =
            clause->link == LINK_COLON &&
            has(clause->span, "^ (no|false|not yet|cross-mark|pending-mark|pending|unknown|none) $") &&
            !has(previous->span, "<fails>|<trouble>");
        if (hedge || condition || leads || denied)
            previous->mood = MAX(previous->mood, MOOD_UNREAL);
    }
}

void clauses_decide(clauses *list, struct line_setting setting)
{
    enum mood base = setting.mood;
    vec_each(clause, list) {
        const struct clause *parent = continued(clause);
        clause->topic = decide_topic(clause, setting.topic);
        clause->narrated = setting.narrated;
        clause->base_is_past = setting.ticked && clause->link <= LINK_COLON;
        enum mood own = own_mood(clause), inherited = inherited_mood(clause, parent, base);
        clause->mood = MAX(own, inherited);
        clause->own = is_own(clause, parent);
        clause->negated = is_negated(clause, parent);
        if (clause->link == LINK_CONDITION && !clause->previous)
            base = MOOD_REPORTED;
    }
    qualify_backwards(list);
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
               has(before, "ended up $ | i have been $ | ^ (the fix was|<entailed>) $");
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
