#include "svd/finalize.hpp"

#include <utility>

#include "linalg/factorizations.hpp"
#include "linalg/orthogonalize.hpp"
#include "linalg/sign_rule.hpp"
#include "plan/validate.hpp"
#include "svd/discarded.hpp"

namespace topsvd {
namespace {

/// ||lower - diag(values)||_F
double mismatch_of(ConstBlock lower, const Vector& values) {
  double squares = 0;
  for (Index i = 0; i < lower.rows; ++i) {
    squares += std::pow(norm(lower.left(i), i), 2) + std::pow(lower(i, i) - values[i], 2);
  }
  return std::sqrt(squares);
}

/// Removes at once every entry of `lower` that tiny rotations of both sides can remove. For i > j,
/// v_i turns towards v_j by -lower_ij s_j / (s_j^2 - s_i^2), and u_i by s_i / s_j times that.
void rotate_to_first_order(const Job& job, Block lower, Solution& solution, Block outer) {
  const Index k = lower.rows;
  const double largest = std::sqrt(epsilon_of_results(job.task.storage) / real(k));
  const Matrix inner_turn = identity(k);
  const Matrix outer_turn = identity(k);
  for (Index i = 0; i < k; ++i) {
    const double s = lower(i, i);
    for (Index j = 0; j < i; ++j) {
      const double t = lower(j, j);
      const double angle = -lower(i, j) * t / ((t - s) * (t + s));
      if (!(std::abs(angle) <= largest && s < t)) continue;
      inner_turn(j, i) = -(inner_turn(i, j) = angle);
      outer_turn(j, i) = -(outer_turn(i, j) = angle * s / t);
      lower(i, j) = 0;
    }
    solution.bounds[i] += std::abs(s - solution.values[i]);
    solution.values[i] = i > 0 ? std::min(s, solution.values[i - 1]) : s;
  }
  recombine(job.team, inner_turn, solution.vectors.top(k));
  recombine(job.team, outer_turn, outer);
}

void rotate_by_svd(const Job& job, ConstBlock lower, double tail, Solution& solution, Block outer) {
  const Index k = lower.rows;
  const Spectrum pairs = right_singular_pairs(transpose_of(lower), false);
  recombine(job.team, pairs.vectors, solution.vectors.top(k));
  recombine(job.team, combinations(job.team, pairs.vectors, lower), outer);
  orthonormalize(job.team, job.random, outer);
  const Vector bounds = solution.bounds;
  for (Index i = 0; i < k; ++i) {
    double mixed = 0;
    for (Index j = 0; j < k; ++j) {
      mixed += std::abs(pairs.vectors(i, j)) * bounds[j] * solution.values[j];
    }
    // What is left of a residual lies outside the span, so it is no more than the tail.
    solution.bounds[i] = std::fmin(mixed / pairs.values[i], std::max(bounds[i], 1.01 * tail));
  }
  std::ranges::copy(pairs.values, solution.values.begin());
}

/// V B^T = lower outer, and `lower` is diag(values) only to the tolerance. Where nearly nothing was
/// discarded, that would be most of the error of U S V^T, so both sides turn to take it out.
void diagonalize(const Job& job, Block lower, double tail, Solution& solution, Block outer) {
  const double floor = aimed_floor * epsilon_of_results(job.task.storage) * solution.values[0];
  const double bearable = std::max(tail / 10, floor / 2);
  if (!(mismatch_of(lower, solution.values) > bearable)) return;
  if (lower.rows > 32) rotate_to_first_order(job, lower, solution, outer);
  if (mismatch_of(lower, solution.values) > bearable)
    rotate_by_svd(job, lower, tail, solution, outer);
}

/// A row for each vector, of which the first `rank` are set to their products with B.
Matrix multiply_vectors(const Job& job, const Plan& plan, Index rank, Solution& solution) {
  const bool rough = Operator(job, plan.arithmetic, plan.transposed).centring_error() > 0;
  const Operator matrix(job, rough ? exact_arithmetic : plan.arithmetic, plan.transposed);
  for (double& bound : solution.bounds) bound = std::max(bound, matrix.centring_error());
  Matrix products(solution.size(), matrix.storage().outer());
  matrix.apply(solution.vectors.top(rank), products.top(rank));
  return products;
}

/// The vectors B v / s are not orthonormal where s is small. Their QR factor, taken in order of
/// size, is. It also takes out of each small vector the errors that the large values amplify. A
/// zero value gets any vector that is left.
Matrix outer_side(const Job& job, const Plan& plan, std::optional<double> tail,
                  Solution& solution) {
  const Index rank = std::max<Index>(1, solution.size() - std::ranges::count(solution.values, 0.0));
  Matrix outer = multiply_vectors(job, plan, rank, solution);
  const Matrix lower = orthonormalize(job.team, job.random, outer.top(rank));
  if (job.request.compute_u && tail && std::isfinite(*tail)) {
    diagonalize(job, lower, *tail, solution, outer.top(rank));
  }
  const Block rest = outer.row_range({rank, outer.rows});
  job.random.fill(rest);
  extend_basis(job.team, job.random, outer.top(rank), rest);
  return outer;
}

/// A zero column of A has no part in a vector whose value is not zero, but an iteration leaves some
/// of its start there. That must be cleared, since X itself may hold any numbers in that column.
void clear_unused_columns(const Job& job, Solution& solution) {
  const Vector& factor = job.stats.factor;
  for (Index c = 0; c < length(factor); ++c) {
    const bool unused = factor[c] == 0 && factor[job.task.storage.complex ? c ^ 1 : c] == 0;
    for (Index i = 0; unused && i < solution.size(); ++i) {
      if (solution.values[i] <=
          std::max(solution.floor * solution.values[0], 1e3 * solution.bounds[i]))
        break;
      if (std::abs(std::exchange(solution.vectors(i, c), 0)) > 4 * DBL_EPSILON)
        solution.orthonormal = false;
    }
  }
}

}  // namespace

Decomposition finalize(const Job& job, const Plan& plan, Solution solution, Reason shortfall) {
  const ColumnStats& stats = job.stats;
  const bool in_float = job.task.storage.float_results();
  const auto in_user_units = [&](double value) { return std::ldexp(value, stats.exponent); };
  require_in_range(job.task.storage, in_user_units(solution.values[0]));
  if (!plan.transposed) clear_unused_columns(job, solution);
  if (!solution.orthonormal) orthonormalize(job.team, job.random, solution.vectors);
  const auto tail = discarded_norm(job, plan, solution);
  Matrix outer = plan.closing_passes > 0 ? outer_side(job, plan, tail, solution) : Matrix();

  Decomposition result{.centre = stats.centre,
                       .centre_remainder = stats.centre_remainder,
                       .scale = stats.scale,
                       .deviations = stats.deviations,
                       .norm = in_user_units(std::sqrt(stats.total)),
                       .resolution = in_user_units(solution.floor * solution.values[0]),
                       .method = plan.method()};
  double worst = 0;
  for (Index i = 0; i < solution.size(); ++i) {
    const double value = solution.values[i];
    double& bound = solution.bounds[i];
    bound = std::max(bound, stats.mean_error) + stats.scale_error * solution.values[0];
    if (value > solution.floor * solution.values[0]) worst = std::max(worst, bound / value);
    result.values.push_back(in_user_units(value));
    result.residuals.push_back(in_user_units(bound));
  }
  job.log.note_residual(worst);
  const bool accurate = solution.confirmed && keeps_contract(solution.values, solution.bounds,
                                                             job.task.tol, floor_share(in_float));
  result.reason = !accurate ? shortfall : tail ? Reason::converged : Reason::pass_limit;
  const double beyond = tail ? *tail : std::sqrt(discarded_by_difference(job, plan, solution).sum);
  result.frobenius_error = in_user_units(std::hypot(beyond, std::sqrt(solution.zeroed)));

  result.left = std::move(plan.transposed ? solution.vectors : outer);
  result.right = std::move(plan.transposed ? outer : solution.vectors);
  if (!job.request.compute_u) result.left = Matrix();
  fix_signs(job.team, result.right, result.left, in_float || job.request.float_vectors);
  return result;
}

}  // namespace topsvd
