// The sign rule: in each right singular vector, the first entry of largest magnitude is real and
// positive. Magnitudes are compared as the user will see them, which is after any rounding to
// float.
#pragma once

#include <complex>
#include <span>

#include "support/matrix.hpp"
#include "support/team.hpp"

namespace topsvd {

/// Divides a real or a complex vector by the phase of that entry, and returns the phase.
template <class T>
T apply_sign_rule(std::span<T> vector, bool in_float);

/// For row i of `right`. The same row of `left` follows, if there is one.
void fix_sign(Block right, Block left, Index i, bool in_float);
/// The same for every row.
void fix_signs(Team& team, Block right, Block left, bool in_float);

}  // namespace topsvd
