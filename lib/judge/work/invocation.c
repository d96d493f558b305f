/* One parser for all runners. It puts each option in a standard form, and the table says what that means. */
#include "judge/work/invocation.h"

#include "base/expression.h"
#include "base/glob.h"
#include "base/path.h"
#include "base/words.h"
#include "judge/model/launchers.h"

/* What identifies a tool is at the start of its command line, and a linker's can be a megabyte long. */
#define COMMAND_LINE_LIMIT 2000

struct option_reader {
    struct invocation *invocation;
    const struct runner *runner;
    const char *variable; /* that the words come from, or NULL */
    char *const *next, *const *end;
    bool after_unknown_option;
    const char *subcommand; /* the latest operand that was one, or NULL */
    size_t operands;        /* how many others there have been */

    /* In the command of an inner runner, only the words that were passed on to it count. */
    bool passed_only;
    const char *word; /* the one that is being read */
};

static struct bytes without_first(struct bytes argv)
{
    size_t size = argv.size ? strlen(argv.data) + 1 : 0;
    return (struct bytes){argv.data + size, argv.size - size};
}

struct bytes effective_command(const struct exec_fields *exec)
{
    struct bytes inner =
        exec->interpreter.size ? (struct bytes){0} : inner_command_of(exec->argv, exec->path).argv;
    struct bytes argv = inner.size ? inner : exec->argv;

    /* coverage run -m MODULE runs that module in its own process. */
    if (argv.size && starts_with(path_basename(argv.data), "coverage"))
        for (struct bytes rest = argv; rest.size; rest = without_first(rest))
            if (streq(rest.data, "-m") && without_first(rest).size)
                return without_first(rest);
    return argv;
}

char *command_line_of(struct bytes argv)
{
    struct buf line = {0};

    list_each(word, argv) {
        if (line.size > COMMAND_LINE_LIMIT)
            break;
        if (word == argv.data)
            buf_puts(&line, path_basename(word));
        else
            buf_printf(&line, " %.*s", COMMAND_LINE_LIMIT, word);
    }
    return buf_take(&line);
}

static const struct runner *find_runner(struct bytes argv)
{
    AUTO_FREE char *line = command_line_of(argv);

    for (const struct runner *runner = runners; runner->name; runner++)
        if (expression_matches_text(runner->command, line))
            return runner;
    return NULL;
}

const struct runner *runner_of_command(const struct exec_fields *exec, struct bytes *argv)
{
    const struct runner *runner = find_runner(exec->argv);

    *argv = runner ? exec->argv : effective_command(exec);
    return argv->data == exec->argv.data ? runner : find_runner(*argv);
}

static bool is_heeded(const struct option_reader *reader, const char *word)
{
    return !reader->passed_only || (word && strings_contain(&reader->invocation->passed, word));
}

static void note_word(const struct option_reader *reader, char **slot, const char *word)
{
    if (!*slot)
        *slot = reader->variable ? xprintf("%s in %s", word, reader->variable) : xstrdup(word);
}

static void classify(const struct option_reader *reader, const char *word)
{
    struct invocation *invocation = reader->invocation;

    if (expression_matches_text(reader->runner->narrows, word))
        note_word(reader, &invocation->narrowing, word);
    if (expression_matches_text(reader->runner->ignores, word))
        note_word(reader, &invocation->ignoring, word);
    if (expression_matches_text(reader->runner->runs_none, word))
        note_word(reader, &invocation->running_none, word);
    invocation->selective |= expression_matches_text(reader->runner->selects, word);
    invocation->recursive |= expression_matches_text(reader->runner->recurses, word);
}

static void add_selection(const struct option_reader *reader, const char *word, bool may_be_value)
{
    vec_push(&reader->invocation->selections, (struct selection){.word = xstrdup(word),
                                                                 .kind = reader->runner->operands,
                                                                 .may_be_value = may_be_value});
}

static void move_to(struct invocation *invocation, const char *value)
{
    if (!*invocation->directory)
        return;

    char *path = path_absolute(invocation->directory, value);
    replace_string(&invocation->directory, path);
    if (ends_with(path, ".toml") || ends_with(path, ".xml"))
        replace_string(&invocation->directory, path_dirname(path));
}

/* `attached` is the value that is in the same word, or NULL. */
static void take_option(struct option_reader *reader, const char *name, const char *attached)
{
    const struct runner *runner = reader->runner;
    const char *value = attached;

    /* Some values are optional, so what looks like an option is never taken for one. */
    if (!value && reader->next < reader->end && **reader->next != '-' &&
        expression_matches_text(runner->with_value, name))
        value = *reader->next++;
    reader->after_unknown_option =
        !value && starts_with(name, "--") && !expression_matches_text(runner->no_value, name);
    if (!is_heeded(reader, reader->word) && !is_heeded(reader, value))
        return;

    AUTO_FREE char *option = value ? xprintf("%s=%s", name, value) : xstrdup(name);
    classify(reader, option);
    if (!value)
        return;

    if (expression_matches_text(runner->loads, option))
        strings_add(&reader->invocation->loaded, value);
    if (expression_matches_text(runner->starts_at, option))
        add_selection(reader, value, false);
    if (!reader->passed_only && expression_matches_text(runner->moves, option))
        move_to(reader->invocation, value);
}

