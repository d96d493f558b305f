#!/usr/bin/env bats
# ks-notify's metrics server, on loopback, and its textfile.

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

ACTIVE='kernelsight_signal_active{host="one",name="cpu_saturation",severity="warning",culprit="hog"} 1'

# Starts ks-notify with a raised signal, and keeps its input open on descriptor 5. It sets $PORT, $URL and $SERVER.
start_server() { # [OPTION]...
    PORT=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    URL=http://127.0.0.1:$PORT
    overloaded hog 1 | ks-signal -o signals.kse
    ks-notify --textfile expected signals.kse

    mkfifo stream
    background ks-notify --listen "$PORT" "$@" stream
    SERVER=$PID
    exec 5>stream
    cat signals.kse >&5
    eventually serves_expected
}

fetch() {
    curl --silent --max-time 20 "$@"
}

serves_expected() {
    fetch "$URL/metrics" | cmp -s - expected
}

status_of() {
    fetch --output /dev/null --write-out '%{http_code}' "$@"
}

# Connects and sends half a request. The descriptor is in $STALLED.
stall() {
    exec {STALLED}<>"/dev/tcp/127.0.0.1/$PORT"
    printf 'GET /metrics HTTP/1.1\r\nHost: localhost\r\n' >&"$STALLED"
}

@test "GET /metrics gives what the textfile has, with or without a query" {
    start_server
    fetch --dump-header headers --output body "$URL/metrics?name=value"
    cmp body expected
    contains "$(cat body)" "$ACTIVE"
    same "$(tr -d '\r' <headers | grep . | sort)" "Connection: close
Content-Length: $(wc -c <expected)
Content-Type: text/plain; version=0.0.4
HTTP/1.1 200 OK"
}

@test "an unknown path is not found, and the answer says where the metrics are" {
    start_server
    for path in / /metric /metrics/ /metricsx; do
        same "$(status_of "$URL$path")" 404
    done
    same "$(fetch "$URL/")" 'The metrics are at /metrics.'
}

@test "HEAD and POST are not found" {
    start_server
    same "$(status_of --head "$URL/metrics")" 404
    same "$(status_of --data x "$URL/metrics")" 404
}

@test "concurrent clients each get the whole answer" {
    start_server
    fetch --fail --parallel --parallel-immediate --output 'body#1' "$URL/metrics?[1-12]"
    for i in $(seq 12); do
        cmp "body$i" expected
    done
}

@test "a stalled client holds up nobody, and is answered when it goes on" {
    start_server
    stall
    serves_expected

    printf '\r\n' >&"$STALLED"
    contains "$(timeout 20 cat <&"$STALLED")" "$ACTIVE"
}

@test "too many stalled clients lose the oldest connection, and lock nobody out" {
    start_server
    exec {oldest}<>"/dev/tcp/127.0.0.1/$PORT"
    for _ in $(seq 40); do
        stall
    done
    serves_expected
    timeout 20 cat <&"$oldest"
}

@test "a stalled client does not delay the exit" {
    start_server
    stall
    serves_expected

    exec 5>&-
    eventually has_ended "$SERVER"
    wait "$SERVER"
}

@test "a client that does not speak HTTP leaves the server running" {
    start_server
    stall
    printf 'nonsense\0\377\r\n\r\n' >&"$STALLED"
    exec {STALLED}>&-
    serves_expected
}

@test "a port that is in use is an error" {
    start_server
    run -2 ks-notify --listen "$PORT" signals.kse
    contains "$output" "cannot listen on 127.0.0.1:$PORT: Address already in use"
    serves_expected
}

@test "an address without a port is an error" {
    run -2 ks-notify --listen 127.0.0.1 /dev/null
    contains "$output" "--listen takes PORT or IP:PORT, not '127.0.0.1'"
}

@test "the textfile is rewritten while the input is open, for any user to read" {
    start_server --textfile live
    eventually cmp -s live expected
    same "$(stat -c %a live)" 644
}
