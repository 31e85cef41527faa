// The driver for symmetric matrices:
//
//   validate -> statistics -> test symmetry -> plan -> Lanczos -> measure -> finish
//                                               ^---- escalate ----'
//
// The values of largest magnitude are the singular values, so for those the SVD's driver iterates.
#include "eigh.hpp"

#include "accuracy/eigenpair_rule.hpp"
#include "decompose.hpp"
#include "eigen/rayleigh_ritz.hpp"
#include "linalg/sign_rule.hpp"
#include "linalg/symmetric.hpp"
#include "operator/operator.hpp"
#include "plan/cost_model.hpp"
#include "plan/validate.hpp"

namespace topsvd {
namespace {

class SymmetricSolve {
 public:
  SymmetricSolve(const Context& context, const Request& request, const Task& task, Which which)
      : context_(context), request_(request), task_(task), which_(which), random_(request.seed) {}

  /// For random unit x and y, x . A y - y . A x is about ||A - A^T||_F / size.
  void require_symmetric() {
    const Matrix probes(least(probe_count, size()), size());
    random_.fill(probes);
    orthonormalize(context_.team, random_, probes);
    const Matrix images = exact_images(probes);
    const Matrix forms = inner_products(context_.team, images, probes);
    double squares = 0;
    for (Index i = 0; i < forms.rows; ++i) {
      for (Index j = 0; j < i; ++j) squares += 2 * std::pow(forms(i, j) - forms(j, i), 2);
    }
    const double share =
        std::sqrt(squares * real(size()) / real(probes.rows) / sum_of_squares(images));
    if (share > bearable_asymmetry(task_.storage, task_.tol)) refuse_asymmetry(share);
    if (share > rounding_asymmetry(task_.storage) && !task_.storage.matrix_free) {
      asymmetry_ = share * std::sqrt(context_.stats.total);
    }
    // A matrix from which earlier pairs were deflated needs another start, as in the SVD's driver.
    random_.mix(forms(0, 0));
  }

  /// Raises each residual to that of A^T, so that it also bounds the one of (A + A^T) / 2.
  void count_asymmetry() {
    if (asymmetry_ == 0) return;
    if (!context_.log.budget().can_afford(1)) {
      for (double& residual : found_.residuals) residual += probe_margin * asymmetry_;
      return;
    }
    const Matrix misfits = exact_images(found_.vectors, true);
    for (Index i = 0; i < task_.k; ++i) {
      for (Index c = 0; c < size(); ++c) misfits(i, c) -= found_.values[i] * found_.vectors(i, c);
      found_.residuals[i] = std::max(found_.residuals[i], norm(misfits, i));
    }
  }

  Outcome::Verdict iterate(const Plan& plan) {
    const Machine& machine = context_.machine;
    const Operator matrix(context_, plan.arithmetic, plan.transposed);
    const Index rows = least(plan.k, std::ssize(request_.start) / size());
    const Matrix start = plan.resumes ? std::move(found_.vectors)
                                      : unit_peaks({request_.start.data(), rows, size(), size()});
    orthonormalize(context_.team, random_, start);
    Index left = plan.most_products;
    const SymmetricOperator signed_matrix{
        .size = size(),
        .apply =
            [&](ConstBlock vectors, Block images) {
              --left;
              apply(matrix, vectors, images);
              for (Index i = 0; which_ == Which::smallest && i < images.rows; ++i) {
                scale_row(images, i, -1);
              }
            },
        .products_left = [&] { return left; },
        .width = plan.block_width,
        .product_time = machine.time(product_cost(machine, matrix.storage(), plan.arithmetic,
                                                  plan.block_width)) /
                        2,
        .semidefinite = false};
    const EigenpairRule rule(task_.tol, task_.storage, matrix.rounding(), norm_);
    const RitzPairs pairs = (plan.step == Step::polish ? polish : lanczos)(
        {.team = context_.team,
         .random = random_,
         .matrix = signed_matrix,
         .rule = rule,
         .k = plan.k,
         .locked = start.top(0),
         .start = start,
         .report = [&](double residual) { context_.log.note_residual(residual); }});
    orthonormalize(context_.team, random_, pairs.vectors);
    measure(pairs.vectors, exact_images(pairs.vectors));
    if (pairs.stop != Stop::by_rule) return Outcome::Verdict::out_of_products;
    return is_accurate() ? Outcome::Verdict::accurate : Outcome::Verdict::rounding;
  }

