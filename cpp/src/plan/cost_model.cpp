#include "plan/cost_model.hpp"

#include <cmath>

#include "eigen/problem.hpp"
#include "support/resources.hpp"

namespace topsvd {
namespace {

/// Reorthogonalisation, the checks, and what each step costs whatever its size.
Cost lanczos_overhead(const Machine& machine, Index size, Index k, Index width, double steps) {
  constexpr double sweeps_of_basis = 3;  // FMAs for each entry of the basis and each new vector.
  constexpr double checks = 4;
  const double vectors = std::min(steps * real(width), real(size));
  const double basis = std::min(vectors, real(lanczos_capacity(k, width, size)));
  return Cost{sweeps_of_basis * real(size) * vectors * basis * machine.fma_cycles(),
              steps * machine.cpu.costs.lanczos_step} +
         eigensolver_cost(machine, std::llround(basis), k) * checks;
}

double gram_cycles_per_entry(const Machine& machine, const Storage& storage,
                             GramArithmetic arithmetic) {
  const StepCosts& costs = machine.cpu.costs;
  const IntegerProducts& integers = machine.cpu.integers;
  const double size = real(storage.inner());
  const double staging = costs.gram_staging * (storage.sparse || storage.transposed ? 2 : 1);
  const double in_pairs = integers.pair_time_share * size * machine.fma_cycles(Precision::float32);
  switch (arithmetic.panel) {
    case GramPanel::bytes:
      return (storage.along() ? 0 : costs.gram_staging) + costs.quantizing +
             in_pairs * 2 / integers.bytes_per_word;
    case GramPanel::quantized:
      return staging + costs.quantizing * (arithmetic.precision == Precision::float32 ? 1 : 2) +
             in_pairs;
    default:
      return staging + costs.gram_fmas * size * machine.fma_cycles(arithmetic.precision);
  }
}

/// With few stored entries in each column, the basis costs as much as the products, and a narrower
/// block needs fewer vectors in all. But a block of four floats leaves half a register idle.
Index sparse_block_width(const Machine& machine, const Storage& storage, Precision precision,
                         Index k) {
  const Index usual = usual_block_width(storage, k);
  const double per_column = storage.entries / real(storage.inner());
  if (per_column >= machine.cpu.crossovers.narrow_sparse_entries) return usual;
  return least(usual, k < (precision == Precision::float32 ? 16 : 32) ? 4 : 8);
}

double lanczos_time_at(const Machine& machine, const Storage& storage, Arithmetic arithmetic,
                       Index k, Index width, double products) {
  return products * machine.time(product_cost(machine, storage, arithmetic, width)) +
         machine.time(lanczos_overhead(machine, storage.inner(), k, width, products));
}

template <class Time>
Index quickest_width(Index k, Index narrowest, Index usual, Time time_at) {
  constexpr Index widest = 32;
  constexpr double doubt = 1.1;  // A wider block must beat the usual one by this factor.
  Index best = usual;
  double least_time = HUGE_VAL;
  for (Index width = narrowest; width <= std::max(usual, least(widest, 2 * k)); width *= 2) {
    const double time = time_at(width) * (width > usual ? doubt : 1);
    if (time < least_time) best = width;
    least_time = std::min(least_time, time);
  }
  return best;
}

/// What a dense product in memory costs beside one read of X.
Cost dense_work(const Machine& machine, const Storage& storage, Arithmetic arithmetic,
                Index vectors, Cost fmas) {
  const StepCosts& costs = machine.cpu.costs;
  // What leaves L2 comes back from L3, so the wait is each core's own and not the memory's.
  const auto with_wait = [&](Cost work, double slowdown) {
    const double bytes = std::sqrt(slowdown * slowdown - 1) * storage.bytes;
    return Cost{std::hypot(work.parallel, bytes / machine.cpu.rates.bytes_per_cycle)};
  };
  const auto bounded = [&](double slowdown) {
    return std::clamp(slowdown, 1.0, costs.most_slowdown);
  };
  const ProductKernel kernel = choose_kernels(machine, storage, arithmetic).for_normal(vectors);
  if (kernel == ProductKernel::packed_calls) return fmas;
  if (kernel == ProductKernel::fused_rows) {
    const double length = real(storage.inner_bytes()) / costs.fused_row_bytes;
    const double groups = real(ceil_div(vectors, vector_group));
    const double exposed = vectors == vector_group ? costs.fused_exposed_share : 1;
    return with_wait(fmas * (exposed / groups), bounded(std::pow(length, costs.fused_row_power))) *
           groups;
  }
  const bool in_float = arithmetic.precision == Precision::float32;
  const bool staged =
      is_converted(storage, arithmetic.precision) || storage.irregular || arithmetic.centres_first;
  const Cost work =
      fmas +
      Cost{staged ? storage.entries * (in_float ? costs.float_staging : costs.double_staging) : 0};
  const Cost read = read_cost(machine, storage);
  if (storage.strided()) return read + work;  // Each strip is read again for the second half.
  const double block_bytes = real(storage.inner() * least(vectors, 8) * (in_float ? 4 : 8));
  const double slowdown = bounded(block_bytes / costs.thin_block_bytes);
  if (kernel == ProductKernel::packed) return read * (slowdown - 1) + work * slowdown;
  return with_wait(work * slowdown, slowdown);
}

}  // namespace

Machine this_machine(int threads) { return {active_profile(), threads, memory_limit()}; }

Index stored_block_width(Index k) { return k < 96 ? 4 : 8; }

Index usual_block_width(const Storage& storage, Index k) {
  // Sparse kernels take 16 vectors at a time, and each further 16 cost about as much as a read.
  if (storage.streamed && storage.sparse && k > 8) return std::max<Index>(16, (k + 8) / 16 * 16);
  if (storage.streamed) return round_up(k + 8, 4);
  // A sparse product loads a cache line of the block for each entry, so it may as well fill it.
  if (storage.sparse && storage.float_results() && k >= 32) return 16;
  // Two vectors are the fewest that can tell a repeated value from a single one.
  if (storage.one_at_a_time) return 2;
  if (storage.sparse) return k < 8 ? 4 : 8;
  if (storage.matrix_free) return k < 16 ? 4 : 8;
  return k < (storage.strided() ? 8 : 24) ? 4 : 8;
}

Index block_width(const Machine& machine, const Storage& storage, Arithmetic arithmetic, Index k) {
  const Index usual = usual_block_width(storage, k);
  if (storage.streamed || storage.matrix_free) return usual;
  if (storage.sparse) return sparse_block_width(machine, storage, arithmetic.precision, k);
  const bool fuses =
      choose_kernels(machine, storage, arithmetic).for_normal(vector_group) != ProductKernel::thin;
  return quickest_width(k, fuses ? vector_group : usual, usual, [&](Index width) {
    return lanczos_time_at(machine, storage, arithmetic, k, width, lanczos_steps(k, width));
  });
}

Index block_width_for_guesses(const Machine& machine, const Storage& storage, Arithmetic arithmetic,
                              Index k, Index cold) {
  // Most steps go to tell the blended guesses apart, however good those are.
  constexpr double fewest_steps = 3;
  constexpr double steps_per_block_of_guesses = 2.8;
  const Index usual = std::max<Index>(cold, 8);
  if (storage.streamed || storage.sparse || storage.matrix_free) return k > 16 ? usual : cold;
  return quickest_width(k, cold, usual, [&](Index width) {
    const double steps = fewest_steps + steps_per_block_of_guesses * real(k) / real(width);
    return lanczos_time_at(machine, storage, arithmetic, k, width, steps);
  });
}

Index subspace_width(Index k, std::optional<Index> oversamples, bool capped) {
  if (capped && oversamples) return k + *oversamples;
  return round_up(k + std::max(oversamples.value_or(10), k / 2), 4);
}

/// The three numbers are fitted to counts on real data, and do not depend on the machine.
double lanczos_steps(Index k, Index width) {
  return 4.3 + 4.7 * std::pow(real(k) / real(width), 0.8);
}

double ample_lanczos_steps(Index k, Index width) { return lanczos_steps(k, width) + 3; }

Cost read_cost(const Machine& machine, const Storage& storage) {
  const Profile& cpu = machine.cpu;
  const bool cached = storage.bytes <= real(cpu.caches.usable_l3);
  if (!storage.streamed) return {.bytes = storage.bytes / (cached ? cpu.rates.l3_speedup : 1)};
  const double reads =
      storage.strided() ? std::max(2.0, storage.bytes / cpu.costs.reread_block_bytes) : 1;
  return {.serial = storage.bytes * cpu.rates.streamed_cycles_per_byte * reads};
}

Cost product_cost(const Machine& machine, const Storage& storage, Arithmetic arithmetic,
                  Index vectors) {
  const StepCosts& costs = machine.cpu.costs;
  const Cost always = read_cost(machine, storage) + Cost{costs.side_entry * real(vectors) *
                                                         real(storage.inner() + storage.outer())};
  const double width = real(vectors) * machine.fma_cycles(arithmetic.precision);
  if (storage.sparse) {
    return always + Cost{storage.entries * (costs.sparse_entry + costs.sparse_entry_fmas * width)};
  }
  const Cost fmas{storage.entries * costs.dense_entry_fmas * width};
  return always +
         (storage.streamed ? fmas : dense_work(machine, storage, arithmetic, vectors, fmas));
}

Cost stored_product_cost(const Machine& machine, Index size, Index vectors) {
  const double entries = real(size) * real(size);
  const double fmas = machine.cpu.costs.stored_entry_fmas * entries * real(vectors);
  return {.parallel = fmas * machine.fma_cycles(),
          .bytes = 8 * entries / machine.cpu.rates.l3_speedup};
}

Cost gram_cost(const Machine& machine, const Storage& storage, GramArithmetic arithmetic,
               double fuller_share) {
  const StepCosts& costs = machine.cpu.costs;
  const double size = real(storage.inner());
  const double rows = real(storage.outer());
  if (arithmetic.panel != GramPanel::sparse) {
    const double per_entry = gram_cycles_per_entry(machine, storage, arithmetic);
    return read_cost(machine, storage) +
           Cost{size * (rows * per_entry + costs.gram_merging * size)};
  }
  const double columns = fuller_share * size + slab_width<double>;
  const double per_entry = costs.sparse_gram_entry + costs.sparse_gram_fmas * columns *
                                                         machine.fma_cycles(arithmetic.precision);
  const double merging = costs.sparse_gram_merging + rows / costs.sparse_gram_panel_rows;
  return read_cost(machine, storage) + Cost{storage.entries * per_entry + size * size * merging};
}

Cost eigensolver_cost(const Machine& machine, Index size, Index count) {
  const StepCosts& costs = machine.cpu.costs;
  const double square = real(size) * real(size);
  const double vectors = costs.eigenvector_fmas * real(count) * machine.fma_cycles();
  return {square * (costs.reduction * real(size) + vectors + costs.eigenvalues),
          costs.serial_reduction * square + costs.reduction_barrier * real(size)};
}

Cost correction_cost(const Machine& machine, Index size, Range pairs, Index k, double steps) {
  const double own = real(pairs.size());
  const double all = real(pairs.end);
  // Conjugate gradients correct along the later pairs, and take longer on a flat spectrum.
  const double gradient_steps = pairs.end < size ? 8 * steps : 0;
  return Cost{real(size) * (4 * own * all + all * all) * machine.fma_cycles()} +
         eigensolver_cost(machine, pairs.size(), pairs.size()) +
         stored_product_cost(machine, size, least(k, pairs.size())) * gradient_steps;
}

Cost qr_cost(const Machine& machine, const Storage& storage) {
  const StepCosts& costs = machine.cpu.costs;
  const double size = real(storage.inner());
  const double per_entry = costs.qr_entry + costs.qr_entry_fmas * size * machine.fma_cycles();
  return read_cost(machine, storage) +
         Cost{size * real(storage.outer()) * per_entry, costs.dense_svd * size * size * size};
}

double lanczos_time(const Machine& machine, const Storage& storage, Arithmetic arithmetic, Index k,
                    double steps) {
  const Index width = block_width(machine, storage, arithmetic, k);
  return lanczos_time_at(machine, storage, arithmetic, k, width, steps * lanczos_steps(k, width));
}

double stored_lanczos_time(const Machine& machine, Index size, Index k, double steps, double tol) {
  const Index count = k + spare_gram_pairs;
  const Index width = stored_block_width(count);
  // Convergence speeds up as it goes, so the steps grow only as the digits to the power 0.3.
  const double digits = std::clamp(-std::log10(tol), 4.0, 16.0);
  const double products = steps * lanczos_steps(count, width) * std::pow(digits / 4, 0.3);
  return products * machine.time(stored_product_cost(machine, size, width)) +
         machine.time(lanczos_overhead(machine, size, count, width, products));
}

}  // namespace topsvd
