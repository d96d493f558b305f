/* A subset of BTF has the layouts of the whole. The reference is libbpf's own parser. */
#include "collect/probe/btf_subset.h"

#include <sys/mman.h>

#include "base/fd.h"
#include "check.h"

#define VMLINUX_PATH "/sys/kernel/btf/vmlinux"
/* One in this many of the kernel's structs is asked for. */
#define SAMPLE_PERIOD 20
#define MODULE_INODE_OFFSET 64

static const struct btf_type *resolve(const struct btf *btf, uint32_t id)
{
    return btf__type_by_id(btf, (uint32_t)btf__resolve_type(btf, id));
}

/* Compares the members, and in turn theirs. */
static void check_same_layout(const struct btf *whole, uint32_t whole_id, // NOLINT(misc-no-recursion)
                              const struct btf *subset, uint32_t subset_id)
{
    const struct btf_type *a = resolve(whole, whole_id), *b = resolve(subset, subset_id);

    CHECK(a && b && a->info == b->info);
    CHECK(streq(btf__name_by_offset(whole, a->name_off), btf__name_by_offset(subset, b->name_off)));
    CHECK(btf__resolve_size(whole, whole_id) == btf__resolve_size(subset, subset_id));
    if (btf_is_array(a))
        check_same_layout(whole, btf_array(a)->type, subset, btf_array(b)->type);

    for (int i = 0; btf_is_composite(a) && i < btf_vlen(a); i++) {
        const struct btf_member *x = &btf_members(a)[i], *y = &btf_members(b)[i];
        CHECK(x->offset == y->offset);
        CHECK(streq(btf__name_by_offset(whole, x->name_off), btf__name_by_offset(subset, y->name_off)));
        check_same_layout(whole, x->type, subset, y->type);
    }
}

static void check_struct(const struct btf *whole, const struct btf *subset, const char *name)
{
    int whole_id = btf__find_by_name_kind(whole, name, BTF_KIND_STRUCT);
    int subset_id = btf__find_by_name_kind(subset, name, BTF_KIND_STRUCT);

    CHECK(whole_id > 0 && subset_id > 0);
    check_same_layout(whole, (uint32_t)whole_id, subset, (uint32_t)subset_id);
}

/* A module with a struct that embeds one of vmlinux, and with a struct task_struct of its own. */
static struct btf *make_module(struct btf *vmlinux)
{
    int inode = btf__find_by_name_kind(vmlinux, "inode", BTF_KIND_STRUCT);
    struct btf *module = btf__new_empty_split(vmlinux);
    int number = btf__add_int(module, "module_number", sizeof(int), 0);

    btf__add_struct(module, "module_inode",
                    MODULE_INODE_OFFSET + (uint32_t)btf__resolve_size(vmlinux, inode));
    btf__add_field(module, "only_in_the_module", number, 0, 0);
    btf__add_field(module, "vfs_inode", inode, MODULE_INODE_OFFSET * CHAR_BIT, 0);
    btf__add_struct(module, "task_struct", 0);
    return module;
}

/* `cut` bytes are left off the end. */
static struct btf_file *open_module(const struct btf *module, const struct btf_file *base, uint32_t cut)
{
    uint32_t size;
    const void *data = btf__raw_data(module, &size);
    AUTO_CLOSE int fd = memfd_create("module", 0);
    AUTO_FREE char *path = xprintf("/proc/self/fd/%d", fd);

    CHECK(fd_write(fd, data, size - cut) == 0);
    return btf_file_open(path, base);
}

static struct btf *make_subset(const struct btf *wanted, const struct btf *module)
{
    AUTO(btf_file) struct btf_file *vmlinux_file = btf_file_open(VMLINUX_PATH, NULL);
    CHECK(vmlinux_file && !open_module(module, vmlinux_file, 1));
    AUTO(btf_file) struct btf_file *module_file = open_module(module, vmlinux_file, 0);
    CHECK(module_file);

    AUTO(btf_subset) struct btf_subset *subset = btf_subset_new(wanted);
    btf_subset_add(subset, vmlinux_file);
    btf_subset_add(subset, module_file);

    AUTO_CLOSE int fd = memfd_create("subset", 0);
    AUTO_FREE char *path = xprintf("/proc/self/fd/%d", fd);
    CHECK(btf_subset_write(subset, fd) == 0);
    return btf__parse_raw(path);
}

static size_t count_structs(const struct btf *btf, const char *name)
{
    size_t count = 0;

    for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
        const struct btf_type *type = btf__type_by_id(btf, id);
        count += btf_is_struct(type) && streq(btf__name_by_offset(btf, type->name_off), name);
    }
    return count;
}

int main(void)
{
    struct btf *vmlinux = btf__parse_raw(VMLINUX_PATH);
    CHECK(vmlinux);
    struct btf *module = make_module(vmlinux);

    AUTO(strings) strings sample = {0};
    for (uint32_t id = 1; id < btf__type_cnt(vmlinux); id++) {
        const struct btf_type *type = btf__type_by_id(vmlinux, id);
        if (btf_is_struct(type) && type->name_off && !draw(SAMPLE_PERIOD))
            strings_add(&sample, btf__name_by_offset(vmlinux, type->name_off));
    }

    struct btf *wanted = btf__new_empty();
    btf__add_struct(wanted, "task_struct___flavor", 0);
    btf__add_struct(wanted, "module_inode", 0);
    btf__add_struct(wanted, "in_no_kernel", 0);
    vec_each(name, &sample)
        btf__add_struct(wanted, *name, 0);

    struct btf *subset = make_subset(wanted, module);
    CHECK(subset && sample.count > 0 && btf__type_cnt(subset) < btf__type_cnt(vmlinux) / 2);
    vec_each(name, &sample)
        check_struct(vmlinux, subset, *name);
    check_struct(vmlinux, subset, "task_struct");
    check_struct(module, subset, "module_inode");
    CHECK(count_structs(subset, "task_struct") == count_structs(vmlinux, "task_struct"));
    CHECK(count_structs(subset, "in_no_kernel") == 0);

    btf__free(subset);
    btf__free(wanted);
    btf__free(module);
    btf__free(vmlinux);
    return 0;
}
