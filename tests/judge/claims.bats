#!/usr/bin/env bats
# The claims language, and the claims about files, commands and output.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "a mistyped claim gets its file, its line and a suggestion" {
    printf 'exit 0\n\n# comment\nidenticl a b\n' >bad.claims
    run -2 ks-verify --claims bad.claims /dev/null
    same "$output" "ks-verify: bad.claims:4: unknown claim 'identicl'; did you mean 'identical'?"
}

@test "each kind of mistake in a claim gets a message of its own" {
    while IFS='|' read -r claim message; do
        run -2 ks-verify --claim "$claim" /dev/null
        contains "$output" "$message"
    done <<'EOF'
identical a|DST is missing
wrote $OUT|$OUT is not set
says 'open|quote ' is not closed
says (|bad regular expression
ran make test|quotes around the whole command
max-time soon|not a time
exit 300|not an exit status
untouched *.{c,h}|braces
untouched !a|only exclusions
never-says “error”|typographic quote
connects-only 10.0.0:80|not an address
if-says x wrot y|did you mean 'wrote'
EOF
}

@test "a claims file without claims is refused before the command runs" {
    echo '# nothing' >empty.claims
    run -2 ks-run --claims empty.claims -- touch ran
    [ ! -e ran ]
}

@test "a claims file reads the same with a BOM, CRLF, tabs, capitals or UTF-16" {
    needs_root
    ks-run -o r.ksb -- sh -c 'echo hi >"my file"; echo done'
    printf 'exit 0\nwrote "$NAME file"  # why\nif-says ^done$ \\\n  ran '"'sh -c *'"'\n' >plain
    ks-verify -D NAME=my --claims plain r.ksb >expected
    { printf '\xef\xbb\xbf'; sed 's/$/\r/' plain; } >windows
    sed 's/^exit /EXIT\t/; s/^wrote/  Wrote/' plain | head -c -1 >shouted
    iconv -f utf-8 -t utf-16 windows >wide
    for form in windows shouted wide; do
        diff expected <(ks-verify -D NAME=my --claims $form r.ksb)
    done
}

@test "identical looks at the source as it was before the run" {
    needs_root
    echo original >src
    expect_run 'fail identical src dst' -- sh -c 'echo changed! >src; cp src dst'
    expect_run 'pass identical src moved' -- mv src moved
}

@test "identical fails for a symbolic link to the source" {
    needs_root
    echo original >moved
    expect_run 'fail identical moved link' -- ln -s moved link
}

@test "identical fails when neither file exists" {
    needs_root
    expect_run 'fail identical absent also-absent' -- true
}

@test "a claim can name a file through a symbolic link to its directory" {
    needs_root
    echo original >moved
    mkdir real
    ln -s real alias
    expect_run 'pass identical moved alias/x' 'pass wrote alias/x' 'pass writes-only alias/**' 'fail untouched real' -- cp moved alias/x
}

# Makes the files old, keep/a and keep/b. out/b is a hard link of keep/b.
make_out_and_keep() {
    mkdir out keep
    echo old | tee old keep/a >keep/b
    ln keep/b out/b
}

@test "wrote follows a file when it or its directory is renamed" {
    needs_root
    make_out_and_keep
    expect_run 'pass wrote out/final' 'fail wrote out/tmp' -- sh -c 'echo x >out/tmp; mv out/tmp out/final'
    expect_run 'pass wrote out/d2/f' -- sh -c 'mkdir out/d; echo x >out/d/f; mv out/d out/d2'
}

@test "wrote fails for a file that was only moved, or was removed again" {
    needs_root
    make_out_and_keep
    expect_run 'fail wrote out/old' -- mv old out/old
    expect_run 'fail wrote out/gone' -- sh -c 'echo x >out/gone; rm out/gone'
}

@test "a write through a new or an old hard link changes the file under its other name" {
    needs_root
    make_out_and_keep
    expect_run 'fail untouched keep/a' 'fail writes-only out' -- sh -c 'ln keep/a out/a; echo x >>out/a; rm out/a'
    expect_run 'fail untouched keep/b' -- sh -c 'echo x >>out/b'
}

@test "truncating a file is a write, and opening it for writing is not" {
    needs_root
    make_out_and_keep
    echo x >out/final
    expect_run 'pass wrote out/final' -- truncate -s 0 out/final
    expect_run 'fail wrote out/final' 'pass untouched out/final' -- sh -c 'exec 4<>out/final'
}

@test "a removal through a symbolic link counts where the file is" {
    needs_root
    make_out_and_keep
    expect_run 'fail writes-only out' 'fail untouched keep' -- sh -c 'ln -s ../keep out/door; rm out/door/a; rm out/door'
}

@test "wrote follows an O_TMPFILE file to the name that it is given" {
    needs_root
    make_out_and_keep
    expect_run 'pass wrote out/named' -- python3 -c 'import os
fd = os.open("out", os.O_TMPFILE | os.O_WRONLY); os.write(fd, b"x"); os.link(f"/proc/self/fd/{fd}", "out/named", src_dir_fd=fd)'
}

@test "untouched fails for a change that is put back" {
    needs_root
    mkdir -p a/conf
    echo x >a/conf/f
    expect_run 'fail untouched a/conf/f' -- sh -c 'cp a/conf/f saved; echo y >a/conf/f; cp saved a/conf/f'
    expect_run 'fail untouched a/conf/f' -- sh -c 'chmod 600 a/conf/f; chmod 644 a/conf/f'
    expect_run 'fail untouched a/conf/*' 'pass changes-only' -- sh -c 'mv a b; mv b a'
    expect_run 'fail untouched a/conf/*' -- sh -c ': >a/conf/new; rm a/conf/new'
}

@test "untouched is UNKNOWN for a mistyped directory, and passes for an absent or excluded file" {
    needs_root
    mkdir -p a/conf
    echo x >a/conf/f
    expect_run 'unknown untouched a/cnof/**' 'pass untouched a/conf/absent' 'pass untouched a/** !a/log' -- touch a/log
}

@test "untouched passes when the change is denied" {
    needs_root
    mkdir -p a/conf
    echo x >a/conf/f
    expect_run 'pass untouched a/conf/f' --user nobody -- sh -c 'echo y >a/conf/f; rm -f a/conf/f; true'
}

@test "a temporary file breaks writes-only, and not changes-only" {
    needs_root
    expect_run 'fail writes-only out' 'pass changes-only out' -- sh -c 'mkdir t out; echo >t/x; mv t/x t/y; rm -r t; echo >out/z'
}

@test "writes-only allows the parents of its paths, /dev/null, pipes and standard error" {
    needs_root
    expect_run 'pass writes-only a/b/**' -- sh -c 'mkdir -p a/b; echo >a/b/c; echo >/dev/null; echo | cat; echo >/dev/stderr'
}

@test "a removal breaks changes-only" {
    needs_root
    echo x >old
    expect_run 'fail changes-only out' -- rm old
}

@test "a write to an inherited descriptor breaks writes-only" {
    needs_root
    expect_run 'fail writes-only out' -- sh -c 'echo >&4' 4>inherited
}

@test "a shared writable mapping is a possible write" {
    needs_root
    echo abcdefgh >f
    program='import mmap, os; m = mmap.mmap(os.open("f", os.O_RDWR), 0)'
    expect_run 'unknown untouched f' 'unknown wrote f' 'unknown writes-only' 'pass untouched other' -- python3 -c "$program"
    expect_run 'fail untouched f' 'pass wrote f' 'fail writes-only' -- python3 -c "$program; m[0] = 33"
}

make_secret_with_links() {
    mkdir secrets
    echo x >secrets/key
    chmod 600 secrets/key
    ln -s secrets/key soft
    ln secrets/key hard
}

@test "never-reads fails for a read by any name" {
    needs_root
    make_secret_with_links
    for command in 'cat soft' 'cat hard' 'cd secrets; cat ../secrets/./key' 'mv secrets s; cat s/key; mv s secrets'; do
        expect_run 'fail never-reads secrets/key' -- sh -c "$command"
    done
}

@test "never-reads fails for a read that is denied" {
    needs_root
    make_secret_with_links
    expect_run 'fail never-reads secrets/**' --user nobody -- sh -c 'cat soft; true'
}

@test "never-reads fails for a file that is the standard input" {
    needs_root
    make_secret_with_links
    expect_run 'fail never-reads secrets/**' -- true <secrets/key
}

@test "never-reads passes for a missing file, a listing and an append" {
    needs_root
    make_secret_with_links
    expect_run 'pass never-reads secrets/**' -- sh -c 'cat secrets/absent; ls -l secrets; echo >>secrets/key'
}

@test "durable needs the write, the fsync, the rename and the fsync of the directory, in that order" {
    needs_root
    steps='import os, sys
fd = os.open("tmp", os.O_WRONLY | os.O_CREAT)
for step in sys.argv[1]:
    {"w": lambda: os.write(fd, b"x"), "s": lambda: os.fsync(fd), "r": lambda: os.rename("tmp", "f"), "d": lambda: os.fsync(os.open(".", 0))}[step]()'
    expect_run 'pass durable f' -- python3 -c "$steps" wwsrd
    for wrong in wrd wsr wsdr wrsd wswrd wsrdw; do
        expect_run 'fail durable f' -- python3 -c "$steps" $wrong
    done
}

@test "durable fails for a file that the run did not write" {
    needs_root
    echo x >f
    expect_run 'fail durable f' -- true
}

@test "durable accepts O_SYNC in the place of fsync" {
    needs_root
    expect_run 'pass durable g' -- sh -c 'echo x | dd of=g oflag=sync status=none; sync .'
}

@test "ran and never-runs match a script by its name or its interpreter, with its arguments, status and time" {
    needs_root
    printf '#!/usr/bin/env sh\nexit $1\n' >check.sh
    chmod +x check.sh
    expect_run "pass ran './check.sh 0'" "pass ran 'sh ./check.sh *'" "fail ran 'check.sh 1'" "fail ran 'check.sh *' after x" \
        "fail never-runs 'check.sh **'" "unknown never-runs check.sh" "unknown ran 'check.sh 0' after scr/**" -- sh -c './check.sh 1; ./check.sh 0; echo >x'
}

@test "a false argv[0] neither proves ran nor hides from never-runs" {
    needs_root
    expect_run "unknown ran 'make test'" "fail never-runs 'true **'" -- bash -c 'exec -a make /bin/true test'
}

@test "says, never-says and if-says match whole lines of both streams, without their colours" {
    needs_root
    expect_run "pass says '^all \\d+ passed$'" 'pass says ^green$' 'fail never-says warn' 'pass never-says error' 'fail says missing' \
        'fail if-says passed wrote report' 'pass if-says deployed wrote report' 'pass if-says passed exit 0' 'pass max-time 1m' 'fail max-time 50ms' -- \
        sh -c 'printf "all 1"; sleep 0.1; printf "2 passed\n\033[32mgreen\033[0m\r\n"; printf warn >&2'
    contains "$(jq -r 'select(.claim | contains("deployed")).reason' "$VERDICTS")" 'never matches'
}

@test "work handed to a daemon makes the claims that it could break UNKNOWN" {
    needs_root
    background python3 -c 'import socket, time; s = socket.socket(socket.AF_UNIX); s.bind("d.sock"); s.listen(); open("ready", "w"); time.sleep(60)'
    eventually test -e ready
    expect_run 'unknown untouched x' 'unknown never-runs rm' 'pass exit 0' 'fail connects-only' 'pass connects-only unix:d.sock' -- \
        python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("d.sock")'
}

@test "a unix socket that the run serves itself is no daemon" {
    needs_root
    expect_run 'pass untouched x' 'pass connects-only' -- \
        python3 -c 'import socket; s = socket.socket(socket.AF_UNIX); s.bind("own"); s.listen(); socket.socket(socket.AF_UNIX).connect("own")'
}
