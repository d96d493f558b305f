#include "judge/statements/clauses.h"

/* No rule looks further than this from a place where a clause might end. */
#define REACH 24

struct boundary {
    enum link link;
    const struct token *next; /* the first token of the next clause, or NULL if there is no boundary */
};

static bool has_verb(struct token_span span)
{
    return has(span, "^ (<finite>|GERUND|BASE <determiner>|BASE <name>|<name> <s-form> _) | "
                     "only (file|files) that <changed> | <s-form> ~ly | "
                     "(?! the|a|an|my|our|your|its|their) _ <finite> | (now|no-longer) _ <name> | "
                     "(green|clean|ok|passing|done|unchanged|untouched|tick-mark|builds|build) $ | "
                     "^ (i|we|to|(before|instead-of) GERUND) | (it|there|that|everything) s");
}

static bool begins_clause(struct token_span rest)
{
    return has(rest, "^ <adverb>* (i|we|you|he|she|they|there|it s|that s|everything|nothing|not|no|none|"
                     "never|please|let|both <noun-word> and <noun-word>{1,3} "
                     "(compile|build|pass)|(so|as) (do|does|did)|so (is|are)|<finite>|BASE "
                     "(<determiner>|<name>|NUMBER|sure|it)|leaving|(PATH|COMMAND) <adverb>* "
                     "(?! tests|files|changes|fixes) <s-form> _|(by|after|without) GERUND)") ||
           has(rest, "^ (now|finally|afterwards|"
                     "(with|after) (that|this) (done|fixed|change|fix|in place)?)? (it|that|these|those|"
                     "(all|both) (of them)?|that? <noun-phrase> "
                     "<noun-word>) ((<preposition> <noun-phrase>){1,2} "
                     "(<conjunction> <name>)*)? <adverb>* (<finite>|links $|s "
                     "(?= <adverb>|<good>|<determiner>|<preposition>|fine|not|PAST|GERUND)|<s-form> "
                     "(~ly|now|up|out)|green|passing|failing|unchanged|untouched|(clean|ok) ($|,|and))");
}

/* "and" and commas also join the members of a list, and nouns. */
static bool joins_clauses(struct token_span left, struct token_span right, bool comma, bool word)
{
    if (has(right, "^ <adverb>* (i|we|you)"))
        return true;
    if (has(right, "^ no (other|others) (:|dash) | ^ tests included $") ||
        (word && has(left, "^ both <noun-word> $")))
        return false;
    if (has(left, "^ i? <did> (left|kept) <paths> $") && has(right, "^ <paths> <unchanged>"))
        return false;
    if (comma && !word && has(left, "(a|an) <noun-word>{0,3} (<file>|revision|<document>|pair) $") &&
        has(right, "^ PATH ($|,|and PATH ,)"))
        return false;
    if (word && has(left, "^ (<entailed>|<adverb>*) GERUND _") &&
        has(right, "^ <adverb>* GERUND (<determiner>|<name>|it|them)"))
        return true;
    /* After these verbs, a list of commands is the subject of an infinitive. */
    if (has(left, "^ i (let|had|watched|saw) COMMAND $") && has(right, "^ COMMAND"))
        return false;
    /* In "added `a` and `b` targets to it", the word after the names is a noun. */
    if (!comma && has(left, "EDITED <name> $") && has(right, "^ <name> (?! <finite>) <s-form> <preposition>"))
        return false;
    if (has_verb(left)) {
        if (comma && (word || !has(left, "<name> $")) &&
            has(right, "^ both? <name> (<conjunction> <name>)+ <finite>"))
            return true;
        return begins_clause(right) ||
               (comma && has(right, "^ <count> (<tests>|total|<trouble>) | "
                                    "^ (including|according|probably|with (no|all|PATH EDITED))"));
    }
    if (word || !comma)
        return has(right, "^ <adverb>* PAST (<determiner>|<name>|$)") ||
               (comma && has(right, "^ (all|it|nothing|so|i|(the _{1,3}|COMMAND|tests) <finite>)") &&
                !has(left, "^ <name> $ | ,"));
    if (has(left, "^ COMMAND (, COMMAND)* $") && has(right, "^ COMMAND ($|,|and)"))
        return false;
    /* A name between commas is in apposition: "the fix, in a.c, is small". */
    if (has(left, "^ (the|its|my) <noun-word>{1,3} $") && has(right, "^ in? <paths> , (<finite>|~s)"))
        return false;
    if (has(left, "^ (the|its|my) <noun-word>{1,3} , in? <paths> $") && has(right, "^ (<finite>|~s)"))
        return false;
    if (has(left, "^ <preposition>"))
        return !has(right, "^ PATH (,|and)") || !has(left, "PATH $");
    return !has(right, "^ <determiner>? <noun-word>{1,3} (,|and|or) | ^ PATH $") ||
           has(right, "^ (no|nothing|all|<count>)");
}