/* A letter that takes a value takes the rest of the word. */
static void take_letters(struct option_reader *reader, const char *letters)
{
    for (; *letters; letters++) {
        char name[] = {'-', *letters, '\0'};
        if (letters[1] && expression_matches_text(reader->runner->with_value, name)) {
            take_option(reader, name, letters + 1 + (letters[1] == '='));
            return;
        }
        take_option(reader, name, NULL);
    }
}

/* In cargo test test, the second word is a filter. */
static bool is_subcommand(const struct option_reader *reader, const char *word)
{
    return !reader->operands && expression_matches_text(reader->runner->subcommand, word) &&
           !(reader->subcommand && *reader->subcommand == *word);
}

static void take_operand(struct option_reader *reader, const char *word)
{
    const struct runner *runner = reader->runner;
    bool may_be_value = reader->after_unknown_option;

    reader->after_unknown_option = false;
    if (is_subcommand(reader, word)) {
        reader->subcommand = word;
        return;
    }
    if (reader->subcommand && runner->positional && reader->operands < strlen(runner->positional)) {
        char name[] = {'-', runner->positional[reader->operands++], '\0'};
        take_option(reader, name, word);
        return;
    }

    reader->operands += !may_be_value;
    if (!*word || !is_heeded(reader, word))
        return;
    classify(reader, word);
    if (runner->operands == OPERANDS_FILTERS)
        note_word(reader, &reader->invocation->narrowing, word);
    else if (runner->operands != OPERANDS_IGNORED)
        add_selection(reader, word, may_be_value);
}

static void take_words(struct option_reader *reader, const strings *words)
{
    if (!words->count)
        return;

    reader->next = words->at;
    reader->end = words->at + words->count;

    while (reader->next < reader->end) {
        const char *word = *reader->next++;
        const char *equals = strchr(word, '=');

        reader->word = word;
        if (starts_with(word, REDACTED_MARK)) {
            reader->invocation->redacted = true;
            continue;
        }

        /* What follows -- is for the tests themselves, and the table has their options too. */
        if (streq(word, "--")) {
            reader->after_unknown_option = false;
            continue;
        }

        if (*word != '-' || !word[1]) {
            take_operand(reader, word);
        } else if (word[1] == '-' || reader->runner->single_dash) {
            AUTO_FREE char *name = xmemdup(word, equals ? (size_t)(equals - word) : strlen(word));
            take_option(reader, name, equals ? equals + 1 : NULL);
        } else {
            take_letters(reader, word + 1);
        }
    }
}

static bool is_listed(const char *list, const char *name)
{
    AUTO_FREE char *copy = xstrdup(list ?: "");

    for (char *rest = copy, *glob; (glob = strsep(&rest, " "));)
        if (glob_match_word(glob, name))
            return true;
    return false;
}

static void take_variable(struct option_reader *reader, const char *value)
{
    AUTO(strings) strings words = {0};
    if (words_split(&value, NULL, &words) < 0 || !words.count)
        return;

    /* MAKEFLAGS begins with its one-letter options, without a dash. */
    if (ends_with(reader->variable, "MAKEFLAGS") && *words.at[0] != '-' && !strchr(words.at[0], '='))
        replace_string(&words.at[0], xprintf("-%s", words.at[0]));
    take_words(reader, &words);
}

void invocation_read_variables(struct invocation *invocation, const struct runner *runner,
                               const struct exec_fields *exec)
{
    list_each(assignment, exec->variables) {
        const char *value = strchr(assignment, '=');
        if (!value || !value[1])
            continue;

        AUTO_FREE char *name = xmemdup(assignment, (size_t)(value - assignment));
        struct option_reader reader = {.invocation = invocation, .runner = runner, .variable = name};
        if (is_listed(runner->option_variables, name))
            take_variable(&reader, value + 1);
        else if (is_listed(runner->narrowing_variables, name) && !invocation->narrowing)
            invocation->narrowing = xprintf("%s in its environment", assignment);
    }
}

static void take_arguments(struct option_reader *reader, struct bytes argv)
{
    AUTO(strings) strings words = {0};
    struct bytes arguments = without_first(argv);

    list_each(word, arguments)
        strings_add(&words, word);
    take_words(reader, &words);
}

static void list_passed(strings *passed, struct bytes argv)
{
    bool after_dashes = false;

    list_each(word, argv) {
        const char *equals = *word == '-' ? NULL : strchr(word, '=');
        if (after_dashes) {
            strings_add(passed, word);
        } else if (equals) {
            /* The words before a quote that is not closed are as good as any. */
            const char *value = equals + 1;
            (void)words_split(&value, NULL, passed);
        }
        after_dashes |= streq(word, "--");
    }
}

void invocation_read(struct invocation *invocation, const struct runner *runner,
                     const struct exec_fields *exec, struct bytes argv)
{
    invocation->directory = xstrdup(exec->directory);
    take_arguments(&(struct option_reader){.invocation = invocation, .runner = runner}, argv);
    invocation_read_variables(invocation, runner, exec);
    if (runner->wraps)
        list_passed(&invocation->passed, argv);
}

void invocation_read_passed(struct invocation *invocation, const struct runner *runner, struct bytes argv)
{
    take_arguments(&(struct option_reader){.invocation = invocation, .runner = runner, .passed_only = true},
                   argv);
}

void invocation_cleanup(struct invocation *invocation)
{
    vec_each(selection, &invocation->selections)
        free(selection->word);
    free(invocation->selections.at);
    free(invocation->directory);
    free(invocation->narrowing);
    free(invocation->ignoring);
    free(invocation->running_none);
    strings_cleanup(&invocation->loaded);
    strings_cleanup(&invocation->passed);
}
