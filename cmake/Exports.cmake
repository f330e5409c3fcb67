# Makes a shared library take a header's functions from the archives that it links, and export nothing else.
function(blockspn_export_only_declared target header)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
    # A declaration starts its line, and no parenthesis comes before its name.
    file(STRINGS "${header}" declarations REGEX "^[a-z][^(]*[ *]bspn_[a-z0-9_]+\\(")
    string(REGEX MATCHALL "bspn_[a-z0-9_]+\\(" names "${declarations}")
    string(REPLACE "(" "" names "${names}")

    if(WIN32)
        set(list_file "${PROJECT_BINARY_DIR}/exports.def")
        list(JOIN names "\n" lines)
        set(text "EXPORTS\n${lines}\n")
        target_sources(${target} PRIVATE "${list_file}")
        set_target_properties(${target} PROPERTIES WINDOWS_EXPORT_ALL_SYMBOLS OFF)
        target_link_options(${target} PRIVATE "LINKER:$<IF:$<BOOL:${MINGW}>,--gc-sections,/OPT:REF>")
    elseif(APPLE)
        set(list_file "${PROJECT_BINARY_DIR}/exports.txt")
        list(JOIN names "\n_" lines)
        set(text "_${lines}\n")
        target_link_options(${target} PRIVATE "LINKER:-dead_strip,-exported_symbols_list,${list_file}")
    else()
        set(list_file "${PROJECT_BINARY_DIR}/exports.map")
        list(JOIN names ";\n" lines)
        set(text "{\nglobal:\n${lines};\nlocal: *;\n};\n")
        # Unlike the other two lists, a version script takes nothing out of an archive.
        list(TRANSFORM names PREPEND "LINKER:--undefined=")
        target_link_options(
            ${target}
            PRIVATE ${names} "LINKER:--gc-sections,--as-needed,-z,relro,-z,now,--version-script=${list_file}"
        )
    endif()
    file(CONFIGURE OUTPUT "${list_file}" CONTENT "${text}")
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${list_file}")
endfunction()
