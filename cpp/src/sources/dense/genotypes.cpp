#include "sources/dense/genotypes.hpp"

namespace topsvd {
namespace {

const std::uint8_t* bytes_of_variant(const RawMatrix& calls, Index variant) {
  return reinterpret_cast<const std::uint8_t*>(calls.data) + variant * calls.col_step / 4;
}

/// The codes 00 and 11 are the two homozygotes, so both bits flip wherever they are equal.
std::uint8_t with_alleles_swapped(std::uint8_t codes) {
  const unsigned equal = ~(codes ^ (codes >> 1U)) & 0x55U;
  return static_cast<std::uint8_t>(codes ^ (3 * equal));
}

}  // namespace

bool has_countable_calls(const RawMatrix& matrix, const Standardization& standardization) {
  return matrix.packed() && matrix.row_step == 1 && matrix.col_step % 4 == 0 &&
         matrix.skipped == 0 && standardization.root_weights.empty();
}

Moments genotype_moments(Team& team, const RawMatrix& calls,
                         const Standardization& standardization) {
  Moments result(calls.cols);
  const int workers = team.workers_for(real(calls.cols) * (40 + real(calls.rows) / 8));
  team.run(workers, [&](int worker) {
    const Range variants = share(calls.cols, worker, workers, 8);
    for (Index c = variants.begin; c < variants.end; ++c) {
      if (c % 1024 == 0) team.checkpoint();
      Index counts[4];
      active_kernels().genotypes.count(bytes_of_variant(calls, c), calls.rows, counts);
      for (int code = 0; code < 4; ++code) {
        const double value = standardization.staged(dosage_of_code[code], 0, c);
        if (std::isnan(value)) result(Moments::missing, c) += real(counts[code]);
        if (std::isnan(value) || counts[code] == 0) continue;
        result(Moments::sums, c) += real(counts[code]) * value;
        result(Moments::squares, c) += real(counts[code]) * value * value;
        result(Moments::lows, c) = std::min(result(Moments::lows, c), value);
        result(Moments::highs, c) = std::max(result(Moments::highs, c), value);
      }
    }
  });
  return result;
}

void gather_calls(Team& team, const RawMatrix& calls, std::span<const std::int64_t> people,
                  const bool* swapped, View<std::uint8_t> out) {
  const Index count = std::ssize(people);
  const int workers = team.workers_for(real(2 * count * calls.cols));
  team.run(workers, [&](int worker) {
    const Range variants = share(calls.cols, worker, workers);
    for (Index c = variants.begin; c < variants.end; ++c) {
      const std::uint8_t* from = bytes_of_variant(calls, c);
      std::uint8_t* to = out.row(c);
      for (Index first = 0; first < count; first += 4) {
        const std::int64_t* four = people.data() + first;
        // The people ascend, so four that fill a stored byte can be copied as it is.
        if (first + 4 <= count && (four[0] & 3) == 0 && four[3] == four[0] + 3) {
          to[first / 4] = from[four[0] >> 2];
          continue;
        }
        unsigned codes = 0;
        for (Index i = 0; i < least(4, count - first); ++i) {
          codes |= (from[four[i] >> 2] >> (2 * (four[i] & 3)) & 3U) << (2 * i);
        }
        to[first / 4] = static_cast<std::uint8_t>(codes);
      }
      if (swapped[c]) std::transform(to, to + out.cols, to, with_alleles_swapped);
    }
  });
}

}  // namespace topsvd
