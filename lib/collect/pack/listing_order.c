/*
 * A listing is recognised by its set of names. That works if one call returns the whole directory, which
 * holds for some 800 names. A larger one from before the run is still in order, since the root is built so.
 */
#include "collect/pack/listing_order.h"

#include <dirent.h>

#define NAME_OFFSET offsetof(struct dirent64, d_name)
/* "." and "..". */
#define EMPTY_COUNT 2

struct directory_entry {
    size_t offset, size; /* of its record */
    uint32_t key;
};

typedef VEC(struct directory_entry) directory_entrys;

static void directory_entrys_cleanup(directory_entrys *names)
{
    free(names->at);
}

/* Another thread can have written anything to the buffer. */
static bool parse(struct bytes entries, directory_entrys *names)
{
    for (size_t offset = 0; offset < entries.size;) {
        unsigned short size;

        if (entries.size - offset <= NAME_OFFSET)
            return false;
        memcpy(&size, entries.data + offset + offsetof(struct dirent64, d_reclen), sizeof(size));
        if (size <= NAME_OFFSET || size > entries.size - offset)
            return false;

        const char *name = entries.data + offset + NAME_OFFSET;
        vec_push(names, (struct directory_entry){
                            .offset = offset,
                            .size = size,
                            .key = pack_key((struct bytes){name, strnlen(name, size - NAME_OFFSET)})});
        offset += size;
    }
    return true;
}

static void reorder(struct buf *entries, const directory_entrys *names, struct bytes keys)
{
    const size_t position = offsetof(struct dirent64, d_off);
    AUTO(buf) struct buf ordered = {0};
    struct map by_key = {0};
    size_t count = 0;

    vec_each(name, names)
        map_put(&by_key, KEY(name->key))->value = name;

    for (; count < names->count; count++) {
        const struct directory_entry *name =
            map_remove(&by_key, (struct bytes){keys.data + count * sizeof(uint32_t), sizeof(uint32_t)});
        if (!name)
            break;

        /* Each place keeps its d_off, from which a later call would go on. */
        char *record = memcpy(buf_reserve(&ordered, name->size), entries->data + name->offset, name->size);
        memcpy(record + position, entries->data + names->at[count].offset + position, sizeof(off64_t));
        ordered.size += name->size;
    }
    map_clear(&by_key, NULL);

    if (count == names->count && ordered.data)
        memcpy(entries->data, ordered.data, ordered.size);
}

void listing_order_repeat(struct readings *readings, struct live_thread *thread, struct buf *entries)
{
    AUTO(directory_entrys) directory_entrys names = {0};
    AUTO(buf) struct buf keys = {0};
    uint32_t sum = 0;
    if (!parse(buf_bytes(entries), &names) || names.count <= EMPTY_COUNT)
        return;

    vec_each(name, &names) {
        buf_add(&keys, &name->key, sizeof(name->key));
        sum += name->key;
    }

    struct bytes shown = readings_data(readings, thread, READING_SOURCE_LISTING, sum, buf_bytes(&keys));
    if (shown.size == keys.size && !bytes_equal(shown, buf_bytes(&keys)))
        reorder(entries, &names, shown);
}

void listing_show_inodes(const struct shown_files *files, struct buf *entries)
{
    AUTO(directory_entrys) directory_entrys names = {0};
    if (!parse(buf_bytes(entries), &names))
        return;

    vec_each(name, &names) {
        char *field = entries->data + name->offset + offsetof(struct dirent64, d_ino);
        uint64_t inode;

        memcpy(&inode, field, sizeof(inode));
        inode = shown_files_inode(files, inode);
        memcpy(field, &inode, sizeof(inode));
    }
}
