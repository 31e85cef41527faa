// The plans for one end of a symmetric matrix's spectrum.
#include "eigen/problem.hpp"
#include "plan/cost_model.hpp"
#include "plan/planner.hpp"

namespace topsvd {
namespace {

using Verdict = Outcome::Verdict;

/// A basis of all the space, with its projection and their workspace, then takes about 500 MB.
constexpr Index largest_whole_space = 3000;

/// A dense product with A alone has half the arithmetic of a fused one, for the same read. A
/// graph's components and symmetries repeat values, and too narrow a block must start again.
Index symmetric_block_width(const Machine& machine, const Storage& storage, Precision precision,
                            Index k) {
  const Index width = block_width(machine, storage, precision, k);
  const bool widens = storage.sparse ? k >= 8 : !storage.matrix_free && k > width;
  return widens ? std::max<Index>(width, 8) : width;
}

/// One product with a whole basis, which leaves a dense eigenproblem.
Plan whole_space(const Task& task, Plan plan) {
  plan.step = Step::lanczos;
  plan.block_width = task.storage.rows;
  plan.resumes = false;
  if (!task.storage.matrix_free) plan.arithmetic.precision = Precision::float64;
  return plan;
}

}  // namespace

Plan symmetric_plan(const Task& task, const Machine& machine, PassBudget budget) {
  const Storage& storage = task.storage;
  Plan plan = Planner{task, machine, budget}.iterative(Step::lanczos, task.k);
  plan.transposed = !storage.lines_are_rows;
  plan.passes = plan.closing_passes = 1;
  plan.most_products = budget.after(plan.closing_passes).left();
  plan.block_width = symmetric_block_width(machine, storage.oriented(plan.transposed),
                                           plan.arithmetic.precision, task.k);
  if (lanczos_capacity(task.k, plan.block_width, storage.rows) == storage.rows) {
    return whole_space(task, plan);  // A basis that would fill the space may as well at once.
  }
  // Small values beside large ones converge slowly, so Lanczos stops once it has cost as much.
  if (storage.rows <= largest_whole_space) {
    const Precision precision = plan.arithmetic.precision;
    const double whole = machine.time(product_cost(machine, storage, precision, storage.rows) +
                                      eigensolver_cost(machine, storage.rows, storage.rows) * 2);
    const double steps = lanczos_steps(task.k, plan.block_width);
    const double limit =
        steps * std::max(2.0, whole / lanczos_time(machine, storage, precision, task.k, 1));
    if (limit + 3 < real(plan.most_products)) plan.most_products = std::llround(limit);
  }
  return plan;
}

std::optional<Plan> escalate_symmetric(const Task& task, PassBudget budget, Plan plan,
                                       const Outcome& outcome) {
  plan.most_products = budget.after(plan.closing_passes).left();
  if (outcome.verdict == Verdict::accurate || plan.most_products < 1) return std::nullopt;
  if (outcome.verdict == Verdict::out_of_products) {
    const bool may =
        task.storage.rows <= largest_whole_space && plan.block_width < task.storage.rows;
    return may ? std::optional(whole_space(task, plan)) : std::nullopt;
  }
  if (plan.resumes || plan.most_products < products_for_a_stage) return std::nullopt;
  plan.arithmetic = improved(plan.arithmetic, task.storage, false).value_or(plan.arithmetic);
  plan.step = Step::polish;
  plan.resumes = true;
  return plan;
}

}  // namespace topsvd
