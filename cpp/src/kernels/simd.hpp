// Vectors as wide as the instruction set being compiled, from GCC and Clang's extensions.
#pragma once

#include "kernels/isa/target.hpp"

namespace topsvd::TOPSVD_ISA {

template <int Lanes, class T>
TOPSVD_INLINE void store(T* to, Vec<T, Lanes> value) {
  *reinterpret_cast<typename VectorType<T, Lanes>::unaligned*>(to) = value;
}

template <int Lanes, class T>
TOPSVD_INLINE void add_to(T* sum, Vec<T, Lanes> term) {
  store<Lanes>(sum, load<Lanes>(sum) + term);
}

/// Left to itself, GCC works out every address of an unrolled tile beforehand, and spills them.
template <class T>
TOPSVD_INLINE T* opaque(T* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

/// Adds halves together until `Target` lanes are left.
template <int Target, class T, int Lanes>
TOPSVD_INLINE Vec<T, Target> reduce_lanes(Vec<T, Lanes> value) {
  if constexpr (Lanes == Target) {
    return value;
  } else {
    Vec<T, Lanes / 2> halves[2];
    __builtin_memcpy(halves, &value, sizeof value);
    return reduce_lanes<Target, T, Lanes / 2>(halves[0] + halves[1]);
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

/// Prefetches a cache line. The address is an integer, because it may lie past the end of an array.
/// GCC drops a call that only prefetches, so such a caller must be inlined too.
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
    if (pace_ == 0) {  // A prefetch of a null address costs a page walk.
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
