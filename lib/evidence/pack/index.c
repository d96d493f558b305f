/*
 * Parses the index of a pack. What passes here has these properties:
 *
 * - Every path is absolute and has no "." or "..". No path comes twice.
 * - The parent of every file from before the run is a directory that came earlier. So creating them in order
 *   in an empty directory never follows a symbolic link.
 * - Every digest is that of a blob of the file's size, and the sizes are within the limits of pack.h.
 * - A thread's parent came earlier, so the threads form a tree.
 *
 * Whether a blob has the contents that its digest promises is checked as it is read; see contents.c.
 */
#include <limits.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/path.h"
#include "evidence/pack/pack.h"
#include "evidence/stream/reader.h"

/* The kernel's PID_MAX_LIMIT. */
#define PID_LIMIT (4 * 1024 * 1024)
/* Counted for each event besides its texts. */
#define EVENT_MEMORY 64

static bool is_time(int64_t time)
{
    return time >= 0 && time <= PACK_LATEST_TIME;
}

static int check_path(const char *path)
{
    if (*path != '/' || !path_is_normal(path))
        return fail("the path '%.200s' is not a plain absolute one, and could lead out of the root", path);
    if (strlen(path) >= PATH_MAX || strlen(path_basename(path)) > NAME_MAX)
        return fail("the path '%.200s' is longer than Linux allows", path);
    return 0;
}

static int check_version(const struct pack_fields *start)
{
    if (start->version != PACK_VERSION)
        return fail("pack version %llu needs a newer KernelSight", (unsigned long long)start->version);
    return 0;
}

static int take_start(struct pack *pack, const struct event *event)
{
    const struct pack_fields *start = &event->pack;

    if (pack->start)
        return fail("it describes more than one command");
    if (check_version(start) < 0)
        return -1;
    if (!start->argv.size || start->uid >= UINT32_MAX || start->gid >= UINT32_MAX)
        return fail("it has no command, or no valid user");
    if (!is_time(event->time) || !is_time(start->duration) || !is_time(start->timeout) ||
        !is_time(start->stall) || !is_time(start->grace))
        return fail("the time of the run is out of range");
    if (check_path(start->directory) < 0)
        return -1;

    pack->start = event_clone(event);
    return 0;
}

static int take_process(struct pack *pack, const struct event *event)
{
    if (pack->process || event->pack_process.ppid > PID_LIMIT)
        return fail("the command's first process is described twice, or has no valid parent");
    pack->process = event_clone(event);
    return 0;
}

static int take_blob(struct pack *pack, const struct pack_blob_fields *fields)
{
    if (fields->sha256.size != sizeof(struct digest) || map_get(&pack->blobs, fields->sha256))
        return fail("a digest is not SHA-256, or comes twice");
    if (fields->size > PACK_FILE_SIZE_LIMIT)
        return fail("a file is larger than the limit of %s", show_size(PACK_FILE_SIZE_LIMIT).text);
    if (pack->contents_size + fields->size > PACK_SIZE_LIMIT ||
        pack->blobs.entries.count > PACK_PATH_COUNT_LIMIT)
        return fail("the contents are larger than the limit of %s", show_size(PACK_SIZE_LIMIT).text);

    size_t index = pack->blobs.entries.count;
    struct pack_blob *blob = map_make(&pack->blobs, fields->sha256, sizeof(*blob));
    *blob = (struct pack_blob){.offset = pack->contents_size, .size = fields->size, .index = index};
    memcpy(blob->sha256.bytes, fields->sha256.data, sizeof(blob->sha256.bytes));
    pack->contents_size += fields->size;
    return 0;
}

