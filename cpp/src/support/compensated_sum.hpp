// Kahan's summation.
#pragma once

namespace topsvd {

/// Equal terms round the same way each time, so a plain sum's error can grow with their number.
/// This one's does not.
struct CompensatedSum {
  double total = 0;
  double excess = 0;

  void add(double term) {
    const double corrected = term - excess;
    const double next = total + corrected;
    excess = (next - total) - corrected;
    total = next;
  }
};

}  // namespace topsvd
