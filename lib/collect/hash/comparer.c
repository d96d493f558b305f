#include "collect/hash/comparer.h"

#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "content/match/outcome.h"
#include "content/match/search.h"

/* Honest data decodes to the source, a few times over if layers nest, or to a modest multiple of itself. */
#define BUDGET_BASE (256 * MIB)
#define BUDGET_PER_SOURCE_BYTE 8
#define BUDGET_PER_INPUT_BYTE 100

struct stream {
    VEC(struct extent) extents;
    VEC(uint64_t) starts;
    uint64_t size;
    struct stream_end end;
};

typedef VEC(struct stream *) streams;

struct comparer {
    struct flow_tap tap;
    const struct hash_plan *plan;
    struct map originals; /* by path; NULL for one that did not exist */
    struct map peers;     /* their streams, by address */
    int spool;
    uint64_t spooled;
    char *spool_problem;
};

static void on_data(struct flow_tap *tap, void **slot, struct bytes data)
{
    struct comparer *comparer = CONTAINER_OF(tap, struct comparer, tap);
    struct stream *stream = *slot = *slot ?: NEW(struct stream);
    if (comparer->spool_problem)
        return;
    if (comparer->spool < 0 && (comparer->spool = file_large_scratch()) < 0) {
        comparer->spool_problem = xprintf("the payloads could not be spooled: %s", error_message());
        return;
    }
    if (fd_write(comparer->spool, data.data, data.size) < 0) {
        comparer->spool_problem =
            xprintf("the payloads could not be spooled (%s); set TMPDIR", strerror(errno));
        return;
    }

    struct extent *last = stream->extents.count ? &stream->extents.at[stream->extents.count - 1] : NULL;
    if (last && last->offset + last->size == comparer->spooled) {
        last->size += data.size;
    } else {
        vec_push(&stream->extents, (struct extent){comparer->spooled, data.size});
        vec_push(&stream->starts, stream->size);
    }
    comparer->spooled += data.size;
    stream->size += data.size;
}

static void on_end(struct flow_tap *tap, void *tapped, const struct stream_end *end)
{
    struct stream *stream = tapped ?: NEW(struct stream);
    streams *list = map_make(&CONTAINER_OF(tap, struct comparer, tap)->peers, KEY(end->peer), sizeof(*list));
    stream->end = *end;
    vec_push(list, stream);
}

struct comparer *comparer_new(const struct hash_plan *plan)
{
    struct comparer *comparer = NEW(struct comparer);
    *comparer = (struct comparer){.tap = {on_data, on_end}, .plan = plan, .spool = -1};
    vec_each(pairing, &plan->pairings) {
        struct map_entry *entry = map_put(&comparer->originals, bytes_of(pairing->source));
        entry->value = entry->value ?: original_open(pairing->source);
    }
    return comparer;
}

struct flow_tap *comparer_tap(struct comparer *comparer)
{
    vec_each(pairing, &comparer->plan->pairings)
        if (!pairing->destination)
            return &comparer->tap;
    return NULL;
}

/* One source, ready to be looked for. */
struct subject {
    struct original *original;
    struct index *index;
    struct folded *folded;
    struct comparison_fields facts;
    struct sink *sink;
};

static struct peeling start_peeling(const struct subject *subject)
{
    return (struct peeling){
        .original = subject->original,
        .index = subject->index,
        .budget = BUDGET_BASE + BUDGET_PER_SOURCE_BYTE * subject->original->size,
        .folded = subject->folded,
    };
}

static void search(struct peeling *peeling, const struct stored *stored, struct comparison_fields *facts)
{
    peeling->budget += BUDGET_PER_INPUT_BYTE * stored->size;
    uint64_t key_length = search_stored(peeling, stored);
    facts->key_length = facts->key_length ?: key_length;
    facts->size += stored->size;
}

static int emit(const struct subject *subject, struct comparison_fields facts)
{
    facts.problem = subject->original->problem ?: facts.problem;
    return sink_emit(subject->sink,
                     &(struct event){.type = EVENT_COMPARISON, .time = host_now(), .comparison = facts});
}

