#include "operator/observed_columns.hpp"

#include <bit>
#include <climits>

#include "accuracy/rounding_model.hpp"

namespace topsvd {
namespace {

/// Column c of A is gain * 2^exponent times the prescaled column, whose length is `norm`.
struct ColumnSize {
  double gain = 1;
  int exponent = 0;
  double norm = 0;
};

/// The largest exponent and scale error among some columns.
struct Extremes {
  int exponent = INT_MIN;
  double scale_error = 0;
};

constexpr Index cycles_per_column = 60;

/// Numbers in [1, 2) that follow no pattern of the columns.
double irregular_weight(Index c) {
  const double turns = real(c) * 0.6180339887498949;
  return 1 + turns - real(static_cast<Index>(turns));
}

class Description {
 public:
  explicit Description(const ObservedColumns& columns)
      : columns_(columns),
        storage_(columns.storage),
        request_(columns.request),
        unit_weight_(std::ldexp(1, -2 * columns.root_weight_exponent)) {
    stats_.pass = columns.pass;
    stats_.weight = columns.weight;
  }

  ColumnStats stats(Team& team) && {
    const Index cols = storage_.cols;
    const double* missing = &columns_.moments(Moments::missing, 0);
    const bool has_missing = std::any_of(missing, missing + cols, [](double x) { return x > 0; });
    const double* zeros = &columns_.moments(Moments::implicit_zeros, 0);
    stats_.implicit_zeros.assign(zeros, zeros + (storage_.sparse ? cols : 0));
    stats_.lengths = Vector(storage_.sparse ? cols : 0);
    stats_.centre_remainder = Vector(cols);
    stats_.mean_correction = stats_.centre = stats_.deviations = stats_.factor = Vector(cols);
    stats_.centre_correction = Vector(request_.centers() ? cols : 0);
    stats_.fill_correction = Vector(has_missing ? cols : 0);
    stats_.scale = Vector(cols, 1);
    if (request_.binomial_scale) require_dosages();
    require_given_where_observed(request_.center_values, "center");
    require_given_where_observed(request_.scale_values, "scale");
    std::vector<ColumnSize> sizes(cols);
    std::vector<Extremes> shares(team.workers_for(real(cycles_per_column * cols)));
    const auto workers = static_cast<int>(shares.size());
    team.run(workers, [&](int worker) {
      const Range span = share(cols, worker, workers, 8);
      Extremes own;
      for (Index c = span.begin; c < span.end; ++c) {
        const ColumnSize size = sizes[c] = describe_column(c, own.scale_error);
        if (size.norm > 0)
          own.exponent = std::max(own.exponent, std::ilogb(size.norm * size.gain) + size.exponent);
      }
      shares[worker] = own;
    });
    stats_.scale_error = std::ranges::max(shares, {}, &Extremes::scale_error).scale_error;
    int largest = std::ranges::max(shares, {}, &Extremes::exponent).exponent;
    if (largest == INT_MIN) largest = 0;
    stats_.exponent = largest + columns_.root_weight_exponent;
    set_factors(sizes, largest);
    return std::move(stats_);
  }

 private:
  /// A column's observed weight is the total weight less that of its gaps. The difference cancels
  /// where heavy rows have gaps, and this returns its relative error.
  double weight_error(const Observed& column) const {
    if (request_.weights.empty() || column.weight == 0) return 0;
    return 2 * DBL_EPSILON * (stats_.weight - column.weight) / column.weight;
  }

  void require_dosages() const {
    for (Index c = 0; c < storage_.cols; ++c) {
      if (columns_.moments(Moments::lows, c) < -stats_.pass.shift_of(c) ||
          columns_.moments(Moments::highs, c) >
              2 * columns_.prescale(c) - stats_.pass.shift_of(c)) {
        throw std::invalid_argument(
            "scale='binomial' takes dosages from 0 to 2, but column " + std::to_string(c) +
            " has an entry outside that range; if it is a code for a missing call, give it as "
            "missing_values");
      }
    }
  }

  void require_given_where_observed(std::span<const double> given, const std::string& name) const {
    for (Index c = 0; c < std::ssize(given); ++c) {
      if (!std::isnan(given[c]) || columns_.is_unobserved(c)) continue;
      throw std::invalid_argument(name + "[" + std::to_string(c) +
                                  "] is NaN, which is allowed only where X's column has nothing "
                                  "observed; give a number");
    }
  }

  /// The divisor of a column, in X's units; zero where it is left as it is.
  double scale_of(Index c, const Observed& column, double& worst_error) const {
    const auto note_scale_error = [&](double error) { worst_error = std::max(worst_error, error); };
    // fmax turns a NaN into zero.
    if (!request_.scale_values.empty()) return std::fmax(request_.scale_values[c], 0);
    if (request_.binomial_scale) {
      const double mean = (stats_.pass.shift_of(c) + column.mean) / columns_.prescale(c);
      const double rest = ((2 * columns_.prescale(c) - stats_.pass.shift_of(c)) - column.mean) /
                          columns_.prescale(c);
      if (!(mean > 0 && rest > 0)) return 0;
      note_scale_error(weight_error(column) * std::abs(column.mean / columns_.prescale(c)) /
                       std::min(mean, rest));
      return std::sqrt(mean * rest / 2);
    }
    if (!request_.scale) return 0;
    const double spread =
        column.spread + (storage_.complex ? columns_[columns_.twin(c)].spread : 0);
    if (spread == 0) return 0;
    if (!gives_variances(column.weight / unit_weight_)) {
      throw std::invalid_argument(
          "the sample_weight of column " + std::to_string(c) +
          "'s observed entries sums to 1 or less, so it has no standard deviation; weights count "
          "repeats of rows, so rescale them, for example to sum to the number of rows");
    }
    const double divisor = column.weight - unit_weight_;  // n - 1
    const double cancelled = column.spread > 0 ? column.cancelled() / spread : 0;
    note_scale_error(sum_error(Precision::float64) / 4 * cancelled +
                     weight_error(column) * (cancelled + column.weight / divisor));
    return std::sqrt(spread / divisor) / columns_.prescale(c);
  }

