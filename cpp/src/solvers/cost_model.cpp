#include "solvers/cost_model.hpp"

#include <cmath>

#include "linalg/blocks.hpp"
#include "solvers/search.hpp"

namespace topsvd {
namespace {

constexpr double cycles_per_byte_in_memory = 0.2;
constexpr double cycles_per_byte_streamed = 10;

double real(Index count) { return static_cast<double>(count); }

double read_cycles(const Traits& traits) {
  return traits.bytes * (traits.streamed ? cycles_per_byte_streamed : cycles_per_byte_in_memory);
}

double fma_cycles(bool single) { return single ? cycles_per_fma / 2 : cycles_per_fma; }

/// For a spectrum that decays as real data's do. A flat one takes longer, and then `gram` steps in.
double krylov_steps(Index k, Index width) { return 9 + 2.5 * real(k) / real(width); }

double lanczos_overhead(Index size, Index k, Index width) {
  const double vectors = std::min(krylov_steps(k, width) * real(width), real(size));
  const double basis = std::min(vectors, real(krylov_capacity(k, width, size)));
  return 2 * real(size) * vectors * basis * cycles_per_fma +
         4 * eigen_cycles(std::llround(basis), k) + krylov_steps(k, width) * 5e4;
}

double stored_lanczos_cycles(Index size, Index k) {
  const Index width = stored_block_width(k);
  return krylov_steps(k, width) * 1.5 * std::pow(real(size), 2) + lanczos_overhead(size, k, width);
}

double lanczos_cycles(const Traits& traits, Index k) {
  const Index width = block_width(traits, k);
  return read_cycles(traits) + krylov_steps(k, width) * product_cycles(traits, width) +
         lanczos_overhead(traits.inner(), k, width);
}

/// What a float Gram matrix that does not suffice costs in the end, as a multiple.
double sharpening(const Traits& traits, Index k) {
  if (!traits.single() || prefers_double(traits, k)) return 1;
  return can_refine(traits.inner(), k) ? 1.2 + 6 * real(k) / real(traits.inner()) : 3;
}

/// Where float products do not suffice, Lanczos goes on in double from all k vectors at once.
double second_level_cycles(const Traits& traits, Index k) {
  constexpr double steps = 4;
  if (!traits.single() || prefers_double(traits, k)) return 0;
  return steps * 2 * product_cycles(traits, k + block_width(traits, k));
}

Traits turned(Traits traits) {
  traits.transposed = !traits.transposed;
  traits.in_strips = !traits.in_strips;
  return traits;
}

}  // namespace

Index stored_block_width(Index k) { return k < 100 ? 4 : 8; }

Index block_width(const Traits& traits, Index k) {
  if (traits.streamed) return round_up(k + 8, 4);
  // A sparse product loads a cache line of the block for each entry, so it may as well fill it.
  if (traits.sparse && traits.single() && k >= 32) return 16;
  if (traits.sparse || traits.matrix_free) return k < 8 ? 4 : 8;
  return k < (traits.in_strips ? 8 : 40) ? 4 : 8;
}

double product_cycles(const Traits& traits, Index vectors) {
  const double sides = 4 * real(vectors) * real(traits.inner() + traits.outer());
  const double width = real(vectors) * fma_cycles(traits.single());
  if (traits.sparse) return read_cycles(traits) + traits.entries * (3 + 6 * width) + sides;
  const bool converted = traits.element != Element::float32 && traits.element != Element::float64;
  const double arithmetic = traits.entries * (2.5 * width + (converted ? 0.5 : 0));
  if (traits.in_strips) return std::hypot(2 * read_cycles(traits), arithmetic) + sides;
  // Long lines are slow: the block, its image and two tiles no longer fit in L2 together.
  const double block_bytes = real(traits.inner() * least(vectors, 8) * (traits.single() ? 4 : 8));
  const double slowness = traits.streamed ? 1 : std::clamp(block_bytes / 2.5e5, 1.0, 2.0);
  return slowness * std::hypot(read_cycles(traits), arithmetic) + sides;
}

double eigen_cycles(Index size, Index count) {
  const double share = std::min(1.0, 6 * real(count) / real(size));
  return std::pow(real(size), 2) * ((0.3 + 0.5 * share) * real(size) + 50 + 200 * share);
}

bool iterates_on_gram(Index size, Index k) {
  return stored_lanczos_cycles(size, k) < eigen_cycles(size, k);
}

bool iterates_on_long_side(const Traits& traits, Index k) {
  if (!traits.in_strips) return false;
  const Index capacity = krylov_capacity(k, block_width(turned(traits), k), traits.outer());
  const double bytes = 8 * real(traits.outer()) * real(capacity + 2 * k);
  // Vectors as long as X's columns take one more product to become components.
  const auto cycles = [&](const Traits& way) {
    return lanczos_cycles(way, k) + (way.transposed ? product_cycles(way, k) / 2 : 0);
  };
  return 2 * capacity <= traits.inner() && bytes <= std::max(48 * megabyte, 0.15 * traits.bytes) &&
         cycles(turned(traits)) < cycles(traits);
}

double krylov_cycles(const Traits& traits, Index k) {
  return lanczos_cycles(iterates_on_long_side(traits, k) ? turned(traits) : traits, k);
}

bool can_refine(Index size, Index k) { return 6 * (k + spare_pairs) <= size; }

bool refines_float_gram(const Traits& traits, Index k) {
  return traits.element == Element::float64 && !traits.streamed && !traits.sparse &&
         12 * (k + spare_pairs) <= traits.inner() && traits.outer() >= 16 * traits.inner();
}

double gram_cycles(const Traits& traits, Index k) {
  const Index size = traits.inner();
  const double krylov_bytes = 8 * real(size) * real(krylov_capacity(k, 4, size));
  const double memory = std::max({300 * megabyte, 0.15 * traits.bytes, 6 * krylov_bytes});
  if (traits.matrix_free || 16 * std::pow(real(size), 2) > memory) return HUGE_VAL;
  const bool single = traits.eight_bit() ? !traits.transposed && !traits.sparse
                                         : traits.single() && !prefers_double(traits, k);
  const double per_entry = refines_float_gram(traits, k)
                               ? real(size) * fma_cycles(true) / 2 + 2 * real(k) * cycles_per_fma
                               : real(size) * fma_cycles(single) / 2;
  return read_cycles(traits) + real(size) * real(traits.outer()) * (1 + 1.1 * per_entry) +
         std::min(stored_lanczos_cycles(size, k), eigen_cycles(size, k));
}

bool prefers_double(const Traits& traits, Index k) {
  return real(traits.rows) * real(traits.cols) <= 1e5 || 2 * k >= traits.inner() || traits.streamed;
}

Method choose_method(const Traits& traits, Index k, Index products, Preview preview) {
  const double gram =
      gram_cycles(traits, k) * (preview.depth < float_gram_depth ? sharpening(traits, k) : 1);
  if (std::isinf(gram)) return Method::krylov;
  const bool tiny = real(traits.rows) * real(traits.cols) <= 1000;
  // A near-square matrix's last values are too small for its Gram matrix to resolve.
  const bool nearly_all = 10 * k >= 9 * traits.inner() && traits.outer() < 2 * traits.inner();
  if ((tiny || nearly_all) && !traits.streamed) return Method::full;
  const bool hurried = real(products) < preview.steps * krylov_steps(k, block_width(traits, k));
  const double krylov = (hurried ? 4 : preview.steps) * krylov_cycles(traits, k) +
                        (preview.depth < float_product_depth ? second_level_cycles(traits, k) : 0);
  return gram < krylov ? Method::gram : Method::krylov;
}

}  // namespace topsvd
