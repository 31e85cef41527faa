#include "sources/panel_source.hpp"

#include <cmath>
#include <numeric>

#include "linalg/blocks.hpp"
#include "linalg/triangular.hpp"

namespace topsvd {
namespace {

/// Short enough that a float sum of 8-bit products is exact: 256 * 255^2 < 2^24. Half as many
/// rows make better use of L1, which pays while adding to the totals twice as often is cheap.
Index gram_panel_rows(Index size, bool in_float) {
  return size <= (in_float ? 256 : 2048) ? 128 : 256;
}

/// Equal terms round alike, so no running sum in double takes more panels than this.
constexpr Index panels_per_sum = 32;

bool has_small_integers(const Storage& storage, const Standardization& standardization) {
  const auto small_integer = [](double x) { return x == std::round(x) && std::abs(x) < 256; };
  return storage.small_integers() && std::ranges::all_of(standardization.shift, small_integer) &&
         standardization.prescale.empty() && standardization.fill.empty() &&
         !standardization.has_thin_terms();
}

double square_bytes(Index size) { return 8 * real(size) * real(size); }

/// Adds probes P^T P, for a panel P, to totals in double.
template <class T>
class ProbeProducts {
 public:
  ProbeProducts(ConstBlock probes, Index panel_rows)
      : probes_(Array<T>::copy_of(probes)),
        products_(probes.rows, panel_rows),
        images_(probes.rows, probes.cols) {}

  void add_to(Block totals, View<const T> panel) const {
    if (probes_.rows == 0) return;
    fill_zero(products_);
    fill_zero(images_);
    kernels<T>().dots(panel, probes_, products_, {});
    kernels<T>().combine(panel, products_, images_, {});
    add(images_, totals);
  }

