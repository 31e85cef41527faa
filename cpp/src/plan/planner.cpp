#include "plan/planner.hpp"

#include <cmath>

#include "eigen/problem.hpp"
#include "plan/cost_model.hpp"

namespace topsvd {
namespace {

constexpr Index small_space = 64;
/// At the default tol, the eigenvalue ratio down to which float products are good enough.
constexpr double float_product_ratio = 1e-5;

}  // namespace

Arithmetic Planner::arithmetic_in(Precision precision) const {
  // An entry that is converted anyway may as well be centred.
  const bool staged = is_converted(task.storage, precision) && !task.storage.sparse;
  return {precision, staged || task.has_missing || !task.modest_mean};
}

Plan Planner::on_side(Step step, Index k, bool transposed, Precision precision) const {
  return {.step = step,
          .k = k,
          .transposed = transposed,
          .arithmetic = arithmetic_in(precision),
          .passes = 1,
          .closing_passes = task.compute_u || transposed ? 1 : 0};
}

/// Small and nearly full-rank problems gain little from float, and their small values lose much.
Precision Planner::product_precision(Index k) const {
  const Storage& storage = task.storage;
  if (!storage.float_results()) return Precision::float64;
  if (storage.matrix_free) return Precision::float32;
  const bool prefers_double = cells(storage) <= small_entries || 2 * k >= storage.shorter() ||
                              (storage.streamed && !storage.sparse) || task.capped ||
                              task.spectrum.eigenvalue_ratio < float_product_ratio / 10;
  const bool in_float = task.fits_float && (task.method != Method::automatic || !prefers_double);
  return in_float ? Precision::float32 : Precision::float64;
}

/// Iterating on the long side takes longer vectors, but may be quicker if it reads X along its
/// lines.
bool Planner::iterates_on_long_side(Index k) const {
  const Storage short_side = task.storage.on_short_side();
  const Storage long_side = short_side.oriented(!short_side.transposed);
  if (!short_side.strided()) return false;
  if (short_side.streamed) return !long_side.transposed || budget.can_afford(8);
  // A solve that may be cut short keeps to the short side, so that its answer does not depend on
  // X's layout.
  if (task.k == 0 || task.capped || task.power_steps) return false;
  const Arithmetic arithmetic = arithmetic_in(product_precision(k));
  const Index capacity =
      lanczos_capacity(k, block_width(machine, long_side, arithmetic, k), long_side.inner());
  const double bytes = 8 * real(long_side.inner()) * real(capacity + 2 * k);
  const auto time_on = [&](const Storage& side) {
    const double closing = machine.time(product_cost(machine, side, arithmetic, k)) / 2;
    return lanczos_time(machine, side, arithmetic, k, 1) + (side.transposed ? closing : 0);
  };
  // A near tie does not repay the memory of far longer vectors.
  const double margin = 1.1 - 0.1 * real(short_side.inner()) / real(long_side.inner());
  return 2 * capacity <= short_side.inner() &&
         bytes <= std::max(48 * megabyte, 0.15 * short_side.bytes) &&
         margin * time_on(long_side) < time_on(short_side);
}

Plan Planner::iterative(Step step, Index k) const {
  const bool transposed = task.storage.on_short_side().transposed != iterates_on_long_side(k);
  const Storage storage = task.storage.oriented(transposed);
  Plan plan = on_side(step, k, transposed, product_precision(k));
  plan.passes = storage.passes_per_product();
  plan.block_width = step == Step::subspace_iteration
                         ? subspace_width(k, task.oversamples, task.power_steps.has_value())
                         : block_width(machine, storage, plan.arithmetic, k);
  // A narrower block is quicker only where the passes that it adds are allowed.
  if (task.capped && step == Step::lanczos)
    plan.block_width = std::max(plan.block_width, usual_block_width(storage, k));
  // In a small space, one product with a full basis costs less than a few narrow ones, and can miss
  // nothing.
  const bool whole = step == Step::lanczos && storage.inner() <= small_space;
  if (whole) plan.block_width = storage.inner();
  plan.most_products = budget.after(plan.closing_passes).left() / plan.passes;
  if (step == Step::subspace_iteration && task.power_steps) {
    // The range finder and the projection are a product each.
    plan.most_products = least(plan.most_products, *task.power_steps + 2);
  }
  // Guesses that are blended into a random block save a few steps. In a block of their own they
  // give a good answer at once, but the search for a larger value then starts from nothing. So they
  // get their own block only where passes are few.
  const bool hurried = real(plan.most_products) < ample_lanczos_steps(k, plan.block_width);
  if (step == Step::lanczos && !whole && hurried && task.guesses >= k && task.k > 0) {
    plan.step = Step::polish;
  }
  if (plan.step == Step::lanczos && !whole && task.guesses >= k) {
    plan.block_width =
        block_width_for_guesses(machine, storage, plan.arithmetic, k, plan.block_width);
  }
  plan.most_k = task.k > 0 ? k : storage.shorter();
  return plan;
}

Plan Planner::qr(Index k) const {
  Plan plan = on_side(Step::qr, k, task.storage.on_short_side().transposed, Precision::float64);
  plan.arithmetic = exact_arithmetic;
  return plan;
}

double Planner::time(const Plan& plan) const {
  const Storage storage = task.storage.oriented(plan.transposed);
  const Index size = storage.inner();
  const Precision precision = plan.arithmetic.precision;
  const auto product_time = [&](Index vectors) {
    return machine.time(product_cost(machine, storage, plan.arithmetic, vectors));
  };
  const double reads = task.statistics_done || plan.with_statistics ? 0 : 1;
  const double statistics = reads * machine.time(read_cost(machine, storage));
  if (plan.step == Step::qr) return statistics + machine.time(qr_cost(machine, storage));
  const auto refinement_time = [&](Range pairs) {
    if (pairs.size() == 0) return 0.0;
    return product_time(pairs.size()) +
           machine.time(correction_cost(machine, size, pairs, plan.k, task.spectrum.steps));
  };
  if (plan.step == Step::refine) return refinement_time(plan.pairs);
  if (plan.is_iterative()) {
    // Where float products do not suffice, a few more follow in double, on all k vectors at once.
    const bool again =
        precision == Precision::float32 && task.spectrum.eigenvalue_ratio < float_product_ratio;
    // Entries that are converted take longer to sum than to read.
    const bool converts =
        !task.statistics_done && !storage.sparse && is_converted(storage, precision);
    return statistics + machine.time({converts ? storage.entries : 0}) +
           lanczos_time(machine, storage, plan.arithmetic, plan.k, task.spectrum.steps) +
           (again ? 8 * product_time(plan.k) : 0);
  }
  const double basis_bytes = 8 * real(size) * real(lanczos_capacity(plan.k, 4, size));
  const double room = std::max({300 * megabyte, 0.15 * storage.bytes, 6 * basis_bytes});
  // On a cluster, the sums of several blocks wait to be merged, and each has a second matrix for
  // its compensated summation.
  const double copies = 2 + 2 * real(least(storage.scattered_blocks, 4));
  if (storage.matrix_free || 8 * copies * real(size) * real(size) > room) return HUGE_VAL;
  const Cost sums = gram_cost(machine, storage, plan.gram, task.spectrum.fuller_share);
  return statistics + machine.time(sums) + refinement_time({0, pairs_to_refine(plan)}) +
         (plan.iterates_on_gram
              ? stored_lanczos_time(machine, size, plan.k, task.spectrum.steps, task.tol)
              : machine.time(eigensolver_cost(machine, size, plan.k)));
}

Plan Planner::direct(const Plan& by_gram) const {
  if (!task.spectrum.fades) return by_gram;
  Plan refinement = on_side(Step::refine, by_gram.k, by_gram.transposed, Precision::float64);
  refinement.pairs = {0, by_gram.k};
  const Plan by_qr = qr(by_gram.k);
  // Where the values fade away, one refinement reaches only the first of them, and float64 results
  // need them all.
  const bool quicker =
      !task.storage.float_results() || time(by_qr) < time(by_gram) + 2 * time(refinement);
  return quicker && can_afford(by_qr) ? by_qr : by_gram;
}

Plan Planner::choose_automatically(Index k) const {
  constexpr double tiny_entries = 1000;
  Plan by_lanczos = iterative(Step::lanczos, k);
  if (task.storage.matrix_free) return by_lanczos;
  // The call itself costs more than a tiny solve, so that may as well use QR and give every digit.
  const bool tiny = cells(task.storage) <= tiny_entries && !task.one_of_many;
  if (tiny && !task.storage.streamed && can_afford(qr(k))) {
    return qr(k);
  }
  // An `energy` of unknown depth is taken to need a tenth of the triplets.
  const bool unknown_k = task.k == 0 && task.spectrum.k == 0;
  const Index likely = unknown_k ? std::max(k, task.storage.shorter() / 10) : k;
  const Plan by_gram = gram(likely);
  const double gram_time = time(by_gram);
  if (!can_afford(by_lanczos))
    return can_afford(by_gram) || by_gram.passes == 0 ? by_gram : by_lanczos;
  if (std::isinf(gram_time)) return by_lanczos;
  const double steps = task.spectrum.steps * ample_lanczos_steps(k, by_lanczos.block_width);
  // If Lanczos may not converge within `max_passes`, accept a Gram plan that is 4 times as slow. If
  // it surely will not, accept one that is 32 times as slow.
  const double allowed = real(by_lanczos.most_products) / steps;
  const double hurry = allowed < 0.5 ? 32 : allowed < 1 ? 4 : 1;
  const double lanczos_time = time(iterative(Step::lanczos, likely));
  if (can_afford(by_gram) && gram_time < hurry * lanczos_time) return direct(by_gram);

  // On a flat spectrum, Lanczos stops once it has cost as much as the Gram matrix would.
  const Storage storage = task.storage.oriented(by_lanczos.transposed);
  const double step_time =
      machine.time(product_cost(machine, storage, by_lanczos.arithmetic, by_lanczos.block_width));
  const double limit = std::max(gram_time, 2 * lanczos_time) / step_time;
  if (limit + 3 < real(by_lanczos.most_products)) by_lanczos.most_products = std::llround(limit);
  for (by_lanczos.most_k = k; task.k == 0 && by_lanczos.most_k < storage.shorter();) {
    const Index more = least(2 * by_lanczos.most_k, storage.shorter());
    if (time(iterative(Step::lanczos, more)) > time(gram(more))) break;
    by_lanczos.most_k = more;
  }
  return by_lanczos;
}

Plan Planner::choose(Index k) const {
  switch (task.method) {
    case Method::power:
      return iterative(Step::power, k);
    case Method::randomized:
      return iterative(Step::subspace_iteration, k);
    case Method::krylov:
      return iterative(Step::lanczos, k);
    case Method::gram:
      return gram(k);
    case Method::full:
      return qr(k);
    default:
      return choose_automatically(k);
  }
}

}  // namespace topsvd
