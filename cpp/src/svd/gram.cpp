#include "svd/gram.hpp"

#include "accuracy/triplet_rule.hpp"
#include "eigen/problem.hpp"
#include "linalg/orthogonalize.hpp"
#include "linalg/symmetric.hpp"
#include "plan/cost_model.hpp"

namespace topsvd {
namespace {

/// A pair is corrected along another to first order, so the other must be at least this exact.
constexpr double first_order_error = 1e-4;
/// Each round with the stored matrix gains at least a factor of five in the values that it reaches.
constexpr int most_stored_rounds = 24;

/// Bisects for no more values than the share needs.
Index count_for(const EnergyGoal& goal, const SymmetricEigensolver& solver, Index most) {
  Vector values;
  while (!goal.whole && length(values) < most) {
    const Index more = least(most, 3 * length(values) / 2 + 32);
    for (const double value : solver.values({length(values), more})) {
      values.push_back(std::sqrt(std::max(value, 0.0)));
    }
    if (const auto count = goal.count(values, 0)) return *count;
  }
  return most;
}

}  // namespace

GramSolver::GramSolver(const Job& job, const Plan& plan, GramMatrix gram)
    : job_(job), gram_(std::move(gram)) {
  set_aside_zero_columns();
  if (live_ == 0) return;
  if (!plan.iterates_on_gram) {
    solve_densely();
    return;
  }
  // Only a refinement needs the spare pairs, and where they lie in noise they take most of the
  // steps.
  const Index k = job.request.k;
  const bool suffices = gram_.rounding.precision == Precision::float64 && solve_by_lanczos(k) &&
                        judge().verdict == Outcome::Verdict::accurate;
  if (!suffices && !solve_by_lanczos(k + spare_gram_pairs)) solve_densely();
}

/// A zero column's triplet is known already. A negative diagonal entry keeps the eigensolver clear
/// of it.
void GramSolver::set_aside_zero_columns() {
  double largest = 0;
  for (Index c = 0; c < size(); ++c) {
    largest = std::max(largest, gram_.matrix(c, c));
    const double* row = gram_.matrix.row(c);
    if (std::all_of(row, row + size(), [](double x) { return x == 0; })) zero_columns_.push_back(c);
  }
  for (const Index c : zero_columns_) gram_.matrix(c, c) = -largest;
  live_ = largest > 0 ? size() - length(zero_columns_) : 0;
}

void GramSolver::clear_zero_columns(Block vectors) const {
  for (Index i = 0; i < vectors.rows; ++i) {
    for (const Index c : zero_columns_) vectors(i, c) = 0;
  }
}

/// Returns false where the dense eigensolver must take over.
bool GramSolver::solve_by_lanczos(Index count) {
  if (2 * count > live_) return false;
  const Machine& machine = job_.machine;
  const Index width = stored_block_width(count);
  const double step_time = machine.time(stored_product_cost(machine, size(), width));
  Index left = std::max<Index>(
      count, std::llround(machine.time(eigensolver_cost(machine, size(), count)) / step_time));
  const SymmetricOperator matrix{.size = size(),
                                 .apply =
                                     [&](ConstBlock vectors, Block images) {
                                       --left;
                                       fill_zero(images);
                                       add_combinations(job_.team, vectors, gram_.matrix, images);
                                     },
                                 .products_left = [&] { return left; },
                                 .width = width,
                                 .product_time = step_time};
  // Steps are cheap here, so the eigensolver takes almost none of the tolerance.
  const TripletRule rule(
      {.size = size(),
       .tol = std::min(job_.task.tol, 1e-4) / 20,
       .floor = aimed_floor / 4 * DBL_EPSILON,
       .rounding = [](double, double top, double) { return DBL_EPSILON * top * top; }});
  RitzPairs found = lanczos({job_.team, job_.random, matrix, rule, count, gram_.matrix.top(0)});
  if (found.stop != Stop::by_rule) return false;
  clear_zero_columns(found.vectors);
  // A refinement needs vectors that are orthonormal to rounding.
  orthonormalize(job_.team, job_.random, found.vectors);
  orthonormal_ = true;
  adopt({std::move(found.values), std::move(found.vectors)}, found.residuals);
  const Outcome outcome = judge();
  const bool refinable = outcome.unresolved.size() > 0 || outcome.rank > 0;
  return limited_by_solver().size() == 0 &&
         (outcome.verdict == Outcome::Verdict::accurate || refinable);
}

void GramSolver::solve_densely() {
  const SymmetricEigensolver solver(job_.team, gram_.matrix);
  const auto goal = job_.energy();
  const Index k = goal ? count_for(*goal, solver, live_) : job_.request.k;
  const auto solve = [&](Index count) {
    Spectrum pairs = solver.pairs(count);
    clear_zero_columns(pairs.vectors);
    adopt(std::move(pairs), Vector(count));
    orthonormal_ = true;
  };
  // A float Gram matrix is likely to need a refinement, which needs the spare pairs.
  const bool refines = gram_.rounding.precision == Precision::float32;
  const Index enough = 2 * (k + spare_gram_pairs) > live_ ? live_ : k + spare_gram_pairs;
  solve(refines || 2 * k > live_ ? enough : k);
  if (known() < enough && judge().verdict != Outcome::Verdict::accurate) solve(enough);
  const Outcome outcome = judge();
  if (outcome.verdict == Outcome::Verdict::accurate) return;
  const bool refinable = outcome.unresolved.size() > 0 || outcome.rank > 0;
  if (known() < live_ && (!refinable || limited_by_solver().size() > 0)) solve(live_);

  // The eigensolver's error is relative to the largest value, but the stored matrix may hold the
  // small values far better, as it does for columns in mixed units. Refining them with the stored
  // matrix takes no pass.
  Index begin = 0;
  for (int round = 0; round < most_stored_rounds; ++round) {
    const Range pairs = limited_by_solver();
    if (pairs.size() == 0 || pairs.begin <= begin) break;
    begin = pairs.begin;
    improve(pairs, combinations(job_.team, pairs_.vectors.row_range(pairs), gram_.matrix), nullptr);
  }
}

void GramSolver::adopt(Spectrum pairs, const Vector& residuals) {
  pairs_ = std::move(pairs);
  errors_.assign(known(), {});
  for (Index i = 0; i < known(); ++i) {
    errors_[i].solver = residuals[i] + eigensolver_error(first() * first());
  }
  measure({0, known()});
}

/// Sets the pairs' share of the stored matrix's error: its bound, or less where probes show that.
void GramSolver::measure(Range pairs) {
  const Matrix probed =
      inner_products(job_.team, gram_.probed_errors, pairs_.vectors.row_range(pairs));
  const int workers = job_.team.workers_for(real(10 * pairs.size() * size()));
  job_.team.run(workers, [&](int worker) {
    const Range own = share(pairs.size(), worker, workers);
    measure({pairs.begin + own.begin, pairs.begin + own.end}, probed.col_range(own));
  });
}

void GramSolver::measure(Range pairs, ConstBlock probed) {
  const double top = first() * first();
  GramRounding in_double = gram_.rounding;
  in_double.precision = Precision::float64;
  const Matrix parts(3, size());
  for (Index c = 0; c < size(); ++c) parts(2, c) = std::sqrt(std::max(gram_.matrix(c, c), 0.0));
  for (Index i = pairs.begin; i < pairs.end; ++i) {
    const double* vector = pairs_.vectors.row(i);
    for (Index c = 0; c < size(); ++c) {
      parts(0, c) = std::abs(vector[c]);
      parts(1, c) = vector[c] * gram_.summed_lengths[c];
    }
    const double local_sum = dot(parts.row(0), gram_.summed_lengths.data(), size());
    const double local = norm(parts, 1);
    for (Index c = 0; c < size(); ++c) parts(0, c) *= parts(2, c);
    PairError& error = errors_[i];
    error.local = norm(parts, 0);
    error.rounding = gram_.rounding(top, local, local_sum);
    if (!gram_.quantization.is_zero()) {
      const double along_mean = dot(gram_.removed.data(), vector, length(gram_.removed));
      const double summed = std::max(pairs_.values[i], 0.0) + along_mean * along_mean;
      error.rounding += gram_.quantization.along(vector, std::sqrt(top + gram_.rounding.excess),
                                                 std::sqrt(summed));
    }
    if (probed.rows == 0) continue;
    double squares = 0;
    for (Index j = 0; j < probed.rows; ++j) squares += std::pow(probed(j, i - pairs.begin), 2);
    error.rounding =
        std::min(error.rounding, probe_margin * std::sqrt(squares / real(probed.rows)) +
                                     in_double(top, local, local_sum));
  }
}

double GramSolver::allowed(Index i) const {
  const double value = is_lost(i) ? 0 : std::sqrt(pairs_.values[i]);
  return job_.task.tol * value + gram_floor(job_.task.storage, first(), value, errors_[i].local);
}

/// Bounds the Gram matrix's error along any unit vector.
double GramSolver::largest_error() const {
  const double top = first() * first();
  return gram_.rounding(top, std::ranges::max(gram_.summed_lengths), HUGE_VAL) +
         gram_.quantization.largest(std::sqrt(top + gram_.rounding.excess)) +
         eigensolver_error(top);
}

Index GramSolver::wanted() const {
  const auto goal = job_.energy();
  if (!goal) return least(job_.request.k, live_);
  Vector values(known());
  for (Index i = 0; i < known(); ++i) values[i] = std::sqrt(std::max(pairs_.values[i], 0.0));
  return goal->count(values, 0).value_or(known());
}

/// A triplet's residual is its pair's error over s. Where a value is lost in that error, the
/// residual is at most the norm of what is left of B, and if that is negligible the value counts as
/// zero.
std::vector<GramSolver::Triplet> GramSolver::triplets() const {
  std::vector<Triplet> result(wanted());
  double squared_rest = known() < live_ ? pairs_.values.back() + largest_error() : 0;
  for (Index i = known() - 1; i >= 0; --i) {
    const PairError& error = errors_[i];
    squared_rest = std::max(squared_rest, std::max(pairs_.values[i], 0.0) + error.total());
    if (i >= length(result)) continue;
    const double value = std::sqrt(std::max(pairs_.values[i], 0.0));
    const double rest = std::sqrt(squared_rest) + error.inherited;
    if (remainder_ && i >= remainder_->rank) {
      result[i] = {0, remainder_->bound, true};
    } else if (is_lost(i)) {
      result[i] = rest <= allowed(i) ? Triplet{0, rest, true} : Triplet{value, value + rest, false};
    } else {
      const double bound = std::min(value + rest, error.total() / value + error.inherited);
      result[i] = {value, bound, bound <= allowed(i)};
    }
  }
  return result;
}

/// From the first pair that is inaccurate mostly through the eigensolver's error, to the last.
Range GramSolver::limited_by_solver() const {
  const std::vector<Triplet> all = triplets();
  Index begin = 0;
  const auto limited = [&](Index i) {
    return !all[i].accurate && errors_[i].solver > 2 * errors_[i].rounding;
  };
  while (begin < length(all) && !limited(begin)) ++begin;
  if (begin == length(all)) return {};
  while (begin > 1 && errors_[begin - 1].solver > first_order_error * pairs_.values[begin - 1]) {
    --begin;
  }
  return {begin, live_};
}

Outcome GramSolver::judge() const {
  Outcome outcome{.known = known(), .complete = known() == live_};
  if (live_ == 0) return outcome;
  const std::vector<Triplet> all = triplets();
  const Index k = length(all);
  Index begin = std::ranges::find(all, false, &Triplet::accurate) - all.begin();
  if (begin == k) return outcome;
  outcome.verdict = Outcome::Verdict::rounding;
  outcome.mean_dominates =
      ProductRounding{.implicit_norm = job_.stats.centre_norm}.mean_dominates(first());

  Index rank = known();
  while (rank > 0 && is_lost(rank - 1)) --rank;
  const bool clear_gap = !remainder_counts_ && rank > 0 && rank < k &&
                         first_order_error * pairs_.values[rank - 1] > errors_[rank].total();
  if (clear_gap) outcome.rank = rank;
  if (clear_gap && begin >= rank) return outcome;

  while (begin > 0 && errors_[begin - 1].total() > first_order_error * pairs_.values[begin - 1]) {
    --begin;
  }
  // A refinement ends where the values that it leaves out are surely below the k-th.
  Index end = clear_gap ? rank : k;
  const auto too_near = [&](Index i) {
    return pairs_.values[k - 1] - pairs_.values[i] <=
           4 * (errors_[k - 1].total() + errors_[i].total());
  };
  while (!clear_gap && end < known() &&
         (too_near(end) || end < least(k + spare_gram_pairs, known()) - 1)) {
    ++end;
  }
  if (outcome.complete && live_ - end <= std::max(2 * probe_count, end - begin) / 2) end = live_;
  if (end < known() || outcome.complete) outcome.unresolved = {begin, end};
  return outcome;
}

/// Returns the stored matrix's trace less its first `count` values. The rounding errors along those
/// pairs cancel with them, so only the errors of the columns that their vectors do not span are
/// left.
Squares GramSolver::trace_beyond(Index count) const {
  Vector outside(size(), 1 + real(count) * DBL_EPSILON);
  Squares rest;
  for (Index i = 0; i < count; ++i) {
    for (Index c = 0; c < size(); ++c) outside[c] -= pairs_.vectors(i, c) * pairs_.vectors(i, c);
    rest.sum -= pairs_.values[i];
    rest.error += errors_[i].solver;
  }
  double lengths = 0;
  for (Index c = 0; c < size(); ++c) {
    rest.sum += std::max(gram_.matrix(c, c), 0.0);
    lengths += std::sqrt(std::max(outside[c], 0.0)) * gram_.summed_lengths[c];
  }
  rest.error +=
      gram_.rounding.of_trace(lengths) + real(size()) * DBL_EPSILON * gram_.rounding.trace;
  return rest;
}

Solution GramSolver::solution() const {
  Solution solution{.floor = aimed_floor * DBL_EPSILON, .orthonormal = orthonormal_};
  const std::vector<Triplet> all = live_ > 0 ? triplets() : std::vector<Triplet>();
  for (Index i = 0; i < length(all); ++i) {
    solution.append(all[i].value, all[i].bound, errors_[i].total());
    if (all[i].value == 0) {
      solution.zeroed += remainder_ ? remainder_->squares / real(live_ - remainder_->rank)
                                    : std::max(pairs_.values[i], 0.0);
    }
    if (!all[i].accurate && is_lost(i)) {
      solution.floor = std::max(solution.floor, all[i].bound / first());
    }
  }
  const Index k = std::max<Index>({job_.request.k, length(all), 1});
  solution.vectors = Matrix::zeros(k, size());
  copy(pairs_.vectors.top(length(all)), solution.vectors);
  for (Index i = length(all); i < k; ++i) {
    solution.vectors(i, live_ > 0 ? zero_columns_[i - live_] : i) = 1;
    solution.append(0, 0, 0);
  }
  if (remainder_) {
    solution.remainder = {remainder_->squares - solution.zeroed,
                          remainder_->bound * remainder_->bound};
  } else if (known() == live_) {
    solution.remainder = Squares();
    for (Index i = length(all); i < live_; ++i) {
      solution.remainder->sum += pairs_.values[i];
      solution.remainder->error += errors_[i].total();
    }
  } else if (!refined_ && gram_.quantization.is_zero() && job_.task.storage.float_results()) {
    solution.remainder = trace_beyond(length(all));
  }
  return solution;
}

}  // namespace topsvd
