// Converts any stored number to the working type.
#pragma once

#include "kernels/simd.hpp"

namespace topsvd::TOPSVD_ISA {

struct Boolean {
  std::uint8_t byte;
  TOPSVD_INLINE explicit operator float() const { return byte != 0 ? 1 : 0; }
};

struct Half {
  std::uint16_t bits;

  TOPSVD_INLINE explicit operator float() const {
    const std::uint32_t magnitude = bits & 0x7fffU;
    const std::uint32_t sign = (bits & 0x8000U) << 16U;
    const std::uint32_t rebias = magnitude >= 0x7c00U ? 224U << 23U : 112U << 23U;
    const std::uint32_t normal = (magnitude << 13U) + rebias;
    const auto subnormal = __builtin_bit_cast(
        std::uint32_t, static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
    const std::uint32_t is_normal = magnitude >= 0x400U ? ~0U : 0U;  // A mask vectorises.
    return __builtin_bit_cast(float, (normal & is_normal) | (subnormal & ~is_normal) | sign);
  }
};

/// The upper half of a float.
struct BrainFloat {
  std::uint16_t bits;
  TOPSVD_INLINE explicit operator float() const {
    return __builtin_bit_cast(float, static_cast<std::uint32_t>(bits) << 16U);
  }
};

/// PLINK 1's calls, four to a byte from its low bits up: two copies of allele 1, missing, one,
/// none.
struct Genotype {};

template <class Stored, class T, bool Swapped>
TOPSVD_INLINE T read(const std::byte* at) {
  Stored value;
  if constexpr (Swapped) {
    std::byte reversed[sizeof value];
    for (unsigned i = 0; i < sizeof value; ++i) reversed[i] = at[sizeof value - 1 - i];
    __builtin_memcpy(&value, reversed, sizeof value);
  } else {
    __builtin_memcpy(&value, at, sizeof value);
  }
  if constexpr (std::is_class_v<Stored>) {
    return static_cast<float>(value);
  } else {
    return static_cast<T>(value);
  }
}

/// Entries that are missing become NaN, or their fill.
template <class T, class Entry>
TOPSVD_INLINE void map_row(Entry entry, Affine<T> map, Index row, Index count, T* __restrict to) {
  const auto code = static_cast<T>(map.missing_code);
  const bool selects = map.fill != nullptr || !__builtin_isnan(code);
  const auto write = [&](auto mapped, auto fill) __attribute__((always_inline)) {
    if (!selects) {
      for (Index c = 0; c < count; ++c) to[c] = mapped(entry(c), c);
      return;
    }
    for (Index c = 0; c < count; ++c) {
      const T value = entry(c);
      const T choices[] = {mapped(value, c), fill(c)};
      to[c] = (value == code) | __builtin_isnan(value) ? choices[1] : choices[0];
    }
  };
  constexpr auto nan = static_cast<T>(__builtin_nan(""));
  if (map.per_row || (map.multiplier == nullptr && map.shift == nullptr && map.fill == nullptr)) {
    const T multiplier = map.multiplier == nullptr ? 1 : map.multiplier[row];
    const T shift = map.shift == nullptr ? 0 : map.shift[row];
    const T fill = map.fill == nullptr ? nan : map.fill[row];
    write([=](T x, Index) { return x * multiplier - shift; }, [=](Index) { return fill; });
  } else if (map.multiplier == nullptr && map.shift != nullptr &&
             selects == (map.fill != nullptr)) {
    write([&](T x, Index c) { return x - map.shift[c]; }, [&](Index c) { return map.fill[c]; });
  } else {
    const auto at = [](const T* values, Index c, T absent) {
      return values == nullptr ? absent : values[c];
    };
    write([&](T x, Index c) { return x * at(map.multiplier, c, 1) - at(map.shift, c, 0); },
          [&](Index c) { return at(map.fill, c, nan); });
  }
}

template <class Stored, class T>
TOPSVD_INLINE void stage_row(const RawMatrix& from, Affine<T> map, Index i, T* to) {
  const std::byte* row = from.data + i * from.row_step;
  const Index step = from.col_step;
  const bool swapped = from.swapped;
  if (step == bytes_of<Stored> && !swapped) {
    map_row([row](Index c) { return read<Stored, T, false>(row + c * bytes_of<Stored>); }, map, i,
            from.cols, to);
    return;
  }
  if (std::is_floating_point_v<Stored> && step == 2 * bytes_of<Stored> && !swapped) {
    // One part of each complex number.
    map_row([row](Index c) { return read<Stored, T, false>(row + 2 * c * bytes_of<Stored>); }, map,
            i, from.cols, to);
    return;
  }
  const auto scattered = [=](Index c) {
    return swapped ? read<Stored, T, true>(row + c * step) : read<Stored, T, false>(row + c * step);
  };
  map_row(scattered, map, i, from.cols, to);
}

/// Along one variant, the map is applied to the four codes and not to each call.
template <class T>
TOPSVD_INLINE void stage_genotypes(const RawMatrix& from, Affine<T> map, Index i, T* to) {
  constexpr T dosages[] = {2, static_cast<T>(__builtin_nan("")), 1, 0};
  const Index first = from.skipped + i * from.row_step;
  const auto code = [&](Index c) {
    const Index at = first + c * from.col_step;
    return static_cast<unsigned>(from.data[at / 4]) >> static_cast<unsigned>(at % 4 * 2) & 3U;
  };
  if (from.col_step != 1 || (!map.per_row && (map.multiplier || map.shift || map.fill))) {
    map_row([&](Index c) { return dosages[code(c)]; }, map, i, from.cols, to);
    return;
  }
  T values[4];
  map_row([&](Index c) { return dosages[c]; }, map, i, 4, values);
  constexpr int lanes = native_lanes<T>;
  using Calls = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  Vec<Calls, lanes> low_bits;
  for (int lane = 0; lane < lanes; ++lane) low_bits[lane] = Calls{1} << (2 * lane);
  const Vec<T> choices[] = {spread<Vec<T>>(values[0]), spread<Vec<T>>(values[1]),
                            spread<Vec<T>>(values[2]), spread<Vec<T>>(values[3])};
  Index c = 0;
  for (; c < from.cols && (first + c) % 4 != 0; ++c) to[c] = values[code(c)];
  for (const std::byte* at = from.data + (first + c) / 4; c + 16 <= from.cols; c += 16, at += 4) {
    const auto calls = read<std::uint32_t, Calls, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__>(at);
    TOPSVD_UNROLL for (int lane = 0; lane < 16; lane += lanes) {
      const auto word = spread<Vec<Calls, lanes>>(calls >> (2 * lane));
      const auto even = (word & low_bits) == 0;
      store<lanes>(to + c + lane, (word & (low_bits + low_bits)) == 0
                                      ? (even ? choices[0] : choices[1])
                                      : (even ? choices[2] : choices[3]));
    }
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
  const auto code = spread<Values>(static_cast<T>(map.missing_code));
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
        Values result = value - shift;
        if constexpr (Fills) {
          result = value != value ? fill : value == code ? fill : result;  // NOLINT(*-redundant-*)
        }
        store<Lanes>(to.row(i) + c, result);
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
    const bool only_shifts =
        shifts_columns && map.fill == nullptr && __builtin_isnan(map.missing_code);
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
