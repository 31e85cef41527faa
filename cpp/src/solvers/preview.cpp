#include "solvers/preview.hpp"

#include <cmath>

#include "linalg/blocks.hpp"
#include "linalg/factorizations.hpp"

namespace topsvd {
namespace {

// Fitted to spectra from flat to i^-3, for k from 3 to 200.
constexpr double fewest_steps = 0.4;
constexpr double most_steps = 3;
constexpr double steps_per_flatness = 0.54;

constexpr Index most_columns = 2048;

void standardize(Block sample, const Options& options) {
  for (Index c = 0; c < sample.cols; ++c) {
    double mean = 0;
    double squares = 0;
    for (Index i = 0; i < sample.rows; ++i) mean += sample(i, c) / static_cast<double>(sample.rows);
    for (Index i = 0; i < sample.rows; ++i)
      squares += (sample(i, c) - mean) * (sample(i, c) - mean);
    const double gain = options.scale && squares > 0 ? 1 / std::sqrt(squares) : 1;
    const double shift = options.center ? mean : 0;
    for (Index i = 0; i < sample.rows; ++i) sample(i, c) = (sample(i, c) - shift) * gain;
  }
}

bool worth_a_look(const Traits& traits, Index k, Index products, Index rows, Index cols) {
  if (k == 0 || 2 * rows > least(traits.rows, cols)) return false;

  const double look =
      static_cast<double>(rows * cols) * (10 + static_cast<double>(rows) * cycles_per_fma) +
      eigen_cycles(rows, 1);
  return 25 * look < std::min(gram_cycles(traits, k), krylov_cycles(traits, k)) &&
         choose_method(traits, k, products, {fewest_steps, float_product_depth}) !=
             choose_method(traits, k, products, {most_steps});
}

}  // namespace

Preview preview(Source& source, Team& team, const Options& options, Index products) {
  const Index k = options.k;
  const Index rows = 3 * k + 32;
  const Index cols = least(source.traits().cols, most_columns);
  if (options.method != Method::automatic ||
      !worth_a_look(source.traits(), k, products, rows, cols))
    return {};
  const Matrix sample = source.sample(rows, cols);
  if (sample.rows == 0) return {};
  standardize(sample, options);
  const Matrix gram = inner_products(team, sample, sample);
  for (Index i = 0; i < rows; ++i) {
    if (!(gram(i, i) < 1e200)) return {};  // The first pass deals with such entries.
  }
  const Vector values = top_eigenvalues(gram, 2 * k + 9);
  if (!(values.back() > 0)) return {fewest_steps};
  const double flatness = 1 / std::log(values[k - 1] / values.back());
  return {.steps = std::min(fewest_steps + steps_per_flatness * flatness, most_steps),
          .depth = values[k - 1] / values[0]};
}

}  // namespace topsvd
