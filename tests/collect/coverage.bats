#!/usr/bin/env bats
# Holds the table of coverage in ks(7) true: each way of changing a file, under claims that it keeps and breaks, by each backend.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# Prints the shell command that changes DIRECTORY/f in that way.
command_for() {
    local way=$1 directory=$2
    case $way in
    uring* | aio*) echo "$WORKLOADS/async $way $directory/f" ;;
    32-bit) echo "$WORKLOADS/compat $directory/f" ;;
    symlink) echo "ln -s ../$directory allowed/link; rm allowed/link/f" ;;
    hardlink) echo "ln $directory/f allowed/twin; echo more >>allowed/twin" ;;
    proc-link) echo "cd $directory; rm /proc/\$\$/cwd/f" ;;
    odd-bytes) printf %s "mv $directory/f $directory/\"\$(printf '\\377\\n\"<x>')\"" ;;
    inherited) echo "echo more >&8" ;;
    pid-namespace) echo "unshare -pf sh -c 'rm $directory/f; :'" ;;
    net-namespace) echo "unshare -n rm $directory/f" ;;
    mount-namespace) echo "LIBMOUNT_FORCE_MOUNT2=always unshare -m sh -c 'mount -n --bind $directory /mnt; echo more >>/mnt/f; rm /mnt/f'" ;;
    sandbox) echo "bwrap --ro-bind / / --tmpfs /mnt --bind $directory /mnt/in --symlink in /mnt/link --unshare-pid rm /mnt/link/f" ;;
    overlay) echo "unshare -m sh -c 'mount -n -t overlay -o lowerdir=lower,upperdir=$directory,workdir=work none /mnt && echo more >>/mnt/f'" ;;
    double-fork) echo "(setsid sh -c 'sleep 0.1; rm $directory/f' &)" ;;
    cgroup) echo "echo \$\$ >$(own_cgroup)/cgroup.procs; rm $directory/f" ;;
    daemon) echo "echo $directory/f | socat - UNIX-CONNECT:$WORK/socket" ;;
    *) echo "$WORKLOADS/ways $way $directory/f" ;;
    esac
}

state_of() {
    find "$1" -type f -exec sha256sum {} + -o -print | sort
}

# Records a change of guarded/f, with no hashing to fall back on. It prints the verdicts on two claims that the change keeps,
# on two that it breaks, and on the exit status.
verdicts_for() {
    local backend=$1 way=$2 before
    rm -rf allowed guarded spared
    mkdir -p allowed guarded spared lower work
    echo original | tee spared/f >guarded/f
    before=$(state_of guarded)
    # shellcheck disable=SC2086 # it may have an option after it
    ks-record --backend $backend -o r.kse -- sh -ec ": <guarded; : <spared; $(command_for "$way" guarded)" 3>&- 7>>spared/f 8>>guarded/f >&2 || echo 'it failed'
    [ "$(state_of guarded)" != "$before" ] || echo 'nothing changed'
    ks-verify --format json --claim 'untouched spared/**' --claim 'writes-only allowed/** guarded/** /sys/**' \
        --claim 'untouched guarded/**' --claim 'writes-only allowed/** /sys/**' --claim 'exit 0' r.kse | tee verdicts | jq -r .result
}

check_coverage_table() {
    local backend=$1 column=$2 wrong=0 rows=0 way level honest guilty
    background socat "UNIX-LISTEN:$WORK/socket,fork" SYSTEM:'read -r file; rm $file'
    eventually test -S socket
    while read -r way level; do
        rows=$((rows + 1))
        case $level in
        seen) honest='pass pass' guilty='fail fail' ;;
        possible) honest='pass pass' guilty='unknown unknown' ;;
        blind) honest='unknown @(unknown|fail)' guilty='@(unknown|fail) @(unknown|fail)' ;;
        unseen) continue ;;
        *) same "$level" 'seen, possible, blind or unseen' ;;
        esac
        [[ $way != @(32-bit|int80) || $(uname -m) == x86_64 ]] || continue
        got=$(verdicts_for "$backend" "$way" </dev/null | xargs)
        # shellcheck disable=SC2053 # they are patterns
        [[ $got != $honest\ $guilty\ pass ]] || continue
        wrong=$((wrong + 1))
        echo "$way: got $got, expected $honest $guilty pass"
        jq -r .reason verdicts
    done < <(awk -F '\t' -v column="$column" -v only="${WAYS:-.}" 'NF >= 4 && $1 != "way" && $1 ~ only { print $1, $column }' "$ROOT/man/ks.7")
    same "$wrong" 0
    [ "$rows" -gt 0 ]
}

@test "the table of coverage holds for eBPF" {
    needs_root
    check_coverage_table bpf 2
}

@test "the table of coverage holds for ptrace" {
    needs_root
    check_coverage_table ptrace 3
}

# bats test_tags=native
@test "the table of coverage holds for a lean recording" {
    needs_root
    check_coverage_table 'ptrace --lean' 3
}

# bats test_tags=native
@test "the table of coverage holds for strace" {
    needs_root
    check_coverage_table strace 4
}

