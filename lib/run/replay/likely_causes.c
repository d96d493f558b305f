/* A replay makes a pack of its own. Where that has used what the recorded one lacks, the replay lacked it
 * too. */
#include "run/replay/likely_causes.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/path.h"
#include "base/text.h"
#include "run/replay/root.h"

/* No kind of cause is given more often than this. */
#define KIND_LIMIT 3
#define NUMBER_CHARACTERS "0123456789.,"

struct cause_search {
    const struct replay_plan *plan;
    const struct pack *recorded, *replayed;
    struct map replaced; /* the set of the paths of plan->replacements */
    strings *causes;
    size_t of_this_kind;
};

static void PRINTF(2, 3) add_cause(struct cause_search *search, const char *format, ...)
{
    struct buf text = {0};
    va_list arguments;
    if (search->of_this_kind++ >= KIND_LIMIT)
        return;

    va_start(arguments, format);
    buf_vprintf(&text, format, arguments);
    va_end(arguments);
    if (!strings_contain(search->causes, buf_text(&text)))
        strings_add(search->causes, text.data);
    buf_cleanup(&text);
}

static const char *shorten(const struct pack *pack, const char *path)
{
    return path_shorten(path, pack->start->pack.directory);
}

static bool was_used(const struct pack *pack, const char *path)
{
    const struct pack_file *file = map_get(&pack->files, bytes_of(path));

    return file && file->fields->used;
}

static bool changes_nothing(const struct pack *pack, const struct replacement_file *fix)
{
    const struct pack_file *original = map_get(&pack->files, bytes_of(fix->path));

    return original && original->fields->mtime == fix->mtime && original->fields->mode == fix->mode;
}

static void add_fixes(struct cause_search *search)
{
    vec_each(fix, &search->plan->replacements)
        if (fix->is_fix && was_used(search->replayed, fix->path) && !changes_nothing(search->recorded, fix))
            add_cause(search, "--with has changed %s", shorten(search->recorded, fix->path));
    vec_each(name, &search->plan->set_variables)
        add_cause(search, "--env has set %s", *name);
}

/* To supply what the pack leaves out is to restore the recorded run. */
bool likely_causes_include_user(const struct replay_attempt *attempt)
{
    const struct pack *recorded = attempt->plan->pack;
    size_t restored = 0;

    vec_each(fix, &attempt->plan->replacements) {
        const struct pack_file *original = map_get(&recorded->files, bytes_of(fix->path));
        bool was_left_out = original && *original->fields->omitted;

        if (fix->is_fix && was_used(attempt->pack, fix->path) && !changes_nothing(recorded, fix) &&
            !was_left_out)
            return true;
    }
    list_each(name, recorded->start->pack.hidden_variables)
        restored += strings_contain(&attempt->plan->set_variables, name);
    return attempt->plan->set_variables.count > restored;
}

static void add_missing_contents(struct cause_search *search)
{
    map_each(entry, &search->replayed->files) {
        const struct pack_file *file = entry->value;
        const struct pack_file *original = map_get(&search->recorded->files, bytes_of(entry->key));
        if (!file->fields->used || !original || root_provides(entry->key) ||
            set_has(&search->replaced, bytes_of(entry->key)))
            continue;

        const char *path = shorten(search->recorded, entry->key);
        bool is_forbidden =
            !(original->fields->access & (S_IROTH | S_IXOTH)) && search->recorded->start->pack.uid;
        if (original->kind == FILE_KIND_FILE && !original->blob && !is_forbidden &&
            (original->fields->size || *original->fields->omitted))
            add_cause(search,
                      "the replay opened %s, whose contents are not in the pack: %s; --with can supply them",
                      path, pack_explain_omission(original));
        else if (original->kind == FILE_KIND_DIRECTORY && !original->fields->listed && file->fields->listed)
            add_cause(search,
                      "the replay listed %s, which the recorded run did not, so the pack has only some of "
                      "its names",
                      path);
        else if (original->kind == FILE_KIND_DEVICE)
            add_cause(search, "the run used the device %s, which a replay does not have", path);
        else if (original->kind == FILE_KIND_PIPE)
            add_cause(search, "the run used the FIFO %s, which has no other end in a replay", path);
    }
}

/* The dynamic loader asks for a directory for each feature of the processor, and runtimes for their cgroup.
 */
static bool depends_on_machine(const char *path)
{
    static const char *const names[] = {"glibc-hwcaps", "haswell", "avx512_1", "xeon_phi", "x86_64", "tls"};

    for (size_t i = 0; i < LENGTH(names); i++)
        if (streq(path_basename(path), names[i]))
            return true;
    return starts_with(path, "/sys/");
}

/* If not, the recorded run may well have asked for a name in it, and was refused as the replay is. */
static bool could_search(const struct pack *pack, const struct pack_file *directory)
{
    return directory->fields->access & S_IXOTH || !pack->start->pack.uid;
}

