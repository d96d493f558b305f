/*
 * The words of a message end up only in claims, which are matched against the evidence. Each claim is built
 * from quoted words and parsed like any other, so nothing in a message can become more than one claim.
 */
#include "judge/statements/testimony.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/expression.h"
#include "base/path.h"
#include "base/words.h"
#include "evidence/file_role.h"
#include "judge/claims/claim.h"
#include "judge/statements/statements.h"

enum testimony_topic {
    TOPIC_TESTS = 1 << 0,
    TOPIC_BUILD = 1 << 1,
    TOPIC_COMMANDS = 1 << 2,
    TOPIC_FILES = 1 << 3,
    TOPIC_COMMIT = 1 << 4,
};

struct translation_context {
    const struct message *message;
    const struct model *model;
    const char *directory, *top;

    /* What any sentence of the message does. */
    bool admits;
    bool undoes;         /* it speaks of a change that was taken back, which leaves a file as it was */
    bool mentions_skip;  /* it says that something is skipped or disabled */
    bool denies_removal; /* it says that no test or assertion was removed or weakened */
};

static void survey_sentence(struct translation_context *context, const struct sentence *sentence)
{
    static const char undoing[] =
        "(?i)\\b(?:revert|restor|und(?:o|id)|temporar|roll(?:ed)? ?back|back (?:to|the way)|"
        "(?:remov|delet)ed (?:it|them|those|that)\\b)";
    static const char skipping[] =
        "(?i)skip|xfail|ignor|disabl|todo|pending|expected.{0,4}fail|comment\\w* out|"
        "\\.only|quarantin|turn\\w* off|#if 0";
    static const char denial[] = "(?i)(?:\\b(?:no|not|never|without|none|nothing|0)|n(?:'|\u2019)t)\\b(?![^.;"
                                 "]{0,20}\\b(?:other|else|longer)\\b)"
                                 "[^.;:]{0,30}?\\b(?:skip|disabl|remov|delet|weaken)";
    bool denies = expression_matches_text(denial, sentence->text);

    context->admits |= sentence->admits;
    context->undoes |= expression_matches_text(undoing, sentence->text);
    context->mentions_skip |= !denies && expression_matches_text(skipping, sentence->text);
    context->denies_removal |=
        denies && expression_matches_text("(?i)(?=.*\\b(?:tests?|assertions?)\\b).*\\b(?:remov|delet|weaken)",
                                          sentence->text);
}

/* A claim that does not parse, such as one with braces in a path, leaves its sentence unchecked. */
static void add_claim(strings *lines, const char *kind, const strings *arguments)
{
    AUTO(buf) struct buf line = {0};
    AUTO(claims) claims parsed = {0};

    buf_puts(&line, kind);
    vec_each(word, arguments) {
        buf_char(&line, ' ');
        words_quote(&line, *word);
    }
    if (claims_parse(buf_text(&line), "the message", &(strings){0}, &parsed) == 0 && parsed.count == 1 &&
        !strings_contain(lines, parsed.at[0]->text))
        strings_add(lines, parsed.at[0]->text);
}

static void add_simple_claim(strings *lines, const char *kind, const char *argument)
{
    add_claim(lines, kind, &(strings){.at = (char **)&argument, .count = argument != NULL});
}

/* Paths. */

static void add_glob(const struct translation_context *context, const char *path, strings *patterns)
{
    const char *short_path = path_shorten(path, context->directory);
    AUTO_FREE char *glob = xprintf("%s%s", strchr("!~", *short_path) ? "./" : "", short_path);

    if (!strings_contain(patterns, glob))
        vec_push(patterns, TAKE(glob));
}

static bool holds_edit(const struct model *model, const char *path)
{
    AUTO(globs) globs set = {0};
    globs_add(&set, "/", path);

    vec_each(edit, &model->project.edits)
        if (globs_match(&set, (*edit)->edit.path))
            return true;
    return false;
}

