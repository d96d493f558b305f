/*
 * Substring search for all pieces of a large original at once.
 *
 * Any piece contains a stretch that the sieve knows, and within it a whole anchor (anchors.h). The sieve
 * rules out nearly all offsets of the input, and provably none at which such a stretch begins (sieve.c).
 * sift() makes a candidate of each offset in the `stride` bytes after one that passed, since the anchor
 * begins there, and of each that is too close to the end of the window for the sieve to tell. find_anchor()
 * looks up only the candidates in the index, so it finds the anchor of every piece.
 *
 * For such an anchor, try_anchor() compares the input with the original in both directions, so no result
 * rests on a hash. follow() then extends the match for as long as the bytes are equal. A protocol may insert
 * framing such as chunk headers, so for FRAMING_LIMIT bytes after a match, resumes() checks whether the
 * original goes on where it left off.
 *
 * An anchor with COPY_LIMIT copies starts a match even if none of them extends to a piece, since one that was
 * not indexed might. If the input has only such matches, matcher_finish() has doubts.c settle them.
 *
 * Files that are shorter than a piece have no anchor, and are left to needles.c.
 */
#include "content/match/matcher.h"

/* A match resumes if its next RESUME_SIZE bytes occur within FRAMING_LIMIT bytes of the input. */
#define FRAMING_LIMIT 1024
#define RESUME_SIZE 16
/* Pieces that overlap by more than this are one stretch that the original has twice. */
#define CHANCE_OVERLAP 24
/* How much white space before and after a folded match counts as part of it. */
#define EDGE_GAP_LIMIT 2
/* The slots for this many offsets are prefetched together. */
#define PROBE_BATCH 16

/* Records that the original was found from `start` to `end`. */
static void record_match(struct matcher *matcher, uint64_t start, uint64_t end)
{
    matcher->hits++;
    coverage_add(matcher->found, (struct span){start, end});
}

static void on_needle(void *context, const struct needle *needle)
{
    struct matcher *matcher = context;
    if (!needle->weak) {
        matcher->certain = matcher->found_needle = true;
        record_match(matcher, needle->offset, needle->offset + needle->size);
        return;
    }

    if (!matcher->weak_match || needle->size > matcher->weak_match->size)
        matcher->weak_match = needle;
    if (needle->varied)
        matcher->varied_weak_match = needle;
}

/* How long a match was before it was folded. */
static uint64_t unfolded_size(const struct anchor_index *index, struct span match)
{
    uint64_t size = match.end - match.start;
    if (!index->gaps || !size || size >= PIECE)
        return size;

    struct bytes gaps = original_peek(index->gaps, match.start, size + 1);
    for (size_t i = 0, last = size; i < gaps.size && i <= last; i++)
        size += MIN((uint8_t)gaps.data[i], i == 0 || i == last ? EDGE_GAP_LIMIT : UINT8_MAX);
    return size;
}

/* Counts the bytes before `end` that equal the original before `offset`, up to `limit`. */
static size_t equal_behind(struct original *original, uint64_t offset, const char *end, size_t limit)
{
    size_t equal = 0;
    while (equal < MIN(limit, offset)) {
        struct bytes previous = original_peek(original, offset - equal - 1, 1);
        if (!previous.size || *previous.data != *(end - equal - 1))
            break;
        equal++;
    }
    return equal;
}

static struct bytes window_ahead(const struct matcher *matcher, size_t limit)
{
    return (struct bytes){matcher->window.data + matcher->at, MIN(matcher->window.size - matcher->at, limit)};
}

/* A piece that begins at `start` in the original has been found at `position` in the searched bytes. */
static void note_order(struct matcher *matcher, uint64_t start, uint64_t position)
{
    bool abuts =
        matcher->followed && position <= matcher->ended_at && position + CHANCE_OVERLAP > matcher->ended_at;
    bool continues =
        matcher->followed && start <= matcher->cursor && start + CHANCE_OVERLAP > matcher->cursor;

    if (continues)
        return;
    matcher->jumped |= abuts;
    matcher->ordered_from = start;
}

struct anchor_match {
    struct span span; /* the longest match, in the original */
    uint64_t offset;  /* where its anchor is in the original */
    int copies;       /* how many indexed anchors equal the input */
};

/* Compares the input at `ahead` with each anchor that has its hash. */
static struct anchor_match longest_match(const struct matcher *matcher, struct bytes ahead)
{
    const struct anchor_index *index = matcher->index;
    struct anchor_match best = {0};

    for (struct probe probe = probe_begin(index, hash_anchor(ahead.data)); probe_next(index, &probe);) {
        uint64_t offset = anchor_offset(index, probe.number);
        size_t forward = original_count_equal(index->original, offset, ahead);
        if (forward < ANCHOR)
            continue;

        size_t backward =
            equal_behind(index->original, offset, ahead.data, MIN(matcher->at, index->stride + PIECE));
        best.copies++;
        if (forward + backward > best.span.end - best.span.start) {
            best.span = (struct span){offset - backward, offset + forward};
            best.offset = offset;
        }
    }
    return best;
}

