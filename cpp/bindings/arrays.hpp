// Between NumPy's arrays and the core's types. X is only ever viewed; thin blocks are copied.
#pragma once

#include <pybind11/numpy.h>

#include <variant>

#include "operators/sparse_lines.hpp"

namespace topsvd::bindings {

namespace py = pybind11;

/// For small arguments only: it converts silently.
using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

using StoredMatrix = std::variant<RawMatrix, CompressedMatrix>;

/// Nothing for a type that is not a real number of at most 64 bits.
std::optional<Element> element_for(const py::dtype& dtype);
RawMatrix raw_matrix(const py::array& array);
/// A 2-D array, or a tuple (rows, cols, lines are rows, starts, indices, values).
StoredMatrix stored_matrix(const py::handle& data);

Vector to_vector(const py::handle& values);
/// Throws unless the array is 2-D with `cols` columns.
ConstBlock as_block(const Doubles& array, Index cols);
py::array to_array(const Vector& values, bool single = false);
py::array to_array(Strided<const double> values, bool single = false);
py::array to_array(ConstBlock values, bool single = false);

/// As a tuple of its fields, in order. Throws unless each vector is empty or fits the shape.
Frame to_frame(const py::handle& fields, const Traits& traits);
py::tuple to_tuple(const Frame& frame);
Moments to_moments(const py::handle& fields, Index cols);
py::tuple to_tuple(const Moments& moments);

}  // namespace topsvd::bindings
