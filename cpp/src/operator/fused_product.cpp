// With S the entries less the provisional mean, and d what that mean lacks, A = S - 1 d^T. So
// A^T A = S^T S - n d d^T, and A A^T = P S S^T P, where P takes the mean off a vector.
#include "operator/fused_product.hpp"

#include "linalg/blocks.hpp"

namespace topsvd {
namespace {

/// With weights, the mean lies along their roots.
void take_off_means(Team& team, const Vector& root_weights, Block vectors) {
  const Vector ones = root_weights.empty() ? Vector(vectors.cols, 1) : root_weights;
  project_out(team, scaled(as_row(ones), 1 / norm(as_row(ones), 0)), vectors);
}

/// False if that cancels more than half of the images' part along the vectors.
bool take_off_lack(const Context& context, const FusedProduct& product) {
  const Matrix lack =
      scaled(as_row(context.stats.centre_correction), std::sqrt(context.stats.weight));
  const Matrix along = inner_products(context.team, product.block.vectors, lack);
  const Matrix squares = inner_products(context.team, product.block.vectors, product.images);
  double margin = 0;
  for (Index j = 0; j < along.rows; ++j) margin += squares(j, j) - 2 * along(j, 0) * along(j, 0);
  add_combinations(context.team, scaled(along, -1), lack, product.images);
  return margin >= 0;
}

/// Constant columns count here, since nothing was known to leave them out.
double subtracted_afterwards(const ColumnStats& stats, bool centres_first, double factor) {
  double squares = 0;
  for (Index c = 0; c < length(stats.centre_correction); ++c) {
    const double guess = centres_first ? 0 : stats.pass.shift_of(c);
    const double mean = guess + stats.centre_correction[c];
    squares += std::pow(std::max(std::abs(guess), std::abs(mean)) * factor, 2);
  }
  return std::sqrt(stats.weight * squares);
}

/// What the mean lacks only adds to the mean of a product with A.
void correct_halves(const Context& context, bool transposed, double factor, Block halves) {
  const ColumnStats& stats = context.stats;
  if (halves.rows > 0 && !transposed && !stats.centre_correction.empty()) {
    take_off_means(context.team, stats.pass.root_weights, halves);
  }
  for (Index j = 0; j < halves.rows; ++j) {
    for (Index i = 0; i < halves.cols; ++i) halves(j, i) *= transposed ? stats.factor[i] : factor;
  }
}

}  // namespace

Moments moments_with(FusedProduct& product, const Source& source, Team& team,
                     const Standardization& pass, bool centres) {
  Standardization provisional{.root_weights = pass.root_weights,
                              .precision = product.arithmetic.precision,
                              .has_zero_weights = pass.has_zero_weights};
  if (centres) {
    (product.arithmetic.centres_first ? provisional.shift : provisional.offset) = pass.shift;
  }
  Matrix centred;
  if (centres && source.storage().transposed) {
    centred = Matrix::copy_of(product.block.vectors);
    take_off_means(team, pass.root_weights, centred);
  }
  const ConstBlock vectors = centred.rows > 0 ? centred : product.block.vectors;
  product.images = Matrix(vectors.rows, vectors.cols);
  const auto giving =
      product.halves.rows > 0 ? source.giving_halves({transposed(product.halves)}) : nullptr;
  return (giving ? *giving : source)
      .entries()
      ->moments_with_product(team, pass, provisional, vectors, product.images);
}

std::optional<double> adopt_product(const Context& context, bool transposed,
                                    FusedProduct& product) {
  const ColumnStats& stats = context.stats;
  const Block images = product.images;
  if (images.rows == 0) return std::nullopt;
  const double factor = std::ranges::max(stats.factor);  // The others are the same, or zero.
  const double implicit = subtracted_afterwards(stats, product.arithmetic.centres_first, factor);
  if (!is_modest_mean(implicit, std::sqrt(stats.total))) return std::nullopt;
  if (!stats.centre_correction.empty()) {
    if (transposed) {
      take_off_means(context.team, stats.pass.root_weights, images);
    } else if (!take_off_lack(context, product)) {
      return std::nullopt;
    }
  }
  for (Index j = 0; j < images.rows; ++j) {
    for (Index i = 0; i < images.cols; ++i) {
      images(j, i) = images(j, i) * factor * (transposed ? factor : stats.factor[i]);
    }
  }
  correct_halves(context, transposed, factor, product.halves);
  return implicit;
}

}  // namespace topsvd
