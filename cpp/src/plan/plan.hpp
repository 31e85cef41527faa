// Every decision about how to solve, as pure functions: one makes the first plan, and one turns
// a plan and its outcome into the next.
#pragma once

#include "plan/arithmetic.hpp"
#include "plan/machine.hpp"
#include "plan/pass_budget.hpp"
#include "plan/spectrum_estimate.hpp"

namespace topsvd {

/// What is asked, and what is known of X.
struct Task {
  Storage storage;
  Index k = 0;  ///< Zero for an `energy`.
  Method method = Method::automatic;
  double tol = 0;
  bool compute_u = false;
  bool capped = false;  ///< The caller set `max_passes`.
  std::optional<Index> power_steps;
  std::optional<Index> oversamples;
  Index guesses = 0;  ///< The rows of `start`.
  bool weighted = false;
  bool scaled = false;
  bool given_centre = false;  ///< The caller's own values are subtracted in place of the means.
  bool one_of_many = false;   ///< A member of a stack.
  SpectrumEstimate spectrum;

  // The statistics settle the next three. Before them, a plan goes by the sample or assumes the
  // best.
  bool statistics_done = false;
  bool has_missing = false;  ///< Before the statistics, whether X may have gaps.
  bool fits_float = true;
  bool modest_mean = true;
};

enum class Step : std::uint8_t {
  lanczos,
  polish,  ///< Lanczos on a block as wide as k, from k guesses.
  subspace_iteration,
  power,
  gram,             ///< Form the Gram matrix, and find its eigenpairs.
  refine,           ///< Improve some of those with one product.
  probe_remainder,  ///< Show with one product that nothing lies beyond them.
  qr,
  dense_eigensolver,  ///< For a symmetric matrix, on all of its entries.
};

struct Plan {
  Step step = Step::lanczos;
  Index k = 0;  ///< For an `energy`, a guess.
  bool transposed = false;
  Arithmetic arithmetic;  ///< That of the products.

  Index passes = 0;          ///< The fewest passes that the step takes.
  Index closing_passes = 0;  ///< Passes that are kept back for the vectors of the long side.

  // The iterative steps.
  Index block_width = 0;
  Index most_products = 0;
  Index most_k = 0;      ///< How far the step may grow k towards an `energy`.
  Index locked = 0;      ///< How many leading triplets of the solution so far the step deflates.
  bool resumes = false;  ///< The step starts from the rest of that solution.

  // The Gram matrix, and the steps that follow it.
  GramArithmetic gram;
  bool with_statistics = false;  ///< The Gram matrix is summed in the statistics' pass.
  bool probed = false;           ///< Its error is measured as it is summed.
  bool iterates_on_gram = false;
  Range pairs;  ///< The pairs to refine, or those beyond which to probe.
  int refinements = 0;
  int remainder_probes = 0;

  bool is_iterative() const { return step <= Step::power; }
  Method method() const;
};

/// One line for the log. It starts with the word that `result.method` uses.
std::string describe(const Task& task, const Machine& machine, const Plan& plan);

/// What a step achieved.
struct Outcome {
  enum class Verdict : std::uint8_t {
    accurate,
    out_of_products,
    on_plateau,
    rounding,  ///< Some of the values wanted are too small for this arithmetic.
  };

  Verdict verdict = Verdict::accurate;
  Index products = 0;
  Index next_k = 0;  ///< If the triplets hold too little of an `energy`, how many to try.

  // These two are for an iterative step that rounding has stopped.
  bool mean_dominates = false;
  Index lockable = 0;  ///< How many leading triplets may be deflated; zero if that would not help.

  // The Gram matrix's pairs.
  Range unresolved;  ///< The pairs that one product can refine.
  Index rank = 0;    ///< If all later values look like zero, how many come before them.
  Index known = 0;   ///< How many pairs there are.
  bool complete = false;
};

/// What a spectrum estimate should look at: nothing that would not repay itself.
Sampling sampling_for(const Task& task, const Machine& machine);

/// `budget` is what the statistics leave.
Plan make_plan(const Task& task, const Machine& machine, PassBudget budget);

/// The plan again, now that the statistics are known. A Gram matrix summed with them stays.
Plan revise_plan(const Task& task, const Machine& machine, PassBudget budget, const Plan& plan);

/// Returns nothing if the outcome is accurate, or if no better step can be afforded.
std::optional<Plan> escalate(const Task& task, const Machine& machine, PassBudget budget,
                             const Plan& plan, const Outcome& outcome);

/// Whether members of a stack are so small, and so plainly asked for, that they skip the driver.
bool suits_jacobi(const Task& task);

/// The same two for one end of a symmetric matrix's spectrum, where a product is with A itself.
Plan symmetric_plan(const Task& task, const Machine& machine, PassBudget budget);
std::optional<Plan> escalate_symmetric(const Task& task, const Machine& machine, PassBudget budget,
                                       Plan plan, const Outcome& outcome);

}  // namespace topsvd
