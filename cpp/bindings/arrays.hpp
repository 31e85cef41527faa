// Between NumPy's arrays and the core's types. X is only ever viewed; thin blocks are copied.
#pragma once

#include <pybind11/numpy.h>

#include <span>

#include "sources/stored.hpp"

namespace topsvd::bindings {

namespace py = pybind11;

/// This type converts silently, so it is only for small arguments.
using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

/// Returns nothing for a type that is not a real number of at most 64 bits.
std::optional<Element> element_for(const py::dtype& dtype);
RawMatrix raw_matrix(const py::array& array);
/// A 2-D array, or one of topsvd._native's Compressed, Masked and Genotypes.
StoredMatrix stored_matrix(const py::handle& data);

/// Views an array, or nothing for None, and keeps any converted copy alive.
class DoubleSpan {
 public:
  DoubleSpan() = default;
  explicit DoubleSpan(const py::handle& values);
  /// Throws unless there are that many, or none.
  DoubleSpan(const py::handle& values, Index size);
  operator std::span<const double>() const { return span_; }
  double operator[](Index i) const { return span_[i]; }

 private:
  py::object owner_;
  std::span<const double> span_;
};

/// Throws unless the array is 2-D with `cols` columns.
ConstBlock as_block(const Doubles& array, Index cols);
/// A copy of `size` numbers, or nothing for None.
Vector to_vector(const py::handle& values, Index size);
py::array to_array(const Vector& values);
py::array to_array(ConstBlock values);

/// Hands a matrix to NumPy with no copy, so that its rows stay aligned for the kernels.
py::array adopted(Matrix matrix);

/// A new array, and the core's view of it.
std::pair<py::array, Output> new_output(Index rows, Index cols, bool in_float);

}  // namespace topsvd::bindings
