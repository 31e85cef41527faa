// Centring, scaling and weights, applied to thin blocks instead of to the matrix.
#pragma once

#include <span>

#include "sources/source.hpp"
#include "support/compensated_sum.hpp"

namespace topsvd {

using Totals = std::vector<CompensatedSum<>>;

/// With S the shifted entries, B = diag(outer_gain) (S - outer_offset inner_offset^T)
/// diag(inner_gain). One of the two offsets is the standardization's and the other is all ones.
class ImplicitTerms {
 public:
  ImplicitTerms(const Standardization& standardization, bool transposed)
      : standardization_(standardization),
        transposed_(transposed),
        inner_gain_(transposed ? standardization.root_weights : standardization.factor),
        outer_gain_(transposed ? standardization.factor : standardization.root_weights) {}

  /// Writes the vectors that S is to multiply, and returns their products with inner_offset.
  template <class T>
  Vector prepare(ConstBlock vectors, Strided<T> scaled, Range inner) const {
    Totals totals(vectors.rows);
    for (Index first = inner.begin; first < inner.end; first += tile) {
      const Range part = inner.piece(first, tile);
      for (Index j = 0; j < vectors.rows; ++j) {
        double offset_dot = 0;
        for (Index i = part.begin; i < part.end; ++i) {
          const auto entry = static_cast<T>(vectors(j, i) * entry_or(inner_gain_, i, 1));
          scaled(j, i) = entry;
          offset_dot += entry * inner_offset(i);
        }
        totals[j].add(offset_dot);
      }
    }
    Vector offset_dots(vectors.rows);
    std::ranges::transform(totals, offset_dots.begin(), &CompensatedSum<>::total);
    return offset_dots;
  }

  /// Turns products with S's rows, from row `first` on, into products with B's.
  template <class T>
  void complete_product(Strided<T> products, Index first, const double* offset_dots) const {
    if (standardization_.offset.empty() && outer_gain_.empty()) return;
    if (products.col_stride == 1) {
      for (Index j = 0; j < products.rows; ++j) {
        for (Index i = 0; i < products.cols; ++i) {
          products(j, i) =
              static_cast<T>((products(j, i) - outer_offset(first + i) * offset_dots[j]) *
                             entry_or(outer_gain_, first + i, 1));
        }
      }
      return;
    }
    for (Index i = 0; i < products.cols; ++i) {
      const double offset = outer_offset(first + i);
      const double gain = entry_or(outer_gain_, first + i, 1);
      for (Index j = 0; j < products.rows; ++j) {
        products(j, i) = static_cast<T>((products(j, i) - offset * offset_dots[j]) * gain);
      }
    }
  }

  /// The offsets and gains of some rows, which are `gap` apart.
  void of_rows(Index first, Index gap, std::span<double> offsets, double* gains) const {
    for (Index i = 0; i < std::ssize(offsets); ++i) {
      offsets[i] = outer_offset(first + i * gap);
      gains[i] = entry_or(outer_gain_, first + i * gap, 1);
    }
  }

  /// Does what `complete_product` does, and then turns the products into the coefficients for S^T.
  /// `offset_sums` collects what `finish` subtracts.
  template <class T>
  void prepare_transpose(Strided<T> products, Index first, const double* offset_dots,
                         CompensatedSum<>* offset_sums) const {
    if (standardization_.offset.empty() && outer_gain_.empty()) return;
    for (Index left = 0; left < products.cols; left += tile) {
      const Range outer = Range{0, products.cols}.piece(left, tile);
      double offsets[tile];
      double gains[tile];
      of_rows(first + left, 1, std::span(offsets).first(outer.size()), gains);
      for (Index j = 0; j < products.rows; j += tile) {
        const Range vectors = Range{0, products.rows}.piece(j, tile);
        double sums[tile];
        kernels<T>().apply_centring(products.part(vectors, outer),
                                    {offsets, gains, offset_dots + j}, sums);
        for (Index u = 0; u < vectors.size(); ++u) offset_sums[j + u].add(sums[u]);
      }
    }
  }

  /// Turns products with S^T into products with B^T.
  void finish(Block images, const Vector& offset_sums, Range inner) const {
    for (Index j = 0; j < images.rows; ++j) {
      for (Index i = inner.begin; i < inner.end; ++i) {
        images(j, i) =
            (images(j, i) - offset_sums[j] * inner_offset(i)) * entry_or(inner_gain_, i, 1);
      }
    }
  }

  /// Turns S's rows, from row `first` on, into B's.
  template <class T>
  void complete_panel(View<T> panel, Index first) const {
    complete_panel(panel, first, {0, panel.cols});
  }
  template <class T>
  void complete_panel(View<T> panel, Index first, Range cols) const {
    if (!standardization_.has_thin_terms()) return;
    for (Index i = 0; i < panel.rows; ++i) {
      const double offset = outer_offset(first + i);
      const double gain = entry_or(outer_gain_, first + i, 1);
      for (Index c = cols.begin; c < cols.end; ++c) {
        panel(i, c) = static_cast<T>((panel(i, c) - offset * inner_offset(c)) * gain *
                                     entry_or(inner_gain_, c, 1));
      }
    }
  }

 private:
  // This many keep an interleaved table's rows in cache, and the sums short.
  static constexpr Index tile = 128;

  double inner_offset(Index i) const {
    return transposed_ ? 1 : entry_or(standardization_.offset, i, 0);
  }
  double outer_offset(Index i) const {
    return transposed_ ? entry_or(standardization_.offset, i, 0) : 1;
  }

  const Standardization& standardization_;
  bool transposed_;
  const Vector& inner_gain_;
  const Vector& outer_gain_;
};

/// Moves running sums on to their totals.
template <class T, class Total>
void flush(View<T> recent, View<Total> totals) {
  if constexpr (std::is_same_v<T, Total>) {
    compensated_add(recent, totals);
  } else {
    add(recent, totals);
    fill_zero(recent);
  }
}

/// One portion's share of S^T y. Running sums are kept short, and flushed into these.
template <class Sums>
struct PartialImages {
  Sums sums;
  Totals offset_sums;
};

/// Adds the shares in a fixed order, so that the bits do not depend on timing. add_sums(sums,
/// inner) adds those columns of a share to the images.
template <class Sums, class AddSums>
void sum_partial_images(Team& team, const ImplicitTerms& terms,
                        const std::vector<PartialImages<Sums>>& parts, Block images,
                        AddSums add_sums) {
  constexpr Index cached_columns = 128;
  Vector offset_sums(images.rows);
  for (const auto& part : parts) {
    for (Index j = 0; j < images.rows; ++j) offset_sums[j] += part.offset_sums[j].total;
  }
  const int workers =
      team.workers_for(static_cast<double>(2 * length(parts) * images.rows * images.cols));
  team.run(workers, [&](int worker) {
    const Range span = share(images.cols, worker, workers, 8);
    for (Index first = span.begin; first < span.end; first += cached_columns) {
      const Range inner = span.piece(first, cached_columns);
      fill_zero(images.col_range(inner));
      for (const auto& part : parts) add_sums(part.sums, inner);
      terms.finish(images, offset_sums, inner);
    }
  });
}

}  // namespace topsvd
