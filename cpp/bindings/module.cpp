// The extension module, and its main function.
#include "module.hpp"

#include <pybind11/stl.h>

#include "linalg/blas_threads.hpp"
#include "operators/open_source.hpp"
#include "python_source.hpp"
#include "solvers/decompose.hpp"
#include "solvers/request.hpp"

namespace topsvd::bindings {
namespace {

using namespace py::literals;

Method method_named(const std::string& name) {
  for (int i = 0; i <= static_cast<int>(Method::full); ++i) {
    if (name == name_of(static_cast<Method>(i))) return static_cast<Method>(i);
  }
  throw py::value_error("unknown method: " + name);
}

/// `request` is a topsvd._request.Request. The spans and the callback are left for the caller.
Options options_from(const py::handle& request) {
  const auto optional_count = [&](const char* name) {
    return request.attr(name).cast<std::optional<Index>>();
  };
  return {.k = request.attr("k").cast<Index>(),
          .energy = request.attr("energy").cast<double>(),
          .method = method_named(request.attr("method").cast<std::string>()),
          .center = request.attr("center").cast<bool>(),
          .scale = request.attr("scale").cast<bool>(),
          .tol = request.attr("tol").cast<std::optional<double>>(),
          .max_passes = optional_count("max_passes"),
          .power_steps = optional_count("power_steps"),
          .oversamples = optional_count("oversamples"),
          .compute_u = request.attr("compute_u").cast<bool>(),
          .seed = request.attr("seed").cast<std::uint64_t>(),
          .threads = request.attr("threads").cast<int>(),
          .poll = check_signals};
}

py::dict to_dict(const Decomposition& found, bool single) {
  const py::object left = found.left.rows == 0
                              ? py::object(py::none())
                              : to_array(transposed(ConstBlock(found.left)), single);
  return py::dict("U"_a = left, "s"_a = to_array(found.values),
                  "Vt"_a = to_array(found.right, single), "residuals"_a = to_array(found.residuals),
                  "mean"_a = to_array(found.mean), "scale"_a = to_array(found.scale),
                  "deviations"_a = to_array(found.deviations), "norm"_a = found.norm,
                  "frobenius_error"_a = found.frobenius_error, "resolution"_a = found.resolution,
                  "converged"_a = found.converged, "passes"_a = found.passes,
                  "method"_a = name_of(found.method));
}

py::dict decompose_any(const py::object& data, const py::object& request,
                       const py::object& progress) {
  Options options = options_from(request);
  const Vector start = to_vector(request.attr("start"));
  const Vector weights = to_vector(request.attr("weights"));
  options.start = start;
  options.weights = weights;
  if (!progress.is_none()) {
    options.progress = [&](const Progress& record) {
      const py::gil_scoped_acquire gil;
      progress(record.passes, record.bytes_read, record.residual);
    };
  }
  const bool stored = py::isinstance<py::array>(data) || py::isinstance<py::tuple>(data);
  const StoredMatrix matrix = stored ? stored_matrix(data) : StoredMatrix();
  std::unique_ptr<Source> source = stored ? nullptr : python_source(data);
  Decomposition found;
  {
    const py::gil_scoped_release released;
    Team team(thread_count(options.threads), options.poll);
    if (const auto* sparse = std::get_if<CompressedMatrix>(&matrix)) {
      source = open_source(team, *sparse);
    } else if (stored) {
      source = open_source(std::get<RawMatrix>(matrix));
    }
    found = decompose(*source, team, options);
  }
  return to_dict(found, source->traits().single());
}

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  while (const KernelSet* set = supported_kernels(static_cast<int>(names.size()))) {
    names.emplace_back(set->name);
  }
  return names;
}

}  // namespace
}  // namespace topsvd::bindings

PYBIND11_MODULE(_core, module) {
  using namespace topsvd;
  bindings::load_lapack();
  bindings::bind_sweeps(module);
  module.def("decompose", &bindings::decompose_any);
  module.def("default_threads", &default_threads);
  module.def("instruction_sets", &bindings::instruction_sets);
  module.attr("instruction_set") = active_kernels().name;
  module.attr("compiler") = TOPSVD_COMPILER;
}
