#!/usr/bin/env bats
# What ks-replay refuses, what a replayed command cannot reach, and full disks.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell
# shellcheck disable=SC2030,SC2031 # a helper reads the $output of its own run

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# pack_script SCRIPT: records it into good.ksb. Its shell is all that the pack has of programs.
pack_script() {
    env -i PATH="$PATH" ASAN_OPTIONS="${ASAN_OPTIONS:-}" ks-run --pack -o good.ksb -- sh -c "$1" </dev/null >/dev/null 2>&1 3>&-
}

packed_script() {
    echo 'the command ran' >data
    pack_script 'read -r line <data; echo "$line"'
}

# edit CODE: makes edited.ksb of good.ksb. tests/support/pack_editor.py explains the code.
edit() {
    [ -e good.ksb ] || use_fixture packed_script
    python3 "$SUPPORT/pack_editor.py" good.ksb "$1" edited.ksb
}

# with_script SCRIPT [CODE]: the same, with another script in the place of the recorded one.
with_script() {
    SCRIPT=$1 edit "start['argv'][2] = os.environ['SCRIPT']; ${2:-}"
}

# is_refused BUNDLE CAUSE. The limit is on CPU time, which a busy machine does not change.
is_refused() {
    run -2 prlimit --cpu=60 ks-replay "$1"
    contains "$output" "$2"
    lacks "$output" 'the command ran'
}

# refuses CODE CAUSE
refuses() {
    edit "$1"
    is_refused edited.ksb "$2"
}

# still_reproduces CODE
still_reproduces() {
    edit "$1"
    run -0 prlimit --cpu=60 ks-replay edited.ksb
    contains "$output" $'the command ran\nREPRODUCED exit 0'
}

# The format.

@test "a pack that is read and written again by the manual's description reproduces" {
    still_reproduces 'assert blobs()[find("data")["sha256"]] == b"the command ran\n"; store(b"".join(blobs().values()))'
}

@test "keys and random bytes are made as the manual says" {
    ks-run --pack -o good.ksb -- dd if=/dev/urandom of=drawn bs=100 count=2 status=none </dev/null
    python3 "$SUPPORT/pack_editor.py" good.ksb 'dd = of("pack_thread")[1]
assert open("drawn", "rb").read() == random(dd, 100, 0) + random(dd, 100, 1)
assert dd["program"] == key(os.path.realpath("/bin/dd").encode())
assert dd["arguments"] == key("".join(word + "\0" for word in start["argv"]).encode())'
}

# Refusals.

@test "a path that could lead out of the root is refused" {
    for path in /../escaped '/tmp/..' escaped //escaped /tmp/./escaped; do
        refuses "add('$path')" "the path '$path' is not a plain absolute one"
    done
    refuses 'add("/../escaped", type="pack_result")' 'could lead out of the root'
    refuses 'start["directory"] = "/.."' 'could lead out of the root'
}

@test "a path that comes twice is refused" {
    refuses 'add("/twice", "directory"); add("/twice", "link", target="/")' "the path '/twice' comes twice"
}

@test "a file below a symbolic link, or below nothing, is refused" {
    refuses "add('/link', 'link', target='$WORK'); add('/link/escaped')" '/link/escaped is not in a directory of the pack'
    refuses 'add("/nowhere/escaped")' '/nowhere/escaped is not in a directory of the pack'
    refuses 'find("/").update(kind="link", target="/tmp")' 'the root is not a directory'
    [ ! -e escaped ]
}

@test "a hard link to anything but an earlier file with the same contents is refused" {
    for target in '"/../secret"' '"/hard"' '"/link"' '"/"' 'find("data")["path"]'; do
        refuses "add('/link', 'link', target='/'); add('/hard', same_as=$target)" 'the hard link /hard leads to no file'
    done
}

@test "a name or a link that Linux does not allow is refused" {
    refuses 'add("/" + "n" * 256)' 'longer than Linux allows'
    refuses 'add("/link", "link", target="n" * 4096)' 'the link /link has no valid target'
}

@test "a member that does not match the manifest is refused" {
    for member in pack/index.kse pack/contents events.kse; do
        refuses "claimed['$member'] = {'sha256': '0' * 64}" "$member"
        contains "$output" SHA-256
    done
}

@test "contents that do not match their digest are refused" {
    refuses 'store(b"".join(blobs().values()).replace(b"the command ran\n", b"the command ran!"))' '/data do not match their SHA-256'
}