static void add_unknown_paths(struct cause_search *search)
{
    map_each(entry, &search->replayed->files) {
        const struct pack_file *file = entry->value;
        if (file->kind != FILE_KIND_MISSING || file->fields->used ||
            map_get(&search->recorded->files, bytes_of(entry->key)))
            continue;

        AUTO_FREE char *parent_path = path_dirname(entry->key);
        const struct pack_file *parent = map_get(&search->recorded->files, bytes_of(parent_path));
        if (parent && !parent->fields->listed && could_search(search->recorded, parent) &&
            !depends_on_machine(entry->key))
            add_cause(search,
                      "the replay looked for %s, which the recorded run did not, so the pack cannot have it",
                      shorten(search->recorded, entry->key));
    }
}

static void add_gaps(struct cause_search *search, const struct pack *pack, bool minor)
{
    vec_each(gap, &pack->gaps)
        if ((*gap)->pack_gap.minor == minor)
            add_cause(search, "%s", (*gap)->pack_gap.reason);
}

static void add_major_gaps(struct cause_search *search)
{
    add_gaps(search, search->recorded, false);
    add_gaps(search, search->replayed, false);
}

static void add_minor_gaps(struct cause_search *search)
{
    add_gaps(search, search->recorded, true);
    add_gaps(search, search->replayed, true);
}

static void add_hidden_variables(struct cause_search *search)
{
    AUTO(buf) struct buf names = {0};

    text_words(&names, search->recorded->start->pack.hidden_variables);
    if (names.size)
        add_cause(search, "the pack leaves out these variables: %s; --env can supply them", buf_text(&names));
}

static void add_machine(struct cause_search *search)
{
    struct utsname host;

    if (uname(&host) == 0 && !streq(host.release, search->recorded->start->pack.kernel))
        add_cause(search, "the kernel is %s, and was %s", host.release, search->recorded->start->pack.kernel);
    add_cause(
        search,
        "the run depends on something that is not repeated, such as elapsed time, /proc or the processor");
}

static bool differs_only_in_numbers(const struct difference_fields *difference)
{
    const char *before = difference->before, *after = difference->after;

    for (;; before++, after++) {
        before += strspn(before, NUMBER_CHARACTERS);
        after += strspn(after, NUMBER_CHARACTERS);
        if (*before != *after || !*before)
            return *before == *after;
    }
}

static void run_search(struct cause_search *search, void (*add)(struct cause_search *search))
{
    search->of_this_kind = 0;
    add(search);
    search->of_this_kind = 0;
}

void likely_causes_find(const struct compared_run *recorded, const struct replay_attempt *attempt,
                        const struct difference_fields *first, strings *causes)
{
    struct cause_search search = {
        .plan = attempt->plan, .recorded = attempt->plan->pack, .replayed = attempt->pack, .causes = causes};

    vec_each(file, &search.plan->replacements)
        set_add(&search.replaced, bytes_of(file->path));

    run_search(&search, add_fixes);
    bool has_fix = causes->count > 0;
    if (recorded->is_redacted)
        strings_add(causes, "ks-redact has changed the recording that the replay is compared with");
    run_search(&search, add_missing_contents);
    vec_each(peer, &recorded->peers)
        add_cause(&search, "the recorded run contacted %s, and a replay has no network", *peer);
    run_search(&search, add_major_gaps);
    run_search(&search, add_unknown_paths);

    /* These are guesses, and need not be made beside something that is known to be different. */
    if (!has_fix && first && streq(first->category, "output") && differs_only_in_numbers(first))
        add_cause(&search, "only numbers differ, and elapsed time and the figures in /proc are not repeated");
    if (!has_fix && first && streq(first->category, "change") && strstr(first->before, "sha256") &&
        strstr(first->after, "sha256"))
        strings_add(causes, "the file may have times in it, as a test report or an archive does; -o and "
                            "ks-diff show how a text differs, and --ignore sets it aside");
    if (!has_fix)
        run_search(&search, add_hidden_variables);
    if (!has_fix && recorded->is_concurrent)
        add_cause(&search, "the run has threads or parallel processes, whose schedule is not repeated; "
                           "--times counts how often that matters");
    if (!causes->count)
        run_search(&search, add_machine);
    if (!has_fix)
        run_search(&search, add_minor_gaps);
    set_cleanup(&search.replaced);
}

void likely_causes_find_unused_fixes(const struct replay_attempt *attempt, strings *notes)
{
    const struct pack *recorded = attempt->plan->pack;
    const struct replacement_file *unused = NULL;
    size_t count = 0;

    vec_each(fix, &attempt->plan->replacements) {
        if (fix->is_fix && !was_used(attempt->pack, fix->path) && !changes_nothing(recorded, fix)) {
            unused = unused ?: fix;
            count++;
        }
    }
    if (!unused)
        return;

    AUTO_FREE char *others = count > 1 ? xprintf(" or %zu more of the files", count - 1) : xstrdup("");
    vec_push(notes, xprintf("the replay never opened %s%s that --with gave it; PATH starts at %s",
                            shorten(recorded, unused->path), others, recorded->start->pack.directory));
}
