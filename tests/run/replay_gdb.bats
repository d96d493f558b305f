#!/usr/bin/env bats
# ks-replay --gdb, with the real gdb.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for gdb

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# record NAME SCRIPT: makes NAME.ksb and NAME.out from a run in the directory "job".
record() {
    (cd job && ks-run --pack -o "../$1.ksb" "${@:3}" -- sh -c "$2" >"../$1.out" 2>&1 </dev/null) || true
}

# The job's files are gone before anything is replayed.
recordings() {
    mkdir job job/real
    cp "$SUPPORT/debugged.c" job/real/
    ln -s "$PWD/job/real" job/linked
    echo 'int calls; void plugin(void) { calls++; /* in the plugin */ }' >job/plugin.c
    record built 'cc -g -pthread -Wl,-z,now linked/debugged.c -o debugged && ./debugged first && ./debugged crash; echo "job ends"; exit 1'
    (cd job && cc -g -shared -fPIC plugin.c -o plugin.so)
    record modes 'cat plugin.c linked/debugged.c >/dev/null; for mode in threads children library signal; do ./debugged $mode; done; echo "job ends"'
    record crash './debugged crash; echo "job ends"'
    record hang './debugged hang' --timeout 1s
    rm -r job
}

# pid_of MODE: the pid of the process of modes.ksb that had this argument.
pid_of() {
    query modes.ksb '.[] | select(.type == "exec" and .argv == ["./debugged", "'"$1"'"]) | .pid'
}

# debug OPTION BUNDLE COMMAND...: types the commands to gdb. The host's own debug information is slow to read.
debug() {
    run -0 ks-replay "$1" "$2" -- -nx -iex 'set debug-file-directory /nonexistent' < <(printf '%s\n' "${@:3}")
}

# debug_mode MODE COMMAND...
debug_mode() {
    use_fixture recordings
    debug --gdb="$(pid_of "$1")" modes.ksb "${@:2}"
}

@test "--gdb stops at the crash of a program that the run builds, with its source" {
    use_fixture recordings
    debug --gdb built.ksb continue backtrace
    contains "$output" 'received signal SIGSEGV'
    contains "$output" "crash (nowhere=0x0) at linked/debugged.c:$(grep -n 'the crash' "$SUPPORT/debugged.c" | cut -d: -f1)"
    contains "$output" '/* the crash */'
    contains "$output" 'in main (argc=2'
}

@test "a process that is stepped through its system calls gets the recorded random bytes, time and pid" {
    use_fixture recordings
    debug --gdb crash.ksb 'break crash' continue 'stepi 120' 'break printf' continue continue
    contains "$output" "$(grep '^seed' crash.out)"
}

@test "gdb steps, finishes and calls a function with floating-point values" {
    use_fixture recordings
    debug --gdb crash.ksb 'print half' 'break half' continue 'set var value = 5' finish delete 'print half(9)' next
    contains "$output" 'Value returned is $2 = 2.5'
    contains "$output" '$3 = 4.5'
    contains "$output" 'received signal SIGSEGV'
}

@test "a watchpoint shows the value that was written" {
    use_fixture recordings
    debug --gdb crash.ksb 'break crash' continue 'watch watched' continue
    contains "$output" "New value = $(awk '/^seed/ { print $2 }' crash.out)"
}

@test "each hit of a breakpoint by racing threads is counted once" {
    debug_mode threads 'break visit' 'ignore 1 1000' continue 'info breakpoints'
    contains "$output" 'already hit 100 times'
    contains "$output" 'total 250'
    contains "$output" 'exited normally'
}

@test "gdb lists the threads, and reads their thread-local variables" {
    debug_mode threads 'break visit if number == 3' continue 'print worker_number' 'thread 1' 'print worker_number' backtrace
    contains "$output" '$1 = 3'
    contains "$output" '$2 = 0'
    contains "$output" ' run_threads () at '
}

@test "children that fork and vfork pass the breakpoints" {
    debug_mode children 'break visit' continue
    contains "$output" 'children 0x300 0x400'
    contains "$output" 'visit (number=3)'
}

