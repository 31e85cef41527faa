#include "linalg/symmetric.hpp"

#include <cfloat>
#include <cmath>

#include "linalg/blocks.hpp"

namespace topsvd {

SymmetricEigensolver::SymmetricEigensolver(Team& team, ConstBlock symmetric)
    : team_(team), reduced_(symmetric.rows), tau_(symmetric.rows) {
  const Index size = symmetric.rows;
  const double peak = require_finite(symmetric, true);
  unit_ = std::ldexp(1, std::ilogb(std::max(peak, DBL_MIN)));  // Keeps squares in range.
  const Index padded = round_up(size, symmetric_block);
  reflections_ = zeros(team, padded, padded);
  const int workers = team.workers_for(real(size * size));
  team.run(workers, [&, inverse = 1 / unit_](int worker) {
    for (Index i = worker; i < size; i += workers) {
      for (Index j = 0; j <= i; ++j) reflections_(i, j) = symmetric(i, j) * inverse;
      for (Index j = i + 1; j < least(size, round_up(i + 1, symmetric_block)); ++j) {
        reflections_(i, j) = symmetric(j, i) * inverse;
      }
    }
  });
  reduce(reflections_);
  unit_ *= reduced_.normalize();
}

/// Each step turns A into H A H = A - v w^T - w v^T, with p = tau A v and w = p - (tau/2)(p.v) v.
/// That update waits for the next step's product, so that A is swept once for both.
void SymmetricEigensolver::reduce(Block a) {
  // The workers are already awake and spinning, so a small job repays one.
  constexpr double cycles_worth_a_worker = 1e4;
  const Matrix vectors = Matrix::zeros(3, a.cols);
  // A sweep still writes to these rows, so they are held apart.
  const Matrix held = Matrix::zeros(symmetric_block, a.cols);
  const Matrix products(team_.size(), a.cols);
  double* v = vectors.row(0);
  double* next = vectors.row(1);
  double* w = vectors.row(2);
  for (Index m = reduced_.size() - 1; m >= 0; --m) {
    const Index active = round_up(m, symmetric_block);
    for (Index j = 0; j <= m; ++j) next[j] = a(m, j) - v[m] * w[j] - w[m] * v[j];
    reduced_.diagonal[m] = next[m];
    std::fill(next + m, next + least(a.cols, m + 2), 0.0);
    if (m > 0) {
      double& coupling = reduced_.off_diagonal[m - 1] = next[m - 1];
      const double others = norm({next, 1, m - 1, 0}, 0);
      if (others >= 1e-100) {
        coupling = -std::copysign(std::sqrt(others * others + coupling * coupling), coupling);
        tau_[m] = (coupling - next[m - 1]) / coupling;
        scale_row({next, 1, m, 0}, 0, 1 / (next[m - 1] - coupling));
      }
      next[m - 1] = 1;
    }
    std::copy_n(next, a.cols, held.row(m % symmetric_block));
    if (m % symmetric_block == 0) {
      team_.checkpoint();
      copy(held, a.row_range({m, m + symmetric_block}));
    }

    const int workers = static_cast<int>(
        std::clamp<double>(real(m * m) / 6 / cycles_worth_a_worker, 1, team_.size()));
    team_.run(workers, [&](int worker) {
      std::fill_n(products.row(worker), active, 0.0);
      active_kernels().symmetric.update_and_multiply(a.top(active), v, w, next,
                                                     products.row(worker), worker, workers);
    });
    const Block sum = products.top(1).left(m);
    for (int worker = 1; worker < workers; ++worker) {
      add(products.row_range({worker, worker + 1}).left(m), sum);
    }
    std::swap(v, next);
    const double overlap = dot(sum.data, v, m);
    const double tau = tau_[m];
    for (Index j = 0; j < m; ++j) w[j] = tau * (sum(0, j) - tau / 2 * overlap * v[j]);
    w[m] = 0;
  }
}

/// A run of reflections is I - V^T U (Schreiber and Van Loan, 1989), where
/// u_i = tau_i (v_i - sum over later j of (v_i.v_j) u_j).
void SymmetricEigensolver::apply_reflections(Block vectors) const {
  const Index size = reduced_.size();
  const Index run = std::clamp<Index>(vectors.rows / 24 * 24, 1, 48);
  const auto run_at = [&](Index first) { return Range{0, size}.piece(first, run); };
  const auto rows_of = [](auto all, Range rows) { return all.row_range(rows).left(rows.end - 1); };
  const int workers = static_cast<int>(
      least(team_.workers_for(real(size * size * vectors.rows) / 4), ceil_div(vectors.rows, 8)));
  const Matrix combined(run > 1 ? size : 0, size);
  team_.run(run > 1 ? workers : 1, [&](int worker) {
    Team alone(1);
    for (Index first = worker * run; first < combined.rows; first += workers * run) {
      const ConstBlock v = rows_of(ConstBlock(reflections_), run_at(first));
      const Block u = rows_of(Block(combined), run_at(first));
      const Matrix overlaps = scaled(inner_products(alone, v, v), -1);
      copy(v, u);
      for (Index i = v.rows - 1; i >= 0; --i) {
        const Range own{i, i + 1};
        const Range later{i + 1, v.rows};
        kernels<double>().combine(u.row_range(later), overlaps.row_range(own).col_range(later),
                                  u.row_range(own), {});
        scale_row(u, i, tau_[first + i]);
      }
    }
  });
  team_.run(workers, [&](int worker) {
    constexpr Index band = 96;  // Stays in L2 while the reflections go by.
    const Range span = share(vectors.rows, worker, workers, 8);
    const Matrix buffer(run, band);
    for (Index top = span.begin; top < span.end; top += band) {
      for (Index first = 0; first < size; first += run) {
        if (first % 64 < run) team_.checkpoint();
        const ConstBlock v = rows_of(ConstBlock(reflections_), run_at(first));
        const Block part = vectors.row_range(span.piece(top, band)).left(v.cols);
        if (run == 1) {
          const Block along{buffer.data, part.rows, 1, 1};
          for (Index i = 0; i < part.rows; ++i) {
            along(i, 0) = -tau_[first] * dot(v.data, part.row(i), v.cols);
          }
          kernels<double>().combine(v, along, part, {});
          continue;
        }
        const Block along{buffer.data, part.rows, v.rows, run};
        fill_zero(along);
        kernels<double>().gemm(1, strided(part), transposed(v), along, {});
        kernels<double>().gemm(-1, strided(along), strided(rows_of(Block(combined), run_at(first))),
                               part, {});
      }
    }
  });
}

Vector SymmetricEigensolver::values(Range ranks) const {
  Vector result = eigenvalues(team_, reduced_, ranks);
  for (double& value : result) value *= unit_;
  return result;
}

Spectrum SymmetricEigensolver::pairs(Index count) const {
  Spectrum result = eigenpairs(team_, reduced_, count);
  for (double& value : result.values) value *= unit_;
  apply_reflections(result.vectors);
  return result;
}

}  // namespace topsvd
