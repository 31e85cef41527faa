#include "operator/column_stats.hpp"

#include <cfloat>
#include <climits>

#include "accuracy/rounding_model.hpp"
#include "support/random.hpp"

namespace topsvd {
namespace {

/// One column's observed entries, prescaled and less the provisional mean.
struct Observed {
  double weight = 0;
  double mean = 0;
  double spread = 0;  ///< The sum of squares about the mean.

  double cancelled() const { return weight * mean * mean; }
};

/// Column c of A is gain * 2^exponent times the prescaled column, whose length is `norm`.
struct ColumnSize {
  double gain = 1;
  int exponent = 0;
  double norm = 0;
};

class StatisticsPass {
 public:
  StatisticsPass(const Source& source, Team& team, PassLog& log, const Request& request)
      : source_(source), storage_(source.storage()), team_(team), log_(log), request_(request) {
    pass().allows_missing = request.missing != Missing::refuse;
    pass().missing_code = request.missing_value.value_or(NAN);
    pass().offset_is_mean = request.centers_on_means();
    stats_.weight = real(storage_.samples());
    if (request.weights.empty()) return;
    root_weight_exponent_ = std::ilogb(std::sqrt(std::ranges::max(request.weights)));
    CompensatedSum<> total;
    for (const double weight : request.weights) {
      const double root = std::ldexp(std::sqrt(weight), -root_weight_exponent_);
      pass().root_weights.push_back(root * root > 0 ? root : 0);
      pass().has_zero_weights |= root * root == 0;
      total.add(root * root);
    }
    stats_.weight = total.total;
  }

  ColumnStats of_entries(const Entries& entries, double tol, FusedGram* gram) {
    constexpr int most_passes = 5;
    if (gram != nullptr) {
      pass().precision = gram->arithmetic.precision;
      pass().quantizes = gram->arithmetic.quantizes;
    }
    pass().shift = entries.provisional_mean(pass());
    for (double& shift : pass().shift) {
      shift = std::isfinite(shift) ? representable_shift(storage_, shift) : 0;
    }
    for (int done = 1;; ++done) {
      log_.begin();
      sweep(entries, gram);
      const bool finite = sums_are_finite();
      if (!finite) refuse_non_finite(entries, done >= most_passes);
      if (!pass().in_float() && bring_into_range()) continue;
      if (finite) describe();
      if ((pass().in_float() || pass().quantizes) && !(finite && stats_.fits_float)) {
        pass().precision = Precision::float64;
        pass().quantizes = false;
      } else if (finite && (done >= most_passes || !improve_shift(tol))) {
        return std::move(stats_);
      }
    }
  }

  /// One product gives the sums, and from a random vector the columns' rough lengths.
  ColumnStats of_products() {
    const Matrix vectors(2, storage_.rows);
    Random(0).fill(vectors);
    for (Index i = 0; i < storage_.rows; ++i) {
      const double root = entry_or(pass().root_weights, i, 1);
      vectors(0, i) = root * root;
      vectors(1, i) *= root;
    }
    moments_ = Moments(storage_.cols);
    log_.begin();
    // The rows of the table that come first are the sums and, here, the lengths.
    source_.oriented(true)->apply(team_, {}, vectors, {transposed(moments_.table().top(2))});
    describe();
    return std::move(stats_);
  }

 private:
  Standardization& pass() { return stats_.pass; }
  double prescale(Index c) const { return entry_or(stats_.pass.prescale, c, 1); }
  /// The other part of a complex column; a real one is its own.
  Index twin(Index c) const { return storage_.complex ? c ^ 1 : c; }
  bool is_unobserved(Index c) const {
    return !storage_.matrix_free && moments_(Moments::lows, c) > moments_(Moments::highs, c);
  }
  double magnitude(Index c) const {
    const double given = request_.center_values.empty() ? 0 : request_.center_values[c];
    return std::max({-moments_(Moments::lows, c), moments_(Moments::highs, c),
                     std::abs(stats_.shift(c)), std::abs(given) * prescale(c)});
  }

  Observed observed(Index c) const {
    if (is_unobserved(c)) return {.mean = -stats_.shift(c)};
    const double weight = std::max(stats_.weight - moments_(Moments::missing, c), DBL_MIN);
    const double low = moments_(Moments::lows, c);
    if (low == moments_(Moments::highs, c)) return {weight, low, 0};
    const double sum = moments_(Moments::sums, c);
    return {weight, sum / weight,
            std::max(0.0, moments_(Moments::squares, c) - sum * sum / weight)};
  }

  void sweep(const Entries& entries, FusedGram* gram) {
    if (gram == nullptr) {
      moments_ = entries.moments(team_, pass());
      return;
    }
    moments_ = Moments(storage_.cols);
    gram->sums = {};
    gram->sums = entries.gram(team_, pass(), gram->probes, &moments_);
  }