static bool repeats_pattern(const char *at, size_t size)
{
    return memcmp(at, at + PADDING_PERIOD, size - PADDING_PERIOD) == 0;
}

/* Returns how far to move on from padding that is in the original, but is too short there to be a match. */
static size_t padding_to_skip(const struct matcher *matcher)
{
    struct bytes ahead = window_ahead(matcher, SIZE_MAX);
    size_t behind = matcher->index->stride + PIECE, run = ANCHOR;

    /* Deep inside a run, a later offset would compare the very same bytes in both directions. */
    if (matcher->at >= behind && repeats_pattern(ahead.data - behind, behind + ANCHOR)) {
        while (run + ANCHOR <= ahead.size && repeats_pattern(ahead.data + run - ANCHOR, ANCHOR + ANCHOR))
            run += ANCHOR;
        if (run > PADDING_PIECE)
            return run - PADDING_PIECE;
    }

    /* An anchor that reaches beyond the run is not padding, and must not be passed over. */
    size_t limit = MIN(ahead.size, 2 * ANCHOR - PADDING_PERIOD - 1);
    run = ANCHOR;
    while (run < limit && ahead.data[run] == ahead.data[run - PADDING_PERIOD])
        run++;
    return run - ANCHOR + 1;
}

/*
 * In a run, a match can reach back over input that the previous one has taken, and so close a gap in the
 * original with bytes that count twice. Returns how many of its first bytes are such. It begins at `start` in
 * the original, and at `position` in the searched bytes.
 */
static uint64_t counted_twice(const struct matcher *matcher, uint64_t start, uint64_t position)
{
    uint64_t taken = matcher->ended_at - MIN(position, matcher->ended_at);
    return start <= matcher->cursor && matcher->cursor < start + taken ? taken : 0;
}

/* Starts a match if the input at `at`, whose hash is in the index, lies in a piece. Otherwise moves on. */
static void try_anchor(struct matcher *matcher)
{
    const struct anchor_index *index = matcher->index;
    struct bytes ahead = window_ahead(matcher, PADDING_PIECE);
    bool padding = is_padding(ahead.data);
    struct anchor_match match = longest_match(matcher, ahead);

    uint64_t needed = match.copies >= COPY_LIMIT && !index->gaps ? ANCHOR : PIECE;
    if (padding)
        needed = MIN(PADDING_PIECE, MAX(index->original->size, PIECE));
    uint64_t size = unfolded_size(index, match.span);
    if (size < needed) {
        matcher->at += padding && match.copies ? padding_to_skip(matcher) : 1;
        return;
    }

    /* This records the part before the anchor. follow() records the rest. */
    uint64_t anchor_position = matcher->dropped + matcher->at, backward = match.offset - match.span.start;
    backward -= counted_twice(matcher, match.span.start, anchor_position - backward);
    note_order(matcher, match.offset - backward, anchor_position - backward);
    record_match(matcher, match.offset - backward, match.offset);
    matcher->followed += backward;
    matcher->cursor = match.offset;
    matcher->following = true;
    matcher->certain |= size >= PIECE;
}

/* Whether a CRLF before these bytes is HTTP's own: that of the last chunk, or of a multipart boundary. */
static bool ends_http_body(struct bytes after)
{
    return (after.size >= 5 && memcmp(after.data, "0\r\n\r\n", 5) == 0) ||
           (after.size >= 3 && memcmp(after.data, "--", 2) == 0);
}

/* HTTP's framing has these characters too, so finding them after it does not show that they were sent. */
static bool is_like_framing(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!text.data[i] || !strchr("\r\n0-", text.data[i]))
            return false;
    return true;
}

/* Notes that the next `equal` bytes match. No anchor is looked for in them, so any piece may overlap them. */
static void note_doubts(struct matcher *matcher, size_t equal)
{
    size_t start = matcher->at - MIN(matcher->at, PIECE - 1);
    size_t end = MIN(matcher->at + equal + PIECE - 1, matcher->window.size);

    /* Without room for the pieces, the match has to stand. */
    if (!matcher->certain &&
        !doubts_add(&matcher->doubts, (struct bytes){matcher->window.data + start, end - start}))
        matcher->certain = true;
}

/* Extends the current match for as long as the input equals the original. */
static void follow(struct matcher *matcher)
{
    struct bytes ahead = window_ahead(matcher, SIZE_MAX);
    size_t equal = original_count_equal(matcher->index->original, matcher->cursor, ahead);
    struct bytes after = {ahead.data + equal, ahead.size - equal};

    if (matcher->cursor + equal == matcher->index->original->size && equal >= 2 &&
        memcmp(after.data - 2, "\r\n", 2) == 0 && ends_http_body(after))
        equal -= 2;

    matcher->certain |= equal >= PIECE;
    note_doubts(matcher, equal);
    record_match(matcher, matcher->cursor, matcher->cursor + equal);
    matcher->cursor += equal;
    matcher->followed += equal;
    matcher->at += equal;
    matcher->ended_at = matcher->dropped + matcher->at;
    matcher->whole_in_order |= !matcher->ordered_from && matcher->cursor == matcher->index->original->size;
    matcher->following = equal == ahead.size;
    matcher->resume_distance = matcher->cursor < matcher->index->original->size ? FRAMING_LIMIT : 0;
}

