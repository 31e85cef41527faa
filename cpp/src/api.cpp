// The public C++ functions.
#include <stdexcept>

#include "decompose.hpp"
#include "eigh.hpp"
#include "sources/products.hpp"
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

std::vector<double> row_major(Strided<const double> from) {
  std::vector<double> flat(from.rows * from.cols);
  copy(from, Strided<double>{flat.data(), from.rows, from.cols, from.cols, 1});
  return flat;
}

void require_shape(Index rows, Index cols) {
  if (rows < 1 || cols < 1) throw std::invalid_argument("the matrix needs a row and a column");
}

template <class T>
std::unique_ptr<Source> open(Team& team, const DenseView<T>& matrix) {
  if (matrix.data == nullptr) throw std::invalid_argument("the matrix's data pointer is null");
  return open_source(
      team, raw(matrix.data, matrix.rows, matrix.cols, matrix.row_stride, matrix.col_stride));
}

template <class T, class I>
std::unique_ptr<Source> open(Team& team, const CsrView<T, I>& matrix, bool lines_are_rows = true) {
  return open_source(
      team, CompressedMatrix{matrix.rows, matrix.cols, lines_are_rows,
                             index_array(matrix.row_starts), index_array(matrix.columns),
                             raw(matrix.values.data(), 1, std::ssize(matrix.values), 0, 1)});
}

template <class T, class I>
std::unique_ptr<Source> open(Team& team, const CscView<T, I>& matrix) {
  const auto& [rows, cols, starts, indices, values] = matrix;
  return open(team, CsrView<T, I>{rows, cols, starts, indices, values}, false);
}

std::unique_ptr<Source> open(Team& /*team*/, const OperatorView& matrix) {
  const auto multiply = [&matrix](bool transposed, ConstBlock vectors, Block products) {
    const auto& product = transposed ? matrix.multiply_transposed : matrix.multiply;
    if (!product)
      throw std::invalid_argument(
          "the operator needs multiply, and svd needs multiply_transposed too");
    Vector images(products.rows * products.cols);
    product(row_major(strided(vectors)), images);
    copy(ConstBlock{images.data(), products.rows, products.cols, products.cols}, products);
  };
  return std::make_unique<ProductSource>(matrix.rows, matrix.cols, Element::float64, false,
                                         multiply);
}

template <class Stored>
Result triplets_of(const Stored& matrix, const Options& options) {
  require_shape(matrix.rows, matrix.cols);
  Team team(thread_count(options.threads), options.poll);
  const Request request{options};
  Decomposition found = decompose(*open(team, matrix), team, request);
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

template <class Stored>
EighResult pairs_of(const Stored& matrix, const EighOptions& options) {
  require_shape(matrix.rows, matrix.cols);
  Team team(thread_count(options.threads), options.poll);
  const Request request{{.k = options.k,
                         .tol = options.tol,
                         .max_passes = options.max_passes,
                         .start = options.start,
                         .seed = options.seed,
                         .progress = options.progress}};
  Eigenpairs found = symmetric_eigenpairs(*open(team, matrix), team, request, options.which);
  return {.values = std::move(found.values),
          .vectors = row_major(strided(found.vectors)),
          .residuals = std::move(found.residuals),
          .converged = found.reason == Reason::converged,
          .passes = found.passes,
          .reason = found.reason};
}

}  // namespace

template <class T>
Result svd(const DenseView<T>& matrix, const Options& options) {
  return triplets_of(matrix, options);
}
template <class T, class I>
Result svd(const CsrView<T, I>& matrix, const Options& options) {
  return triplets_of(matrix, options);
}
template <class T, class I>
Result svd(const CscView<T, I>& matrix, const Options& options) {
  return triplets_of(matrix, options);
}
Result svd(const OperatorView& matrix, const Options& options) {
  return triplets_of(matrix, options);
}

template <class T>
EighResult eigh(const DenseView<T>& matrix, const EighOptions& options) {
  return pairs_of(matrix, options);
}
template <class T, class I>
EighResult eigh(const CsrView<T, I>& matrix, const EighOptions& options) {
  return pairs_of(matrix, options);
}
template <class T, class I>
EighResult eigh(const CscView<T, I>& matrix, const EighOptions& options) {
  return pairs_of(matrix, options);
}
EighResult eigh(const OperatorView& matrix, const EighOptions& options) {
  return pairs_of(OperatorView{matrix.rows, matrix.cols, matrix.multiply, matrix.multiply},
                  options);
}

#define TOPSVD_INSTANTIATE(...)                            \
  template Result svd(const __VA_ARGS__&, const Options&); \
  template EighResult eigh(const __VA_ARGS__&, const EighOptions&)
TOPSVD_INSTANTIATE(DenseView<float>);
TOPSVD_INSTANTIATE(DenseView<double>);
TOPSVD_INSTANTIATE(CsrView<float, std::int32_t>);
TOPSVD_INSTANTIATE(CsrView<float, std::int64_t>);
TOPSVD_INSTANTIATE(CsrView<double, std::int32_t>);
TOPSVD_INSTANTIATE(CsrView<double, std::int64_t>);
TOPSVD_INSTANTIATE(CscView<float, std::int32_t>);
TOPSVD_INSTANTIATE(CscView<float, std::int64_t>);
TOPSVD_INSTANTIATE(CscView<double, std::int32_t>);
TOPSVD_INSTANTIATE(CscView<double, std::int64_t>);

}  // namespace topsvd
