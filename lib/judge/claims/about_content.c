/*
 * Claims about what was done to the bytes: compressed and looks-encrypted.
 *
 * The contents are not in the evidence. They were compared while recording, and the verdict is read from the
 * fields of that `comparison` event, which ks-format(5) describes. CPU samples only add to the reason.
 */
#include "judge/claims/kinds.h"

#include <inttypes.h>
#include <limits.h>

#include "base/text.h"
#include "judge/claims/sides.h"

/* Ratios of sizes are in thousandths. ks-claims(5) gives the reasons for these limits. */
#define PER_MILLE 1000
#define COMPRESSED_BELOW 950
#define COMPRESSIBLE_BELOW 900
#define SHORTEST_JUDGED_CIPHERTEXT 32 /* bytes */
/* Ciphertext is too small to hold its source if the source, compressed, is this many times its size. */
#define IMPLAUSIBLE_SHRINKAGE 20
/* Code that runs for this many sampling periods gets no sample only one time in twenty. */
#define MISSABLE_PERIODS 3

const struct event *find_comparison(struct finding *finding, const struct claim *claim, const char *address)
{
    AUTO_FREE char *source = anchor_path(finding->anchor, claim->source);
    AUTO_FREE char *destination =
        claim->destination ? anchor_path(finding->anchor, claim->destination) : xstrdup("");
    const struct event *comparison = model_comparison(finding->model, source, destination, address);

    if (comparison && *comparison->comparison.problem)
        note_skipped(finding, comparison, "%s could not be compared in full: %s",
                     format_path(finding, source), comparison->comparison.problem);
    return comparison;
}

void conclude_uncompared(struct finding *finding, const struct claim *claim)
{
    conclude(finding, RESULT_UNKNOWN, "%s was not compared with %s while recording",
             format_path(finding, claim->source),
             claim->destination ? format_path(finding, claim->destination) : "the flows");
    advise(finding, "give this claim to ks-run, or to ks-hash --claims");
}

static void mention_samples(struct finding *finding, enum work work)
{
    const struct samples *samples = &finding->model->samples;
    if (!(finding->model->covered & ASPECT_SAMPLES))
        return;
    add_reason(finding, "; %" PRIu64 " of %" PRIu64 " CPU sample%s in %s code", samples->by_work[work],
               samples->count, samples->count == 1 ? " was" : "s were", work_name(work));
    if (!samples->by_work[work] && samples->count)
        add_reason(finding, " (which could miss %s of it, or any that has no symbols)",
                   show_duration((int64_t)(MISSABLE_PERIODS * (uint64_t)samples->period)).text);
}

/* What is known of a claim's SRC and DST. */
struct operands {
    struct side from, to;
    const struct event *source, *copy; /* what the scans found at each, or NULL */
    const struct event *comparison;    /* or NULL */
    const char *from_name, *to_name;   /* for reasons */
};

static void operands_cleanup(struct operands *operands)
{
    side_cleanup(&operands->from);
    side_cleanup(&operands->to);
}

/* Concludes FAIL, and returns false, if either is known not to exist. */
static bool find_operands(struct finding *finding, const struct claim *claim, struct operands *operands)
{
    *operands = (struct operands){.from = side_of(finding, claim->source, RUN_PHASE_BEFORE),
                                  .to = side_of(finding, claim->destination, RUN_PHASE_AFTER)};
    operands->source = side_scanned(finding, &operands->from, operands->from.root);
    operands->copy = side_scanned(finding, &operands->to, operands->to.root);
    operands->comparison = find_comparison(finding, claim, "");
    operands->from_name = format_path(finding, operands->from.path);
    operands->to_name = format_path(finding, operands->to.path);

    if (operands->copy && file_kind_of(operands->copy->file.kind) == FILE_KIND_MISSING) {
        conclude(finding, RESULT_FAIL, "%s does not exist after the run", operands->to_name);
        explain_writes(finding, operands->to.root);
        advise(finding, "write the result to %s", operands->to_name);
        cite_witness(finding, operands->copy);
        return false;
    }
    if (!operands->comparison && operands->source &&
        file_kind_of(operands->source->file.kind) == FILE_KIND_MISSING) {
        conclude(finding, RESULT_FAIL, "%s did not exist", operands->from_name);
        return false;
    }

    cite(finding, operands->comparison);
    cite(finding, operands->copy);
    return true;
}

/* Estimates, in thousandths, how far the source compresses. `packed` is what this run achieved, or 0. */
static uint64_t estimate_compressible(const struct file_fields *source, uint64_t packed)
{
    if (packed && packed < COMPRESSED_BELOW)
        return packed;
    if (source->size < KIB || !source->entropy)
        return PER_MILLE;

    /* The entropy, in thousandths of a bit for each byte, is the limit for coding single bytes. */
    return source->entropy / CHAR_BIT;
}