  ColumnSize describe_column(Index c, double& worst_scale_error) {
    const Observed column = columns_[c];
    const double shift = stats_.pass.shift_of(c);
    const bool given = !request_.center_values.empty();
    const double fill =
        given ? columns_.given_centre(c) * columns_.prescale(c) - shift : column.mean;
    const double missing = stats_.weight - column.weight;
    stats_.centre[c] =
        given ? columns_.given_centre(c) : (shift + column.mean) / columns_.prescale(c);
    stats_.centre_remainder[c] =
        given ? 0
              : ((shift - stats_.centre[c] * columns_.prescale(c)) + column.mean) /
                    columns_.prescale(c);
    stats_.mean_correction[c] = column.mean + (fill - column.mean) * (missing / stats_.weight);
    if (request_.centers()) stats_.centre_correction[c] = fill;
    if (!stats_.fill_correction.empty()) stats_.fill_correction[c] = fill;
    stats_.deviations[c] = std::sqrt(column.spread / stats_.weight) / columns_.prescale(c);

    // With centring, the filled entries are zero. Without it, they equal the mean.
    const double away = request_.centers() ? std::sqrt(column.weight) * (column.mean - fill)
                                           : std::sqrt(stats_.weight) * (shift + column.mean);
    const double norm = storage_.matrix_free ? std::abs(columns_.moments(Moments::squares, c))
                                             : std::sqrt(column.spread + away * away);
    const int unscaled = stats_.pass.prescale.empty() ? 0 : -std::ilogb(columns_.prescale(c));
    const double scale =
        columns_.is_unobserved(c) && !given ? 0 : scale_of(c, column, worst_scale_error);
    if (scale == 0) return {1, unscaled, norm};
    stats_.scale[c] = scale;
    if (std::isinf(scale) && !request_.scale_values.empty()) return {.gain = 0};
    int exponent = 0;
    const double mantissa = std::frexp(std::min(scale, DBL_MAX), &exponent);
    return {1 / mantissa, unscaled - exponent, norm};
  }

  void set_factors(const std::vector<ColumnSize>& sizes, int largest) {
    CompensatedSum<> total;
    CompensatedSum<> irregular;
    double summed = 0;
    double corrections = 0;
    double centres = 0;
    double fills = 0;
    const double usual = std::ldexp(1, -largest);
    // A missing code must be compared with the entries as they are stored, not after rounding to
    // float.
    stats_.fits_float =
        stats_.pass.prescale.empty() &&
        (!request_.missing_value || storage_.float_results() || storage_.small_integers());
    for (Index c = 0; c < storage_.cols; ++c) {
      stats_.fits_float &= columns_.magnitude(c) < 1e12;
      // A zero column gets a factor of zero, so that no rounding error is left in it.
      if (sizes[c].norm == 0 && !storage_.matrix_free) continue;
      const double factor = stats_.factor[c] =
          sizes[c].exponent == 0 ? sizes[c].gain * usual
                                 : std::ldexp(sizes[c].gain, sizes[c].exponent - largest);
      const auto square = [factor](double x) { return (x * factor) * (x * factor); };
      stats_.fits_float &= factor < 1e12;
      total.add(square(sizes[c].norm));
      if (storage_.sparse) stats_.lengths[c] = sizes[c].norm * factor;
      irregular.add(irregular_weight(c) * square(sizes[c].norm));
      summed += columns_.moments(Moments::squares, c) * factor * factor;
      corrections += square(stats_.mean_correction[c]);
      if (request_.center_values.empty() && !stats_.fill_correction.empty()) {
        const Observed column = columns_[c];
        fills += square(weight_error(column) * column.mean) *
                 (request_.centers() ? column.weight : stats_.weight);
      }
      if (request_.centers())
        centres += square(stats_.pass.shift_of(c) + stats_.centre_correction[c]);
    }
    // The last 20 bits would depend on the order of the sums, and so on how X is stored.
    stats_.fingerprint = std::bit_cast<std::uint64_t>(irregular.total) >> 20U;
    const bool exact = !stats_.pass.in_float() || storage_.small_integers();
    // The real form of a complex matrix holds each entry twice.
    const double copies = storage_.complex ? 2 : 1;
    stats_.total = storage_.matrix_free ? NAN : copies * total.total;
    stats_.total_error = copies * (total.total + summed) *
                         sum_error(exact ? Precision::float64 : Precision::float32);
    stats_.centre_norm = std::sqrt(stats_.weight * centres);
    stats_.mean_error =
        request_.centers_on_means() ? DBL_EPSILON / 2 * std::sqrt(stats_.weight * corrections) : 0;
    stats_.mean_error += std::sqrt(fills);
    // An operator multiplies before anything can be subtracted.
    if (storage_.matrix_free) stats_.mean_error = epsilon_of_results(storage_) * stats_.centre_norm;
  }

  const ObservedColumns& columns_;
  const Storage& storage_;
  const Request& request_;
  double unit_weight_;
  ColumnStats stats_;
};

}  // namespace

ColumnStats describe(Team& team, const ObservedColumns& columns) {
  return Description(columns).stats(team);
}

}  // namespace topsvd
