/* Claims that compare a tree before the run with another after it. */
#include "judge/claims/kinds.h"

#include <inttypes.h>

#include "base/path.h"
#include "base/text.h"
#include "judge/claims/sides.h"

struct comparison {
    struct finding *finding;
    struct side from, to;
    globs excluded;
    bool extras_allowed, metadata;
    uint64_t names, files, bytes, differences;
    bool undecided;
};

static const struct path_node *child_named(const struct comparison *comparison,
                                           const struct path_node *parent, const struct trie_node *like)
{
    AUTO_FREE char *path = path_absolute(parent->name.path, path_basename(like->path));
    return files_find(&comparison->finding->model->files, path);
}

static bool exists(const struct event *fact)
{
    return fact && file_kind_of(fact->file.kind) != FILE_KIND_MISSING;
}

static bool is_excluded(const struct comparison *comparison, const struct side *side,
                        const struct trie_node *name)
{
    const struct side *sides[] = {&comparison->from, &comparison->to};
    const char *rest = path_below(name->path, side->root->name.path);
    for (size_t i = 0; i < LENGTH(sides) && comparison->excluded.count; i++) {
        AUTO_FREE char *path = path_absolute(sides[i]->path, rest + (*rest == '/'));
        vec_each(glob, &comparison->excluded)
            if (glob_match(glob, path))
                return true;
    }
    return false;
}

/* The first difference makes the reason; the others are counted. */
static PRINTF(2, 3) bool differ(struct comparison *comparison, const char *format, ...)
{
    va_list arguments;
    if (comparison->differences++)
        return false;
    va_start(arguments, format);
    conclude(comparison->finding, RESULT_FAIL, "%s", "");
    buf_vprintf(&comparison->finding->reason, format, arguments);
    va_end(arguments);
    return true;
}

static void lack(struct comparison *comparison, const struct side *side, const char *path,
                 const struct event *fact)
{
    struct finding *finding = comparison->finding;
    if (comparison->differences || comparison->undecided)
        return;
    comparison->undecided = true;
    unsigned needs_complete = finding->needs_complete;
    conclude_unhashed(finding, side, path);
    finding->needs_complete = needs_complete;
    if (fact && *fact->file.problem) {
        add_reason(finding, ": %s", fact->file.problem);
        advise(finding, "make it readable and leave it alone while it is hashed");
    }
}

static void compare_metadata(struct comparison *comparison, const struct event *from, const struct event *to)
{
    const struct file_fields *a = &from->file, *b = &to->file;
    const char *name = a->mode != b->mode || a->uid != b->uid || a->gid != b->gid || a->mtime != b->mtime
                           ? format_path(comparison->finding, b->path)
                           : NULL;
    /* tar and many file systems keep whole seconds only, and rsync leaves a directory that is right to the
     * second. */
    bool coarse = b->mtime % SECOND == 0 || file_kind_of(a->kind) == FILE_KIND_DIRECTORY;
    bool same_time = a->mtime == b->mtime || (coarse && a->mtime / SECOND == b->mtime / SECOND);
    if (a->mode != b->mode)
        differ(comparison, "%s has mode %04" PRIo64 ", not %04" PRIo64, name, b->mode, a->mode);
    else if (a->uid != b->uid || a->gid != b->gid)
        differ(comparison, "%s has owner %" PRIu64 ":%" PRIu64 ", not %" PRIu64 ":%" PRIu64, name, b->uid,
               b->gid, a->uid, a->gid);
    else if (!same_time && file_kind_of(a->kind) != FILE_KIND_LINK)
        differ(comparison, "%s has mtime %s, not %s", name, show_date(b->mtime).text,
               show_date(a->mtime).text);
}

static void compare_contents(struct comparison *comparison, const struct event *from, const struct event *to,
                             const struct path_node *node)
{
    struct finding *finding = comparison->finding;
    const struct file_fields *a = &from->file, *b = &to->file;
    bool hashed = a->sha256.size && b->sha256.size, first = false;
    if (a->size != b->size && (hashed || (!*a->problem && !*b->problem)))
        first =
            differ(comparison, "%s has %s bytes, but %s had %s",
                   comparison->differences ? "" : format_path(finding, b->path), show_count(b->size).text,
                   comparison->differences ? "" : format_path(finding, a->path), show_count(a->size).text);
    else if (!hashed)
        lack(comparison, a->sha256.size ? &comparison->to : &comparison->from,
             a->sha256.size ? b->path : a->path, a->sha256.size ? to : from);
    else if (!bytes_equal(a->sha256, b->sha256))
        first =
            differ(comparison, "%s has the size of %s (%s bytes) but other contents",
                   format_path(finding, b->path), format_path(finding, a->path), show_count(a->size).text);
    if (first) {
        explain_writes(finding, node);
        cite(finding, from);
        cite(finding, to);
    }
}

/* A directory's own count of names shows whether the evidence has them all. */
static bool fully_listed(struct comparison *comparison, const struct side *side,
                         const struct path_node *directory, const struct event *fact)
{
    uint64_t count = 0;
    trie_each_child(child, &directory->name)
        count += exists(side_scanned(comparison->finding, side, (const struct path_node *)child));
    return count == fact->file.entries && !*fact->file.problem;
}

static void compare(struct comparison *comparison, const struct path_node *from, const struct path_node *to,
                    const struct event *a, const struct event *b);

