#include "sources/blocks.hpp"

#include <stdexcept>

#include "linalg/triangular.hpp"
#include "sources/quantization_sums.hpp"

namespace topsvd {
namespace {

Moments moments_of(Accumulator all, const Storage& storage) {
  if (!storage.transposed) return Moments(std::move(all.moments));
  Moments result(storage.cols);
  Index first = 0;
  for (const Block piece : all.pieces) {
    copy(piece, result.table().col_range({first, first + piece.cols}));
    first += piece.cols;
  }
  return result;
}

}  // namespace

Accumulator copy_of(const Accumulator& accumulator) {
  Accumulator twin{.sum = Matrix::copy_of(accumulator.sum),
                   .carried = Matrix::copy_of(accumulator.carried),
                   .moments = Matrix::copy_of(accumulator.moments),
                   .refused = accumulator.refused};
  for (const Matrix& piece : accumulator.pieces) twin.pieces.push_back(Matrix::copy_of(piece));
  return twin;
}

Index Sweep::sum_bytes() const {
  const bool square =
      kind == Kind::gram || kind == Kind::gram_and_moments || kind == Kind::r_factor;
  return 8 * storage.inner() * (square ? storage.inner() : vectors.rows);
}

Accumulator Sweep::of_block(Team& team, const StoredMatrix& block, Index first) const {
  const bool transposed = storage.transposed;
  const auto source = open_source(team, block)->oriented(transposed);
  const Entries& entries = *source->entries();
  const Range outer{first, first + source->storage().outer()};
  const Range inner{0, storage.inner()};
  if (source->storage().inner() != inner.end || first < 0 || outer.size() < 1 ||
      outer.end > storage.outer()) {
    throw std::invalid_argument("a block does not fit the shape that X declares; correct that");
  }
  const Standardization own =
      transposed ? standardization.part(inner, outer) : standardization.part(outer, inner);
  Accumulator result;
  switch (kind) {
    case Kind::first_refused:
      result.refused = entries.first_refused(own);
      if (result.refused) (transposed ? result.refused->col : result.refused->row) += first;
      break;
    case Kind::moments:
      (transposed ? result.pieces.emplace_back() : result.moments) =
          Matrix::copy_of(entries.moments(team, own).table());
      break;
    case Kind::apply:
      source->apply(
          team, own, vectors,
          {topsvd::transposed<double>(result.pieces.emplace_back(vectors.rows, outer.size()))});
      break;
    case Kind::apply_normal:
      result.sum = Matrix(vectors.rows, vectors.cols);
      source->apply_normal(team, own, vectors, result.sum);
      break;
    case Kind::gram:
      result.sum = entries.gram(team, own, vectors, nullptr);
      break;
    case Kind::gram_and_moments: {
      Moments moments(storage.cols);
      result.sum = entries.gram(team, own, vectors, &moments);
      result.moments = Matrix::copy_of(moments.table());
      break;
    }
    case Kind::r_factor:
      result.sum = entries.r_factor(team, own);
      break;
    case Kind::discarded_squares:
      result.sum = Matrix(1, 1);
      result.sum(0, 0) = entries.discarded_squares(team, own, vectors);
      break;
  }
  return result;
}

void Sweep::merge(Accumulator& earlier, Accumulator later) const {
  if (earlier.sum.rows == 0) {
    earlier.sum = std::move(later.sum);
  } else if (kind == Kind::r_factor) {
    Team alone(1);
    qr_update(alone, earlier.sum, later.sum, true);
  } else {
    if (standardization.quantizes() && (kind == Kind::gram || kind == Kind::gram_and_moments)) {
      const Range below{later.sum.cols, later.sum.rows};
      QuantizationSums{earlier.sum.row_range(below)}.merge({later.sum.row_range(below)});
      fill_zero(later.sum.row_range(below));
    }
    add(earlier.carried, later.sum);
    compensated_add<double>(later.sum, earlier.sum);
    earlier.carried = std::move(later.sum);
  }
  if (earlier.moments.rows == 0) {
    earlier.moments = std::move(later.moments);
  } else {
    const Moments merged(std::move(earlier.moments));
    merged.merge(Moments(std::move(later.moments)));
    earlier.moments = Matrix::copy_of(merged.table());
  }
  std::ranges::move(later.pieces, std::back_inserter(earlier.pieces));
  if (later.refused && (!earlier.refused || *later.refused < *earlier.refused)) {
    earlier.refused = later.refused;
  }
}

void BlockSource::apply(Team& team, const Standardization& standardization, ConstBlock vectors,
                        const Output& out) const {
  const Accumulator all = sweep(team, Sweep::Kind::apply, standardization, vectors);
  Index first = 0;
  for (const Block piece : all.pieces) {
    out.write(std::exchange(first, first + piece.cols), 0, transposed(piece));
  }
}

double BlockSource::apply_normal(Team& team, const Standardization& standardization,
                                 ConstBlock vectors, Block images) const {
  copy(sweep(team, Sweep::Kind::apply_normal, standardization, vectors).sum, images);
  return 0;
}

Vector BlockSource::provisional_mean(Team& team, const Standardization& standardization) const {
  return head_.rows == 0 ? Vector() : mean_of_some_rows(team, head_, standardization, head_.rows);
}

Matrix BlockSource::sample(Team& team, Index rows, Index cols, double missing_code) const {
  return head_.rows == 0 ? Matrix() : DenseSource(head_).sample(team, rows, cols, missing_code);
}

std::optional<Position> BlockSource::first_refused(const Standardization& standardization) const {
  Team alone(1);
  return sweep(alone, Sweep::Kind::first_refused, standardization).refused;
}

Moments BlockSource::moments(Team& team, const Standardization& standardization) const {
  return moments_of(sweep(team, Sweep::Kind::moments, standardization), storage_);
}

Matrix BlockSource::gram(Team& team, const Standardization& standardization, ConstBlock probes,
                         Moments* moments) const {
  const auto kind = moments == nullptr ? Sweep::Kind::gram : Sweep::Kind::gram_and_moments;
  Accumulator all = sweep(team, kind, standardization, probes);
  if (moments != nullptr) *moments = Moments(std::move(all.moments));
  return std::move(all.sum);
}

Matrix BlockSource::r_factor(Team& team, const Standardization& standardization) const {
  return sweep(team, Sweep::Kind::r_factor, standardization).sum;
}

double BlockSource::discarded_squares(Team& team, const Standardization& standardization,
                                      ConstBlock vectors) const {
  return sweep(team, Sweep::Kind::discarded_squares, standardization, vectors).sum(0, 0);
}

}  // namespace topsvd
