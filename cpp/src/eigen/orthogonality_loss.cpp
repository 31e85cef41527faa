#include "eigen/orthogonality_loss.hpp"

#include <cfloat>
#include <utility>

namespace topsvd {
namespace {

/// The whole solve may spend the first share of the tolerance on lost orthogonality. One run of
/// skipped steps may spend the second share of what is left of that.
constexpr double share_for_loss = 0.1;
constexpr double share_for_run = 0.2;

/// Returns the lower triangle of H - H^T.
Matrix asymmetry_of(ConstBlock square) {
  Matrix result = Matrix::zeros(square.rows, square.rows);
  for (Index i = 0; i < square.rows; ++i) {
    for (Index j = 0; j < i; ++j) result(i, j) = square(i, j) - square(j, i);
  }
  return result;
}

}  // namespace

void OrthogonalityLoss::allow(double tolerance, double used, double top) {
  bearable_ = share_for_run * (share_for_loss * tolerance - used);
  top_ = std::max(top_, top);
}

/// Updates the estimate of ||G||, since a far larger value may appear between two checks.
void OrthogonalityLoss::note_sizes(const Expansion& images) {
  shortest_ = HUGE_VAL;
  for (Index i = 0; i < images.within.rows; ++i) {
    shortest_ = std::min(shortest_, images.within(i, i));
    top_ = std::max(top_, std::hypot(norm(images.along_basis, i), norm(images.within, i)));
  }
}

double OrthogonalityLoss::overlap_after(double shortest) const {
  return ((last_ + before_) * top_ + std::max(noise_, DBL_EPSILON * top_) + discarded_) / shortest;
}

void OrthogonalityLoss::note_full_step(const Expansion& images, Index older) {
  note_sizes(images);
  const double removed = std::sqrt(sum_of_squares(images.along_basis.left(older)));
  if (!restarted_ && older > 0) {
    const double excess = removed / overlap_after(1);
    noise_ = has_skipped() ? std::max(noise_, DBL_EPSILON * top_) * std::max(excess, 1.0) : removed;
  }
  // A full step leaves behind an overlap in proportion to the older blocks' overlaps with one
  // another.
  before_ = std::exchange(last_, worst_ * std::fmin(removed / shortest_, 1));
  restarted_ = false;
}

bool OrthogonalityLoss::try_to_skip(const Expansion& images) {
  note_sizes(images);
  const double overlap = overlap_after(shortest_);
  const bool skips = is_bearable(overlap);
  if (skips) worst_ = std::max(worst_, overlap);
  before_ = std::exchange(last_, skips ? overlap : 0);
  return skips;
}

void OrthogonalityLoss::note_restart(Team& team, ConstBlock square, ConstBlock kept) {
  restarted_ = true;
  if (!has_skipped()) return;
  earlier_ = error(square);
  const Matrix errors = combinations(team, kept, asymmetry_of(square));
  project_out(team, kept, errors);
  discarded_ += std::sqrt(sum_of_squares(errors));
}

double OrthogonalityLoss::error(ConstBlock square) const {
  if (!has_skipped()) return 0;
  double squares = 0;
  for (Index i = 0; i < square.rows; ++i) {
    for (Index j = 0; j < i; ++j) squares += std::pow(square(i, j) - square(j, i), 2);
  }
  return earlier_ + 2 * std::sqrt(squares);
}

}  // namespace topsvd
