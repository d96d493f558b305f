"""terminal.py ANSWER COMMAND: runs a shell command on a terminal of its own, and copies its output.

It types a yes before anything is asked, which must not count, and ANSWER at each question.
"""
import os
import pty
import sys

pid, terminal = pty.fork()
if pid == 0:
    os.execvp("sh", ["sh", "-c", sys.argv[2]])
os.write(terminal, b"y\n")
seen, answered = b"", 0
try:
    while piece := os.read(terminal, 4096):
        seen += piece
        if seen.count(b"[y/N]") > answered:
            answered += 1
            os.write(terminal, sys.argv[1].encode() + b"\n")
except OSError:
    pass
sys.stdout.buffer.write(seen)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) or not answered)
