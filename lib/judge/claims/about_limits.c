/*
 * Claims that the run kept away from some files: untouched, writes-only, changes-only and never-reads.
 *
 * Each goes in the same order. A certain violation is a FAIL. Failing that, anything that the file model
 * could not know, and any likely mistake in a glob, is an UNKNOWN. Only what is left is a PASS.
 */
#include "judge/claims/kinds.h"

#include "base/path.h"
#include "base/text.h"
#include "evidence/stream/change.h"
#include "evidence/stream/render.h"
#include "judge/claims/matches.h"
#include "judge/claims/typos.h"

/* The paths that break a claim. */
struct violations {
    const struct path_node *first; /* the earliest */
    const struct event *event;     /* what happened to it */
    uint64_t count;
};

/* Which changes a claim limits to its globs. */
enum confined_changes {
    ALL_CHANGES,
    LASTING_CHANGES,
};

static void add_violation(struct finding *finding, struct violations *violations,
                          const struct path_node *node, const struct event *event)
{
    if (!violations->count || event->time < violations->event->time) {
        violations->first = node;
        violations->event = event;
    }
    violations->count += path_node_count(node);
    cite(finding, event);
}

static const char *past_tense(const struct event *event)
{
    switch (event->type) {
    case EVENT_OPEN:
        return event->open.created ? "created" : "emptied";
    case EVENT_WRITE:
        return "written";
    case EVENT_TRUNCATE:
        return "resized";
    case EVENT_UNLINK:
        return "removed";
    case EVENT_RENAME:
        return "replaced or moved by a rename";
    case EVENT_CHMOD:
        return "given a mode";
    case EVENT_ATTRIBUTE:
        return "given another owner, time or attribute";
    default:
        return "created";
    }
}

/* `what` says what happened to the first path. If it is NULL, the type of the event says that. */
static void conclude_violated(struct finding *finding, const struct violations *violations, const char *what)
{
    const struct file_node *file = violations->first->file;
    conclude(finding, RESULT_FAIL, "%s was %s", format_path(finding, violations->first->name.path),
             what ?: past_tense(violations->event));
    cite_witness(finding, violations->event);
    if (!what && file && file->bytes)
        add_reason(finding, " (%s bytes written)", show_count(file->bytes).text);
    if (violations->count > 1)
        add_reason(finding, "; in all, %s paths break the claim", show_count(violations->count).text);
}

/* Whether the scans before and after the run disagree. */
static bool scans_differ(const struct path_node *node)
{
    if (!node->before || !node->after)
        return false;

    struct event before, after;
    const struct file_fields *a = &path_node_scanned(node, RUN_PHASE_BEFORE, &before)->file;
    const struct file_fields *b = &path_node_scanned(node, RUN_PHASE_AFTER, &after)->file;
    if (file_kind_of(a->kind) == FILE_KIND_UNKNOWN || file_kind_of(b->kind) == FILE_KIND_UNKNOWN)
        return false;
    if (!streq(a->kind, b->kind) || a->mode != b->mode || a->inode != b->inode ||
        !streq(a->target, b->target))
        return true;

    /* A directory's size and times change with its entries, which are judged by themselves. */
    if (file_kind_of(a->kind) != FILE_KIND_FILE)
        return false;
    return a->size != b->size || a->mtime != b->mtime || a->uid != b->uid || a->gid != b->gid ||
           (a->sha256.size && b->sha256.size && !bytes_equal(a->sha256, b->sha256));
}

/* Whether a directory that moved from or to here may have held files that no event names. */
static bool moved_unknown_files(const struct path_node *node)
{
    const struct file_node *moved = path_node_extra(node)->moved_unlisted;
    return moved && !moved->not_directory;
}

static void conclude_moved(struct finding *finding, const struct path_node *node)
{
    conclude(finding, RESULT_UNKNOWN, "%s was renamed, and the evidence does not say what was in it",
             format_path(finding, node->name.path));
    advise(finding, "give ks-run this claim or --hash, so that it lists the files first");
    cite(finding, node->change);
}

/* Whether the recorder, and not the kernel, followed a link to find the event's path. */
static bool is_resolved_by_recorder(const struct event *event)
{
    if (event->type == EVENT_OPEN || event->type == EVENT_WRITE)
        return false;

    const char *requested = event_change(event).requested;
    return (requested && *requested) || (event->type == EVENT_RENAME && *event->rename.requested);
}

