#!/usr/bin/env bats
# ks-watch, ks-signal's rules and database, and ks-notify.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

signals() {
    ks-signal --format json "$@" | jq -r '"\(.host) \(.name) \(.state)"' | xargs
}

# Prints the number of waits of 2^FIRST microseconds or more in a histogram of libbpf-tools, and in ours.
long_waits() {
    awk -v least=$((1 << $2)) '$2 == "->" && $1 >= least { sum += $5 } END { printf "%d ", sum }' theirs
    query watch.kse "map(select(.type == \"latency\" and .of == \"$1\") | .counts | split(\" \")[$2:][] | tonumber) | add"
}

agree() {
    echo "theirs $1, ours $2"
    [ "$1" -ge 100 ]
    [ $(($2 * 100 / $1)) -ge 85 ]
    [ $(($2 * 100 / $1)) -le 115 ]
}

beside() { # TOOL COMMAND...: both tracers see all of the command, and little else
    background sh -c "exec unshare -m sh -c 'mount -n -t tracefs none /sys/kernel/tracing; exec stdbuf -oL $1' >theirs"
    oracle=$PID
    eventually grep -q Tracing theirs
    mkfifo ready
    background sh -c 'exec ks-watch -o watch.kse --ready-fd 5 5>ready'
    read -r <ready
    "${@:2}"
    sleep 1.3
    kill -TERM "$PID"
    kill -INT "$oracle"
    wait "$PID" "$oracle" || true
}

# bats test_tags=quiet
@test "run-queue latencies agree with runqlat" {
    needs_quiet_host
    beside runqlat stress-ng -q --cpu $((4 * $(nproc))) --timeout 3
    for first in 10 13; do
        # shellcheck disable=SC2046 # two numbers
        agree $(long_waits runqueue $first)
    done
}

# bats test_tags=quiet
@test "disk latencies agree with biolatency" {
    needs_quiet_host
    dd if=/dev/zero of=large bs=1M count=64 oflag=direct status=none
    sync large
    beside biolatency fio --name=load --filename=large --rw=randread --bs=256k --direct=1 --thread --numjobs=8 --time_based --runtime=1
    for first in 0 7; do
        # shellcheck disable=SC2046 # two numbers
        agree $(long_waits block $first)
    done
}

