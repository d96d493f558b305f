// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "../../bpf/kernel.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

SEC("tp_btf/sys_exit")
int on_return(void *context)
{
    return 0;
}
