#!/usr/bin/env bats
# Everyday programs get the right verdicts, and their opens and bytes are strace's.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# agrees_with_strace RESET COMMAND...: runs COMMAND under strace and under two backends, and compares their opens and bytes.
# The shell command RESET runs before each, and at the end.
agrees_with_strace() {
    local logs=$BATS_TEST_TMPDIR
    sh -c "$1"
    strace -ff -y -s0 -o "$logs/log" "${@:2}" >/dev/null
    for backend in bpf ptrace; do
        sh -c "$1"
        ks-record --backend $backend --format json -o "$logs/events.json" -- "${@:2}" >/dev/null
        python3 "$SUPPORT/against_strace.py" "$WORK" "$logs/events.json" "$logs"/log.*
    done
    sh -c "$1"
}

@test "cp: the recorded opens and bytes agree with strace" {
    needs_root
    make_tree src
    agrees_with_strace 'rm -rf dst' cp -a src dst
}

@test "cp -a makes an identical copy, and cp -n then writes nothing" {
    needs_root
    make_tree src
    expect_run 'pass identical src dst' 'pass same-metadata src dst' 'pass wrote dst/zero' 'pass untouched src' 'pass writes-only dst' \
        'fail durable dst/**' -- cp -a src dst
    expect_run 'pass identical src/a.txt dst/a.txt' 'fail wrote dst/a.txt' -- cp -n src/a.txt dst/a.txt
}

@test "cp -r loses the metadata" {
    needs_root
    make_tree src
    expect_run 'pass identical src plain' 'fail same-metadata src plain' -- cp -r src plain
}

@test "cp -L turns links into files, so the copy is not identical" {
    needs_root
    make_tree src
    expect_run 'fail identical src followed' -- cp -rL src followed
}

@test "tar: the recorded opens and bytes agree with strace" {
    needs_root
    make_tree src
    agrees_with_strace 'rm -rf out a.tar; mkdir out' sh -c 'tar cf a.tar src && tar xf a.tar -C out'
}

@test "tar packs and unpacks a tree unchanged, unless a file is excluded" {
    needs_root
    make_tree src
    mkdir out
    expect_run 'pass wrote a.tar' 'pass untouched src/**' 'pass writes-only a.tar' 'fail never-reads src/.dot' -- tar cf a.tar src
    expect_run 'pass identical src out/src' 'pass same-metadata src out/src' 'pass writes-only out/**' 'pass never-reads src/**' -- tar xf a.tar -C out
    rm -r out/src
    expect_run 'fail contains src out/src' 'pass contains out out' -- tar xf a.tar -C out --exclude .dot
}

@test "tar --remove-files touches its source" {
    needs_root
    make_tree src
    expect_run 'fail untouched src/**' -- tar cf b.tar --remove-files src
}

@test "rsync: the recorded opens and bytes agree with strace" {
    needs_root
    make_tree src
    agrees_with_strace 'rm -rf dst' rsync -a src/ dst
}

@test "rsync gets the right verdicts on a first copy and on each later one" {
    needs_root
    make_tree src
    expect_run 'pass identical src dst' 'pass same-metadata src dst' 'pass wrote dst/sub/b.bin' 'pass untouched src' 'pass writes-only dst/**' \
        'pass connects-only' -- rsync -a src/ dst
    echo extra >dst/extra
    expect_run 'fail identical src dst' 'pass contains src dst' 'pass identical src dst !dst/extra' 'fail wrote dst/a.txt' -- rsync -a src/ dst
    flip_byte src/a.txt 10
    expect_run 'fail contains src dst' -- rsync -a --size-only src/ dst
    expect_run 'fail untouched src' 'pass identical src dst' -- rsync -ac --delete --remove-source-files src/ dst
}

make_origin() {
    make_tree origin
    rmdir origin/empty
    git -C origin init -q
    git -C origin add .
    git -C origin commit -qm first
}

@test "git clone: the recorded opens and bytes agree with strace" {
    needs_root
    make_origin
    agrees_with_strace 'rm -rf clone' git clone -q "file://$WORK/origin" clone
}

@test "git clone makes an identical tree, from a path and from a URL" {
    needs_root
    make_origin
    for source in origin "file://$WORK/origin"; do
        rm -rf clone
        expect_run 'pass identical origin clone !**/.git/**' 'pass wrote clone/.git/config' 'pass untouched origin/**' 'pass writes-only clone/**' \
            "pass ran 'git clone **'" "pass never-runs 'git push **'" -- git clone -q "$source" clone
    done
}

@test "git clone --no-checkout does not contain the tree" {
    needs_root
    make_origin
    expect_run 'fail contains origin bare !**/.git/**' 'fail writes-only clone/**' -- git clone -q --no-checkout origin bare
}

@test "sed -i: the recorded opens and bytes agree with strace" {
    needs_root
    agrees_with_strace 'seq 50000 >file; echo other >other' sed -i s/1/one/ file
}

@test "sed -i changes only its file, and writes a temporary one too" {
    needs_root
    seq 50000 >file
    echo other >other
    expect_run 'pass wrote file' 'fail untouched file' 'pass untouched other' 'pass changes-only file' 'fail writes-only file' -- sed -i s/1/one/ file
}

@test "sed -i.bak also leaves a backup" {
    needs_root
    seq 50000 >file
    expect_run 'fail changes-only file' -- sed -i.bak s/2/two/ file
}

@test "sed without -i writes nothing" {
    needs_root
    seq 50000 >file
    expect_run 'fail wrote file' 'pass untouched file' 'pass writes-only' -- sed -n 1p file
}

make_c_project() {
    mkdir src
    for name in a b c d; do echo "int $name(void) { return 0; }" >src/$name.c; done
    echo 'int a(void); int main(void) { return a(); }' >src/main.c
    printf 'out/app: $(patsubst src/%%.c,out/%%.o,$(wildcard src/*.c))\n\t$(CC) -o $@ $^\nout/%%.o: src/%%.c\n\t$(CC) -c -o $@ $<\ntest: out/app\n\tout/app\n' >Makefile
}

@test "a parallel make: the recorded opens and bytes agree with strace" {
    needs_root
    make_c_project
    agrees_with_strace 'rm -rf out; mkdir out' make -j4 test
}

@test "make test counts as run only if it really ran, passed, and came after the last edit" {
    needs_root
    make_c_project
    mkdir out
    expect_run 'pass wrote out/app' 'pass changes-only out/**' 'fail writes-only out/**' 'pass untouched src/** Makefile' \
        "pass ran 'app' after src/**" "pass ran 'make -j4 test'" 'pass connects-only' -- make -j4 test
    expect_run "fail ran 'make test'" "fail ran app" -- make test -n
    expect_run "fail ran 'make test' after src/**" "pass ran 'make test'" -- sh -c 'make test; echo >>src/a.c'
    expect_run "fail ran 'make test'" 'pass exit 0' -- sh -c 'make test; sed -i s/0/1/ src/a.c; make test; true'
}

@test "a SQLite query opens read-write, and writes nothing" {
    needs_root
    python3 -c 'import sqlite3; d = sqlite3.connect("db"); d.execute("create table t(x)"); d.commit()'
    expect_run 'pass untouched db' 'fail wrote db' -- python3 -c 'import sqlite3; sqlite3.connect("db").execute("select * from t").fetchall()'
    expect_run 'pass durable db' 'pass changes-only db' -- python3 -c 'import sqlite3; d = sqlite3.connect("db"); d.execute("insert into t values(1)"); d.commit()'
}
