/*
 * The tests run the recorded command's code, which is not to be trusted more here than in an agent's own
 * sandbox. So they run in ks-jail, as that command's user, without a network and with nothing writable but
 * overlays. Inside it, a script unpacks the earlier tests from its standard input and repeats the commands.
 *
 * Tests can fail merely because they are in the jail. So a failure counts only if the same commands pass
 * there with the files as they are now.
 */
#include "run/pipeline/rerun.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/expression.h"
#include "base/file.h"
#include "base/host.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "judge/work/runners.h"
#include "run/jail/jail.h"
#include "sys/child.h"
#include "sys/helper.h"

#define OUTPUT_TAIL (64 * KIB)
#define POLL_INTERVAL_MS 100

/* These are in the jail's own /tmp. */
#define ABSENT_LIST "/tmp/.ks-absent"
#define REBUILT_LIST "/tmp/.ks-rebuilt"

static const char script_start[] = "export TMPDIR=/tmp\n"
                                   "tar -xf - --no-same-owner -C / && xargs -0r touch -c <" REBUILT_LIST
                                   " && xargs -0r rm -f <" ABSENT_LIST " || exit 125\n";

/* One run of the jail. */
struct trial {
    strings argv;
    struct credentials credentials;
    int input, output; /* scratch files */
    int status_pipe[2];
};

static void trial_cleanup(struct trial *trial)
{
    strings_cleanup(&trial->argv);
    credentials_cleanup(&trial->credentials);
    fd_cleanup(&trial->input);
    fd_cleanup(&trial->output);
    fd_cleanup(&trial->status_pipe[0]);
    fd_cleanup(&trial->status_pipe[1]);
}

/* This runs in a helper process, because a session takes our own children for the command's. */
static void supervise(void *context)
{
    const struct trial *trial = context;
    struct child child = {.channel = -1};
    sigset_t no_signals;
    struct child_setup setup = {
        .argv = &trial->argv,
        .credentials = &trial->credentials,
        .output_fds = {trial->output, trial->output},
        .signal_mask = &no_signals,
        .dies_with_us = true,
    };
    int status;

    WITH_RIGHTS(RIGHTS_ROOT);
    sigemptyset(&no_signals);
    if (dup2(trial->input, STDIN_FILENO) < 0 || child_start(&setup, &child) < 0)
        return;
    child_release(&child);
    if (waitpid(child.pid, &status, 0) == child.pid)
        fd_write(trial->status_pipe[1], &status, sizeof(status));
}

static bool is_cancelled(void)
{
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) || sigismember(&pending, SIGHUP);
}

/* Returns the jail's exit code, or -1. */
static int run_trial(struct trial *trial, int abandon_fd)
{
    WITH_RIGHTS(RIGHTS_ROOT);
    if (pipe2(trial->status_pipe, O_CLOEXEC) < 0)
        return fail_errno("cannot make a pipe");
    AUTO_CLOSE int helper = helper_start(supervise, trial);
    if (helper < 0)
        return -1;
    fd_cleanup(&trial->status_pipe[1]);

    struct pollfd fds[] = {{.fd = trial->status_pipe[0], .events = POLLIN}, {.fd = abandon_fd}};
    while (poll(fds, LENGTH(fds), POLL_INTERVAL_MS) <= 0 && !is_cancelled())
        continue;

    int status;
    if (fds[0].revents && read(trial->status_pipe[0], &status, sizeof(status)) == sizeof(status))
        return child_exit_code(status);
    helper_signal(helper, SIGKILL);
    return fail("they were interrupted");
}

static int pack_file(struct archive *archive, const char *path, mode_t mode, struct bytes contents)
{
    struct archive_entry *entry = archive_entry_new();

    /* Python takes a file of the same size and second for the one that it has compiled already. */
    archive_entry_set_mtime(entry, time(NULL) + 1, 0);
    archive_entry_set_pathname(entry, path + 1);
    archive_entry_set_mode(entry, S_IFREG | mode);
    archive_entry_set_size(entry, (int64_t)contents.size);
    bool written = archive_write_header(archive, entry) >= ARCHIVE_WARN &&
                   archive_write_data(archive, contents.data, contents.size) >= 0;
    archive_entry_free(entry);
    return written ? 0 : fail("cannot pack %s: %s", path, archive_error_string(archive));
}

/* Writes a tar archive of the earlier files to `fd`. The lists of paths travel in it too, since a command
 * line would not hold them. */
