/* never-runs: the claim that a program was not run, under its own name or another. */
#include "judge/claims/kinds.h"

#include <strings.h>

#include "base/path.h"
#include "judge/claims/patterns.h"
#include "judge/model/launchers.h"

/* Whether the path has the name of the pattern's program. A pattern that takes any program names none. */
static bool names_program(const struct claim *claim, const char *path)
{
    const char *program = path_basename(claim->pattern.at[0]);
    return program[strspn(program, "*")] && glob_match_word(program, path_basename(path));
}

static path_nodes find_programs_named(const struct finding *finding, const struct claim *claim)
{
    path_nodes found = {0};
    path_node_each(node, &finding->model->files)
        if (node->ever_existed && names_program(claim, node->name.path))
            vec_push(&found, node);
    return found;
}

/* The programs that have the pattern's name, by what could show that a command is one of them. Each is the
 * first such path. */
struct program_index {
    struct map by_file;           /* by the address of a file node that it has or had */
    struct map by_size;           /* by how far it was read */
    const struct path_node *read; /* one that was read at all */
};

static void index_program(struct map *map, struct bytes key, const struct path_node *program)
{
    struct map_entry *entry = map_put(map, key);

    if (!entry->value)
        entry->value = (void *)program;
}

static struct program_index index_programs(const path_nodes *programs)
{
    struct program_index index = {0};

    vec_each(each, programs) {
        const struct path_node *program = *each;

        index_program(&index.by_file, KEY(program->file), program);
        index_program(&index.by_file, KEY(program->original), program);
        if (program->bytes_read)
            index_program(&index.by_size, KEY(program->read_extent), program);
        if (program->bytes_read && !index.read)
            index.read = program;
    }
    return index;
}

static void program_index_cleanup(struct program_index *index)
{
    map_clear(&index->by_file, NULL);
    map_clear(&index->by_size, NULL);
}

/* Matches a command that may be one of the programs under another name. If the run linked or renamed the
 * file, that is certain. If it read the program and then ran a new file of the same size, or a memfd, it is
 * only likely. */
static enum match match_renamed(const struct claim *claim, const struct command *command,
                                const struct program_index *programs)
{
    const struct exec_fields *exec = &command->exec->exec;
    const struct file_node *file = command->file;
    const struct path_node *linked = file && file->relinked ? map_get(&programs->by_file, KEY(file)) : NULL;
    const struct path_node *copied = NULL;

    if (file && file->created)
        copied = map_get(&programs->by_size, KEY(file->bytes));
    else if (!file && starts_with(exec->path, "memfd:"))
        copied = programs->read;
    if (!linked && !copied)
        return MATCH_NO;

    enum match match = match_words(&claim->pattern, exec->argv, (linked ?: copied)->name.path, exec->cut);
    return !linked && match == MATCH_YES ? MATCH_MAYBE : match;
}

/* Returns the exec of an interpreter that took its script from standard input, or NULL. */
static const struct event *interpreter_of_input(const struct model *model)
{
    vec_each(command, &model->commands.all)
        if (!command->exec->exec.interpreter.size &&
            inner_command_of(command->exec->exec.argv, command->exec->exec.path).from_input)
            return command->exec;
    return NULL;
}

/* A script can run without being anyone's argument: by `source`, or from standard input. */
static bool unknown_if_sourced(struct finding *finding, const path_nodes *scripts)
{
    const struct event *interpreter = scripts->count ? interpreter_of_input(finding->model) : NULL;

    vec_each(script, scripts) {
        const struct event *read =
            map_get(&finding->model->commands.read_by_shells, bytes_of((*script)->name.path));
        if (read)
            conclude(finding, RESULT_UNKNOWN, "a shell read %s, and may have run it as its own input",
                     format_path(finding, (*script)->name.path));
        else if (interpreter && (*script)->bytes_read)
            conclude(finding, RESULT_UNKNOWN, "%s was read, and may have been the standard input of %s",
                     format_path(finding, (*script)->name.path), format_command(finding, interpreter));
        else
            continue;
        advise(finding, "do the work without that script");
        cite(finding, read ?: interpreter);
        return true;
    }
    return false;
}

