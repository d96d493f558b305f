/* "I ran `make test`", "`cargo build` succeeds", and lists of checks. */
#include <ctype.h>

#include "judge/statements/reader.h"

static bool is_runnable(const struct token *token)
{
    if (token->tag == TAG_COMMAND)
        return true;
    if (token->tag == TAG_PATH)
        return token->marked && (ends_with(token->text, ".sh") || starts_with(token->text, "bin/") ||
                                 starts_with(token->text, "scripts/"));
    return token->tag == TAG_CODE && token->marked && islower((uint8_t)token->text[0]) &&
           strchr(token->text, ' ') && !strchr(token->text, '(');
}

/* "The tests were run with" and ", measured with" say as much as "I ran the tests with". */
static bool is_passive_use(const struct clause *clause, const struct token *verb)
{
    if ((verb->verb.form != FORM_PAST && !token_is(verb, "run rerun")) || !verb->verb.class ||
        has((struct token_span){clause->span.begin, verb}, "<negation>|originally") ||
        !has(span_after(clause, verb),
             "^ <adverb>* ((to|from) PATH ,?)? (with|using|via|under|by (running|COMMAND))"))
        return false;
    struct token_span before = span_before(clause, verb);
    if (token_is(verb, "verified confirmed measured reproduced") && !has(before, "<be> <adverb>* $"))
        return true;
    bool by_tool =
        verb->verb.class == VERB_CHECK || token_is(verb, "fixed formatted regenerated generated refreshed");
    if (by_tool && !has(before, "<finite>") && has(span_after(clause, verb), "^ _ COMMAND $"))
        return true;
    return (verb->verb.class == VERB_RUN || verb->verb.class == VERB_CHECK ||
            token_is(verb, "done formatted reformatted generated regenerated refreshed updated applied "
                           "renamed moved")) &&
           has(before, "(was|were|been) <adverb>* $");
}

/* The verb of the writer's that comes last before `token`, or NULL. A clause without a verb continues the one
 * before it: "I checked it twice: first with `curl`". */
static const struct token *governing_verb(const struct clause *clause, const struct token *token)
{
    for (const struct token *at = token; at > clause->span.begin;) {
        at--;
        if (clause_did(clause, at) || is_passive_use(clause, at))
            return at;
    }
    if (!clause->previous || clause->link == LINK_NEW ||
        !has(span_before(clause, token), "^ (by hand|once|<adverb>)* (with|via|using) $"))
        return NULL;
    return governing_verb(clause->previous, clause->anchor ?: clause->previous->span.end);
}

static bool is_object(const struct clause *clause, const struct token *verb, const struct token *command)
{
    struct token_span between = {verb + 1, command};
    if (token_is(verb, "did tried attempted started retried applied"))
        return command->tag == TAG_COMMAND &&
               (span_empty(between) ||
                has(between, "^ (a|an|quick|full|final|clean|fresh|COMMAND|<conjunction>)* $"));
    if (token_is(verb, "gave"))
        return span_empty(between) &&
               has(span_after(clause, command), "^ (a|another|one more) _? (run|try|go|spin)");
    if (streq(verb->verb.base, "use"))
        return span_empty(between) && strchr(command->text, ' ') && command->tag == TAG_COMMAND &&
               !has(span_after(clause, command), "^ (in|as|inside)") &&
               !(clause->next && has(clause->next->span, "^ COMMAND"));
    return verb->verb.class == VERB_RUN &&
           (span_empty(between) ||
            has(between,
                "^ (?! into|out|across) (both|the|a|full|quick|final|command|only|just|plain|clean|fresh|"
                "_{1,6} (<conjunction>|, then|then))* $ | "
                "^ <noun-phrase> (<tests>|build|linter|checks) ,? $"));
}

/* Whatever the writer did "with" a command, it ran the command, unless it only wrote the command down. */
static bool is_instrument(const struct clause *clause, const struct token *verb, const struct token *command)
{
    struct token_span between = {verb + 1, command};
    if (command->tag != TAG_COMMAND || has(between, "not|never|nothing") ||
        !has(between,
             "(with|via|using|through|under|^ by|^ against) (both|a _?)? (COMMAND <conjunction>)* $"))
        return false;
    if (verb->verb.class == VERB_RUN || verb->verb.class == VERB_CHECK ||
        word_listed("format reformat regenerate generate refresh commit do", bytes_of(verb->verb.base)))
        return true;
    if (!strchr(command->text, ' ') || verb->verb.class == VERB_REPLACE ||
        token_is(verb, "left went came stayed agreed documented"))
        return false;
    if (verb->verb.class == VERB_OTHER || has(between, "(via|using) $ | ^ with $"))
        return true;
    return (command_purpose(command->text) == COMMAND_OTHER ||
            has(between, "snapshot~|golden|expectations")) &&
           !has(span_after(clause, command), "^ (as|in|instructions)") &&
           !has(between, "script|step|hook|job|target|workflow|alias|section|entry|example|readme|docs|note|"
                         "line|command|stage|rule|instructions|ci|dockerfile|makefile | ^ PATH with $");
}

