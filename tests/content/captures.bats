#!/usr/bin/env bats
# Imported captures: each frame is either examined or a blind spot.

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

DECODED=(plain qinq pppoe mpls snap vntag etag pbb ipip gre vxlan geneve)

# Makes the capture KIND.pcap of the file "secret".
capture_of() {
    make_text secret 400
    make_text other 400 2
    python3 -S "$SUPPORT/frames.py" "$1" secret "$1.pcap"
}

# expect_capture CAPTURE 'pass CLAIM'...
expect_capture() {
    ks-pcap "$1" | ks-hash --claim "no-plaintext $WORK/secret" --claim "no-plaintext $WORK/other" >"$1.kse"
    expect_verify "${@:2}" "$1.kse"
}

@test "tshark finds the same TCP stream in each kind of frame that we decode" {
    for kind in "${DECODED[@]}"; do
        capture_of "$kind"
    done
    mergecap -a -F pcap -w all "${DECODED[@]/%/.pcap}"
    same "$(tshark -r all -Y 'tcp.len == 40 && tcp.dstport == 80' 2>/dev/null | wc -l)" $((10 * ${#DECODED[@]}))
}

@test "a file is found behind tags, labels and tunnels, and one that was not sent passes" {
    for kind in "${DECODED[@]}"; do
        echo "$kind"
        capture_of "$kind"
        expect_capture "$kind.pcap" "fail no-plaintext $WORK/secret" "pass no-plaintext $WORK/other" 'pass max-retries 0'
    done
}

@test "frames that are not decoded are a blind spot" {
    for kind in experimental pseudowire gtp trailer fragments; do
        echo "$kind"
        capture_of "$kind"
        expect_capture "$kind.pcap" "unknown no-plaintext $WORK/secret" 'unknown max-retries 99'
    done
}

@test "packets that the snapshot length cut are a blind spot, and no repeats" {
    capture_of plain
    editcap -s 56 plain.pcap cut.pcap
    expect_capture cut.pcap "unknown no-plaintext $WORK/secret" 'unknown max-retries 0'
    contains "$(cat "$VERDICTS")" 'snapshot length'
}

@test "segments from before the first one captured are not passed over" {
    capture_of plain
    editcap -r plain.pcap last.pcap 11
    editcap -r plain.pcap first.pcap 2-10
    mergecap -a -F pcap -w late.pcap last.pcap first.pcap
    expect_capture late.pcap "unknown no-plaintext $WORK/secret"
}