@test "a file whose digest or size is that of no blob is refused" {
    refuses 'find("data")["sha256"] = bytes(32)' '/data matches none of the contents'
    refuses 'find("data")["size"] += 1' '/data matches none of the contents'
}

@test "contents that are cut short are refused" {
    refuses 'members[CONTENTS] = members[CONTENTS][:-1]' 'pack/contents is corrupt or cut short'
    refuses 'members[CONTENTS] = b""' 'pack/contents is corrupt or cut short'
    refuses 'declare(1)' 'a frame has the wrong size'
}

@test "a frame that is too large is refused" {
    refuses 'whole = b"".join(blobs().values()); declare(FRAME_SIZE); store(whole + bytes(FRAME_SIZE), 2 * FRAME_SIZE)' 'pack/contents is corrupt'
}

@test "contents that go on after the last blob are refused" {
    refuses 'members[CONTENTS] += compress(b"more")' 'pack/contents has more than'
}

@test "an index that is cut short, or is no stream, is refused" {
    refuses 'members[INDEX] = members[INDEX][:-1]' 'the stream is cut short'
    refuses 'members[INDEX] = b"garbage" * 99' 'pack/index.kse: the index: 693 unreadable bytes'
}

@test "an index without the command, its directory or its threads is refused" {
    refuses 'events.remove(start)' 'does not say how the command was started'
    refuses 'start["argv"] = []' 'it has no command'
    refuses 'remove(start["directory"])' "lacks the command's working directory"
    refuses 'of("pack_thread")[1]["parent"] = 2' 'a thread is not described correctly'
}

@test "an id or a time that is out of range is refused" {
    refuses 'start["uid"] = 2**32 - 1' 'no valid user'
    refuses 'process["ppid"] = 2**31' 'no valid parent'
    refuses 'start["duration"] = 2**63 - 1' 'out of range'
}

@test "another architecture is refused" {
    refuses 'start["architecture"] = "s390x"' "it was recorded on s390x, and this machine is $(uname -m)"
}

@test "a later version is refused as that, whatever rules of this one it breaks" {
    refuses 'start["version"] = 2' 'pack version 2 needs a newer KernelSight'
    refuses 'start["version"] = 2; of("pack_thread")[0]["seed"] = bytes(32)' 'pack version 2 needs a newer KernelSight'
}

@test "a file past the limit is refused" {
    refuses 'declare(4 * 2**30 + 1)' 'a file is larger than the limit of 4'
}

@test "standard input past the limit is refused without being read" {
    refuses 'members["pack/input"] = b""; claimed["pack/input"] = {"size": 4 * 2**30 + 1}' 'pack/input: it is larger than the limit of 4'
}

@test "files that are together past the limit are refused, also if they share their contents" {
    refuses '[declare(4 * 2**30) for _ in range(4)]' 'the contents are larger than the limit of 16'
    refuses 'blob = declare(2**30); [add(f"/{n}", **blob) for n in range(16)]' 'the files are larger than the limit of 16'
}

@test "more paths than the limit are refused" {
    refuses 'some = encode_payload([{"type": "pack_result", "path": f"/PART-{n}"} for n in range(2000)])
flood([some.replace(b"PART", b"%04d" % part) for part in range(1000)])' 'the limit of 2,000,000 paths'
}

@test "more threads than the limit are refused" {
    refuses 'flood_threads(2000000)' 'the limit of 2,000,000 threads'
}

@test "more readings than the limit are refused" {
    refuses 'flood([encode_payload([{"type": "pack_reading", "thread": 1, "source": "clock"}] * 1000)] * 8001)' 'the limit of 8,000,000 readings'
}

@test "a small index that would take more memory than the limit is refused" {
    refuses 'flood([encode_payload([{"type": "pack_gap", "reason": "x" * 2**16}] * 500)] * 33)' 'pack/index.kse: it is larger than the limit of 1'
}

@test "a pack that lacks a member is refused" {
    for member in pack/index.kse pack/contents; do
        refuses "del members['$member']" "its member $member is missing"
    done
}

@test "a pack without the events of its run is refused" {
    refuses 'members["events.kse"] = encode_stream([{"type": "exit"}])' 'no end to compare with'
}

