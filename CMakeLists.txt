cmake_minimum_required(VERSION 3.24)

file(STRINGS python/topsvd/_version.py version_line)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(topsvd VERSION ${version} LANGUAGES CXX)

if(MSVC)
  message(FATAL_ERROR "topsvd's kernels use GCC's and Clang's vector extensions and options, which "
                      "MSVC lacks. Build it with MinGW-w64's GCC or Clang.")
endif()
list(LENGTH CMAKE_OSX_ARCHITECTURES architectures)
if(architectures GREATER 1)
  message(FATAL_ERROR "topsvd's kernels differ between CPUs. Build one architecture at a time.")
endif()

option(TOPSVD_BUILD_TESTS "Build the C++ tests and the example" OFF)
option(TOPSVD_INSTRUMENTS "Build in what only tests and benchmarks use" ${TOPSVD_BUILD_TESTS})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# Sources compile in batches, which share the work on their headers and take half the time.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 15)

find_package(Threads REQUIRED)

function(topsvd_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PRIVATE ${topsvd_SOURCE_DIR}/cpp/include
                                               ${topsvd_SOURCE_DIR}/cpp/src)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
  target_compile_definitions(${target} PRIVATE $<$<BOOL:${TOPSVD_INSTRUMENTS}>:TOPSVD_INSTRUMENTS>)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_EXTENSIONS OFF)
endfunction()

add_subdirectory(cpp)

if(SKBUILD AND PROJECT_IS_TOP_LEVEL)
  set(PYBIND11_FINDPYTHON ON)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_core NO_EXTRAS
    cpp/bindings/arrays.cpp
    cpp/bindings/bound_request.cpp
    cpp/bindings/input.cpp
    cpp/bindings/module.cpp
    cpp/bindings/regression.cpp
    cpp/bindings/rows.cpp
    cpp/bindings/scipy_blas.cpp
    cpp/bindings/solve.cpp
    cpp/bindings/stacks.cpp
    cpp/bindings/streams.cpp
    cpp/bindings/sweeps.cpp
    cpp/bindings/rules.cpp)
  if(TOPSVD_INSTRUMENTS)
    target_sources(_core PRIVATE cpp/instruments/bindings.cpp)
  endif()
  topsvd_configure(_core)
  set_target_properties(topsvd PROPERTIES CXX_VISIBILITY_PRESET hidden)
  target_compile_definitions(_core PRIVATE
    TOPSVD_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
  target_link_libraries(_core PRIVATE topsvd)
  install(TARGETS _core DESTINATION topsvd)
  return()
endif()

find_package(LAPACK REQUIRED)
target_sources(topsvd PRIVATE cpp/src/api.cpp cpp/src/blas/linked.cpp)
target_link_libraries(topsvd PRIVATE LAPACK::LAPACK)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(topsvdConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS topsvd EXPORT topsvdTargets)
install(DIRECTORY cpp/include/ DESTINATION include)
install(EXPORT topsvdTargets NAMESPACE topsvd:: DESTINATION lib/cmake/topsvd)
install(FILES cpp/topsvdConfig.cmake ${PROJECT_BINARY_DIR}/topsvdConfigVersion.cmake
        DESTINATION lib/cmake/topsvd)

if(TOPSVD_BUILD_TESTS)
  enable_testing()
  add_subdirectory(cpp/tests)
endif()
