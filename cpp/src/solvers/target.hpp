// The stop rule. Solvers find eigenpairs of G = B^T B; this says what they prove about B.
#pragma once

#include <functional>

#include "support/matrix.hpp"

namespace topsvd {

/// A pair that noise hides is as good as it will get at this many times the noise.
inline constexpr double noise_band = 16;

/// Approximate eigenpairs of G, largest first.
struct Ritz {
  Vector values;
  Vector residuals;  ///< ||G v - value v||, as far as the computed products can tell.
  Vector reach;      ///< The typical ||B q|| of the products that each pair was combined from.
  Matrix vectors;
  bool settled = false;  ///< The solver stopped by its own rule, not for want of passes.

  double singular_value(Index i) const;
};

/// A triplet's residual is its pair's, plus G's rounding noise, over its singular value. So small
/// values can be beyond G's reach. They are then left to a later level, which works in better
/// arithmetic or with the large values deflated.
struct Target {
  Index k = 0;
  Index size = 0;  ///< G's.
  double tol = 0;
  double floor = 0;  ///< The absolute tolerance, as a share of the largest singular value.
  double first = 0;  ///< That value, if an earlier level has found it.
  std::function<double(double first, double top, double reach)> noise_model;
  std::function<bool(double first)> will_deflate;  ///< Whether that is the next level's remedy.

  double noise(const Ritz& ritz, Index i) const;
  /// The residual at which each pair may stop, after `steps` products.
  Vector goals(const Ritz& ritz, Index steps) const;
  /// The largest of the first k residuals over its goal.
  double shortfall(const Ritz& ritz, const Vector& goals) const;
  /// Whether no residual is above its goal, for a search that has had steps enough.
  bool is_met(const Ritz& ritz) const { return shortfall(ritz, goals(ritz, size + 8)) <= 1; }
  /// Whether this level's arithmetic can prove all k pairs.
  bool resolves(const Ritz& ritz) const;
  /// How many leading pairs are exact enough that deflating them spoils no smaller one.
  Index lockable(const Ritz& ritz) const;
  /// A bound on the residual of triplet i.
  double bound(const Ritz& ritz, Index i) const;
  /// The largest bound relative to its value, for progress reports.
  double relative_residual(const Ritz& ritz) const;

  /// A start can be exact and yet miss the top. So the random probes that joined it must have
  /// got far enough to show that pair `witness`, which is their own, lies below pair k.
  bool probes_agree(const Ritz& ritz, const Vector& goals, Index witness, Index steps) const;

 private:
  double largest(const Ritz& ritz) const;
  double level_bound(const Ritz& ritz) const;
  bool negligible(const Ritz& ritz) const;
  bool resolves(const Ritz& ritz, Index i) const;
};

/// Notices when residuals that are measured afresh each step have sunk into rounding noise.
class StallWatch {
 public:
  explicit StallWatch(int patience) : patience_(patience) {}
  bool stalled(const Target& target, const Ritz& ritz, const Vector& goals);

 private:
  int patience_;
  int idle_ = 0;
  double best_ = 0;
};

}  // namespace topsvd
