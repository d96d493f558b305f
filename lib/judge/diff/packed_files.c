#include "judge/diff/packed_files.h"

static void add_name(struct map *files, const char *name, const struct pack_file *file)
{
    size_t count = files->entries.count;
    struct map_entry *entry = map_put(files, bytes_of(name));

    entry->value = files->entries.count > count ? (void *)file : NULL;
}

void packed_files_of(const struct run_details *details, struct packed_files *files)
{
    const struct pack *pack = details->pack;
    if (!pack)
        return;

    files->pack = pack;
    map_each(entry, &pack->files) {
        AUTO_FREE char *name = run_details_name(details, entry->key);

        add_name(&files->before, name, entry->value);
        if (!map_get(&pack->results, bytes_of(entry->key)))
            add_name(&files->after, name, entry->value);
    }
    map_each(entry, &pack->results) {
        AUTO_FREE char *name = run_details_name(details, entry->key);

        add_name(&files->after, name, entry->value);
    }
}

void packed_files_cleanup(struct packed_files *files)
{
    map_clear(&files->before, NULL);
    map_clear(&files->after, NULL);
}
