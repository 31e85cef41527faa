// Carries an iterative solver down a spectrum that is too wide for one look through B^T B.
#include <cfloat>
#include <numeric>

#include "solvers/cost_model.hpp"
#include "solvers/solve.hpp"

namespace topsvd {
namespace {

/// Rounding can put the top of one level just above the end of the one before.
void sort_descending(Solution& solution) {
  if (std::ranges::is_sorted(solution.values, std::greater{})) return;
  std::vector<Index> order(solution.values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) { return std::pair(-solution.values[i], i); });
  const Matrix vectors = Matrix::copy_of(solution.vectors);
  for (Index i = 0; i < vectors.rows; ++i) {
    std::copy_n(vectors.row(order[i]), vectors.cols, solution.vectors.row(i));
  }
  for (Vector* field : {&solution.values, &solution.bounds, &solution.noise}) {
    const Vector before = *field;
    for (Index i = 0; i < vectors.rows; ++i) (*field)[i] = before[order[i]];
  }
}

}  // namespace

void Solution::append(const Target& target, const Ritz& ritz, Index count) {
  // The errors of deflated vectors reappear in the residuals of all later ones.
  const double inherited = bounds.empty() ? 0 : std::ranges::max(bounds);
  for (Index i = 0; i < count; ++i) {
    values.push_back(ritz.singular_value(i));
    bounds.push_back(std::max(inherited, target.bound(ritz, i)));
    noise.push_back(target.noise(ritz, i));
  }
  vectors = stack(vectors, ritz.vectors.top(count));
  floor = target.floor;
  settled = settled && ritz.settled;
}

Solution solve_iteratively(const Problem& problem, Index k, Iteration iteration,
                           Index most_products) {
  Operator& matrix = problem.matrix;
  const Traits& traits = matrix.traits();
  const Index width = block_width(traits, k);
  const Products products{
      .apply =
          [&](ConstBlock vectors, Block images) {
            --most_products;
            matrix.normal(vectors, images);
          },
      .left =
          [&] { return least(most_products, problem.passes_left() / traits.reads_per_product); },
      .note_residual = [&](double residual) { problem.log.note_residual(residual); },
      .width = width,
      .cycles = product_cycles(traits, width)};

  Solution solution{.vectors = Matrix(0, traits.inner())};
  Matrix start = Matrix::copy_of(problem.start.top(least(k, problem.start.rows)));
  while (solution.vectors.rows < k) {
    // Float data has singular values of its own rounding, which are not worth converging.
    const double data_floor = traits.single() ? FLT_EPSILON / 10 : 0;
    const Target target{.k = k - solution.vectors.rows,
                        .size = traits.inner(),
                        .tol = problem.tol,
                        .floor = std::max(aimed_floor * matrix.epsilon(), data_floor),
                        .first = solution.values.empty() ? 0 : solution.values[0],
                        .noise_model = [&](auto... sizes) { return matrix.noise(sizes...); },
                        .will_deflate = [&](double first) { return !matrix.can_sharpen(first); }};
    orthonormalize(problem.team, problem.random, start);
    const Ritz ritz = iteration({problem.team, problem.random, products, target, solution.vectors,
                                 start, problem.options.oversamples});

    const double first = std::max(target.first, ritz.singular_value(0));
    const bool stalled = !target.is_met(ritz);
    const bool may_go_on = ritz.settled && products.left() >= 3;
    Index accepted = target.k;
    if (may_go_on && (stalled || !target.resolves(ritz)) && matrix.can_sharpen(first)) {
      matrix.sharpen(first);
      accepted = 0;
    } else if (may_go_on && !target.resolves(ritz)) {
      accepted = target.lockable(ritz);
    }
    solution.append(target, ritz, accepted);
    start = Matrix::copy_of(ritz.vectors.row_range({accepted, target.k}));
  }
  sort_descending(solution);
  return solution;
}

}  // namespace topsvd
