// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Copies the packets of a cgroup's sockets to a ring buffer. Unlike a packet socket, a cgroup_skb hook knows
 * which socket a packet belongs to, and on_socket has noted which process made that.
 *
 * When the ring is nearly full, only the headers of large packets are copied. With need_payload, outgoing TCP
 * segments are refused instead, which slows the sender down until user space has caught up.
 */
#include "capture.h"
#include "kernel.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define IPPROTO_TCP 6
#define IPV4_PROTOCOL_OFFSET 9
#define IPV4_ADDRESSES_OFFSET 12
#define IPV6_NEXT_HEADER_OFFSET 6
#define IPV6_ADDRESSES_OFFSET 8
#define IPV6_HEADER_SIZE 40

#define MAX_PID_LEVELS 8
#define MAX_ANCESTORS 64

/* An incoming packet is one of our own if we sent one with the same five_tuple this recently. */
#define LOOPBACK_WINDOW (2 * NSEC_PER_SEC)

/* The size of a reservation in the ring must be a constant, so a packet gets the least of these that fits. */
enum {
    ROOM_HEADERS = 256,
    ROOM_MTU = 2048,
    ROOM_JUMBO = 17000,
    ROOM_GSO = 66000,
    ROOM_BIG_TCP = 200000,
    ROOM_MAX = 530000,
};

/* What a cgroup program returns. */
enum {
    VERDICT_REFUSE = 0,
    VERDICT_ALLOW = 1
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC | BPF_F_CLONE);
    __type(key, int);
    __type(value, struct socket_owner);
} owners SEC(".maps");

/* One direction of a connection. The source comes before the destination, as in the packet. */
struct five_tuple {
    __u8 addresses[2 * IPV6_ADDRESS_SIZE];
    __u32 ports, protocol;
};

/* When we last sent on each flow. A packet between two of our sockets is copied only once, as it leaves. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, struct five_tuple);
    __type(value, __u64);
} last_sent SEC(".maps");

const volatile __u32 pid_namespace; /* the inode number of user space's */
const volatile __u32 ancestor;      /* if set, only the sockets of this process and its descendants count */
const volatile __u64 ring_size;
const volatile bool need_payload;

__u64 lost_packets;

/* The task's process id in pid_namespace, or 0 if it has none there. */
__noinline int pid_of(__u64 task)
{
    struct pid *pid = BPF_CORE_READ((struct task_struct *)task, group_leader, thread_pid);
    __u32 deepest = BPF_CORE_READ(pid, level);

    for (__u32 level = 0; level < MAX_PID_LEVELS && level <= deepest; level++) {
        struct upid *id = (void *)((char *)&pid->numbers[0] + level * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(id, ns, ns.inum) == pid_namespace)
            return BPF_CORE_READ(id, nr);
    }
    return 0;
}

static __always_inline bool is_in_scope(struct task_struct *task)
{
    if (!ancestor)
        return true;

    for (int generation = 0; generation < MAX_ANCESTORS; generation++) {
        if (pid_of((__u64)task) == ancestor)
            return true;
        task = BPF_CORE_READ(task, real_parent);
    }
    return false;
}

SEC("cgroup/sock_create")
int on_socket(struct bpf_sock *socket)
{
    struct task_struct *task = current_task();
    struct socket_owner owner = {.pid = pid_of((__u64)task)};

    BPF_CORE_READ_STR_INTO(&owner.command, task, group_leader, comm);
    if (is_in_scope(task))
        bpf_sk_storage_get(&owners, socket, &owner, BPF_SK_STORAGE_GET_F_CREATE);
    return VERDICT_ALLOW;
}

static __always_inline struct five_tuple five_tuple_of(struct __sk_buff *skb)
{
    struct five_tuple key = {0};
    __u8 version_and_ihl = 0;
    __u32 header_size;

    bpf_skb_load_bytes(skb, 0, &version_and_ihl, 1);
    if (version_and_ihl >> 4 == 4) {
        bpf_skb_load_bytes(skb, IPV4_PROTOCOL_OFFSET, &key.protocol, 1);
        bpf_skb_load_bytes(skb, IPV4_ADDRESSES_OFFSET, key.addresses, 2 * IPV4_ADDRESS_SIZE);
        header_size = (version_and_ihl & 0xf) * 4;
    } else {
        bpf_skb_load_bytes(skb, IPV6_NEXT_HEADER_OFFSET, &key.protocol, 1);
        bpf_skb_load_bytes(skb, IPV6_ADDRESSES_OFFSET, key.addresses, 2 * IPV6_ADDRESS_SIZE);
        header_size = IPV6_HEADER_SIZE;
    }

    bpf_skb_load_bytes(skb, header_size, &key.ports, sizeof(key.ports));
    return key;
}