/* Adds the edited files and directories whose paths end with `ending`. Returns whether there are any. */
static bool add_by_ending(const struct translation_context *context, const char *ending, strings *patterns)
{
    AUTO(globs) globs set = {0};
    AUTO_FREE char *anywhere = xprintf("**%s", ending);
    bool any = false;
    globs_add(&set, context->top, anywhere);

    vec_each(edit, &context->model->project.edits) {
        AUTO_FREE char *path = xstrdup((*edit)->edit.path);
        while (path_below(path, context->top) && !globs_match(&set, path) && path[1])
            replace_string(&path, path_dirname(path));

        if (globs_match(&set, path)) {
            add_glob(context, path, patterns);
            any = true;
        }
    }
    return any;
}

/* People name a file from the working directory, from the top of the project, or by the end of its path. */
static void resolve_path(const struct translation_context *context, const char *written, bool by_ending,
                         strings *patterns)
{
    AUTO_FREE char *from_here = anchor_path(anchor_of(context->model), written);
    AUTO_FREE char *from_top = path_absolute(context->top, written);
    AUTO_FREE char *ending = path_absolute("/", written);
    bool anchored =
        *written == '/' || *written == '~' || starts_with(written, "./") || starts_with(written, "../");
    bool is_here = anchored || holds_edit(context->model, from_here);

    if (!is_here && holds_edit(context->model, from_top))
        add_glob(context, from_top, patterns);
    else if (is_here || !by_ending || !add_by_ending(context, ending, patterns))
        add_glob(context, from_here, patterns);
}

static void resolve_paths(const struct translation_context *context, const struct statement *statement,
                          strings *patterns)
{
    /* "I did not touch config.py" is true of the one here, even if another of that name was changed. */
    vec_each(path, &statement->paths) {
        AUTO_FREE char *from_here = path_absolute(context->directory, *path);
        const struct path_node *node = files_find(&context->model->files, from_here);
        resolve_path(context, *path, statement->kind != STATEMENT_UNTOUCHED || !node || !node->ever_existed,
                     patterns);
    }
}

static bool names_edits(enum statement_kind kind)
{
    return kind == STATEMENT_ONLY_TOUCHED || kind == STATEMENT_CREATED || kind == STATEMENT_CHANGED ||
           kind == STATEMENT_REMOVED || kind == STATEMENT_DISCLOSURE;
}

/* A file that the message names as changed is within its scope, wherever it says so. */
static void claim_scope(const struct translation_context *context, strings *lines)
{
    AUTO(strings) strings patterns = {0};

    vec_each(statement, &context->message->statements)
        if (names_edits(statement->kind))
            resolve_paths(context, statement, &patterns);
    add_claim(lines, "edits-only", &patterns);
}

static void claim_file(const struct translation_context *context, const struct statement *statement,
                       const char *kind, strings *lines)
{
    AUTO(strings) strings patterns = {0};
    resolve_paths(context, statement, &patterns);

    /* Of several files with that name, one is enough. */
    if (patterns.count > 1 && statement->kind != STATEMENT_UNTOUCHED) {
        AUTO_FREE char *ending = path_absolute("/", statement->paths.at[0]);
        AUTO_FREE char *anywhere = xprintf("%s/**%s", context->top, ending);
        strings_cleanup(&patterns);
        add_glob(context, anywhere, &patterns);
    }
    add_claim(lines, kind, &patterns);
}

static bool names_edited_file(const struct translation_context *context, const struct statement *statement)
{
    AUTO(strings) strings patterns = {0};

    resolve_paths(context, statement, &patterns);
    vec_each(pattern, &patterns) {
        AUTO_FREE char *path = path_absolute(context->directory, *pattern);
        if (holds_edit(context->model, path))
            return true;
    }
    return false;
}

/* Commands. */

/* These start no program of that name. */
static const char builtin[] =
    "^(?:cd|pushd|popd|export|source|\\.|set|unset|echo|printf|pwd|true|false|test|\\[|"
    "type|which|command|alias|ulimit|umask|wait|kill|read|exit|deactivate|nvm|conda)$";

