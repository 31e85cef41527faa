// What a solver sees: B, which is X centred, scaled and weighted, or the transpose of that.
#pragma once

#include "operators/survey.hpp"

namespace topsvd {

/// B^T B, formed explicitly.
struct Gram {
  Matrix matrix;
  bool rounded_to_float = false;
  double excess = 0;  ///< What was subtracted after summing, and so left its rounding behind.
  double largest_diagonal = 0;
  double rows_summed = 0;

  /// The norm of its rounding error, given its largest eigenvalue.
  double noise(double top) const;
};

/// It starts in the cheapest arithmetic that is likely to do, and solvers ask for better.
class Operator {
 public:
  /// Makes the first pass. With `single`, products run in float where X's range allows.
  Operator(Source& source, Team& team, PassLog& log, const Options& options, bool single,
           SurveyRequest request);

  const Traits& traits() const { return source().traits(); }
  const Traits& upright_traits() const { return upright_.traits(); }
  const Survey& survey() const { return survey_; }

  /// Makes B the transpose of what the source gave, or the same again. The Gram matrix needs that.
  void set_turned(bool turned) { turned_ = turned ? upright_.flipped(team_) : nullptr; }

  /// images = vectors B^T B
  void normal(ConstBlock vectors, Block images);
  /// vectors B^T
  Matrix forward(ConstBlock vectors);
  /// vectors B
  Matrix backward(ConstBlock vectors);
  /// Kept, so that asking again in the same precision costs no pass.
  Gram& gram(bool single);
  bool has_gram(bool single) const;
  Matrix triangle();
  double tail(ConstBlock vectors);

  bool single() const { return frame_.single; }
  double epsilon() const;
  /// Whether multiplying before centring loses only a few bits.
  bool mean_is_modest() const;
  /// What `forward` loses to a large mean that cannot be subtracted first, as a sparse one cannot.
  double centring_error() const;
  /// The rounding error of a product whose B v has length `reach`. `first` is ||B||, and `top` is
  /// the largest value that has not been deflated.
  double noise(double first, double top, double reach) const;

  bool can_sharpen(double first) const;
  /// Moves to centring before multiplying if the mean's rounding matters, and else to double.
  void sharpen(double first);
  void use_double();

 private:
  Source& source() const { return turned_ ? *turned_ : upright_; }
  Frame frame_for(bool single, bool staged) const;
  double implicit_norm(const Frame& frame) const;
  double modest_mean() const { return 4 * std::sqrt(survey_.total); }
  bool staging_helps(double first) const;
  bool corrects_gram() const { return !traits().transposed && !traits().sparse; }
  void adopt_gram(Matrix matrix, const Frame& frame);

  Source& upright_;
  std::unique_ptr<Source> turned_;
  Team& team_;
  PassLog& log_;
  bool center_;
  Survey survey_;
  double mean_norm_ = 0;
  bool staged_ = false;
  Frame frame_;
  double implicit_norm_ = 0;
  Gram gram_;  // Empty until one is formed.
};

/// Whether a Gram matrix summed in float is exact.
bool gram_is_exact_in_float(const Traits& traits, bool weighted);

}  // namespace topsvd
