// Blocked Householder QR of a triangle stacked on some rows B (Golub and Van Loan, section 5.2).
// Reflection j is I - tau (e_j, v)(e_j, v)^T, with v as long as B is tall.
#include "linalg/triangular.hpp"

#include "linalg/blocks.hpp"

namespace topsvd {
namespace {

constexpr Index doubles_per_line = cache_line / bytes_of<double>;

/// With only a few rows, the sums are short, and it is quicker to vectorise across the columns.
void update_by_few_rows(Team& team, Block r, Block rows, bool triangular) {
  const Index size = r.cols;
  const Matrix vectors =
      Matrix::zeros(reflections_per_group, round_up(rows.rows, doubles_per_line));
  const Matrix lower(reflections_per_group, reflections_per_group);
  for (Index first = 0; first < size; first += reflections_per_group) {
    team.checkpoint();
    const Range cols = Range{0, size}.piece(first, reflections_per_group);
    const Range later{cols.end, size};
    const Block b = triangular ? rows.top(least(cols.end, rows.rows)) : rows;
    const Block own = vectors.top(cols.size()).left(b.rows);
    kernels<double>().transpose(b.col_range(cols), own);
    active_kernels().find_reflections(
        r.row_range(cols).col_range(cols),
        vectors.top(cols.size()).left(round_up(b.rows, doubles_per_line)), lower.top(cols.size()));
    active_kernels().reflect(own, lower, r.row_range(cols).col_range(later), b.col_range(later));
  }
}

/// `columns` is B's transpose.
void update_by_columns(Team& team, Block r, Block columns) {
  constexpr Index panel = 32;  // The workers meet after this many columns.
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
      active_kernels().find_reflections(r.row_range(group).col_range(group),
                                        columns.row_range(group), lowers_of(group));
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

void qr_update(Team& team, Block r, Block rows, bool triangular) {
  constexpr Index few = 80;
  constexpr Index tallest = 256;
  if (rows.rows <= few) return update_by_few_rows(team, r, rows, triangular);
  const Index height =
      round_up(ceil_div(rows.rows, ceil_div(rows.rows, tallest)), doubles_per_line);
  const Matrix buffer(r.cols, height);
  for (Index top = 0; top < rows.rows; top += height) {
    const Range live{triangular ? top : 0, r.cols};
    const Block b = rows.row_range(Range{0, rows.rows}.piece(top, height)).col_range(live);
    const Block columns = buffer.top(live.size()).left(round_up(b.rows, doubles_per_line));
    const int workers = team.workers_for(real(b.rows * b.cols));
    team.run(workers, [&](int worker) {
      const Range own = share(b.cols, worker, workers, doubles_per_line);
      kernels<double>().transpose(b.col_range(own), columns.row_range(own));
      fill_zero(columns.row_range(own).col_range({b.rows, columns.cols}));
    });
    update_by_columns(team, r.row_range(live).col_range(live), columns);
  }
}

void TriangularSum::add(Team& team, Matrix factor) {
  for (Index count = count_++; count % 2 == 1; count /= 2) {
    qr_update(team, factor, factors_.back(), true);
    factors_.pop_back();
  }
  factors_.push_back(std::move(factor));
}

Matrix TriangularSum::total(Team& team) && {
  Matrix sum = std::move(factors_.back());
  for (factors_.pop_back(); !factors_.empty(); factors_.pop_back()) {
    qr_update(team, sum, factors_.back(), true);
  }
  return sum;
}

}  // namespace topsvd
