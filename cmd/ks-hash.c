/* ks-hash(1): adds the digests of files to a stream of events. */
#include <unistd.h>

#include "cli/claim_options.h"
#include "cli/tool.h"
#include "collect/hash/hash_stage.h"
#include "judge/claims/load.h"

static strings before, after, files;
static bool plain;
static struct claim_options claim_options;
static struct output_options output;

static const struct option_spec options[] = {
    OUTPUT_OPTIONS(output, "events (default; text on a terminal), text or json"),
    {.name = "before",
     .kind = OPTION_LIST,
     .value = &before,
     .argument = "GLOB",
     .help = "hash these now, as they are before a run; repeatable"},
    {.name = "after",
     .kind = OPTION_LIST,
     .value = &after,
     .argument = "GLOB",
     .help = "hash these when the input ends; repeatable"},
    {.name = "files",
     .kind = OPTION_LIST,
     .value = &files,
     .argument = "GLOB",
     .help = "hash these, apart from any run; repeatable"},
    {.name = "plain",
     .kind = OPTION_FLAG,
     .value = &plain,
     .help = "do not decode what --after and --files name"},
    CLAIM_OPTIONS(claim_options),
    {0},
};

static const struct tool tool = {.name = "ks-hash",
                                 .usage = "[OPTION]... [EVIDENCE]...",
                                 .summary = "Hash the files that the evidence says were changed, and others.",
                                 .options = options};

static enum detail chosen_detail(void)
{
    return plain ? DETAIL_HASH : DETAIL_DECODE;
}

static int make_plan(struct hash_plan *plan)
{
    AUTO(claim_set) struct claim_set set = {0};
    AUTO_FREE char *directory = getcwd(NULL, 0);
    if (claims_load(&claim_options, NULL, &set) < 0 ||
        plan_patterns(plan, &before, WHEN_BEFORE, DETAIL_HASH) < 0 ||
        plan_patterns(plan, &after, WHEN_AFTER, chosen_detail()) < 0)
        return -1;
    claims_plan(&set.list, (struct anchor){directory, getenv("HOME") ?: ""}, plan);
    return 0;
}

/* If the options name files to hash, evidence is optional, so a terminal is not read. */
static bool has_input(const strings *operands)
{
    bool names_files = before.count || after.count || files.count || claims_given(&claim_options);
    return operands->count || !names_files || !isatty(STDIN_FILENO);
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    AUTO(hash_plan) struct hash_plan plan = {0};
    if (make_plan(&plan) < 0)
        return tool_trouble();

    AUTO(filter_io) struct filter_io io = {.output = tool_open_output(&output, FORMAT_EVENTS, "", &operands)};
    if (!io.output)
        return tool_trouble();
    struct sink *out = output_sink(io.output);
    AUTO(hash_stage) struct hash_stage *stage = hash_stage_new(&plan, out, output_is_evidence(io.output));
    if (output_is_evidence(io.output))
        hash_stage_add_fingerprints(stage);

    /* Scan before opening the input, because opening a pipe waits until the command has started. */
    if (hash_stage_scan(stage, WHEN_BEFORE) < 0)
        return tool_trouble();

    if (has_input(&operands) &&
        (filter_io_open_input(&io, &operands) < 0 || input_drain(io.input, hash_stage_sink(stage)) < 0))
        return tool_trouble();
    if (hash_stage_other_host(stage))
        notice("this was recorded on %s or before a reboot, so its files are not hashed",
               hash_stage_other_host(stage));

    if (hash_stage_scan(stage, WHEN_AFTER) < 0 || hash_stage_scan(stage, WHEN_CHECKED) < 0 ||
        hash_files(&files, chosen_detail(), out) < 0)
        return tool_trouble();
    return filter_io_finish(&io, EXIT_FINE);
}
