#!/usr/bin/env bats
# The ptrace backend, as an ordinary user has it. What happened is taken from the files, /proc, a server or /usr/bin/time.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq
# shellcheck disable=SC2030,SC2031 # each test sets POLICY and STARTED for itself

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# Makes ks-run and ks-record stand for those tools run by nobody, and copies the workload that nobody could not reach.
drop_privileges() {
    needs_root
    chmod 777 .
    umask 0
    mkdir .evidence
    BATS_TEST_TMPDIR=$WORK/.evidence
    mkdir -p .bin .nobody
    cp "$WORKLOADS/traced" .bin/
    for tool in ks-run ks-record; do
        cp "$BUILD/bin/$tool" .bin/
        printf '#!/bin/sh\nexec $POLICY setpriv --reuid 65534 --regid 65534 --clear-groups %s "$@"\n' "$WORK/.bin/$tool" >".nobody/$tool"
        chmod +x ".nobody/$tool"
    done
    PATH=$WORK/.nobody:$WORK/.bin:$PATH
}

backend_of() {
    query "$1" '.[] | select(.type == "collector" and .name == "record") | .backend'
}

count_of() {
    query "$1" "map(select(.type == \"$2\")) | length"
}

tracer_of() {
    awk '/^TracerPid/ { print $2 }' "/proc/$1/status"
}

# Choosing it.

@test "without root, auto takes ptrace and says so" {
    drop_privileges
    run -0 ks-record -o r.kse -- true
    contains "$output" 'recording with ptrace'
    same "$(backend_of r.kse)" ptrace
}

@test "where seccomp is refused, auto goes on to strace, and --enforce gives up" {
    drop_privileges
    export POLICY='traced without-seccomp'
    expect_run 'pass wrote out' -- sh -c 'echo x >out'
    same "$(backend_of "$BUNDLE")" strace
    run -2 ks-run --enforce --claim 'untouched out' -- rm out
    contains "$output" seccomp
    [ -e out ]
}

# Processes.

@test "an exec from a thread is the process's own" {
    drop_privileges
    : >doomed
    expect_run "pass ran 'rm doomed'" 'fail untouched doomed' 'pass exit 0' -- traced exec-from-thread rm doomed
    same "$(query "$BUNDLE" 'map(select(.type | IN("exec", "exit")).pid) | [length, (unique | length)]')" '[3,1]'
}

@test "a process lasts until its last thread, after its leader has gone" {
    drop_privileges
    expect_run 'pass wrote late' 'pass exit 7' -- traced leader-first late
    same "$(query "$BUNDLE" 'map(select(.type == "exit").status)')" '[7]'
}

@test "each call that an exit interrupts is reported if and only if it ran" {
    drop_privileges
    mkdir made
    ks-record --lean -o r.kse -- sh -c 'cd made; for i in $(seq 40); do traced exit-while-busy; done'
    query r.kse '.[] | select(.type == "mkdir").path' | sort >reported
    find "$WORK/made" -mindepth 1 | sort >ran
    same "$(comm -23 reported ran)" ''

    # Rarely a thread is killed just as the tracer resumes it, and ends without a stop. That must be declared as a gap.
    gaps=$(query r.kse 'map(select(.type == "blind" and .affects != ["memory"])) | length')
    [ "$(comm -13 reported ran | wc -l)" -le "$gaps" ]
    [ "$gaps" -le 4 ]
}

@test "a child of vfork borrows its parent's memory, and a script names its interpreter" {
    drop_privileges
    printf '#!/bin/sh -e\n:\n' >script
    chmod +x script
    ks-record -o r.kse -- python3 -S -c 'import os; os.waitpid(os.posix_spawn("./script", ["name", "x"], {}), 0)'
    same "$(query r.kse '[(map(select(.type == "fork"))[-1].borrowing), (map(select(.type == "exec"))[-1] | .path, .argv, .interpreter)]')" \
        "[true,\"$WORK/script\",[\"./script\",\"x\"],[\"/bin/sh\",\"-e\"]]"
}

