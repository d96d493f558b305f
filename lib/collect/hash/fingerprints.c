/*
 * Two checkouts, or two machines, give the same file different times, so an input needs a digest. It gets one
 * only if it is still as its input event describes it. A digest lets anyone test a guess at the contents, so
 * a file that not everyone may read gets none. A program outside the project has its build id in place of
 * one, which costs next to nothing to read.
 *
 * A log or a report that the run wrote holds the run's own times and temporary names. The judge never sees
 * its contents, so the digest of what is left without those is taken here.
 *
 * Each of the two has a budget, which bounds what this adds to the end of a run.
 */
#include "collect/hash/fingerprints.h"

#include <ar.h>
#include <fcntl.h>
#include <fnmatch.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/host.h"
#include "base/path.h"
#include "base/units.h"
#include "evidence/normalize/normalizer.h"
#include "evidence/stream/change.h"
#include "sys/elf_headers.h"
#include "sys/served_files.h"

#define FILE_SIZE_LIMIT (4 * MIB)
#define INPUT_BUDGET (64 * MIB)
#define OUTPUT_BUDGET (32 * MIB)
/* Each file counts against a budget for this much more than its size. */
#define FILE_COST (8 * KIB)
/* A file is text if it has no NUL among this many bytes at its start. */
#define SNIFF_SIZE (4 * KIB)

/* A path that the run changed. */
struct changed_path {
    bool made, exclusively;
    bool gone;
};

struct fingerprints {
    struct normalizer normalizer;
    events inputs;
    struct map changed; /* struct changed_path, by path */
    struct buf contents;
    int64_t budget;
    bool hung; /* the run was ended with a snapshot */
    struct served_files served;
};

struct fingerprints *fingerprints_new(void)
{
    return NEW(struct fingerprints);
}

static struct changed_path *changed_at(struct fingerprints *fingerprints, const char *path)
{
    return map_make(&fingerprints->changed, bytes_of(path), sizeof(struct changed_path));
}

static void note_change(struct fingerprints *fingerprints, const struct event *event, const char *path)
{
    bool is_new = !map_get(&fingerprints->changed, bytes_of(path));
    struct changed_path *changed = changed_at(fingerprints, path);

    changed->gone = event->type == EVENT_UNLINK;
    if (event->type == EVENT_OPEN && is_new) {
        changed->made = event->open.created || event->open.maybe_created;
        changed->exclusively = strstr(event->open.flags, "O_EXCL");
    } else if (event->type == EVENT_MKDIR && is_new) {
        changed->made = true;
        changed->exclusively = event->mkdir.mode == S_IRWXU;
    } else if (is_new) {
        changed->made =
            event->type == EVENT_RENAME || event->type == EVENT_LINK || event->type == EVENT_SYMLINK;
    }

    if (event->type == EVENT_RENAME && !event->rename.exchanged)
        changed_at(fingerprints, event->rename.path)->gone = true;
}

void fingerprints_observe(struct fingerprints *fingerprints, const struct event *event)
{
    struct change change = event_change(event);

    normalizer_observe(&fingerprints->normalizer, event);
    fingerprints->hung |= event->type == EVENT_SNAPSHOT;
    if (event->type == EVENT_INPUT && !event->input.unknown)
        vec_push(&fingerprints->inputs, event_clone(event));
    if (change.path && !change.removed)
        note_change(fingerprints, event, change.path);
}

/* Reads a whole file into fingerprints->contents, if the budget allows it. */
static bool read_contents(struct fingerprints *fingerprints, int fd, const struct stat *status)
{
    size_t size = (size_t)status->st_size;
    if (status->st_size > MIN(FILE_SIZE_LIMIT, fingerprints->budget))
        return false;

    fingerprints->budget -= status->st_size;
    fingerprints->contents.size = 0;
    if (fd_read_at(fd, buf_reserve(&fingerprints->contents, size), size, 0) != status->st_size)
        return false;
    fingerprints->contents.size = size;
    return true;
}

