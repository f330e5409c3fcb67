# A user's project over an installed prefix. tests/cpp/run copies it out, and adds bench.cpp and arrow.h.
cmake_minimum_required(VERSION 3.22)
project(cpp_tests CXX)

find_package(blockspn REQUIRED)
link_libraries(blockspn::cpp)

# A system header's warnings would be hidden.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
add_compile_options(
    -Wall
    -Wextra
    -pedantic
    -Wconversion
    -Wsign-conversion
    -Wold-style-cast
    -Wshadow
    -Werror
)

# It replaces malloc, as AddressSanitizer does, so it comes before the sanitizers' options.
add_executable(allocations allocations.cpp)

add_compile_options(-g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=address,undefined)

add_executable(
    tests
    main.cpp
    fields.cpp
    histograms.cpp
    layers.cpp
    models.cpp
    queries.cpp
    tables.cpp
    training.cpp
    views.cpp
)
target_compile_definitions(tests PRIVATE EXPECTED_VERSION="${blockspn_VERSION}")
# Parsing the standard library once saves most of the time.
set_target_properties(tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_executable(bench bench.cpp)
