#include "sources/panel_source.hpp"

#include <numeric>

#include "linalg/blocks.hpp"
#include "linalg/triangular.hpp"
#include "sources/gram_sweep.hpp"

namespace topsvd {
namespace {

double square_bytes(Index size) { return 8 * real(size) * real(size); }

}  // namespace

double PanelSource::cycles_for(Index fmas_per_entry) const {
  return real(storage_.rows) * real(storage_.cols) * (1 + real(fmas_per_entry) * cycles_per_fma);
}

Matrix PanelSource::gram(Team& team, const Standardization& standardization, ConstBlock probes,
                         Moments* moments) const {
  const ImplicitTerms terms = terms_of(standardization);
  return sum_panels({team, storage_, standardization, terms, probes, moments,
                     standardization.weights(), accumulator_budget(),
                     [this](Range outer) { return memory_of(outer); }});
}

Matrix PanelSource::sum_panels(const GramJob& job) const {
  const Standardization& standardization = job.standardization;
  const bool only_shifts = standardization.prescale.empty() && standardization.fill.empty() &&
                           std::isnan(standardization.missing_code) &&
                           !standardization.has_thin_terms();
  const bool shifts_rows = storage_.transposed && !standardization.shift.empty();
  const RawMatrix stored = only_shifts && !shifts_rows ? stored_rows() : RawMatrix();
  if (standardization.panel == GramPanel::bytes && storage_.holds_bytes() && stored.rows > 0 &&
      stored.mask.data == nullptr && std::ranges::all_of(standardization.shift, is_whole)) {
    return sum_gram(job,
                    {reinterpret_cast<const std::uint8_t*>(stored.data), stored.rows, stored.cols,
                     stored.row_step, stored.col_step},
                    stored.element == Element::int8);
  }
  const auto sum_in = [&]<class T>(PanelLoader<T> load) {
    const bool plain = stored.readable_as<T>() && !standardization.allows_missing;
    return sum_gram(job, FloatRows<T>{std::move(load), plain ? stored.view<T>() : View<const T>()});
  };
  return standardization.in_float() ? sum_in(float_loader(standardization))
                                    : sum_in(double_loader(standardization));
}

Matrix PanelSource::dense(Team& /*team*/, const Standardization& standardization) const {
  Matrix entries(storage_.outer(), storage_.inner());
  double_loader(standardization)({0, entries.rows}, entries);
  terms_of(standardization).complete_panel<double>(entries, 0);
  return entries;
}

void PanelSource::write_rows(Team& team, Range rows, const Output& out) const {
  const Standardization none;
  const PanelLoader<double> load = double_loader(none);
  const Index panel_rows = std::clamp<Index>(65536 / storage_.inner(), 16, 1024);
  const int workers = team.workers_for(real(4 * rows.size() * storage_.inner()));
  team.run(workers, [&](int worker) {
    const Range span = share(rows.size(), worker, workers);
    const Matrix buffer(least(panel_rows, span.size()), storage_.inner());
    for (Index first = span.begin; first < span.end; first += panel_rows) {
      const Block panel = buffer.top(span.piece(first, panel_rows).size());
      load({rows.begin + first, rows.begin + first + panel.rows}, panel);
      out.write(first, 0, strided(panel));
    }
  });
}

Matrix PanelSource::r_factor(Team& team, const Standardization& standardization) const {
  const Index size = storage_.inner();
  const Index panel_rows = 256;
  const ImplicitTerms terms = terms_of(standardization);
  const PanelLoader<double> load = double_loader(standardization);
  // Merging two factors costs as much as adding size / 3 rows to one.
  const Index rows_per_factor = round_up(std::max(8 * panel_rows, 8 * size), panel_rows);
  const int available =
      team.workers_for(cycles_for(size), square_bytes(size), accumulator_budget());
  // Workers take rows of their own where there are enough, and otherwise share each panel.
  const int workers = storage_.outer() >= 2 * size * available ? available : 1;
  std::vector<Matrix> factors(workers);
  team.run(workers, [&](int worker) {
    Team alone(1);
    Team& own = workers == 1 ? team : alone;
    const Range span = share(storage_.outer(), worker, workers);
    const Matrix buffer(least(panel_rows, span.size()), size);
    TriangularSum sum;
    for (Index top = span.begin; top < span.end; top += rows_per_factor) {
      const Range range = span.piece(top, rows_per_factor);
      Matrix factor = Matrix::zeros(size, size);
      for (Index first = top; first < range.end; first += panel_rows) {
        team.checkpoint();
        const Range rows = range.piece(first, panel_rows);
        load(rows, buffer.top(rows.size()));
        terms.complete_panel(buffer.top(rows.size()), first);
        qr_update(own, factor, buffer.top(rows.size()));
      }
      sum.add(own, std::move(factor));
    }
    factors[worker] = std::move(sum).total(own);
  });
  for (int left = workers; left > 1; left -= left / 2) {
    team.run(left / 2, [&](int i) {
      Team alone(1);
      qr_update(left / 2 == 1 ? team : alone, factors[i], factors[left - 1 - i], true);
    });
  }
  return std::move(factors[0]);
}

double PanelSource::discarded_squares(Team& team, const Standardization& standardization,
                                      ConstBlock vectors) const {
  const Index panel_rows = std::clamp<Index>(std::max(32768 / vectors.cols, vectors.rows), 4, 1024);
  const ImplicitTerms terms = terms_of(standardization);
  const PanelLoader<double> load = double_loader(standardization);
  const int workers = team.workers_for(cycles_for(2 * vectors.rows),
                                       real(8 * panel_rows * vectors.cols), accumulator_budget());
  Vector sums(workers);
  team.run(workers, [&](int worker) {
    const Range span = share(storage_.outer(), worker, workers);
    const Matrix buffer = Matrix::zeros(panel_rows, vectors.cols);
    Team alone(1);
    for (Index first = span.begin; first < span.end; first += panel_rows) {
      team.checkpoint();
      const Range rows = span.piece(first, panel_rows);
      const Block panel = buffer.top(rows.size());
      load(rows, panel);
      terms.complete_panel(panel, first);
      project_out(alone, vectors, panel);
      // With its padding of zeros the panel is one vector, however short its rows.
      sums[worker] += sum_of_squares({panel.data, 1, panel.rows * panel.stride, 0});
    }
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

}  // namespace topsvd
