// The plans for one end of a symmetric matrix's spectrum.
#include "eigen/problem.hpp"
#include "plan/cost_model.hpp"
#include "plan/planner.hpp"

namespace topsvd {
namespace {

using Verdict = Outcome::Verdict;

/// A copy of the matrix and the dense eigensolver's workspace then take about 250 MB.
constexpr Index largest_made_dense = 3000;

/// A matrix that is dense in memory already may be larger, since the copies are in proportion to
/// it.
bool may_make_dense(const Task& task, const Machine& machine) {
  const Storage& storage = task.storage;
  const bool held = !storage.sparse && !storage.matrix_free && !storage.streamed;
  return storage.rows <= largest_made_dense || (held && 24 * cells(storage) < machine.memory / 4);
}

/// A dense product with A alone has half the arithmetic of one with B^T B, for the same read, so
/// its block may be wider. A graph's components and symmetries repeat values, and with too narrow a
/// block Lanczos must start again.
Index symmetric_block_width(const Machine& machine, const Storage& storage, Arithmetic arithmetic,
                            Index k) {
  const Index width = block_width(machine, storage, arithmetic, k);
  const bool widens = storage.sparse ? k >= 8 : !storage.matrix_free && k > width;
  return widens ? std::max<Index>(width, 8) : width;
}

Plan by_dense_eigensolver(Plan plan) {
  plan.step = Step::dense_eigensolver;
  plan.arithmetic = {Precision::float64, false};
  plan.resumes = false;
  return plan;
}

}  // namespace

Plan symmetric_plan(const Task& task, const Machine& machine, PassBudget budget) {
  const Storage& storage = task.storage;
  Plan plan = Planner{task, machine, budget}.iterative(Step::lanczos, task.k);
  plan.transposed = !storage.lines_are_rows;
  plan.passes = plan.closing_passes = 1;
  plan.most_products = budget.after(plan.closing_passes).left();
  plan.block_width =
      symmetric_block_width(machine, storage.oriented(plan.transposed), plan.arithmetic, task.k);
  if (lanczos_capacity(task.k, plan.block_width, storage.rows) == storage.rows) {
    return by_dense_eigensolver(plan);  // The basis would fill the whole space.
  }
  if (!may_make_dense(task, machine)) return plan;
  const Arithmetic arithmetic = plan.arithmetic;
  const Index products = storage.matrix_free ? storage.rows + task.k : task.k;
  const double dense_time = machine.time(product_cost(machine, storage, arithmetic, products) +
                                         eigensolver_cost(machine, storage.rows, task.k));
  const double usual_time = lanczos_time(machine, storage, arithmetic, task.k, 1);
  if (dense_time < usual_time && !storage.matrix_free) return by_dense_eigensolver(plan);
  // Small values beside large ones converge slowly, so Lanczos gives up in good time. An operator's
  // products may be dear, so there it goes on for as many vectors as the dense matrix would take.
  const double steps = lanczos_steps(task.k, plan.block_width);
  const double limit = std::max({2 * steps, steps * dense_time / usual_time / 2,
                                 storage.matrix_free ? real(storage.rows / plan.block_width) : 0});
  if (limit + 3 < real(plan.most_products)) plan.most_products = std::llround(limit);
  return plan;
}

std::optional<Plan> escalate_symmetric(const Task& task, const Machine& machine, PassBudget budget,
                                       Plan plan, const Outcome& outcome) {
  plan.most_products = budget.after(plan.closing_passes).left();
  if (outcome.verdict == Verdict::accurate || plan.most_products < 1) return std::nullopt;
  if (outcome.verdict == Verdict::out_of_products) {
    return may_make_dense(task, machine) ? std::optional(by_dense_eigensolver(plan)) : std::nullopt;
  }
  if (plan.resumes || plan.most_products < products_for_a_stage) return std::nullopt;
  plan.arithmetic = improved(plan.arithmetic, task.storage, false).value_or(plan.arithmetic);
  plan.step = Step::polish;
  plan.resumes = true;
  return plan;
}

}  // namespace topsvd
