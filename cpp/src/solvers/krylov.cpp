// Block Lanczos with full reorthogonalisation and thick restarts (Wu and Simon, 2000).
#include <cmath>

#include "solvers/cost_model.hpp"
#include "solvers/search.hpp"

namespace topsvd {
namespace {

/// An orthonormal basis Q whose first `done` vectors have known images: G Q[:done] = H Q.
class Lanczos {
 public:
  Lanczos(const Search& search, Index width)
      : search_(search),
        width_(width),
        capacity_(krylov_capacity(search.target.k, width, search.room())),
        storage_(search.locked.rows + capacity_, search.target.size),
        basis_(storage_.row_range({search.locked.rows, storage_.rows})),
        images_(width, search.target.size),
        h_(Matrix::zeros(capacity_, capacity_)),
        size_(width) {
    copy(search.locked, storage_);
    fill_start(search, basis_.top(width));
  }

  Index done() const { return done_; }
  bool exhausted() const { return done_ == search_.room(); }

  void step() {
    if (size_ + width_ > capacity_) capacity_ < search_.room() ? restart() : complete();
    const Range next = Range{0, size_}.piece(done_, width_);
    const Block rows = h_.row_range(next);
    if (size_ == search_.room()) {
      apply_deflated(search_, basis_.row_range(next), images_.top(next.size()));
      copy(inner_products(search_.team, images_.top(next.size()), basis_), rows);
    } else {
      const Range fresh{size_, size_ + width_};
      search_.products.apply(basis_.row_range(next), basis_.row_range(fresh));
      const Expansion expansion = extend(fresh, least(2 * width_, size_));
      const Index locked = search_.locked.rows;
      copy(expansion.along_basis.col_range({locked, locked + size_}), rows);
      copy(expansion.within, rows.col_range(fresh));
    }
    for (Index i = next.begin; i < next.end; ++i) squared_reaches_.push_back(std::abs(h_(i, i)));
    done_ = next.end;
  }

  /// The vectors are left as coefficients of the basis.
  Ritz ritz_pairs(Index count) const {
    Spectrum spectrum =
        projected_eigenpairs(h_.top(done_).left(done_), squared_reaches_, least(count, done_));
    const Matrix couplings = couplings_of(spectrum.vectors);
    Ritz ritz{.values = std::move(spectrum.values),
              .reach = combined_reach(spectrum.vectors, squared_reaches_),
              .vectors = std::move(spectrum.vectors)};
    for (Index i = 0; i < couplings.rows; ++i) ritz.residuals.push_back(norm(couplings, i));
    return ritz;
  }

  Matrix expand(ConstBlock coefficients) const {
    return combinations(search_.team, coefficients, basis_.top(done_));
  }

  Index witness(const Ritz& ritz) const {
    const Matrix guesses = inner_products(search_.team, search_.start, basis_.top(done_));
    return first_witness(inner_products(search_.team, ritz.vectors, guesses), search_.target.k);
  }

 private:
  /// The parts of Ritz vectors' images that lie along the vectors still to be multiplied.
  Matrix couplings_of(ConstBlock coefficients) const {
    return combinations(search_.team, coefficients, h_.top(done_).col_range({done_, size_}));
  }

  Expansion extend(Range fresh, Index recent) {
    const ConstBlock known = storage_.top(search_.locked.rows + size_);
    size_ = fresh.end;
    return extend_basis(search_.team, search_.random, known, basis_.row_range(fresh), recent);
  }

  /// Less than a block of the whole space is missing: add it.
  void complete() {
    const Range fresh{size_, capacity_};
    if (fresh.size() == 0) return;
    search_.random.fill(basis_.row_range(fresh));
    extend(fresh, 0);
  }

  void restart() {
    const Index k = search_.target.k;
    const Index keep = k + std::max<Index>(1, 2 * (done_ - k) / 5);
    const Ritz ritz = ritz_pairs(keep);
    const Matrix couplings = couplings_of(ritz.vectors);
    recombine(search_.team, ritz.vectors, basis_.top(done_));
    copy(basis_.row_range({done_, size_}), basis_.row_range({keep, keep + width_}));
    fill_zero(h_);
    copy(couplings, h_.col_range({keep, keep + width_}));
    squared_reaches_.resize(keep);
    for (Index i = 0; i < keep; ++i) {
      h_(i, i) = ritz.values[i];
      squared_reaches_[i] = ritz.reach[i] * ritz.reach[i];
    }
    done_ = keep;
    size_ = keep + width_;
  }

