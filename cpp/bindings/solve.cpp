// The one call into the solvers.
#include "decompose.hpp"

#include <pybind11/stl.h>

#include "gil.hpp"
#include "input.hpp"
#include "module.hpp"

namespace topsvd::bindings {
namespace {

using namespace py::literals;

Method method_named(const std::string& name) {
  for (int i = 0; i <= static_cast<int>(Method::full); ++i) {
    if (name == name_of(static_cast<Method>(i))) return static_cast<Method>(i);
  }
  throw py::value_error("unknown method: " + name);
}

/// A topsvd._native.Request, with the arrays that its spans view. The callbacks may be None.
class BoundRequest {
 public:
  BoundRequest(const py::handle& given, const py::handle& progress, const py::handle& log)
      : start_(given.attr("start")),
        weights_(given.attr("weights")),
        centre_(given.attr("center_values")),
        scale_(given.attr("scale_values")) {
    const auto read = [&](const char* name, auto& field) {
      field = given.attr(name).cast<std::remove_reference_t<decltype(field)>>();
    };
    read("k", request.k);
    read("energy", request.energy);
    read("exceeds_energy", request.exceeds_energy);
    read("center", request.center);
    read("scale", request.scale);
    read("binomial_scale", request.binomial_scale);
    read("missing_value", request.missing_value);
    read("tol", request.tol);
    read("max_passes", request.max_passes);
    read("power_steps", request.power_steps);
    read("oversamples", request.oversamples);
    read("compute_u", request.compute_u);
    read("needs_error", request.needs_error);
    read("float_vectors", request.float_vectors);
    read("seed", request.seed);
    read("threads", request.threads);
    request.method = method_named(given.attr("method").cast<std::string>());
    request.missing = given.attr("missing").is_none() ? Missing::refuse : Missing::mean;
    request.start = start_;
    request.weights = weights_;
    request.center_values = centre_;
    request.scale_values = scale_;
    if (!progress.is_none()) {
      request.progress = [progress](const Progress& record) {
        with_gil([&] { progress(record.passes, record.bytes_read, record.residual); });
      };
    }
    if (!log.is_none())
      request.log = [log](const std::string& text) { with_gil([&] { log(text); }); };
  }

  Request request;

 private:
  DoubleSpan start_;
  DoubleSpan weights_;
  DoubleSpan centre_;
  DoubleSpan scale_;
};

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

py::dict decompose_any(const py::handle& data, const py::handle& given, const py::handle& progress,
                       const py::handle& log) {
  constexpr const char* reasons[] = {"converged", "pass_limit", "power_step_limit", "rounding"};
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
                  "resolution"_a = found.resolution,
                  "reason"_a = reasons[static_cast<int>(found.reason)], "passes"_a = found.passes,
                  "method"_a = name_of(found.method));
}

}  // namespace

void bind_decompose(py::module_& module) { module.def("decompose", &decompose_any); }

}  // namespace topsvd::bindings
