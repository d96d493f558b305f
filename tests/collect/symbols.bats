#!/usr/bin/env bats
# The names of functions in stacks. c++filt says what each symbol should be called.

# shellcheck source=tests/support/common.bash
source "$BATS_TEST_DIRNAME/../support/common.bash"

# build_chain SYMBOL...: builds ./chain, in which functions with these symbols call each other. The first one spins.
build_chain() {
    local depth=0 symbol
    {
        echo 'static inline __attribute__((always_inline)) void f0(void) { for (volatile long i = 0; i < 100000000; i++); }'
        for symbol in "$@"; do
            echo "void f$((depth + 1))(void) __asm__(\"$symbol\"); void f$((depth + 1))(void) { f$depth(); }"
            depth=$((depth + 1))
        done
        echo "int main(void) { f$depth(); }"
    } | gcc -O0 -xc -o chain -
}

# Prints the functions below main on the most frequent stack of a program, innermost first.
sampled_functions() {
    ks-profile -o samples.kse -- "$1"
    query samples.kse 'map(select(.type == "sample").stack) | group_by(.) | max_by(length)[0] | .[:index("main")][]'
}

demangled() {
    c++filt --no-params --no-verbose "$@"
}

@test "C++ functions are named as c++filt names them" {
    needs_root
    g++ -O0 -xc++ -o chain - <<'EOF'
namespace app {
template <class T> struct Box {
    void hop1(T limit) const { for (volatile T i = 0; i < limit; i = i + 1); }
};
template <class T> T hop2(T limit) { Box<T>().hop1(limit); return limit; }
namespace {
struct hop3 {
    void operator()(void (*)(int), long limit) { hop2(limit); }
};
}
void hop4() { hop3()(nullptr, 100000000); }
}
int main() { app::hop4(); }
EOF
    mapfile -t symbols < <(for hop in 1 2 3 4; do nm -j chain | grep "hop$hop"; done)
    same "${#symbols[@]}" 4
    same "$(sampled_functions ./chain)" "$(demangled "${symbols[@]}")"
}

# The symbols in this test and the next are from rustc 1.95.
@test "Rust functions with legacy symbols are named as c++filt names them" {
    needs_root
    # shellcheck disable=SC2016 # the dollar signs are part of the symbol
    symbols=(_ZN3app5codec8checksum17h11a135e0a8f1143aE
        '_ZN65_$LT$app..codec..Frame$LT$T$GT$$u20$as$u20$app..codec..Encode$GT$6encode17hfc57628794f6474aE')
    build_chain "${symbols[@]}"
    same "$(sampled_functions ./chain)" "$(demangled "${symbols[@]}")"
}

@test "Rust functions with v0 symbols are named as c++filt names them" {
    needs_root
    symbols=(_RINvNtCscAEuU5ehQ2G_3app5codec8checksumhEB4_ _RNvXNtCscAEuU5ehQ2G_3app5codecINtB2_5FramemENtB2_6Encode6encodeB4_)
    build_chain "${symbols[@]}"
    same "$(sampled_functions ./chain)" "$(demangled "${symbols[@]}")"
}

@test "a symbol that is not mangled, or only looks so, is kept as it is" {
    needs_root
    symbols=(plain plain.cold _Zebra _Reset)
    build_chain "${symbols[@]}"
    same "$(sampled_functions ./chain)" "$(printf '%s\n' "${symbols[@]}")"
}

@test "a claim names a Rust function with or without its modules" {
    needs_root
    build_chain _ZN3app5codec8checksum17h11a135e0a8f1143aE
    expect_run 'pass called app::codec::checksum' 'pass called checksum' 'unknown called codec' -- ./chain
}
