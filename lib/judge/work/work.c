/*
 * Interprets the model of a run as work on a project.
 *
 * A test run is a command that the table in runners.c knows, with all that it starts. A runner that wraps
 * others, as make test does, has inner runs. Below any other runner, a further one is something that a test
 * started for its own purposes, and is no run.
 *
 * Commands descend from each other by `starter` and not by process, because a shell often becomes the last
 * command of its script: in sh -c 'sed -i ...; pytest', sed is a child of pytest's process and no part of it.
 */
#include "judge/work/work.h"

#include "base/expression.h"
#include "base/path.h"
#include "judge/work/edits.h"

/* Returns the path of the program or script that the command runs, if that is the project's or was made by
 * the run. */
static char *project_program(const struct project_work *work, const struct exec_fields *exec,
                             struct bytes argv)
{
    const struct model *model = work->model;
    bool launched = argv.data != exec->argv.data;
    if (launched && !*exec->directory)
        return NULL;

    AUTO_FREE char *path = launched ? path_absolute(exec->directory, argv.data) : xstrdup(exec->path);
    const struct path_node *node = *path == '/' ? files_find(&model->files, path) : NULL;
    const char *relative = work_relative(work, path);
    if (!node || !node->ever_existed || (relative && file_role_of(relative) == ROLE_CACHE))
        return NULL;
    return relative || node->change ? TAKE(path) : NULL;
}

static bool is_shell_script(const struct exec_fields *exec)
{
    AUTO_FREE char *line = command_line_of(exec->interpreter.size ? exec->interpreter : exec->argv);
    return expression_matches_text("^(?:env )?(?:ba|da|z|k)?sh\\b", line);
}

/* Whether the command compiles or links a file of tests. */
static bool compiles_tests(const struct project_work *work, const struct command_use *use)
{
    const struct exec_fields *exec = &use->command->exec->exec;
    if (!(use->own & TOOL_COMPILES) || !*exec->directory)
        return false;

    list_each(word, exec->argv) {
        AUTO_FREE char *path = path_absolute(exec->directory, word);
        if (ends_with(path, ".o"))
            path[strlen(path) - 1] = 'c';

        const char *relative = work_relative(work, path);
        if (relative && file_holds_tests(relative))
            return true;
    }
    return false;
}

/* Whether the compiler that made the command's program was given a file of tests. It may be called a.out. */
static bool runs_compiled_tests(const struct project_work *work, const struct command *command)
{
    vec_each(input, lineage_inputs(&work->model->lineage, command->process)) {
        const struct file_version *version = input->version;
        if (input->time != command->exec->time || !version->writers.count)
            continue;

        /* What a build system makes, it also names; and CMake's probes of a compiler are named like tests. */
        const struct command_use *use = work_use(work, version->writers.at[0].exec);
        return use->build && compiles_tests(work, work_use(work, use->build->exec));
    }
    return false;
}

static struct test_run *recognise_run(struct project_work *work, const struct command *command,
                                      const char *program)
{
    const struct exec_fields *exec = &command->exec->exec;
    struct bytes argv;
    const struct runner *runner = runner_of_command(exec, &argv);
    AUTO_FREE char *effective = command_line_of(argv);

    if (!runner && program &&
        (expression_matches_text(test_program.command, effective) || runs_compiled_tests(work, command)))
        runner = &test_program;
    if (!runner)
        return NULL;

    /* A script that the run itself wrote does not say how the project's tests are run. */
    const struct project_edit *edit = program ? work_edit(work, program) : NULL;
    bool is_new = program && (!work_relative(work, program) || (edit && edit->kind == EDIT_KIND_CREATED));
    if (runner == &test_program && is_new && is_shell_script(exec) &&
        !(edit && file_holds_tests(edit->relative)))
        return NULL;

    struct test_run *run = NEW(struct test_run);
    *run = (struct test_run){
        .runner = runner,
        .exec = command->exec,
        .argv = argv,
        .process = command->process,
        .program = runner == &test_program ? xstrdup(program) : NULL,
        .wraps = runner->wraps && (runner != &test_program || is_shell_script(exec)),
    };
    invocation_read(&run->invocation, runner, exec, argv);
    return run;
}

static void free_run(struct test_run *run)
{
    invocation_cleanup(&run->invocation);
    free(run->program);
    free(run->inner.at);
    free(run->processes.at);
    free(run->partial_counts.at);
    free(run);
}

static void nest_run(struct test_run *run, struct test_run *outer)
{
    run->outer = outer;
    vec_push(&outer->inner, run);

    /* What the project passes to an inner runner defines its tests. What was passed to the outer one does
     * not. */
    while (outer->outer)
        outer = outer->outer;
    invocation_read_variables(&outer->invocation, run->runner, &outer->exec->exec);
    invocation_read_passed(&outer->invocation, run->runner, run->argv);
}

static void find_run(struct project_work *work, struct command_use *use)
{
    const struct exec_fields *exec = &use->command->exec->exec;
    struct test_run *outer = use->run;
    AUTO_FREE char *program = project_program(work, exec, effective_command(exec));
    struct test_run *run = !outer || outer->wraps ? recognise_run(work, use->command, program) : NULL;

    /* A shim or #!/usr/bin/env starts the same runner once more, in the same process. */
    if (run && outer && outer->process == run->process && outer->runner == run->runner &&
        (!run->program || streq(run->program, outer->program))) {
        free_run(run);
        return;
    }
    if (!run) {
        if (outer && program)
            outer->ran_project_code = true;
        return;
    }

    if (outer)
        nest_run(run, outer);
    vec_push(&work->runs, run);
    use->run = run;
    use->generates = true;
}

