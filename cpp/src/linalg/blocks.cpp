#include "linalg/blocks.hpp"

#include "support/compensated_sum.hpp"
#include "support/shares.hpp"

namespace topsvd {
namespace {

constexpr Index tile_rows = 12;
constexpr Index tile_cols = 1024;

int workers_for(Team& team, ConstBlock basis, Index vectors) {
  const auto cycles = static_cast<double>(basis.rows * basis.cols * std::max<Index>(vectors, 8));
  return static_cast<int>(least(team.workers_for(cycles * cycles_per_fma), 1 + basis.cols / 128));
}

ConstBlock first_tile(ConstBlock basis, Range cols) {
  return basis.top(least(tile_rows, basis.rows)).col_range(cols);
}

/// Calls body(rows, the next tile) on each tile of `basis` in `cols`. After the last comes `then`.
template <class Body>
void for_each_tile(ConstBlock basis, Range cols, ConstBlock then, Body body) {
  const Range all_rows{0, basis.rows};
  for (Index i = 0; i < basis.rows; i += tile_rows) {
    const Range next = all_rows.piece(i + tile_rows, tile_rows);
    body(all_rows.piece(i, tile_rows),
         as_upcoming(next.size() > 0 ? basis.row_range(next).col_range(cols) : then));
  }
}

/// Shares out the longer side of `out`, and calls job(rows, cols) on pieces that stay in cache.
template <class Job>
void for_each_piece(Team& team, Block out, Index terms, Job job) {
  constexpr Index piece_rows = 384;
  constexpr Index piece_cols = 480;
  const int workers = team.workers_for(real(out.rows * out.cols) * real(terms) * cycles_per_fma);
  team.run(workers, [&](int worker) {
    const bool by_rows = out.rows > out.cols;
    const Range rows = by_rows ? share(out.rows, worker, workers, 8) : Range{0, out.rows};
    const Range cols = by_rows ? Range{0, out.cols} : share(out.cols, worker, workers, 24);
    for (Index c = cols.begin; c < cols.end; c += piece_cols) {
      for (Index i = rows.begin; i < rows.end; i += piece_rows) {
        team.checkpoint();
        job(rows.piece(i, piece_rows), cols.piece(c, piece_cols));
      }
    }
  });
}

/// sum += block basis^T, over the columns `span`. A symmetric sum gets only its lower triangle.
void add_packed_inner_products(Team& team, ConstBlock block, ConstBlock basis, Range span,
                               Block carried, Block sum) {
  constexpr Index band = 96;
  const bool symmetric = block.data == basis.data && block.rows == basis.rows;
  for (Index c = span.begin; c < span.end; c += tile_cols) {
    team.checkpoint();
    const Range cols = span.piece(c, tile_cols);
    for (Index j = 0; j < basis.rows; j += band) {
      const Range right = Range{0, basis.rows}.piece(j, band);
      const Range left{symmetric ? j : 0, block.rows};
      const Block terms = carried.row_range(left).col_range(right);
      kernels<double>().gemm(1, strided(block.row_range(left).col_range(cols)),
                             transposed(basis.row_range(right).col_range(cols)), terms, {});
      compensated_add(terms, sum.row_range(left).col_range(right));
    }
  }
  for (Index j = band; symmetric && j < basis.rows; j += band) {
    const Range right = Range{0, basis.rows}.piece(j, band);
    copy(transposed(sum.row_range(right).left(j)), strided(sum.col_range(right)));
  }
}

void add_tiles(const Combinations& terms, Range cols, ConstBlock then, Block out) {
  if (out.rows >= active_profile().crossovers.packed_combinations) {
    return kernels<double>().gemm(1, strided(terms.coefficients.left(terms.basis.rows)),
                                  strided(terms.basis.col_range(cols)), out.col_range(cols), {});
  }
  for_each_tile(terms.basis, cols, then, [&](Range rows, Upcoming next) {
    kernels<double>().combine(terms.basis.row_range(rows).col_range(cols),
                              terms.coefficients.col_range(rows), out.col_range(cols), next);
  });
}

void add_combinations_in(Team& team, Range span, const Combinations& terms, Block out) {
  for (Index c = span.begin; terms.basis.rows > 0 && c < span.end; c += tile_cols) {
    team.checkpoint();
    const ConstBlock then = first_tile(terms.basis, span.piece(c + tile_cols, tile_cols));
    add_tiles(terms, span.piece(c, tile_cols), then, out);
  }
}

/// Returns block basis^T. Each range of columns of `changed` gets its `terms` added just before the
/// same columns of `block` are read.
Matrix change_and_multiply(Team& team, const Combinations& terms, Block changed, ConstBlock block,
                           ConstBlock basis) {
  const bool changes = terms.basis.rows > 0;
  const int workers =
      workers_for(team, terms.basis.rows > basis.rows ? terms.basis : basis, block.rows);
  Matrix result(block.rows, basis.rows);
  const Shares<double> room(2 * Index{workers} - 1, block.rows, basis.rows);
  const auto sum_of = [&](Index worker) {
    return worker == 0 ? Block(result) : room[2 * worker - 1];
  };
  team.run(workers, [&](int worker) {
    const Block sum = sum_of(worker);
    const Block carried = room[2 * Index{worker}];
    for (const Block own : {sum, carried}) clear_share(own, 0, 1);
    const Range span = share(basis.cols, worker, workers, 8);
    const Crossovers& crossovers = active_profile().crossovers;
    if (block.rows >= crossovers.packed_inner_products &&
        basis.rows >= crossovers.packed_combinations) {
      add_combinations_in(team, span, terms, changed);
      return add_packed_inner_products(team, block, basis, span, carried, sum);
    }
    for (Index c = span.begin; c < span.end; c += tile_cols) {
      team.checkpoint();
      const Range cols = span.piece(c, tile_cols);
      if (changes) add_tiles(terms, cols, first_tile(basis, cols), changed);
      const ConstBlock then =
          first_tile(changes ? terms.basis : basis, span.piece(cols.end, tile_cols));
      for_each_tile(basis, cols, then, [&](Range rows, Upcoming next) {
        kernels<double>().dots(basis.row_range(rows).col_range(cols), block.col_range(cols),
                               carried.col_range(rows), next);
        compensated_add(carried.col_range(rows), sum.col_range(rows));
      });
    }
  });
  constexpr Index cycles_per_term = 4;  // The terms come from the other cores' caches.
  const int adders = static_cast<int>(
      least(team.workers_for(real(cycles_per_term * (workers - 1) * result.rows * result.cols)),
            std::max<Index>(result.rows, 1)));
  team.run(adders, [&](int adder) {
    const Range rows = share(result.rows, adder, adders);
    for (Index worker = 1; worker < workers; ++worker) {
      add(sum_of(worker).row_range(rows), result.row_range(rows));
    }
  });
  return result;
}

}  // namespace

Matrix zeros(Team& team, Index rows, Index cols) {
  Matrix result(rows, cols);
  const int workers = team.workers_for(real(rows * cols));
  team.run(workers, [&](int worker) { clear_share(result, worker, workers); });
  return result;
}

void copy(Team& team, ConstBlock from, Block to) {
  const int workers = team.workers_for(real(from.rows * from.cols));
  team.run(workers, [&](int worker) {
    const Range span = share(from.cols, worker, workers, 8);
    copy(from.col_range(span), to.col_range(span));
  });
}

void add_product(Team& team, double factor, Strided<const double> a, Strided<const double> b,
                 Block out) {
  const Range terms{0, a.cols};
  for_each_piece(team, out, a.cols, [&](Range rows, Range cols) {
    kernels<double>().gemm(factor, a.part(rows, terms), b.part(terms, cols),
                           out.row_range(rows).col_range(cols), {});
  });
}

void multiply(Team& team, Strided<const double> a, Strided<const double> b, Block out) {
  const Range terms{0, a.cols};
  for_each_piece(team, out, a.cols, [&](Range rows, Range cols) {
    const Block piece = out.row_range(rows).col_range(cols);
    fill_zero(piece);
    kernels<double>().gemm(1, a.part(rows, terms), b.part(terms, cols), piece, {});
  });
}

Matrix inner_products(Team& team, ConstBlock block, ConstBlock basis) {
  return change_and_multiply(team, {}, {}, block, basis);
}

Matrix inner_products_after_adding(Team& team, const Combinations& terms, Block block,
                                   ConstBlock basis) {
  return change_and_multiply(team, terms, block, block, basis);
}

void add_combinations(Team& team, ConstBlock coefficients, ConstBlock basis, Block out) {
  const int workers = workers_for(team, basis, out.rows);
  team.run(workers, [&](int worker) {
    add_combinations_in(team, share(basis.cols, worker, workers, 8), {coefficients, basis}, out);
  });
}

Matrix combinations(Team& team, ConstBlock coefficients, ConstBlock basis) {
  Matrix result = zeros(team, coefficients.rows, basis.cols);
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
      add_combinations_in(team, {0, part.cols}, {coefficients, part}, fresh);
      copy(fresh, part);
    }
  });
}

void substitute(Team& team, ConstBlock lower, Block block) {
  constexpr Index band = 48;
  constexpr Index group = 4;
  const Index chunk = block.rows > 4 * band ? 192 : 480;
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
        const Index top = i / band * band;
        const Index first = i / group * group;
        if (i == top) {
          const Range rows = Range{0, block.rows}.piece(top, band);
          kernels<double>().gemm(1, strided(negated.row_range(rows).left(top)),
                                 strided(part.top(top)), part.row_range(rows), {});
        }
        if (i == first) eliminate({top, first}, Range{0, block.rows}.piece(first, group));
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

}  // namespace topsvd
