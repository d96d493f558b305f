#!/usr/bin/env bats
# Snapshots of hangs, stalls and waits. Lines come from the sources, and holders from the pids that the tests started.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# nobody COMMAND...: becomes the command, run by that user.
nobody() {
    exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
}

# Lets nobody work here, with copies of the programs that it could not reach.
open_to_nobody() {
    needs_root
    chmod 777 .
    umask 0
    cp "$BUILD/bin/ks-run" "$WORKLOADS/hang" .
}

# explain COMMAND...: records a command that stalls, without root, and leaves the text report in $REPORT.
explain() {
    (nobody ./ks-run -o r.ksb --stall 1s --grace 200ms -- "$@") >out 2>err 3>&- || true
    REPORT=$(report_of r.ksb)
}

# The lines of a report are joined, since it may wrap them.
report_of() {
    ks-report "$1" | tr -s ' \n' ' '
}

line_of() {
    echo "hang.c:$(grep -n "/\* at $1 \*/" "$ROOT/tests/workloads/hang.c" | cut -d: -f1))"
}

pid_of() {
    query r.ksb "map(select(.type == \"exec\" and .argv[0] == \"$1\")) | last.pid"
}

thread_in() {
    query r.ksb ".[] | select(.type == \"stack\" and (.functions | index(\"$1\"))) | .tid"
}

is_in_call() {
    grep -qs "$2" "/proc/$1/stack"
}

# Each kind of hang is named with its object, its holder and its line.

@test "two threads that each want the other's mutex" {
    open_to_nobody
    explain ./hang mutex
    contains "$REPORT" ': deadlock: 2 threads of ./hang mutex'
    contains "$REPORT" "the mutex accounts, held by thread $(thread_in transfer) in pthread_mutex_lock < audit ("
    contains "$REPORT" "the mutex ledger, held by thread $(thread_in audit) in pthread_mutex_lock < transfer ("
    contains "$REPORT" "$(line_of audit)"
    contains "$REPORT" "$(line_of transfer)"
}

@test "a mutex whose owner has ended, and a condition that nobody signals" {
    open_to_nobody
    explain ./hang abandoned
    contains "$REPORT" 'the mutex ledger, held by thread'
    contains "$REPORT" 'which has ended'
    contains "$REPORT" "$(line_of abandoned)"

    explain ./hang wakeup
    contains "$REPORT" 'deadlock: the only thread of'
    contains "$REPORT" 'a condition variable (never)'
    contains "$REPORT" "$(line_of wakeup)"
}

@test "a read-write lock whose writer sleeps is no deadlock" {
    open_to_nobody
    explain ./hang rwlock
    contains "$REPORT" "the read-write lock table, held for writing by thread $(thread_in write_and_nap)"
    contains "$REPORT" "$(line_of rwlock)"
    contains "$REPORT" "$(line_of nap)"
    lacks "$REPORT" deadlock
}

@test "a parent that waits for a child whose pipe it does not read" {
    open_to_nobody
    printf '%s\n' 'import subprocess' 'child = subprocess.Popen(["seq", "999999"], stdout=subprocess.PIPE)' 'child.wait()' >build.py
    explain python3 build.py
    contains "$REPORT" ": deadlock: python3 build.py (pid $(pid_of python3)) and seq 999999 (pid $(pid_of seq)) wait for each other"
    contains "$REPORT" "which is not being read by python3 build.py (pid $(pid_of python3))"
    contains "$REPORT" '(build.py:3)'
}

@test "a pipe whose reader has kept the write end, and one that a daemon has inherited" {
    open_to_nobody
    explain ./hang unclosed
    contains "$REPORT" 'whose write end is held by the process itself'
    contains "$REPORT" "$(line_of unclosed)"

    printf '%s\n' 'import subprocess' 'subprocess.check_output("sleep 777 &", shell=True)' >start.py
    explain python3 start.py
    contains "$REPORT" "whose write end is held by sleep 777 (pid $(pid_of sleep))"
    contains "$REPORT" '(start.py:2)'
}

