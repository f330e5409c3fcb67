# Finds cargo and the Rust target that suits the C compiler. Sets rust_host, rust_target, and the
# system_libraries that Rust's standard library needs there.

set(BLOCKSPN_RUST_TARGET "" CACHE STRING "Rust's target triple; empty to match the C compiler")

find_program(
    BLOCKSPN_CARGO
    cargo
    PATHS
    ENV CARGO_HOME
    "$ENV{HOME}/.cargo"
    PATH_SUFFIXES bin
    NO_CMAKE_FIND_ROOT_PATH
)
if(NOT BLOCKSPN_CARGO)
    message(FATAL_ERROR "Building blockspn needs Rust: put cargo on PATH, or set BLOCKSPN_CARGO to it")
endif()
execute_process(COMMAND "${BLOCKSPN_CARGO}" --version --verbose OUTPUT_VARIABLE cargo_facts)
if(NOT cargo_facts MATCHES "host: ([^\r\n]+)")
    message(FATAL_ERROR "${BLOCKSPN_CARGO} does not run: set BLOCKSPN_CARGO to a cargo that does")
endif()
set(rust_host ${CMAKE_MATCH_1})

function(blockspn_match_c_compiler out)
    if(APPLE AND CMAKE_OSX_ARCHITECTURES MATCHES ";")
        message(FATAL_ERROR "blockspn builds one architecture at a time: join the results with lipo")
    elseif(APPLE AND CMAKE_OSX_ARCHITECTURES)
        string(TOLOWER "${CMAKE_OSX_ARCHITECTURES}" processor)
    elseif(MSVC)
        string(TOLOWER "${CMAKE_C_COMPILER_ARCHITECTURE_ID}" processor)
    else()
        string(TOLOWER "${CMAKE_SYSTEM_PROCESSOR}" processor)
    endif()
    string(REGEX REPLACE "^(amd64|x64)$" x86_64 processor "${processor}")
    string(REGEX REPLACE "^arm64$" aarch64 processor "${processor}")

    set(system "")
    if(MINGW AND CMAKE_C_COMPILER_ID STREQUAL "Clang")
        set(system pc-windows-gnullvm)
    elseif(MINGW)
        set(system pc-windows-gnu)
    elseif(WIN32)
        set(system pc-windows-msvc)
    elseif(CMAKE_SYSTEM_NAME STREQUAL "Darwin")
        set(system apple-darwin)
    elseif(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_C_COMPILER MATCHES "musl")
        set(system unknown-linux-musl)
    elseif(CMAKE_SYSTEM_NAME STREQUAL "Linux")
        set(system unknown-linux-gnu)
    endif()

    if(NOT system OR NOT processor MATCHES "^(x86_64|aarch64)$" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
        message(
            FATAL_ERROR
            "Set BLOCKSPN_RUST_TARGET to Rust's triple for ${CMAKE_SYSTEM_NAME} on '${processor}'"
        )
    endif()
    set(${out} ${processor}-${system} PARENT_SCOPE)
endfunction()

if(BLOCKSPN_RUST_TARGET)
    set(rust_target ${BLOCKSPN_RUST_TARGET})
elseif(CMAKE_CROSSCOMPILING OR WIN32 OR APPLE)
    # Even a native compiler on Windows or macOS can differ from Rust's host in ABI or processor.
    blockspn_match_c_compiler(rust_target)
else()
    set(rust_target ${rust_host})
endif()
message(STATUS "blockspn ${PROJECT_VERSION} for ${rust_target}")

# What `rustc --print native-static-libs` lists, less what every C compiler links anyway.
if(WIN32)
    set(system_libraries ntdll userenv ws2_32 dbghelp)
elseif(APPLE)
    set(system_libraries iconv)
elseif(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    set(system_libraries
        util
        rt
        pthread
        m
        dl
    )
else()
    set(system_libraries pthread m ${CMAKE_DL_LIBS})
endif()
