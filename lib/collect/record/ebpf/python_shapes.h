/* Tells the BPF program how to follow the frames of each version of CPython. bpf/python.bpf.h says why. */
#pragma once

#include <linux/types.h>

#include "bpf/record.h"

/* Fills an array of MAX_PYTHON_SHAPES, and returns how many it used. */
__u32 python_shapes_fill(struct python_shape *shapes);
