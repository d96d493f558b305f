#!/usr/bin/env bats
# Interpreted code in stacks, samples and crashes, with the system's Python and a stand-in for a JIT compiler.
# postmortem/interpreters.bats has the other versions of Python, and real compilers.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq
# bats file_tags=native

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"
# shellcheck source=tests/support/scripts.bash
source "$SUPPORT/scripts.bash"

BUSY='
import time
def sha256_zip():
    while time.process_time() < 0.4:
        for i in range(50000): i * i
sha256_zip()'

needs_python_3_11() {
    python3 -c 'import sys; sys.exit(sys.version_info[:2] != (3, 11))' || skip "it knows the structs of Python 3.11"
}

@test "the stacks of Python's threads are those that Python gives, also in a virtual environment" {
    python3 -m venv --copies --without-pip venv
    check_parked_stacks venv/bin/python
}

@test "Python's threads are found in another pid namespace" {
    needs_root
    background unshare --pid --fork --kill-child python3 "$SCRIPTS/parked.py"
    eventually test -s truth
    has_the_frames() { [ "$("$STACKS" "$(pgrep -P "$PID")" | cut -d' ' -f2-)" = "$(cut -d' ' -f2- truth)" ]; }
    eventually has_the_frames
}

@test "frames that form a cycle, lead nowhere or have huge lengths give a partial stack with a note" {
    needs_python_3_11
    for how in cycle wild huge; do
        rm -f ready
        background python3 "$SCRIPTS/corrupt.py" "$how"
        eventually test -e ready
        run -0 "$STACKS" "$PID"
        contains "$output" ' inner'
        contains "$output" 'note: '
        [ "${#lines[@]}" -le 4 ]
    done
    same "${lines[1]##* }" '?'
}

@test "a crash with corrupt frames keeps the good ones and has a note, under both backends" {
    needs_root
    needs_python_3_11
    for backend in bpf ptrace; do
        for how in cycle wild huge; do
            run -134 ks-record --backend "$backend" -o r.kse -- python3 "$SCRIPTS/corrupt.py" "$how" abort
            contains "$(python_frames r.kse)" 'corrupt.py:27 inner'
            contains "$(query r.kse '.[] | select(.type == "crash") | .note')" 'Python stack'
        done
    done
}

# Copies the system's Python to ./python3, and makes it say that it is 3.99.
make_future_python() {
    python3 - <<'EOF'
import re, subprocess, sys
listing = subprocess.check_output(["objdump", "-F", "-D", "-j", ".rodata", "--disassemble=Py_Version", sys.executable], text=True)
offset = int(re.search(r"<Py_Version\S*> \(File Offset: (\w+)\)", listing)[1], 16)
program = bytearray(open(sys.executable, "rb").read())
program[offset + 2] = 99
open("python3", "wb").write(program)
EOF
    chmod +x python3
}

@test "an unknown version of Python keeps its native frames, and the report says why" {
    needs_root
    needs_python_3_11
    make_future_python
    run -134 ks-run -F 999 -o r.ksb -- ./python3 -c "$BUSY
import os; os.abort()"
    contains "$(query r.ksb '.[] | select(.type == "crash") | .stack[], .note')" _PyEval_EvalFrameDefault
    [ "$(ks-report r.ksb | grep -c 'Python 3.99 cannot be read')" -eq 2 ]
}

@test "a crash has Python's frames under eBPF" {
    needs_root
    check_crashes python3 bpf segv abort faulthandler fork thread

    cp "$SCRIPTS/crash.py" .
    run -0 ks-record -o r.kse -- sh -c 'python3 crash.py segv; python3 crash.py segv; :'
    contains "$(ks-report r.kse)" 'in the script at abstürzen (crash.py:21) < descend (crash.py:27)'
}

@test "a crash has Python's frames under ptrace, also in a lean recording without root" {
    check_crashes python3 ptrace segv abort faulthandler fork thread

    needs_root
    cp "$SCRIPTS/crash.py" .
    chmod 777 .
    rm truth
    run -139 as_nobody ks-record --backend ptrace --lean -o lean.kse -- python3 crash.py segv
    same "$(python_frames lean.kse)" "$(cat truth)"
}

