#include "linalg/tridiagonal.hpp"

#include <cfloat>
#include <cmath>
#include <optional>

#include "kernels/kernels.hpp"
#include "linalg/orthogonalize.hpp"

namespace topsvd {
namespace {

bool is_eigenpair(const Tridiagonal& matrix, double value, const double* vector) {
  double squares = 0;
  for (Index i = 0; i < matrix.size(); ++i) {
    const double excess = (matrix.diagonal[i] - value) * vector[i] +
                          (i > 0 ? matrix.before(i) * vector[i - 1] : 0) +
                          (i + 1 < matrix.size() ? matrix.off_diagonal[i] * vector[i + 1] : 0);
    squares += excess * excess;
  }
  return std::sqrt(squares) <= 4 * DBL_EPSILON;
}

/// This is quick for a few pairs, but a cluster of values can defeat it, and it then returns
/// nothing.
std::optional<Spectrum> inverse_iteration(Team& team, const Tridiagonal& matrix, Index count) {
  Spectrum result{eigenvalues(team, matrix, {0, count}), Matrix(count, matrix.size())};
  const int workers = team.workers_for(real(16 * count * matrix.size()));
  team.run(workers, [&](int worker) {
    const Range span = share(count, worker, workers, sturm_points);
    const Matrix work(1, 4 * sturm_points * matrix.size());
    active_kernels().symmetric.inverse_iteration(matrix.diagonal.data(), matrix.off_diagonal.data(),
                                                 result.values.data() + span.begin,
                                                 result.vectors.row_range(span), work.data);
  });
  // Each vector strays towards a neighbour's by eps over their gap, so taking that part out again
  // changes its residual only by rounding.
  if (!orthonormalize_if_nearly(team, result.vectors)) return std::nullopt;
  for (Index i = 0; i < count; ++i) {
    if (!is_eigenpair(matrix, result.values[i], result.vectors.row(i))) return std::nullopt;
  }
  return result;
}

}  // namespace

double Tridiagonal::normalize() {
  double peak = DBL_MIN / DBL_EPSILON;
  for (Index i = 0; i < size(); ++i) {
    peak = std::max(peak, std::abs(diagonal[i]) + std::abs(before(i)) + std::abs(off_diagonal[i]));
  }
  const double unit = std::ldexp(2, std::ilogb(peak));
  for (double& entry : diagonal) entry /= unit;
  for (double& entry : off_diagonal) entry /= unit;
  return unit;
}

Vector eigenvalues(Team& team, const Tridiagonal& matrix, Range ranks) {
  const Index size = matrix.size();
  Vector couplings(size);  // No coupling is zero, so that two successive minors never both are.
  for (Index i = 0; i < size; ++i) couplings[i] = matrix.before(i) * matrix.before(i) + 1e-50;
  Vector values(ranks.size());
  const int workers = team.workers_for(real(bisection_halvings * size * ranks.size()) / 2);
  team.run(workers, [&](int worker) {
    const Range span = share(ranks.size(), worker, workers, sturm_points);
    active_kernels().symmetric.bisect(matrix.diagonal.data(), couplings.data(), size,
                                      {ranks.begin + span.begin, ranks.begin + span.end},
                                      values.data() + span.begin);
  });
  std::ranges::sort(values, std::greater{});
  return values;
}

Spectrum eigenpairs(Team& team, const Tridiagonal& matrix, Index count) {
  // Up to this size, inverse iteration is quicker even for all the pairs.
  constexpr Index small = 64;
  if (3 * count <= matrix.size() || matrix.size() <= small) {
    if (auto pairs = inverse_iteration(team, matrix, count)) return std::move(*pairs);
  }
  return divide_and_conquer(team, matrix, count);
}

}  // namespace topsvd
