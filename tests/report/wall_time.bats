#!/usr/bin/env bats
# The critical path and the account of wall time. Known sleeps are the truth. On a busy machine the samples of waits can be
# a second apart, so a sleep that has to be sampled is several times as long.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

record() {
    needs_root
    ks-run -o r.ksb --timeout 1m -- "$@" >/dev/null 3>&-
}

# The arguments of the sleeps on the critical path, in order.
sleeps_on_path() {
    ks-report --wall-time "${1:-r.ksb}" | sed '1,/^Critical path/d' | awk '$4 == "sleep" { print $5 }' | uniq | xargs
}

@test "the critical path of make -j follows the prerequisites that ended last" {
    printf '%b\n' 'all: second short' '\tsleep 0.13' 'second: first' '\tsleep 0.52' 'first:' '\tsleep 0.51' 'short:' '\tsleep 0.01' >Makefile
    record make -j3
    same "$(sleeps_on_path)" '0.51 0.52 0.13'
}

@test "each step of the critical path begins where the one before it ended" {
    record sh -c 'sleep 0.1 & sleep 0.2 | cat; wait; ls'
    ks-report --wall-time r.ksb | sed '1,/^Critical path/d' >steps
    same "$(awk '$1 > end + 0.002 || $1 < end - 0.002 { gaps++ } { end = $1 + $2 } END { print gaps + 0, (end >= 0.2) }' steps)" '0 1'
}

@test "a pipeline's time goes to the command that the others waited for" {
    record sh -c 'sleep 1.1 | cat | { sort; sleep 0.2; }'
    same "$(sleeps_on_path)" '1.1 0.2'
    [[ $(ks-report r.ksb | head -n 1) == 'Time  '*': sleep '* ]]
}

@test "a command in a pipeline is waited for even if it ends after its reader" {
    record sh -c '{ sleep 0.7; exec >&-; sleep 0.3; true; } | cat | { sort; sleep 1.2; }'
    same "$(sleeps_on_path)" '0.7 1.2'
}

@test "a pipeline's time passes through an idle filter to the command that did more than the last" {
    record sh -c 'sleep 4 | cat | { sleep 0.5; sort; }'
    same "$(sleeps_on_path)" 4
}

@test "a background job that is killed at the end is not on the path, and one that is left running is" {
    record bash -c 'sleep 600 & sleep 0.6; kill $!; wait; sleep 0.7 & exit 0'
    same "$(sleeps_on_path)" '0.6 0.7'
}

@test "a child that ran beside its parent's own waiting is not on the path" {
    record python3 -c 'import subprocess, time; child = subprocess.Popen(["sleep", "3"]); time.sleep(4); child.wait()'
    same "$(sleeps_on_path)" ''
    contains "$(ks-report r.ksb | head -n 1)" 'python3 slept'
}

@test "a child that releases its parent through a pipe is on the path before it ends" {
    record python3 -c 'import subprocess as s
first = s.Popen(["sh", "-c", "sleep 0.6; echo; read -r line"], stdin=s.PIPE, stdout=s.PIPE)
first.stdout.readline()
s.run(["sleep", "0.7"])
first.kill()'
    same "$(sleeps_on_path)" '0.6 0.7'
}

@test "the time is said to have gone to the peer for which a command waited" {
    background python3 -c 'import socket, time
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
client, _ = server.accept()
client.recv(1000)
time.sleep(5)
client.sendall(b"HTTP/1.0 200 OK\r\n\r\n")' >port
    eventually test -s port
    record sh -c "curl -s 127.0.0.1:$(cat port); ls"
    wanted="curl waited for 127.0.0.1:$(cat port)"
    [[ $(ks-report r.ksb | head -n 1) == "Time      "*" s of "*" s: $wanted" ]]
    contains "$(ks-ask 'Why did it take so long?' r.ksb | head -n 1)" "$wanted"
    contains "$(ks-prompt r.ksb | sed -n 6p)" "$wanted"
}

@test "evidence without waits has a path, and says that the time is not accounted for" {
    record sh -c 'sleep 0.6; sleep 0.5'
    ks-cat -t collector,run,end,fork,exec,exit -o old.ksb r.ksb
    same "$(sleeps_on_path old.ksb)" '0.6 0.5'
    contains "$(ks-report old.ksb)" '(100%) is not accounted for'
}

@test "an imported log without times gets no made-up account" {
    strace -f -o log sh -c 'sleep 0.01; ls' >/dev/null 3>&-
    ks-record --import log -o r.ksb
    run -0 ks-report --wall-time r.ksb
    same "$output" 'The log has no exact times, so the wall time cannot be accounted for.'
    same "$(ks-report r.ksb | head -c 3)" Run
}

@test "an attached recording accounts for a process that was already waiting" {
    needs_root
    background sleep 600
    ks-record -p "$PID" --timeout 1.5 -o r.ksb
    contains "$(ks-report r.ksb | head -n 1)" slept
}

@test "a stream that is cut still has a path" {
    "$BUILD/tests/bench/generate" jobs 20000 >whole.kse
    head -c "$(($(wc -c <whole.kse) / 2))" whole.kse >cut.kse
    run -3 --separate-stderr ks-report --wall-time cut.kse
    contains "$output" 'cc waited for the lock on lock'
}

@test "a program is not charged for waiting before it was started" {
    "$BUILD/tests/bench/generate" exec 3 >r.kse
    contains "$(ks-report --wall-time r.kse)" 'sleep (slept for 200 ms)'
}

@test "the time of a single command is not said to have gone to that command" {
    record sleep 1.1
    ks-cat -t collector,run,end,fork,exec,exit -o old.ksb r.ksb
    lacks "$(ks-report old.ksb)" 's: sleep 1.1'
    contains "$(ks-report --wall-time old.ksb | head -n 1)" 'is not accounted for'
}

@test "a process with one thread is not said to wait for another" {
    record python3 -c 'import threading; threading.Event().wait(1.5)'
    contains "$(ks-report --wall-time r.ksb)" 'python3 waited on a futex'
}
