#!/usr/bin/env bats
# Packets, flows and the claims about them.
# shellcheck disable=SC2016 # single quotes keep variables for the recorded shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# python_client CODE: prints a Python program that runs CODE with `address` set to the server and `data` to the file src.
python_client() {
    printf 'import socket, time\naddress = ("%s", %s)\ndata = open("src", "rb").read()\n%s\n' 127.0.0.1 "$PORT" "$1"
}

# Like expect_run, first with flows that are made from system calls and then with captured packets.
expect_traffic() {
    expect_run --backend ptrace --lean "$@"
    expect_run "$@"
}

# bats test_tags=native
@test "tshark, on the interface, agrees with our flows; another process's traffic never appears" {
    needs_root
    make_text src 3000000
    cat >scene.sh <<EOF
ip link set lo up
python3 $SUPPORT/server.py http & server=\$!
dumpcap -q -B 64 -i lo -w theirs.pcapng 2>log & capture=\$!
until [ -s port ] && grep -q File: log; do sleep 0.05; done
(until [ -e stop ]; do curl -s -o /dev/null --local-port 20000-29999 127.0.0.1:\$(cat port)/port; sleep 0.05; done) & other=\$!
ks-pcap -o ours.kse -- curl -s -T src -o /dev/null --local-port 30001 127.0.0.1:\$(cat port)/up
: >stop; wait \$other
curl -s -o /dev/null --local-port 20000-29999 -H 'X-Mark: the-last-request' 127.0.0.1:\$(cat port)/port
until grep -qa the-last-request theirs.pcapng; do sleep 0.05; done
kill \$server \$capture; wait
EOF
    unshare -n sh scene.sh 3>&-
    bytes() { tshark -r "$1" -Y "$2 && !tcp.analysis.retransmission && !tcp.analysis.out_of_order" -T fields -e tcp.len 2>/dev/null | awk '{ n += $1 } END { print n }'; }
    flow="[[\"127.0.0.1:30001\",$(bytes theirs.pcapng tcp.srcport==30001),$(bytes theirs.pcapng tcp.dstport==30001)]]"
    same "$(query ours.kse 'map(select(.type == "flow") | [.local, .sent, .received])')" "$flow"
    [ "$(bytes theirs.pcapng 'tcp.srcport < 30000')" -gt 0 ]
    ks-pcap -o ours.pcapng ours.kse
    same "$(bytes ours.pcapng tcp.srcport==30001)" "$(bytes theirs.pcapng tcp.srcport==30001)"
    same "$(tshark -r ours.pcapng -T fields -e frame.comment 2>/dev/null | sort -u)" "pid $(query ours.kse '.[] | select(.type == "run").pid') curl"
    ks-pcap --filter 'port 30001' -o imported.kse theirs.pcapng
    same "$(query imported.kse 'map(select(.type == "flow") | [.local, .sent, .received])')" "$flow"
}

@test "flows over IPv6 and UDP are recorded, and loopback traffic within the tree counts once" {
    needs_root
    ks-pcap -o r.kse -- python3 -c 'import socket
s = socket.create_server(("::1", 0), family=socket.AF_INET6); c = socket.create_connection(s.getsockname()[:2]); a, _ = s.accept()
c.sendall(b"x" * 500); a.recv(999); a.sendall(b"y" * 7); c.recv(9)
u = socket.socket(type=socket.SOCK_DGRAM); u.bind(("127.0.0.1", 0)); socket.socket(type=socket.SOCK_DGRAM).sendto(b"z" * 33, u.getsockname())'
    same "$(query r.kse 'map(select(.type == "flow") | [.protocol, .address[:5], .sent, .received, .retransmissions])')" \
        '[["tcp","[::1]",500,7,null],["udp","127.0",33,0,null]]'
    same "$(query r.kse 'map(select(.type == "packet").bytes) | add')" 540
}

@test "what the kernel sends after the command has exited is still seen" {
    needs_root
    make_text src 2000000
    serve slow
    expect_traffic "pass sent src to 127.0.0.1:$PORT" -- python3 -c "$(python_client 'socket.create_connection(address).sendall(data)')"
}

# Writes a capture of two UDP packets for each link type, and the capture "malformed".
make_captures() {
    python3 - <<'EOF'
import struct
ip = bytes.fromhex("45000021 00000000 4011 0000 c0000201 c0000202 1234 5678 000d 0000") + b"hello"
links = {"ether": (1, bytes(12) + b"\x81\0\0\1\x08\0"), "sll": (113, bytes(14) + b"\x08\0"), "sll2": (276, b"\x08\0" + bytes(18)), "raw": (101, b""), "wifi": (105, b"")}
def save(name, link, frames):
    open(name, "wb").write(struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, link) + b"".join(struct.pack("<IIII", 1700000000, 5, len(f), len(f)) + f for f in frames))
