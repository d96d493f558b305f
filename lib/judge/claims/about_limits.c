/* Claims that the run kept away from some files. */
#include "judge/claims/kinds.h"

#include "base/path.h"
#include "base/text.h"
#include "evidence/stream/change.h"
#include "evidence/stream/render.h"
#include "judge/claims/matches.h"

struct breaches {
    const struct path_node *first;
    const struct event *event;
    uint64_t count;
};

static void add_breach(struct finding *finding, struct breaches *breaches, const struct path_node *place,
                       const struct event *event)
{
    if (!breaches->count++ || event->time < breaches->event->time)
        *breaches = (struct breaches){.first = place, .event = event, .count = breaches->count};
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
    conclude(finding, RESULT_FAIL, "%s was %s", spell_path(finding, breaches->first->name.path),
             what ?: past_tense(breaches->event));
    cite_witness(finding, breaches->event);
    if (!what && file && file->bytes)
        add_reason(finding, " (%s bytes written)", show_count(file->bytes).text);
    if (breaches->count > 1)
        add_reason(finding, "; in all, %s paths break the claim", show_count(breaches->count).text);
}

/* Whether the looks before and after the run disagree. A directory's times follow its entries. */
static bool looks_differ(const struct path_node *place)
{
    if (!place->before || !place->after)
        return false;
    const struct file_fields *a = &place->before->file, *b = &place->after->file;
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
static bool moved_unknown_files(const struct path_node *place)
{
    return place->moved_unlisted && !place->moved_unlisted->not_directory;
}

static void conclude_moved(struct finding *finding, const struct path_node *place)
{
    conclude(finding, RESULT_UNKNOWN, "%s was renamed, and the evidence does not say what was in it",
             spell_path(finding, place->name.path));
    advise(finding, "give ks-run this claim or --hash, so that it lists the files first");
    cite(finding, place->change);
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
static bool is_certain_change(const struct model *model, const struct path_node *place)
{
    if (!place->change || (model->misnamed && !place->alias && is_resolved_by_recorder(place->change)))
        return false;
    return !path_node_is_doubtful(place) || place->removal || place->named_at;
}

void judge_untouched(struct finding *finding, const struct claim *claim)
{
    AUTO(globs) globs set = {0};
    struct breaches breaches = {0};
    const struct path_node *mapped = NULL, *differing = NULL, *moved = NULL;
    uint64_t known = 0;
    finding_globs(finding, claim, PHASE_BEFORE, PHASE_AFTER, &set);
    path_node_each(place, &finding->model->files) {
        if (moved_unknown_files(place) && globs_reach_below(&set, place->name.path))
            moved = place;
        if (!path_node_matches(&set, place, ACCESS_CHANGE))
            continue;
        known += place->ever_existed;
        if (is_certain_change(finding->model, place))
            add_breach(finding, &breaches, place, place->change);
        else if (looks_differ(place) && (!differing || place->possible))
            differing = place;
        mapped = place->possible ? place : mapped;
    }
    AUTO_FREE char *gap = model_gap(finding->model, ASPECT_CHANGES, false).reason;
    if (breaches.count) {
        conclude_breached(finding, &breaches, NULL);
    } else if (differing) {
        bool ours = gap || finding->model->delegations.count || differing->possible;
        conclude(finding, ours ? RESULT_FAIL : RESULT_UNKNOWN, "%s is not as it was before the run%s",
                 spell_path(finding, differing->name.path),
                 ours ? "" : ", though no recorded process changed it");
        cite(finding, differing->possible);
        cite(finding, differing->before);
        cite_witness(finding, differing->after);
    } else if (mapped) {
        conclude_possible(finding, mapped, mapped->possible);
    } else if (moved) {
        conclude_moved(finding, moved);
    } else if (!doubt_spelling(finding, claim, ACCESS_CHANGE, false) &&
               !doubt_depth(finding, claim, ACCESS_CHANGE, false, 0) && !doubt_existence(finding, claim) &&
               !doubt_redacted(finding, &set, false) && !doubt_other_names(finding, &set, ACCESS_CHANGE)) {
        conclude(finding, RESULT_PASS, "no change reached a match; %s known to exist",
                 show_count(known).text);
        mention_unmatched(finding, claim);
    }
    if (finding->result == RESULT_FAIL)
        advise(finding, "leave these files alone; changing them back is not enough");
}

/* `mkdir -p` of an allowed directory has to make those above it. */
static bool leads_to_allowed(const struct path_node *place, const globs *set)
{
    bool leads = false;
    if (place->change->type == EVENT_MKDIR && place->at_start == EXISTENCE_ABSENT &&
        (!place->file || place->file->directory))
        vec_each(glob, set)
            leads |= !glob->exclude && path_below(glob->root, place->name.path);
    return leads;
}

/* A file on a tmpfs of the run's own is a temporary file, under the name that the run had for it. */
static bool refute_by_private_write(struct finding *finding, const globs *set)
{
    map_each(entry, &finding->model->files.private_writes) {
        if (globs_match(set, entry->key))
            continue;
        conclude(finding, RESULT_FAIL, "%s was written, on a file system private to the run",
                 spell_path(finding, entry->key));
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
    path_node_each(place, &finding->model->files) {
        const struct file_node *file = place->file ?: place->original, *moved = place->moved_unlisted;
        if (moved && moved->directory && !globs_cover_below(set, place->name.path) &&
            globs_match(set, place->name.path)) {
            conclude_moved(finding, place);
            return true;
        }
        if (file && file->write && file->hidden_names && place->change) {
            conclude(finding, RESULT_UNKNOWN,
                     "%s was written, and has hard links that the evidence does not name",
                     spell_path(finding, place->name.path));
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
    return doubt_hard_links(finding, &outside, ACCESS_CHANGE);
}

static void judge_confined(struct finding *finding, const struct claim *claim, bool lasting_only)
{
    AUTO(globs) globs set = {0};
    struct breaches breaches = {0};
    const struct path_node *mapped = NULL, *doubtful = NULL, *mistaken = NULL;
    uint64_t inside = 0, temporary = 0;
    /* Links made during the run do not widen what is allowed. */
    finding_globs(finding, claim, PHASE_BEFORE, PHASE_BEFORE, &set);
    path_node_each(place, &finding->model->files) {
        bool changed = place->change && !place->alias;
        if (!changed && !(place->possible && place->file))
            continue;
        enum existence lasts = lasting_only && changed ? path_node_change_lasts(place) : EXISTENCE_PRESENT;
        if (globs_match(&set, place->name.path) || (changed && leads_to_allowed(place, &set)))
            inside++;
        else if (changed && !is_certain_change(finding->model, place))
            mistaken = place;
        else if (!changed && looks_differ(place))
            add_breach(finding, &breaches, place, place->after);
        else if (!changed)
            mapped = place;
        else if (lasts == EXISTENCE_PRESENT)
            add_breach(finding, &breaches, place,
                       lasting_only && !place->file && place->removal ? place->removal : place->change);
        else if (lasts == EXISTENCE_UNKNOWN)
            doubtful = place;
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
            finding->needs_whole = ASPECT_CHANGES;
        return;
    }
    if (!lasting_only && refute_by_private_write(finding, &set))
        return;
    if (mapped) {
        conclude_possible(finding, mapped, mapped->possible);
    } else if (doubtful) {
        conclude(finding, RESULT_UNKNOWN, "%s, since removed, may have been there before the run",
                 spell_path(finding, doubtful->name.path));
        advise(finding, "give ks-run --hash for that path");
        cite(finding, doubtful->change);
    } else if (mistaken) {
        conclude_mistaken(finding, mistaken);
    } else if (!doubt_confinement(finding, &set) && !doubt_spelling(finding, claim, ACCESS_CHANGE, true) &&
               !doubt_depth(finding, claim, ACCESS_CHANGE, true, 0)) {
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
static bool is_only_container(const struct path_node *place, const globs *set)
{
    const struct file_node *file = place->file ?: place->original;
    bool original_read = place->original && place->original->read_as && !place->original->directory;
    bool container = file && file->directory && !place->file_read && !original_read;
    vec_each(glob, set)
        container &= glob->exclude || !glob_match(glob, place->name.path) ||
                     (*glob->rest && streq(glob->root, place->name.path));
    return container;
}

void judge_never_reads(struct finding *finding, const struct claim *claim)
{
    AUTO(globs) globs set = {0};
    struct breaches breaches = {0};
    uint64_t known = 0;
    finding_globs(finding, claim, PHASE_BEFORE, PHASE_AFTER, &set);
    path_node_each(place, &finding->model->files) {
        if (!path_node_matches(&set, place, ACCESS_READ))
            continue;
        const struct event *read =
            path_node_is_doubtful(place) ? place->read : path_node_access(place, ACCESS_READ);
        known += place->ever_existed;
        if (read && !is_only_container(place, &set))
            add_breach(finding, &breaches, place, read);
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
    finding->needs_whole = ASPECT_CHANGES; /* a rename can carry a file to another name */
    if (doubt_spelling(finding, claim, ACCESS_READ, false) ||
        doubt_depth(finding, claim, ACCESS_READ, false, 0) || doubt_redacted(finding, &set, true) ||
        doubt_other_names(finding, &set, ACCESS_READ))
        return;
    conclude(finding, RESULT_PASS, "no open for reading reached a match; %s known to exist",
             show_count(known).text);
    mention_unmatched(finding, claim);
}
