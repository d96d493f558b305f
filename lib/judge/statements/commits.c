/* "I committed", "the fix is in commit 9fe21ab" and "Commit: 9fe21ab". */
#include "judge/statements/reader.h"

static bool did_commit(const struct clause *clause)
{
    span_each(token, clause->span) {
        if (!token->verb.class || !clause_did(clause, token))
            continue;
        struct token_span after = span_after(clause, token);
        /* One can also be committed to an approach. */
        if (streq(token->verb.base, "commit") &&
            !has(after, "^ (nothing|no|none|by|to (GERUND|~ing|(the|a|an|this|"
                        "that) (?! _{0,3} (branch|repo|repository|main))))"))
            return true;
        if (token_is(token, "addressed fixed") &&
            has(after, "(comments|feedback|nits|^ (it|this|that|them|both)) in commit? HASH $"))
            return true;
        if (token_is(token, "squashed") && has(after, "commits into"))
            return true;
        if (has(after, "^ (it|this)? (as|in) commit? HASH | as commit HASH") &&
            token_is(token, "pushed landed fixed done"))
            return true;
        if (token_is(token, "made created completed finished pushed added amended squashed split landed "
                            "recorded put saved") &&
            has(after, "^ ((it|them|this|everything|<noun-phrase>) (into|in|as))? "
                       "(a|an|the|NUMBER|my|(?= commit HASH)) "
                       "(new|initial|first|single|merge|wip|clean|final|second|separate|local|git|"
                       "previous|last|follow-up|small|logical|atomic|fixup)* (commit|"
                       "commits) (?! message|hook|template|button)"))
            return true;
    }
    return false;
}

static bool is_commit_label(const struct clause *clause)
{
    const struct clause *previous = clause->previous, *next = clause->next;
    /* In "it broke last week, commit: 9fe21ab", the commit is someone else's. */
    if (!next || (previous && !previous->own && has(previous->span, "<finite>")))
        return false;
    if (has(clause->span, "^ (git|new)? (commit|commits) (hash|sha|created|made)? $"))
        return has(next->span, "^ (HASH|tick-mark|done)");
    return (!previous || has(previous->span, "^ done $")) &&
           (next->link == LINK_COLON || has(next->span, "^ (on|titled|HASH|NUMBER (file|files))")) &&
           has(clause->span, "^ NUMBER (new|local)? (commit|commits) (on (CODE|the branch))? $");
}

static bool says_committed(const struct clause *clause)
{
    struct token_span rest;
    if (has(clause->span, "^ (?! _* <negation>) (i have?|(everything|the? <changes>) _* (is|are|and))? "
                          "checked in (to git|the <changes>)"))
        return true;
    /* "Version bumped, notes added to a.md, committed and tagged." */
    if (clause->previous && clause->comma && has(clause->span, "^ committed $") && clause->next &&
        has(clause->next->span, "^ (tagged|pushed)") &&
        !has(clause->previous->span, "<auxiliary>|<negation>"))
        return true;
    if (!clause->previous && !(clause->next && clause->next->comma) &&
        has(clause->span, "^ commit HASH (?! ,? (<finite>|by|from|in)) | "
                          "^ (a|the)? commit (was|has been)? (created|made) (?! by)"))
        return true;
    if (has(clause->span,
            "^ commit HASH (contains|has|holds) (the|my) (fix|change|changes|work) | "
            "^ (see|my|the) commit is? HASH (?! <finite>|by|from) | "
            "^ (<the-work>|it|everything) (went in|landed) as "
            "(commit? HASH|(a|NUMBER) _? (commit|commits)) | "
            "^ (the work|<the-work>|it|everything) is on _{1,2} as (a|NUMBER) _? (commit|commits) | "
            "^ each <noun-word> (has|is in|got) its own commit | "
            "fixed ,? each in its own commit $ | ^ everything _* is in commit HASH | "
            "(is open|is up) with my NUMBER? (commit|commits) | ^ the _? <edit> to ~.~ is committed | "
            "^ the branch now has (a|NUMBER) _? (commit|commits) | "
            "^ (NUMBER|a? single) new? (commit|commits) "
            "((pushed|made|created) (?! by)|,? on (CODE|the? branch) _? $|"
            "<adverb>* (sits|sit|is|are) <adverb>* on)"))
        return true;
    if (has(clause->span, "(is|are) now? committed (on|to|as) (CODE|HASH|(the|your|this) _? branch)") &&
        !has(clause->span, "PATH|<negation>|key|secret~|token~|lock~|already"))
        return true;
    /* The subject must be the work. A transaction or a lockfile can be committed too. */
    return find(clause->span,
                "^ (the _? tests and)? (all of?|both)? "
                "(it|this|that|everything|all|both|they|"
                "(the|my|these|this|NUMBER)? _? "
                "(change|changes|branch|revert|merge|fix|fixes|work|edits|result|patch|files|refactor|"
                "feature|update|updates|rest) ((in|to) "
                "PATH)?) (<be>|has|have|<adverb>)* ((staged|done|fixed|saved) and)? [(committed|in) _*]",
                &rest) &&
           !has(clause->span, "^ (it|they) (was|were) | accident~|mistake~") &&
           has(rest, "^ committed (?! by|to ~ing) | ^ in (commit HASH|(a|NUMBER) _? (commit|commits))");
}

void read_commit(struct message_reader *reader, const struct clause *clause)
{
    if (clause->mood == MOOD_FACT &&
        has(clause->span, "commit|commits|committed|committing|HASH|checked in") &&
        (did_commit(clause) || is_commit_label(clause) || says_committed(clause))) {
        reader_add(reader, STATEMENT_COMMITTED);
        reader->committed = true;
    }
}
