#!/usr/bin/env bats
# The directory and the variables of an exec, and the lines that processes print, with both backends.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

BACKENDS=(ptrace strace)
[ "$(id -u)" -ne 0 ] || BACKENDS+=(bpf)

# The lines in r.kse, with MISSED for each event that says so.
printed() {
    query r.kse '.[] | select(.type == "printed") | if .missed then "MISSED" else .line end'
}

# of_exec NAME FILTER: applies FILTER to each exec in r.kse whose first argument is NAME.
of_exec() {
    query r.kse ".[] | select(.type == \"exec\" and .argv[0] == \"$1\") | $2"
}

# expect_lines REGEX EXPECTED COMMAND...: each backend finds those lines, separated by |, in what COMMAND prints.
expect_lines() {
    for backend in "${BACKENDS[@]}"; do
        ks-record --backend "$backend" --lines "$1" -o r.kse -- "${@:3}" >/dev/null 2>&1
        same "$backend: $(printed | paste -sd '|')" "$backend: $2"
    done
}

@test "an exec has the directory that pwd finds, after chdir, fchdir, a link and a rename" {
    for backend in "${BACKENDS[@]}"; do
        rm -rf a c link
        mkdir -p a/b
        ln -s a/b link
        ks-record --backend "$backend" -o r.kse -- python3 -c '
import os, subprocess
def pwd(): subprocess.run(["pwd", "-P"])
top = os.open(".", os.O_RDONLY)
pwd(); os.chdir("link"); pwd(); os.rename("../../a", "../../c"); pwd(); os.fchdir(top); pwd()' >truth
        same "$(wc -l <truth)" 4
        same "$(of_exec pwd .directory)" "$(cat truth)"
    done
}

@test "inside bubblewrap, the directory is the recorder's, and variables and lines are found" {
    needs_root
    mkdir project
    sandbox=(bwrap --ro-bind / / --tmpfs /mnt --unshare-pid --setenv WANTED inside)
    for backend in "${BACKENDS[@]}"; do
        ks-record --backend "$backend" --variable WANTED --lines ^ok -o r.kse -- \
            "${sandbox[@]}" --bind project "$WORK/project" --chdir "$WORK/project" echo ok
        same "$(of_exec echo '[.directory, .variables[]] | join(" ")')" "$WORK/project WANTED=inside"
        same "$(query r.kse '.[] | select(.type == "printed") | .pid')" "$(of_exec echo .pid)"
    done
    ks-record --backend bpf -o r.kse -- "${sandbox[@]}" --bind project /mnt/work --chdir /mnt/work true
    same "$(of_exec true .directory)" "$WORK/project"
}

@test "an imported exec has a directory only if the log shows how the process got there" {
    mkdir -p a/b
    script='import os, subprocess, sys
for step in "a", sys.argv[1] + "/a", "b": os.chdir(step); subprocess.run("true")'
    strace -f -o whole.log python3 -c "$script" "$WORK"
    ks-record --import whole.log -o r.kse
    same "$(of_exec true .directory | paste -sd ' ')" "null $WORK/a $WORK/a/b"
    strace -f -y -e 'trace=!chdir' -o filtered.log python3 -c "$script" "$WORK"
    ks-record --import filtered.log -o r.kse
    same "$(of_exec true .directory | paste -sd ' ')" "null null null"
}

@test "only the variables that were asked for reach the evidence" {
    export UNWANTED=private-value WANT=$'a "b"\n=c' PY_A='' PY_B=é
    for backend in "${BACKENDS[@]}"; do
        ks-record --backend "$backend" --variable WANT --variable 'PY_*' -o r.kse -- sh -c 'PY_C=3 env -0 >truth; env -i true'
        same "$(of_exec env 'select(.argv[1] == "-0") | .variables | sort')" \
            "$(jq -Rsc 'split("\u0000") | map(select(test("^(WANT|PY_.)="))) | sort' truth)"
        same "$(of_exec true '[.variables, .variables_cut]')" '[null,null]'
        lacks "$(query r.kse .)" private-value

        ks-record --backend "$backend" -o r.kse -- echo ok
        same "$(of_exec echo '[.variables, .variables_cut]')$(printed)" '[null,null]'
    done
}

