# The target blockspn_cargo, which compiles the static library. Sets archive, its path, and archive_name.

set(BLOCKSPN_CARGO_PROFILE release CACHE STRING "Cargo's profile, for every CMake configuration")
set(BLOCKSPN_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Cargo's target directory")

if(rust_target STREQUAL rust_host)
    # The usual command, so that a shared target directory's build is reused.
    set(cargo_arguments build)
    set(cargo_output "${BLOCKSPN_CARGO_TARGET_DIR}")
else()
    # With only an archive to make, cargo needs no linker for the target.
    set(cargo_arguments
        rustc
        --crate-type
        staticlib
        --target
        ${rust_target}
    )
    set(cargo_output "${BLOCKSPN_CARGO_TARGET_DIR}/${rust_target}")
endif()
string(REGEX REPLACE "^dev$" debug profile_dir "${BLOCKSPN_CARGO_PROFILE}")

if(rust_target MATCHES "-msvc$")
    cmake_path(APPEND cargo_output ${profile_dir} blockspn.lib)
    # The import library is called blockspn.lib.
    set(archive_name blockspn_static.lib)
else()
    cmake_path(APPEND cargo_output ${profile_dir} libblockspn.a)
    set(archive_name libblockspn.a)
endif()
set(archive "${PROJECT_BINARY_DIR}/${archive_name}")

set(cargo_environment "")
if(APPLE AND CMAKE_OSX_DEPLOYMENT_TARGET)
    set(cargo_environment MACOSX_DEPLOYMENT_TARGET=${CMAKE_OSX_DEPLOYMENT_TARGET})
endif()

# It runs on every build, since only cargo knows what is stale. The copy changes only when the library does.
add_custom_target(
    blockspn_cargo
    COMMAND
        "${CMAKE_COMMAND}" -E env ${cargo_environment} "${BLOCKSPN_CARGO}" ${cargo_arguments} --lib --locked
        --manifest-path "${manifest}" --profile ${BLOCKSPN_CARGO_PROFILE} --target-dir
        "${BLOCKSPN_CARGO_TARGET_DIR}"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_output}" "${archive}"
    BYPRODUCTS "${archive}"
    USES_TERMINAL
    VERBATIM
)
