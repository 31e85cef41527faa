// Single sweeps over a matrix in memory: for `transform`, and for the blocks of a file or cluster.
#include <pybind11/stl.h>

#include "arrays.hpp"
#include "linalg/factorizations.hpp"
#include "module.hpp"
#include "operators/dense_source.hpp"
#include "operators/few_rows.hpp"
#include "operators/sparse_source.hpp"
#include "solvers/decompose.hpp"

namespace topsvd::bindings {
namespace {

template <class Body>
auto without_gil(Body body) {
  const py::gil_scoped_release released;
  return body();
}

class Sweeps {
 public:
  Sweeps(const py::object& data, bool transposed, int threads)
      : data_(data), threads_(thread_count(threads)) {
    const StoredMatrix matrix = stored_matrix(data);
    if (const auto* dense = std::get_if<RawMatrix>(&matrix)) {
      source_ = std::make_unique<DenseSource>(*dense, transposed);
    } else {
      source_ = run([&](Team& team) {
        return std::make_unique<SparseSource>(team, std::get<CompressedMatrix>(matrix), transposed);
      });
    }
    if (traits().rows < 1 || traits().cols < 1) throw py::value_error("the block is empty");
  }

  py::array typical_row() const { return to_array(source_->typical_row()); }

  std::optional<std::pair<Index, Index>> first_non_finite() const {
    const auto at = without_gil([&] { return source_->first_non_finite(); });
    return at ? std::optional(std::pair{at->row, at->col}) : std::nullopt;
  }

  py::tuple moments(const py::handle& fields) const {
    const Frame frame = to_frame(fields, traits());
    return to_tuple(run([&](Team& team) { return source_->moments(team, frame); }));
  }

  py::array normal(const py::handle& fields, const Doubles& vectors) const {
    const Frame frame = to_frame(fields, traits());
    const ConstBlock block = as_block(vectors, traits().inner());
    Doubles images({block.rows, block.cols});
    const Block out{images.mutable_data(), block.rows, block.cols, block.cols};
    run([&](Team& team) { source_->normal(team, frame, block, out); });
    return images;
  }

  py::array forward(const py::handle& fields, const Doubles& vectors, bool single) const {
    const Frame frame = to_frame(fields, traits());
    const ConstBlock block = as_block(vectors, traits().inner());
    const Index rows = traits().outer();
    py::array products(single ? py::dtype::of<float>() : py::dtype::of<double>(),
                       {rows, block.rows});
    Output out;
    if (single) {
      out.floats = {static_cast<float*>(products.mutable_data()), rows, block.rows, block.rows, 1};
    } else {
      out.doubles = {static_cast<double*>(products.mutable_data()), rows, block.rows, block.rows,
                     1};
    }
    if (block.rows > 0) run([&](Team& team) { source_->forward(team, frame, block, out); });
    return products;
  }

  py::tuple gram(const py::handle& fields, bool with_moments) const {
    const Frame frame = to_frame(fields, traits());
    Moments moments(traits().cols);
    const bool fused = with_moments && !traits().sparse && !traits().transposed;
    const Matrix matrix = run([&](Team& team) {
      if (with_moments && !fused) moments = source_->moments(team, frame);
      return source_->gram(team, frame, fused ? &moments : nullptr);
    });
    return py::make_tuple(to_array(matrix), to_tuple(moments));
  }

  py::array triangle(const py::handle& fields) const {
    const Frame frame = to_frame(fields, traits());
    return to_array(run([&](Team& team) { return source_->triangle(team, frame); }));
  }

  double tail(const py::handle& fields, const Doubles& vectors) const {
    const Frame frame = to_frame(fields, traits());
    const ConstBlock block = as_block(vectors, traits().inner());
    return run([&](Team& team) { return source_->tail(team, frame, block); });
  }

 private:
  const Traits& traits() const { return source_->traits(); }

  template <class Body>
  std::invoke_result_t<Body, Team&> run(Body body) const {
    return without_gil([&] {
      Team team(threads_, check_signals);
      return body(team);
    });
  }

  py::object data_;  // Keeps the source's memory alive.
  int threads_;
  std::unique_ptr<Source> source_;
};

py::array merged_triangle(const Doubles& first, const Doubles& second) {
  const Index size = first.shape(0);
  TriangularFactor factor(as_block(first, size));
  const ConstBlock other = as_block(second, size);
  if (other.rows != size) throw py::value_error("expected two triangles of one size");
  without_gil([&] { factor.absorb(TriangularFactor(other)); });
  return to_array(factor.triangle());
}

/// Null for None. Sets `fits` to false unless it is a contiguous float64 vector of this size.
const double* optional_vector(const py::handle& values, Index size, bool& fits) {
  if (values.is_none()) return nullptr;
  using Exact = py::array_t<double, py::array::c_style>;
  fits = fits && Exact::check_(values) && py::reinterpret_borrow<py::array>(values).size() == size;
  return fits ? py::reinterpret_borrow<Exact>(values).data() : nullptr;
}

template <class T>
py::object few_scores_in(const RawMatrix& rows, const py::array& components, const py::handle& mean,
                         const py::handle& scale, const py::handle& gains) {
  const Index count = components.shape(0);
  bool fits = count > 0;
  const Projection<T> model{{static_cast<const T*>(components.data()), count, rows.cols, rows.cols},
                            optional_vector(mean, rows.cols, fits),
                            optional_vector(scale, rows.cols, fits),
                            optional_vector(gains, count, fits)};
  if (!fits) return py::none();
  py::array_t<T> scores({rows.rows, count});
  const View<T> out{scores.mutable_data(), rows.rows, count, count};
  return project_few_rows(rows, model, out) ? py::object(scores) : py::none();
}

/// None unless everything is plain and valid; the caller's general path then says what is wrong.
py::object few_scores(const py::array& rows, const py::array& components, const py::handle& mean,
                      const py::handle& scale, const py::handle& gains) {
  constexpr Index most_rows = 16;
  if (rows.ndim() != 2 || components.ndim() != 2 || !element_for(rows.dtype()) ||
      rows.shape(0) < 1 || rows.shape(0) > most_rows || rows.shape(1) != components.shape(1)) {
    return py::none();
  }
  const RawMatrix raw = raw_matrix(rows);
  if (py::array_t<double, py::array::c_style>::check_(components)) {
    return few_scores_in<double>(raw, components, mean, scale, gains);
  }
  if (!py::array_t<float, py::array::c_style>::check_(components)) return py::none();
  py::object scores = few_scores_in<float>(raw, components, mean, scale, gains);
  return Traits{.element = raw.element}.single() ? scores : py::none();
}

}  // namespace

void bind_sweeps(py::module_& module) {
  py::class_<Sweeps>(module, "Sweeps")
      .def(py::init<const py::object&, bool, int>())
      .def("typical_row", &Sweeps::typical_row)
      .def("first_non_finite", &Sweeps::first_non_finite)
      .def("moments", &Sweeps::moments)
      .def("normal", &Sweeps::normal)
      .def("forward", &Sweeps::forward, py::arg(), py::arg(), py::arg("single") = false)
      .def("gram", &Sweeps::gram)
      .def("triangle", &Sweeps::triangle)
      .def("tail", &Sweeps::tail);
  module.def("merged_triangle", &merged_triangle);
  module.def("few_scores", &few_scores);
}

}  // namespace topsvd::bindings
