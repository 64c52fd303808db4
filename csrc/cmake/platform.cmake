# Checks the target platform, and sets GBDT_TARGETS_X86_64.
include(CheckCXXSymbolExists)

# The core needs GNU vector extensions and 128-bit integers. GCC for Windows has both, but it spills
# AVX registers with aligned instructions to a stack that it does not align.
if(WIN32 AND NOT (MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL Clang))
  message(FATAL_ERROR "On Windows, gbdt requires Clang for MinGW. `pip install` provides it. To "
    "run CMake directly, see docs/c-api.md.")
endif()

list(LENGTH CMAKE_OSX_ARCHITECTURES architecture_count)
if(architecture_count GREATER 1)
  message(FATAL_ERROR "CMAKE_OSX_ARCHITECTURES must name one architecture, because each has "
    "separate kernels")
endif()

# Asks the compiler, because CMAKE_SYSTEM_PROCESSOR may describe the host instead of the target.
check_cxx_symbol_exists(__x86_64__ "" GBDT_TARGETS_X86_64)
