#!/usr/bin/env bats
# What ks-record sees, and how it treats the command.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "every ordinary form of transfer has its bytes and offset" {
    needs_root
    ks-record -o r.kse -- "$WORKLOADS/transfers"
    summary='map(select(.type == $type and (.path | startswith($dir))) | "\(.path | ltrimstr($dir)):\(.bytes)@\(.offset // 0)\(.errno // "")") | join(" ")'
    events=$(ks-cat --format json r.kse)
    same "$(jq -rs --arg type write --arg dir "$WORK/" "map(select(.path != \"$WORK/scattered\")) | $summary" <<<"$events")" \
        "source:1000@0 writev:30@0 pwrite:40@4000 pwritev:30@5000 sendfile:50@0 copy:60@6000 splice:70@0 source:0@0EBADF"
    same "$(jq -rs --arg type read --arg dir "$WORK/" "$summary" <<<"$events")" "source:50@100 source:60@200 source:70@300 source:30@400"
    # How many bytes, sequentially or at random, between which open and close?
    same "$(query r.kse 'map(select(.path // "" | endswith("/scattered"))) | [map(.type)[0, -1], (map(.handle) | unique | length),
        (map(.bytes // 0), map(.calls // 0), map(.seeks // 0) | add)]')" '["open","close",1,80,10,9]'
}

# bats test_tags=lengthy
@test "a clone is a read and a write" {
    needs_root
    truncate -s 320M disk
    mkfs.xfs -q disk
    mkdir mounted
    unshare -m sh -c 'mount -o loop disk mounted && cd mounted && head -c 100000 /dev/urandom >a &&
        ks-record -o ../r.kse -- cp --reflink=always a b'
    same "$(query r.kse 'map(select(.call == "clone") | [.type, .bytes])')" '[["read",100000],["write",100000]]'
}

@test "changes to names are reported with the kernel's paths" {
    needs_root
    mkdir real
    ln -s real link
    ks-record -o r.kse -- python3 -c 'import os
os.mkdir("link/d"); open("link/d/f", "w").close(); os.link("link/d/f", "g"); os.symlink("g", "s"); os.chmod("s", 0o640)
os.truncate("g", 5); os.rename("g", "link/h"); os.fsync(os.open("link", 0)); os.unlink("link/h")'
    same "$(ks-cat -t mkdir,link,symlink,chmod,truncate,rename,sync,unlink r.kse | cut -c24- | sed "s|$WORK/||g" | paste -sd';')" \
        'mkdir real/d 0777;link real/d/f to g;symlink s -> g;chmod g 0640;truncate g to 5 bytes;rename g to real/h;sync real by fsync;unlink real/h'
}

# bats test_tags=lengthy
@test "the counts of all system calls are strace's" {
    needs_root
    command=(dd if=/dev/zero of=out bs=1 count=5000 status=none)
    ks-record -o r.kse -- "${command[@]}"
    strace -o log "${command[@]}"
    diff <(query r.kse '.[] | select(.type == "syscall") | "\(.calls) \(.name)"' | sort) \
        <(grep -o '^[a-z0-9_]*(' log | tr -d '(' | sort | uniq -c | awk '{ print $1, $2 }' | sort)
    same "$(query r.kse 'map(select(.type == "write" and .kind == "file") | .calls) | add')" 5000
}

@test "every descendant is followed, with arguments, statuses and signals" {
    needs_root
    printf '#!/bin/sh\nexit 4\n' >script
    chmod +x script
    ks-record -o r.kse --grace 60s -- sh -c './script "a b"; (setsid sh -c "sleep 0.2; touch late" &); sh -c "trap \"kill -USR2 \$\$\" USR1; kill -USR1 \$\$"; true'
    same "$(query r.kse 'map(select(.type == "exec" and .interpreter))[0] | [.argv, .interpreter]')" '[["./script","a b"],["/bin/sh"]]'
    same "$(query r.kse 'map(select(.type == "exit") | .status // .signal) | unique')" '[0,4,"SIGUSR2"]'
    same "$(query r.kse 'map(select(.signal == "SIGUSR1").type)')" '["kill","deliver"]'
    same "$(query r.kse '(map(select(.type == "fork")) | length) + 1 == (map(select(.type == "exit")) | length)')" true
    expect_verify 'pass wrote late' r.kse
}

@test "connect, accept, send and receive are recorded with their address and bytes" {
    needs_root
    ks-record -o r.kse -- python3 -c 'import socket
s = socket.create_server(("127.0.0.1", 0)); c = socket.create_connection(s.getsockname()); a, _ = s.accept()
c.sendall(b"x" * 123); a.recv(999); open("port", "w").write(str(s.getsockname()[1]))'
    same "$(query r.kse 'map(select(.protocol == "tcp" and .type != "bind") | [.type, .bytes])')" \
        '[["connect",null],["accept",null],["send",123],["receive",123]]'
    same "$(query r.kse '.[] | select(.type == "connect" and .protocol == "tcp").address')" "127.0.0.1:$(cat port)"
}

# bats test_tags=lengthy
@test "a path that is not UTF-8 is kept exactly, and is escaped in text" {
    needs_root
    ks-record -o r.kse -- touch $'bad\xff\e[2J' -r "$(printf './%.0s' $(seq 2000))" $(seq 1 3)
    same "$(query r.kse '.[] | select(.type == "open" and .path_base64).path_base64' | base64 -d)" "$WORK/"$'bad\xff\e[2J'
    lacks "$(ks-cat r.kse)" $'\e'
}

# bats test_tags=lengthy
@test "names of every length are recorded whole" {
    needs_root
    python3 -c 'for size in [*range(1, 50), 255]: open(("%d" % size).ljust(size, "x"), "w")'
    ks-record -o r.kse -- cat ./[0-9]*
    same "$(query r.kse ".[] | select(.type == \"close\").path | select(startswith(\"$WORK/\"))")" "$(printf '%s\n' "$WORK"/[0-9]*)"
}

@test "descriptors that are duplicated, replaced and renamed at random have the paths that /proc gives" {
    needs_root
    cat >shuffle.py <<'END'
import fcntl, os, random
random.seed(1)
fds, seen = [], []
for step in range(3000):
    choice = random.randrange(10) if len(fds) > 2 else 0
    fd = random.choice(fds) if choice else None
    if choice < 2:
        fds.append(os.open("file-%d" % step, os.O_CREAT | os.O_RDWR))
    elif choice < 5:
        fds.append(fcntl.fcntl(fd, fcntl.F_DUPFD, random.randrange(100)))
        seen.append("descriptor %d %s" % (fds[-1], os.readlink("/proc/self/fd/%d" % fds[-1])))
    elif choice < 6:
        fcntl.fcntl(fd, fcntl.F_SETFD, 1)
        seen.append("descriptor %d %s" % (fd, os.readlink("/proc/self/fd/%d" % fd)))
    elif choice < 7 and step % 5 == 0:
        os.rename(os.readlink("/proc/self/fd/%d" % fd), "file-%d" % step)
    elif choice < 7:
        other = random.choice([other for other in fds if other != fd])
        seen.append("close %d %s" % (fd, os.readlink("/proc/self/fd/%d" % fd)))
        os.dup2(other, fd)
        seen.append("descriptor %d %s" % (fd, os.readlink("/proc/self/fd/%d" % fd)))
    while fds and (choice >= 7 or len(fds) > 50):
        fd, choice = fds.pop(random.randrange(len(fds))), 0
        seen.append("close %d %s" % (fd, os.readlink("/proc/self/fd/%d" % fd)))
        os.close(fd)
print("\n".join(seen))
END
    ks-record -o r.kse -- python3 shuffle.py >expected
    query r.kse '.[] | select((.type == "close" or .type == "descriptor") and (.path // "" | contains("/file-"))) | "\(.type) \(.fd) \(.path)"' >recorded
    diff expected recorded
}

@test "50,000 arguments are all recorded" {
    needs_root
    ks-record -o r.kse -- true $(seq 50000)
    same "$(query r.kse '.[] | select(.type == "exec").argv | [length, .[-1]]')" '[50001,"50000"]'
}

# bats test_tags=native
@test "the command keeps its stdin, environment, output and exit status" {
    needs_root
    status=0
    echo in | MARK=kept ks-record -o r.kse -- sh -c 'cat; echo "$MARK" >&2; exit 7' >out 2>err || status=$?
    same "$status $(cat out) $(cat err)" '7 in kept'
    same "$(query r.kse 'map(select(.type == "output") | .stream + .data) | sort | add')" $'stderrkept\nstdoutin'
}

# bats test_tags=native
@test "the command inherits none of our descriptors" {
    needs_root
    same "$(ks-run -o r.ksb -- ls /proc/self/fd)" "$(ls /proc/self/fd)"
}

# bats test_tags=native
@test "the command inherits none of our blocked or ignored signals" {
    needs_root
    # Signals 32 and 33 are glibc's own. make leaves them ignored, and a process that starts a thread cannot keep that.
    masks() { "$@" grep '^Sig[BI]' /proc/self/status | while read -r name mask; do echo "$name $((0x$mask & ~(3 << 31)))"; done; }
    same "$(masks ks-run -o r.ksb --)" "$(masks env)"
}

# bats test_tags=native
@test "when the events go to stdout, the command's output is still shown" {
    needs_root
    ks-record -- echo shown 2>err | ks-cat -t output >events
    contains "$(cat err events)" $'shown\n'
}

# bats test_tags=native
@test "a missing command, one that cannot run, a bad output and a bad option each have their exit status" {
    needs_root
    run -127 ks-record -o r.kse -- ./absent
    run -126 ks-record -o r.kse -- /etc/passwd
    run -125 ks-record -o absent/r.kse -- true
    run -2 ks-record --no-such-option -- true
}

# bats test_tags=native
@test "on a terminal the command has one too" {
    needs_root
    script -qec "ks-record -o r.kse -- sh -c 'test -t 1 && test -t 2 && echo terminal'" /dev/null >shown
    contains "$(cat shown)" terminal
    expect_verify 'pass says ^terminal$' 'pass writes-only' r.kse
}

# bats test_tags=native
@test "under sudo the command runs as the caller, who owns the bundle" {
    needs_root
    chown 65534 .
    same "$(SUDO_UID=65534 SUDO_GID=65534 ks-run -o r.ksb -- id -u)" 65534
    same "$(stat -c %u r.ksb)" 65534
}

# bats test_tags=native
@test "--user chooses the command's user, and the verdicts warn only of a command that ran as root" {
    needs_root
    chown 65534 .
    same "$(ks-run -o r.ksb --user nobody -- id -un)" nobody
    lacks "$(ks-verify --claim 'exit 0' r.ksb)" root
    contains "$(ks-run --claim 'exit 0' -- true)" 'ran as root'
}

# bats test_tags=native
@test "--timeout ends the command and leaves a whole bundle" {
    needs_root
    run -143 ks-run -o timeout.ksb --timeout 300ms -- sleep 30
    expect_verify 'fail exit 0' 'fail max-time 200ms' timeout.ksb
    ks-bundle --check ./*.ksb
}

# bats test_tags=native
@test "a command that ignores SIGTERM is killed after --grace, and leaves a whole bundle" {
    needs_root
    run -137 env --ignore-signal=TERM ks-run -o stubborn.ksb --timeout 200ms --grace 200ms -- sleep 30
    ks-bundle --check ./*.ksb
}

# bats test_tags=native
@test "SIGTERM and Ctrl-C each leave a whole bundle and no cgroup" {
    needs_root
    for signal in TERM INT; do
        background env --default-signal=INT ks-run -o "$signal.ksb" -- sh -c ": >started-$signal; exec sleep 30"
        eventually test -e "started-$signal"
        [ -n "$(our_cgroups "$PID")" ]
        kill "-$signal" "$PID"
        wait "$PID" || true
        same "$(our_cgroups "$PID")" ''
        same "$(query "$signal.ksb" '.[] | select(.type == "end") | [.reason, .signal]')" "[\"interrupted\",\"SIG$signal\"]"
    done
    ks-bundle --check ./*.ksb
}

# bats test_tags=native
@test "Ctrl-C on a whole pipeline still leaves a whole bundle" {
    needs_root
    background setsid env --default-signal=INT sh -c 'ks-record -- sh -c ": >started; exec sleep 30" | ks-hash | ks-bundle -o p.ksb'
    eventually test -e started
    for stage in $(pgrep -P "$PID"); do
        eventually grep -qE '^Sig(Blk|Ign|Cgt):.*[2367abef]$' "/proc/$stage/status" # it has seen to SIGINT
    done
    kill -INT -- "-$PID"
    eventually test -e p.ksb
    ks-bundle --check p.ksb
}

# bats test_tags=lengthy
@test "no BPF program outlives the run" {
    needs_root
    background ks-run -o r.ksb -- sh -c ': >started; until [ -e stop ]; do sleep 0.05; done'
    eventually test -e started
    ids=$(cat "/proc/$PID"/fdinfo/* 2>/dev/null | awk '$1 == "prog_id:" { print $2 }' | sort -u)
    [ "$(wc -w <<<"$ids")" -ge 9 ]
    : >stop
    wait "$PID"
    for id in $ids; do
        eventually sh -c "! bpftool prog show id $id >/dev/null 2>&1"
    done
}

# bats test_tags=native
@test "survivors are left running and reported, and blind only what they could change" {
    needs_root
    expect_run 'unknown untouched x' 'unknown never-runs curl' 'pass exit 0' 'pass wrote pid' --grace 200ms -- \
        sh -c '(until [ -e go ]; do sleep 0.05; done; echo still printing; : >alive) & echo $! >pid'
    STARTED+=("$(cat pid)")
    lacks "$(cat "/proc/$(cat pid)/cgroup")" kernelsight
    : >go
    eventually test -e alive
}

# bats test_tags=lengthy
@test "attaching by pid and by cgroup, once ready" {
    needs_root
    group=$(own_cgroup)/ks-test-$$
    mkdir "$group"
    mkfifo ready
    for how in pid cgroup; do
        background sh -c "echo \$\$ >$group/cgroup.procs; exec 4>>held; : >up-$how; until [ -e go-$how ]; do sleep 0.05; done; echo 1 >&4; touch new-$how"
        eventually test -e "up-$how"
        background sh -c "exec ks-record -o $how.kse --ready-fd 5 --$how $([ $how = pid ] && echo "$PID" || echo "$group") 5>ready"
        read -r <ready
        : >"go-$how"
        wait "$PID"
        expect_verify "pass wrote new-$how" 'pass wrote held' 'unknown untouched other' 'unknown exit 0' $how.kse
    done
    eventually rmdir "$group"
}

# bats test_tags=lengthy
@test "the recording of a cgroup ends, although its processes came and went between two polls" {
    needs_root
    group=$(own_cgroup)/ks-test-$$
    mkdir "$group"
    mkfifo ready
    background sh -c "exec ks-record -o r.kse --ready-fd 5 --cgroup $group 5>ready"
    read -r <ready
    sleep 0.5
    run -1 has_ended "$PID"
    kill -STOP "$PID"
    sh -c "echo \$\$ >$group/cgroup.procs; exec touch visited"
    kill -CONT "$PID"
    eventually has_ended "$PID"
    wait "$PID"
    expect_verify 'pass wrote visited' r.kse
    eventually rmdir "$group"
}