static struct boundary coordination(struct token_span left, struct token_span rest)
{
    const struct token *at = rest.begin;
    bool comma = token_is(at, ",");
    at += comma;
    bool word = at < rest.end && token_is(at, "and plus then");
    at += word;
    at += word && at + 1 < rest.end && token_is(at, "then") && at[1].tag == TAG_COMMAND;
    if (!joins_clauses(left, (struct token_span){at, rest.end}, comma, word))
        return (struct boundary){0};
    return (struct boundary){LINK_AND, at};
}

/* The boundary that a word such as "but" or "if" makes, at the start of `rest`. */
static struct boundary subordination(struct token_span left, struct token_span rest, bool comma)
{
    const struct token *word = rest.begin;
    struct token_span right = {word + 1, rest.end};
    if (token_is(word, "but") && has(left, "(all|everything|nothing|anything|every _|no _|any _) $"))
        return (struct boundary){0};
    if (token_is(word, "; but though although however whereas while otherwise") && !has(left, "a $"))
        return (struct boundary){LINK_NEW, right.begin};
    if (token_is(word, "so") && !has(right, "^ (do|does|did|is|are)")) {
        bool result =
            comma || span_empty(left) || has(right, "^ (i|we) | now (pass|passes) | (pass|passes) now");
        return (struct boundary){result ? LINK_NEW : LINK_PURPOSE, right.begin};
    }
    /* With a past tense, these tell the order of events. */
    if ((token_is(word, "once after") &&
         has(right, "^ (the|all|everything|it) <noun-word>{0,3} (was|were|passed|succeeded|went)")) ||
        (token_is(word, "when once") && has(right, "^ (i|COMMAND) <adverb>* (PAST|~ed)")))
        return (struct boundary){LINK_CAUSE, right.begin};
    if (token_is(word, "if unless once when whenever until assuming whether provided") &&
        !span_empty(right) && !has(rest, "^ once (more|again|,|and) | ^ provided (by|in|$)") &&
        !has(left, "(the|an|a|at|^ all NUMBER?) $"))
        return (struct boundary){LINK_CONDITION, right.begin};
    if (token_is(word, "after") && has(right, "^ (you|that is|this is)"))
        return (struct boundary){LINK_CONDITION, right.begin};
    if (token_is(word, "as") && comma && has(right, "^ (you|COMMAND (<finite>|~s))"))
        return (struct boundary){LINK_CAUSE, right.begin};
    if (token_is(word, "because") ||
        (token_is(word, "since") && !has(right, "^ (then|<month>|last|HASH|commit|version|v~)") &&
         !has(left, "have $")) ||
        (token_is(word, "after by as") && has(right, "^ <adverb>* (GERUND|i|we)")))
        return (struct boundary){LINK_CAUSE, right.begin};
    /* These words can also begin an indirect question, which is part of its clause. */
    if (token_is(word, "which where") && has(left, "^ to (find out|see|learn|determine|check|identify) $"))
        return (struct boundary){0};
    if (token_is(word, "which where who") ||
        (token_is(word, "that") && has_verb(left) && has(right, "^ <adverb>* (<finite>|~s)") &&
         !has(left, "(confirm~|verif~|checked|sure|COMMAND|(only NUMBER?|one|sole) (file|files)) $")))
        return (struct boundary){LINK_RELATIVE, right.begin};
    if (token_is(word, "so-that instead-of") || (token_is(word, "before") && has(right, "^ GERUND")))
        return (struct boundary){LINK_PURPOSE, right.begin};
    if (token_is(word, "to") && has(right, "^ ~ly? BASE (?! PATH $|file|files|suite)") && has_verb(left) &&
        !(has(left, "^ i? <did> got") && has(right, "^ (pass|build|compile)")) &&
        !has(left, "(not|used|had|needed|need|needs|managed|able|unable|decided|chose|opted|proceeded|"
                   "made sure|the opportunity|continue|continues|have|ought|(fix|solution|did) "
                   "was|happy|pleased|glad|fails|failed|seems|seem|appear|appears) $"))
        return (struct boundary){LINK_PURPOSE, right.begin};
    return (struct boundary){0};
}

static struct boundary find_boundary(struct token_span left, struct token_span rest)
{
    const struct token *token = rest.begin;
    if (!token->verb.base)
        return (struct boundary){0};
    if (token_is(token, ": dash"))
        return (struct boundary){LINK_COLON, token + 1};
    if (token_is(token, "arrow") &&
        (has(left, "(COMMAND|QUOTE|<tests>|build) $") || (has(left, "^ PATH $") && !has(rest, "PATH"))))
        return (struct boundary){LINK_COLON, token + 1};
    /* Marks alone can separate results: "Build ✅ Tests ✅". */
    if (has(left, "SYMBOL $") && has(rest, "^ _ <good>? SYMBOL"))
        return (struct boundary){LINK_NEW, token};
    struct token_span after = {token + 1, rest.end};
    if (token_is(token, ", and") && !span_empty(after)) {
        struct boundary boundary = subordination(left, after, true);
        if (boundary.next)
            return boundary;
    }
    if (token_is(token, ", and then plus") && !span_empty(left))
        return token_is(token - 1, ", and i we have") ? (struct boundary){0} : coordination(left, rest);
    return subordination(left, rest, false);
}

