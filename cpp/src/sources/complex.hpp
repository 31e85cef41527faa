// A complex matrix Z in memory, as its real form: each entry a + ib becomes [a -b; b a]. That acts
// on vectors of (re, im) pairs as Z acts on complex ones, so it has each of Z's singular values
// twice, and every real solver applies.
#pragma once

#include "sources/stored.hpp"

namespace topsvd {

/// Statistics and standardizations are those of R, the real matrix whose columns are the real and
/// the imaginary part of each of Z's in turn. The real form is made after R is standardized.
class ComplexSource final : public PanelSource {
 public:
  ComplexSource(Team& team, const StoredMatrix& real_part, const StoredMatrix& imaginary_part);

  std::unique_ptr<Source> oriented(bool transposed) const override {
    return copy_oriented(*this, transposed);
  }
  void apply(Team& team, const Standardization& standardization, ConstBlock vectors,
             const Output& out) const override;
  double apply_normal(Team& team, const Standardization& standardization, ConstBlock vectors,
                      Block images) const override;

  Vector provisional_mean(Team& team, const Standardization& standardization) const override;
  std::optional<Position> first_refused(const Standardization& standardization) const override;
  Moments moments(Team& team, const Standardization& standardization) const override;

 private:
  PanelLoader<float> float_loader(const Standardization& standardization) const override {
    return real_form_loader<float>(standardization);
  }
  PanelLoader<double> double_loader(const Standardization& standardization) const override {
    return real_form_loader<double>(standardization);
  }
  Matrix sum_panels(const GramJob& job) const override;
  ImplicitTerms terms_of(const Standardization& standardization) const override;
  template <class T>
  PanelLoader<T> real_form_loader(const Standardization& standardization) const;

  /// Each vector times Z, or with `adjoint` times Z^H.
  Matrix product(Team& team, const Standardization& standardization, bool adjoint,
                 ConstBlock vectors) const;

  std::array<std::shared_ptr<const Source>, 2> parts_;
  /// R itself, where Z's rows are contiguous, so that the fused kernels can read it in place.
  std::optional<DenseSource> whole_;
};

}  // namespace topsvd
