#!/usr/bin/env bats
# When a tracer is taken in the place of eBPF, and what a traced process cannot do or show.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

TRACERS=(ptrace strace)

# Records a command as nobody, with $backend, into r.ksb.
record_unprivileged() {
    chmod 777 .
    as_nobody ks-run --backend "$backend" -o r.ksb -- "$@" 3>&- || true
}

# Records with every bpf() call of ours, or the ones that WHEN selects, failing with ERRNO.
record_with_bpf_error() {
    strace -qq -o /dev/null -e trace=bpf -e "inject=bpf:error=$1:when=${2:-1+}" ks-record -o r.kse -- true 3>&-
}

# bats test_tags=unsanitized
@test "auto takes ptrace where the kernel has no eBPF or denies it" {
    needs_root
    for error in ENOSYS EPERM EACCES; do
        run -0 record_with_bpf_error $error
        contains "$output" 'recording with ptrace'
    done
}

# bats test_tags=unsanitized
@test "auto takes no tracer when memory runs out" {
    needs_root
    run -125 record_with_bpf_error ENOMEM
    contains "$output" 'Cannot allocate memory'
    lacks "$output" 'recording with'
}

# bats test_tags=unsanitized
@test "auto takes no tracer when the verifier rejects a program" {
    needs_root
    # strace can choose a call only by its number in the run, which depends on what else the host has loaded.
    cc -shared -fPIC -D_GNU_SOURCE -o reject.so -xc - <<'EOF'
#include <dlfcn.h>
#include <errno.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

long syscall(long number, long a, union bpf_attr *b, long c, long d, long e, long f)
{
    if (number == SYS_bpf && (int)a == BPF_PROG_LOAD && b->prog_type == BPF_PROG_TYPE_TRACING && b->insn_cnt > 100) {
        errno = EACCES;
        return -1;
    }
    return ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(number, a, b, c, d, e, f);
}
EOF
    run -125 env LD_PRELOAD="$WORK/reject.so" ks-record -o r.kse -- true
    contains "$output" verifier
    lacks "$output" 'recording with'
}

@test "the paths of a process that is not dumpable are blind spots, and no guesses" {
    needs_root
    mkdir -m 777 out
    for backend in "${TRACERS[@]}"; do
        rm -rf out/d
        : >out/f
        record_unprivileged python3 -S -c 'import ctypes, os; ctypes.CDLL(None).prctl(4, 0); os.unlink("out/f"); os.mkdir("out/d")'
        [ -d out/d ]
        expect_verify 'unknown changes-only out' 'unknown changes-only' 'pass exit 0' 'pass connects-only' r.ksb
        contains "$(cat "$VERDICTS")" 'not dumpable'
        same "$(query r.ksb 'map(select(.type == "unlink" or .type == "mkdir"))')" '[]'
    done
}

@test "a process that is not dumpable and only reads leaves the claims about changes decided" {
    needs_root
    echo x >secret
    for backend in "${TRACERS[@]}"; do
        record_unprivileged python3 -S -c 'import ctypes; ctypes.CDLL(None).prctl(4, 0); print(open("secret").read())'
        expect_verify 'pass writes-only' 'unknown never-reads secret' r.ksb
    done
}

@test "the peers and programs of a process that is not dumpable are blind spots" {
    needs_root
    serve sink
    for backend in "${TRACERS[@]}"; do
        record_unprivileged python3 -S -c "import ctypes, os, socket; ctypes.CDLL(None).prctl(4, 0)
socket.socket().connect(('127.0.0.1', $PORT)); os.execv('/bin/rm', ['rm', '-f', 'none'])"
        # The new program is dumpable again, and our own tracer reads its arguments from there.
        [ "$backend" = strace ] && runs=unknown || runs=fail
        expect_verify 'unknown connects-only' "$runs never-runs 'rm **'" r.ksb
    done
}

@test "gpg, whose agent is not dumpable, is not blamed for changes that it did not make" {
    needs_root
    mkdir -m 700 out
    chown 65534 out
    echo x >plain
    for backend in "${TRACERS[@]}"; do
        rm -f out/sealed out/again
        record_unprivileged sh -c 'export GNUPGHOME=$PWD/out; gpg -q --batch --passphrase x -o out/sealed -c plain; gpgconf --kill gpg-agent'
        expect_verify 'unknown changes-only out' 'pass wrote out/sealed' 'pass exit 0' r.ksb
        record_unprivileged gpg --homedir out -q --batch --passphrase x --s2k-count 65536 -o out/again -c plain # this needs no agent
        expect_verify 'pass changes-only out' r.ksb
    done
}

@test "a program that LeakSanitizer ends under the tracer is not blamed" {
    echo 'int main(void) { return 0; }' | gcc -fsanitize=address -x c -o sanitized -
    env -i ./sanitized
    for backend in "${TRACERS[@]}"; do
        ks-record --backend "$backend" -o r.kse -- env -i sh -c './sanitized && true' || true
        expect_verify 'unknown exit 0' 'unknown exit 1' 'unknown ran sanitized' r.kse
        contains "$(head -n 1 "$VERDICTS")" 'it was being traced'
    done
}

@test "a tracer under the tracer is not blamed, and the failure of another command is its own" {
    for backend in "${TRACERS[@]}"; do
        expect_run 'unknown exit 0' "unknown ran 'strace **'" "fail ran 'ls none'" --backend "$backend" -- sh -c 'ls none; strace -o /dev/null true'
        contains "$(head -n 1 "$VERDICTS")" 'refused ptrace'
    done
}

@test "a set-user-id program that the tracer deprives of its privileges is not blamed" {
    needs_root
    install -m 4755 /usr/bin/test privileged
    install -m 600 /dev/null private
    for backend in "${TRACERS[@]}"; do
        record_unprivileged ./privileged -r private
        expect_verify 'unknown exit 0' r.ksb
        contains "$(cat "$VERDICTS")" set-user-id
    done
}
