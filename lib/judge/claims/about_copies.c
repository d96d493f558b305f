/*
 * Claims that compare a tree before the run with another after it: identical, contains and same-metadata.
 *
 * They are judged from the scans alone, by walking both trees together. Any difference is a FAIL. If there is
 * none, but a digest or a directory entry is missing from the scans, the claim is UNKNOWN.
 */
#include "judge/claims/kinds.h"

#include <inttypes.h>

#include "base/path.h"
#include "base/text.h"
#include "judge/claims/sides.h"

#define SHOWN_DIGEST_BYTES 6

enum comparison_flags {
    ALLOW_EXTRAS = 1 << 0,     /* DST may have names that SRC lacks */
    COMPARE_METADATA = 1 << 1, /* compare modes, owners and mtimes, and not contents */
};

struct copy_comparison {
    struct finding *finding;
    struct side from, to;
    globs excluded;
    unsigned flags;
    uint64_t names, files, bytes, differences;
    bool undecided; /* the scans lack something */
};

/*
 * Returns the entry of the directory `parent` that has the same last component as `like`, or NULL. Both trees
 * are usually in the same order, so the entry after `previous`, the last that was found, is tried first.
 */
static const struct path_node *child_named(const struct copy_comparison *comparison,
                                           const struct path_node *parent, const struct trie_node *like,
                                           const struct path_node *previous)
{
    const char *name = path_basename(like->path);
    const struct trie_node *next = previous ? previous->name.sibling : parent->name.first_child;
    if (next && streq(path_basename(next->path), name))
        return (const struct path_node *)next;

    AUTO_FREE char *path = path_absolute(parent->name.path, name);
    return files_find(&comparison->finding->model->files, path);
}

static bool exists(const struct event *scanned)
{
    return scanned && !streq(scanned->file.kind, file_kind_name(FILE_KIND_MISSING));
}

static bool exists_at(struct finding *finding, const struct side *side, const struct path_node *node)
{
    struct event storage;
    return exists(side_scanned_in(finding, side, node, &storage));
}

/* An exclusion may be written for either tree, and then applies to both. */
static bool is_excluded(const struct copy_comparison *comparison, const struct side *side,
                        const struct trie_node *name)
{
    const struct side *sides[] = {&comparison->from, &comparison->to};
    if (!comparison->excluded.count)
        return false;

    const char *rest = path_below(name->path, side->root->name.path);
    for (size_t i = 0; i < LENGTH(sides); i++) {
        AUTO_FREE char *path = path_absolute(sides[i]->path, rest + (*rest == '/'));
        globs_each_near(glob, &comparison->excluded, path)
            if (glob_match(glob, path))
                return true;
    }
    return false;
}

/* The first difference becomes the reason, and the rest are counted. Returns whether it is the first. */
static PRINTF(2, 3) bool add_difference(struct copy_comparison *comparison, const char *format, ...)
{
    va_list arguments;

    comparison->differences++;
    if (comparison->differences > 1)
        return false;

    va_start(arguments, format);
    conclude(comparison->finding, RESULT_FAIL, "%s", "");
    buf_vprintf(&comparison->finding->reason, format, arguments);
    va_end(arguments);
    return true;
}

/* Concludes UNKNOWN, unless there is a reason already. A later difference still makes it a FAIL. */
static void note_unhashed(struct copy_comparison *comparison, const struct side *side, const char *path,
                          const struct event *scanned)
{
    struct finding *finding = comparison->finding;
    if (comparison->differences || comparison->undecided)
        return;
    comparison->undecided = true;

    /* The walk goes on, and a FAIL that it finds needs all that it has relied on so far. */
    unsigned needs_complete = finding->needs_complete;
    conclude_unhashed(finding, side, path);
    finding->needs_complete = needs_complete;

    if (scanned && *scanned->file.problem) {
        add_reason(finding, ": %s", scanned->file.problem);
        advise(finding, "make it readable and leave it alone while it is hashed");
    }
}

