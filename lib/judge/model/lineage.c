/*
 * The lineage is a graph of file versions and processes. A process leads to each version that it wrote, and a
 * version to each process that read it, ran it or opened it for reading. The last counts because a file that
 * is mapped is never read.
 *
 * A version belongs to a file and not to a path, so it survives renames and is shared by hard links. A file
 * gets a new version when it is created or emptied, and when it is written after another process has read it.
 *
 * The kernel does not show which input went into which output. So a version is taken to be made from
 * everything that its writers had read by the time of their last write. The exception is Python's compiled
 * files, which any program writes in passing, and whose names say which source each is from.
 */
#include "judge/model/lineage.h"

#include "base/path.h"
#include "evidence/stream/change.h"
#include "judge/model/path_nodes.h"
#include "judge/model/transit.h"

/* A process that alternates with more readers than this is listed again, which costs only memory. */
#define RECENT_USES 8
#define PYTHON_CACHE "/__pycache__/"

void lineage_watch(struct lineage *lineage, const char *directory)
{
    if (!strings_contain(&lineage->watched, directory))
        strings_add(&lineage->watched, directory);
}

static bool is_watched(const struct lineage *lineage, const char *path)
{
    vec_each(directory, &lineage->watched)
        if (path_below(path, *directory))
            return true;
    return false;
}

static struct file_version *add_version(struct lineage *lineage, struct map *current, struct bytes key,
                                        int64_t began)
{
    struct file_version *version = NEW(struct file_version);

    *version = (struct file_version){.path = "", .index = lineage->versions.count, .began = began};
    vec_push(&lineage->versions, version);
    map_put(current, key)->value = version;
    return version;
}

static struct version_use *find_use(struct version_use *uses, size_t count, const struct process *process)
{
    for (size_t i = count; i > 0 && count - i < RECENT_USES; i--)
        if (uses[i - 1].process == process && uses[i - 1].exec == process->exec)
            return &uses[i - 1];
    return NULL;
}

static void add_reader(struct lineage *lineage, struct file_version *version, const struct process *process,
                       int64_t time)
{
    struct version_use *use = find_use(version->readers.at, version->readers.count, process);
    if (use) {
        use->last_read = MAX(use->last_read, time);
        return;
    }

    vec_push(
        &version->readers,
        (struct version_use){.process = process, .exec = process->exec, .time = time, .last_read = time});
    while (lineage->inputs.count <= process->index)
        vec_push(&lineage->inputs, (process_inputs){0});
    vec_push(&lineage->inputs.at[process->index], (struct process_input){version, time});
}

static void add_writer(struct file_version *version, const struct process *process, int64_t time)
{
    struct version_use *use = find_use(version->writers.at, version->writers.count, process);

    if (use)
        use->time = MAX(use->time, time);
    else
        vec_push(&version->writers,
                 (struct version_use){.process = process, .exec = process->exec, .time = time});
}

static void on_file_read(struct lineage *lineage, struct files *files, const struct process *process,
                         const char *path, int64_t time)
{
    const struct path_node *node = *path == '/' ? path_node_find(files, path) : NULL;
    const struct file_node *file = node ? node->file : NULL;
    if (!file || file->directory)
        return;

    struct file_version *version = map_get(&lineage->by_file, KEY(file));
    if (!version && !is_watched(lineage, path))
        return;
    if (!version)
        version = add_version(lineage, &lineage->by_file, KEY(file), 0);
    version->path = node->name.path;
    add_reader(lineage, version, process, time);
}

static bool was_read_by_another(const struct file_version *version, const struct process *process)
{
    return version->readers.count && version->readers.at[version->readers.count - 1].process != process;
}

