/* ks-run: records a command with every collector and judges its claims. The stages are in run/pipeline. */
#include <unistd.h>

#include "cli/claim_options.h"
#include "cli/collect.h"
#include "cli/judging.h"
#include "run/pack/pack_maker.h"
#include "run/pipeline/doctor.h"
#include "run/pipeline/run.h"

static struct run_options run = {
    .session = SESSION_DEFAULTS, .backend = BACKEND_DEFAULTS, .capture.buffer = CAPTURE_DEFAULT_BUFFER};
static struct claim_options claim_options;
static struct output_options verdicts;
static const char *bundle;
static struct screen_options screen;
static bool keep_cores, packs, doctor;

static const struct option_spec options[] = {
    {.name = "output",
     .letter = 'o',
     .kind = OPTION_TEXT,
     .value = &bundle,
     .argument = "FILE",
     .help = "keep the evidence in this bundle (or stream, if it ends in .kse)"},
    {.name = "format",
     .kind = OPTION_TEXT,
     .value = &verdicts.format,
     .argument = "FORMAT",
     .help = "of standard output: text, json, junit, tap or events"},
    CLAIM_OPTIONS(claim_options),
    {.name = "enforce",
     .kind = OPTION_FLAG,
     .value = &run.enforce,
     .help = "kill the command as soon as it breaks a prohibition"},
    {.name = "hash",
     .kind = OPTION_LIST,
     .value = &run.hash,
     .argument = "GLOB",
     .help = "also hash these files before and after; repeatable"},
    {.name = "check",
     .kind = OPTION_TEXT,
     .value = &run.check,
     .argument = "CMD",
     .help = "run CMD, unrecorded, before the last hashing"},
    {.name = "payload",
     .kind = OPTION_FLAG,
     .value = &run.capture.flows.keep_payload,
     .help = "keep the packets' payloads in the evidence"},
    {.name = "env",
     .kind = OPTION_FLAG,
     .value = &run.session.target.keep_environment,
     .help = "keep the environment's values"},
    {.name = "core",
     .kind = OPTION_FLAG,
     .value = &keep_cores,
     .help = "keep a core of each process that crashes or hangs"},
    {.name = "pack",
     .kind = OPTION_FLAG,
     .value = &packs,
     .help = "add all that the run needs, so that ks-replay can run it again"},
    {.name = "pack-exclude",
     .kind = OPTION_LIST,
     .value = &screen.excluded,
     .argument = "GLOB",
     .help = "leave these files and variables out of the pack; repeatable"},
    {.name = "pack-include",
     .kind = OPTION_LIST,
     .value = &screen.included,
     .argument = "GLOB",
     .help = "pack these although they look like secrets; repeatable"},
    {.name = "log",
     .kind = OPTION_LIST,
     .value = &run.logs,
     .argument = "FILE",
     .help = "merge what the run adds to this log; repeatable"},
    {.name = "frequency",
     .letter = 'F',
     .kind = OPTION_NUMBER,
     .value = &run.profiler.frequency,
     .argument = "HZ",
     .help = "CPU samples a second (199; 1999 for a called claim)"},
    {.name = "no-profile", .kind = OPTION_FLAG, .value = &run.no_profile, .help = "take no CPU samples"},
    {.name = "no-pcap", .kind = OPTION_FLAG, .value = &run.no_pcap, .help = "capture no packets"},
    COMMAND_OPTIONS(run.session),
    STALL_OPTION(run.session),
    BACKEND_OPTIONS(run.backend),
    LEAN_OPTION(run.backend),
    {.name = "doctor",
     .kind = OPTION_FLAG,
     .value = &doctor,
     .help = "list what this host supports, and how to get the rest"},
    {0},
};

static const struct tool tool = {
    .name = "ks-run",
    .usage = "[OPTION]... -- COMMAND [ARG]...",
    .summary = "Run every collector around one command, bundle the evidence and judge its claims.",
    .options = options,
    .takes_command = true,
};

static void check_packing(void)
{
    enum backend backend = backend_named(run.backend.name);

    if (!packs && (screen.excluded.count || screen.included.count))
        usage_error("--pack-exclude and --pack-include need --pack");
    if (packs && backend != BACKEND_AUTO && backend != BACKEND_PTRACE)
        usage_error("--pack needs the ptrace backend, which alone can hold a call while a file is saved");
}

/* Returns -1 if something could not be attached. The rest of the evidence is still written if it can be. */
static int attach_extras(struct run_outputs *outputs, struct pack_maker *maker, const struct ending *ending)
{
    if (keep_cores && run_attach_cores(run.cores, outputs->evidence) < 0) {
        output_free(TAKE(outputs->evidence));
        return -1;
    }
    return maker ? pack_maker_finish(maker, ending, outputs->evidence) : 0;
}

int main(int argc, char **argv)
{
    AUTO(claim_set) struct claim_set set = {0};
    AUTO(run_outputs) struct run_outputs outputs = {0};
    AUTO(cores) struct cores cores = {0};
    struct run_result result = {0};

    run.session.target.command = options_parse(&tool, argc, argv);
    if (doctor)
        return tool_finish_printing(doctor_examine(stdout) ? EXIT_FINE : EXIT_FAILED);
    if (backend_check(&run.backend) < 0)
        usage_error("%s", error_message());
    check_packing();
    collect_check_target(&run.session.target);
    collect_check_frequency(run.profiler.frequency ?: 1, PROFILER_MAX_FREQUENCY);

    bool judged = claims_given(&claim_options);
    int (*trouble)(void) = judged ? tool_trouble : collect_trouble;
    if (claims_load(&claim_options, NULL, &set) < 0)
        return tool_trouble();

    run.cores = keep_cores ? &cores : NULL;
    if (run_outputs_open(&outputs, bundle, &verdicts, judged) < 0 || (keep_cores && cores_init(&cores) < 0))
        return trouble();

    struct output *evidence = outputs.evidence;
    if ((keep_cores || packs) && (!evidence || output_format(evidence) != FORMAT_BUNDLE))
        usage_error("%s needs a bundle to keep them in; add -o FILE.ksb",
                    packs ? "--pack adds files, and" : "--core");

    AUTO(pack_maker) struct pack_maker *maker = packs ? pack_maker_new(&screen, &run) : NULL;
    if ((packs && !maker) || collect_prepare(&run.session, evidence, run.logs.count > 0) < 0)
        return trouble();
    run.evidence = evidence;
    run.backend.recorder.lean |= !evidence;
    run.session.target.dies_with_us = run.enforce;
    run.session.target.stdout_taken |= outputs.report && verdicts.format && !tool_wants(&verdicts, "text");

    AUTO(judge) struct judge *judge = judge_new(&set.list, evidence ? output_lenient_sink(evidence) : NULL);
    if (run_command(&run, &set, judge, &result) < 0)
        return trouble();

    const struct model *model = judge_model(judge);
    collect_report(&run.session, &result.ending);
    judging_report_hang(model);
    judging_report_restraints(model, result.ending.wait_status || judging_exit_code(model));
    if (evidence)
        output_set_claims(evidence, &set.text);

    int code = judged ? (int)judging_exit_code(model) : collect_exit_code(&result.ending);
    if (attach_extras(&outputs, maker, &result.ending) < 0)
        code = trouble();
    if (run_outputs_finish(&outputs, &verdicts, model) < 0)
        code = trouble();

    /* The libraries' exit handlers would free what the abandoned hashing thread is using. */
    if (result.left_thread)
        _exit(code);
    return code;
}