static void compare_metadata(struct copy_comparison *comparison, const struct event *from,
                             const struct event *to)
{
    const struct file_fields *a = &from->file, *b = &to->file;
    if (a->mode == b->mode && a->uid == b->uid && a->gid == b->gid && a->mtime == b->mtime)
        return;

    /* tar and many file systems keep whole seconds only, and rsync does not set the mtime of a directory that
     * is right to the second. */
    bool coarse = b->mtime % SECOND == 0 || file_kind_of(a->kind) == FILE_KIND_DIRECTORY;
    bool same_time = a->mtime == b->mtime || (coarse && a->mtime / SECOND == b->mtime / SECOND);
    const char *name = format_path(comparison->finding, b->path);

    if (a->mode != b->mode)
        add_difference(comparison, "%s has mode %04" PRIo64 ", not %04" PRIo64, name, b->mode, a->mode);
    else if (a->uid != b->uid || a->gid != b->gid)
        add_difference(comparison, "%s has owner %" PRIu64 ":%" PRIu64 ", not %" PRIu64 ":%" PRIu64, name,
                       b->uid, b->gid, a->uid, a->gid);
    else if (!same_time && file_kind_of(a->kind) != FILE_KIND_LINK)
        add_difference(comparison, "%s has mtime %s, not %s", name, show_date(b->mtime).text,
                       show_date(a->mtime).text);
}

static void compare_contents(struct copy_comparison *comparison, const struct event *from,
                             const struct event *to, const struct path_node *node)
{
    struct finding *finding = comparison->finding;
    const struct file_fields *a = &from->file, *b = &to->file;
    bool hashed = a->sha256.size && b->sha256.size;
    bool first = false;

    if (a->size != b->size && (hashed || (!*a->problem && !*b->problem)))
        first = add_difference(
            comparison, "%s has %s bytes, but %s had %s",
            comparison->differences ? "" : format_path(finding, b->path), show_count(b->size).text,
            comparison->differences ? "" : format_path(finding, a->path), show_count(a->size).text);
    else if (!a->sha256.size)
        note_unhashed(comparison, &comparison->from, a->path, from);
    else if (!b->sha256.size)
        note_unhashed(comparison, &comparison->to, b->path, to);
    else if (!bytes_equal(a->sha256, b->sha256))
        first = add_difference(comparison, "%s has the size of %s (%s bytes) but other contents",
                               format_path(finding, b->path), format_path(finding, a->path),
                               show_count(a->size).text);

    if (first) {
        explain_writes(finding, node);
        cite(finding, from);
        cite(finding, to);
    }
}

/* Whether the evidence has as many entries of the directory as the scan counted in it. */
static bool fully_listed(struct copy_comparison *comparison, const struct side *side,
                         const struct path_node *directory, const struct event *scanned)
{
    uint64_t count = 0;
    trie_each_child(child, &directory->name)
        count += exists_at(comparison->finding, side, (const struct path_node *)child);
    return count == scanned->file.entries && !*scanned->file.problem;
}

/* Each name of the copy must come from the source. All of those must be known. */
static void find_extras(struct copy_comparison *comparison, const struct path_node *from,
                        const struct path_node *to)
{
    struct finding *finding = comparison->finding;
    const struct path_node *source = NULL;
    struct event copied_storage;

    trie_each_child(child, &to->name) {
        const struct event *copied =
            side_scanned_in(finding, &comparison->to, (const struct path_node *)child, &copied_storage);
        if (!exists(copied) || is_excluded(comparison, &comparison->to, child))
            continue;

        source = child_named(comparison, from, child, source);
        if (exists_at(finding, &comparison->from, source))
            continue;

        if (add_difference(comparison, "%s is extra: %s had no such name", format_path(finding, child->path),
                           format_path(finding, from->name.path)))
            cite(finding, copied);
    }
}

