#include "operator/kept_products.hpp"

#include "linalg/blocks.hpp"

namespace topsvd {

KeptProducts::KeptProducts(Index capacity, Index size, Precision precision)
    : doubles_(precision == Precision::float32 ? 0 : capacity, size),
      floats_(capacity - doubles_.rows, size) {}

Output KeptProducts::room_for(Index count) {
  const Range rows{count_, count_ + count};
  count_ = rows.end;
  if (count == 0 || count_ > capacity()) return {};
  if (doubles_.rows > 0) return {.doubles = transposed(doubles_.row_range(rows))};
  return {.floats = transposed(floats_.row_range(rows))};
}

void KeptProducts::append(ConstBlock products) {
  const Output room = room_for(products.rows);
  if (room.is_wanted()) room.write(0, 0, transposed(products));
}

Matrix KeptProducts::combinations(Team& team, ConstBlock coefficients) const {
  constexpr Index chunk = 192;  // Stays in L2 once it is converted.
  if (count_ > capacity() || coefficients.rows == 0 || coefficients.cols != count_) return {};
  Matrix result(coefficients.rows, doubles_.cols);
  if (doubles_.rows > 0) {
    multiply(team, strided(coefficients), strided(doubles_.top(count_)), result);
    return result;
  }
  const int workers = team.workers_for(real(result.rows * result.cols * count_) * cycles_per_fma);
  team.run(workers, [&](int worker) {
    const Range span = share(result.cols, worker, workers, 16);
    const Matrix buffer(count_, chunk);
    for (Index c = span.begin; c < span.end; c += chunk) {
      team.checkpoint();
      const Range cols = span.piece(c, chunk);
      copy(floats_.top(count_).col_range(cols), buffer);
      fill_zero(result.col_range(cols));
      kernels<double>().gemm(1, strided(coefficients), strided(buffer.left(cols.size())),
                             result.col_range(cols), {});
    }
  });
  return result;
}

}  // namespace topsvd
