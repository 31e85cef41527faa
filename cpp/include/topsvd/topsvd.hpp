// The leading singular triplets of a large matrix, checked against a stated accuracy.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace topsvd {

using Index = std::int64_t;

/// Entry (i, j) is data[i * row_stride + j * col_stride]. The default strides are row-major.
template <class T>
struct DenseView {
  const T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index row_stride = cols;
  Index col_stride = 1;
};

/// Compressed sparse rows. Indices may be unsorted or repeated; they are checked before use.
template <class T, class I>
struct CsrView {
  Index rows = 0;
  Index cols = 0;
  std::span<const I> row_starts;
  std::span<const I> columns;
  std::span<const T> values;
};

/// Compressed sparse columns, under the same rules.
template <class T, class I>
struct CscView {
  Index rows = 0;
  Index cols = 0;
  std::span<const I> column_starts;
  std::span<const I> row_indices;
  std::span<const T> values;
};

/// A matrix known only by its products. Each takes some vectors, one after another, and writes
/// their images in the same way. Both are called on the caller's thread.
struct OperatorView {
  using Product = std::function<void(std::span<const double> vectors, std::span<double> images)>;

  Index rows = 0;
  Index cols = 0;
  Product multiply;
  Product multiply_transposed;  ///< `eigh` does without it.
};

enum class Method : std::uint8_t { automatic, power, randomized, krylov, gram, full };

/// What a missing entry counts as. NaN is always missing, and an infinity never is.
enum class Missing : std::uint8_t {
  refuse,
  mean,  ///< Its column's centre, or without centring the mean of the observed entries.
};

/// Why a solve stopped.
enum class Reason : std::uint8_t {
  converged,
  pass_limit,        ///< `max_passes`, or the default cap, ran out.
  power_step_limit,  ///< `power_steps` ran out.
  rounding,          ///< The arithmetic, or an operator's own, cannot reach `tol`.
};

/// The state of a solve after one read of the matrix.
struct Progress {
  Index passes = 0;
  Index bytes_read = 0;
  double residual = 0;  ///< Largest residual relative to its value; infinite until one is known.
};

struct Options {
  Index k = 0;        ///< How many triplets. Give this or `energy`.
  double energy = 0;  ///< Keep the fewest triplets that hold this share of the sum of squares.
  Method method = Method::automatic;
  bool center = false;               ///< Subtract column means.
  bool scale = false;                ///< Divide by column standard deviations.
  std::optional<double> tol;         ///< Default: 1e-6 for double, 1e-4 for float.
  std::optional<Index> max_passes;   ///< Cap on reads of the matrix.
  std::optional<Index> power_steps;  ///< Cap on the power steps of `randomized`.
  std::optional<Index> oversamples;  ///< Vectors that `randomized` carries beyond k.
  std::span<const double> start;     ///< Row-major guesses at rows of `vt`.
  std::span<const double> weights;   ///< One frequency weight for each row.
  bool compute_u = true;
  std::uint64_t seed = 0;
  int threads = 0;                                ///< 0: as many as the process is allowed.
  std::function<void(const Progress&)> progress;  ///< Called once a pass.
  std::function<void()> poll;             ///< Called about ten times a second; throw to cancel.
  std::span<const double> center_values;  ///< Subtract these, one for each column, not the means.
  std::span<const double> scale_values;   ///< Divide by these. An infinity drops its column.
  bool binomial_scale = false;  ///< Divide by sqrt(m (1 - m / 2)), for a mean dosage m in [0, 2].
  Missing missing = Missing::refuse;
  std::optional<double> missing_value;  ///< A further value that means missing.
};

struct Result {
  std::vector<double> u;  ///< rows x k, row-major; empty without `compute_u`.
  std::vector<double> s;
  std::vector<double> vt;         ///< k x cols, row-major.
  std::vector<double> residuals;  ///< A true singular value lies within residuals[i] of s[i].
  std::vector<double> mean;       ///< What was subtracted; empty if nothing was.
  std::vector<double> scale;      ///< The divisors; empty if there were none.
  double frobenius_error = 0;
  bool converged = false;  ///< Every residual <= tol * s[i] + 100 * epsilon * s[0].
  Index passes = 0;
  Method method = Method::automatic;  ///< The one that gave the answer.
  Reason reason = Reason::converged;
};

/// Which end of the spectrum `eigh` finds.
enum class Which : std::uint8_t { largest, smallest, magnitude };

/// The fields after `which` are as in Options.
struct EighOptions {
  Index k = 0;
  Which which = Which::largest;
  std::optional<double> tol;
  std::optional<Index> max_passes;
  std::span<const double> start;  ///< Row-major guesses at rows of `vectors`.
  std::uint64_t seed = 0;
  int threads = 0;
  std::function<void(const Progress&)> progress;
  std::function<void()> poll;
};

struct EighResult {
  std::vector<double> values;     ///< The most wanted first.
  std::vector<double> vectors;    ///< k x size, row-major: one eigenvector in each row.
  std::vector<double> residuals;  ///< ||A v - value v||
  bool converged = false;         ///< Every residual <= tol * |value| + 100 * epsilon * ||A||.
  Index passes = 0;
  Reason reason = Reason::converged;
};

/// T is float or double, and I is std::int32_t or std::int64_t. Bad input throws
/// std::invalid_argument, and a workspace that cannot fit throws std::bad_alloc.
template <class T>
Result svd(const DenseView<T>& matrix, const Options& options);
template <class T, class I>
Result svd(const CsrView<T, I>& matrix, const Options& options);
template <class T, class I>
Result svd(const CscView<T, I>& matrix, const Options& options);
Result svd(const OperatorView& matrix, const Options& options);

/// Eigenpairs of a symmetric matrix, definite or not. One that is not symmetric is refused.
template <class T>
EighResult eigh(const DenseView<T>& matrix, const EighOptions& options);
template <class T, class I>
EighResult eigh(const CsrView<T, I>& matrix, const EighOptions& options);
template <class T, class I>
EighResult eigh(const CscView<T, I>& matrix, const EighOptions& options);
EighResult eigh(const OperatorView& matrix, const EighOptions& options);

}  // namespace topsvd
