#!/usr/bin/env bats
# ks-diff: the likely causes, the output, what is normalized, and races.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# record NAME [OPTION]... -- COMMAND: records into $WORK/NAME.ksb, whatever the command's status. ptrace starts soonest.
record() {
    ks-run -o "$WORK/$1.ksb" --backend ptrace --lookups --no-profile --no-pcap "${@:2}" >/dev/null 2>&1 || true
}

# record_with ONE OTHER COMMAND...: records a.ksb while the file "value" holds ONE, and b.ksb while it holds OTHER.
record_with() {
    echo "$1" >value
    record a -- "${@:3}"
    echo "$2" >value
    record b -- "${@:3}"
}

# listed CATEGORIES [OPTION]...: prints the differences between a.ksb and b.ksb whose category matches the pattern.
listed() {
    ks-diff --format json "${@:2}" "$WORK/a.ksb" "$WORK/b.ksb" |
        jq -r --arg categories "$1" 'select(.category | test($categories)) | "\(.category) \(.name): \(.before) -> \(.after)"'
}

causes() {
    listed '^(input|library|lookup|variable)$'
}

digest() {
    echo "$1" | sha256sum | cut -c1-12
}

@test "a changed input is named, and counts only with --inputs" {
    echo level=1 >app.conf
    record a -- grep -q level app.conf
    echo level=2 >app.conf
    record b -- grep -q level app.conf

    same "$(causes)" "input app.conf: 8 bytes, sha256 $(digest level=1) -> 8 bytes, sha256 $(digest level=2)"
    run -0 ks-diff a.ksb b.ksb
    same "${lines[-1]}" 'The runs took the same steps, but 1 input changed.'
    run -1 ks-diff --inputs a.ksb b.ksb
    run -0 ks-diff --inputs --ignore app.conf a.ksb b.ksb
}

@test "two checkouts with the same contents have no changed input" {
    for name in a b; do
        mkdir $name
        echo same >$name/app.conf
        (cd $name && record $name -- sh -c 'cat app.conf; pwd')
    done
    run -0 ks-diff --inputs a.ksb b.ksb
    same "${lines[-1]}" 'The runs behaved the same.'
}

@test "without a digest, a new time or a copy with the old time only may be a change" {
    umask 077
    echo one | tee touched copied >grown
    record a -- grep -q x touched copied grown
    echo two >other
    touch -r copied other
    cp -p other copied
    touch touched
    record b -- grep -q x touched copied grown
    same "$(causes | sed 's/:.*(/ (/')" $'input touched (may have changed)\ninput copied (may have changed)'
    run -3 ks-diff --inputs a.ksb b.ksb

    echo longer >grown
    record b -- grep -q x touched copied grown
    contains "$(causes | head -n 1)" 'input grown: 4 bytes'
}

@test "inputs that were not recorded are not called the same" {
    record a -- true
    ks-cat -t "$(query a.ksb 'map(.type) - ["input"] | unique | join(",")')" -o b.ksb a.ksb
    run -0 ks-diff a.ksb b.ksb
    contains "${lines[-1]}" 'but not all inputs could be compared'
    run -3 ks-diff --inputs a.ksb b.ksb
}

@test "a library that changed, or that is found elsewhere, is named" {
    mkdir near far
    echo 'int v(void) { return 0; }' | cc -shared -xc -o far/libv.so -
    echo 'int v(void); int main(void) { return v(); }' | cc -xc -o app - -Lfar -lv
    export LD_LIBRARY_PATH=$WORK/near:$WORK/far
    record a -- ./app

    echo 'int v(void) { return 1; }' | cc -shared -xc -o near/libv.so -
    record b -- ./app
    same "$(causes)" 'library libv.so: found at far/libv.so -> found at near/libv.so'

    mv near/libv.so far
    record b -- ./app
    same "$(causes | cut -d: -f1)" 'library far/libv.so'
}

@test "a file that is missing in one run is named, even if it was only asked about" {
    touch settings flag
    record a -- sh -c 'if [ -e flag ]; then echo fast; fi; cat settings'
    rm settings flag
    record b -- sh -c 'if [ -e flag ]; then echo fast; fi; cat settings'
    same "$(causes)" $'lookup settings: found -> missing (ENOENT)\nlookup flag: found, or not looked for -> missing (ENOENT)'
}

@test "variables are compared, without those of the session or the values of secrets" {
    MODE=fast API_TOKEN=first-secret SSH_TTY=1 record a --env -- true
    MODE=slow API_TOKEN=other-secret SSH_TTY=2 EXTRA=1 record b --env -- true
    same "$(causes)" 'variable API_TOKEN: a hidden value -> another
variable EXTRA: not set -> "1"
variable MODE: "fast" -> "slow"'

    record b -- true
    contains "$(causes)" 'variable (not compared)'
}

