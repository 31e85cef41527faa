// Vectors as wide as the instruction set being compiled, from GCC and Clang's extensions.
#pragma once

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "kernels/kernels.hpp"

// Accumulators stay in registers only if every loop over them is unrolled.
#define TOPSVD_UNROLL _Pragma("GCC unroll 24")

namespace topsvd::TOPSVD_ISA {

#ifdef __AVX512F__
inline constexpr int vector_bytes = 64;
#elif defined(__AVX2__)
inline constexpr int vector_bytes = 32;
#else
inline constexpr int vector_bytes = 16;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr bool many_registers = true;  // 32 rather than 16
#else
inline constexpr bool many_registers = false;
#endif

template <class T>
inline constexpr int native_lanes = vector_bytes / static_cast<int>(sizeof(T));

template <class T, int Lanes>
struct VectorType {
  using type [[gnu::vector_size(Lanes * sizeof(T))]] = T;
  using unaligned [[gnu::vector_size(Lanes * sizeof(T)), gnu::aligned(1), gnu::may_alias]] = T;
};

template <class T, int Lanes = native_lanes<T>>
using Vec = typename VectorType<T, Lanes>::type;

template <int Lanes, class T>
TOPSVD_INLINE Vec<T, Lanes> load(const T* from) {
  return *reinterpret_cast<const typename VectorType<T, Lanes>::unaligned*>(from);
}

/// Reads `count` numbers, fewer than a vector holds. The other lanes are zero.
template <class T>
TOPSVD_INLINE Vec<T> load_first(const T* from, Index count) {
#ifdef __AVX512F__
  const auto wanted = static_cast<__mmask16>((1U << (count * sizeof(T) / 4)) - 1);
  return Vec<T>(_mm512_maskz_loadu_ps(wanted, from));
#elif defined(__AVX2__)
  const auto wanted = Vec<Word>{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<Word>(count * sizeof(T) / 4);
  return Vec<T>(_mm256_maskload_ps(reinterpret_cast<const float*>(from), __m256i(wanted)));
#else
  Vec<T> first = {};
  TOPSVD_UNROLL for (int lane = 0; lane < native_lanes<T>; ++lane) {
    if (lane < count) first[lane] = from[lane];
  }
  return first;
#endif
}

template <int Lanes, class T>
TOPSVD_INLINE void store(T* to, Vec<T, Lanes> value) {
  *reinterpret_cast<typename VectorType<T, Lanes>::unaligned*>(to) = value;
}

template <int Lanes, class T>
TOPSVD_INLINE void add_to(T* sum, Vec<T, Lanes> term) {
  store<Lanes>(sum, load<Lanes>(sum) + term);
}

template <int Lanes, class T>
TOPSVD_INLINE Vec<double, Lanes> load_as_double(const T* from) {
  // GCC 12 would convert a whole vector in halves, through memory.
#ifdef __AVX512F__
  if constexpr (std::is_same_v<T, float> && Lanes == 8)
    return _mm512_maskz_cvtps_pd(0xff, load<Lanes>(from));
  if constexpr (std::is_same_v<T, Word> && Lanes == 8)
    return _mm512_maskz_cvtepi32_pd(0xff, __m256i(load<Lanes>(from)));
#elif defined(__AVX2__)
  if constexpr (std::is_same_v<T, float> && Lanes == 4) return _mm256_cvtps_pd(load<Lanes>(from));
  if constexpr (std::is_same_v<T, Word> && Lanes == 4)
    return _mm256_cvtepi32_pd(__m128i(load<Lanes>(from)));
#endif
  return __builtin_convertvector(load<Lanes>(from), Vec<double, Lanes>);
}

inline constexpr bool has_lookup_of_four = vector_bytes >= 32;

/// For each lane, the entry of the table that its index's two lowest bits name. The table repeats
/// its four floats all along a register.
template <class Table, class Indices>
TOPSVD_INLINE Table look_up_four(Table table, [[maybe_unused]] Indices indices) {
#ifdef __AVX512F__
  return _mm512_maskz_permutevar_ps(0xffff, table, __m512i(indices));
#elif defined(__AVX2__)
  return _mm256_permutevar_ps(table, __m256i(indices));
#else
  return table;  // It is never called.
#endif
}

/// Left to itself, GCC works out every address of an unrolled tile beforehand, and spills them.
template <class T>
TOPSVD_INLINE T* opaque(T* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

/// A number in every lane, or a vector as it is.
template <class Entries, class Value>
TOPSVD_INLINE Entries spread(Value value) {
  return value - Entries{};
}

/// `factor` is a number or a vector.
template <class Factor, class Entries>
TOPSVD_INLINE void multiply_add(Entries& sum, Factor factor, Entries entries) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  // Left to itself, GCC spills a tile that fills the registers, or reloads a vector at each use.
  if constexpr (sizeof(Entries) == vector_bytes) {
    const auto factors = spread<Entries>(factor);
    Entries next = sum;
    if constexpr (std::is_same_v<Entries, Vec<float>>) {
      asm("vfmadd231ps %2, %1, %0" : "+x"(next) : "x"(factors), "x"(entries));
    } else {
      asm("vfmadd231pd %2, %1, %0" : "+x"(next) : "x"(factors), "x"(entries));
    }
    sum = next;
    return;
  }
#endif
  sum += factor * entries;
}

#ifdef __x86_64__
inline constexpr int integers_per_word = 2;
#elif defined(__ARM_FEATURE_DOTPROD)
inline constexpr int integers_per_word = 4;
#else
inline constexpr int integers_per_word = 0;  // NEON multiplies 16 bits no faster than floats.
#endif

/// Without VNNI, AVX-512 has no third port for the additions, and words only keep up with floats.
inline bool words_beat_floats() {
#ifdef __AVX512F__
  return __builtin_cpu_supports("avx512vnni");
#else
  return integers_per_word > 0;
#endif
}

/// Stored bytes go four to a word where one instruction multiplies them so.
inline int bytes_per_word() {
#ifdef __AVX512F__
  if (words_beat_floats()) return 4;
#endif
  return integers_per_word;
}

#ifdef __AVX512F__
inline constexpr Word four_ones = 0x01010101;

/// Adds 128 to each signed byte, which leaves it unsigned.
TOPSVD_INLINE Vec<Word> lifted(Vec<Word> bytes) { return bytes ^ ~(127 * four_ones); }

/// VNNI multiplies unsigned bytes by signed ones, and adds them in fours.
template <class Words>
TOPSVD_INLINE void multiply_add_bytes(Words& sum, Words unsigned_bytes, Words signed_bytes) {
  Words next = sum;
  asm("vpdpbusd %2, %1, %0" : "+v"(next) : "v"(unsigned_bytes), "v"(signed_bytes));
  sum = next;
}
#endif

/// For sums that may pass 32 bits on their way.
using WrappingWords = Vec<std::uint32_t>;

template <class Factor>
TOPSVD_INLINE void multiply_add(Vec<Word>& sum, Factor factor, Vec<Word> entries) {
  const auto factors = spread<Vec<Word>>(factor);
  Vec<Word> next = sum;
#ifdef __x86_64__
#ifdef __AVX512F__
  const auto products = _mm512_madd_epi16(__m512i(factors), __m512i(entries));
#elif defined(__AVX2__)
  const auto products = _mm256_madd_epi16(__m256i(factors), __m256i(entries));
#else
  const auto products = _mm_madd_epi16(__m128i(factors), __m128i(entries));
#endif
  next = Vec<Word>(WrappingWords(next) + WrappingWords(products));
  asm("" : "+v"(next));  // Integer sums may be reordered, and then they leave the registers.
#elif defined(__ARM_FEATURE_DOTPROD)
  next = vdotq_s32(next, int8x16_t(entries), int8x16_t(factors));
#else
  next += factors * entries;  // Never called: a word holds no integers here.
#endif
  sum = next;
}

/// Adds halves together until `Target` lanes are left.
template <int Target, class T, int Lanes>
TOPSVD_INLINE Vec<T, Target> fold(Vec<T, Lanes> value) {
  if constexpr (Lanes == Target) {
    return value;
  } else {
    Vec<T, Lanes / 2> halves[2];
    __builtin_memcpy(halves, &value, sizeof value);
    return fold<Target, T, Lanes / 2>(halves[0] + halves[1]);
  }
}

/// A ragged row ends in a vector that overlaps the one before. This is 1 in its last `fresh`
/// lanes and 0 in those that were already counted.
template <class T, int Lanes>
TOPSVD_INLINE Vec<T, Lanes> fresh_lanes(Index fresh) {
  static constexpr T ramp[32] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                                 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  return load<Lanes>(ramp + 16 - Lanes + fresh);
}

template <int Value>
struct Constant {
  static constexpr int value = Value;
};

/// Calls body(Constant<count>) for a count in [1, Most] that is known only at run time.
template <int Most, class Body>
TOPSVD_INLINE void with_constant(Index count, Body body) {
  if constexpr (Most > 1) {
    if (count < Most) {
      with_constant<Most - 1>(count, body);
      return;
    }
  }
  body(Constant<Most>{});
}

/// Calls body(Constant<lanes>) with the widest vector that fits in `count` numbers.
template <int Lanes, class Body>
TOPSVD_INLINE void with_lanes(Index count, Body body) {
  if constexpr (Lanes > 1) {
    if (count < Lanes) {
      with_lanes<(Lanes > 4 ? 4 : 1)>(count, body);
      return;
    }
  }
  body(Constant<Lanes>{});
}

/// Calls body(Constant<lanes>, the first of them) until `cols` are covered by vectors of doubles.
template <class Body>
TOPSVD_INLINE void for_each_vector(Range cols, Body body) {
  Index first = cols.begin;
  const auto in_vectors_of = [&](auto width) __attribute__((always_inline)) {
    for (; first + width.value <= cols.end; first += width.value) body(width, first);
  };
  in_vectors_of(Constant<native_lanes<double>>{});
  if constexpr (native_lanes<double> > 4) in_vectors_of(Constant<4>{});
  if constexpr (native_lanes<double> > 2) in_vectors_of(Constant<2>{});
  in_vectors_of(Constant<1>{});
}

/// An integer, because the address may be past the end of an array. GCC drops a call that does
/// nothing else, so such a caller must be inlined too.
TOPSVD_INLINE void fetch(std::uintptr_t address) {
  const auto* line = reinterpret_cast<const void*>(address);  // NOLINT(*-int-to-ptr)
  __builtin_prefetch(line, 0, 2);
}

/// Walks the upcoming memory at a pace that spreads it over a kernel's `steps`. The hardware
/// prefetcher would idle whenever a kernel works on what is already in cache. Memory serves several
/// streams faster than one, so the quarters are walked side by side.
class Prefetcher {
 public:
  TOPSVD_INLINE Prefetcher(Upcoming upcoming, Index steps)
      : next_(reinterpret_cast<std::uintptr_t>(upcoming.data)),
        row_bytes_(upcoming.rows == 1 ? upcoming.cols / streams : upcoming.cols),
        row_end_(next_ + row_bytes_),
        stride_(upcoming.stride),
        gap_(upcoming.rows == 1 ? row_bytes_ : ceil_div(upcoming.rows, streams) * stride_),
        pace_(least(2 * cache_line,
                    ceil_div(ceil_div(upcoming.rows, streams) * row_bytes_, steps + 1))) {
    if (pace_ == 0) {  // A null prefetch costs a page walk.
      next_ = reinterpret_cast<std::uintptr_t>(&idle);
      row_end_ = next_ + 1;
      gap_ = 0;
    }
  }

  TOPSVD_INLINE void step() {
    fetch_each(next_);
    if (pace_ > cache_line) [[unlikely]]
      fetch_each(next_ + cache_line);
    next_ += pace_;
    if (next_ >= row_end_) [[unlikely]] {
      fetch_each(row_end_ - 1);
      row_end_ += stride_;
      next_ = row_end_ - row_bytes_;
    }
  }

 private:
  static constexpr Index streams = 4;
  static constexpr char idle = 0;

  TOPSVD_INLINE void fetch_each(std::uintptr_t address) const {
    TOPSVD_UNROLL for (Index s = 0; s < streams; ++s) fetch(address + s * gap_);
  }

  std::uintptr_t next_;
  Index row_bytes_;
  std::uintptr_t row_end_;
  Index stride_;
  Index gap_;
  Index pace_;
};

/// Calls body(row) for each row, with a step of the Prefetcher now and then.
template <int RowsPerStep, class Body>
TOPSVD_INLINE void for_each_row(Index rows, Prefetcher& ahead, Body body) {
  Index i = 0;
  for (; i + RowsPerStep <= rows; i += RowsPerStep) {
#pragma GCC unroll 4
    for (Index u = 0; u < RowsPerStep; ++u) body(i + u);
    ahead.step();
  }
  for (; i < rows; ++i) body(i);
}

}  // namespace topsvd::TOPSVD_ISA
