#include "linalg/factorizations.hpp"

#include <bit>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <optional>

#include "blas/routines.hpp"
#include "blas/threads.hpp"

namespace topsvd {
namespace {

/// Calls routine(work, size) twice: to ask for the workspace's size, then with it.
template <class Routine>
void with_workspace(Routine routine) {
  double wanted = 0;
  int size = -1;
  routine(&wanted, &size);
  size = lapack_int(std::llround(wanted));
  const Matrix work(1, size);
  routine(work.data, &size);
}

}  // namespace

double require_finite(ConstBlock matrix, bool lower_only) {
  // A double's magnitude is ordered as its bits are, with NaN last. Integers vectorise.
  std::int64_t peak = 0;
  for (Index i = 0; i < matrix.rows; ++i) {
    const Index end = lower_only ? i + 1 : matrix.cols;
    for (Index j = 0; j < end; ++j) {
      peak = std::max(peak, std::bit_cast<std::int64_t>(std::abs(matrix(i, j))));
    }
  }
  if (std::bit_cast<double>(peak) <= DBL_MAX) return std::bit_cast<double>(peak);
  throw std::invalid_argument(
      "a product with X was not finite; X must not change while it is being decomposed");
}

std::vector<Index> descending_order(const Vector& values) {
  std::vector<Index> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) { return std::pair(-values[i], i); });
  return order;
}

Spectrum largest_first(const Vector& values, ConstBlock vectors, Index count) {
  const std::vector<Index> order = descending_order(values);
  Spectrum result{Vector(count), Matrix(count, vectors.cols)};
  for (Index i = 0; i < count; ++i) {
    result.values[i] = values[order[i]];
    std::copy_n(vectors.row(order[i]), vectors.cols, result.vectors.row(i));
  }
  return result;
}

Spectrum right_singular_pairs(ConstBlock square, bool threaded) {
  require_finite(square, false);
  // The workspace's size must fit LAPACK's integers too.
  lapack_int(4 * square.rows * (square.rows + 2));
  std::optional<BlasInUse> pooled;
  std::optional<SerialBlas> serial;
  threaded ? void(pooled.emplace()) : void(serial.emplace());
  // LAPACK sees the transpose, whose left vectors are the ones wanted.
  const Matrix a = Matrix::copy_of(square);
  const Matrix unwanted(a.rows, a.rows);
  Spectrum result{Vector(a.rows), Matrix(a.rows, a.rows)};
  std::vector<int> integers(8 * a.rows);
  int n = lapack_int(a.rows);
  int stride = lapack_int(a.stride);
  int info = 0;
  with_workspace([&](double* work, int* size) {
    lapack().dgesdd("S", &n, &n, a.data, &stride, result.values.data(), result.vectors.data,
                    &stride, unwanted.data, &stride, work, size, integers.data(), &info);
  });
  if (info != 0) {  // Divide and conquer can fail where QR iteration works.
    copy(square, a);
    with_workspace([&](double* work, int* size) {
      lapack().dgesvd("S", "N", &n, &n, a.data, &stride, result.values.data(), result.vectors.data,
                      &stride, unwanted.data, &stride, work, size, &info);
    });
  }
  require_success(info, "dgesvd");
  return result;
}

}  // namespace topsvd