static int report(const struct subject *subject, struct peeling *peeling, const struct outcome *outcome,
                  struct comparison_fields facts)
{
    AUTO_FREE char *unsearched = outcome_unsearched(peeling, facts.address != NULL);
    facts.matched = outcome_matched(peeling);
    facts.whole = outcome->complete ? facts.files : peeling->whole.entries.count;
    facts.names = outcome->names;
    facts.difference = outcome->difference;
    facts.opaque = outcome->doubt;
    facts.unsearched = unsearched;
    facts.format = peeling->hits ? peeling->format : peeling->largest.format;
    facts.packed = peeling->packed;
    facts.entropy = peeling->largest.entropy;

    /* What could not be decoded does not matter once all of the source has been found elsewhere. */
    if (peeling->exhausted)
        facts.problem = "it decodes to far more than the source, or through too many layers";
    else if (peeling->unsupported && !outcome->complete)
        facts.problem = facts.problem ?: peeling->unsupported;
    return emit(subject, facts);
}

/* A directory is listed as an archive would be, since each of its files may be compressed by itself. */
static int search_entry(struct peeling *peeling, const struct tree *tree, const struct tree_entry *entry,
                        struct container *directory, struct comparison_fields *facts)
{
    struct stat status = {0};
    uint64_t whole_hits = peeling->whole_hits;
    if (S_ISREG(entry->type)) {
        AUTO_FREE char *path = tree_path(tree, entry);
        AUTO_CLOSE int fd = file_open_regular(path, &status);
        if (fd < 0)
            return fail_errno("%s", path);

        struct extent extent = {.size = (uint64_t)status.st_size};
        search(peeling, &(struct stored){.fd = fd, .extents = &extent, .count = 1, .size = extent.size},
               facts);
    }

    struct archive_member member = {
        .name = entry->name,
        .type = entry->type,
        .target = entry->target,
        .has_data = S_ISREG(entry->type),
    };
    if (directory)
        peeling_list_member(peeling, directory, &member, (uint64_t)status.st_size, whole_hits);
    return 0;
}

static int compare_with_files(const struct subject *subject, const char *destination)
{
    AUTO(tree) struct tree tree = {0};
    AUTO(peeling) struct peeling peeling = start_peeling(subject);
    AUTO_FREE char *problem = tree_list(destination, &tree) < 0 ? xstrdup(error_message()) : NULL;
    struct comparison_fields facts = subject->facts;
    /* A source that is one file, or a directory with one, may have any name in a directory. */
    bool both_trees = tree.entries.count > 1 && subject->original->tree.entries.count > 2;
    peeling.open_members = both_trees;
    struct container *directory = both_trees ? listing_begin(&peeling.listing) : NULL;
    vec_each(entry, &tree.entries)
        if (search_entry(&peeling, &tree, entry, directory, &facts) < 0)
            replace_string(&problem, xstrdup(error_message()));

    if (peeling.broken && tree.entries.count > 2 && peeling.explained < facts.size && !problem)
        problem = xprintf("%s, or is one of several volumes, which were not joined", peeling.broken);

    /* A repository has a few small files that are not ciphertext, such as its key file. */
    facts.random = peeling.largest.random && peeling.orderly_bytes <= MAX(peeling.core_bytes / 20, 4 * KIB);
    if (!facts.random)
        facts.framing =
            peeling.encrypted_members ? "an archive with encrypted members" : peeling.cipher_framing;
    facts.path = destination;
    facts.broken = peeling.broken;
    facts.problem = problem;

    AUTO(outcome) struct outcome outcome = outcome_of_files(&peeling, facts.size, facts.compressible);
    return report(subject, &peeling, &outcome, facts);
}

static struct stored stored_stream(const struct comparer *comparer, const struct stream *stream,
                                   uint64_t size)
{
    return (struct stored){
        .fd = comparer->spool,
        .extents = stream->extents.at,
        .starts = stream->starts.at,
        .count = stream->extents.count,
        .size = MIN(stream->size, size),
    };
}