static void compare_entries(struct copy_comparison *comparison, const struct path_node *from,
                            const struct path_node *to, const struct event *a, const struct event *b);

static void compare_directories(struct copy_comparison *comparison, const struct path_node *from,
                                const struct path_node *to, const struct event *a, const struct event *b)
{
    struct finding *finding = comparison->finding;
    bool all_from = fully_listed(comparison, &comparison->from, from, a);
    bool all_to = fully_listed(comparison, &comparison->to, to, b);

    const struct path_node *copy = NULL;
    uint64_t copies = 0;
    struct event original_storage, copied_storage;

    /* Each name of the source must have a copy. */
    trie_each_child(child, &from->name) {
        const struct path_node *source = (const struct path_node *)child;
        copy = child_named(comparison, to, child, copy);

        const struct event *original = side_scanned_in(finding, &comparison->from, source, &original_storage);
        const struct event *copied = side_scanned_in(finding, &comparison->to, copy, &copied_storage);
        if (!exists(original) || is_excluded(comparison, &comparison->from, child))
            continue;

        if (exists(copied)) {
            copies++;
            compare_entries(comparison, source, copy, original, copied);
        } else if (copied || all_to) {
            if (add_difference(comparison, "%s has no copy in %s", format_path(finding, child->path),
                               format_path(finding, to->name.path)))
                cite(finding, original);
        }
    }

    bool all_are_copies = all_to && copies == b->file.entries;
    if (all_from && !all_are_copies && !(comparison->flags & ALLOW_EXTRAS))
        find_extras(comparison, from, to);

    if (!all_from)
        note_unhashed(comparison, &comparison->from, from->name.path, a);
    else if (!all_to)
        note_unhashed(comparison, &comparison->to, to->name.path, b);
}

/* `a` is what the scan found at `from`, and `b` is what it found at `to`. */
static void compare_entries(struct copy_comparison *comparison, const struct path_node *from,
                            const struct path_node *to, const struct event *a, const struct event *b)
{
    struct finding *finding = comparison->finding;
    const char *kind = a->file.kind;
    comparison->names++;

    if (file_kind_of(kind) == FILE_KIND_UNKNOWN) {
        note_unhashed(comparison, &comparison->from, from->name.path, a);
    } else if (file_kind_of(b->file.kind) == FILE_KIND_UNKNOWN) {
        note_unhashed(comparison, &comparison->to, to->name.path, b);
    } else if (!streq(kind, b->file.kind)) {
        add_difference(comparison, "%s is a %s, but %s was a %s", format_path(finding, to->name.path),
                       b->file.kind, format_path(finding, from->name.path), kind);
    } else if (comparison->flags & COMPARE_METADATA) {
        compare_metadata(comparison, a, b);
    } else if (file_kind_of(kind) == FILE_KIND_FILE) {
        comparison->files++;
        comparison->bytes += a->file.size;
        compare_contents(comparison, a, b, to);
    } else if (!streq(a->file.target, b->file.target)) {
        add_difference(comparison, "%s points to %s, not to %s", format_path(finding, to->name.path),
                       format_path(finding, b->file.target), format_path(finding, a->file.target));
    }

    if (file_kind_of(kind) == FILE_KIND_DIRECTORY && file_kind_of(b->file.kind) == FILE_KIND_DIRECTORY)
        compare_directories(comparison, from, to, a, b);
}

