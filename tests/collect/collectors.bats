#!/usr/bin/env bats
# Every collector loads and reports. This is short enough to run on each kernel that we support.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "one run has its files, commands, output, packets, samples, memory and crash" {
    needs_root
    make_text src 20000
    serve sink
    expect_run 'pass identical src dst' 'pass writes-only tmp dst' 'fail untouched dst' "pass ran 'mv tmp dst'" 'pass says copied' \
        "pass sent src to 127.0.0.1:$PORT" 'pass called heavy' 'pass max-memory 1G' 'fail no-crash' --backend bpf -- \
        bash -c "ulimit -c 0; cp src tmp; mv tmp dst; cat src >/dev/tcp/127.0.0.1/$PORT; $WORKLOADS/spin 200; $WORKLOADS/crash null; echo copied"
}

@test "the ptrace backend sees a write" {
    expect_run 'pass wrote out' 'pass writes-only out' --backend ptrace -- sh -c 'echo x >out'
}

@test "the strace backend sees a write" {
    expect_run 'pass wrote out' 'pass writes-only out' --backend strace -- sh -c 'echo x >out'
}

@test "enforcement ends a command that opens a forbidden file" {
    needs_root
    echo key >secret
    expect_run 'fail never-reads secret' --enforce -- sh -c 'cat secret >copy'
    [ ! -s copy ]
}

@test "the jail denies a write that was not granted" {
    mkdir granted
    run -1 ks-jail --write granted -- touch granted/file file
    same "$(find . -type f)" ./granted/file
}

@test "ks-watch measures a process with its tracers" {
    needs_root
    background "$WORKLOADS/spin" 600000
    "$SUPPORT/watch_until.sh" "ks-cat -t load --format json watch.kse | grep -q '\"pid\":$PID,' && ks-cat -t latency watch.kse | grep -q ." >watch.kse 2>said
    same "$(cat said)" ''
    [ "$(query watch.kse "map(select(.type == \"load\" and .pid == $PID).cpu) | add")" -gt 0 ]
}

@test "a collector whose work the backend does is not announced" {
    needs_root
    ks-run --backend ptrace -o run.kse -- true
    same "$(ks-cat --format json run.kse | jq -r 'select(.type == "collector").name' | sort | xargs)" 'hash profile record'
}

@test "a limit on the size of files does not prevent recording" {
    needs_root
    touch secret
    run -1 prlimit --fsize=32768 ks-run --backend bpf --claim 'never-reads secret' -- cat secret
    contains "$output" FAIL
}
