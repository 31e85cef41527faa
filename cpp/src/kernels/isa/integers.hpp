// Products of words, each of which holds two 16-bit integers or four bytes.
#pragma once

#include "kernels/simd.hpp"

namespace topsvd::TOPSVD_ISA {

/// A tile of a Gram matrix's sums. Its vectors come from L2, so it uses each as often as the
/// registers allow.
inline constexpr int gram_tile_rows = many_registers ? 8 : 4;
inline constexpr int gram_tile_vectors = 3;
inline constexpr int gram_rows_per_step = 32;

/// For sums that may pass 32 bits on their way.
using WrappingWords = Vec<std::uint32_t>;

/// In each lane, adds the dot product of two pairs.
TOPSVD_INLINE void multiply_add_pairs(Vec<Word>& sum, Vec<Word> factors, Vec<Word> entries) {
#ifdef __AVX512F__
  const auto products = _mm512_madd_epi16(__m512i(factors), __m512i(entries));
#elif defined(__AVX2__)
  const auto products = _mm256_madd_epi16(__m256i(factors), __m256i(entries));
#else
  const auto products = WrappingWords(factors >> 16) * WrappingWords(entries >> 16) +
                        WrappingWords(Vec<Word>(WrappingWords(factors) << 16U) >> 16) *
                            WrappingWords(Vec<Word>(WrappingWords(entries) << 16U) >> 16);
#endif
  auto next = Vec<Word>(WrappingWords(sum) + WrappingWords(products));
#ifdef __AVX2__
  // Without this barrier, the compiler reorders the integer sums and spills them.
  asm("" : "+v"(next));
#endif
  sum = next;
}

/// Signed bytes as 16-bit integers.
template <class Integers, class Bytes>
TOPSVD_INLINE Integers widen_bytes(Bytes bytes) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  return Integers(_mm256_cvtepi8_epi16(__m128i(bytes)));  // GCC 12 would convert it in halves.
#else
  return __builtin_convertvector(bytes, Integers);
#endif
}

/// sums += left^T right, for words of two 16-bit integers.
template <int Width>
TOPSVD_INLINE void sum_pairs_plainly(View<const Word> left, View<const Word> right,
                                     Vec<Word> (&sums)[gram_tile_rows][Width], Prefetcher& ahead) {
  constexpr int lanes = native_lanes<Word>;
  const auto accumulate = [&](Index i) __attribute__((always_inline)) {
    Vec<Word> entries[Width];
    TOPSVD_UNROLL for (Index w = 0; w < Width; ++w) entries[w] =
        load<lanes>(right.row(i) + w * lanes);
    TOPSVD_UNROLL for (int j = 0; j < gram_tile_rows; ++j) {
      const auto factors = broadcast<Vec<Word>>(left(i, j));
      TOPSVD_UNROLL for (int w = 0; w < Width; ++w)
          multiply_add_pairs(sums[j][w], factors, entries[w]);
    }
  };
  for_each_row<gram_rows_per_step>(right.rows, ahead, accumulate);
}

#ifdef __AVX512F__

inline constexpr bool may_have_byte_products = true;
/// Stored bytes go four to a word where VNNI multiplies them so.
inline int bytes_per_word() { return __builtin_cpu_supports("avx512vnni") ? 4 : 2; }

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

/// row(i) gives a byte for each lane. AVX-512 has no shuffle of bytes across a whole vector.
template <class Row>
TOPSVD_INLINE WrappingWords words_of_four_rows(Row row) {
  const auto placed = [&](int i) {
    return WrappingWords(_mm512_maskz_cvtepu8_epi32(0xffff, __m128i(row(i)))) << (8 * i);
  };
  return placed(0) | placed(1) | placed(2) | placed(3);
}

/// Adds the four signed bytes of each word to `sums`, and their squares to `squares`.
template <class Words>
TOPSVD_INLINE void add_byte_moments(Words words, Words& sums, Words& squares) {
  Words own = {};
  multiply_add_bytes(own, own + four_ones, words);
  multiply_add_bytes(squares, lifted(words), words);
  sums += own;
  squares -= 128 * own;
}

