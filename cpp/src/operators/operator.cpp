#include "operators/operator.hpp"

#include <cfloat>

namespace topsvd {

bool gram_is_exact_in_float(const Traits& traits, bool weighted) {
  return traits.eight_bit() && !traits.transposed && !traits.sparse && !weighted;
}

/// Errors that repeat from row to row line up with the leading eigenvector; the rest are spread
/// over the entries. Totals across panels, and the eigensolver, work in double.
double Gram::noise(double top) const {
  const double size = top + excess;
  const double scattered = 32 * std::sqrt(size * largest_diagonal);
  return (rounded_to_float ? FLT_EPSILON * (2 * size + scattered) : 0) +
         DBL_EPSILON * ((16 + std::sqrt(rows_summed) / 32) * size + scattered);
}

Operator::Operator(Source& source, Team& team, PassLog& log, const Options& options, bool single,
                   SurveyRequest request)
    : upright_(source),
      team_(team),
      log_(log),
      center_(options.center),
      survey_(take_survey(source, team, log, options, request)) {
  mean_norm_ = implicit_norm(frame_for(false, false));
  if (request.with_gram) adopt_gram(std::move(survey_.gram), survey_.frame);
  single = traits().matrix_free ? traits().single() : single && survey_.fits_float;
  // Reading X in place is quickest, but a large mean would swamp the products' digits.
  const bool converted = traits().element != (single ? Element::float32 : Element::float64);
  staged_ = (converted && !traits().sparse) || !mean_is_modest();
  frame_ = frame_for(single, staged_);
  implicit_norm_ = implicit_norm(frame_);
}

Frame Operator::frame_for(bool single, bool staged) const {
  const Frame& surveyed = survey_.frame;
  Frame frame{surveyed.prescale, {}, {}, survey_.factor, surveyed.root_weights, single};
  if (!center_) return frame;
  frame.offset.resize(traits().cols);
  if (staged && !traits().matrix_free) frame.shift.resize(traits().cols);
  for (Index c = 0; c < traits().cols; ++c) {
    const double guess = entry_or(surveyed.shift, c, 0);
    if (!frame.shift.empty() && entry_or(survey_.gaps, c, 0) == 0) {
      frame.shift[c] = representable_shift(traits(), guess + survey_.drift[c]);
      if (single) frame.shift[c] = static_cast<float>(frame.shift[c]);
    }
    frame.offset[c] = (guess - entry_or(frame.shift, c, 0)) + survey_.drift[c];
  }
  if (std::ranges::count(frame.shift, 0.0) == traits().cols) frame.shift.clear();
  return frame;
}

/// The norm of what a product subtracts after it has multiplied.
double Operator::implicit_norm(const Frame& frame) const {
  double squares = 0;
  for (Index c = 0; c < length(frame.offset); ++c) {
    squares += std::pow(frame.offset[c] * survey_.factor[c], 2);
  }
  return std::sqrt(survey_.weight * squares);
}

void Operator::normal(ConstBlock vectors, Block images) {
  log_.begin(traits().reads_per_product);
  source().normal(team_, frame_, vectors, images);
}

Matrix Operator::forward(ConstBlock vectors) {
  log_.begin();
  Matrix products(vectors.rows, traits().outer());
  source().forward(team_, frame_, vectors, {transposed<double>(products), {}});
  return products;
}

Matrix Operator::backward(ConstBlock vectors) {
  log_.begin();
  Matrix products(vectors.rows, traits().inner());
  source().flipped(team_)->forward(team_, frame_, vectors, {transposed<double>(products), {}});
  return products;
}

bool Operator::mean_is_modest() const { return mean_norm_ <= modest_mean(); }

double Operator::centring_error() const {
  return implicit_norm_ > modest_mean() ? 4 * epsilon() * implicit_norm_ : 0;
}

bool Operator::has_gram(bool single) const {
  return gram_.matrix.rows > 0 && (single || !gram_.rounded_to_float);
}

Gram& Operator::gram(bool single) {
  if (has_gram(single)) return gram_;
  gram_ = {};
  log_.begin();
  const bool exact = gram_is_exact_in_float(traits(), !frame_.root_weights.empty());
  Frame frame = frame_for((single || exact) && survey_.fits_float, true);
  if (corrects_gram()) frame.offset = frame.factor = {};
  adopt_gram(source().gram(team_, frame, nullptr), frame);
  return gram_;
}

/// Where `matrix` is S^T S for shifted entries S, with means m, turns it into that of S - 1 o^T:
/// S^T S + n ((o - m)(o - m)^T - m m^T). Centring has o = m.
void Operator::adopt_gram(Matrix matrix, const Frame& frame) {
  const Index size = matrix.rows;
  const bool exact = gram_is_exact_in_float(traits(), !frame.root_weights.empty());
  Gram gram{.rounded_to_float = frame.single && !exact,
            .rows_summed = static_cast<double>(traits().outer())};
  if (gram.rounded_to_float && !traits().single()) gram.excess = mean_norm_ * mean_norm_;
  const Vector no_factor(size, 1);
  const Vector& factor = corrects_gram() ? survey_.factor : no_factor;
  Vector removed(size);
  Vector restored(size);
  for (Index c = 0; c < size; ++c) {
    gram.largest_diagonal = std::max(gram.largest_diagonal, matrix(c, c) * factor[c] * factor[c]);
    if (!corrects_gram()) continue;
    const double guess = entry_or(survey_.frame.shift, c, 0);
    const double root = std::sqrt(survey_.weight) * factor[c];
    removed[c] = ((guess - entry_or(frame.shift, c, 0)) + survey_.drift[c]) * root;
    restored[c] = center_ ? 0 : (guess + survey_.drift[c]) * root;
    gram.excess += removed[c] * removed[c];
  }
  for (Index i = 0; corrects_gram() && i < size; ++i) {
    for (Index j = 0; j < size; ++j) {
      matrix(i, j) = matrix(i, j) * factor[i] * factor[j] - removed[i] * removed[j] +
                     restored[i] * restored[j];
    }
  }
  gram.matrix = std::move(matrix);
  gram_ = std::move(gram);
}

Matrix Operator::triangle() {
  gram_ = {};
  log_.begin();
  use_double();
  return source().triangle(team_, frame_for(false, true));
}

double Operator::tail(ConstBlock vectors) {
  log_.begin();
  return source().tail(team_, frame_for(false, true), vectors);
}

double Operator::epsilon() const { return single() ? FLT_EPSILON : DBL_EPSILON; }

double Operator::noise(double first, double top, double reach) const {
  const double size = std::hypot(first, implicit_norm_ / 2);
  const double growth = traits().sparse || traits().matrix_free ? 8 : 4;  // In epsilons.
  const double in_double = DBL_EPSILON * growth * (top + DBL_EPSILON * size);
  const double in_float = FLT_EPSILON * growth * (reach + FLT_EPSILON * size);
  // Only the part of an error that lies along a block is observed.
  return std::max(size * (single() ? in_float + in_double : in_double),
                  2 * source().observed_error() * reach);
}

bool Operator::staging_helps(double first) const {
  return !staged_ && !traits().matrix_free && implicit_norm_ > 2 * first;
}

bool Operator::can_sharpen(double first) const {
  return staging_helps(first) || (single() && !traits().matrix_free);
}

void Operator::sharpen(double first) {
  const bool stays_single = single() && staging_helps(first);
  staged_ = true;
  frame_ = frame_for(stays_single, true);
  implicit_norm_ = implicit_norm(frame_);
}

void Operator::use_double() {
  staged_ = staged_ || traits().element != Element::float64;
  frame_ = frame_for(false, staged_);
  implicit_norm_ = implicit_norm(frame_);
}

}  // namespace topsvd