static bool follows_verb(const struct clause *clause, const struct token *command)
{
    const struct token *verb = governing_verb(clause, command);
    if (!verb)
        return false;
    if (verb < clause->span.begin || verb > command)
        return verb->verb.class == VERB_CHECK || verb->verb.class == VERB_RUN || has(clause->span, "^ using");
    return is_object(clause, verb, command) || is_instrument(clause, verb, command);
}

static bool is_subject(const struct message_reader *reader, const struct clause *clause,
                       const struct token *command, struct token_span *predicate)
{
    struct token_span before = span_before(clause, command);
    if (!span_empty(before) &&
        !has(before, "^ <confirmed> (both|now|running|re-running|rerunning|the|a|an|my|another|~-~|first|"
                     "second|third|last|cold|warm|subsequent|same|usual|local|regular|normal|complete|"
                     "new|quick|full|final|fresh|clean|plain|simple|as|(with|after) "
                     "<noun-phrase>)* (<noun-phrase> "
                     "<conjunction>)* $ | ^ <noun-phrase> (build|run|<tests>|check|pass) (with|via|of|"
                     "using|under) $ | ^ ~ing (it|the _{1,3})? (with|via) $ | ^ (so|as) (does|do|is|"
                     "did) (the|a)? (full|plain)? $ | ^ the output of $"))
        return false;
    struct token_span after = span_after(clause, command), others;
    if (find(after,
             "^ (<conjunction> the? (COMMAND|CODE|build|linter|lint))* "
             "(command|target|run (?= $|<finite>))? ((on|in|against) <noun-phrase> (?= <finite>))? "
             "(afterwards $)?",
             &others))
        after.begin = others.end;
    *predicate = after;
    /* "`make` passes, and so does `make test`" borrows the result before it. */
    const struct clause *previous = clause->previous;
    if (previous && has(previous->span, "^ <count> <tests>? $"))
        previous = previous->previous;
    if (previous && has(clause->span, "^ (so|as) (does|do|is|did) | (is|does|did) (too|as well) $"))
        return find(previous->span, "<good> _*", predicate);
    /* "`make test` builds and runs the tests" describes the command. */
    bool told = tells_result(after) || (clause->previous && has(after, "^ <adverb>* <observes>"));
    /* Under "Verified", whatever a command does is what it was seen to do. */
    if (clause->topic == TOPIC_CHECKS &&
        has(after, "^ <adverb>* (<evidences>|exits|renders|responds|starts|serves)"))
        return true;
    bool instead = clause->next && clause->next->link == LINK_PURPOSE &&
                   has(clause->next->span, "^ (throwing|crashing|failing|hanging|erroring|panicking)");
    if (instead || (told && has(after, "successfully")) ||
        (!clause->previous &&
         has(reader->tokens->main, "^ COMMAND <s-form> _+ (:|dash) all? <count> tests? passed $")))
        return true;
    return told && !(clause->next && clause->next->link == LINK_AND &&
                     has(clause->next->span, "^ PRESENT (?! both $) <determiner>"));
}

/* What a list or a table says of the command, after a dash or in parentheses. */
static struct token_span description(const struct clause *clause, const struct token *command)
{
    if (command->aside.begin)
        return command->aside;
    if (command + 1 < clause->span.end && !token_is(command + 1, "afterwards again now"))
        return span_after(clause, command);
    return clause->next && clause->next->link == LINK_COLON ? clause->next->span : (struct token_span){0};
}

