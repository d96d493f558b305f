/* The file model says which files were there before the run, and the input events what state they were in. */
#include "judge/diff/inputs.h"

#include "base/path.h"
#include "judge/diff/behaviour.h"
#include "judge/model/lookups.h"

struct input_listing {
    const struct model *model;
    const struct run_details *details;
    const globs *ignored;
    struct run_inputs *inputs;
};

static bool is_left_out(const struct input_listing *listing, const char *path)
{
    return path_below(path, "/proc") || path_below(path, "/sys") || is_bookkeeping(listing->details, path) ||
           globs_match(listing->ignored, path);
}

static bool is_in_project(const struct input_listing *listing, const char *path)
{
    const char *directory = listing->details->normalizer.directory;
    return directory && path_below(path, directory);
}

static char *hexadecimal(struct bytes digest)
{
    struct buf text = {0};

    if (!digest.size)
        return NULL;
    buf_hex(&text, digest);
    return buf_take(&text);
}

static char *normalized_command(const struct input_listing *listing, const struct event *exec)
{
    struct buf text = {0};

    list_each(word, exec ? exec->exec.argv : (struct bytes){0}) {
        if (text.size)
            buf_char(&text, ' ');
        normalize_exactly(&listing->details->normalizer, &text, word);
    }
    return buf_take(&text);
}

/* Files. */

static bool fed_failure(const struct input_listing *listing, const char *path)
{
    const struct accessed_path *accessed = map_get(&listing->model->accesses.paths, bytes_of(path));

    for (const struct look *look = accessed ? accessed->looks : NULL; look; look = look->earlier)
        if (process_failed(look->access.process))
            return true;
    return false;
}

/* The scan that --hash asks for has the digest of any file, and has it from before the run could change it.
 */
static void take_scan(struct run_input *input, const struct path_node *node)
{
    struct event scanned;
    if (!node || !path_node_scanned(node, RUN_PHASE_BEFORE, &scanned) ||
        file_kind_of(scanned.file.kind) != FILE_KIND_FILE)
        return;

    if (!input->known) {
        input->known = true;
        input->size = scanned.file.size;
        input->mtime = scanned.file.mtime;
        input->ctime = scanned.file.ctime;
    }
    if (!input->sha256 && input->ctime == scanned.file.ctime)
        input->sha256 = hexadecimal(scanned.file.sha256);
}

static void take_state(const struct input_listing *listing, struct run_input *input, const char *path)
{
    const struct event *state = map_get(&listing->details->inputs, bytes_of(path));
    const struct event *fingerprint = map_get(&listing->details->fingerprints, bytes_of(path));
    if (!state || state->input.unknown)
        return;

    input->known = true;
    input->size = state->input.size;
    input->mtime = state->input.mtime;
    input->ctime = state->input.ctime;
    if (fingerprint) {
        input->sha256 = hexadecimal(fingerprint->fingerprint.sha256);
        input->build_id = hexadecimal(fingerprint->fingerprint.build_id);
    }
}

/* A pack has the digest of each file that it holds, however large. */
static void take_packed(struct run_input *input, const struct pack *pack, const char *path)
{
    const struct pack_file *file = pack ? map_get(&pack->files, bytes_of(path)) : NULL;
    if (!file || !file->blob || input->sha256)
        return;

    if (!input->known)
        input->mtime = file->fields->mtime;
    input->known = true;
    input->size = file->blob->size;
    input->sha256 = hexadecimal(file->fields->sha256);
}

static void add_found(const struct input_listing *listing, const char *path)
{
    AUTO_FREE char *name = run_details_name(listing->details, path);
    set_add(&listing->inputs->found, bytes_of(name));
}

/* `requested` is "" unless the file was asked for by another path. */
static void add_file(const struct input_listing *listing, const char *path, const char *requested,
                     int64_t time)
{
    AUTO_FREE char *name = run_details_name(listing->details, path);
    if (is_left_out(listing, path) || map_get(&listing->inputs->files, bytes_of(name)))
        return;

    const struct path_node *node = files_find(&listing->model->files, path);
    struct run_input *input = map_make(&listing->inputs->files, bytes_of(name), sizeof(*input));
    *input = (struct run_input){
        .asked_as = *requested ? run_details_name(listing->details, requested) : NULL,
        .first_used = time_between(listing->inputs->began, time),
        .library = path_is_library(path),
        .in_project = is_in_project(listing, path),
        .rewritten = node && (node->edited_at || node->possible_change),
        .fed_failure = fed_failure(listing, path),
    };
    take_state(listing, input, path);
    take_scan(input, node);
    take_packed(input, listing->details->pack, path);
    set_add(&listing->inputs->found, bytes_of(name));
}

