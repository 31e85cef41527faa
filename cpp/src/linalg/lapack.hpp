// The LAPACK routines in use. Python fills the table from SciPy, a C++ build from its link line.
#pragma once

namespace topsvd {

struct Lapack {
  using Char = const char*;
  using Int = int*;
  using Real = double*;

  void (*dsyevd)(Char, Char, Int, Real, Int, Real, Real, Int, Int, Int, Int);
  void (*dsytrd)(Char, Int, Real, Int, Real, Real, Real, Real, Int, Int);
  void (*dstein)(Int, Real, Real, Int, Real, Int, Int, Real, Int, Real, Int, Int, Int);
  void (*dormtr)(Char, Char, Char, Int, Int, Real, Int, Real, Real, Int, Real, Int, Int);
  void (*dgesdd)(Char, Int, Int, Real, Int, Real, Real, Int, Real, Int, Real, Int, Int, Int);
  void (*dgesvd)(Char, Char, Int, Int, Real, Int, Real, Real, Int, Real, Int, Real, Int, Int);
  void (*dtpqrt)(Int, Int, Int, Int, Real, Int, Real, Int, Real, Int, Real, Int);
};

/// Defined by whichever of the two is linked in.
const Lapack& lapack();

}  // namespace topsvd