@test "the output's first real difference is shown, past times, pids, temporary names and order" {
    script='date; date +%s.%N; echo "pid $$"; t=$(mktemp -p .); echo "in $t"; rm "$t"; sleep 0.02; cat lines'
    printf '%s\n' 'done in 0.011s' one two 'total 7' end >lines
    record a -- sh -c "$script"
    printf '%s\n' 'done in 0.018s' two one 'total 8' end >lines
    record b -- sh -c "$script"
    same "$(listed output | cut -d: -f2-)" ' line 8: total 7 -> line 8: total 8'
    run -0 ks-diff a.ksb b.ksb
    contains "${lines[-1]}" 'the output differs'
    run -1 ks-diff --inputs --ignore lines a.ksb b.ksb
}

@test "a name that both runs give to a temporary file counts, in commands and in the output" {
    script='for t in add mul; do read -r bad <value; [ $t = $bad ] || echo ok >$t.out; : >>$t.out; grep -q ok $t.out || echo "FAIL $t.out"; done; rm *.out'
    record_with add mul sh -c "$script"
    same "$(listed command)" 'command grep -q ok <temporary>: exit 0 with mul.out, exit 1 with add.out -> exit 0 with add.out, exit 1 with mul.out'
    same "$(listed output | cut -d: -f2-)" ' line 1: FAIL add.out -> line 1: FAIL mul.out'

    # Names that only one run has may have been made up for it.
    record_with job_first job_other sh -c 'read -r name <value; : >$name; ls $name; rm $name'
    same "$(listed 'command|output')" ''
}

# ccache names a file cpp.tmp.XXXXXX.i, and gcc derives an argument that ends in .c from that.
@test "the random part of a name from mkstemp is known even if it reads as a word" {
    script='import os; n = "cpp.tmp." + open("value").read().strip(); os.open(n + ".i", os.O_RDWR | os.O_CREAT | os.O_EXCL)
os.spawnlp(os.P_WAIT, "true", "true", n + ".c"); os.unlink(n + ".i")'
    record_with NyXKrq banana /usr/bin/python3 -ISc "$script"
    run -0 ks-diff a.ksb b.ksb

    # A replay draws the same names again, but its threads may take other jobs.
    script='mkdir -m 700 tmpbanana tmporange; read -r name <value; echo "job 1 in $name"; rmdir tmpbanana tmporange'
    record_with tmpbanana tmporange sh -c "$script"
    same "$(listed output)" ''
}

@test "a file that differs only in the run's own times, pid and temporary names is no difference" {
    script='t=$(mktemp -p .); { date -Ins; date -R; echo "pid $$ used $t"; } >"log.$$"; rm -f "$t" "conf$$"'
    record a -- sh -c "$script"
    record b -- sh -c "$script"
    run -0 ks-diff a.ksb b.ksb
    contains "$output" '(only in times, pids or temporary names): log.<pid>'
}

@test "data that looks like a time, a pid or a random name is still a difference" {
    while IFS='|' read -r -u 4 one other; do
        echo "$one" >data
        record a -- cp data out
        echo "$other" >data
        record b -- cp data out
        rm out
        run -1 ks-diff a.ksb b.ksb
    done 4<<END
due 2001-02-03 04:05:06|due 2001-02-03 04:05:07
$(date +%F)T$(date -d '-5 min' +%T)|$(date +%F)T$(date -d '-6 min' +%T)
$(date -u +%F)|$(date -ud yesterday +%F)
delay: 0.001s|delay: 0.002s
took 500.5 s|took 600.5 s
pid 4194305|pid 4194306
key 9f86d081884c7d65|key 60303ae22b998861
END
}

@test "a file written under another name is a difference, even through a temporary one or in /tmp" {
    echo text >data
    script='read -r name <name; exec 3>"$name.tmp"; python3 -ISc "import os; n = open(\"name\").read().strip(); os.rename(n + \".tmp\", n)"'
    echo monday >name
    record a -- sh -c "$script"
    echo friday >name
    record b -- sh -c "$script"
    same "$(listed change | cut -d: -f1)" $'change friday\nchange monday'

    record a -- cp data template_first
    record b -- cp data template_second
    same "$(listed change | cut -d: -f1)" $'change template_first\nchange template_second'
}

@test "how often a command ran is a difference, unless it only printed its version" {
    for count in 1 2; do
        echo $count >count
        record $count -- sh -c 'for _ in $(seq "$(cat count)"); do ls --version; ls -d .; done'
    done
    mv 1.ksb a.ksb
    mv 2.ksb b.ksb
    same "$(listed command | grep ls)" 'command ls -d .: exit 0 -> exit 0 (2 times)'
}