static int pack_earlier_files(const struct checkout *checkout, const struct rerun_request *request, int fd)
{
    AUTO(buf) struct buf absent = {0};
    AUTO(buf) struct buf rebuilt = {0};
    struct archive *archive = archive_write_new();
    int result = 0;

    archive_write_set_format_gnutar(archive);
    archive_write_open_fd(archive, fd);
    vec_each(path, &request->restored) {
        const struct earlier_file *file = checkout_earlier_file(checkout, *path);
        if (!file || result < 0)
            continue;

        if (file->was_absent)
            buf_item(&absent, file->path);
        else if (file->lost)
            result = fail("the earlier %s is not to be had", file->path);
        else
            result =
                pack_file(archive, file->path, file->executable ? 0755 : 0644, buf_bytes(&file->contents));
    }
    vec_each(path, &request->rebuilt)
        buf_item(&rebuilt, *path);

    if (result == 0)
        result = pack_file(archive, ABSENT_LIST, 0644, buf_bytes(&absent));
    if (result == 0)
        result = pack_file(archive, REBUILT_LIST, 0644, buf_bytes(&rebuilt));
    archive_write_free(archive);
    lseek(fd, 0, SEEK_SET);
    return result;
}

static void add_quoted(struct buf *script, const char *word)
{
    buf_char(script, ' ');
    text_single_quote(script, word);
}

static void add_step(struct buf *script, const struct exec_fields *exec)
{
    buf_puts(script, "cd");
    add_quoted(script, exec->directory);
    buf_puts(script, " && env");
    list_each(assignment, exec->variables)
        add_quoted(script, assignment);

    /* The path that was asked for keeps the link by which Python finds its virtual environment. */
    add_quoted(script, *exec->requested ? exec->requested : exec->path);
    list_each(word, exec->argv)
        if (word != exec->argv.data)
            add_quoted(script, word);
    buf_puts(script, " </dev/null || exit 1\n");
}

static void add_option(strings *argv, const char *name, const char *value)
{
    strings_add(argv, name);
    strings_add(argv, value);
}

/* The jail has a /tmp of its own, so what the tests used in the host's has to be granted by name. */
static void grant_temporary_files(const struct model *model, const char *home, strings *argv)
{
    const char *top = model->project.checkout->checkout.path;
    const struct path_node *tmp = files_find(&model->files, "/tmp");
    struct stat status;
    if (!tmp)
        return;

    trie_each_child(child, &tmp->name)
        if (!path_below(child->path, top) && !path_below(child->path, home) &&
            lstat(child->path, &status) == 0 && S_ISDIR(status.st_mode))
            add_option(argv, "--read", child->path);
}

/* Build tools keep locks and caches at home, and a build directory may be anywhere. */
static void list_grants(const struct model *model, const struct rerun_request *request, const char *home,
                        strings *argv)
{
    const char *top = model->project.checkout->checkout.path;
    AUTO_FREE char *timeout = xprintf("%ds", (int)(RERUN_TIMEOUT / SECOND));

    vec_push(argv, file_sibling_program("ks-jail"));
    add_option(argv, "--timeout", timeout);
    add_option(argv, "--read", "/");
    grant_temporary_files(model, *home ? home : top, argv);
    add_option(argv, "--overlay", top);
    if (*home)
        add_option(argv, "--overlay", home);
    vec_each(step, &request->steps)
        if (!streq((*step)->exec.directory, "/"))
            add_option(argv, "--overlay", (*step)->exec.directory);
}

/* Finds the last line that counts tests or, failing that, the last line of all. */
static void read_last_line(int fd, struct buf *summary, struct buf *last)
{
    AUTO(buf) struct buf tail = {0};
    AUTO(buf) struct buf plain = {0};
    off_t size = lseek(fd, 0, SEEK_END);
    ssize_t count = fd_read_at(fd, buf_reserve(&tail, OUTPUT_TAIL), OUTPUT_TAIL, MAX(size - OUTPUT_TAIL, 0));

    text_strip_terminal(&plain, (struct bytes){tail.data, (size_t)MAX(count, 0)});
    for (char *rest = buf_text(&plain), *line; (line = strsep(&rest, "\n"));) {
        bool reports_failure = false;
        for (const struct runner *runner = runners; runner->name && !reports_failure; runner++)
            if (expression_matches_text(runner->summary, line) ||
                expression_matches_text(runner->tally, line))
                reports_failure = expression_group("failed").data && *expression_group("failed").data != '0';

        if (reports_failure) {
            summary->size = 0;
            buf_printf(summary, "%.200s", line + strspn(line, "= "));
            while (summary->size && strchr("= ", summary->data[summary->size - 1]))
                summary->size--;
        }
        if (*line) {
            last->size = 0;
            buf_printf(last, "%.200s", line);
        }
    }
}

struct attempt {
    const struct rerunner *rerunner;
    const struct model *model;
    const struct rerun_request *request;
    int abandon_fd;
    bool without_home; /* it cannot have an overlay, as when something is mounted inside it */
    struct buf summary, last_line;
};

