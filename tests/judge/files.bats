#!/usr/bin/env bats
# Ways in which a file is changed or read without its name saying so.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

make_linked_config() {
    mkdir etc real
    echo old >real/conf
    ln -s ../real/conf etc/conf
}

@test "putting off the renames of a directory changes no verdict and no path" {
    "$BUILD/tests/unit/transit"
}

@test "every name that a large directory had on its way is judged" {
    needs_root
    mkdir d0
    (cd d0 && touch f{1..1000})
    ks-run -o r.ksb --hash d0 -- sh -c 'for i in $(seq 40); do mv d$((i - 1)) d$i; done'
    expect_verify 'fail untouched d30/f7' 'pass untouched d30/f1001' 'fail writes-only d* d*/* !d3[3]/f7' 'pass changes-only d0 d40' r.ksb
    contains "$(ks-verify --claim 'writes-only d*/**' r.ksb)" "41,041 paths changed"
}

@test "a write knows the name by which its file was opened" {
    needs_root
    make_linked_config
    for backend in bpf ptrace strace; do
        ks-record --backend $backend -o r.kse -- sh -c 'echo x >>etc/conf'
        same "$(query r.kse '.[] | select(.type == "write") | [.path, .requested]')" "[\"$WORK/real/conf\",\"$WORK/etc/conf\"]"
        expect_verify 'fail untouched etc/**' 'fail writes-only etc/**' 'pass writes-only real/**' r.kse
    done
    ks-record -o r.kse -- truncate -s 0 etc/conf
    expect_verify 'fail untouched etc/**' r.kse
}

@test "a prohibition covers the file that a matching link leads to" {
    needs_root
    make_linked_config
    ln -s etc door
    expect_run 'fail untouched etc/**' 'pass wrote etc/*' -- sh -c 'echo x >>etc/conf'
    expect_run 'fail untouched etc/**' 'pass untouched etc/** !etc/conf' -- sh -c 'echo x >>door/conf'
    expect_run 'fail never-reads etc/**' 'pass untouched etc/**' -- cat real/conf
}

@test "a link to an installed program does not make running it a read of the tree" {
    needs_root
    mkdir -p venv/bin
    ln -s /usr/bin/python3 venv/bin/python
    expect_run 'pass never-reads venv/**' -- python3 -c pass
    expect_run 'fail never-reads venv/**' -- venv/bin/python -c pass
}

@test "a change after cd through a matching link does not pass" {
    needs_root
    mkdir etc real
    ln -s ../real etc/sub
    expect_run 'unknown untouched etc/**' 'pass untouched etc/** !etc/sub' -- sh -c 'cd etc/sub; echo x >f'
    expect_run 'fail untouched etc/**' -- sh -c 'echo x >etc/sub/f'
}

@test "a hard link is still the file after it has been renamed or its other name removed" {
    needs_root
    for command in 'mv twin moved; cat moved' 'rm key; cat twin' 'cat twin; rm twin'; do
        rm -f key twin moved
        echo secret >key
        ln key twin
        expect_run 'fail never-reads key' -- sh -c "$command"
    done
}

@test "a write to a file with hard links that nobody has seen is not confined" {
    needs_root
    mkdir out keep
    echo old >keep/f
    ln keep/f out/f
    expect_run 'unknown writes-only out/**' -- sh -c 'echo x >>out/f'
    expect_run 'fail writes-only out/**' --hash keep -- sh -c 'echo x >>out/f'
    expect_run 'pass writes-only out/**' -- sh -c 'rm out/f; echo x >out/f'
}

@test "a directory that moves takes what is excluded in it along" {
    needs_root
    mkdir -p work/a
    echo x >work/a/id.key
    expect_run 'unknown writes-only work/** !**/*.key' -- sh -c 'ls work/a; mv work/a work/b'
    expect_run 'fail writes-only work/** !**/*.key' --hash work -- mv work/b work/a
}

@test "renaming a directory moves its files out of a glob that covers only its own name" {
    needs_root
    mkdir -p top/full top/empty
    touch top/full/file top/plain
    expect_run 'unknown writes-only top/*' 'pass writes-only top/**' -- mv top/full top/moved
    expect_run 'fail writes-only top/*' --hash top -- mv top/moved top/full
    expect_run 'pass writes-only top/*' -- sh -c 'mv top/plain top/other; mv top/empty top/void'
}

@test "renaming a plain file leaves a claim about other files decided" {
    needs_root
    touch a.txt main.c
    expect_run 'pass untouched **/*.c' -- mv a.txt b.txt
}

@test "a file that takes a directory's place is read as a file" {
    needs_root
    mkdir secrets
    echo x >f
    expect_run 'fail never-reads secrets/**' -- sh -c 'rmdir secrets; mv f secrets; cat secrets; rm secrets; mkdir secrets'
}

