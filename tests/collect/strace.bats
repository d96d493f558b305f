#!/usr/bin/env bats
# Recording without privileges, and importing logs of strace.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

SCRIPT='mkdir -p out; cp src/a.txt out/copy; sed -i s/card/cash/ out/copy; tar -czf out/t.tgz src; (cd out && echo x >>log && mv log moved && ln -s moved link)
echo temporary >out/t; rm out/t; cat src/zero | sort >out/sorted & wait; sync out/sorted out .; echo finished'
CLAIMS_OF_SCRIPT=('pass exit 0' 'pass wrote out/copy out/moved' 'pass writes-only out/**' 'fail writes-only out/copy' 'pass untouched src/**'
    'fail never-reads src/a.txt' 'pass never-reads src/none' "pass ran 'tar -czf **'" "fail never-runs 'gzip **'" 'pass connects-only' 'pass no-crash')

# What was done to files here, without what differs between any two runs.
file_events() {
    query "$1" "map(select(.path // \"\" | startswith(\"$WORK/\")) | select(.errno == null and .type != \"close\" and .type != \"descriptor\" and (.inherited | not))
        | {type, path: (.path | sub(\"sed......\$\"; \"sed\")), to, bytes}) | group_by([.type, .path, .to]) | map(.[0] + {bytes: map(.bytes) | add} | select(.bytes != 0))
        | .[] | select(.path != \"$WORK/out/t.tgz\" or .type != \"write\")"
}

@test "both backends give the same events and verdicts" {
    needs_root
    make_tree src
    for backend in bpf strace; do
        rm -rf out
        expect_run "${CLAIMS_OF_SCRIPT[@]}" 'pass durable out/sorted' 'fail durable out/copy' 'pass says finished' 'pass max-time 60s' \
            'fail changes-only out/copy' --backend $backend -- sh -c "$SCRIPT"
        ks-cat -t open -t read -t write -t rename -t unlink -t mkdir -t symlink -t sync -t chmod -o "$BATS_TEST_TMPDIR/$backend.kse" "$BUNDLE"
        file_events "$BATS_TEST_TMPDIR/$backend.kse" >"$BATS_TEST_TMPDIR/$backend"
        query "$BUNDLE" 'map(select(.type == "exec") | [.path, .argv]) | sort | .[]' >>"$BATS_TEST_TMPDIR/$backend"
    done
    diff "$BATS_TEST_TMPDIR/bpf" "$BATS_TEST_TMPDIR/strace"
    [ "$(wc -l <"$BATS_TEST_TMPDIR/strace")" -gt 30 ]
}

make_repository() {
    make_tree src
    git -C src init -q
    git -C src add .
    git -C src commit -qm first
}

@test "git clone gets the right verdicts under strace" {
    make_repository
    expect_run 'pass changes-only clone/**' 'pass contains src clone !src/.git/** !src/empty' 'pass connects-only' --backend strace -- git clone -q --no-hardlinks src clone
}

@test "rsync gets the right verdicts under strace" {
    make_repository
    expect_run 'pass identical src copy' 'pass writes-only copy/**' 'pass wrote copy/a.txt' 'pass untouched src/**' --backend strace -- rsync -a src/ copy/
}

@test "a parallel make gets the right verdicts under strace" {
    printf 'all: a.o b.o c.o\n' >Makefile
    for name in a b c; do echo "int $name;" >$name.c; done
    expect_run 'pass changes-only *.o' 'fail writes-only *.o' "pass ran 'cc -c -o a.o a.c' after a.c" --backend strace -- make -sj3
}

@test "a script that crashes gets the right verdicts under strace" {
    printf '#!/bin/sh -e\nkill -SEGV $$\n' >script
    chmod +x script
    expect_run 'fail no-crash' "fail never-runs 'sh -e ./script x'" "fail never-runs 'script x'" 'unknown max-memory 1G' --backend strace -- ./script x
}

@test "curl gets the right verdicts under strace" {
    serve http
    expect_run "pass connects-only 127.0.0.1:$PORT" 'fail connects-only' --backend strace -- curl -s -d x "http://127.0.0.1:$PORT/"
}

@test "without privileges or seccomp, auto says once that it uses strace, and still samples and hashes" {
    needs_root
    chmod 777 .
    cp "$WORKLOADS/spin" "$BUILD/bin/ks-run" .
    run -0 --separate-stderr "$WORKLOADS/traced" without-seccomp setpriv --reuid 65534 --regid 65534 --clear-groups \
        ./ks-run -o r.ksb --claim 'identical /etc/passwd copy' --claim 'writes-only copy' -- sh -c 'cp /etc/passwd copy; ./spin 200'
    # shellcheck disable=SC2154 # bats sets it
    same "$(grep -c 'recording with strace' <<<"$stderr")" 1
    contains "$(query r.ksb '.[] | select(.backend == "strace").limits')" 'peaks of memory'
    if [ "$(cat /proc/sys/kernel/perf_event_paranoid)" -le 2 ]; then
        expect_verify 'pass called heavy' r.ksb
    fi
}

@test "without privileges, the error for a backend that cannot start gives the remedy" {
    needs_root
    chmod 777 .
    run -125 as_nobody ks-record --backend bpf --format text -- true
    contains "$output" sudo
    run -125 "$WORKLOADS/traced" without-seccomp env PATH=/nowhere /usr/bin/setpriv --reuid 65534 .bin/ks-record -- /bin/true
    contains "$output" 'apt install strace'
}

@test "with privileges, auto does not use strace" {
    needs_root
    ks-record -o root.kse -- true
    same "$(query root.kse '.[] | select(.type == "collector").backend')" null
}

@test "under strace, a process that outlives the command is detached" {
    expect_run 'unknown writes-only pid' --backend strace --grace 200ms -- sh -c 'sleep 60 & echo $! >pid'
    STARTED+=("$(cat pid)")
    eventually grep -qx 'TracerPid:.0' "/proc/$(cat pid)/status"
}

@test "killing strace leaves no PASS" {
    ks-record --backend strace -o r.kse -- sh -c 'kill -KILL $(sed -n "s/TracerPid://p" /proc/$$/status); sleep 0.2; : >hidden'
    expect_verify 'unknown writes-only' r.kse
}

@test "logs of every form give the same verdicts" {
    make_tree src
    for form in -f '-f -y' '-f -t' '-f -tt -T' '-f -ttt -yy -s 500' '-f -r -i -x' '-f -qq' -ff '-ff -ttt -y'; do
        echo "strace $form"
        rm -rf out "$BATS_TEST_TMPDIR"/log*
        # shellcheck disable=SC2086 # several options
        strace $form -o "$BATS_TEST_TMPDIR/log" sh -c "$SCRIPT" >"$BATS_TEST_TMPDIR/printed"
        ks-record -o r.kse --import "$BATS_TEST_TMPDIR/log"
        expect_verify "${CLAIMS_OF_SCRIPT[@]}" 'pass says finished' r.kse
        same "$(query r.kse "map(select(.type == \"write\" and .path == \"$WORK/out/t.tgz\").bytes) | add")" "$(stat -c %s out/t.tgz)"
        same "$(query r.kse 'map(select(.type == "exec")) | length')" "$(cat "$BATS_TEST_TMPDIR"/log* | grep -c 'execve("/[^,]*, \[.*\(= 0\|unfinished\)')"
    done
}

@test "a log on stderr is imported, with [pid N] prefixes and the program's output in the middle of lines" {
    make_tree src
    for _ in 1 2 3; do
        rm -rf out
        strace -f sh -c "printf 'no newline'; echo 'open(\"x\" = ('; ls src >&2; $SCRIPT" >"$BATS_TEST_TMPDIR/log" 2>&1
        ks-record -o r.kse --import - <"$BATS_TEST_TMPDIR/log"
        expect_verify "${CLAIMS_OF_SCRIPT[@]}" 'pass says finished' 'unknown max-time 1m' r.kse
    done
}

import_log() {
    ks-record -o r.kse --import log
}

@test "a log without -f leaves what the children did UNKNOWN" {
    make_tree src
    strace -o log sh -c 'touch src/a.txt; echo x >direct'
    import_log
    expect_verify 'unknown untouched src/**' 'pass exit 0' 'pass wrote direct' r.kse
}

@test "a log of only the calls on paths leaves writes UNKNOWN" {
    make_tree src
    strace -f -e trace=file -o log sh -c 'echo x >>src/a.txt'
    import_log
    expect_verify 'unknown untouched src/**' r.kse
}

@test "shortened strings, and an open that may have created its file, leave their claims UNKNOWN" {
    strace -f -o log sh -c 'echo a line that is longer than the thirty-two bytes with FAILED; : >>maybe'
    import_log
    expect_verify 'unknown never-says FAILED' 'unknown writes-only' 'unknown never-runs "sh -c *rm*"' r.kse
}

@test "a log that is cut short decides only what came before the cut" {
    make_tree src
    strace -f -o whole sh -c 'echo x >first; cat src/a.txt; echo x >last' >/dev/null
    head -c "$(($(grep -b -m 1 '"last"' whole | cut -d: -f1) + 20))" whole >log
    run -3 import_log
    expect_verify 'pass wrote first' 'unknown untouched last' 'unknown exit 0' r.kse
}

@test "a file without system calls is refused as a log" {
    echo 'just some text' >log
    run -2 import_log
    contains "$output" 'log has no system calls'
}
