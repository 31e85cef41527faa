// What can be done to PLINK's 2-bit calls without decoding them.
#pragma once

#include <span>

#include "sources/source.hpp"

namespace topsvd {

/// Whether `genotype_moments` applies: each variant's calls start at a byte, and all count alike.
bool has_countable_calls(const RawMatrix& matrix, const Standardization& standardization);
/// From how often each of the four codes occurs in each variant.
Moments genotype_moments(Team& team, const RawMatrix& calls,
                         const Standardization& standardization);

/// Packs the calls of some people into a row of `out` for each variant. Where a variant is
/// `swapped`, they count its other allele.
void gather_calls(Team& team, const RawMatrix& calls, std::span<const std::int64_t> people,
                  const bool* swapped, View<std::uint8_t> out);

}  // namespace topsvd
