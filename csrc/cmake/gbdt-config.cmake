# Defines the targets gbdt::gbdt (the shared library) and gbdt::static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/gbdt-targets.cmake)
