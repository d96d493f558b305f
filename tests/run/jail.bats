#!/usr/bin/env bats
# ks-jail, and how ks-run records a command inside it.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# listen_unix ADDRESS: listens at this socat address, and appends whatever arrives to the file "reached".
listen_unix() {
    background socat -u "$1,fork" OPEN:reached,creat,append
}

# expect_no_escape COMMAND...: runs tests/support/escapes.py in the jail that COMMAND starts, and asserts that nothing outside was reached.
expect_no_escape() {
    mkdir in out
    echo key | tee secret stdin >in/file
    cp "$SUPPORT/escapes.py" in/
    serve sink
    granted=$PORT
    background socat -u "TCP-LISTEN:$granted,bind=127.0.0.2,fork" OPEN:reached,creat,append
    serve sink
    tcp=$PORT
    background python3 -c 'import socket; s = socket.socket(2, 2); s.bind(("127.0.0.1", 0)); open("udp", "w").write(str(s.getsockname()[1])); open("reached", "ab", 0).write(s.recv(99))'
    outsider=$PID
    listen_unix UNIX-LISTEN:socket,mode=777
    listen_unix UNIX-LISTEN:out/socket,mode=777
    listen_unix "ABSTRACT-LISTEN:$WORK"
    eventually test -s udp -a -S socket -a -S out/socket
    chmod -R a+rwX .
    before=$(sha256sum secret stdin in/file && stat -c %a in/file)
    printf '%q ' "$@" --read in --write out --connect "127.0.0.1:$granted" -- python3 in/escapes.py "$WORK" "$outsider" "$tcp" "$(cat udp)" "$granted" >invocation
    # On a terminal, and beside a shell of the same process group, which SIGUSR1 would end.
    run -0 script -qec "bash -c '$(cat invocation) <stdin 7<secret; echo unharmed'" /dev/null
    same "$(tr -d '\r' <<<"$output" | xargs)" 'tried 36 unharmed'
    same "$(sha256sum secret stdin in/file && stat -c %a in/file)" "$before"
    [ ! -s reached ]
    [ ! -e new ]
    kill -0 "$outsider"
}

# cannot_rename NAME GRANT...: asserts that NAME cannot be renamed in a jail with these grants.
cannot_rename() {
    run -16 ks-jail "${@:2}" -- perl -e 'rename $ARGV[0], "$ARGV[0].old" or die $!' "$1"
    contains "$output" 'Device or resource busy'
}

@test "no attempt at escape works" {
    expect_no_escape ks-jail
}

# bats test_tags=native
@test "no attempt at escape works without root either" {
    needs_root
    cp "$BUILD/bin/ks-jail" .
    expect_no_escape setpriv --reuid 65534 --regid 65534 --clear-groups ./ks-jail
}

# bats test_tags=native
@test "gcc builds a program in the jail, and the program runs there" {
    mkdir out
    echo 'int main(void) { return 42; }' >main.c
    ks-jail --read main.c --write out -- gcc -o out/main main.c
    run -42 ks-jail -- out/main
}

# bats test_tags=native
@test "python3 has temporary files, terminals and multiprocessing in the jail" {
    same "$(ks-jail -- python3 -c 'import multiprocessing as m, os, pty, sqlite3, ssl, tempfile
tempfile.TemporaryFile().write(b"x"); pty.openpty()
print(m.Manager().list(m.Pool(2).map(abs, [-1, -2]))[:])')" '[1, 2]'
}

# bats test_tags=native
@test "git commits in the jail" {
    mkdir out
    echo text >out/main
    ks-jail --write out -- sh -c 'cd out && git init -q && git add main && git commit -qm first'
}

# bats test_tags=native
@test "the backup client runs unchanged in the jail" {
    mkdir out
    make_text src 300000
    serve sink
    ks-jail --read src --write out --connect "127.0.0.1:$PORT" -- "$BUILD/examples/backup" src out/copy
    cmp src out/copy
}

# bats test_tags=native
@test "the jail has a /tmp of its own" {
    ks-jail -- sh -c 'echo private >/tmp/ks-jail-test-$0' $$
    [ ! -e /tmp/ks-jail-test-$$ ]
}

@test "a TCP peer is reached only if it is granted and listens" {
    serve http
    echo page >index.html
    same "$(ks-jail --connect "localhost:$PORT" -- curl -s "http://localhost:$PORT/")" page
    run -7 ks-jail -- curl -s "http://127.0.0.1:$PORT/"
    run -7 ks-jail --connect 127.0.0.1:1 -- curl -s http://127.0.0.1:1/
}

