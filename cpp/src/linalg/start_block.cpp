#include "linalg/start_block.hpp"

#include <cmath>

namespace topsvd {

StartBlock draw_start_block(Team& team, Random& random, Index width, Index size, ConstBlock guesses,
                            ConstBlock locked) {
  constexpr double advantage = 300;
  const auto make_orthonormal = [&](Block block) {
    extend_basis(team, random, locked.rows > 0 ? locked : ConstBlock(block.top(0)), block);
  };
  StartBlock start;
  start.vectors = Matrix(width, size);
  random.fill(team, start.vectors);
  make_orthonormal(start.vectors);
  if (guesses.rows == 0) return start;

  const double room = real(size - locked.rows);
  const double blur = std::min(1.0, std::sqrt(room / real(guesses.rows)) / advantage);
  const Matrix mixture(width, guesses.rows);
  random.fill(mixture);
  start.random_share = blur * blur;
  start.blended = scaled(start.vectors, blur);
  add_combinations(team, scaled(mixture, std::sqrt(3 / real(guesses.rows))), guesses,
                   start.blended);
  copy(team, start.blended, start.vectors);
  make_orthonormal(start.vectors);
  return start;
}

}  // namespace topsvd