static int emit(struct sink *sink, struct fingerprint_fields fields)
{
    return sink_emit(sink,
                     &(struct event){.type = EVENT_FINGERPRINT, .time = host_now(), .fingerprint = fields});
}

/* Inputs. */

static bool is_in_project(const struct fingerprints *fingerprints, const char *path)
{
    return fingerprints->normalizer.directory && path_below(path, fingerprints->normalizer.directory);
}

static bool is_unchanged(int fd, const struct input_fields *input)
{
    struct stat status;

    return fstat(fd, &status) == 0 && (uint64_t)status.st_size == input->size &&
           file_time(status.st_mtim) == input->mtime && file_time(status.st_ctim) == input->ctime;
}

static int report_input(struct fingerprints *fingerprints, const struct input_fields *input,
                        struct sink *sink)
{
    struct fingerprint_fields fields = {.path = input->path, .size = input->size};
    AUTO(buf) struct buf build_id = {0};
    struct digest digest;
    struct stat status;

    /* The file's server may be what the run was waiting for. */
    if (fingerprints->hung && served_files_has(&fingerprints->served, input->path))
        return 0;

    fingerprints->budget -= FILE_COST;
    AUTO_CLOSE int fd = file_open_regular(input->path, &status);
    if (fd < 0)
        return 0;

    elf_build_id_of(fd, &build_id);
    fields.build_id = buf_bytes(&build_id);
    if (status.st_mode & S_IROTH && (!build_id.size || is_in_project(fingerprints, input->path)) &&
        read_contents(fingerprints, fd, &status)) {
        digest = digest_of(buf_bytes(&fingerprints->contents));
        fields.sha256 = digest_bytes(&digest);
    }
    return (build_id.size || fields.sha256.size) && is_unchanged(fd, input) ? emit(sink, fields) : 0;
}

static int report_inputs(struct fingerprints *fingerprints, bool in_project, struct sink *sink)
{
    vec_each(event, &fingerprints->inputs) {
        const struct input_fields *input = &(*event)->input;

        if (fingerprints->budget > 0 && is_in_project(fingerprints, input->path) == in_project &&
            report_input(fingerprints, input, sink) < 0)
            return -1;
    }
    return 0;
}

/* What the run wrote. */

static bool is_temporary(const char *path, const struct changed_path *changed)
{
    return changed->made && (changed->gone || (changed->exclusively && path_looks_like_mktemp(path)));
}

/* A name is not temporary if a lasting file has it too. A scratch directory may also be named after what the
 * run is about, such as a version, and in a file's contents that is data. */
static void find_temporary_names(struct fingerprints *fingerprints)
{
    AUTO(set) struct map lasting = {0};

    vec_each(event, &fingerprints->inputs)
        if (!map_get(&fingerprints->changed, bytes_of((*event)->input.path)))
            set_add(&lasting, bytes_of(path_basename((*event)->input.path)));
    map_each(entry, &fingerprints->changed)
        if (!is_temporary(entry->key, entry->value))
            set_add(&lasting, bytes_of(path_basename(entry->key)));

    map_each(entry, &fingerprints->changed) {
        const struct changed_path *changed = entry->value;
        const char *name = path_basename(entry->key);
        bool from_mktemp = changed->exclusively && path_looks_like_mktemp(entry->key);

        if (!set_has(&lasting, bytes_of(name)) && (from_mktemp || !name_may_be_data(name)))
            normalizer_add_temporary(&fingerprints->normalizer, name);
    }
    map_each(entry, &fingerprints->changed)
        if (!is_temporary(entry->key, entry->value))
            normalizer_add_lasting(&fingerprints->normalizer, path_basename(entry->key));
}