static int check_file(const struct pack *pack, const struct pack_file *file)
{
    const struct pack_file_fields *fields = file->fields;

    if (check_path(fields->path) < 0)
        return -1;
    if (file->kind == FILE_KIND_LINK && (!*fields->target || strlen(fields->target) >= PATH_MAX))
        return fail("the link %.200s has no valid target", fields->path);
    if (fields->size > INT64_MAX)
        return fail("the size of %.200s is out of range", fields->path);
    if (fields->sha256.size &&
        (file->kind != FILE_KIND_FILE || !file->blob || file->blob->size != fields->size))
        return fail("the digest of %.200s matches none of the contents", fields->path);
    if (pack->files.entries.count + pack->results.entries.count > PACK_PATH_COUNT_LIMIT)
        return fail("it has more than the limit of %s paths", show_count(PACK_PATH_COUNT_LIMIT).text);
    return 0;
}

static int place_in_tree(struct pack *pack, struct pack_file *file)
{
    const struct pack_file_fields *fields = file->fields;
    if (streq(fields->path, "/"))
        return file->kind == FILE_KIND_DIRECTORY ? 0 : fail("the root is not a directory");

    AUTO_FREE char *parent_path = path_dirname(fields->path);
    struct pack_file *parent = map_get(&pack->files, bytes_of(parent_path));
    if (!parent || parent->kind != FILE_KIND_DIRECTORY)
        return fail("%.200s is not in a directory of the pack, and could lead out of the root", fields->path);
    vec_push(&parent->children, file);

    if (*fields->same_as) {
        file->same_as = map_get(&pack->files, bytes_of(fields->same_as));
        if (!file->same_as || file->same_as == file || file->same_as->same_as ||
            file->kind != FILE_KIND_FILE || file->same_as->kind != FILE_KIND_FILE ||
            file->same_as->blob != file->blob)
            return fail("the hard link %.200s leads to no file of the pack", fields->path);
    } else if (file->blob) {
        pack->files_size += file->blob->size;
    }

    if (pack->files_size > PACK_SIZE_LIMIT)
        return fail("the files are larger than the limit of %s", show_size(PACK_SIZE_LIMIT).text);
    return 0;
}

static int take_file(struct pack *pack, const struct event *event)
{
    struct map *files = event->type == EVENT_PACK_FILE ? &pack->files : &pack->results;
    if (map_get(files, bytes_of(event->pack_file.path)))
        return fail("the path '%.200s' comes twice", event->pack_file.path);

    struct pack_file *file = NEW(struct pack_file);
    file->event = event_clone(event);
    file->fields = &file->event->pack_file;
    file->kind = file_kind_of(file->fields->kind);
    if (file->fields->sha256.size)
        file->blob = map_get(&pack->blobs, file->fields->sha256);
    map_add_borrowed(files, bytes_of(file->fields->path), file);

    if (check_file(pack, file) < 0)
        return -1;
    return event->type == EVENT_PACK_FILE ? place_in_tree(pack, file) : 0;
}

static struct pack_thread *thread_numbered(const struct pack *pack, uint64_t number)
{
    return number && number <= pack->threads.count ? pack->threads.at[number - 1] : NULL;
}

static int take_thread(struct pack *pack, const struct event *event)
{
    const struct pack_thread_fields *fields = &event->pack_thread;
    struct pack_thread *parent = thread_numbered(pack, fields->parent);

    if (fields->number != pack->threads.count + 1 || (fields->number > 1 && !parent) ||
        fields->seed.size != PACK_SEED_SIZE || event->pid > PID_LIMIT || !is_time(event->time))
        return fail("a thread is not described correctly");
    if (pack->threads.count == PACK_THREAD_LIMIT)
        return fail("it has more than the limit of %s threads", show_count(PACK_THREAD_LIMIT).text);

    struct pack_thread *thread = NEW(struct pack_thread);
    thread->tid = (pid_t)event->pid;
    thread->began = event->time;
    thread->program = (uint32_t)fields->program;
    thread->arguments = (uint32_t)fields->arguments;
    memcpy(thread->seed, fields->seed.data, sizeof(thread->seed));
    vec_push(&pack->threads, thread);

    if (parent && fields->exec) {
        pack_threads *alike = map_make(&pack->programs, KEY(thread->arguments), sizeof(*alike));
        vec_push(alike, thread);
        parent->successor = thread;
    } else if (parent && fields->sibling) {
        vec_push(&parent->siblings, thread);
    } else if (parent) {
        vec_push(&parent->processes, thread);
    }
    return 0;
}

