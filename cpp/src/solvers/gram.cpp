// Eigenpairs of the short side's Gram matrix: in float, then in double, then by QR, until the
// arithmetic is good enough for the smallest value wanted.
#include <cfloat>

#include "solvers/cost_model.hpp"
#include "solvers/solve.hpp"

namespace topsvd {
namespace {

Target target_for(const Problem& problem, Index k, const Gram& gram) {
  const bool in_float = gram.rounded_to_float && problem.matrix.traits().single();
  return {.k = k,
          .size = gram.matrix.rows,
          .tol = problem.tol,
          .floor = aimed_floor * (in_float ? FLT_EPSILON : DBL_EPSILON),
          .noise_model = [&gram](double, double top, double) { return gram.noise(top * top); },
          .will_deflate = [](double) { return false; }};
}

Ritz eigenpairs(const Problem& problem, ConstBlock matrix, Index k) {
  const auto size = static_cast<double>(matrix.rows);
  if (iterates_on_gram(matrix.rows, k)) {
    const double step_cycles = 1.5 * size * size;
    Index left = std::max<Index>(k, std::llround(eigen_cycles(matrix.rows, k) / step_cycles));
    const Products products{.apply =
                                [&](ConstBlock vectors, Block images) {
                                  --left;
                                  fill_zero(images);
                                  add_combinations(problem.team, vectors, matrix, images);
                                },
                            .left = [&] { return left; },
                            .note_residual = [](double) {},
                            .width = stored_block_width(k),
                            .cycles = step_cycles};
    // Steps are cheap here, so the eigensolver takes almost none of the tolerance.
    const Target target{
        .k = k,
        .size = matrix.rows,
        .tol = std::min(problem.tol, 1e-4) / 100,
        .floor = aimed_floor * DBL_EPSILON,
        .noise_model = [](double, double top, double) { return DBL_EPSILON * top * top; },
        .will_deflate = [](double) { return false; }};
    Ritz ritz = krylov({problem.team, problem.random, products, target, matrix.top(0), {}, {}});
    if (ritz.settled) return ritz;
  }
  Spectrum spectrum = top_eigenpairs(matrix, k);
  return {std::move(spectrum.values), Vector(k), Vector(k), std::move(spectrum.vectors), true};
}

/// With `energy`, pairs beyond those that it needs must not send the solver to better arithmetic.
Index pairs_wanted(const Problem& problem, const Ritz& ritz, Index k) {
  if (problem.options.k > 0 || problem.options.energy == 1) return k;
  Vector values(k);
  for (Index i = 0; i < k; ++i) values[i] = ritz.singular_value(i);
  return count_for_energy(values, problem.options.energy, problem.matrix.survey().total, 0)
      .value_or(k);
}

/// One product shows a Gram matrix's error E on the span P of some orthonormal vectors V. Once that
/// is repaired, only (I - P) E (I - P) is left.
void repair(const Problem& problem, Block gram, ConstBlock span) {
  Team& team = problem.team;
  const Matrix errors(span.rows, span.cols);
  problem.matrix.normal(span, errors);
  add_combinations(team, scaled(span, -1), gram, errors);
  // The repair is F V^T + V F^T, where F = E V - V W and W + W^T = V^T E V. A triangular W takes
  // each entry from the later, smaller image, which has less noise.
  const Matrix within = inner_products(team, errors, span);
  for (Index i = 0; i < within.rows; ++i) {
    std::fill_n(within.row(i), i, 0.0);
    within(i, i) /= 2;
  }
  add_combinations(team, scaled(within, -1), span, errors);
  add_combinations(team, Matrix::copy_of(transposed<double>(stack(errors, span))),
                   stack(span, errors), gram);
}

/// Repairs a float Gram matrix on its leading vectors, which then hardly touch the error left.
std::optional<Solution> refine(const Problem& problem, Gram& gram, Ritz ritz, Index k) {
  Operator& matrix = problem.matrix;
  const Matrix span = std::move(ritz.vectors);
  const double error = gram.noise(ritz.values[0]);
  if (ritz.values[k - 1] - ritz.values[span.rows - 1] <= 2 * error) return {};

  Target target = target_for(problem, k, gram);
  target.noise_model = [&](auto... sizes) { return 4 * matrix.noise(sizes...); };
  for (Index i = 0; i < k; ++i) ritz.reach[i] = std::sqrt(ritz.values[i] + error);
  const double first = ritz.singular_value(0);
  while (!target.resolves(ritz) && matrix.can_sharpen(first)) matrix.sharpen(first);
  target.floor = aimed_floor * matrix.epsilon();
  repair(problem, gram.matrix, span);

  ritz = eigenpairs(problem, gram.matrix, k);
  const Matrix outside = Matrix::copy_of(ritz.vectors);
  project_out(problem.team, span, outside);
  for (Index i = 0; i < k; ++i) {
    ritz.reach[i] = std::sqrt(ritz.values[i] + error);
    ritz.residuals[i] += norm(outside, i) * error;
  }
  if (!target.resolves(ritz) || !target.is_met(ritz)) return {};
  Solution solution;
  solution.append(target, ritz, k);
  return solution;
}

}  // namespace

Solution solve_by_gram(const Problem& problem, Index k, bool single) {
  Gram& gram = problem.matrix.gram(single);
  const Index size = gram.matrix.rows;
  const bool refinable = gram.rounded_to_float && can_refine(size, k);
  Ritz ritz = eigenpairs(problem, gram.matrix, refinable ? k + spare_pairs : k);
  const Target target = target_for(problem, pairs_wanted(problem, ritz, k), gram);
  if (target.resolves(ritz) || problem.passes_left() == 0) {
    Solution solution;
    solution.append(target, ritz, target.k);
    return solution;
  }
  if (refinable && problem.passes_left() > problem.matrix.traits().reads_per_product) {
    if (auto refined = refine(problem, gram, std::move(ritz), target.k)) return std::move(*refined);
  }
  const bool double_may_do = gram.rounded_to_float && problem.passes_left() > 1;
  if (double_may_do) problem.matrix.use_double();
  return double_may_do ? solve_by_gram(problem, k, false) : solve_fully(problem);
}

}  // namespace topsvd
