// Whether all that lies past a Gram matrix's rank is zero, from one product with a few probes.
#include "linalg/blocks.hpp"
#include "linalg/orthogonalize.hpp"
#include "svd/gram.hpp"

namespace topsvd {
namespace {

/// The root mean square, over unit probes, of the lengths of the columns that they lie on.
template <class SquaredLength>
double length_under(ConstBlock probes, SquaredLength squared_length) {
  double sum = 0;
  for (Index i = 0; i < probes.rows; ++i) {
    for (Index c = 0; c < probes.cols; ++c) sum += probes(i, c) * probes(i, c) * squared_length(c);
  }
  return std::sqrt(std::max(sum, 0.0) / real(probes.rows));
}

}  // namespace

/// For unit probes w among the m directions left, m ||G w||^2 estimates the sum of the fourth
/// powers of their values, and m (w . G w) that of their squares. Where m is small, they are exact.
void GramSolver::probe_remainder(const Plan& plan) {
  const Operator matrix(job_, plan.arithmetic, plan.transposed);
  const Index rank = plan.pairs.end;
  const Index left = live_ - rank;
  const ConstBlock known = pairs_.vectors.top(rank);
  const Matrix probes(least(probe_count, left), size());
  job_.random.fill(probes);
  clear_zero_columns(probes);
  extend_basis(job_.team, job_.random, known, probes);
  const Matrix images(probes.rows, size());
  matrix.apply_normal(probes, images);
  const Matrix couplings = project_out(job_.team, known, images);
  project_out(job_.team, known, images);

  const double share = real(probes.rows) / real(left);
  double squares = 0;
  double coupled = 0;  // What refining the known pairs would take out of that.
  for (Index i = 0; i < probes.rows; ++i) {
    squares += std::abs(dot(probes.row(i), images.row(i), size())) / share;
    for (Index j = 0; j < rank; ++j) {
      coupled += couplings(i, j) * couplings(i, j) / pairs_.values[j] / share;
    }
  }
  const ColumnStats& stats = job_.stats;
  const double centred = length_under(probes, [&](Index c) { return gram_.matrix(c, c); });
  const double centres =
      plan.transposed
          ? stats.centre_norm / std::sqrt(real(size()))
          : length_under(probes, [&](Index c) { return std::pow(stats.centre_length(c), 2); });
  const double floor = remainder_floor(job_.task.storage, first(), centred, centres, left);
  const double margin = share < 1 ? probe_margin : 1;
  const double bound = std::sqrt(margin * std::sqrt(sum_of_squares(images) / share)) +
                       matrix.rounding().of_half(first());
  if (bound <= floor) {
    remainder_ = {rank, bound, squares};
  } else {
    // For a given sum of squares, the largest value is least if all are equal.
    remainder_counts_ = margin * (squares - 2 * coupled) / std::sqrt(real(left)) > floor * floor;
  }
}

}  // namespace topsvd
