// Compiled once for each instruction set, which TOPSVD_ISA names.
#include "kernels/bytes.hpp"
#include "kernels/centring.hpp"
#include "kernels/dense.hpp"
#include "kernels/fused_rows.hpp"
#include "kernels/gemm.hpp"
#include "kernels/gram.hpp"
#include "kernels/integer_gram.hpp"
#include "kernels/moments.hpp"
#include "kernels/quantize.hpp"
#include "kernels/reflections.hpp"
#include "kernels/rows.hpp"
#include "kernels/sparse.hpp"
#include "kernels/staging.hpp"
#include "kernels/symmetric.hpp"
#include "kernels/transpose.hpp"

#define TOPSVD_QUOTE(name) #name
#define TOPSVD_DEFINE_SET(name) \
  extern const KernelSet name##_kernels = name::set(TOPSVD_QUOTE(name))
#define TOPSVD_EXPAND_AND_DEFINE_SET(name) TOPSVD_DEFINE_SET(name)

namespace topsvd {
namespace TOPSVD_ISA {

template <class T>
constexpr FusedKernels<T> fused_kernels = {piece_size<T>, pack_runs<T>, fused_product<T>,
                                           flush_runs<T>};

template <class T>
constexpr Kernels<T> table = {
    dots<T>,     combine<T>,       fused_kernels<T>, apply_centring<T>, gemm<T>,        gram<T>,
    quantize<T>, transpose<T>,     stage<T>,         column_moments<T>, row_moments<T>, gather<T>,
    scatter<T>,  multiply_slab<T>, standardize<T>,   add_lengths<T>,    combine_rows<T>};

constexpr KernelSet set(const char* name) noexcept {
  return {name,
          Index{fused_groups_at_once} * vector_group,
          table<float>,
          table<double>,
          {update_and_multiply, bisect, inverse_iteration},
          {word_strip, integer_gram<2>, bytes_per_word, pack_bytes, byte_gram},
          genotype_kernels(),
          dot,
          find_reflections,
          reflect,
          reflect_columns};
}

}  // namespace TOPSVD_ISA

TOPSVD_EXPAND_AND_DEFINE_SET(TOPSVD_ISA);

}  // namespace topsvd
