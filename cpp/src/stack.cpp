#include "stack.hpp"

#include "plan/validate.hpp"
#include "sources/dense/source.hpp"
#include "svd/jacobi.hpp"

namespace topsvd {

void decompose_stack(Team& team, Index count, const std::function<RawMatrix(Index)>& member,
                     const Request& request,
                     const std::function<void(Index, const Decomposition&)>& keep) {
  constexpr double cycles_for_any_solve = 5e4;
  if (count == 0) return;
  Request each = request;
  each.one_of_many = true;
  each.threads = 1;  // This keeps BLAS's own threads idle.
  const RawMatrix first = member(0);
  // If there are fewer members than workers, each member takes the whole team in turn.
  const bool shared_out = count >= team.size();
  const double cycles = cycles_for_any_solve + 20 * real(first.rows) * real(first.cols);
  const int workers = shared_out ? team.workers_for(real(count) * cycles) : 1;
  // Jacobi's method hands a member with a NaN to the driver, but it would not notice a missing
  // code.
  const bool by_jacobi = suits_jacobi(checked_task(DenseSource(first).storage(), each)) &&
                         each.center_values.empty() && !each.missing_value;
  const Index batch = by_jacobi ? 64 : 1;
  std::atomic<Index> next = 0;
  std::vector<std::optional<MemberError>> faults(workers);
  team.run(workers, [&](int worker) {
    Team alone(1, [&] { team.checkpoint(); });
    std::optional<JacobiSvd> jacobi;
    if (by_jacobi) jacobi.emplace(first.rows, first.cols, each);
    const auto solve = [&](Index i) {
      if (const Decomposition* found = jacobi ? jacobi->solve(member(i)) : nullptr)
        return keep(i, *found);
      keep(i, decompose(DenseSource(member(i)), shared_out ? alone : team, each));
    };
    for (Index begin = next.fetch_add(batch); begin < count; begin = next.fetch_add(batch)) {
      team.checkpoint();
      for (Index i = begin; i < least(begin + batch, count) && !faults[worker]; ++i) {
        try {
          solve(i);
        } catch (const std::invalid_argument& error) {
          faults[worker].emplace(i, error.what());
          next = count;  // Every earlier member has been taken, and will be finished.
        }
      }
    }
  });
  const auto& fault = *std::ranges::min_element(
      faults, {}, [&](const auto& error) { return error ? error->member : count; });
  if (fault) throw MemberError(*fault);
}

}  // namespace topsvd
