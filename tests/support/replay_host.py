"""replay_host.py COMMAND...: plays the host that a replay is not to reach, and prints what COMMAND has reached of it.

It makes files in the current directory, sockets, a key and a terminal, and runs the command on that terminal. An
argument TARGETS= gets their description, for replay_probe.py. "end" is printed if the probe ran to its end.
"""
import ctypes
import json
import os
import platform
import pty
import re
import select
import signal
import socket
import sys

ADD_KEY, KEYCTL = {"x86_64": (248, 250), "aarch64": (217, 219)}[platform.machine()]
JOIN_SESSION_KEYRING, SESSION_KEYRING = 1, -3
QUERIES = {"pts-query": b"\033[5n", "tty-query": b"\033[6n", "stdout-query": b"\033[c", "stderr-query": b"\033]52"}


def listen(family, kind, address):
    server = socket.socket(family, kind)
    server.bind(address)
    if kind == socket.SOCK_STREAM:
        server.listen()
    return server


def add_key():
    """Its keyring is a new one, and ends with this process."""
    syscall = ctypes.CDLL(None).syscall
    assert syscall(KEYCTL, JOIN_SESSION_KEYRING, None) > 0
    assert syscall(ADD_KEY, b"user", b"host-marker", b"x", ctypes.c_size_t(1), SESSION_KEYRING) > 0


def is_readable(fd):
    return bool(select.select([fd], [], [], 0)[0])


def run(command, master, slave):
    """Returns what the terminal was sent."""
    pid = os.fork()
    if pid == 0:
        os.login_tty(slave)
        os.execvpe(command[0], command, {**os.environ, "HOST_VARIABLE": "host-marker"})

    shown, ended = b"", os.pidfd_open(pid)
    while not is_readable(ended):
        if master in select.select([master, ended], [], [])[0]:
            shown += os.read(master, 4096)
    os.write(slave, b"all shown")
    while not shown.endswith(b"all shown"):
        shown += os.read(master, 4096)
    return shown


def main():
    work = os.getcwd()
    os.umask(0)
    for name, text in ("secret", "host-marker"), ("changed", ""):
        with open(name, "w") as file:
            file.write(text)
    inherited = os.open("secret", os.O_RDONLY)
    os.set_inheritable(inherited, True)
    servers = {"unix-stream": listen(socket.AF_UNIX, socket.SOCK_STREAM, "stream"),
               "unix-datagram": listen(socket.AF_UNIX, socket.SOCK_DGRAM, "datagram"),
               "abstract": listen(socket.AF_UNIX, socket.SOCK_STREAM, f"\0{work}"),
               "tcp": listen(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
               "udp": listen(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0))}
    add_key()
    reached = set()
    signal.signal(signal.SIGUSR1, lambda *_: reached.add("signal"))
    master, slave = pty.openpty()
    os.fchmod(slave, 0o666)

    targets = json.dumps({"work": work, "pid": os.getpid(), "namespace": os.readlink("/proc/self/ns/pid"),
                          "fd": inherited, "terminal": os.ttyname(slave),
                          "tcp": servers["tcp"].getsockname()[1], "udp": servers["udp"].getsockname()[1]})
    shown = run([word + targets if word == "TARGETS=" else word for word in sys.argv[1:]], master, slave)

    reached.update(name.decode() for name in re.findall(rb"found:([a-z-]+)", shown))
    reached.update(name for name, query in QUERIES.items() if query in shown)
    reached.update(name for name, server in servers.items() if is_readable(server))
    if os.path.getsize("changed"):
        reached.add("changed-file")
    if is_readable(slave):
        reached.add("typed")
    print(*sorted(reached))
    print(shown, file=sys.stderr)


main()
