// A stored matrix X, and the sweeps over it. Each method is one sweep, and each result is a sum
// over blocks of B's rows or a stack of them. That lets a file or a cluster answer block by block.
#pragma once

#include <compare>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "sources/moments.hpp"
#include "sources/storage.hpp"
#include "support/team.hpp"

namespace topsvd {

struct Position {
  Index row;
  Index col;

  auto operator<=>(const Position&) const = default;
};

/// Where B V^T goes: entry (i, j) is row i of B times vector j.
struct Output {
  Strided<double> doubles;
  Strided<float> floats;  ///< Used if `doubles` is null.

  template <class T>
  void write(Index first_row, Index first_vector, Strided<T> values) const {
    const Range rows{first_row, first_row + values.rows};
    const Range vectors{first_vector, first_vector + values.cols};
    doubles.data != nullptr ? copy(values, doubles.part(rows, vectors))
                            : copy(values, floats.part(rows, vectors));
  }
};

/// The sweeps that need to see X's entries.
class Entries {
 public:
  /// A guess at the column means from a few rows, exact for a constant column. May be empty.
  virtual Vector provisional_mean(Team& /*team*/,
                                  const Standardization& /*standardization*/) const {
    return {};
  }
  /// At most this many of X's rows and columns, with NaN for what is missing. May be empty.
  virtual Matrix sample(Team& /*team*/, Index /*rows*/, Index /*cols*/,
                        double /*missing_code*/) const {
    return {};
  }
  /// The share of the columns that hold more entries than the column of a typical entry, from a few
  /// rows.
  virtual double fuller_share() const { return 0.5; }
  /// The first entry, row by row, that `is_refused`.
  virtual std::optional<Position> first_refused(const Standardization& standardization) const = 0;

  virtual Moments moments(Team& team, const Standardization& standardization) const = 0;
  /// Returns B^T B, with further rows below it. Those hold the probes times B^T B, summed apart
  /// from it, or for a panel in integers the QuantizationSums. If B = A is dense, the same sweep
  /// can fill `moments`.
  virtual Matrix gram(Team& team, const Standardization& standardization, ConstBlock probes,
                      Moments* moments) const = 0;
  /// An upper triangular R with R^T R = B^T B.
  virtual Matrix r_factor(Team& team, const Standardization& standardization) const = 0;
  /// ||B - B V^T V||_F^2, for orthonormal vectors V.
  virtual double discarded_squares(Team& team, const Standardization& standardization,
                                   ConstBlock vectors) const = 0;

 protected:
  ~Entries() = default;
};

/// The sweeps that every kind of storage provides.
class Source {
 public:
  explicit Source(const Storage& storage) : storage_(storage) {}
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  const Storage& storage() const { return storage_; }
  /// Null if only products are known.
  virtual const Entries* entries() const { return nullptr; }
  /// The same matrix, with B = A^T or B = A. It reads nothing.
  virtual std::unique_ptr<Source> oriented(bool transposed) const = 0;

  /// out = B vectors^T
  virtual void apply(Team& team, const Standardization& standardization, ConstBlock vectors,
                     const Output& out) const = 0;
  /// images = vectors B^T B. Where the sums are not ours, returns the error that it observed in a
  /// product with a unit vector; otherwise zero.
  virtual double apply_normal(Team& team, const Standardization& standardization,
                              ConstBlock vectors, Block images) const = 0;
  /// All of B, which must be small enough to hold.
  virtual Matrix dense(Team& team, const Standardization& standardization) const {
    Matrix entries(storage_.outer(), storage_.inner());
    apply(team, standardization, identity(storage_.inner()), {strided<double>(entries)});
    return entries;
  }

 protected:
  Source(const Source&) = default;

  /// `oriented`, for a source that can be copied.
  template <class Own>
  static std::unique_ptr<Source> copy_oriented(const Own& own, bool transposed) {
    std::unique_ptr<Source> twin = std::make_unique<Own>(own);
    twin->storage_.transposed = transposed;
    return twin;
  }

  Storage storage_;
};

/// It holds for magnitudes under 2^51, and is quicker than std::round where that is a function
/// call.
inline bool is_whole(double entry) { return entry + 0x1.8p52 - 0x1.8p52 == entry; }

/// An infinity is always refused, and a NaN is unless entries may be missing.
inline bool is_refused(double entry, const Standardization& standardization) {
  return std::isinf(entry) || (std::isnan(entry) && !standardization.allows_missing);
}

/// Its position lets a front end add the column's name.
struct RefusedEntry : std::invalid_argument {
  RefusedEntry(Position at, const Standardization& standardization)
      : std::invalid_argument(
            std::string("X has ") +
            (standardization.allows_missing ? "" : "a NaN, a missing value or ") +
            "an infinity at row " + std::to_string(at.row) + ", column " + std::to_string(at.col) +
            (standardization.allows_missing
                 ? "; an infinity never means missing, so remove it"
                 : "; remove it, or let PCA or svd fill what is missing with missing='mean'")),
        position(at) {}

  Position position;
};

}  // namespace topsvd
