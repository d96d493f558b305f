/*
 * Where a call leaves the choice to the kernel, a replay asks for what the recording got. The argument is put
 * back on return.
 *
 * Without ASLR, small mappings fall in the same places by themselves. A large one is aligned for huge pages
 * or not, depending on the kernel and the file system, and so moves all that follow. With those moves the
 * order of every set that is hashed by address.
 */
#include "collect/record/ptrace/packed_places.h"

#include <netinet/in.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "collect/record/ptrace/descriptors.h"
#include "collect/record/ptrace/memory.h"
#include "collect/record/ptrace/sockets.h"
#include "collect/record/ptrace/tasks.h"

/* It is the same in a struct sockaddr_in6. */
#define PORT_OFFSET offsetof(struct sockaddr_in, sin_port)

static uint32_t mapping_key(const struct traced_task *task)
{
    return (uint32_t)(task->call.values[ARG2] / KIB);
}

/* The address is only a hint, which the kernel passes over if the place is taken. */
static bool enter_mmap(struct traced_task *task)
{
    const uint64_t *values = task->call.values;
    uint64_t address;
    if (values[ARG1] || values[ARG2] < PACK_LARGE_MAPPING || values[ARG4] & (MAP_FIXED | MAP_FIXED_NOREPLACE))
        return false;

    if (readings_take_choice(task->packed, READING_SOURCE_ADDRESS, mapping_key(task), &address))
        task_set_argument(task, ARG1, address);
    return true;
}

static void return_from_mmap(struct packing *packing, struct traced_task *task, int64_t result)
{
    /* On arm64 the first argument and the result share a register. */
    if (packing->setup->guide) {
        task_set_argument(task, ARG1, 0);
        task_set_result(task, result);
    }
    if (result > 0)
        readings_note_choice(&packing->readings, task->packed, READING_SOURCE_ADDRESS, mapping_key(task),
                             (uint64_t)result);
}

static bool binds_any_port(struct packing *packing, struct traced_task *task)
{
    struct sockaddr_in asked;

    packing->scratch.size = 0;
    if (!memory_append(task, task->call.values[ARG2], sizeof(asked), &packing->scratch))
        return false;
    memcpy(&asked, packing->scratch.data, sizeof(asked));
    return (asked.sin_family == AF_INET || asked.sin_family == AF_INET6) && !asked.sin_port;
}

static void write_port(const struct traced_task *task, uint16_t port)
{
    in_port_t field = htons(port);

    memory_write(task, task->call.values[ARG2] + PORT_OFFSET, KEY(field));
}

/* A port is asked for only once. A replay that has diverged may have two servers for one in the recording. */
static bool enter_bind(struct packing *packing, struct traced_task *task)
{
    uint64_t port;
    if (!binds_any_port(packing, task))
        return false;

    if (readings_take_choice(task->packed, READING_SOURCE_PORT, 0, &port) &&
        set_add(&packing->given_ports, KEY(port)))
        write_port(task, (uint16_t)port);
    return true;
}

static void return_from_bind(struct tracer *tracer, struct traced_task *task, int64_t result)
{
    struct descriptor_lookup found;
    struct address bound;

    if (tracer->packing->setup->guide)
        write_port(task, 0);
    if (result < 0 || !descriptor_find(tracer, task, (int)task->call.values[ARG1], &found))
        return;

    AUTO_CLOSE int fd = descriptor_borrow(tracer, task, &found);
    if (fd >= 0 && socket_address(fd, false, &bound))
        readings_note_choice(&tracer->packing->readings, task->packed, READING_SOURCE_PORT, 0, bound.port);
}

bool packed_places_entered(struct tracer *tracer, struct traced_task *task, const struct pack_rule *rule)
{
    if (rule->action == PACK_MMAP)
        return enter_mmap(task);
    return rule->action == PACK_BIND && enter_bind(tracer->packing, task);
}

void packed_places_returned(struct tracer *tracer, struct traced_task *task, const struct pack_rule *rule,
                            int64_t result)
{
    if (rule->action == PACK_MMAP)
        return_from_mmap(tracer->packing, task, result);
    else if (rule->action == PACK_BIND)
        return_from_bind(tracer, task, result);
}
