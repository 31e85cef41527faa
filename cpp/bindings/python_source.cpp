#include "python_source.hpp"

namespace topsvd::bindings {
namespace {

Traits traits_of(const py::handle& object) {
  const py::object traits = object.attr("traits");
  const auto element = element_for(traits.attr("dtype").cast<py::dtype>());
  if (!element) throw py::type_error("expected a source of real numbers");
  const bool matrix_free = traits.attr("matrix_free").cast<bool>();
  return {.rows = traits.attr("rows").cast<Index>(),
          .cols = traits.attr("cols").cast<Index>(),
          .transposed = traits.attr("transposed").cast<bool>(),
          .element = *element,
          .entries = traits.attr("entries").cast<double>(),
          .bytes = traits.attr("nbytes").cast<double>(),
          .sparse = traits.attr("sparse").cast<bool>(),
          .streamed = !matrix_free,
          .matrix_free = matrix_free,
          .reads_per_product = matrix_free ? 2 : 1};
}

class PythonSource final : public Source {
 public:
  explicit PythonSource(const py::handle& object)
      : Source(traits_of(object)), object_(py::reinterpret_borrow<py::object>(object)) {}

  ~PythonSource() override {  // NOLINT(*-exception-escape)
    const py::gil_scoped_acquire gil;
    object_ = {};
  }

  std::unique_ptr<Source> flipped(Team& /*team*/) override {
    const py::gil_scoped_acquire gil;
    return python_source(object_.attr("flipped")());
  }

  Vector typical_row() override {
    const py::gil_scoped_acquire gil;
    Vector row = to_vector(object_.attr("typical_row")());
    if (!row.empty()) row.resize(traits_.cols);
    return row;
  }

  std::optional<Position> first_non_finite() override {
    const py::gil_scoped_acquire gil;
    const py::object found = object_.attr("first_non_finite")();
    if (found.is_none()) return std::nullopt;
    const auto [row, col] = found.cast<std::pair<Index, Index>>();
    return Position{row, col};
  }

  double observed_error() const override { return observed_error_; }

  Moments moments(Team& /*team*/, const Frame& frame) override {
    const py::gil_scoped_acquire gil;
    return to_moments(call("moments", frame), traits_.cols);
  }

  void normal(Team& /*team*/, const Frame& frame, ConstBlock vectors, Block images) override {
    const py::gil_scoped_acquire gil;
    receive(call("normal", frame, to_array(vectors)), strided(images));
    if (traits_.matrix_free) observed_error_ = object_.attr("observed_error").cast<double>();
  }

  void forward(Team& /*team*/, const Frame& frame, ConstBlock vectors, const Output& out) override {
    const py::gil_scoped_acquire gil;
    receive(call("forward", frame, to_array(vectors)), out.doubles);
  }

  Matrix gram(Team& /*team*/, const Frame& frame, Moments* moments) override {
    const py::gil_scoped_acquire gil;
    const auto both = call("gram", frame, moments != nullptr).cast<py::tuple>();
    if (moments != nullptr) *moments = to_moments(both[1], traits_.cols);
    return square(both[0]);
  }

  Matrix triangle(Team& /*team*/, const Frame& frame) override {
    const py::gil_scoped_acquire gil;
    return square(call("triangle", frame));
  }

  double tail(Team& /*team*/, const Frame& frame, ConstBlock vectors) override {
    const py::gil_scoped_acquire gil;
    return call("tail", frame, to_array(vectors)).cast<double>();
  }

 private:
  template <class... Arguments>
  py::object call(const char* sweep, const Frame& frame, Arguments&&... arguments) const {
    const py::object frame_type = py::module_::import("topsvd._sweeps").attr("Frame");
    return object_.attr(sweep)(frame_type(*to_tuple(frame)), std::forward<Arguments>(arguments)...);
  }

  static void receive(const py::handle& result, Strided<double> to) {
    const auto array = result.cast<Doubles>();
    const ConstBlock block = as_block(array, to.cols);
    if (block.rows != to.rows) throw py::value_error("a sweep returned a block of the wrong shape");
    copy(strided(block), to);
  }

  Matrix square(const py::handle& result) const {
    Matrix matrix(traits_.inner(), traits_.inner());
    receive(result, strided<double>(matrix));
    return matrix;
  }

  py::object object_;
  double observed_error_ = 0;
};

}  // namespace

std::unique_ptr<Source> python_source(const py::handle& object) {
  return std::make_unique<PythonSource>(object);
}

}  // namespace topsvd::bindings