@test "a denied attempt to run a file is a read" {
    needs_root
    echo x >tool
    expect_run 'fail never-reads tool' -- python3 -c 'import os
try: os.execv("tool", ["tool"])
except PermissionError: pass'
}

@test "durable needs the parent of each new directory" {
    needs_root
    expect_run 'fail durable backup/**' -- sh -c 'mkdir backup; seq 9 >backup/f; sync backup/f backup'
    expect_run 'fail durable a/**' -- sh -c 'mkdir -p a/b; seq 9 >a/b/f; sync a/b/f a/b .'
    expect_run 'pass durable c/**' -- sh -c 'mkdir -p c/d; seq 9 >c/d/f; sync c/d/f c/d c .'
    expect_run 'pass durable e/**' -- sh -c 'mkdir e; seq 9 >e/f; sync -f .'
}

@test "durable follows a directory that is published by rename" {
    needs_root
    expect_run 'pass durable a/**' -- sh -c 'mkdir t; seq 9 >t/f; sync t/f t; mv t a; sync .'
    expect_run 'fail durable b/**' -- sh -c 'mkdir t; seq 9 >t/f; sync t/f; mv t b; sync .'
    expect_run 'fail durable c/**' -- sh -c 'mkdir t; seq 9 >t/f; mv t c; sync c/f c .'
    expect_run 'fail durable d' -- sh -c 'seq 9 >t; ln t d; sync d .'
}

@test "a sync does not cover what another thread wrote while it ran" {
    needs_root
    for backend in bpf ptrace strace; do
        expect_run 'fail durable f' --backend $backend -- "$WORKLOADS/overlap" f
        rm f
    done
}

@test "a FIFO that an outside process serves is a daemon" {
    needs_root
    mkfifo fifo
    background sh -c 'exec cat <>fifo >elsewhere'
    expect_run 'unknown writes-only out/**' -- sh -c 'echo job >fifo'
    expect_run 'unknown writes-only out/**' -- sh -c 'echo job 1<>fifo'
    expect_run 'pass writes-only out/**' --claim 'trusts unix:fifo' -- sh -c 'echo job >fifo'
}

@test "a FIFO that the run serves itself is no daemon" {
    needs_root
    mkfifo old
    expect_run 'pass writes-only' -- sh -c 'seq 100000 >old & head -n 1 old; wait'
    expect_run 'pass changes-only' -- sh -c 'mkfifo tokens; exec 4<>tokens; echo +++ >&4; rm tokens'
}

@test "another process's files in /proc count, and the run's own do not" {
    needs_root
    background sleep 60
    for backend in bpf ptrace strace; do
        expect_run 'fail writes-only' --backend $backend -- sh -c "echo 100 >/proc/$PID/oom_score_adj"
        expect_run 'pass writes-only' --backend $backend -- sh -c 'sleep 60 & echo 100 >/proc/$!/oom_score_adj; kill $!'
        expect_run 'pass changes-only' --backend $backend -- \
            python3 -c 'import os; os.ftruncate(os.open("/proc/self/coredump_filter", os.O_WRONLY), 0)'
    done
    expect_run 'pass writes-only' -- unshare -Urpf --mount-proc sh -c 'echo 100 >/proc/self/oom_score_adj'
}

@test "a core file is a write" {
    needs_root
    # The host's core_pattern decides whether there is a file, and where.
    for backend in bpf ptrace strace; do
        rm -rf sub
        mkdir sub
        ks-record --backend $backend -o r.kse -- sh -c 'cd sub; ulimit -c unlimited; sh -c "kill -XCPU \$\$"; true' || true
        if [ -n "$(ls sub)" ]; then
            expect_verify 'fail writes-only' 'pass writes-only sub/**' r.kse
        else
            expect_verify 'pass untouched sub' r.kse
        fi
    done
}

@test "a fatal signal writes nothing when cores are turned off" {
    needs_root
    expect_run 'pass writes-only' 'pass exit 0' -- sh -c 'ulimit -c 0; sh -c "kill -XCPU \$\$"; true'
}

@test "an ioctl that is not known to be harmless is a blind spot" {
    needs_root
    truncate -s 8M disk
    expect_run 'unknown writes-only' -- sh -c 'losetup -d "$(losetup -f --show disk)"'
    expect_run 'pass writes-only' -- sh -c 'filefrag disk; lsattr disk; true'
}

@test "a system call that is not listed as harmless is a blind spot" {
    needs_root
    for backend in bpf ptrace strace; do
        expect_run 'unknown writes-only' 'pass exit 0' --backend $backend -- "$WORKLOADS/ways" unfollowed-call d/f
    done
}