@test "a bundle from before packs, and a stream, are refused with the remedy" {
    use_fixture packed_script
    ks-cat --format events good.ksb >good.kse
    is_refused good.kse 'ks-run --pack'
    is_refused "$ROOT/tests/fixtures/1/run.ksb" 'ks-run --pack'
}

@test "garbage, an empty file and half of a bundle are refused" {
    use_fixture packed_script
    make_text garbage 9999
    : >empty
    head -c $(($(stat -c %s good.ksb) / 2)) good.ksb >half
    is_refused garbage 'not a KernelSight bundle'
    gzip <good.ksb >wrapped
    is_refused wrapped 'extract it first'
    is_refused empty 'the file is empty'
    is_refused half 'cut short'
}

@test "a pack's text cannot command the terminal through a refusal, a warning or the outcome" {
    refuses 'add("/\033[6n/x")' '/\x1b[6n/x'
    edit 'start["argv"] = ["\033[6n"]; events.append({"type": "pack_gap", "reason": "gap \033[6n"})'
    run -1 ks-replay edited.ksb
    contains "$output" '\x1b[6n: No such file'
    contains "$output" 'gap \x1b[6n'
    lacks "$output" $'\033'
}

# Odd packs that are valid.

@test "a tree as deep as a path allows is replayed" {
    still_reproduces '[add("/d" * depth, "directory") for depth in range(1, 2048)]'
}

@test "a file of exabytes that has no contents costs nothing, even if the command opens it" {
    with_script 'exec 4</huge 5>>/huger; echo opened' 'add("/huge", size=2**62); add("/huger", size=2**62)'
    run -1 prlimit --cpu=60 ks-replay edited.ksb
    contains "$output" $'opened\nDIVERGED'
}

# bats test_tags=unsanitized
@test "links that make the path of a fix endless cost little memory" {
    edit 'add("/link", "link", target="/link" + "/d" * 2040)'
    run -2 prlimit --as=2000000000 ks-replay --with /link=data edited.ksb
    contains "$output" 'cannot put a file at /link/d/d'
}

@test "absurd ids, modes, times and sizes of the terminal are replayed" {
    still_reproduces 'start.update(uid=2**32 - 2, gid=2**32 - 2, rows=2**64 - 1, columns=2**63, host="h" * 999)
process.update(ppid=2**22, umask=2**64 - 1, has_terminal=True, ignored_signals=2**64 - 1, blocked_signals=2**64 - 1)
find("data").update(mtime=-2**63, mode=2**64 - 1, access=2**64 - 1)
for thread in of("pack_thread"): thread.update(pid=1, time=2**62 - 1)'
}

# bats test_tags=unsanitized
@test "resource limits of zero end the command, and not ks-replay" {
    edit 'for limit in of("pack_limit"): limit["value"] = 0'
    run -1 ks-replay edited.ksb
    contains "$output" DIVERGED
}

@test "a pack's grace period cannot put off --timeout" {
    with_script 'trap "" TERM; read -r line </fifo' 'add("/fifo", "pipe"); start["grace"] = 2**61'
    run -3 timeout -s KILL 60 ks-replay --timeout 100ms edited.ksb
    contains "$output" 'stopped by --timeout'
}

# bats test_tags=unsanitized
@test "a sparse file that takes years to hash cannot put off --timeout" {
    with_script 'echo >>/sparse' 'add("/sparse", "file", size=2**60)'
    run -2 timeout -s KILL 100 ks-replay --timeout 1s edited.ksb
    contains "$output" 'not complete long after --timeout'
}

# The guards.

packed_probe() {
    cp "$SUPPORT"/replay_{probe,host}.py .
    env -i PATH="$PATH" ASAN_OPTIONS="${ASAN_OPTIONS:-}" ks-run --pack -o good.ksb -- python3 -S replay_probe.py </dev/null 3>&-
}

# expect_nothing_reached BUNDLE [WRAPPER]...: replays the probe beside tests/support/replay_host.py. The bundle's name is a
# marker, which the probe would find in the arguments of ks-replay.
expect_nothing_reached() {
    cp "$1" host-marker.ksb
    cp "$BUILD/bin/ks-replay" .
    chmod -R a+rwX .
    same "$("${@:2}" python3 replay_host.py ./ks-replay --env TARGETS= host-marker.ksb 3>&-)" end
}

