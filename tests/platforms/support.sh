# shellcheck shell=bash
# What the tests of other platforms share.

# shellcheck source=tests/package/support.sh
source "$(dirname "${BASH_SOURCE[0]}")/../package/support.sh"

# need_rust_target TRIPLE: where the target is not installed, has cargo compile its standard library.
need_rust_target() {
    [[ ! -d $(rustc --print target-libdir --target "$1") ]] || return 0
    local library=lib/rustlib/src/rust/library sources
    sources=$(rustc --print sysroot)
    [[ -d $sources/$library ]] ||
        sources=$(conda_prefix "rust-src=$(rustc -vV | sed -n 's/^release: //p')" --no-deps) ||
        skip "Rust's $1 is missing: run 'rustup target add $1', or install micromamba"
    # Cargo has no other setting for sources outside the toolchain, and a second toolchain is 170 MB.
    export RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=std __CARGO_TESTS_ONLY_SRC_ROOT=$sources/$library
}

# Tests of the public API that reach the kernels, yet are quick under emulation.
quick_engine_tests=(
    extremes:: inputs:: log_matmul::maxima log_matmul::zeros layers::libspns_example queries::each_family
    files::the_layout awkward_data::units awkward_data::cells em::a_rare_component em::an_impossible_row
)

# test_under TRIPLE EMULATOR [CARGO_ARGUMENT...]: runs the unit tests and the quick engine tests.
test_under() {
    local cargo_test=(cargo test --quiet --locked --manifest-path "$root/Cargo.toml"
        --config "target.$1.runner='$2'" "${@:3}")
    export BLOCKSPN_TEST_EMULATED=1
    # Built together, they keep more cores busy.
    "${cargo_test[@]}" --lib --test engine --no-run
    "${cargo_test[@]}" --lib
    "${cargo_test[@]}" --test engine -- --skip heavy "${quick_engine_tests[@]}"
}
