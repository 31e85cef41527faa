// When Lanczos may stop. Small residuals are not enough: the pairs must also be the largest, with
// every copy of a repeated value among them.
#pragma once

#include "eigen/lanczos_start.hpp"

namespace topsvd {

class ConvergenceTest {
 public:
  enum class Verdict : std::uint8_t {
    go_on,
    stop,                ///< The result is ready, whether or not it is accurate.
    repeated_value,      ///< A value occurs more often than a block of this width can find.
    orthogonality_lost,  ///< Skipped reorthogonalisations have used up the tolerance.
  };

  /// `block` must outlive this. With `may_skip`, the basis may skip some reorthogonalisations.
  ConvergenceTest(const EigenProblem& problem, const StartBlock& block, bool may_skip)
      : problem_(problem),
        start_(problem, block),
        width_(block.vectors.rows),
        may_skip_(may_skip),
        k_(problem.k) {}

  /// How many pairs are sought. It grows where the stopping rule turns out to need more.
  Index k() const { return k_; }
  /// Call it after each step. It takes the Ritz pairs only when a check is due.
  Verdict judge(LanczosBasis& basis);
  /// After the verdict `stop`.
  RitzPairs result() && { return std::move(result_); }

 private:
  bool is_last_step(const LanczosBasis& basis) const;
  Verdict check(LanczosBasis& basis);

  const EigenProblem& problem_;
  LanczosStart start_;
  Index width_;
  bool may_skip_;
  Index k_;
  Index steps_ = 0;
  Index next_check_ = 1;
  RitzPairs result_;
};

}  // namespace topsvd
