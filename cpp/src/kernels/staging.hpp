// Converts stored rows to the working type, and shifts, scales and fills them.
#pragma once

#include "kernels/genotypes.hpp"

namespace topsvd::TOPSVD_ISA {

template <class Values>
TOPSVD_INLINE Values filled(Values value, Values code, Values fill, Values mapped) {
  return value != value ? fill : value == code ? fill : mapped;  // NOLINT(*-redundant-*)
}

/// One of a map's three terms, along a row.
template <class T, int Lanes>
class MapTerm {
 public:
  TOPSVD_INLINE MapTerm(const T* given, T absent, bool per_row, Index row, Index first_col)
      : varies_(given != nullptr && !per_row), each_(varies_ ? given + first_col : nullptr) {
    if (!varies_) all_ = broadcast<Vec<T, Lanes>>(given == nullptr ? absent : given[row]);
  }
  TOPSVD_INLINE Vec<T, Lanes> at(Index c) const { return varies_ ? load<Lanes>(each_ + c) : all_; }

 private:
  bool varies_;
  const T* each_;
  Vec<T, Lanes> all_ = {};
};

/// Applies any map to columns `cols` of a row. Entries that are missing become NaN, or their fill.
template <class T>
[[gnu::noinline]] void map_values(const T* values, const Affine<T>& map, Index row, Range cols,
                                  T* to) {
  if (cols.size() == 0) return;
  with_lanes<native_lanes<T>>(cols.size(), [&](auto width) __attribute__((always_inline)) {
    constexpr int lanes = decltype(width)::value;
    using Term = MapTerm<T, lanes>;
    const Term multiplier(map.multiplier, 1, map.per_row, row, cols.begin);
    const Term shift(map.shift, 0, map.per_row, row, cols.begin);
    const Term fill(map.fill, static_cast<T>(__builtin_nan("")), map.per_row, row, cols.begin);
    const auto code = broadcast<Vec<T, lanes>>(static_cast<T>(map.missing_code));
    for (Index next = 0; next < cols.size(); next += lanes) {
      const Index c = least(next, cols.size() - lanes);  // The last vector overlaps the one before.
      const auto value = load<lanes>(values + c);
      store<lanes>(to + c, filled(value, code, fill.at(c), value * multiplier.at(c) - shift.at(c)));
    }
  });
}

/// Decodes first and maps afterwards, since a single loop for every map, type and layout would take
/// minutes to compile.
template <class T, class Entry>
TOPSVD_INLINE void decode_then_map(Entry entry, const Affine<T>& map, Index row, Index count,
                                   T* to) {
  constexpr Index chunk = 2048 / bytes_of<T>;
  alignas(cache_line) T values[chunk];
  for (Index first = 0; first < count; first += chunk) {
    const Range cols = Range{0, count}.piece(first, chunk);
    for (Index c = 0; c < cols.size(); ++c) values[c] = entry(first + c);
    map_values(values, map, row, cols, to + first);
  }
}

/// The commonest maps are applied while decoding.
template <class T, class Entry>
TOPSVD_INLINE void map_row(Entry entry, const Affine<T>& map, Index row, Index count,
                           T* __restrict to) {
  const T* multipliers = map.multiplier;
  const T* shifts = map.shift;
  const bool uniform = map.per_row || (multipliers == nullptr && shifts == nullptr);
  if (map.selects() || (!uniform && shifts == nullptr)) {
    decode_then_map(entry, map, row, count, to);
  } else if (uniform) {
    const T multiplier = multipliers == nullptr ? 1 : multipliers[row];
    const T shift = shifts == nullptr ? 0 : shifts[row];
    for (Index c = 0; c < count; ++c) to[c] = entry(c) * multiplier - shift;
  } else if (multipliers == nullptr) {
    for (Index c = 0; c < count; ++c) to[c] = entry(c) - shifts[c];
  } else {
    for (Index c = 0; c < count; ++c) to[c] = entry(c) * multipliers[c] - shifts[c];
  }
}

template <class Stored, class T>
TOPSVD_INLINE void stage_row(const RawMatrix& from, const Affine<T>& map, Index i, T* to) {
  const std::byte* row = from.data + i * from.row_step;
  const Index step = from.col_step;
  const auto in_steps_of = [&](Index bytes) __attribute__((always_inline)) {
    map_row([=](Index c) { return read<Stored, T, false>(row + c * bytes); }, map, i, from.cols,
            to);
  };
  if (from.swapped) {
    decode_then_map([=](Index c) { return read<Stored, T, true>(row + c * step); }, map, i,
                    from.cols, to);
  } else if (std::is_same_v<Stored, T> && step == bytes_of<T> && map.selects()) {
    map_values(reinterpret_cast<const T*>(row), map, i, {0, from.cols}, to);
  } else if (step == bytes_of<Stored>) {
    in_steps_of(bytes_of<Stored>);
  } else if (std::is_floating_point_v<Stored> && step == 2 * bytes_of<Stored>) {
    in_steps_of(2 * bytes_of<Stored>);  // One part of each complex number.
  } else {
    in_steps_of(step);
  }
}

/// Along one variant, the map is applied to the four codes and not to each call.
template <class T>
TOPSVD_INLINE void stage_genotypes(const RawMatrix& from, Affine<T> map, Index i, T* to) {
  constexpr T dosages[] = {dosage_of_code[0], dosage_of_code[1], dosage_of_code[2],
                           dosage_of_code[3]};
  const Index first = from.skipped + i * from.row_step;
  const auto code = [&](Index c) {
    const Index at = first + c * from.col_step;
    return static_cast<unsigned>(from.data[at / 4]) >> static_cast<unsigned>(at % 4 * 2) & 3U;
  };
  if (from.col_step != 1 || (!map.per_row && (map.multiplier || map.shift || map.fill))) {
    decode_then_map([&](Index c) { return dosages[code(c)]; }, map, i, from.cols, to);
    return;
  }
  T values[4];
  map_values(dosages, map, i, {0, 4}, values);
  const CallDecoder<T> decoder(values);
  Index c = 0;
  for (; c < from.cols && (first + c) % 4 != 0; ++c) to[c] = values[code(c)];
  for (const std::byte* at = from.data + (first + c) / 4; c + 16 <= from.cols; c += 16, at += 4) {
    decoder.decode(at, to + c);
  }
  for (; c < from.cols; ++c) to[c] = values[code(c)];
}

template <class T>
void apply_mask(const RawMatrix& from, Affine<T> map, Index i, T* __restrict to) {
  const std::uint8_t* mask = &from.mask(i, 0);
  const auto overwrite = [&](auto fill) __attribute__((always_inline)) {
    for (Index c = 0; c < from.cols; ++c) {
      const T choices[] = {to[c], fill(c)};
      to[c] = mask[c * from.mask.col_stride] != 0 ? choices[1] : choices[0];
    }
  };
  if (map.fill != nullptr && !map.per_row) return overwrite([&](Index c) { return map.fill[c]; });
  const T fill = map.fill == nullptr ? static_cast<T>(__builtin_nan("")) : map.fill[i];
  overwrite([fill](Index) { return fill; });
}

/// The commonest map, which shifts each column and may fill it. This fetches ahead as it goes,
/// loads each shift once for several rows, and spends nothing on starting a row, which may be
/// short.
template <int Lanes, bool Fills, class Stored, class T>
void stage_shifted(const RawMatrix from, const Affine<T> map, const View<T> to) {
  using Values = Vec<T, Lanes>;
  const Index height = from.cols * bytes_of<T> > 4096 ? 4 : 1;  // Short rows are read in order.
  const auto code = broadcast<Values>(static_cast<T>(map.missing_code));
  const bool fetches = map.upcoming.rows > 0;
  Prefetcher ahead(map.upcoming, ceil_div(from.rows, height) * (from.cols / Lanes));
  for (Index top = 0; top < from.rows; top += height) {
    const auto convert = [&](Index c, Index bottom) __attribute__((always_inline)) {
      const Values shift = load<Lanes>(map.shift + c);
      const Values fill = Fills ? load<Lanes>(map.fill + c) : shift;
      for (Index i = top; i < bottom; ++i) {
        Vec<Stored, Lanes> stored;
        __builtin_memcpy(&stored, from.data + i * from.row_step + c * bytes_of<Stored>,
                         sizeof stored);
        const auto value = __builtin_convertvector(stored, Values);
        store<Lanes>(to.row(i) + c,
                     Fills ? filled(value, code, fill, value - shift) : value - shift);
      }
      if (fetches) ahead.step();
    };
    const auto convert_rows = [&](Index bottom) __attribute__((always_inline)) {
      for (Index c = 0; c + Lanes < from.cols; c += Lanes) convert(c, bottom);
      convert(from.cols - Lanes, bottom);  // The last vector overlaps the one before.
    };
    height == 1 ? convert_rows(top + 1) : convert_rows(least(top + height, from.rows));
  }
}

template <class Stored, class T>
void stage_from(RawMatrix from, Affine<T> map, View<T> to) {
  if constexpr (std::is_floating_point_v<Stored>) {
    const bool plain =
        from.col_step == bytes_of<Stored> && !from.swapped && from.mask.data == nullptr;
    const bool shifts_columns = !map.per_row && map.multiplier == nullptr && map.shift != nullptr;
    constexpr Index short_row = 128;
    if (plain && shifts_columns && from.cols >= native_lanes<T> && map.fill != nullptr) {
      return stage_shifted<native_lanes<T>, true, Stored>(from, map, to);
    }
    const bool only_shifts = shifts_columns && !map.selects();
    if (plain && only_shifts && from.cols > 0 && from.cols <= short_row) {
      return with_lanes<native_lanes<T>>(from.cols, [&](auto lanes) {
        stage_shifted<decltype(lanes)::value, false, Stored>(from, map, to);
      });
    }
  }
  for (Index i = 0; i < from.rows; ++i) {
    if constexpr (std::is_same_v<Stored, Genotype>) {
      stage_genotypes(from, map, i, to.row(i));
    } else {
      stage_row<Stored>(from, map, i, to.row(i));
    }
    if (from.mask.data != nullptr) apply_mask(from, map, i, to.row(i));
  }
}

template <class T>
void stage(const RawMatrix& from, Affine<T> map, View<T> to) {
  using Stager = void (*)(RawMatrix, Affine<T>, View<T>);
#define TOPSVD_STAGER(name, Decoder, ...) stage_from<Decoder, T>,
  static constexpr Stager stagers[] = {TOPSVD_ELEMENTS(TOPSVD_STAGER)};
#undef TOPSVD_STAGER
  stagers[static_cast<int>(from.element)](from, map, to);
}

}  // namespace topsvd::TOPSVD_ISA
