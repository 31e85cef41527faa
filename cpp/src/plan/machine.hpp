// The machine, as a plan sees it. Nothing is timed, so the same call always gets the same plan.
#pragma once

#include <algorithm>

#include "sources/standardization.hpp"

namespace topsvd {

/// In cycles of one core.
struct Cost {
  double parallel = 0;  ///< Arithmetic that the workers share.
  double serial = 0;
  double bytes = 0;  ///< Read from memory, while that arithmetic goes on.

  Cost operator+(const Cost& other) const {
    return {parallel + other.parallel, serial + other.serial, bytes + other.bytes};
  }
  Cost operator*(double times) const { return {parallel * times, serial * times, bytes * times}; }
};

struct Machine {
  int threads = 1;
  double fmas_per_cycle = 8;        ///< In double, on one core.
  double bytes_per_cycle = 5;       ///< That one core can read.
  int cores_that_fill_memory = 16;  ///< More than these read no faster.
  double memory = 16e9;
  bool multiplies_pairs = false;  ///< Of 16-bit integers, at least as fast as floats.
  bool pairs_beat_floats = true;
  int bytes_per_word = 2;    ///< That one lane multiplies at a time.
  Index widest_strands = 4;  ///< The most vectors that strands take at once.

  double fma_cycles(Precision precision) const {
    return (precision == Precision::float32 ? 0.5 : 1) / fmas_per_cycle;
  }

  double time(const Cost& cost) const {
    const double reading = cost.bytes / bytes_per_cycle / std::min(threads, cores_that_fill_memory);
    return cost.serial + std::hypot(cost.parallel / threads, reading);
  }
};

Machine this_machine(int threads);

}  // namespace topsvd
