// Scores of a handful of rows. A sweep would spend longer preparing the components than using them.
#pragma once

#include <cmath>

#include "kernels/kernels.hpp"
#include "support/matrix.hpp"

namespace topsvd {

/// scores = ((x - mean) / scale) components^T * gains. Any of the three vectors may be null.
template <class T>
struct Projection {
  View<const T> components;
  const double* mean;
  const double* scale;
  const double* gains;
};

/// False if a score is not finite.
template <class T>
bool project_few_rows(const RawMatrix& rows, const Projection<T>& model, View<T> scores) {
  const Matrix centred(rows.rows, rows.cols);
  kernels<double>().stage(rows, {.shift = model.mean}, centred);
  for (Index i = 0; model.scale != nullptr && i < rows.rows; ++i) {
    for (Index c = 0; c < rows.cols; ++c) centred(i, c) /= model.scale[c];
  }
  fill_zero(scores);
  if constexpr (std::is_same_v<T, double>) {
    kernels<T>().dots(model.components, centred, scores, {});
  } else {
    kernels<T>().dots(model.components, Array<T>::copy_of(centred), scores, {});
  }
  bool finite = true;
  for (Index i = 0; i < scores.rows; ++i) {
    for (Index j = 0; j < scores.cols; ++j) {
      if (model.gains != nullptr) scores(i, j) = static_cast<T>(scores(i, j) * model.gains[j]);
      finite &= std::isfinite(scores(i, j));
    }
  }
  return finite;
}

}  // namespace topsvd
