#include "judge/model/identity.h"

#include "judge/model/path_nodes.h"

/* Enough for the files that are open at once. One that drops out is found by its name and inode. */
#define HANDLE_SLOTS 4096

struct handle_slot {
    uint64_t handle;
    struct file_node *file;
};

struct file_node *file_new(struct files *files)
{
    vec_push(&files->all, NEW(struct file_node));
    return files->all.at[files->all.count - 1];
}

enum identity_source open_file_source(const struct files *files)
{
    return files->traced ? SOURCE_LATE_STAT : SOURCE_KERNEL;
}

static void remember_handle(struct files *files, uint64_t handle, struct file_node *file)
{
    if (!handle)
        return;
    if (!files->handles)
        files->handles = xcalloc(HANDLE_SLOTS, sizeof(*files->handles));
    files->handles[handle % HANDLE_SLOTS] = (struct handle_slot){.handle = handle, .file = file};
}

static struct file_node *file_of_handle(const struct files *files, uint64_t handle)
{
    if (!handle || !files->handles || files->handles[handle % HANDLE_SLOTS].handle != handle)
        return NULL;

    struct file_node *file = files->handles[handle % HANDLE_SLOTS].file;
    while (file->merged_into)
        file = file->merged_into;
    return file;
}

static void forget_identity(struct files *files, struct file_node *file)
{
    struct identity id = {.device = file->device, .inode = file->inode};
    if (map_get(&files->by_inode, KEY(id)) == file)
        map_remove(&files->by_inode, KEY(id));
    file->inode = 0;
}

static void set_identity(struct files *files, struct file_node *file, struct path_node *place,
                         struct sighting sighting)
{
    bool exact = sighting.source != SOURCE_LATE_STAT;
    if (!file->device)
        file->device = sighting.id.device;
    if (!sighting.id.inode || (file->inode && !exact))
        return;

    if (file->inode != sighting.id.inode || file->device != sighting.id.device)
        forget_identity(files, file);
    file->device = sighting.id.device;
    file->inode = sighting.id.inode;
    file->identified = exact;
    file->seen_by_kernel |= sighting.source == SOURCE_KERNEL;
    if (!exact)
        place->stat_taken_for = file;

    struct map_entry *entry = map_put(&files->by_inode, KEY(sighting.id));
    const struct file_node *earlier = entry->value;
    if (exact || !earlier || (!earlier->names.count && !earlier->hidden_names))
        entry->value = file;
}

/* The first count stands: later ones can include links of the run whose events are still to come. */
static void count_names(struct file_node *file, struct sighting sighting)
{
    if (!sighting.links || file->links_known)
        return;
    file->links_known = true;
    file->hidden_names = sighting.links - MIN(sighting.links, file->names.count);
}

static bool has_room_for_name(const struct file_node *file, struct sighting sighting)
{
    if (file->hidden_names)
        return true;
    /* A directory has a second name only by a bind mount, which takes the kernel's word. */
    if (!file->names.count || (file->directory && sighting.source == SOURCE_LATE_STAT))
        return false;

    /* A process outside the recording can make links too. */
    if (sighting.source == SOURCE_KERNEL && sighting.links)
        return sighting.links > file->names.count;
    return !file->links_known && sighting.links != 1;
}

/* `file` was known only by its names, and has turned out to be `same`. */
static struct file_node *merge(struct file_node *file, struct file_node *same)
{
    if (file->modified)
        vec_each(name, &same->names)
            path_node_mark_changed(*name, file->first_change);

    while (file->names.count)
        path_node_bind(file->names.at[0], same);
    if (file->origin) {
        file->origin->original = same;
        same->hidden_names -= MIN(same->hidden_names, 1);
    }
    if (!same->write)
        same->write = TAKE(file->write);
    if (!same->first_change)
        same->first_change = TAKE(file->first_change);
    if (!same->read_as)
        same->read_as = file->read_as;
    same->written_at = MAX(same->written_at, file->written_at);
    same->modified |= file->modified;
    same->relinked |= file->relinked;
    file->merged_into = same;
    return same;
}

static void note_shared_by_stat(struct path_node *place, struct file_node *file, struct sighting sighting)
{
    if (sighting.source == SOURCE_LATE_STAT)
        place->stat_joined = file;
}

/* The event is about a name at which the model has no file, or had another. */
static struct file_node *find_unnamed(struct files *files, struct path_node *place, struct file_node *same,
                                      struct sighting sighting)
{
    if (same && has_room_for_name(same, sighting)) {
        same->hidden_names -= MIN(same->hidden_names, 1);
        note_shared_by_stat(place, same, sighting);
        path_node_discover(files, place, same);
        return same;
    }

    struct file_node *file = file_new(files);
    path_node_discover(files, place, file);
    set_identity(files, file, place, sighting);
    return file;
}

static struct file_node *find_named(struct files *files, struct path_node *place, struct file_node *same,
                                    struct sighting sighting)
{
    struct file_node *named = place->file;
    if (!sighting.id.inode)
        return named;

    if (!named->identified && !named->inode && !named->created && same && has_room_for_name(same, sighting)) {
        note_shared_by_stat(place, same, sighting);
        return merge(named, same);
    }

    /* Some file systems give stat other numbers than the kernel has inside, so a scan alone is not
     * contradicted. */
    bool replaced = sighting.source == SOURCE_KERNEL && named->inode != sighting.id.inode &&
                    named->identified &&
                    (named->seen_by_kernel || named->names.count + named->hidden_names > 1);
    if (replaced && !sighting.opened)
        return same ?: named;
    if (replaced)
        return find_unnamed(files, place, same, sighting);

    set_identity(files, named, place, sighting);
    return named;
}

static struct file_node *find(struct files *files, struct path_node *place, struct sighting sighting)
{
    struct file_node *same = sighting.id.inode ? map_get(&files->by_inode, KEY(sighting.id)) : NULL;

    if (sighting.removed) {
        struct file_node *file = same ?: file_new(files);
        if (!same)
            set_identity(files, file, place, sighting);
        return file;
    }
    if (place->file)
        return find_named(files, place, same, sighting);

    /* The end of a run of writes is reported under the name that the file had at its start. */
    if (same && sighting.source == SOURCE_KERNEL && !sighting.opened && place->now == EXISTENCE_ABSENT)
        return same;
    return find_unnamed(files, place, same, sighting);
}

struct file_node *file_at(struct files *files, struct path_node *place, struct sighting sighting)
{
    struct file_node *file = sighting.opened ? NULL : file_of_handle(files, sighting.handle);
    if (file)
        return file;

    file = find(files, place, sighting);
    count_names(file, sighting);
    remember_handle(files, sighting.handle, file);
    return file;
}

struct file_node *file_existing_at(struct files *files, struct path_node *place)
{
    return file_at(files, place, (struct sighting){0});
}

void file_identify_new(struct files *files, struct file_node *file, struct path_node *place,
                       struct sighting sighting)
{
    file->links_known = true;
    set_identity(files, file, place, sighting);
    remember_handle(files, sighting.handle, file);
}

void path_node_note_successor(struct files *files, struct path_node *place, const struct file_node *file)
{
    struct file_node *guessed = TAKE(place->stat_taken_for), *joined = TAKE(place->stat_joined);

    if (guessed && guessed != file && !guessed->identified) {
        forget_identity(files, guessed);
        guessed->links_known = guessed->created;
        guessed->hidden_names = 0;
    }
    if (joined && !file->created)
        joined->maybe_mistaken = true;
}
