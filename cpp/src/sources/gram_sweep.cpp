#include "sources/gram_sweep.hpp"

#include <span>

#include "linalg/blocks.hpp"
#include "sources/gram_panels.hpp"
#include "sources/sparse/gram_panel.hpp"
#include "support/portions.hpp"
#include "support/shares.hpp"

namespace topsvd {
namespace {

/// Equal terms round alike, so no running sum in double takes more panels than this.
constexpr Index panels_per_sum = 32;

constexpr int phases = 4;

/// How the workers are arranged.
struct Layout {
  int groups;  ///< Each group has a panel of its own.
  int parts;   ///< The workers in each group. There is one, unless memory is short.
  Index panel_rows;
  bool long_sums;
};

/// A range of B's rows, with sums of its own. One group of workers takes all of those rows.
class RangeSums {
 public:
  RangeSums(const GramJob& job, Layout layout, Range span, Block sums)
      : job_(job),
        span_(span),
        parts_(layout.parts),
        size_(job.storage.inner()),
        panel_rows_(layout.panel_rows),
        recent_(layout.long_sums ? size_ : 0, size_),
        sums_(sums) {}

  Index panels() const { return ceil_div(span_.size(), panel_rows_); }
  Block sums() const { return sums_; }
  const Moments& moments() const { return moments_; }

  /// Call this before the first panel. It pages in fresh memory, so the workers share it.
  void clear(int part) {
    if (part == 0 && job_.moments != nullptr) moments_ = Moments(size_);
    clear_share(recent_, part, parts_);
    clear_share(sums_, part, parts_);
  }

  template <class Panel>
  void run(const Panel& panel, int phase, Index step, int part) const {
    if (step >= panels()) return;
    const Range rows = span_.piece(span_.begin + step * panel_rows_, panel_rows_);
    const GramTotals totals{recent_.rows > 0 ? Block(recent_) : sums_.top(size_),
                            sums_.row_range({size_, sums_.rows}), moments_};
    if (phase == 0 && share_of(rows, part).size() > 0) panel.load(rows, share_of(rows, part));
    if (phase == 1) panel.prepare(rows, share(size_, part, parts_, column_grain), totals);
    if (phase == 2) {
      panel.multiply(rows.size(), {part, parts_}, totals,
                     job_.memory_of(share_of(span_.piece(rows.end, panel_rows_), part)));
    }
    if (phase == 3 && ((step + 1) % panels_per_sum == 0 || rows.end == span_.end)) settle(part);
  }

 private:
  Range share_of(Range rows, int part) const {
    const Range own = share(rows.size(), part, parts_);
    return {rows.begin + own.begin, rows.begin + own.end};
  }

  void settle(int part) const {
    for (Index i = part; i < recent_.rows; i += parts_) {
      compensated_add(recent_.row_range({i, i + 1}).left(i + 1),
                      sums_.row_range({i, i + 1}).left(i + 1));
    }
  }