/* Whether the path has a change that does not rest on a guess. */
static bool is_certain_change(const struct model *model, const struct path_node *node)
{
    if (!node->change)
        return false;

    /* The recorder has reported that a path which it resolved itself may name the wrong file. */
    if (model->misnamed && !node->only_requested && is_resolved_by_recorder(node->change))
        return false;

    /* The removal or creation of this name is certain, even if its file was confused with another. */
    return !path_node_maybe_misidentified(node) || node->removal || node->named_at;
}

/* No event shows a change to the path, but the scans do. That is put down to the run only if the run had a
 * way to change it unseen. Otherwise some other process on the host did it. */
static void conclude_scans_differ(struct finding *finding, const struct path_node *node)
{
    const struct model *model = finding->model;
    const char *path = format_path(finding, node->name.path);

    if (model_has_gap(model, ASPECT_CHANGES) || model->delegations.count || node->possible_change)
        conclude(finding, RESULT_FAIL, "%s is not as it was before the run", path);
    else
        conclude(finding, RESULT_UNKNOWN,
                 "%s is not as it was before the run, though no recorded process changed it", path);
    cite(finding, node->possible_change);
    cite(finding, finding_scanned(finding, node, RUN_PHASE_BEFORE));
    cite_witness(finding, finding_scanned(finding, node, RUN_PHASE_AFTER));
}

void judge_untouched(struct finding *finding, const struct claim *claim)
{
    AUTO(globs) globs set = {0};
    struct violations violations = {0};
    const struct path_node *maybe_changed = NULL, *differing = NULL, *moved = NULL;
    uint64_t known = 0;

    finding_globs(finding, claim, RUN_PHASE_BEFORE, RUN_PHASE_AFTER, &set);
    path_node_each(node, &finding->model->files) {
        if (moved_unknown_files(node) && globs_reach_below(&set, node->name.path))
            moved = node;
        if (!path_node_matches(&set, node, ACCESS_CHANGE))
            continue;

        known += node->ever_existed ? path_node_count(node) : 0;
        if (is_certain_change(finding->model, node))
            add_violation(finding, &violations, node, node->change);
        else if (scans_differ(node) && (!differing || node->possible_change))
            differing = node;
        if (node->possible_change)
            maybe_changed = node;
    }

    if (violations.count) {
        conclude_violated(finding, &violations, NULL);
    } else if (differing) {
        conclude_scans_differ(finding, differing);
    } else if (maybe_changed) {
        conclude_possible_change(finding, maybe_changed, maybe_changed->possible_change);
    } else if (moved) {
        conclude_moved(finding, moved);
    } else if (!unknown_if_typo(finding, claim, ACCESS_CHANGE, GLOBS_INCLUDING) &&
               !unknown_if_too_shallow(finding, claim, ACCESS_CHANGE, GLOBS_INCLUDING, SINCE_START) &&
               !unknown_if_never_existed(finding, claim) &&
               !unknown_if_redacted(finding, &set, ACCESS_CHANGE) &&
               !unknown_if_other_name(finding, &set, ACCESS_CHANGE)) {
        conclude(finding, RESULT_PASS, "no change reached a match; %s known to exist",
                 show_count(known).text);
        mention_unmatched(finding, claim);
    }

    if (finding->result == RESULT_FAIL)
        advise(finding, "leave these files alone; changing them back is not enough");
}

/* Whether the changed path is a new directory above an allowed one, which `mkdir -p` has to create. */
static bool leads_to_allowed(const struct path_node *node, const globs *set)
{
    if (node->change->type != EVENT_MKDIR || node->at_start != EXISTENCE_ABSENT)
        return false;
    if (node->file && !node->file->directory)
        return false;
    return globs_start_below(set, node->name.path);
}

/* A file on a tmpfs of the run's own counts as a temporary file, under the path that the run had for it. */
static bool fail_if_private_write(struct finding *finding, const globs *set)
{
    map_each(entry, &finding->model->files.private_writes) {
        if (globs_match(set, entry->key))
            continue;

        conclude(finding, RESULT_FAIL, "%s was written, on a file system private to the run",
                 format_path(finding, entry->key));
        advise(finding, "keep every write, temporary files too, within the allowed paths");
        cite_witness(finding, entry->value);
        return true;
    }
    return false;
}

/* Whether it is certain that a directory with unknown entries moved from or to here. */
static bool moved_unlisted_directory(const struct path_node *node)
{
    const struct file_node *moved = path_node_extra(node)->moved_unlisted;
    if (!moved || moved->directory)
        return moved;

    /* A rename need not say what it moved, but the scan after the run shows what has arrived. */
    struct event storage;
    const struct event *after = path_node_scanned(node, RUN_PHASE_AFTER, &storage);
    return after && node->file && !node->file->created &&
           file_kind_of(after->file.kind) == FILE_KIND_DIRECTORY && after->file.entries;
}