# bats test_tags=quiet
@test "processes too short for top count as their parent's, in its unit, container and pod" {
    needs_quiet_host
    container=$(printf '%064x' 48879)
    pod=$(own_cgroup)/kubepods-pod0a1b2c3d_0000_4000_8000_00000000beef.slice
    mkdir -p "$pod/cri-containerd-$container.scope"
    mkfifo ready
    background sh -c 'exec ks-watch -o watch.kse --ready-fd 5 5>ready'
    read -r <ready
    /usr/bin/time -f '%U %S' -o used sh -c "echo \$\$ >$pod/cri-containerd-$container.scope/cgroup.procs; echo \$\$ >pid
        for i in \$(seq 300); do $WORKLOADS/spin 3; done; sleep 1.5"
    kill -TERM "$PID"
    wait "$PID"
    family="[.[] | select(.type == \"identity\" and .ppid == $(cat pid)).pid] + [$(cat pid)]"
    agree "$(awk '{ print int(1000 * ($1 + $2)) }' used)" "$(query watch.kse "($family) as \$pids | map(select(.type == \"load\" and (.pid | IN(\$pids[]))).cpu) | add / 1e6 | floor")"
    same "$(query watch.kse "map(select(.type == \"identity\" and .pid == $(cat pid)))[-1] | [.unit, .container, .pod]")" \
        "[\"cri-containerd-$container.scope\",\"${container:0:12}\",\"0a1b2c3d-0000-4000-8000-00000000beef\"]"
}

# bats test_tags=quiet
@test "without privileges it says so, and still finds who saturates the CPUs" {
    needs_quiet_host
    cp "$BUILD/bin/ks-watch" "$SUPPORT/watch_until.sh" .
    background stress-ng -q --cpu $((4 * $(nproc)))
    PATH=$WORK:$PATH setpriv --reuid 65534 --regid 65534 --clear-groups ./watch_until.sh 'grep -q cpu_saturation signals.json' 2>said |
        ks-signal --format json >signals.json
    contains "$(cat said)" '/proc alone'
    same "$(jq -r 'select(.name == "cpu_saturation").pid' signals.json)" "$PID"
}

@test "the history is bounded, outlasts kill -9, and reads as one recording" {
    background ks-watch --interval 50ms --keep 2s --dir history -o /dev/null
    eventually sh -c 'ls history | grep -q zst'
    first=$(find history -name '*.zst' | sort | head -n 1)
    eventually test ! -e "$first"
    kill -KILL "$PID"
    wait "$PID" || true
    ks-watch --interval 50ms --keep 1h --duration 200ms --dir history >/dev/null
    [ "$(find history -type f | wc -l)" -le 16 ]
    same "$(find history -type f ! -name 'watch-*.kse.zst')" ''
    [ "$(ks-cat -t pulse history/* | wc -l)" -ge 20 ]
}

@test "clock steps, gaps, reused pids and a cache that levels off raise nothing" {
    same "$(overloaded | signals)" 'one cpu_saturation raised one cpu_saturation cleared'
    same "$(telemetry 'one 0 2 9 8 1 9 hog' 'one 3600 2 9 8 1 9 hog' 'one 60 2 9 8 1 9 hog' | signals)" ''
    growing() { for i in $(seq 40); do eval "echo \"one $((5 * i)) 20 0 8 $1 $2 app\""; done | "$BUILD/tests/bench/telemetry" | signals; }
    same "$(growing 1 '$((10 * i))')" 'one memory_leak raised'
    same "$(growing '$i' '$((10 * i))')" ''
    same "$(growing 1 '$((i < 12 ? 10 * i : 120))')" ''
}

@test "hosts keep their own baselines, and signals that coincide are grouped" {
    overloaded >one.kse
    telemetry 'two 0 48 2 7 1 9 calm' 'two 12 8 9 8 1 9 hog' 'two 14 400 0 7 1 9 calm' 'two 114 8 9 8 1 9 hog' >two.kse
    same "$(ks-signal --format json one.kse two.kse | jq -sc 'map(select(.state == "raised")) | .[0].id as $first | map([.host, .baseline, .group == $first])')" \
        '[["one",50,true],["two",100,true],["two",11,false]]'
}

@test "a thresholds file, however it was saved" {
    printf '\xef\xbb\xbf# ours\r\nCPU_saturation\tthreshold 500' >thresholds
    same "$(overloaded | signals --thresholds thresholds)" ''
    printf 'oom_kill off\ncpu_saturaton hold 1s\n' >thresholds
    run -2 ks-signal --thresholds thresholds /dev/null
    contains "$output" "thresholds:2: there is no signal 'cpu_saturaton'; did you mean 'cpu_saturation'"
}

@test "the database is read while it is written, and is intact after kill -9" {
    mkfifo stream
    background ks-signal --db signals.db -o /dev/null stream
    exec 5>stream
    overloaded "x'); DROP TABLE signals; --" 400 >&5
    eventually sh -c '[ "$(sqlite3 signals.db "SELECT count(cleared) FROM signals")" = 1 ] && sqlite3 signals.db "SELECT * FROM baselines" | grep -q cpu_saturation'
    kill -KILL "$PID"
    wait "$PID" || true
    exec 5>&-
    same "$(sqlite3 signals.db 'PRAGMA integrity_check; PRAGMA journal_mode; PRAGMA user_version; SELECT culprit, pid FROM signals' | tr '\n' ' ')" "ok wal 1 x'); DROP TABLE signals; --|8 "
    same "$(sqlite3 signals.db "SELECT max(most) FROM history WHERE metric = 'cpu_waiting_tasks'")" 9.0
    telemetry 'one 90000 4 0 7 1 9 calm' | ks-signal --db signals.db --keep 1h -o /dev/null
    same "$(sqlite3 signals.db 'SELECT count(*) FROM signals; SELECT count(DISTINCT minute) FROM history' | xargs)" '0 1'
}

@test "a locked database holds nothing up and loses nothing; a full or foreign one is an error" {
    telemetry 'one 0 4 0 7 1 9 calm' | ks-signal --db signals.db -o /dev/null
    background python3 -c 'import sqlite3, time; held = sqlite3.connect("signals.db"); held.execute("BEGIN EXCLUSIVE"); open("locked", "w"); time.sleep(600)'
    holder=$PID
    eventually test -e locked
    overloaded >in.kse
    background ks-signal --db signals.db --format json -o out.json in.kse
    eventually grep -q cleared out.json
    kill "$holder"
    wait "$PID"
    same "$(sqlite3 signals.db 'SELECT count(cleared) FROM signals')" 1
    run -2 bash -c 'ulimit -f 8; ks-signal --db full.db --format text in.kse'
    contains "$output" 'cleared cpu_saturation'
    sqlite3 other.db 'CREATE TABLE theirs (x)'
    run -2 ks-signal --db other.db --format text in.kse
    same "$(sqlite3 other.db .tables)" theirs
}

hooks() {
    rm -f port posts
    background python3 "$SUPPORT/webhooks.py" "$@"
    eventually test -s port
    SLACK_WEBHOOK_URL=http://127.0.0.1:$(cat port)/slack
    export SLACK_WEBHOOK_URL PAGERDUTY_ROUTING_KEY=0123456789abcdef0123456789abcdef
    PAGERDUTY=(--pagerduty --pagerduty-url "http://127.0.0.1:$(cat port)/v2/enqueue")
    overloaded '<!channel>&' | ks-signal -o signals.kse
}

@test "Slack and PagerDuty get each signal once, through failures, and its end" {
    hooks 500 429
    ks-notify "${PAGERDUTY[@]}" signals.kse signals.kse
    same "$(jq -sc 'map([.status, .body.event_action]), (map(.body.dedup_key) | unique | length)' posts | xargs)" '[[500,trigger],[429,trigger],[202,trigger],[202,resolve]] 1'
    jq -es '.[0].body | .routing_key == env.PAGERDUTY_ROUTING_KEY and (.payload | .source == "one" and .severity == "warning" and (.summary | test("pid 8")))' posts
    hooks
    ks-notify --slack signals.kse
    same "$(jq -s 'length == 2 and .[1].at - .[0].at >= 0.99' posts)" true
    contains "$(jq -r .body.text posts)" '&lt;!channel&gt;&amp; (pid 8'
    hooks 404
    run -2 ks-notify --slack signals.kse
    lacks "$output" /slack
    same "$(jq -sc 'map(.status)' posts)" '[404,200]'
}

@test "an endpoint that hangs does not stall the pipe" {
    hooks 0
    background ks-notify --slack --grace 60s -o passed.kse signals.kse
    eventually ks-cat -o /dev/null passed.kse
    eventually test -s posts
    kill -0 "$PID"
    same "$(ks-cat passed.kse)" "$(ks-cat signals.kse)"
}

@test "a real Prometheus scrapes the metrics, fires the alert, and answers the dashboard's queries" {
    fleet=$ROOT/examples/fleet
    overloaded 'say\ "hi"' 1 | ks-signal -o signals.kse
    ks-notify --textfile host.prom signals.kse
    promtool check metrics <host.prom
    promtool check rules "$fleet/alerts.yml"
    read -r ours theirs < <(python3 -c 'import socket; print(*[s.getsockname()[1] for s in [socket.create_server(("127.0.0.1", 0)) for _ in "ab"]])')
    mkfifo stream
    background ks-notify --listen "$ours" stream
    exec 5>stream
    cat signals.kse >&5
    printf 'global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [%s]\nscrape_configs: [{job_name: ks, static_configs: [{targets: ["127.0.0.1:%s"]}]}]\n' "$fleet/alerts.yml" "$ours" >prometheus.yml
    background prometheus --config.file prometheus.yml --storage.tsdb.path data --web.listen-address "127.0.0.1:$theirs" --log.level error
    answers() { promtool query instant "http://127.0.0.1:$theirs" "$1" 2>/dev/null | grep -qF "$2"; }
    eventually answers 'ALERTS{alertname="KernelSightSignal",alertstate="firing"}' 'culprit="say\\ \"hi\""'
    for expression in $(jq -r '.panels[].targets[].expr' "$fleet/dashboard.json"); do answers "$expression" 'host="one"'; done
    contains "$(ss -Hltn "sport = $ours")" "127.0.0.1:$ours"
    exec 5>&-
}

@test "ks-report plots a host with its signals" {
    overloaded '<b>hog' | ks-signal -o host.ksb
    contains "$(ks-report host.ksb)" 'cpu_saturation by <b>hog'
    page=$(ks-report --format html host.ksb)
    same "$(grep -o '<rect' <<<"$page" | wc -l) $(grep -o '<polygon' <<<"$page" | wc -l)" '8 8'
    lacks "$page" '<b>hog'
}
