"""press_tab.py SHELL SHARE LINE: types LINE and a tab at bash or zsh, with the completions below SHARE, and prints the result."""
import os
import pty
import re
import sys

shell, share, line = sys.argv[1:]
start, set_up = {
    "bash": (["bash", "--norc"], 'XDG_DATA_DIRS="$SHARE"; . /usr/share/bash-completion/bash_completion'),
    "zsh": (["zsh", "-f"], 'bindkey -e; fpath+=("$SHARE/zsh/site-functions"); autoload compinit; compinit -u -D'),
}[shell]
pid, terminal = pty.fork()
if pid == 0:
    os.execvpe(shell, start, {"PATH": os.environ["PATH"], "HOME": os.getcwd(), "TERM": "vt100", "SHARE": share})


def wait_for(pattern):
    seen = b""
    while not (found := re.search(pattern, seen)):
        seen += os.read(terminal, 4096)
    return found


os.write(terminal, f"{set_up}; PS1=ready$((6 * 7))\n".encode())
wait_for(rb"ready42")
os.write(terminal, f"{line}\t\x01echo $((6 * 7))got \n".encode())
print(wait_for(rb"42got (.*)\r\n")[1].decode())
os.kill(pid, 9)
