// The BLAS and LAPACK routines in use. Python fills the tables from SciPy, and a C++ build from its
// link line.
#pragma once

#include <climits>
#include <stdexcept>
#include <string>

#include "support/view.hpp"

namespace topsvd {

struct Lapack {
  using Char = const char*;
  using Int = int*;
  using Real = double*;

  void (*dsteqr)(Char, Int, Real, Real, Real, Int, Real, Int);
  void (*dlaed4)(Int, Int, Real, Real, Real, Real, Real, Int);
  void (*dgesdd)(Char, Int, Int, Real, Int, Real, Real, Int, Real, Int, Real, Int, Int, Int);
  void (*dgesvd)(Char, Char, Int, Int, Real, Int, Real, Real, Int, Real, Int, Real, Int, Int);
};

template <class T>
struct Blas {
  using Char = const char*;
  using Int = int*;

  void (*gemm)(Char, Char, Int, Int, Int, T*, T*, Int, T*, Int, T*, T*, Int);
  void (*syrk)(Char, Char, Int, Int, T*, T*, Int, T*, T*, Int);
};

// These are defined by whichever of the two is linked in.
const Blas<float>& float_blas();
const Blas<double>& double_blas();
const Lapack& lapack();

inline int lapack_int(Index count) {
  if (count > INT_MAX) {
    throw std::invalid_argument(
        "this dense factorisation is too large for LAPACK's 32-bit sizes; ask for fewer "
        "components with method='krylov'");
  }
  return static_cast<int>(count);
}

inline void require_success(int info, const char* routine) {
  if (info != 0) {
    throw std::runtime_error(std::string("LAPACK's ") + routine + " failed with code " +
                             std::to_string(info) + "; try another method");
  }
}

}  // namespace topsvd
