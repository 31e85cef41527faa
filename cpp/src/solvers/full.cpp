// LAPACK's SVD, of the triangular factor that one pass of QR leaves.
#include <cfloat>

#include "solvers/solve.hpp"

namespace topsvd {

Solution solve_fully(const Problem& problem) {
  constexpr Index size_worth_threads = 512;
  const Matrix triangle = problem.matrix.triangle();
  const bool threaded = problem.options.method == Method::full && problem.options.threads == 0 &&
                        triangle.rows >= size_worth_threads;
  Spectrum spectrum = right_singular_pairs(triangle, threaded);
  const double error = aimed_floor / 2 * DBL_EPSILON * spectrum.values[0];
  Solution solution{.values = std::move(spectrum.values),
                    .bounds = Vector(triangle.rows, error),
                    .vectors = std::move(spectrum.vectors),
                    .floor = aimed_floor * DBL_EPSILON};
  for (const double value : solution.values) solution.noise.push_back(2 * error * value);
  return solution;
}

}  // namespace topsvd
