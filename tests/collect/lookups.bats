#!/usr/bin/env bats
# Failed lookups, and the state of the files that a run reads.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# Makes each kind of lookup through the C library, on paths where it fails in different ways and where it succeeds.
make_prober() {
    mkdir sub
    touch plain
    ln -s loop loop
    cat >probe.py <<'END'
import ctypes, os, sys
libc = ctypes.CDLL(None)
room = ctypes.create_string_buffer(4096)
sub = os.open("sub", os.O_RDONLY)
for path in [b"none", b"plain/below", b"loop/x", b"sub/../gone", os.getcwd().encode() + b"/far", b"plain"]:
    libc.stat(path, room)
    libc.lstat(path, room)
    libc.fstatat(sub, path, room, 0)
    libc.statx(-100, path, 0, 0, room)
    libc.access(path, os.X_OK)
    libc.faccessat(sub, path, os.R_OK, 0x200)
    libc.readlink(path, room, 4096)
    libc.readlinkat(sub, path, room, 4096)
    libc.chdir(path)
    if path != b"plain":
        libc.execv(path, None)
END
}

# Prints "CALL PATH ERRNO" for each failed lookup below $WORK in a log of strace -y.
lookups_in_log() {
    python3 - "$1" <<'END'
import os, re, sys
for line in open(sys.argv[1]):
    found = re.match(r'(\w*stat\w*|\w*access\w*|readlink\w*|chdir|execve)\((?:\w+<(.*?)>, )?"(.*?)".* = -1 (\w+)', line)
    if found and found[4] != "EINVAL":
        print(found[1], os.path.normpath(os.path.join(found[2] or os.getcwd(), found[3])), found[4])
END
}

# lookups_in EVIDENCE: the same for a recording. An exec that fails for another reason than absence has an event of its own.
lookups_in() {
    query "$1" '.[] | select(.type | IN("lookup", "unrunnable")) |
        "\(.call // "execve") \(.path) \(.errno)" as $line | range(1 + (.repeats // 0)) | $line'
}

@test "every backend records the failed lookups that strace shows" {
    needs_root
    make_prober
    strace -y -o log python3 -IS probe.py
    lookups_in_log log | grep -F " $WORK/" | sort >expected
    [ "$(wc -l <expected)" -gt 50 ]

    for backend in bpf ptrace strace; do
        ks-record --backend $backend --lookups -o $backend.kse -- python3 -IS probe.py
        lookups_in $backend.kse | grep -F " $WORK/" | sort | diff expected -
    done
    ks-record --import log -o import.kse
    lookups_in import.kse | grep -F " $WORK/" | sort | diff expected -
}

@test "without --lookups, ptrace says that it leaves them out, and still records a missing program" {
    ks-record --backend ptrace -o r.kse -- sh -c '[ -e none ] || ./gone || true'
    same "$(query r.kse '.[] | select(.type == "collector") | [.omits, .lookups]')" '[["lookups"],null]'
    same "$(lookups_in r.kse)" "execve $WORK/gone ENOENT"
}

@test "repeats of a failed lookup are counted in few events" {
    needs_root
    ks-record -o r.kse -- python3 -ISc 'import os
for _ in range(5000): os.access("none", 0)'
    same "$(lookups_in r.kse | grep -c /none)" 5000
    [ "$(query r.kse 'map(select(.type == "lookup")) | length')" -lt 1000 ]
}

@test "a flood of failed lookups is skipped, and costs no claim its verdict" {
    needs_root
    expect_run 'pass writes-only out' --buffer 64K --no-pcap --no-profile -- python3 -ISc 'import os, signal
os.kill(os.getppid(), signal.SIGSTOP)
for n in range(20000): os.access(f"none{n}", 0)
os.kill(os.getppid(), signal.SIGCONT)'
    [ "$(query "$BUNDLE" '.[] | select(.type == "skipped").count')" -gt 0 ]
}

@test "failed lookups change no verdict" {
    needs_root
    touch secret
    expect_run 'pass never-reads secret' 'pass never-runs gone' 'fail ran gone' 'pass writes-only out' -- \
        sh -c '[ -x secret ] || [ -e secret/x ] || ./gone || cd secret || true'
    contains "$(lookups_in "$BUNDLE")" "$WORK/secret EACCES"
}

@test "a script, its interpreter, the loader and a library are inputs, as stat describes them" {
    needs_root
    printf '#!/bin/sh\necho new >made; read -r line <made\n' >script
    chmod +x script
    loader=$(readelf -l /bin/sh | sed -n 's/.*interpreter: \(.*\)]/\1/p')
    libc=$(ldd /bin/sh | awk '/libc\.so/ { print $3 }')

    for backend in bpf ptrace strace; do
        rm -f made
        ks-record --backend $backend -o r.kse -- ./script
        inputs=$(query r.kse '.[] | select(.type == "input") | "\(.path) \(.size) \(.mtime)"')
        for file in script /bin/sh "$loader" "$libc"; do
            contains "$inputs" "$(realpath "$file") $(stat -Lc %s "$file") $(date -ur "$file" +%FT%T.%NZ)"
        done
        lacks "$inputs" "$WORK/made"
    done
}

@test "an input has its digest or its build id, unless it is private or has changed since" {
    needs_root
    for name in public private edited; do echo $name >$name; done
    chmod 600 private
    ks-run -o r.ksb -- sh -c 'cat public private edited; echo more >>edited'
    prints=$(query r.ksb '.[] | select(.type == "fingerprint") | "\(.sha256 // .build_id)  \(.path)"')
    contains "$prints" "$(sha256sum "$WORK/public")"
    contains "$prints" "$(readelf -n /bin/cat | awk '/Build ID/ { print $3 }')  $(realpath /bin/cat)"
    lacks "$prints" private
    lacks "$prints" edited

    ks-redact -o clean.ksb r.ksb
    lacks "$(ks-cat clean.ksb)" "$(sha256sum <public | cut -c1-64)"
}

@test "an input whose file system stops answering does not hang the recorder" {
    needs_root
    mkdir dead
    # The kill fails if the recorder returned only because the server had given up.
    for variant in 'bpf 0' 'bpf 1000' 'ptrace 1000'; do
        run -0 unshare --mount sh -c 'exec 7<>/dev/fuse
            mount -i -t fuse -o fd=7,rootmode=40000,user_id=0,group_id=0 none dead
            timeout 20 python3 "$0" "$2" &
            exec 7<&-
            ks-run -o r.ksb --backend "$1" --stall 0.5s -- cat dead/file
            kill $!' "$SUPPORT/silent_fuse.py" "${variant% *}" "${variant#* }"
        same "$(query r.ksb 'map(select(.type == "input" and (.path | endswith("dead/file")))) | length')" 1
        contains "$(ks-cat -t snapshot r.ksb)" snapshot
    done
}
