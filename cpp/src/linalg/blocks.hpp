// Threaded algebra on blocks of long vectors.
#pragma once

#include "kernels/kernels.hpp"
#include "linalg/rows.hpp"
#include "support/team.hpp"

namespace topsvd {

/// The rough cycles for one multiply-add in double, from which sweeps decide how many workers to
/// wake.
inline constexpr double cycles_per_fma = 1.0 / 8;

/// Zeroes share `part` of `parts` of a whole array, padding and all.
template <class T>
void clear_share(View<T> array, int part, int parts) {
  const Range span = share(array.rows * array.stride, part, parts, cache_line / bytes_of<T>);
  std::fill_n(array.data + span.begin, span.size(), T{0});
}

/// Each worker touches its own share first, since the page faults are most of what a new matrix
/// costs.
Matrix zeros(Team& team, Index rows, Index cols);
/// Workers share out the columns, so `to` may be earlier rows of the same block.
void copy(Team& team, ConstBlock from, Block to);

/// out += factor a b
void add_product(Team& team, double factor, Strided<const double> a, Strided<const double> b,
                 Block out);
/// out = a b
void multiply(Team& team, Strided<const double> a, Strided<const double> b, Block out);

/// block basis^T
Matrix inner_products(Team& team, ConstBlock block, ConstBlock basis);

struct Combinations {
  ConstBlock coefficients;
  ConstBlock basis;
};

/// block += terms, and then block basis^T, with one read of the block for both.
Matrix inner_products_after_adding(Team& team, const Combinations& terms, Block block,
                                   ConstBlock basis);

/// out += coefficients basis
void add_combinations(Team& team, ConstBlock coefficients, ConstBlock basis, Block out);

/// coefficients basis
Matrix combinations(Team& team, ConstBlock coefficients, ConstBlock basis);

/// Overwrites the first rows of `basis` with coefficients basis.
void recombine(Team& team, ConstBlock coefficients, Block basis);

/// Solves lower X = block for X, in place. Multiplying by an inverse would keep that identity only
/// to eps times `lower`'s condition number.
void substitute(Team& team, ConstBlock lower, Block block);

/// Subtracts from `block` its components along an orthonormal basis, and returns them.
Matrix project_out(Team& team, ConstBlock basis, Block block);

}  // namespace topsvd
