// B^T B, formed explicitly, with what is known of its rounding error E.
#pragma once

#include "accuracy/quantization_error.hpp"
#include "operator/operator.hpp"

namespace topsvd {

struct GramMatrix {
  Matrix matrix;
  GramRounding rounding;
  QuantizationError quantization;  ///< Comes on top of that.
  Vector removed;                  ///< Its square was subtracted after summing. May be empty.
  Vector summed_lengths;           ///< The D of GramRounding.
  /// Random vectors of unit variance times E, which measure it. May have no rows.
  Matrix probed_errors;
};

/// From the sums that the first pass made.
GramMatrix adopt_gram(const Context& context, FusedGram fused);
/// By one pass. `probes` have entries of variance 1/3, and may be none.
GramMatrix form_gram(const Context& context, bool transposed, GramArithmetic arithmetic,
                     ConstBlock probes);

}  // namespace topsvd
