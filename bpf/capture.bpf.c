// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Copies the packets of a cgroup's sockets. Unlike a packet socket, this hook knows whose they are. */
#include "capture.h"
#include "kernel.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define PROTOCOL_TCP 6
#define HEADERS_SIZE 256
#define ECHO_LIFETIME 2000000000ULL

enum {
    HOLD_BACK = 0,
    LET_PASS = 1
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC | BPF_F_CLONE);
    __type(key, int);
    __type(value, struct owner);
} owners SEC(".maps");

struct direction {
    __u8 addresses[32];
    __u32 ports, protocol;
};

/* When we last sent in each direction: a packet between two of our sockets is kept once, as it leaves. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, struct direction);
    __type(value, __u64);
} sent SEC(".maps");

const volatile __u32 pid_namespace;
const volatile __u32 ancestor; /* if set, only the sockets of this process and its descendants count */
const volatile __u64 ring_size;
const volatile bool need_payload;

__u64 lost_packets;

__noinline int pid_of(__u64 task)
{
    struct pid *pid = BPF_CORE_READ((struct task_struct *)task, group_leader, thread_pid);
    __u32 depth = BPF_CORE_READ(pid, level);
    for (__u32 level = 0; level < 8 && level <= depth; level++) {
        struct upid *id = (void *)((char *)&pid->numbers[0] + level * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(id, ns, ns.inum) == pid_namespace)
            return BPF_CORE_READ(id, nr);
    }
    return 0;
}

SEC("cgroup/sock_create")
int on_socket(struct bpf_sock *socket)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct owner owner = {pid_of((__u64)task)};
    BPF_CORE_READ_STR_INTO(&owner.command, task, group_leader, comm);
    bool wanted = !ancestor;
    for (int generation = 0; generation < 64 && !wanted; generation++) {
        wanted = pid_of((__u64)task) == ancestor;
        task = BPF_CORE_READ(task, real_parent);
    }
    if (wanted)
        bpf_sk_storage_get(&owners, socket, &owner, BPF_SK_STORAGE_GET_F_CREATE);
    return LET_PASS;
}

static __always_inline struct direction direction_of(struct __sk_buff *packet)
{
    struct direction direction = {0};
    __u8 first = 0;
    bpf_skb_load_bytes(packet, 0, &first, 1);
    if (first >> 4 == 4) {
        bpf_skb_load_bytes(packet, 9, &direction.protocol, 1);
        bpf_skb_load_bytes(packet, 12, direction.addresses, 8);
    } else {
        bpf_skb_load_bytes(packet, 6, &direction.protocol, 1);
        bpf_skb_load_bytes(packet, 8, direction.addresses, 32);
    }
    bpf_skb_load_bytes(packet, first >> 4 == 4 ? (first & 15) * 4 : 40, &direction.ports, 4);
    return direction;
}

/* A reservation's size must be a constant, hence a few classes. */
static __always_inline bool copy_up_to(struct __sk_buff *packet, const struct captured *facts,
                                       const __u32 room, __u64 wake)
{
    struct captured *record = bpf_ringbuf_reserve(&ring, sizeof(*record) + room, 0);
    if (!record)
        return false;
    /* Before Linux 6.8 the verifier learns nothing from a test for zero, so the size is one more than
     * something. */
    __u64 last = facts->length - 1ULL;
    barrier_var(last);
    if (last > room - 1)
        last = room - 1;
    barrier_var(last);
    *record = *facts;
    record->size = bpf_skb_load_bytes(packet, 0, record + 1, last + 1) == 0 ? last + 1 : 0;
    bpf_ringbuf_submit(record, wake);
    return true;
}

static __always_inline bool copy(struct __sk_buff *packet, const struct captured *facts, bool whole,
                                 __u64 wake)
{
    if (!whole || facts->length <= HEADERS_SIZE)
        return copy_up_to(packet, facts, HEADERS_SIZE, wake);
    if (facts->length <= 2048)
        return copy_up_to(packet, facts, 2048, wake);
    if (facts->length <= 17000)
        return copy_up_to(packet, facts, 17000, wake);
    if (facts->length <= 66000)
        return copy_up_to(packet, facts, 66000, wake);
    return facts->length <= 200000 ? copy_up_to(packet, facts, 200000, wake)
                                   : copy_up_to(packet, facts, 530000, wake);
}

static __always_inline int capture(struct __sk_buff *packet, bool incoming)
{
    struct bpf_sock *socket = packet->sk;
    socket = socket ? bpf_sk_fullsock(socket) : NULL;
    struct owner *owner = socket ? bpf_sk_storage_get(&owners, socket, NULL, 0) : NULL;
    if (ancestor && !owner)
        return LET_PASS;
    struct captured facts = {.time = bpf_ktime_get_ns(), .length = packet->len, .incoming = incoming};
    if (owner)
        facts.owner = *owner;
    struct direction direction = direction_of(packet);
    __u64 *last_sent = bpf_map_lookup_elem(&sent, &direction);
    if (incoming && last_sent && (__s64)(facts.time - *last_sent) < (__s64)ECHO_LIFETIME)
        return LET_PASS;
    __u64 used = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
    bool crowded = used > ring_size / 4 * 3 && facts.length > 2048;
    /* TCP takes this for a full queue on the way out, and offers the segment again. Nothing is retransmitted.
     */
    if (crowded && need_payload && !incoming && direction.protocol == PROTOCOL_TCP)
        return HOLD_BACK;
    if (!incoming && last_sent)
        *last_sent = facts.time;
    else if (!incoming)
        bpf_map_update_elem(&sent, &direction, &facts.time, BPF_ANY);
    if (!copy(packet, &facts, !crowded, used > ring_size / 16 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
        __sync_fetch_and_add(&lost_packets, 1);
    return LET_PASS;
}

SEC("cgroup_skb/egress")
int on_egress(struct __sk_buff *packet)
{
    return capture(packet, false);
}

SEC("cgroup_skb/ingress")
int on_ingress(struct __sk_buff *packet)
{
    return capture(packet, true);
}
