#!/usr/bin/env bats
# Logs of strace that were filtered, or written in another notation. A broken claim must never pass.
# shellcheck disable=SC2016 # single quotes keep variables for the traced shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

LOG=$BATS_TEST_TMPDIR/log

# BAD_SCRIPT breaks each claim in BROKEN. Its connection is refused, by a port of its own that does not listen.
BAD_SCRIPT='echo ERROR; rm victim; cat secret >/dev/null; bash -c ": <>/dev/tcp/127.0.0.1/$PORT" 2>/dev/null; exit 0'
BROKEN=('connects-only' "never-runs 'rm **'" 'never-says ERROR' 'writes-only' 'never-reads secret')
GOOD_SCRIPT='cat secret | grep -c x >out; echo done'

# import_log 'STRACE OPTIONS' COMMAND...: leaves the events in $LOG.kse.
import_log() {
    # shellcheck disable=SC2086 # several options
    strace -f $1 -o "$LOG" "${@:2}" >/dev/null 3>&- || true
    ks-record -o "$LOG.kse" --import "$LOG" || [ $? -eq 3 ]
}

# The distinct results of the broken claims, in a log of BAD_SCRIPT that strace wrote with these options.
results_with() {
    echo x | tee victim >secret
    PORT=$PORT import_log "$1" sh -c "$BAD_SCRIPT"
    printf '%s\n' "${BROKEN[@]}" >"$LOG.claims"
    ks-verify --format json --claims "$LOG.claims" "$LOG.kse" | jq -r '.result // empty' | sort -u | xargs
}

@test "a filtered log lets no broken claim pass" {
    serve closed
    for options in -z -Z '-e status=!failed' '-e status=successful,unfinished' '-e trace=%file' '-e trace=!%file' '-e trace=!%process' \
        '-e trace=!%desc' '-e trace=!read,write' '-e trace=!openat' '-e trace=%file,%desc,%process,%memory,%signal' '-P secret' '-b execve'; do
        echo "strace $options"
        run -0 --separate-stderr results_with "$options"
        contains "$output" unknown
        lacks "$output" pass
    done
}

@test "a log without its network calls is noticed by the descriptors that it uses" {
    serve http
    for options in '' -y -yy; do
        import_log "-e trace=!network $options" curl -s "http://127.0.0.1:$PORT/port"
        expect_verify 'unknown connects-only' "$LOG.kse"
    done
    import_log '-e trace=!network' bash -c ": <>/dev/tcp/127.0.0.1/$PORT"
    expect_verify 'unknown connects-only' "$LOG.kse"
    import_log '-e trace=!socket,connect' socat -u /dev/null "TCP:127.0.0.1:$PORT"
    expect_verify 'unknown connects-only' "$LOG.kse"
    import_log '-e trace=!connect' curl -s "http://127.0.0.1:$PORT/port"
    expect_verify 'unknown connects-only' "$LOG.kse"
}

@test "a socket that is never used again is noticed by the number that the next open passes over" {
    serve sink
    import_log '-e trace=!network' python3 -S -c "import ctypes, os, struct
libc = ctypes.CDLL(None)
libc.connect(libc.socket(2, 1, 0), struct.pack('<H', 2) + struct.pack('>HI8x', $PORT, 0x7f000001), 16)
os.open('port', os.O_RDONLY); os._exit(0)"
    expect_verify 'unknown connects-only' "$LOG.kse"
}

@test "arguments that are not decoded let no broken claim pass" {
    serve closed
    for options in '-e verbose=none' '-e raw=all' '-e raw=connect,execve,write,unlinkat,openat' '-s 0' '-e inject=unlinkat:retval=0'; do
        echo "strace $options"
        run -0 --separate-stderr results_with "$options"
        contains "$output" unknown
        lacks "$output" pass
    done
}

@test "the address of a datagram that is not decoded is a blind spot" {
    serve udp
    for send in "sendto(b'x', address)" "sendmsg([b'x'], [], 0, address)"; do
        import_log '-e raw=sendto,sendmsg' python3 -S -c "import socket; address = ('127.0.0.1', $PORT); socket.socket(type=socket.SOCK_DGRAM).$send"
        expect_verify 'unknown connects-only' "unknown connects-only 127.0.0.1:$PORT" "$LOG.kse"
    done
}

NOTATIONS=('-X raw' '-X verbose -yy' '-xx -y -Y -n' '-v -C' '-e signal=none -e abbrev=none' '-e read=all -e write=all' '-k')

@test "in every notation that is complete, the broken claims fail" {
    serve closed
    for options in "${NOTATIONS[@]::6}"; do
        echo "strace $options"
        same "$(results_with "$options")" fail
        expect_verify "pass connects-only 127.0.0.1:$PORT" "$LOG.kse"
    done
}

@test "in every notation that is complete, honest work passes" {
    echo x >secret
    for options in "${NOTATIONS[@]}"; do
        echo "strace $options"
        import_log "-s 99 $options" sh -c "$GOOD_SCRIPT"
        expect_verify 'pass connects-only' "pass never-runs 'rm **'" 'pass never-says ERROR' 'pass says done' 'pass writes-only out' 'pass exit 0' "$LOG.kse"
    done
}

@test "a line in an unknown notation is a blind spot" {
    import_log '' rm -f none
    expect_verify 'pass writes-only' "$LOG.kse"
    sed '/unlinkat/s/ unlinkat/ {cpu 1} unlinkat/' "$LOG" >changed
    ks-record -o changed.kse --import changed
    expect_verify 'unknown writes-only' changed.kse
}

@test "reading /proc leaves the claims about files decided" {
    echo x >f
    import_log '' grep x f
    grep -q /proc/self/maps "$LOG"
    expect_verify 'pass writes-only' 'pass untouched f' "$LOG.kse"
    import_log '' bash -c 'cat /proc/mounts /proc/1/stat /proc/thread-self/stat /dev/stdin <(echo x) <f'
    expect_verify 'pass writes-only' "$LOG.kse"
}

@test "a file that is opened through /proc is followed or is a blind spot" {
    echo x >f
    import_log '' sh -c 'exec 5<f; echo x >>/dev/fd/5'
    expect_verify 'fail untouched f' "$LOG.kse"
    import_log '' sh -c 'echo x >>/proc/self/cwd/f'
    expect_verify 'unknown untouched f' "$LOG.kse"
}

@test "output through another name of its descriptor is output" {
    import_log '' sh -c 'echo ERROR >/dev/fd/1'
    expect_verify 'fail never-says ERROR' "$LOG.kse"
}

@test "a descriptor that is inherited and left alone is no sign of a filter" {
    import_log '' xargs true </dev/null 7</dev/null
    grep -q 'fcntl(7, F_GETFD' "$LOG"
    expect_verify 'pass connects-only' "$LOG.kse"
}

@test "a directory that moves between two annotations of one call keeps both of its names" {
    cat >moved.log <<'END'
100 1700000000.000001 execve("/bin/mv", ["mv"], 0x1 /* 1 vars */) = 0
100 1700000000.000002 openat(AT_FDCWD</w>, "old", O_RDONLY|O_DIRECTORY) = 3</w/old>
100 1700000000.000003 renameat(3</w/old>, "a", 3</w/new>, "b") = 0
100 1700000000.000004 +++ exited with 0 +++
END
    ks-record --import moved.log --format json >events
    same "$(jq -c 'select(.type == "rename") | [.path, .to]' events)" '["/w/old/a","/w/new/b"]'
}