static void compare_directories(struct comparison *comparison, const struct path_node *from,
                                const struct path_node *to, const struct event *a, const struct event *b)
{
    struct finding *finding = comparison->finding;
    bool all_from = fully_listed(comparison, &comparison->from, from, a),
         all_to = fully_listed(comparison, &comparison->to, to, b);
    trie_each_child(child, &from->name) {
        const struct path_node *source = (const struct path_node *)child,
                               *copy = child_named(comparison, to, child);
        const struct event *original = side_scanned(finding, &comparison->from, source),
                           *copied = side_scanned(finding, &comparison->to, copy);
        if (!exists(original) || is_excluded(comparison, &comparison->from, child))
            continue;
        if (exists(copied))
            compare(comparison, source, copy, original, copied);
        else if ((copied || all_to) &&
                 differ(comparison, "%s has no copy in %s", format_path(finding, child->path),
                        format_path(finding, to->name.path)))
            cite(finding, original);
    }
    trie_each_child(child, &to->name) {
        const struct event *copied = side_scanned(finding, &comparison->to, (const struct path_node *)child);
        if (!comparison->extras_allowed && all_from && exists(copied) &&
            !is_excluded(comparison, &comparison->to, child) &&
            !exists(side_scanned(finding, &comparison->from, child_named(comparison, from, child))) &&
            differ(comparison, "%s is extra: %s had no such name", format_path(finding, child->path),
                   format_path(finding, from->name.path)))
            cite(finding, copied);
    }
    if (!all_from || !all_to)
        lack(comparison, all_from ? &comparison->to : &comparison->from, (all_from ? to : from)->name.path,
             all_from ? b : a);
}

static void compare(struct comparison *comparison, const struct path_node *from, const struct path_node *to,
                    const struct event *a, const struct event *b)
{
    struct finding *finding = comparison->finding;
    const char *kind = a->file.kind;
    comparison->names++;
    if (file_kind_of(kind) == FILE_KIND_UNKNOWN || file_kind_of(b->file.kind) == FILE_KIND_UNKNOWN) {
        bool source = file_kind_of(kind) == FILE_KIND_UNKNOWN;
        lack(comparison, source ? &comparison->from : &comparison->to, (source ? from : to)->name.path,
             source ? a : b);
    } else if (!streq(kind, b->file.kind)) {
        differ(comparison, "%s is a %s, but %s was a %s", format_path(finding, to->name.path), b->file.kind,
               format_path(finding, from->name.path), kind);
    } else if (comparison->metadata) {
        compare_metadata(comparison, a, b);
    } else if (file_kind_of(kind) == FILE_KIND_FILE) {
        comparison->files++;
        comparison->bytes += a->file.size;
        compare_contents(comparison, a, b, to);
    } else if (!streq(a->file.target, b->file.target)) {
        differ(comparison, "%s points to %s, not to %s", format_path(finding, to->name.path),
               format_path(finding, b->file.target), format_path(finding, a->file.target));
    }
    if (file_kind_of(kind) == FILE_KIND_DIRECTORY && file_kind_of(b->file.kind) == FILE_KIND_DIRECTORY)
        compare_directories(comparison, from, to, a, b);
}

static void conclude_same(struct comparison *comparison, const struct event *a, const struct event *b)
{
    struct finding *finding = comparison->finding;
    AUTO(buf) struct buf digest = {0};
    buf_hex(&digest, (struct bytes){a->file.sha256.data, MIN(a->file.sha256.size, 6)});
    if (comparison->metadata) {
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

static void compare_roots(struct comparison *comparison)
{
    struct finding *finding = comparison->finding;
    const struct side *from = &comparison->from, *to = &comparison->to;
    const struct event *a = side_scanned(finding, from, from->root), *b = side_scanned(finding, to, to->root);
    if (b && !exists(b)) {
        differ(comparison, "%s does not exist after the run", format_path(finding, to->path));
        explain_writes(finding, to->root);
        cite(finding, b);
    } else if (!a || !b) {
        conclude_unhashed(finding, a ? to : from, a ? to->path : from->path);
    } else if (!exists(a)) {
        differ(comparison, "%s did not exist before the run%s", format_path(finding, from->path),
               strchr(from->path, '*') ? "; SRC is a path, and takes no wildcards" : "");
        cite(finding, a);
    } else if (!streq(from->path, to->path) && from->root == to->root &&
               !(*to->link_target && streq(from->link_target, to->link_target))) {
        differ(comparison, "%s is no copy: it is a symbolic link to %s", format_path(finding, to->path),
               format_path(finding, from->path));
    } else {
        compare(comparison, from->root, to->root, a, b);
        if (!comparison->differences && !comparison->undecided)
            conclude_same(comparison, a, b);
    }
}

static void judge_copy(struct finding *finding, const struct claim *claim, bool extras_allowed, bool metadata)
{
    struct comparison comparison = {.finding = finding,
                                    .from = side_of(finding, claim->source, PHASE_BEFORE),
                                    .to = side_of(finding, claim->destination, PHASE_AFTER),
                                    .excluded = {0},
                                    .extras_allowed = extras_allowed,
                                    .metadata = metadata};
    const struct event *check = finding->model->failed_check;
    anchor_globs(finding->anchor, &claim->globs, &comparison.excluded);
    compare_roots(&comparison);
    if (comparison.differences > 1)
        add_reason(finding, " (and %s more difference%s)", show_count(comparison.differences - 1).text,
                   plural(comparison.differences - 1));
    if (finding->result == RESULT_FAIL)
        advise(finding,
               metadata ? "preserve modes, owners and mtimes when copying to %s"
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
    judge_copy(finding, claim, false, false);
}

void judge_contains(struct finding *finding, const struct claim *claim)
{
    judge_copy(finding, claim, true, false);
}

void judge_same_metadata(struct finding *finding, const struct claim *claim)
{
    judge_copy(finding, claim, true, true);
}
