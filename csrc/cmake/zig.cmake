# A toolchain file for the Clang, libc++ and system headers that the `ziglang` package contains.
# GBDT_ZIG is the path of the zig executable, and GBDT_ZIG_TARGET a target such as
# x86_64-windows-gnu. To cross-compile, also set CMAKE_SYSTEM_NAME.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES GBDT_ZIG GBDT_ZIG_TARGET)
set(CMAKE_CXX_COMPILER ${GBDT_ZIG} c++ -target ${GBDT_ZIG_TARGET})
# The archiver is a subcommand, which CMAKE_AR cannot express.
set(CMAKE_CXX_CREATE_STATIC_LIBRARY
  "<CMAKE_COMMAND> -E rm -f <TARGET>" "\"${GBDT_ZIG}\" ar rcs <TARGET> <OBJECTS>")
set(CMAKE_RC_COMPILER ${GBDT_ZIG})  # CMake requires one for Windows, but there is no resource file
# zig enables UBSan and debug information by default.
set(CMAKE_CXX_FLAGS_INIT "-fno-sanitize=undefined -g0")
# Its driver supports neither CMake's precompiled headers nor the linker's dependency files.
set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
