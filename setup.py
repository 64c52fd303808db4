"""Builds the native module and libgbdt with csrc/CMakeLists.txt.

Optional environment variables:

CMAKE_ARGS
    Additional options for CMake's configure step.
CXX
    The compiler. On Windows, the default is the Clang in the ziglang package.
GBDT_BUILD_DIR
    A persistent build directory, which makes builds incremental.
GBDT_SOURCE_DIR
    The copy of csrc that GBDT_BUILD_DIR was configured with, such as an unpacked sdist's.
"""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


def get_platform_options() -> list[str]:
    """Returns the CMake options that select the compiler and the target architecture."""
    if sys.platform == "win32" and "CXX" not in os.environ:
        import ziglang

        architecture = "aarch64" if sysconfig.get_platform() == "win-arm64" else "x86_64"
        return [
            f"-DCMAKE_TOOLCHAIN_FILE={Path('csrc/cmake/zig.cmake').resolve().as_posix()}",
            f"-DGBDT_ZIG={Path(ziglang.__path__[0], 'zig.exe').as_posix()}",
            f"-DGBDT_ZIG_TARGET={architecture}-windows-gnu",
        ]
    if sys.platform == "darwin":
        # cibuildwheel sets ARCHFLAGS. Under Rosetta, CMake would default to arm64.
        architectures = os.environ.get("ARCHFLAGS", "").split()[1::2] or [platform.machine()]
        return [f"-DCMAKE_OSX_ARCHITECTURES={';'.join(architectures)}"]
    return []


class CMakeBuildExt(build_ext):
    def build_extension(self, ext: Extension) -> None:
        source_directory = os.environ.get("GBDT_SOURCE_DIR", "csrc")
        build_directory = os.environ.get("GBDT_BUILD_DIR", str(self.build_temp))
        package_directory = Path(self.get_ext_fullpath(ext.name)).parent.resolve()
        options = [
            "-GNinja",
            "-DGBDT_PYTHON=ON",
            "-DCMAKE_INSTALL_LIBDIR=lib",
            "-DCMAKE_INSTALL_BINDIR=lib",  # the directory of a DLL
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-Dpybind11_DIR={pybind11.get_cmake_dir()}",
            *get_platform_options(),
            *shlex.split(os.environ.get("CMAKE_ARGS", "")),
        ]
        # --fresh discards cached paths to the deleted tools of a previous isolated build. A
        # persistent directory discards only the cached properties of the previous interpreter.
        is_persistent = "GBDT_BUILD_DIR" in os.environ
        cache_options = ["-U*Python*", "-U*PYTHON*"] if is_persistent else ["--fresh"]
        for arguments in (
            [*cache_options, "-S", source_directory, "-B", build_directory, *options],
            ["--build", build_directory],
            ["--install", build_directory, "--prefix", str(package_directory)],
        ):
            subprocess.run(["cmake", *arguments], check=True)

    def copy_extensions_to_source(self) -> None:
        """Also copies libgbdt and its headers, which an editable install requires."""
        super().copy_extensions_to_source()
        for directory in ("include", "lib"):
            source_directory = Path(self.build_lib, "gbdt", directory)
            shutil.copytree(source_directory, Path("gbdt", directory), dirs_exist_ok=True)


setup(ext_modules=[Extension("gbdt._core", sources=[])], cmdclass={"build_ext": CMakeBuildExt})
