// The inner loops, as a table with one copy for each instruction set.
#pragma once

#include "kernels/element.hpp"
#include "machine/profile.hpp"

namespace topsvd {

/// Memory that the next call will read. A kernel fetches it while it computes.
using Upcoming = View<const std::byte>;

template <class T>
TOPSVD_INLINE Upcoming as_upcoming(View<T> view) {
  return {reinterpret_cast<const std::byte*>(view.data), view.rows, view.cols * bytes_of<T>,
          view.stride * bytes_of<T>};
}

/// x * multiplier - shift, with one pair for each column or each row. Null means no change.
template <class T>
struct Affine {
  const T* multiplier = nullptr;
  const T* shift = nullptr;
  bool per_row = false;
  /// What a missing entry becomes instead. Null leaves it NaN.
  const T* fill = nullptr;
  double missing_code = __builtin_nan("");  ///< A stored value that means missing, as NaN does.
  Upcoming upcoming;

  TOPSVD_INLINE bool selects() const { return fill != nullptr || !__builtin_isnan(missing_code); }
};

/// Running totals for each variable: weighted sums of x and x^2, and the range of x.
struct MomentSums {
  double* sums;
  double* squares;
  double* lows;
  double* highs;
  /// The weight of the entries that are NaN. If null, all weights are 1 and a NaN spoils its sums.
  double* missing = nullptr;
};

/// One row of a CSR matrix or one column of a CSC matrix.
template <class T>
struct SparseLine {
  const void* indices = nullptr;
  const T* values = nullptr;
  Index count = 0;
  const T* stored = values;  ///< The values as they are stored, from which later ones are fetched.
};

/// How many entries ahead the rows of a large table are fetched.
inline constexpr Index sparse_lookahead = 96;

template <class T>
struct SparseBatch {
  const SparseLine<T>* lines;
  Index count;
  bool wide_indices;  ///< 64 bits rather than 32.
  Index first_index;  ///< The index that row 0 of a table stands for.
  /// The lines' indices lie in one piece, which goes on for at least `sparse_lookahead` more
  /// entries.
  bool runs_on = false;
};

/// A slab holds this many columns of some sparse rows, zeros and all.
template <class T>
inline constexpr Index slab_width = 2 * cache_line / bytes_of<T>;

template <class T>
struct SlabEntry {
  std::uint32_t row_start;  ///< Where its row begins in a slab.
  T value;
};

/// Sparse columns, each padded with zeros to a multiple of `step` entries.
template <class T>
struct SlabColumns {
  static constexpr Index step = 4;

