#include "bound_request.hpp"

#include <pybind11/stl.h>

#include "gil.hpp"

namespace topsvd::bindings {
namespace {

Method method_named(const std::string& name) {
  for (int i = 0; i <= static_cast<int>(Method::full); ++i) {
    if (name == name_of(static_cast<Method>(i))) return static_cast<Method>(i);
  }
  throw py::value_error("unknown method: " + name);
}

}  // namespace

BoundRequest::BoundRequest(const py::handle& given, const py::handle& progress,
                           const py::handle& log)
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

}  // namespace topsvd::bindings
