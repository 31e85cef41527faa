#include "kernels/through_blas.hpp"

#include <climits>
#include <cmath>

#include "blas/routines.hpp"
#include "blas/threads.hpp"
#include "support/matrix.hpp"

namespace topsvd {
namespace {

template <class T>
const Blas<T>& blas_in() {
  if constexpr (std::is_same_v<T, float>) {
    return float_blas();
  } else {
    return double_blas();
  }
}

/// BLAS stores by columns, so it sees the transpose of each matrix that we store by rows.
template <class T>
struct Operand {
  explicit Operand(Strided<const T> matrix)
      : data(const_cast<T*>(matrix.data)),
        by_rows(matrix.col_stride == 1 && matrix.row_stride >= matrix.cols),
        stride(by_rows ? matrix.row_stride : matrix.col_stride),
        suits_blas(stride <= INT_MAX &&
                   (by_rows || (matrix.row_stride == 1 && stride >= matrix.rows))) {}

  T* data;
  bool by_rows;
  Index stride;
  bool suits_blas;
};

/// out = factor a b + kept out
template <class T>
void call_gemm(T factor, Operand<T> a, Operand<T> b, Index terms, T kept, View<T> out) {
  int sizes[] = {lapack_int(out.cols), lapack_int(out.rows), lapack_int(terms),
                 lapack_int(b.stride), lapack_int(a.stride), lapack_int(out.stride)};
  blas_in<T>().gemm(b.by_rows ? "N" : "T", a.by_rows ? "N" : "T", sizes, sizes + 1, sizes + 2,
                    &factor, b.data, sizes + 3, a.data, sizes + 4, &kept, out.data, sizes + 5);
}

/// The lower triangle of out = panel^T panel + kept out
template <class T>
void call_syrk(View<const T> panel, T kept, View<T> out) {
  int sizes[] = {lapack_int(panel.cols), lapack_int(panel.rows), lapack_int(panel.stride),
                 lapack_int(out.stride)};
  T one = 1;
  blas_in<T>().syrk("U", "N", sizes, sizes + 1, &one, const_cast<T*>(panel.data), sizes + 2, &kept,
                    out.data, sizes + 3);
}

template <class T>
void gemm_by_blas(T factor, Strided<const T> a, Strided<const T> b, View<T> out,
                  Upcoming upcoming) {
  constexpr Index fewest_products = 4096;  // Below this, the call costs more than the arithmetic.
  const Operand<T> left(a);
  const Operand<T> right(b);
  if (!left.suits_blas || !right.suits_blas || !Operand<T>(strided<const T>(out)).by_rows ||
      out.stride > INT_MAX || out.rows * out.cols * a.cols < fewest_products) {
    return kernels_of<T>(compiled_kernels()).gemm(factor, a, b, out, upcoming);
  }
  const SerialBlas serial;
  call_gemm<T>(factor, left, right, a.cols, 1, out);
}

/// Sets or adds to the block of panel^T panel at `rows` and `cols`, which are equal or apart.
template <class T>
void gram_block(View<const T> panel, Range rows, Range cols, T kept, View<T> out) {
  if (rows.begin == cols.begin) return call_syrk(panel.col_range(rows), kept, out);
  call_gemm<T>(1, Operand<T>(transposed(panel.col_range(rows))),
               Operand<T>(strided(panel.col_range(cols))), panel.rows, kept, out);
}

template <class T>
void gram_by_blas(View<const T> panel, T* scratch, Block out, GramPart own, Upcoming /*upcoming*/) {
  // Each part takes a band of rows, and the bands have equal areas below the diagonal.
  const auto edge = [&](int part) {
    return std::llround(real(panel.cols) * std::sqrt(real(part) / own.parts));
  };
  const Range band{edge(own.part), edge(own.part + 1)};
  // Floats are summed a tile at a time in the scratch, and then added to the totals in double.
  const Index side = std::is_same_v<T, float> ? tallest_gram_scratch : panel.cols;
  const auto add_block = [&](Range rows, Range cols) {
    const Block totals = out.row_range(rows).col_range(cols);
    if constexpr (std::is_same_v<T, float>) {
      const View<T> tile{scratch, rows.size(), cols.size(), gram_scratch_width<T>};
      gram_block<T>(panel, rows, cols, 0, tile);
      for (Index i = 0; i < tile.rows; ++i) {
        const Index width = rows.begin == cols.begin ? i + 1 : tile.cols;
        add(tile.row_range({i, i + 1}).left(width), totals.row_range({i, i + 1}));
      }
    } else {
      gram_block<T>(panel, rows, cols, 1, totals);
    }
  };
  const SerialBlas serial;
  for (Index top = band.begin; top < band.end; top += side) {
    const Range rows = band.piece(top, side);
    for (Index left = 0; left < top; left += side) add_block(rows, Range{0, top}.piece(left, side));
    add_block(rows, rows);
  }
}

}  // namespace

KernelSet through_blas(const KernelSet& own) {
  KernelSet set = own;
  set.name = "blas";
  set.in_float.gemm = gemm_by_blas<float>;
  set.in_float.gram = gram_by_blas<float>;
  set.in_double.gemm = gemm_by_blas<double>;
  set.in_double.gram = gram_by_blas<double>;
  return set;
}

}  // namespace topsvd
