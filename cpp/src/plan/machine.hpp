// The machine, as a plan sees it. machine/profile.hpp has the numbers.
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
  const Profile& cpu;
  int threads = 1;
  double memory = 16e9;  ///< In bytes.

  double fma_cycles(Precision precision = Precision::float64) const {
    return (precision == Precision::float32 ? 0.5 : 1) / cpu.rates.fmas_per_cycle;
  }

  double time(const Cost& cost) const {
    const double reading = cost.bytes / cpu.rates.bytes_per_cycle /
                           std::min(threads, cpu.rates.cores_that_fill_memory);
    return cost.serial + std::hypot(cost.parallel / threads, reading);
  }
};

Machine this_machine(int threads);

}  // namespace topsvd
