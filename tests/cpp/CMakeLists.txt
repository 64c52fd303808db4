find_package(doctest CONFIG)
if(NOT doctest_FOUND)
  message(FATAL_ERROR "The C++ unit tests require doctest: install Debian's doctest-dev, or the "
    "doctest package of Homebrew or conda-forge")
endif()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER test_sources EXCLUDE REGEX "/tests/cpp/main\\.cpp$")
add_executable(unit_tests ${test_sources})
target_include_directories(unit_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(unit_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_precompile_headers(unit_tests PRIVATE ${standard_headers} <doctest/doctest.h>)
target_link_libraries(unit_tests PRIVATE gbdt::static doctest::doctest)
enable_unity_build_by_directory(unit_tests)

# main.cpp configures doctest.h before including it, so it cannot use the precompiled header.
target_sources(unit_tests PRIVATE main.cpp)
set_source_files_properties(main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -O0)

# Only the fuzzers use the coverage instrumentation. It is slow to compile, and so is optimizing
# code that has sanitizer checks.
if(GBDT_FUZZ)
  target_compile_options(unit_tests PRIVATE -fno-sanitize=fuzzer-no-link -O0)
endif()

# The real CUDA kernels, compiled as C++ against the emulator.
set(cuda_source ${PROJECT_SOURCE_DIR}/backend/cuda/kernels/library.cu)
set_source_files_properties(${cuda_source} PROPERTIES LANGUAGE CXX)
add_library(cuda_emulator MODULE ${cuda_source})
target_include_directories(cuda_emulator PRIVATE ../cuda/emulator)
target_compile_options(cuda_emulator PRIVATE -Wno-unknown-pragmas)
if(GBDT_FUZZ)
  target_compile_options(cuda_emulator PRIVATE -fno-sanitize=fuzzer-no-link)
endif()
add_dependencies(unit_tests cuda_emulator)
target_compile_definitions(unit_tests PRIVATE GBDT_CUDA_EMULATOR="$<TARGET_FILE:cuda_emulator>")