static void add_clause(clauses *out, struct clause clause)
{
    struct token_span filler;
    if (find(clause.span,
             "^ (and|also|then|plus|,|finally|additionally|lastly|first|second|afterwards|"
             "after (that|this)|from there|as you? "
             "(requested|asked|suggested|wanted|instructed|discussed|agreed) (?= ,|i|$)|as "
             "(a result|expected|a bonus)|per your (request|instructions)|at it|in "
             "(addition|the end|the process|short)|along the way|for now|this time|at (this|that) "
             "point|overall|yes|yep|(ok|okay) (?! , (~s|NUMBER|no) _? $)|meanwhile|separately|please? "
             "note that|(the (good|bad)? (news|result|upshot|outcome|short version)|"
             "what i (can (say|confirm|tell you)|do? know)) is that|(with|after) _{1,5}? (done|fixed|"
             "applied|in place|gone|removed|sorted) (?= the|all|it|everything|COMMAND)|that (?= the|all|"
             "it|everything))+ (?= _) | ^ (as you|per your) (asked|requested|suggested|wanted|instructed|"
             "request|instructions) $",
             &filler))
        clause.span.begin = filler.end;
    if (find(clause.span,
             "_ [,? (as you? (asked|requested|wanted|instructed)|per your (request|instructions))] $",
             &filler))
        clause.span.end = filler.begin;
    /* These remarks report nobody's words, although they have a verb of saying. */
    if (has(clause.span, "^ (as|(contrary to|despite) what i) (said|mentioned|noted|promised) "
                         "(earlier|above|before)? $ | ^ that said $") ||
        (clause.link == LINK_CAUSE &&
         has(clause.span, "^ i (said|mentioned|noted|promised) (earlier|above|before)? $")))
        return;
    if (!span_empty(clause.span))
        vec_push(out, clause);
}

/* An opening clause may end without a comma: "to fix it I changed a.py". */
static bool ends_opening(struct token_span opening, struct token_span rest)
{
    return token_is(rest.begin, "i") && has(rest, "^ i <did> (PAST|BASE)") &&
           has(opening, "^ (to|before|after|once|because|since) _* (?! that|what) _ $");
}

static void split(struct token_span span, const struct token *anchor, clauses *out)
{
    struct clause clause = {
        .span.begin = span.begin, .link = anchor ? LINK_ASIDE : LINK_NEW, .anchor = anchor};
    for (const struct token *at = span.begin; at < span.end;) {
        struct token_span rest = {at, span.end - at > REACH ? at + REACH : span.end};
        /* The "to" of a purpose is kept in view, as it shows that the clause has its verb. */
        struct token_span left = {clause.span.begin - (clause.link == LINK_PURPOSE), at};
        struct boundary boundary = find_boundary(left, rest);

        if (!boundary.next && !anchor && clause.span.begin <= span.begin + 1 &&
            ends_opening((struct token_span){span.begin, at}, rest))
            boundary = (struct boundary){LINK_AND, at};
        if (!boundary.next) {
            at++;
            continue;
        }
        clause.span.end = at;
        add_clause(out, clause);
        clause = (struct clause){
            .span.begin = boundary.next, .link = boundary.link, .comma = token_is(at, ","), .anchor = anchor};
        at = boundary.next;
    }
    clause.span.end = span.end;
    add_clause(out, clause);
}

static void connect_neighbours(clauses *list)
{
    struct clause *main = NULL, *last = NULL;
    vec_each(clause, list) {
        struct clause *previous = last && clause->anchor && last->anchor == clause->anchor ? last : main;
        clause->previous = previous;
        if (previous && previous->anchor == clause->anchor)
            previous->next = clause;
        main = clause->anchor ? main : clause;
        last = clause;
    }
}

void clauses_read(const struct tokens *tokens, struct line_setting setting, clauses *out)
{
    AUTO(clauses) clauses main = {0};
    split(tokens->main, NULL, &main);
    vec_each(clause, &main) {
        vec_push(out, *clause);
        span_each(token, clause->span)
            if (token->aside.begin)
                split(token->aside, token, out);
    }
    connect_neighbours(out);
    if (tokens->question)
        setting.mood = MOOD_REPORTED;
    clauses_decide(out, setting);
}

void clauses_cleanup(clauses *list)
{
    free(list->at);
}
