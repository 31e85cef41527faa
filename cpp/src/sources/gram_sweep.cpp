#include "sources/gram_sweep.hpp"

#include "linalg/blocks.hpp"
#include "sources/gram_panels.hpp"

namespace topsvd {
namespace {

/// Equal terms round alike, so no running sum in double takes more panels than this.
constexpr Index panels_per_sum = 32;

/// How the workers are arranged.
struct Layout {
  int groups;  ///< Each has its own rows of B and its own sums.
  int parts;   ///< The workers in each: one, unless memory is short.
  Index panel_rows;
  bool long_sums;
};

template <class Panel>
class Group {
 public:
  static constexpr int phases = 4;

  Group(const GramJob& job, const typename Panel::Input& input, Layout layout, Range span)
      : job_(job),
        span_(span),
        parts_(layout.parts),
        size_(job.storage.inner()),
        panel_rows_(least(layout.panel_rows, span.size())),
        panel_(job, input, panel_rows_, parts_),
        recent_(layout.long_sums ? size_ : 0, size_),
        sums_(size_ +
                  (job.standardization.quantizes ? Index{QuantizationSums::rows} : job.probes.rows),
              size_),
        moments_(job.moments != nullptr ? size_ : 0) {}

  Index panels() const { return ceil_div(span_.size(), panel_rows_); }
  Matrix& sums() { return sums_; }
  const Moments& moments() const { return moments_; }

  /// Before the first panel. Fresh memory is paged in here, which the workers had better share.
  void clear(int part) const {
    panel_.clear({part, parts_});
    clear_share(recent_, part, parts_);
    clear_share(sums_, part, parts_);
  }

  void run(int phase, Index panel, int part) const {
    if (panel >= panels()) return;
    const Range rows = span_.piece(span_.begin + panel * panel_rows_, panel_rows_);
    const GramTotals totals{recent_.rows > 0 ? Block(recent_) : sums_.top(size_),
                            sums_.row_range({size_, sums_.rows}), moments_};
    if (phase == 0 && share_of(rows, part).size() > 0) panel_.load(rows, share_of(rows, part));
    if (phase == 1) panel_.prepare(rows, share(size_, part, parts_, column_grain), totals);
    if (phase == 2) {
      panel_.multiply(rows.size(), {part, parts_}, totals,
                      job_.memory_of(share_of(span_.piece(rows.end, panel_rows_), part)));
    }
    if (phase == 3 && ((panel + 1) % panels_per_sum == 0 || rows.end == span_.end)) settle(part);
  }

 private:
  Range share_of(Range rows, int part) const {
    const Range own = share(rows.size(), part, parts_);
    return {rows.begin + own.begin, rows.begin + own.end};
  }

  void settle(int part) const {
    for (Index i = part; i < recent_.rows; i += parts_) {
      absorb(recent_.row_range({i, i + 1}).left(i + 1), sums_.row_range({i, i + 1}).left(i + 1));
    }
  }

