#include "linalg/orthogonalize.hpp"

#include <cmath>
#include <optional>

namespace topsvd {
namespace {

/// The old block is lower * the new one, and rounding errors in it grew by about `growth`.
struct Normalization {
  Matrix lower;
  double growth;
};

/// Returns nothing if the rows are so nearly dependent that their Gram matrix cannot tell them
/// apart.
std::optional<Matrix> cholesky(Team& team, ConstBlock gram) {
  constexpr Index panel = 24;
  Matrix lower = Matrix::zeros(gram.rows, gram.rows);
  for (Index first = 0; first < gram.rows; first += panel) {
    const Range cols = Range{0, gram.rows}.piece(first, panel);
    const Block below = lower.row_range({first, gram.rows});
    add_product(team, -1, strided(below.left(first)),
                transposed(below.top(cols.size()).left(first)), below.col_range(cols));
    for (Index j = cols.begin; j < cols.end; ++j) {
      for (Index i = cols.begin; i < j; ++i) lower(i, j) = 0;
      for (Index i = j; i < gram.rows; ++i) {
        double rest = gram(i, j) + lower(i, j);
        for (Index c = first; c < j; ++c) rest -= lower(i, c) * lower(j, c);
        if (i == j && !(rest > 1e-11 * gram(i, i) && rest > 1e-280)) return std::nullopt;
        lower(i, j) = i == j ? std::sqrt(rest) : rest / lower(j, j);
      }
    }
  }
  return lower;
}

/// A bound on the rows of the inverse of `lower`, with its columns times `lengths`. It is nearly
/// exact for a block that is nearly orthogonal, where it saves forming that inverse.
double growth_bound(ConstBlock lower, const Vector& lengths) {
  Vector bounds(lower.rows);
  for (Index i = 0; i < lower.rows; ++i) {
    double sum = lengths[i];
    for (Index j = 0; j < i; ++j) sum += std::abs(lower(i, j)) * bounds[j];
    bounds[i] = std::min(sum / lower(i, i), 1e100);
  }
  return std::ranges::max(bounds);
}

double growth_of(Team& team, ConstBlock lower, const Vector& lengths) {
  const double bound = growth_bound(lower, lengths);
  if (bound <= harmless_growth) return bound;
  const Matrix inverse = Matrix::zeros(lower.rows, lower.rows);
  for (Index i = 0; i < lower.rows; ++i) inverse(i, i) = lengths[i];
  substitute(team, lower, inverse);
  double growth = 0;
  for (Index i = 0; i < lower.rows; ++i) {
    const double size = norm(inverse, i);
    if (!(size <= growth)) growth = std::isnan(size) ? HUGE_VAL : size;
  }
  return growth;
}

/// Cholesky QR. `removed` is what a projection has just taken from the block.
std::optional<Normalization> normalize_together(Team& team, Block block, ConstBlock gram,
                                                ConstBlock removed) {
  auto lower = cholesky(team, gram);
  if (!lower) return std::nullopt;
  Vector lengths(block.rows);
  for (Index i = 0; i < block.rows; ++i) {
    lengths[i] = std::sqrt(gram(i, i) + std::pow(norm(removed, i), 2));
  }
  const double growth = growth_of(team, *lower, lengths);
  if (!(growth < 1e13)) return std::nullopt;  // Only rounding errors are left.
  substitute(team, *lower, block);
  return Normalization{std::move(*lower), growth};
}

/// Returns the length of what is left of `row`, or zero if that is only rounding. Twice is not
/// always enough: equal entries round alike, and so can leave an error that lies in the span.
double reorthogonalize(Team& team, ConstBlock basis, Block row, Block along) {
  constexpr int most_rounds = 4;
  double before = HUGE_VAL;
  for (int round = 0; round < most_rounds && before > 0; ++round) {
    add(project_out(team, basis, row), along);
    const double left = norm(row, 0);
    if (left > 0.9 * before) return left;
    before = left;
  }
  return 0;
}

/// Gram-Schmidt, row by row. A row that keeps less than the share `nothing` of its length is
/// replaced by a random one.
Normalization normalize_in_turn(Team& team, Random& random, Block block, ConstBlock removed,
                                double nothing) {
  Matrix lower = Matrix::zeros(block.rows, block.rows);
  for (Index i = 0; i < block.rows; ++i) {
    const Block row = block.row_range({i, i + 1});
    const double before = std::hypot(norm(row, 0), norm(removed, i));
    lower(i, i) = reorthogonalize(team, block.top(i), row, lower.row_range({i, i + 1}));
    if (lower(i, i) <= nothing * before || lower(i, i) < 1e-140) {
      lower(i, i) = 0;
      random.fill(row);
      for (int round = 0; round < 2; ++round) project_out(team, block.top(i), row);
    }
    scale_row(row, 0, 1 / norm(row, 0));
  }
  return {std::move(lower), HUGE_VAL};
}

}  // namespace

bool orthonormalize_if_nearly(Team& team, Block block) {
  const auto step =
      normalize_together(team, block, inner_products(team, block, block), block.left(0));
  return step && step->growth <= harmless_growth;
}

Expansion extend_basis(Team& team, Random& random, ConstBlock basis, Block block, Index recent,
                       double bearable_growth) {
  constexpr int most_rounds = 8;
  Expansion result{Matrix::zeros(block.rows, basis.rows), identity(block.rows)};
  if (block.rows == 0) return result;
  const Range last{basis.rows - recent, basis.rows};
  Matrix negated;
  if (recent > 0) {
    copy(inner_products(team, block, basis.row_range(last)), result.along_basis.col_range(last));
    negated = scaled(result.along_basis.col_range(last), -1);
  }
  for (int round = 0; round < most_rounds; ++round) {
    const Combinations pending{negated, basis.row_range(last).top(round == 0 ? recent : 0)};
    const Matrix removed = inner_products_after_adding(team, pending, block, basis);
    add_combinations(team, result.within, removed, result.along_basis);
    const Matrix gram =
        inner_products_after_adding(team, {scaled(removed, -1), basis}, block, block);
    auto step = normalize_together(team, block, gram, removed);
    // Equal entries round alike, so the rounding error can lie in the basis's span after every
    // round.
    if (!step) step = normalize_in_turn(team, random, block, removed, round < 2 ? 2e-16 : 1e-3);
    result.within =
        round == 0 ? std::move(step->lower) : combinations(team, result.within, step->lower);
    if (step->growth <= bearable_growth) break;
  }
  return result;
}

}  // namespace topsvd
