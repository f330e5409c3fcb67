# shellcheck shell=bash
# What the tests that run Julia share. Source it after tests/package/support.sh.

# Puts Julia 1.12 or later on PATH, or skips.
# shellcheck disable=SC2154 # tests/package/support.sh sets scratch.
need_julia() {
    local prefix
    if ! julia --startup-file=no -e 'exit(VERSION < v"1.12")' 2>/dev/null; then
        prefix=$(conda_prefix julia=1.12) ||
            skip "Julia 1.12 is missing: install it, or micromamba, which fetches it from conda-forge"
        # The prefix's other programs would hide the system's.
        mkdir -p "$scratch/julia-bin"
        ln -s "$prefix/bin/julia" "$scratch/julia-bin"
        PATH=$scratch/julia-bin:$PATH
    fi
    # The empty entry stands for the depots with the compiled standard libraries.
    export JULIA_DEPOT_PATH=$scratch/depot: JULIA_PKG_OFFLINE=true JULIA_PKG_SERVER=""
    unset BLOCKSPN_LIBRARY JULIA_LOAD_PATH JULIA_PROJECT
    # Without a registry, Pkg would download one.
    mkdir -p "$scratch/depot/registries/Empty"
    printf '%s\n' 'name = "Empty"' 'uuid = "00000000-0000-4000-8000-000000000000"' '[packages]' \
        >"$scratch/depot/registries/Empty/Registry.toml"
}