static void on_file_write(struct lineage *lineage, struct files *files, const struct process *process,
                          const struct event *event)
{
    struct change change = event_change(event);
    const struct path_node *node = change.path && !change.removed ? path_node_find(files, change.path) : NULL;
    const struct file_node *file = node ? node->file : NULL;
    if (!file)
        return;

    /* An open that neither created nor emptied the file has not changed it yet. */
    bool emptied = event->type == EVENT_OPEN || (event->type == EVENT_TRUNCATE && !event->truncate.size);
    if (event->type == EVENT_OPEN && change_is_only_possible(event) && !file->created)
        return;

    struct file_version *version = map_get(&lineage->by_file, KEY(file));
    if (!version || emptied || !version->writers.count || was_read_by_another(version, process)) {
        const struct file_version *base = emptied ? NULL : version;
        version = add_version(lineage, &lineage->by_file, KEY(file), event->time);
        version->base = base;
    }

    /* Nothing shows when a process last writes to a mapping. */
    version->path = node->name.path;
    add_writer(version, process, event->type == EVENT_MAP ? INT64_MAX : change_end_time(event));
}

static void on_pipe(struct lineage *lineage, const struct process *process, const struct event *event)
{
    /* Single bytes are tokens, such as those of make's job server, and would connect all its jobs. */
    if (event->read.bytes <= event->read.calls)
        return;

    struct bytes name = bytes_of(event->read.path);
    struct file_version *version =
        map_get(&lineage->by_pipe, name) ?: add_version(lineage, &lineage->by_pipe, name, event->time);
    if (event->type == EVENT_READ)
        add_reader(lineage, version, process, event->time);
    else
        add_writer(version, process, change_end_time(event));
}

static void on_rename(struct lineage *lineage, struct files *files, const char *to)
{
    const struct path_node *node = *to == '/' ? path_node_find(files, to) : NULL;
    struct file_version *version = node && node->file ? map_get(&lineage->by_file, KEY(node->file)) : NULL;

    if (version)
        version->path = node->name.path;
}

static void on_transfer(struct lineage *lineage, struct files *files, const struct process *process,
                        const struct event *event)
{
    enum file_kind kind = file_kind_of(event->read.kind);

    if (kind == FILE_KIND_PIPE)
        on_pipe(lineage, process, event);
    else if (kind == FILE_KIND_FILE && event->type == EVENT_WRITE)
        on_file_write(lineage, files, process, event);
    else if (kind == FILE_KIND_FILE && event->read.bytes && !event->read.removed)
        on_file_read(lineage, files, process, event->read.path, event->time);
}

void lineage_observe(struct lineage *lineage, struct files *files, struct commands *commands,
                     const struct event *event)
{
    if (!lineage->watched.count)
        return;

    switch (event->type) {
    case EVENT_EXEC:
        on_file_read(lineage, files, commands_process(commands, event), event->exec.path, event->time);
        break;
    case EVENT_OPEN:
        on_file_write(lineage, files, commands_process(commands, event), event);
        if (event->open.reading && !event->open.error && !event->open.created && !event->open.truncated)
            on_file_read(lineage, files, commands_process(commands, event), event->open.path, event->time);
        break;
    case EVENT_READ:
    case EVENT_WRITE:
        on_transfer(lineage, files, commands_process(commands, event), event);
        break;
    case EVENT_TRUNCATE:
    case EVENT_MAP:
    case EVENT_UNCONFIRMED:
        on_file_write(lineage, files, commands_process(commands, event), event);
        break;
    case EVENT_RENAME:
        on_rename(lineage, files, event->rename.to);
        break;
    default:
        break;
    }
}

void lineage_cleanup(struct lineage *lineage)
{
    vec_each(version, &lineage->versions) {
        free((*version)->writers.at);
        free((*version)->readers.at);
        free(*version);
    }
    vec_each(inputs, &lineage->inputs)
        free(inputs->at);

    free(lineage->versions.at);
    free(lineage->inputs.at);
    map_clear(&lineage->by_file, NULL);
    map_clear(&lineage->by_pipe, NULL);
    strings_cleanup(&lineage->watched);
}

const struct file_version *lineage_version_at(const struct lineage *lineage, const struct files *files,
                                              const char *path)
{
    const struct path_node *node = *path == '/' ? files_find(files, path) : NULL;
    return node && node->file ? map_get(&lineage->by_file, KEY(node->file)) : NULL;
}

