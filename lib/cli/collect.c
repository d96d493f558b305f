/* The main flow of the tools that wrap a command or attach to processes. */
#include "cli/collect.h"

#include "base/file.h"
#include "base/text.h"

#define EXIT_TIMED_OUT 124 /* as timeout(1) */

void collect_check_target(const struct target_options *target)
{
    int given =
        (target->command.count > 0) + (target->pid > 0) + (target->cgroup != NULL) + target->whole_host;
    if (given == 0)
        usage_error("no command to run; put it after --");
    if (given > 1)
        usage_error("give a command or something to attach to, not both");
}

int collect_prepare(struct session_options *options, struct output *output, bool delayed)
{
    options->warn = notice_text;
    if (!output)
        return 0;

    options->idle = output_idle_hook(output);
    options->target.stdout_taken = output_is_stdout(output);
    if (options->target.command.count)
        output_detect_tampering(output, notice_text);
    return output_keep_partial(output, delayed);
}

void collect_report(const struct session_options *options, const struct ending *ending)
{
    if (ending->exec_errno)
        notice("%s: %s", options->target.command.at[0], strerror(ending->exec_errno));
    if (ending->stalled)
        notice("the %s was stopped after %s without progress",
               options->target.command.count ? "command" : "recording",
               show_duration(options->target.stall).text);
    else if (options->target.command.count && end_reason_of(ending->reason) == END_REASON_TIMEOUT)
        notice("the command was stopped at the timeout of %s", show_duration(options->target.timeout).text);
    if (options->target.command.count && ending->survivors)
        notice("%zu of the command's processes outlived the recording and were %s", ending->survivors,
               options->target.dies_with_us ? "killed" : "left running");
    if (ending->wait_status && *ending->hindrance)
        notice("the tracer may be the cause of this failure: %s; eBPF, through sudo, has no such effect",
               ending->hindrance);
    if (ending->lost)
        notice("%s event%s lost; a larger --buffer or --spool helps", show_count(ending->lost).text,
               plural(ending->lost));
}

int collect_exit_code(const struct ending *ending)
{
    int code = child_exit_code(ending->wait_status);
    if (ending->attached)
        return EXIT_FINE;
    if (end_reason_of(ending->reason) == END_REASON_TIMEOUT && code == 0)
        return EXIT_TIMED_OUT;
    return ending->has_status ? code : EXIT_WRAPPER_TROUBLE;
}

int collect_trouble(void)
{
    tool_trouble();
    return EXIT_WRAPPER_TROUBLE;
}

bool collect_parse_target(struct target_options *target, strings *operands)
{
    options_take_command(operands, &target->command);
    bool has_target = target->command.count || target->pid || target->cgroup || target->whole_host;
    if (has_target && operands->count)
        usage_error("give evidence to read or something to record, not both");
    if (!has_target && operands->count && !streq(operands->at[0], "-") && !file_exists(operands->at[0]))
        usage_error("%s: %s; to run a command, put -- before it", operands->at[0], strerror(errno));
    return has_target;
}

void collect_check_frequency(int64_t frequency, int limit)
{
    if (frequency < 1 || frequency > limit)
        usage_error("--frequency must be between 1 and %d", limit);
}

static int run_session(struct session_options *options, struct output *output, struct sink *sink,
                       int (*conclude)(struct output *output), struct ending *ending)
{
    if (collect_prepare(options, output, false) < 0 || session_run(options, sink, ending) < 0)
        return -1;
    if (conclude && conclude(output) < 0)
        return -1;
    return output_finish(output);
}

int collect_into(const struct session_options *given, struct collector_plan plan, struct output *output,
                 struct sink *sink, int (*conclude)(struct output *output))
{
    collect_check_target(&given->target);
    plan.required = true;

    struct session_options options = *given;
    options.plans = &plan;
    options.plan_count = 1;

    /* If nothing stands between the session and the output, its stream is copied without being decoded. */
    if (!conclude && sink == output_sink(output) && output_is_evidence(output)) {
        options.copy = output_copy_stream;
        options.copy_context = output;
    }

    struct ending ending;
    if (run_session(&options, output, sink, conclude, &ending) < 0)
        return options.target.command.count ? collect_trouble() : tool_trouble();
    collect_report(&options, &ending);
    return collect_exit_code(&ending);
}
