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
  // In the order of the record's fields. A small fit would feel a search for each name.
  const auto fields = given.cast<py::tuple>();
  std::size_t place = 0;
  const auto next = [&]() -> py::object { return fields[place++]; };
  const auto read = [&](auto&... field) {
    ((field = next().cast<std::remove_reference_t<decltype(field)>>()), ...);
  };
  read(request.k, request.energy, request.exceeds_energy);
  request.method = method_named(next().cast<std::string>());
  read(request.center);
  request.center_values = centre_ = DoubleSpan(next());
  read(request.scale);
  request.scale_values = scale_ = DoubleSpan(next());
  read(request.binomial_scale);
  request.missing = next().is_none() ? Missing::refuse : Missing::mean;
  read(request.missing_value, request.tol, request.max_passes, request.power_steps,
       request.oversamples);
  request.start = start_ = DoubleSpan(next());
  request.weights = weights_ = DoubleSpan(next());
  read(request.compute_u, request.needs_error, request.float_vectors, request.seed,
       request.threads);
  if (!progress.is_none()) {
    request.progress = [progress](const Progress& record) {
      with_gil([&] { progress(record.passes, record.bytes_read, record.residual); });
    };
  }
  if (!log.is_none())
    request.log = [log](const std::string& text) { with_gil([&] { log(text); }); };
}

}  // namespace topsvd::bindings
