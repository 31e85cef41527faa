#include "plan/plan.hpp"

#include <sstream>

#include "plan/cost_model.hpp"
#include "plan/planner.hpp"
#include "request.hpp"

namespace topsvd {
namespace {

using Verdict = Outcome::Verdict;

/// Where the search for an `energy` begins, without an estimate.
constexpr Index first_guess_at_k = 16;
constexpr int most_refinements = 3;
constexpr int most_remainder_probes = 2;

Index first_k(const Task& task) {
  const Index guess = std::max(first_guess_at_k, task.spectrum.k);
  return task.k > 0 ? task.k : least(guess, task.storage.shorter());
}

/// The next stage uses better arithmetic if there is any, and otherwise deflates the large values.
std::optional<Plan> next_stage(const Task& task, Plan plan, const Outcome& outcome) {
  if (plan.most_products < products_for_a_stage) return std::nullopt;
  plan.resumes = true;
  if (plan.step == Step::lanczos) plan.step = Step::polish;
  const auto better = improved(plan.arithmetic, task.storage, outcome.mean_dominates);
  if (better) {
    plan.arithmetic = *better;
  } else if (outcome.lockable > plan.locked && outcome.lockable < plan.k) {
    plan.locked = outcome.lockable;
  } else {
    return std::nullopt;
  }
  return plan;
}

std::optional<Plan> after_iteration(const Planner& planner, Plan plan, const Outcome& outcome) {
  const Task& task = planner.task;
  const Index affordable = planner.budget.after(plan.closing_passes).left() / plan.passes;
  const bool was_limited = plan.most_products - outcome.products < affordable;
  plan.most_products = least(plan.most_products - outcome.products, affordable);
  const Index k = outcome.next_k > 0 ? outcome.next_k : plan.k;
  const Plan by_gram = planner.gram(k);
  const bool may_switch = task.method == Method::automatic && planner.can_afford(by_gram) &&
                          std::isfinite(planner.time(by_gram));
  if (outcome.verdict == Verdict::on_plateau && !task.power_steps) {
    Plan by_lanczos = planner.iterative(Step::lanczos, k);
    by_lanczos.transposed = plan.transposed;
    by_lanczos.arithmetic = plan.arithmetic;
    by_lanczos.locked = plan.locked;
    return by_lanczos.most_products < products_for_a_stage ? std::nullopt
                                                           : std::optional(by_lanczos);
  }
  if (outcome.verdict == Verdict::rounding) {
    // The limit on products, after which a flat spectrum goes to the Gram matrix, starts afresh for
    // each stage.
    if (was_limited && !task.power_steps) {
      plan.most_products = least(affordable, plan.most_products + outcome.products);
    }
    if (auto stage = next_stage(task, plan, outcome)) return stage;
  }
  if (outcome.verdict == Verdict::out_of_products && may_switch) return by_gram;
  if (outcome.next_k == 0) return std::nullopt;
  Plan more = planner.choose(k);
  more.resumes = more.is_iterative() && more.transposed == plan.transposed;
  return more;
}

std::optional<Plan> after_gram(const Planner& planner, const Plan& plan, const Outcome& outcome) {
  const Storage storage = planner.task.storage.oriented(plan.transposed);
  Plan next = plan;
  next.with_statistics = false;
  next.passes = storage.passes_per_product();
  const bool rounded = (plan.gram.precision == Precision::float32 || plan.gram.quantizes()) &&
                       !planner.is_exact_in_float();
  const Plan afresh = rounded ? planner.gram(plan.k, {}) : planner.qr(plan.k);

  next.pairs = outcome.unresolved;
  if (next.pairs.size() == 0 && outcome.rank > 0 && plan.step == Step::probe_remainder) {
    // The probes found something past the rank. That may be the error of the earlier pairs, so
    // those are refined, or the later ones if they are fewer.
    const bool from_behind = outcome.complete && outcome.known < 2 * outcome.rank;
    next.pairs = from_behind ? Range{outcome.rank, outcome.known} : Range{0, outcome.rank};
    if (plan.remainder_probes == most_remainder_probes) next.pairs = {};
  }
  // Float products would put into the small values the same error that the refinement is to take
  // out.
  if (outcome.rank > 0 || plan.refinements + plan.remainder_probes > 0 ||
      next.arithmetic.precision == Precision::float64) {
    next.arithmetic.precision = Precision::float64;
    next.arithmetic.centres_first |= outcome.mean_dominates || storage.element != Element::float64;
  } else {
    next.arithmetic.centres_first |= outcome.mean_dominates;
  }
  // A pass is kept back for starting afresh.
  const bool spare =
      planner.budget.after(afresh.passes).can_afford(next.passes + next.closing_passes);
  if (next.pairs.size() > 0 && plan.refinements < most_refinements && spare) {
    next.step = Step::refine;
    ++next.refinements;
    // Refine only while all the refinements cost less than starting afresh. Leave a margin if that
    // would be QR, which cannot fail.
    const double doubt = rounded ? 0 : 0.5;
    if ((next.refinements + doubt) * planner.time(next) < planner.time(afresh)) return next;
  } else if (outcome.rank > 0 && plan.step != Step::probe_remainder && spare &&
             plan.remainder_probes < most_remainder_probes) {
    next.step = Step::probe_remainder;
    next.pairs = {0, outcome.rank};
    ++next.remainder_probes;
    return next;
  }
  const bool last_pass = !planner.budget.after(afresh.closing_passes).can_afford(2);
  return rounded && last_pass ? planner.qr(plan.k) : afresh;
}

}  // namespace

Method Plan::method() const {
  constexpr Method methods[] = {Method::krylov, Method::krylov, Method::randomized,
                                Method::power,  Method::gram,   Method::gram,
                                Method::gram,   Method::full,   Method::full};
  return methods[static_cast<int>(step)];
}

std::string describe(const Task& task, const Machine& machine, const Plan& plan) {
  constexpr const char* kernels[] = {"thin", "packed", "fused_rows", "packed_calls"};
  constexpr const char* panels[] = {"floats", "quantized", "bytes", "sparse"};
  const Storage storage = task.storage.oriented(plan.transposed);
  const Precision precision =
      plan.step == Step::gram ? plan.gram.precision : plan.arithmetic.precision;
  const char* stage = plan.step == Step::polish            ? "polish"
                      : plan.step == Step::refine          ? "refine"
                      : plan.step == Step::probe_remainder ? "probe_remainder"
                                                           : "solve";
  std::ostringstream text;
  text << name_of(plan.method()) << ": stage=" << stage << " k=" << plan.k
       << " side=" << (plan.transposed ? "rows" : "columns")
       << " precision=" << (precision == Precision::float32 ? "float32" : "float64")
       << " machine=" << machine.cpu.name << " passes=" << plan.passes << "+"
       << plan.closing_passes;
  if (plan.is_iterative()) {
    const ProductKernel kernel =
        choose_kernels(machine, storage, plan.arithmetic).for_normal(plan.block_width);
    if (!storage.sparse && !storage.matrix_free)
      text << " kernel=" << kernels[static_cast<int>(kernel)];
    text << " centres_first=" << plan.arithmetic.centres_first << " width=" << plan.block_width
         << " most_products=" << plan.most_products << " locked=" << plan.locked
         << " resumes=" << plan.resumes;
  } else if (plan.step == Step::gram) {
    text << " panel=" << panels[static_cast<int>(plan.gram.panel)]
         << " with_statistics=" << plan.with_statistics << " probed=" << plan.probed
         << " iterates=" << plan.iterates_on_gram;
  } else if (plan.step < Step::qr) {
    text << " pairs=" << plan.pairs.begin << ":" << plan.pairs.end;
  }
  return text.str();
}

namespace {

Sampling rows_worth_sampling(const Task& task, const Machine& machine) {
  constexpr Index fewest = 32;
  constexpr Index for_sizes = 8;
  constexpr Index for_an_energy = 256;
  constexpr double share_of_time = 0.04;
  const Storage& storage = task.storage;
  const bool has_choice = task.method == Method::automatic ||
                          (task.method == Method::gram && storage.element != Element::uint8);
  if (!has_choice || storage.sparse || storage.matrix_free || storage.complex) return {};
  const Planner planner{task, machine, {.cap = Index{1} << 40}};
  const Plan blind = planner.choose(first_k(task));
  const double affordable = share_of_time * planner.time(blind);
  const Index cols = least(storage.cols, columns_for_estimate);
  Index rows = least(task.k > 0 ? rows_for_estimate(task.k) : for_an_energy, storage.rows / 2);
  for (; rows >= fewest; rows = least(rows - 1, std::max(2 * rows / 3, fewest))) {
    const Index size = least(rows, cols);
    const double entries = real(rows * cols);
    const Cost look = Cost{entries * real(size) * machine.fma_cycles(), 8 * entries} +
                      eigensolver_cost(machine, size, 0);
    if (machine.time(look) < affordable) return {.rows = rows};
  }
  // With columns in mixed units, a float Gram matrix would have to be summed again in double. A few
  // rows are enough to show that.
  const bool in_float =
      blind.step == Step::gram && blind.arithmetic.precision == Precision::float32;
  return in_float && task.k > 0 && !task.scaled ? Sampling{.rows = for_sizes, .only_sizes = true}
                                                : Sampling();
}

/// Only a choice between Lanczos and a Gram matrix that skips zeros depends on the columns' counts.
bool is_worth_counting(const Task& task, const Machine& machine) {
  if (task.method != Method::automatic || !task.storage.sparse) return false;
  const Planner planner{task, machine, {.cap = Index{1} << 40}};
  const Plan by_gram = planner.gram(first_k(task));
  return by_gram.gram.panel == GramPanel::sparse && std::isfinite(planner.time(by_gram));
}

}  // namespace

Sampling sampling_for(const Task& task, const Machine& machine) {
  if (is_worth_counting(task, machine)) return {.column_counts = true};
  // Taking a sample is mostly serial work, so with very many cores none would ever seem to repay
  // itself. It is judged as on 16.
  Machine fewer = machine;
  fewer.threads = std::min(machine.threads, 16);
  return rows_worth_sampling(task, fewer);
}

bool suits_jacobi(const Task& task) {
  const Storage& storage = task.storage;
  const bool direct = task.method == Method::automatic || task.method == Method::full;
  return direct && !task.scaled && !task.capped && storage.shorter() <= 8 && cells(storage) <= 200;
}

Plan make_plan(const Task& task, const Machine& machine, PassBudget budget) {
  return Planner{task, machine, budget}.choose(first_k(task));
}

Plan revise_plan(const Task& task, const Machine& machine, PassBudget budget, const Plan& plan) {
  if (!plan.with_statistics) return make_plan(task, machine, budget);
  const Planner planner{task, machine, budget};
  Plan revised = planner.gram(plan.k, task.fits_float ? plan.gram : GramArithmetic());
  revised.with_statistics = true;
  revised.passes = 0;
  return revised;
}

std::optional<Plan> escalate(const Task& task, const Machine& machine, PassBudget budget,
                             const Plan& plan, const Outcome& outcome) {
  if (plan.step == Step::qr || (outcome.verdict == Verdict::accurate && outcome.next_k == 0)) {
    return std::nullopt;
  }
  const Planner planner{task, machine, budget};
  auto next = plan.is_iterative() ? after_iteration(planner, plan, outcome)
                                  : after_gram(planner, plan, outcome);
  return next && planner.can_afford(*next) ? next : std::nullopt;
}

}  // namespace topsvd
