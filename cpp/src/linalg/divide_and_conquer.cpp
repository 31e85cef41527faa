// Cuppen's method (1981), with Gu and Eisenstat's vectors (1995). LAPACK's own runs on one thread
// and forms every vector; this shares out each merge, and the last forms only the vectors wanted.
//
// T = diag(T1, T2) + |b| u u^T, where b joins the halves. With the halves' eigenvectors Q, that is
// Q (D + rho z z^T) Q^T, whose eigenvalues are the roots of 1 + rho sum z_j^2 / (d_j - x).
#include <cfloat>
#include <cmath>
#include <numeric>

#include "blas/routines.hpp"
#include "linalg/blocks.hpp"
#include "linalg/tridiagonal.hpp"

namespace topsvd {
namespace {

constexpr Index leaf_size = 16;

double secular_cycles(Index size) { return 20 * real(size * size); }

/// An eigenpair of T1 or T2. Its vector is zero in the other half until a rotation mixes it.
struct Pole {
  double value;
  double z;
  Index row;
  enum Support : std::uint8_t { upper, both, lower } support;
};

/// A part of T, with its eigenvalues in no order and their vectors in rows.
struct Part {
  Range span;
  double* values;
  Block vectors;
};

void solve_leaf(const Tridiagonal& matrix, const Part& part) {
  double couplings[leaf_size];
  double work[2 * leaf_size];
  std::copy_n(&matrix.off_diagonal[part.span.begin], part.span.size(), couplings);
  int n = lapack_int(part.span.size());
  int stride = lapack_int(part.vectors.stride);
  int info = 0;
  lapack().dsteqr("I", &n, part.values, couplings, part.vectors.data, &stride, work, &info);
  require_success(info, "dsteqr");
}

/// Sets aside the poles that are eigenpairs already: those whose z is zero, and, after a rotation,
/// one of each two that coincide. Returns the rest, ascending.
std::vector<Pole> deflate(std::vector<Pole> poles, double rho, Block vectors,
                          std::vector<Pole>& finished) {
  std::ranges::sort(poles, {}, [](const Pole& pole) { return std::pair(pole.value, pole.row); });
  const double negligible = 2 * DBL_EPSILON * std::max({-poles[0].value, poles.back().value, rho});
  std::vector<Pole> kept;
  for (Pole pole : poles) {
    if (rho * std::abs(pole.z) <= negligible) {
      finished.push_back(pole);
      continue;
    }
    if (!kept.empty()) {
      Pole last = kept.back();
      const double z = std::sqrt(last.z * last.z + pole.z * pole.z);
      const double c = pole.z / z;
      const double s = last.z / z;
      const double gap = pole.value - last.value;
      if (std::abs(gap * c * s) <= negligible) {
        double* __restrict x = vectors.row(last.row);
        double* __restrict y = vectors.row(pole.row);
        for (Index j = 0; j < vectors.cols; ++j) {
          std::tie(x[j], y[j]) = std::pair(c * x[j] - s * y[j], s * x[j] + c * y[j]);
        }
        last.value += gap * s * s;
        pole = {pole.value - gap * s * s, z, pole.row,
                pole.support == last.support ? pole.support : Pole::both};
        finished.push_back(last);
        kept.pop_back();
      }
    }
    kept.push_back(pole);
  }
  return kept;
}

/// The eigenvalues of D + rho z z^T, ascending, with each one's unit vector in a row.
Spectrum solve_secular(Team& team, const std::vector<Pole>& poles, double rho) {
  const Index size = length(poles);
  Vector d(size);
  Vector z(size);
  for (Index j = 0; j < size; ++j) std::tie(d[j], z[j]) = std::pair(poles[j].value, poles[j].z);
  Spectrum result{Vector(size), Matrix(size, size)};
  const Block gaps = result.vectors;  // At first, entry (i, j) is d_j less root i.
  const int workers = team.workers_for(secular_cycles(size));
  team.run(workers, [&](int worker) {
    const Range span = share(size, worker, workers);
    int n = lapack_int(size);
    int info = 0;
    for (int root = lapack_int(span.begin) + 1; root <= span.end; ++root) {
      double weight = rho;
      lapack().dlaed4(&n, &root, d.data(), z.data(), gaps.row(root - 1), &weight,
                      &result.values[root - 1], &info);
      require_success(info, "dlaed4");
    }
  });
  if (size <= 2) return result;  // LAPACK gives the vectors themselves.
  // Loewner's formula gives the z for which the computed roots are exact, so that the vectors
  // z / (d - root) are orthogonal however close the roots lie.
  Vector exact(size, 1);
  team.run(workers, [&](int worker) {
    const Range span = share(size, worker, workers, 8);
    for (Index i = 0; i < size; ++i) {
      for (Index j = span.begin; j < span.end; ++j) {
        exact[j] *= gaps(i, j) / (d[j] - d[i] + (i == j ? 1 : 0));
      }
    }
    for (Index j = span.begin; j < span.end; ++j) {
      exact[j] = std::copysign(std::sqrt(std::abs(exact[j])), z[j]);
    }
  });
  team.run(workers, [&](int worker) {
    const Range span = share(size, worker, workers);
    for (Index i = span.begin; i < span.end; ++i) {
      for (Index j = 0; j < size; ++j) gaps(i, j) = exact[j] / gaps(i, j);
      scale_row(gaps, i, 1 / norm(gaps, i));
    }
  });
  return result;
}

/// Overwrites the first rows of the part with the vectors of the last `count` roots.
void rotate_back(Team& team, const Part& part, Index cut, const std::vector<Pole>& poles,
                 ConstBlock roots) {
  std::vector<Index> order(poles.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index j) { return std::pair(poles[j].support, j); });
  const Index size = length(poles);
  // Each half of the columns has entries from only some of the poles, which halves the work.
  const Range terms[] = {{0, size - std::ranges::count(poles, Pole::lower, &Pole::support)},
                         {std::ranges::count(poles, Pole::upper, &Pole::support), size}};
  const Range halves[] = {{0, cut}, {cut, part.vectors.cols}};
  const Matrix sources[] = {{terms[0].size(), halves[0].size()},
                            {terms[1].size(), halves[1].size()}};
  const Matrix coefficients(roots.rows, size);
  const int workers = team.workers_for(real(4 * size * part.vectors.cols));
  team.run(workers, [&](int worker) {
    for (int half = 0; half < 2; ++half) {
      const Range span = share(terms[half].size(), worker, workers);
      for (Index j = span.begin; j < span.end; ++j) {
        const double* row = part.vectors.row(poles[order[terms[half].begin + j]].row);
        std::copy_n(row + halves[half].begin, halves[half].size(), sources[half].row(j));
      }
    }
    const Range span = share(roots.rows, worker, workers);
    for (Index i = span.begin; i < span.end; ++i) {
      for (Index j = 0; j < size; ++j) coefficients(i, j) = roots(i, order[j]);
    }
  });
  for (int half = 0; half < 2; ++half) {
    multiply(team, strided(coefficients.col_range(terms[half])), strided(sources[half]),
             part.vectors.top(roots.rows).col_range(halves[half]));
  }
}

/// Turns the eigenpairs of the part's two halves into at least its `count` largest, and returns
/// how many.
Index merge(Team& team, const Part& part, Index cut, double coupling, Index count) {
  const Index size = part.span.size();
  std::vector<Pole> poles(size);
  for (Index i = 0; i < size; ++i) {
    const double end = i < cut ? part.vectors(i, cut - 1) : part.vectors(i, cut);
    const double sign = i >= cut && coupling < 0 ? -1 : 1;
    poles[i] = {part.values[i], sign * end * std::sqrt(0.5), i,
                i < cut ? Pole::upper : Pole::lower};
  }
  // Powers of two keep the secular equation's squares in range, however small this part is.
  double peak = std::max(std::abs(coupling), DBL_MIN);
  for (const Pole& pole : poles) peak = std::max(peak, std::abs(pole.value));
  const double unit = std::ldexp(1, std::ilogb(peak));
  for (Pole& pole : poles) pole.value /= unit;
  const double rho = 2 * std::abs(coupling) / unit;

  std::vector<Pole> finished;
  poles = deflate(std::move(poles), rho, part.vectors, finished);
  const Spectrum roots = solve_secular(team, poles, rho);
  const Range wanted{length(poles) - least(count, length(poles)), length(poles)};
  const Matrix unchanged(length(finished), size);
  for (Index i = 0; i < unchanged.rows; ++i) {
    std::copy_n(part.vectors.row(finished[i].row), size, unchanged.row(i));
    part.values[wanted.size() + i] = finished[i].value * unit;
  }
  rotate_back(team, part, cut, poles, roots.vectors.row_range(wanted));
  for (Index i = 0; i < wanted.size(); ++i) part.values[i] = roots.values[wanted.begin + i] * unit;
  copy(unchanged, part.vectors.row_range({wanted.size(), size}));
  return wanted.size() + unchanged.rows;
}

}  // namespace