  const Search& search_;
  Index width_;
  Index capacity_;
  Matrix storage_;  // The locked vectors, then the basis, so that one sweep clears both.
  Block basis_;
  Matrix images_;
  Matrix h_;
  Vector squared_reaches_;
  Index done_ = 0;
  Index size_;
};

/// A block grown from `probes` random vectors finds at most that many copies of a value. Where so
/// many lie together, tightens their goals until they are told apart; returns true if they never
/// will be. Copies of the k-th value itself are harmless.
bool separate_clusters(const Target& target, const Ritz& ritz, Index probes, Vector& goals) {
  const Vector plain = goals;
  bool repeated = false;
  for (Index i = 0; i + probes < target.k; ++i) {
    if (ritz.values[i] - ritz.values[target.k - 1] <= plain[target.k - 1]) break;
    const double spread = ritz.values[i] - ritz.values[i + probes - 1];
    if (spread <= plain[i] / 100 + 4 * target.noise(ritz, i)) {
      repeated = true;
      continue;
    }
    for (Index j = i; j < i + probes; ++j) goals[j] = std::min(goals[j], spread / 20);
  }
  return repeated;
}

Index steps_to_next_check(const Search& search, Index basis_size, Index steps, double shortfall) {
  // The team shares a step, and waits through a check.
  const double step_cycles =
      search.products.cycles / search.team.workers_for(search.products.cycles);
  const double steps_per_check = eigen_cycles(basis_size, search.target.k) / step_cycles;
  // Residuals seldom fall more than tenfold a step, so until then only a cheap check is worth
  // making.
  const double safe = std::min({10 * std::sqrt(steps_per_check), std::log10(shortfall + 1), 8.0});
  // Where checks are dear, this balances them against the steps that may overshoot.
  const auto so_far = static_cast<double>(steps);
  const double thrifty = std::min(std::sqrt(so_far * steps_per_check) / 2, so_far / 3);
  return std::llround(std::max({1.0, safe, thrifty}));
}

struct Outcome {
  Ritz ritz;
  bool needs_wider_block;
};

Outcome iterate(const Search& search, Index probes) {
  const Target& target = search.target;
  const bool guessed = search.start.rows > 0;
  Lanczos lanczos(search, least(search.start.rows + probes, search.room()));
  for (Index steps = 1, next_check = 1;; ++steps) {
    lanczos.step();
    const bool last = search.products.left() == 0 || lanczos.exhausted();
    if (!last && (lanczos.done() <= target.k || steps < next_check)) continue;

    Ritz ritz = lanczos.ritz_pairs(target.k + (guessed ? search.start.rows + 1 : 0));
    search.products.note_residual(target.relative_residual(ritz));
    Vector goals = target.goals(ritz, steps);
    const bool repeated = separate_clusters(target, ritz, probes, goals);
    const double shortfall = target.shortfall(ritz, goals);
    const bool met = shortfall <= 1 &&
                     (!guessed || target.probes_agree(ritz, goals, lanczos.witness(ritz), steps));
    if (met || last) {
      ritz.settled = lanczos.exhausted() || (met && !repeated);
      ritz.vectors = lanczos.expand(ritz.vectors.top(target.k));
      return {std::move(ritz), repeated && !last};
    }
    next_check = steps + steps_to_next_check(search, lanczos.done(), steps, shortfall);
  }
}

}  // namespace

Index krylov_capacity(Index k, Index width, Index size) {
  const Index affordable = std::clamp<Index>((Index{32} << 20) / (8 * size), 64, 128);
  const Index wanted = round_up(std::max({3 * k + 4 * width, k + 8 * width, affordable}), width);
  return wanted + width > size ? size : wanted;
}

Ritz krylov(const Search& search) {
  const Index k = search.target.k;
  for (Index probes = search.products.width;; probes = least(4 * probes, k)) {
    // Few products must still span more than k vectors.
    probes = std::max(probes, least(ceil_div(3 * k, search.products.left()), k + 8));
    Outcome outcome = iterate(search, probes);
    if (!outcome.needs_wider_block || search.products.left() < 8) return std::move(outcome.ritz);
  }
}

}  // namespace topsvd
