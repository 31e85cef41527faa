#include "arrays.hpp"

#include <algorithm>
#include <bit>

namespace topsvd::bindings {
namespace {

IndexArray index_array(const py::array& array) {
  const bool wide = py::array_t<std::int64_t, py::array::c_style>::check_(array);
  const bool narrow = py::array_t<std::int32_t, py::array::c_style>::check_(array);
  if (array.ndim() != 1 || !(wide || narrow)) {
    throw py::value_error("sparse indices must be contiguous int32 or int64 vectors");
  }
  return {array.data(), array.size(), wide};
}

py::array borrowed(const py::handle& part) {
  if (!py::isinstance<py::array>(part)) throw py::type_error("expected a NumPy array");
  return py::reinterpret_borrow<py::array>(part);
}

RawMatrix masked(const py::handle& data) {
  RawMatrix matrix = raw_matrix(borrowed(data.attr("values")));
  const RawMatrix mask = raw_matrix(borrowed(data.attr("mask")));
  if (mask.element != Element::boolean || mask.rows != matrix.rows || mask.cols != matrix.cols) {
    throw py::value_error("a mask must hold one boolean for each entry");
  }
  matrix.mask = {reinterpret_cast<const std::uint8_t*>(mask.data), mask.rows, mask.cols,
                 mask.row_step, mask.col_step};
  return matrix;
}

RawMatrix genotypes(const py::handle& data) {
  const RawMatrix bytes = raw_matrix(borrowed(data.attr("codes")));
  const auto people = data.attr("people").cast<Index>();
  if (bytes.element != Element::uint8 || bytes.col_step != 1 || bytes.row_step < 1 || people < 1 ||
      people > 4 * bytes.cols) {
    throw py::value_error("genotypes must be a row of bytes for each variant");
  }
  return {bytes.data, people, bytes.rows, 1, 4 * bytes.row_step, Element::genotype};
}

}  // namespace

std::optional<Element> element_for(const py::dtype& dtype) {
  for (const ElementInfo& row : element_table) {
    if (row.kind == dtype.kind() && row.bits == 8 * dtype.itemsize()) return row.element;
  }
  return std::nullopt;
}

RawMatrix raw_matrix(const py::array& array) {
  const py::dtype dtype = array.dtype();
  const auto element = element_for(dtype);
  if (!element || array.ndim() < 1 || array.ndim() > 2) {
    throw py::type_error("expected a vector or a matrix of real numbers");
  }
  const py::ssize_t last = array.ndim() - 1;
  return {.data = static_cast<const std::byte*>(array.data()),
          .rows = last == 0 ? 1 : array.shape(0),
          .cols = array.shape(last),
          .row_step = last == 0 ? 0 : array.strides(0),
          .col_step = array.strides(last),
          .element = *element,
          .swapped = dtype.byteorder() == (std::endian::native == std::endian::little ? '>' : '<')};
}

StoredMatrix stored_matrix(const py::handle& data) {
  if (!py::isinstance<py::tuple>(data)) return raw_matrix(borrowed(data));
  if (py::hasattr(data, "mask")) return masked(data);
  if (py::hasattr(data, "codes")) return genotypes(data);
  return CompressedMatrix{.rows = data.attr("rows").cast<Index>(),
                          .cols = data.attr("cols").cast<Index>(),
                          .lines_are_rows = data.attr("lines_are_rows").cast<bool>(),
                          .starts = index_array(borrowed(data.attr("starts"))),
                          .indices = index_array(borrowed(data.attr("indices"))),
                          .values = raw_matrix(borrowed(data.attr("values")))};
}

DoubleSpan::DoubleSpan(const py::handle& values) {
  if (values.is_none()) return;
  const auto array =
      Doubles::check_(values) ? py::reinterpret_borrow<Doubles>(values) : values.cast<Doubles>();
  owner_ = array;
  span_ = {array.data(), static_cast<std::size_t>(array.size())};
}

DoubleSpan::DoubleSpan(const py::handle& values, Index size) : DoubleSpan(values) {
  if (!values.is_none() && std::ssize(span_) != size) {
    throw py::value_error("the model's attributes disagree: one has " +
                          std::to_string(span_.size()) + " entries where components_ calls for " +
                          std::to_string(size));
  }
}

ConstBlock as_block(const Doubles& array, Index cols) {
  if (array.ndim() != 2 || array.shape(1) != cols) {
    throw py::value_error("expected a block with " + std::to_string(cols) + " columns");
  }
  return {array.data(), array.shape(0), cols, cols};
}

Vector to_vector(const py::handle& values, Index size) {
  const DoubleSpan held(values, size);
  const std::span<const double> entries = held;
  return {entries.begin(), entries.end()};
}

py::array to_array(const Vector& values) {
  // A constructor that is given the data would make two arrays.
  py::array_t<double> array(length(values));
  std::ranges::copy(values, array.mutable_data());
  return array;
}

py::array to_array(ConstBlock values) {
  const auto [array, out] = new_output(values.rows, values.cols, false);
  copy(strided(values), out.doubles);
  return array;
}

py::array adopted(Matrix matrix) {
  auto held = std::make_unique<Matrix>(std::move(matrix));
  const py::capsule owner(held.get(), [](void* given) { delete static_cast<Matrix*>(given); });
  const Matrix& own = *held.release();
  return py::array_t<double>({own.rows, own.cols}, {8 * own.stride, Index{8}}, own.data, owner);
}

std::pair<py::array, Output> new_output(Index rows, Index cols, bool in_float) {
  if (in_float) {
    py::array_t<float> array({rows, cols});
    return {array, {.floats = {array.mutable_data(), rows, cols, cols, 1}}};
  }
  py::array_t<double> array({rows, cols});
  return {array, {.doubles = {array.mutable_data(), rows, cols, cols, 1}}};
}

}  // namespace topsvd::bindings