@test "gdb follows an exec" {
    mkdir job
    cc -g -pthread "$SUPPORT/debugged.c" -o job/debugged
    cp job/debugged job/other
    record exec './debugged exec'
    debug --gdb=./debugged exec.ksb 'break run_threads' continue
    contains "$output" "is executing new program: $WORK/job/other"
    contains "$output" 'Breakpoint 1, run_threads'
}

@test "a library that is loaded by a relative path is the root's" {
    debug_mode library 'break plugin' continue
    contains "$output" '/* in the plugin */'
}

@test "a signal stops in gdb, and is delivered when it continues" {
    debug_mode signal continue continue
    contains "$output" 'received signal SIGUSR1'
    contains "$output" 'signal ends, having handled 10'
}

@test "after detach the replay runs to its end" {
    debug_mode threads 'break visit' continue detach
    contains "$output" 'total 250'
    contains "$output" 'job ends'
}

@test "quitting gdb ends the replay, with gdb's status, and leaves no file" {
    use_fixture recordings
    mkdir scratch
    TMPDIR=$WORK/scratch run -7 ks-replay --gdb crash.ksb -- -nx -ex 'quit 7' </dev/null
    lacks "$output" 'job ends'
    same "$(ls -A scratch)" ''
}

@test "Ctrl-C stops a run that hung, which its timeout no longer ends" {
    use_fixture recordings
    mkfifo keys
    exec 8<>keys
    invocation='exec env --default-signal ks-replay --gdb hang.ksb -- -nx -iex "set style enabled off" -ex "shell sleep 1" -ex continue'
    background sh -c 'exec script -qefc "$1" screen <keys >/dev/null' sh "$invocation"
    eventually grep -qs hanging screen
    printf '\003' >&8
    eventually grep -q 'received signal SIGINT' screen
    printf 'backtrace\nkill\ny\nquit\n' >&8
    wait "$PID"
    contains "$(cat screen)" 'in main (argc=2'
}

@test "of several processes of a program, --gdb PROGRAM takes the one that failed and names the other" {
    use_fixture recordings
    run -0 ks-replay --gdb 'debug*' built.ksb -- -nx -batch
    contains "$output" './debugged crash; --gdb=PID chooses another that matches: '
    contains "$output" 'first ends'
}

@test "a program that the recording lacks is refused before anything runs" {
    use_fixture recordings
    run -2 ks-replay --gdb=missing crash.ksb
    contains "$output" "no program that matches 'missing'"
    contains "$output" 'debugged (pid '
    lacks "$output" seed
}

@test "a replay that never comes to the process is an error" {
    use_fixture recordings
    echo 'not C' >broken.c
    run -2 ks-replay --gdb --with real/debugged.c=broken.c built.ksb </dev/null
    contains "$output" 'ended before it came to that process'
}

@test "a missing gdb is named" {
    use_fixture recordings
    run -2 env PATH="$BUILD/bin" ks-replay --gdb crash.ksb
    contains "$output" '--gdb needs gdb'
}

@test "gdb loads no scripts, follows no link out of the root, and cannot run the program here" {
    mkdir job
    echo 'int main(void) { return 0; }' >job/main.c
    (cd job && cc -g main.c -o main)
    record linked "ln -sf $WORK/private main.c; ./main"
    echo 'private text' >private
    echo 'set auto-load python-scripts on' >.gdbinit
    HOME=$WORK run -0 ks-replay --gdb=main linked.ksb <<<$'show auto-load python-scripts\nlist main\nkill\nrun'
    contains "$output" 'main.c: No such file'
    contains "$output" "Don't know how to run"
    lacks "$output" 'private text'
    contains "$output" 'Python scripts is off'
}

@test "nothing in the sandbox can ask gdb for a file of the host" {
    "$BUILD/tests/unit/gdb_relay"
}

@test "--gdb needs no root" {
    needs_root
    use_fixture recordings
    chmod a+r built.ksb
    run -0 as_nobody ks-replay --gdb built.ksb -- -nx -batch -ex continue
    contains "$output" '/* the crash */'
}
