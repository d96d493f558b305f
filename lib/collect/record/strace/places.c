/*
 * Decides which file a path means once the run has mount namespaces of its own (namespaces.c).
 *
 * An annotation is a path from the root of whichever namespace the file was reached in, and says neither
 * which namespace that is, nor which of the mounts that have that path. Nearly always it is the task's own
 * namespace and the mount on top. The exceptions are a path that starts at a directory which has been
 * covered or unmounted or is of another namespace, a path through a magic link of /proc, and a descriptor
 * that another process has sent. These are blind spots, unless something else tells the file.
 *
 * A description keeps the place at which it was opened, so later changes to the mounts do not confuse it.
 */
#include "collect/record/strace/places.h"

#include <fcntl.h>

#include "base/path.h"

mounts *places_table(const struct step *step, uint32_t mount_namespace)
{
    return mount_views_table(tracker_mount_views(step->tracker), mount_namespace);
}

/* Descriptions. */

/* The annotation is no path of ours, and must not be taken for the file that we have under that name. */
static void mark_unknown(struct step *step, struct file_object *object)
{
    object->path_unknown = true;
    if (*object->path == '/')
        tasks_replace_path(step->tasks, object, "unknown:", object->path);
}

void places_refresh(struct step *step, struct description *description)
{
    struct file_object *object = &description->object;
    const mounts *table = places_table(step, object->mount_namespace);

    /* A file on a mount that is gone keeps the paths that it had. */
    char *ns_path = mount_table_path(table, &description->place);
    if (!ns_path)
        return;

    const struct mount_entry *mount = mount_table_get(table, description->place.mount);
    struct mounted_file file = {
        .ns_path = ns_path,
        .fs_path = description->place.fs_path,
        .device = mount->device,
        .magic = mount->magic,
        .mount_namespace = object->mount_namespace,
    };
    AUTO(translation) struct translation ours = {0};
    object->path_unknown = !mount_views_translate(tracker_mount_views(step->tracker), &file, &ours);

    tasks_replace_path(step->tasks, object, ours.path.data, "");
    vec_push(&step->tasks->retired, (char *)object->ns_path);
    object->ns_path = ns_path;
}

void places_assign(struct step *step, struct description *description, uint32_t mount_namespace,
                   const struct place *place)
{
    description->object.mount_namespace = mount_namespace;
    if (!place->mount) {
        mark_unknown(step, &description->object);
        return;
    }

    description->place.mount = place->mount;
    replace_string(&description->place.fs_path, xstrdup(place->fs_path));
    places_refresh(step, description);
}

/* Another name means that a process outside the recording has renamed the file, which stays on its mount. */
void places_correct(struct step *step, struct description *description, const char *annotation)
{
    uint32_t mount_namespace = description->object.mount_namespace;
    if (!description->object.ns_path || streq(description->object.ns_path, annotation))
        return;

    const mounts *table = places_table(step, mount_namespace);
    AUTO(place)
    struct place place = mount_table_locate_on(mount_table_get(table, description->place.mount), annotation);
    if (place.mount)
        places_assign(step, description, mount_namespace, &place);
}

void places_correct_identity(struct step *step, struct description *description)
{
    struct file_object *object = &description->object;
    if (!description->place.mount)
        return;

    const mounts *table = places_table(step, object->mount_namespace);
    const struct mount_entry *mount = mount_table_get(table, description->place.mount);

    /* Our /proc and /dev/pts have other files under the same names as those that the run has mounted. */
    if (mount && mount->device >= FIRST_INVENTED_DEVICE) {
        object->device = mount->device;
        object->inode = 0;
        object->links = 0;
    }
}

/* -yy annotates a device as in 3</dev/pts/0<char 136:0>>. */
static bool is_annotated_as_device(const char *text)
{
    const char *path = strchr(text, '<');
    return path && starts_with(path + 1 + strcspn(path + 1, "<>"), "<char ");
}