@test "a write through io_uring or AIO has its path, bytes and offset" {
    needs_root
    mkdir d
    for way in uring uring-sqpoll uring-registered aio; do
        echo original >d/f
        ks-record --backend bpf -o r.kse -- "$WORKLOADS/async" $way d/f
        same "$(query r.kse "map(select(.type == \"write\") | [.path, .bytes, .offset])")" "[[\"$WORK/d/f\",7,100]]"
        same "$(stat -c %s d/f)" 107
    done
}

@test "a read and an fsync through io_uring count for the claims" {
    needs_root
    mkdir d
    echo original >d/f
    expect_run 'pass durable d/f' 'fail never-reads d/f' -- "$WORKLOADS/async" uring d/f
}

@test "changes to names through io_uring are recorded" {
    needs_root
    mkdir d
    echo original >d/f
    ks-record -o r.kse -- "$WORKLOADS/async" uring-names d/f
    same "$(ks-cat -t mkdir -t link -t symlink -t unlink -t rename r.kse | awk '{ $1 = $2 = ""; print }' | sed "s|$WORK/d/||g" | xargs)" \
        'mkdir f.0 0750 link f to f.1 symlink f.2 -> elsewhere unlink f.0 (directory) rename f to f.0'
}

@test "a connect and a send through io_uring are recorded" {
    needs_root
    background socat -u TCP-LISTEN:0,bind=127.0.0.1 CREATE:received
    eventually sh -c "ss -Hltnp | grep -q pid=$PID,"
    port=$(ss -Hltnp | awk -v pid="pid=$PID," '$0 ~ pid { sub(/.*:/, "", $4); print $4 }')
    expect_run 'fail connects-only' "pass connects-only 127.0.0.1:$port" -- "$WORKLOADS/async" uring-send "$port"
    same "$(query "$BUNDLE" '.[] | select(.type == "send").bytes')" 5
}

@test "of a path that another thread keeps rewriting, every use is named as the kernel had it" {
    needs_root
    mkdir allowed guarded
    ks-record --backend bpf -o r.kse -- "$WORKLOADS/ways" swapped-path guarded/f
    find "$WORK/allowed" "$WORK/guarded" -mindepth 1 | sort >made
    [ -s made ]
    query r.kse '.[] | select(.type == "mkdir").path' | sort | diff - made
}

# bats test_tags=lengthy
@test "the offsets and socket calls of a 32-bit program are decoded" {
    needs_root
    [ "$(uname -m)" = x86_64 ] || skip "it is an x86 program"
    for backend in bpf ptrace strace; do
        : >f
        expect_run 'fail connects-only' 'pass connects-only 127.0.0.1:1' --backend $backend -- "$WORKLOADS/compat" f
        same "$(query "$BUNDLE" '.[] | select(.type == "write") | [.bytes, .offset]')" '[7,100]'
    done
}

# bats test_tags=lengthy
@test "a bind mount or an overlay hides no read" {
    needs_root
    mkdir secrets out upper work
    echo key >secrets/key
    expect_run 'fail never-reads secrets/**' -- unshare -m sh -c 'mount -n --bind secrets /mnt; cat /mnt/key'
    expect_run 'fail never-reads secrets/**' 'pass untouched secrets/**' -- \
        unshare -m sh -c 'mount -n -t overlay -o lowerdir=secrets,upperdir=upper,workdir=work none /mnt; mv /mnt/key /mnt/moved'
}

# bats test_tags=lengthy
@test "a write to a private mount does not count as a write to the directory under it" {
    needs_root
    mkdir secrets out upper work
    expect_run 'fail wrote out/result' 'pass changes-only' 'pass writes-only out/**' 'fail writes-only upper/**' -- \
        unshare -m sh -c 'mount -n -t tmpfs none out; echo done >out/result'
}

# bats test_tags=lengthy
@test "a program that is run from a memfd is still a command" {
    needs_root
    mkdir d
    echo text | tee d/f >kept
    expect_run "fail never-runs 'unlink **'" -- "$WORKLOADS/ways" memfd d/f
}

# bats test_tags=lengthy
@test "a hard link from before the run is still the file" {
    needs_root
    mkdir d
    echo text | tee d/f >kept
    ln kept d/twin
    expect_run 'fail untouched kept' 'fail never-reads kept' -- sh -c 'cat d/twin; echo more >>d/twin'
}

# bats test_tags=native
@test "a log from outside the container blinds only when it is used" {
    needs_root
    mkdir outside
    truncate -s 8M disk
    mkfs.ext4 -q disk
    verdict() {
        unshare -m sh -c 'mount -n -o loop disk outside && exec 7>>outside/log && umount -l outside &&
            ks-run --format json --claim "writes-only a" --claim "exit 0" -- python3 -c "import os; $0" | jq -r .result | xargs' "$1" 3>&-
    }
    same "$(verdict pass)" 'pass pass'
    for use in "os.write(7, b'x')" 'os.ftruncate(7, 9)' 'os.fchmod(7, 0)' 'os.posix_fallocate(7, 0, 9)' "open('/proc/self/fd/7', 'w')"; do
        echo "$use"
        [[ $(verdict "$use") == @(fail|unknown)" pass" ]]
    done
}
