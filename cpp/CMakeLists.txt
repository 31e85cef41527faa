# The core library. In a folder of its own, its objects outlast the cleaning that pip's next build
# does, so that only the bindings are compiled again.
add_library(topsvd STATIC
  src/accuracy/miss_chance.cpp
  src/accuracy/quantization_error.cpp
  src/accuracy/rounding_model.cpp
  src/accuracy/triplet_rule.cpp
  src/blas/threads.cpp
  src/decompose.cpp
  src/eigen/convergence_test.cpp
  src/eigen/orthogonality_loss.cpp
  src/eigen/lanczos.cpp
  src/eigen/lanczos_basis.cpp
  src/eigen/polish.cpp
  src/eigen/power.cpp
  src/eigen/rayleigh_ritz.cpp
  src/eigen/subspace_iteration.cpp
  src/eigh.cpp
  src/kernels/dispatch.cpp
  src/kernels/through_blas.cpp
  src/linalg/blocks.cpp
  src/linalg/divide_and_conquer.cpp
  src/linalg/factorizations.cpp
  src/linalg/orthogonalize.cpp
  src/linalg/rows.cpp
  src/linalg/sign_rule.cpp
  src/linalg/start_block.cpp
  src/linalg/symmetric.cpp
  src/linalg/triangular.cpp
  src/linalg/tridiagonal.cpp
  src/model/apply.cpp
  src/model/batches.cpp
  src/model/dense_rows.cpp
  src/model/gaps.cpp
  src/model/sparse_rows.cpp
  src/operator/column_stats.cpp
  src/operator/gram_matrix.cpp
  src/operator/observed_columns.cpp
  src/operator/operator.cpp
  src/plan/cost_model.cpp
  src/plan/gram_planner.cpp
  src/plan/kernel_choice.cpp
  src/plan/plan.cpp
  src/plan/planner.cpp
  src/plan/spectrum_estimate.cpp
  src/plan/symmetric_plan.cpp
  src/plan/validate.cpp
  src/sources/blocks.cpp
  src/sources/complex.cpp
  src/sources/dense/genotypes.cpp
  src/sources/dense/moments.cpp
  src/sources/dense/product.cpp
  src/sources/dense/source.cpp
  src/sources/gram_sweep.cpp
  src/sources/panel_source.cpp
  src/sources/products.cpp
  src/sources/residual.cpp
  src/sources/sparse/compressed.cpp
  src/sources/sparse/exchange.cpp
  src/sources/sparse/gram.cpp
  src/sources/sparse/product.cpp
  src/sources/sparse/source.cpp
  src/sources/sparse/strips.cpp
  src/stack.cpp
  src/support/memory.cpp
  src/support/resources.cpp
  src/support/system.cpp
  src/support/team.cpp
  src/svd/discarded.cpp
  src/svd/finalize.cpp
  src/svd/gram.cpp
  src/svd/iterative.cpp
  src/svd/jacobi.cpp
  src/svd/qr_svd.cpp
  src/svd/refinement.cpp
  src/svd/remainder.cpp
  src/svd/solution.cpp)
add_library(topsvd::topsvd ALIAS topsvd)
topsvd_configure(topsvd)
target_include_directories(topsvd INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>
                                            $<INSTALL_INTERFACE:include>)
target_link_libraries(topsvd PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# One copy of the kernels for each instruction set; dispatch.cpp picks among them at run time.
# Each takes further flags from TOPSVD_FLAGS_<isa>, since they are most of a sanitizer's build.
function(topsvd_add_kernels isa)
  add_library(topsvd_${isa} OBJECT src/kernels/kernel_set.cpp)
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
