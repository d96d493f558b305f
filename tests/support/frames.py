"""Writes a capture in which a file travels over TCP in frames of some kind: frames.py KIND FILE CAPTURE."""
import struct
import sys

kind, source, capture = sys.argv[1:]
MACS = bytes(12)


def ipv4(protocol, payload, fragment=0):
    return struct.pack(">BBHHHBBH4B4B", 0x45, 0, 20 + len(payload), 1, fragment, 64, protocol, 0,
                       192, 0, 2, 1, 192, 0, 2, 2) + payload


def udp(port, payload):
    return ipv4(17, struct.pack(">4H", 40000, port, 8 + len(payload), 0) + payload)


def ethernet(type_, payload):
    return MACS + struct.pack(">H", type_) + payload


def split(ip):
    return [ethernet(0x0800, ipv4(6, ip[20:44], 0x2000)), ethernet(0x0800, ipv4(6, ip[44:], 3))]


KINDS = {
    "plain": lambda ip: ethernet(0x0800, ip),
    "qinq": lambda ip: ethernet(0x9100, b"\0\1\x81\0\0\2\x08\0" + ip),
    "pppoe": lambda ip: ethernet(0x8864, struct.pack(">4H", 0x1100, 1, len(ip) + 2, 0x21) + ip),
    "mpls": lambda ip: ethernet(0x8847, b"\0\1\0\x40\0\2\1\x40" + ip),
    "snap": lambda ip: ethernet(len(ip) + 8, b"\xaa\xaa\3\0\0\0\x08\0" + ip),
    "vntag": lambda ip: ethernet(0x8926, bytes(4) + b"\x08\0" + ip),
    "etag": lambda ip: ethernet(0x893f, bytes(6) + b"\x08\0" + ip),
    "pbb": lambda ip: ethernet(0x88e7, bytes(4) + ethernet(0x0800, ip)),
    "ipip": lambda ip: ethernet(0x0800, ipv4(4, ip)),
    "gre": lambda ip: ethernet(0x0800, ipv4(47, b"\x20\0\x08\0\0\0\0\7" + ip)),
    "vxlan": lambda ip: ethernet(0x0800, udp(4789, b"\x08" + bytes(7) + ethernet(0x0800, ip))),
    "geneve": lambda ip: ethernet(0x0800, udp(6081, b"\0\0\x65\x58" + bytes(4) + ethernet(0x0800, ip))),
    "experimental": lambda ip: ethernet(0x88b5, ip),
    "pseudowire": lambda ip: ethernet(0x8847, b"\0\1\1\x40" + bytes(4) + ethernet(0x0800, ip)),
    "gtp": lambda ip: ethernet(0x0800, udp(2152, struct.pack(">BBHI", 0x30, 255, len(ip), 1) + ip)),
    "trailer": lambda ip: ethernet(0x0800, udp(9, b"") + ip),
    "fragments": split,
}

# Segments are shorter than the pieces that are searched for, so the file is found only if they are reassembled.
data = open(source, "rb").read()
frames = [ethernet(0x0806, struct.pack(">HHBBH", 1, 0x0800, 6, 4, 1) + bytes(38))]
for at in range(0, len(data), 40):
    made = KINDS[kind](ipv4(6, struct.pack(">HHIIBBHHH", 40000, 80, 1 + at, 1, 0x50, 0x18, 512, 0, 0) + data[at:at + 40]))
    frames += made if isinstance(made, list) else [made]
with open(capture, "wb") as out:
    out.write(struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1))
    for frame in frames:
        out.write(struct.pack("<IIII", 1700000000, 5, len(frame), len(frame)) + frame)
