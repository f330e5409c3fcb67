# Has CPack pack the installed files as blockspn-VERSION-TARGET.tar.gz, or .zip for Windows.

set(CPACK_PACKAGE_FILE_NAME blockspn-${PROJECT_VERSION}-${rust_target})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
if(WIN32)
    set(CPACK_GENERATOR ZIP)
else()
    set(CPACK_GENERATOR TGZ)
endif()
include(CPack)
