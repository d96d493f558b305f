/*
 * Runs the content searches of a plan. The sources are copied before the run. During it, the payloads of all
 * flows are appended to one spool file. Afterwards each source is indexed and searched for in each
 * destination, and in the traffic of each peer. Every search yields one comparison event.
 *
 * A destination that is a sound compressed copy of the source, and nothing more, is recognised without the
 * index, since pieces could add nothing to that. Anything else is searched again in full.
 */
#include "collect/hash/comparer.h"

#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"
#include "content/match/search.h"
#include "content/match/search_result.h"

/* Honest data decodes to the source, a few times over if layers nest, or to a modest multiple of itself. */
#define BUDGET_BASE (256 * MIB)
#define BUDGET_PER_SOURCE_BYTE 8
#define BUDGET_PER_INPUT_BYTE 100

/* A backup repository counts as random although a few files, such as its key file, are not ciphertext. */
#define PLAIN_SHARE_DIVISOR 20
#define PLAIN_ALLOWANCE (4 * KIB)

/* One direction of a flow, as the extents of the spool that hold it. */
struct spooled_stream {
    VEC(struct stored_extent) extents;
    VEC(uint64_t) starts;
    uint64_t size;
    struct stream_end end;
};

typedef VEC(struct spooled_stream *) spooled_streams;

struct comparer {
    struct flow_tap tap;
    const struct hash_plan *plan;
    struct map originals; /* by path; NULL for one that did not exist */
    struct map peers;     /* their streams, by address */
    int spool;
    uint64_t spooled;
    char *spool_problem;
    struct anchor_index *prepared; /* of one of the originals, or NULL */
};

static void on_data(struct flow_tap *tap, void **slot, struct bytes data)
{
    struct comparer *comparer = CONTAINER_OF(tap, struct comparer, tap);
    if (!*slot)
        *slot = NEW(struct spooled_stream);
    if (comparer->spool_problem)
        return;

    if (comparer->spool < 0)
        comparer->spool = file_large_scratch();
    if (comparer->spool < 0) {
        comparer->spool_problem = xprintf("the payloads could not be spooled: %s", error_message());
        return;
    }
    if (fd_write(comparer->spool, data.data, data.size) < 0) {
        comparer->spool_problem =
            xprintf("the payloads could not be spooled (%s); set TMPDIR", strerror(errno));
        return;
    }

    struct spooled_stream *stream = *slot;
    struct stored_extent *last =
        stream->extents.count ? &stream->extents.at[stream->extents.count - 1] : NULL;
    if (last && last->offset + last->size == comparer->spooled) {
        last->size += data.size;
    } else {
        vec_push(&stream->extents, (struct stored_extent){comparer->spooled, data.size});
        vec_push(&stream->starts, stream->size);
    }
    comparer->spooled += data.size;
    stream->size += data.size;
}