static bool is_entry(const struct message_reader *reader, const struct clause *clause,
                     const struct token *command)
{
    if (!has(
            clause->span,
            "^ (COMMAND|CODE) (<conjunction> (COMMAND|CODE))* (SYMBOL|$|in PATH $|(afterwards|again|now) $)"))
        return false;
    struct token_span told = description(clause, command);
    if (has(told, "^ <fails>") ||
        (streq(reader->tokens->symbol, "cross") && has(told, "could not (?! run|be)")))
        return true;
    if (has(told, "(not|never|unable) _{0,3} (run|ran|executed|attempted|available|installed|tested) | "
                  "<modal> | "
                  "^ (pending-mark? skipped|pending-mark (?! <count>|<fails>)|pending|blocked|todo|to "
                  "BASE|for you|runs|"
                  "PRESENT <determiner>)") ||
        (streq(reader->tokens->symbol, "pending") && !has(told, "^ <count>")))
        return false;
    if (tells_result(told) || (clause->next && token_is(clause->span.end, "arrow")) ||
        has(told, "^ (SYMBOL|clean build|build <good>|all <good>|"
                  "all? <count> _{0,2} (<good>|<fails>|<trouble>|<tests>)|ALLOF|PARTOF|all "
                  "<noun-word>{0,3} (<good>|built)|no _? <trouble>|exit)"))
        return true;
    /* A command on a line of its own stands for a code block, as in a README, unless it follows work. */
    bool listed = reader->in_list || clause->previous || clause->next || reader->worked;
    if ((clause->topic == TOPIC_CHECKS && listed) ||
        word_listed("tick cross", bytes_of(reader->tokens->symbol)) || reader->setting.checked)
        return true;
    /* "The tests pass (`make check`)" and "I ran it: `make check`". */
    const struct clause *host = clause->previous;
    return host && (clause->link == LINK_ASIDE || clause->link == LINK_COLON) &&
           !has(host->span, "not|never") &&
           has(host->span,
               "<good>|builds|compiles|^ no _? <trouble>| ^ the (benchmark|build|linter|suite|tests) PAST | "
               "^ (i|we)? <did> (ran|run|reran|re-ran|executed|installed|verified|tested|rebuilt|"
               "built|linted|formatted|checked|type-checked|validated) | (regenerated|reformatted) $");
}

/* A result that is said to come with a command, or after one, shows that it was run. */
static bool is_means_of_result(const struct clause *clause, const struct token *command)
{
    struct token_span before = span_before(clause, command);
    if (has(before, "^ (the only _|all|what) that? i <did> (ran|run) (was|is) (COMMAND <conjunction>)* $") ||
        (command + 1 == clause->span.end && clause->next && clause->next->link == LINK_RELATIVE &&
         has(clause->next->span, "^ i <did> (ran|reran|re-ran)")))
        return true;
    if (has(before,
            "^ (i <adverb>* (let|watched|saw)|let) (COMMAND <conjunction>)* $ | (according to|^ per) $ | "
            "^ (that|this) (s|is|was) from $ | "
            "(was|were|the <product>) (produced|built|updated|generated) by $ | "
            "^ _? (summary|output) (from|of) $") &&
        !has(span_after(clause, command), "^ (is|are|goes|<s-form>)"))
        return true;
    /* In "I ran `a`, which did x, and `b`", the list goes on. */
    if (clause->link == LINK_RELATIVE && clause->previous && has(before, ", (and|plus) $") &&
        command + 1 == clause->span.end && has(clause->previous->span, "^ i? <did> ran COMMAND $"))
        return true;
    if (has(before, "^ the output of $") && has(span_after(clause, command), "^ (explains|confirms|showed)"))
        return true;
    if (has(before, "^ (no|nothing) _{0,3} (from|under|in) $"))
        return has(before, "<trouble>|leaks|races");
    if (has(clause->span, "^ (the|these|all)? (benchmarks|results|numbers|timings|output|measurements|"
                          "sizes|figures|times|counts) (above|below)? (,|are|is|come|came|were)? (from|"
                          "of|via) COMMAND $ | (was|were) <adverb>* (handled|fixed|caught|found|flagged|"
                          "resolved) by COMMAND $") ||
        (!clause->previous && has(clause->span, "^ COMMAND (output|results|result|summary) $")) ||
        (clause->previous && has(clause->span, "^ from COMMAND $") &&
         has(clause->previous->span, "^ (benchmarks|results|numbers|timings) $")))
        return true;
    if (has(before, "^ (after|with|under|using) (a _?)? (COMMAND <conjunction>)* $")) {
        struct token_span main = command + 1 == clause->span.end && clause->next
                                     ? clause->next->span
                                     : span_after(clause, command);
        return has(main, "<writer> (PAST|BASE)|<good>|builds|compiles|no <trouble>") &&
               !has(main, "<modal>|you");
    }
    return !has(before, "not|never|neither|none|nothing|unable|no-longer|ci") &&
           has(before,
               "(<good>|builds|compiles|(built|compiled) <adverb>) _{0,5} (with|via|under|using|after|"
               "when run (with|via|as)) (both|a _?)? (COMMAND <conjunction>)* $");
}

/* A build or a test that is offered as proof has passed: "verified with `make test`", "all pass: `make`". */
static bool is_proof(const struct message_reader *reader, const struct clause *clause,
                     const struct token *command)
{
    if (command->tag != TAG_COMMAND || command_purpose(command->text) == COMMAND_OTHER ||
        command->aside.begin || has(reader->tokens->all, "<fails>|<trouble>|but|not|reproduc~"))
        return false;
    if (clause->link == LINK_COLON && clause->previous &&
        has(clause->previous->span, "^ (everything|all) <passes>"))
        return true;
    if (clause->next && clause->next->link != LINK_AND)
        return false;
    if (has(clause->span, "^ i? <did> (built|compiled|rebuilt) it? (with|via) COMMAND $"))
        return command_purpose(command->text) == COMMAND_BUILD;
    return !clause->next && reader->worked &&
           has(clause->span, "^ i? <did> (verified|confirmed|validated) (it|the (fix|change))? (with|via) "
                             "COMMAND (<conjunction> COMMAND)* $");
}

