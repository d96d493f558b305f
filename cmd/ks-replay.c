/* ks-replay(1): runs a packed bundle again, and says whether it did the same. The work is in run/replay. */
#include "cli/tool.h"
#include "run/replay/replay.h"

static struct replay_options replaying = {
    .times = 1,
    .diff = {.threshold = DIFF_NO_THRESHOLD, .inputs = true, .shows_noise = true},
    .warn = notice_text};
static const char *evidence_path;

static const struct option_spec options[] = {
    {.name = "output",
     .letter = 'o',
     .kind = OPTION_TEXT,
     .value = &evidence_path,
     .argument = "FILE",
     .help = "keep the new evidence in this bundle (or stream, if it ends in .kse)"},
    {.name = "with",
     .kind = OPTION_LIST,
     .value = &replaying.fixes,
     .argument = "PATH=FILE",
     .help = "put FILE at PATH, which starts at the recorded directory; repeatable"},
    {.name = "env",
     .kind = OPTION_LIST,
     .value = &replaying.variables,
     .argument = "NAME=VALUE",
     .help = "set a variable for the command; repeatable"},
    {.name = "times",
     .kind = OPTION_NUMBER,
     .value = &replaying.times,
     .argument = "N",
     .help = "replay N times, and count the outcomes"},
    {.name = "shell",
     .kind = OPTION_FLAG,
     .value = &replaying.shell,
     .help = "open a shell in the root, in place of the command"},
    {.name = "gdb",
     .kind = OPTION_OPTIONAL,
     .value = &replaying.gdb,
     .argument = "PROGRAM",
     .help = "debug the process that failed, or this program or pid; what follows -- is for gdb"},
    {.name = "ignore",
     .kind = OPTION_LIST,
     .value = &replaying.diff.ignored,
     .argument = "GLOB",
     .help = "do not compare matching files and commands; repeatable"},
    {.name = "timeout",
     .kind = OPTION_DURATION,
     .value = &replaying.timeout,
     .argument = "TIME",
     .help = "end each replay after TIME"},
    {.name = "quiet",
     .letter = 'q',
     .kind = OPTION_FLAG,
     .value = &replaying.quiet,
     .help = "do not show the command's output"},
    {0},
};

static const struct tool tool = {
    .name = "ks-replay",
    .usage = "[OPTION]... BUNDLE",
    .summary = "Run a bundle of ks-run --pack again, in a sandbox, and say where it diverges.",
    .options = options,
};

static const enum exit_code exit_codes[] = {
    [OUTCOME_REPRODUCED] = EXIT_FINE,
    [OUTCOME_DIVERGED] = EXIT_FAILED,
    [OUTCOME_UNKNOWN] = EXIT_UNDECIDED,
};

static struct output *open_evidence(const strings *operands)
{
    bool is_stream = ends_with(evidence_path, ".kse") || ends_with(evidence_path, ".kse.zst");

    if (streq(evidence_path, "-"))
        usage_error("-o takes a file, since standard output is for the command and the outcome");
    tool_check_not_input(evidence_path, operands);
    return output_open(evidence_path, is_stream ? FORMAT_EVENTS : FORMAT_BUNDLE);
}

static int print_outcomes(const struct replay *replay)
{
    AUTO(output) struct output *out = output_open(NULL, FORMAT_TEXT);
    AUTO(buf) struct buf text = {0};
    if (!out)
        return -1;

    replay_text(&text, replay, output_has_colour(out));
    return output_write(out, buf_bytes(&text)) < 0 ? -1 : output_finish(out);
}

/* Leaves only the bundle in `operands`, if they are right. A program that was among them goes to `program`.
 */
static void take_gdb_operands(strings *operands, char **program)
{
    strings *arguments = &replaying.gdb_arguments;

    if (replaying.shell || replaying.times > 1 || replaying.timeout)
        usage_error("--gdb does not go with --shell, --times or --timeout");
    if (operands->count > 1)
        options_take_command(operands, arguments);
    if (operands->count == 2 && !*replaying.gdb) {
        replaying.gdb = *program = operands->at[0];
        operands->at[0] = operands->at[--operands->count];
    }
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    AUTO(replay) struct replay replay = {0};
    AUTO_FREE char *program = NULL;

    if (replaying.gdb)
        take_gdb_operands(&operands, &program);
    if (operands.count != 1)
        usage_error("give one bundle to replay");
    if (replaying.times < 1 || (replaying.shell && replaying.times > 1))
        usage_error("--times must be at least 1, and does not go with --shell");

    AUTO(output) struct output *evidence = evidence_path ? open_evidence(&operands) : NULL;
    replaying.evidence = evidence;
    if ((evidence_path && !evidence) || replay_open(&replay, operands.at[0], &replaying) < 0)
        return tool_trouble();

    /* The outcomes so far are printed even if the evidence cannot be written. */
    int code = replay_run(&replay, &replaying) < 0 ? tool_trouble() : (int)exit_codes[replay_result(&replay)];
    if (print_outcomes(&replay) < 0)
        return tool_trouble();
    return (replaying.shell || replaying.gdb) && code == EXIT_FINE ? replay.shell_status : code;
}
