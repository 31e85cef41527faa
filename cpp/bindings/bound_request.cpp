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
                           const py::handle& log) {
  const auto read = [&]<class Field>(const char* name, Field& field) {
    field = given.attr(name).cast<Field>();
  };
  read("k", request.k);
  read("energy", request.energy);
  read("exceeds_energy", request.exceeds_energy);
  request.method = method_named(given.attr("method").cast<std::string>());
  read("center", request.center);
  request.center_values = centre_ = DoubleSpan(given.attr("center_values"));
  read("scale", request.scale);
  request.scale_values = scale_ = DoubleSpan(given.attr("scale_values"));
  read("binomial_scale", request.binomial_scale);
  request.missing = given.attr("missing").is_none() ? Missing::refuse : Missing::mean;
  read("missing_value", request.missing_value);
  read("tol", request.tol);
  read("max_passes", request.max_passes);
  read("power_steps", request.power_steps);
  read("oversamples", request.oversamples);
  request.start = start_ = DoubleSpan(given.attr("start"));
  request.weights = weights_ = DoubleSpan(given.attr("weights"));
  read("compute_u", request.compute_u);
  read("needs_error", request.needs_error);
  read("float_vectors", request.float_vectors);
  read("seed", request.seed);
  read("threads", request.threads);
  if (!progress.is_none()) {
    request.progress = [progress](const Progress& record) {
      with_gil([&] { progress(record.passes, record.bytes_read, record.residual); });
    };
  }
  if (!log.is_none())
    request.log = [log](const std::string& text) { with_gil([&] { log(text); }); };
}

}  // namespace topsvd::bindings