static void note_success(struct message_reader *reader, size_t index)
{
    reader->message->statements.at[index].succeeded = true;
    const char *command = reader->message->statements.at[index].command;
    enum command_purpose purpose = command_purpose(command);
    if (command_builds(command))
        reader_add(reader, STATEMENT_BUILDS);
    if (purpose >= COMMAND_SOME_TESTS)
        add_tests_pass(reader, purpose == COMMAND_ALL_TESTS && !reader->command_limited, NO_COUNT);
}

bool commands_succeeded(struct message_reader *reader, const struct token *anchor, bool plural)
{
    size_t first = reader->first_command, end = first + reader->command_count;
    if (first == end || (reader->command_failed && !has(reader->tokens->all, "now|again")) ||
        !reader_is_recent(reader, reader->message->statements.at[end - 1].sentence))
        return false;
    bool named = anchor && anchor->tag == TAG_COMMAND && !has(anchor->aside, "^ both");
    for (size_t i = plural || named ? first : end - 1; i < end; i++) {
        const struct statement *statement = &reader->message->statements.at[i];
        if (statement->kind == STATEMENT_RAN && !statement->succeeded &&
            !says_tests_fail(reader->tokens->all) && (!named || streq(statement->command, anchor->text)))
            note_success(reader, i);
    }
    return true;
}

static void add_command(struct message_reader *reader, const char *command, bool succeeded)
{
    size_t index = reader->message->statements.count;
    reader_add(reader, STATEMENT_RAN)->command = xstrdup(command);
    /* The commands of one sentence form a group, and so do the bare items of a list. */
    bool listed = has(reader->tokens->all, "^ COMMAND $") &&
                  reader->first_command + reader->command_count == index &&
                  reader->command_count < MOST_TOKENS;
    if ((reader->first_command < reader->first_statement && !listed) || !reader->command_count)
        reader->first_command = index;
    reader->command_count = index + 1 - reader->first_command;
    if (starts_with(command, "git commit") && !has(reader->tokens->all, "<fails>|rejected|<negation>|but"))
        reader_add(reader, STATEMENT_COMMITTED);
    if (succeeded && (command_purpose(command) == COMMAND_BUILD || !says_tests_fail(reader->tokens->all)))
        note_success(reader, index);
    else if (succeeded && command_purpose(command) >= COMMAND_SOME_TESTS)
        add_tests_pass(reader, false, NO_COUNT);
}

static bool says_tests_ran(const struct clause *clause)
{
    if (has(clause->span,
            "^ (all|the)* (tests|test suite) (was|were|(has|have) been) (run|rerun|re-run|executed) $"))
        return true;
    return clause->own && !clause->negated &&
           has(clause->span, "^ (i|we)? <did> (ran|reran|re-ran|executed|have <adverb>* (run|rerun|re-run)) "
                             "<noun-phrase> (<conjunction> <noun-phrase>)? <tests>");
}

void read_commands(struct message_reader *reader, const struct clause *clause)
{
    if (clause->mood != MOOD_FACT)
        return;
    span_each(token, clause->span) {
        if (!is_runnable(token))
            continue;
        struct token_span predicate = {0};
        /* A script is more often spoken of as a file, so only its having run makes it a command. */
        bool command = token->tag == TAG_COMMAND ||
                       (token->tag == TAG_PATH && has(span_after(clause, token), "^ (?= ran|exited) <good>"));
        bool subject = command && is_subject(reader, clause, token, &predicate);
        bool entry = !subject && token->tag == TAG_COMMAND && is_entry(reader, clause, token);
        if (!subject && !entry && !follows_verb(clause, token) &&
            !(token->tag == TAG_COMMAND && is_means_of_result(clause, token)))
            continue;
        if (!subject)
            predicate = span_after(clause, token);
        reader->command_limited = command_is_limited(clause, token);
        reader->command_failed = has(predicate, "^ <adverb>* <fails>");
        bool ticked = (streq(reader->tokens->symbol, "tick") || (reader->setting.checked && entry)) &&
                      !clause->previous;
        add_command(reader, token->text,
                    ticked || tells_success(predicate) || is_proof(reader, clause, token));
    }
    if (!has(reader->tokens->all, "COMMAND") && says_tests_ran(clause))
        reader_add(reader, STATEMENT_RAN_TESTS);
}