@test "a large environment is read whole, or is marked as cut and has no partial value" {
    script='import os, sys
os.execvpe("true", ["true"], {f"V{i}": "x" * 100000 for i in range(int(sys.argv[1]))})'
    summary='[(.variables | length), (.variables | map(sub(".*="; "") | length) | unique[]), .variables_cut]'
    for backend in "${BACKENDS[@]}"; do
        ks-record --backend "$backend" --variable 'V*' -o r.kse -- python3 -c "$script" 3
        same "$(of_exec true "$summary")" '[3,100000,null]'
    done
    needs_root
    ks-record --backend bpf --variable 'V*' -o r.kse -- python3 -c "$script" 12
    same "$(of_exec true "$summary")" '[10,100000,true]'
}

@test "lines are found wherever descriptors 1 and 2 lead, and on no other descriptor" {
    expect_lines ^ok 'ok pipe|ok socket|ok file|ok pty|ok null' python3 -c '
import os, socket
pair = socket.socketpair()
places = {"pipe": os.pipe()[1], "socket": pair[0].fileno(), "file": os.open("f", os.O_WRONLY | os.O_CREAT),
          "pty": os.openpty()[1], "null": os.open("/dev/null", os.O_WRONLY)}
for i, (name, fd) in enumerate(places.items()):
    os.write(fd, b"ok elsewhere\n")
    os.write(os.dup2(fd, 1 + i % 2), f"not ok\nok {name}\n".encode())'
}

@test "a line is joined across writes and threads, for each process and descriptor, and loses its colours" {
    expect_lines '^ok' 'ok child|ok two|ok one joined|ok vector' python3 -c '
import os, threading
os.write(1, b"\033[3"); os.write(2, b"ok t"); os.write(1, b"2mok\033[0m one")
if not os.fork(): os.write(1, b"ok child\n"); os._exit(0)
os.wait()
os.write(2, b"wo\r\n")
thread = threading.Thread(target=os.write, args=(1, b" joined\n")); thread.start(); thread.join()
os.writev(1, [b"", b"ok", b""] + [b""] * 1000 + [b" vector\n"])'
}

