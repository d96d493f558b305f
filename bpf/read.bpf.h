/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Reads kernel memory at an address that the verifier knows only as a number.
 *
 * The portable way is bpf_probe_read_kernel(), and those calls are most of what describing a file costs. A
 * newer kernel lets bpf_rdonly_cast() turn any number into a pointer to untyped memory, from which a plain
 * load gives 0 if it faults, as the helper does. An older verifier rejects that call even in dead code. So
 * the recorder is compiled twice, with and without DIRECT_READS, and probe_has_direct_reads() chooses.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define LOW_BIT_OF_EACH_BYTE 0x0101010101010101ULL
#define HIGH_BIT_OF_EACH_BYTE 0x8080808080808080ULL

/*
 * Is 0 unless the word has a NUL, and then its lowest set bit is the high bit of the first NUL. Subtracting 1
 * sets the high bit of a byte that lacked it only if that byte, or a lower one, was 0.
 */
static __always_inline __u64 nul_bits(__u64 word)
{
    return (word - LOW_BIT_OF_EACH_BYTE) & ~word & HIGH_BIT_OF_EACH_BYTE;
}

#ifdef DIRECT_READS

/* The btf_id that asks for untyped memory. */
#define BTF_ID_VOID 0
/* A string that is longer than this many words is left to the helper. */
#define SHORT_STRING_WORDS 4
/* Multiplying this by 256^N moves the byte that holds N to the top. */
#define BYTE_INDEXES 0x0001020304050607ULL

extern void *bpf_rdonly_cast(const void *obj, __u32 btf_id) __ksym;

#define LOAD_AS(type, destination, address) \
    do { \
        type value = *(const type *)bpf_rdonly_cast(address, BTF_ID_VOID); \
        __builtin_memcpy(destination, &value, sizeof(value)); \
    } while (0)

/* `size` must be a constant. */
static __always_inline void read_kernel(void *destination, __u32 size, const void *address)
{
    if (size == sizeof(__u64))
        LOAD_AS(__u64, destination, address);
    else if (size == sizeof(__u32))
        LOAD_AS(__u32, destination, address);
    else if (size == sizeof(__u16))
        LOAD_AS(__u16, destination, address);
    else
        bpf_probe_read_kernel(destination, size, address);
}

/* BPF_CORE_READ() is built on this macro. */
#undef bpf_core_read
#define bpf_core_read(destination, size, field) \
    read_kernel(destination, size, (const void *)__builtin_preserve_access_index(field))

/*
 * Does what bpf_probe_read_kernel_str() does, but may write up to seven bytes past the NUL. `size` must be at
 * least SHORT_STRING_WORDS words.
 */
static __always_inline long read_kernel_string(void *destination, __u32 size, const void *address)
{
    const __u64 *words = bpf_rdonly_cast(address, BTF_ID_VOID);

    for (int i = 0; i < SHORT_STRING_WORDS; i++) {
        /* A word of zeros may be a fault, which only the helper can tell from the end of the string. */
        __u64 word = words[i];
        if (!word)
            break;

        ((__u64 *)destination)[i] = word;
        __u64 nuls = nul_bits(word);
        if (nuls)
            return i * sizeof(word) + (((nuls & -nuls) >> 7) * BYTE_INDEXES >> 56) + 1;
    }
    return bpf_probe_read_kernel_str(destination, size, address);
}

#define HAS_DIRECT_READS true

#else

#define read_kernel bpf_probe_read_kernel
#define read_kernel_string bpf_probe_read_kernel_str
#define HAS_DIRECT_READS false

#endif