@test "a flock that a process outside the run has inherited from the one that took it" {
    open_to_nobody
    background nobody sh -c 'exec 9>build.lock; flock 9; exec sleep 555'
    eventually is_in_call "$PID" nanosleep
    printf '%s\n' 'import fcntl' 'fcntl.flock(lock := open("build.lock"), fcntl.LOCK_EX)' >lock.py
    explain python3 lock.py
    contains "$REPORT" "for a lock on build.lock, held by sleep 555 (pid $PID, outside the run)"
    contains "$REPORT" '(lock.py:2)'
    is_in_call "$PID" nanosleep
}

@test "a record lock is blamed on the holder of its range" {
    open_to_nobody
    explain ./hang record
    contains "$REPORT" "for a lock on db, held by ./hang record (pid $(awk '/range 1/ { print $NF }' out)) in"
    contains "$REPORT" "$(line_of record)"
}

@test "SQLite polling for a database that another process has locked" {
    open_to_nobody
    background nobody python3 -c 'import sqlite3, time
db = sqlite3.connect("app.db"); db.execute("begin exclusive"); open("locked", "w"); time.sleep(500)'
    eventually test -e locked
    printf '%s\n' 'import sqlite3' 'sqlite3.connect("app.db", timeout=500).execute("create table t(a)")' >migrate.py
    explain python3 migrate.py
    contains "$REPORT" 'probably polling for a lock on app.db, held by python3'
    contains "$REPORT" "(pid $PID, outside the run)"
    contains "$REPORT" '(migrate.py:2)'
}

@test "a server that does not answer, with its own line, and one that does not accept" {
    open_to_nobody
    printf '%s\n' 'import os, socket, time' 'server = socket.create_server(("127.0.0.1", 0))' \
        'os.symlink(str(server.getsockname()[1]), "port")' 'client = server.accept()' 'time.sleep(500)' >server.py
    background nobody python3 server.py
    eventually test -L port
    port=$(readlink port)
    printf '%s\n' 'import urllib.request' "urllib.request.urlopen('http://127.0.0.1:$port/')" >client.py

    explain python3 client.py
    contains "$REPORT" "for data from 127.0.0.1:$port, whose other end is held by python3 server.py (pid $PID, outside the run)"
    contains "$REPORT" '(client.py:2)'
    contains "$REPORT" '(server.py:5)'

    explain curl -s "http://127.0.0.1:$port/"
    contains "$REPORT" "a connection to 127.0.0.1:$port, which has not been accepted by python3 server.py (pid $PID"
}

@test "a unix socket whose server is silent" {
    open_to_nobody
    background nobody socat -u UNIX-LISTEN:service OPEN:/dev/null
    eventually grep -q '00010000 .* service$' /proc/net/unix
    explain ./hang unix
    contains "$REPORT" 'for data from unix:service, whose other end is held by socat'
    contains "$REPORT" "(pid $PID, outside the run)"
    contains "$REPORT" "$(line_of unix)"
}

@test "a FIFO that nobody opens, and a process that has been stopped" {
    open_to_nobody
    mkfifo jobs
    explain ./hang fifo
    contains "$REPORT" 'for a reader of the FIFO jobs, which nobody has opened'
    contains "$REPORT" "$(line_of fifo)"

    explain sh -c './hang stopped; true'
    contains "$REPORT" "./hang stopped (pid $(pid_of ./hang)) has been stopped by a signal"
    contains "$REPORT" "$(line_of stopped)"
}

@test "Python threads that each want the other's lock" {
    open_to_nobody
    cat >locks.py <<'PYTHON'
import threading
a, b, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
def other():
    with b:
        both.wait()
        a.acquire()
threading.Thread(target=other).start()
with a:
    both.wait()
    b.acquire()
PYTHON
    explain python3 locks.py
    contains "$REPORT" 'deadlock: every thread of python3 locks.py'
    contains "$REPORT" 'other (locks.py:6)'
    contains "$REPORT" '<module> (locks.py:10)'
}

