// A stored matrix X, and the sweeps over it that every kind of storage provides.
#pragma once

#include <optional>

#include "kernels/kernels.hpp"
#include "support/matrix.hpp"
#include "support/team.hpp"

namespace topsvd {

/// How a sweep turns X into A = diag(root_weights) (X prescale - shift - offset) factor.
/// All but root_weights have an entry for each column, and any may be empty.
struct Frame {
  // Applied to each stored entry before it is multiplied: exact, but it needs a staging buffer.
  Vector prescale;  ///< Powers of two that keep squares in range.
  Vector shift;
  // Applied to the thin blocks on either side of a product, at no cost.
  Vector offset;
  Vector factor;
  Vector root_weights;
  bool single = false;  ///< Multiply in float. Then `shift` holds floats and `prescale` is empty.
};

/// Weighted column sums of X prescale - shift.
struct Moments {
  explicit Moments(Index cols) : sums(cols), squares(cols), peaks(cols) {}

  MomentSums from(Index col) { return {&sums[col], &squares[col], &peaks[col]}; }
  void merge(const Moments& other);

  Vector sums;
  Vector squares;
  Vector peaks;  ///< Largest magnitudes.
  /// Sparse only: rows of positive weight with no entry. Products cannot shift those, and these
  /// sums can only if there are no weights.
  Vector gaps;
};

struct Position {
  Index row;
  Index col;
};

/// What a solver and the cost model may know about storage.
struct Traits {
  Index rows = 0;
  Index cols = 0;
  /// Sweeps see B = A, or with this B = A^T. They run down B's rows, the outer side, and solvers
  /// keep only vectors as long as one row, the inner side.
  bool transposed = false;
  Element element = Element::float64;
  double entries = 0;  ///< Stored numbers.
  double bytes = 0;    ///< Their size, with any indices.
  bool sparse = false;
  /// Dense, and stored so that B's rows cross many lines. A product then fetches each entry twice.
  bool in_strips = false;
  bool streamed = false;     ///< On disk or on a cluster: a read costs more than its arithmetic.
  bool matrix_free = false;  ///< Only products are known; Moments has no squares.
  int reads_per_product = 1;

  Index outer() const { return transposed ? cols : rows; }
  Index inner() const { return transposed ? rows : cols; }
  bool single() const { return element == Element::float32 || element == Element::float16; }
  bool eight_bit() const { return bytes_per(element) == 1; }
};

/// Where B V^T goes: entry (i, j) is row i of B times vector j.
struct Output {
  Strided<double> doubles;
  Strided<float> floats;  ///< Used if `doubles` is null.

  template <class T>
  void write(Index first_row, Index first_vector, Strided<T> values) const {
    const auto write_to = [&](auto to) {
      to.data = &to(first_row, first_vector);
      copy(values, to);
    };
    doubles.data != nullptr ? write_to(doubles) : write_to(floats);
  }
};

/// Each method is one sweep, and each result is a sum over blocks of B's rows or a stack of them.
/// That is what lets a file or a cluster answer block by block.
class Source {
 public:
  explicit Source(const Traits& traits) : traits_(traits) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  const Traits& traits() const { return traits_; }

  /// The same matrix, swept along its other side.
  virtual std::unique_ptr<Source> flipped(Team& team) = 0;

  /// A guess at the column means from a few rows, exact for a constant column. May be empty.
  virtual Vector typical_row() = 0;
  /// Evenly spaced rows and columns of X. Empty if they are not quick to get.
  virtual Matrix sample(Index /*rows*/, Index /*cols*/) { return {}; }
  /// The first entry, row by row, that is NaN or infinite.
  virtual std::optional<Position> first_non_finite() = 0;

  /// The largest error seen so far in a product with a unit vector, where the sums are not ours.
  virtual double observed_error() const { return 0; }

  virtual Moments moments(Team& team, const Frame& frame) = 0;
  /// images = vectors B^T B
  virtual void normal(Team& team, const Frame& frame, ConstBlock vectors, Block images) = 0;
  virtual void forward(Team& team, const Frame& frame, ConstBlock vectors, const Output& out) = 0;
  /// B^T B. If B = A is dense, the same sweep can fill `moments`.
  virtual Matrix gram(Team& team, const Frame& frame, Moments* moments) = 0;
  /// An upper triangular R with R^T R = B^T B.
  virtual Matrix triangle(Team& team, const Frame& frame) = 0;
  /// ||B - B V^T V||_F^2, for orthonormal vectors V.
  virtual double tail(Team& team, const Frame& frame, ConstBlock vectors) = 0;

 protected:
  Traits traits_;
};

inline void Moments::merge(const Moments& other) {
  for (Index c = 0; c < length(sums); ++c) {
    sums[c] += other.sums[c];
    squares[c] += other.squares[c];
    peaks[c] = std::max(peaks[c], other.peaks[c]);
  }
}

/// An entry of one of a Frame's vectors.
inline double entry_or(const Vector& values, Index i, double absent) {
  return values.empty() ? absent : values[i];
}

/// A pointer into a vector that may be empty.
template <class T>
const T* from_index(const std::vector<T>& values, Index first) {
  return values.empty() ? nullptr : values.data() + first;
}

}  // namespace topsvd
