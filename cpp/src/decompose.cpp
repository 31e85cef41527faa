// The driver. It decides nothing:
//
//   validate -> column statistics -> plan -> run one step -> judge -> finish
//                                     ^------- escalate -------'
#include "decompose.hpp"

#include "blas/threads.hpp"
#include "plan/validate.hpp"
#include "svd/finalize.hpp"
#include "svd/gram.hpp"

namespace topsvd {
namespace {

Matrix probes_for(const Plan& plan, const Storage& storage, std::uint64_t seed) {
  Matrix probes(plan.probed ? probe_count : 0, storage.oriented(plan.transposed).inner());
  if (plan.probed) Random(seed).fill(probes);
  return probes;
}

/// What the steps hand on to one another.
class Steps {
 public:
  Steps(const Job& job, std::optional<FusedGram> fused) : job_(job), fused_(std::move(fused)) {}

  Outcome run(const Plan& plan) {
    check_memory(job_.task, plan);
    if (job_.request.log) job_.request.log(describe(job_.task, job_.machine, plan));
    Outcome outcome = take_step(plan);
    if (const auto goal = job_.energy(); goal && !count_for(*goal)) {
      outcome.next_k = least(goal->next_guess(solution.values), job_.task.storage.shorter());
    }
    return outcome;
  }

  /// Returns nothing while the triplets hold too little of the goal.
  std::optional<Index> count_for(const EnergyGoal& goal) const {
    const Storage& storage = job_.task.storage;
    const auto count = goal.count(solution.values, 100 * epsilon_of_results(storage));
    const bool nothing_left = solution.remainder && solution.remainder->sum == 0;
    return !count && (solution.size() == storage.shorter() || nothing_left) ? solution.size()
                                                                            : count;
  }

  Solution solution;

 private:
  Outcome take_step(const Plan& plan) {
    if (plan.step != Step::refine && plan.step != Step::probe_remainder) gram_.reset();
    switch (plan.step) {
      case Step::qr:
        solution = solve_by_qr(job_, plan);
        return {};
      case Step::gram:
        gram_.emplace(job_, plan, gram_matrix(plan));
        break;
      case Step::refine:
        gram_->refine(plan);  // NOLINT(*-unchecked-optional-access): it follows Step::gram.
        break;
      case Step::probe_remainder:
        gram_->probe_remainder(plan);  // NOLINT(*-unchecked-optional-access)
        break;
      default:
        return iterate(job_, plan, solution);
    }
    solution = gram_->solution();  // NOLINT(*-unchecked-optional-access)
    return gram_->judge();         // NOLINT(*-unchecked-optional-access)
  }

  GramMatrix gram_matrix(const Plan& plan) {
    if (plan.with_statistics && fused_) return adopt_gram(job_, std::move(*fused_));
    return form_gram(job_, plan.transposed, plan.gram,
                     probes_for(plan, job_.task.storage, job_.request.seed));
  }

  const Job& job_;
  std::optional<FusedGram> fused_;
  std::optional<GramSolver> gram_;
};

Reason shortfall_of(const Task& task, const Outcome& outcome, PassBudget left) {
  if (task.power_steps && outcome.next_k == 0) return Reason::power_step_limit;
  const bool cut_short = outcome.verdict == Outcome::Verdict::out_of_products ||
                         outcome.verdict == Outcome::Verdict::on_plateau || outcome.next_k > 0;
  return cut_short || !left.can_afford(8) ? Reason::pass_limit : Reason::rounding;
}

}  // namespace

int thread_count(int requested) {
  constexpr int most = 1024;
  if (requested < 0 || requested > most) {
    throw std::invalid_argument("n_threads=" + std::to_string(requested) +
                                " is out of range; use 1 to " + std::to_string(most));
  }
  // OpenBLAS keeps buffers for only so many callers at once.
  constexpr int most_through_blas = 64;
  return std::min(requested > 0 ? requested : default_threads(),
                  active_profile().through_blas ? most_through_blas : most);
}

std::pair<ColumnStats, Index> describe_columns(const Source& source, Team& team,
                                               const Request& request) {
  const Task task = checked_task(source.storage(), request);
  PassLog log(task.storage, pass_cap(task.storage, request), request.progress);
  ColumnStats stats = column_stats(source, team, log, request, task.tol, nullptr);
  log.flush();
  return {std::move(stats), log.budget().used};
}

Decomposition decompose(const Source& source, Team& team, const Request& request) {
  MemoryPool pool;
  const MemoryPool::Use pooled(pool);
  const Storage& storage = source.storage();
  const Machine machine = this_machine(team.size());
  Task task = checked_task(storage, request);
  task.spectrum = estimate_spectrum(source, team, request, sampling_for(task, machine));
  task.modest_mean = task.spectrum.modest_mean;
  PassLog log(storage, pass_cap(storage, request), request.progress);

  // The statistics' pass can sum the Gram matrix too, so a plan is made before it, and revised with
  // what it finds.
  Plan plan = make_plan(task, machine, log.budget().after(1));
  check_passes(request, plan);
  check_memory(task, plan);
  std::optional<FusedGram> fused;
  if (plan.with_statistics)
    fused = FusedGram{plan.gram, probes_for(plan, storage, request.seed), {}};
  const ColumnStats stats = column_stats(*source.oriented(plan.transposed), team, log, request,
                                         task.tol, fused ? &*fused : nullptr);
  task.has_missing = !stats.fill_correction.empty();
  task.fits_float = stats.fits_float;
  task.modest_mean =
      storage.matrix_free || is_modest_mean(stats.centre_norm, std::sqrt(stats.total));
  task.statistics_done = true;
  plan = revise_plan(task, machine, log.budget(), plan);
  log.require(plan.passes + plan.closing_passes);

  Random random(request.seed ^ stats.fingerprint);
  const Job job{{source, stats, team, log, machine}, request, task, random};
  Steps steps(job, std::move(fused));
  Outcome outcome = steps.run(plan);
  while (true) {
    plan.k = steps.solution.size();
    const auto next = escalate(task, machine, log.budget(), plan, outcome);
    if (!next) break;
    plan = *next;
    outcome = steps.run(plan);
  }

  Solution& solution = steps.solution;
  solution.sort();
  if (const auto goal = job.energy()) {
    solution.keep_first(steps.count_for(*goal).value_or(solution.size()));
    solution.confirmed &= outcome.next_k == 0;
  }
  const Reason shortfall = shortfall_of(task, outcome, log.budget());
  Decomposition result = finalize(job, plan, std::move(solution), shortfall);
  result.passes = log.budget().used;
  log.flush();
  return result;
}

}  // namespace topsvd
