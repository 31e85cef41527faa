// The fused product of a block of vectors with variants whose calls stay packed.
#pragma once

#include <cstring>

#include "sources/dense/tiles.hpp"
#include "sources/implicit_terms.hpp"

namespace topsvd {

class CallProduct {
 public:
  /// B's rows must be variants. `vectors` and `offset_dots` are from ImplicitTerms::prepare.
  CallProduct(const RawMatrix& variants, const Standardization& standardization,
              Strided<const float> vectors, const ImplicitTerms& terms, const Vector& offset_dots)
      : variants_(variants),
        standardization_(standardization),
        terms_(terms),
        offset_dots_(offset_dots),
        count_(vectors.rows),
        vectors_(Array<float>::zeros(round_up(count_, vector_group),
                                     round_up(vectors.cols, call_grain))) {
    copy(vectors, strided(vectors_));
  }

  /// Adds the share of some variants to `total`.
  void add_rows(Team& team, Range span, PartialImages<Block>& total) const {
    constexpr Index depth = 64;
    constexpr Index tiles_per_flush = 12;  // Rounding grows with the length of a running sum.
    const auto bytes = Array<std::uint8_t>::zeros(depth, vectors_.cols / 4 + 4);
    const auto recent = Array<float>::zeros(vectors_.rows, vectors_.cols);
    const Array<float> products(vectors_.rows, depth);
    const GenotypeKernels& multiply = active_kernels().genotypes;
    for (Index first = span.begin, done = 1; first < span.end; first += depth, ++done) {
      team.checkpoint();
      const Range outer = span.piece(first, depth);
      float values[4 * depth] = {};
      load(outer, bytes, values);
      const CallRows rows{bytes.top(round_up(outer.size(), 2)), vectors_.cols, values};
      fill_zero(products);
      for (Index j = 0; j < vectors_.rows; j += vector_group) {
        multiply.dots(rows, vectors_.row_range({j, j + vector_group}),
                      products.row_range({j, j + vector_group}));
      }
      terms_.prepare_transpose(strided(products.top(count_).left(outer.size())), first,
                               offset_dots_.data(), total.offset_sums.data());
      for (Index j = 0; j < vectors_.rows; j += vector_group) {
        multiply.combine(rows, products.row_range({j, j + vector_group}),
                         recent.row_range({j, j + vector_group}));
      }
      if (done % tiles_per_flush == 0 || outer.end == span.end) {
        flush(recent.top(count_).left(variants_.cols), total.sums);
      }
    }
  }

 private:
  void load(Range outer, View<std::uint8_t> bytes, float* values) const {
    for (Index i = 0; i < outer.size(); ++i) {
      const Index variant = outer.begin + i;
      std::memcpy(bytes.row(i), variants_.data + variant * variants_.row_step / 4,
                  ceil_div(variants_.cols, 4));
      for (int code = 0; code < 4; ++code) {
        // Without a fill, only padding can hold the missing code, and that must not give a NaN.
        const double value = standardization_.staged(dosage_of_code[code], 0, variant);
        values[4 * i + code] = std::isnan(value) ? 0 : static_cast<float>(value);
      }
    }
  }

  RawMatrix variants_;
  const Standardization& standardization_;
  const ImplicitTerms& terms_;
  const Vector& offset_dots_;
  Index count_;
  Array<float> vectors_;
};

}  // namespace topsvd
