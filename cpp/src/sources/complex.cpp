#include "sources/complex.hpp"

#include "sources/gram_sweep.hpp"

namespace topsvd {
namespace {

/// The real (0) or the imaginary (1) parts of a block of (re, im) pairs.
Strided<double> part_of(Block block, int part) {
  return {block.data + part, block.rows, block.cols / 2, block.stride, 2};
}

Standardization part_of(const Standardization& whole, int part) {
  Standardization own{.precision = whole.precision};
  for (const auto field : {&Standardization::prescale, &Standardization::shift,
                           &Standardization::offset, &Standardization::factor}) {
    for (Index c = part; c < length(whole.*field); c += 2) {
      (own.*field).push_back((whole.*field)[c]);
    }
  }
  return own;
}

std::optional<DenseSource> side_by_side(const StoredMatrix& real_part,
                                        const StoredMatrix& imaginary_part) {
  if (!std::holds_alternative<RawMatrix>(real_part)) return std::nullopt;
  RawMatrix whole = std::get<RawMatrix>(real_part);
  const Index bytes = info(whole.element).bits / 8;
  const bool adjacent = std::get<RawMatrix>(imaginary_part).data == whole.data + bytes;
  if (!adjacent || whole.col_step != 2 * bytes) return std::nullopt;
  whole.cols *= 2;
  whole.col_step = bytes;
  return DenseSource(whole);
}

/// For each x, the two real vectors whose products with R are the real and the imaginary part of
/// Z x: (re, -im) and (im, re).
Matrix to_parts(ConstBlock vectors) {
  Matrix result(2 * vectors.rows, vectors.cols);
  for (Index i = 0; i < vectors.rows; ++i) {
    for (Index c = 0; c < vectors.cols; c += 2) {
      result(2 * i, c) = result(2 * i + 1, c + 1) = vectors(i, c);
      result(2 * i + 1, c) = vectors(i, c + 1);
      result(2 * i, c + 1) = -vectors(i, c + 1);
    }
  }
  return result;
}

/// The transpose of `to_parts`.
void from_parts(ConstBlock halves, Block images) {
  for (Index i = 0; i < images.rows; ++i) {
    for (Index c = 0; c < images.cols; c += 2) {
      images(i, c) = halves(2 * i, c) + halves(2 * i + 1, c + 1);
      images(i, c + 1) = halves(2 * i + 1, c) - halves(2 * i, c + 1);
    }
  }
}

}  // namespace

ComplexSource::ComplexSource(Team& team, const StoredMatrix& real_part,
                             const StoredMatrix& imaginary_part)
    : PanelSource(Storage()),
      parts_{open_source(team, real_part), open_source(team, imaginary_part)},
      whole_(side_by_side(real_part, imaginary_part)) {
  storage_ = parts_[0]->storage();
  storage_.rows *= 2;
  storage_.cols *= 2;
  storage_.entries *= 4;
  storage_.bytes *= 2;
  storage_.complex = storage_.two_passes_across = true;
  storage_.unfused = !whole_;
  storage_.lines_are_rows |= whole_.has_value();
}

Matrix ComplexSource::product(Team& team, const Standardization& standardization, bool adjoint,
                              ConstBlock vectors) const {
  const Index count = 2 * vectors.rows;
  Matrix result(vectors.rows, adjoint ? storage_.cols : storage_.rows);
  const Matrix wide = adjoint ? Matrix(count, storage_.cols) : to_parts(vectors);
  const Matrix tall = Matrix::zeros(count, storage_.samples());
  for (Index i = 0; adjoint && i < count; ++i) {
    for (Index r = 0; r < tall.cols; ++r) tall(i, r) = vectors(i / 2, 2 * r + i % 2);
  }
  if (whole_) {
    whole_->oriented(adjoint)->apply(team, standardization, adjoint ? tall : wide,
                                     {transposed<double>(adjoint ? wide : tall)});
  }
  for (int part = 0; !whole_ && part < 2; ++part) {
    const auto source = parts_[part]->oriented(adjoint);
    if (adjoint) {
      source->apply(team, part_of(standardization, part), tall, {transposed(part_of(wide, part))});
    } else {
      const Matrix term(count, tall.cols);
      source->apply(team, part_of(standardization, part), Matrix::copy_of(part_of(wide, part)),
                    {transposed<double>(term)});
      add(term, tall);
    }
  }
  if (adjoint) from_parts(wide, result);
  for (Index i = 0; !adjoint && i < count; ++i) {
    for (Index r = 0; r < tall.cols; ++r) result(i / 2, 2 * r + i % 2) = tall(i, r);
  }
  return result;
}

void ComplexSource::apply(Team& team, const Standardization& standardization, ConstBlock vectors,
                          const Output& out) const {
  out.write(0, 0, transposed<double>(product(team, standardization, storage_.transposed, vectors)));
}

double ComplexSource::apply_normal(Team& team, const Standardization& standardization,
                                   ConstBlock vectors, Block images) const {
  if (whole_ && !storage_.transposed) {
    const Matrix halves(2 * vectors.rows, vectors.cols);
    whole_->apply_normal(team, standardization, to_parts(vectors), halves);
    from_parts(halves, images);
  } else {
    const Matrix products = product(team, standardization, storage_.transposed, vectors);
    copy(product(team, standardization, !storage_.transposed, products), images);
  }
  return 0;
}

Vector ComplexSource::provisional_mean(Team& team, const Standardization& standardization) const {
  Vector mean;
  for (int part = 0; part < 2; ++part) {
    const Vector own = parts_[part]->entries()->provisional_mean(team, standardization);
    mean.resize(2 * own.size());
    copy(strided(as_row(own)), part_of(as_row(mean), part));
  }
  return mean;
}

std::optional<Position> ComplexSource::first_refused(const Standardization& standardization) const {
  const auto first = parts_[0]->entries()->first_refused(standardization);
  const auto second = parts_[1]->entries()->first_refused(standardization);
  return first && second ? std::min(first, second) : std::max(first, second);
}

Moments ComplexSource::moments(Team& team, const Standardization& standardization) const {
  if (whole_) return whole_->moments(team, standardization);
  Moments both(storage_.cols);
  for (int part = 0; part < 2; ++part) {
    const Moments own = parts_[part]->entries()->moments(team, part_of(standardization, part));
    copy(strided(own.table()), part_of(both.table(), part));
  }
  return both;
}

/// The real form holds each row of R twice, once times i. So its Gram matrix follows from R's, at
/// half the work.
Matrix ComplexSource::sum_panels(const GramJob& job) const {
  if (!whole_ || storage_.transposed) return PanelSource::sum_panels(job);
  const Index size = storage_.cols;
  const Matrix of_r = whole_->gram(job.team, job.standardization, to_parts(job.probes), nullptr);
  Matrix sums(size + job.probes.rows, size);
  for (Index i = 0; i < size; i += 2) {
    from_parts(of_r.row_range({i, i + 2}), sums.row_range({i, i + 1}));
    for (Index c = 0; c < size; c += 2) {
      sums(i + 1, c) = -sums(i, c + 1);
      sums(i + 1, c + 1) = sums(i, c);
    }
  }
  from_parts(of_r.row_range({size, of_r.rows}), sums.row_range({size, sums.rows}));
  return sums;
}

ImplicitTerms ComplexSource::terms_of(const Standardization& /*standardization*/) const {
  static const Standardization none;
  return {none, false};
}

template <class T>
PanelLoader<T> ComplexSource::real_form_loader(const Standardization& standardization) const {
  struct Part {
    Part(const Source& whole, bool transposed, Standardization own)
        : source(whole.oriented(transposed)),
          standardization(std::move(own)),
          load(dynamic_cast<const PanelSource&>(*source).loader<T>(standardization)),
          terms(standardization, transposed) {}

    std::unique_ptr<Source> source;
    Standardization standardization;
    PanelLoader<T> load;
    ImplicitTerms terms;
  };
  const auto make = [&](int part) {
    return std::make_shared<const Part>(*parts_[part], storage_.transposed,
                                        part_of(standardization, part));
  };
  // The transpose of Z's real form is that of Z^H.
  const T sign = storage_.transposed ? -1 : 1;
  return [parts = std::array{make(0), make(1)}, sign](Range outer, View<T> panel) {
    const Range lines{outer.begin / 2, ceil_div(outer.end, 2)};
    const auto loaded = [&](const Part& part) {
      Array<T> entries(lines.size(), panel.cols / 2);
      part.load(lines, entries);
      part.terms.complete_panel(View<T>(entries), lines.begin);
      return entries;
    };
    const Array<T> a = loaded(*parts[0]);
    const Array<T> b = loaded(*parts[1]);
    for (Index i = outer.begin; i < outer.end; ++i) {
      const Index line = i / 2 - lines.begin;
      const Index odd = i % 2;
      const T own_sign = odd == 0 ? -sign : sign;
      T* row = panel.row(i - outer.begin);
      for (Index c = 0; c < a.cols; ++c) {
        row[2 * c + odd] = a(line, c);
        row[2 * c + 1 - odd] = own_sign * b(line, c);
      }
    }
  };
}

}  // namespace topsvd