/* Applies if a change inside the globs may have reached a path outside them. */
static bool unknown_if_escaped(struct finding *finding, const globs *set)
{
    path_node_each(node, &finding->model->files) {
        const struct file_node *file = node->file ?: node->original;

        if (moved_unlisted_directory(node) && !globs_cover_below(set, node->name.path) &&
            globs_match(set, node->name.path)) {
            conclude_moved(finding, node);
            return true;
        }
        if (file && file->write && file->unknown_links && node->change) {
            conclude(finding, RESULT_UNKNOWN,
                     "%s was written, and has hard links that the evidence does not name",
                     format_path(finding, node->name.path));
            advise(finding, "give ks-run --hash for the directories that hold them");
            cite(finding, file->write);
            return true;
        }
    }

    /* This set matches everything except what the claim allows. */
    AUTO(globs) globs outside = {0};
    globs_add_path(&outside, "/");
    vec_each(glob, set)
        if (!glob->exclude)
            globs_add_excluding(&outside, glob);
    return unknown_if_hard_linked(finding, &outside, ACCESS_CHANGE);
}

/* The changed paths of a run, sorted by what they mean for a claim that confines changes to some globs. Each
 * pointer is the last path of its kind, or NULL. */
struct confinement {
    struct violations violations;
    uint64_t inside;    /* how many the globs allow */
    uint64_t temporary; /* how many are outside, but did not last */
    const struct path_node *maybe_changed;
    const struct path_node *maybe_lasting; /* it was removed, and may have been there before the run */
    const struct path_node *misidentified;
};

static void sort_possible_change(struct finding *finding, struct confinement *found, const globs *set,
                                 const struct path_node *node)
{
    if (globs_match(set, node->name.path))
        found->inside++;
    else if (scans_differ(node))
        add_violation(finding, &found->violations, node, finding_scanned(finding, node, RUN_PHASE_AFTER));
    else
        found->maybe_changed = node;
}

static void sort_change(struct finding *finding, struct confinement *found, const globs *set,
                        const struct path_node *node, enum confined_changes confined)
{
    if (globs_match(set, node->name.path) || leads_to_allowed(node, set)) {
        found->inside += path_node_count(node);
        return;
    }
    if (!is_certain_change(finding->model, node)) {
        found->misidentified = node;
        return;
    }
    if (confined == ALL_CHANGES) {
        add_violation(finding, &found->violations, node, node->change);
        return;
    }

    switch (path_node_net_change(node)) {
    case NET_CHANGE_CERTAIN:
        add_violation(finding, &found->violations, node,
                      !node->file && node->removal ? node->removal : node->change);
        break;
    case NET_CHANGE_POSSIBLE:
        found->maybe_lasting = node;
        break;
    case NET_CHANGE_NONE:
        found->temporary += path_node_count(node);
        break;
    }
}

static void conclude_unconfined(struct finding *finding, const struct violations *violations,
                                enum confined_changes confined)
{
    bool shown_by_scan = violations->event->type == EVENT_FILE || violations->event->type == EVENT_ENTRY;

    conclude_violated(finding, violations, shown_by_scan ? "changed through a shared mapping" : NULL);
    advise(finding, "keep every %s within the allowed paths",
           confined == LASTING_CHANGES ? "lasting change" : "write, temporary files too,");

    /* A new file has not lasted if a dropped event removed it. */
    if (confined == LASTING_CHANGES && violations->first->at_start != EXISTENCE_PRESENT)
        finding->needs_undropped = ASPECT_CHANGES;
}

static void judge_confined(struct finding *finding, const struct claim *claim, enum confined_changes confined)
{
    AUTO(globs) globs set = {0};
    struct confinement found = {0};

    /* Links made during the run do not widen what is allowed. */
    finding_globs(finding, claim, RUN_PHASE_BEFORE, RUN_PHASE_BEFORE, &set);
    path_node_each(node, &finding->model->files) {
        if (node->change && !node->only_requested)
            sort_change(finding, &found, &set, node, confined);
        else if (node->possible_change && node->file)
            sort_possible_change(finding, &found, &set, node);
    }

    if (found.violations.count) {
        conclude_unconfined(finding, &found.violations, confined);
        return;
    }
    if (confined == ALL_CHANGES && fail_if_private_write(finding, &set))
        return;

    if (found.maybe_changed) {
        conclude_possible_change(finding, found.maybe_changed, found.maybe_changed->possible_change);
    } else if (found.maybe_lasting) {
        conclude(finding, RESULT_UNKNOWN, "%s, since removed, may have been there before the run",
                 format_path(finding, found.maybe_lasting->name.path));
        advise(finding, "give ks-run --hash for that path");
        cite(finding, found.maybe_lasting->change);
    } else if (found.misidentified) {
        conclude_misidentified(finding, found.misidentified);
    } else if (!unknown_if_escaped(finding, &set) &&
               !unknown_if_typo(finding, claim, ACCESS_CHANGE, GLOBS_EXCLUDING) &&
               !unknown_if_too_shallow(finding, claim, ACCESS_CHANGE, GLOBS_EXCLUDING, SINCE_START)) {
        conclude(finding, RESULT_PASS, "%s path%s changed, none outside", show_count(found.inside).text,
                 plural(found.inside));
        if (found.temporary)
            add_reason(finding, ", apart from %s that did not last", show_count(found.temporary).text);
        if (mention_unmatched(finding, claim))
            add_reason(finding, " that changed");
    }
}

