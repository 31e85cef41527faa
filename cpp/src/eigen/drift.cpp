#include "eigen/drift.hpp"

#include <cfloat>
#include <utility>

#include "linalg/blocks.hpp"

namespace topsvd {
namespace {

/// Of the tolerance: for the whole solve, and of what is left of that for one run of skips.
constexpr double share_for_drift = 0.1;
constexpr double share_for_run = 0.2;

double least_on_diagonal(ConstBlock square) {
  double result = HUGE_VAL;
  for (Index i = 0; i < square.rows; ++i) result = std::min(result, square(i, i));
  return result;
}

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
  top_ = top;
}

double Drift::leak_after(double shortest) const {
  return ((last_ + before_) * top_ + std::max(noise_, DBL_EPSILON * top_) + discarded_) / shortest;
}

void Drift::note_full_step(ConstBlock along_older, ConstBlock within) {
  shortest_ = least_on_diagonal(within);
  const double removed = std::sqrt(sum_of_squares(along_older));
  if (!restarted_ && along_older.cols > 0) {
    const double excess = removed / leak_after(1);
    noise_ = has_skipped() ? std::max(noise_, DBL_EPSILON * top_) * std::max(excess, 1.0) : removed;
  }
  // What was removed leaves the older blocks' own overlaps behind.
  before_ = std::exchange(last_, worst_ * std::fmin(removed / shortest_, 1));
  restarted_ = false;
}

bool Drift::try_to_skip(ConstBlock within) {
  shortest_ = least_on_diagonal(within);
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
  return has_skipped() ? earlier_ + 2 * std::sqrt(sum_of_squares(asymmetry_of(square))) : 0;
}

}  // namespace topsvd
