#include "linalg/sign_rule.hpp"

#include <cfloat>

#include "linalg/rows.hpp"

namespace topsvd {

template <class T>
T apply_sign_rule(std::span<T> vector, bool in_float) {
  const auto shown = [&](double size) { return in_float ? static_cast<float>(size) : size; };
  T* peak = nullptr;
  double largest = 0;
  for (T& entry : vector) {
    if (const double size = std::abs(entry); size > largest && shown(size) > shown(largest)) {
      peak = &entry;
      largest = size;
    }
  }
  if (peak == nullptr || *peak == largest) return 1;
  const T phase = *peak / largest;
  const T inverse = 1.0 / phase;
  for (T& entry : vector) entry *= inverse;
  if constexpr (!std::is_same_v<T, double>) {
    // Turning and rounding move each magnitude by an epsilon or two, and must not hand on the lead.
    const double margin = 1 + 3 * (in_float ? FLT_EPSILON : DBL_EPSILON);
    *peak = 0;
    const auto size = [](T entry) { return std::norm(entry); };
    *peak = std::max(largest, margin * std::abs(std::ranges::max(vector, {}, size)));
  }
  return phase;
}

template double apply_sign_rule(std::span<double>, bool);
template std::complex<double> apply_sign_rule(std::span<std::complex<double>>, bool);

void fix_sign(Block right, Block left, Index i, bool in_float) {
  const double sign = apply_sign_rule(std::span(right.row(i), right.cols), in_float);
  if (sign < 0 && left.rows > 0) scale_row(left, i, -1);
}

void fix_signs(Team& team, Block right, Block left, bool in_float) {
  const Index k = right.rows;
  const int workers =
      static_cast<int>(least(k, team.workers_for(real(k * (2 * right.cols + left.cols)))));
  team.run(workers, [&](int worker) {
    for (Index i = worker; i < k; i += workers) fix_sign(right, left, i, in_float);
  });
}

}  // namespace topsvd
