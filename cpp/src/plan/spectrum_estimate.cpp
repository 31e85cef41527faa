#include "plan/spectrum_estimate.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "accuracy/energy.hpp"
#include "accuracy/rounding_model.hpp"
#include "linalg/blocks.hpp"
#include "linalg/symmetric.hpp"

namespace topsvd {
namespace {

// Fitted to spectra from flat to i^-3, for k from 1 to 100.
constexpr double fewest_steps = 0.5;
constexpr double most_steps = 4;
constexpr double most_steps_if_unseen = 2.5;

/// A sample understates the flattest spectra most, and a Lanczos run that is given up is wasted, so
/// this errs towards more steps.
double steps_for(double flatness) {
  return std::min(fewest_steps + flatness * (0.3 + 0.09 * flatness), most_steps);
}

/// A fall by more than this from one eigenvalue to the next is the end of the rank.
constexpr double rank_gap = 1e-7;

struct SampleSquares {
  Vector of_columns;
  Vector of_means;  ///< The sums of squares that centring took off the columns.
};

/// A missing entry counts as its column's mean.
void standardize_columns(Block sample, const Request& request, double* squares, double* of_means) {
  Vector means(sample.cols);
  Vector counts(sample.cols, DBL_MIN);
  Vector spreads(sample.cols);
  const auto for_each_entry = [&](auto body) {
    for (Index i = 0; i < sample.rows; ++i) {
      for (Index c = 0; c < sample.cols; ++c) body(sample(i, c), c);
    }
  };
  for_each_entry([&](double entry, Index c) {
    means[c] += std::isnan(entry) ? 0 : entry;
    counts[c] += std::isnan(entry) ? 0 : 1;
  });
  for (Index c = 0; c < sample.cols; ++c) means[c] /= counts[c];
  for_each_entry([&](double& entry, Index c) {
    entry = std::isnan(entry) ? 0 : entry - means[c];
    spreads[c] += entry * entry;
  });
  for (Index c = 0; c < sample.cols; ++c) {
    const bool constant = spreads[c] <= 1e-26 * means[c] * means[c];
    spreads[c] = request.scales() && !constant ? 1 / std::sqrt(spreads[c]) : 1;
    if (!request.centers()) continue;
    if (constant) spreads[c] = 0;
    of_means[c] = counts[c] * std::pow(std::exchange(means[c], 0) * spreads[c], 2);
  }
  for_each_entry([&](double& entry, Index c) {
    entry = (entry + means[c]) * spreads[c];
    squares[c] += entry * entry;
  });
}

SampleSquares standardize_sample(Team& team, Block sample, const Request& request) {
  SampleSquares squares{Vector(sample.cols), Vector(sample.cols)};
  const int workers = team.workers_for(real(8 * sample.rows * sample.cols));
  team.run(workers, [&](int worker) {
    const Range cols = share(sample.cols, worker, workers, 8);
    standardize_columns(sample.col_range(cols), request, squares.of_columns.data() + cols.begin,
                        squares.of_means.data() + cols.begin);
  });
  return squares;
}

bool holds_short_integers(ConstBlock sample) {
  // With a spread up to this, a panel's column stays under `longest_quantized_column`.
  constexpr double widest_spread = 2000;
  for (Index i = 0; i < sample.rows; ++i) {
    for (Index c = 0; c < sample.cols; ++c) {
      if (!is_whole(sample(i, c)) || std::abs(sample(i, c) - sample(0, c)) > widest_spread)
        return false;
    }
  }
  return true;
}

Matrix smaller_gram(Team& team, ConstBlock sample) {
  if (sample.rows <= sample.cols) return inner_products(team, sample, sample);
  const Matrix columns = transpose_of(sample);
  return inner_products(team, columns, columns);
}

/// What the standardized sample holds. Both vectors are in falling order.
struct Sampled {
  Index rows;
  Index cols;
  Vector values;   ///< Its largest eigenvalues.
  Vector squares;  ///< Of its columns that are not zero.
  double total;

  double beyond(Index k) const {
    return std::max(total - std::accumulate(values.begin(), values.begin() + k, 0.0), 0.0);
  }

  /// How many values come before the first gap.
  Index rank() const {
    Index rank = 1;
    while (rank < length(values) && values[rank] > std::max(rank_gap * values[rank - 1], 0.0))
      ++rank;
    return rank;
  }

  /// A sample of m rows and p columns inflates the eigenvalues of noise about p / m times, and this
  /// undoes that.
  double noise_ratio(Index k) const {
    const double gathered = std::max(1.0, real(length(squares)) / real(rows));
    return std::max(values[least(k - 1, 3 * length(values) / 4)], 0.0) / gathered / values[0];
  }

  /// The vector of a value near the k-th column's sum of squares lies mostly on that column. That
  /// of a smaller value is spread over many columns.
  double local_ratio(Index k, double eigenvalue_ratio) const {
    const double own = squares[k - 1] / values[0];
    return 2 * eigenvalue_ratio > own ? own
                                      : squares[least(k - 1, length(squares) / 2)] / values[0];
  }

