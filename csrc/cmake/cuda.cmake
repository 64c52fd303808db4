# libgbdt_cuda, which the core loads on demand. It links the CUDA runtime statically, so at run time
# it needs only the driver.
set(GBDT_CUDA AUTO CACHE STRING "Build libgbdt_cuda on Linux: ON, OFF, or AUTO if a working nvcc is found")
set(GBDT_CUDA_ARCHITECTURES "80;90" CACHE STRING "The compute capabilities to compile for, ascending")
if(NOT GBDT_CUDA OR (GBDT_CUDA STREQUAL AUTO AND NOT CMAKE_SYSTEM_NAME STREQUAL Linux))
  return()
endif()

# Device code calls constexpr functions of the core. A fused multiply-add would change the model.
set(nvcc_options -std=c++20 -O3 --expt-relaxed-constexpr --fmad=false -ccbin ${CMAKE_CXX_COMPILER}
  -shared -cudart static -Xcompiler -fPIC,-fvisibility=hidden -Xlinker --exclude-libs,ALL)

# An nvcc that is too old, or that rejects the host compiler, must not fail a CPU installation.
find_program(GBDT_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATH_SUFFIXES bin)
set(nvcc_error "nvcc was not found")
if(GBDT_NVCC)
  # The wheels on PyPI put the runtime in lib, where nvcc expects lib64.
  get_filename_component(nvcc_directory ${GBDT_NVCC} DIRECTORY)
  list(APPEND nvcc_options -L${nvcc_directory}/../lib)
  file(WRITE ${PROJECT_BINARY_DIR}/nvcc_probe.cu "__global__ void probe(const __grid_constant__ int) {}\n")
  execute_process(COMMAND ${GBDT_NVCC} ${nvcc_options} -arch=sm_80 nvcc_probe.cu -o nvcc_probe.so
    WORKING_DIRECTORY ${PROJECT_BINARY_DIR} RESULT_VARIABLE nvcc_status ERROR_VARIABLE nvcc_error)
endif()
if(NOT nvcc_status EQUAL 0)
  if(NOT GBDT_CUDA STREQUAL AUTO)
    message(FATAL_ERROR "GBDT_CUDA is set, but: ${nvcc_error}")
  endif()
  message(STATUS "Building without CUDA: ${nvcc_error}")
  return()
endif()

foreach(architecture IN LISTS GBDT_CUDA_ARCHITECTURES)
  list(APPEND nvcc_options -gencode arch=compute_${architecture},code=sm_${architecture})
endforeach()
# The driver compiles this PTX for newer devices.
list(GET GBDT_CUDA_ARCHITECTURES -1 newest_architecture)
list(APPEND nvcc_options -gencode arch=compute_${newest_architecture},code=compute_${newest_architecture})
if(GBDT_WERROR)
  list(APPEND nvcc_options -Werror all-warnings)
endif()

set(cuda_library ${PROJECT_BINARY_DIR}/libgbdt_cuda.so)
set(cuda_source ${PROJECT_SOURCE_DIR}/backend/cuda/kernels/library.cu)
add_custom_command(OUTPUT ${cuda_library}
  COMMAND ${GBDT_NVCC} ${nvcc_options} -I${PROJECT_SOURCE_DIR}
    -MD -MF ${cuda_library}.d ${cuda_source} -o ${cuda_library}
  DEPENDS ${cuda_source} DEPFILE ${cuda_library}.d VERBATIM)
add_custom_target(gbdt_cuda ALL DEPENDS ${cuda_library})
install(PROGRAMS ${cuda_library} TYPE LIB)
