// B^T B, formed explicitly, with what is known of its rounding error E.
#pragma once

#include "accuracy/quantization_error.hpp"
#include "operator/operator.hpp"

namespace topsvd {

struct GramMatrix {
  Matrix matrix;
  GramRounding rounding;
  QuantizationError quantization;  ///< This error is in addition to `rounding`.
  /// The scaled mean, whose outer product was subtracted after summing. It may be empty.
  Vector removed;
  Vector summed_lengths;  ///< The D of GramRounding.
  /// Random vectors of unit variance times E, which measure it. May have no rows.
  Matrix probed_errors;
};

/// Makes the Gram matrix from the sums of the statistics' pass.
GramMatrix adopt_gram(const Context& context, FusedGram fused);
/// Sums it in one pass. `probes` has entries of variance 1/3, and may have no rows.
GramMatrix form_gram(const Context& context, bool transposed, GramArithmetic arithmetic,
                     ConstBlock probes);

}  // namespace topsvd