@test "a run inside a directory that is named like a tool's cache is still compared" {
    mkdir pytest-of-me
    cd pytest-of-me
    for name in a b; do
        echo $name >data
        record $name -- cp data out
    done
    run -1 ks-diff ../a.ksb ../b.ksb
}

# differ SCRIPT ONE OTHER: the script, which gets one value and then the other as $v, must be seen to act differently.
differ() {
    local name value=$2
    for name in a b; do
        rm -rf project
        mkdir project
        (cd project && v=$value record $name -- sh -c "$1")
        value=$3
    done
    echo "$2 or $3"
    run -1 ks-diff a.ksb b.ksb
}

@test "a duration or an address is data, except in a log or a report" {
    differ 'sleep 0.03; echo "a { transition-duration: $v; }" >site.css' 0.01s 0.02s
    differ 'echo "base $v" >layout' 0x500000000000 0x700000000000
    differ 'sleep 0.03; /bin/true --time "$v"' 0.01 0.02

    v=0.01 record a -- sh -c 'sleep 0.03; echo "took ${v}s" | tee build.log >TEST-app.xml'
    v=0.02 record b -- sh -c 'sleep 0.03; echo "took ${v}s" | tee build.log >TEST-app.xml'
    run -0 ks-diff a.ksb b.ksb
}

@test "a duration is noise in the notations of a slower machine too, unless it is longer than the run" {
    v='in 0.00s' record a -- sh -c 'echo "Finished $v"'
    for form in 'in 0m 00s' 'in 0m0.01s' 'in 00:00 min' 'in 0.00s (0:00:00)'; do
        v=$form record b -- sh -c 'echo "Finished $v"'
        run -0 ks-diff --inputs a.ksb b.ksb
    done
    v='in 90m 28s' record b -- sh -c 'echo "Finished $v"'
    run -1 ks-diff --inputs a.ksb b.ksb
}

@test "whether a shell says that a crash dumped core is no difference" {
    v='Aborted (core dumped) ./app' record a -- sh -c 'echo "$v"'
    v='Aborted ./app' record b -- sh -c 'echo "$v"'
    run -0 ks-diff --inputs a.ksb b.ksb
}

@test "the run's time in another notation is a difference" {
    differ 'python3 -ISc "import os, time; print(time.strftime(os.environ[\"v\"], time.gmtime()))" >out' %F %Y/%m/%d
    differ 'python3 -ISc "import os, time; print(int(time.time() * int(os.environ[\"v\"])))" >out' 1 1000
}

@test "a word, a version or a digest is data, even if a scratch file was named after it" {
    script='mkdir "$v"; echo "built $v" >out; rmdir "$v"'
    differ "$script" release staging
    differ "$script" pkg-1.2.3 pkg-1.2.4
    differ ': >"$v.part"; echo "$v" >sum; rm "$v.part"' "$(echo a | sha1sum | cut -c1-40)" "$(echo b | sha1sum | cut -c1-40)"
    differ 'echo paid >"order-$v.tmp"; python3 -ISc "import os; n = os.listdir()[0]; os.rename(n, n[:-3] + \"txt\")"' 100234 100777
}

@test "the books of ccache and autom4te are set aside" {
    script='mkdir -p .ccache/a/1 .cache/ccache/f autom4te.cache; tee .ccache/a/1/entryR .cache/ccache/f/stats autom4te.cache/requests <data'
    for run in a b; do
        rm -rf .ccache .cache autom4te.cache
        echo $run >data
        record $run -- sh -c "$script"
    done
    run -0 ks-diff a.ksb b.ksb
    contains "$output" '(the bookkeeping of tools): .cache/ccache/f/stats and 2 more'
}

@test "a path or a command that only resembles the bookkeeping of a tool is compared" {
    for path in go/telemetry/client.go __pycache__/notes __pycache__2/a.pyc pytest-of-doom/main.c .ninja_rules \
        backup/incremental/db/s-2024-01 hsperfdata_notes.txt .npm/_npx/1/index.js .ccache/ccache.conf autom4te.cache/output.0; do
        differ "mkdir -p $(dirname $path); echo \$v >$path" "$path" other
    done
    differ 'sh -c "exit $v; /bin/ps -o etime= -p $$"; true' 0 1
}

@test "the descriptors that the JVM gives its spawn helper are no difference, but what that starts is" {
    cp "$(type -P env)" jspawnhelper
    for run in 'a 14:15:17 true' 'b 19:20:22 true' 'c 19:20:22 pwd'; do
        read -r name fds program <<<"$run"
        FDS=$fds PROGRAM=$program record "$name" -- sh -c './jspawnhelper -u "$FDS" "$PROGRAM"; true'
    done
    run -0 ks-diff a.ksb b.ksb
    run -1 ks-diff a.ksb c.ksb
}