@test "outside a replay, the probe reaches everything" {
    needs_root
    use_fixture packed_probe
    same "$(python3 replay_host.py env TARGETS= python3 replay_probe.py host-marker)" "abstract changed-file descriptor end file \
file-above-root proc-cmdline proc-cwd proc-environ proc-fd proc-keys proc-root pts-query signal stderr-query stdout-query tcp \
tty-query typed udp unix-datagram unix-stream variable"
}

@test "a replay reaches nothing of the host" {
    use_fixture packed_probe
    expect_nothing_reached good.ksb
}

@test "a replay reaches nothing of the host under sudo" {
    needs_root
    use_fixture packed_probe
    expect_nothing_reached good.ksb env SUDO_UID=1000 SUDO_GID=1000
}

@test "a replay reaches nothing of the host without root" {
    needs_root
    use_fixture packed_probe
    expect_nothing_reached good.ksb setpriv --reuid 65534 --regid 65534 --clear-groups
}

@test "a replay that has a terminal, and whose user is not root, reaches nothing of the host" {
    use_fixture packed_probe
    edit 'process.update(has_terminal=True, terminals=7); start.update(uid=1000, gid=1000)'
    expect_nothing_reached edited.ksb
}

@test "links in the place of /proc, /dev and /tmp, or to the host's files, lead nowhere" {
    echo host-marker >secret
    with_script 'for file in /tmp/secret /dev/secret /proc/secret /up/secret /init/secret /cwd/secret /dev/fd/7; do
            read -r line <$file && echo "$line"; echo x >$file.new
        done 2>/dev/null; test -c /dev/null -a -e /proc/self/status && echo looked' "
start['directory'] = '/'
for path in '/proc', '/dev', '/tmp': remove(path); add(path, 'link', target='$WORK')
add('/up', 'link', target='../../..$WORK')
add('/init', 'link', target='/proc/1/root$WORK')
add('/cwd', 'link', target='/proc/1/cwd')"
    run -1 ks-replay edited.ksb 7<secret
    contains "$output" $'looked\n'
    lacks "$output" host-marker
    [ ! -e secret.new ]
}

@test "entries below /proc and /dev neither replace the replay's own nor make a device" {
    with_script 'test -c /dev/null -a -c /dev/pts/ptmx -a ! -b /dev/vda -a ! -c /dev/vda -a ! -e /proc/forged && echo intact' '
for path in "/proc", "/dev": remove(path); add(path, "directory")
add("/proc/forged"); add("/dev/vda", "device")
for path in "/dev/null", "/dev/pts", "/dev/tty", "/dev/shm": add(path, "link", target="/")'
    run -1 ks-replay edited.ksb
    contains "$output" $'intact\n'
}

@test "a command cannot be ks-replay's own program, which is a file of the host" {
    edit 'start["argv"] = ["/proc/self/exe", "--help"]'
    run -1 ks-replay edited.ksb
    contains "$output" '/proc/self/exe: Permission denied'
}

@test "colours reach a pipe or a terminal, and queries, titles and other controls do not" {
    with_script 'printf "\033[1;38;5;11mred\033[0m\033[6n\033]0;title\a\033[21t\033[?1000h\033Z\005\302\233c\n"'
    run -1 ks-replay edited.ksb
    same "${lines[0]}" $'\033[1;38;5;11mred\033[0m''\x05\u009bc'
}

@test "the fonts with which the Linux console would take a byte of a letter for a query do not reach it" {
    with_script 'printf "\033[11m\033[1;012m\033[38;38;5;11m\033[4294967307m\303\2336n\n"'
    run -1 ks-replay edited.ksb
    same "${lines[0]}" $'\303\2336n'
}

# The machine's own core_pattern is left alone: ks-replay is shown another. The kernel lets it mount /proc only if one is whole.
@test "where the host has a program for cores, a replay keeps the limit at which the kernel does not start it" {
    needs_root
    with_script 'ulimit -c 0 && ulimit -c unlimited && while read -r line; do echo $line; done </proc/self/limits'
    echo '|/bin/false' >pattern
    mkdir proc
    run -1 unshare -m sh -c 'mount -t proc none proc && mount --bind pattern /proc/sys/kernel/core_pattern && ks-replay edited.ksb'
    contains "$output" 'Max core file size 1 1 bytes'
}

descendants() {
    for child in $(pgrep -P "$1"); do
        echo "$child"
        descendants "$child"
    done
}

