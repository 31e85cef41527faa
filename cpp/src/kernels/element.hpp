// The types that X's entries may have. A new one needs a row here and a decoder in decoders.hpp.
#pragma once

#include <cstddef>

#include "support/view.hpp"

// Name, decoder, NumPy's kind, bits, whether it is a whole number below 256, and whether its
// results are float32. NumPy has no kind for the last two: "V" is its raw bytes, "G" is ours.
// clang-format off
#define TOPSVD_ELEMENTS(ROW)                       \
  ROW(boolean,  Boolean,       'b', 8,  true,  false) \
  ROW(int8,     std::int8_t,   'i', 8,  true,  false) \
  ROW(uint8,    std::uint8_t,  'u', 8,  true,  false) \
  ROW(int16,    std::int16_t,  'i', 16, false, false) \
  ROW(uint16,   std::uint16_t, 'u', 16, false, false) \
  ROW(int32,    std::int32_t,  'i', 32, false, false) \
  ROW(uint32,   std::uint32_t, 'u', 32, false, false) \
  ROW(int64,    std::int64_t,  'i', 64, false, false) \
  ROW(uint64,   std::uint64_t, 'u', 64, false, false) \
  ROW(float16,  Half,          'f', 16, false, true)  \
  ROW(float32,  float,         'f', 32, false, true)  \
  ROW(float64,  double,        'f', 64, false, false) \
  ROW(bfloat16, BrainFloat,    'V', 16, false, true)  \
  ROW(genotype, Genotype,      'G', 2,  true,  true)
// clang-format on

namespace topsvd {

#define TOPSVD_NAME(name, ...) name,
enum class Element : std::uint8_t { TOPSVD_ELEMENTS(TOPSVD_NAME) };
#undef TOPSVD_NAME

struct ElementInfo {
  Element element;
  char kind;
  int bits;
  bool small_integer;
  bool float_results;
};

#define TOPSVD_INFO(name, decoder, ...) {Element::name, __VA_ARGS__},
inline constexpr ElementInfo element_table[] = {TOPSVD_ELEMENTS(TOPSVD_INFO)};
#undef TOPSVD_INFO

TOPSVD_INLINE constexpr const ElementInfo& info(Element element) {
  return element_table[static_cast<int>(element)];
}

/// What each 2-bit code of a genotype stands for: copies of allele 1, or a missing call.
inline constexpr float dosage_of_code[] = {2, __builtin_nanf(""), 1, 0};

template <class T>
inline constexpr Element element_of =
    std::is_same_v<T, float> ? Element::float32 : Element::float64;

/// A user's numbers, however they are stored. They need no alignment.
struct RawMatrix {
  const std::byte* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index row_step = 0;  ///< In bytes, or in entries where several share a byte.
  Index col_step = 0;
  Element element = Element::float64;
  bool swapped = false;              ///< Not in this machine's byte order.
  Index skipped = 0;                 ///< Where entries share bytes, how many come before the first.
  Strided<const std::uint8_t> mask;  ///< Not zero where an entry is missing. May be null.

  TOPSVD_INLINE bool packed() const { return info(element).bits < 8; }

  /// Whether kernels can read the rows where they lie, through `view`.
  template <class T>
  TOPSVD_INLINE bool readable_as() const {
    return element == element_of<T> && !swapped && col_step == bytes_of<T> &&
           row_step % bytes_of<T> == 0 && mask.data == nullptr &&
           reinterpret_cast<std::uintptr_t>(data) % sizeof(T) == 0;
  }
  template <class T>
  TOPSVD_INLINE View<const T> view() const {
    return {reinterpret_cast<const T*>(data), rows, cols, row_step / bytes_of<T>};
  }

  TOPSVD_INLINE RawMatrix part(Range row_range, Range col_range) const {
    RawMatrix result = *this;
    const Index steps = row_range.begin * row_step + col_range.begin * col_step;
    (packed() ? void(result.skipped += steps) : void(result.data += steps));
    if (mask.data != nullptr) result.mask.data = &mask(row_range.begin, col_range.begin);
    result.rows = row_range.size();
    result.cols = col_range.size();
    return result;
  }

  /// Every `row_gap`-th row and `col_gap`-th column.
  TOPSVD_INLINE RawMatrix thinned(Index row_gap, Index col_gap) const {
    RawMatrix result = part({0, ceil_div(rows, row_gap)}, {0, ceil_div(cols, col_gap)});
    result.row_step *= row_gap;
    result.col_step *= col_gap;
    result.mask.row_stride *= row_gap;
    result.mask.col_stride *= col_gap;
    return result;
  }

  TOPSVD_INLINE RawMatrix transpose() const {
    return {data, cols, rows, col_step, row_step, element, swapped, skipped, transposed(mask)};
  }
};

TOPSVD_INLINE RawMatrix raw_view(ConstBlock block) {
  return {reinterpret_cast<const std::byte*>(block.data), block.rows, block.cols, 8 * block.stride,
          8};
}

}  // namespace topsvd