  Outcome::Verdict as_dense(const Plan& plan) {
    const Matrix entries = Operator(context_, plan.arithmetic, plan.transposed).dense();
    const double half = which_ == Which::smallest ? -0.5 : 0.5;
    constexpr Index band = 32;  // Keeps both sides of the transpose in cache.
    for (Index left = 0; left < size(); left += band) {
      for (Index i = left; i < size(); ++i) {
        for (Index j = left; j < least(left + band, i + 1); ++j) {
          entries(i, j) = half * (entries(i, j) + entries(j, i));
        }
      }
    }
    const SymmetricEigensolver solver(context_.team, entries);
    const Spectrum pairs = solver.pairs(task_.k);
    const double other_end = solver.values({size() - 1, size()})[0];
    norm_ = std::max({norm_, std::abs(pairs.values[0]), std::abs(other_end)});
    const Matrix misfits = exact_images(pairs.vectors);
    found_ = {.vectors = Matrix::copy_of(pairs.vectors)};
    for (Index i = 0; i < task_.k; ++i) {
      const double value = which_ == Which::smallest ? -pairs.values[i] : pairs.values[i];
      for (Index c = 0; c < size(); ++c) misfits(i, c) -= value * pairs.vectors(i, c);
      found_.values.push_back(value);
      found_.residuals.push_back(norm(misfits, i));
    }
    return is_accurate() ? Outcome::Verdict::accurate : Outcome::Verdict::rounding;
  }

  /// Where l and -l are both eigenvalues, a singular vector v may mix their eigenvectors. Those
  /// then lie in the span of v and A v.
  void adopt_singular_vectors(ConstBlock vectors) {
    const Matrix images = exact_images(vectors);
    measure(vectors, images);
    if (is_accurate() || vectors.rows == size()) return;
    const Matrix more = largest_residuals(least(vectors.rows, size() - vectors.rows));
    extend_basis(context_.team, random_, vectors, more);
    measure(stack(vectors, more), stack(images, exact_images(more)));
  }

  bool is_accurate() const {
    const double floor = contract_floor * epsilon_of_results(task_.storage) * norm_;
    for (Index i = 0; i < task_.k; ++i) {
      if (!(found_.residuals[i] <= task_.tol * std::abs(found_.values[i]) + floor)) return false;
    }
    return true;
  }

  Eigenpairs finished(Reason reason) && {
    require_in_range(task_.storage, std::ldexp(norm_, context_.stats.exponent));
    for (Vector* field : {&found_.values, &found_.residuals}) {
      for (double& value : *field) value = std::ldexp(value, context_.stats.exponent);
    }
    fix_signs(context_.team, found_.vectors, {}, task_.storage.float_results());
    found_.reason = reason;
    found_.passes = context_.log.budget().used;
    context_.log.flush();
    return std::move(found_);
  }

 private:
  Index size() const { return task_.storage.rows; }

  void apply(const Operator& matrix, ConstBlock vectors, Block images) {
    matrix.apply(vectors, images);
    for (Index i = 0; i < images.rows; ++i) norm_ = std::max(norm_, norm(images, i));
  }

  Matrix exact_images(ConstBlock vectors, bool transposed = false) {
    Matrix images(vectors.rows, size());
    apply(Operator(context_, {Precision::float64, false}, transposed), vectors, images);
    return images;
  }

