#include "linalg/factorizations.hpp"

#include <climits>
#include <cmath>
#include <optional>
#include <stdexcept>
#include <string>

#include "linalg/blas_threads.hpp"
#include "linalg/lapack.hpp"
#include "linalg/tridiagonal.hpp"

namespace topsvd {
namespace {

int lapack_int(Index count) {
  if (count > INT_MAX) {
    throw std::invalid_argument(
        "this dense factorisation is too large for LAPACK's 32-bit sizes; ask for fewer "
        "components with method='krylov'");
  }
  return static_cast<int>(count);
}

/// LAPACK can loop forever on a NaN.
void require_finite(ConstBlock matrix, bool lower_only) {
  for (Index i = 0; i < matrix.rows; ++i) {
    const double* end = matrix.row(i) + (lower_only ? i + 1 : matrix.cols);
    if (!std::all_of(matrix.row(i), end, [](double x) { return std::isfinite(x); })) {
      throw std::invalid_argument(
          "a product with X was not finite; X must not change while it is being decomposed");
    }
  }
}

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

/// The last `count` of LAPACK's ascending eigenpairs, reversed.
Spectrum descending(const Vector& values, ConstBlock vectors, Index count) {
  Spectrum result{Vector(count), Matrix(count, vectors.cols)};
  for (Index i = 0; i < count; ++i) {
    result.values[i] = values[vectors.rows - 1 - i];
    std::copy_n(vectors.row(vectors.rows - 1 - i), vectors.cols, result.vectors.row(i));
  }
  return result;
}

/// Beyond this size, LAPACK's blocks beat working on the whole matrix at once.
constexpr Index cached_size = 160;

/// Leaves the reflections in `a`, which must start as zeros.
Tridiagonal reduce(ConstBlock symmetric, Block a) {
  if (a.rows <= cached_size) return reduce_in_cache(symmetric, a);
  copy(symmetric, a);
  Tridiagonal reduced(a.rows);
  int n = lapack_int(a.rows);
  int stride = lapack_int(a.stride);
  int info = 0;
  with_workspace([&](double* work, int* size) {
    lapack().dsytrd("U", &n, a.data, &stride, reduced.diagonal.data(), reduced.beside.data(),
                    reduced.reflections.data(), work, size, &info);
  });
  return reduced;
}

/// Bisection and inverse iteration: quicker for a few pairs, but clusters can defeat them.
std::optional<Spectrum> few_eigenpairs(ConstBlock symmetric, Index count) {
  const Matrix a = Matrix::zeros(symmetric.rows, symmetric.rows);
  const Matrix vectors(count, a.cols);
  Tridiagonal reduced = reduce(symmetric, a);
  const double unit = reduced.normalize();
  if (unit == 0) return std::nullopt;
  Vector values = reduced.largest_eigenvalues(count);

  int n = lapack_int(a.rows);
  int wanted = lapack_int(count);
  int stride = lapack_int(a.stride);
  int info = 0;
  // The workspace sets LAPACK's block size, and blocks slow a small matrix down.
  int size = n * (n > cached_size ? 32 : 1);
  const Matrix work(5, size);
  std::vector<int> blocks(a.rows, 1);  // All in one, which ends at row n.
  std::vector<int> integers(a.rows + count);
  lapack().dstein(&n, reduced.diagonal.data(), reduced.beside.data(), &wanted, values.data(),
                  blocks.data(), &n, vectors.data, &stride, work.data, integers.data(),
                  &integers[n], &info);
  if (info != 0 || !reduced.has_eigenpairs(values, vectors)) return std::nullopt;
  lapack().dormtr("L", "U", "N", &n, &wanted, a.data, &stride, reduced.reflections.data(),
                  vectors.data, &stride, work.data, &size, &info);
  for (double& value : values) value *= unit;
  return descending(values, vectors, count);
}

void require_success(int info, const char* routine) {
  if (info != 0) {
    throw std::runtime_error(std::string("LAPACK's ") + routine + " failed with code " +
                             std::to_string(info) + "; try another method");
  }
}

}  // namespace

Spectrum top_eigenpairs(ConstBlock symmetric, Index count) {
  require_finite(symmetric, true);
  const SerialBlas guard;
  if (4 * count <= symmetric.rows) {
    if (auto few = few_eigenpairs(symmetric, count)) return std::move(*few);
  }
  lapack_int(2 * symmetric.rows * (symmetric.rows + 4));  // The workspace.
  const Matrix a = Matrix::copy_of(symmetric);
  Vector values(a.rows);
  int n = lapack_int(a.rows);
  int stride = lapack_int(a.stride);
  int integer_count = 3 + 5 * n;
  std::vector<int> integers(integer_count);
  int info = 0;
  with_workspace([&](double* work, int* size) {
    lapack().dsyevd("V", "U", &n, a.data, &stride, values.data(), work, size, integers.data(),
                    &integer_count, &info);
  });
  require_success(info, "dsyevd");
  return descending(values, a, count);
}

Vector top_eigenvalues(ConstBlock symmetric, Index count) {
  require_finite(symmetric, true);
  const SerialBlas guard;
  Tridiagonal reduced = reduce(symmetric, Matrix::zeros(symmetric.rows, symmetric.rows));
  const double unit = reduced.normalize();
  Vector values = reduced.largest_eigenvalues(count);
  for (double& value : values) value *= unit;
  std::ranges::reverse(values);
  return values;
}

Spectrum right_singular_pairs(ConstBlock square, bool threaded) {
  require_finite(square, false);
  lapack_int(4 * square.rows * (square.rows + 2));  // The workspace.
  std::optional<SerialBlas> guard;
  if (!threaded) guard.emplace();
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

void TriangularFactor::absorb(ConstBlock rows) {
  absorb_columns(Matrix::copy_of(transposed(rows)), 0);
}

void TriangularFactor::absorb(TriangularFactor other) {
  absorb_columns(other.columns_, columns_.rows);
}

void TriangularFactor::absorb_columns(Block columns, Index triangular_rows) {
  if (columns.cols == 0) return;
  int m = lapack_int(columns.cols);
  int n = lapack_int(columns.rows);
  int triangular = lapack_int(triangular_rows);
  int block = std::min(n, n > 1024 ? 32 : 16);
  int own_stride = lapack_int(columns_.stride);
  int stride = lapack_int(columns.stride);
  const Matrix scratch(2, Index{block} * n);
  int info = 0;
  const SerialBlas guard;
  lapack().dtpqrt(&m, &n, &triangular, &block, columns_.data, &own_stride, columns.data, &stride,
                  scratch.row(0), &block, scratch.row(1), &info);
  require_success(info, "dtpqrt");
}

}  // namespace topsvd
