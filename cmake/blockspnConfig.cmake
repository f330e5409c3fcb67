include("${CMAKE_CURRENT_LIST_DIR}/blockspnTargets.cmake")