@test "a crash deep in a recursion has the inner frames and a note" {
    needs_root
    for backend in bpf ptrace; do
        run -139 ks-record --backend "$backend" -o r.kse -- python3 "$SCRIPTS/crash.py" deep
        same "$(python_frames r.kse | head -n 60)" "$(head -n 60 truth)"
        contains "$(ks-report --format html r.kse)" 'the Python stack is partial'
    done
}

@test "the hot function is Python's, whose name says nothing about the kind of work" {
    needs_root
    echo "$BUSY" >zip.py
    expect_run 'pass called sha256_zip' 'pass called _PyEval_EvalFrameDefault' -F 999 -- python3 zip.py
    same "$(hottest "$BUNDLE")" 'sha256_zip (zip.py)'
    lacks "$(ks-profile "$BUNDLE" | grep -E '^ *[0-9]{2}\.[0-9]%  [a-z]+$')" hashing
    same "$(query "$BUNDLE" 'map(select(.type == "sample" and .lines) | .lines | map(select(. != ""))) | group_by(.) | max_by(length)[0]')" '["5","6"]'
}

@test "a method is called by its own name, and not by that of its class" {
    needs_root
    needs_python_3_11
    expect_run 'pass called work' 'pass called Box.work' 'unknown called Box' -- python3 -c '
class Box:
    def work():
        for i in range(5000000): pass
Box.work()'
}

@test "zlib is on top when it burns the time, and still counts as compression" {
    needs_root
    make_text src 3000000
    ks-profile -o r.kse -- python3 -c 'import zlib
def sha256_of(): zlib.compress(open("src", "rb").read(), 9)
sha256_of()'
    [[ $(hottest r.kse) =~ libz|deflate|longest_match ]]
    same "$(ks-profile r.kse | sed -n '/kind of work/,/^$/p' | sort -rn | awk 'NR == 1 { print $2 }')" compression
    contains "$(ks-profile --format folded r.kse)" '<module>;sha256_of;'
}

@test "functions that work for less than a period and then sleep get their true shares, without root too" {
    needs_root
    ks-profile --format folded -o folded -- python3 "$SCRIPTS/shares.py" bursts 1.2
    check_shares folded

    mkdir -m 777 user
    cd user
    cp "$SCRIPTS/shares.py" .
    as_nobody ks-profile --format folded -o folded -- python3 shares.py bursts 1.2
    check_shares folded
}

@test "under sudo, the frames of the user's threads and forked children are read" {
    needs_root
    chmod 777 .
    SUDO_UID=65534 SUDO_GID=65534 ks-profile -o r.kse -- python3 -c '
import os, threading, time
def spin():
    while time.thread_time() < 0.15: sum(range(9999))
def in_thread(): spin()
def in_child(): spin()
if os.fork(): threading.Thread(target=in_thread).start(); os.wait()
else: in_child()'
    [ "$(query r.kse 'map(select(.type == "sample" and (.stack | index("in_thread")))) | length')" -ge 50 ]
    [ "$(query r.kse 'map(select(.type == "sample" and (.stack | index("in_child")))) | length')" -ge 50 ]
}

# profile_jit STEP...: samples tests/workloads/jit.c into r.kse. It is pid 1 of its namespace, and its /tmp is ./tmp.
profile_jit() {
    needs_root
    mkdir -p tmp
    cp "$WORKLOADS/jit" .
    ks-profile -o r.kse -- unshare --mount --pid --fork sh -c 'mount --bind tmp /tmp; exec ./jit "$@"' sh "$@"
}

# own_samples FUNCTION: prints how many samples of r.kse have it as their innermost frame, late names included.
own_samples() {
    ks-profile --format folded r.kse | grep -F ";$1 " | awk '{ all += $NF } END { print all + 0 }'
}

notes() {
    query r.kse '.[] | select(.type == "unnamed") | .reason'
}

@test "a perf map in another mount and pid namespace names generated code" {
    profile_jit 'echo "$CODE 10 JS:*hot stuff /app/my main.js:7:3" >$MAP' spin
    same "$(hottest r.kse)" 'hot stuff (my main.js)'
    same "$(notes)" ''
}

