"""Builds the examples: python setup.py build_ext --inplace"""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

import gbdt

scoring = Extension(
    "scoring",
    ["scoring.pyx"],
    include_dirs=[gbdt.get_include()],
    libraries=["gbdt"],
    library_dirs=[gbdt.get_library_dir()],
    runtime_library_dirs=[gbdt.get_library_dir()],
)
losses = Extension("losses", ["losses.pyx"])  # a custom loss does not link against libgbdt

# The include path lets Cython find gbdt/capi.pxd in an editable install too.
setup(ext_modules=cythonize([scoring, losses], include_path=[str(Path(gbdt.__file__).parents[1])]))