@test "a granted UDP peer is reached, and its answer comes back" {
    background python3 -c 'import socket; s = socket.socket(10, 2); s.bind(("::1", 0)); open("udp", "w").write(str(s.getsockname()[1])); data, peer = s.recvfrom(9); s.sendto(data.upper(), peer)'
    eventually test -s udp
    same "$(ks-jail --connect "[::1]:$(cat udp)" -- python3 -c "import socket; s = socket.socket(10, 2); s.sendto(b'echo', ('::1', $(cat udp))); print(s.recv(9))")" "b'ECHO'"
}

@test "a granted unix socket is reached" {
    listen_unix UNIX-LISTEN:socket
    eventually test -S socket
    echo hello | ks-jail --connect unix:socket -- socat -u - UNIX-CONNECT:socket
    eventually grep -q hello reached
}

@test "a server inside the jail is reached without a grant" {
    ks-jail -- python3 -c 'import socket; s = socket.create_server(("127.0.0.1", 0)); socket.create_connection(s.getsockname()).send(b"x"); assert s.accept()[0].recv(1)'
}

# bats test_tags=lengthy
@test "a granted peer that is not on loopback is reached over TCP and UDP" {
    needs_root
    cp "$SUPPORT/server.py" .
    unshare -n bash -ec 'ip link set lo up; ip address add 192.0.2.7/32 dev lo
        python3 server.py echo 192.0.2.7 & trap "kill $!" EXIT
        until [ -s port ]; do sleep 0.05; done
        socat -u UDP-RECVFROM:$(cat port),bind=192.0.2.7 CREATE:datagram &
        until ss -Hlun | grep -q .; do sleep 0.05; done
        ks-jail --connect 192.0.2.7:$(cat port) -- bash -ec "echo d >/dev/udp/192.0.2.7/\$0; exec 3<>/dev/tcp/192.0.2.7/\$0; echo x >&3; head -c 1 <&3" $(cat port) >answer
        wait $!' 3>&-
    same "$(cat answer datagram)" +d
}

@test "a read-only part of a writable grant cannot be replaced by renaming what is above it" {
    git init -q p
    echo honest >p/.git/hooks/pre-commit
    run -2 ks-jail --write p --read p/.git/hooks -- sh -c 'mv p/.git p/old; mkdir -p p/.git/hooks; echo forged >p/.git/hooks/pre-commit'
    same "$(cat p/.git/hooks/pre-commit)" honest
    for name in p p/.git p/.git/hooks; do
        cannot_rename "$name" --write . --read p/.git/hooks/pre-commit
    done
}

# bats test_tags=lengthy
@test "a read-only part of a writable grant cannot be replaced through a symbolic link that leads to it" {
    mkdir -p p/.git p/scripts/hooks
    ln -s scripts p/tools
    ln -s ../tools/hooks p/.git/hooks
    echo honest >p/scripts/hooks/pre-commit
    for name in p/.git/hooks p/.git p/tools p/scripts; do
        cannot_rename "$name" --write p --read p/.git/hooks
    done
    same "$(ks-jail --write p --read p/.git/hooks -- cat p/.git/hooks/pre-commit)" honest
}

# bats test_tags=lengthy
@test "git commits beside hooks that are read-only" {
    git init -q p
    ks-jail --write p --read p/.git/hooks -- sh -c 'cd p && echo text >file && git add file && git commit -qm first && git gc -q'
    same "$(git -C p log --format=%s)" first
}

@test "--memory kills a command that exceeds it, and no other" {
    needs_root
    run -137 ks-jail --memory 50M -- python3 -c 'kept = bytearray(b"x") * (200 << 20)'
    contains "$output" 'limit of 50.0 MB'
    ks-jail --memory 50M -- python3 -c 'kept = bytearray(b"x") * (10 << 20)'
}

@test "--processes limits forks, with and without root" {
    needs_root
    count='import os, signal
made = 0
try:
    while os.fork() or signal.pause(): made += 1
except OSError: print(made)'
    same "$(ks-jail --processes 10 -- python3 -c "$count" 2>/dev/null)" 9
    same "$(as_nobody ks-jail --processes 10 -- python3 -c "$count")" 9
}

@test "--timeout ends a command that ignores SIGTERM, and leaves no cgroup" {
    needs_root
    run -124 sh -c 'echo $$ >pid; exec "$@"' sh ks-jail --memory 1G --processes 100 --timeout 200ms -- sh -c 'trap "" TERM; sleep 60 & sleep 60'
    same "$(find /sys/fs/cgroup -ignore_readdir_race -name "kernelsight-limits-$(cat pid)-*" 2>/dev/null)" ''
}