@test "a perf map that is written at the exit names the earlier samples" {
    profile_jit spin 'echo "0x0000$CODE 0x0010 int app.Main.run(int, long)" >$MAP'
    same "$(hottest r.kse)" app.Main.run
    [ "$(own_samples app.Main.run)" -ge 50 ]
    [ "$(own_samples '[unknown]')" -eq 0 ]
    same "$(notes)" ''
}

@test "an address that is reused has the name that it had at each sample" {
    # Each step waits until the profiler has passed the samples before it on.
    drained='until [ "$(ks-cat -t sample --format json r.kse 2>/dev/null | grep -c "\"$name\"")" -ge 50 ]; do sleep 0.1; done'
    profile_jit 'echo "$CODE 10 first" >$MAP' spin "name=first; $drained" 'echo "$CODE 10 second" >>$MAP' spin "name=second; $drained" \
        'printf "1 1 a longer file than before\n$CODE 10 third\n" >$MAP' spin
    for name in first second third; do
        [ "$(own_samples "$name")" -ge 50 ]
    done
}

@test "without a perf map the reports say so, and nothing becomes a blind spot" {
    profile_jit spin
    for format in text markdown html; do
        contains "$(ks-report --format "$format" r.kse)" 'there is no perf map'
    done
    contains "$(ks-profile r.kse)" /tmp/perf-PID.map
    same "$(query r.kse 'map(select(.type == "blind")) | length')" 0
}

@test "a stale map, a link, a FIFO and another user's map name nothing, and each has its note" {
    refused() {
        rm -rf tmp
        profile_jit "$2" spin
        contains "$(notes)" "/tmp/perf-1.map was ignored, because it $1"
        same "$(hottest r.kse)" '[unknown]'
    }
    refused 'is older than the process' 'echo "$CODE 10 wrong" >/tmp/old; touch -d "1 minute ago" /tmp/old; mv /tmp/old $MAP'
    refused 'is not a regular file' 'echo "$CODE 10 wrong" >/tmp/real; ln -s real $MAP'
    refused 'is not a regular file' 'mkfifo $MAP'
    refused 'belongs to another user' 'echo "$CODE 10 wrong" >/tmp/new; chown 65534 /tmp/new; mv /tmp/new $MAP'
}

@test "a huge map and one of random bytes give notes, and a hostile name stays text" {
    profile_jit 'truncate -s 1T $MAP' spin
    contains "$(notes)" 'is too large'
    rm -r tmp
    profile_jit 'head -c 1M /dev/urandom >$MAP' spin
    contains "$(notes)" 'has lines that are not'
    rm -r tmp
    profile_jit 'printf "0 ffffffffffffffff <script>\033[2J%09999d\n" 0 >$MAP' spin
    lacks "$(ks-report r.kse; ks-profile r.kse)" $'\e'
    contains "$(ks-report --format html r.kse)" '&#60;script&#62;'
}

@test "a map of very many short lines is read only in part" {
    profile_jit 'yes "1 1 a" | head -n 1000000 >$MAP; echo "$CODE 10 late" >>$MAP' spin
    contains "$(notes)" 'is too large'
}

@test "the text of a regular expression is not the name of a function that was called" {
    profile_jit 'echo "$CODE 10 RegExp:a+.deflate" >$MAP' spin
    contains "$(ks-profile r.kse)" 'RegExp:a+.deflate'
    expect_verify 'unknown called deflate' 'unknown called *deflate*' r.kse
}

@test "long names in Python are cut, so that a deep stack stays small" {
    needs_root
    needs_python_3_11
    ks-profile -F 99 -o r.kse -- python3 -c 'import time
name, end = "f" * 4000, time.process_time() + 0.3
exec(compile(f"def {name}():\n while time.process_time() < end: pass\n{name}()", name, "exec"))'
    same "$(query r.kse '[.[] | select(.type == "sample") | .stack[], .libraries[] | select(startswith("fff")) | length] | max')" 1024
}