  /// Keeps the k most wanted Ritz pairs of an orthonormal basis, with their true residuals.
  void measure(ConstBlock basis, ConstBlock images) {
    Team& team = context_.team;
    const Spectrum ritz = top_eigenpairs(team, inner_products(team, images, basis), basis.rows);
    const Matrix vectors = combinations(team, ritz.vectors, basis);
    misfits_ = combinations(team, ritz.vectors, images);
    const auto merit = [&](double value) {
      return which_ == Which::largest    ? value
             : which_ == Which::smallest ? -value
                                         : std::abs(value);
    };
    Vector proven(basis.rows);
    for (Index i = 0; i < basis.rows; ++i) {
      for (Index c = 0; c < size(); ++c) misfits_(i, c) -= ritz.values[i] * vectors(i, c);
      proven[i] = merit(ritz.values[i]) - norm(misfits_, i);
    }
    std::vector<Index> order = descending_order(proven);
    order.resize(task_.k);
    std::ranges::sort(order, std::greater{}, [&](Index i) { return merit(ritz.values[i]); });
    found_ = {.vectors = Matrix(task_.k, size())};
    for (const Index i : order) {
      std::copy_n(vectors.row(i), size(), found_.vectors.row(length(found_.values)));
      found_.values.push_back(ritz.values[i]);
      found_.residuals.push_back(norm(misfits_, i));
    }
  }

  Matrix largest_residuals(Index count) const {
    Vector lengths(misfits_.rows);
    for (Index i = 0; i < misfits_.rows; ++i) lengths[i] = norm(misfits_, i);
    return largest_first(lengths, misfits_, count).vectors;
  }

  const Context& context_;
  const Request& request_;
  const Task& task_;
  Which which_;
  Random random_;
  double norm_ = 0;
  double asymmetry_ = 0;  ///< About ||A - A^T||_F, or zero if that is only rounding.
  Eigenpairs found_;
  Matrix misfits_;  ///< A v - l v, for each pair that was last measured.
};

/// The singular vectors, with their passes counted in `log`.
Decomposition by_svd(const Source& source, Team& team, Request request, double tol, PassLog& log) {
  constexpr Index closing_passes = 2;
  request.tol = tol / 2;  // An eigenvector's residual can be sqrt(2) times its triplet's.
  request.compute_u = request.needs_error = false;
  if (request.max_passes) request.max_passes = log.budget().after(closing_passes).left();
  request.progress = [&](const Progress& progress) {
    log.begin();
    log.note_residual(progress.residual);
  };
  return decompose(source, team, request);
}

}  // namespace

Eigenpairs symmetric_eigenpairs(const Source& source, Team& team, const Request& request,
                                Which which) {
  MemoryPool pool;
  const MemoryPool::Use pooled(pool);
  const Storage& storage = source.storage();
  const Machine machine = this_machine(team.size());
  Task task = checked_symmetric_task(storage, request, which);
  PassLog log(storage, request.max_passes.value_or(4 * pass_cap(storage, request)),
              request.progress);
  check_memory(task, symmetric_plan(task, machine, log.budget()));
  const ColumnStats stats = column_stats(source, team, log, request, task.tol, nullptr);
  task.fits_float = stats.fits_float;
  const Context context{source, stats, team, log, machine};
  SymmetricSolve solve(context, request, task, which);
  solve.require_symmetric();

  Reason reason = Reason::converged;
  if (which == Which::magnitude) {
    const Decomposition triplets = by_svd(source, team, request, task.tol, log);
    if (triplets.reason == Reason::pass_limit) reason = triplets.reason;
    solve.adopt_singular_vectors(triplets.right);
  } else {
    log.require(2);
    Outcome outcome;
    for (std::optional plan = symmetric_plan(task, machine, log.budget()); plan;
         plan = escalate_symmetric(task, machine, log.budget(), *plan, outcome)) {
      if (request.log) request.log(describe(task, machine, *plan));
      outcome.verdict = plan->is_iterative() ? solve.iterate(*plan) : solve.as_dense(*plan);
    }
    if (outcome.verdict == Outcome::Verdict::out_of_products) reason = Reason::pass_limit;
  }
  solve.count_asymmetry();
  if (reason == Reason::converged && !solve.is_accurate()) reason = Reason::rounding;
  return std::move(solve).finished(reason);
}

}  // namespace topsvd
