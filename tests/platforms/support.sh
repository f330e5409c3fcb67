# shellcheck shell=bash
# What the tests of other platforms share.

# shellcheck source=tests/package/support.sh
source "$(dirname "${BASH_SOURCE[0]}")/../package/support.sh"

# need_rust_target TRIPLE: where the target is not installed, has cargo compile its standard library.
need_rust_target() {
    [[ ! -d $(rustc --print target-libdir --target "$1") ]] || return 0
    [[ -d $(rustc --print sysroot)/lib/rustlib/src ]] || use_conda_rust ||
        skip "Rust's $1 is missing: run 'rustup target add $1', or install micromamba"
    export RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=std
}

# A standard library's sources suit only their own compiler, and conda-forge's are older than Cargo.toml asks for.
use_conda_rust() {
    local release=1.96.0 prefix
    prefix=$(conda_prefix rust=$release rust-src=$release \
        "rust-std-$(rustc --print host-tuple)=$release" --no-deps) || return
    echo "building with conda-forge's Rust $release"
    export PATH=$root/tests/platforms/older-cargo:$prefix/bin:$PATH OLDER_CARGO=$prefix/bin/cargo
}

# emulate TRIPLE EMULATOR: has cargo run that target's tests under the emulator, with less data.
emulate() {
    export "CARGO_TARGET_$(tr a-z- A-Z_ <<<"$1")_RUNNER=$2" BLOCKSPN_TEST_EMULATED=1
}

# unit_tests [CARGO_ARGUMENT...]: these hold the kernels to the f64 path.
unit_tests() {
    cargo test --quiet --locked --manifest-path "$root/Cargo.toml" "$@" --lib
}

# quick_engine_tests [CARGO_ARGUMENT...]: tests of the public API on small models.
quick_engine_tests() {
    cargo test --quiet --locked --manifest-path "$root/Cargo.toml" "$@" --test engine -- \
        extremes:: inputs:: log_matmul::maxima log_matmul::zeros layers::libspns_example queries::each_family \
        files::the_layout em::an_impossible_row
}
