// Dense rows go by in tiles. Each is centred and scaled into a buffer, which stays in cache while
// it is multiplied by the components, and while what they explain is subtracted from it.
#include "linalg/blocks.hpp"
#include "model/apply.hpp"
#include "support/portions.hpp"

namespace topsvd {
namespace {

/// The components, whether they are stored by rows or by columns. Only another type is copied.
template <class T>
class Components {
 public:
  explicit Components(const RawMatrix& components) {
    const DenseLayout layout(components, false);
    by_rows_ = layout.lines_are_rows;
    if (layout.lines.readable_as<T>()) {
      lines_ = layout.lines.view<T>();
      return;
    }
    copy_ = Array<T>(layout.lines.rows, layout.lines.cols);
    kernels<T>().stage(layout.lines, {}, copy_);
    lines_ = copy_;
  }

  /// scores += tile V^T, for the columns that the tile holds.
  void add_scores(View<const T> tile, Range cols, View<T> scores, Upcoming upcoming) const {
    (by_rows_ ? kernels<T>().dots : kernels<T>().combine)(part(cols), tile, scores, upcoming);
  }
  /// tile += scores V
  void add_rows(View<const T> scores, Range cols, View<T> tile) const {
    (by_rows_ ? kernels<T>().combine : kernels<T>().dots)(part(cols), scores, tile, {});
  }

 private:
  View<const T> part(Range cols) const {
    return by_rows_ ? lines_.col_range(cols) : lines_.row_range(cols);
  }

  bool by_rows_;
  Array<T> copy_;
  View<const T> lines_;
};

template <class T>
class DenseRows {
 public:
  DenseRows(const RawMatrix& rows, const Model& model, const RowResults& results)
      : layout_(rows, false),
        model_(model),
        results_(results),
        components_(model.components),
        terms_(Array<T>::zeros(term_count, rows.cols)) {
    // The shift is the centre rounded to T. The rest is subtracted afterwards, from small numbers.
    std::ranges::copy(model.centre, terms_.row(shifts));
    for (Index c = 0; c < std::ssize(model.centre); ++c) {
      terms_(offsets, c) =
          static_cast<T>(model.centre[c] - terms_(shifts, c) + model.remainder_of(c));
    }
    for (Index c = 0; c < std::ssize(model.fill); ++c) {
      terms_(fills, c) = static_cast<T>(model.fill[c] - terms_(shifts, c) + model.remainder_of(c));
    }
    std::fill_n(terms_.row(factors), rows.cols, 1);
    for (Index c = 0; c < std::ssize(model.scale); ++c) {
      terms_(factors, c) = static_cast<T>(1 / model.scale[c]);
      terms_(units, c) = static_cast<T>(model.unit_of(c));
    }
    standardizes_ = !model.scale.empty() || !model.centre_remainder.empty() ||
                    (std::is_same_v<T, float> && !model.centre.empty());
  }

  bool run(Team& team) const {
    const RawMatrix rows = layout_.matrix();
    const double products = real(model_.size()) * (results_.distances == nullptr ? 1 : 2);
    const double per_entry = 0.5 + products * cycles_per_fma * real(bytes_of<T>) / 8;
    const int workers = static_cast<int>(least(
        team.workers_for(real(rows.rows) * real(rows.cols) * per_entry), ceil_div(rows.rows, 4)));
    const Tiling tiling = tiling_of(round_up(ceil_div(rows.rows, workers), 4));
    auto rooms = one_for_each(workers, [&] { return room_for(tiling); });
    // A worker takes a few neighbouring tiles at a time, so that it can fetch the next one ahead.
    const Index task_rows =
        tiling.depth * std::clamp<Index>(rows.rows / tiling.depth / workers / 8, 1, 32);
    std::atomic<bool> finite = true;
    Tasks tasks(workers);
    team.run(workers, [&](int worker) {
      tasks.take(worker, ceil_div(rows.rows, task_rows), [&](Index task) {
        const Range span = Range{0, rows.rows}.piece(task * task_rows, task_rows);
        for (Index first = span.begin; first < span.end; first += tiling.depth) {
          team.checkpoint();
          const Range own = span.piece(first, tiling.depth);
          if (!apply(own, span.piece(own.end, tiling.depth), rooms[worker])) finite = false;
        }
      });
    });
    return finite;
  }

 private:
  enum Term : std::uint8_t { shifts, offsets, fills, factors, units, term_count };

  struct Room {
    Array<T> tile;
    Array<T> lines;  ///< The tile before it is transposed.
    Array<T> explained;
    Array<T> scores;
  };

  /// A tile takes about a quarter of L2. Across the stored lines it is deep, since memory serves
  /// short runs slowly.
  Tiling tiling_of(Index most_rows) const {
    constexpr Index tile_bytes = Index{128} << 10;
    const Index cols = terms_.cols;
    const Index widest = (layout_.along ? 4096 : 2048) / bytes_of<T>;
    const Index width = least(cols, round_up(ceil_div(cols, ceil_div(cols, widest)), 16));
    const Index depth = std::clamp<Index>(tile_bytes / (width * bytes_of<T>) / 16 * 16,
                                          layout_.along ? 32 : 96, 256);
    return {least(depth, most_rows), width};
  }

