/* Samples that are alike are kept once, so memory grows with the variety of stacks and not with time. */
#include "judge/model/late_names.h"

/* Longer than any that a collector writes. A name is copied for each frame, so this keeps the cost linear. */
#define NAME_LIMIT 2048

struct waiting_sample {
    struct event *event;
    uint64_t count;
};

struct waiting_process {
    struct map samples; /* struct waiting_sample, by all its lists */
    struct map names;   /* from an address to a list of its function, library and line */
};

static void add_sized(struct buf *key, struct bytes list)
{
    buf_varint(key, list.size);
    buf_add(key, list.data, list.size);
}

void late_names_keep(struct late_names *late, const struct event *event)
{
    const struct sample_fields *sample = &event->sample;
    AUTO(buf) struct buf key = {0};

    buf_item(&key, sample->command);
    add_sized(&key, sample->stack);
    add_sized(&key, sample->libraries);
    add_sized(&key, sample->lines);
    add_sized(&key, sample->addresses);

    struct waiting_process *process = map_make(&late->processes, KEY(event->pid), sizeof(*process));
    struct waiting_sample *waiting = map_make(&process->samples, buf_bytes(&key), sizeof(*waiting));
    if (!waiting->event)
        waiting->event = event_clone(event);
    waiting->count++;
}

static void add_names(struct waiting_process *process, struct jit_names_fields lists)
{
    list_each(address, lists.addresses) {
        const char *function = list_shift(&lists.functions);
        const char *library = list_shift(&lists.libraries);
        const char *line = list_shift(&lists.lines);
        if (!*address || !*function)
            continue;

        struct map_entry *entry = map_put(&process->names, bytes_of(address));
        free(entry->value);
        entry->value = xprintf("%.*s%c%.*s%c%.*s", NAME_LIMIT, function, '\0', NAME_LIMIT, library, '\0',
                               NAME_LIMIT, *line ? line : "0");
    }
}

static void rename_waiting(const struct map *names, const struct waiting_sample *waiting,
                           rename_samples *rename, void *context)
{
    AUTO(buf) struct buf stack = {0};
    AUTO(buf) struct buf libraries = {0};
    AUTO(buf) struct buf lines = {0};
    struct sample_fields sample = waiting->event->sample;

    list_each(function, sample.stack) {
        const char *library = list_shift(&sample.libraries);
        const char *line = list_shift(&sample.lines);
        const char *name = map_get(names, bytes_of(list_shift(&sample.addresses)));
        if (name) {
            library = name + strlen(name) + 1;
            line = library + strlen(library) + 1;
        }
        buf_item(&stack, name ?: function);
        buf_item(&libraries, library);
        buf_item(&lines, line);
    }

    sample.stack = buf_bytes(&stack);
    sample.libraries = buf_bytes(&libraries);
    sample.lines = buf_bytes(&lines);
    rename(context, &waiting->event->sample, &sample, waiting->count);
}

static void free_sample(void *waiting)
{
    free(((struct waiting_sample *)waiting)->event);
    free(waiting);
}

static void free_process(void *value)
{
    struct waiting_process *process = value;
    map_clear(&process->samples, free_sample);
    map_cleanup(&process->names);
    free(process);
}

void late_names_apply(struct late_names *late, const struct event *names, rename_samples *rename,
                      void *context)
{
    struct waiting_process *process = map_get(&late->processes, KEY(names->pid));
    if (!process)
        return;

    add_names(process, names->jit_names);
    if (names->jit_names.more)
        return;

    map_each(entry, &process->samples)
        rename_waiting(&process->names, entry->value, rename, context);
    free_process(map_remove(&late->processes, KEY(names->pid)));
}

void late_names_cleanup(struct late_names *late)
{
    map_clear(&late->processes, free_process);
}
