#include "operator/operator.hpp"

#include "plan/cost_model.hpp"

namespace topsvd {

Standardization standardize(const Storage& storage, const ColumnStats& stats,
                            Arithmetic arithmetic) {
  Standardization result = stats.pass;
  result.precision = arithmetic.precision;
  result.panel = GramPanel::floats;
  result.factor = stats.factor;
  result.offset = stats.centre_correction;
  result.fill = stats.fill_correction;
  // No entry held the code, so X can be read in place.
  if (result.fill.empty()) result.missing_code = NAN;
  const bool shifts = arithmetic.centres_first && !result.offset.empty() && !storage.matrix_free;
  result.shift.assign(shifts ? storage.cols : 0, 0);
  for (Index c = 0; c < storage.cols; ++c) {
    double shift = 0;
    if (shifts && entry_or(stats.implicit_zeros, c, 0) == 0) {
      shift = representable_shift(storage, stats.pass.shift_of(c) + result.offset[c]);
      result.shift[c] = shift = result.in_float() ? static_cast<float>(shift) : shift;
    }
    if (!result.offset.empty()) result.offset[c] += stats.pass.shift_of(c) - shift;
    if (!result.fill.empty()) result.fill[c] += stats.pass.shift_of(c) - shift;
  }
  if (result.fill.empty() && std::ranges::count(result.shift, 0.0) == storage.cols) {
    result.shift.clear();
  }
  return result;
}

Operator::Operator(const Context& context, Arithmetic arithmetic, bool transposed)
    : context_(context),
      source_(context.source.oriented(transposed)),
      standardization_(standardize(storage(), context.stats, arithmetic)) {
  standardization_.kernels = choose_kernels(context.machine, storage(), arithmetic);
  double squares = 0;
  for (Index c = 0; c < length(standardization_.offset); ++c) {
    squares += std::pow(standardization_.offset[c] * standardization_.factor[c], 2);
  }
  double implicit_norm = std::sqrt(context.stats.weight * squares);
  if (const double ratio = storage().subtracted_ratio; ratio > 0) {
    // The source subtracts in double, whatever the precision of the rest.
    implicit_norm =
        ratio * std::sqrt(context.stats.total) * DBL_EPSILON / epsilon_of(arithmetic.precision);
  }
  rounding_ = {.precision = arithmetic.precision,
               .long_sums = storage().sparse || storage().matrix_free,
               .implicit_norm = implicit_norm};
}

double Operator::centring_error() const {
  const double norm = std::sqrt(context_.stats.total);
  if (std::isnan(norm) || is_modest_mean(rounding_.implicit_norm, norm)) return 0;
  return rounding_.of_half(0);
}

void Operator::apply(ConstBlock vectors, Block products) const {
  context_.log.begin();
  source_->apply(context_.team, standardization_, vectors, {transposed(products)});
}

double Operator::apply_normal(ConstBlock vectors, Block images) const {
  context_.log.begin(storage().passes_per_product());
  return source_->apply_normal(context_.team, standardization_, vectors, images);
}

Matrix Operator::dense() const {
  context_.log.begin();
  return source_->dense(context_.team, standardization_);
}

Matrix Operator::r_factor() const {
  context_.log.begin();
  return source_->entries()->r_factor(context_.team, standardization_);
}

double Operator::discarded_squares(ConstBlock vectors) const {
  context_.log.begin();
  return source_->entries()->discarded_squares(context_.team, standardization_, vectors);
}

}  // namespace topsvd
