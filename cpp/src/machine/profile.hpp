// What the plans and the sweeps assume of a CPU: one row for each family, and a generic one.
//
// No call times anything, so the same call always gets the same plan, and a wrong number here
// costs only time. `python benchmarks/measure_machine.py` measures a new row. A field that a row
// does not set has the default below, which was fitted on two cores of an AMD Zen 3 and checked on
// two of a Zen 5.
#pragma once

#include "support/view.hpp"

namespace topsvd {

inline constexpr Index kibibyte = 1024;
inline constexpr Index mebibyte = kibibyte * kibibyte;

struct Rates {
  double fmas_per_cycle = 7;            ///< Multiply-adds in double that a packed product reaches.
  double bytes_per_cycle = 5;           ///< What one core reads from memory.
  int cores_that_fill_memory = 16;      ///< More cores than these read no faster.
  double l3_speedup = 2;                ///< How many times as fast as memory L3 is read.
  double streamed_cycles_per_byte = 5;  ///< For a file or a cluster, which have one reader.
};

/// In bytes.
struct Caches {
  Index l1 = 32 * kibibyte;
  Index l2 = mebibyte;
  Index usable_l3 = 16 * mebibyte;  ///< Half of a usual L3, since other data passes through it too.
};

/// What one lane of an integer product multiplies at a time.
struct IntegerProducts {
  /// Whether two 16-bit numbers are multiplied at least as fast as one float.
  bool has_pairs = false;
  /// The time of such a Gram matrix for each entry and column, in float FMAs.
  double pair_time_share = 0.35;
  int bytes_per_word = 2;  ///< How many stored bytes are multiplied at a time.
};

/// The shapes in which sweeps take a dense matrix.
struct Tiles {
  Index thin_bytes = 128 * kibibyte;  ///< A tile of whole lines, which stays in L2 for both uses.
  /// A thin tile's rows are a multiple of this, which is the kernels' height.
  Index thin_row_group = 3;
  Index longest_run_bytes = 16 * kibibyte;  ///< Across the lines, the most that is read from each.
  Index strip_in_l3_bytes = 12 * mebibyte;  ///< The largest strip that is still there for reuse.
  Index packed_run_bytes = 3 * kibibyte;  ///< For `gemm`, the bytes that are taken from each line.
  Index packed_lines_along = 192;  ///< For `gemm`, the lines in a tile, where they are B's rows.
  Index packed_lines_across = 96;  ///< The same, where they are B's columns.
  /// Up to these many columns, a Gram panel of half the height is quicker: for floats, and doubles.
  Index short_panel_float_cols = 256;
  Index short_panel_double_cols = 2048;
};

/// Where one kernel gives way to another.
struct Crossovers {
  Index most_thin_vectors = 12;  ///< A wider block goes to `gemm`.
  /// The same where B's rows are read across the lines, so that `gemm` would pack all of X.
  Index most_thin_vectors_across = 12;
  Index most_fused_vectors = 4;  ///< The widest block for the fused kernel, if the next two allow.
  /// A block above this size takes only `fused_group` vectors.
  Index fused_block_bytes = 2 * mebibyte;
  Index fused_block_cols = 256;   ///< So does a block with fewer columns than this.
  Index fused_group = 4;          ///< The vectors that the fused kernel takes at once.
  bool multiplies_calls = false;  ///< Genotypes are quicker to decode in registers.
  /// From this many vectors on, combinations of a basis use `gemm`.
  Index packed_combinations = 16;
  Index packed_inner_products = 40;  ///< The same for inner products with a basis.
  double sparse_gram_density = 0.2;  ///< Up to this, a Gram matrix from stored entries is quicker.
  double narrow_sparse_entries = 150;  ///< With fewer in each column, narrow blocks are quicker.
};

/// What the steps take, in cycles of one core unless a field says FMAs, which scale with the CPU.
struct StepCosts {
  // A product with a block of vectors.
  double side_entry = 4;          ///< For each entry of the block and of its image.
  double dense_entry_fmas = 2.5;  ///< For each entry of X and each vector.
  double float_staging = 0.5;     ///< For each entry that is written to a buffer and read twice.
  double double_staging = 0.9;
  double sparse_entry = 3;         ///< For each stored entry.
  double sparse_entry_fmas = 8;    ///< For each stored entry and each vector.
  double stored_entry_fmas = 1.5;  ///< For each entry of a Gram matrix and each vector.
  /// The fused kernel slows down as (row bytes / fused_row_bytes)^fused_row_power, since longer
  /// rows leave L2 before their second use.
  double fused_row_bytes = 2e4;
  double fused_row_power = 0.14;
  double fused_exposed_share = 0.8;  ///< With 4 vectors, the rest overlaps the memory reads.
  double thin_block_bytes = 2.5e5;   ///< Above this, a block and two tiles no longer share L2.
  double most_slowdown = 2;          ///< A factor, for either of those two.
  double reread_block_bytes = 4e6;   ///< Across a sparse file's lines, each such block decodes all.