# start_lasting_replay [WRAPPER]...: ks-replay is then $PID, and the processes below it are $INSIDE. Teardown ends those.
start_lasting_replay() {
    with_script 'trap "" TERM HUP INT; (read -r line </fifo &); echo started; read -r line </fifo' 'add("/fifo", "pipe")'
    cp "$BUILD/bin/ks-replay" .
    mkdir scratch
    chmod -R a+rwX .
    TMPDIR=$WORK/scratch background "$@" ./ks-replay edited.ksb >shown
    eventually grep -q started shown
    mapfile -t INSIDE < <(descendants "$PID")
    STARTED+=("${INSIDE[@]}")
    [ "${#INSIDE[@]}" -ge 5 ]
}

expect_nothing_left() {
    for pid in "${INSIDE[@]}"; do
        eventually has_ended "$pid"
    done
    same "$(ls -A scratch)" ''
}

@test "nothing survives the SIGKILL of ks-replay" {
    start_lasting_replay
    kill -KILL "$PID"
    expect_nothing_left
}

@test "nothing survives the SIGKILL of ks-replay under sudo" {
    needs_root
    start_lasting_replay env SUDO_UID=1000 SUDO_GID=1000
    kill -KILL "$PID"
    expect_nothing_left
}

@test "nothing survives the SIGKILL of ks-replay without root" {
    needs_root
    start_lasting_replay setpriv --reuid 65534 --regid 65534 --clear-groups
    kill -KILL "$PID"
    expect_nothing_left
}

@test "nothing survives the end of ks-replay, although it ignores SIGTERM and has left its parent" {
    start_lasting_replay
    kill -TERM "$PID"
    kill -INT "$PID"
    wait "$PID" || true
    expect_nothing_left
}

@test "when ks-replay is root, no process of the replay is" {
    needs_root
    start_lasting_replay
    same "$(ps -o ruid=,euid=,suid=,rgid=,egid= -p "${INSIDE[*]}" | xargs -n 1 | sort -u)" 65534
}

# Full disks.

# on_small_disk SIZE SCRIPT: runs it with a tmpfs at "small", and lists in "left" what that has afterwards, with the blocks in use.
on_small_disk() {
    mkdir -p small
    unshare -m sh -c 'mount -t tmpfs -o size=$0 none small && sh -c "$1"; status=$?
        echo $(ls -A small; df --output=used small | tail -n 1) >left; exit $status' "$@" </dev/null 3>&-
}

# expect_full_disk SIZE SCRIPT
expect_full_disk() {
    run -2 on_small_disk "$@"
    contains "$output" 'No space left on device'
    same "$(cat left)" 0
}

@test "with a full \$TMPDIR, ks-run --pack says so and writes the rest of the evidence" {
    needs_root
    run -125 on_small_disk 256k 'TMPDIR=small ks-run --pack -o out.ksb -- sh -c "echo done >result"'
    contains "$output" 'could not be packed'
    contains "$output" 'No space left on device'
    same "$(cat left result)" $'0\ndone'
    expect_verify 'pass wrote result' out.ksb
    is_refused out.ksb 'ks-run --pack'
}

@test "with a full disk under -o, ks-run --pack says so and leaves only the events, which it names" {
    needs_root
    run -125 on_small_disk 256k 'ks-run --pack -o small/out.ksb -- sh -c : || { status=$?; mv small/out.ksb.partial .; exit $status; }'
    contains "$output" 'No space left on device; what could be kept is in small/out.ksb.partial'
    same "$(cat left)" 0
    same "$(query out.ksb.partial 'map(select(.type == "exec").argv[0])')" '["sh"]'
}

@test "with a \$TMPDIR too full for the pack, ks-replay says so and runs nothing" {
    needs_root
    use_fixture packed_script
    expect_full_disk 256k 'TMPDIR=small ks-replay good.ksb'
    lacks "$output" 'the command ran'
}

@test "a replay that fills \$TMPDIR with its evidence ends with an error" {
    needs_root
    with_script 'while :; do : >/a-file-whose-name-is-new-each-time-$((n += 1)); done'
    expect_full_disk $(($(stat -c %s good.ksb) + 65536)) 'TMPDIR=small timeout -s KILL 60 ks-replay edited.ksb'
}

@test "with a full disk under -o, ks-replay says so, gives its outcome and leaves nothing" {
    needs_root
    use_fixture packed_script
    expect_full_disk 256k 'ks-replay -o small/out.ksb good.ksb'
    contains "$output" REPRODUCED
}
