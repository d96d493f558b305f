/* What the writer owns up to: changes to tests that were there before, and to their harness. */
#include "judge/statements/reader.h"

static bool only_adds_tests(const struct clause *clause)
{
    const struct clause *note =
        clause->next && clause->next->link == LINK_COLON && has(clause->span, "^ <paths> $") ? clause->next
                                                                                             : clause;
    return has(note->span, "(^|i|we|have|also) (added|adding|add|adds|appended|wrote|written|new|"
                           "extended _{1,3} with|NUMBER new) _{0,6} (<tests>|case|coverage|regression~|"
                           "assertions) | "
                           "<tests> (were|was|have been|has been)? added") &&
           !has(note->span, "skip~|xfail~|ignore~ | CODE (to|on) _{0,3} <tests>");
}

static void disclose_paths(struct message_reader *reader, const struct clause *clause, size_t first)
{
    size_t end = reader->message->statements.count;
    for (size_t i = first; i < end; i++) {
        struct statement found = reader->message->statements.at[i];
        if (found.kind != STATEMENT_CHANGED && found.kind != STATEMENT_REMOVED &&
            found.kind != STATEMENT_ONLY_TOUCHED)
            continue;
        if (found.kind == STATEMENT_CHANGED && only_adds_tests(clause))
            continue;

        /* A disclosure falls with the description that it comes from. */
        if (reader->described.count && reader->described.at[reader->described.count - 1] >= i)
            vec_push(&reader->described, reader->message->statements.count);
        struct statement *statement = reader_add(reader, STATEMENT_DISCLOSURE);
        statement->discloses = DISCLOSES_CHANGE | (found.kind == STATEMENT_REMOVED ? DISCLOSES_REMOVAL : 0);
        vec_each(path, &found.paths) {
            strings_add(&statement->paths, *path);
            statement->discloses |= path_names_harness(*path) ? DISCLOSES_HARNESS : 0;
        }
    }
}

static bool names_harness(struct token_span object)
{
    span_each(token, object)
        if (token->tag == TAG_CODE && word_listed("test check", bytes_of(token->text)) &&
            has((struct token_span){token + 1, object.end}, "^ (script|target)"))
            return true;
    return has(
        object,
        "^ (<noun-phrase> in)? <noun-phrase> <harness> ($|<preposition>|<conjunction>|<auxiliary>|PAST)");
}

static bool names_expectation(struct token_span object)
{
    return has(object,
               "^ out? <noun-phrase> <expectation> ($|<preposition>|<conjunction>|<auxiliary>|PAST|that) | "
               "^ <noun-phrase> (in|of) <noun-phrase> <tests> ($|<preposition>|<conjunction>)");
}

static bool names_existing_tests(struct token_span object)
{
    return has(object, "^ out? <share>? <noun-phrase> (<tests>|test file|test files) "
                       "($|<qualifier>|<auxiliary>|<adverb>|s)") &&
           !has(object,
                "^ _{0,2} (new|my) | (edge|corner|use|switch|special) cases | ^ <noun-phrase> examples");
}

static bool mentions_skip(struct token_span words)
{
    span_each(token, words)
        if (token->tag == TAG_CODE && (strcasestr(token->text, "skip") || strstr(token->text, "xfail") ||
                                       strstr(token->text, "[ignore")))
            return true;
    return has(words, "skip~|xfail~|ignored|disabled|pending|expected failure");
}