for name, (link, header) in links.items():
    save(name, link, [header + ip + bytes(3)] * 2)
save("malformed", 101, [ip, ip[:12], b"\x41" + ip[1:]])
EOF
}

# bats test_tags=lengthy
@test "captures of each supported link type are imported" {
    make_captures
    for link in ether sll sll2 raw; do
        same "$(ks-pcap --format json $link | jq -c 'select(.type == "flow") | [.time, .address, .sent]')" '["2023-11-14T22:13:20.000005000Z","192.0.2.2:22136",10]'
    done
}

# bats test_tags=lengthy
@test "a capture of an unsupported link type is refused" {
    make_captures
    run -2 ks-pcap wifi
    contains "$output" 'not supported'
}

# bats test_tags=lengthy
@test "a capture that is cut short gives its whole packets, and is reported" {
    make_captures
    head -c -5 raw >short
    run -3 ks-pcap --format text short
    contains "$output" 'sent 5 '
    contains "$output" truncated
}

# bats test_tags=lengthy
@test "malformed packets are counted" {
    make_captures
    contains "$(ks-pcap --format text malformed)" '2 packets were malformed'
}

# bats test_tags=lengthy
@test "a filter that does not compile is refused" {
    make_captures
    run -2 ks-pcap --filter 'prot 80' raw
}

# bats test_tags=lengthy
@test "--filter selects packets, with and without --interface" {
    needs_root
    send='import socket; [socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", p)) for p in (7001, 7002)]'
    for options in '' '--interface lo'; do
        unshare -n sh -c "ip link set lo up; ks-pcap $options --filter 'udp port 7002' -o r.kse -- python3 -c '$send'"
        same "$(query r.kse 'map(select(.type == "flow").address)')" '["127.0.0.1:7002"]'
    done
}

# bats test_tags=lengthy
@test "attaching by pid captures both an open connection and a new one" {
    needs_root
    serve sink
    echo data >src
    mkfifo ready
    background python3 -c "$(python_client 'import os; c = socket.create_connection(address); open("up", "w")
while not os.path.exists("go"): time.sleep(0.05)
c.send(data); c.close(); socket.create_connection(address).send(data * 2)')"
    eventually test -e up
    background sh -c "exec ks-pcap -o p.kse --ready-fd 5 -p $PID 5>ready"
    read -r <ready
    : >go
    wait "$PID"
    same "$(query p.kse 'map(select(.type == "flow").sent)')" '[5,10]'
}

# Makes the file src, and starts a server that takes uploads at $url.
prepare_http_upload() {
    needs_root
    make_text src 1000000
    serve http
    url=http://127.0.0.1:$PORT/up
}

# bats test_tags=native
@test "an upload over HTTP decides the claims about the network, and its payload is not kept" {
    prepare_http_upload
    expect_traffic "pass sent src to 127.0.0.1:$PORT" 'fail no-plaintext src' 'pass connects-only loopback' 'pass connects-only 127.0.0.0/8' \
        "fail connects-only 127.0.0.2:$PORT" 'fail connects-only' 'fail sent src to 127.0.0.1:1' 'pass max-retries 0' -- curl -sT src "$url"
    ks-bundle --unpack unpacked "$BUNDLE"
    lacks "$(strings unpacked/events.kse)" customer-
}

# bats test_tags=native
@test "a chunked upload counts as sent, and --payload keeps its packets" {
    prepare_http_upload
    expect_traffic "pass sent src to localhost:$PORT" --payload -- sh -c "cat src | curl -sT - $url"
    contains "$(ks-pcap --format pcapng "$BUNDLE" | strings)" customer-
}

# bats test_tags=native
@test "an upload that lacks the last byte does not count as sent" {
    prepare_http_upload
    expect_traffic "fail sent src to loopback" -- sh -c "head -c 999999 src | curl -sT - $url"
}

# bats test_tags=native
@test "no-plaintext fails for an upload that is compressed, encoded or only 64 bytes of the file" {
    prepare_http_upload
    for encode in 'gzip <src' 'zstd <src' 'printf "{\"d\":\"%s\"}" $(gzip <src | base64 -w0)' 'tail -c +5001 src | head -c 64'; do
        expect_traffic 'fail no-plaintext src' -- sh -c "($encode) | curl -sT - $url"
    done
}

