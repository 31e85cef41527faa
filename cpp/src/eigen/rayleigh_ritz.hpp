// The steps that the eigensolvers share.
#pragma once

#include "eigen/problem.hpp"
#include "linalg/orthogonalize.hpp"
#include "linalg/symmetric.hpp"

namespace topsvd {

/// Fills `block` with the guesses and then random vectors, orthonormal and clear of `locked`.
void fill_start(const EigenProblem& problem, ConstBlock guesses, Block block);

/// Applies G, and takes the locked directions out of the images.
void apply_deflated(const EigenProblem& problem, ConstBlock vectors, Block images);

/// Rotates an orthonormal block V and its images to the Ritz vectors of their span: the
/// eigenvectors of V G V^T. The result has no vectors of its own.
RitzPairs rayleigh_ritz(Team& team, Block vectors, Block images, Matrix* rotation = nullptr);

/// The eigenpairs of a projection of G, whose row i holds image i's coordinates. Each entry off the
/// diagonal is there twice, and is taken from the smaller image, which has less rounding error.
Spectrum projected_eigenpairs(Team& team, ConstBlock projected, const Vector& squared_norms,
                              Index count);

/// RitzPairs::product_norms for combinations of products whose squared norms are given.
Vector combined_norms(ConstBlock coefficients, const Vector& squared_norms);

/// The ratio of a `cluster`'s residuals to those that would show that its pairs are not blends of
/// more values. A residual within `band` times its rounding error can fall no further, and passes.
double settling_ratio(const StoppingRule& rule, const RitzPairs& pairs, Range cluster,
                      double tolerance, double band);

/// Notices when residuals that are measured afresh each step have sunk into rounding error.
class StallWatch {
 public:
  explicit StallWatch(int patience) : patience_(patience) {}
  bool stalled(const EigenProblem& problem, const RitzPairs& pairs, const Vector& tolerances);

 private:
  int patience_;
  int idle_ = 0;
  double best_ = 0;
};

}  // namespace topsvd