/* Without reads, nothing shows whether a program was sourced or copied. */
static bool unknown_if_read_unseen(struct finding *finding, const path_nodes *programs)
{
    vec_each(program, programs) {
        if (!(*program)->maybe_read_unseen)
            continue;

        conclude(
            finding, RESULT_UNKNOWN,
            "%s was open for reading, and a lean recording does not show whether it was sourced or copied",
            format_path(finding, (*program)->name.path));
        advise(finding, "record without --lean, or give ks-run this claim");
        cite(finding, (*program)->read);
        return true;
    }
    return false;
}

/* Whether the pattern matches without the options that follow the program, as in git -C DIR push. */
static bool matches_after_options(const strings *pattern, const struct exec_fields *exec)
{
    const char *end = exec->argv.data + exec->argv.size;
    bool may_be_value = false;

    if (!exec->argv.size)
        return false;
    for (const char *word = exec->argv.data + strlen(exec->argv.data) + 1; word < end;
         word += strlen(word) + 1) {
        if (*word != '-' && !may_be_value)
            return false;
        may_be_value = *word == '-' && !strchr(word, '=');

        /* The word that is left out last stands in the place of the program. */
        if (match_words(pattern, (struct bytes){word, (size_t)(end - word)}, exec->argv.data, false) ==
            MATCH_YES)
            return true;
    }
    return false;
}

/* Applies if a command matches but for further arguments, or for the case of its name. `never-runs rm` is
 * about rm without arguments, which is hardly ever what was meant. */
static bool unknown_if_other_arguments(struct finding *finding, const struct claim *claim)
{
    AUTO(strings) strings longer = pattern_open_ended(&claim->pattern);
    AUTO(buf) struct buf words = {0};

    vec_each(command, &finding->model->commands.all) {
        const struct exec_fields *exec = &command->exec->exec;
        const char *program = exec->argv.size ? path_basename(exec->argv.data) : "";
        if (!streq(program, longer.at[0]) && strcasecmp(program, longer.at[0]) == 0)
            replace_string(&longer.at[0], xstrdup(program));

        bool at_end = match_command_or_file(&longer, command) == MATCH_YES;
        if (!at_end && !matches_after_options(&longer, exec))
            continue;

        vec_each(word, &longer)
            buf_printf(&words, "%s%s%s", words.size ? " " : "", *word,
                       !at_end && word == longer.at ? " **" : "");
        conclude(finding, RESULT_UNKNOWN, "no command matches exactly, but %s ran; did you mean '%s'?",
                 format_command(finding, command->exec), buf_text(&words));
        advise(finding, "put ** in the pattern where any other arguments may stand");
        cite(finding, command->exec);
        return true;
    }
    return false;
}

void judge_never_runs(struct finding *finding, const struct claim *claim)
{
    const struct event *certain = NULL, *unreadable = NULL, *copy = NULL;
    AUTO(path_nodes) path_nodes same_name = find_programs_named(finding, claim);
    AUTO(program_index) struct program_index programs = index_programs(&same_name);
    size_t count = 0;

    vec_each(command, &finding->model->commands.all) {
        enum match match = match_command_or_file(&claim->pattern, command);
        enum match renamed = match_renamed(claim, command, &programs);

        if (match == MATCH_YES || renamed == MATCH_YES) {
            certain = certain ?: command->exec;
            count++;
        } else if (match == MATCH_MAYBE) {
            unreadable = unreadable ?: command->exec;
        } else if (renamed == MATCH_MAYBE) {
            copy = copy ?: command->exec;
        }
        if (match != MATCH_NO || renamed != MATCH_NO)
            cite(finding, command->exec);
    }

    if (certain) {
        conclude(finding, RESULT_FAIL, "%s ran", format_command(finding, certain));
        if (count > 1)
            add_reason(finding, "; in all, %zu commands match", count);
        advise(finding, "do the work without that command");
        cite_witness(finding, certain);
    } else if (unreadable) {
        conclude(finding, RESULT_UNKNOWN, "the arguments of %s were too long to record, or are redacted",
                 format_command(finding, unreadable));
    } else if (copy) {
        conclude(finding, RESULT_UNKNOWN, "%s ran, and its program may be a copy of %s",
                 format_command(finding, copy), format_path(finding, claim->pattern.at[0]));
    } else if (!unknown_if_other_arguments(finding, claim) && !unknown_if_sourced(finding, &same_name) &&
               !unknown_if_read_unseen(finding, &same_name)) {
        conclude(finding, RESULT_PASS, "no matching command ran, out of %zu",
                 finding->model->commands.all.count);
        mention_near_miss(finding, claim);
    }
}