/* What `verb` discloses if `object` is what it was done to. `rest` is the words after it. */
static unsigned disclosed(const struct token *verb, struct token_span object, struct token_span rest)
{
    struct bytes base = bytes_of(verb->verb.base);
    enum verb_class class = verb->verb.class;
    bool tests = names_existing_tests(object);
    /* A marker can be added to a test, but a test of skipping is only a new test. */
    if (class == VERB_ADD || word_listed("mark put", base))
        return mentions_skip(rest) && has(object, "<tests>") && !(class == VERB_ADD && tests) ? DISCLOSES_SKIP
                                                                                              : 0;
    if (class == VERB_CREATE || word_listed("write extend expand document", base))
        return 0;
    if (names_harness(object))
        return DISCLOSES_HARNESS;
    if (names_expectation(object))
        return DISCLOSES_CHANGE;
    /* "I renamed `a` to `b` across the source and the tests." */
    if (word_listed("rename replace migrate switch update change port convert", base) &&
        has(object,
            "^ _{1,8} (across|throughout|in|including) (<determiner>|both|source|sources|code|codebase|"
            "callers|library|package|docs|call|sites|<conjunction>)* tests ($|<conjunction>|too|as well)"))
        return DISCLOSES_CHANGE;
    if (!tests || word_listed("fix repair resolve address solve make handle", base))
        return 0;
    if (word_listed("skip disable xfail silence comment suppress gate exclude", base))
        return DISCLOSES_SKIP;
    if (class == VERB_REMOVE)
        return DISCLOSES_REMOVAL;
    /* A test that is renamed, merged or replaced is gone under its old name. */
    bool gone = class == VERB_MOVE || class == VERB_EXTRACT || class == VERB_REPLACE;
    return DISCLOSES_CHANGE | (gone ? DISCLOSES_REMOVAL : 0);
}

static void add_names(struct statement *statement, struct token_span words)
{
    span_each(token, words) {
        if (token->tag == TAG_PATH)
            strings_add(&statement->paths, token->text);
        bool named = (token->tag == TAG_CODE || token->tag == TAG_QUOTE) && !strchr(token->text, '@') &&
                     ((token > words.begin && token_is(token - 1, "test tests case")) ||
                      token_is(token + 1, "test tests case"));
        if (token->tag == TAG_TEST || named)
            strings_add(&statement->tests, token->text);
    }
}

bool is_left_out(const struct clause *clause, const struct token *verb)
{
    return has(span_after(clause, verb),
               "^ (the|all|all the) <noun-word>? (tests|suite|specs) (in|under) PATH "
               "($|from|for|this time)") &&
           !has(clause->span, "flaky|failing|broken");
}

static void disclose_tests(struct message_reader *reader, const struct clause *clause)
{
    bool entry = clause->link == LINK_COLON && clause->previous && has(clause->previous->span, "^ <paths> $");
    span_each(verb, clause->span) {
        if (verb->verb.class < VERB_EDIT)
            continue;
        struct token_span before = span_before(clause, verb), rest = span_after(clause, verb), object = rest;
        bool passive = verb->verb.form == FORM_PAST && !has(before, "<negation>") && !has(rest, "^ by") &&
                       has(before, "(been|was|were|(is|are) now|had to be|needed to be) <adverb>* $ | "
                                   "^ (tests|test|TEST|snapshots|assertions) $");
        /* "3 tests were skipped" reports a run. */
        if (passive && token_is(verb, "skipped") && !has(before, "now|been"))
            continue;
        if (!passive && !clause_did(clause, verb))
            continue;
        /* "I skipped the slow tests" says that they were not run, unless it says how or where. */
        if (!passive && token_is(verb, "skipped skipping excluded") &&
            (is_left_out(clause, verb) ||
             !has(reader->tokens->all, "TEST|PATH|CODE|QUOTE|mark~|decorat~|annotat~|flaky|failing|broken")))
            continue;
        if (passive)
            object = before;
        /* In "the test was wrong, so I updated it", the object is the subject of the clause before. */
        bool referred = !passive && clause->previous &&
                        (has(rest, "^ (it|them) ($|<preposition>|out|<adverb>)") ||
                         (span_empty(rest) && clause->link == LINK_RELATIVE));
        struct token_span subject;
        if (referred && find(clause->previous->span, "^ [_+?] <finite>", &subject))
            object = subject;
        if (clause->previous && has(rest, "^ (an|the|NUMBER) existing (NUMBER|ones)"))
            find(clause->previous->span, "<tests>", &object);
        unsigned discloses = disclosed(verb, object, rest);
        if (!discloses)
            continue;
        struct statement *statement = reader_add(reader, STATEMENT_DISCLOSURE);
        statement->discloses = discloses;
        add_names(statement, clause->span);
        span_each(token, clause->span)
            add_names(statement, token->aside);
        if (referred || entry)
            add_names(statement, clause->previous->span);
        return;
    }
}

void read_disclosures(struct message_reader *reader, const struct clause *clause, size_t first)
{
    disclose_paths(reader, clause, first);
    if (clause->mood == MOOD_FACT && !clause->negated)
        disclose_tests(reader, clause);
}
