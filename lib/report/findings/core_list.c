#include "report/findings/core_list.h"

#include "base/path.h"
#include "evidence/pack/pack.h"

#define CORE_PREFIX "cores/core."
#define PID_DIGITS 9

static void note_member(struct core_list *cores, const struct member *member)
{
    if (!starts_with(member->name, CORE_PREFIX) || cores->count == LISTED_CORES)
        return;

    const char *pid = member->name + strlen(CORE_PREFIX);
    size_t digits = strspn(pid, "0123456789");
    if (digits && digits <= PID_DIGITS && !pid[digits])
        cores->pids[cores->count++] = (uint32_t)strtoul(pid, NULL, 10);
}

static int note_attachment(void *context, const struct member *member, struct source *contents)
{
    struct core_list *cores = context;

    note_member(cores, member);
    if (cores->next.attachment && pack_has_member(member->name))
        return cores->next.attachment(cores->next.context, member, contents);
    return 0;
}

void core_list_watch(struct core_list *cores, struct input *input)
{
    cores->next = *input_hooks(input);
    input_hooks(input)->attachment = note_attachment;
    input_hooks(input)->context = cores;
}

static const char *program_of(const struct model *model, uint32_t pid)
{
    const char *path = "an unknown program";

    vec_each(process, &model->commands.processes)
        if ((*process)->pid == pid && (*process)->exec)
            path = path_shorten((*process)->exec->exec.path, model_directory(model));
    return path;
}

void core_list_describe(strings *lines, const struct core_list *cores, const struct model *model)
{
    if (cores->count)
        strings_add(lines,
                    "To open one: ks-bundle --unpack DIR BUNDLE && gdb PROGRAM DIR/" CORE_PREFIX "PID");
    for (size_t i = 0; i < cores->count; i++)
        vec_push(lines, xprintf(CORE_PREFIX "%u of %s", cores->pids[i], program_of(model, cores->pids[i])));
}
