// The three ways in which a panel of B's rows is made ready and multiplied by itself: in floating
// point, rounded to 16 bits, or as the bytes that are stored. Sparse rows have a fourth,
// in sparse/gram_panel.hpp.
//
// Once cleared, each takes a panel through `load`, `prepare` and `multiply`. Within one of those
// the workers that share it touch different memory, so nothing is done twice, however many they
// are. Unless it `rounds_as_double`, a panel's sums are exact, or far coarser than the totals.
#pragma once

#include "linalg/blocks.hpp"
#include "sources/gram_sweep.hpp"
#include "sources/quantization_sums.hpp"

namespace topsvd {

/// Workers share out a panel's columns in whole cache lines, and whole strips of words.
inline constexpr Index column_grain = 48;

class Words {
 public:
  Words(Index rows, Index cols)
      : cols_(cols),
        strips_(ceil_div(cols, active_kernels().integer.strip),
                rows * active_kernels().integer.strip) {}

  void clear(GramPart own) const { clear_share(strips_, own.part, own.parts); }
  WordStrips top(Index rows) const { return {strips_, rows, cols_}; }

 private:
  Index cols_;
  Array<Word> strips_;
};

/// Where one group of workers keeps its totals.
struct GramTotals {
  Block gram;
  Block below;  ///< The further rows of Entries::gram.
  const Moments& moments;
};

/// B's rows in floating point. Their moments are summed on the way.
template <class T>
class StagedPanel {
 public:
  using Input = FloatRows<T>;

  StagedPanel(const GramJob& job, const Input& input, Index rows)
      : job_(job), load_(input.load), buffer_(rows, job.storage.inner()) {}

  void clear(GramPart own) const { clear_share(buffer_, own.part, own.parts); }

  void load(Range rows, Range own) const {
    load_(own, buffer_.row_range({own.begin - rows.begin, own.end - rows.begin}));
  }

  void prepare(Range rows, Range cols, const GramTotals& totals) const {
    const View<T> panel = buffer_.top(rows.size());
    if (job_.moments != nullptr) {
      kernels<T>().column_moments(panel.col_range(cols), nullptr,
                                  from_index(job_.weights, rows.begin),
                                  totals.moments.from(cols.begin, job_.standardization), {});
      totals.moments.settle(cols);
    }
    job_.terms.complete_panel(panel, rows.begin, cols);
  }

  View<const T> entries(Index rows) const { return buffer_.top(rows); }

 private:
  const GramJob& job_;
  const PanelLoader<T>& load_;
  Array<T> buffer_;
};

template <class T>
class FloatPanel : public StagedPanel<T> {
 public:
  static constexpr bool rounds_as_double = std::is_same_v<T, double>;

  /// A panel is short enough that a float sum of 8-bit products is exact: 256 * 255^2 < 2^24. Half
  /// as many rows make better use of L1. That pays for a small Gram matrix, where adding to the
  /// totals twice as often is cheap.
  static Index most_rows(Index size) {
    const Tiles& tiles = active_profile().tiles;
    const Index most_cols =
        std::is_same_v<T, float> ? tiles.short_panel_float_cols : tiles.short_panel_double_cols;
    return size <= most_cols ? 128 : 256;
  }

  FloatPanel(const GramJob& job, const FloatRows<T>& input, Index rows, int parts)
      : StagedPanel<T>(job, input, rows),
        scratch_rows_(std::max(rows, least(job.storage.inner(), tallest_gram_scratch))),
        scratch_(parts * scratch_rows_, gram_scratch_width<T>),
        probes_(Array<T>::copy_of(job.probes)),
        probed_(probes_.rows, rows),
        probe_images_(probes_.rows, job.storage.inner()) {}

  void multiply(Index rows, GramPart own, const GramTotals& totals, Upcoming upcoming) const {
    const View<const T> panel = this->entries(rows);
    const Range probes = share(probes_.rows, own.part, own.parts);
    if (probes.size() > 0) {
      const View<T> products = probed_.row_range(probes);
      const View<T> images = probe_images_.row_range(probes);
      fill_zero(products);
      fill_zero(images);
      kernels<T>().dots(panel, probes_.row_range(probes), products, {});
      kernels<T>().combine(panel, products, images, {});
      add(images, totals.below.row_range(probes));
    }
    kernels<T>().gram(panel, scratch_.row(own.part * scratch_rows_), totals.gram, own, upcoming);
  }

 private:
  Index scratch_rows_;
  Array<T> scratch_;
  Array<T> probes_;
  Array<T> probed_;
  Array<T> probe_images_;
};

template <class T>
class QuantizedPanel {
 public:
  using Input = FloatRows<T>;
  static constexpr bool rounds_as_double = false;

