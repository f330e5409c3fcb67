# shellcheck shell=bash
# The Python environment that the package's tests and its type check share. Source scripts/tools.sh first.

# Sets python to an interpreter that has requirements.txt, and python_wheels to a folder of those packages.
need_python() {
    local requirements=${BASH_SOURCE[0]%/*}/requirements.txt base folder
    base=$(command -v python3) && "$base" -c 'import ensurepip, sys; exit(sys.version_info < (3, 11))' 2>/dev/null ||
        base=$(conda_prefix python=3.11)/bin/python3 || skip "Python 3.11 or later is missing"
    # shellcheck disable=SC2154 # scripts/tools.sh sets it.
    folder=$tools_dir/python-$({ "$base" --version && cat "$requirements"; } | cksum | cut -d ' ' -f 1)
    alone python install_python_packages "$base" "$folder" "$requirements" >&2 || skip "pip failed"
    # shellcheck disable=SC2034 # Its callers use them.
    python=$folder/bin/python python_wheels=$folder/wheels
}

# install_python_packages PYTHON FOLDER REQUIREMENTS
install_python_packages() {
    [[ ! -f $2/complete ]] || return 0
    local pip=("$2/bin/python" -m pip --quiet --disable-pip-version-check)
    "$1" -m venv --clear "$2" &&
        "${pip[@]}" download --only-binary :all: --dest "$2/wheels" --requirement "$3" &&
        "${pip[@]}" install --no-compile --no-index --find-links "$2/wheels" --requirement "$3" &&
        touch "$2/complete"
}
