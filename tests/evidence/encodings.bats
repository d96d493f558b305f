#!/usr/bin/env bats
# The encodings of the text files that users write. Python's codecs make the files, and UTF-8 gives the expected result.

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

RUN=$ROOT/tests/fixtures/1/run.ksb

# encode CODEC TEXT: prints TEXT, which may have Python's escapes, in that codec. Unpaired surrogates are let through.
encode() {
    python3 -c '
import sys
text = sys.argv[2].encode().decode("unicode_escape")
sys.stdout.buffer.write(text.encode(sys.argv[1], "surrogatepass"))' "$@"
}

# reads_as_in_utf8 TEXT: claims in UTF-16 of either byte order give the same report as in UTF-8, which is left in $output.
reads_as_in_utf8() {
    encode utf-8 "$1" >claims
    run -1 ks-verify --claims claims "$RUN"
    local expected=$output
    for codec in utf-16-le utf-16-be; do
        encode $codec "\\ufeff$1" >claims
        run -1 ks-verify --claims claims "$RUN"
        same "$output" "$expected"
    done
}

@test "UTF-16 with surrogate pairs, in both byte orders" {
    reads_as_in_utf8 'wrote caf\xe9-\u65e5\u672c-\U0001f600-\U00010000-\U0010fffd\r\nexit 0\r\n'
    contains "$output" "$(encode utf-8 'caf\xe9-\u65e5\u672c-\U0001f600-\U00010000-\U0010fffd')"
}

@test "UTF-16 that is half as long again in UTF-8" {
    reads_as_in_utf8 "#$(printf '\\u65e5%.0s' {1..5000})\\nwrote the-last-line"
    contains "$output" the-last-line
}

@test "UTF-16 files that were joined with cat" {
    reads_as_in_utf8 'exit 0\n\ufeffwrote second\n'
    contains "$output" 'wrote second'
}

@test "an unpaired surrogate is refused with its offset" {
    for codec in utf-16-le utf-16-be; do
        for surrogate in '\ud83d' '\ude00'; do
            encode $codec "\\ufeffwrote ${surrogate}x\\n" >claims
            run -2 ks-verify --claims claims "$RUN"
            contains "$output" 'claims: the UTF-16 text has an invalid character (an unpaired surrogate) at byte 14'
        done
    done
}

@test "UTF-16 that ends inside a character is refused" {
    for missing in 1 2 3; do
        encode utf-16-le '\ufeffwrote \U0001f600' | head -c -$missing >claims
        run -2 ks-verify --claims claims "$RUN"
        contains "$output" 'claims: the UTF-16 text is cut short inside a character, at byte 14'
    done
}

@test "no encoding is guessed: UTF-16 without a byte order mark and UTF-32 are refused" {
    for codec in utf-16-le utf-16-be utf-32; do
        encode $codec 'exit 0\n' >claims
        run -2 ks-verify --claims claims "$RUN"
        contains "$output" 'claims: this is not a text file'
    done
}

@test "a file of secrets in UTF-16 is read" {
    contains "$(ks-cat "$RUN")" /usr/bin/busybox
    encode utf-16-be '\ufeff/usr/bin/busybox\r\n' >secrets
    lacks "$(ks-redact -q --secrets-from secrets --format text "$RUN")" /usr/bin/busybox
}

@test "a file of secrets that cannot be read to its end is refused" {
    encode utf-16-le 'a-long-secret\n' >secrets
    run -2 ks-redact --secrets-from secrets -o clean.ksb "$RUN"
    contains "$output" 'secrets: this is not a text file'
    [ ! -e clean.ksb ]
}
