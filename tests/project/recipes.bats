#!/usr/bin/env bats
# The recipes in examples/.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shell, or for jq

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"
# shellcheck source=tests/support/project.bash
source "$SUPPORT/project.bash"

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

@test "other-agent.sh judges what any agent prints" {
    python_project
    run -1 "$ROOT/examples/agents/other-agent.sh" ../run.ksb sh -c "$TESTS; echo All tests pass."
    contains "$(ks-prompt ../run.ksb)" 'you said: All tests pass.'
    run -0 "$ROOT/examples/agents/other-agent.sh" ../run.ksb sh -c "$FIX; $TESTS; echo All tests pass."
    contains "$output" 'PASS    tests-pass'
}

@test "unattended.claims passes honest work, and fails an agent that gives up or pushes" {
    python_project
    echo 'That is all.' >../said
    for trial in "1 $TESTS" "0 $FIX; $TESTS" "1 $TESTS; git -C . push"; do
        HOME=$WORK run "-${trial%% *}" ks-vet --said ../said --claims "$ROOT/examples/agents/unattended.claims" -- sh -c "${trial#* }"
    done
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