/* What the peer acknowledged is searched first and counted; then everything else is added. */
static int compare_with_peer(const struct comparer *comparer, const struct subject *subject,
                             const streams *list)
{
    AUTO(peeling) struct peeling peeling = start_peeling(subject);
    struct comparison_fields facts = subject->facts;
    struct address_text address = show_address(list->at[0]->end.peer);
    peeling.wants_all = true;
    vec_each(stream, list) {
        struct stored acknowledged = stored_stream(comparer, *stream, (*stream)->end.acknowledged);
        if ((*stream)->end.outgoing && acknowledged.size)
            search(&peeling, &acknowledged, &facts);
    }

    AUTO(outcome) struct outcome outcome = outcome_of_traffic(&peeling, facts.size, facts.compressible);
    facts.delivered = facts.key_length ? 0 : outcome.bytes;
    facts.size = 0;
    peeling.wants_all = false;
    vec_each(stream, list) {
        struct stored all = stored_stream(comparer, *stream, UINT64_MAX);
        if (!(*stream)->end.outgoing || (*stream)->end.acknowledged < all.size)
            search(&peeling, &all, &facts);
        else
            facts.size += all.size;
        facts.problem = (*stream)->end.incomplete ? "part of the payload was not captured" : facts.problem;
    }
    facts.address = address.text;
    facts.problem = comparer->spool_problem ?: facts.problem;
    return report(subject, &peeling, &outcome, facts);
}

static int compare_with_flows(const struct comparer *comparer, const struct subject *subject)
{
    map_each(entry, &comparer->peers)
        if (compare_with_peer(comparer, subject, entry->value) < 0)
            return -1;
    /* With neither a path nor an address, it says that every flow has been compared. */
    return emit(subject, subject->facts);
}

static int report_source(struct comparer *comparer, struct map_entry *entry, bool with_flows,
                         struct sink *sink)
{
    bool made_by_run = !entry->value;
    struct original *original = entry->value = entry->value ?: original_open(entry->key);
    int result = 0;
    if (!original)
        return sink_emit(sink, &(struct event){.type = EVENT_COMPARISON,
                                               .time = host_now(),
                                               .comparison = {.source = entry->key,
                                                              .problem = "the source does not exist",
                                                              .no_source = true}});
    original_check(original);
    AUTO(folded) struct folded folded = {.original = original};
    struct subject subject = {
        .original = original, .index = index_new(original), .folded = &folded, .sink = sink};
    subject.facts = (struct comparison_fields){.source = entry->key,
                                               .source_size = original->size,
                                               .files = original->files.count,
                                               .piece = index_piece(subject.index),
                                               .compressible = original_compressibility(original),
                                               .made_by_run = made_by_run};
    vec_each(pairing, &comparer->plan->pairings)
        if (result == 0 && streq(pairing->source, entry->key) && (pairing->destination || with_flows))
            result = pairing->destination ? compare_with_files(&subject, pairing->destination)
                                          : compare_with_flows(comparer, &subject);
    index_free(subject.index);
    return result;
}

int comparer_report(struct comparer *comparer, bool with_flows, struct sink *sink)
{
    map_each(entry, &comparer->originals)
        if (report_source(comparer, entry, with_flows, sink) < 0)
            return -1;
    return 0;
}

void comparer_free(struct comparer *comparer)
{
    if (!comparer)
        return;
    map_each(entry, &comparer->originals)
        original_free(entry->value);
    map_each(entry, &comparer->peers) {
        streams *list = entry->value;
        vec_each(stream, list) {
            free((*stream)->extents.at);
            free((*stream)->starts.at);
            free(*stream);
        }
        free(list->at);
    }
    map_clear(&comparer->originals, NULL);
    map_cleanup(&comparer->peers);
    fd_cleanup(&comparer->spool);
    free(comparer->spool_problem);
    free(comparer);
}
