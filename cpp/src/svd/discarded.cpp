#include "svd/discarded.hpp"

#include "linalg/blocks.hpp"
#include "linalg/factorizations.hpp"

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

/// The difference of two sums cancels where the triplets explain a few large columns, such as
/// timestamps beside counts. So what is left of the longest columns is measured directly, and only
/// the others go by a difference.
class LongColumnsApart {
 public:
  LongColumnsApart(const Job& job, const Operator& matrix, const Solution& solution)
      : job_(job), matrix_(matrix), vectors_(solution.vectors) {
    const Vector& lengths = job.stats.lengths;
    long_ = descending_order(lengths);
    const Index count = least(2 * solution.size() + 4, length(lengths));
    for (Index i = length(lengths) - 1; i >= count; --i) others_ += std::pow(lengths[long_[i]], 2);
    long_.resize(count);
    error_ = others_ * job.stats.total_error / job.stats.total +
             4 * matrix.rounding().of_half(solution.values[0]) * std::sqrt(others_);
  }

  bool fits() const {
    const Storage& storage = matrix_.storage();
    const double bytes =
        8 * real(2 * vectors_.rows + length(long_)) * real(storage.rows + storage.cols);
    return bytes <= std::max(256 * megabyte, 4 * storage.bytes);
  }

  Squares measure() const {
    return {matrix_.storage().transposed ? past_left() : past_right(), error_};
  }

 private:
  Matrix long_axes() const {
    Matrix axes = Matrix::zeros(length(long_), matrix_.storage().cols);
    for (Index i = 0; i < axes.rows; ++i) axes(i, long_[i]) = 1;
    return axes;
  }

  Matrix without_long(ConstBlock block) const {
    Matrix rest = Matrix::copy_of(block);
    for (Index i = 0; i < rest.rows; ++i) {
      for (const Index c : long_) rest(i, c) = 0;
    }
    return rest;
  }

  /// With T = A V^T, the other columns leave ||A_o||^2 - 2 T . (A V_o^T) + (T^T T) . (V_o V_o^T).
  double past_right() const {
    Team& team = job_.team;
    const Index k = vectors_.rows;
    const Matrix axes = long_axes();
    project_out(team, vectors_, axes);
    const Matrix others = without_long(vectors_);
    const Matrix images(2 * k + axes.rows, matrix_.storage().rows);
    matrix_.apply(stack(stack(vectors_, others), axes), images);
    const Matrix products = inner_products(team, images.top(k), images.top(2 * k));
    const Matrix overlaps = inner_products(team, others, others);
    double sum = others_ + sum_of_squares(images.row_range({2 * k, images.rows}));
    for (Index i = 0; i < k; ++i)
      sum += dot(products.row(i), overlaps.row(i), k) - 2 * products(i, k + i);
    return sum;
  }

  /// The vectors are U's, so the other columns leave ||A_o||^2 - ||U^T A_o||^2.
  double past_left() const {
    const Matrix columns(length(long_), matrix_.storage().rows);
    Operator(job_, exact_arithmetic, false).apply(long_axes(), columns);
    project_out(job_.team, vectors_, columns);
    const Matrix images(vectors_.rows, matrix_.storage().cols);
    matrix_.apply(vectors_, images);
    return sum_of_squares(columns) + others_ - sum_of_squares(without_long(images));
  }

  const Job& job_;
  const Operator& matrix_;
  ConstBlock vectors_;
  std::vector<Index> long_;
  double others_ = 0;  ///< The sum of squares of the other columns.
  double error_;
};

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
  if (storage.sparse && !storage.complex && job.log.budget().can_afford(3 + plan.closing_passes)) {
    if (const LongColumnsApart apart(job, matrix, solution); apart.fits()) {
      if (const Squares split = apart.measure(); accepted(split)) return root(split);
    }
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