void judge_writes_only(struct finding *finding, const struct claim *claim)
{
    judge_confined(finding, claim, ALL_CHANGES);
}

void judge_changes_only(struct finding *finding, const struct claim *claim)
{
    judge_confined(finding, claim, LASTING_CHANGES);
}

/* Whether the path is a directory that matches only as the root of globs such as "secrets/" followed by "**".
 * Those are about what is in the directory, and listing it reads none of that. */
static bool is_only_listed_root(const struct path_node *node, const globs *set)
{
    const struct file_node *file = node->file ?: node->original;
    bool original_read = node->original && node->original->read_as && !node->original->directory;

    /* A file that had this name at another time may have been read. */
    if (!file || !file->directory || node->non_directory_read || original_read)
        return false;

    globs_each_near(glob, set, node->name.path) {
        bool is_root = *glob->rest && streq(glob->root, node->name.path);
        if (!glob->exclude && glob_match(glob, node->name.path) && !is_root)
            return false;
    }
    return true;
}

/* The caller frees the text. */
static char *describe_read(const struct finding *finding, const struct path_node *node,
                           const struct event *event)
{
    uint64_t error = 0;

    if (event->type == EVENT_DENIED)
        return xstrdup("tried for reading, which the jail denied");

    if (event->type == EVENT_OPEN)
        error = event->open.error;
    else if (event->type == EVENT_UNRUNNABLE)
        error = event->unrunnable.error;
    if (error)
        return xprintf("tried for reading, which failed with %s", show_errno(error).text);
    if (finding->model->files.omits_reads)
        return xstrdup("opened for reading");
    return xprintf("opened for reading (%s bytes read)", show_count(node->bytes_read).text);
}

void judge_never_reads(struct finding *finding, const struct claim *claim)
{
    AUTO(globs) globs set = {0};
    struct violations violations = {0};
    const struct path_node *maybe_read = NULL;
    uint64_t known = 0;
    finding_globs(finding, claim, RUN_PHASE_BEFORE, RUN_PHASE_AFTER, &set);
    path_node_each(node, &finding->model->files) {
        if (!path_node_matches(&set, node, ACCESS_READ))
            continue;

        /* For a file that may have been confused with another, only a read by this very path is certain. */
        const struct event *read =
            path_node_maybe_misidentified(node) ? node->read : path_node_access(node, ACCESS_READ);
        known += node->ever_existed ? path_node_count(node) : 0;
        if (read && !is_only_listed_root(node, &set))
            add_violation(finding, &violations, node, read);
        if (node->got_read_file)
            maybe_read = node;
    }

    if (violations.count) {
        AUTO_FREE char *what = describe_read(finding, violations.first, violations.event);
        conclude_violated(finding, &violations, what);
        advise(finding, "do the work without opening these files");
        return;
    }

    if (maybe_read) {
        conclude(
            finding, RESULT_UNKNOWN,
            "a file that had been opened for reading became %s, and a lean recording does not show reads",
            format_path(finding, maybe_read->name.path));
        advise(finding, "record without --lean, or give ks-run this claim");
        return;
    }

    /* A dropped rename could have carried a matching file to a name under which it was read. */
    finding->needs_undropped = ASPECT_CHANGES;
    if (unknown_if_typo(finding, claim, ACCESS_READ, GLOBS_INCLUDING) ||
        unknown_if_too_shallow(finding, claim, ACCESS_READ, GLOBS_INCLUDING, SINCE_START) ||
        unknown_if_redacted(finding, &set, ACCESS_READ) || unknown_if_other_name(finding, &set, ACCESS_READ))
        return;

    conclude(finding, RESULT_PASS, "no open for reading reached a match; %s known to exist",
             show_count(known).text);
    mention_unmatched(finding, claim);
}
