#include "arrays.hpp"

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

Vector sized_vector(const py::handle& values, Index size, bool may_be_empty) {
  Vector result = to_vector(values);
  if (length(result) != size && !(may_be_empty && result.empty())) {
    throw py::value_error("expected " + std::to_string(size) + " entries, one for each row or " +
                          "column, but got " + std::to_string(result.size()));
  }
  return result;
}

template <class T>
py::array copied(Strided<const double> values) {
  py::array_t<T> array({values.rows, values.cols});
  copy(values, Strided<T>{array.mutable_data(), values.rows, values.cols, values.cols, 1});
  return array;
}

}  // namespace

std::optional<Element> element_for(const py::dtype& dtype) {
  constexpr std::string_view kinds = "biuiuiuiufff";  // In the order of Element.
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    const auto element = static_cast<Element>(i);
    if (kinds[i] == dtype.kind() && bytes_per(element) == dtype.itemsize()) return element;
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
  const auto borrowed = [](const py::handle& part) {
    if (!py::isinstance<py::array>(part)) throw py::type_error("expected a NumPy array");
    return py::reinterpret_borrow<py::array>(part);
  };
  if (!py::isinstance<py::tuple>(data)) return raw_matrix(borrowed(data));
  const auto parts = py::reinterpret_borrow<py::tuple>(data);
  return CompressedMatrix{.rows = parts[0].cast<Index>(),
                          .cols = parts[1].cast<Index>(),
                          .lines_are_rows = parts[2].cast<bool>(),
                          .starts = index_array(borrowed(parts[3])),
                          .indices = index_array(borrowed(parts[4])),
                          .values = raw_matrix(borrowed(parts[5]))};
}

Vector to_vector(const py::handle& values) {
  const auto array = values.cast<Doubles>();
  return {array.data(), array.data() + array.size()};
}

ConstBlock as_block(const Doubles& array, Index cols) {
  if (array.ndim() != 2 || array.shape(1) != cols) {
    throw py::value_error("expected a block with " + std::to_string(cols) + " columns");
  }
  return {array.data(), array.shape(0), cols, cols};
}

py::array to_array(Strided<const double> values, bool single) {
  return single ? copied<float>(values) : copied<double>(values);
}

py::array to_array(ConstBlock values, bool single) { return to_array(strided(values), single); }

py::array to_array(const Vector& values, bool single) {
  if (!single) return py::array_t<double>(length(values), values.data());
  py::array_t<float> array(length(values));
  std::ranges::copy(values, array.mutable_data());
  return array;
}

Frame to_frame(const py::handle& fields, const Traits& traits) {
  const auto parts = fields.cast<py::tuple>();
  const auto per_column = [&](int i) { return sized_vector(parts[i], traits.cols, true); };
  return {per_column(0),
          per_column(1),
          per_column(2),
          per_column(3),
          sized_vector(parts[4], traits.rows, true),
          parts[5].cast<bool>()};
}

py::tuple to_tuple(const Frame& frame) {
  return py::make_tuple(to_array(frame.prescale), to_array(frame.shift), to_array(frame.offset),
                        to_array(frame.factor), to_array(frame.root_weights), frame.single);
}

Moments to_moments(const py::handle& fields, Index cols) {
  const auto parts = fields.cast<py::tuple>();
  Moments moments(0);
  moments.sums = sized_vector(parts[0], cols, false);
  moments.squares = sized_vector(parts[1], cols, false);
  moments.peaks = sized_vector(parts[2], cols, false);
  moments.gaps = sized_vector(parts[3], cols, true);
  return moments;
}

py::tuple to_tuple(const Moments& moments) {
  return py::make_tuple(
      to_array(moments.sums), to_array(moments.squares), to_array(moments.peaks),
      to_array(moments.gaps.empty() ? Vector(moments.sums.size()) : moments.gaps));
}

}  // namespace topsvd::bindings
