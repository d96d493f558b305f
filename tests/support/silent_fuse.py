"""Serves one file on the FUSE connection of descriptor 7, and stops answering once the file has been opened.

The argument is how many seconds the kernel may cache a name. The structures are those of <linux/fuse.h>.
"""

import errno
import os
import stat
import struct
import sys
import time

CONNECTION = 7
LOOKUP, GETATTR, OPEN, INIT = 1, 3, 14, 26
ROOT, FILE = 1, 2
FOPEN_NOFLUSH = 1 << 5


def attributes(node):
    mode = stat.S_IFDIR | 0o755 if node == ROOT else stat.S_IFREG | 0o644
    return struct.pack("6Q10I", node, 10, 1, 1, 1, 1, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)


def answer(opcode, node):
    return {
        INIT: struct.pack("4I2HI40x", 7, 31, 0, 0, 0, 0, 4096),
        LOOKUP: struct.pack("4Q2I", FILE, 0, int(sys.argv[1]), 0, 0, 0) + attributes(FILE),
        GETATTR: bytes(16) + attributes(node),
        OPEN: struct.pack("Q2I", 0, FOPEN_NOFLUSH, 0),
    }.get(opcode)


def main():
    opcode = None
    while opcode != OPEN:
        _, opcode, unique, node = struct.unpack_from("2I2Q", os.read(CONNECTION, 1 << 20))
        body = answer(opcode, node)
        header = struct.pack("IiQ", 16 + len(body or b""), 0 if body else -errno.ENOSYS, unique)
        os.write(CONNECTION, header + (body or b""))
    time.sleep(100)


main()
