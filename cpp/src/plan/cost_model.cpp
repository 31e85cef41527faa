#include "plan/cost_model.hpp"

#include <cmath>

#include "eigen/problem.hpp"
#include "kernels/kernels.hpp"
#include "plan/arithmetic.hpp"
#include "support/resources.hpp"

namespace topsvd {
namespace {

/// Files and clusters deliver their blocks through one reader.
constexpr double cycles_per_byte_streamed = 5;
/// Half of a usual L3, which is read about twice as fast as memory.
constexpr double stays_in_l3 = 16 << 20;

/// Reorthogonalisation, the checks, and what each step costs whatever its size.
Cost lanczos_overhead(const Machine& machine, Index size, Index k, Index width, double steps) {
  const double vectors = std::min(steps * real(width), real(size));
  const double basis = std::min(vectors, real(lanczos_capacity(k, width, size)));
  return Cost{3 * real(size) * vectors * basis / machine.fmas_per_cycle, steps * 3e4} +
         eigensolver_cost(machine, std::llround(basis), k) * 4;
}

bool goes_by_strands(const Machine& machine, const Storage& storage, Precision precision,
                     Index vectors) {
  return !is_converted(storage, precision) &&
         storage.suits_strands(vectors, machine.widest_strands);
}

/// Bytes that need a fill or a weight are quantized in float64, as other numbers are.
bool multiplies_stored_bytes(const Storage& storage, GramArithmetic arithmetic) {
  const bool bytes = storage.element == Element::uint8 || storage.element == Element::int8;
  return bytes && storage.lines_are_rows && arithmetic.quantizes &&
         arithmetic.precision == Precision::float32;
}

double gram_cycles_per_entry(const Machine& machine, const Storage& storage,
                             GramArithmetic arithmetic) {
  const double size = real(storage.inner());
  const double staging = storage.sparse || storage.transposed ? 2 : 1;
  if (!arithmetic.quantizes)
    return staging + 0.55 * size * machine.fma_cycles(arithmetic.precision);
  // Pairs need no packing and half the cache, even where they are multiplied no faster.
  const double in_pairs =
      (machine.pairs_beat_floats ? 0.35 : 0.47) * size * machine.fma_cycles(Precision::float32);
  if (multiplies_stored_bytes(storage, arithmetic))
    return 0.6 + in_pairs * 2 / machine.bytes_per_word;
  const double rounding = arithmetic.precision == Precision::float32 ? 0.6 : 1.2;
  return staging + rounding + in_pairs;
}

/// With few entries for each place in a vector, the basis costs as much as the products, and a
/// narrower block needs fewer vectors in all. Four floats leave half a register idle, though.
Index sparse_block_width(const Storage& storage, Precision precision, Index k) {
  constexpr double few_entries = 150;
  const Index usual = usual_block_width(storage, k);
  if (storage.entries >= few_entries * real(storage.inner())) return usual;
  return least(usual, k < (precision == Precision::float32 ? 16 : 32) ? 4 : 8);
}

double lanczos_time_at(const Machine& machine, const Storage& storage, Precision precision, Index k,
                       Index width, double products) {
  return products * machine.time(product_cost(machine, storage, precision, width)) +
         machine.time(lanczos_overhead(machine, storage.inner(), k, width, products));
}

template <class Time>
Index quickest_width(Index k, Index narrowest, Index usual, Time time_at) {
  constexpr Index widest = 32;
  constexpr double doubt = 1.1;  // A wider block must beat the usual one by this.
  Index best = usual;
  double least_time = HUGE_VAL;
  for (Index width = narrowest; width <= std::max(usual, least(widest, 2 * k)); width *= 2) {
    const double time = time_at(width) * (width > usual ? doubt : 1);
    if (time < least_time) best = width;
    least_time = std::min(least_time, time);
  }
  return best;
}

}  // namespace

Machine this_machine(int threads) {
  return {.threads = threads,
          .fmas_per_cycle = active_kernels().fmas_per_cycle,
          .memory = memory_limit(),
          .multiplies_pairs = active_kernels().integer.integers_per_word == 2,
          .pairs_beat_floats = active_kernels().integer.words_beat_floats(),
          .bytes_per_word = active_kernels().integer.bytes_per_word(),
          .widest_strands = active_kernels().widest_strands};
}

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

Index block_width(const Machine& machine, const Storage& storage, Precision precision, Index k) {
  const Index usual = usual_block_width(storage, k);
  if (storage.streamed || storage.matrix_free) return usual;
  if (storage.sparse) return sparse_block_width(storage, precision, k);
  const Index narrowest = goes_by_strands(machine, storage, precision, quad) ? quad : usual;
  return quickest_width(k, narrowest, usual, [&](Index width) {
    return lanczos_time_at(machine, storage, precision, k, width, lanczos_steps(k, width));
  });
}

Index block_width_for_guesses(const Machine& machine, const Storage& storage, Precision precision,
                              Index k, Index cold) {
  const Index usual = std::max<Index>(cold, 8);
  if (storage.streamed || storage.sparse || storage.matrix_free) return k > 16 ? usual : cold;
  return quickest_width(k, cold, usual, [&](Index width) {
    // Most steps go to tell the blended guesses apart, however good those are.
    const double steps = 3 + 2.8 * real(k) / real(width);
    return lanczos_time_at(machine, storage, precision, k, width, steps);
  });
}

Index subspace_width(Index k, std::optional<Index> oversamples, bool capped) {
  if (capped && oversamples) return k + *oversamples;
  return round_up(k + std::max(oversamples.value_or(10), k / 2), 4);
}

double lanczos_steps(Index k, Index width) {
  return 4.3 + 4.7 * std::pow(real(k) / real(width), 0.8);
}

double ample_lanczos_steps(Index k, Index width) { return lanczos_steps(k, width) + 3; }

Cost read_cost(const Storage& storage) {
  if (!storage.streamed) return {.bytes = storage.bytes / (storage.bytes > stays_in_l3 ? 1 : 2)};
  // Each block across the lines of a sparse file decodes all of it.
  const double blocks = storage.strided() ? std::max(2.0, storage.bytes / 4e6) : 1;
  return {.serial = storage.bytes * cycles_per_byte_streamed * blocks};
}

Cost product_cost(const Machine& machine, const Storage& storage, Precision precision,
                  Index vectors) {
  const Cost sides{4 * real(vectors) * real(storage.inner() + storage.outer())};
  const double width = real(vectors) * machine.fma_cycles(precision);
  if (storage.sparse) return read_cost(storage) + Cost{storage.entries * (3 + 8 * width)} + sides;
  const bool in_float = precision == Precision::float32;
  const bool converted = is_converted(storage, precision);
  const double staging =
      in_float ? 0.5 : 0.9;  // The tile is written to L2, and read twice from there.
  const Cost arithmetic{storage.entries * (2.5 * width + (converted ? staging : 0))};
  if (storage.streamed) return read_cost(storage) + arithmetic + sides;
  // What leaves L2 comes back from L3, so the wait is each core's own and not the memory's.
  const auto with_wait = [&](Cost work, double slowness) {
    const double wait =
        std::sqrt(slowness * slowness - 1) * storage.bytes / machine.bytes_per_cycle;
    return Cost{std::hypot(work.parallel, wait)};
  };
  if (goes_by_strands(machine, storage, precision, vectors)) {
    // The longer the lines, the more of them and of each quad has left L2 before its next use.
    const double slowness = std::clamp(std::pow(real(storage.inner_bytes()) / 2e4, 0.14), 1.0, 2.0);
    const double quads = real(ceil_div(vectors, quad));
    const double exposed = vectors == quad ? 0.8 : 1;  // One quad hides some behind its reading.
    return read_cost(storage) + with_wait(arithmetic * (exposed / quads), slowness) * quads + sides;
  }
  if (storage.strided()) return read_cost(storage) * 2 + arithmetic + sides;
  // Long lines are slow: the block, its image and two tiles no longer fit in L2 together.
  const double block_bytes = real(storage.inner() * least(vectors, 8) * (in_float ? 4 : 8));
  const double slowness = std::clamp(block_bytes / 2.5e5, 1.0, 2.0);
  if (vectors > 8) return (read_cost(storage) + arithmetic) * slowness + sides;
  return read_cost(storage) + with_wait(arithmetic * slowness, slowness) + sides;
}

Cost stored_product_cost(const Machine& machine, Index size, Index vectors) {
  const double entries = real(size) * real(size);
  return {1.5 * entries * real(vectors) / machine.fmas_per_cycle, 0, 6 * entries};
}

Cost gram_cost(const Machine& machine, const Storage& storage, GramArithmetic arithmetic) {
  const double size = real(storage.inner());
  const double per_entry = gram_cycles_per_entry(machine, storage, arithmetic);
  return read_cost(storage) + Cost{size * real(storage.outer()) * per_entry + 6 * size * size};
}

Cost sparse_gram_cost(const Machine& machine, const Storage& storage, Precision precision,
                      double fuller_share) {
  const double size = real(storage.inner());
  const double per_entry = 28 + 2.8 * (fuller_share * size + 16) * machine.fma_cycles(precision);
  return read_cost(storage) +
         Cost{storage.entries * per_entry + size * size * (12 + real(storage.outer()) / 4000)};
}

Cost eigensolver_cost(const Machine& machine, Index size, Index count) {
  const double square = real(size) * real(size);
  const double vectors = 1.6 * real(count) / machine.fmas_per_cycle;
  // Each step of the reduction waits for all the workers.
  return {square * (0.08 * real(size) + vectors + 60), 8 * square + 3e3 * real(size)};
}

Cost correction_cost(const Machine& machine, Index size, Range pairs, Index k, double steps) {
  const double own = real(pairs.size());
  const double all = real(pairs.end);
  // Conjugate gradients correct along the later pairs, and take longer on a flat spectrum.
  const double gradient_steps = pairs.end < size ? 8 * steps : 0;
  return Cost{real(size) * (4 * own * all + all * all) / machine.fmas_per_cycle} +
         eigensolver_cost(machine, pairs.size(), pairs.size()) +
         stored_product_cost(machine, size, least(k, pairs.size())) * gradient_steps;
}

Cost qr_cost(const Machine& machine, const Storage& storage) {
  const double size = real(storage.inner());
  const double per_entry = 14 + 1.4 * size / machine.fmas_per_cycle;
  return read_cost(storage) +
         Cost{size * real(storage.outer()) * per_entry, 1.2 * size * size * size};
}

double lanczos_time(const Machine& machine, const Storage& storage, Precision precision, Index k,
                    double steps) {
  const Index width = block_width(machine, storage, precision, k);
  return lanczos_time_at(machine, storage, precision, k, width, steps * lanczos_steps(k, width));
}

double stored_lanczos_time(const Machine& machine, Index size, Index k, double steps, double tol) {
  const Index count = k + spare_gram_pairs;
  const Index width = stored_block_width(count);
  // Convergence speeds up as it goes, so further digits come ever cheaper.
  const double digits = std::clamp(-std::log10(tol), 4.0, 16.0);
  const double products = steps * lanczos_steps(count, width) * std::pow(digits / 4, 0.3);
  return products * machine.time(stored_product_cost(machine, size, width)) +
         machine.time(lanczos_overhead(machine, size, count, width, products));
}

}  // namespace topsvd