/* Submits `header` and at most `room` bytes of the packet. Returns false if the ring is full. */
static __always_inline bool submit_up_to(struct __sk_buff *skb, const struct packet_record *header,
                                         const __u32 room, __u64 wakeup_flag)
{
    struct packet_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record) + room, 0);
    if (!record)
        return false;

    /* The verifier must see that the size is not 0, and before Linux 6.8 it learns nothing from a test for
     * that. So this bounds the offset of the last byte, and adds 1. */
    __u64 last = header->length - 1ULL;
    barrier_var(last);
    if (last > room - 1)
        last = room - 1;
    barrier_var(last);

    *record = *header;
    record->captured_length = bpf_skb_load_bytes(skb, 0, record + 1, last + 1) == 0 ? last + 1 : 0;
    bpf_ringbuf_submit(record, wakeup_flag);
    return true;
}

static __always_inline bool submit_packet(struct __sk_buff *skb, const struct packet_record *header,
                                          bool headers_only, __u64 wakeup_flag)
{
    if (headers_only || header->length <= ROOM_HEADERS)
        return submit_up_to(skb, header, ROOM_HEADERS, wakeup_flag);
    if (header->length <= ROOM_MTU)
        return submit_up_to(skb, header, ROOM_MTU, wakeup_flag);
    if (header->length <= ROOM_JUMBO)
        return submit_up_to(skb, header, ROOM_JUMBO, wakeup_flag);
    if (header->length <= ROOM_GSO)
        return submit_up_to(skb, header, ROOM_GSO, wakeup_flag);
    if (header->length <= ROOM_BIG_TCP)
        return submit_up_to(skb, header, ROOM_BIG_TCP, wakeup_flag);
    return submit_up_to(skb, header, ROOM_MAX, wakeup_flag);
}

/* NULL if it is not known. */
static __always_inline struct socket_owner *owner_of(struct __sk_buff *skb)
{
    struct bpf_sock *socket = skb->sk;

    if (socket)
        socket = bpf_sk_fullsock(socket);
    return socket ? bpf_sk_storage_get(&owners, socket, NULL, 0) : NULL;
}

static __always_inline int capture(struct __sk_buff *skb, bool incoming)
{
    struct socket_owner *owner = owner_of(skb);
    if (ancestor && !owner)
        return VERDICT_ALLOW;

    struct packet_record header = {.time = bpf_ktime_get_ns(), .length = skb->len, .incoming = incoming};
    if (owner)
        header.owner = *owner;

    struct five_tuple flow = five_tuple_of(skb);
    __u64 *sent_at = bpf_map_lookup_elem(&last_sent, &flow);
    if (incoming && sent_at && (__s64)(header.time - *sent_at) < (__s64)LOOPBACK_WINDOW)
        return VERDICT_ALLOW;

    __u64 used = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
    bool short_of_room = used > ring_size / 4 * 3 && header.length > ROOM_MTU;
    if (!incoming) {
        /* TCP takes a refusal for a full transmit queue, and offers the segment again. That does not count as
         * a retransmission. */
        if (short_of_room && need_payload && flow.protocol == IPPROTO_TCP)
            return VERDICT_REFUSE;

        if (sent_at)
            *sent_at = header.time;
        else
            bpf_map_update_elem(&last_sent, &flow, &header.time, BPF_ANY);
    }

    __u64 wakeup_flag = used > ring_size / 16 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
    if (!submit_packet(skb, &header, short_of_room, wakeup_flag))
        __sync_fetch_and_add(&lost_packets, 1);
    return VERDICT_ALLOW;
}

SEC("cgroup_skb/egress")
int on_egress(struct __sk_buff *skb)
{
    return capture(skb, false);
}

SEC("cgroup_skb/ingress")
int on_ingress(struct __sk_buff *skb)
{
    return capture(skb, true);
}
