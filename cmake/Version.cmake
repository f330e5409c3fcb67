# Reads the version from Cargo.toml. Sets crate_version, abi_version and compatibility.

set(manifest "${CMAKE_CURRENT_SOURCE_DIR}/Cargo.toml")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${manifest}")
file(STRINGS "${manifest}" version_line REGEX "^version = " LIMIT_COUNT 1)
if(NOT version_line MATCHES "\"(([0-9]+)\\.([0-9]+)\\.[0-9]+)")
    message(FATAL_ERROR "${manifest} has no version")
endif()
set(crate_version ${CMAKE_MATCH_1})

# Cargo's rule: before 1.0, a minor release may break its users.
if(CMAKE_MATCH_2 EQUAL 0)
    set(abi_version 0.${CMAKE_MATCH_3})
    set(compatibility SameMinorVersion)
else()
    set(abi_version ${CMAKE_MATCH_2})
    set(compatibility SameMajorVersion)
endif()