# bats test_tags=native
@test "no-plaintext passes for an encrypted upload" {
    prepare_http_upload
    expect_traffic 'pass no-plaintext src' "pass sent sealed to loopback" -- sh -c "openssl enc -aes-256-ctr -pbkdf2 -nosalt -k x -in src -out sealed; curl -sT sealed $url"
}

# bats test_tags=native
@test "no-plaintext is UNKNOWN without a capture" {
    prepare_http_upload
    expect_traffic 'unknown no-plaintext src' --no-pcap -- curl -sT src "$url"
}

# bats test_tags=native
@test "no-plaintext is decided by a pipeline of ks-pcap and ks-hash" {
    prepare_http_upload
    ks-pcap -- curl -sT src "$url" | ks-hash --claim 'no-plaintext src' >piped.kse
    expect_verify 'fail no-plaintext src' piped.kse
}

# Makes the file src and starts a TLS server. $upload is a command that sends the file there.
prepare_tls_upload() {
    needs_root
    make_text src 500000
    openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=backup.test 2>/dev/null
    serve https
    upload="curl -skT src --resolve backup.test:$PORT:127.0.0.1 https://backup.test:$PORT/up"
}

# bats test_tags=native
@test "an upload over TLS shows its server name and no plaintext, and what was sent is UNKNOWN" {
    prepare_tls_upload
    expect_traffic 'unknown sent src to loopback' 'pass no-plaintext src' 'pass max-retries 0' "unknown connects-only backup.test:$PORT" -- sh -c "$upload"
    same "$(query "$BUNDLE" '.[] | select(.type == "flow").server_name')" backup.test
}

# bats test_tags=native
@test "several equal uploads over TLS may be retries" {
    prepare_tls_upload
    expect_traffic 'unknown max-retries 2' -- sh -c "for i in 1 2 3 4 5; do $upload; done"
}

# bats test_tags=native
@test "host names are judged by the recorded DNS answers" {
    needs_root
    cat >dns.py <<'EOF'
import socket
s = socket.socket(type=socket.SOCK_DGRAM); s.bind(("127.0.0.1", 53)); open("up", "w")
while True:
    query, client = s.recvfrom(512)
    s.sendto(query[:2] + b"\x81\x80\0\1\0\1\0\0\0\0" + query[12:] + b"\xc0\x0c\0\1\0\1\0\0\0\1\0\4\x7f\0\0\x09", client)
EOF
    echo 'nameserver 127.0.0.1' >resolv.conf
    unshare -mn sh -c 'ip link set lo up; mount --bind resolv.conf /etc/resolv.conf; python3 dns.py & until [ -e up ]; do sleep 0.05; done
        ks-run -o r.ksb -- curl -4s http://Backup.Test:81/; ks-run -o other.ksb -- sh -c "curl -4s backup.test:81; curl -s 127.0.0.8:81"; kill $!' 3>&-
    expect_verify 'pass connects-only dns backup.test:81' 'fail connects-only backup.test:81' 'fail connects-only dns backup.test:82' r.ksb
    expect_verify 'fail connects-only dns backup.test:81' other.ksb
    same "$(query r.ksb '.[] | select(.type == "flow" and .protocol == "tcp") | [.name, .outcome]')" '["backup.test","refused"]'
}

# expect_nine_retries CODE: asserts that python_client CODE makes exactly nine retries.
expect_nine_retries() {
    expect_traffic 'fail max-retries 8' 'pass max-retries 9' -- python3 -c "$(python_client "$1")"
}

# bats test_tags=native
@test "a payload that is sent again is a retry, on a new connection or the same one" {
    needs_root
    make_text src 20000
    serve sink
    expect_nine_retries 'for i in range(10): socket.create_connection(address).sendall(b"attempt %d\n" % i + open("src", "rb").read())'
    expect_nine_retries 'c = socket.create_connection(address)
for i in range(10): c.sendall(data)'
}

# bats test_tags=native
@test "a short request that is repeated after each answer is a retry" {
    needs_root
    make_text src 20000
    serve echo
    expect_nine_retries 'c = socket.create_connection(address)
for i in range(10): c.sendall(b"are you there?"); c.recv(1)'
}

# bats test_tags=native
@test "a repeated datagram is a retry" {
    needs_root
    make_text src 20000
    serve udp
    expect_nine_retries 'for i in range(10): socket.socket(type=socket.SOCK_DGRAM).sendto(data[:100], address)'
}

# bats test_tags=native
@test "a repeated connect that fails is a retry" {
    needs_root
    make_text src 20000
    serve udp
    expect_nine_retries 's = socket.socket(); s.bind(("127.0.0.1", 0))
for i in range(10): socket.socket().connect_ex(s.getsockname())'
}

