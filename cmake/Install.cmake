# Installs the libraries and headers, with CMake and pkg-config files that find them wherever the prefix moves.

include(CMakePackageConfigHelpers)

install(TARGETS blockspn blockspn_static blockspn_cpp EXPORT blockspn)
install(FILES "${archive}" TYPE LIB)
install(FILES include/blockspn.h bindings/cpp/blockspn.hpp TYPE INCLUDE)
install(DIRECTORY bindings/cpp/blockspn TYPE INCLUDE)
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/blockspn")

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/blockspn")
install(EXPORT blockspn NAMESPACE blockspn:: FILE blockspnTargets.cmake DESTINATION "${package_dir}")
write_basic_package_version_file(blockspnConfigVersion.cmake COMPATIBILITY ${compatibility})
install(
    FILES cmake/blockspnConfig.cmake "${PROJECT_BINARY_DIR}/blockspnConfigVersion.cmake"
    DESTINATION "${package_dir}"
)

function(blockspn_install_pkg_config name libraries)
    file(RELATIVE_PATH libdir_to_includedir "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
    list(TRANSFORM system_libraries PREPEND -l)
    list(JOIN system_libraries " " system_flags)
    string(CONFIGURE "${libraries}" libraries @ONLY)
    configure_file(cmake/blockspn.pc.in ${name}.pc @ONLY)
    install(FILES "${PROJECT_BINARY_DIR}/${name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()

blockspn_install_pkg_config(blockspn [[-L${libdir} -lblockspn]])
# `pkg-config --static` alone would not do: given both libraries, a linker takes the shared one.
blockspn_install_pkg_config(blockspn-static [[${libdir}/@archive_name@ @system_flags@]])
