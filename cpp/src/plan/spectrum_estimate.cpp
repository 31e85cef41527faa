#include "plan/spectrum_estimate.hpp"

#include <cmath>
#include <numeric>

#include "accuracy/energy.hpp"
#include "linalg/blocks.hpp"
#include "linalg/symmetric.hpp"

namespace topsvd {
namespace {

// Fitted to spectra from flat to i^-3, for k from 3 to 200.
constexpr double fewest_steps = 0.4;
constexpr double most_steps = 3;
constexpr double steps_per_flatness = 0.54;

/// A fall by more than this from one eigenvalue to the next is the end of the rank.
constexpr double rank_gap = 1e-7;

/// Returns the columns' sums of squares. A missing entry counts as its column's mean.
Vector standardize_sample(Block sample, const Request& request) {
  Vector means(sample.cols);
  Vector counts(sample.cols, DBL_MIN);
  Vector spreads(sample.cols);
  Vector squares(sample.cols);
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
    if (request.centers() && constant) spreads[c] = 0;
    if (request.centers()) means[c] = 0;
  }
  for_each_entry([&](double& entry, Index c) {
    entry = (entry + means[c]) * spreads[c];
    squares[c] += entry * entry;
  });
  return squares;
}

bool holds_short_integers(ConstBlock sample) {
  constexpr double widest_spread = 2000;  // A panel's column of such entries stays short enough.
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

}  // namespace

SpectrumEstimate estimate_spectrum(const Source& source, Team& team, const Request& request,
                                   Sampling sampling) {
  if (sampling.column_counts) return {.fuller_share = source.entries()->fuller_share()};
  if (sampling.rows == 0) return {};
  const Matrix sample = source.entries()->sample(sampling.rows, columns_for_estimate,
                                                 request.missing_value.value_or(NAN));
  if (sample.rows < 2) return {};
  const bool short_integers = holds_short_integers(sample);
  Vector squares = standardize_sample(sample, request);
  double total = 0;
  for (const double square : squares) total += square;
  if (!(total > 1e-200 && total < 1e200)) return {};  // The first pass deals with such entries.
  std::erase(squares, 0.0);
  std::ranges::sort(squares, std::greater{});
  if (sampling.only_sizes) {
    return {.eigenvalue_ratio = squares[least(request.k, length(squares)) - 1] / squares[0]};
  }

  const SymmetricEigensolver solver(team, smaller_gram(team, sample));
  const Index known = least(sample.rows - 1, length(squares));
  const bool few = request.k > 0 && 2 * request.k + 9 < known;
  const Vector values = solver.values({0, few ? 2 * request.k + 9 : known});
  SpectrumEstimate estimate{.column_ratio = total / real(length(squares)) / values[0],
                            .short_integers = short_integers};
  Index k = request.k;
  if (k == 0) {
    Vector roots = values;
    for (double& root : roots) root = std::sqrt(std::max(root, 0.0));
    k = EnergyGoal{request.energy * total, request.energy == 1}.count(roots, 1e-7).value_or(known);
    // A sample's rank is small, so it reaches a share sooner than the whole does.
    estimate.k = 4 * k < known || sample.rows >= 3 * sample.cols ? k : std::max(k, sample.cols / 4);
    k = estimate.k;
  }
  k = least(k, length(squares));
  Index rank = 1;
  while (rank < length(values) && values[rank] > std::max(rank_gap * values[rank - 1], 0.0)) ++rank;
  const bool rank_ends = rank < length(values) && values[rank] < 1e-13 * values[0];
  estimate.rank_below_k = rank_ends && rank < k;
  estimate.knows_ratio = estimate.rank_below_k || 2 * k < sample.rows;
  estimate.eigenvalue_ratio =
      estimate.knows_ratio
          ? std::max(values[least(k, least(rank_ends ? rank : known, length(values))) - 1], 0.0) /
                values[0]
          : squares[k - 1] / values[0];
  if (estimate.knows_ratio && k < least(length(values), length(squares))) {
    // A few rows overstate the k-th value, and the mean of all the later ones understates it.
    const double rest = total - std::accumulate(values.begin(), values.begin() + k, 0.0);
    const double later = std::max(rest, 0.0) / real(length(squares) - k);
    const double columns_seen = real(sample.cols) / real(source.storage().cols);
    estimate.last_share = std::sqrt(std::max(values[k - 1], 0.0) * later) / total * columns_seen;
  }
  if (rank_ends) {
    estimate.steps = fewest_steps;
  } else if (2 * k + 9 <= length(values) && values[2 * k + 8] > 0) {
    const double flatness = 1 / std::log(values[k - 1] / values[2 * k + 8]);
    estimate.steps = std::min(fewest_steps + steps_per_flatness * flatness, most_steps);
  }
  return estimate;
}

}  // namespace topsvd