void places_adopt(struct step *step, struct description *description, const char *text)
{
    struct file_object *object = &description->object;
    uint32_t mount_namespace = step->task->mount_namespace;
    bool received = starts_with(step->text->name, "recvm") || streq(step->text->name, "pidfd_getfd");
    if (*object->path != '/')
        return;

    if (received && step->interpreter->namespaces.changed && !is_annotated_as_device(text)) {
        mark_unknown(step, object);
        tracker_blind(step->tracker, &step->call, ASPECT_READS | ASPECT_CHANGES, REMEDY_EBPF,
                      "a process was sent a file, and strace cannot tell from which mount namespace");
    } else if (mount_namespace) {
        AUTO(place) struct place place =
            mount_table_locate(places_table(step, mount_namespace), object->path);
        places_assign(step, description, mount_namespace, &place);

        struct resolved_path file = {.lookup_path = object->path, .kind = "file"};
        tracker_stat(step->tracker, &file);
        object->kind = file.kind;
        object->device = file.device;
        object->inode = file.inode;
        places_correct_identity(step, description);
    }
}

/* Operands. */

/* Returns NULL if the operand has no descriptor or starting directory. */
static const struct description *description_of(const struct step *step, const struct operand *operand)
{
    return map_get(&step->tasks->descriptions, KEY(operand->object.key));
}

/* Whether the paths below a directory mean what the table of its own namespace says that they do. */
static bool is_uncovered(const struct step *step, const struct description *directory)
{
    uint32_t mount_namespace = directory->object.mount_namespace;

    if (directory->object.path_unknown)
        return false;
    return !mount_namespace || mount_table_shows(places_table(step, mount_namespace), &directory->place);
}

/* The same for the task's table. */
static bool is_shown(const struct step *step, const struct description *directory)
{
    return directory->object.mount_namespace == step->task->mount_namespace && is_uncovered(step, directory);
}

/* Whether the operand is the file of its descriptor, or its starting directory itself. */
static bool names_own_object(const struct operand *operand)
{
    const char *rest = operand->text ?: "";
    struct bytes component;

    if (operand->text && operand->object.via_proc_fd) {
        rest += strlen(PROC_SELF_FD);
        rest += strspn(rest, "0123456789");
    }
    return operand->object.key && !path_next(&rest, &component);
}

bool places_has_proc_fd(struct step *step)
{
    if (!step->task->mount_namespace)
        return true;

    const struct descriptor *root = fd_table_get(step->task->directories, DIRECTORY_ROOT);
    AUTO_FREE char *path = path_rebase("/proc/self/fd", "/", root->description->object.ns_path ?: "/");
    AUTO(translation) struct translation ours = {0};

    mount_views_translate_path(tracker_mount_views(step->tracker), step->task->mount_namespace, path, &ours);
    return streq(ours.path.data, "/proc/self/fd");
}

/* The tracker reports the doubts about a change, but expects the backend to know the file of an exec. */
static void check_program(struct step *step)
{
    struct resolved_path program = tracker_resolve(step->tracker, &step->call, 0, PATH_FOLLOW);

    if (starts_with(program.path, PRIVATE_MARK))
        tracker_blind(step->tracker, &step->call, ASPECT_COMMANDS, REMEDY_EBPF,
                      "a program on a private tmpfs may be a script, whose #! line strace cannot read");
    if (!program.certain && !procfs_is_own_program(step->task, program.path) && !procfs_reopened(step))
        tracker_blind(step->tracker, &step->call, ASPECT_READS, REMEDY_EBPF,
                      "the file of a program could not be named");
}

void places_check_operands(struct step *step)
{
    struct call *call = &step->call;
    const struct rule *rule = &call->syscall->rule;
    if (!step->interpreter->namespaces.changed)
        return;

    bool walks = false;
    for (size_t i = 0; i < LENGTH(rule->operands); i++) {
        struct operand *operand = &call->operands[i];
        const struct description *start = description_of(step, operand);
        if (!operand->text && rule->operands[i].fd != FROM_CWD)
            continue;

        walks = true;
        bool is_descriptor = names_own_object(operand) && rule->operands[i].fd != FROM_CWD;
        if (start && !is_descriptor && !is_shown(step, start))
            operand->object.path_unknown = true;
    }

    const struct description *root = description_of(step, &call->operands[OPERAND_ROOT]);
    if (walks && root && !is_shown(step, root))
        call->operands[OPERAND_ROOT].object = (struct file_object){.path = "unknown", .path_unknown = true};

    if (call->syscall->type == EVENT_EXEC && call->result == 0)
        check_program(step);
}

