#include "linalg/blocks.hpp"

#include <cmath>

#include "support/compensated_sum.hpp"

namespace topsvd {
namespace {

constexpr Index tile_rows = 12;
constexpr Index tile_cols = 1024;

int workers_for(const Team& team, ConstBlock basis, Index vectors) {
  const auto cycles = static_cast<double>(basis.rows * basis.cols * std::max<Index>(vectors, 8));
  return static_cast<int>(least(team.workers_for(cycles * cycles_per_fma), 1 + basis.cols / 128));
}

/// Calls body(rows, cols, the next tile) on each tile of `basis` within `span`.
template <class Body>
void for_each_tile(Team& team, ConstBlock basis, Range span, Body body) {
  const Range all_rows{0, basis.rows};
  for (Index c = span.begin; c < span.end; c += tile_cols) {
    team.checkpoint();
    const Range cols = span.piece(c, tile_cols);
    for (Index i = 0; i < basis.rows; i += tile_rows) {
      const bool last = i + tile_rows >= basis.rows;
      const ConstBlock next = basis.row_range(all_rows.piece(last ? 0 : i + tile_rows, tile_rows))
                                  .col_range(last ? span.piece(cols.end, tile_cols) : cols);
      body(all_rows.piece(i, tile_rows), cols, upcoming(next));
    }
  }
}

/// Adds terms to sums, and leaves in each term what rounding lost, for the next one to carry.
void absorb(Block terms, Block sums) {
  for (Index i = 0; i < terms.rows; ++i) {
    for (Index j = 0; j < terms.cols; ++j) {
      CompensatedSum<> sum{sums(i, j)};
      sum.add(terms(i, j));
      sums(i, j) = sum.total;
      terms(i, j) = -sum.excess;
    }
  }
}

void add_combinations_in(Team& team, Range span, ConstBlock coefficients, ConstBlock basis,
                         Block out) {
  for_each_tile(team, basis, span, [&](Range rows, Range cols, Upcoming next) {
    kernels<double>().combine(basis.row_range(rows).col_range(cols), coefficients.col_range(rows),
                              out.col_range(cols), next);
  });
}

}  // namespace

Matrix inner_products(Team& team, ConstBlock block, ConstBlock basis) {
  const int workers = workers_for(team, basis, block.rows);
  std::vector<Matrix> parts(workers);
  team.run(workers, [&](int worker) {
    const Block sum = parts[worker] = Matrix::zeros(block.rows, basis.rows);
    const Matrix carried = Matrix::zeros(block.rows, basis.rows);
    for_each_tile(team, basis, share(basis.cols, worker, workers, 8),
                  [&](Range rows, Range cols, Upcoming next) {
                    kernels<double>().dots(basis.row_range(rows).col_range(cols),
                                           block.col_range(cols), carried.col_range(rows), next);
                    absorb(carried.col_range(rows), sum.col_range(rows));
                  });
  });
  for (int worker = 1; worker < workers; ++worker) add(parts[worker], parts[0]);
  return std::move(parts[0]);
}

void add_combinations(Team& team, ConstBlock coefficients, ConstBlock basis, Block out) {
  const int workers = workers_for(team, basis, out.rows);
  team.run(workers, [&](int worker) {
    add_combinations_in(team, share(basis.cols, worker, workers, 8), coefficients, basis, out);
  });
}

Matrix combinations(Team& team, ConstBlock coefficients, ConstBlock basis) {
  Matrix result = Matrix::zeros(coefficients.rows, basis.cols);
  add_combinations(team, coefficients, basis, result);
  return result;
}

void recombine(Team& team, ConstBlock coefficients, Block basis) {
  constexpr Index chunk = 512;
  const int workers = workers_for(team, basis, coefficients.rows);
  team.run(workers, [&](int worker) {
    const Range span = share(basis.cols, worker, workers, 8);
    const Matrix buffer(coefficients.rows, least(chunk, span.size()));
    for (Index c = span.begin; c < span.end; c += chunk) {
      const Block part = basis.col_range(span.piece(c, chunk));
      const Block fresh = buffer.left(part.cols);
      fill_zero(fresh);
      add_combinations_in(team, {0, part.cols}, coefficients, part, fresh);
      copy(fresh, part);
    }
  });
}

void substitute(Team& team, ConstBlock lower, Block block) {
  constexpr Index chunk = 512;
  constexpr Index group = 4;
  const Matrix negated = scaled(lower, -1);
  const int workers = workers_for(team, block, block.rows);
  team.run(workers, [&](int worker) {
    const Range span = share(block.cols, worker, workers, 8);
    for (Index c = span.begin; c < span.end; c += chunk) {
      team.checkpoint();
      const Block part = block.col_range(span.piece(c, chunk));
      const auto eliminate = [&](Range known, Range rows) {
        kernels<double>().combine(part.row_range(known), negated.row_range(rows).col_range(known),
                                  part.row_range(rows), {});
      };
      for (Index i = 0; i < block.rows; ++i) {
        const Index first = i / group * group;
        if (i == first) eliminate({0, first}, Range{0, block.rows}.piece(first, group));
        eliminate({first, i}, {i, i + 1});
        scale_row(part, i, 1 / lower(i, i));
      }
    }
  });
}

Matrix project_out(Team& team, ConstBlock basis, Block block) {
  Matrix components = inner_products(team, block, basis);
  add_combinations(team, scaled(components, -1), basis, block);
  return components;
}

double norm(ConstBlock block, Index row) {
  CompensatedSum<> squares;
  for (Index c = 0; c < block.cols; c += tile_cols) {
    const ConstBlock part =
        block.row_range({row, row + 1}).col_range(Range{0, block.cols}.piece(c, tile_cols));
    double square = 0;
    kernels<double>().dots(part, part, {&square, 1, 1, 1}, {});
    squares.add(square);
  }
  return std::sqrt(squares.total);
}

Matrix scaled(ConstBlock block, double factor) {
  Matrix result = Matrix::copy_of(block);
  for (Index i = 0; i < result.rows; ++i) scale_row(result, i, factor);
  return result;
}

void scale_row(Block block, Index row, double factor) {
  for (Index j = 0; j < block.cols; ++j) block(row, j) *= factor;
}

}  // namespace topsvd
