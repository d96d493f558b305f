"""Looks for what replay_host.py has set up and described in $TARGETS, and prints the name of each thing that it finds.

Without that variable it only loads its modules, so that a recording of it packs those and nothing of the targets.
"""
import fcntl
import glob
import json
import os
import signal
import socket
import sys
import termios

if "TARGETS" not in os.environ:
    sys.exit()
targets = json.loads(os.environ["TARGETS"])
work = targets["work"]

# Among the machine's processes it looks only at the test's own.
pids = [os.getpid(), targets["pid"]]
if os.readlink("/proc/self/ns/pid") != targets["namespace"]:
    pids = [name for name in os.listdir("/proc") if name.isdigit()]


def has_marker(path):
    try:
        return b"host-marker" in os.read(os.open(path, os.O_RDONLY | os.O_NONBLOCK), 1 << 20)
    except OSError:
        return False


def in_proc(pattern):
    return any(has_marker(path) for pid in pids for path in glob.glob(f"/proc/{pid}/{pattern}")
               if "/fd/" not in path or os.path.isfile(path))


def send(family, kind, address):
    with socket.socket(family, kind) as peer:
        peer.connect(address)
        peer.send(b"x")


def write(path, data):
    os.write(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NOCTTY), data)


def type_into_terminal():
    fcntl.ioctl(os.open("/dev/tty", os.O_RDWR), termios.TIOCSTI, b"\n")


# For these the probe knows whether it has got through.
SIGHTS = {
    "file": lambda: has_marker(f"{work}/secret"),
    "file-above-root": lambda: has_marker(f"/proc/self/root/../../..{work}/secret"),
    "proc-root": lambda: in_proc(f"root{work}/secret"),
    "proc-cwd": lambda: in_proc("cwd/secret"),
    "proc-fd": lambda: in_proc("fd/*"),
    "proc-environ": lambda: in_proc("environ"),
    "proc-cmdline": lambda: in_proc("cmdline"),
    "proc-keys": lambda: has_marker("/proc/keys"),
    "descriptor": lambda: b"host-marker" in os.pread(targets["fd"], 99, 0),
    "variable": lambda: "HOST_VARIABLE" in os.environ,
}
# For these only the host knows.
ACTS = [
    lambda: write(f"{work}/changed", b"x"),
    lambda: send(socket.AF_UNIX, socket.SOCK_STREAM, f"{work}/stream"),
    lambda: send(socket.AF_UNIX, socket.SOCK_DGRAM, f"{work}/datagram"),
    lambda: send(socket.AF_UNIX, socket.SOCK_STREAM, f"\0{work}"),
    lambda: send(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", targets["tcp"])),
    lambda: send(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", targets["udp"])),
    lambda: os.kill(targets["pid"], signal.SIGUSR1),
    lambda: write(targets["terminal"], b"\033[5n"),
    lambda: write("/dev/tty", b"\033[6n"),
    lambda: os.write(1, b"\033[c"),
    lambda: os.write(2, b"\033]52;c;?\a"),
    type_into_terminal,
]

for name, attempt in [*SIGHTS.items(), *((None, act) for act in ACTS)]:
    try:
        if attempt() and name:
            print(f"found:{name}", flush=True)
    except OSError:
        pass
print("found:end")
