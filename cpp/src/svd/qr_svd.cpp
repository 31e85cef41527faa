// LAPACK's SVD, of the triangular factor that one pass of QR leaves (Chan, 1982).
#include "linalg/factorizations.hpp"
#include "svd/steps.hpp"

namespace topsvd {

Solution solve_by_qr(const Job& job, const Plan& plan) {
  constexpr Index size_worth_threads = 384;
  const Matrix triangle = Operator(job, plan.arithmetic, plan.transposed).r_factor();
  const bool threaded = job.request.threads == 0 && triangle.rows >= size_worth_threads;
  Spectrum spectrum = right_singular_pairs(triangle, threaded);
  const double error = qr_error(spectrum.values[0]);
  Solution solution{.vectors = std::move(spectrum.vectors),
                    .floor = aimed_floor * DBL_EPSILON,
                    .orthonormal = true,
                    .remainder = Squares()};
  for (const double value : spectrum.values) solution.append(value, error, 2 * error * value);
  if (job.request.k > 0) solution.keep_first(job.request.k);
  return solution;
}

}  // namespace topsvd
