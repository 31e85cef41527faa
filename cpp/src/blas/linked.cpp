// The BLAS and LAPACK tables of a C++ build.
#include <cstddef>

#include "blas/routines.hpp"

using Char = topsvd::Lapack::Char;
using Int = topsvd::Lapack::Int;
using Real = topsvd::Lapack::Real;
using Length = std::size_t;  // Fortran takes each string's length as a hidden last argument.

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void sgemm_(Char, Char, Int, Int, Int, float*, float*, Int, float*, Int, float*, float*, Int,
            Length, Length);
void dgemm_(Char, Char, Int, Int, Int, Real, Real, Int, Real, Int, Real, Real, Int, Length, Length);
void ssyrk_(Char, Char, Int, Int, float*, float*, Int, float*, float*, Int, Length, Length);
void dsyrk_(Char, Char, Int, Int, Real, Real, Int, Real, Real, Int, Length, Length);
void dsteqr_(Char, Int, Real, Real, Real, Int, Real, Int, Length);
void dlaed4_(Int, Int, Real, Real, Real, Real, Real, Int);
void dgesdd_(Char, Int, Int, Real, Int, Real, Real, Int, Real, Int, Real, Int, Int, Int, Length);
void dgesvd_(Char, Char, Int, Int, Real, Int, Real, Real, Int, Real, Int, Real, Int, Int, Length,
             Length);
}
// NOLINTEND(readability-identifier-naming)

const topsvd::Blas<float>& topsvd::float_blas() {
  static const Blas<float> table{[](auto... arguments) { sgemm_(arguments..., 1, 1); },
                                 [](auto... arguments) { ssyrk_(arguments..., 1, 1); }};
  return table;
}

const topsvd::Blas<double>& topsvd::double_blas() {
  static const Blas<double> table{[](auto... arguments) { dgemm_(arguments..., 1, 1); },
                                  [](auto... arguments) { dsyrk_(arguments..., 1, 1); }};
  return table;
}

const topsvd::Lapack& topsvd::lapack() {
  static const Lapack table{
      .dsteqr = [](auto... arguments) { dsteqr_(arguments..., 1); },
      .dlaed4 = dlaed4_,
      .dgesdd = [](auto... arguments) { dgesdd_(arguments..., 1); },
      .dgesvd = [](auto... arguments) { dgesvd_(arguments..., 1, 1); },
  };
  return table;
}