 private:
  Array<T> probes_;
  Array<T> products_;
  Array<T> images_;
};

/// Adds the others to the first, and fills its lower triangle from its upper.
void merge_upper_triangles(Team& team, const std::vector<Matrix>& sums) {
  constexpr Index band = 16;
  const Block total = sums[0];
  const Index size = total.cols;
  const int workers = team.workers_for(real(size * size * length(sums)));
  team.run(workers, [&](int worker) {
    for (Index top = worker * band; top < size; top += workers * band) {
      const Range rows = Range{0, size}.piece(top, band);
      for (Index group = 1; group < length(sums); ++group) {
        add(sums[group].row_range(rows).col_range({top, size}),
            total.row_range(rows).col_range({top, size}));
      }
      for (Index j = top; j < size; ++j) {
        for (Index i = top; i < least(j, rows.end); ++i) total(j, i) = total(i, j);
      }
    }
  });
  for (Index group = 1; group < length(sums); ++group) {
    add(sums[group].row_range({size, total.rows}), total.row_range({size, total.rows}));
  }
}

}  // namespace

double PanelSource::cycles_for(Index fmas_per_entry) const {
  return real(storage_.rows) * real(storage_.cols) * (1 + real(fmas_per_entry) * cycles_per_fma);
}

Matrix PanelSource::gram(Team& team, const Standardization& standardization, ConstBlock probes,
                         Moments* moments) const {
  return standardization.in_float()
             ? gram_in(team, standardization, float_loader(standardization), probes, moments)
             : gram_in(team, standardization, double_loader(standardization), probes, moments);
}

template <class T>
Matrix PanelSource::gram_in(Team& team, const Standardization& standardization,
                            const PanelLoader<T>& load, ConstBlock probes, Moments* moments) const {
  const Index size = storage_.inner();
  const Index panel_rows = gram_panel_rows(size, standardization.in_float());
  const ImplicitTerms terms = terms_of(standardization);
  const Vector weights = standardization.weights();
  const bool integers = has_small_integers(storage_, standardization);
  const auto add_gram = integers ? kernels<T>().small_integer_gram : kernels<T>().gram;
  // Groups of workers share out the rows. Where memory is short, the workers of a group share one
  // Gram matrix and each fills its own tiles of it.
  const int available = team.workers_for(cycles_for(size / 2));
  const bool long_sums =
      !standardization.in_float() && storage_.outer() > 2 * panels_per_sum * panel_rows;
  const double room = accumulator_budget() / square_bytes(size) / (long_sums ? 2 : 1);
  const int most_groups = static_cast<int>(std::clamp<double>(room, 1, available));
  const int parts = (available + most_groups - 1) / most_groups;
  const int groups = available / parts;
  const auto matrices = [&](Index rows) {
    return one_for_each(groups, [&] { return zeros(team, rows, size); });
  };
  std::vector<Matrix> sums = matrices(size + probes.rows);
  const std::vector<Matrix> recents = matrices(long_sums ? size : 0);
  const auto own_moments = one_for_each(groups, [&] { return Moments(moments ? size : 0); });
  team.run(groups * parts, [&](int worker) {
    const int group = worker / parts;
    const int part = worker % parts;
    const Range span = share(storage_.outer(), group, groups);
    const auto buffer = Array<T>::zeros(least(panel_rows, span.size()), size);
    const Array<T> scratch(buffer.rows, gram_scratch_width<T> + (integers ? buffer.stride : 0));
    const ProbeProducts<T> probe_products(probes.top(part == parts - 1 ? probes.rows : 0),
                                          buffer.rows);
    for (Index first = span.begin, done = 1; first < span.end; first += panel_rows, ++done) {
      team.checkpoint();
      const Range rows = span.piece(first, panel_rows);
      const bool last = rows.end == span.end;
      const View<T> panel = buffer.top(rows.size());
      load(rows, panel);
      if (moments != nullptr && part == 0) {
        kernels<T>().column_moments(panel, nullptr, from_index(weights, first),
                                    own_moments[group].from(0, standardization), {});
        own_moments[group].settle();
      }
      terms.complete_panel(panel, first);
      probe_products.add_to(sums[group].row_range({size, size + probes.rows}), panel);
      add_gram(panel, scratch.data, long_sums ? Block(recents[group]) : sums[group].top(size), part,
               parts, memory_of(span.piece(rows.end, panel_rows)));
      if (!long_sums || (done % panels_per_sum != 0 && !last)) continue;
      for (Index top = part * gram_band<T>; top < size; top += parts * gram_band<T>) {
        const Range band = Range{0, size}.piece(top, gram_band<T>);
        absorb(recents[group].row_range(band).col_range({top, size}),
               sums[group].row_range(band).col_range({top, size}));
      }
    }
  });
  for (int group = 0; moments != nullptr && group < groups; ++group) {
    moments->merge(own_moments[group]);
  }
  merge_upper_triangles(team, sums);
  return std::move(sums[0]);
}

Matrix PanelSource::r_factor(Team& team, const Standardization& standardization) const {
  const Index size = storage_.inner();
  const Index panel_rows = 256;
  const ImplicitTerms terms = terms_of(standardization);
  const PanelLoader<double> load = double_loader(standardization);
  // Merging two factors costs as much as absorbing size / 3 rows.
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
      const Range stretch = span.piece(top, rows_per_factor);
      Matrix factor = Matrix::zeros(size, size);
      for (Index first = top; first < stretch.end; first += panel_rows) {
        team.checkpoint();
        const Range rows = stretch.piece(first, panel_rows);
        load(rows, buffer.top(rows.size()));
        terms.complete_panel(buffer.top(rows.size()), first);
        fold(own, factor, buffer.top(rows.size()));
      }
      sum.add(own, std::move(factor));
    }
    factors[worker] = std::move(sum).total(own);
  });
  for (int left = workers; left > 1; left -= left / 2) {
    team.run(left / 2, [&](int i) {
      Team alone(1);
      fold(left / 2 == 1 ? team : alone, factors[i], factors[left - 1 - i], true);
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
