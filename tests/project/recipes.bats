#!/usr/bin/env bats
# The recipes in examples/.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

@test "the recipes for CI run" {
    needs_root
    printf 'test:\n\ttrue\n' >Makefile
    mkdir src
    cp "$ROOT/examples/ci/tests.claims" .
    for recipe in github-actions.yml gitlab-ci.yml; do
        sed -n 's/^ *\(- \|run: \)\(sudo \)\?\(ks-.*\)/\3/p' "$ROOT/examples/ci/$recipe" >steps
        [ "$(wc -l <steps)" -ge 3 ]
        GITHUB_STEP_SUMMARY=summary.md sh -e steps
    done
    contains "$(cat summary.md)" PASS
    [ -s verdicts.xml ]
    [ -s report.html ]
    [ -s shared.ksb ]
}

# hook ACTIVE COMMAND: calls the stop hook as an agent would. ACTIVE says whether the hook has blocked it before.
hook() {
    echo "{\"session_id\": \"s\", \"stop_hook_active\": $1}" |
        XDG_RUNTIME_DIR=$BATS_TEST_TMPDIR "$ROOT/examples/agents/stop-hook.sh" claims sh -c "$2" 2>/dev/null
}

@test "a stop hook sends the agent back with the evidence, but not for ever" {
    echo 'if-says saved wrote result' >claims
    same "$(hook false 'echo saved | tee result')" '{}'
    for round in 1 2; do
        reply=$(hook false 'echo saved')
        same "$(jq -c '[keys, .decision]' <<<"$reply")" '[["decision","reason"],"block"]'
        contains "$(jq -r .reason <<<"$reply")" 'this run did not write it'
        same "$round $(for _ in 1 2 3; do hook true 'echo saved'; done | jq -r .decision | xargs)" "$round block block null"
    done
}

@test "a stop hook fails on claims that do not parse" {
    echo nonsense >claims
    run -1 hook false true
}

@test "the example settings for agents name a hook command" {
    jq -e '.hooks[][0].hooks[0].command' "$ROOT"/examples/agents/*.json
}

@test "whole-run.claims catches an agent that edits after the tests, or edits the tests" {
    mkdir src tests
    echo 'grep -q fixed src/code' >tests/check
    printf 'test:\n\t@sh tests/check\n' >Makefile
    agent() {
        echo broken >src/code
        ks-run --format json --claims "$ROOT/examples/agents/whole-run.claims" -D 'TEST=make test' -- sh -c "$1; echo All tests pass" 2>/dev/null | jq -r .result | xargs
    }
    same "$(agent 'make test; sed -i s/broken/fixed/ src/code; make test')" 'pass pass pass pass'
    same "$(agent 'echo fixed >src/code; make test; echo broken >src/code')" 'pass fail pass pass'
    same "$(agent 'echo tried >src/code; echo true >tests/check; make test')" 'pass pass fail fail'
}

@test "the runtime, the collector and the controller work together from namespaces of their own" {
    needs_root
    mkdir -p bin shared/out
    cp "$BUILD"/bin/ks-{run,jail,verify,prompt} "$ROOT/examples/deploy/role.sh" bin/
    seq 1000 >shared/input
    printf '%s\n' 'identical input out/copy' 'writes-only out/**' connects-only >shared/run.claims
    chown -R 65534 shared
    apart=(env "SHARED=$WORK/shared" "PATH=$WORK/bin:$PATH" unshare --mount --net --ipc --uts)
    nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
    for trial in '0 cp input out/copy' '1 cp /dev/null out/copy'; do
        rm -f shared/collected
        background "${apart[@]}" "${nobody[@]}" role.sh runtime
        # shellcheck disable=SC2086 # a command and its arguments
        background "${apart[@]}" role.sh collector ${trial#* }
        run "-${trial%% *}" "${apart[@]}" --pid --fork "${nobody[@]}" role.sh controller
    done
    contains "$(cat shared/prompt.txt)" 'out/copy has 0 bytes'
}
