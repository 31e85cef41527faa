#include "plan/planner.hpp"

#include <cmath>

#include "accuracy/quantization_error.hpp"
#include "accuracy/rounding_model.hpp"
#include "eigen/problem.hpp"
#include "plan/cost_model.hpp"

namespace topsvd {
namespace {

/// Up to this many entries, double costs nothing that anyone would notice.
constexpr double small_entries = 1e5;
constexpr Index small_space = 64;
/// At the default tol, the eigenvalue ratios down to which float is good enough:
constexpr double float_product_ratio = 1e-5;
constexpr double probed_gram_ratio = 1e-6;    ///< for a Gram matrix whose error is measured,
constexpr double streamed_gram_ratio = 1e-4;  ///< with a margin where a second read is dear,
constexpr double refined_gram_ratio = 1e-4;   ///< and for float64 results after one refinement.

double cells(const Storage& storage) { return real(storage.rows) * real(storage.cols); }

}  // namespace

Plan Planner::on_side(Step step, Index k, bool transposed, Precision precision) const {
  const Storage& storage = task.storage;
  const bool in_float = precision == Precision::float32;
  // An entry that is converted anyway may as well be centred.
  const bool converted = storage.element != (in_float ? Element::float32 : Element::float64);
  const bool staged = (converted && !storage.sparse) || task.has_missing;
  return {.step = step,
          .k = k,
          .transposed = transposed,
          .arithmetic = {precision, staged || !task.modest_mean},
          .workers = machine.threads,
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

/// Reading X along its lines can repay keeping long vectors instead of short.
bool Planner::iterates_on_long_side(Index k) const {
  const Storage short_side = task.storage.on_short_side();
  const Storage long_side = short_side.oriented(!short_side.transposed);
  if (!short_side.strided()) return false;
  if (short_side.streamed) return !long_side.transposed || budget.can_afford(8);
  // A solve that may be cut short keeps to the short side, so that its answer does not depend on
  // X's layout.
  if (task.k == 0 || task.capped || task.power_steps) return false;
  const Index capacity = lanczos_capacity(k, block_width(long_side, k), long_side.inner());
  const double bytes = 8 * real(long_side.inner()) * real(capacity + 2 * k);
  const Precision precision = product_precision(k);
  const auto time_on = [&](const Storage& side) {
    const double closing = machine.time(product_cost(machine, side, precision, k)) / 2;
    return lanczos_time(machine, side, precision, k, 1) + (side.transposed ? closing : 0);
  };
  return 2 * capacity <= short_side.inner() &&
         bytes <= std::max(48 * megabyte, 0.15 * short_side.bytes) &&
         time_on(long_side) < time_on(short_side);
}

Plan Planner::iterative(Step step, Index k) const {
  const bool transposed = task.storage.on_short_side().transposed != iterates_on_long_side(k);
  const Storage storage = task.storage.oriented(transposed);
  Plan plan = on_side(step, k, transposed, product_precision(k));
  plan.passes = storage.passes_per_product();
  plan.block_width = step == Step::subspace_iteration
                         ? subspace_width(k, task.oversamples, task.power_steps.has_value())
                         : block_width(storage, k);
  // One product with all of a small space costs less than a few narrow ones, and can miss nothing.
  const bool whole = step == Step::lanczos && storage.inner() <= small_space;
  if (whole) plan.block_width = storage.inner();
  plan.most_products = budget.after(plan.closing_passes).left() / plan.passes;
  if (step == Step::subspace_iteration && task.power_steps) {
    // The range finder and the projection are a product each.
    plan.most_products = least(plan.most_products, *task.power_steps + 2);
  }
  // Blended into a narrow block, guesses save about a fifth of the steps. In a block of their own
  // they can save nearly all, but each step is as wide as they are.
  const bool hurried = real(plan.most_products) < lanczos_steps(k, plan.block_width);
  const bool polishes = task.guesses >= k && (k <= 2 * plan.block_width || hurried);
  if (step == Step::lanczos && !whole && polishes && task.k > 0) plan.step = Step::polish;
  // The steps that tell blended guesses apart number about k over the width, however good they are.
  if (plan.step == Step::lanczos && task.guesses >= k && k > 16) {
    plan.block_width = std::max<Index>(plan.block_width, 8);
  }
  plan.most_k = task.k > 0 ? k : storage.shorter();
  return plan;
}

/// Whether the bound on a float Gram matrix's error, with room to spare, meets the tolerance.
bool Planner::float_gram_suffices() const {
  const SpectrumEstimate& spectrum = task.spectrum;
  const double local = std::sqrt(std::min(spectrum.column_ratio, 1.0));
  const double error = GramRounding{Precision::float32, 0, HUGE_VAL}(1, local, 1);
  const double value = std::sqrt(spectrum.eigenvalue_ratio);
  return 1.5 * error <= (task.tol * value + gram_floor(task.storage, 1, value, 0)) * value;
}

bool Planner::is_exact_in_float() const {
  const Storage storage = task.storage.on_short_side();
  return storage.small_integers() && !storage.transposed && !storage.sparse && !task.weighted &&
         !task.has_missing;
}

Precision Planner::gram_precision(Index k) const {
  const Storage storage = task.storage.on_short_side();
  const SpectrumEstimate& spectrum = task.spectrum;
  const Index size = storage.inner();
  if (!task.fits_float) return Precision::float64;
  if (is_exact_in_float()) return Precision::float32;
  // A float Gram matrix may need a pass to mend it, or to form it again.
  if (!budget.after(task.compute_u || storage.transposed ? 1 : 0).can_afford(3)) {
    return Precision::float64;
  }
  bool in_float = false;
  if (storage.streamed) {
    in_float = storage.float_results() && storage.bytes < machine.memory / 2 &&
               spectrum.knows_ratio && !spectrum.rank_below_k &&
               spectrum.eigenvalue_ratio >= streamed_gram_ratio;
  } else if (storage.float_results()) {
    const bool mostly_eigensolver = 6 * k > size && storage.outer() < 4 * size;
    const bool mending_is_dear = spectrum.rank_below_k ? size < 300 : size < 64 && 2 * k > size;
    // Measuring a narrow matrix's error costs more than its arithmetic does.
    const bool narrow = size < 48 && !(spectrum.knows_ratio && float_gram_suffices());
    in_float = (task.method != Method::automatic || cells(storage) > small_entries) && !narrow &&
               !mostly_eigensolver && !mending_is_dear &&
               spectrum.eigenvalue_ratio >= probed_gram_ratio;
  } else {
    in_float = storage.element == Element::float64 && !storage.sparse && task.k > 0 &&
               12 * (k + 4) <= size && size >= 300 && storage.outer() >= 16 * size &&
               task.tol >= 1e-9 && task.modest_mean && !spectrum.rank_below_k &&
               spectrum.eigenvalue_ratio >= refined_gram_ratio;
  }
  return in_float ? Precision::float32 : Precision::float64;
}

double Planner::quantization_error() const {
  const Storage storage = task.storage.on_short_side();
  const SpectrumEstimate& spectrum = task.spectrum;
  const bool as_stored =
      !storage.transposed && !storage.sparse && !task.weighted && !task.has_missing;
  if (is_exact_in_float() || (spectrum.short_integers && as_stored)) return 0;
  const double size = real(storage.inner());
  const double top_share = std::min(1.0, 1 / (spectrum.column_ratio * size));
  if (spectrum.last_share == 0) return HUGE_VAL;
  return QuantizationError::typical(storage.outer(), storage.inner(), top_share) /
         spectrum.last_share;
}

bool Planner::may_quantize() const {
  constexpr double mendable_error = 1e-3;
  const Storage storage = task.storage.on_short_side();
  if (!machine.multiplies_pairs || !task.fits_float || storage.complex) return false;
  if (is_exact_in_float()) return true;
  // As for a float Gram matrix, passes are kept to mend it or to form it again.
  const bool spare_passes =
      budget.after(task.compute_u || storage.transposed ? 1 : 0).can_afford(3);
  const double error = quantization_error();
  // Values that are lost in the error would take the whole matrix with them.
  const bool resolves = !task.spectrum.rank_below_k && error <= mendable_error &&
                        task.spectrum.eigenvalue_ratio >= refined_gram_ratio &&
                        2 * task.k <= storage.inner();
  if (!spare_passes || cells(storage) <= small_entries) return false;
  if (error == 0 && !storage.streamed) return true;
  if (storage.float_results()) return resolves && gram_precision(task.k) == Precision::float32;
  return !storage.streamed && resolves && task.tol >= 1e-9;
}

Index Planner::pairs_to_refine(const Plan& plan) const {
  if (!plan.gram.quantizes) {
    const bool narrows = plan.gram.precision == Precision::float32 &&
                         !task.storage.float_results() && !task.storage.small_integers();
    return narrows ? plan.k : 0;
  }
  const double error = quantization_error();
  const bool in_float = plan.gram.precision == Precision::float32 && !is_exact_in_float();
  if (error <= task.tol && (!in_float || float_gram_suffices())) return 0;
  // A refinement goes on to a gap in the spectrum, and a flat one has none near.
  return std::llround(real(plan.k + 4) * std::max(task.spectrum.steps, 1.0));
}

Plan Planner::gram(Index k) const {
  const Plan plain = gram(k, {gram_precision(k)});
  if (!may_quantize()) return plain;
  // Whole numbers give an exact sum only if centring them cannot have hidden a fraction.
  const bool in_float =
      task.storage.float_results() && plain.gram.precision == Precision::float32 &&
      (quantization_error() > 0 || float_gram_suffices() || task.storage.streamed);
  const Plan quantized =
      gram(k, {in_float || is_exact_in_float() ? Precision::float32 : Precision::float64, true});
  return time(quantized) < time(plain) ? quantized : plain;
}

Plan Planner::gram(Index k, GramArithmetic arithmetic) const {
  const Storage storage = task.storage.on_short_side();
  const Precision precision = arithmetic.precision;
  const bool rounds =
      precision == Precision::float32 && storage.float_results() && !is_exact_in_float();
  Plan plan = on_side(Step::gram, k, storage.transposed, rounds ? precision : Precision::float64);
  plan.gram = arithmetic;
  // Entries that are rounded as they are read would give rounded statistics.
  const bool narrows =
      precision == Precision::float32 && !storage.float_results() && !storage.small_integers();
  const bool few = task.k > 0 && 12 * (k + 4) <= storage.inner();
  plan.probed =
      rounds && !arithmetic.quantizes && !(task.spectrum.knows_ratio ? float_gram_suffices() : few);
  // Probes must be scaled as the columns are, and a fill is the mean, so both wait for those.
  plan.with_statistics = !task.statistics_done && !storage.transposed && !storage.sparse &&
                         !storage.complex && !task.has_missing && !narrows &&
                         !(plan.probed && task.scaled);
  plan.passes = plan.with_statistics ? 0 : 1;
  plan.iterates_on_gram =
      task.k > 0 && stored_lanczos_time(machine, storage.inner(), k, task.spectrum.steps) <
                        machine.time(eigensolver_cost(machine, storage.inner(), k));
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
    return machine.time(product_cost(machine, storage, precision, vectors));
  };
  const double statistics =
      plan.with_statistics || task.statistics_done ? 0 : machine.time(read_cost(storage));
  if (plan.step == Step::qr) return statistics + machine.time(qr_cost(machine, storage));
  if (plan.step == Step::refine) return product_time(plan.pairs.size());
  if (plan.is_iterative()) {
    // Where float products do not suffice, a few more follow in double, on all k vectors at once.
    const bool again =
        precision == Precision::float32 && task.spectrum.eigenvalue_ratio < float_product_ratio;
    return statistics + lanczos_time(machine, storage, precision, plan.k, task.spectrum.steps) +
           (again ? 8 * product_time(plan.k) : 0);
  }
  const double basis_bytes = 8 * real(size) * real(lanczos_capacity(plan.k, 4, size));
  const double room = std::max({300 * megabyte, 0.15 * storage.bytes, 6 * basis_bytes});
  if (storage.matrix_free || 16 * real(size) * real(size) > room) return HUGE_VAL;
  const Index refined = pairs_to_refine(plan);
  return statistics + machine.time(gram_cost(machine, storage, plan.gram)) +
         (refined > 0 ? product_time(refined) : 0) +
         (plan.iterates_on_gram ? stored_lanczos_time(machine, size, plan.k, task.spectrum.steps)
                                : machine.time(eigensolver_cost(machine, size, plan.k)));
}

Plan Planner::choose_automatically(Index k) const {
  constexpr double tiny_entries = 1000;
  Plan by_lanczos = iterative(Step::lanczos, k);
  if (task.storage.matrix_free) return by_lanczos;
  // The call itself costs more than a tiny solve, so that may as well give every digit.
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
  const double steps = task.spectrum.steps * lanczos_steps(k, by_lanczos.block_width);
  // A cap that Lanczos may miss makes the sure way worth more time, and one that it will miss,
  // more.
  const double allowed = real(by_lanczos.most_products) / steps;
  const double hurry = allowed < 0.5 ? 32 : allowed < 1 ? 4 : 1;
  const double lanczos_time = time(iterative(Step::lanczos, likely));
  if (can_afford(by_gram) && gram_time < hurry * lanczos_time) return by_gram;

  // On a flat spectrum, Lanczos stops once it has cost as much as the Gram matrix would.
  const Storage storage = task.storage.oriented(by_lanczos.transposed);
  const double step_time = machine.time(
      product_cost(machine, storage, by_lanczos.arithmetic.precision, by_lanczos.block_width));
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
