// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Asks the kernel which of its functions contains an address. The program is attached to nothing:
 * lib/collect/symbols/kernel.c runs it once for each address.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define KSYM_NAME_LEN 512

__u64 address;
/* "function", "function [module]", or the address in hexadecimal if it is in no function. */
char symbol[KSYM_NAME_LEN];

SEC("raw_tp")
int name_address(void *context)
{
    static const char format[] = "%ps";

    return bpf_snprintf(symbol, sizeof(symbol), format, &address, sizeof(address)) < 0;
}