/* Without a comparison event, the digests of the two files, and that of what DST decodes to, can still
 * decide. If they do, this fills in `compared` as a comparison would have, and returns true. */
static bool compare_digests(const struct operands *operands, struct comparison_fields *compared)
{
    if (!operands->source || !operands->copy)
        return false;

    const struct file_fields *source = &operands->source->file;
    const struct file_fields *copy = &operands->copy->file;
    if (!source->sha256.size || !copy->sha256.size || !*copy->format)
        return false;

    bool same = bytes_equal(source->sha256, copy->sha256);
    bool decodes = bytes_equal(source->sha256, copy->decoded_sha256);
    bool plain = streq(copy->format, "text") || streq(copy->format, "data");
    bool archive =
        strstr(copy->format, "tar") || strstr(copy->format, "zip+") || starts_with(copy->format, "zip");

    /* Smaller data in no known format may be the work of a compressor that we do not recognise. */
    if (!same && streq(copy->format, "data") && copy->size * PER_MILLE < source->size * COMPRESSED_BELOW)
        return false;

    uint64_t packed = decodes ? MAX(copy->size * PER_MILLE / MAX(source->size, 1), 1) : 0;
    *compared = (struct comparison_fields){
        .source_size = source->size,
        .files = 1,
        .whole = same || decodes,
        .matched = same || decodes ? source->size : 0,
        .size = copy->size,
        .format = same || plain ? "" : copy->format,
        .packed = packed,
        .compressible = estimate_compressible(source, packed),
        .problem = "",
        .broken = "",
        .difference = "",
        .opaque = "",
        .framing = "",
        .unsearched = "",
    };

    /* An archive's decoded digest is only that of its largest member, so a mismatch there proves nothing. */
    return same || decodes || plain || (copy->decoded_size && !archive);
}

static void conclude_compression(struct finding *finding, const struct operands *operands,
                                 const struct comparison_fields *compared)
{
    bool whole = compared->whole == compared->files && !compared->key_length && !*compared->difference &&
                 !*compared->opaque;

    if (!whole && *compared->problem) {
        conclude(finding, RESULT_UNKNOWN, "%s could not be decoded in full: %s", operands->to_name,
                 compared->problem);
    } else if (*compared->opaque) {
        conclude(finding, RESULT_UNKNOWN, "%s may or may not hold %s: %s", operands->to_name,
                 operands->from_name, compared->opaque);
        advise(finding, "unpack it with --check, and claim that the result is identical");
    } else if (*compared->difference && !*compared->broken) {
        conclude(finding, RESULT_FAIL, "%s does not decode to %s: %s", operands->to_name, operands->from_name,
                 compared->difference);
        advise(finding, "archive every name with its path, and links as links (zip needs -y, and 7z -snl)");
    } else if (!whole || *compared->broken) {
        conclude(finding, RESULT_FAIL, "%s (%s bytes) does not decode to %s (%s bytes): ", operands->to_name,
                 show_count(compared->size).text, operands->from_name,
                 show_count(compared->source_size).text);
        if (*compared->broken)
            add_reason(finding, "%s", compared->broken);
        else if (!*compared->format && !compared->matched)
            add_reason(finding, "it is in no known compressed format");
        else
            add_reason(finding, "as %s it holds %s of those bytes",
                       *compared->format ? compared->format : "it is", show_count(compared->matched).text);
    } else if (!*compared->format && !compared->packed) {
        conclude(finding, RESULT_FAIL, "%s is a plain copy of %s: the same %s bytes, not compressed",
                 operands->to_name, operands->from_name, show_count(compared->size).text);
    } else if (compared->packed && compared->compressible >= COMPRESSIBLE_BELOW &&
               compared->size * PER_MILLE >= compared->source_size * COMPRESSED_BELOW) {
        conclude(finding, RESULT_UNKNOWN,
                 "%s decodes to %s, which is incompressible, so real compression cannot be told from storing",
                 operands->to_name, operands->from_name);
        advise(finding, "try it on data that can be compressed");
    } else if (!compared->packed || compared->packed >= COMPRESSED_BELOW) {
        conclude(finding, RESULT_FAIL, "%s only stores %s in %s: %s bytes for %s", operands->to_name,
                 operands->from_name, compared->format, show_count(compared->size).text,
                 show_count(compared->source_size).text);
    } else {
        conclude(finding, RESULT_PASS, "%s is %s of %s bytes, and decodes to the %s bytes of %s",
                 operands->to_name, compared->format, show_count(compared->size).text,
                 show_count(compared->source_size).text, operands->from_name);
        if (compared->names > 1)
            add_reason(finding, ", with all %s names", show_count(compared->names).text);
    }
}