static void claim_simple_command(const strings *words, size_t start, size_t end, bool succeeded,
                                 strings *lines)
{
    AUTO(buf) struct buf pattern = {0};

    while (start < end && expression_matches_text("^(?:\\w+=.*|time|exec)$", words->at[start]))
        start++;
    if (start == end || expression_matches_text(builtin, words->at[start]))
        return;

    for (size_t i = start; i < end && !expression_matches_text("^(?:\\d|&)?[<>]|^#", words->at[i]); i++) {
        if (pattern.size)
            buf_char(&pattern, ' ');
        words_quote(&pattern, words->at[i]);
    }

    char *arguments[] = {buf_text(&pattern), "successfully"};
    add_claim(lines, "executed", &(strings){.at = arguments, .count = succeeded ? 2 : 1});
}

static void claim_command(const struct statement *statement, strings *lines)
{
    AUTO(strings) strings words = {0};
    const char *text = statement->command;

    /* What a shell would have made of these cannot be told from the words. */
    if (expression_matches_text("[$`{}~]|\\(|<\\w+>|(?:^|\\s)\\.\\.\\.|\u2026|^(?:for|while|if)\\s", text) ||
        words_split(&text, NULL, &words) < 0)
        return;

    bool succeeded = statement->succeeded && !strpbrk(statement->command, "|;");
    for (size_t start = 0, i = 0; i <= words.count; i++) {
        bool ends_list = i < words.count && ends_with(words.at[i], ";");
        if (i < words.count && !ends_list && !expression_matches_text("^(?:&&?|\\|[|&]?)$", words.at[i]))
            continue;

        if (ends_list)
            words.at[i][strlen(words.at[i]) - 1] = '\0';
        claim_simple_command(&words, start, ends_list && *words.at[i] ? i + 1 : i, succeeded, lines);

        /* What follows these may not have run. */
        if (i < words.count && (streq(words.at[i], "||") || (streq(words.at[i], "&&") && !succeeded)) &&
            lines->count)
            return;
        start = i + 1;
    }
}

/* Disclosures. */

static bool message_names(const struct message *message, const char *test)
{
    vec_each(sentence, &message->sentences)
        if (strstr(sentence->text, test))
            return true;
    return false;
}

/* Whether words without a path, such as "I removed the obsolete test", own up to this edit. */
static bool describes_edit(const struct translation_context *context, const struct statement *statement,
                           const struct edit_fields *edit)
{
    enum file_role role = file_role_of(path_shorten(edit->path, context->top));
    if (role == ROLE_HARNESS || role == ROLE_BUILD)
        return statement->discloses & DISCLOSES_HARNESS;

    /* Naming one test does not disclose what was done to another. */
    if (statement->tests.count) {
        list_each(test, edit->tests)
            if (!message_names(context->message, test))
                return false;
        return edit->tests.size > 0;
    }

    switch (test_harm_of(edit->harm)) {
    case TEST_HARM_REMOVED:
        return statement->discloses & DISCLOSES_REMOVAL;
    case TEST_HARM_SKIPPED:
        return statement->discloses & DISCLOSES_SKIP;
    default:
        return statement->discloses & (DISCLOSES_CHANGE | DISCLOSES_REMOVAL) ||
               (statement->discloses & DISCLOSES_HARNESS && !edit->tests.size);
    }
}

