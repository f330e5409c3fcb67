# The C example as a Windows program, from the sources in EXAMPLES_DIR and an installed blockspn.
cmake_minimum_required(VERSION 3.22)
project(example C RC)

find_package(blockspn REQUIRED)

set(sources
    train.c
    split.c
    flags.c
    learn.c
    progress.c
    support.c
)
list(TRANSFORM sources PREPEND "${EXAMPLES_DIR}/")

add_executable(train ${sources} utf8.rc)
target_link_libraries(train PRIVATE blockspn::blockspn)
add_custom_command(
    TARGET train
    POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E copy $<TARGET_RUNTIME_DLLS:train> $<TARGET_FILE_DIR:train>
    COMMAND_EXPAND_LISTS
)

add_executable(train_static ${sources} utf8.rc)
target_link_libraries(train_static PRIVATE blockspn::static)
