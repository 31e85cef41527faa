#include "stack.hpp"

#include "sources/dense/source.hpp"

namespace topsvd {

void decompose_stack(Team& team, Index count, const std::function<RawMatrix(Index)>& member,
                     const Request& request,
                     const std::function<void(Index, const Decomposition&)>& keep) {
  constexpr double cycles_for_any_solve = 5e4;
  if (count == 0) return;
  Request each = request;
  each.one_of_many = true;
  each.threads = 1;  // BLAS's own threads stay idle.
  const RawMatrix first = member(0);
  // Too few members to go round take the whole team in turn.
  const bool shared_out = count >= team.size();
  const double cycles = cycles_for_any_solve + 20 * real(first.rows) * real(first.cols);
  const int workers = shared_out ? team.workers_for(real(count) * cycles) : 1;
  std::atomic<Index> next = 0;
  std::vector<std::optional<MemberError>> faults(workers);
  team.run(workers, [&](int worker) {
    Team alone(1, [&] { team.checkpoint(); });
    for (Index i = next++; i < count; i = next++) {
      team.checkpoint();
      try {
        keep(i, decompose(DenseSource(member(i)), shared_out ? alone : team, each));
      } catch (const std::invalid_argument& error) {
        faults[worker].emplace(i, error.what());
        next = count;  // Every earlier member has been taken, and will be finished.
      }
    }
  });
  const auto& fault = *std::ranges::min_element(
      faults, {}, [&](const auto& error) { return error ? error->member : count; });
  if (fault) throw MemberError(*fault);
}

}  // namespace topsvd
