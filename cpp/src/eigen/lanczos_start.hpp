// What Lanczos's first block proves about values that have not been found.
#pragma once

#include <cmath>

#include "accuracy/hidden_values.hpp"
#include "accuracy/rounding_model.hpp"
#include "eigen/lanczos_basis.hpp"

namespace topsvd {

class LanczosStart {
 public:
  /// `block` must outlive this.
  LanczosStart(const EigenProblem& problem, const StartBlock& block)
      : problem_(problem), block_(block), width_(block.vectors.rows) {}

  /// How many pairs beyond the k-th must be passed to the methods below.
  Index spare_pairs(const LanczosBasis& basis) const {
    return block_.is_blended() ? basis.done() : width_;
  }

  /// Call this before a restart shrinks the basis to some of these pairs.
  void note_restart(const LanczosBasis& basis, const RitzPairs& pairs) {
    if (block_.is_blended()) cycles_.push_back(basis.cycle(pairs));
  }

  /// Whether k pairs that meet their tolerances are also the largest. On a plateau of nearly equal
  /// values, their residuals must beat the tolerances by `plateau_factor`. Where rounding makes
  /// that impossible, the solve takes as many steps again, in which a hidden value would grow.
  bool rules_out_larger(const LanczosBasis& basis, const RitzPairs& pairs, const Vector& tolerances,
                        Index k, Index steps) {
    const Matrix overlaps = basis.overlaps_with(block_.drawn(), pairs.vectors.top(k));
    if (block_.is_blended() && is_miss_unlikely(basis, pairs, tolerances, overlaps)) return true;
    bool in_rounding = false;
    for (Index i = 0; i < k; ++i) {
      const double rounding = problem_.rule.rounding(pairs, i);
      // Failing that, a guess must converge as far as it would have had to from a random start.
      const double weight = std::pow(norm(overlaps, i), 2) / block_.random_share;
      const double factor = plateau_factor(weight, width_, problem_.room());
      const bool lost = problem_.matrix.semidefinite && pairs.values[i] <= rounding_band * rounding;
      if (lost || pairs.residuals[i] * factor <= tolerances[i]) continue;
      if (pairs.residuals[i] > rounding) return false;
      in_rounding = true;
    }
    if (in_rounding && first_in_rounding_ == 0) first_in_rounding_ = steps;
    return !in_rounding || steps > 2 * first_in_rounding_;
  }

 private:
  /// The missed eigenvalue that would be hardest to notice beside pair i: one a tolerance above the
  /// k-th value, or another copy of a larger value. Returns nothing where pair i's value is within
  /// a tolerance of the k-th.
  std::optional<Candidate> candidate_beside(Index i, const RitzPairs& pairs,
                                            const Vector& tolerances, ConstBlock overlaps) const {
    const Vector& values = pairs.values;
    const Index k = overlaps.rows;
    const double lowest = values[k - 1] + tolerances[k - 1];
    if (i == k - 1) return Candidate{lowest, tolerances[i], {}};
    if (values[i] <= lowest) return std::nullopt;
    const double blur = problem_.rule.rounding(pairs, i);
    Range twins{i, i + 1};
    while (twins.begin > 0 && values[twins.begin - 1] <= values[i] + 2 * blur) --twins.begin;
    while (twins.end < k && values[twins.end] >= values[i] - blur) ++twins.end;
    return Candidate{values[i] + blur, tolerances[i], overlaps.row_range(twins)};
  }

  /// Each test costs more after every restart, so the candidate that failed last time is tested
  /// first: it is the likeliest to fail again.
  bool is_miss_unlikely(const LanczosBasis& basis, const RitzPairs& pairs, const Vector& tolerances,
                        ConstBlock overlaps) {
    const Index k = overlaps.rows;
    if (!basis.has_next_block() || !std::isfinite(tolerances[k - 1])) return false;
    const LanczosCycle latest = basis.cycle(pairs);
    const Matrix start = scaled(inner_products(problem_.team, block_.vectors, block_.blended),
                                std::sqrt(real(problem_.room()) / block_.random_share));
    for (Index turn = 0; turn < k; ++turn, ++candidates_cleared_) {
      const auto candidate =
          candidate_beside(k - 1 - candidates_cleared_ % k, pairs, tolerances, overlaps);
      if (candidate && chance_of_missing(*candidate, start, cycles_, latest) > bearable_chance) {
        return false;
      }
    }
    return true;
  }

  const EigenProblem& problem_;
  const StartBlock& block_;
  Index width_;
  std::vector<LanczosCycle> cycles_;
  Index candidates_cleared_ = 0;
  Index first_in_rounding_ = 0;
};

}  // namespace topsvd
