// What the instruction set being compiled offers. This folder holds every conditional on it.
#pragma once

#ifdef __x86_64__
#include <immintrin.h>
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
inline constexpr bool many_registers = true;  // There are 32 vector registers, not 16.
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

/// A number in every lane, or a vector as it is.
template <class Entries, class Value>
TOPSVD_INLINE Entries broadcast(Value value) {
  return value - Entries{};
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

/// A run of 16 bytes, repeated all along a register.
template <class T>
TOPSVD_INLINE Vec<T> repeat_16_bytes(const T* from) {
  const auto run = load<16 / sizeof(T)>(from);
#ifdef __AVX512F__
  return Vec<T>(_mm512_maskz_broadcast_f32x4(0xffff, __m128(run)));
#elif defined(__AVX2__)
  return Vec<T>(_mm256_broadcastsi128_si256(__m128i(run)));
#else
  return run;
#endif
}

/// `factor` is a number or a vector.
template <class Factor, class Entries>
TOPSVD_INLINE void multiply_add(Entries& sum, Factor factor, Entries entries) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  // Left to itself, GCC spills a tile that fills the registers, or reloads a vector at each use.
  if constexpr (sizeof(Entries) == vector_bytes) {
    const auto factors = broadcast<Entries>(factor);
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

}  // namespace topsvd::TOPSVD_ISA
