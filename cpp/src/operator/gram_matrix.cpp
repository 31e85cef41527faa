#include "operator/gram_matrix.hpp"

#include <numeric>

#include "linalg/blocks.hpp"
#include "support/compensated_sum.hpp"

namespace topsvd {
namespace {

/// The precision whose rounding the sums carry, apart from any quantization.
Precision rounded_to(const Storage& storage, const Standardization& standardization) {
  const bool exact =
      storage.small_integers() && !standardization.has_thin_terms() && standardization.fill.empty();
  return exact ? Precision::float64 : standardization.precision;
}

/// Takes the sums as they are, with what the rows below them say of their error.
GramMatrix from_sums(const Context& context, Matrix sums, const Standardization& standardization,
                     ConstBlock probes) {
  const Index size = sums.cols;
  const Block below = sums.row_range({size, sums.rows});
  sums.rows = size;
  GramMatrix gram{.rounding = {.precision = rounded_to(context.source.storage(), standardization)},
                  .summed_lengths = Vector(size),
                  .probed_errors = Matrix(0, size)};
  for (Index c = 0; c < size; ++c) gram.summed_lengths[c] = std::sqrt(sums(c, c));
  if (standardization.quantizes()) {
    gram.quantization = QuantizationError({below});
    // The squares of the rounding errors do not average out, and they are as large as a float's
    // error.
    if (!gram.quantization.is_zero()) gram.rounding.precision = Precision::float32;
  } else if (gram.rounding.precision == Precision::float32 && below.rows > 0) {
    // The sweep rounded the probes as it did the entries.
    gram.probed_errors = scaled(below, -1);
    add_combinations(context.team, Matrix::copy_of(Array<float>::copy_of(probes)), sums,
                     gram.probed_errors);
  }
  gram.matrix = std::move(sums);
  return gram;
}

/// Where the sums are S^T S for shifted entries S, with means m, turns them into the Gram matrix of
/// (S - 1 o^T) F, which is F (S^T S + n ((o - m)(o - m)^T - m m^T)) F. Centring has o = m.
void centre_and_scale(const Context& context, const Vector& shift, GramMatrix& gram) {
  const ColumnStats& stats = context.stats;
  const Vector& factor = stats.factor;
  const Index size = gram.matrix.rows;
  Vector& removed = gram.removed = Vector(size);
  Vector restored(size);
  for (Index c = 0; c < size; ++c) {
    const double root = std::sqrt(stats.weight) * factor[c];
    const double mean = stats.mean_correction[c];
    removed[c] = ((stats.pass.shift_of(c) - entry_or(shift, c, 0)) + mean) * root;
    restored[c] = (mean - entry_or(stats.centre_correction, c, -stats.pass.shift_of(c))) * root;
    gram.rounding.excess += removed[c] * removed[c];
    gram.summed_lengths[c] = std::hypot(gram.summed_lengths[c] * factor[c], restored[c]);
  }
  const int workers = context.team.workers_for(real(size * size));
  context.team.run(workers, [&](int worker) {
    const Range span = share(size, worker, workers);
    for (Index i = span.begin; i < span.end; ++i) {
      for (Index j = 0; j < size; ++j) {
        gram.matrix(i, j) = gram.matrix(i, j) * factor[i] * factor[j] - removed[i] * removed[j] +
                            restored[i] * restored[j];
      }
    }
  });
  gram.quantization.scale(factor);
  // The probes were already scaled by each factor over the largest one.
  const double largest = std::ranges::max(factor);
  for (Index i = 0; i < gram.probed_errors.rows; ++i) {
    for (Index c = 0; c < size; ++c) gram.probed_errors(i, c) *= factor[c] * largest;
  }
}

/// Turns X X^T into the Gram matrix of the centred X, which is P X X^T P with P = I - 1 1^T / n.
/// Unscaled columns share one factor, a power of two, but for those that add nothing to that
/// matrix.
void centre_stored_sums(const ColumnStats& stats, GramMatrix& gram) {
  const Block sums = gram.matrix;
  const double factor = std::ranges::max(stats.factor);
  Vector totals(sums.rows);  // They are whole numbers, so these sums are exact.
  CompensatedSum all;
  for (Index i = 0; i < sums.rows && stats.pass.offset_is_mean; ++i) {
    all.add(totals[i] = std::reduce(sums.row(i), sums.row(i) + sums.cols));
  }
  const double count = real(sums.rows);
  for (Index i = 0; i < sums.rows; ++i) {
    gram.summed_lengths[i] *= factor;
    for (Index j = 0; j < sums.cols; ++j) {
      const double means = (totals[i] + totals[j] - all.total / count) / count;
      sums(i, j) = (sums(i, j) - means) * factor * factor;
    }
  }
  gram.rounding.excess = all.total / count * factor * factor;
}

GramMatrix finished(const Context& context, GramMatrix gram, Precision staged) {
  gram.probed_errors = scaled(gram.probed_errors, std::sqrt(3.0));
  gram.rounding.trace = std::pow(norm(as_row(gram.summed_lengths), 0), 2);
  // Entries of a wider type were rounded to float before the mean was taken off, so its size adds
  // to the error.
  if (gram.rounding.precision == Precision::float32 && staged == Precision::float32 &&
      !context.source.storage().float_results()) {
    const double mean = context.stats.centre_norm;
    gram.rounding.excess += mean * mean;
  }
  return gram;
}

}  // namespace

GramMatrix adopt_gram(const Context& context, FusedGram fused) {
  const Standardization& pass = context.stats.pass;
  GramMatrix gram = from_sums(context, std::move(fused.sums), pass, fused.probes);
  centre_and_scale(context, pass.shift, gram);
  return finished(context, std::move(gram), pass.precision);
}

GramMatrix form_gram(const Context& context, bool transposed, GramArithmetic arithmetic,
                     ConstBlock probes) {
  const auto source = context.source.oriented(transposed);
  const Storage& storage = source->storage();
  Standardization standardization =
      standardize(storage, context.stats, {arithmetic.precision, true});
  standardization.panel = arithmetic.panel;
  // Centring and scaling the sums costs less than doing so to each panel.
  const bool afterwards =
      storage.sparse ? arithmetic.panel == GramPanel::sparse : !transposed && !storage.complex;
  const Matrix scaled_probes = Matrix::copy_of(probes);
  if (afterwards) {
    const double largest = std::max(std::ranges::max(standardization.factor), DBL_MIN);
    for (Index i = 0; i < probes.rows; ++i) {
      for (Index c = 0; c < probes.cols; ++c)
        scaled_probes(i, c) *= standardization.factor[c] / largest;
    }
    standardization.offset = standardization.factor = {};
  }
  if (arithmetic.as_stored) {
    standardization.shift = standardization.offset = standardization.factor = {};
  }
  context.log.begin();
  GramMatrix gram = from_sums(
      context, source->entries()->gram(context.team, standardization, scaled_probes, nullptr),
      standardization, scaled_probes);
  if (afterwards) centre_and_scale(context, standardization.shift, gram);
  if (arithmetic.as_stored) centre_stored_sums(context.stats, gram);
  return finished(context, std::move(gram), arithmetic.precision);
}

}  // namespace topsvd
