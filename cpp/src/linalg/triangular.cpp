// Blocked Householder QR of a triangle stacked on some rows B (Golub and Van Loan, section 5.2).
// Reflection j is I - tau (e_j, v)(e_j, v)^T, with v as long as B is tall.
#include "linalg/triangular.hpp"

#include <cfloat>
#include <cmath>

#include "linalg/blocks.hpp"

namespace topsvd {
namespace {

/// A stream's rows come in their own units, whose squares need not be in range.
double safe_norm(ConstBlock row) {
  const double plain = norm(row, 0);
  if (plain > 1e-140 && plain < 1e140) return plain;
  double peak = 0;
  for (Index i = 0; i < row.cols; ++i) peak = std::max(peak, std::abs(row(0, i)));
  return peak < DBL_MIN ? 0 : peak * norm(scaled(row, 1 / peak), 0);
}

/// `columns` holds a panel of B, transposed, and `r` the diagonal block above it. Leaves each
/// reflection's v in its row, and its tau in `taus`.
void factor_panel(Block r, Block columns, Block taus, Block work) {
  for (Index j = 0; j < columns.rows; ++j) {
    const Block v = columns.row_range({j, j + 1});
    const double below = safe_norm(v);
    taus(0, j) = 0;
    if (below == 0) continue;
    const double top = r(j, j);
    r(j, j) = -std::copysign(std::hypot(top, below), top);
    const double tau = taus(0, j) = (r(j, j) - top) / r(j, j);
    scale_row(v, 0, 1 / (top - r(j, j)));

    const Block later = columns.row_range({j + 1, columns.rows});
    const Block along{work.data, later.rows, 1, 1};
    std::copy_n(&r(j, j + 1), later.rows, along.data);
    kernels<double>().dots(later, v, {along.data, 1, later.rows, 0}, {});
    for (Index i = 0; i < later.rows; ++i) r(j, j + 1 + i) += along(i, 0) *= -tau;
    kernels<double>().combine(v, along, later, {});
  }
}

/// The lower triangular L for which the panel's reflections take [R; B] to
/// [R; B] - [I; V^T] L (R + V B).
void form_block_reflector(ConstBlock vectors, ConstBlock taus, Block overlaps, Block lower) {
  fill_zero(overlaps);
  fill_zero(lower);
  kernels<double>().dots(vectors, vectors, overlaps, {});
  for (Index i = 0; i < vectors.rows; ++i) {
    const Block row = lower.row_range({i, i + 1});
    kernels<double>().combine(lower.top(i), overlaps.row_range({i, i + 1}), row, {});
    scale_row(row, 0, -taus(0, i));
    lower(i, i) = taus(0, i);
  }
}

}  // namespace

void fold(Team& team, Block r, Block rows, bool triangular) {
  constexpr Index chunk = 192;
  const Index size = r.cols;
  // Sums as short as a few rows make do not repay packing, nor sharing out.
  const bool few = rows.rows <= 48;
  const Index panel = few ? short_reflections : size > 200 && rows.rows > 64 ? 32 : 16;
  const Matrix transposed_panel(panel, rows.rows);
  const Matrix small(2 * panel + 2, panel);
  const int most_workers = team.workers_for(real(rows.rows * panel * size) / 4);
  const auto buffers = one_for_each(most_workers, [&] { return Matrix(2 * panel, chunk); });
  for (Index first = 0; first < size; first += panel) {
    team.checkpoint();
    const Range cols = Range{0, size}.piece(first, panel);
    const Index width = cols.size();
    const Block b = triangular ? rows.top(cols.end) : rows;
    const Block vectors = transposed_panel.top(width).left(b.rows);
    const Block taus = small.row_range({2 * panel, 2 * panel + 1});
    kernels<double>().transpose(b.col_range(cols), vectors);
    factor_panel(r.row_range(cols).col_range(cols), vectors, taus,
                 small.row_range({2 * panel + 1, small.rows}));
    if (cols.end == size) break;
    const Block lower = small.top(width).left(width);
    form_block_reflector(vectors, taus, small.row_range({panel, panel + width}), lower);
    if (few) {
      active_kernels().reflect(vectors, lower, r.row_range(cols).col_range({cols.end, size}),
                               b.col_range({cols.end, size}));
      continue;
    }

    const int workers = static_cast<int>(least(most_workers, ceil_div(size - cols.end, 48)));
    team.run(workers, [&](int worker) {
      const Range span = share(size - cols.end, worker, workers, 24);
      for (Index c = span.begin; c < span.end; c += chunk) {
        const Range own{cols.end + c, cols.end + least(c + chunk, span.end)};
        const Block above = r.row_range(cols).col_range(own);
        const Block sums = buffers[worker].top(width).left(own.size());
        const Block steps = buffers[worker].row_range({panel, panel + width}).left(own.size());
        copy(above, sums);
        fill_zero(steps);
        kernels<double>().gemm(1, strided(vectors), strided(b.col_range(own)), sums, {});
        kernels<double>().gemm(-1, strided(lower), strided(sums), steps, {});
        kernels<double>().gemm(1, transposed(vectors), strided(steps), b.col_range(own), {});
        add(steps, above);
      }
    });
  }
}

void TriangularSum::add(Team& team, Matrix factor) {
  for (Index count = count_++; count % 2 == 1; count /= 2) {
    fold(team, factor, factors_.back(), true);
    factors_.pop_back();
  }
  factors_.push_back(std::move(factor));
}

Matrix TriangularSum::total(Team& team) && {
  Matrix sum = std::move(factors_.back());
  for (factors_.pop_back(); !factors_.empty(); factors_.pop_back()) {
    fold(team, sum, factors_.back(), true);
  }
  return sum;
}

}  // namespace topsvd
