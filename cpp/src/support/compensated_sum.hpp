// Kahan's summation.
#pragma once

#include "support/view.hpp"

namespace topsvd {

/// Equal terms round the same way each time, so a plain sum's error can grow with their number.
/// This one's does not.
template <class Number = double>
struct CompensatedSum {
  Number total = {};
  Number excess = {};

  TOPSVD_INLINE void add(Number term) {
    const Number corrected = term - excess;
    const Number next = total + corrected;
    excess = (next - total) - corrected;
    total = next;
  }
};

}  // namespace topsvd
