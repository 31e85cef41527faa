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

add_library(topsvd STATIC
  cpp/src/accuracy/miss_chance.cpp
  cpp/src/accuracy/quantization_error.cpp
  cpp/src/accuracy/rounding_model.cpp
  cpp/src/accuracy/triplet_rule.cpp
  cpp/src/blas/threads.cpp
  cpp/src/decompose.cpp
  cpp/src/eigen/convergence_test.cpp
  cpp/src/eigen/orthogonality_loss.cpp
  cpp/src/eigen/lanczos.cpp
  cpp/src/eigen/lanczos_basis.cpp
  cpp/src/eigen/polish.cpp
  cpp/src/eigen/power.cpp
  cpp/src/eigen/rayleigh_ritz.cpp
  cpp/src/eigen/subspace_iteration.cpp
  cpp/src/eigh.cpp
  cpp/src/kernels/dispatch.cpp
  cpp/src/kernels/through_blas.cpp
  cpp/src/linalg/blocks.cpp
  cpp/src/linalg/divide_and_conquer.cpp
  cpp/src/linalg/factorizations.cpp
  cpp/src/linalg/orthogonalize.cpp
  cpp/src/linalg/rows.cpp
  cpp/src/linalg/sign_rule.cpp
  cpp/src/linalg/start_block.cpp
  cpp/src/linalg/symmetric.cpp
  cpp/src/linalg/triangular.cpp
  cpp/src/linalg/tridiagonal.cpp
  cpp/src/model/apply.cpp
  cpp/src/model/batches.cpp
  cpp/src/model/dense_rows.cpp
  cpp/src/model/gaps.cpp
  cpp/src/model/sparse_rows.cpp
  cpp/src/operator/column_stats.cpp
  cpp/src/operator/gram_matrix.cpp
  cpp/src/operator/observed_columns.cpp
  cpp/src/operator/operator.cpp
  cpp/src/plan/cost_model.cpp
  cpp/src/plan/gram_planner.cpp
  cpp/src/plan/kernel_choice.cpp
  cpp/src/plan/plan.cpp
  cpp/src/plan/planner.cpp
  cpp/src/plan/spectrum_estimate.cpp
  cpp/src/plan/symmetric_plan.cpp
  cpp/src/plan/validate.cpp
  cpp/src/sources/blocks.cpp
  cpp/src/sources/complex.cpp
  cpp/src/sources/dense/genotypes.cpp
  cpp/src/sources/dense/moments.cpp
  cpp/src/sources/dense/product.cpp
  cpp/src/sources/dense/source.cpp
  cpp/src/sources/gram_sweep.cpp
  cpp/src/sources/panel_source.cpp
  cpp/src/sources/products.cpp
  cpp/src/sources/residual.cpp
  cpp/src/sources/sparse/compressed.cpp
  cpp/src/sources/sparse/exchange.cpp
  cpp/src/sources/sparse/gram.cpp
  cpp/src/sources/sparse/product.cpp
  cpp/src/sources/sparse/source.cpp
  cpp/src/sources/sparse/strips.cpp
  cpp/src/stack.cpp
  cpp/src/support/memory.cpp
  cpp/src/support/resources.cpp
  cpp/src/support/system.cpp
  cpp/src/support/team.cpp
  cpp/src/svd/discarded.cpp
  cpp/src/svd/finalize.cpp
  cpp/src/svd/gram.cpp
  cpp/src/svd/iterative.cpp
  cpp/src/svd/jacobi.cpp
  cpp/src/svd/qr_svd.cpp
  cpp/src/svd/refinement.cpp
  cpp/src/svd/remainder.cpp
  cpp/src/svd/solution.cpp)
add_library(topsvd::topsvd ALIAS topsvd)
topsvd_configure(topsvd)
target_include_directories(topsvd INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>
                                            $<INSTALL_INTERFACE:include>)
target_link_libraries(topsvd PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# One copy of the kernels for each instruction set; dispatch.cpp picks among them at run time.
# Each takes further flags from TOPSVD_FLAGS_<isa>, since they are most of a sanitizer's build.
function(topsvd_add_kernels isa)
  add_library(topsvd_${isa} OBJECT cpp/src/kernels/kernel_set.cpp)
  topsvd_configure(topsvd_${isa})
  set_target_properties(topsvd_${isa} PROPERTIES UNITY_BUILD OFF CXX_VISIBILITY_PRESET hidden)
  target_compile_definitions(topsvd_${isa} PRIVATE TOPSVD_ISA=${isa})
  target_compile_options(topsvd_${isa} PRIVATE -ffp-contract=fast -fno-math-errno -Wno-psabi ${ARGN})
  target_compile_options(topsvd_${isa} PRIVATE ${TOPSVD_FLAGS_${isa}})
  target_sources(topsvd PRIVATE $<TARGET_OBJECTS:topsvd_${isa}>)
endfunction()

topsvd_add_kernels(baseline)
# The compiler is asked, since on a Mac its target may not be the machine's own CPU.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" TOPSVD_TARGETS_X86)
if(TOPSVD_TARGETS_X86)
  topsvd_add_kernels(avx2 -mavx2 -mfma)
  topsvd_add_kernels(avx512 -mavx512f -mavx512vl -mavx512dq -mavx512bw -mfma)
endif()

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
