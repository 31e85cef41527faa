#include "accuracy/miss_chance.hpp"

#include <cfloat>
#include <cmath>

#include "linalg/orthogonalize.hpp"
#include "linalg/symmetric.hpp"

namespace topsvd {
namespace {

/// A missed eigenvector's coordinate along a Ritz vector equals its part in that pair's residual,
/// divided by the distance between the two values.
Matrix over_distances(ConstBlock block, const Vector& values, double value, double nearest = 0) {
  Matrix result(block.rows, block.cols);
  for (Index j = 0; j < block.cols; ++j) {
    const double distance = value - values[j];
    const double factor = std::copysign(1 / std::max(std::abs(distance), nearest), distance);
    for (Index i = 0; i < block.rows; ++i) result(i, j) = factor * block(i, j);
  }
  return result;
}

/// Returns upper bounds on a wide block's singular values, largest first.
Vector singular_values_of_wide(Team& team, ConstBlock block) {
  if (!std::isfinite(sum_of_squares(block))) return Vector(block.rows, HUGE_VAL);
  Vector values =
      SymmetricEigensolver(team, inner_products(team, block, block)).values({0, block.rows});
  const double rounding = 16 * DBL_EPSILON * values[0];
  for (double& value : values) value = std::sqrt(std::max(value, 0.0) + rounding);
  return values;
}

/// Bounds the chance that a standard normal vector lies in an ellipsoid whose semi-axes come
/// largest first. Along any set of those axes, the chance is at most the volume times the greatest
/// density.
double chance_in_ellipsoid(const Vector& semi_axes) {
  double chance = 1;
  double logarithm = 0;
  for (Index count = 1; count <= length(semi_axes); ++count) {
    logarithm += std::log(semi_axes[length(semi_axes) - count] / std::sqrt(2.0));
    chance = std::min(chance, std::exp(logarithm) / std::tgamma(real(least(count, 64)) / 2 + 1));
  }
  return chance;
}

}  // namespace

double chance_of_missing(const Candidate& candidate, ConstBlock start,
                         std::span<const LanczosCycle> earlier, const LanczosCycle& latest) {
  constexpr double free_axis = 100;  // A semi-axis this long allows any overlap.
  Team team(1);
  Random random(0);
  const double longest_in_basis = singular_values_of_wide(
      team,
      over_distances(latest.residuals, latest.values, candidate.value, candidate.tolerance))[0];

  // The candidate's coordinates in the basis lie in this span, and they determine its coordinates
  // in every earlier block.
  const Matrix possible = over_distances(latest.along_last, latest.values, candidate.value);
  if (!std::isfinite(sum_of_squares(possible))) return 1;
  orthonormalize(team, random, possible);
  Matrix axes = scaled(inner_products(team, possible, latest.along_first), longest_in_basis);
  for (auto cycle = earlier.rbegin(); cycle != earlier.rend(); ++cycle) {
    const Matrix coordinates = over_distances(cycle->residuals, cycle->values, candidate.value);
    axes = combinations(team, axes, inner_products(team, coordinates, cycle->along_first));
  }
  axes = stack(combinations(team, axes, start), candidate.twins);
  for (Index i = start.rows; i < axes.rows; ++i) scale_row(axes, i, free_axis / norm(axes, i));
  return chance_in_ellipsoid(singular_values_of_wide(team, transpose_of(axes)));
}

}  // namespace topsvd