bool places_find_operand(struct step *step, int index, struct place *place)
{
    const struct operand *operand = &step->call.operands[index];
    uint32_t mount_namespace = step->task->mount_namespace;

    if (names_own_object(operand)) {
        const struct description *own = description_of(step, operand);
        if (!own || !own->place.mount || own->object.mount_namespace != mount_namespace)
            return false;
        *place = (struct place){.mount = own->place.mount, .fs_path = xstrdup(own->place.fs_path)};
        return true;
    }

    /* The first walk is only a trial, since the tracker would report its doubts under a borrowed name. */
    if (!tracker_resolve(step->tracker, &step->call, index, PATH_FOLLOW).certain)
        return false;
    unsigned flags = PATH_FOLLOW | PATH_RELIED_ON | PATH_LAST_RELIED_ON;
    const char *ns_path = tracker_resolve(step->tracker, &step->call, index, flags).ns_path;
    if (ns_path)
        *place = mount_table_locate(places_table(step, mount_namespace), ns_path);
    return place->mount;
}

/* Opens. */

/* Whether a walk that the tracker gave up in /proc can only have ended there, or at the task's program. */
static bool is_plain_proc_path(const struct step *step, const char *path, const char *annotation)
{
    if (procfs_is_own_program(step->task, path))
        return true;
    return path_below(path, "/proc") && !procfs_passes_magic_link(path) && strstr(annotation, "/proc/") &&
           !strstr(step->call.operands[0].text, "..");
}

/* Finds the namespace whose table explains the annotation of an open. Returns false if that is in doubt. */
static bool find_opened_namespace(struct step *step, unsigned flags, const char *annotation, uint32_t *found)
{
    struct call call = step->call;
    unsigned follow = flags & (O_NOFOLLOW | O_EXCL) ? 0 : PATH_FOLLOW;

    *found = step->task->mount_namespace;
    if (!call.operands[0].text)
        return false;

    /* Such a walk cannot leave its directory, not even by an absolute path or a magic link. */
    if (syntax_after(step->text->arguments[ARG3], "RESOLVE_IN_ROOT")) {
        uint32_t fd = (uint32_t)syntax_number(step->text->arguments[ARG1]);
        const struct descriptor *root = fd == (uint32_t)AT_FDCWD
                                            ? fd_table_get(step->task->directories, DIRECTORY_WORKING)
                                            : fd_table_get(step->task->files, fd);
        return root && is_shown(step, root->description);
    }

    /* A directory of another namespace leads to the mounts of that one, unless an absolute link leads back.
     */
    const struct description *start = description_of(step, &call.operands[0]);
    bool starts_outside = start && start->object.mount_namespace != *found;
    if (starts_outside) {
        *found = start->object.mount_namespace;
        call.operands[0].object.path_unknown = !is_uncovered(step, start);
        call.operands[OPERAND_ROOT].object =
            (struct file_object){.path = "/", .ns_path = *found ? "/" : NULL, .mount_namespace = *found};
    }
    if (call.operands[0].object.path_unknown || call.operands[OPERAND_ROOT].object.path_unknown)
        return false;

    struct resolved_path walked = tracker_resolve(step->tracker, &call, 0, follow);
    if (!walked.certain)
        return is_plain_proc_path(step, walked.path, annotation);
    return !starts_outside || streq(walked.ns_path ?: walked.path, annotation);
}

struct description *places_name_opened(struct step *step, unsigned flags, const char *annotation,
                                       const struct description *reopened)
{
    struct description *description = tasks_describe(step->tasks, &(struct file_object){.path = annotation});
    struct file_object *object = &description->object;
    uint32_t mount_namespace;

    if (!step->task->mount_namespace && !step->interpreter->namespaces.changed)
        return description;

    if (reopened && streq(reopened->object.ns_path ?: reopened->object.path, annotation)) {
        tasks_replace_path(step->tasks, object, reopened->object.path, "");
        if (reopened->object.mount_namespace)
            places_assign(step, description, reopened->object.mount_namespace, &reopened->place);
    } else if (!find_opened_namespace(step, flags, annotation, &mount_namespace)) {
        mark_unknown(step, object);
    } else if (mount_namespace) {
        AUTO(place) struct place place = mount_table_locate(places_table(step, mount_namespace), annotation);
        places_assign(step, description, mount_namespace, &place);
    }
    return description;
}
