// What the benchmarks measure inside the core. It is built only with TOPSVD_INSTRUMENTS.
#include "../bindings/arrays.hpp"
#include "../bindings/module.hpp"
#include "decompose.hpp"
#include "plan/cost_model.hpp"
#include "rehearsal.hpp"
#include "sources/blocks.hpp"

namespace topsvd::bindings {
namespace {

/// One product with B^T B, or with no vectors the Gram matrix, and nothing of a solve around it.
py::array bare_sweep(const py::handle& data, const Doubles& vectors, bool in_float) {
  const StoredMatrix matrix = stored_matrix(data);
  const auto [rows, cols] = std::visit([](auto m) { return std::pair(m.rows, m.cols); }, matrix);
  Team team(thread_count(0));
  const Precision precision = in_float ? Precision::float32 : Precision::float64;
  const KernelChoice kernels =
      choose_kernels(this_machine(1), open_source(team, matrix)->storage(), {precision});
  const Sweep sweep{vectors.shape(0) > 0 ? Sweep::Kind::apply_normal : Sweep::Kind::gram,
                    {rows, cols},
                    {.precision = precision, .kernels = kernels},
                    Matrix::copy_of(as_block(vectors, cols))};
  return to_array(sweep.of_block(team, matrix, 0).sum);
}

py::tuple rehearse(const py::function& call) {
  Rehearsal rehearsal;  // NOLINT(misc-const-correctness): the call's teams write to it.
  call();
  return py::make_tuple(rehearsal.shared_seconds, rehearsal.longest_seconds,
                        rehearsal.most_workers);
}

}  // namespace

void bind_instruments(py::module_& module) {
  module.def("bare_sweep", &bare_sweep);
  module.def("rehearse", &rehearse);
}

}  // namespace topsvd::bindings
