// One stage of an iterative solve: an eigensolver on B^T B, with the locked triplets deflated.
#include "accuracy/triplet_rule.hpp"
#include "eigen/problem.hpp"
#include "linalg/orthogonalize.hpp"
#include "plan/cost_model.hpp"
#include "svd/steps.hpp"

namespace topsvd {
namespace {

/// The user's first k rows, which are in the coordinates of Vt.
Matrix given_rows(const Request& request, Index k, Index cols) {
  const Index rows = least(k, std::ssize(request.start) / cols);
  return rows > 0 ? unit_peaks({request.start.data(), rows, cols, cols}) : Matrix();
}

/// If Vt is the outer side, one product maps the user's rows.
Matrix start_from_request(const Job& job, const Plan& plan) {
  Matrix guesses = given_rows(job.request, plan.k, job.task.storage.cols);
  if (!plan.transposed || guesses.rows == 0) return guesses;
  if (!job.log.budget().can_afford(1 + plan.passes + plan.closing_passes)) return {};
  Matrix mapped(guesses.rows, job.task.storage.rows);
  Operator(job, plan.arithmetic, false).apply(guesses, mapped);
  return mapped;
}

/// The unlocked vectors of the solution so far, as far as they stand out from rounding.
Matrix start_from_solution(const Solution& solution, Index locked) {
  Index end = locked;
  while (end < solution.size() &&
         solution.values[end] * solution.values[end] > rounding_band * solution.errors[end]) {
    ++end;
  }
  return Matrix::copy_of(solution.vectors.row_range({locked, end}));
}

Matrix orthonormal_start(const Job& job, const Plan& plan, const Solution& solution) {
  Matrix start = plan.resumes           ? start_from_solution(solution, plan.locked)
                 : solution.size() == 0 ? start_from_request(job, plan)
                                        : Matrix();
  orthonormalize(job.team, job.random, start);
  return start;
}

TripletRule rule_for(const Job& job, const Plan& plan, const Solution& locked,
                     const ProductRounding& rounding) {
  const Storage& storage = job.task.storage;
  // Float data has singular values of its own rounding, which are not worth converging.
  const double data_floor = storage.float_results() ? FLT_EPSILON / 10 : 0;
  const auto energy = job.energy();
  return TripletRule(
      {.size = storage.oriented(plan.transposed).inner(),
       .tol = job.task.tol,
       .floor = std::max(aimed_floor * epsilon_of(plan.arithmetic.precision), data_floor),
       .first = locked.size() > 0 ? locked.values[0] : 0,
       .rounding = std::cref(rounding),
       .will_deflate =
           [&](double first) {
             return !improved(plan.arithmetic, storage, rounding.mean_dominates(first));
           },
       .energy = energy ? std::optional(energy->less(locked.values)) : std::nullopt});
}

Outcome::Verdict verdict_of(const TripletRule& rule, const RitzPairs& pairs) {
  if (pairs.stop == Stop::out_of_products) return Outcome::Verdict::out_of_products;
  if (pairs.stop == Stop::on_plateau) return Outcome::Verdict::on_plateau;
  const Index k = pairs.vectors.rows;
  return rule.is_met(pairs, k) && rule.resolves(pairs, k) ? Outcome::Verdict::accurate
                                                          : Outcome::Verdict::rounding;
}

}  // namespace

Outcome iterate(const Job& job, const Plan& plan, Solution& solution) {
  const Operator matrix(job, plan.arithmetic, plan.transposed);
  const Storage& storage = matrix.storage();
  const Matrix start = orthonormal_start(job, plan, solution);
  solution.remainder.reset();
  solution.zeroed = 0;
  solution.keep_first(plan.locked);

  const Cost product = product_cost(job.machine, storage, plan.arithmetic, plan.block_width);
  job.team.expect(product.parallel * lanczos_steps(plan.k, plan.block_width));

  Outcome outcome;
  ProductRounding rounding = matrix.rounding();
  const SymmetricOperator normal{
      .size = storage.inner(),
      .apply =
          [&](ConstBlock vectors, Block images) {
            ++outcome.products;
            const double observed = matrix.apply_normal(vectors, images);
            rounding.observed = std::max(rounding.observed, observed);
          },
      .products_left =
          [&] {
            const Index affordable =
                job.log.budget().after(plan.closing_passes).left() / plan.passes;
            return least(plan.most_products - outcome.products, affordable);
          },
      .width = plan.block_width,
      .product_time = job.machine.time(product)};
  const TripletRule rule = rule_for(job, plan, solution, rounding);
  const auto solver = plan.step == Step::lanczos  ? lanczos
                      : plan.step == Step::polish ? polish
                      : plan.step == Step::power  ? power
                                                  : subspace_iteration;
  RitzPairs pairs =
      solver({.team = job.team,
              .random = job.random,
              .matrix = normal,
              .rule = rule,
              .k = plan.k - plan.locked,
              .locked = {solution.vectors.data, plan.locked, normal.size, solution.vectors.stride},
              .start = {start.data, start.rows, normal.size, start.stride},
              .most = std::max(plan.most_k, plan.k) - plan.locked,
              .subspace_width = plan.block_width - plan.locked,
              .report = [&](double residual) { job.log.note_residual(residual); }});

  // The errors of deflated vectors reappear in the residuals of all later ones. And no residual is
  // known better than an operator's own products are.
  const double inherited =
      std::max(plan.locked > 0 ? std::ranges::max(solution.bounds) : 0, rounding.observed);
  const Index found = pairs.vectors.rows;
  // A solve from guesses that was cut short may have missed the largest value, and so the rounding
  // errors that it causes.
  const bool blind = start.rows > 0 && !plan.resumes && pairs.stop != Stop::by_rule;
  const double unseen = blind && !storage.matrix_free ? std::sqrt(job.stats.total) : 0;
  for (Index i = 0; i < found; ++i) {
    const double value = singular_value(pairs, i);
    const double hidden = std::fmin(unseen, unseen * rounding.of_half(unseen) / value);
    solution.append(value, std::max(inherited, rule.bound(pairs, i) + hidden),
                    rule.rounding(pairs, i));
  }
  solution.floor = rule.floor();
  solution.confirmed = pairs.stop == Stop::by_rule;
  solution.orthonormal = false;
  outcome.verdict = verdict_of(rule, pairs);
  outcome.mean_dominates = rounding.mean_dominates(rule.largest(pairs));
  if (!rule.resolves(pairs, found)) outcome.lockable = plan.locked + rule.lockable(pairs, found);
  solution.vectors =
      plan.locked == 0 ? std::move(pairs.vectors) : stack(solution.vectors, pairs.vectors);
  return outcome;
}

}  // namespace topsvd
