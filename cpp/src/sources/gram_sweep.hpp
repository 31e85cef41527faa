// The sweep that sums B^T B, panel by panel.
#pragma once

#include "sources/panel_source.hpp"

namespace topsvd {

struct OrderedColumns;

struct GramJob {
  Team& team;
  const Storage& storage;
  const Standardization& standardization;
  const ImplicitTerms& terms;
  ConstBlock probes;
  Moments* moments;
  Vector weights;  ///< For the moments.
  double accumulator_budget;
  std::function<Upcoming(Range outer)> memory_of;
};

template <class T>
struct FloatRows {
  PanelLoader<T> load;
  /// The same rows as they are stored, if nothing but the shift changes them.
  View<const T> unshifted;
};

/// Returns what Entries::gram does.
template <class T>
Matrix sum_gram(const GramJob& job, const FloatRows<T>& rows);
/// The same where B is these bytes less whole shifts, and the CPU multiplies integers.
Matrix sum_gram(const GramJob& job, Strided<const std::uint8_t> bytes, bool is_signed);
/// The same from sparse entries, with the columns in their given order.
Matrix sum_gram(const GramJob& job, const OrderedColumns& columns);

}  // namespace topsvd