  const SlabEntry<T>* entries;
  const Index* starts;  ///< One for each column, and then the end of the last.
};

/// The thin and the fused kernels take their vectors in groups of this many.
inline constexpr int vector_group = 4;

/// Memory serves several ranges of rows at once faster than one, so the fused kernel takes one row
/// from each of this many ranges at a time.
inline constexpr int fused_height = 6;
/// The most vectors that any fused kernel takes at once.
inline constexpr int widest_fused_group = 2 * vector_group;
inline constexpr int widest_fused_block = 64;  ///< The most that it takes in all.

/// One row from each of the ranges.
template <class T>
struct FusedRows {
  View<const T> rows;        ///< Each is at least a piece long.
  Index next_row;            ///< The distance, in entries, from each row to the next of its range.
  const T* shift = nullptr;  ///< Subtracted from each column as it is read, unless null.
  const T* fill = nullptr;  ///< What a NaN in each column counts as, unless null. It needs `shift`.
  T* edited = nullptr;      ///< With `shift`, a buffer for the edited rows, in whole pieces.
};

template <class T>
struct FusedSums {
  T* images;            ///< The kernel adds (centred products rows vectors^T)^T rows to these.
  double* offset_sums;  ///< It adds the offset sums of `apply_centring` to these.
};

/// The most bytes of each panel row that the Gram kernel packs at a time.
inline constexpr Index widest_gram_block = 1536;
/// The Gram kernel's scratch has a row for each of the panel's rows. If that is more, it has one
/// for each of the panel's columns, up to this many.
inline constexpr Index tallest_gram_scratch = 384;
template <class T>
inline constexpr Index gram_scratch_width = (widest_gram_block + cache_line) / bytes_of<T>;

/// Share `part` of `parts` of a Gram matrix's lower triangle.
struct GramPart {
  int part = 0;
  int parts = 1;
};

/// A word holds a few short integers, from neighbouring rows of one column. The product of two
/// words is the dot product of those integers.
using Word = std::int32_t;

/// A panel of words, as strips of IntegerKernels::strip columns that each lie in one piece. The
/// last is padded with zeros.
struct WordStrips {
  View<Word> strips;  ///< Each row of this view holds one strip, row after row.
  Index rows;
  Index cols;
};

/// The most rows that a panel may have, if it is to be rounded to 16 bits.
inline constexpr Index tallest_quantized_panel = 256;
/// By Cauchy-Schwarz no sum of products of such columns passes 2^31, even if all entries round up.
inline constexpr double longest_quantized_column = 46'300;

/// What rounding a panel to integers has done to each of its columns.
struct QuantizedColumns {
  double* units;    ///< What one step of the integers stands for.
  double* errors;   ///< The unit, or zero if the column held only integers and was not rounded.
  double* squares;  ///< The column's sum of squares.
  MomentSums moments = {};  ///< Totals that the panel is added to, unless they are null.
};

/// Sparse kernels take tables whose rows hold 1, 4, 8 or 16 numbers.
inline constexpr Index widest_table = 16;

struct CentringTerms {
  const double* offsets;  ///< One for each column of the products, as are the gains.
  const double* gains;
  const double* offset_dots;  ///< One for each row.
};

/// Vectors and their images are interleaved in runs, and padded to multiples of 4 vectors and of
/// `piece` entries.
template <class T>
struct FusedKernels {
  Index piece;  ///< The entries of a row that the kernel takes at a time.
  void (*pack)(View<const T> vectors, T* runs);  ///< The padding of `runs` must be zero before.
  void (*product)(const FusedRows<T>& fused, Index count, const T* vectors,
                  const CentringTerms& terms, const FusedSums<T>& out);
  /// Adds the images to their totals, and leaves in `runs` what rounding has kept out of those.
  void (*flush)(T* runs, Block totals);
};

template <class T>
struct Kernels {
  /// out += b a^T
  void (*dots)(View<const T> a, View<const T> b, View<T> out, Upcoming upcoming);
  /// out += coefficients a
  void (*combine)(View<const T> a, View<const T> coefficients, View<T> out, Upcoming upcoming);
  FusedKernels<T> fused;
  /// products = (products - offset_dots offsets^T) gains^2, and offset_sums = products offsets.
  /// One of the strides is 1.
  void (*apply_centring)(Strided<T> products, CentringTerms terms, double* offset_sums);
  /// out += factor a b
  void (*gemm)(T factor, Strided<const T> a, Strided<const T> b, View<T> out, Upcoming upcoming);
  /// Adds a part of panel^T panel. The panel and `out` are Arrays.
  void (*gram)(View<const T> panel, T* scratch, Block out, GramPart part, Upcoming upcoming);
  /// Rounds columns `cols` of panel - shift up or down at random, without bias, to words of two
  /// integers whose products can be summed in 32 bits. `cols` starts at a strip. `shift` may be
  /// null.
  void (*quantize)(View<const T> panel, const double* shift, Range cols, std::uint64_t seed,
                   WordStrips words, QuantizedColumns columns);
  void (*transpose)(View<const T> from, View<T> to);
  /// Converts, then applies the map.
  void (*stage)(const RawMatrix& from, Affine<T> map, View<T> to);
  /// Moments of x - shift for each column, with a weight for each row. Either may be null.
  void (*column_moments)(View<const T> a, const double* shift, const double* weights,
                         MomentSums out, Upcoming upcoming);
  /// The same for each row, with a weight for each column.
  decltype(column_moments) row_moments;
  /// out = lines table
  void (*gather)(const SparseBatch<T>& batch, View<const T> table, View<T> out);
  /// table += lines^T coefficients
  void (*scatter)(const SparseBatch<T>& batch, View<const T> coefficients, View<T> table);
  /// sums += columns^T slab, with one row for each column. Both have `slab_width` in each row.
  void (*multiply_slab)(SlabColumns<T> columns, const T* slab, View<T> sums);
  /// rows = (rows - offsets) factors, with one of each for each column.
  void (*standardize)(View<T> rows, const T* offsets, const T* factors);
  /// Sets each of `lengths` to hypot(that length, its row's length). No square need be in range.
  void (*add_lengths)(View<const T> rows, double* lengths);
  /// out = the sum of `count` chosen rows of the table, each times its weight.
  void (*combine_rows)(View<const T> table, const Index* chosen, const double* weights, Index count,
                       double* out);
};

inline constexpr Index sturm_points = 8;
inline constexpr int bisection_halvings = 55;  // Two more than a double's digits.

/// A symmetric matrix is stored below its diagonal, with whole diagonal blocks of this size.
inline constexpr Index symmetric_block = 8;

struct SymmetricKernels {
  /// Subtracts v w^T + w v^T from A, and adds the new A times x to y: for share `part` of `parts`
  /// of A's rows. A's size is a multiple of `symmetric_block`.
  void (*update_and_multiply)(Block a, const double* v, const double* w, const double* x, double* y,
                              int part, int parts);
  /// The eigenvalues of some ranks, where 0 is the largest, for a tridiagonal matrix of norm
  /// under 1. Coupling i is the square of the entry that joins rows i - 1 and i, and at least
  /// 1e-50.
  void (*bisect)(const double* diagonal, const double* couplings, Index size, Range ranks,
                 double* values);
  /// The eigenvectors of such a matrix, not normalized, for up to `sturm_points` of its
  /// eigenvalues. `work` holds 4 * sturm_points numbers for each of its rows.
  void (*inverse_iteration)(const double* diagonal, const double* off_diagonal,
                            const double* values, Block vectors, double* work);
};

/// Bytes are multiplied as signed ones, so those that are not have 128 taken off.
struct BytePanel {
  View<const std::uint8_t> bytes;
  bool is_signed;
  /// What is added to each column's signed bytes before their moments are taken.
  const double* gaps;
};

struct IntegerKernels {
  Index strip;
  /// As Kernels::gram, with each column times its unit.
  void (*gram)(WordStrips words, const double* units, Block out, GramPart part, Upcoming upcoming);
  int (*bytes_per_word)();  ///< The two kernels below pack 2 or 4 bytes into a word.
  /// For columns `cols`, which start at a strip.
  void (*pack_bytes)(BytePanel panel, Range cols, WordStrips words, MomentSums out);
  /// As `gram`, for words that `pack_bytes` wrote.
  decltype(gram) byte_gram;
};

/// Variants' 2-bit calls. The count of rows is even, and each is padded to `call_grain` calls and
/// then four more bytes.
struct CallRows {
  View<const std::uint8_t> bytes;
  Index calls;          ///< In each row, with the padding.
  const float* values;  ///< For each row, what its four codes stand for.
};
inline constexpr Index call_grain = 32;

struct GenotypeKernels {
  /// How often each of the four codes occurs among one variant's first `count` calls.
  void (*count)(const std::uint8_t* bytes, Index count, Index* counts);
  /// out += vectors rows^T, for a group of vectors. It decodes the calls in registers. This and the
  /// next are null where the CPU has no instruction for that.
  void (*dots)(const CallRows& rows, View<const float> vectors, View<float> out);
  /// out += coefficients rows
  void (*combine)(const CallRows& rows, View<const float> coefficients, View<float> out);
};

inline constexpr int reflections_per_group = 4;

struct KernelSet {
  const char* name;
  Index fused_group;  ///< The most vectors that the fused kernel takes at once.
  Kernels<float> in_float;
  Kernels<double> in_double;
  SymmetricKernels symmetric;
  IntegerKernels integer;
  GenotypeKernels genotypes;
  /// `dots` for one pair of vectors, which may be too short to repay its planning.
  double (*dot)(const double* a, const double* b, Index size);
  /// `columns` holds up to `reflections_per_group` columns of B, transposed and padded with zeros
  /// to whole cache lines, and `r` the diagonal block above them. Leaves each reflection's v in its
  /// row, and in `lower` what `reflect` needs.
  void (*find_reflections)(Block r, Block columns, Block lower);
  /// Subtracts [I; V^T] lower (above + V below) from [above; below], where V is `vectors` and has
  /// `reflections_per_group` rows.
  void (*reflect)(ConstBlock vectors, ConstBlock lower, Block above, Block below);
  /// The same for several such groups in turn, whose `lower`s are stacked, where `columns` is the
  /// transpose of `below`. Its rows, and the vectors, are whole cache lines long.
  void (*reflect_columns)(ConstBlock vectors, ConstBlock lower, Block above, Block columns);
};

/// The best set that this CPU runs, or the one that TOPSVD_ISA names.
const KernelSet& active_kernels();

/// The row of the machine table that goes with them.
const Profile& active_profile();
/// The best set of our own, which calls no BLAS.
const KernelSet& compiled_kernels();

/// The sets that this CPU runs, best first; null past the last.
const KernelSet* supported_kernels(int rank);

template <class T>
const Kernels<T>& kernels_of(const KernelSet& set) {
  if constexpr (std::is_same_v<T, float>) {
    return set.in_float;
  } else {
    return set.in_double;
  }
}

template <class T>
const Kernels<T>& kernels() {
  return kernels_of<T>(active_kernels());
}

/// Calls body(some of the vectors), for as many at a time as the fused kernel takes.
template <class Body>
void for_each_fused_group(Index vectors, Body body) {
  const Index widest = active_kernels().fused_group;
  for (Index first = 0; first < vectors; first += widest)
    body(Range{0, vectors}.piece(first, widest));
}

}  // namespace topsvd
