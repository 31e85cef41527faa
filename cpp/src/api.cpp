// The public C++ functions.
#include <stdexcept>

#include "decompose.hpp"
#include "sources/stored.hpp"
#include "topsvd/topsvd.hpp"

namespace topsvd {
namespace {

template <class T>
RawMatrix raw(const T* data, Index rows, Index cols, Index row_stride, Index col_stride) {
  return {reinterpret_cast<const std::byte*>(data),
          rows,
          cols,
          row_stride * bytes_of<T>,
          col_stride * bytes_of<T>,
          element_of<T>};
}

template <class I>
IndexArray index_array(std::span<const I> indices) {
  return {indices.data(), std::ssize(indices), sizeof(I) == 8};
}

std::vector<double> row_major(Strided<double> from) {
  std::vector<double> flat(from.rows * from.cols);
  copy(from, Strided<double>{flat.data(), from.rows, from.cols, from.cols, 1});
  return flat;
}

Result solve(const Source& source, Team& team, const Options& options) {
  const Request request{options};
  Decomposition found = decompose(source, team, request);
  return {.u = row_major(transposed(found.left)),
          .s = std::move(found.values),
          .vt = row_major(strided(found.right)),
          .residuals = std::move(found.residuals),
          .mean = request.centers() ? std::move(found.centre) : Vector(),
          .scale = request.scales() ? std::move(found.scale) : Vector(),
          .frobenius_error = found.frobenius_error,
          .converged = found.reason == Reason::converged,
          .passes = found.passes,
          .method = found.method,
          .reason = found.reason};
}

void require_shape(Index rows, Index cols) {
  if (rows < 1 || cols < 1) throw std::invalid_argument("the matrix needs a row and a column");
}

}  // namespace

template <class T>
Result svd(const DenseView<T>& matrix, const Options& options) {
  require_shape(matrix.rows, matrix.cols);
  if (matrix.data == nullptr) throw std::invalid_argument("the matrix's data pointer is null");
  Team team(thread_count(options.threads), options.poll);
  const RawMatrix entries =
      raw(matrix.data, matrix.rows, matrix.cols, matrix.row_stride, matrix.col_stride);
  return solve(*open_source(team, entries), team, options);
}

template <class T, class I>
Result svd(const CsrView<T, I>& matrix, const Options& options) {
  require_shape(matrix.rows, matrix.cols);
  Team team(thread_count(options.threads), options.poll);
  const CompressedMatrix compressed{
      .rows = matrix.rows,
      .cols = matrix.cols,
      .starts = index_array(matrix.row_starts),
      .indices = index_array(matrix.columns),
      .values = raw(matrix.values.data(), 1, std::ssize(matrix.values), 0, 1)};
  return solve(*open_source(team, compressed), team, options);
}

template Result svd(const DenseView<float>&, const Options&);
template Result svd(const DenseView<double>&, const Options&);
template Result svd(const CsrView<float, std::int32_t>&, const Options&);
template Result svd(const CsrView<float, std::int64_t>&, const Options&);
template Result svd(const CsrView<double, std::int32_t>&, const Options&);
template Result svd(const CsrView<double, std::int64_t>&, const Options&);

}  // namespace topsvd
