#include "linalg/tridiagonal.hpp"

#include <array>
#include <cfloat>
#include <cmath>
#include <optional>

#include "kernels/kernels.hpp"
#include "linalg/blas_threads.hpp"
#include "linalg/lapack.hpp"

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

/// Quick for a few pairs, but clusters can defeat it.
std::optional<Spectrum> inverse_iteration(Team& team, Tridiagonal matrix, Index count) {
  Spectrum result{eigenvalues(team, matrix, {0, count}), Matrix(count, matrix.size())};
  Vector ascending(result.values.rbegin(), result.values.rend());
  int n = lapack_int(matrix.size());
  int wanted = lapack_int(count);
  int stride = lapack_int(result.vectors.stride);
  int info = 0;
  const Matrix work(5, n);
  std::vector<int> blocks(n, 1);  // All in one, which ends at row n.
  std::vector<int> integers(n + count);
  {
    const SerialBlas guard;
    lapack().dstein(&n, matrix.diagonal.data(), matrix.off_diagonal.data(), &wanted,
                    ascending.data(), blocks.data(), &n, result.vectors.data, &stride, work.data,
                    integers.data(), &integers[n], &info);
  }
  if (info != 0) return std::nullopt;
  for (Index i = 0; i < count; ++i) {
    double* row = result.vectors.row(i);
    if (2 * i + 1 < count) std::swap_ranges(row, row + n, result.vectors.row(count - 1 - i));
    if (!is_eigenpair(matrix, result.values[i], row)) return std::nullopt;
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
  constexpr int halvings = DBL_MANT_DIG + 2;
  const Index size = matrix.size();
  Vector couplings(size);  // Never zero, so that two minors in a row never are.
  for (Index i = 0; i < size; ++i) couplings[i] = matrix.before(i) * matrix.before(i) + 1e-50;
  Vector values(ranks.size());
  const int workers = team.workers_for(real(halvings * size * ranks.size()));
  team.run(workers, [&](int worker) {
    const Range span = share(ranks.size(), worker, workers, sturm_points);
    for (Index first = span.begin; first < span.end; first += sturm_points) {
      std::array<double, sturm_points> middles{};
      std::array<Index, sturm_points> below{};
      double step = 1;
      for (int halving = 0; halving < halvings; ++halving) {
        active_kernels().symmetric.count_below(matrix.diagonal.data(), couplings.data(), size,
                                               middles.data(), below.data());
        step /= 2;
        for (Index j = 0; j < sturm_points; ++j) {
          middles[j] += size - below[j] > ranks.begin + first + j ? step : -step;
        }
      }
      std::copy_n(middles.begin(), span.piece(first, sturm_points).size(), &values[first]);
    }
  });
  std::ranges::sort(values, std::greater{});
  return values;
}

Spectrum eigenpairs(Team& team, const Tridiagonal& matrix, Index count) {
  // Inverse iteration is serial, and quadratic in the size of a cluster.
  const bool few = 6 * count <= matrix.size() && count * count <= 4 * matrix.size();
  const auto is_zero = [](double entry) { return entry == 0; };
  if (few && !std::ranges::all_of(matrix.off_diagonal, is_zero)) {
    if (auto pairs = inverse_iteration(team, matrix, count)) return std::move(*pairs);
  }
  return divide_and_conquer(team, matrix, count);
}

}  // namespace topsvd
