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
    if (has(words, "^ (your _{1,2}|the _{1,2} you _|ci|the (ci _|badge)) (shows|showed|reports|reported)"))
        return true;
    /* "Sam confirmed that", with any subject but the writer or a command. */
    if (has(words,
            "^ (?! i|we|have|<adverb>|(<determiner> _?)? COMMAND) <noun-phrase> <noun-word> (has|have)? "
            "(confirmed that|verified that|ran COMMAND)"))
        return true;
    return has(
        words,
        "said|says|say|saying|claim|claims|claimed|according "
        "(?! to COMMAND)|mentioned|told|tells|states|stated|promises|means|asked|suppose|imagine|"
        "supposedly|reportedly|allegedly | ^ per (?! your|COMMAND) | ^ had (i|we) | "
        "not true|not the case|false that | (?! <runner>) _ reported $ | "
        "^ (you|he|she|they|someone) (have|has|had|<adverb>)* "
        "(?! turned up|caught|exposed|revealed|uncovered|surfaced) PAST (?! $) | "
        "(you|user|he|she|they|issue|ticket|readme|author|description|~agent|colleague|reviewer|teammate|"
        "bot) (has|have)? (report~|wrote|writes|noted|notes) | (?! "
        "<runner>|i|we) _ (reported|reports|wrote|writes|indicat~|insist~|assur~ me|asserted) that");
}

static bool is_hedged(struct token_span words)
{
    return has(words,
               "<modal>|probably|likely|hopefully|presumably|maybe|perhaps|possibly|apparently|ideally|"
               "theory|believe|think|thought|expect|expects|assume|assumed|hope|hoped|wish|guess|suspect|"
               "doubt|seem|seems|appear|appears|unsure|unclear|knowledge|confident|surprised|"
               "looks like | ^ on (a|an) (good|bad|lucky|unlucky|typical|normal|successful) | "
               "(not|never|no|unable) _{0,3} "
               "(verif~|check~|confirm~|know|sure|certain|mean|guarantee|tell|say|prove~)");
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
    if (has(words, "^ i? (tried|attempted) COMMAND | ^ let COMMAND (go|run) (for|$) | i could only run | "
                   "^ COMMAND could not | ^ see commit HASH | not (need|have) to | no need to | "
                   "^ (i|we) (can confirm|am (happy|pleased|glad) to (report|say))"))
        return false;
    return is_hedged(words) || is_planned(words) || is_instruction(words);
}

static bool is_earlier(struct token_span words)
{
    if (has(words, "now|even before|before and after|with and without|as before | "
                   "(that|which) (was|were) | "
                   "(previously|originally|formerly) (failing|failed|broken|skipped|red|flaky)"))
        return false;
    return has(
        words,
        "previously|originally|initially|formerly|earlier|yesterday|ago|recently|beforehand|(in|"
        "since last) <month>|on (monday|tuesday|wednesday|thursday|friday)|baseline|upstream|"
        "a while back|at some point|at first|prior to|to that point|original author | "
        "^ the (old|original) _? <tests> passed | "
        "before ($|,|i|we|my|any|(that|this) (?! stage|step)|these|"
        "the _? (change~|fix|edit~|patch|refactor~|work|upgrade)) | used to (BASE|be) | "
        "last (week|night|month|year|time|session|release|~day) | at the (start|time) | "
        "(previous|prior|last) ci? (session|commit|run|agent|turn) | "
        "^ with the (old|previous|original) (compiler|version|code|toolchain) | "
        "between the _? (releases|tags|versions|commits|branches) | (were|had been) _? passing | "
        "(was|were) (working|building|compiling) | without (the|my|this) (fix|change~|patch) | "
        "^ with (the|my|this) (fix|change~|patch) (reverted|stashed|undone) | "
        "^ (on|against|with) the (old|original|previous|unfixed|unpatched) (code|version|implementation) | "
        "^ on (main|master) | (was|were|had) already | (for you|on your machine)");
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
    /* What holds once the work is put aside is how things were. */
    if (clause->link == LINK_CAUSE && !clause->previous &&
        has(words, "^ i (reverted|stashed|undid) my (<changes>|fix|patch) $"))
        return MOOD_EARLIER;
    if (has(words, "^ i (started|began|arrived|got here|first _) $") &&
        !(clause->next && has(clause->next->span, "^ GERUND")))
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
    if (has(words, "^ <noun-phrase> (in PATH)? (now|no-longer) "
                   "(asks|requires|ensures|makes sure|expects|insists|demands|says|states|tells)") &&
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
                "in theory|you (said|say)|expected|planned) $ | ^ according (?! to COMMAND) | "
                "^ per the | ^ i can tell | ^ not (on|with) (this|my) | ^ not (here|now|anymore|any more)");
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
        clause->own = clause_is_own(clause, parent);
        clause->negated = is_negated(clause, parent);
        if (clause->link == LINK_CONDITION && !clause->previous)
            base = MOOD_REPORTED;
    }
    qualify_backwards(list);
}