@test "of a pool's workers, the one that is stuck is the cause, and not the idle ones" {
    open_to_nobody
    printf '%s\n' 'import multiprocessing, time' 'def work(n):' '    time.sleep(500 if n == 3 else 0)' \
        'multiprocessing.Pool(3).map(work, range(6))' >pool.py
    explain python3 pool.py
    contains "$REPORT" 'work (pool.py:3)'
    lacks "$REPORT" deadlock
}

@test "a loop that polls is the cause, and not a helper that idles beside it" {
    open_to_nobody
    cat >helper.py <<'PYTHON'
import os, subprocess, threading, time
helper = subprocess.Popen("cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
threading.Thread(target=helper.stdout.read, daemon=True).start()
while not os.path.exists("ready"):
    time.sleep(0.5)
PYTHON
    explain python3 helper.py
    contains "$REPORT" '(helper.py:5)'
    lacks "$REPORT" deadlock

    mkfifo jobs
    explain sh -c 'cat jobs & sleep 444; true'
    contains "$(ks-report r.ksb | head -n 1)" "sleep 444 (pid $(pid_of sleep)) sleeps"
}

@test "a prompt on the terminal" {
    open_to_nobody
    printf '%s\n' 'import getpass' 'getpass.getpass()' >ask.py
    mkfifo keys
    script -qec './ks-run -o r.ksb --stall 1s -- python3 ask.py' /dev/null <>keys >out || true
    contains "$(report_of r.ksb)" 'for input from the terminal /dev/tty'
    contains "$(report_of r.ksb)" '(ask.py:2)'
}

@test "a script that polls for a file stalls, and is called polling" {
    open_to_nobody
    explain sh -c 'until test -e ready; do sleep 0.2; done'
    same "$(query r.ksb '.[] | select(.type == "end") | .reason')" timeout
    contains "$REPORT" 'may be polling: it has run sleep 0.2'

    ks-run -o r.ksb --stall 2s -- sh -c 'until test -e ready; do sleep 0.1; done' || true
    contains "$(report_of r.ksb)" 'has looked in vain for ready again and again'
}

# What takes a snapshot.

# signal_when_spinning SIGNAL OPTION...
signal_when_spinning() {
    rm -f spinner
    background ks-run -o r.ksb --grace 40s "${@:2}" -- sh -c 'ulimit -c 0; echo $$ >spinner; exec "$0" spin' "$WORKLOADS/hang" 2>err
    eventually has_spun
    kill "-$1" "$PID"
    wait "$PID" || true
}

has_spun() {
    [ -s spinner ] || return
    grep -q '(hang)' "/proc/$(cat spinner)/stat" || return
    [ "$(cut -d' ' -f14 "/proc/$(cat spinner)/stat")" -gt 5 ]
}

@test "SIGTERM finds a busy loop's line under each tracer, and then reaches the command" {
    needs_root
    for options in --backend=bpf --backend=ptrace --core; do
        signal_when_spinning TERM "$options"
        contains "$(report_of r.ksb)" 'At SIGTERM: hang spin'
        contains "$(report_of r.ksb)" "$(line_of spin)"
        contains "$(cat err)" "$(line_of spin)"
        same "$(query r.ksb '.[] | select(.type == "end") | "\(.reason) \(.signal)"')" 'interrupted SIGTERM'
    done
}

@test "SIGQUIT takes a snapshot of attached processes, which run on untraced" {
    needs_root
    background "$WORKLOADS/hang" wakeup
    hung=$PID
    eventually is_in_call "$hung" futex
    background ks-record -o r.ksb -p "$hung" --grace 40s --ready-fd 4 4>ready
    eventually test -s ready
    kill -QUIT "$PID"
    wait "$PID"
    contains "$(report_of r.ksb)" "$(line_of wakeup)"
    eventually is_in_call "$hung" futex
    contains "$(cat "/proc/$hung/status")" $'TracerPid:\t0'
}

@test "a child that runs on after the signal does not notice the snapshot" {
    needs_root
    mkfifo go
    cat >poll.py <<'PYTHON'
import ctypes, os, select
poller = select.epoll()
poller.register(os.open("go", os.O_RDWR), select.EPOLLIN)
os.symlink(str(os.getpid()), "poller")
print("woken:", ctypes.CDLL(None).epoll_wait(poller.fileno(), ctypes.create_string_buffer(64), 1, -1))
PYTHON
    for backend in bpf ptrace; do
        rm -f poller signalled
        background ks-run -o r.ksb --backend "$backend" --grace 60s -- bash -c 'trap "touch signalled" TERM; python3 poll.py & wait; wait' >out
        eventually test -L poller
        eventually is_in_call "$(readlink poller)" epoll_
        kill -TERM "$PID"
        eventually test -e signalled
        echo 1<>go
        wait "$PID"
        same "$(cat out)" 'woken: 1'
    done
}

@test "a timeout takes a snapshot, and a run that ends by itself has none" {
    needs_root
    expect_run 'fail exit 0' --timeout 1s -- sleep 500
    same "$(query "$BUNDLE" '.[] | select(.type == "snapshot") | .trigger')" timeout
    expect_run 'pass exit 0' --timeout 500s --stall 500s -- true
    same "$(query "$BUNDLE" 'map(select(.type == "snapshot")) | length')" 0
}

@test "a command that exits with 0 when it is ended for a stall still fails" {
    needs_root
    expect_run 'fail exit 0' --stall 1s -- sh -c 'trap "exit 0" TERM; sleep 500 & wait'
    contains "$(cat "$VERDICTS")" 'after 1.00 s without progress'
    run -124 ks-record -o r.kse --stall 1s -- sh -c 'trap "exit 0" TERM; sleep 500 & wait'
}

@test "slow output, writing, reading and silent computing are no stall" {
    needs_root
    seq 100 >numbers
    cat >slow.py <<'PYTHON'
import os, time
source, sink = os.open("numbers", os.O_RDONLY), os.open("log", os.O_WRONLY | os.O_CREAT)
for step in lambda: os.write(1, b"."), lambda: os.write(sink, b"."), lambda: os.read(source, 1):
    for _ in range(10):
        step()
        time.sleep(0.25)
end = time.monotonic() + 2.5
while time.monotonic() < end:
    pass
PYTHON
    background ks-run --backend ptrace --claim 'exit 0' --stall 2s -- python3 slow.py
    expect_run 'pass exit 0' --stall 2s -- python3 slow.py
    wait "$PID"
}

@test "one long write to a slow reader is no stall, and nor is our own slow reader" {
    needs_root
    mkfifo slow
    background python3 -c 'import time; source = open("slow", "rb", 0)
while source.read(8192): time.sleep(0.1)'
    expect_run 'pass exit 0' --stall 2s -- python3 -c 'open("slow", "wb", 0).write(bytes(400000))'
    same "$(ks-run -o r.ksb --stall 2s -- seq 100000 | { sleep 3; wc -l; })" 100000
}

@test "--core keeps cores of a hang and of a crash without root, and gdb agrees on the lines" {
    open_to_nobody
    (nobody ./ks-run -o r.ksb --core --stall 1s -- ./hang mutex) || true
    ks-bundle --unpack hung r.ksb
    run -0 gdb -batch -nx -ex 'thread apply all bt' -ex 'print ledger.__data.__owner' hang hung/cores/core.*
    contains "$output" "$(line_of audit | tr -d ')')"
    contains "$output" "$(line_of transfer | tr -d ')')"
    contains "$output" "= $(query r.ksb '.[] | select(.type == "stack" and .variable == "accounts") | .tid')"

    cp "$WORKLOADS/crash" .
    (nobody ./ks-run -o r.ksb --core -- sh -c 'ulimit -c 0; ./crash thread; true')
    ks-bundle --unpack crashed r.ksb
    run -0 gdb -batch -nx -ex bt crash crashed/cores/core.*
    contains "$output" 'in inner ()'
}

@test "the strace backend gives the object and the line, with a note" {
    needs_root
    ks-run -o r.ksb --backend strace --stall 1s -- "$WORKLOADS/hang" unclosed || true
    contains "$(report_of r.ksb)" 'held by the process itself'
    contains "$(report_of r.ksb)" "$(line_of unclosed)"
    contains "$(report_of r.ksb)" 'outer frames may be missing'
}

@test "owners are found inside another pid namespace" {
    needs_root
    ks-run -o r.ksb --stall 1s --grace 200ms -- unshare --pid --fork "$WORKLOADS/hang" mutex || true
    contains "$(report_of r.ksb)" "the mutex accounts, held by thread $(thread_in transfer)"
}

# Bad input.

@test "threads that end during the snapshot, and a smashed stack, leave partial stacks" {
    needs_root
    for backend in bpf ptrace; do
        run -143 ks-run -o r.ksb --backend "$backend" --timeout 1s -- "$WORKLOADS/hang" churn
        [ "$(query r.ksb 'map(select(.type == "thread")) | length')" -gt 0 ]
        same "$(query r.ksb 'map(select(.type == "thread")) | length')" "$(query r.ksb 'map(select(.type == "stack")) | length')"
    done
    run -143 ks-run -o r.ksb --stall 1s -- "$WORKLOADS/hang" smashed
    contains "$(report_of r.ksb)" "$(line_of smashed)"
}

@test "a file system that does not answer is named, and does not hang the recorder" {
    needs_root
    mkdir dead
    for backend in bpf ptrace; do
        run -143 unshare --mount sh -c 'exec 7<>/dev/fuse
            mount -i -t fuse -o fd=7,rootmode=40000,user_id=0,group_id=0 none dead
            exec timeout -s KILL 60 ks-run -o r.ksb --backend "$0" --stall 1s -- sh -c "stat dead/a & cat dead/b"' "$backend"
        contains "$(report_of r.ksb)" 'waits in openat for dead/b, uninterruptibly'
        contains "$(ks-report --threads r.ksb)" 'waits in statx for dead/a'
    done
}

@test "under sudo, a holder that belongs to root is named, and not examined" {
    open_to_nobody
    background sh -c 'exec 9>build.lock; flock 9; exec sleep 555'
    eventually is_in_call "$PID" nanosleep
    SUDO_UID=65534 SUDO_GID=65534 ks-run -o r.ksb --stall 1s -- flock build.lock true || true
    contains "$(report_of r.ksb)" "held by sleep 555 (pid $PID, outside the run)"
    same "$(query r.ksb "map(select(.pid == $PID) | .call // .functions[0]? // empty)")" '[]'
}

# Waits.

@test "waits are charged to a sleep, a lock and a peer, and add up to no more than the run" {
    needs_root
    serve sink
    ks-run -o r.ksb -- sh -c "flock lock sleep 2 & until [ -e lock ]; do :; done; sleep 0.5; flock lock true
        curl -s -m 1.5 127.0.0.1:$PORT; true"
    waits=$(query r.ksb '.[] | select(.type == "wait") | "\(.reason) \(.object)"')
    contains "$waits" 'sleep null'
    contains "$waits" "lock $WORK/lock"
    contains "$waits" "peer 127.0.0.1:$PORT"
    same "$(query r.ksb '(.[] | select(.type == "end").duration) as $run |
        map(select(.type == "wait")) | group_by(.pid) | all(map(.duration) | add <= $run)')" true
}
