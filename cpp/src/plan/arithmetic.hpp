// How products with X are computed.
#pragma once

#include <optional>

#include "sources/standardization.hpp"
#include "sources/storage.hpp"

namespace topsvd {

struct Arithmetic {
  Precision precision = Precision::float64;
  /// Subtract the centre from each entry before multiplying. Reading X in place is quicker, but a
  /// large mean then swamps the products' digits.
  bool centres_first = true;

  bool operator==(const Arithmetic&) const = default;
};

/// How a Gram matrix is summed.
struct GramArithmetic {
  Precision precision = Precision::float64;  ///< The precision in which the entries are centred.
  GramPanel panel = GramPanel::floats;
  /// A wide X is summed as it is stored, and the sums are centred afterwards.
  bool as_stored = false;

  bool quantizes() const { return is_in_integers(panel); }
};

/// Whether X's entries must be converted before they are multiplied.
inline bool is_converted(const Storage& storage, Precision precision) {
  return storage.element != (precision == Precision::float32 ? Element::float32 : Element::float64);
}

/// The best that X allows.
inline constexpr Arithmetic exact_arithmetic{Precision::float64, true};

/// The next better arithmetic, if there is one: centring first where the mean's rounding is what
/// limits, and otherwise double.
inline std::optional<Arithmetic> improved(Arithmetic now, const Storage& storage,
                                          bool mean_dominates) {
  if (storage.matrix_free) return std::nullopt;
  if (mean_dominates && !now.centres_first) return Arithmetic{now.precision, true};
  if (now.precision == Precision::float32) return exact_arithmetic;
  return std::nullopt;
}

}  // namespace topsvd
