# shellcheck shell=bash
# Fetches the tools that checks need. Source it, and name each tool before its first use:
#
#   need cmake --debian cmake --conda cmake
#   need mpicc --debian "openmpi-bin libopenmpi-dev"
#   julia=$(conda_prefix julia=1.12)/bin/julia || skip "Julia 1.12 is missing"
#   stop_if_only_fetching

tools_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." >/dev/null && pwd)/.tools

# skip REASON: ends the calling script, which counts as a failure in CI. tests/run repeats the log at its end.
skip() {
    echo "skipped ${TEST_PART:-$0}: $1" | tee -a "${SKIPPED_LOG:-/dev/null}" >&2
    [[ -n ${CI-} ]] || exit 0
    echo "nothing may be skipped in CI" >&2
    exit 1
}

# tests/run starts a part early with ONLY_FETCH set, so that its downloads overlap with compiling.
stop_if_only_fetching() {
    [[ -z ${ONLY_FETCH-} ]] || exit 0
}

# alone LOCK COMMAND...: runs the command once no other script holds the lock.
alone() {
    mkdir -p "$tools_dir"
    (
        if command -v flock >/dev/null; then flock 9; fi
        "${@:2}"
    ) 9>"$tools_dir/$1.lock"
}

# conda_prefix PACKAGE[=VERSION] [MICROMAMBA_ARGUMENT...]: prints the folder of a package from conda-forge.
conda_prefix() {
    local prefix=$tools_dir/${1/=/-}
    alone conda install_from_conda "$prefix" "$@" >&2 && echo "$prefix"
}

install_from_conda() {
    [[ ! -f $1/complete ]] || return 0
    command -v micromamba >/dev/null || { echo "micromamba is needed to fetch $2" && return 1; }
    # An interrupted attempt may have left half a folder.
    rm -rf "$1"
    micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@" && touch "$1/complete"
}

# install_from_debian PROGRAM PACKAGE...: succeeds if the program and the packages are there afterwards.
install_from_debian() {
    local packages=("${@:2}")
    if [[ $EUID -ne 0 ]] || ! command -v apt-get >/dev/null; then
        command -v "$1" >/dev/null
    elif ! command -v "$1" >/dev/null; then
        echo "installing Debian's ${packages[*]}"
        # Flushing each of thousands of files would take most of the time.
        local options=(-qq -o DPkg::Lock::Timeout=600 -o DPkg::Options::=--force-unsafe-io)
        apt-get "${options[@]}" update
        DEBIAN_FRONTEND=noninteractive apt-get "${options[@]}" install --no-install-recommends \
            "${packages[@]}" >/dev/null
    fi
}

# need PROGRAM [--debian PACKAGES] [--conda PACKAGE[=VERSION]]: puts the program on PATH, or skips.
# A program that is already there comes first, then the sources in the order given.
need() {
    local program=$1 advice="" packages prefix
    shift
    while [[ $# -gt 0 ]]; do
        case $1 in
        --debian)
            read -ra packages <<<"$2"
            # Under the lock, since a program can appear while its packages are still being unpacked.
            if alone debian install_from_debian "$program" "${packages[@]}" >&2; then return; fi
            advice+="${advice:+, or} run 'apt-get install $2' as root"
            ;;
        --conda)
            if command -v "$program" >/dev/null; then return; fi
            if prefix=$(conda_prefix "$2"); then export PATH=$PATH:$prefix/bin && return; fi
            advice+="${advice:+, or} install micromamba, which fetches $2 from conda-forge"
            ;;
        *) echo "need: unknown option $1" >&2 && exit 2 ;;
        esac
        shift 2
    done
    command -v "$program" >/dev/null || skip "$program is missing${advice:+:}$advice"
}