  bool sums_are_finite() const {
    for (Index c = 0; c < storage_.cols; ++c) {
      const bool refused = moments_(Moments::missing, c) > 0 && !stats_.pass.allows_missing;
      if (refused || !std::isfinite(moments_(Moments::sums, c)) ||
          !std::isfinite(moments_(Moments::squares, c))) {
        return false;
      }
    }
    return true;
  }

  /// Returns if the entries are finite, and only their sums overflowed.
  void refuse_non_finite(const Entries& entries, bool last_chance) {
    if (const auto at = entries.first_refused(pass())) throw RefusedEntry(*at, pass());
    if (last_chance) {
      throw std::invalid_argument("X's sums are not finite; it must not change while it is read");
    }
    log_.begin();
  }

  bool bring_into_range() {
    if (!pass().prescale.empty()) return false;
    Vector magnitudes(storage_.cols);
    for (Index c = 0; c < storage_.cols; ++c) {
      magnitudes[c] = std::min(std::max(magnitude(c), magnitude(twin(c))), DBL_MAX);
    }
    const auto extreme = [](double size) { return size > 1e100 || (size > 0 && size < 1e-100); };
    if (std::ranges::none_of(magnitudes, extreme)) return false;
    for (Index c = 0; c < storage_.cols; ++c) {
      const int exponent = magnitudes[c] > 0 ? std::ilogb(magnitudes[c]) : 0;
      pass().prescale.push_back(std::ldexp(1, -std::clamp(exponent, -1000, 1000)));
      if (!pass().shift.empty()) pass().shift[c] *= prescale(c);
    }
    return true;
  }

  /// A variance is the difference of two sums, and cancels where the shift is far from the mean.
  bool improve_shift(double tol) {
    if (!request_.centers() && !request_.scales() && pass().shift.empty()) return false;
    const double bearable =
        bearable_cancellation(storage_, request_.centers(), request_.scales_by_deviations(), tol);
    Vector better(storage_.cols);
    bool needed = false;
    for (Index c = 0; c < storage_.cols; ++c) {
      if (moments_(Moments::implicit_zeros, c) > 0 && !request_.weights.empty()) continue;
      const Observed column = observed(c);
      better[c] = representable_shift(storage_, stats_.shift(c) + column.mean);
      // A constant is known exactly, unless the shift has rounded it.
      const bool constant = moments_(Moments::lows, c) >= moments_(Moments::highs, c);
      if (constant && (stats_.shift(c) == 0 || is_unobserved(c))) continue;
      needed |= better[c] != stats_.shift(c) && column.cancelled() > bearable * column.spread;
    }
    if (needed) pass().shift = std::move(better);
    return needed;
  }

  /// An observed weight is the total less what is missing, which cancels where heavy rows are.
  double weight_error(const Observed& column) const {
    if (request_.weights.empty() || column.weight == 0) return 0;
    return 2 * DBL_EPSILON * (stats_.weight - column.weight) / column.weight;
  }
  void note_scale_error(double share) { stats_.scale_error = std::max(stats_.scale_error, share); }

  /// The divisor of a column, in X's units; zero where it is left as it is.
  double scale_of(Index c, const Observed& column) {
    if (!request_.scale_values.empty()) return request_.scale_values[c];
    if (request_.binomial_scale) {
      if (moments_(Moments::lows, c) < -stats_.shift(c) ||
          moments_(Moments::highs, c) > 2 * prescale(c) - stats_.shift(c)) {
        throw std::invalid_argument(
            "scale='binomial' takes dosages from 0 to 2, but column " + std::to_string(c) +
            " has an entry outside that range; if it is a code for a missing call, give it as "
            "missing_values");
      }
      const double mean = (stats_.shift(c) + column.mean) / prescale(c);
      const double rest = ((2 * prescale(c) - stats_.shift(c)) - column.mean) / prescale(c);
      if (!(mean > 0 && rest > 0)) return 0;
      note_scale_error(weight_error(column) * std::abs(column.mean / prescale(c)) /
                       std::min(mean, rest));
      return std::sqrt(mean * rest / 2);
    }
    const double divisor = column.weight - unit_weight_;  // n - 1
    if (!request_.scale || divisor <= 0) return 0;
    const double spread = column.spread + (storage_.complex ? observed(twin(c)).spread : 0);
    if (spread == 0) return 0;
    const double cancelled = column.spread > 0 ? column.cancelled() / spread : 0;
    note_scale_error(sum_error(Precision::float64) / 4 * cancelled +
                     weight_error(column) * (cancelled + column.weight / divisor));
    return std::sqrt(spread / divisor) / prescale(c);
  }