Spectrum divide_and_conquer(Team& team, const Tridiagonal& matrix, Index count) {
  const Index size = matrix.size();
  Spectrum all{matrix.diagonal, zeros(team, size, size)};
  int parts = 1;
  while (ceil_div(size, parts) > leaf_size) parts *= 2;
  const auto part_of = [&](int index, int of) {
    const Range span = share(size, index, of);
    return Part{span, &all.values[span.begin], all.vectors.row_range(span).col_range(span)};
  };
  for (int i = 1; i < parts; ++i) {
    const Index cut = share(size, i, parts).begin;
    for (const Index row : {cut - 1, cut}) all.values[row] -= std::abs(matrix.before(cut));
  }
  // Many small parts are shared out whole. A few large ones each take the whole team.
  const auto for_each_part = [&](const auto& job) {
    const int workers = team.workers_for(real(size) * (1000 + 30 * real(size) / parts));
    const bool are_small = secular_cycles(size / parts) < parts * cycles_worth_waking;
    const int sharers = parts >= workers || are_small ? std::min(parts, workers) : 1;
    team.run(sharers, [&](int worker) {
      Team alone(1);
      for (int i = worker; i < parts; i += sharers) job(sharers > 1 ? alone : team, i);
    });
  };
  for_each_part([&](Team&, int i) { solve_leaf(matrix, part_of(i, parts)); });
  Index known = size;
  while (parts > 1) {
    team.checkpoint();
    parts /= 2;
    for_each_part([&](Team& own, int i) {
      const Part part = part_of(i, parts);
      const Index cut = share(size, 2 * i + 1, 2 * parts).begin;
      const Index found =
          merge(own, part, cut - part.span.begin, matrix.before(cut), parts == 1 ? count : size);
      if (parts == 1) known = found;
    });
  }
  all.values.resize(known);
  return largest_first(all.values, all.vectors, count);
}

}  // namespace topsvd