@test "a stopped process stays stopped until it is continued, and its parent is told of both" {
    drop_privileges
    run -0 ks-record -o r.kse -- python3 -S -c 'import os, signal, time
child = os.fork()
if not child:
    os.kill(os.getpid(), signal.SIGSTOP); open("woke", "w"); signal.pause()
print(os.WSTOPSIG(os.waitpid(child, os.WUNTRACED)[1]) == signal.SIGSTOP); time.sleep(0.2); print(os.path.exists("woke"))
os.kill(child, signal.SIGCONT); print(os.WIFCONTINUED(os.waitpid(child, os.WCONTINUED)[1]))
while not os.path.exists("woke"): time.sleep(0.01)
os.kill(child, signal.SIGTERM); print(os.wait()[1])'
    same "${lines[*]:1}" 'True False True 15'
}

@test "a call that the process's own seccomp supervisor lets run is seen" {
    drop_privileges
    : >doomed
    ks-record --lean -o r.kse -- traced supervised doomed
    [ ! -e doomed ]
    expect_verify 'fail untouched doomed' r.kse
}

@test "so is one that a supervisor from before the recording lets run" {
    drop_privileges
    : >doomed
    POLICY='traced supervise' ks-record --lean -o r.kse -- rm doomed
    [ ! -e doomed ]
    expect_verify 'fail untouched doomed' r.kse
}

