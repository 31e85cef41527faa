// Refines some of a Gram matrix's eigenpairs from their exact images, at the cost of a product as
// wide as they are. For the pairs S, with vectors V and images W:
//
//   1. Rayleigh-Ritz in the span of V, whose error is relative to S's own largest value;
//   2. add (W . v_j) / (value - value_j) times each leading v_j (Ogita and Aishima, 2018);
//   3. add the x, orthogonal to all those, that solves (value - G) x = the residual left.
//
// Steps 2 and 3 are Newton's, so what they leave is the correction times the stored matrix's error.
#include "eigen/rayleigh_ritz.hpp"
#include "svd/gram.hpp"

namespace topsvd {
namespace {

/// Beyond this, a first-order correction is not to be trusted.
constexpr double largest_correction = 1e-3;
constexpr int most_gradient_steps = 100;

double row_dot(ConstBlock a, ConstBlock b, Index row) {
  return dot(a.row(row), b.row(row), a.cols);
}

/// Conjugate gradients (Hestenes and Stiefel, 1952) on (shift_i - G) x_i = r_i, for each row, among
/// the vectors orthogonal to `basis`. Leaves in `residuals` what it has not solved.
Matrix solve_shifted(Team& team, ConstBlock gram, ConstBlock basis, const double* shifts,
                     const Vector& targets, Block residuals) {
  Matrix solutions = Matrix::zeros(residuals.rows, residuals.cols);
  const Matrix directions = Matrix::copy_of(residuals);
  std::vector<bool> active(residuals.rows);
  for (Index i = 0; i < residuals.rows; ++i) active[i] = norm(residuals, i) > targets[i];
  for (int step = 0; step < most_gradient_steps && std::ranges::count(active, true) > 0; ++step) {
    const Matrix images = combinations(team, directions, gram);
    project_out(team, basis, images);
    for (Index i = 0; i < residuals.rows; ++i) {
      if (!active[i]) continue;
      for (Index c = 0; c < gram.cols; ++c)
        images(i, c) = shifts[i] * directions(i, c) - images(i, c);
      const double before = row_dot(residuals, residuals, i);
      const double curvature = row_dot(directions, images, i);
      active[i] = curvature > 0;
      if (!active[i]) continue;
      for (Index c = 0; c < gram.cols; ++c) {
        solutions(i, c) += before / curvature * directions(i, c);
        residuals(i, c) -= before / curvature * images(i, c);
      }
      const double after = row_dot(residuals, residuals, i);
      for (Index c = 0; c < gram.cols; ++c) {
        directions(i, c) = residuals(i, c) + after / before * directions(i, c);
      }
      active[i] = std::sqrt(after) > targets[i];
    }
  }
  return solutions;
}

}  // namespace

void GramSolver::refine(const Plan& plan) {
  const Operator matrix(job_, plan.arithmetic, plan.transposed);
  Matrix images(plan.pairs.size(), size());
  matrix.apply_normal(pairs_.vectors.row_range(plan.pairs), images);
  improve(plan.pairs, std::move(images), &matrix.rounding());
  refined_ = true;
}

void GramSolver::improve(Range pairs, Matrix images, const ProductRounding* product) {
  Team& team = job_.team;
  const Block vectors = pairs_.vectors.row_range(pairs);
  const double norm_of_b = first();
  const Matrix couplings = project_out(team, pairs_.vectors.top(pairs.begin), images);
  Matrix rotation;
  const RitzPairs ritz = rayleigh_ritz(team, vectors, images, &rotation);
  const double top = std::sqrt(std::max(ritz.values[0], 0.0));
  std::ranges::copy(ritz.values, pairs_.values.begin() + pairs.begin);
  measure(pairs);
  for (Index i = 0; i < pairs.size(); ++i) {
    PairError& error = errors_[pairs.begin + i];
    error.solver = eigensolver_error(top * top);
    error.inherited = product == nullptr ? 0 : product->of_half(norm_of_b);
    if (product != nullptr) error.rounding = (*product)(norm_of_b, top, ritz.product_norms[i]);
  }

  Vector trailing(pairs.size());
  if (pairs.end < live_) {
    for (int round = 0; round < 2; ++round)
      project_out(team, pairs_.vectors.top(pairs.end), images);
    trailing = correct_along_trailing(pairs, std::move(images));
  }
  const Vector leading =
      correct_along_leading(pairs, combinations(team, rotation, couplings), product == nullptr);

  // Corrections leave the vectors orthogonal only to their squares, and restoring that mixes them.
  const double largest = std::ranges::max(leading) + std::ranges::max(trailing);
  for (Index i = 0; i < pairs.size(); ++i) {
    errors_[pairs.begin + i].inherited += (leading[i] + trailing[i]) * largest * top;
  }
  if (largest * largest > DBL_EPSILON || std::ranges::max(trailing) > 0) {
    orthonormalize(team, job_.random, pairs_.vectors);
    orthonormal_ = true;
  }
}

/// Returns the length of each pair's correction.
Vector GramSolver::correct_along_leading(Range pairs, ConstBlock couplings, bool stored) {
  const Matrix steps = Matrix::zeros(pairs.size(), pairs.begin);
  Vector lengths(pairs.size());
  for (Index i = 0; i < pairs.size(); ++i) {
    double second_order = 0;
    double left = 0;
    for (Index j = 0; j < pairs.begin; ++j) {
      const double gap = pairs_.values[pairs.begin + i] - pairs_.values[j];
      if (std::abs(couplings(i, j)) < largest_correction * std::abs(gap)) {
        steps(i, j) = couplings(i, j) / gap;
        second_order +=
            std::pow(steps(i, j) * (stored ? errors_[j].solver : errors_[j].total()), 2);
      } else {
        // U is orthogonalised in order, so this counts against the larger value.
        left += couplings(i, j) * couplings(i, j) / std::max(pairs_.values[j], DBL_MIN);
      }
    }
    errors_[pairs.begin + i].solver += 2 * std::sqrt(second_order);
    errors_[pairs.begin + i].inherited += std::sqrt(left);
    lengths[i] = norm(steps, i);
  }
  const Block own = pairs_.vectors.row_range(pairs);
  const Block leading = pairs_.vectors.top(pairs.begin);
  const Matrix before = Matrix::copy_of(own);
  add_product(job_.team, 1, strided(steps), strided(leading), own);
  add_product(job_.team, -1, transposed(steps), strided(before), leading);
  return lengths;
}

Vector GramSolver::correct_along_trailing(Range pairs, Matrix residuals) {
  const Index k = wanted();
  Vector targets(pairs.size(), HUGE_VAL);
  Vector before(pairs.size());
  for (Index i = 0; i < pairs.size(); ++i) {
    const Index pair = pairs.begin + i;
    before[i] = norm(residuals, i);
    // Steps are cheap here, and a later probe of the remainder needs these vectors to be as exact
    // as they can be.
    const double aim = pairs.end < k ? DBL_EPSILON * first() : allowed(pair) / 16;
    if (pair < k) targets[i] = aim * std::sqrt(std::max(pairs_.values[pair], 0.0));
  }
  const Matrix steps = solve_shifted(job_.team, gram_.matrix, pairs_.vectors.top(pairs.end),
                                     &pairs_.values[pairs.begin], targets, residuals);
  Vector lengths(pairs.size());
  for (Index i = 0; i < pairs.size(); ++i) {
    const bool trusted = norm(steps, i) <= largest_correction;
    if (!trusted) scale_row(steps, i, 0);
    lengths[i] = norm(steps, i);
    errors_[pairs.begin + i].solver +=
        trusted ? norm(residuals, i) + 2 * lengths[i] * largest_error() : before[i];
  }
  add(steps, pairs_.vectors.row_range(pairs));
  return lengths;
}

}  // namespace topsvd
