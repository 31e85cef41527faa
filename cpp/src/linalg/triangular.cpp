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

/// `columns` holds a few columns of B, transposed, and `r` the diagonal block above them. Leaves
/// each reflection's v in its row, and in `lower` the L for which together they take [R; B] to [R;
/// B] - [I; V^T] L (R + V B).
void find_reflections(Block r, Block columns, Block lower) {
  fill_zero(lower);
  for (Index j = 0; j < columns.rows; ++j) {
    const Block v = columns.row_range({j, j + 1});
    const double below = safe_norm(v);
    if (below == 0) continue;
    const double top = r(j, j);
    r(j, j) = -std::copysign(std::hypot(top, below), top);
    const double tau = lower(j, j) = (r(j, j) - top) / r(j, j);
    scale_row(v, 0, 1 / (top - r(j, j)));

    double along[reflections_per_group] = {};
    kernels<double>().dots(columns, v, {along, 1, columns.rows, 0}, {});
    for (Index i = 0; i < j; ++i) {
      for (Index c = 0; c <= i; ++c) lower(j, c) -= tau * along[i] * lower(i, c);
    }
    const Range later{j + 1, columns.rows};
    if (later.size() == 0) continue;
    for (Index i = later.begin; i < later.end; ++i) {
      along[i] = -tau * (r(j, i) + along[i]);
      r(j, i) += along[i];
    }
    kernels<double>().combine(v, {along + later.begin, later.size(), 1, 1},
                              columns.row_range(later), {});
  }
}

/// Sums as short as a few rows make are best taken across the columns.
void fold_few(Team& team, Block r, Block rows, bool triangular) {
  const Index size = r.cols;
  const Matrix vectors(reflections_per_group, rows.rows);
  const Matrix lower(reflections_per_group, reflections_per_group);
  for (Index first = 0; first < size; first += reflections_per_group) {
    team.checkpoint();
    const Range cols = Range{0, size}.piece(first, reflections_per_group);
    const Range later{cols.end, size};
    const Block b = triangular ? rows.top(least(cols.end, rows.rows)) : rows;
    const Block own = vectors.top(cols.size()).left(b.rows);
    kernels<double>().transpose(b.col_range(cols), own);
    find_reflections(r.row_range(cols).col_range(cols), own, lower.top(cols.size()));
    active_kernels().reflect(own, lower, r.row_range(cols).col_range(later), b.col_range(later));
  }
}

/// `columns` is B's transpose.
void fold_columns(Team& team, Block r, Block columns) {
  constexpr Index panel = 32;  // Columns between two meetings of the workers.
  const Index size = r.cols;
  const Matrix lowers(panel, reflections_per_group);
  for (Index first = 0; first < size; first += panel) {
    team.checkpoint();
    const Range cols = Range{0, size}.piece(first, panel);
    const auto lowers_of = [&](Range some) {
      return lowers.row_range({some.begin - first, some.end - first});
    };
    const auto reflect = [&](Range by, Range later) {
      active_kernels().reflect_columns(columns.row_range(by), lowers_of(by),
                                       r.row_range(by).col_range(later), columns.row_range(later));
    };
    for (Index j = first; j < cols.end; j += reflections_per_group) {
      const Range group = cols.piece(j, reflections_per_group);
      find_reflections(r.row_range(group).col_range(group), columns.row_range(group),
                       lowers_of(group));
      reflect(group, {group.end, cols.end});
    }
    const Index left = size - cols.end;
    const int workers = team.workers_for(real(2 * panel * left * columns.cols) * cycles_per_fma);
    team.run(workers, [&](int worker) {
      const Range own = share(left, worker, workers, 24);
      reflect(cols, {cols.end + own.begin, cols.end + own.end});
    });
  }
}

}  // namespace

void fold(Team& team, Block r, Block rows, bool triangular) {
  constexpr Index few = 80;
  constexpr Index tallest = 256;
  constexpr Index line = cache_line / bytes_of<double>;
  if (rows.rows <= few) return fold_few(team, r, rows, triangular);
  const Index height = round_up(ceil_div(rows.rows, ceil_div(rows.rows, tallest)), line);
  const Matrix buffer(r.cols, height);
  for (Index top = 0; top < rows.rows; top += height) {
    const Range live{triangular ? top : 0, r.cols};
    const Block b = rows.row_range(Range{0, rows.rows}.piece(top, height)).col_range(live);
    const Block columns = buffer.top(live.size()).left(round_up(b.rows, line));
    const int workers = team.workers_for(real(b.rows * b.cols));
    team.run(workers, [&](int worker) {
      const Range own = share(b.cols, worker, workers, line);
      kernels<double>().transpose(b.col_range(own), columns.row_range(own));
      fill_zero(columns.row_range(own).col_range({b.rows, columns.cols}));
    });
    fold_columns(team, r.row_range(live).col_range(live), columns);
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
