#include "eigen/drift.hpp"

#include <cfloat>
#include <utility>

namespace topsvd {
namespace {

/// Of the tolerance: for the whole solve, and of what is left of that for one run of skips.
constexpr double share_for_drift = 0.1;
constexpr double share_for_run = 0.2;

/// What the lower triangle has beyond the upper.
Matrix asymmetry_of(ConstBlock square) {
  Matrix result = Matrix::zeros(square.rows, square.rows);
  for (Index i = 0; i < square.rows; ++i) {
    for (Index j = 0; j < i; ++j) result(i, j) = square(i, j) - square(j, i);
  }
  return result;
}

}  // namespace

void Drift::allow(double tolerance, double used, double top) {
  bearable_ = share_for_run * (share_for_drift * tolerance - used);
  top_ = std::max(top_, top);
}

/// A far larger value may surface between two checks.
void Drift::note_sizes(const Expansion& images) {
  shortest_ = HUGE_VAL;
  for (Index i = 0; i < images.within.rows; ++i) {
    shortest_ = std::min(shortest_, images.within(i, i));
    top_ = std::max(top_, std::hypot(norm(images.along_basis, i), norm(images.within, i)));
  }
}

double Drift::leak_after(double shortest) const {
  return ((last_ + before_) * top_ + std::max(noise_, DBL_EPSILON * top_) + discarded_) / shortest;
}

void Drift::note_full_step(const Expansion& images, Index older) {
  note_sizes(images);
  const double removed = std::sqrt(sum_of_squares(images.along_basis.left(older)));
  if (!restarted_ && older > 0) {
    const double excess = removed / leak_after(1);
    noise_ = has_skipped() ? std::max(noise_, DBL_EPSILON * top_) * std::max(excess, 1.0) : removed;
  }
  // What was removed leaves the older blocks' own overlaps behind.
  before_ = std::exchange(last_, worst_ * std::fmin(removed / shortest_, 1));
  restarted_ = false;
}

bool Drift::try_to_skip(const Expansion& images) {
  note_sizes(images);
  const double leak = leak_after(shortest_);
  const bool skips = is_bearable(leak);
  if (skips) worst_ = std::max(worst_, leak);
  before_ = std::exchange(last_, skips ? leak : 0);
  return skips;
}

void Drift::note_restart(Team& team, ConstBlock square, ConstBlock kept) {
  restarted_ = true;
  if (!has_skipped()) return;
  earlier_ = error(square);
  const Matrix errors = combinations(team, kept, asymmetry_of(square));
  project_out(team, kept, errors);
  discarded_ += std::sqrt(sum_of_squares(errors));
}

double Drift::error(ConstBlock square) const {
  if (!has_skipped()) return 0;
  double squares = 0;
  for (Index i = 0; i < square.rows; ++i) {
    for (Index j = 0; j < i; ++j) squares += std::pow(square(i, j) - square(j, i), 2);
  }
  return earlier_ + 2 * std::sqrt(squares);
}

}  // namespace topsvd