  const GramJob& job_;
  Range span_;
  int parts_;
  Index size_;
  Index panel_rows_;
  Matrix recent_;
  Block sums_;
  Moments moments_;
};

/// Adds the others to the first, and fills its upper triangle from its lower.
void merge_sums(const GramJob& job, const std::vector<RangeSums>& all_sums) {
  constexpr Index band = 16;
  const Block total = all_sums[0].sums();
  const auto others = std::span(all_sums).subspan(1);
  const Index size = total.cols;
  const int workers = job.team.workers_for(real(size * size * length(all_sums)));
  job.team.run(workers, [&](int worker) {
    for (Index top = worker * band; top < size; top += workers * band) {
      const Range rows = Range{0, size}.piece(top, band);
      for (const RangeSums& other : others) {
        add(other.sums().row_range(rows).left(rows.end), total.row_range(rows).left(rows.end));
      }
      for (const RangeSums& own : all_sums) {
        if (job.moments != nullptr) job.moments->merge(own.moments(), rows);
      }
      for (Index j = 0; j < rows.end; ++j) {
        for (Index i = std::max(top, j + 1); i < rows.end; ++i) total(j, i) = total(i, j);
      }
    }
  });
  const Range below{size, total.rows};
  for (const RangeSums& other : others) {
    const Block own = other.sums().row_range(below);
    job.standardization.quantizes() ? QuantizationSums{total.row_range(below)}.merge({own})
                                    : add(own, total.row_range(below));
  }
}

double gram_cycles(const Storage& storage) {
  const double size = real(storage.inner());
  return real(storage.outer()) * size * (1 + size / 2 * cycles_per_fma);
}

double bytes_of_sums(Index size, bool long_sums) {
  return real(size * size) * (long_sums ? 16 : 8);
}

Layout layout_for(const GramJob& job, Index panel_rows, bool long_sums) {
  const Index outer = job.storage.outer();
  const int workers = job.team.workers_for(gram_cycles(job.storage));
  const double room = job.accumulator_budget / bytes_of_sums(job.storage.inner(), long_sums);
  int groups = static_cast<int>(std::clamp<double>(room, 1, real(least(workers, outer))));
  while (16 * (workers % groups) > workers) --groups;  // At most one worker in 16 may be left idle.
  return {groups, workers / groups, least(panel_rows, ceil_div(outer, groups)), long_sums};
}

/// Workers that share no panel can take further ranges of rows, if the sums for each are small.
Portions portions_for(const GramJob& job, Layout layout) {
  constexpr Index fewest_panels = 4;
  const Index most = layout.parts > 1 ? 0 : job.storage.outer() / layout.panel_rows / fewest_panels;
  // A worker that shares its core with a file's reader is slow, so more and smaller ranges balance
  // the work.
  const double worth = job.team.shares_cores() ? 8 : 1;
  return {layout.groups, most, worth * gram_cycles(job.storage),
          bytes_of_sums(job.storage.inner(), layout.long_sums),
          std::min(worth / 8, 0.5) * job.accumulator_budget};
}

template <class Panel>
Matrix sweep_panels(const GramJob& job, const typename Panel::Input& input) {
  Team& team = job.team;
  const Index panel_rows = Panel::most_rows(job.storage.inner());
  const bool long_sums =
      Panel::rounds_as_double && job.storage.outer() > 2 * panels_per_sum * panel_rows;
  const Layout layout = layout_for(job, panel_rows, long_sums);
  const auto panels = one_for_each(
      layout.groups, [&] { return Panel(job, input, layout.panel_rows, layout.parts); });
  const Portions portions = portions_for(job, layout);
  const int count = portions.count();
  const Index below =
      job.standardization.quantizes() ? Index{QuantizationSums::rows} : job.probes.rows;
  Matrix total(job.storage.inner() + below, job.storage.inner());
  const Shares<double> others(count - 1, total.rows, total.cols);
  std::vector<RangeSums> all_sums;
  all_sums.reserve(count);
  const auto cut = [&](int part, int parts) { return share(job.storage.outer(), part, parts); };
  for (int portion = 0; portion < count; ++portion) {
    const Range span = portions.span(portion, cut);
    all_sums.emplace_back(job, layout, span, portion == 0 ? Block(total) : others[portion - 1]);
  }
  // Workers that share a panel must finish each phase together. One that has its own need not wait.
  const auto for_each_phase = [&](Range steps, auto body) {
    for (Index step = steps.begin; step < steps.end; ++step) {
      team.checkpoint();
      for (int phase = 0; phase < phases; ++phase) body(phase, step);
    }
  };
  if (layout.parts == 1) {
    portions.run(team, [&](int worker, int portion) {
      RangeSums& own = all_sums[portion];
      if (portion == worker) panels[worker].clear({});
      own.clear(0);
      for_each_phase({0, own.panels()},
                     [&](int phase, Index step) { own.run(panels[worker], phase, step, 0); });
    });
  } else {
    const auto for_each_part = [&](auto body) {
      team.run(layout.groups * layout.parts,
               [&](int worker) { body(worker / layout.parts, worker % layout.parts); });
    };
    for_each_part([&](int group, int part) {
      panels[group].clear({part, layout.parts});
      all_sums[group].clear(part);
    });
    for_each_phase({0, all_sums.back().panels()}, [&](int phase, Index step) {
      for_each_part(
          [&](int group, int part) { all_sums[group].run(panels[group], phase, step, part); });
    });
  }
  merge_sums(job, all_sums);
  return total;
}

}  // namespace

template <class T>
Matrix sum_gram(const GramJob& job, const FloatRows<T>& rows) {
  return job.standardization.quantizes() ? sweep_panels<QuantizedPanel<T>>(job, rows)
                                         : sweep_panels<FloatPanel<T>>(job, rows);
}

template Matrix sum_gram(const GramJob&, const FloatRows<float>&);
template Matrix sum_gram(const GramJob&, const FloatRows<double>&);

Matrix sum_gram(const GramJob& job, const OrderedColumns& columns) {
  return job.standardization.in_float() ? sweep_panels<SparsePanel<float>>(job, columns)
                                        : sweep_panels<SparsePanel<double>>(job, columns);
}

/// With B = Y + 1 g^T and column sums t, B^T B = Y^T Y + t g^T + g (t - n g)^T, all in whole
/// numbers.
Matrix sum_gram(const GramJob& job, Strided<const std::uint8_t> bytes, bool is_signed) {
  const Index size = bytes.cols;
  Vector gaps(size);
  for (Index c = 0; c < size; ++c)
    gaps[c] = (is_signed ? 0 : 128) - job.standardization.shift_of(c);
  Moments moments(size);
  GramJob with_moments = job;
  with_moments.moments = &moments;
  Matrix sums = sweep_panels<StoredBytePanel>(with_moments, {bytes, is_signed, gaps.data()});
  const Matrix terms(3, size);
  for (Index c = 0; c < size; ++c) {
    terms(0, c) = moments(Moments::sums, c);
    terms(1, c) = gaps[c];
    terms(2, c) = terms(0, c) - real(bytes.rows) * gaps[c];
  }
  add_product(job.team, 1, transposed(terms.top(2)), strided(terms.row_range({1, 3})),
              sums.top(size));
  if (job.moments != nullptr) job.moments->merge(moments);
  return sums;
}

}  // namespace topsvd
