# Cargo compiles a static library, and CMake links the shared one from it. That makes the shared library an
# ordinary CMake target, whose SONAME, import library and run-time paths are right on every platform.
cmake_minimum_required(VERSION 3.22...4.0)

include(cmake/Version.cmake)
project(
    blockspn
    VERSION ${crate_version}
    DESCRIPTION "Sum-product networks, with exact likelihoods and EM training"
    LANGUAGES C
)

option(BLOCKSPN_INSTALL "Add blockspn's install rules" ${PROJECT_IS_TOP_LEVEL})

include(GNUInstallDirs)
include(cmake/RustTarget.cmake)
include(cmake/Cargo.cmake)
include(cmake/Exports.cmake)

set(header_dirs
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/bindings/cpp>"
    "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>"
)

# An absolute folder replaces the prefix.
set(installed_archive "$<INSTALL_PREFIX>")
cmake_path(APPEND installed_archive "${CMAKE_INSTALL_LIBDIR}" "${archive_name}")
add_library(blockspn_static INTERFACE)
add_dependencies(blockspn_static blockspn_cargo)
target_include_directories(blockspn_static INTERFACE ${header_dirs})
target_link_libraries(
    blockspn_static
    INTERFACE "$<BUILD_INTERFACE:${archive}>" "$<INSTALL_INTERFACE:${installed_archive}>" ${system_libraries}
)

# CMake links no library without a source file.
file(CONFIGURE OUTPUT empty.c CONTENT "typedef int blockspn_is_written_in_rust;\n")
add_library(blockspn SHARED "${PROJECT_BINARY_DIR}/empty.c")
add_dependencies(blockspn blockspn_cargo)
target_include_directories(blockspn INTERFACE ${header_dirs})
target_link_libraries(blockspn PRIVATE "${archive}" ${system_libraries})
blockspn_export_only_declared(blockspn "${PROJECT_SOURCE_DIR}/include/blockspn.h")
set_target_properties(blockspn PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${abi_version})
if(MINGW)
    # The same blockspn.dll as from MSVC, which needs none of MinGW's DLLs beside it.
    set_target_properties(blockspn PROPERTIES PREFIX "" DLL_NAME_WITH_SOVERSION OFF)
    target_link_options(blockspn PRIVATE -static)
endif()

add_library(blockspn_cpp INTERFACE)
target_compile_features(blockspn_cpp INTERFACE cxx_std_17)
target_link_libraries(blockspn_cpp INTERFACE blockspn)

add_library(blockspn::blockspn ALIAS blockspn)
add_library(blockspn::static ALIAS blockspn_static)
add_library(blockspn::cpp ALIAS blockspn_cpp)
set_target_properties(blockspn_static PROPERTIES EXPORT_NAME static)
set_target_properties(blockspn_cpp PROPERTIES EXPORT_NAME cpp)

if(BLOCKSPN_INSTALL)
    include(cmake/Install.cmake)
endif()
if(BLOCKSPN_INSTALL AND PROJECT_IS_TOP_LEVEL)
    include(cmake/Archive.cmake)
endif()
