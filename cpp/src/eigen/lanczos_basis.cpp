#include "eigen/lanczos_basis.hpp"

#include <cmath>
#include <limits>
#include <utility>

namespace topsvd {

Index lanczos_capacity(Index k, Index width, Index size) {
  const Index affordable = std::clamp<Index>((Index{32} << 20) / (8 * size), 64, 128);
  const Index wanted = round_up(
      std::max({3 * k + 4 * least(width, 16), k + 8 * least(width, 16), k + 4 * width, affordable}),
      width);
  return wanted + width > size ? size : wanted;
}

LanczosBasis::LanczosBasis(const EigenProblem& problem, ConstBlock first_block)
    : problem_(problem), width_(first_block.rows) {
  reserve(problem.k);
  size_ = width_;
  copy(problem.team, first_block, basis_);
}

void LanczosBasis::reserve(Index k) {
  const Index locked = problem_.locked.rows;
  const Index capacity = lanczos_capacity(k, width_, problem_.room());
  if (capacity <= basis_.rows) return;
  Matrix storage(locked + capacity, problem_.matrix.size);
  Matrix h = Matrix::zeros(capacity, capacity);
  copy(problem_.locked, storage);
  copy(basis_.top(size_), storage.row_range({locked, storage.rows}));
  copy(h_, h);
  storage_ = std::move(storage);
  h_ = std::move(h);
  basis_ = storage_.row_range({locked, storage_.rows});
}

Index LanczosBasis::steps_before_restart() const {
  if (basis_.rows == problem_.room()) return std::numeric_limits<Index>::max();
  return (basis_.rows - size_) / width_;
}

/// Q_j G = (its coordinates in the basis so far) Q + C Q_{j+1}, with C triangular.
void LanczosBasis::step(Index k) {
  RitzPairs found = std::exchange(for_restart_, {});
  if (steps_before_restart() == 0) restart(k, std::move(found));
  if (size_ + width_ > basis_.rows) complete();
  const Range next = Range{0, size_}.piece(done_, width_);
  const Block rows = h_.row_range(next);
  if (size_ == problem_.room()) {
    const Matrix images(next.size(), basis_.cols);
    apply_deflated(problem_, basis_.row_range(next), images);
    copy(inner_products(problem_.team, images, basis_), rows);
  } else {
    const Range fresh{size_, size_ + width_};
    problem_.matrix.apply(basis_.row_range(next), basis_.row_range(fresh));
    extend_by_images(fresh, rows);
  }
  for (Index i = next.begin; i < next.end; ++i) squared_norms_.push_back(std::abs(h_(i, i)));
  done_ = next.end;
}

/// A basis that will fill the whole space must stay orthogonal, since its last step relies on that.
double LanczosBasis::allow_loss(double tolerance, double top) {
  const double lost = loss();
  if (basis_.rows < problem_.room()) loss_.allow(tolerance, lost, top);
  return lost;
}

RitzPairs LanczosBasis::ritz_pairs(Index k, Index spare) {
  if (steps_before_restart() > 0) return solve_projection(k + spare);
  const RitzPairs pairs = solve_projection(std::max(k + spare, kept_by_restart(k)));
  for_restart_ = pairs.first(kept_by_restart(k));
  return pairs.first(least(k + spare, done_));
}

/// For an eigenpair (theta, y) of H's square part, y Q G - theta y Q lies along the next block.
RitzPairs LanczosBasis::solve_projection(Index count) const {
  const ConstBlock square = h_.top(done_).left(done_);
  count = least(count, done_);
  Spectrum spectrum = loss_.has_skipped()
                          ? top_eigenpairs(problem_.team, transpose_of(square), count)
                          : projected_eigenpairs(problem_.team, square, squared_norms_, count);
  const Matrix couplings = couplings_of(spectrum.vectors);
  RitzPairs pairs{.values = std::move(spectrum.values),
                  .product_norms = combined_norms(spectrum.vectors, squared_norms_),
                  .vectors = std::move(spectrum.vectors)};
  for (Index i = 0; i < couplings.rows; ++i) pairs.residuals.push_back(norm(couplings, i));
  return pairs;
}

RitzPairs LanczosBasis::finished(RitzPairs pairs, Index k, bool met) const {
  pairs.stop = met || exhausted() ? Stop::by_rule : Stop::out_of_products;
  const double lost = loss();
  for (double& residual : pairs.residuals) residual += lost;
  pairs.vectors = combinations(problem_.team, pairs.vectors.top(k), basis_.top(done_));
  return pairs;
}

Matrix LanczosBasis::overlaps_with(ConstBlock block, ConstBlock coefficients) const {
  return inner_products(problem_.team, coefficients,
                        inner_products(problem_.team, block, basis_.top(done_)));
}

LanczosCycle LanczosBasis::cycle(const RitzPairs& pairs) const {
  return {.values = pairs.values,
          .along_first = transpose_of(pairs.vectors.col_range({kept_, kept_ + width_})),
          .along_last = transpose_of(pairs.vectors.col_range({done_ - width_, done_})),
          .residuals = transpose_of(couplings_of(pairs.vectors))};
}

Matrix LanczosBasis::couplings_of(ConstBlock coefficients) const {
  return combinations(problem_.team, coefficients, h_.top(done_).col_range({done_, size_}));
}

Expansion LanczosBasis::extend(Range fresh, Index recent) {
  const ConstBlock known = storage_.top(problem_.locked.rows + size_);
  size_ = fresh.end;
  return extend_basis(problem_.team, problem_.random, known, basis_.row_range(fresh), recent);
}

/// Writes the images' `coordinates` in the basis, which must be zero before.
void LanczosBasis::extend_by_images(Range fresh, Block coordinates) {
  Team& team = problem_.team;
  const Index locked = problem_.locked.rows;
  const Range recent{size_ - least(2 * width_, size_), size_};
  const Range own{locked, locked + size_};
  if (!loss_.may_skip()) {
    const Expansion full = extend(fresh, recent.size());
    copy(full.along_basis.col_range(own), coordinates);
    copy(full.within, coordinates.col_range(fresh));
    loss_.note_full_step(full, locked + recent.begin);
    return;
  }
  const Expansion local =
      extend_basis(team, problem_.random, basis_.row_range(recent), basis_.row_range(fresh), 0,
                   OrthogonalityLoss::bearable_growth);
  copy(local.along_basis, coordinates.col_range(recent));
  if (loss_.try_to_skip(local)) {
    copy(local.within, coordinates.col_range(fresh));
    size_ = fresh.end;
    return;
  }
  const Expansion rest = extend(fresh, 0);
  add_combinations(team, local.within, rest.along_basis.col_range(own), coordinates);
  add_combinations(team, local.within, rest.within, coordinates.col_range(fresh));
}

/// Adds the last few vectors, where less than a block is needed to span the whole space.
void LanczosBasis::complete() {
  const Range fresh{size_, basis_.rows};
  if (fresh.size() == 0) return;
  problem_.random.fill(basis_.row_range(fresh));
  extend(fresh, 0);
}

/// The kept Ritz vectors and the next block again satisfy Q G = H Q, where H's square part is
/// diagonal.
void LanczosBasis::restart(Index k, RitzPairs pairs) {
  const Index keep = kept_by_restart(k);
  if (length(pairs.values) != keep) pairs = solve_projection(keep);
  const Matrix couplings = couplings_of(pairs.vectors);
  recombine(problem_.team, pairs.vectors, basis_.top(done_));
  copy(problem_.team, basis_.row_range({done_, size_}), basis_.row_range({keep, keep + width_}));
  loss_.note_restart(problem_.team, h_.top(done_), pairs.vectors);
  fill_zero(h_);
  copy(couplings, h_.col_range({keep, keep + width_}));
  squared_norms_.resize(keep);
  for (Index i = 0; i < keep; ++i) {
    h_(i, i) = pairs.values[i];
    squared_norms_[i] = pairs.product_norms[i] * pairs.product_norms[i];
  }
  kept_ = done_ = keep;
  size_ = keep + width_;
}

}  // namespace topsvd