# bats test_tags=native
@test "a file that repeats itself is no retry" {
    needs_root
    make_text block 30000
    for _ in $(seq 40); do cat block; head -c 20000 /dev/zero; done >src
    serve http
    expect_traffic 'pass max-retries 0' 'pass sent src to loopback' -- curl -sT src "http://127.0.0.1:$PORT/up"
}

# bats test_tags=native
@test "different requests with a long header in common are no retries" {
    needs_root
    make_text block 30000
    serve http
    expect_traffic 'pass max-retries 0' -- curl -s -o /dev/null -H "X-Same: $(head -c 300 block | tr -d '\n')" "http://127.0.0.1:$PORT/[1-30]"
}

# bats test_tags=native
@test "the kernel's retransmissions are no retries" {
    needs_root
    make_text src 2000000
    cat >lossy.sh <<EOF
ip link set lo up mtu 1500 gso_max_size 1500
nft -f - <<<'table inet t { chain c { type filter hook input priority 0; meta length > 1000 numgen inc mod 100 == 7 drop; }; }'
python3 $SUPPORT/server.py http & until [ -s port ]; do sleep 0.05; done
ks-run -o lossy.ksb --claim 'sent src to loopback' --claim 'max-retries 0' -- curl -sT src 127.0.0.1:\$(cat port)/up; status=\$?
kill \$!; exit \$status
EOF
    unshare -n bash lossy.sh 3>&-
    [ "$(query lossy.ksb '.[] | select(.type == "flow").retransmissions')" -ge 10 ]
}

# bats test_tags=native
@test "TCP Fast Open is a contact, also when it is refused" {
    needs_root
    : >src
    for mode in sink closed; do
        serve $mode
        for backend in bpf ptrace strace; do
            expect_run 'fail connects-only' "pass connects-only 127.0.0.1:$PORT" --no-pcap --backend $backend -- \
                python3 -c "$(python_client 'import contextlib
with contextlib.suppress(ConnectionRefusedError): socket.socket().sendto(b"x", socket.MSG_FASTOPEN, address)')"
        done
    done
}

@test "a socket that fcntl has seen before Fast Open has its peer afterwards" {
    needs_root
    serve sink
    make_text src 1000
    expect_run 'pass no-plaintext src' -- python3 -c "$(python_client 'import fcntl, os
s = socket.socket()
fcntl.fcntl(s, fcntl.F_SETFD, fcntl.FD_CLOEXEC)
s.sendto(b"hi", socket.MSG_FASTOPEN, address)
os.write(s.fileno(), b"there")')"
}

# bats test_tags=native
@test "a send on an inherited TCP socket is a contact with its real peer, whatever address the call gives" {
    needs_root
    serve sink
    exec 7<>"/dev/tcp/127.0.0.1/$PORT"
    for backend in bpf ptrace strace; do
        expect_run 'fail connects-only' "pass connects-only 127.0.0.1:$PORT" --backend $backend -- sh -c 'echo x >&7'
        expect_run "fail connects-only 127.0.0.2:$PORT" --backend $backend -- \
            python3 -c "import socket; socket.socket(fileno=7).sendto(b'x', ('127.0.0.2', $PORT))"
    done
}

# bats test_tags=native
@test "answering a client is no contact" {
    needs_root
    for backend in bpf ptrace strace; do
        rm -f port
        background sh -c 'until [ -s port ]; do sleep 0.05; done; socat -u "TCP:127.0.0.1:$(cat port)" CREATE:answer'
        expect_run 'pass connects-only' --no-pcap --backend $backend -- python3 -c 'import socket
server = socket.create_server(("127.0.0.1", 0)); print(server.getsockname()[1], file=open("port", "w"), flush=True)
server.accept()[0].send(b"hello")'
        wait "$PID"
        same "$(cat answer)" hello
    done
}

# bats test_tags=native
@test "a connect that was under way when its process was killed is an attempt" {
    cat >stuck.py <<'EOF'
import socket, time
server = socket.create_server(("127.0.0.1", 0), backlog=0)
first = socket.create_connection(server.getsockname())  # fills the queue, so that the next one hangs
print(server.getsockname()[1], file=open("port", "w"), flush=True)
time.sleep(600)
EOF
    background python3 stuck.py
    eventually test -s port
    expect_run 'fail connects-only' --no-pcap --backend strace -- bash -c ": <>/dev/tcp/127.0.0.1/$(cat port) &
        until grep -q ':$(printf %04X "$(cat port)") 02 ' /proc/net/tcp; do sleep 0.05; done; kill -KILL \$!; wait"
}