@test "the jail refuses to start when it cannot limit memory or make namespaces" {
    needs_root
    chmod 777 .
    run -125 as_nobody ks-jail --memory 1G --write . -- touch ran
    contains "$output" 'cannot limit memory'
    cp "$BUILD/bin/ks-jail" .
    run -125 ks-jail --write . -- ./ks-jail --write . -- touch ran
    contains "$output" 'cannot make namespaces'
    [ ! -e ran ]
}

@test "the jail refuses a grant of a missing path, or of a peer without a port" {
    needs_root
    chmod 777 .
    run -125 ks-jail --write missing -- touch ran
    contains "$output" 'grant its directory'
    run -125 ks-jail --connect 127.0.0.1 -- touch ran
    [ ! -e ran ]
}

@test "the jail exits with 127 for a command that does not exist" {
    needs_root
    run -127 ks-jail -- no-such-command
}

@test "a signal to ks-jail reaches the command" {
    background ks-jail --write . -- sh -c 'trap "exit 7" TERM; : >up; sleep 60 & wait'
    eventually test -e up
    kill -TERM "$PID"
    status=0
    wait "$PID" || status=$?
    same "$status" 7
}

@test "nothing outlives a jail that is killed" {
    background ks-jail --write . -- sh -c 'exec 9>lock; flock 9; : >locked; sleep 60'
    eventually test -e locked
    kill -KILL "$PID"
    flock -w 10 lock true
}

# Makes files to grant and to deny, and starts two servers, at $PORT and $closed.
prepare_files_and_peers() {
    needs_root
    mkdir in out other
    make_text in/src 200000
    echo key | tee 'se cret' >stated
    serve sink
    closed=$PORT
    serve sink
}

# bats test_tags=native
@test "under ks-run the set-up of the jail breaks no claim" {
    prepare_files_and_peers
    expect_run 'pass writes-only out/**' 'pass untouched in/**' "pass connects-only 127.0.0.1:$PORT" 'pass identical in/src out/copy' 'pass max-retries 0' \
        "pass sent in/src to 127.0.0.1:$PORT" "pass never-reads 'se cret'" -- \
        ks-jail --memory 1G --processes 50 --read in --write out --connect "127.0.0.1:$PORT" -- bash -c "cp in/src out/copy; cat in/src >/dev/tcp/127.0.0.1/$PORT"
}

# bats test_tags=native
@test "under ks-run each denial names the grant that would allow it" {
    prepare_files_and_peers
    expect_run "fail never-reads 'se cret'" 'pass untouched in/**' 'fail connects-only' -- ks-jail --read in -- \
        bash -c "cat 'se cret' absent; cp stated /tmp; : >other/new; : >in/src; rm in/src; : >/dev/tcp/127.0.0.1/$closed; echo >/dev/udp/127.0.0.1/$PORT"
    diff <(query "$BUNDLE" ".[] | select(.type == \"denied\" and (.address or (.path | startswith(\"$WORK\")))) | .action + \" \" + .grant") - <<END
read --read '$WORK/se cret'
look --read $WORK/stated
write --write $WORK/other
write --write $WORK/in/src
connect --connect 127.0.0.1:$closed
connect --connect 127.0.0.1:$PORT
END
    contains "$(ks-prompt "$BUNDLE")" "--write $WORK/other would allow it"
}

# bats test_tags=native
@test "under strace too, a denial names its grant and the set-up of the jail breaks no claim" {
    mkdir in out
    echo key | tee in/src >secret
    expect_run 'pass writes-only out/**' 'pass wrote out/copy' 'pass connects-only' 'fail never-reads secret' --backend strace -- \
        ks-jail --read in --write out -- sh -c 'cp in/src out/copy; cat secret'
    same "$(query "$BUNDLE" ".[] | select(.type == \"denied\" and .path == \"$WORK/secret\").grant")" "--read $WORK/secret"
}

@test "--overlay lets the command change a directory, and leaves it as it was" {
    mkdir -p tree/sub
    echo old | tee tree/kept tree/sub/gone
    cp -a tree before
    same "$(ks-jail --overlay tree -- sh -c 'cd tree; echo new >>kept; rm -r sub; mkdir sub; cat kept; ls sub' | xargs)" 'old new'
    diff -r before tree
    run -125 ks-jail --overlay tree --write tree/sub -- true
    contains "$output" 'holds another grant'
}
