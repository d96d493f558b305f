#!/usr/bin/env bats
# Only the tools that carry out actions link the code for it. The binaries' own ELF headers are the truth.

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

needed_by() { # TOOL
    readelf --dynamic --wide "$BUILD/bin/$1" | grep NEEDED
}

symbols_of() { # TOOL
    readelf --syms --wide "$BUILD/bin/$1" | awk '{ print $8 }'
}

@test "ks-mcp does not link libsystemd" {
    lacks "$(needed_by ks-mcp)" libsystemd
}

@test "ks-mcp has the catalogue of actions, and none of the code that takes one" {
    symbols_of ks-mcp >symbols
    grep -x action_find symbols
    run -1 grep -E '^(plan_action|adjustment_write|journal_apply)$|^sd_bus_' symbols
}

@test "ks-agent and ks-ask, which restart units, link libsystemd and the code that takes an action" {
    for tool in ks-agent ks-ask; do
        contains "$(needed_by $tool)" libsystemd
        same "$(symbols_of $tool | grep -cxE 'plan_action|adjustment_write|journal_apply')" 3
    done
}

@test "make readers needs neither the headers nor the library of systemd" {
    make -n -B -C "$ROOT" readers BUILD="$BUILD" >plan
    contains "$(cat plan)" bin/ks-mcp
    lacks "$(cat plan)" -lsystemd
    grep -oE "$BUILD/[a-z0-9_/-]+\.o" plan | sort -u | sed 's/o$/d/' | xargs cat >headers
    lacks "$(cat headers)" /usr/include/systemd/
}
