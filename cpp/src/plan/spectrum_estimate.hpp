// What a few rows suggest about the spectrum. It affects only speed.
#pragma once

#include "request.hpp"
#include "sources/source.hpp"

namespace topsvd {

struct SpectrumEstimate {
  double steps = 1;  ///< Lanczos's steps, as a multiple of those on a typical spectrum.
  /// The k-th eigenvalue, or the last that is not zero, as a share of the largest.
  double eigenvalue_ratio = 1;
  bool knows_ratio = false;  ///< If false, the ratio is only what the columns' sizes allow.
  double noise_ratio = 1;    ///< What the ratio would then be if the later values were noise.
  /// A typical column's sum of squares, as a share of the largest eigenvalue.
  double column_ratio = 1;
  /// The same for the columns that the k-th vector lies on, or zero if unknown.
  double local_ratio = 0;
  double last_share = 0;        ///< The k-th eigenvalue as a share of them all, or zero if unknown.
  double fuller_share = 0.5;    ///< As in Entries.
  bool short_integers = false;  ///< Whole numbers, with a spread that 16 bits hold.
  bool modest_mean = true;      ///< As in `is_modest_mean`.
  bool rank_below_k = false;
  /// The values before the k-th fall, with no gap, below what a Gram matrix can resolve.
  bool fades = false;
  bool tail_cancels = false;  ///< Float sums would lose what lies beyond the k-th.
  Index k = 0;  ///< For an `energy`: about how many triplets it takes, or zero if unknown.
};

/// How many rows show the spectrum as far as the k-th value.
inline Index rows_for_estimate(Index k) { return 3 * k + 32; }
inline constexpr Index columns_for_estimate = 2048;

struct Sampling {
  Index rows = 0;
  /// Only the columns' sizes in those rows are wanted, which takes no eigenvalues.
  bool only_sizes = false;
  bool column_counts = false;  ///< A sparse matrix's counts of entries in each column are wanted.
};

/// Reading the sample does not count as a pass.
SpectrumEstimate estimate_spectrum(const Source& source, Team& team, const Request& request,
                                   Sampling sampling);

}  // namespace topsvd