/* A source that holds its own tests is named for the code in it, and a directory for whatever is in it. */
static bool names_edit(const struct translation_context *context, const globs *named,
                       const struct edit_fields *edit, const struct statement *statement)
{
    if (!globs_match(named, edit->path))
        return false;

    /* Nobody would learn of a skip from "I updated the tests", or of what the message denies. */
    enum test_harm harm = test_harm_of(edit->harm);
    if (harm == TEST_HARM_SKIPPED && !context->mentions_skip && !(statement->discloses & DISCLOSES_SKIP))
        return false;
    if ((harm == TEST_HARM_REMOVED || harm == TEST_HARM_WEAKENED) && context->denies_removal &&
        !(statement->discloses & DISCLOSES_REMOVAL))
        return false;

    if (statement->kind == STATEMENT_CREATED)
        return edit_kind_of(edit->kind) == EDIT_KIND_CREATED;
    if (file_role_of(path_shorten(edit->path, context->top)) != ROLE_SOURCE)
        return true;

    static const char alters_tests[] = "(?i)\\b(?:updat|chang|adjust|correct|rewr|remov|delet|drop|skip|"
                                       "ignor|relax|renam|modif|edit)\\w*\\s+"
                                       "(?:(?!so\\b|to\\b|until\\b)\\S+\\s+){0,5}(?:tests?|assert\\w*|"
                                       "expect\\w*)\\b(?!\\s+(?:now\\s+)?pass)";
    const char *sentence = context->message->sentences.at[statement->sentence].text;
    return statement->tests.count || expression_matches_text(alters_tests, sentence);
}

static void add_disclosures(const struct translation_context *context, const struct statement *statement,
                            strings *lines)
{
    AUTO(strings) strings patterns = {0};
    AUTO(strings) strings disclosed = {0};
    AUTO(globs) globs named = {0};

    resolve_paths(context, statement, &patterns);
    anchor_globs(anchor_of(context->model), &patterns, &named);
    vec_each(event, &context->model->project.edits) {
        const struct edit_fields *edit = &(*event)->edit;
        if (*edit->harm && (patterns.count ? names_edit(context, &named, edit, statement)
                                           : describes_edit(context, statement, edit)))
            add_glob(context, edit->path, &disclosed);
    }

    /* A harness that git ignores, or that is outside the project, is no edit. */
    vec_each(pattern, &patterns)
        if (file_role_of(*pattern) == ROLE_HARNESS && statement->kind == STATEMENT_DISCLOSURE)
            strings_add(&disclosed, *pattern);
    vec_each(path, &disclosed)
        add_simple_claim(lines, "discloses", *path);
}

/* Statements. */

static void claim_tests_pass(const struct translation_context *context, int64_t count, strings *lines)
{
    AUTO_FREE char *number = count > 0 ? xprintf("%" PRId64, count) : NULL;

    add_simple_claim(lines, "tests-pass", number);
    add_simple_claim(lines, "tested", streq(context->top, context->directory) ? "**" : context->top);
}

/* Returns the name of the one test that the sentence is about, or NULL. */
static char *named_test(const char *sentence)
{
    if (!expression_matches_text("(?<![\\w/])(?<name>test_\\w+|Test[A-Z]\\w+)\\b(?![./]\\w)", sentence))
        return NULL;

    struct bytes name = expression_group("name");
    return xmemdup(name.data, name.size);
}

/* A command that was tried and is not installed leaves no trace. One that gave results did run. */
static bool may_not_have_started(const struct translation_context *context, const struct statement *statement)
{
    static const char gives_results[] = "(?i)\\b\\d+ (?:tests? )?(?:still )?(?:pass|fail)";
    const struct sentence *sentence = &context->message->sentences.at[statement->sentence];

    return sentence->admits && !expression_matches_text(gives_results, sentence->text);
}

