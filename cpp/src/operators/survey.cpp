#include "operators/survey.hpp"

#include <cfloat>
#include <climits>
#include <numeric>

namespace topsvd {
namespace {

bool all_finite(const Vector& values) {
  return std::ranges::all_of(values, [](double x) { return std::isfinite(x); });
}

class Surveyor {
 public:
  Surveyor(const Traits& traits, const Options& options)
      : traits_(traits), options_(options), moments_(0) {
    survey_.weight = static_cast<double>(traits.rows);
    if (options.weights.empty()) return;
    root_weight_exponent_ = std::ilogb(std::sqrt(std::ranges::max(options.weights)));
    survey_.weight = 0;
    for (const double weight : options.weights) {
      const double root = std::ldexp(std::sqrt(weight), -root_weight_exponent_);
      frame().root_weights.push_back(root);
      survey_.weight += root * root;
    }
  }

  Survey run(Source& source, Team& team, PassLog& log, SurveyRequest request) {
    constexpr int most_passes = 5;
    frame().single = request.with_gram && request.single;
    frame().shift = source.typical_row();
    for (double& shift : frame().shift) {
      shift = std::isfinite(shift) ? representable_shift(traits_, shift) : 0;
    }
    for (int pass = 1;; ++pass) {
      log.begin();
      sweep(source, team, request.with_gram);
      const bool finite = all_finite(moments_.sums) && all_finite(moments_.squares);
      if (!finite) refuse_non_finite(source, log, pass == most_passes);
      if (!frame().single && bring_into_range()) continue;
      if (finite) describe();
      if (frame().single && !(finite && survey_.fits_float)) {
        frame().single = false;
      } else if (finite && (pass >= most_passes || !improve_shift(request.tol))) {
        return std::move(survey_);
      }
    }
  }

 private:
  Frame& frame() { return survey_.frame; }
  double shift(Index c) const { return entry_or(survey_.frame.shift, c, 0); }
  double magnitude(Index c) const { return std::max(moments_.peaks[c], std::abs(shift(c))); }
  double spread(Index c) const {  // The sum of squares about the mean.
    return std::max(0.0, moments_.squares[c] - moments_.sums[c] * survey_.drift[c]);
  }

  void sweep(Source& source, Team& team, bool with_gram) {
    if (with_gram) {
      moments_ = Moments(traits_.cols);
      survey_.gram = {};
      survey_.gram = source.gram(team, frame(), &moments_);
    } else {
      moments_ = source.moments(team, frame());
    }
  }

  /// Returns if the entries are finite, and only their sums overflowed.
  static void refuse_non_finite(Source& source, PassLog& log, bool last_chance) {
    if (const auto at = source.first_non_finite()) {
      throw std::invalid_argument("X has a NaN or an infinity at row " + std::to_string(at->row) +
                                  ", column " + std::to_string(at->col) +
                                  "; remove or impute such values first");
    }
    if (last_chance) {
      throw std::invalid_argument("X's sums are not finite; it must not change while it is read");
    }
    log.begin();
  }

  bool bring_into_range() {
    if (!frame().prescale.empty() || traits_.matrix_free) return false;
    bool extreme = false;
    for (Index c = 0; c < traits_.cols; ++c) {
      extreme |= magnitude(c) > 1e100 || (magnitude(c) > 0 && magnitude(c) < 1e-100);
    }
    for (Index c = 0; extreme && c < traits_.cols; ++c) {
      const int exponent = magnitude(c) > 0 ? std::ilogb(std::min(magnitude(c), DBL_MAX)) : 0;
      frame().prescale.push_back(std::ldexp(1, -std::clamp(exponent, -1000, 1000)));
      if (!frame().shift.empty()) frame().shift[c] *= frame().prescale[c];
    }
    return extreme;
  }

  /// A variance is the difference of two sums, and cancels where the shift is far from the mean.
  bool improve_shift(double tol) {
    if (traits_.matrix_free || !(options_.center || options_.scale || !frame().shift.empty())) {
      return false;
    }
    // With `scale`, the error is one in A itself, and it would add to every residual.
    const bool exacting = options_.scale && !traits_.single();
    // So is the rounding of a mean, which float64 results can show.
    const double most = options_.center && !traits_.single() ? 1e3 : 1e6;
    const double bearable = exacting ? 4 : std::clamp(1e-4 * tol / DBL_EPSILON, 16.0, most);
    Vector better(traits_.cols);
    bool needed = false;
    for (Index c = 0; c < traits_.cols; ++c) {
      if (entry_or(moments_.gaps, c, 0) > 0 && !options_.weights.empty()) continue;
      better[c] = representable_shift(traits_, shift(c) + survey_.drift[c]);
      needed |= better[c] != shift(c) && moments_.sums[c] * survey_.drift[c] > bearable * spread(c);
    }
    if (needed) frame().shift = std::move(better);
    return needed;
  }

