/* Claims that the run kept away from some files. */
#include "judge/claims/kinds.h"

#include "base/path.h"
#include "base/text.h"
#include "evidence/stream/change.h"
#include "evidence/stream/render.h"
#include "judge/claims/matches.h"
#include "judge/claims/typos.h"

struct breaches {
    const struct path_node *first;
    const struct event *event;
    uint64_t count;
};

static void add_breach(struct finding *finding, struct breaches *breaches, const struct path_node *node,
                       const struct event *event)
{
    if (!breaches->count++ || event->time < breaches->event->time)
        *breaches = (struct breaches){.first = node, .event = event, .count = breaches->count};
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

static void conclude_breached(struct finding *finding, const struct breaches *breaches, const char *what)
{
    const struct file_node *file = breaches->first->file;
    conclude(finding, RESULT_FAIL, "%s was %s", format_path(finding, breaches->first->name.path),
             what ?: past_tense(breaches->event));
    cite_witness(finding, breaches->event);
    if (!what && file && file->bytes)
        add_reason(finding, " (%s bytes written)", show_count(file->bytes).text);
    if (breaches->count > 1)
        add_reason(finding, "; in all, %s paths break the claim", show_count(breaches->count).text);
}

/* Whether the looks before and after the run disagree. A directory's times follow its entries. */
static bool looks_differ(const struct path_node *node)
{
    if (!node->before || !node->after)
        return false;
    const struct file_fields *a = &node->before->file, *b = &node->after->file;
    if (file_kind_of(a->kind) == FILE_KIND_UNKNOWN || file_kind_of(b->kind) == FILE_KIND_UNKNOWN)
        return false;
    if (!streq(a->kind, b->kind) || a->mode != b->mode || a->inode != b->inode ||
        !streq(a->target, b->target))
        return true;
    if (file_kind_of(a->kind) != FILE_KIND_FILE)
        return false;
    return a->size != b->size || a->mtime != b->mtime || a->uid != b->uid || a->gid != b->gid ||
           (a->sha256.size && b->sha256.size && !bytes_equal(a->sha256, b->sha256));
}

/* Whether a directory that moved from or to here may have held files that no event names. */
static bool moved_unknown_files(const struct path_node *node)
{
    return node->moved_unlisted && !node->moved_unlisted->not_directory;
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

/* What was put down to a file by a doubtful guess is no breach, but its own name's changes are. */
static bool is_certain_change(const struct model *model, const struct path_node *node)
{
    if (!node->change || (model->misnamed && !node->alias && is_resolved_by_recorder(node->change)))
        return false;
    return !path_node_maybe_misidentified(node) || node->removal || node->named_at;
}

void judge_untouched(struct finding *finding, const struct claim *claim)
{
    AUTO(globs) globs set = {0};
    struct breaches breaches = {0};
    const struct path_node *mapped = NULL, *differing = NULL, *moved = NULL;
    uint64_t known = 0;
    finding_globs(finding, claim, PHASE_BEFORE, PHASE_AFTER, &set);
    path_node_each(node, &finding->model->files) {
        if (moved_unknown_files(node) && globs_reach_below(&set, node->name.path))
            moved = node;
        if (!path_node_matches(&set, node, ACCESS_CHANGE))
            continue;
        known += node->ever_existed;
        if (is_certain_change(finding->model, node))
            add_breach(finding, &breaches, node, node->change);
        else if (looks_differ(node) && (!differing || node->possible_change))
            differing = node;
        mapped = node->possible_change ? node : mapped;
    }
    AUTO_FREE char *gap = model_gap(finding->model, ASPECT_CHANGES).reason;
    if (breaches.count) {
        conclude_breached(finding, &breaches, NULL);
    } else if (differing) {
        bool ours = gap || finding->model->delegations.count || differing->possible_change;
        conclude(finding, ours ? RESULT_FAIL : RESULT_UNKNOWN, "%s is not as it was before the run%s",
                 format_path(finding, differing->name.path),
                 ours ? "" : ", though no recorded process changed it");
        cite(finding, differing->possible_change);
        cite(finding, differing->before);
        cite_witness(finding, differing->after);
    } else if (mapped) {
        conclude_possible_change(finding, mapped, mapped->possible_change);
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

/* `mkdir -p` of an allowed directory has to make those above it. */
static bool leads_to_allowed(const struct path_node *node, const globs *set)
{
    bool leads = false;
    if (node->change->type == EVENT_MKDIR && node->at_start == EXISTENCE_ABSENT &&
        (!node->file || node->file->directory))
        vec_each(glob, set)
            leads |= !glob->exclude && path_below(glob->root, node->name.path);
    return leads;
}

/* A file on a tmpfs of the run's own is a temporary file, under the name that the run had for it. */
static bool refute_by_private_write(struct finding *finding, const globs *set)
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

/* Returns true, having concluded UNKNOWN, if a change inside the globs may have reached a name outside them.
 */
static bool doubt_confinement(struct finding *finding, const globs *set)
{
    path_node_each(node, &finding->model->files) {
        const struct file_node *file = node->file ?: node->original, *moved = node->moved_unlisted;
        if (moved && moved->directory && !globs_cover_below(set, node->name.path) &&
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

    AUTO(globs) globs outside = {0};
    globs_add_path(&outside, "/");
    vec_each(glob, set) {
        if (glob->exclude)
            continue;
        globs_add_moved(&outside, glob, glob->root);
        outside.at[outside.count - 1].exclude = true;
    }
    return unknown_if_hard_linked(finding, &outside, ACCESS_CHANGE);
}

static void judge_confined(struct finding *finding, const struct claim *claim, bool lasting_only)
{
    AUTO(globs) globs set = {0};
    struct breaches breaches = {0};
    const struct path_node *mapped = NULL, *doubtful = NULL, *mistaken = NULL;
    uint64_t inside = 0, temporary = 0;
    /* Links made during the run do not widen what is allowed. */
    finding_globs(finding, claim, PHASE_BEFORE, PHASE_BEFORE, &set);
    path_node_each(node, &finding->model->files) {
        bool changed = node->change && !node->alias;
        if (!changed && !(node->possible_change && node->file))
            continue;
        enum existence lasts = lasting_only && changed ? path_node_change_lasts(node) : EXISTENCE_PRESENT;
        if (globs_match(&set, node->name.path) || (changed && leads_to_allowed(node, &set)))
            inside++;
        else if (changed && !is_certain_change(finding->model, node))
            mistaken = node;
        else if (!changed && looks_differ(node))
            add_breach(finding, &breaches, node, node->after);
        else if (!changed)
            mapped = node;
        else if (lasts == EXISTENCE_PRESENT)
            add_breach(finding, &breaches, node,
                       lasting_only && !node->file && node->removal ? node->removal : node->change);
        else if (lasts == EXISTENCE_UNKNOWN)
            doubtful = node;
        else
            temporary++;
    }
    if (breaches.count) {
        conclude_breached(finding, &breaches,
                          breaches.event == breaches.first->after ? "changed through a shared mapping"
                                                                  : NULL);
        advise(finding, "keep every %s within the allowed paths",
               lasting_only ? "lasting change" : "write, temporary files too,");
        if (lasting_only &&
            breaches.first->at_start != EXISTENCE_PRESENT) /* an unseen event may have removed it */
            finding->needs_undropped = ASPECT_CHANGES;
        return;
    }
    if (!lasting_only && refute_by_private_write(finding, &set))
        return;
    if (mapped) {
        conclude_possible_change(finding, mapped, mapped->possible_change);
    } else if (doubtful) {
        conclude(finding, RESULT_UNKNOWN, "%s, since removed, may have been there before the run",
                 format_path(finding, doubtful->name.path));
        advise(finding, "give ks-run --hash for that path");
        cite(finding, doubtful->change);
    } else if (mistaken) {
        conclude_misidentified(finding, mistaken);
    } else if (!doubt_confinement(finding, &set) &&
               !unknown_if_typo(finding, claim, ACCESS_CHANGE, GLOBS_EXCLUDING) &&
               !unknown_if_too_shallow(finding, claim, ACCESS_CHANGE, GLOBS_EXCLUDING, SINCE_START)) {
        conclude(finding, RESULT_PASS, "%s path%s changed, none outside", show_count(inside).text,
                 plural(inside));
        if (temporary)
            add_reason(finding, ", apart from %s that did not last", show_count(temporary).text);
        if (mention_unmatched(finding, claim))
            add_reason(finding, " that changed");
    }
}

void judge_writes_only(struct finding *finding, const struct claim *claim)
{
    judge_confined(finding, claim, false);
}

void judge_changes_only(struct finding *finding, const struct claim *claim)
{
    judge_confined(finding, claim, true);
}

/* "secrets/" followed by "**" is about what is in that directory, and listing it reads none of that. */
static bool is_only_container(const struct path_node *node, const globs *set)
{
    const struct file_node *file = node->file ?: node->original;
    bool original_read = node->original && node->original->read_as && !node->original->directory;
    bool container = file && file->directory && !node->file_read && !original_read;
    vec_each(glob, set)
        container &= glob->exclude || !glob_match(glob, node->name.path) ||
                     (*glob->rest && streq(glob->root, node->name.path));
    return container;
}

void judge_never_reads(struct finding *finding, const struct claim *claim)
{
    AUTO(globs) globs set = {0};
    struct breaches breaches = {0};
    uint64_t known = 0;
    finding_globs(finding, claim, PHASE_BEFORE, PHASE_AFTER, &set);
    path_node_each(node, &finding->model->files) {
        if (!path_node_matches(&set, node, ACCESS_READ))
            continue;
        const struct event *read =
            path_node_maybe_misidentified(node) ? node->read : path_node_access(node, ACCESS_READ);
        known += node->ever_existed;
        if (read && !is_only_container(node, &set))
            add_breach(finding, &breaches, node, read);
    }
    if (breaches.count) {
        uint64_t error = breaches.event->type == EVENT_OPEN         ? breaches.event->open.error
                         : breaches.event->type == EVENT_UNRUNNABLE ? breaches.event->unrunnable.error
                                                                    : 0;
        AUTO_FREE char *what =
            breaches.event->type == EVENT_DENIED ? xstrdup("tried for reading, which the jail denied")
            : error
                ? xprintf("tried for reading, which failed with %s", show_errno(error).text)
                : xprintf("opened for reading (%s bytes read)", show_count(breaches.first->bytes_read).text);
        conclude_breached(finding, &breaches, what);
        advise(finding, "do the work without opening these files");
        return;
    }
    finding->needs_undropped = ASPECT_CHANGES; /* a rename can carry a file to another name */
    if (unknown_if_typo(finding, claim, ACCESS_READ, GLOBS_INCLUDING) ||
        unknown_if_too_shallow(finding, claim, ACCESS_READ, GLOBS_INCLUDING, SINCE_START) ||
        unknown_if_redacted(finding, &set, ACCESS_READ) || unknown_if_other_name(finding, &set, ACCESS_READ))
        return;
    conclude(finding, RESULT_PASS, "no open for reading reached a match; %s known to exist",
             show_count(known).text);
    mention_unmatched(finding, claim);
}
