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

/// Nothing when the rows are too nearly dependent for their Gram matrix to tell them apart.
std::optional<Matrix> cholesky(ConstBlock gram) {
  Matrix lower = Matrix::zeros(gram.rows, gram.rows);
  for (Index i = 0; i < gram.rows; ++i) {
    for (Index j = 0; j <= i; ++j) {
      double known = 0;
      kernels<double>().dots({lower.row(i), 1, j, 0}, {lower.row(j), 1, j, 0}, {&known, 1, 1, 1},
                             {});
      const double rest = gram(i, j) - known;
      if (j == i && !(rest > 1e-11 * gram(i, i) && rest > 1e-280)) return std::nullopt;
      lower(i, j) = j == i ? std::sqrt(rest) : rest / lower(j, j);
    }
  }
  return lower;
}

/// Cholesky QR. `removed` is what a projection has just taken from the block.
std::optional<Normalization> normalize_together(Team& team, Block block, ConstBlock removed) {
  const Matrix gram = inner_products(team, block, block);
  auto lower = cholesky(gram);
  if (!lower) return std::nullopt;
  const Matrix inverse = invert_lower(*lower);
  Vector squared_lengths(block.rows);
  double squared_growth = 0;
  for (Index i = 0; i < block.rows; ++i) {
    squared_lengths[i] = gram(i, i) + std::pow(norm(removed, i), 2);
    double sum = 0;
    for (Index j = 0; j <= i; ++j) sum += inverse(i, j) * inverse(i, j) * squared_lengths[j];
    squared_growth = std::max(squared_growth, sum);
  }
  if (!(squared_growth < 1e26)) return std::nullopt;  // Only rounding errors are left.
  substitute(team, *lower, block);
  return Normalization{std::move(*lower), std::sqrt(squared_growth)};
}

/// Gram-Schmidt, twice for each row. One that keeps under `nothing` of its length is replaced.
Normalization normalize_in_turn(Team& team, Random& random, Block block, ConstBlock removed,
                                double nothing) {
  Matrix lower = Matrix::zeros(block.rows, block.rows);
  for (Index i = 0; i < block.rows; ++i) {
    const Block row = block.row_range({i, i + 1});
    const double before = std::hypot(norm(row, 0), norm(removed, i));
    for (int round = 0; round < 2; ++round) {
      add(project_out(team, block.top(i), row), lower.row_range({i, i + 1}));
    }
    lower(i, i) = norm(row, 0);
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

Matrix invert_lower(ConstBlock lower) {
  Matrix inverse = Matrix::zeros(lower.rows, lower.rows);
  for (Index i = 0; i < lower.rows; ++i) {
    const Block row = inverse.row_range({i, i + 1});
    kernels<double>().combine(inverse.top(i).left(i), {lower.row(i), 1, i, 0}, row.left(i), {});
    scale_row(row, 0, -1 / lower(i, i));
    inverse(i, i) = 1 / lower(i, i);
  }
  return inverse;
}

Expansion extend_basis(Team& team, Random& random, ConstBlock basis, Block block, Index recent) {
  constexpr int most_rounds = 8;
  constexpr double harmless_growth = 2;
  Expansion result{Matrix::zeros(block.rows, basis.rows), identity(block.rows)};
  if (recent > 0) {
    const Range last{basis.rows - recent, basis.rows};
    add(project_out(team, basis.row_range(last), block), result.along_basis.col_range(last));
  }
  for (int round = 0; round < most_rounds; ++round) {
    const Matrix removed = project_out(team, basis, block);
    add_combinations(team, result.within, removed, result.along_basis);
    auto step = normalize_together(team, block, removed);
    // Equal entries round alike, so what rounding leaves can lie in the span in every round.
    if (!step) step = normalize_in_turn(team, random, block, removed, round < 2 ? 2e-16 : 1e-3);
    result.within = combinations(team, result.within, step->lower);
    if (step->growth <= harmless_growth) break;
  }
  return result;
}

}  // namespace topsvd