  // A Gram matrix, for each entry of X.
  double gram_staging = 1;  ///< Twice this for a transposed or a sparse panel.
  double gram_fmas = 0.55;  ///< For each column.
  double quantizing = 0.6;  ///< Twice this from double.
  double gram_merging = 6;  ///< For each entry of the result.
  double sparse_gram_entry = 28;
  double sparse_gram_fmas = 2.8;         ///< For each column that is fuller than the entry's own.
  double sparse_gram_merging = 12;       ///< For each entry of the result.
  double sparse_gram_panel_rows = 4000;  ///< That takes one cycle more for each so many rows.

  // Dense factorisations of size n.
  double reduction = 0.08;         ///< Times n^3, to reach tridiagonal form.
  double eigenvalues = 60;         ///< Times n^2.
  double eigenvector_fmas = 1.6;   ///< Times n^2, for each vector.
  double serial_reduction = 8;     ///< Times n^2, which no workers share.
  double reduction_barrier = 3e3;  ///< Times n, since each step waits for all the workers.
  double qr_entry = 14;            ///< For each entry of X.
  double qr_entry_fmas = 1.4;      ///< For each entry of X and each column.
  double dense_svd = 1.2;          ///< Times n^3.

  double lanczos_step = 3e4;  ///< What a step costs whatever its size.
};

struct Profile {
  const char* name = "";
  Rates rates;
  Caches caches;
  IntegerProducts integers;
  Tiles tiles;
  Crossovers crossovers;
  StepCosts costs;
  bool through_blas = false;
};

namespace profiles {

/// For AVX2. From an AMD EPYC with Zen 3 cores.
inline constexpr Profile zen3{
    .name = "zen3",
    .caches = {.l2 = 512 * kibibyte},
    .integers = {.has_pairs = true},
    .crossovers = {.most_fused_vectors = 64, .fused_group = 8, .multiplies_calls = true}};

/// For AVX-512 with VNNI. From an AMD EPYC with Zen 5 cores.
inline constexpr Profile zen5{
    .name = "zen5",
    .rates = {.fmas_per_cycle = 14},
    .integers = {.has_pairs = true, .bytes_per_word = 4},
    .tiles = {.thin_row_group = 4},
    .crossovers = {
        .most_thin_vectors_across = 32, .most_fused_vectors = 16, .multiplies_calls = true}};

/// For AVX-512 without VNNI, where pairs only keep up with floats. From an Intel Skylake Xeon.
inline constexpr Profile skylake{.name = "skylake",
                                 .rates = {.fmas_per_cycle = 14},
                                 .integers = {.has_pairs = true, .pair_time_share = 0.47},
                                 .tiles = {.thin_row_group = 4},
                                 .crossovers = {.multiplies_calls = true}};

/// For our own kernels in 128-bit registers. From the Zen 3, held to SSE2.
inline constexpr Profile baseline{.name = "baseline", .rates = {.fmas_per_cycle = 3.5}};

/// For every other CPU. From the Zen 3 with OpenBLAS.
inline constexpr Profile generic{
    .name = "generic",
    .tiles = {.thin_row_group = 12, .short_panel_float_cols = 0, .short_panel_double_cols = 0},
    .crossovers = {.most_thin_vectors = 8, .most_thin_vectors_across = 8},
    .through_blas = true};

inline constexpr const Profile* all[] = {&zen3, &zen5, &skylake, &baseline, &generic};

}  // namespace profiles

}  // namespace topsvd
