# Finds, builds and loads the shared library.

const VERSION_NEEDED = pkgversion(@__MODULE__)
const FILE_NAME = (Sys.iswindows() ? "blockspn." : "libblockspn.") * Libdl.dlext
const LOADED_PATH = Ref("")

const HOW_TO_INSTALL = """
    To get it, run this in a clone of blockspn, with Rust, CMake and a C compiler installed:

        cmake -S . -B build
        cmake --build build --config Release
        cmake --install build --prefix ~/.local

    For a library elsewhere, such as in an unpacked archive, set the environment variable BLOCKSPN_LIBRARY to
    the path of $FILE_NAME. Then restart Julia."""

"The path of the shared library in use."
library_path()::String = LOADED_PATH[]

"The version of the shared library in use."
library_version()::VersionNumber = VersionNumber(unsafe_string(C.bspn_version()))

give_up(reason::String) = error(reason, "\n", HOW_TO_INSTALL)

function load_library()::Nothing
    path = find_library()
    library = try
        Libdl.dlopen(path)
    catch cause
        give_up(sprint(showerror, cause))
    end
    function bind(name::Symbol)
        address = Libdl.dlsym(library, name; throw_error = false)
        isnothing(address) && give_up("$path is not blockspn $VERSION_NEEDED: it lacks $name.")
        C.DECLARATIONS[name].address[] = address
    end
    bind(:bspn_version)
    version = library_version()
    is_compatible(version) || give_up("$path is version $version, but BlockSPN needs $VERSION_NEEDED.")
    foreach(bind, keys(C.DECLARATIONS))
    LOADED_PATH[] = Libdl.dlpath(library)
    return nothing
end

"Before 1.0, a minor release may break its users."
is_compatible(version::VersionNumber, needed::VersionNumber = VERSION_NEEDED)::Bool =
    version.major == needed.major && (needed.major > 0 || version.minor == needed.minor)

function find_library()::String
    chosen = get(ENV, "BLOCKSPN_LIBRARY", "")
    isempty(chosen) || return chosen
    path = @something library_of_clone() installed_library() Some(nothing)
    isnothing(path) && give_up("BlockSPN cannot find $FILE_NAME, version $VERSION_NEEDED.")
    return path
end

"The release build of the clone that holds this package, brought up to date if there is a cargo."
function library_of_clone()::Union{String,Nothing}
    clone = dirname(dirname(realpath(pkgdir(@__MODULE__))))
    all(file -> isfile(joinpath(clone, file)), ("Cargo.toml", "include/blockspn.h")) || return nothing
    target = abspath(get(ENV, "CARGO_TARGET_DIR", joinpath(clone, "target")))
    path = joinpath(target, "release", FILE_NAME)
    # An editor's PATH often lacks rustup's folder.
    cargo = @something Sys.which("cargo") Sys.which(joinpath(homedir(), ".cargo/bin/cargo")) Some(nothing)
    if !isnothing(cargo)
        isfile(path) || @info "Compiling blockspn in $target, which takes a few minutes the first time."
        # Only cargo knows what is stale, and it answers quickly if nothing is.
        build = Cmd(`$cargo build --quiet --release --lib --locked --target-dir $target`; dir = clone)
        success(pipeline(build; stdout = stderr, stderr)) || give_up("BlockSPN's call of $build failed.")
    end
    return isfile(path) ? path : nothing
end

"A library on the system's search path, or in a usual prefix."
function installed_library()::Union{String,Nothing}
    (; major, minor) = VERSION_NEEDED
    abi = major == 0 ? "0.$minor" : "$major"
    names = [Sys.isapple() ? "libblockspn.$abi.dylib" : "$FILE_NAME.$abi", FILE_NAME]
    prefixes = [joinpath(homedir(), ".local"), "/usr/local"]
    folders = [joinpath(prefix, folder) for prefix in prefixes for folder in ("lib", "lib64", "bin")]
    for name in names, folder in [""; folders]
        path = joinpath(folder, name)
        isnothing(Libdl.dlopen(path; throw_error = false)) || return path
    end
    return nothing
end