@test "an unfinished last line has its writer's pid, and comes before the exit of a killed process" {
    for backend in "${BACKENDS[@]}"; do
        ks-record --backend "$backend" --lines '^ok' -o r.kse -- sh -c 'sh -c "printf \"ok \$\$\"; kill -9 \$\$"; :' >truth
        pid=$(cut -d ' ' -f 2 truth)
        same "$(query r.kse "map(select(.pid == $pid and (.type == \"printed\" or .type == \"exit\")) | .line // .type)")" \
            "[\"ok $pid\",\"exit\"]"
    done
}

@test "only the bytes that a call really wrote count" {
    expect_lines '^ok' 'ok fits|ok fits' python3 -c '
import fcntl, os
out, into = os.pipe()
size = fcntl.fcntl(into, fcntl.F_SETPIPE_SZ, 4096)
os.set_blocking(os.dup2(into, 1), False)
fits = b"\nok fits\n".rjust(size, b"x")
assert os.write(1, fits + b"ok beyond\n") == size
os.read(out, size)
assert os.writev(1, [fits[:-3], fits[-3:] + b"ok beyond\n"]) == size
try: os.write(1, b"ok failed\n")
except BlockingIOError: pass'
}

@test "long lines and binary data are skipped, and the text after them is not" {
    expect_lines 'ok' "$(printf '%1024s' ok)|ok after long|ok after binary" python3 -c '
import os
os.write(1, b"ok".rjust(1024) + b"\n" + b"ok".rjust(1025) + b"\n")
os.write(1, b"x" * 5000); os.write(1, b"ok\nok after long\nok \0\n")
os.write(1, bytes(2000) + b"\nok inside binary\n" + bytes(30000) + b"\nok after binary\n")'
}

@test "64 KB of a call are examined, and of a larger one its end, which is reported once" {
    for call in 'os.write(1, data)' 'os.writev(1, [data[:7], data[7:-9], data[-9:]])'; do
        script="import os, sys
for size in sys.argv[1:]:
    data = b'ok first\n'.ljust(int(size) - 9, b'\n') + b'\nok last\n'
    $call"
        expect_lines '^ok' 'ok first|ok last' python3 -c "$script" 65536
        expect_lines '^ok' 'MISSED|ok last|ok last' python3 -c "$script" 65537 200000
    done
}

@test "the end of a line whose start was not seen is no line" {
    expect_lines '^ok' 'MISSED' python3 -c 'import os; os.write(1, b"not " + b"ok".ljust(65536, b"\n"))'
}

@test "the summaries of unittest and node are found behind a pipe" {
    printf 'import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n' >test_a.py
    echo 'const test = require("node:test"); for (const name of "abc") test(name, () => {})' >a.js
    for backend in "${BACKENDS[@]}"; do
        ks-record --backend "$backend" --lines '^Ran (?<n>\d+) test|^(?:ℹ|#) pass (?<n>\d+)$' -o r.kse -- \
            sh -c '(python3 -m unittest 2>&1; node a.js) | gzip >truth.gz'
        same "$(printed | wc -l)" 2
        same "$(printed)" "$(zcat truth.gz | grep -E '^Ran|^(ℹ|#) pass')"
    done
}

@test "a C program's lines are found, whether it buffers them or not" {
    cat >a.c <<'EOF'
#include <stdio.h>
int main(void)
{
    for (int i = 0; i < 5000; i++)
        printf("%s %d\n", i % 1000 ? "other" : "ℹ ok", i);
    fflush(stdout);
    fputs("test result: ", stderr), fputs("ok", stderr), fputs(". 3 passed\n", stderr);
}
EOF
    cc -o a a.c
    expect_lines '^ℹ ok|^test result: ok' "$(./a 2>&1 | grep ok | paste -sd '|')" ./a
}

@test "a process has 200,000 lines at most" {
    for backend in "${BACKENDS[@]}"; do
        ks-record --backend "$backend" --lines '^y' -o r.kse -- python3 -c 'import os
for _ in range(21): os.write(1, b"y\n" * 10000)' >/dev/null
        same "$(ks-cat -t printed --format json r.kse | grep -o '"line":"y"\|"missed"' | uniq -c | xargs)" '200000 line:y 1 missed'
    done
}

# The recorder is stopped while a thread prints many times the size of the ring, though not into the pipe that it drains.
@test "a flood of output costs no other event, and is reported as missed before its writer's exit" {
    needs_root
    ks-record --backend bpf --buffer 1M --lines '^ok' -o r.kse -- python3 -c '
import os, signal, threading
def flood():
    for _ in range(1000): os.write(1, b"text\n" * 2000)
os.dup2(os.open("/dev/null", os.O_WRONLY), 1)
recorder = os.getppid()
os.kill(recorder, signal.SIGSTOP)
if not os.fork():
    thread = threading.Thread(target=flood); thread.start(); thread.join()
    for i in range(200): os.mkdir(str(i))
    os._exit(7)
os.wait()
os.kill(recorder, signal.SIGCONT)'
    same "$(query r.kse 'map(select(.type == "mkdir" or .type == "lost") | .type) | [length, unique[]]')" '[200,"mkdir"]'
    same "$(query r.kse 'map(select(.missed or .status == 7)) | [.[].type, .[0].pid == .[1].pid]')" '["printed","exit",true]'
}

@test "ks-redact drops the values of variables, and the secrets in lines" {
    ks-record --variable PLAIN --lines password -o r.kse -- env PLAIN=harmless-value sh -c 'echo "pass""word=hunter$((1 + 1))hunter" >f'
    same "$(printed)" password=hunter2hunter
    ks-redact -o clean.kse r.kse
    contains "$(query clean.kse '.[].variables // empty')" 'PLAIN=<redacted:environment>'
    contains "$(query clean.kse '.[].line // empty')" 'password=<redacted:'
    lacks "$(query clean.kse .)" hunter2hunter
}

@test "a bad pattern, or either option with an import, is an error, and nothing runs" {
    run -2 ks-record --lines 'a(b' -- touch ran
    contains "$output" 'bad regular expression for lines, at offset 3: missing closing parenthesis'
    [ ! -e ran ]
    run -2 ks-record --variable A --import log
    contains "$output" 'cannot be used with --import'
}
