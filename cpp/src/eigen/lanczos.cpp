// Block Lanczos with thick restarts (Wu and Simon, 2000).
#include "eigen/convergence_test.hpp"

namespace topsvd {

RitzPairs lanczos(const EigenProblem& problem) {
  using Verdict = ConvergenceTest::Verdict;
  const Index k = problem.k;
  // Deflation needs every digit, and further pairs would have tolerances that are not yet known.
  bool may_skip = problem.locked.rows == 0 && problem.most <= k;
  for (Index width = problem.matrix.width;;) {
    // However few products are left, they must span more than k vectors.
    width = std::max(width, least(ceil_div(3 * k, problem.matrix.products_left()), k + 8));
    const StartBlock block =
        draw_start_block(problem.team, problem.random, least(width, problem.room()),
                         problem.matrix.size, problem.start, problem.locked);
    ConvergenceTest test(problem, block, may_skip);
    LanczosBasis basis(problem, block.vectors);

    Verdict verdict = Verdict::go_on;
    while (verdict == Verdict::go_on) {
      basis.step(test.k());  // It restarts first if it is full.
      verdict = test.judge(basis);
    }

    if (verdict == Verdict::stop) return std::move(test).result();
    if (verdict == Verdict::orthogonality_lost) may_skip = false;
    if (verdict == Verdict::repeated_value) width = least(4 * width, problem.most);
  }
}

}  // namespace topsvd
