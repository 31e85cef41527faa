// Triplets from the eigenpairs of the short side's Gram matrix. Squaring loses small values, so
// each pair carries its own error, and only those that need it are paid for again.
#pragma once

#include "linalg/factorizations.hpp"
#include "operator/gram_matrix.hpp"
#include "svd/steps.hpp"

namespace topsvd {

/// What is known of one eigenpair's accuracy.
struct PairError {
  double solver = 0;    ///< The part of the residual that the eigensolver left.
  double rounding = 0;  ///< The part that is the stored matrix's own error.
  double inherited =
      0;             ///< A part of the triplet's residual that does not grow as the value shrinks.
  double local = 0;  ///< The typical length of the columns that the vector lies on.

  double total() const { return solver + rounding; }
};

class GramSolver {
 public:
  /// Finds the eigenpairs, as well as the stored matrix allows.
  GramSolver(const Job& job, const Plan& plan, GramMatrix gram);

  /// These take one product each.
  void refine(const Plan& plan);
  void probe_remainder(const Plan& plan);

  Outcome judge() const;
  Solution solution() const;

 private:
  struct Triplet {
    double value;
    double bound;
    bool accurate;
  };

  Index size() const { return gram_.matrix.rows; }
  Index known() const { return length(pairs_.values); }
  double first() const { return std::sqrt(std::max(pairs_.values[0], 0.0)); }
  bool is_lost(Index i) const { return pairs_.values[i] <= rounding_band * errors_[i].total(); }
  double allowed(Index i) const;
  double largest_error() const;
  Index wanted() const;
  std::vector<Triplet> triplets() const;

  void set_aside_zero_columns();
  void clear_zero_columns(Block vectors) const;
  bool solve_by_lanczos(Index count);
  void solve_densely();
  void adopt(Spectrum pairs, const Vector& residuals);
  void measure(Range pairs);
  void measure(Range pairs, ConstBlock probed);
  Range limited_by_solver() const;
  Squares trace_beyond(Index count) const;

  // In refinement.cpp.
  /// `images` are those of the pairs: by the stored matrix if `product` is null.
  void improve(Range pairs, Matrix images, const ProductRounding* product);
  Vector correct_along_leading(Range pairs, ConstBlock couplings, bool stored);
  Vector correct_along_trailing(Range pairs, Matrix residuals);

  const Job& job_;
  GramMatrix gram_;
  std::vector<Index> zero_columns_;
  Index live_ = 0;  ///< The columns that are not zero, and so the most pairs that there can be.
  Spectrum pairs_;
  std::vector<PairError> errors_;
  bool orthonormal_ = false;
  /// After a refinement, some values are no longer those of the stored matrix.
  bool refined_ = false;

  struct Remainder {
    Index rank;
    double bound;  ///< A bound on every value from `rank` on.
    double squares;
  };
  std::optional<Remainder> remainder_;  ///< It is set once the remainder is known to be zero.
  /// True once a probe has shown values past the rank that are not zero.
  bool remainder_counts_ = false;
};

}  // namespace topsvd