/* A static library is not text, but it has the names of the temporary files that went into it. */
static bool may_hold_names(int fd)
{
    char head[SNIFF_SIZE];
    ssize_t count = fd_read_at(fd, head, sizeof(head), 0);

    return count > 0 &&
           (!memchr(head, '\0', (size_t)count) || (count >= SARMAG && memcmp(head, ARMAG, SARMAG) == 0));
}

/* Goes by the last two components, since the directories above them may be named in any way. */
static bool is_log(const struct fingerprints *fingerprints, const char *path)
{
    static const char *const patterns[] = {
        "*.log",
        "*.log.[0-9]*",
        "*/log",
        "*/log.txt",
        "*/log/*",
        "*/logs/*",
        "*/CMakeConfigureLog.yaml",
        "*/TEST-*.xml",
        "*/junit*.xml",
        "*/report*.xml",
        "*/test-results/*",
        "*/surefire-reports/*",
        "*/failsafe-reports/*",
        "*/test-reports/*",
    };

    if (is_in_project(fingerprints, path))
        path = path_below(path, fingerprints->normalizer.directory);
    const char *parent = memrchr(path, '/', MAX((size_t)(path_basename(path) - path), 1) - 1);

    for (size_t i = 0; i < LENGTH(patterns); i++)
        if (fnmatch(patterns[i], parent ?: path, 0) == 0)
            return true;
    return false;
}

static void normalize_contents(const struct fingerprints *fingerprints, const char *path, struct buf *out)
{
    struct text_origin origin = {.is_log = is_log(fingerprints, path)};

    for (struct bytes rest = buf_bytes(&fingerprints->contents); rest.size;) {
        const char *newline = memchr(rest.data, '\n', rest.size);
        size_t length = newline ? (size_t)(newline - rest.data) : rest.size;

        normalize_loosely(&fingerprints->normalizer, out, (struct bytes){rest.data, length}, origin);
        if (!newline)
            break;
        buf_char(out, '\n');
        rest = (struct bytes){newline + 1, rest.size - length - 1};
    }
}

static int report_output(struct fingerprints *fingerprints, const char *path, struct sink *sink)
{
    AUTO(buf) struct buf normal = {0};
    struct stat status;

    fingerprints->budget -= FILE_COST;
    AUTO_CLOSE int fd = file_open_regular(path, &status);
    if (fd < 0 || !status.st_size || file_is_own_or_copy(AT_FDCWD, path) || !may_hold_names(fd) ||
        !read_contents(fingerprints, fd, &status))
        return 0;

    normalize_contents(fingerprints, path, &normal);
    if (bytes_equal(buf_bytes(&normal), buf_bytes(&fingerprints->contents)))
        return 0;

    struct digest digest = digest_of(buf_bytes(&normal));
    return emit(sink, (struct fingerprint_fields){.path = path,
                                                  .size = fingerprints->contents.size,
                                                  .normalized = digest_bytes(&digest)});
}

int fingerprints_report(struct fingerprints *fingerprints, struct sink *sink)
{
    fingerprints->budget = INPUT_BUDGET;
    if (report_inputs(fingerprints, true, sink) < 0 || report_inputs(fingerprints, false, sink) < 0)
        return -1;

    find_temporary_names(fingerprints);
    normalizer_finish(&fingerprints->normalizer);
    fingerprints->budget = OUTPUT_BUDGET;
    map_each(entry, &fingerprints->changed) {
        const struct changed_path *changed = entry->value;
        if (fingerprints->budget > 0 && !changed->gone && report_output(fingerprints, entry->key, sink) < 0)
            return -1;
    }
    return 0;
}

void fingerprints_free(struct fingerprints *fingerprints)
{
    if (!fingerprints)
        return;

    normalizer_cleanup(&fingerprints->normalizer);
    events_cleanup(&fingerprints->inputs);
    map_cleanup(&fingerprints->changed);
    buf_cleanup(&fingerprints->contents);
    served_files_cleanup(&fingerprints->served);
    free(fingerprints);
}
