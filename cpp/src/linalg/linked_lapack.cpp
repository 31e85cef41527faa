// The LAPACK table of a C++ build.
#include <cstddef>

#include "linalg/lapack.hpp"

using Char = topsvd::Lapack::Char;
using Int = topsvd::Lapack::Int;
using Real = topsvd::Lapack::Real;
using Length = std::size_t;  // Fortran takes each string's length as a hidden last argument.

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void dsteqr_(Char, Int, Real, Real, Real, Int, Real, Int, Length);
void dlaed4_(Int, Int, Real, Real, Real, Real, Real, Int);
void dgesdd_(Char, Int, Int, Real, Int, Real, Real, Int, Real, Int, Real, Int, Int, Int, Length);
void dgesvd_(Char, Char, Int, Int, Real, Int, Real, Real, Int, Real, Int, Real, Int, Int, Length,
             Length);
}
// NOLINTEND(readability-identifier-naming)

const topsvd::Lapack& topsvd::lapack() {
  static const Lapack table{
      .dsteqr = [](auto... arguments) { dsteqr_(arguments..., 1); },
      .dlaed4 = dlaed4_,
      .dgesdd = [](auto... arguments) { dgesdd_(arguments..., 1); },
      .dgesvd = [](auto... arguments) { dgesvd_(arguments..., 1, 1); },
  };
  return table;
}