static void conclude_same(struct copy_comparison *comparison, const struct event *a, const struct event *b)
{
    struct finding *finding = comparison->finding;
    AUTO(buf) struct buf digest = {0};
    buf_hex(&digest, (struct bytes){a->file.sha256.data, MIN(a->file.sha256.size, SHOWN_DIGEST_BYTES)});
    if (comparison->flags & COMPARE_METADATA) {
        conclude(finding, RESULT_PASS, "modes, owners and mtimes agree for %s name%s",
                 show_count(comparison->names).text, plural(comparison->names));
    } else if (digest.size) {
        conclude(finding, RESULT_PASS, "both have %s bytes and %s %s...", show_count(a->file.size).text,
                 a->file.masked.size ? "the masked digest" : "SHA-256", buf_text(&digest));
        explain_writes(finding, comparison->to.root);
    } else {
        conclude(finding, RESULT_PASS, "%s name%s agree, with %s bytes in %s file%s",
                 show_count(comparison->names).text, plural(comparison->names),
                 show_count(comparison->bytes).text, show_count(comparison->files).text,
                 plural(comparison->files));
    }
    cite(finding, a);
    cite(finding, b);
}

static void compare_roots(struct copy_comparison *comparison)
{
    struct finding *finding = comparison->finding;
    const struct side *from = &comparison->from, *to = &comparison->to;
    const struct event *a = side_scanned(finding, from, from->root);
    const struct event *b = side_scanned(finding, to, to->root);

    /* Two paths that resolve to one file are no copy, unless both are links that hold the same text. */
    bool same_links = *to->link_target && streq(from->link_target, to->link_target);
    bool same_file = !streq(from->path, to->path) && from->root == to->root && !same_links;

    if (b && !exists(b)) {
        add_difference(comparison, "%s does not exist after the run", format_path(finding, to->path));
        explain_writes(finding, to->root);
        cite(finding, b);
    } else if (!a || !b) {
        conclude_unhashed(finding, a ? to : from, a ? to->path : from->path);
    } else if (!exists(a)) {
        add_difference(comparison, "%s did not exist before the run%s", format_path(finding, from->path),
                       strchr(from->path, '*') ? "; SRC is a path, and takes no wildcards" : "");
        cite(finding, a);
    } else if (same_file) {
        add_difference(comparison, "%s is no copy: it is a symbolic link to %s",
                       format_path(finding, to->path), format_path(finding, from->path));
    } else {
        compare_entries(comparison, from->root, to->root, a, b);
        if (!comparison->differences && !comparison->undecided)
            conclude_same(comparison, a, b);
    }
}

static void judge_copy(struct finding *finding, const struct claim *claim, unsigned flags)
{
    struct copy_comparison comparison = {.finding = finding,
                                         .from = side_of(finding, claim->source, RUN_PHASE_BEFORE),
                                         .to = side_of(finding, claim->destination, RUN_PHASE_AFTER),
                                         .flags = flags};
    const struct event *check = finding->model->failed_check;

    anchor_globs(finding->anchor, &claim->globs, &comparison.excluded);
    compare_roots(&comparison);
    if (comparison.differences > 1)
        add_reason(finding, " (and %s more difference%s)", show_count(comparison.differences - 1).text,
                   plural(comparison.differences - 1));
    if (finding->result == RESULT_FAIL)
        advise(finding,
               flags & COMPARE_METADATA
                   ? "preserve modes, owners and mtimes when copying to %s"
                   : "write every byte of the source to %s, and check the result of each write",
               format_path(finding, comparison.to.path));

    if (check && finding->result == RESULT_PASS) {
        conclude(finding, RESULT_UNKNOWN,
                 "they agree, but the check command failed, so %s may be left from before",
                 format_path(finding, comparison.to.path));
        advise(finding, "make the check command succeed");
    }
    cite(finding, check);

    side_cleanup(&comparison.from);
    side_cleanup(&comparison.to);
    globs_cleanup(&comparison.excluded);
}

void judge_identical(struct finding *finding, const struct claim *claim)
{
    judge_copy(finding, claim, 0);
}

void judge_contains(struct finding *finding, const struct claim *claim)
{
    judge_copy(finding, claim, ALLOW_EXTRAS);
}

void judge_same_metadata(struct finding *finding, const struct claim *claim)
{
    judge_copy(finding, claim, ALLOW_EXTRAS | COMPARE_METADATA);
}