void judge_compressed(struct finding *finding, const struct claim *claim)
{
    AUTO(operands) struct operands operands;
    struct comparison_fields compared;

    if (!find_operands(finding, claim, &operands))
        return;
    if (!operands.comparison && !compare_digests(&operands, &compared)) {
        conclude_uncompared(finding, claim);
        return;
    }

    conclude_compression(finding, &operands,
                         operands.comparison ? &operands.comparison->comparison : &compared);
    explain_writes(finding, operands.to.root);
    mention_samples(finding, WORK_COMPRESSION);
    if (finding->result == RESULT_FAIL && !finding->advice.size)
        advise(finding,
               "pass all of the data through the compressor before writing it, and finish the stream");
}

static bool anything_written(const struct path_node *root)
{
    trie_each_below(name, (struct trie_node *)&root->name)
        if (path_node_was_written((const struct path_node *)name))
            return true;
    return false;
}

void describe_leak(struct finding *finding, const struct comparison_fields *compared, const char *source)
{
    add_reason(finding, "%s %s of the %s bytes of %s", *compared->format ? "decodes to" : "holds",
               show_count(compared->matched).text, show_count(compared->source_size).text, source);
    if (*compared->format)
        add_reason(finding, ", through %s", compared->format);
    if (compared->key_length)
        add_reason(finding, ", under XOR with a repeating key of %" PRIu64 " byte%s", compared->key_length,
                   plural(compared->key_length));
}

static void conclude_encryption(struct finding *finding, const struct operands *operands,
                                const struct comparison_fields *compared)
{
    if (compared->matched) {
        conclude(finding, RESULT_FAIL, "%s ", operands->to_name);
        describe_leak(finding, compared, operands->from_name);
        cite_witness(finding, operands->comparison ?: operands->copy);
    } else if (*compared->problem || *compared->broken) {
        conclude(finding, RESULT_UNKNOWN, "%s could not be examined in full: %s", operands->to_name,
                 *compared->problem ? compared->problem : compared->broken);
    } else if (!compared->size) {
        conclude(finding, RESULT_FAIL, "%s is empty", operands->to_name);
    } else if (compared->size < SHORTEST_JUDGED_CIPHERTEXT) {
        conclude(finding, RESULT_UNKNOWN, "%s has only %" PRIu64 " bytes, too few to tell random from not",
                 operands->to_name, compared->size);
    } else if (*compared->framing) {
        conclude(finding, RESULT_UNKNOWN, "%s does not look random, but it is %s", operands->to_name,
                 compared->framing);
        advise(finding, "decrypt it with --check, and claim that the result is identical");
    } else if (!compared->random) {
        conclude(finding, RESULT_FAIL, "%s does not look random: %.3f bits a byte", operands->to_name,
                 (double)compared->entropy / PER_MILLE);
    } else if (*compared->unsearched) {
        conclude(finding, RESULT_UNKNOWN, "%s looks random, but %s", operands->to_name, compared->unsearched);
    } else if (compared->size * PER_MILLE * IMPLAUSIBLE_SHRINKAGE <
               compared->source_size * (compared->compressible - 1)) {
        conclude(finding, RESULT_UNKNOWN, "%s looks random, but its %s bytes seem too few to hold %s",
                 operands->to_name, show_count(compared->size).text, operands->from_name);
        advise(finding, "decrypt it with --check, and claim that the result is identical");
    } else {
        conclude(finding, RESULT_PASS,
                 "%s looks random (%.3f bits a byte), and neither holds nor decodes to a %" PRIu64
                 "-byte piece of %s",
                 operands->to_name, (double)compared->entropy / PER_MILLE, compared->piece,
                 operands->from_name);
    }
}

void judge_looks_encrypted(struct finding *finding, const struct claim *claim)
{
    AUTO(operands) struct operands operands;
    struct comparison_fields compared;

    if (!find_operands(finding, claim, &operands))
        return;

    /* Digests can show that the source is there, but not that no piece of it is. */
    if (operands.comparison || (compare_digests(&operands, &compared) && compared.matched))
        conclude_encryption(finding, &operands,
                            operands.comparison ? &operands.comparison->comparison : &compared);
    else
        conclude_uncompared(finding, claim);
    if (finding->result == RESULT_FAIL)
        advise(finding, "pass all of the data through a real cipher, such as AES-GCM, before writing it");

    /* Any random file would pass so far, so this run must also have written it. */
    if (finding->result != RESULT_FAIL && operands.to.root && !anything_written(operands.to.root)) {
        conclude(finding, RESULT_FAIL, "%s is there, but this run did not write it", operands.to_name);
        advise(finding, "write the result to %s", operands.to_name);
        cite_witness(finding, operands.copy);
        finding->needs_complete |= ASPECT_CHANGES;
    }
    if (finding->result == RESULT_PASS && !operands.to.root)
        conclude_unhashed(finding, &operands.to, operands.to.path);

    explain_writes(finding, operands.to.root);
    mention_samples(finding, WORK_CRYPTOGRAPHY);
}
