#!/usr/bin/env bats
# The ptrace and strace backends in mount namespaces. What happened is taken from the files themselves, or from eBPF's events.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq
# shellcheck disable=SC2030,SC2031 # each test sets SANDBOX for itself

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# Newer releases of mount(8) use calls that strace does not follow, unless they are told otherwise.
export LIBMOUNT_FORCE_MOUNT2=always

SCRIPT='cat /mnt/data >copy; mkdir d; cd d; echo a >a; mv ../d ../e; mv a b; ln b c; chmod 600 c; rm b; cd ..
echo scratch >/mnt/scratch; ln -s /mnt/in/old /mnt/pointer; echo more >>/mnt/pointer; truncate -s 2 /mnt/pointer
mkdir /mnt/p; ln -s /mnt/in /mnt/p/l; cd /mnt/p; mv /mnt/p /mnt/q; rm l/doomed
cat /proc/self/status /dev/stdin >/dev/null </mnt/in/old; exec 5>/mnt/in/again; echo x >/dev/fd/5; ! echo no 2>/dev/null >/mnt/data'

make_project() {
    needs_root
    rm -rf project
    mkdir -m 777 project
    echo original | tee project/old project/doomed >data
    chmod 666 project/*
}

# Sets SANDBOX to a command that runs $SCRIPT in the project, which it has as /mnt/in. The arguments make its root.
set_sandbox() {
    SANDBOX=(sh -c 'exec "$@" 9<data' - bwrap "$@" --dev /dev --proc /proc --tmpfs /mnt --bind "$WORK/project" /mnt/in --symlink in /mnt/link
        --ro-bind-data 9 /mnt/data --unshare-all --chdir /mnt/link sh -ec "$SCRIPT")
}

# What was done to files, without what differs between any two runs.
file_events() {
    query "$1" '.[] | select(.type | IN("open", "read", "write", "rename", "link", "unlink", "mkdir", "symlink", "chmod", "truncate", "exec", "blind"))
        | select((.inherited | not) and .affects != ["memory"] and (.path // "/" | test("^(/|private:)"))) | [.type, .path, .to, .errno, .mounted_as, .reason]' |
        sed -E 's|/proc/[0-9]+|/proc/PID|g; s|bindfile......|bindfile|' | sort -u
}

compare_backends() {
    for backend in bpf ptrace strace; do
        make_project
        ks-record --backend $backend -o r.kse -- "${SANDBOX[@]}" 3>&- | cat
        file_events r.kse >"$BATS_TEST_TMPDIR/$backend"
    done
    diff "$BATS_TEST_TMPDIR/bpf" "$BATS_TEST_TMPDIR/ptrace"
    diff "$BATS_TEST_TMPDIR/bpf" "$BATS_TEST_TMPDIR/strace"
    same "$(cat project/again project/e/c | xargs)" 'x a'
    grep -q '"write","private:/mnt/scratch"' "$BATS_TEST_TMPDIR/strace"
}

@test "all backends give the same events for a sandbox that shows the host's root" {
    set_sandbox --ro-bind / /
    compare_backends
}

@test "all backends give the same events for a sandbox with a root of its own" {
    set_sandbox --ro-bind /usr /usr --ro-bind /etc /etc --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64
    compare_backends
}

@test "all backends give the same events for a sandbox within a sandbox" {
    set_sandbox --dev-bind / / --tmpfs /mnt --bind "$WORK" /mnt/outer -- bwrap --ro-bind / /
    SANDBOX=("${SANDBOX[@]/#"$WORK/project"//mnt/outer/project}")
    compare_backends
}

@test "an ordinary user gets verdicts on a sandbox" {
    chmod 777 .
    set_sandbox --ro-bind / /
    for option in --backend=ptrace --lean --backend=strace; do
        make_project
        as_nobody ks-record $option -o r.kse -- "${SANDBOX[@]}" 3>&- 2>&1 | cat
        [ ! -e project/doomed ]
        expect_verify 'pass exit 0' 'pass changes-only project/**' 'pass untouched data' 'pass wrote project/copy project/e/c' \
            'fail untouched project/doomed' 'fail untouched project/old' 'fail never-reads project/old' 'pass never-reads project/doomed' r.kse
    done
}

@test "under strace, a write to a private mount is not one to the directory under it" {
    make_project
    ks-record --backend strace -o r.kse -- bwrap --bind / / --tmpfs "$WORK/project" sh -c 'echo x >project/old'
    same "$(cat project/old)" original
    expect_verify 'pass untouched project/**' 'fail wrote project/old' r.kse
}

@test "under strace, a script on a private mount does not hide its interpreter" {
    make_project
    ks-record --backend strace -o r.kse -- bwrap --bind / / --tmpfs /mnt sh -c 'echo "#!/bin/rm project/old" >/mnt/s; chmod +x /mnt/s; /mnt/s'
    [ ! -e project/old ]
    expect_verify "unknown never-runs 'rm **'" 'fail untouched project/old' r.kse
}

# expect_change VERDICT SCRIPT [VERDICT]: the script, in a new mount namespace, must change project/old by an indirect way.
# The first verdict is that of strace. The second is that of ptrace, if that does not see the change.
# The file is opened first, since the claim would be UNKNOWN in any case for a file that is not known to exist.
expect_change() {
    for backend in "strace $1" "ptrace ${3:-fail}"; do
        make_project
        rm -rf a b c e
        mkdir -p alias
        ks-record --backend "${backend% *}" -o r.kse -- unshare -m sh -ec ": <project/old; $2" 3>&-
        [ "$(cat project/old 2>&1)" != original ]
        expect_verify "${backend#* } untouched project/old" r.kse
    done
}

@test "under strace, a file is followed through binds, unmounts and a chroot" {
    expect_change fail ': >alias/f; mount -n --bind project/old alias/f; echo x >alias/f'
    expect_change fail 'mount -n -t tmpfs none project; umount -n project; echo x >project/old'
    expect_change fail 'mount -n -t tmpfs none project; mount -n --bind . alias; echo x >alias/project/old'
    expect_change fail 'mount -n --bind project alias; exec 5>>alias/old; umount -nl alias; echo x >&5'
    expect_change fail 'exec 5>>project/old; mount -n -t tmpfs none project; echo x >/proc/self/fd/5'
    expect_change fail 'cd project; mount -n -t tmpfs none "$PWD"; rm old'
    expect_change fail 'mount -n --rbind / alias; chroot alias rm "$PWD/project/old"'
}

@test "under strace, a mount ends when another namespace removes its mount point" {
    make_project
    mkdir project/d
    mkfifo mounted removed
    ks-record --backend strace -o r.kse -- sh -ec 'unshare -m sh -ec "mount -n -t tmpfs none project/d; : >mounted; : <removed; echo x >project/d/f" &
        : <mounted; rmdir project/d; mkdir project/d; : >removed; wait' 3>&-
    [ -s project/d/f ]
    expect_verify 'pass wrote project/d/f' r.kse
}

@test "under strace, a path from a directory that is covered or unmounted is a blind spot" {
    expect_change unknown 'cd project; mount -n -t tmpfs none "$PWD"; echo x >old'
    expect_change unknown 'mount -n --bind . "$PWD"; mount -nc -t tmpfs none "$PWD/project"; rm project/old'
    expect_change unknown 'mount -n --bind project alias; cd alias; umount -nl "$PWD"; echo x >old' unknown
}

@test "under eBPF too, a path from a covered directory does not go through the mounts that cover it" {
    make_project
    ks-record --backend bpf -o r.kse -- unshare -m sh -ec ': <project/old; mount -n --bind . "$PWD"; mount -nc -t tmpfs none "$PWD/project"; rm project/old'
    [ ! -e project/old ]
    expect_verify 'fail untouched project/old' r.kse
}

@test "under strace, a file that is reached through another namespace is a blind spot" {
    expect_change unknown 'unshare -m sh -c "mount -n -t tmpfs none project; echo x >/proc/$$/root$PWD/project/old"; :'
    cat >send.py <<'END'
import os, socket
ours, theirs = socket.socketpair()
if os.fork() == 0:
    os.set_inheritable(theirs.fileno(), True)
    os.execlp('bwrap', 'bwrap', '--bind', '/', '/', '--bind', 'project', os.path.abspath('alias'), 'python3', '-Bc',
              f'import os, socket; s = socket.socket(fileno={theirs.fileno()}); socket.send_fds(s, [b"x"], [os.open("alias/old", os.O_WRONLY)]); s.recv(1)')
os.write(socket.recv_fds(ours, 1, 1)[1][0], b'x')
ours.send(b'x')
os.wait()
END
    expect_change unknown 'python3 -B send.py'
}

@test "under strace, a change to mounts that is not modelled is a blind spot" {
    expect_change unknown 'mkdir a; mount -n --bind project a; mount -n --move a alias; echo x >alias/old'
    expect_change unknown 'mkdir b; mount -n --bind b b; mount -n --make-shared b; unshare -m --propagation unchanged mount -n --bind project b; echo x >b/old'
    expect_change unknown 'mkdir -p c/d; mount -n --bind project c/d; mv c e; echo x >e/d/old'
}

@test "under strace, a mount that may propagate to the recorder is a blind spot" {
    make_project
    mkdir alias
    unshare -m sh -c 'mount -n --make-rshared / && exec ks-record --backend strace -o r.kse -- "$@"' - \
        sh -ec ': <project/old; unshare -m --propagation unchanged mount -n --bind project alias; echo x >alias/old'
    same "$(cat project/old)" x
    expect_verify 'unknown untouched project/old' r.kse
}

@test "under strace, a sandbox is followed on a host whose mounts are shared" {
    make_project
    set_sandbox --ro-bind / /
    SANDBOX=("${SANDBOX[@]/--unshare-all/--unshare-pid}")
    unshare -m sh -c 'mount -n --make-rshared / && exec ks-record --backend strace -o r.kse -- "$@"' - "${SANDBOX[@]}" 3>&-
    expect_verify 'pass exit 0' 'pass changes-only project/**' 'fail untouched project/doomed' r.kse
}
