#include "operator/column_stats.hpp"

#include "accuracy/rounding_model.hpp"
#include "operator/observed_columns.hpp"
#include "support/random.hpp"

namespace topsvd {
namespace {

class StatisticsPass {
 public:
  StatisticsPass(const Source& source, Team& team, PassLog& log, const Request& request)
      : source_(source),
        storage_(source.storage()),
        team_(team),
        log_(log),
        request_(request),
        columns_{storage_, request} {
    pass().allows_missing = request.missing != Missing::refuse;
    pass().missing_code = request.missing_value.value_or(NAN);
    pass().offset_is_mean = request.centers_on_means();
    columns_.weight = real(storage_.samples());
    if (request.weights.empty()) return;
    columns_.root_weight_exponent = std::ilogb(std::sqrt(std::ranges::max(request.weights)));
    CompensatedSum<> total;
    for (const double weight : request.weights) {
      const double root = std::ldexp(std::sqrt(weight), -columns_.root_weight_exponent);
      pass().root_weights.push_back(root * root > 0 ? root : 0);
      pass().has_zero_weights |= root * root == 0;
      total.add(root * root);
    }
    columns_.weight = total.total;
  }

  ColumnStats of_entries(const Entries& entries, double tol, FusedGram* fused) {
    constexpr int most_passes = 5;
    if (fused != nullptr) {
      pass().precision = fused->arithmetic.precision;
      pass().panel = fused->arithmetic.panel;
    }
    pass().shift = entries.provisional_mean(team_, pass());
    for (double& shift : pass().shift) {
      shift = std::isfinite(shift) ? representable_shift(storage_, shift) : 0;
    }
    for (int done = 1;; ++done) {
      log_.begin();
      sweep(entries, fused);
      const bool finite = sums_are_finite();
      if (!finite) refuse_non_finite(entries, done >= most_passes);
      if (!pass().in_float() && bring_into_range()) continue;
      ColumnStats stats = finite ? describe(team_, columns_) : ColumnStats();
      if ((pass().in_float() || pass().quantizes()) && !stats.fits_float) {
        pass().precision = Precision::float64;
        pass().panel = GramPanel::floats;
      } else if (finite && (done >= most_passes || !improve_shift(tol))) {
        return stats;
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
    columns_.moments = Moments(storage_.cols);
    log_.begin();
    // The product's two rows go into the table of moments, as the sums and, here, the lengths.
    source_.oriented(true)->apply(team_, {}, vectors,
                                  {transposed(columns_.moments.table().top(2))});
    return describe(team_, columns_);
  }

 private:
  Standardization& pass() { return columns_.pass; }

  void sweep(const Entries& entries, FusedGram* fused) {
    if (fused == nullptr) {
      columns_.moments = entries.moments(team_, pass());
      return;
    }
    columns_.moments = Moments(storage_.cols);
    fused->sums = {};
    fused->sums = entries.gram(team_, pass(), fused->probes, &columns_.moments);
  }

  bool sums_are_finite() const {
    for (Index c = 0; c < storage_.cols; ++c) {
      const bool refused =
          columns_.moments(Moments::missing, c) > 0 && !columns_.pass.allows_missing;
      if (refused || !std::isfinite(columns_.moments(Moments::sums, c)) ||
          !std::isfinite(columns_.moments(Moments::squares, c))) {
        return false;
      }
    }
    return true;
  }

  /// Throws for an entry that is refused. It returns if all entries are finite and only their sums
  /// overflowed.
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
      magnitudes[c] =
          std::min(std::max(columns_.magnitude(c), columns_.magnitude(columns_.twin(c))), DBL_MAX);
    }
    const auto extreme = [](double size) { return size > 1e100 || (size > 0 && size < 1e-100); };
    if (std::ranges::none_of(magnitudes, extreme)) return false;
    for (Index c = 0; c < storage_.cols; ++c) {
      const int exponent = magnitudes[c] > 0 ? std::ilogb(magnitudes[c]) : 0;
      pass().prescale.push_back(std::ldexp(1, -std::clamp(exponent, -1000, 1000)));
      if (!pass().shift.empty()) pass().shift[c] *= columns_.prescale(c);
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
      if (columns_.moments(Moments::implicit_zeros, c) > 0 && !request_.weights.empty()) continue;
      const Observed column = columns_[c];
      better[c] = representable_shift(storage_, columns_.pass.shift_of(c) + column.mean);
      if (columns_.range(c) > 0 && columns_.is_constant_but_for_rounding(c)) continue;
      // A constant column's mean is exact already, unless subtracting the shift has rounded it.
      const bool constant =
          columns_.moments(Moments::lows, c) >= columns_.moments(Moments::highs, c);
      if (constant && (columns_.pass.shift_of(c) == 0 || columns_.is_unobserved(c))) continue;
      needed |=
          better[c] != columns_.pass.shift_of(c) && column.cancelled() > bearable * column.spread;
    }
    if (needed) pass().shift = std::move(better);
    return needed;
  }

  const Source& source_;
  const Storage& storage_;
  Team& team_;
  PassLog& log_;
  const Request& request_;
  ObservedColumns columns_;
};

}  // namespace

double representable_shift(const Storage& storage, double shift) {
  if (storage.small_integers()) return std::nearbyint(shift);
  if (!storage.float_results()) return shift;
  return static_cast<float>(std::clamp<double>(shift, -FLT_MAX, FLT_MAX));
}

ColumnStats column_stats(const Source& source, Team& team, PassLog& log, const Request& request,
                         double tol, FusedGram* fused) {
  StatisticsPass pass(source, team, log, request);
  const Entries* entries = source.entries();
  return entries == nullptr ? pass.of_products() : pass.of_entries(*entries, tol, fused);
}

}  // namespace topsvd