static int take_reading(struct pack *pack, const struct pack_reading_fields *fields)
{
    struct pack_thread *thread = thread_numbered(pack, fields->thread);
    if (!thread || !is_time(fields->moment))
        return fail("a reading belongs to no thread, or its time is out of range");
    if (++pack->reading_count > PACK_READING_LIMIT)
        return fail("it has more than the limit of %s readings", show_count(PACK_READING_LIMIT).text);

    struct pack_reading_key key = {reading_source_of(fields->source), (uint32_t)fields->key};
    struct pack_readings *readings = map_make(&thread->readings, KEY(key), sizeof(*readings));
    if (fields->data.size)
        vec_push(&readings->data,
                 (struct bytes){xmemdup(fields->data.data, fields->data.size), fields->data.size});
    else
        vec_push(&readings->moments, fields->moment);
    return 0;
}

/* A string is stored once in a chunk however many events have it, so a small index can take much memory. */
static int count_memory(struct pack *pack, const struct event *event)
{
    const struct schema *schema = schema_of(event->type);

    pack->memory += EVENT_MEMORY;
    for (size_t i = 0; schema && i < schema->field_count; i++)
        if (!wire_is_number(field_wire(&schema->fields[i])))
            pack->memory += field_bytes(event, &schema->fields[i]).size;
    for (size_t i = 0; i < event->unknown_count; i++)
        pack->memory += sizeof(event->unknown[i]) + event->unknown[i].bytes.size;

    if (pack->memory > PACK_INDEX_LIMIT)
        return fail("it is larger than the limit of %s", show_size(PACK_INDEX_LIMIT).text);
    return 0;
}

static int take_event(struct pack *pack, const struct event *event)
{
    switch (event->type) {
    case EVENT_DAMAGE:
        return fail("%s", event->damage.reason);
    case EVENT_PACK:
        return take_start(pack, event);
    case EVENT_PACK_PROCESS:
        return take_process(pack, event);
    case EVENT_PACK_BLOB:
        return take_blob(pack, &event->pack_blob);
    case EVENT_PACK_FILE:
    case EVENT_PACK_RESULT:
        return take_file(pack, event);
    case EVENT_PACK_THREAD:
        return take_thread(pack, event);
    case EVENT_PACK_READING:
        return take_reading(pack, &event->pack_reading);
    case EVENT_PACK_LIMIT:
        if (event->pack_limit.resource < RLIM_NLIMITS && pack->limits.count < RLIM_NLIMITS)
            vec_push(&pack->limits, event_clone(event));
        return 0;
    case EVENT_PACK_GAP:
        if (pack->gaps.count < PACK_GAP_LIMIT)
            vec_push(&pack->gaps, event_clone(event));
        return 0;
    default:
        return 0;
    }
}

/* The version is written last. If it is a later one, that explains a broken rule better than the rule does.
 */
static int fail_by_version(struct pack *pack, struct reader *reader)
{
    AUTO_FREE char *broken_rule = xstrdup(error_message());
    const struct event *event;

    while (!pack->start && reader_next(reader, &event) > 0 && count_memory(pack, event) == 0)
        if (event->type == EVENT_PACK && check_version(&event->pack) < 0)
            return -1;
    return fail("%s", broken_rule);
}

int pack_read_index(struct pack *pack, struct source *index)
{
    AUTO(reader) struct reader *reader = reader_new(index, "the index");
    const struct event *event;
    int result;

    while ((result = reader_next(reader, &event)) > 0)
        if (count_memory(pack, event) < 0 || take_event(pack, event) < 0)
            return fail_by_version(pack, reader);
    if (result < 0)
        return -1;

    if (!pack->start || !pack->process || !pack->threads.count)
        return fail("it does not say how the command was started");

    const struct pack_file *directory = map_get(&pack->files, bytes_of(pack->start->pack.directory));
    if (!directory || directory->kind != FILE_KIND_DIRECTORY)
        return fail("it lacks the command's working directory, %.200s", pack->start->pack.directory);
    return 0;
}