  Room room_for(Tiling tiling) const {
    return {{tiling.depth, tiling.width},
            {layout_.along ? 0 : tiling.width, tiling.depth},
            {rescales_distances() ? tiling.depth : 0, tiling.width},
            {tiling.depth, model_.size()}};
  }

  bool rescales_distances() const {
    return results_.distances != nullptr && results_.in_own_units && !model_.scale.empty();
  }

  /// Some entries less the shift, with the gaps filled.
  View<T> shifted(Range rows, Range cols, const Room& room) const {
    const View<T> tile = room.tile.top(rows.size()).left(cols.size());
    const Affine<T> map{.shift = &terms_(shifts, cols.begin),
                        .per_row = !layout_.along,
                        .fill = model_.fill.empty() ? nullptr : &terms_(fills, cols.begin),
                        .missing_code = model_.missing_code};
    const View<T> staged = layout_.along ? tile : room.lines.top(cols.size()).left(rows.size());
    kernels<T>().stage(layout_.tile(rows, cols), map, staged);
    if (!layout_.along) kernels<T>().transpose(staged, tile);
    return tile;
  }

  View<T> standardized(Range rows, Range cols, const Room& room) const {
    const View<T> tile = shifted(rows, cols, room);
    if (standardizes_) {
      kernels<T>().standardize(tile, &terms_(offsets, cols.begin), &terms_(factors, cols.begin));
    }
    return tile;
  }

  Range slice_at(Index first, const Room& room) const {
    return Range{0, terms_.cols}.piece(first, room.tile.cols);
  }

  bool apply(Range rows, Range next_rows, const Room& room) const {
    const View<T> scores = room.scores.top(rows.size());
    std::fill_n(scores.data, scores.rows * scores.stride, T{0});
    for (Range cols = slice_at(0, room); cols.size() > 0; cols = slice_at(cols.end, room)) {
      const Range next = slice_at(cols.end, room);
      const Upcoming upcoming = next.size() > 0 ? layout_.memory_of(rows, next)
                                                : layout_.memory_of(next_rows, slice_at(0, room));
      components_.add_scores(standardized(rows, cols, room), cols, scores, upcoming);
    }
    bool finite = results_.distances == nullptr || measure(rows, room);
    for (Index i = 0; i < scores.rows; ++i) {
      for (Index j = 0; j < std::ssize(model_.gains); ++j) {
        scores(i, j) = static_cast<T>(scores(i, j) * model_.gains[j]);
      }
      // A refused entry spoils every score of its row.
      finite &= scores.cols == 0 || std::isfinite(scores(i, 0) + scores(i, scores.cols - 1));
    }
    results_.scores.write(rows.begin, 0, strided(scores));
    return finite;
  }

  /// Writes the rows' distances, given their scores.
  bool measure(Range rows, const Room& room) const {
    const View<T> scores = room.scores.top(rows.size());
    const auto negate = [&] {
      for (Index i = 0; i < scores.rows * scores.stride; ++i) scores.data[i] = -scores.data[i];
    };
    double* const lengths = results_.distances + rows.begin;
    std::fill_n(lengths, rows.size(), 0.0);
    negate();
    for (Range cols = slice_at(0, room); cols.size() > 0; cols = slice_at(cols.end, room)) {
      kernels<T>().add_lengths(residuals(rows, cols, room), lengths);
    }
    negate();
    return std::all_of(lengths, lengths + rows.size(), [](double x) { return std::isfinite(x); });
  }

  /// The room holds the negated scores, and still holds the tile if that is the only slice.
  View<T> residuals(Range rows, Range cols, const Room& room) const {
    const View<T> scores = room.scores.top(rows.size());
    if (!rescales_distances()) {
      const View<T> tile =
          cols.size() == terms_.cols ? room.tile.top(rows.size()) : standardized(rows, cols, room);
      components_.add_rows(scores, cols, tile);
      return tile;
    }
    const View<T> tile = shifted(rows, cols, room);
    const View<T> explained = room.explained.top(tile.rows).left(tile.cols);
    fill_zero(explained);
    components_.add_rows(scores, cols, explained);
    for (Index i = 0; i < tile.rows; ++i) {
      for (Index c = 0; c < tile.cols; ++c) {
        tile(i, c) +=
            explained(i, c) * terms_(units, cols.begin + c) - terms_(offsets, cols.begin + c);
      }
    }
    return tile;
  }

  DenseLayout layout_;
  const Model& model_;
  const RowResults& results_;
  Components<T> components_;
  Array<T> terms_;  ///< A row for each Term, with an entry for each column.
  bool standardizes_;
};

}  // namespace

bool apply_to_dense(Team& team, const RawMatrix& rows, const Model& model, Precision precision,
                    const RowResults& results) {
  return precision == Precision::float32 ? DenseRows<float>(rows, model, results).run(team)
                                         : DenseRows<double>(rows, model, results).run(team);
}

}  // namespace topsvd
