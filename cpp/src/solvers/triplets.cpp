#include "solvers/triplets.hpp"

#include <cfloat>
#include <numeric>

#include "solvers/request.hpp"

namespace topsvd {
namespace {

/// A direct measurement treats X as dense. Random probes can show more cheaply that a large sparse
/// matrix has nothing left above the floor.
std::optional<double> negligible_tail(const Problem& problem, ConstBlock vectors, double floor) {
  const Traits& traits = problem.matrix.traits();
  const double cells = static_cast<double>(traits.rows) * static_cast<double>(traits.cols);
  if (!traits.sparse || cells < 100 * traits.entries || problem.passes_left() < 2) return {};
  const Matrix probes(8, vectors.cols);
  problem.random.fill(probes);
  for (int round = 0; round < 2; ++round) project_out(problem.team, vectors, probes);
  problem.matrix.use_double();
  const Matrix images = problem.matrix.forward(probes);
  double squares = 0;
  for (Index i = 0; i < probes.rows; ++i) squares += std::pow(norm(images, i), 2);
  const double estimate = std::sqrt(3 * squares / 8);  // An entry's variance is 1/3.
  return estimate < floor / 2 ? std::optional(estimate) : std::nullopt;
}

/// Nothing if it needs a pass and none is left.
std::optional<double> discarded_norm(const Problem& problem, const Solution& solution, Index k) {
  const Traits& traits = problem.matrix.traits();
  const Survey& survey = problem.matrix.survey();
  if (traits.matrix_free) return NAN;
  if (k == least(traits.rows, traits.cols) || survey.total == 0) return 0;
  const bool complete = length(solution.values) == traits.inner();
  const Range summed = complete ? Range{k, traits.inner()} : Range{0, k};
  double squares = 0;
  double error = complete ? 0 : survey.total_error;
  for (Index i = summed.begin; i < summed.end; ++i) {
    squares += solution.values[i] * solution.values[i];
    error += solution.noise[i];
  }
  // Equal entries round alike, which can move every value the same way by more than its noise.
  if (!complete) error += aimed_floor * problem.matrix.epsilon() * squares;
  const double tail = complete ? squares : std::max(0.0, survey.total - squares);
  const double floor = aimed_floor * epsilon_of_results(traits) * solution.values[0];
  if (complete || tail > 64 * error || tail + error < floor * floor) return std::sqrt(tail);
  if (const auto estimate = negligible_tail(problem, solution.vectors.top(k), floor))
    return estimate;
  if (problem.passes_left() == 0) return std::nullopt;
  return std::sqrt(problem.matrix.tail(solution.vectors.top(k)));
}

/// B V^T = outer^T lower^T, and `lower` is diag(values) only to the tolerance. Where nearly nothing
/// was discarded, that would be most of the error, so the SVD of `lower` takes it out.
void diagonalize(const Problem& problem, ConstBlock lower, double tail, Solution& solution,
                 Block outer) {
  const Index k = lower.rows;
  const Matrix excess = Matrix::copy_of(lower);
  double mismatch = 0;
  for (Index i = 0; i < k; ++i) {
    excess(i, i) -= solution.values[i];
    mismatch = std::hypot(mismatch, norm(excess, i));
  }
  const double floor =
      aimed_floor * epsilon_of_results(problem.matrix.traits()) * solution.values[0];
  if (!(mismatch > std::max(tail / 10, floor / 2))) return;

  const Spectrum pairs = right_singular_pairs(Matrix::copy_of(transposed(lower)), false);
  recombine(problem.team, pairs.vectors, solution.vectors);
  recombine(problem.team, combinations(problem.team, pairs.vectors, lower), outer);
  orthonormalize(problem.team, problem.random, outer);
  const Vector bounds = solution.bounds;
  for (Index i = 0; i < k; ++i) {
    double mixed = 0;
    for (Index j = 0; j < k; ++j)
      mixed += std::abs(pairs.vectors(i, j)) * bounds[j] * solution.values[j];
    // What is left of a residual lies outside the span, so it is no more than the tail.
    solution.bounds[i] = std::fmin(mixed / pairs.values[i], std::max(bounds[i], 1.01 * tail));
  }
  solution.values = pairs.values;
}

/// The entry of largest magnitude in each row of Vt, as the user will see it, is positive.
void fix_signs(Decomposition& result, bool single) {
  for (Index i = 0; i < result.right.rows; ++i) {
    const double* row = result.right.row(i);
    const auto size = [&](double x) { return std::abs(single ? static_cast<float>(x) : x); };
    if (*std::ranges::max_element(row, row + result.right.cols, {}, size) >= 0) continue;
    scale_row(result.right, i, -1);
    if (result.left.rows > 0) scale_row(result.left, i, -1);
  }
}

}  // namespace

bool meets_tolerance(const Problem& problem, const Solution& solution, Index k) {
  // Rounding the results to their own type takes the rest of the contract's 100 epsilons.
  const double floor = 98 * epsilon_of_results(problem.matrix.traits()) * solution.values[0];
  for (Index i = 0; i < k; ++i) {
    if (!(solution.bounds[i] <= problem.tol * solution.values[i] + floor)) return false;
  }
  return solution.settled;
}

Decomposition complete_triplets(const Problem& problem, Solution solution, Index k) {
  const Traits& traits = problem.matrix.traits();
  const Survey& survey = problem.matrix.survey();
  const auto in_user_units = [&](double value) { return std::ldexp(value, survey.exponent); };
  if (in_user_units(solution.values[0]) > (traits.single() ? FLT_MAX : DBL_MAX)) {
    throw std::invalid_argument(std::string("X's largest singular value overflows ") +
                                (traits.single() ? "float32" : "float64") + "; rescale X");
  }
  Matrix inner = std::move(solution.vectors);
  inner.rows = k;
  orthonormalize(problem.team, problem.random, inner);
  solution.vectors = std::move(inner);

  const auto tail = discarded_norm(problem, solution, k);
  // B v / s is not orthonormal where s is small. QR in order of size is, and it also takes out of
  // each small vector the errors that the large values amplify.
  Matrix outer;
  if (closing_passes(traits, problem.options) > 0) {
    if (problem.matrix.centring_error() > 0) problem.matrix.use_double();
    outer = problem.matrix.forward(solution.vectors);
    for (double& bound : solution.bounds) bound = std::max(bound, problem.matrix.centring_error());
    const Matrix lower = orthonormalize(problem.team, problem.random, outer);
    if (tail && std::isfinite(*tail)) diagonalize(problem, lower, *tail, solution, outer);
  }
  for (double& bound : solution.bounds) {
    bound = std::max(bound, survey.mean_error) + survey.scale_error * solution.values[0];
  }

  Decomposition result{.mean = survey.mean,
                       .scale = survey.scale,
                       .deviations = survey.deviations,
                       .norm = in_user_units(std::sqrt(survey.total)),
                       .resolution = in_user_units(solution.floor * solution.values[0]),
                       .converged = tail && meets_tolerance(problem, solution, k)};
  double kept = 0;
  double worst = 0;
  for (Index i = 0; i < k; ++i) {
    const double value = solution.values[i];
    kept += value * value;
    if (value > solution.floor * solution.values[0])
      worst = std::max(worst, solution.bounds[i] / value);
    result.values.push_back(in_user_units(value));
    result.residuals.push_back(in_user_units(solution.bounds[i]));
  }
  problem.log.note_residual(worst);
  result.frobenius_error =
      in_user_units(tail.value_or(std::sqrt(std::max(0.0, survey.total - kept))));

  result.left = std::move(traits.transposed ? solution.vectors : outer);
  result.right = std::move(traits.transposed ? outer : solution.vectors);
  if (!problem.options.compute_u) result.left = Matrix();
  fix_signs(result, traits.single());
  return result;
}

}  // namespace topsvd
