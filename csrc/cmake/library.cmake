# The shared and static libgbdt, with its CMake package and pkg-config file.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

file(STRINGS include/gbdt/gbdt.h abi_definition REGEX "^#define GBDT_ABI_VERSION")
string(REGEX MATCH "[0-9]+" abi_version "${abi_definition}")

add_library(gbdt SHARED ${objects})
set_target_properties(gbdt PROPERTIES SOVERSION ${abi_version})
# Hidden visibility alone would leave the standard library's templates exported.
if(WIN32)
  # With a module definition file, gbdt.h needs no dllimport and serves both libraries.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/gbdt/gbdt.h)
  file(READ include/gbdt/gbdt.h header_text)
  string(REGEX MATCHALL "gbdt_[a-z0-9_]+\\(" function_names "${header_text}")
  list(REMOVE_DUPLICATES function_names)
  string(REGEX REPLACE "\\(;?" "\n" export_lines "${function_names}")
  file(CONFIGURE OUTPUT gbdt.def CONTENT "EXPORTS\n${export_lines}")
  target_sources(gbdt PRIVATE ${PROJECT_BINARY_DIR}/gbdt.def)
  install(FILES $<TARGET_LINKER_FILE:gbdt> TYPE LIB RENAME gbdt.lib)  # the name that MSVC expects
elseif(NOT APPLE)
  target_link_options(gbdt PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
endif()
target_link_libraries(gbdt PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

add_library(gbdt_static STATIC ${objects})
set_target_properties(gbdt_static PROPERTIES OUTPUT_NAME gbdt EXPORT_NAME static)
target_link_libraries(gbdt_static INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
# A program that is linked as C does not get the C++ runtime libraries by default.
if(APPLE OR WIN32)
  set(runtime_library c++)
else()
  set(runtime_library stdc++)
endif()
target_link_libraries(gbdt_static INTERFACE $<INSTALL_INTERFACE:${runtime_library}> m)

foreach(library gbdt gbdt_static)
  set_target_properties(${library} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
add_library(gbdt::gbdt ALIAS gbdt)
add_library(gbdt::static ALIAS gbdt_static)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/gbdt)
file(RELATIVE_PATH relative_include_directory ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(private_libraries ${runtime_library} m ${CMAKE_DL_LIBS})
list(JOIN private_libraries " -l" private_library_flags)
configure_file(cmake/gbdt.pc.in gbdt.pc @ONLY)
write_basic_package_version_file(gbdt-config-version.cmake COMPATIBILITY SameMajorVersion)

install(TARGETS gbdt gbdt_static EXPORT gbdt-targets)
install(DIRECTORY include/gbdt TYPE INCLUDE)
install(EXPORT gbdt-targets NAMESPACE gbdt:: DESTINATION ${package_directory})
install(FILES cmake/gbdt-config.cmake ${PROJECT_BINARY_DIR}/gbdt-config-version.cmake
  DESTINATION ${package_directory})
install(FILES ${PROJECT_BINARY_DIR}/gbdt.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
