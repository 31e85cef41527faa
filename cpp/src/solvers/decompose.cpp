#include "solvers/decompose.hpp"

#include <cfloat>

#include "linalg/blas_threads.hpp"
#include "solvers/cost_model.hpp"
#include "solvers/preview.hpp"
#include "solvers/request.hpp"
#include "solvers/solve.hpp"
#include "solvers/triplets.hpp"

namespace topsvd {
namespace {

/// Where the search for an `energy` begins.
constexpr Index first_guess_at_k = 16;

Index products_within(const Traits& traits, const Options& options, Index passes) {
  return (passes - 1 - closing_passes(traits, options)) / traits.reads_per_product;
}

Method method_for(const Traits& traits, const Options& options, Index k, Index passes,
                  Preview seen = {}) {
  if (options.method != Method::automatic) return options.method;
  const Index products = products_within(traits, options, passes);
  const Method method = choose_method(traits, k, products, seen);
  const bool one_pass_only = products < 1 && survey_forms_gram(traits) && !traits.matrix_free;
  return one_pass_only ? Method::gram : method;
}

bool works_in_float(const Traits& traits, const Options& options, Method method, Index k) {
  if (!traits.single() || method == Method::full) return false;
  return options.method != Method::automatic || !prefers_double(traits, k);
}

/// A solve that may be cut short keeps to the short side, so that its answer does not depend on
/// X's layout.
bool turns_over(const Traits& traits, const Options& options, Method method) {
  const bool iterative = method != Method::gram && method != Method::full;
  return iterative && options.k > 0 && !options.max_passes && !options.power_steps &&
         iterates_on_long_side(traits, options.k);
}

bool gram_starts_in_float(const Problem& problem, Index k) {
  const Traits& traits = problem.matrix.traits();
  return problem.matrix.single() || (refines_float_gram(traits, k) && problem.tol >= 1e-9 &&
                                     problem.passes_left() > 3 && problem.matrix.mean_is_modest());
}

/// The user's rows are in the coordinates of Vt. If that is the outer side, one product maps them.
Matrix inner_side_start(const Problem& problem, Method method, Index k) {
  const Traits& traits = problem.matrix.traits();
  const std::span<const double> start = problem.options.start;
  const Index rows = least(k, std::ssize(start) / traits.cols);
  const bool too_dear = traits.transposed && problem.passes_left() <= traits.reads_per_product;
  if (rows == 0 || method == Method::gram || method == Method::full || too_dear) return {};
  Matrix guesses = Matrix::copy_of(ConstBlock{start.data(), rows, traits.cols, traits.cols});
  for (Index i = 0; i < rows; ++i) {
    const auto [low, high] = std::minmax_element(guesses.row(i), guesses.row(i) + traits.cols);
    const double peak = std::max(-*low, *high);
    if (peak >= DBL_MIN) scale_row(guesses, i, 1 / peak);
  }
  return traits.transposed ? problem.matrix.backward(guesses) : std::move(guesses);
}

/// Solves with `method`, which `auto` may change for a better one on the way.
Solution solve(const Problem& problem, Method& method, Index k) {
  const Traits& traits = problem.matrix.traits();
  Index products = problem.log.left();
  switch (method) {
    case Method::full:
      return solve_fully(problem);
    case Method::gram:
      return solve_by_gram(problem, k, gram_starts_in_float(problem, k));
    case Method::power:
      return solve_iteratively(problem, k, power, products);
    case Method::randomized:
      // The range finder and the projection are a product each.
      if (problem.options.power_steps) products = least(*problem.options.power_steps, products) + 2;
      return solve_iteratively(problem, k, randomized, products);
    default:
      break;
  }
  // On a flat spectrum, Lanczos stops once it has cost as much as the Gram matrix would.
  const Traits& upright = problem.matrix.upright_traits();
  const double limit = std::max(gram_cycles(upright, k), 2 * krylov_cycles(upright, k)) /
                       product_cycles(traits, block_width(traits, k));
  const bool may_switch =
      problem.options.method == Method::automatic &&
      (limit + 3) * traits.reads_per_product < static_cast<double>(problem.passes_left());
  Solution solution =
      solve_iteratively(problem, k, krylov, may_switch ? std::llround(limit) : products);
  if (!may_switch || meets_tolerance(problem, solution, k)) return solution;
  method = Method::gram;
  problem.matrix.set_turned(false);
  return solve(problem, method, k);
}

/// Solves for more and more triplets, until they hold the energy. Sets k to the number needed.
Solution solve_for_energy(const Problem& problem, Method& method, Index& k) {
  const Traits& traits = problem.matrix.traits();
  const Index most = least(traits.rows, traits.cols);
  const double total = problem.matrix.survey().total;
  while (true) {
    Solution solution = solve(problem, method, k);
    const auto count = count_for_energy(solution.values, problem.options.energy, total,
                                        100 * epsilon_of_results(traits));
    k = count.value_or(least(most, length(solution.values)));
    if (count || k == most) return solution;
    const bool needs_no_pass = method == Method::gram && problem.matrix.has_gram(true);
    if (!solution.settled || (problem.passes_left() < traits.reads_per_product && !needs_no_pass)) {
      solution.settled = false;
      return solution;
    }
    double missing = problem.options.energy * total;
    for (const double value : solution.values) missing -= value * value;
    // No later value exceeds the last, so at least this many more are needed.
    const double fewest = missing / std::pow(solution.values.back(), 2);
    k = least(most, k + std::llround(std::clamp<double>(2 * fewest, 0, static_cast<double>(most))) +
                        k / 2 + 1);
    if (!needs_no_pass) {
      method = method_for(traits, problem.options, k, problem.log.left() + 1);
      if (minimum_passes(traits, problem.options, method) > problem.log.left() + 1)
        method = Method::krylov;
    }
    check_feasible(traits, problem.options, method, k);
    if (!works_in_float(traits, problem.options, method, k)) problem.matrix.use_double();
  }
}

}  // namespace

std::optional<Index> count_for_energy(const Vector& values, double energy, double total,
                                      double floor) {
  double kept = 0;
  for (Index i = 0; i < length(values); ++i) {
    if (values[i] <= floor * values[0]) return std::max<Index>(i, 1);
    kept += values[i] * values[i];
    if (energy < 1 && kept >= energy * total * (1 - 16 * DBL_EPSILON)) return i + 1;
  }
  return std::nullopt;
}

int thread_count(int requested) {
  constexpr int most = 1024;
  if (requested < 0 || requested > most) {
    throw std::invalid_argument("n_threads=" + std::to_string(requested) +
                                " is out of range; use 1 to " + std::to_string(most));
  }
  return requested > 0 ? requested : default_threads();
}

Decomposition decompose(Source& source, Team& team, const Options& options) {
  const Traits& traits = source.traits();
  check_request(traits, options);
  Index k = options.k > 0 ? options.k : least(first_guess_at_k, least(traits.rows, traits.cols));
  PassLog log(traits, pass_cap(traits, options), options.progress);
  const Preview seen = preview(source, team, options, products_within(traits, options, log.left()));
  Method method = method_for(traits, options, k, log.left(), seen);
  check_feasible(traits, options, method, k);

  const double tol = tolerance_of(traits, options);
  const bool single = works_in_float(traits, options, method, k);
  const bool refines = refines_float_gram(traits, k) && !options.max_passes && tol >= 1e-9;
  const SurveyRequest request{
      .with_gram = method == Method::gram && survey_forms_gram(traits) && !refines,
      .single = single || gram_is_exact_in_float(traits, !options.weights.empty()),
      .tol = tol};
  Operator matrix(source, team, log, options, single, request);
  Random random(options.seed);
  matrix.set_turned(turns_over(traits, options, method));
  Problem problem{matrix, team, random, log, options, tol, {}};
  log.require(minimum_passes(matrix.traits(), options, method) - 1);
  const Matrix start = inner_side_start(problem, method, k);
  problem.start = start;

  Solution solution =
      options.k > 0 ? solve(problem, method, k) : solve_for_energy(problem, method, k);
  Decomposition result = complete_triplets(problem, std::move(solution), k);
  result.method = method;
  result.passes = log.passes();
  log.flush();
  return result;
}

}  // namespace topsvd