static void classify_command(struct project_work *work, const struct command *command,
                             struct command_use *use)
{
    const struct command_use *starter = work_use(work, command->starter);
    AUTO_FREE char *line = command_line_of(effective_command(&command->exec->exec));

    *use = (struct command_use){.command = command};
    map_put(&work->use_by_exec, KEY(command->exec))->value = use;

    /* An agent that was started through make or npm is not their by-product. */
    if (work->model->project.said && command->process == work->model->commands.all.at[0].process)
        return;

    use->own = tool_use_of(line);
    use->generates = starter->generates || use->own & TOOL_GENERATES;
    use->build = starter->build;
    use->run = starter->run;
    if (!use->build && use->own & TOOL_BUILDS && (!starter->generates || starter->run))
        use->build = command;

    struct command_use *driver = map_get(&work->use_by_exec, KEY(command->starter));
    if (driver && !driver->first_compiler && use->own & TOOL_COMPILES)
        driver->first_compiler = command->exec->time;
    find_run(work, use);
}

static uint64_t reported_tests(struct test_counts counts)
{
    return counts.passed + counts.failed + counts.skipped + counts.exact + counts.some;
}

static void count_own_tests(struct test_run *run)
{
    enum reporter reporter = run->runner->reporter;

    vec_each(process, &run->processes) {
        if (reporter == REPORTER_ITSELF && *process != run->process)
            continue;

        struct test_counts counts = counts_of_lines(run->runner, buf_bytes(&(*process)->printed));
        run->output_missed |= (*process)->printed_more;
        if (counts.passed)
            vec_push(&run->partial_counts, counts.passed);
        if (reporter != REPORTER_RELAYED)
            counts_add(&run->counts, counts);
        else if (reported_tests(counts) > reported_tests(run->counts))
            run->counts = counts;
    }
}

/* A recursive make enters directories that have no tests. */
static bool is_idle_wrapper(const struct test_run *run)
{
    if (!run->wraps || run->program || run->ran_project_code || reported_tests(run->counts))
        return false;

    vec_each(inner, &run->inner)
        if (!is_idle_wrapper(*inner))
            return false;
    return true;
}

/* The inner runs know best, provided that each has counted its tests. */
static void count_inner_tests(struct test_run *run)
{
    struct test_counts sum = {0};
    bool all_exact = true;

    vec_each(each, &run->inner) {
        const struct test_run *inner = *each;
        if (inner->invocation.running_none || is_idle_wrapper(inner))
            continue;

        counts_add(&sum, inner->counts);
        all_exact &= inner->counts.exact;
        sum.some |= counts_show_a_pass(inner->counts);
        if (!counts_show_no_pass(inner->counts) && (inner->ran_project_code || inner->program))
            sum.some = true;

        run->output_missed |= inner->output_missed;
        vec_push(&run->partial_counts, inner->counts.passed);
        vec_each(count, &inner->partial_counts)
            vec_push(&run->partial_counts, *count);
    }

    sum.exact &= all_exact;
    if (sum.exact || (run->inner.count && !run->counts.exact))
        run->counts = sum;
}

static void find_reports(struct project_work *work)
{
    vec_each(version, &work->model->lineage.versions) {
        struct test_run *run =
            (*version)->writers.count ? work_use(work, (*version)->writers.at[0].exec)->run : NULL;
        if (run && expression_matches_text(run->runner->report_files, (*version)->path))
            run->ran_project_code = true;
    }
}

static void find_runs(struct project_work *work)
{
    const struct commands *commands = &work->model->commands;

    work->uses = xcalloc(commands->all.count + 1, sizeof(*work->uses));
    for (size_t i = 0; i < commands->all.count; i++)
        classify_command(work, &commands->all.at[i], &work->uses[i]);

    vec_each(process, &commands->processes) {
        struct test_run *run = work_use(work, (*process)->exec)->run;
        if (run)
            vec_push(&run->processes, *process);
    }
    find_reports(work);

    /* An inner run begins after its outer one, so this counts it first. */
    for (size_t i = work->runs.count; i > 0; i--) {
        count_own_tests(work->runs.at[i - 1]);
        count_inner_tests(work->runs.at[i - 1]);
    }
}

struct project_work *project_work_new(const struct model *model)
{
    struct project_work *work = NEW(struct project_work);
    *work = (struct project_work){.model = model, .top = model->project.checkout->checkout.path};

    edits_list(work);
    find_runs(work);
    edits_trace(work);
    return work;
}

void project_work_free(struct project_work *work)
{
    if (!work)
        return;

    vec_each(run, &work->runs)
        free_run(*run);
    free(work->runs.at);
    free(work->edits.at);
    free(work->twinned.at);
    free(work->uses);
    map_clear(&work->use_by_exec, NULL);
    map_clear(&work->edit_by_path, NULL);
    map_clear(&work->rewritten, NULL);
    free(work);
}