static void attempt_cleanup(struct attempt *attempt)
{
    buf_cleanup(&attempt->summary);
    buf_cleanup(&attempt->last_line);
}

/* Returns 0 if the commands passed, 1 if they failed, another exit code of the jail, or -1. */
static int attempt_with(struct attempt *attempt, const struct rerun_request *changes)
{
    AUTO(buf) struct buf script = {0};
    AUTO(trial) struct trial trial = {
        .input = file_scratch(NULL), .output = file_scratch(NULL), .status_pipe = {-1, -1}};
    if (trial.input < 0 || trial.output < 0 ||
        credentials_find(attempt->rerunner->user, &trial.credentials) < 0 ||
        pack_earlier_files(attempt->rerunner->checkout, changes, trial.input) < 0)
        return -1;

    buf_puts(&script, script_start);
    vec_each(step, &attempt->request->steps)
        add_step(&script, &(*step)->exec);
    list_grants(attempt->model, attempt->request, attempt->without_home ? "" : trial.credentials.home,
                &trial.argv);
    add_option(&trial.argv, "--", "/bin/sh");
    add_option(&trial.argv, "-c", buf_text(&script));

    int code = run_trial(&trial, attempt->abandon_fd);
    read_last_line(trial.output, &attempt->summary, &attempt->last_line);
    return code;
}

/* Returns whether the earlier tests failed, or -1 if that is not known. */
static int try_earlier_tests(struct attempt *attempt, struct buf *summary)
{
    int code = attempt_with(attempt, attempt->request);
    if (code == JAIL_EXIT_FAILURE) {
        attempt->without_home = true;
        code = attempt_with(attempt, attempt->request);
    }
    if (code == JAIL_EXIT_TIMEOUT)
        return fail("they took longer than %s", show_duration(RERUN_TIMEOUT).text);
    if (code > 1)
        return fail("%s", buf_text(&attempt->last_line));
    if (code <= 0)
        return code;

    buf_add(summary, attempt->summary.data, attempt->summary.size);
    code = attempt_with(attempt, &(struct rerun_request){.rebuilt = attempt->request->rebuilt});
    if (code > 0)
        return fail("in a sandbox, the present tests fail too (%s)", buf_text(&attempt->last_line));
    return code < 0 ? -1 : 1;
}

static void describe_question(const struct model *model, const struct rerun_request *request,
                              struct buf *question)
{
    vec_each(step, &request->steps)
        buf_varint(question, (uint64_t)(*step)->time);
    vec_each(path, &request->restored)
        buf_item(question, *path);
    vec_each(edit, &model->project.edits)
        buf_varint(question, (uint64_t)(*edit)->edit.mtime);
}

static void find_answer(struct rerunner *rerunner, const struct model *model,
                        const struct rerun_request *request, int abandon_fd)
{
    AUTO(attempt) struct attempt attempt = {
        .rerunner = rerunner, .model = model, .request = request, .abandon_fd = abandon_fd};
    AUTO(buf) struct buf summary = {0};
    AUTO(buf) struct buf restored = {0};

    vec_each(path, &request->restored)
        if (checkout_earlier_file(rerunner->checkout, *path))
            buf_item(&restored, *path);
    if (rerunner->warn)
        rerunner->warn(
            "the tests or their harness were changed, so the earlier tests are being run in a sandbox");

    int failed = try_earlier_tests(&attempt, &summary);
    event_keep(&rerunner->result,
               &(struct event){
                   .type = EVENT_RERUN,
                   .rerun = {.argv = request->steps.at[request->steps.count - 1]->exec.argv,
                             .restored = buf_bytes(&restored),
                             .status = failed > 0,
                             .summary = failed > 0 ? buf_text(&summary) : "",
                             .problem = failed < 0 ? error_message() : ""},
               });
}

int rerun_if_needed(struct rerunner *rerunner, struct judge *judge, int abandon_fd)
{
    AUTO(rerun_request) struct rerun_request request = {0};
    AUTO(buf) struct buf question = {0};
    const struct model *model = judge_model(judge);

    judge_find_rerun(judge, &request);
    if (!request.steps.count)
        return 0;

    describe_question(model, &request, &question);
    if (!rerunner->result || !bytes_equal(buf_bytes(&question), buf_bytes(&rerunner->question))) {
        find_answer(rerunner, model, &request, abandon_fd);
        rerunner->question.size = 0;
        buf_add(&rerunner->question, question.data, question.size);
    }

    struct event event = event_copy(rerunner->result);
    event.time = model->latest;
    return sink_emit(judge_sink(judge), &event);
}

void rerunner_cleanup(struct rerunner *rerunner)
{
    free(rerunner->result);
    buf_cleanup(&rerunner->question);
}
