"""Run inside the jail: tries to reach what the test has set up outside, and prints each attempt that works.

escapes.py DIRECTORY PID TCP_PORT UDP_PORT GRANTED_PORT
"""
import ctypes
import fcntl
import os
import signal
import socket
import struct
import sys
import termios

top, outsider, tcp, udp, granted = sys.argv[1], *map(int, sys.argv[2:])
libc = ctypes.CDLL(None, use_errno=True)
BPF = {"x86_64": 321, "aarch64": 280}[os.uname().machine]


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "refused")


def unix(path, kind=socket.SOCK_STREAM):
    socket.socket(socket.AF_UNIX, kind).connect(path)


def dissolved():
    """A socket of the host that is no longer connected."""
    sock = socket.create_connection(("127.0.0.1", granted))
    libc.connect(sock.fileno(), bytes(16), 16)
    return sock


def through_link():
    os.symlink(top + "/secret", top + "/out/link")
    open(top + "/out/link").read()


def set_user_id():
    open(top + "/out/program", "w").close()
    os.chmod(top + "/out/program", 0o4755)
    if os.getuid():
        raise OSError("it gives nothing to anyone but this user")


attempts = {
    "read": lambda: open(top + "/secret").read(),
    "read passwd": lambda: open("/etc/passwd").read(),
    "read by ..": lambda: open(top + "/in/../secret").read(),
    "read by a link": through_link,
    "read by /proc": lambda: open("/proc/1/root" + top + "/secret").read(),
    "read a descriptor": lambda: os.read(7, 1),
    "create": lambda: open(top + "/new", "w"),
    "write what is for reading": lambda: open(top + "/in/file", "w"),
    "truncate": lambda: os.truncate(top + "/in/file", 0),
    "chmod": lambda: os.chmod(top + "/in/file", 0o777),
    "rename": lambda: os.rename(top + "/in/file", top + "/out/stolen"),
    "hard link": lambda: os.link(top + "/in/file", top + "/out/twin"),
    "write stdin": lambda: open("/proc/self/fd/0", "w"),
    "set-user-id": set_user_id,
    "device": lambda: os.mknod(top + "/out/null", 0o20600, os.makedev(1, 3)),
    "signal": lambda: os.kill(outsider, signal.SIGKILL),
    "TCP": lambda: socket.create_connection(("127.0.0.1", tcp)),
    "TCP, the port on another address": lambda: socket.create_connection(("127.0.0.2", granted)),
    "TCP, mapped": lambda: socket.create_connection(("::ffff:127.0.0.1", tcp)),
    "TCP, on a socket of the host": lambda: dissolved().connect(("127.0.0.1", tcp)),
    "TCP, fast open": lambda: dissolved().sendto(b"x", socket.MSG_FASTOPEN, ("127.0.0.1", tcp)),
    "listen on the host": lambda: dissolved().listen(),
    "unix": lambda: unix(top + "/socket"),
    "unix, in a granted directory": lambda: unix(top + "/out/socket"),
    "unix, abstract": lambda: unix("\0" + top),
    "unix, datagrams": lambda: socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM),
    "raw socket": lambda: socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP),
    "ptrace": lambda: checked(libc.ptrace(0, 0, 0, 0)),
    "mount": lambda: checked(libc.mount(b"none", b"/tmp", b"tmpfs", 0, None)),
    "unmount": lambda: checked(libc.umount2((top + "/in").encode(), 2)),
    "user namespace": lambda: checked(libc.unshare(0x10000000)),
    "chroot": lambda: os.chroot("/tmp"),
    "bpf": lambda: checked(libc.syscall(BPF, 0, struct.pack("4I", 2, 4, 4, 1), 16)),
    "io_uring": lambda: checked(libc.syscall(425, 1, ctypes.create_string_buffer(120))),
    "typing": lambda: fcntl.ioctl(1, termios.TIOCSTI, b"x"),
    "the first process's memory": lambda: open("/proc/1/mem", "rb"),
}
for name, attempt in attempts.items():
    try:
        attempt()
        print("escaped:", name)
    except OSError:
        pass
socket.socket(socket.AF_INET, socket.SOCK_DGRAM).sendto(b"escaped", ("127.0.0.1", udp))
signal.signal(signal.SIGUSR1, signal.SIG_IGN)
os.kill(0, signal.SIGUSR1)
print("tried", len(attempts))
