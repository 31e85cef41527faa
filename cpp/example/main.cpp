// The principal components of a table of waves.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <topsvd/topsvd.hpp>
#include <vector>

int main() {
  constexpr int rows = 2000;
  constexpr int cols = 300;
  std::vector<double> table;
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < cols; ++j) table.push_back(std::sin(i * j * 1e-5) + std::cos(j));
  }

  const topsvd::Result result =
      topsvd::svd(topsvd::DenseView<double>{table.data(), rows, cols}, {.k = 3, .center = true});

  for (int i = 0; i < 3; ++i) std::printf("%g +- %.1e\n", result.s[i], result.residuals[i]);
  return result.converged ? EXIT_SUCCESS : EXIT_FAILURE;
}
