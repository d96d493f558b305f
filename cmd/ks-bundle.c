#include <unistd.h>

#include "cli/tool.h"
#include "evidence/bundle/inspect.h"
#include "judge/claims/load.h"

static struct output_options output;
static struct claim_options claim_options;
static strings attachments;
static bool list, check;
static const char *unpack, *sign, *verify;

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
     .value = &sign,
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
     .value = &verify,
     .argument = "KEY",
     .help = "check that they were signed with this public key's pair"},
    {.name = "unpack",
     .letter = 'x',
     .kind = OPTION_TEXT,
     .value = &unpack,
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
    AUTO(claim_set) struct claim_set set = {0};
    AUTO(key) struct key *key = NULL;
    AUTO(filter_io) struct filter_io io = {0};
    const char *path = output.path && !streq(output.path, "-") ? output.path : NULL;
    if (!path && isatty(STDOUT_FILENO))
        usage_error("name the bundle with -o FILE, or use --list, --check or --unpack");
    if (claims_load(&claim_options, NULL, &set) < 0 || (sign && !(key = key_load_private(sign))) ||
        !(io.output = output_open(path, FORMAT_BUNDLE)) || filter_io_open_input(&io, operands) < 0 ||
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

static int inspect(const strings *operands)
{
    AUTO(key) struct key *key = NULL;
    AUTO(output) struct output *out = tool_open_output(&output, FORMAT_TEXT, "", operands);
    int code = EXIT_FINE;
    if (!out || (verify && !(key = key_load_public(verify))))
        return tool_trouble();
    if (output_is_evidence(out) || sign || attachments.count || claims_given(&claim_options) ||
        (unpack && operands->count > 1))
        usage_error("pack in one step; list, check or unpack one bundle in another");
    for (size_t i = 0; i < MAX(operands->count, 1); i++) {
        const char *path = operands->count ? operands->at[i] : "-";
        enum integrity integrity = bundle_inspect(
            path, &(struct inspection){.unpack_to = unpack, .signer = key, .listing = list ? out : NULL});
        if (integrity != INTEGRITY_INTACT) {
            notice("%s", error_message());
            code = integrity == INTEGRITY_ERROR || code == EXIT_TROUBLE ? EXIT_TROUBLE : EXIT_UNDECIDED;
        } else if (!list && !unpack && output_format(out) == FORMAT_TEXT) {
            AUTO_FREE char *line = xprintf("%s: OK%s\n", path, key ? ", signature verified" : "");
            output_write(out, bytes_of(line));
        }
    }
    return output_finish(out) < 0 ? tool_trouble() : code;
}

int main(int argc, char **argv)
{
    AUTO(strings) strings operands = options_parse(&tool, argc, argv);
    return list || check || verify || unpack ? inspect(&operands) : pack(&operands);
}
