/* ks-bundle(1): packs evidence into a bundle, or lists, checks and unpacks bundles. */
#include <unistd.h>

#include "cli/claim_options.h"
#include "cli/tool.h"
#include "evidence/bundle/inspect.h"
#include "judge/claims/load.h"

static struct output_options output;
static struct claim_options claim_options;
static strings attachments;
static bool list, check;
static const char *unpack_to, *private_key_path, *public_key_path;

static const struct option_spec options[] = {
    {.name = "output",
     .letter = 'o',
     .kind = OPTION_TEXT,
     .value = &output.path,
     .argument = "FILE",
     .help = "pack the evidence into this bundle"},
    CLAIM_OPTIONS(claim_options),
    {.name = "attach",
     .kind = OPTION_LIST,
     .value = &attachments,
     .argument = "PATH",
     .help = "also pack this file or directory; repeatable"},
    {.name = "sign",
     .kind = OPTION_TEXT,
     .value = &private_key_path,
     .argument = "KEY",
     .help = "sign with this Ed25519 private key (PEM)"},
    {.name = "list", .letter = 'l', .kind = OPTION_FLAG, .value = &list, .help = "list a bundle's members"},
    {.name = "format",
     .kind = OPTION_TEXT,
     .value = &output.format,
     .argument = "FORMAT",
     .help = "of the list: text (default) or json"},
    {.name = "check",
     .letter = 'c',
     .kind = OPTION_FLAG,
     .value = &check,
     .help = "check that bundles are whole"},
    {.name = "verify",
     .kind = OPTION_TEXT,
     .value = &public_key_path,
     .argument = "KEY",
     .help = "check that they were signed with this public key's pair"},
    {.name = "unpack",
     .letter = 'x',
     .kind = OPTION_TEXT,
     .value = &unpack_to,
     .argument = "DIR",
     .help = "unpack a bundle into a new or empty directory"},
    {0},
};

static const struct tool tool = {.name = "ks-bundle",
                                 .usage = "[OPTION]... [EVIDENCE]...",
                                 .summary = "Pack, list, check, sign and unpack bundles.",
                                 .options = options};

static int pack(const strings *operands)
{
    const char *path = output.path && !streq(output.path, "-") ? output.path : NULL;
    if (!path && isatty(STDOUT_FILENO))
        usage_error("name the bundle with -o FILE, or use --list, --check or --unpack");

    AUTO(claim_set) struct claim_set set = {0};
    if (claims_load(&claim_options, NULL, &set) < 0)
        return tool_trouble();
    AUTO(key) struct key *key = private_key_path ? key_load_private(private_key_path) : NULL;
    if (private_key_path && !key)
        return tool_trouble();

    AUTO(filter_io) struct filter_io io = {.output = output_open(path, FORMAT_BUNDLE)};
    if (!io.output || filter_io_open_input(&io, operands) < 0 ||
        input_drain(io.input, output_sink(io.output)) < 0)
        return tool_trouble();

    vec_each(attachment, &attachments)
        if (output_attach_path(io.output, *attachment) < 0)
            return tool_trouble();
    if (set.list.count)
        output_set_claims(io.output, &set.text);
    output_sign(io.output, key);
    return filter_io_finish(&io, EXIT_FINE);
}

static enum exit_code inspect_one(const char *path, const struct key *key, struct output *out)
{
    struct inspection inspection = {.unpack_to = unpack_to, .signer = key, .listing = list ? out : NULL};
    enum integrity integrity = bundle_inspect(path, &inspection);
    if (integrity != INTEGRITY_INTACT) {
        notice("%s", error_message());
        return integrity == INTEGRITY_ERROR ? EXIT_TROUBLE : EXIT_UNDECIDED;
    }

    if (!list && !unpack_to && output_format(out) == FORMAT_TEXT) {
        AUTO_FREE char *line = xprintf("%s: OK%s\n", path, key ? ", signature verified" : "");
        output_write(out, bytes_of(line));
    }
    return EXIT_FINE;
}

static int inspect(const strings *operands)
{
    AUTO(output) struct output *out = tool_open_output(&output, FORMAT_TEXT, "", operands);
    if (!out)
        return tool_trouble();
    AUTO(key) struct key *key = public_key_path ? key_load_public(public_key_path) : NULL;
    if (public_key_path && !key)
        return tool_trouble();

    bool also_packs =
        output_is_evidence(out) || private_key_path || attachments.count || claims_given(&claim_options);
    if (also_packs || (unpack_to && operands->count > 1))
        usage_error("pack in one step; list, check or unpack one bundle in another");

    /* The worst result counts: EXIT_TROUBLE, then EXIT_UNDECIDED. */
    int code = EXIT_FINE;
    for (size_t i = 0; i < MAX(operands->count, 1); i++) {
        enum exit_code result = inspect_one(operands->count ? operands->at[i] : "-", key, out);
        if (result != EXIT_FINE && code != EXIT_TROUBLE)
            code = result;
    }
    return output_finish(out) < 0 ? tool_trouble() : code;
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    if (list || check || public_key_path || unpack_to)
        return inspect(&operands);
    return pack(&operands);
}