/// VNNI multiplies and adds words in one step, but the first CPUs with AVX-512 lack it.
template <int Width>
TOPSVD_INLINE void sum_pair_tile(View<const Word> left, View<const Word> right,
                                 Vec<Word> (&sums)[gram_tile_rows][Width], Prefetcher& ahead) {
  constexpr int lanes = native_lanes<Word>;
  if (bytes_per_word() == 2) {
    return sum_pairs_plainly(left, right, sums, ahead);
  }
  const auto accumulate = [&](Index i) __attribute__((always_inline)) {
    Vec<Word> entries[Width];
    TOPSVD_UNROLL for (Index w = 0; w < Width; ++w) entries[w] =
        load<lanes>(right.row(i) + w * lanes);
    TOPSVD_UNROLL for (int j = 0; j < gram_tile_rows; ++j) {
      const auto factors = broadcast<Vec<Word>>(left(i, j));
      TOPSVD_UNROLL for (int w = 0; w < Width; ++w) {
        Vec<Word> sum = sums[j][w];
        asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(factors), "v"(entries[w]));
        sums[j][w] = sum;
      }
    }
  };
  for_each_row<gram_rows_per_step>(right.rows, ahead, accumulate);
}

/// The same for words of four signed bytes. `right`'s are lifted, which adds 128 times `left`'s
/// sums.
template <int Width>
TOPSVD_INLINE void sum_byte_tile(View<const Word> left, View<const Word> right,
                                 Vec<Word> (&sums)[gram_tile_rows][Width], Prefetcher& ahead) {
  constexpr int lanes = native_lanes<Word>;
  Vec<Word, gram_tile_rows> left_sums = {};
  const auto accumulate = [&](Index i) __attribute__((always_inline)) {
    Vec<Word> entries[Width];
    TOPSVD_UNROLL for (Index w = 0; w < Width; ++w) entries[w] =
        lifted(load<lanes>(right.row(i) + w * lanes));
    multiply_add_bytes(left_sums, decltype(left_sums){} + four_ones,
                       load<gram_tile_rows>(left.row(i)));
    TOPSVD_UNROLL for (int j = 0; j < gram_tile_rows; ++j) {
      const auto factors = broadcast<Vec<Word>>(opaque(left.row(i))[j]);
      TOPSVD_UNROLL for (int w = 0; w < Width; ++w)
          multiply_add_bytes(sums[j][w], entries[w], factors);
    }
  };
  for_each_row<gram_rows_per_step>(right.rows, ahead, accumulate);
  TOPSVD_UNROLL for (int j = 0; j < gram_tile_rows; ++j) {
    TOPSVD_UNROLL for (int w = 0; w < Width; ++w) sums[j][w] -= 128 * left_sums[j];
  }
}

#else

inline constexpr bool may_have_byte_products = false;
inline int bytes_per_word() { return 2; }

template <int Width>
TOPSVD_INLINE void sum_pair_tile(View<const Word> left, View<const Word> right,
                                 Vec<Word> (&sums)[gram_tile_rows][Width], Prefetcher& ahead) {
  sum_pairs_plainly(left, right, sums, ahead);
}

#ifdef __AVX2__
/// Words are multiplied and added in two steps, which takes a spare register. To free one, the
/// third vector of entries is read from memory at each use.
TOPSVD_INLINE void sum_pair_tile(View<const Word> left, View<const Word> right,
                                 Vec<Word> (&sums)[gram_tile_rows][3], Prefetcher& ahead) {
  constexpr int lanes = native_lanes<Word>;
  const auto accumulate = [&](Index i) __attribute__((always_inline)) {
    const Vec<Word> first = load<lanes>(right.row(i));
    const Vec<Word> second = load<lanes>(right.row(i) + lanes);
    const auto& third = *reinterpret_cast<const Word(*)[lanes]>(right.row(i) + Index{2} * lanes);
    TOPSVD_UNROLL for (int j = 0; j < gram_tile_rows; ++j) {
      Vec<Word> a = sums[j][0];
      Vec<Word> b = sums[j][1];
      Vec<Word> c = sums[j][2];
      Vec<Word> factors;
      Vec<Word> products;
      asm("vpbroadcastd %5, %3;"
          "vpmaddwd %6, %3, %4; vpaddd %4, %0, %0;"
          "vpmaddwd %7, %3, %4; vpmaddwd %8, %3, %3;"
          "vpaddd %4, %1, %1; vpaddd %3, %2, %2"
          : "+x"(a), "+x"(b), "+x"(c), "=&x"(factors), "=&x"(products)
          : "m"(left(i, j)), "x"(first), "x"(second), "m"(third));
      sums[j][0] = a;
      sums[j][1] = b;
      sums[j][2] = c;
    }
  };
  for_each_row<gram_rows_per_step>(right.rows, ahead, accumulate);
}
#endif

#endif

}  // namespace topsvd::TOPSVD_ISA
