#include "model/gaps.hpp"

#include <cfloat>
#include <numeric>
#include <utility>

#include "linalg/blocks.hpp"
#include "support/portions.hpp"

namespace topsvd {
namespace {

/// Overwrites the lower triangle of N with its Cholesky factor, and b with the solution of N z = b.
/// No pivot can be below its ridge, unless rounding has taken it there.
void solve_normal_equations(Block normal, std::span<const double> ridges, double* b) {
  const Index k = normal.rows;
  for (Index j = 0; j < k; ++j) {
    double* const own = normal.row(j);
    const double lowest = ridges[j] + DBL_EPSILON * own[j];
    const double apply_centring =
        ridges[j] + own[j] - std::transform_reduce(own, own + j, own, 0.0);
    own[j] = 1 / std::sqrt(std::max(apply_centring, lowest));
    b[j] = (b[j] - std::transform_reduce(own, own + j, b, 0.0)) * own[j];
    for (Index i = j + 1; i < k; ++i) {
      normal(i, j) =
          (normal(i, j) - std::transform_reduce(own, own + j, normal.row(i), 0.0)) * own[j];
    }
  }
  for (Index j = k - 1; j >= 0; --j) {
    b[j] *= normal(j, j);
    for (Index i = 0; i < j; ++i) b[i] -= normal(j, i) * b[j];
  }
}

/// One worker's room for one row at a time.
class RowFiller {
 public:
  RowFiller(const Model& model, ConstBlock components, ConstBlock products)
      : model_(model),
        components_(components),
        products_(products),
        chosen_(components.rows, columns_at_once),
        normal_(components.rows, components.rows),
        scores_(components.rows),
        gaps_(components.cols),
        observed_(components.cols) {}

  /// `row` holds the entries less the centre, with NaN for the gaps. Returns the squared change.
  double fill(Block row, std::span<const double> ridges, double* filled) {
    Index missing = 0;
    for (Index c = 0; c < row.cols; ++c) {
      gaps_[missing] = observed_[c - missing] = c;
      missing += std::isnan(row(0, c)) ? 1 : 0;
    }
    if (missing == 0) return 0;
    const std::span<const Index> gaps(gaps_.data(), missing);
    for (const Index c : gaps) row(0, c) = 0;
    for (Index c = 0; c < std::ssize(model_.scale); ++c) row(0, c) /= model_.scale[c];
    fill_zero(as_row(scores_));
    kernels<double>().dots(components_, row, as_row(scores_), {});
    if (2 * missing > row.cols || !subtract_from_products(gaps)) {
      sum_products({observed_.data(), observed_.size() - gaps.size()});
    }
    solve_normal_equations(normal_, ridges, scores_.data());

    fill_zero(row);
    kernels<double>().combine(components_, as_row(scores_), row, {});
    double change = 0;
    for (const Index c : gaps) {
      const double value = model_.centre_of(c) + row(0, c) * model_.unit_of(c);
      // An infinite value comes from an infinite entry, which is refused later.
      if (std::isinf(value)) continue;
      const double step = (value - std::exchange(filled[c], value)) / model_.scale_of(c);
      change += step * step;
    }
    return change;
  }

 private:
  static constexpr Index columns_at_once = 128;

  /// normal = V_c V_c^T, for some columns c.
  void sum_products(std::span<const Index> columns) const {
    fill_zero(normal_);
    for (Index first = 0; first < std::ssize(columns); first += columns_at_once) {
      const Block chosen = chosen_.left(least(columns_at_once, std::ssize(columns) - first));
      for (Index i = 0; i < chosen.rows; ++i) {
        for (Index e = 0; e < chosen.cols; ++e) chosen(i, e) = components_(i, columns[first + e]);
      }
      kernels<double>().dots(chosen, chosen, normal_, {});
    }
  }

  /// Few gaps make V V^T - V_m V_m^T the cheaper way to V_o V_o^T. Returns false if that difference
  /// cancels, as it does where a component lies almost wholly on the gaps.
  bool subtract_from_products(std::span<const Index> gaps) const {
    sum_products(gaps);
    for (Index i = 0; i < normal_.rows; ++i) {
      for (Index j = 0; j <= i; ++j) normal_(i, j) = products_(i, j) - normal_(i, j);
      if (normal_(i, i) < 1e-2 * products_(i, i)) return false;
    }
    return true;
  }

  const Model& model_;
  ConstBlock components_;
  ConstBlock products_;
  Matrix chosen_;
  Matrix normal_;
  Vector scores_;
  std::vector<Index> gaps_;
  std::vector<Index> observed_;
};

}  // namespace

void fill_gaps(Team& team, const RawMatrix& rows, const Model& model,
               std::span<const double> ridges, Block table, double* changes) {
  const Index k = model.size();
  const Matrix components(k, rows.cols);
  kernels<double>().stage(model.components, {}, components);
  const Matrix products = inner_products(team, components, components);
  const int workers = team.workers_for(real(rows.rows) * real(rows.cols * (4 + k) + k * k * k / 4));
  const Affine<double> centring{.shift = model.centre.empty() ? nullptr : model.centre.data(),
                                .missing_code = model.missing_code};
  constexpr Index rows_per_task = 32;
  Tasks tasks(workers);
  team.run(workers, [&](int worker) {
    RowFiller filler(model, components, products);
    const Matrix row(1, rows.cols);
    tasks.take(worker, ceil_div(rows.rows, rows_per_task), [&](Index task) {
      team.checkpoint();
      const Range own = Range{0, rows.rows}.piece(task * rows_per_task, rows_per_task);
      for (Index i = own.begin; i < own.end; ++i) {
        kernels<double>().stage(rows.part({i, i + 1}, {0, rows.cols}), centring, row);
        changes[i] = filler.fill(row, ridges, table.row(i));
      }
    });
  });
}

}  // namespace topsvd
