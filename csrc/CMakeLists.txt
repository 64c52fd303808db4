cmake_minimum_required(VERSION 3.20)
project(gbdt VERSION 0.1.0 LANGUAGES CXX)

option(GBDT_PYTHON "Build the Python module" OFF)
option(GBDT_FUZZ "Build the fuzzers (requires Clang)" OFF)
option(GBDT_UNIT_TESTS "Build the C++ unit tests (requires doctest)" OFF)
option(GBDT_UNITY_BUILD "Compile each directory as one translation unit" ON)
set(GBDT_MERGE_DIRECTORIES ON CACHE STRING
  "Merge the translation units of related directories (ON), of all of them (ALL) or of none (OFF)")
option(GBDT_ASSERTIONS "Enable GBDT_ASSERT and the assertions of libstdc++" OFF)
option(GBDT_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(cmake/platform.cmake)
find_package(Threads REQUIRED)

# A fused multiply-add rounds once instead of twice, which would make models depend on the
# instruction set.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wno-psabi)
if(GBDT_WERROR)
  add_compile_options(-Werror)
endif()
if(GBDT_ASSERTIONS)
  add_compile_definitions(GBDT_ASSERTIONS _GLIBCXX_ASSERTIONS)
endif()
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)

# Parsing the standard headers and instantiating their templates for each file would dominate the
# build time. The headers are therefore precompiled, and each directory is one unity file.
set(standard_headers <algorithm> <chrono> <cmath> <condition_variable> <functional> <memory>
  <numeric> <optional> <span> <sstream> <thread> <variant> <vector>)

function(enable_unity_build_by_directory target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${GBDT_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(target_sources ${target} SOURCES)
  foreach(source IN LISTS target_sources)
    if(source MATCHES "([^/]+)/[^/]+$")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${CMAKE_MATCH_1})
    endif()
  endforeach()
endfunction()

# Moves the `sources` of the given directories to the unity file of the first one.
function(merge_unity_directories first_directory)
  list(JOIN ARGN "|" directory_pattern)
  list(FILTER sources INCLUDE REGEX "/(${directory_pattern})/[^/]+$")
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${first_directory})
endfunction()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/python/[^/]+$")
set(kernel_sources ${sources})
list(FILTER kernel_sources INCLUDE REGEX "_kernels\\.cpp$")
list(FILTER sources EXCLUDE REGEX "_kernels\\.cpp$")

add_library(gbdt_core OBJECT ${sources})
set_source_files_properties(c_api/status.cpp PROPERTIES
  COMPILE_DEFINITIONS GBDT_VERSION="${PROJECT_VERSION}")
enable_unity_build_by_directory(gbdt_core)
# Directories that include the same headers instantiate the same templates.
if(GBDT_MERGE_DIRECTORIES STREQUAL ALL)
  merge_unity_directories(core "[a-z_]+")
elseif(GBDT_MERGE_DIRECTORIES)
  merge_unity_directories(runtime simd distributed data binning params)
  merge_unity_directories(model predict engines explain)
  merge_unity_directories(loss metric duplicates training_data features tree)
  merge_unity_directories(boosting plugins cpu cuda cart)
  merge_unity_directories(autotune learner c_api)
endif()
# A separate object file, so that benches/simulated_thread_pool.cpp can replace it at link time.
set_source_files_properties(runtime/thread_pool.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# The macros of windows.h must not reach other files.
set_source_files_properties(runtime/platform_windows.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set(objects $<TARGET_OBJECTS:gbdt_core>)

# Each kernel file is compiled once for each instruction set: see simd/begin.hpp.
set(isas scalar baseline)
if(GBDT_TARGETS_X86_64)
  list(APPEND isas avx2 avx512)
  set(intrinsic_headers <immintrin.h>)
endif()
# The core and the kernels have the same compiler options, so they share one precompiled header.
target_precompile_headers(gbdt_core PRIVATE ${standard_headers} ${intrinsic_headers})
foreach(isa IN LISTS isas)
  add_library(gbdt_${isa} OBJECT ${kernel_sources})
  target_compile_definitions(gbdt_${isa} PRIVATE GBDT_TARGET=${isa} GBDT_TARGET_${isa})
  set_target_properties(gbdt_${isa} PROPERTIES UNITY_BUILD ${GBDT_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 0
    UNITY_BUILD_UNIQUE_ID GBDT_FILE_ID)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)  # CMake would warn about the missing header
    target_precompile_headers(gbdt_${isa} REUSE_FROM gbdt_core)
  endif()
  list(APPEND objects $<TARGET_OBJECTS:gbdt_${isa}>)
endforeach()

include(cmake/library.cmake)
include(cmake/cuda.cmake)

if(GBDT_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS python/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  # One unity file, so that pybind11's templates are compiled once.
  set_target_properties(_core PROPERTIES UNITY_BUILD ${GBDT_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(_core PRIVATE $<$<CONFIG:Release>:-O1>)  # compiles faster, and runs as fast
  if(WIN32)
    # Python 3.11's pyconfig.h defines MS_WIN64 only for MSVC, and otherwise sets SIZEOF_VOID_P to 4.
    target_compile_definitions(_core PRIVATE MS_WIN64=)
  endif()
  target_link_libraries(_core PRIVATE gbdt::static)
  install(TARGETS _core LIBRARY DESTINATION .)
endif()

# The sdist has no tests directory.
if(EXISTS ${PROJECT_SOURCE_DIR}/../tests/native/fingerprint.cpp)
  add_executable(fingerprint EXCLUDE_FROM_ALL ../tests/native/fingerprint.cpp)
  target_link_libraries(fingerprint PRIVATE gbdt::static)
endif()

if(GBDT_UNIT_TESTS)
  add_subdirectory(../tests/cpp unit_tests)
endif()

if(GBDT_FUZZ)
  foreach(fuzzer fuzz_model fuzz_training)
    add_executable(${fuzzer} ../tests/native/${fuzzer}.cpp)
    target_link_libraries(${fuzzer} PRIVATE gbdt::static -fsanitize=fuzzer)
  endforeach()
endif()