@test "a process that is killed as it forks leaves each child one fork and one exit" {
    drop_privileges
    ks-record --lean -o r.kse -- bash -c 'for i in 1 2 3 4 5 6 7 8; do rm -f forking; python3 -S -c "import os
while True:
    if not os.fork(): open(\"forking\", \"w\"); os._exit(0)" & until [ -e forking ]; do :; done; kill -KILL $!; wait; done; :'
    same "$(($(count_of r.kse fork) + 1))" "$(count_of r.kse exit)"
}

@test "a script is named as such whatever the size of its arguments" {
    drop_privileges
    printf '#!/bin/true\n' >script
    chmod +x script
    for code in 'ctypes.CDLL(None).execve(b"script", None, None)' 'os.execv("script", ["x" * 99999] * 12)'; do
        ks-record -o r.kse -- python3 -S -c "import ctypes, os; $code"
        same "$(query r.kse 'map(select(.type == "exec"))[-1].path')" "$WORK/script"
    done
}

@test "a survivor goes on working, and the tracer ends with it" {
    drop_privileges
    mkfifo gate
    ks-record --grace 0s -o r.kse -- sh -c '(read -r _ <gate; echo alive >after) >/dev/null 2>&1 & echo $! >survivor' 3>&- | cat
    STARTED+=("$(cat survivor)")
    tracer=$(tracer_of "$(cat survivor)")
    [ "$tracer" -gt 0 ]
    eventually grep -qa '^ks-tracer' "/proc/$tracer/cmdline"
    echo >gate
    eventually has_ended "$tracer"
    same "$(cat after)" alive
}

@test "the command goes on working if the recorder is killed" {
    drop_privileges
    mkfifo gate
    background ks-record -o r.kse -- sh -c 'echo $$ >command; read -r _ <gate; for i in $(seq 30000); do : >after; done; echo alive >after'
    eventually test -s command
    STARTED+=("$(cat command)")
    kill -KILL "$PID"
    echo >gate
    eventually has_ended "$(cat command)"
    same "$(cat after)" alive
}

@test "a command that kills its tracer is killed, and passes no prohibition" {
    drop_privileges
    : >kept
    expect_run 'unknown untouched kept' 'unknown exit 0' -- sh -c 'kill -KILL $(awk "/^TracerPid/ { print \$2 }" /proc/$$/status); sleep 5; rm kept'
    [ -e kept ]
    contains "$(cat "$VERDICTS")" 'the tracer was killed'
}

@test "attaching follows the children that are running already, and then lets go" {
    drop_privileges
    mkfifo gate ready
    background setpriv --reuid 65534 --regid 65534 --clear-groups sh -c '(: >waiting; read -r _ <gate; echo x >out; exec sleep 600) & wait'
    target=$PID
    eventually test -e waiting
    STARTED+=("$(pgrep -P "$target")")
    background ks-record -p "$target" --ready-fd 7 -o r.kse 7<>ready
    read -r <ready
    echo >gate
    eventually test -s out
    kill -TERM "$PID"
    wait "$PID"
    same "$(query r.kse "map(select(.type == \"write\") | [.path, .bytes])")" "[[\"$WORK/out\",2]]"
    eventually grep -q '^TracerPid:.0$' "/proc/$target/status"
}

@test "a thread that is bound to the tracer's CPU neither sees that nor hands it on" {
    drop_privileges
    [ "$(nproc)" -gt 1 ] || skip "it needs two CPUs"
    run -0 ks-record --lean -o r.kse -- python3 -S -c 'import os
def is_bound(): return open("/proc/self/status").read().split("Cpus_allowed_list:")[1].split()[0].isdigit()
def get_bound():
    while not is_bound(): [os.close(os.open("/", os.O_PATH)) for _ in range(50)]
get_bound(); print(len(os.sched_getaffinity(0)), flush=True)
get_bound(); os.system("nproc")
get_bound(); cpu = min(os.sched_getaffinity(0)); os.sched_setaffinity(0, {cpu}); get_bound(); print(os.sched_getaffinity(0) == {cpu})'
    same "${lines[*]:1}" "$(nproc) $(nproc) True"
}

@test "a failure that the tracer may have caused is said to be so" {
    drop_privileges
    run -1 ks-run -- strace -o /dev/null true
    contains "$output" 'the tracer may be the cause of this failure: a process was refused ptrace'
    run -1 ks-run -- false
    lacks "$output" 'may be the cause'
}

@test "nothing is lost when the command is faster than the ring is large" {
    drop_privileges
    ks-record --lean -o r.kse -- python3 -S -c 'import os
for i in range(3000): os.close(os.open("./" * 1500 + "f", os.O_CREAT))'
    same "$(query r.kse "map(select(.type == \"open\" and .path == \"$WORK/f\")) | [length, (map(select(.created)) | length)]")" '[3000,1]'
}

# Files.

@test "an open with O_CREAT has created its file only if that was not there" {
    drop_privileges
    ln -s target dangling
    ks-record -o r.kse -- sh -c 'touch new; : >>new; : >>dangling; : >>dangling; exec 5>>held; : >>/dev/fd/5'
    same "$(query r.kse "map(select(.type == \"open\" and (.flags | test(\"O_CREAT\"))) | \"\(.path | sub(\".*/\"; \"\")) \(.created // .maybe_created // false)\") | join(\", \")")" \
        'new true, new false, target true, target false, held true, held false'
}

@test "a file that is created by a path through /proc is a change" {
    drop_privileges
    mkdir d
    ks-record -o r.kse -- python3 -S -c 'import os; os.open("d", os.O_PATH); os.open("/proc/self/cwd/d/123", os.O_RDONLY | os.O_CREAT)'
    expect_verify 'fail untouched d/**' r.kse
}

@test "flags that only the kernel can read are a blind spot" {
    drop_privileges
    echo text >f
    ks-record -o r.kse -- traced write-only-page f
    [ ! -s f ]
    expect_verify 'unknown writes-only' r.kse
}

@test "hidepid does not hide the writes of a process that is not dumpable" {
    drop_privileges
    : >log
    unshare -m sh -c 'mount -n -t proc -o hidepid=2 none /proc && exec ks-record -o r.kse -- "$@"' - \
        python3 -S -c 'import ctypes, os; fd = os.open("log", os.O_WRONLY); ctypes.CDLL(None).prctl(4, 0); os.write(fd, b"x")'
    expect_verify 'fail untouched log' r.kse
}

@test "standard input from outside the recorder's container is no blind spot" {
    drop_privileges
    : >removed
    bwrap --bind / / --dev /dev sh -c 'rm removed; exec ks-record -o r.kse -- true' </dev/null 7<removed
    same "$(query r.kse 'map(select(.inherited and (.fd == 0 or .fd == 7)).kind)')" '["null","anonymous"]'
    same "$(count_of r.kse blind)" 0
}

@test "a removed file is told from one whose name ends as /proc marks those" {
    drop_privileges
    ks-record -o r.kse -- sh -c 'echo x >"a (deleted)"; exec 5>b; rm b; echo x >&5'
    same "$(query r.kse 'map(select(.type == "write") | [(.path | sub(".*/"; "")), .removed])')" '[["a (deleted)",null],["b",true]]'
}

@test "a file whose path is longer than PATH_MAX is named" {
    drop_privileges
    name=$(printf 'd%.0s' {1..250})
    ks-record -o r.kse -- python3 -S -c "import os
for _ in range(18): os.mkdir('$name'); os.chdir('$name')
os.write(os.open('f', os.O_WRONLY | os.O_CREAT), b'x')"
    same "$(query r.kse '.[] | select(.type == "write").path')" "$(find "$WORK/$name" -name f)"
    same "$(count_of r.kse blind)" 0
}

@test "a process that is not dumpable is still seen to write a file that it had open" {
    drop_privileges
    : >log
    ks-record --lean -o r.kse -- python3 -S -c 'import ctypes, os
fd = os.open("log", os.O_WRONLY); ctypes.CDLL(None).prctl(4, 0); os.dup2(fd, 9); os.close(fd); os.write(9, b"x"); os.write(os.pipe()[1], b"y")'
    expect_verify 'fail untouched log' 'pass writes-only log' r.kse
}

# Memory and crashes.

@test "the peak of memory is that of /usr/bin/time" {
    drop_privileges
    expect_run 'fail max-memory 60M' 'pass max-memory 200M' --lean -- /usr/bin/time -f %M -o theirs python3 -S -c 'b = b"x" * (80 << 20); del b'
    ours=$(query "$BUNDLE" 'map(select(.type == "peak").resident) | max / 1024')
    [ "$((ours * 100 / $(cat theirs)))" -ge 97 ]
    [ "$((ours * 100 / $(cat theirs)))" -le 103 ]
}

@test "a crash in a lean recording has its stack" {
    drop_privileges
    cp "$WORKLOADS/crash" .
    for case in 'null|inner middle main' 'abort|abort main' 'thread|inner middle' 'overflow|recurse recurse recurse'; do
        expect_run 'fail no-crash' --lean -- ./crash "${case%|*}"
        contains "$(query "$BUNDLE" '.[] | select(.type == "crash").stack | join(" ")')" "${case#*|}"
    done
}

# Enforcing.

@test "--enforce kills a process before its open of a forbidden file returns" {
    drop_privileges
    echo key >secret
    run -1 ks-run --enforce --claim 'never-reads secret' -- sh -c 'cat secret >leak; : >after'
    contains "$output" 'killed for breaking: never-reads secret'
    [ ! -s leak ]
    [ ! -e after ]
}

@test "--enforce ends the tree at any other prohibition, and if the recorder is killed" {
    drop_privileges
    : >kept
    run -1 ks-run --enforce --claim 'untouched kept' -- sh -c 'rm kept; sleep 20; : >after'
    [ ! -e after ]
    background ks-run --enforce --claim 'untouched kept' -- sh -c 'sleep 600 & echo $! >child; wait'
    eventually test -s child
    STARTED+=("$(cat child)")
    kill -KILL "$PID"
    eventually has_ended "$(cat child)"
}

# Traffic.

@test "an upload by sendfile is sent, and its flow has the server's count of bytes" {
    drop_privileges
    make_text src 3000000
    background socat -u TCP-LISTEN:0,bind=127.0.0.1 CREATE:received
    eventually sh -c "ss -Hltnp | grep -q pid=$PID,"
    port=$(ss -Hltnp | awk -v pid="pid=$PID," '$0 ~ pid { sub(/.*:/, "", $4); print $4 }')
    expect_run 'pass sent src to loopback' 'fail no-plaintext src' --lean -- \
        python3 -S -c "import socket; peer = socket.create_connection(('127.0.0.1', $port))
peer.sendfile(open('src', 'rb')); peer.shutdown(socket.SHUT_WR); peer.recv(1)"
    wait "$PID"
    same "$(query "$BUNDLE" '.[] | select(.type == "flow") | [.sent, .acknowledged]')" "[$(stat -c '%s,%s' received)]"
    same "$(count_of "$BUNDLE" packet)" 0
}

@test "what a send has only queued is not sent" {
    drop_privileges
    make_text src 300000
    background python3 -c 'import socket, time
s = socket.socket(); s.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096); s.bind(("127.0.0.1", 0)); s.listen()
print(s.getsockname()[1], file=open("port", "w"), flush=True); time.sleep(600)'
    eventually test -s port
    client="import socket, struct; s = socket.socket(); s.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
s.connect(('127.0.0.1', $(cat port))); s.sendall(open('src', 'rb').read())"
    expect_run 'fail sent src to loopback' 'pass exit 0' -- python3 -S -c "$client"

    # A reset leaves nothing to ask what became of the queue.
    expect_run 'unknown sent src to loopback' 'fail no-plaintext src' -- python3 -S -c "$client
s.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', 1, 0)); s.close()"
}

@test "plaintext that arrives is in the traffic, though it is never read" {
    drop_privileges
    make_text src 20000
    background socat -U TCP-LISTEN:0,bind=127.0.0.1,fork OPEN:src
    eventually sh -c "ss -Hltnp | grep -q pid=$PID,"
    port=$(ss -Hltnp | awk -v pid="pid=$PID," '$0 ~ pid { sub(/.*:/, "", $4); print $4 }')
    for ending in 's.close()' 'os._exit(0)'; do
        expect_run 'fail no-plaintext src' -- python3 -S -c "import os, socket; s = socket.create_connection(('127.0.0.1', $port))
s.recv(10); s.recv(19990, socket.MSG_PEEK | socket.MSG_WAITALL); $ending"
        same "$(query "$BUNDLE" '.[] | select(.type == "flow").received')" 20000
    done
}

@test "what Linux AIO sends is not passed as harmless" {
    drop_privileges
    [ "$(uname -m)" = x86_64 ] || skip "it has the numbers of x86-64"
    make_text src 1000
    serve sink
    expect_run 'unknown no-plaintext src' 'pass exit 0' -- python3 -S -c "import ctypes, socket, struct
libc = ctypes.CDLL(None); s = socket.create_connection(('127.0.0.1', $PORT)); data = ctypes.create_string_buffer(open('src', 'rb').read())
context = ctypes.c_ulong(); libc.syscall(206, 1, ctypes.byref(context))
iocb = ctypes.create_string_buffer(struct.pack('QQHHIQQ', 0, 0, 1, 0, s.fileno(), ctypes.addressof(data), 1000), 64)
assert libc.syscall(209, context, 1, ctypes.byref(ctypes.c_void_p(ctypes.addressof(iocb)))) == 1"
}

@test "traffic between two recorded processes counts once, as the client's" {
    drop_privileges
    ks-run -o r.ksb -- python3 -S -c 'import socket
s = socket.create_server(("::1", 0), family=socket.AF_INET6); c = socket.create_connection(s.getsockname()[:2]); a, _ = s.accept()
c.sendall(b"x" * 500); a.recv(9, socket.MSG_PEEK); a.recv(999); a.sendall(b"y" * 7); c.recv(9)
u = socket.socket(type=socket.SOCK_DGRAM); u.bind(("127.0.0.1", 0)); socket.socket(type=socket.SOCK_DGRAM).sendto(b"z" * 33, u.getsockname()); u.recvfrom(99)'
    same "$(query r.ksb 'map(select(.type == "flow") | [.protocol, .address[:5], .sent, .received, .accepted])')" \
        '[["tcp","[::1]",500,7,null],["udp","127.0",33,0,null]]'
}

@test "where pidfd_getfd is refused, peers and daemons are still known, and payloads are not" {
    drop_privileges
    export POLICY='traced without-getfd'
    make_text src 1000
    serve sink
    client="import socket; a, b = socket.socketpair(); a.send(b'x'); socket.create_connection(('127.0.0.1', $PORT)).sendall(open('src', 'rb').read())"
    expect_run "pass connects-only 127.0.0.1:$PORT" 'fail connects-only' 'unknown no-plaintext src' 'pass untouched src' -- python3 -S -c "$client"
    same "$(query "$BUNDLE" 'map(select(.type == "send" and .protocol == "tcp") | [.address, .bytes])')" "[[\"127.0.0.1:$PORT\",1000]]"

    background socat -u "UNIX-LISTEN:$WORK/daemon" /dev/null
    eventually test -S daemon
    expect_run 'unknown untouched src' -- socat -u OPEN:src UNIX-CONNECT:daemon
}

# Lean recordings.

@test "a lean stream lacks reads, closes and mappings, and says so" {
    drop_privileges
    echo text >in
    ks-record -o whole.kse -- sh -c 'head in >out'
    ks-record --lean -o lean.kse -- sh -c 'head in >out'
    kinds='map(.type | select(IN("read", "close", "descriptor", "munmap", "brk", "open", "write", "peak"))) | unique | join(" ")'
    same "$(query whole.kse "$kinds")" 'brk close descriptor munmap open peak read write'
    same "$(query lean.kse "$kinds")" 'open peak write'
    same "$(query lean.kse '.[] | select(.type == "collector").omits')" '["reads","descriptors","memory","lookups"]'
    expect_verify 'unknown no-leak' 'fail never-reads in' 'pass wrote out' 'pass untouched in' lean.kse
    lacks "$(cat "$VERDICTS")" 'bytes read'
    ks-report -o lean.html lean.kse
    contains "$(cat lean.html)" '<b>not recorded</b>'
}

@test "a lean and a whole recording of one command do not differ" {
    drop_privileges
    seq 100000 >in
    ks-run -o whole.ksb -- sh -c 'sort <in >out; rm out' 7</dev/null
    ks-run --lean -o lean.ksb -- sh -c 'sort <in >out; rm out' 7</dev/null
    run -0 ks-diff whole.ksb lean.ksb
    lacks "$output" 'bytes read'
    lacks "$output" 'CPU time'
}

@test "a lean run still stops at the calls that its claims need" {
    drop_privileges
    echo : >deploy.sh
    expect_run 'pass no-leak' --lean -- true
    same "$(query "$BUNDLE" '.[] | select(.type == "collector").omits // empty')" '["reads","descriptors","lookups"]'
    expect_run 'pass never-runs deploy.sh' --lean -- sh -c ': <deploy.sh'
    expect_run 'unknown never-runs deploy.sh' --lean -- sh -c '. ./deploy.sh'
}

@test "a lean stream passes no claim that only its reads could have broken" {
    drop_privileges
    echo : | tee deploy.sh >plain
    cp /bin/true deploy
    mkdir secrets
    ks-record --lean -o r.kse -- sh -c '. ./deploy.sh; head -c 9999999 deploy >other; chmod +x other; ./other; exec 5<plain; mv plain secrets/key; cat <&5'
    expect_verify 'unknown never-runs deploy.sh' 'unknown never-runs deploy' 'unknown never-reads secrets/key' 'pass never-runs rm' r.kse
}

@test "a lean stream follows a readable descriptor through a rename" {
    drop_privileges
    echo : >plain
    mkdir secrets
    ks-record --lean -o r.kse -- sh -c 'exec 5<>new; echo : >>new; mv new deploy.sh; sh <&5; exec 6<plain; mv plain secrets/key; cat <&6'
    expect_verify 'unknown never-runs deploy.sh' 'unknown never-reads sec*' 'pass never-reads other*' r.kse
}

@test "a lean stream shows a file that was passed over a socket as opened" {
    drop_privileges
    echo key >secret
    background python3 -c 'import os, socket
s = socket.socket(socket.AF_UNIX); s.bind("daemon"); s.listen(); socket.send_fds(s.accept()[0], [b"x"], [os.open("secret", os.O_RDONLY)])'
    eventually test -S daemon
    ks-record --lean -o r.kse -- python3 -S -c 'import os, socket
s = socket.socket(socket.AF_UNIX); s.connect("daemon"); os.read(socket.recv_fds(s, 1, 1)[1][0], 9)'
    expect_verify 'fail never-reads secret' r.kse
}

@test "a lean stream sees a mapping that is made writable later" {
    drop_privileges
    echo text >f
    ks-record --lean -o r.kse -- traced protect-later f
    same "$(cat f)" '!ext'
    expect_verify 'unknown untouched f' r.kse
}

@test "ks-run is lean only if it keeps no evidence" {
    drop_privileges
    stops='import os, resource
fd = os.open("/dev/zero", os.O_RDONLY)
for _ in range(5000): os.read(fd, 1)
print(resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw >= 5000)'
    same "$(ks-run --claim "exit 0" -- python3 -S -c "$stops" | head -n 1)" False
    same "$(ks-run --claim "exit 0" -o r.ksb -- python3 -S -c "$stops" | head -n 1)" True
}