const process_inputs *lineage_inputs(const struct lineage *lineage, const struct process *process)
{
    static const process_inputs none = {0};
    return process->index < lineage->inputs.count ? &lineage->inputs.at[process->index] : &none;
}

struct visited_process {
    size_t inputs_done; /* how many of its inputs have been visited */
    struct map by_path; /* its inputs (process_inputs); empty until a compiled Python file asks for one */
};

static struct visited_process *visit_process(struct lineage_search *search, const struct process *process)
{
    return map_make(&search->processes, KEY(process->index), sizeof(struct visited_process));
}

static void reach(struct lineage_search *search, const struct file_version *version, version_list *pending)
{
    if (!version || lineage_search_reached(search, version))
        return;

    /* The index stays where it is for as long as the version does. */
    map_add_borrowed(&search->reached, KEY(version->index), (void *)version);
    vec_push(pending, version);
}

/* Each input of a process is visited once, however many of its outputs are reached. */
static void reach_inputs(struct lineage_search *search, const struct process *process, int64_t until,
                         version_list *pending)
{
    const process_inputs *inputs = lineage_inputs(search->lineage, process);
    if (!inputs->count)
        return;

    size_t *done = &visit_process(search, process)->inputs_done;
    for (; *done < inputs->count && inputs->at[*done].time <= until; ++*done)
        reach(search, inputs->at[*done].version, pending);
}

/* Returns what the process read by this path, or NULL. */
static const process_inputs *inputs_at(struct lineage_search *search, const struct process *process,
                                       const char *path)
{
    struct map *by_path = &visit_process(search, process)->by_path;

    if (!by_path->entries.count) {
        vec_each(input, lineage_inputs(search->lineage, process)) {
            process_inputs *same = map_make(by_path, bytes_of(input->version->path), sizeof(*same));
            vec_push(same, *input);
        }
    }
    return map_get(by_path, bytes_of(path));
}

static void reach_python_source(struct lineage_search *search, const struct file_version *compiled,
                                const struct version_use *writer, version_list *pending)
{
    const char *name = path_basename(compiled->path);
    AUTO_FREE char *source =
        xprintf("%.*s%.*s.py", (int)(strstr(compiled->path, PYTHON_CACHE) + 1 - compiled->path),
                compiled->path, (int)strcspn(name, "."), name);
    const process_inputs *inputs = inputs_at(search, writer->process, source);
    if (!inputs)
        return;

    vec_each(input, inputs)
        if (input->time <= writer->time)
            reach(search, input->version, pending);
}

void lineage_search_from(struct lineage_search *search, const struct process *process)
{
    AUTO(version_list) version_list pending = {0};

    search->started = true;
    reach_inputs(search, process, INT64_MAX, &pending);
    while (pending.count) {
        const struct file_version *version = pending.at[--pending.count];

        reach(search, version->base, &pending);
        vec_each(writer, &version->writers) {
            if (strstr(version->path, PYTHON_CACHE))
                reach_python_source(search, version, writer, &pending);
            else if (!search->follows || search->follows(search->context, version, writer->process))
                reach_inputs(search, writer->process, writer->time, &pending);
        }
    }
}

bool lineage_search_reached(const struct lineage_search *search, const struct file_version *version)
{
    return version && map_get(&search->reached, KEY(version->index));
}

static int by_index(const void *left, const void *right)
{
    const struct file_version *a = *(const struct file_version *const *)left;
    const struct file_version *b = *(const struct file_version *const *)right;

    return COMPARE(a->index, b->index);
}

version_list lineage_search_results(const struct lineage_search *search)
{
    version_list results = {0};

    map_each(entry, &search->reached)
        vec_push(&results, entry->value);
    vec_sort(&results, by_index);
    return results;
}

static void free_inputs(void *value)
{
    free(((process_inputs *)value)->at);
    free(value);
}

static void free_visited_process(void *value)
{
    map_clear(&((struct visited_process *)value)->by_path, free_inputs);
    free(value);
}

void lineage_search_cleanup(struct lineage_search *search)
{
    map_clear(&search->reached, NULL);
    map_clear(&search->processes, free_visited_process);
}
