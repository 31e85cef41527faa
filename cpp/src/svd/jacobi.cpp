#include "svd/jacobi.hpp"

#include <numeric>

#include "accuracy/rounding_model.hpp"
#include "linalg/sign_rule.hpp"

namespace topsvd {

JacobiSvd::JacobiSvd(Index rows, Index cols, const Request& request)
    : request_(request),
      transposed_(rows < cols),
      length_(std::max(rows, cols)),
      entries_(rows, cols),
      work_(least(rows, cols), rows + cols),
      values_(work_.rows),
      order_(work_.rows),
      result_{.left = Matrix(request.k, rows),
              .right = Matrix(request.k, cols),
              .values = Vector(request.k),
              .residuals = Vector(request.k),
              .centre = Vector(cols),
              .scale = Vector(cols, 1),
              .passes = 1,
              .method = Method::full} {}

bool JacobiSvd::load(const RawMatrix& matrix) {
  kernels<double>().stage(matrix, {}, entries_);
  for (Index c = 0; request_.center && c < entries_.cols; ++c) {
    // The mean is measured from one of the entries, so that a large mean costs no digits.
    const double origin = entries_(0, c);
    double sum = 0;
    for (Index i = 0; i < entries_.rows; ++i) sum += entries_(i, c) -= origin;
    const double mean = sum / real(entries_.rows);
    for (Index i = 0; i < entries_.rows; ++i) entries_(i, c) -= mean;
    result_.centre[c] = origin + mean;
  }
  double squares = 0;
  for (Index j = 0; j < work_.rows; ++j) {
    for (Index i = 0; i < length_; ++i) {
      work_(j, i) = transposed_ ? entries_(j, i) : entries_(i, j);
      squares += work_(j, i) * work_(j, i);
    }
    for (Index i = 0; i < work_.rows; ++i) work_(j, length_ + i) = i == j ? 1 : 0;
  }
  return squares > 1e-60 && squares < 1e60;
}

bool JacobiSvd::rotate_until_orthogonal() const {
  constexpr int most_sweeps = 15;
  // The bound on the squared cosine between two vectors that count as orthogonal.
  const double bearable = real(length_) * DBL_EPSILON * DBL_EPSILON;
  for (int sweep = 0; sweep < most_sweeps; ++sweep) {
    bool turned = false;
    for (Index j = 1; j < work_.rows; ++j) {
      for (Index i = 0; i < j; ++i) {
        double* const x = work_.row(i);
        double* const y = work_.row(j);
        double xx = 0;
        double yy = 0;
        double xy = 0;
        for (Index c = 0; c < length_; ++c) {
          xx += x[c] * x[c];
          yy += y[c] * y[c];
          xy += x[c] * y[c];
        }
        if (xy * xy <= bearable * xx * yy) continue;
        turned = true;
        const double gap = yy - xx;
        const double tangent =
            2 * xy / (gap + std::copysign(std::sqrt(gap * gap + 4 * xy * xy), gap));
        const double cosine = 1 / std::sqrt(1 + tangent * tangent);
        for (Index c = 0; c < work_.cols; ++c) {
          const double before = x[c];
          x[c] = cosine * (before - tangent * y[c]);
          y[c] = cosine * (y[c] + tangent * before);
        }
      }
    }
    if (!turned) return true;
  }
  return false;
}

const Decomposition* JacobiSvd::solve(const RawMatrix& matrix) {
  if (!load(matrix) || !rotate_until_orthogonal()) return nullptr;
  for (Index j = 0; j < work_.rows; ++j) {
    values_[j] =
        std::sqrt(std::transform_reduce(work_.row(j), work_.row(j) + length_, work_.row(j), 0.0));
  }
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::sort(order_, std::greater{}, [&](Index j) { return values_[j]; });
  const double first = values_[order_[0]];
  // Below this, the test of orthogonality may have underflowed.
  if (!(values_[order_[request_.k - 1]] > 1e-30 * first)) return nullptr;
  const Block images = transposed_ ? result_.right : result_.left;
  const Block vectors = transposed_ ? result_.left : result_.right;
  double discarded = 0;
  for (Index i = 0; i < work_.rows; ++i) {
    const double value = values_[order_[i]];
    if (i >= request_.k) {
      discarded += value * value;
      continue;
    }
    const double* own = work_.row(order_[i]);
    for (Index c = 0; c < length_; ++c) images(i, c) = own[c] / value;
    std::copy_n(own + length_, work_.rows, vectors.row(i));
    result_.values[i] = value;
    result_.residuals[i] = qr_error(first);
  }
  result_.frobenius_error = std::sqrt(discarded);
  for (Index i = 0; i < request_.k; ++i) {
    fix_sign(result_.right, result_.left, i, info(matrix.element).float_results);
  }
  return &result_;
}

}  // namespace topsvd