  ColumnSize describe_column(Index c) {
    const Observed column = observed(c);
    const double shift = stats_.shift(c);
    const bool given = !request_.center_values.empty();
    const double fill = given ? request_.center_values[c] * prescale(c) - shift : column.mean;
    const double missing = stats_.weight - column.weight;
    stats_.centre[c] = given ? request_.center_values[c] : (shift + column.mean) / prescale(c);
    stats_.centre_remainder[c] =
        given ? 0 : ((shift - stats_.centre[c] * prescale(c)) + column.mean) / prescale(c);
    stats_.mean_correction[c] = column.mean + (fill - column.mean) * (missing / stats_.weight);
    if (request_.centers()) stats_.centre_correction[c] = fill;
    if (!stats_.fill_correction.empty()) stats_.fill_correction[c] = fill;
    stats_.deviations[c] = std::sqrt(column.spread / stats_.weight) / prescale(c);

    // With centring, the filled entries are zero. Without, they are at the mean.
    const double away = request_.centers() ? std::sqrt(column.weight) * (column.mean - fill)
                                           : std::sqrt(stats_.weight) * (shift + column.mean);
    const double norm = storage_.matrix_free ? std::abs(moments_(Moments::squares, c))
                                             : std::sqrt(column.spread + away * away);
    const int unscaled = stats_.pass.prescale.empty() ? 0 : -std::ilogb(prescale(c));
    const double scale = is_unobserved(c) && !given ? 0 : scale_of(c, column);
    if (scale == 0) return {1, unscaled, norm};
    stats_.scale[c] = scale;
    int exponent = 0;
    const double mantissa = std::frexp(std::min(scale, DBL_MAX), &exponent);
    return {1 / mantissa, unscaled - exponent, norm};
  }

  void describe() {
    const Index cols = storage_.cols;
    const double* missing = &moments_(Moments::missing, 0);
    const bool has_missing = std::any_of(missing, missing + cols, [](double x) { return x > 0; });
    const double* zeros = &moments_(Moments::implicit_zeros, 0);
    stats_.implicit_zeros.assign(zeros, zeros + (storage_.sparse ? cols : 0));
    stats_.centre_remainder = Vector(cols);
    stats_.mean_correction = stats_.centre = stats_.deviations = stats_.factor = Vector(cols);
    stats_.centre_correction = Vector(request_.centers() ? cols : 0);
    stats_.fill_correction = Vector(has_missing ? cols : 0);
    stats_.scale = Vector(cols, 1);
    stats_.scale_error = 0;
    unit_weight_ = std::ldexp(1, -2 * root_weight_exponent_);
    std::vector<ColumnSize> sizes(cols);
    int largest = INT_MIN;
    for (Index c = 0; c < cols; ++c) {
      const ColumnSize size = sizes[c] = describe_column(c);
      if (size.norm > 0)
        largest = std::max(largest, std::ilogb(size.norm * size.gain) + size.exponent);
    }
    if (largest == INT_MIN) largest = 0;
    stats_.exponent = largest + root_weight_exponent_;
    set_factors(sizes, largest);
  }

  void set_factors(const std::vector<ColumnSize>& sizes, int largest) {
    CompensatedSum<> total;
    double summed = 0;
    double corrections = 0;
    double centres = 0;
    double fills = 0;
    const double usual = std::ldexp(1, -largest);
    // A code must be compared with the entries as they are stored.
    stats_.fits_float =
        pass().prescale.empty() &&
        (!request_.missing_value || storage_.float_results() || storage_.small_integers());
    for (Index c = 0; c < storage_.cols; ++c) {
      stats_.fits_float &= magnitude(c) < 1e12;
      if (sizes[c].norm == 0 && !storage_.matrix_free) continue;  // An exact zero, not rounding.
      const double factor = stats_.factor[c] =
          sizes[c].exponent == 0 ? sizes[c].gain * usual
                                 : std::ldexp(sizes[c].gain, sizes[c].exponent - largest);
      const auto square = [factor](double x) { return (x * factor) * (x * factor); };
      stats_.fits_float &= factor < 1e12;
      total.add(square(sizes[c].norm));
      summed += moments_(Moments::squares, c) * factor * factor;
      corrections += square(stats_.mean_correction[c]);
      if (request_.center_values.empty() && !stats_.fill_correction.empty()) {
        const Observed column = observed(c);
        fills += square(weight_error(column) * column.mean) *
                 (request_.centers() ? column.weight : stats_.weight);
      }
      if (request_.centers()) centres += square(stats_.shift(c) + stats_.centre_correction[c]);
    }
    const bool exact = !pass().in_float() || storage_.small_integers();
    const double copies = storage_.complex ? 2 : 1;  // Of each entry.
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

  const Source& source_;
  const Storage& storage_;
  Team& team_;
  PassLog& log_;
  const Request& request_;
  int root_weight_exponent_ = 0;
  double unit_weight_ = 1;
  Moments moments_;
  ColumnStats stats_;
};

}  // namespace

double representable_shift(const Storage& storage, double shift) {
  if (storage.small_integers()) return std::nearbyint(shift);
  if (!storage.float_results()) return shift;
  return static_cast<float>(std::clamp<double>(shift, -FLT_MAX, FLT_MAX));
}

ColumnStats column_stats(const Source& source, Team& team, PassLog& log, const Request& request,
                         double tol, FusedGram* gram) {
  StatisticsPass pass(source, team, log, request);
  const Entries* entries = source.entries();
  return entries == nullptr ? pass.of_products() : pass.of_entries(*entries, tol, gram);
}

}  // namespace topsvd
