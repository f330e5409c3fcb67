# A user's project, which takes blockspn from SOURCE_DIR, from GIT_URL, or else from an installed prefix.
cmake_minimum_required(VERSION 3.22)
project(consumer C CXX)

# Too old for the C++ header, so blockspn::cpp must raise it.
set(CMAKE_CXX_STANDARD 11)

if(SOURCE_DIR)
    add_subdirectory("${SOURCE_DIR}" blockspn)
elseif(GIT_URL)
    include(FetchContent)
    FetchContent_Declare(blockspn GIT_REPOSITORY "${GIT_URL}" GIT_TAG main)
    FetchContent_MakeAvailable(blockspn)
else()
    find_package(blockspn ${WANTED_VERSION} REQUIRED)
endif()

add_executable(train train.c)
target_link_libraries(train PRIVATE blockspn::blockspn $<$<BOOL:${UNIX}>:m>)

add_executable(train_static train.c)
target_link_libraries(train_static PRIVATE blockspn::static)

add_executable(version version.cpp)
target_link_libraries(version PRIVATE blockspn::cpp)
