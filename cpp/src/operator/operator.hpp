// What a solver sees: B, which is X centred, scaled and weighted, or the transpose of that.
#pragma once

#include "accuracy/rounding_model.hpp"
#include "operator/column_stats.hpp"
#include "plan/arithmetic.hpp"
#include "plan/machine.hpp"

namespace topsvd {

/// What every step of one solve shares.
struct Context {
  const Source& source;
  const ColumnStats& stats;
  Team& team;
  PassLog& log;
  const Machine& machine;
};

/// An Operator never changes, so other arithmetic or the other side takes another one. Each sweep
/// is logged.
class Operator {
 public:
  Operator(const Context& context, Arithmetic arithmetic, bool transposed);

  const Storage& storage() const { return source_->storage(); }
  const ProductRounding& rounding() const { return rounding_; }
  /// What `apply` loses to a large mean that was not subtracted first.
  double centring_error() const;

  /// products = vectors B^T
  void apply(ConstBlock vectors, Block products) const;
  /// images = vectors B^T B. Returns what Source::apply_normal does.
  double apply_normal(ConstBlock vectors, Block images) const;
  Matrix dense() const;
  Matrix r_factor() const;
  double discarded_squares(ConstBlock vectors) const;

 private:
  const Context& context_;
  std::unique_ptr<Source> source_;
  Standardization standardization_;
  ProductRounding rounding_;
};

/// How a sweep in this arithmetic is to turn X into the solvers' matrix.
Standardization standardize(const Storage& storage, const ColumnStats& stats,
                            Arithmetic arithmetic);

}  // namespace topsvd