  /// Column c of A is gain * 2^exponent times the prescaled column, whose length is `norm`.
  struct Column {
    double gain = 1;
    int exponent = 0;
    double norm = 0;
  };

  Column describe_column(Index c) {
    const double prescale = entry_or(frame().prescale, c, 1);
    const double divisor = survey_.weight - std::ldexp(1, -2 * root_weight_exponent_);  // n - 1
    survey_.drift[c] = moments_.sums[c] / survey_.weight;
    const double mean = shift(c) + survey_.drift[c];
    survey_.mean[c] = mean / prescale;
    if (traits_.matrix_free) return {.norm = moments_.peaks[c]};
    const double uncentred = std::sqrt(spread(c) + survey_.weight * mean * mean);
    survey_.deviations[c] = std::sqrt(spread(c) / survey_.weight) / prescale;
    Column column{1, -std::ilogb(prescale), options_.center ? std::sqrt(spread(c)) : uncentred};
    if (options_.scale && spread(c) > 0 && divisor > 0) {
      const double deviation = std::sqrt(spread(c) / divisor);
      survey_.scale[c] = deviation / prescale;
      const double rounding = DBL_EPSILON * (1 + std::sqrt(static_cast<double>(traits_.rows)) / 16);
      survey_.scale_error =
          std::max(survey_.scale_error, rounding * moments_.sums[c] * survey_.drift[c] / spread(c));
      column = {1 / deviation, 0, column.norm};
    }
    return column;
  }

  void describe() {
    survey_.gaps = moments_.gaps;
    survey_.drift = survey_.mean = survey_.deviations = survey_.factor = Vector(traits_.cols);
    survey_.scale = Vector(traits_.cols, 1);
    survey_.scale_error = 0;
    std::vector<Column> columns(traits_.cols);
    int largest = INT_MIN;
    for (Index c = 0; c < traits_.cols; ++c) {
      const Column column = columns[c] = describe_column(c);
      if (column.norm == 0) continue;
      largest = std::max(largest, std::ilogb(column.norm * column.gain) + column.exponent);
    }
    if (largest == INT_MIN) largest = 0;
    survey_.exponent = largest + root_weight_exponent_;
    survey_.total = traits_.matrix_free ? NAN : 0;
    survey_.total_error = 0;
    double squared_drift = 0;
    survey_.fits_float = frame().prescale.empty();
    for (Index c = 0; c < traits_.cols; ++c) {
      if (columns[c].norm == 0 && !traits_.matrix_free) continue;  // An exact zero, not rounding.
      const double factor = std::ldexp(columns[c].gain, columns[c].exponent - largest);
      const double squares = std::pow(columns[c].norm * factor, 2);
      survey_.factor[c] = factor;
      survey_.total += squares;
      squared_drift += std::pow(survey_.drift[c] * factor, 2);
      survey_.total_error += squares + moments_.squares[c] * factor * factor;
    }
    for (Index c = 0; c < traits_.cols; ++c) {
      survey_.fits_float &= magnitude(c) < 1e12 && survey_.factor[c] < 1e12;
    }
    const bool subtracts_means = options_.center && !traits_.matrix_free;
    survey_.mean_error =
        subtracts_means ? DBL_EPSILON / 2 * std::sqrt(survey_.weight * squared_drift) : 0;
    const bool rounded = frame().single && !traits_.eight_bit();
    survey_.total_error *=
        rounded ? FLT_EPSILON : DBL_EPSILON * (4 + std::sqrt(static_cast<double>(traits_.rows)));
  }

  const Traits& traits_;
  const Options& options_;
  int root_weight_exponent_ = 0;
  Moments moments_;
  Survey survey_;
};

}  // namespace

double representable_shift(const Traits& traits, double shift) {
  if (traits.eight_bit()) return std::nearbyint(shift);
  return traits.single() ? static_cast<float>(std::clamp<double>(shift, -FLT_MAX, FLT_MAX)) : shift;
}

Survey take_survey(Source& source, Team& team, PassLog& log, const Options& options,
                   SurveyRequest request) {
  return Surveyor(source.traits(), options).run(source, team, log, request);
}

}  // namespace topsvd
