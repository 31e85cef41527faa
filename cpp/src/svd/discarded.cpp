#include "svd/discarded.hpp"

#include "linalg/blocks.hpp"

namespace topsvd {
namespace {

/// The sum of ||B v||^2, with no vector of the long side kept.
Squares squares_along(const Job& job, const Operator& matrix, ConstBlock vectors, double first) {
  const Matrix images(vectors.rows, vectors.cols);
  matrix.apply_normal(vectors, images);
  Squares squares;
  for (Index i = 0; i < vectors.rows; ++i) {
    const Range own{i, i + 1};
    const double square =
        std::abs(inner_products(job.team, vectors.row_range(own), images.row_range(own))(0, 0));
    squares.sum += square;
    squares.error += 2 * matrix.rounding().of_half(first) * std::sqrt(square);
  }
  return squares;
}

/// Random probes can show that nothing is left above the floor (Hutchinson, 1990).
Squares probed_remainder(const Job& job, const Operator& matrix, const Solution& solution) {
  const Matrix probes(probe_count, solution.vectors.cols);
  job.random.fill(probes);
  for (int round = 0; round < 2; ++round) project_out(job.team, solution.vectors, probes);
  // An entry's variance is 1/3.
  const double sum = 3 * squares_along(job, matrix, probes, solution.values[0]).sum / probe_count;
  return {sum, probe_margin * sum};
}

}  // namespace

Squares discarded_by_difference(const Job& job, const Plan& plan, const Solution& solution) {
  Squares kept{solution.zeroed, job.stats.total_error};
  for (Index i = 0; i < solution.size(); ++i) {
    kept.sum += solution.values[i] * solution.values[i];
    kept.error += solution.errors[i];
  }
  // Equal entries round alike, which can move every value the same way by more than its error.
  kept.error += aimed_floor * epsilon_of(plan.arithmetic.precision) * kept.sum;
  return {std::max(0.0, job.stats.total - kept.sum), kept.error};
}

std::optional<double> discarded_norm(const Job& job, const Plan& plan, const Solution& solution) {
  const Storage storage = job.task.storage.oriented(plan.transposed);
  if (storage.matrix_free) return NAN;
  if (solution.size() == storage.shorter() || job.stats.total == 0) return 0;
  const double floor = aimed_floor * epsilon_of_results(storage) * solution.values[0];
  const auto accepted = [&](Squares squares) {
    return is_accurate_tail(squares.sum, squares.error, floor);
  };
  const auto root = [](Squares squares) { return std::sqrt(std::max(0.0, squares.sum)); };
  if (solution.remainder && (plan.step == Step::qr || accepted(*solution.remainder))) {
    return root(*solution.remainder);
  }
  Squares tail = discarded_by_difference(job, plan, solution);
  if (accepted(tail) || !job.request.needs_error) return root(tail);

  // The direct way treats X as dense and multiplies twice by every vector, so it comes last.
  const Operator matrix(job, exact_arithmetic, plan.transposed);
  const auto can_try = [&] {
    return job.log.budget().can_afford(storage.passes_per_product() + 1 + plan.closing_passes);
  };
  if (storage.sparse && can_try()) {
    const Squares kept = squares_along(job, matrix, solution.vectors, solution.values[0]);
    tail = {job.stats.total - kept.sum, job.stats.total_error + kept.error};
    if (accepted(tail)) return root(tail);
  }
  const bool may_be_nothing = tail.sum <= tail.error;
  if ((storage.sparse || solution.size() > 4 * probe_count) && may_be_nothing && can_try()) {
    tail = probed_remainder(job, matrix, solution);
    if (accepted(tail)) return root(tail);
  }
  if (!job.log.budget().can_afford(1 + plan.closing_passes)) return std::nullopt;
  return std::sqrt(matrix.discarded_squares(solution.vectors));
}

}  // namespace topsvd