/* The fields of the event by which a path was first read. */
struct first_read {
    const char *requested;
    bool succeeded, regular;
};

static struct first_read first_read_of(const struct event *event)
{
    switch (event->type) {
    case EVENT_OPEN:
        return (struct first_read){.requested = event->open.requested,
                                   .succeeded = !event->open.error,
                                   .regular = file_kind_of(event->open.kind) == FILE_KIND_FILE};
    case EVENT_EXEC:
        return (struct first_read){.requested = event->exec.requested, .succeeded = true, .regular = true};
    default:
        return (struct first_read){.requested = ""};
    }
}

static void add_node(const struct input_listing *listing, const struct path_node *node)
{
    struct first_read read = first_read_of(node->read);
    if (!read.succeeded || node->at_start == EXISTENCE_ABSENT)
        return;

    AUTO_FREE char *source = source_of_compiled(node->name.path);
    if (!source && read.regular && was_read_as_input(node))
        add_file(listing, node->name.path, read.requested, node->read->time);
    else
        add_found(listing, source ?: node->name.path);
}

/* The kernel itself opens loaders and interpreters, so the file model may not know them. */
static void add_unmodelled(const struct input_listing *listing, const struct event *event)
{
    const struct path_node *node = files_find(&listing->model->files, event->input.path);

    if (!node || (!node->original && !node->change))
        add_file(listing, event->input.path, event->input.requested, event->time);
}

/* Misses. */

static void add_miss(const struct input_listing *listing, const struct accessed_path *path)
{
    if (!path->miss.process || is_left_out(listing, path->path))
        return;

    AUTO_FREE char *name = run_details_name(listing->details, path->path);
    struct run_miss *miss = map_make(&listing->inputs->misses, bytes_of(name), sizeof(*miss));
    if (miss->command)
        return;

    *miss = (struct run_miss){
        .error = path->miss_error,
        .time = time_between(listing->inputs->began, path->miss.time),
        .command = normalized_command(listing, path->miss.exec),
        .opened = path->miss_opened,
        .in_project = is_in_project(listing, path->path),
        .fed_failure = process_failed(path->miss.process) && !is_routine_lookup(path->path),
        .written = path->write.process,
    };
}

static void add_variables(const struct input_listing *listing, struct bytes environment)
{
    list_each(variable, environment) {
        struct bytes name = {variable, strcspn(variable, "=")};
        struct buf value = {0};
        if (!variable[name.size] || map_get(&listing->inputs->variables, name))
            continue;

        normalize_exactly(&listing->details->normalizer, &value, variable + name.size + 1);
        map_put(&listing->inputs->variables, name)->value = buf_take(&value);
    }
}

void run_inputs_of(const struct model *model, const struct run_details *details, const globs *ignored,
                   struct run_inputs *inputs)
{
    struct input_listing listing = {.model = model, .details = details, .ignored = ignored, .inputs = inputs};

    inputs->boot_id = xstrdup(model->host ? model->host->collector.boot_id : "");
    inputs->directory = xstrdup(model_directory(model));
    inputs->began = details->normalizer.earliest;
    inputs->sees_lookups =
        model->accesses.sees_lookups && !model->accesses.cut_short && !model_has_gap(model, ASPECT_READS);

    path_node_each(node, &model->files)
        if (node->read)
            add_node(&listing, node);
    map_each(entry, &details->inputs)
        add_unmodelled(&listing, entry->value);
    map_each(entry, &model->accesses.paths)
        add_miss(&listing, entry->value);

    vec_each(command, &model->commands.all) {
        AUTO_FREE char *words = normalized_command(&listing, command->exec);
        set_add(&inputs->commands, bytes_of(words));
    }
    if (model->run)
        add_variables(&listing, model->run->run.environment);
}

static void free_input(void *value)
{
    struct run_input *input = value;

    free(input->asked_as);
    free(input->sha256);
    free(input->build_id);
    free(input);
}

static void free_miss(void *value)
{
    free(((struct run_miss *)value)->command);
    free(value);
}

void run_inputs_cleanup(struct run_inputs *inputs)
{
    map_clear(&inputs->files, free_input);
    map_clear(&inputs->misses, free_miss);
    set_cleanup(&inputs->found);
    set_cleanup(&inputs->commands);
    map_cleanup(&inputs->variables);
    free(inputs->boot_id);
    free(inputs->directory);
}
