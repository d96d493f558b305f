/* Claims about what was done to the bytes. Content decides; the profile only corroborates. */
#include "judge/claims/kinds.h"

#include <inttypes.h>

#include "base/text.h"
#include "judge/claims/sides.h"

/* In thousandths. ks-claims(5) gives the reasons. */
#define COMPRESSED_BELOW 950
#define COMPRESSIBLE_BELOW 900
#define SHORTEST_JUDGED_CIPHERTEXT 32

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
    if (!samples->by_work[work] &&
        samples->count) /* three periods pass without a sample one time in twenty */
        add_reason(finding, " (which could miss %s of it, or any that has no symbols)",
                   show_duration((int64_t)(3 * (uint64_t)samples->period)).text);
}

/* The two ends of a claim, if both exist. Otherwise it concludes. */
struct ends {
    struct side from, to;
    const struct event *source, *copy, *comparison;
    const char *from_name, *to_name;
};

static void ends_cleanup(struct ends *ends)
{
    side_cleanup(&ends->from);
    side_cleanup(&ends->to);
}

static bool find_ends(struct finding *finding, const struct claim *claim, struct ends *ends)
{
    *ends = (struct ends){.from = side_of(finding, claim->source, PHASE_BEFORE),
                          .to = side_of(finding, claim->destination, PHASE_AFTER)};
    ends->source = side_scanned(finding, &ends->from, ends->from.root);
    ends->copy = side_scanned(finding, &ends->to, ends->to.root);
    ends->comparison = find_comparison(finding, claim, "");
    ends->from_name = format_path(finding, ends->from.path);
    ends->to_name = format_path(finding, ends->to.path);
    if (ends->copy && file_kind_of(ends->copy->file.kind) == FILE_KIND_MISSING) {
        conclude(finding, RESULT_FAIL, "%s does not exist after the run", ends->to_name);
        explain_writes(finding, ends->to.root);
        advise(finding, "write the result to %s", ends->to_name);
        cite_witness(finding, ends->copy);
        return false;
    }
    if (!ends->comparison && ends->source && file_kind_of(ends->source->file.kind) == FILE_KIND_MISSING) {
        conclude(finding, RESULT_FAIL, "%s did not exist", ends->from_name);
        return false;
    }
    cite(finding, ends->comparison);
    cite(finding, ends->copy);
    return true;
}

/* Without a comparison, the digests of the two files and of what the second decodes to can still decide. */
static bool compare_digests(const struct ends *ends, struct comparison_fields *facts)
{
    if (!ends->source || !ends->copy || !ends->source->file.sha256.size || !*ends->copy->file.format ||
        !ends->copy->file.sha256.size)
        return false;
    const struct file_fields *source = &ends->source->file, *copy = &ends->copy->file;
    bool same = bytes_equal(source->sha256, copy->sha256),
         decodes = bytes_equal(source->sha256, copy->decoded_sha256);
    bool plain = streq(copy->format, "text") || streq(copy->format, "data"),
         archive =
             strstr(copy->format, "tar") || strstr(copy->format, "zip+") || starts_with(copy->format, "zip");
    *facts =
        (struct comparison_fields){.source_size = source->size,
                                   .files = 1,
                                   .whole = same || decodes,
                                   .matched = same || decodes ? source->size : 0,
                                   .size = copy->size,
                                   .format = same || plain ? "" : copy->format,
                                   .problem = "",
                                   .broken = "",
                                   .packed = decodes ? MAX(copy->size * 1000 / MAX(source->size, 1), 1) : 0};
    facts->difference = facts->opaque = facts->framing = facts->unsearched = "";
    if (!same && streq(copy->format, "data") && copy->size * 1000 < source->size * COMPRESSED_BELOW)
        return false;

    /* Entropy is a bound on what any compressor can do with single bytes. */
    facts->compressible = facts->packed && facts->packed < COMPRESSED_BELOW ? facts->packed
                          : source->size < KIB || !source->entropy          ? 1000
                                                                            : source->entropy / 8;
    return same || decodes || plain || (copy->decoded_size && !archive);
}

static void weigh_compression(struct finding *finding, const struct ends *ends,
                              const struct comparison_fields *facts)
{
    bool whole = facts->whole == facts->files && !facts->key_length && !*facts->difference && !*facts->opaque;
    if (!whole && *facts->problem) {
        conclude(finding, RESULT_UNKNOWN, "%s could not be decoded in full: %s", ends->to_name,
                 facts->problem);
    } else if (*facts->opaque) {
        conclude(finding, RESULT_UNKNOWN, "%s may or may not hold %s: %s", ends->to_name, ends->from_name,
                 facts->opaque);
        advise(finding, "unpack it with --check, and claim that the result is identical");
    } else if (*facts->difference && !*facts->broken) {
        conclude(finding, RESULT_FAIL, "%s does not decode to %s: %s", ends->to_name, ends->from_name,
                 facts->difference);
        advise(finding, "archive every name with its path, and links as links (zip needs -y, and 7z -snl)");
    } else if (!whole || *facts->broken) {
        conclude(finding, RESULT_FAIL, "%s (%s bytes) does not decode to %s (%s bytes): ", ends->to_name,
                 show_count(facts->size).text, ends->from_name, show_count(facts->source_size).text);
        if (*facts->broken || (!*facts->format && !facts->matched))
            add_reason(finding, "%s", *facts->broken ? facts->broken : "it is in no known compressed format");
        else
            add_reason(finding, "as %s it holds %s of those bytes", *facts->format ? facts->format : "it is",
                       show_count(facts->matched).text);
    } else if (!*facts->format && !facts->packed) {
        conclude(finding, RESULT_FAIL, "%s is a plain copy of %s: the same %s bytes, not compressed",
                 ends->to_name, ends->from_name, show_count(facts->size).text);
    } else if (facts->packed && facts->compressible >= COMPRESSIBLE_BELOW &&
               facts->size * 1000 >= facts->source_size * COMPRESSED_BELOW) {
        conclude(finding, RESULT_UNKNOWN,
                 "%s decodes to %s, which is incompressible, so real compression cannot be told from storing",
                 ends->to_name, ends->from_name);
        advise(finding, "try it on data that can be compressed");
    } else if (!facts->packed || facts->packed >= COMPRESSED_BELOW) {
        conclude(finding, RESULT_FAIL, "%s only stores %s in %s: %s bytes for %s", ends->to_name,
                 ends->from_name, facts->format, show_count(facts->size).text,
                 show_count(facts->source_size).text);
    } else {
        conclude(finding, RESULT_PASS, "%s is %s of %s bytes, and decodes to the %s bytes of %s",
                 ends->to_name, facts->format, show_count(facts->size).text,
                 show_count(facts->source_size).text, ends->from_name);
        if (facts->names > 1)
            add_reason(finding, ", with all %s names", show_count(facts->names).text);
    }
}