@test "the pids that are given to kill are no difference, wherever kill is" {
    script='for _ in 1 2 3 4 5 6; do sleep 60 & pids="$pids $!"; done; sleep 0.2; "$0" -s KILL $pids; wait'
    record a -- sh -c "$script" "$(type -P kill)"
    record b -- sh -c "$script" "$(type -P kill)"
    run -0 ks-diff a.ksb b.ksb
}

@test "a build id or a kept time does not show that a file is the same" {
    mkdir project
    echo 'char text[] = "first"; int main(void) { return 0; }' | cc -Wl,--build-id -xc -o app -
    (cd project && record a -- ../app)
    sed -i s/first/other/ app
    (cd project && record b -- ../app)
    run -3 ks-diff --inputs a.ksb b.ksb

    umask 077
    for name in a b; do
        mkdir $name
        echo $name >$name/conf
        touch -d 1985-10-26 $name/conf
        (cd $name && record $name -- grep -q . conf)
    done
    run -3 ks-diff --inputs a.ksb b.ksb
}

@test "a variable that holds a password in a URL is not shown" {
    DATABASE_URL=postgres://app:first@db MYSQL_PWD=first record a --env -- true
    DATABASE_URL=postgres://app@db MYSQL_PWD=other record b --env -- true
    contains "$(causes)" 'variable DATABASE_URL'
    lacks "$(causes)" first
}

# races_in RECIPE_OF_READER RECIPE_OF_WRITER: runs the two side by side under make, and prints the races. Each can wait
# for the other with `wait_for NAME` and `tell NAME`, which use FIFOs.
races_in() {
    local tools='tell() { echo >$$1; }; wait_for() { read -r _ <$$1; }'
    rm -f first second
    mkfifo first second
    printf 'all: reader writer\nreader:\n\t%s; %s\nwriter:\n\t%s; %s\n' "$tools" "$1" "$tools" "$2" >Makefile
    record a -- make -j2
    cp a.ksb b.ksb
    listed race | sed 's/ -> .*//'
}

@test "a missing dependency is pointed out with both commands" {
    echo new >source
    same "$(races_in 'cat gen.h; tell first' 'wait_for first; cp source gen.h')" \
        'race gen.h: `cat gen.h` looked for gen.h before `cp source gen.h` made it'
    same "$(races_in 'cat gen.h; tell first' 'wait_for first; cp source gen.h')" \
        'race gen.h: `cat gen.h` read gen.h before `cp source gen.h` rewrote it'
    contains "$(races_in 'wait_for first; cat gen.h; tell second' '{ echo a; tell first; wait_for second; echo b; } >gen.h')" \
        '`cat gen.h` read gen.h while'
    contains "$(races_in '/usr/bin/test -e new.h; tell first' 'wait_for first; cp source new.h')" 'looked for new.h before'
    contains "$(races_in 'cp source obj/x; tell first' 'wait_for first; mkdir obj')" 'looked for obj before `mkdir obj`'
    run -0 ks-diff a.ksb b.ksb
    contains "${lines[-1]}" 'raced for 1 file'
}

@test "a race is found when the reader is older than the writer's job" {
    echo new >source
    mkfifo first second
    printf 'all: reader writer\nreader:\n\tcat gen.h; echo >first; read -r _ <second\n' >Makefile
    printf 'gate:\n\tread -r _ <first\nwriter: gate\n\tcp source gen.h; echo >second\n' >>Makefile
    record a -- make -j2
    cp a.ksb b.ksb
    contains "$(listed race)" 'looked for gen.h before `cp source gen.h` made it'
}

@test "logs, locks, caches and waiting for a file are no races" {
    echo new | tee source >journal
    same "$(races_in 'cat journal; tell first' 'wait_for first; echo line >>journal')" ''
    same "$(races_in 'cat held; tell first' 'wait_for first; cp source held; rm held')" ''
    same "$(races_in 'cat cache; tell first; wait_for second; cp source cache' 'wait_for first; cp source cache; tell second')" ''
    same "$(races_in 'cat port; tell first; wait_for second; cat port' 'wait_for first; cp source port; tell second')" ''
    same "$(races_in 'grep x ready; grep x ready; tell first' 'wait_for first; cp source ready')" ''
    same "$(races_in true 'cat made || cp source made')" ''
    contains "$(ks-cat -t exec a.ksb)" 'cp source made'
}

@test "the loader's own probes are no cause, and without lookups the way to get them is named" {
    mkdir one two
    LD_LIBRARY_PATH=one record a -- sh -c 'test -e flag || echo plain'
    touch flag
    LD_LIBRARY_PATH=two record b -- sh -c 'test -e flag || echo plain'
    same "$(causes | cut -d: -f1)" 'lookup flag'

    ks-run -o b.ksb --backend ptrace -- sh -c 'test -e flag || echo plain'
    run -0 ks-diff a.ksb b.ksb
    contains "$output" 'record with --lookups'
}
