#include "sources/products.hpp"

#include <cfloat>
#include <stdexcept>

#include "linalg/blocks.hpp"

namespace topsvd {
namespace {

/// Subtracting the mean is a projection of the long vectors, which needs no accurate mean.
void project_out_mean(Team& team, const Standardization& standardization, Block block) {
  const Matrix roots(1, block.cols);
  for (Index i = 0; i < block.cols; ++i) roots(0, i) = entry_or(standardization.root_weights, i, 1);
  scale_row(roots, 0, 1 / norm(roots, 0));
  for (int round = 0; round < 2; ++round) project_out(team, roots, block);
}

/// Measures |v . B^T y - (B v) . y| for unit v and y, on a few of a block's vectors. An operator's
/// long sums can round far worse than its type suggests, and this shows it with no further pass.
double adjoint_error(Team& team, ConstBlock vectors, ConstBlock products, ConstBlock images) {
  const Index count = least(vectors.rows, 8);
  const Matrix direct = inner_products(team, products.top(count), products.top(count));
  const Matrix errors = inner_products(team, images.top(count), vectors.top(count));
  double worst = 0;
  for (Index j = 0; j < count; ++j) {
    for (Index i = 0; i < count; ++i) {
      const double size = norm(vectors, i) * std::sqrt(direct(j, j));
      errors(j, i) = size > 0 ? (errors(j, i) - direct(j, i)) / size : 0;
    }
    worst = std::max(worst, norm(errors, j));
  }
  return worst;
}

}  // namespace

ProductSource::ProductSource(Index rows, Index cols, Element element, bool one_at_a_time,
                             Multiply multiply)
    : Source({.rows = rows,
              .cols = cols,
              .element = element,
              .entries = 16 * real(rows + cols),  // A guess, for the plan.
              .matrix_free = true,
              .one_at_a_time = one_at_a_time,
              .unfused = true}),
      multiply_(std::move(multiply)) {}

Matrix ProductSource::product(Team& team, const Standardization& standardization, bool transposed,
                              ConstBlock vectors) const {
  const Vector& factor = standardization.factor;
  const Vector& offset = standardization.offset;
  const bool projects = standardization.offset_is_mean && !offset.empty();
  // The operator may work in float, so it gets vectors of ordinary size.
  const double unit = factor.empty() ? 1 : std::max(std::ranges::max(factor), DBL_MIN);
  const Matrix given = Matrix::copy_of(vectors);
  if (transposed && projects) project_out_mean(team, standardization, given);
  Vector gains = transposed ? standardization.root_weights : factor;
  for (double& gain : gains) gain /= transposed ? 1 : unit;
  scale_columns(given, gains);
  Matrix result(vectors.rows, transposed ? storage_.cols : storage_.rows);
  multiply_(transposed, given, result);
  for (Index i = 0; i < result.rows; ++i) {
    if (!std::all_of(result.row(i), result.row(i) + result.cols,
                     [](double x) { return std::isfinite(x); })) {
      throw std::invalid_argument(
          "the LinearOperator returned a NaN or an infinity; correct its data");
    }
  }
  if (!offset.empty() && !projects) {
    const Vector ones(storage_.rows, 1);
    const Matrix amounts = inner_products(team, given, as_row(transposed ? ones : offset));
    add_combinations(team, scaled(amounts, -1), as_row(transposed ? offset : ones), result);
  }
  scale_columns(result, transposed ? factor : standardization.root_weights);
  for (Index i = 0; !transposed && i < result.rows; ++i) scale_row(result, i, unit);
  if (!transposed && projects) project_out_mean(team, standardization, result);
  return result;
}

void ProductSource::apply(Team& team, const Standardization& standardization, ConstBlock vectors,
                          const Output& out) const {
  out.write(0, 0, transposed<double>(product(team, standardization, storage_.transposed, vectors)));
}

double ProductSource::apply_normal(Team& team, const Standardization& standardization,
                                   ConstBlock vectors, Block images) const {
  const Matrix products = product(team, standardization, storage_.transposed, vectors);
  copy(product(team, standardization, !storage_.transposed, products), images);
  return adjoint_error(team, vectors, products, images);
}

}  // namespace topsvd
