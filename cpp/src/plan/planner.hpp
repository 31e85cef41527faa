// The plan for each step and its time, from which the first plan and the later ones are chosen.
#pragma once

#include "plan/plan.hpp"

namespace topsvd {

/// A further stage is not begun with fewer products than this.
inline constexpr Index products_for_a_stage = 3;

/// Up to this many entries, double costs nothing that anyone would notice.
inline constexpr double small_entries = 1e5;

inline double cells(const Storage& storage) { return real(storage.rows) * real(storage.cols); }

struct Planner {
  const Task& task;
  const Machine& machine;
  PassBudget budget;

  /// The quickest plan for k triplets by the task's method.
  Plan choose(Index k) const;

  Plan iterative(Step step, Index k) const;
  Plan gram(Index k, GramArithmetic arithmetic) const;
  Plan gram(Index k) const;
  Plan qr(Index k) const;

  bool can_afford(const Plan& plan) const {
    return budget.can_afford(plan.passes + plan.closing_passes);
  }
  /// Whether float sums of small integers give the Gram matrix with no rounding at all.
  bool is_exact_in_float() const;
  /// In cycles. Infinite for a Gram matrix that would take too much memory.
  double time(const Plan& plan) const;

 private:
  Arithmetic arithmetic_in(Precision precision) const;
  Plan on_side(Step step, Index k, bool transposed, Precision precision) const;
  Precision product_precision(Index k) const;
  Precision gram_precision(Index k) const;
  bool float_gram_suffices() const;
  bool float_gram_costs_a_pass(Index k) const;
  GramPanel panel_for(const Storage& storage, GramArithmetic arithmetic) const;
  bool may_quantize() const;
  /// The error expected of the k-th pair of a quantized Gram matrix, as a share of its value.
  /// Infinite where no sample has shown that value.
  double quantization_error() const;
  /// How many pairs a Gram matrix is expected to need a product for.
  Index pairs_to_refine(const Plan& plan) const;
  bool iterates_on_long_side(Index k) const;
  /// Returns `by_gram`, or QR where the Gram matrix would have to be followed by QR anyway.
  Plan direct(const Plan& by_gram) const;
  Plan choose_automatically(Index k) const;
};

}  // namespace topsvd
