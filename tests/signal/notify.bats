#!/usr/bin/env bats
# ks-notify: signals go to Slack, PagerDuty and Prometheus.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# serve_webhooks [STATUS]...: starts tests/support/webhooks.py, which first answers with these statuses, points Slack and
# PagerDuty at it, and makes signals.kse.
serve_webhooks() {
    rm -f port posts
    background python3 "$SUPPORT/webhooks.py" "$@"
    eventually test -s port
    SLACK_WEBHOOK_URL=http://127.0.0.1:$(cat port)/slack
    export SLACK_WEBHOOK_URL PAGERDUTY_ROUTING_KEY=0123456789abcdef0123456789abcdef
    PAGERDUTY=(--pagerduty --pagerduty-url "http://127.0.0.1:$(cat port)/v2/enqueue")
    overloaded '<!channel>&' | ks-signal -o signals.kse
}

@test "PagerDuty gets each signal once, through failures, and then its end" {
    serve_webhooks 500 429
    ks-notify "${PAGERDUTY[@]}" signals.kse signals.kse
    same "$(jq -sc 'map([.status, .body.event_action]), (map(.body.dedup_key) | unique | length)' posts | xargs)" '[[500,trigger],[429,trigger],[202,trigger],[202,resolve]] 1'
    jq -es '.[0].body | .routing_key == env.PAGERDUTY_ROUTING_KEY and (.payload | .source == "one" and .severity == "warning" and (.summary | test("pid 8")))' posts
}

@test "Slack gets a signal and its end a second apart, with names escaped" {
    serve_webhooks
    ks-notify --slack signals.kse
    same "$(jq -s 'length == 2 and .[1].at - .[0].at >= 0.99' posts)" true
    contains "$(jq -r .body.text posts)" '&lt;!channel&gt;&amp; (pid 8'
}

@test "a post that is refused is an error, is not repeated, and does not reveal the webhook's URL" {
    serve_webhooks 404
    run -2 ks-notify --slack signals.kse
    lacks "$output" /slack
    same "$(jq -sc 'map(.status)' posts)" '[404,200]'
}

@test "an endpoint that hangs does not stall the pipe" {
    serve_webhooks 0
    background ks-notify --slack --grace 60s -o passed.kse signals.kse
    eventually ks-cat -o /dev/null passed.kse
    eventually test -s posts
    kill -0 "$PID"
    same "$(ks-cat passed.kse)" "$(ks-cat signals.kse)"
}

@test "promtool accepts the metrics of --textfile" {
    overloaded 'say\ "hi"' 1 | ks-signal -o signals.kse
    ks-notify --textfile host.prom signals.kse
    promtool check metrics <host.prom
}

@test "promtool accepts the example's alert rules" {
    fleet=$ROOT/examples/fleet
    promtool check rules "$fleet/alerts.yml"
}

@test "a real Prometheus scrapes the metrics, fires the alert, and answers the dashboard's queries" {
    fleet=$ROOT/examples/fleet
    overloaded 'say\ "hi"' 1 | ks-signal -o signals.kse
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
