// The calls into the two drivers.
#include "bound_request.hpp"
#include "decompose.hpp"
#include "eigh.hpp"
#include "gil.hpp"
#include "input.hpp"
#include "module.hpp"

namespace topsvd::bindings {
namespace {

using namespace py::literals;

void write_rows(Team& team, Strided<double> from, const Output& out) {
  const int workers = team.workers_for(real(2 * from.rows * from.cols));
  team.run(workers, [&](int worker) {
    constexpr Index band = 256;  // Keeps both sides of a transpose in cache.
    const Range span = share(from.rows, worker, workers);
    for (Index first = span.begin; first < span.end; first += band) {
      out.write(first, 0, from.part(span.piece(first, band), {0, from.cols}));
    }
  });
}

/// Returns the fields of `_solve.Decomposition`.
py::dict decompose_any(const py::handle& data, const py::handle& given, const py::handle& progress,
                       const py::handle& log) {
  const BoundRequest bound(given, progress, log);
  const Request& request = bound.request;
  Input input(data);
  py::object left = py::none();
  py::object right;
  const Decomposition found = without_gil([&] {
    Team team(thread_count(request.threads), check_signals);
    const Source& source = input.open(team);
    Decomposition result = decompose(source, team, request);
    const auto write = [&](Strided<double> from, py::object& array) {
      Output out;
      with_gil([&] {
        const bool in_float = source.storage().float_results() || request.float_vectors;
        std::tie(array, out) = new_output(from.rows, from.cols, in_float);
      });
      write_rows(team, from, out);
    };
    if (result.left.rows > 0) write(transposed<double>(result.left), left);
    write(strided<double>(result.right), right);
    return result;
  });
  return py::dict("U"_a = left, "s"_a = to_array(found.values), "Vt"_a = right,
                  "residuals"_a = to_array(found.residuals), "centre"_a = to_array(found.centre),
                  "centre_remainder"_a = to_array(found.centre_remainder),
                  "scale"_a = to_array(found.scale), "deviations"_a = to_array(found.deviations),
                  "norm"_a = found.norm, "frobenius_error"_a = found.frobenius_error,
                  "resolution"_a = found.resolution, "reason"_a = name_of(found.reason),
                  "passes"_a = found.passes, "method"_a = name_of(found.method));
}

/// Returns the fields of `_eigenpairs.Eigenpairs`.
py::dict eigenpairs(const py::handle& data, const py::handle& given, const std::string& end,
                    const py::handle& progress, const py::handle& log) {
  const Which which = end == "largest"    ? Which::largest
                      : end == "smallest" ? Which::smallest
                                          : Which::magnitude;
  const BoundRequest bound(given, progress, log);
  Input input(data);
  const Eigenpairs found = without_gil([&] {
    Team team(thread_count(bound.request.threads), check_signals);
    return symmetric_eigenpairs(input.open(team), team, bound.request, which);
  });
  return py::dict("values"_a = to_array(found.values), "rows"_a = to_array(found.vectors),
                  "residuals"_a = to_array(found.residuals), "reason"_a = name_of(found.reason),
                  "passes"_a = found.passes);
}

}  // namespace

void bind_decompose(py::module_& module) {
  module.def("decompose", &decompose_any);
  module.def("eigenpairs", &eigenpairs);
}

}  // namespace topsvd::bindings