/* Whether the latest match goes on at the current offset of the input. */
static bool resumes(struct matcher *matcher)
{
    size_t size = MIN(RESUME_SIZE, matcher->index->original->size - matcher->cursor);
    struct bytes ahead = window_ahead(matcher, size);

    matcher->resume_distance--;
    return original_count_equal(matcher->index->original, matcher->cursor, ahead) == size &&
           (size == RESUME_SIZE || !is_like_framing(ahead));
}

/* Replaces the candidates with those from the current offset to the end of the window. */
static void sift(struct matcher *matcher)
{
    const struct anchor_index *index = matcher->index;
    size_t start = matcher->at - MIN(matcher->at, index->stride - 1), size = matcher->window.size;
    spans *candidates = &matcher->candidates;

    candidates->count = 0;
    if (size - start >= index->sieve.length)
        sieve_find(&index->sieve, (struct bytes){matcher->window.data + start, size - start},
                   matcher->dropped + start, candidates);
    vec_each(span, candidates)
        span->end += index->stride - 1;

    matcher->next_candidate = 0;
    matcher->sifted_until = matcher->dropped + size;
    vec_push(candidates,
             (struct span){matcher->sifted_until - MIN(size, index->sieve.length), matcher->sifted_until});
}

/* Returns the next span of candidates from the current offset on, as offsets in the window. */
static struct span next_candidates(struct matcher *matcher)
{
    uint64_t position = matcher->dropped + matcher->at;
    if (matcher->sifted_until < matcher->dropped + matcher->window.size)
        sift(matcher);

    /* The last span reaches the end of the window. */
    while (matcher->candidates.at[matcher->next_candidate].end <= position)
        matcher->next_candidate++;

    struct span span = matcher->candidates.at[matcher->next_candidate];
    return (struct span){MAX(span.start, position) - matcher->dropped, span.end - matcher->dropped};
}

/* Returns the first offset of `data` in `span` whose hash is in the index, or else the end of `span`. */
static size_t find_anchor(const struct anchor_index *index, const char *data, struct span span)
{
    /* The first offset is tried alone, since in data that resembles the original it is often the one. */
    for (size_t at = span.start, batch = 1; at < span.end; at += batch, batch = PROBE_BATCH) {
        struct probe probes[PROBE_BATCH];
        size_t count = MIN(batch, span.end - at);
        for (size_t i = 0; i < count; i++)
            probes[i] = probe_begin(index, hash_anchor(data + at + i));
        for (size_t i = 0; i < count; i++)
            if (probe_next(index, &probes[i]))
                return at + i;
    }
    return span.end;
}

/* Searches the window except for its last `reserve` bytes, since judging a match needs the bytes after it. */
static void scan(struct matcher *matcher, size_t reserve)
{
    const struct anchor_index *index = matcher->index;
    size_t size = matcher->window.size;
    size_t end = size - MIN(size, reserve);
    size_t last_anchor = size - MIN(size, ANCHOR - 1);
    if (index->needles && matcher->needles_at < end)
        needles_scan(index->needles,
                     (struct bytes){matcher->window.data + matcher->needles_at, size - matcher->needles_at},
                     end - matcher->needles_at, on_needle, matcher);
    matcher->needles_at = MAX(matcher->needles_at, end);

    while (matcher->at < end) {
        if (matcher->following || (matcher->resume_distance && resumes(matcher))) {
            follow(matcher);
            continue;
        }

        /* While a match may resume, the search takes only one step at a time. */
        struct span span = {matcher->at, matcher->at + 1};
        if (!matcher->resume_distance)
            span = next_candidates(matcher);
        span.end = MIN(span.end, end);

        struct span whole_anchors = {span.start, MIN(span.end, last_anchor)};
        size_t found = find_anchor(index, matcher->window.data, whole_anchors);
        matcher->at = found < whole_anchors.end ? found : span.end;
        if (found < whole_anchors.end)
            try_anchor(matcher);
    }
}

void matcher_add(struct matcher *matcher, struct bytes data)
{
    /* The window keeps enough of the searched bytes for a match to be extended backwards. */
    size_t spent = matcher->at - MIN(matcher->at, matcher->index->stride + PIECE);
    spent = MIN(spent, matcher->needles_at);
    buf_drop(&matcher->window, spent);
    matcher->dropped += spent;
    matcher->needles_at -= spent;
    matcher->at -= spent;

    buf_add(&matcher->window, data.data, data.size);
    scan(matcher, PADDING_PIECE);
}

void matcher_retract(struct matcher *matcher)
{
    matcher->hits = 0;
    matcher->found->count = 0;
}

void matcher_finish(struct matcher *matcher)
{
    scan(matcher, 0);
    if (matcher->hits && !matcher->certain && doubts_refute(&matcher->doubts, matcher->index))
        matcher_retract(matcher);

    doubts_cleanup(&matcher->doubts);
    buf_cleanup(&matcher->window);
    free(TAKE(matcher->candidates.at));
}
