/*
 * A type is first copied as it is, and takes its place at the end of the output. The ids and strings that it
 * refers to are translated when its turn comes, which may append more types. So nothing here is recursive.
 */
#include "collect/probe/btf_subset.h"

#include "base/fd.h"
#include "base/map.h"

/* CO-RE ignores this in a type's name, and what follows it. */
#define FLAVOR_SEPARATOR "___"
#define BTF_ID_VOID 0

struct wanted_name {
    bool in_vmlinux;
};

struct btf_subset {
    struct map names; /* to struct wanted_name */
    struct buf types, strings;
    uint32_t type_count;

    /* While a file is being added. */
    const struct btf_file *file;
    struct map new_ids; /* from the id in `file` to a uint32_t */
};

/* Whether a CO-RE relocation can start from the type. */
static bool can_be_root(const struct btf_type *type)
{
    return type->name_off && (btf_is_composite(type) || btf_is_typedef(type) || btf_is_any_enum(type));
}

static struct bytes without_flavor(const char *name)
{
    const char *flavor = *name ? strstr(name + 1, FLAVOR_SEPARATOR) : NULL;

    /* The separator is the last three of a longer row of underscores. */
    while (flavor && flavor[strlen(FLAVOR_SEPARATOR)] == '_')
        flavor++;
    return (struct bytes){name, flavor ? (size_t)(flavor - name) : strlen(name)};
}

struct btf_subset *btf_subset_new(const struct btf *wanted)
{
    struct btf_subset *subset = NEW(struct btf_subset);

    for (uint32_t id = 1; id < btf__type_cnt(wanted); id++) {
        const struct btf_type *type = btf__type_by_id(wanted, id);
        if (can_be_root(type))
            map_make(&subset->names, without_flavor(btf__name_by_offset(wanted, type->name_off)),
                     sizeof(struct wanted_name));
    }

    /* The offset 0 stands for no name. */
    buf_char(&subset->strings, '\0');
    return subset;
}

/* Returns the type's new id. A function is never contained in a type, but a typedef can name one. */
static uint32_t copy_type(struct btf_subset *subset, uint32_t id)
{
    const struct btf_type *type = btf_file_type(subset->file, id);
    if (!type || btf_is_func_proto(type))
        return BTF_ID_VOID;

    uint32_t *new_id = map_make(&subset->new_ids, KEY(id), sizeof(*new_id));
    if (!*new_id) {
        *new_id = ++subset->type_count;
        buf_add(&subset->types, type, btf_record_size(type));
    }
    return *new_id;
}

/* Returns the string's new offset. */
static uint32_t copy_string(struct btf_subset *subset, uint32_t offset)
{
    uint32_t new_offset = (uint32_t)subset->strings.size;
    if (!offset)
        return 0;

    buf_item(&subset->strings, btf_file_string(subset->file, offset));
    return new_offset;
}

/* Makes a copy refer to the subset's types and strings. */
static void translate(struct btf_subset *subset, struct btf_type *type)
{
    type->name_off = copy_string(subset, type->name_off);

    if (btf_is_composite(type)) {
        for (struct btf_member *member = btf_members(type); member < btf_members(type) + btf_vlen(type);
             member++) {
            member->name_off = copy_string(subset, member->name_off);
            member->type = copy_type(subset, member->type);
        }
    } else if (btf_is_enum(type)) {
        for (int i = 0; i < btf_vlen(type); i++)
            btf_enum(type)[i].name_off = copy_string(subset, btf_enum(type)[i].name_off);
    } else if (btf_is_enum64(type)) {
        for (int i = 0; i < btf_vlen(type); i++)
            btf_enum64(type)[i].name_off = copy_string(subset, btf_enum64(type)[i].name_off);
    } else if (btf_is_array(type)) {
        btf_array(type)->type = copy_type(subset, btf_array(type)->type);
        btf_array(type)->index_type = copy_type(subset, btf_array(type)->index_type);
    } else if (btf_is_mod(type) || btf_is_typedef(type)) {
        type->type = copy_type(subset, type->type);
    } else if (btf_is_ptr(type)) {
        type->type = BTF_ID_VOID;
    }
}

/* Translates the copies from `offset` on, and those that this adds. */
static void translate_from(struct btf_subset *subset, size_t offset)
{
    AUTO(buf) struct buf record = {0};

    /* Adding a type may move subset->types, so each record is translated outside it. */
    for (; offset < subset->types.size; offset += record.size) {
        const void *copy = subset->types.data + offset;
        record.size = 0;
        buf_add(&record, copy, btf_record_size(copy));
        translate(subset, (void *)record.data);
        memcpy(subset->types.data + offset, record.data, record.size);
    }
}

void btf_subset_add(struct btf_subset *subset, const struct btf_file *file)
{
    size_t start = subset->types.size;

    subset->file = file;
    for (size_t i = 0; i < file->offsets.count; i++) {
        const struct btf_type *type = (const void *)(file->types.data + file->offsets.at[i]);
        if (!can_be_root(type))
            continue;

        struct wanted_name *wanted =
            map_get(&subset->names, without_flavor(btf_file_string(file, type->name_off)));
        if (!wanted || (file->base && wanted->in_vmlinux))
            continue;

        wanted->in_vmlinux = !file->base;
        copy_type(subset, file->first_id + (uint32_t)i);
    }

    translate_from(subset, start);
    map_cleanup(&subset->new_ids);
}

int btf_subset_write(const struct btf_subset *subset, int fd)
{
    struct btf_header header = {
        .magic = BTF_MAGIC,
        .version = BTF_VERSION,
        .hdr_len = sizeof(header),
        .type_len = (uint32_t)subset->types.size,
        .str_off = (uint32_t)subset->types.size,
        .str_len = (uint32_t)subset->strings.size,
    };

    if (fd_write(fd, &header, sizeof(header)) < 0 || fd_write(fd, subset->types.data, subset->types.size) < 0)
        return -1;
    return fd_write(fd, subset->strings.data, subset->strings.size);
}

void btf_subset_free(struct btf_subset *subset)
{
    if (!subset)
        return;

    map_cleanup(&subset->names);
    buf_cleanup(&subset->types);
    buf_cleanup(&subset->strings);
    free(subset);
}