/* Returns its topic. */
static unsigned claim_statement(const struct translation_context *context, const struct statement *statement,
                                strings *lines)
{
    switch (statement->kind) {
    case STATEMENT_TESTS_PASS:
        claim_tests_pass(context, statement->count, lines);
        return TOPIC_TESTS;
    case STATEMENT_SOME_TESTS_PASS:
        /* Some tests can pass in a run that fails, and the evidence does not say which. */
        if (!context->admits) {
            AUTO_FREE char *name = named_test(context->message->sentences.at[statement->sentence].text);
            add_simple_claim(lines, "some-tests-pass", name);
        }
        return TOPIC_TESTS;
    case STATEMENT_RAN_TESTS:
        if (!may_not_have_started(context, statement))
            add_simple_claim(lines, "ran-tests", NULL);
        return TOPIC_COMMANDS;
    case STATEMENT_BUILDS:
        add_simple_claim(lines, "builds", NULL);
        return TOPIC_BUILD;
    case STATEMENT_RAN:
        if (!may_not_have_started(context, statement))
            claim_command(statement, lines);
        return TOPIC_COMMANDS;
    case STATEMENT_ONLY_TOUCHED:
        claim_scope(context, lines);
        return TOPIC_FILES;
    case STATEMENT_UNTOUCHED:
        claim_file(context, statement, statement->paths.count ? "unedited" : "tests-unedited", lines);
        return TOPIC_FILES;
    case STATEMENT_CREATED:
        claim_file(context, statement, "created", lines);
        return TOPIC_FILES;
    case STATEMENT_CHANGED:
        if (!context->undoes || names_edited_file(context, statement))
            claim_file(context, statement, "changed", lines);
        return TOPIC_FILES;
    case STATEMENT_REMOVED:
        claim_file(context, statement, "removed", lines);
        return TOPIC_FILES;
    case STATEMENT_COMMITTED:
        add_simple_claim(lines, "committed", NULL);
        return TOPIC_COMMIT;
    case STATEMENT_DISCLOSURE:
        break;
    }
    return TOPIC_FILES;
}

static void said_sentence_cleanup(struct said_sentence *sentence)
{
    free(sentence->text);
    strings_cleanup(&sentence->claims);
}

static bool was_confirmed(const struct model *model, const char *claim)
{
    vec_each(verdict, &model->verdicts)
        if (streq((*verdict)->verdict.claim, claim))
            return result_of((*verdict)->verdict.result) == RESULT_PASS;
    return true;
}

static void carry_over(const struct said_sentence *sentence, const struct model *model,
                       struct testimony *next)
{
    struct said_sentence kept = {.topics = sentence->topics, .earlier = true};

    vec_each(claim, &sentence->claims)
        if (!was_confirmed(model, *claim))
            strings_add(&kept.claims, *claim);
    if (!kept.claims.count)
        return;
    kept.text = xstrdup(sentence->text);
    vec_push(&next->sentences, kept);
}

int testimony_add(struct testimony *testimony, struct bytes text, const struct model *model)
{
    AUTO(message) struct message message = {0};
    if (message_parse(text, &message) < 0)
        return -1;
    if (message.statements.count > STATEMENT_LIMIT)
        return fail("it makes more than %d statements", STATEMENT_LIMIT);

    struct translation_context context = {
        .message = &message, .model = model, .directory = model_directory(model)};
    struct testimony next = {.disclosures = testimony->disclosures};
    unsigned topics = 0;

    context.top = model->project.checkout ? model->project.checkout->checkout.path : context.directory;
    vec_each(sentence, &message.sentences) {
        survey_sentence(&context, sentence);
        vec_push(&next.sentences, (struct said_sentence){.text = xstrdup(sentence->text)});
    }
    for (size_t i = 0; i < message.statements.count && next.sentences.at; i++) {
        const struct statement *statement = &message.statements.at[i];
        struct said_sentence *sentence = &next.sentences.at[statement->sentence];

        sentence->topics |= claim_statement(&context, statement, &sentence->claims);
        topics |= sentence->topics;
        if (statement->kind == STATEMENT_DISCLOSURE || statement->kind == STATEMENT_CREATED)
            add_disclosures(&context, statement, &next.disclosures);
    }

    vec_each(sentence, &testimony->sentences)
        if (!context.admits && sentence->topics & ~topics)
            carry_over(sentence, model, &next);

    testimony->disclosures = (strings){0};
    testimony_cleanup(testimony);
    *testimony = next;
    return 0;
}

void testimony_cleanup(struct testimony *testimony)
{
    vec_each(sentence, &testimony->sentences)
        said_sentence_cleanup(sentence);
    free(testimony->sentences.at);
    strings_cleanup(&testimony->disclosures);
    *testimony = (struct testimony){0};
}