  static Index most_rows(Index /*size*/) { return tallest_quantized_panel; }

  QuantizedPanel(const GramJob& job, const Input& input, Index rows, int /*parts*/)
      : job_(job),
        unshifted_(input.unshifted),
        staged_(job, input, in_place() ? 0 : rows),
        words_(ceil_div(rows, 2), job.storage.inner()),
        columns_(Matrix::zeros(3, round_up(job.storage.inner(), column_grain))) {}

  void clear(GramPart own) const {
    staged_.clear(own);
    words_.clear(own);
  }

  void load(Range rows, Range own) const {
    if (!in_place()) staged_.load(rows, own);
  }

  void prepare(Range rows, Range cols, const GramTotals& totals) const {
    const Standardization& standardization = job_.standardization;
    // The kernel takes plain moments anyway, to choose its units.
    const bool plain = !standardization.has_thin_terms() && !standardization.allows_missing;
    const bool shares_moments = plain && job_.moments != nullptr;
    if (!plain) staged_.prepare(rows, cols, totals);
    const QuantizedColumns columns{
        columns_.row(0), columns_.row(1), columns_.row(2),
        shares_moments ? totals.moments.from(0, standardization) : MomentSums{}};
    const WordStrips words = words_.top(ceil_div(rows.size(), 2));
    kernels<T>().quantize(in_place() ? unshifted_.row_range(rows) : staged_.entries(rows.size()),
                          in_place() ? from_index(standardization.shift, 0) : nullptr, cols,
                          standardization.first_line + rows.begin, words, columns);
    if (shares_moments) totals.moments.settle(cols);
    QuantizationSums{totals.below}.include(columns, cols);
  }

  void multiply(Index rows, GramPart own, const GramTotals& totals, Upcoming upcoming) const {
    active_kernels().integer.gram(words_.top(ceil_div(rows, 2)), columns_.row(0), totals.gram, own,
                                  upcoming);
  }

 private:
  bool in_place() const { return unshifted_.rows > 0; }

  const GramJob& job_;
  View<const T> unshifted_;
  StagedPanel<T> staged_;
  Words words_;
  Matrix columns_;
};

/// Its sums are those of the signed bytes, and its moments those of the shifted entries.
class StoredBytePanel {
 public:
  struct Input {
    Strided<const std::uint8_t> bytes;
    bool is_signed;
    const double* gaps;  ///< As in BytePanel.
  };
  static constexpr bool rounds_as_double = false;

  static Index most_rows(Index /*size*/) { return 768; }

  StoredBytePanel(const GramJob& job, const Input& input, Index rows, int /*parts*/)
      : job_(job),
        all_(input),
        gathered_(input.bytes.col_stride == 1 ? 0 : rows, job.storage.inner()),
        per_word_(active_kernels().integer.bytes_per_word()),
        words_(ceil_div(rows, per_word_), job.storage.inner()),
        units_(round_up(job.storage.inner(), column_grain), 1) {}

  void clear(GramPart own) const { words_.clear(own); }

  /// Rows that are not contiguous are gathered a few columns at a time, so that those stay in
  /// cache.
  void load(Range rows, Range own) const {
    constexpr Index run = 8;
    for (Index first = 0; gathered_.rows > 0 && first < gathered_.cols; first += run) {
      const auto from = all_.bytes.part(own, Range{0, gathered_.cols}.piece(first, run));
      for (Index i = 0; i < from.rows; ++i) {
        std::uint8_t* to = gathered_.row(own.begin - rows.begin + i) + first;
        for (Index c = 0; c < from.cols; ++c) to[c] = from(i, c);
      }
    }
  }

  void prepare(Range rows, Range cols, const GramTotals& totals) const {
    const WordStrips words = words_.top(ceil_div(rows.size(), per_word_));
    const View<const std::uint8_t> stored{&all_.bytes(rows.begin, 0), rows.size(), all_.bytes.cols,
                                          all_.bytes.row_stride};
    active_kernels().integer.pack_bytes(
        {gathered_.rows > 0 ? gathered_.top(rows.size()) : stored, all_.is_signed, all_.gaps}, cols,
        words, totals.moments.from(0, job_.standardization));
    totals.moments.settle(cols);
  }

  void multiply(Index rows, GramPart own, const GramTotals& totals, Upcoming upcoming) const {
    active_kernels().integer.byte_gram(words_.top(ceil_div(rows, per_word_)), units_.data(),
                                       totals.gram, own, upcoming);
  }

 private:
  const GramJob& job_;
  const Input& all_;
  Array<std::uint8_t> gathered_;
  Index per_word_;
  Words words_;
  Vector units_;
};

}  // namespace topsvd
