# shellcheck shell=bash
# What the tests that use blockspn from outside the checkout share. Sourcing it sets root, target_dir and
# version, and enters a scratch folder.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." >/dev/null && pwd)
# shellcheck source=scripts/tools.sh
source "$root/scripts/tools.sh"

target_dir=${CARGO_TARGET_DIR:-target}
[[ $target_dir == /* ]] || target_dir=$root/$target_dir
export CARGO_TARGET_DIR=$target_dir
# shellcheck disable=SC2034 # The tests use it.
version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$root/Cargo.toml")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit

fail() {
    echo "$0: $1" >&2
    exit 1
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || fail "failed: $*"$'\n'"$output"
}

# same WHAT FOUND EXPECTED
same() {
    [[ $2 == "$3" ]] || fail "$1: found"$'\n'"$2"$'\n'"but expected"$'\n'"$3"
}

need_cmake() {
    need cmake --debian cmake --conda cmake
    need make --debian make --conda make
}

# cmake_build SOURCE BUILD [ARGUMENT...]
cmake_build() {
    quietly cmake -S "$1" -B "$2" -Werror=dev "${@:3}"
    quietly cmake --build "$2" --config Release
}

# snapshot FOLDER: makes a git repository of the working tree, with its uncommitted changes. The files keep
# their times, so cargo takes its earlier builds for theirs.
snapshot() {
    local file
    git -C "$root" rev-parse 2>/dev/null || skip "it needs git, and a checkout made with git clone"
    git -c init.defaultBranch=main init --quiet "$1"
    git -C "$root" ls-files -z --cached --others --exclude-standard |
        while IFS= read -rd '' file; do [[ ! -e $root/$file ]] || printf '%s\0' "$file"; done |
        tar -C "$root" --format=pax --null -T - -cf - | tar -C "$1" -xf -
    git -C "$1" add --all
    git -C "$1" -c user.name=test -c user.email=test@example.invalid commit --quiet --no-gpg-sign -m Snapshot
}

# Has cargo's dev profile compile as quickly as it can, in a target directory of its own.
use_unoptimised_builds() {
    export CARGO_TARGET_DIR=$target_dir/unoptimised CARGO_INCREMENTAL=0
    export CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_PROFILE_DEV_DEBUG=false
    # The cross builds need this, and cargo would compile the procedural macros again whenever it changed.
    export RUSTC_BOOTSTRAP=1
}

declared_functions() {
    "${CC:-cc}" -E -P -x c "$root/include/blockspn.h" | grep -v '^typedef' | grep -o 'bspn_[a-z0-9_]*(' |
        tr -d '(' | sort
}

# Builds the library as `cargo test` does, and sets library_dir. Naming a test gives the dependencies the same
# features, and lists the files that it was built with.
build_for_tests() {
    # shellcheck disable=SC2034 # Its callers use it.
    library_dir=$target_dir/debug
    artifacts=$(cargo build --quiet --locked --manifest-path "$root/Cargo.toml" --lib --test memory \
        --message-format json-render-diagnostics | grep -oE '/[^"]*/lib[^"/]*\.(rlib|rmeta|so|dylib)"' | tr -d '"')
}

# rustc_with_blockspn ARGUMENT...: call build_for_tests first.
rustc_with_blockspn() {
    local file crates=()
    while IFS= read -r file; do
        crates+=(-L "dependency=${file%/*}")
        if [[ ${file##*/} =~ ^lib(blockspn|ndarray)(-.*)?\.r(lib|meta)$ ]]; then
            crates+=(--extern "${BASH_REMATCH[1]}=$file")
        fi
    done <<<"$artifacts"
    rustc --edition 2024 --deny warnings "$@" "${crates[@]}"
}

# split_blocks PAGE FOLDER: writes each fenced block of a page to FOLDER/LANGUAGE/LINE. One without a language is text.
split_blocks() {
    rm -rf "$2"
    mkdir -p "$2/text"
    awk -v top="$2" '
        /^ *```/ && file { close(file); file = ""; next }
        /^ *```/ {
            indent = index($0, "`") - 1
            folder = top "/" ($1 == "```" ? "text" : substr($1, 4))
            system("mkdir -p " folder)
            file = sprintf("%s/%04d", folder, NR)
            next
        }
        file { print substr($0, indent + 1) >file }' "$root/$1"
}