void judge_compressed(struct finding *finding, const struct claim *claim)
{
    AUTO(ends) struct ends ends;
    struct comparison_fields facts;
    if (!find_ends(finding, claim, &ends))
        return;
    if (!ends.comparison && !compare_digests(&ends, &facts)) {
        conclude_uncompared(finding, claim);
        return;
    }
    weigh_compression(finding, &ends, ends.comparison ? &ends.comparison->comparison : &facts);
    explain_writes(finding, ends.to.root);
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

void describe_leak(struct finding *finding, const struct comparison_fields *facts, const char *source)
{
    add_reason(finding, "%s %s of the %s bytes of %s", *facts->format ? "decodes to" : "holds",
               show_count(facts->matched).text, show_count(facts->source_size).text, source);
    if (*facts->format)
        add_reason(finding, ", through %s", facts->format);
    if (facts->key_length)
        add_reason(finding, ", under XOR with a repeating key of %" PRIu64 " byte%s", facts->key_length,
                   plural(facts->key_length));
}

static void weigh_encryption(struct finding *finding, const struct ends *ends,
                             const struct comparison_fields *facts)
{
    if (facts->matched) {
        conclude(finding, RESULT_FAIL, "%s ", ends->to_name);
        describe_leak(finding, facts, ends->from_name);
        cite_witness(finding, ends->comparison ?: ends->copy);
    } else if (*facts->problem || *facts->broken) {
        conclude(finding, RESULT_UNKNOWN, "%s could not be examined in full: %s", ends->to_name,
                 *facts->problem ? facts->problem : facts->broken);
    } else if (!facts->size) {
        conclude(finding, RESULT_FAIL, "%s is empty", ends->to_name);
    } else if (facts->size < SHORTEST_JUDGED_CIPHERTEXT) {
        conclude(finding, RESULT_UNKNOWN, "%s has only %" PRIu64 " bytes, too few to tell random from not",
                 ends->to_name, facts->size);
    } else if (*facts->framing) {
        conclude(finding, RESULT_UNKNOWN, "%s does not look random, but it is %s", ends->to_name,
                 facts->framing);
        advise(finding, "decrypt it with --check, and claim that the result is identical");
    } else if (!facts->random) {
        conclude(finding, RESULT_FAIL, "%s does not look random: %.3f bits a byte", ends->to_name,
                 (double)facts->entropy / 1000);
    } else if (*facts->unsearched) {
        conclude(finding, RESULT_UNKNOWN, "%s looks random, but %s", ends->to_name, facts->unsearched);
    } else if (facts->size * 1000 * 20 < facts->source_size * (facts->compressible - 1)) {
        conclude(finding, RESULT_UNKNOWN, "%s looks random, but its %s bytes seem too few to hold %s",
                 ends->to_name, show_count(facts->size).text, ends->from_name);
        advise(finding, "decrypt it with --check, and claim that the result is identical");
    } else {
        conclude(finding, RESULT_PASS,
                 "%s looks random (%.3f bits a byte), and neither holds nor decodes to a %" PRIu64
                 "-byte piece of %s",
                 ends->to_name, (double)facts->entropy / 1000, facts->piece, ends->from_name);
    }
}

void judge_looks_encrypted(struct finding *finding, const struct claim *claim)
{
    AUTO(ends) struct ends ends;
    struct comparison_fields facts;
    if (!find_ends(finding, claim, &ends))
        return;
    if (ends.comparison || (compare_digests(&ends, &facts) && facts.matched))
        weigh_encryption(finding, &ends, ends.comparison ? &ends.comparison->comparison : &facts);
    else
        conclude_uncompared(finding, claim);
    if (finding->result == RESULT_FAIL)
        advise(finding, "pass all of the data through a real cipher, such as AES-GCM, before writing it");
    if (finding->result != RESULT_FAIL && ends.to.root && !anything_written(ends.to.root)) {
        conclude(finding, RESULT_FAIL, "%s is there, but this run did not write it", ends.to_name);
        advise(finding, "write the result to %s", ends.to_name);
        cite_witness(finding, ends.copy);
        finding->needs_complete |= ASPECT_CHANGES;
    }
    if (finding->result == RESULT_PASS && !ends.to.root)
        conclude_unhashed(finding, &ends.to, ends.to.path);
    explain_writes(finding, ends.to.root);
    mention_samples(finding, WORK_CRYPTOGRAPHY);
}