  const GramJob& job_;
  Range span_;
  int parts_;
  Index size_;
  Index panel_rows_;
  Panel panel_;
  Matrix recent_;
  Matrix sums_;
  Moments moments_;
};

/// Adds the others to the first, and fills its upper triangle from its lower.
void merge(const GramJob& job, const std::vector<Block>& sums) {
  constexpr Index band = 16;
  const Block total = sums[0];
  const Index size = total.cols;
  const int workers = job.team.workers_for(real(size * size * length(sums)));
  job.team.run(workers, [&](int worker) {
    for (Index top = worker * band; top < size; top += workers * band) {
      const Range rows = Range{0, size}.piece(top, band);
      for (Index group = 1; group < length(sums); ++group) {
        add(sums[group].row_range(rows).left(rows.end), total.row_range(rows).left(rows.end));
      }
      for (Index j = 0; j < rows.end; ++j) {
        for (Index i = std::max(top, j + 1); i < rows.end; ++i) total(j, i) = total(i, j);
      }
    }
  });
  const Range below{size, total.rows};
  for (Index group = 1; group < length(sums); ++group) {
    const Block own = sums[group].row_range(below);
    job.standardization.quantizes ? QuantizationSums{total.row_range(below)}.merge({own})
                                  : add(own, total.row_range(below));
  }
}

Layout layout_for(const GramJob& job, Index panel_rows, bool long_sums) {
  const Index size = job.storage.inner();
  const Index outer = job.storage.outer();
  const int workers =
      job.team.workers_for(real(outer * size) * (1 + real(size) / 2 * cycles_per_fma));
  const double room = job.accumulator_budget / (8 * real(size * size)) / (long_sums ? 2 : 1);
  int groups = static_cast<int>(std::clamp<double>(room, 1, real(least(workers, outer))));
  while (16 * (workers % groups) > workers) --groups;  // Few may be left idle.
  return {groups, workers / groups, panel_rows, long_sums};
}

template <class Panel>
Matrix sweep(const GramJob& job, const typename Panel::Input& input) {
  Team& team = job.team;
  const Index panel_rows = Panel::most_rows(job.storage.inner());
  // Other panels' sums are exact, or far coarser than a double.
  const bool long_sums = std::is_same_v<Panel, FloatPanel<double>> &&
                         job.storage.outer() > 2 * panels_per_sum * panel_rows;
  const Layout layout = layout_for(job, panel_rows, long_sums);
  std::vector<Group<Panel>> groups;
  groups.reserve(layout.groups);
  for (int group = 0; group < layout.groups; ++group) {
    groups.emplace_back(job, input, layout, share(job.storage.outer(), group, layout.groups));
  }
  // Workers that share a panel must finish each phase together. One that has its own need not wait.
  const auto for_each_phase = [&](Index panels, auto body) {
    for (Index panel = 0; panel < panels; ++panel) {
      team.checkpoint();
      for (int phase = 0; phase < Group<Panel>::phases; ++phase) body(phase, panel);
    }
  };
  if (layout.parts == 1) {
    team.run(layout.groups, [&](int own) {
      groups[own].clear(0);
      for_each_phase(groups[own].panels(),
                     [&](int phase, Index panel) { groups[own].run(phase, panel, 0); });
    });
  } else {
    const auto for_each_part = [&](auto body) {
      team.run(layout.groups * layout.parts,
               [&](int worker) { body(groups[worker / layout.parts], worker % layout.parts); });
    };
    for_each_part([](const Group<Panel>& group, int part) { group.clear(part); });
    for_each_phase(groups.back().panels(), [&](int phase, Index panel) {  // The last is longest.
      for_each_part([&](const Group<Panel>& group, int part) { group.run(phase, panel, part); });
    });
  }
  std::vector<Block> sums;
  for (Group<Panel>& group : groups) {
    sums.push_back(group.sums());
    if (job.moments != nullptr) job.moments->merge(group.moments());
  }
  merge(job, sums);
  return std::move(groups[0].sums());
}

}  // namespace

template <class T>
Matrix sum_gram(const GramJob& job, const PanelLoader<T>& load) {
  return job.standardization.quantizes ? sweep<QuantizedPanel<T>>(job, load)
                                       : sweep<FloatPanel<T>>(job, load);
}

template Matrix sum_gram(const GramJob&, const PanelLoader<float>&);
template Matrix sum_gram(const GramJob&, const PanelLoader<double>&);

/// With B = Y + 1 g^T and column sums t, B^T B = Y^T Y + t g^T + g (t - n g)^T, all in whole
/// numbers.
Matrix sum_gram(const GramJob& job, View<const std::uint8_t> bytes, bool is_signed) {
  const Index size = bytes.cols;
  Vector gaps(size);
  for (Index c = 0; c < size; ++c)
    gaps[c] = (is_signed ? 0 : 128) - entry_or(job.standardization.shift, c, 0);
  Moments moments(size);
  GramJob with_moments = job;
  with_moments.moments = &moments;
  Matrix sums = sweep<StoredBytePanel>(with_moments, {bytes, is_signed, gaps.data()});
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