  /// Small columns give small values too, but those keep their digits in a Gram matrix, so they do
  /// not count as fading.
  bool fades_before(Index k) const {
    const Index held =
        std::ranges::count_if(values, [&](double value) { return value > 1e-14 * values[0]; });
    return held < least(rank(), k) && squares[held] > 1e-9 * values[0];
  }

  /// Likewise, a tail that comes only from the small columns does not cancel.
  bool cancels(double tail, Index k) const {
    return !is_accurate_tail(tail, aimed_floor * FLT_EPSILON * total, 0) &&
           10 * tail < std::accumulate(squares.begin() + k, squares.end(), 0.0);
  }
};

SpectrumEstimate estimate_from(const Sampled& seen, const Request& request, Index all_columns) {
  const auto& [rows, cols, values, squares, total] = seen;
  const Index known = least(rows - 1, length(squares));
  SpectrumEstimate estimate{.column_ratio = total / real(length(squares)) / values[0]};
  Index k = request.k;
  if (k == 0) {
    Vector roots = values;
    for (double& root : roots) root = std::sqrt(std::max(root, 0.0));
    k = EnergyGoal{request.energy * total, request.energy == 1}.count(roots, 1e-7).value_or(known);
    // A sample has a small rank, so it reaches a share with fewer values than the whole matrix
    // does.
    estimate.k = 4 * k < known || rows >= 3 * cols ? k : std::max(k, cols / 4);
    k = estimate.k;
  }
  k = least(k, length(squares));
  const Index rank = seen.rank();
  const bool rank_ends = rank < length(values) && values[rank] < 1e-13 * values[0];
  estimate.rank_below_k = rank_ends && rank < k;
  estimate.knows_ratio = estimate.rank_below_k || 2 * k < rows;
  estimate.eigenvalue_ratio =
      estimate.knows_ratio
          ? std::max(values[least(k, least(rank_ends ? rank : known, length(values))) - 1], 0.0) /
                values[0]
          : squares[k - 1] / values[0];
  estimate.fades = seen.fades_before(k);
  if (!estimate.knows_ratio) estimate.noise_ratio = seen.noise_ratio(k);
  estimate.local_ratio =
      seen.local_ratio(k, std::min(estimate.eigenvalue_ratio, estimate.noise_ratio));
  if (!rank_ends && (request.k == 0 || k < length(values))) {
    const double tail = request.k == 0 ? (1 - request.energy) * total : seen.beyond(k);
    estimate.tail_cancels = seen.cancels(tail, k);
  }
  if (estimate.knows_ratio && k < length(values)) {
    // A few rows overstate the k-th value, and the mean of all the later ones understates it.
    const double later = seen.beyond(k) / real(length(squares) - k);
    const double columns_seen = real(cols) / real(all_columns);
    estimate.last_share = std::sqrt(std::max(values[k - 1], 0.0) * later) / total * columns_seen;
  }
  if (rank_ends) {
    estimate.steps = fewest_steps;
  } else if (2 * k + 9 <= length(values) && values[2 * k + 8] > 0) {
    estimate.steps = steps_for(1 / std::log(values[k - 1] / values[2 * k + 8]));
    // Structure that is spread over many columns is lost in the noise of a few of them.
    if (8 * cols < all_columns) estimate.steps = std::min(estimate.steps, most_steps_if_unseen);
  }
  return estimate;
}

}  // namespace

SpectrumEstimate estimate_spectrum(const Source& source, Team& team, const Request& request,
                                   Sampling sampling) {
  if (sampling.column_counts) return {.fuller_share = source.entries()->fuller_share()};
  if (sampling.rows == 0) return {};
  const Matrix sample = source.entries()->sample(team, sampling.rows, columns_for_estimate,
                                                 request.missing_value.value_or(NAN));
  if (sample.rows < 2) return {};
  const bool short_integers = holds_short_integers(sample);
  auto [squares, of_means] = standardize_sample(team, sample, request);
  const double total = std::accumulate(squares.begin(), squares.end(), 0.0);
  // The statistics' pass will rescale such entries, or refuse them.
  if (!(total > 1e-200 && total < 1e200)) return {};
  std::erase(squares, 0.0);
  std::ranges::sort(squares, std::greater{});
  if (sampling.only_sizes) {
    return {.eigenvalue_ratio = squares[least(request.k, length(squares)) - 1] / squares[0]};
  }

  const SymmetricEigensolver solver(team, smaller_gram(team, sample));
  const Index known = least(sample.rows - 1, length(squares));
  const bool few = request.k > 0 && 2 * request.k + 9 < known;
  SpectrumEstimate estimate =
      estimate_from({sample.rows, sample.cols, solver.values({0, few ? 2 * request.k + 9 : known}),
                     std::move(squares), total},
                    request, source.storage().cols);
  estimate.short_integers = short_integers;
  const double centres = std::accumulate(of_means.begin(), of_means.end(), 0.0);
  estimate.modest_mean = is_modest_mean(std::sqrt(centres), std::sqrt(total));
  return estimate;
}

}  // namespace topsvd
