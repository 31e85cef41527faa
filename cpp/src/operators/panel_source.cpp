#include "operators/panel_source.hpp"

#include <cmath>
#include <numeric>

#include "linalg/blocks.hpp"
#include "linalg/factorizations.hpp"
#include "operators/implicit_terms.hpp"

namespace topsvd {
namespace {

/// Short enough that a float sum of 8-bit products is exact: 256 * 255^2 < 2^24. Half as many
/// rows make better use of L1, which pays while adding to the totals twice as often is cheap.
Index gram_panel_rows(Index size, bool single) { return size <= (single ? 256 : 2048) ? 128 : 256; }

bool has_small_integers(const Traits& traits, const Frame& frame) {
  const auto small_integer = [](double x) { return x == std::round(x) && std::abs(x) < 256; };
  return traits.eight_bit() && std::ranges::all_of(frame.shift, small_integer) &&
         frame.prescale.empty() && frame.offset.empty() && frame.factor.empty() &&
         frame.root_weights.empty();
}

double square_bytes(Index size) { return 8 * std::pow(static_cast<double>(size), 2); }

}  // namespace

Vector weights_of(const Frame& frame) {
  Vector weights = frame.root_weights;
  for (double& weight : weights) weight *= weight;
  return weights;
}

double PanelSource::cycles_for(Index fmas_per_entry) const {
  return static_cast<double>(traits_.rows) * static_cast<double>(traits_.cols) *
         (1 + static_cast<double>(fmas_per_entry) * cycles_per_fma);
}

Matrix PanelSource::gram(Team& team, const Frame& frame, Moments* moments) {
  return frame.single ? gram_in<float>(team, frame, moments)
                      : gram_in<double>(team, frame, moments);
}

template <class T>
Matrix PanelSource::gram_in(Team& team, const Frame& frame, Moments* moments) {
  const Index size = traits_.inner();
  const Index panel_rows = gram_panel_rows(size, frame.single);
  const ImplicitTerms terms(frame, traits_.transposed);
  const Vector weights = weights_of(frame);
  const bool integers = has_small_integers(traits_, frame);
  const auto add_gram = integers ? kernels<T>().small_integer_gram : kernels<T>().gram;
  // Groups of workers share out the rows. Where memory is short, the workers of a group share one
  // Gram matrix and each fills its own tiles of it.
  const int available = team.workers_for(cycles_for(size / 2));
  const int most_groups = std::max(
      1, static_cast<int>(std::min<double>(available, accumulator_budget() / square_bytes(size))));
  const int parts = (available + most_groups - 1) / most_groups;
  const int groups = available / parts;
  std::vector<Matrix> sums(groups);
  std::vector<Moments> own_moments(groups, Moments(moments == nullptr ? 0 : size));
  team.run(groups, [&](int group) { sums[group] = Matrix::zeros(size, size); });
  team.run(groups * parts, [&](int worker) {
    const int group = worker / parts;
    const Range span = share(traits_.outer(), group, groups);
    const auto buffer = Array<T>::zeros(least(panel_rows, span.size()), size);
    const Array<T> scratch(buffer.rows, gram_scratch_width<T> + (integers ? buffer.stride : 0));
    for (Index first = span.begin; first < span.end; first += panel_rows) {
      team.checkpoint();
      const Range rows = span.piece(first, panel_rows);
      const View<T> panel = buffer.top(rows.size());
      load(frame, rows, panel);
      if (moments != nullptr && worker % parts == 0) {
        kernels<T>().column_moments(panel, nullptr, from_index(weights, first),
                                    own_moments[group].from(0), {});
      }
      terms.complete_panel(panel, first);
      add_gram(panel, scratch.data, sums[group], worker % parts, parts,
               memory_of(span.piece(rows.end, panel_rows)));
    }
  });
  for (int group = 0; group < groups; ++group) {
    if (group > 0) add(sums[group], sums[0]);
    if (moments != nullptr) moments->merge(own_moments[group]);
  }
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < i; ++j) sums[0](i, j) = sums[0](j, i);
  }
  return std::move(sums[0]);
}

Matrix PanelSource::triangle(Team& team, const Frame& frame) {
  const Index size = traits_.inner();
  const Index panel_rows = std::max<Index>(256, 65536 / size);
  const ImplicitTerms terms(frame, traits_.transposed);
  // Merging two factors costs as much as absorbing size / 3 rows.
  const auto workers = static_cast<int>(
      least(team.workers_for(cycles_for(size), square_bytes(size), accumulator_budget()),
            ceil_div(traits_.outer(), size)));
  std::vector<TriangularFactor> factors;
  factors.reserve(workers);
  for (int worker = 0; worker < workers; ++worker) factors.emplace_back(size);
  team.run(workers, [&](int worker) {
    const Range span = share(traits_.outer(), worker, workers);
    const Matrix buffer(least(panel_rows, span.size()), size);
    for (Index first = span.begin; first < span.end; first += panel_rows) {
      team.checkpoint();
      const Range rows = span.piece(first, panel_rows);
      load(frame, rows, buffer.top(rows.size()));
      terms.complete_panel(buffer.top(rows.size()), first);
      factors[worker].absorb(buffer.top(rows.size()));
    }
  });
  for (int left = workers; left > 1; left -= left / 2) {
    team.run(left / 2, [&](int i) { factors[i].absorb(std::move(factors[left - 1 - i])); });
  }
  return factors[0].triangle();
}

double PanelSource::tail(Team& team, const Frame& frame, ConstBlock vectors) {
  const Index panel_rows = std::clamp<Index>(32768 / vectors.cols, 4, 256);
  const ImplicitTerms terms(frame, traits_.transposed);
  const int workers =
      team.workers_for(cycles_for(2 * vectors.rows),
                       static_cast<double>(8 * panel_rows * vectors.cols), accumulator_budget());
  Vector sums(workers);
  team.run(workers, [&](int worker) {
    const Range span = share(traits_.outer(), worker, workers);
    const Matrix buffer(panel_rows, vectors.cols);
    Team alone(1);
    for (Index first = span.begin; first < span.end; first += panel_rows) {
      team.checkpoint();
      const Range rows = span.piece(first, panel_rows);
      const Block panel = buffer.top(rows.size());
      load(frame, rows, panel);
      terms.complete_panel(panel, first);
      project_out(alone, vectors, panel);
      for (Index i = 0; i < panel.rows; ++i) sums[worker] += std::pow(norm(panel, i), 2);
    }
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

}  // namespace topsvd