static void on_end(struct flow_tap *tap, void *tap_state, const struct stream_end *end)
{
    struct spooled_stream *stream = tap_state ?: NEW(struct spooled_stream);
    spooled_streams *list =
        map_make(&CONTAINER_OF(tap, struct comparer, tap)->peers, KEY(end->peer), sizeof(*list));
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

static bool is_uncompressed_file(const char *path)
{
    /* Merely opening a device or a pipe can have effects. */
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;

    AUTO_CLOSE int fd = file_open_regular(path, &status);
    if (fd < 0)
        return false;

    struct stored_extent extent = {.size = (uint64_t)status.st_size};
    return !stored_is_compressed(
        &(struct stored){.fd = fd, .extents = &extent, .count = 1, .size = extent.size});
}

void comparer_prepare(struct comparer *comparer)
{
    /* Only the source that is reported first is prepared, so that there is never more than one index. */
    const struct map_entry *first = comparer->originals.entries.at;
    vec_each(pairing, &comparer->plan->pairings) {
        if (comparer->prepared || !first->value || !streq(pairing->source, first->key))
            continue;
        if (!pairing->destination || !is_uncompressed_file(pairing->destination))
            continue;

        original_check(first->value);
        comparer->prepared = index_new(first->value);
    }
}

struct flow_tap *comparer_tap(struct comparer *comparer)
{
    vec_each(pairing, &comparer->plan->pairings)
        if (!pairing->destination)
            return &comparer->tap;
    return NULL;
}

/* One source, ready to be looked for. */
struct indexed_source {
    struct original *original;
    struct anchor_index *index; /* built on first use */
    struct folded *folded;
    struct comparison_fields fields;
    struct sink *sink;
};

static struct unwrapper unwrapper_for_whole_files(const struct indexed_source *source)
{
    return (struct unwrapper){
        .original = source->original,
        .budget = BUDGET_BASE + BUDGET_PER_SOURCE_BYTE * source->original->size,
    };
}

static struct unwrapper unwrapper_for_pieces(struct indexed_source *source)
{
    if (!source->index)
        source->index = index_new(source->original);

    struct unwrapper unwrapper = unwrapper_for_whole_files(source);
    unwrapper.index = source->index;
    unwrapper.folded = source->folded;
    return unwrapper;
}

/* Fails only if `unwrapper` has no index and needs one. */
static int search(struct unwrapper *unwrapper, const struct stored *stored, struct comparison_fields *fields)
{
    unwrapper->budget += BUDGET_PER_INPUT_BYTE * stored->size;
    fields->size += stored->size;
    if (!unwrapper->index)
        return search_whole_files(unwrapper, stored) ? 0 : fail("it is not only compressed data");

    uint64_t key_length = search_stored(unwrapper, stored);
    fields->key_length = fields->key_length ?: key_length;
    return 0;
}

static int emit(const struct indexed_source *source, struct comparison_fields fields)
{
    fields.problem = source->original->problem ?: fields.problem;
    return sink_emit(source->sink,
                     &(struct event){.type = EVENT_COMPARISON, .time = host_now(), .comparison = fields});
}

static int report(const struct indexed_source *source, struct unwrapper *unwrapper,
                  const struct search_result *result, struct comparison_fields fields)
{
    AUTO_FREE char *unsearched = search_gap_reason(unwrapper, fields.address != NULL);
    fields.matched = search_bytes_matched(unwrapper);
    fields.whole = result->complete ? fields.files : unwrapper->whole.entries.count;
    fields.names = result->names;
    fields.difference = result->difference;
    fields.opaque = result->doubt;
    fields.unsearched = unsearched;
    fields.format = unwrapper->hits ? unwrapper->format : unwrapper->largest.format;
    fields.packed = unwrapper->packed;
    fields.entropy = unwrapper->largest.entropy;

    /* What could not be decoded does not matter once all of the source has been found elsewhere. */
    if (unwrapper->exhausted)
        fields.problem = "it decodes to far more than the source, or through too many layers";
    else if (unwrapper->unsupported && !result->complete)
        fields.problem = fields.problem ?: unwrapper->unsupported;
    return emit(source, fields);
}

/* A directory is listed as an archive would be, since each of its files may be compressed by itself. */
static int search_entry(struct unwrapper *unwrapper, const struct tree *tree, const struct tree_entry *entry,
                        struct listed_archive *directory, struct comparison_fields *fields)
{
    struct stat status = {0};
    uint64_t whole_hits = unwrapper->whole_hits;
    if (S_ISREG(entry->type)) {
        AUTO_FREE char *path = tree_path(tree, entry);
        AUTO_CLOSE int fd = file_open_regular(path, &status);
        if (fd < 0)
            return fail_errno("%s", path);

        struct stored_extent extent = {.size = (uint64_t)status.st_size};
        struct stored stored = {.fd = fd, .extents = &extent, .count = 1, .size = extent.size};
        if (search(unwrapper, &stored, fields) < 0)
            return -1;
    }

    struct archive_member member = {
        .name = entry->name,
        .type = entry->type,
        .target = entry->target,
        .has_data = S_ISREG(entry->type),
    };
    if (directory)
        unwrapper_list_member(unwrapper, directory, &member, (uint64_t)status.st_size, whole_hits);
    return 0;
}

/* One search of a destination. */
struct file_search {
    struct unwrapper unwrapper;
    struct comparison_fields fields;
    char *problem;
    struct search_result result;
};

static void file_search_cleanup(struct file_search *attempt)
{
    unwrapper_cleanup(&attempt->unwrapper);
    search_result_cleanup(&attempt->result);
    free(attempt->problem);
}

static void search_tree(struct file_search *attempt, const struct tree *tree)
{
    struct unwrapper *unwrapper = &attempt->unwrapper;
    struct comparison_fields *fields = &attempt->fields;

    /* A source that is one file, or a directory with one, may have any name in a directory. */
    bool both_trees = tree->entries.count > 1 && unwrapper->original->tree.entries.count > 2;
    unwrapper->member_depth = both_trees;
    struct listed_archive *directory = both_trees ? listing_begin(&unwrapper->listing) : NULL;

    vec_each(entry, &tree->entries) {
        if (search_entry(unwrapper, tree, entry, directory, fields) < 0)
            replace_string(&attempt->problem, xstrdup(error_message()));
        if (attempt->problem && !unwrapper->index)
            return;
    }

    if (unwrapper->broken && tree->entries.count > 2 && unwrapper->explained < fields->size &&
        !attempt->problem)
        attempt->problem =
            xprintf("%s, or is one of several volumes, which were not joined", unwrapper->broken);
    attempt->result = search_result_of_files(unwrapper, fields->size, fields->compressible);
}

static bool is_sound_copy(const struct file_search *attempt)
{
    const struct unwrapper *unwrapper = &attempt->unwrapper;
    return attempt->result.complete && unwrapper->hits && !attempt->problem && !unwrapper->broken &&
           !unwrapper->unsupported && !unwrapper->exhausted && !unwrapper->encrypted_members;
}

static int report_files(const struct indexed_source *source, struct file_search *attempt,
                        const char *destination)
{
    struct unwrapper *unwrapper = &attempt->unwrapper;
    struct comparison_fields fields = attempt->fields;
    fields.random =
        unwrapper->largest.random &&
        unwrapper->nonrandom_bytes <= MAX(unwrapper->leaf_bytes / PLAIN_SHARE_DIVISOR, PLAIN_ALLOWANCE);
    if (!fields.random)
        fields.framing =
            unwrapper->encrypted_members ? "an archive with encrypted members" : unwrapper->cipher_format;
    fields.path = destination;
    fields.broken = unwrapper->broken;
    fields.problem = attempt->problem;
    return report(source, unwrapper, &attempt->result, fields);
}

static int compare_with_files(struct indexed_source *source, const char *destination)
{
    AUTO(tree) struct tree tree = {0};
    AUTO_FREE char *problem = tree_list(destination, &tree) < 0 ? xstrdup(error_message()) : NULL;
    if (!problem) {
        AUTO(file_search) struct file_search quick = {
            .unwrapper = unwrapper_for_whole_files(source),
            .fields = source->fields,
        };
        search_tree(&quick, &tree);
        if (is_sound_copy(&quick))
            return report_files(source, &quick, destination);
    }

    AUTO(file_search) struct file_search full = {
        .unwrapper = unwrapper_for_pieces(source),
        .fields = source->fields,
        .problem = TAKE(problem),
    };
    search_tree(&full, &tree);
    return report_files(source, &full, destination);
}

static struct stored stored_stream(const struct comparer *comparer, const struct spooled_stream *stream,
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
static int compare_with_peer(const struct comparer *comparer, struct indexed_source *source,
                             const spooled_streams *list)
{
    AUTO(unwrapper) struct unwrapper unwrapper = unwrapper_for_pieces(source);
    struct comparison_fields fields = source->fields;
    struct address_text address = show_address(list->at[0]->end.peer);

    unwrapper.wants_all = true;
    vec_each(stream, list) {
        struct stored acknowledged = stored_stream(comparer, *stream, (*stream)->end.acknowledged);
        if ((*stream)->end.outgoing && acknowledged.size)
            search(&unwrapper, &acknowledged, &fields);
    }

    AUTO(search_result) struct search_result result =
        search_result_of_traffic(&unwrapper, fields.size, fields.compressible);
    fields.delivered = fields.key_length ? 0 : result.bytes;

    fields.size = 0;
    unwrapper.wants_all = false;
    vec_each(stream, list) {
        struct stored all = stored_stream(comparer, *stream, UINT64_MAX);
        if (!(*stream)->end.outgoing || (*stream)->end.acknowledged < all.size)
            search(&unwrapper, &all, &fields);
        else
            fields.size += all.size;
        if ((*stream)->end.incomplete)
            fields.problem = "part of the payload was not captured";
    }

    fields.address = address.text;
    fields.problem = comparer->spool_problem ?: fields.problem;
    return report(source, &unwrapper, &result, fields);
}

static int compare_with_flows(const struct comparer *comparer, struct indexed_source *source)
{
    map_each(entry, &comparer->peers)
        if (compare_with_peer(comparer, source, entry->value) < 0)
            return -1;

    /* An event with neither a path nor an address says that every flow has been compared. */
    return emit(source, source->fields);
}

static int report_missing_source(const char *path, struct sink *sink)
{
    struct event event = {.type = EVENT_COMPARISON, .time = host_now()};
    event.comparison = (struct comparison_fields){
        .source = path,
        .problem = "the source does not exist",
        .no_source = true,
    };
    return sink_emit(sink, &event);
}

static int report_source(struct comparer *comparer, struct map_entry *entry, bool with_flows,
                         struct sink *sink)
{
    /* A source that did not exist before the run may have been made by it. */
    bool made_by_run = !entry->value;
    if (made_by_run)
        entry->value = original_open(entry->key);

    struct original *original = entry->value;
    if (!original)
        return report_missing_source(entry->key, sink);
    original_check(original);

    AUTO(folded) struct folded folded = {.original = original};
    struct indexed_source source = {
        .original = original,
        .index = TAKE(comparer->prepared),
        .folded = &folded,
        .sink = sink,
    };
    source.fields = (struct comparison_fields){
        .source = entry->key,
        .source_size = original->size,
        .files = original->files.count,
        .piece = piece_for(original->size),
        .compressible = original_compressibility(original),
        .made_by_run = made_by_run,
    };

    int result = 0;
    vec_each(pairing, &comparer->plan->pairings) {
        if (result != 0 || !streq(pairing->source, entry->key))
            continue;
        if (pairing->destination)
            result = compare_with_files(&source, pairing->destination);
        else if (with_flows)
            result = compare_with_flows(comparer, &source);
    }
    index_free(source.index);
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

    index_free(comparer->prepared);
    map_each(entry, &comparer->originals)
        original_free(entry->value);
    map_each(entry, &comparer->peers) {
        spooled_streams *list = entry->value;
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
