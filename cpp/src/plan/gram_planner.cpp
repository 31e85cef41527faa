// In which arithmetic a Gram matrix is summed, and what is summed with it.
#include <cmath>

#include "accuracy/quantization_error.hpp"
#include "accuracy/rounding_model.hpp"
#include "plan/cost_model.hpp"
#include "plan/planner.hpp"

namespace topsvd {
namespace {

/// At the default tol, float is good enough while the k-th eigenvalue is at least this share of the
/// first.
constexpr double probed_gram_ratio = 1e-6;    ///< For a Gram matrix whose error is probed.
constexpr double guessed_gram_ratio = 1e-4;   ///< Where only the columns' sizes suggest the ratio.
constexpr double streamed_gram_ratio = 1e-4;  ///< For a file, whose second read is dear.
constexpr double refined_gram_ratio = 1e-4;   ///< For float64 results after one refinement.

}  // namespace

/// Whether the bound on a float Gram matrix's error, with room to spare, meets the tolerance.
bool Planner::float_gram_suffices() const {
  const SpectrumEstimate& spectrum = task.spectrum;
  const double local = std::sqrt(std::min(spectrum.column_ratio, 1.0));
  const double error = GramRounding{Precision::float32, 0, HUGE_VAL}(1, local, 1);
  const double value = std::sqrt(spectrum.eigenvalue_ratio);
  return 1.5 * error <= (task.tol * value + gram_floor(task.storage, 1, value, 0)) * value;
}

/// Whether the sample predicts that a float Gram matrix will need a further pass that takes longer
/// than float saves. That pass would refine the later of the k pairs, or measure what is discarded.
bool Planner::float_gram_costs_a_pass(Index k) const {
  const Storage storage = task.storage.on_short_side();
  const SpectrumEstimate& spectrum = task.spectrum;
  // This is the error that probes typically show. Panels round independently, so their errors
  // average out.
  const double error = 240 * FLT_EPSILON * std::sqrt(spectrum.local_ratio / real(storage.outer()));
  const double value = std::sqrt(std::min(spectrum.eigenvalue_ratio, spectrum.noise_ratio));
  const double allowed = (task.tol * value + gram_floor(storage, 1, value, 0)) * value;
  if (error > value * value) return true;  // Values that are lost in the error cannot be refined.
  const double saved = machine.time(gram_cost(machine, storage, {Precision::float64})) -
                       machine.time(gram_cost(machine, storage, {Precision::float32}));
  const auto is_dear = [&](Precision precision, Index vectors) {
    return machine.time(product_cost(machine, storage, arithmetic_in(precision), vectors)) > saved;
  };
  return (error > allowed && is_dear(Precision::float32, ceil_div(k, 2))) ||
         (spectrum.tail_cancels && is_dear(Precision::float64, k));
}

bool Planner::is_exact_in_float() const {
  const Storage storage = task.storage.on_short_side();
  // The sums of a wide X run over its columns, so nothing but their means can be taken off later.
  const bool waits = !storage.transposed || (storage.holds_bytes() && !storage.streamed &&
                                             !task.scaled && !task.given_centre);
  return storage.small_integers() && waits && !storage.sparse && !task.weighted &&
         !task.has_missing;
}

Precision Planner::gram_precision(Index k) const {
  const Storage storage = task.storage.on_short_side();
  const SpectrumEstimate& spectrum = task.spectrum;
  const Index size = storage.inner();
  if (!task.fits_float) return Precision::float64;
  if (is_exact_in_float()) return Precision::float32;
  // A float Gram matrix may need a pass to refine it, or to form it again.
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
    const bool refining_is_dear = !spectrum.rank_below_k && size < 64 && 2 * k > size;
    // Measuring a narrow matrix's error costs more than its arithmetic does.
    const bool narrow = size < 48 && !(spectrum.knows_ratio && float_gram_suffices());
    in_float = (task.method != Method::automatic || cells(storage) > small_entries) && !narrow &&
               !mostly_eigensolver && !refining_is_dear && !float_gram_costs_a_pass(k) &&
               spectrum.eigenvalue_ratio >=
                   (spectrum.knows_ratio ? probed_gram_ratio : guessed_gram_ratio);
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
  constexpr double refinable_error = 1e-3;
  const Storage storage = task.storage.on_short_side();
  if (!machine.cpu.integers.has_pairs || !task.fits_float || storage.complex) return false;
  if (is_exact_in_float()) return true;
  // As for a float Gram matrix, passes are kept to refine it or to form it again.
  const bool spare_passes =
      budget.after(task.compute_u || storage.transposed ? 1 : 0).can_afford(3);
  const double error = quantization_error();
  // If a wanted value were lost in the error, the whole matrix would have to be summed again.
  const bool resolves = !task.spectrum.rank_below_k && error <= refinable_error &&
                        task.spectrum.eigenvalue_ratio >= refined_gram_ratio &&
                        2 * task.k <= storage.inner();
  if (!spare_passes || cells(storage) <= small_entries) return false;
  if (error == 0 && !storage.streamed) return true;
  if (storage.float_results()) return resolves && gram_precision(task.k) == Precision::float32;
  return !storage.streamed && resolves && task.tol >= 1e-9;
}

Index Planner::pairs_to_refine(const Plan& plan) const {
  if (!plan.gram.quantizes()) {
    const bool narrows = plan.gram.precision == Precision::float32 &&
                         !task.storage.float_results() && !task.storage.small_integers();
    return narrows ? plan.k : 0;
  }
  const double error = quantization_error();
  const bool in_float = plan.gram.precision == Precision::float32 && !is_exact_in_float();
  if (error <= task.tol && (!in_float || float_gram_suffices())) return 0;
  // A refinement takes in all pairs up to a gap in the spectrum, and in a flat spectrum the next
  // gap is far.
  return std::llround(real(plan.k + 4) * std::max(task.spectrum.steps, 1.0));
}

Plan Planner::gram(Index k) const {
  const Plan plain = gram(k, {gram_precision(k)});
  if (!may_quantize()) return plain;
  // Whole numbers give an exact sum only if centring them in float cannot have hidden a fraction.
  const bool in_float =
      task.storage.float_results() && plain.gram.precision == Precision::float32 &&
      (quantization_error() > 0 || float_gram_suffices() || task.storage.streamed);
  const Plan quantized =
      gram(k, {in_float || is_exact_in_float() ? Precision::float32 : Precision::float64,
               GramPanel::quantized});
  return time(quantized) < time(plain) ? quantized : plain;
}

/// Narrows a choice of floats or of integers down to the panel that suits how X is stored.
GramPanel Planner::panel_for(const Storage& storage, GramArithmetic arithmetic) const {
  if (arithmetic.quantizes()) {
    const bool as_stored = storage.holds_bytes() && is_exact_in_float() && !storage.irregular;
    return as_stored ? GramPanel::bytes : GramPanel::quantized;
  }
  const bool skips_zeros =
      storage.sparse && !storage.transposed && !storage.complex &&
      storage.passes_per_product() == 1 &&
      storage.entries <= machine.cpu.crossovers.sparse_gram_density * cells(storage);
  return skips_zeros ? GramPanel::sparse : GramPanel::floats;
}

Plan Planner::gram(Index k, GramArithmetic arithmetic) const {
  const Storage storage = task.storage.on_short_side();
  const Precision precision = arithmetic.precision;
  const bool rounds =
      precision == Precision::float32 && storage.float_results() && !is_exact_in_float();
  Plan plan = on_side(Step::gram, k, storage.transposed, rounds ? precision : Precision::float64);
  plan.gram = arithmetic;
  plan.gram.panel = panel_for(storage, arithmetic);
  plan.gram.as_stored = storage.transposed && is_exact_in_float();
  // Entries that are rounded as they are read would give rounded statistics.
  const bool narrows =
      precision == Precision::float32 && !storage.float_results() && !storage.small_integers();
  const bool few = task.k > 0 && 12 * (k + 4) <= storage.inner();
  plan.probed = rounds && !arithmetic.quantizes() && plan.gram.panel != GramPanel::sparse &&
                !(task.spectrum.knows_ratio ? float_gram_suffices() : few);
  // Probes must be scaled as the columns are, and gaps are filled with the means. So with either,
  // the Gram matrix waits for the statistics.
  plan.with_statistics = !task.statistics_done && !storage.transposed && !storage.sparse &&
                         !storage.complex && !task.has_missing && !narrows &&
                         !(plan.probed && task.scaled);
  plan.passes = plan.with_statistics ? 0 : 1;
  plan.iterates_on_gram =
      task.k > 0 &&
      stored_lanczos_time(machine, storage.inner(), k, task.spectrum.steps, task.tol) <
          machine.time(eigensolver_cost(machine, storage.inner(), k));
  return plan;
}

}  // namespace topsvd
