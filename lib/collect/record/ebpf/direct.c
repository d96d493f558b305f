/* The two skeletons of the recorder use the same names, so this one needs a file of its own. */
#include "collect/record/ebpf/direct.h"

#include "bpf/record.h"

#include "generated/record_direct.skel.h"

struct record_bpf *record_direct_open(const struct bpf_object_open_opts *options)
{
    return record_bpf__open_opts(options);
}
