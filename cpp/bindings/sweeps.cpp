// Sweeps and their accumulators as Python objects, so that a cluster can run and merge them.
#include <pybind11/stl.h>

#include "arrays.hpp"
#include "decompose.hpp"
#include "gil.hpp"
#include "module.hpp"
#include "sources/blocks.hpp"

namespace topsvd::bindings {
namespace {

/// Visits each field, to pickle it or to restore it.
template <class Visit>
void for_each_field(Sweep& sweep, Visit visit) {
  Storage& s = sweep.storage;
  visit(sweep.kind, s.rows, s.cols, s.transposed, sweep.vectors);
  Standardization& z = sweep.standardization;
  visit(z.prescale, z.shift, z.fill, z.offset, z.factor, z.root_weights, z.precision,
        z.missing_code, z.allows_missing, z.has_zero_weights, z.panel, z.kernels.most_thin,
        z.kernels.most_fused);
}

template <class Visit>
void for_each_field(Accumulator& accumulator, Visit visit) {
  visit(accumulator.sum, accumulator.carried, accumulator.moments, accumulator.pieces,
        accumulator.refused);
}

template <class Field>
py::object saved(const Field& field) {
  if constexpr (std::is_same_v<Field, Matrix> || std::is_same_v<Field, Vector>) {
    return to_array(field);
  } else if constexpr (std::is_same_v<Field, std::vector<Matrix>>) {
    py::list pieces;
    for (const Matrix& piece : field) pieces.append(saved(piece));
    return pieces;
  } else if constexpr (std::is_same_v<Field, std::optional<Position>>) {
    return field ? py::cast(std::pair(field->row, field->col)) : py::none();
  } else if constexpr (std::is_enum_v<Field>) {
    return py::int_(static_cast<int>(field));
  } else {
    return py::cast(field);
  }
}

template <class Field>
void restore(const py::handle& value, Field& field) {
  if constexpr (std::is_same_v<Field, Matrix>) {
    const auto array = value.cast<Doubles>();
    field = Matrix::copy_of(as_block(array, array.shape(1)));
  } else if constexpr (std::is_same_v<Field, Vector>) {
    const auto array = value.cast<Doubles>();
    field.assign(array.data(), array.data() + array.size());
  } else if constexpr (std::is_same_v<Field, std::vector<Matrix>>) {
    for (const py::handle piece : value) restore(piece, field.emplace_back());
  } else if constexpr (std::is_same_v<Field, std::optional<Position>>) {
    if (const auto at = value.cast<std::optional<std::pair<Index, Index>>>()) {
      field = {at->first, at->second};
    }
  } else if constexpr (std::is_enum_v<Field>) {
    field = static_cast<Field>(value.cast<int>());
  } else {
    field = value.cast<Field>();
  }
}

template <class Value>
auto pickling() {
  return py::pickle(
      [](Value& value) {
        py::list state;
        for_each_field(value, [&](auto&... fields) { (state.append(saved(fields)), ...); });
        return state;
      },
      [](const py::list& state) {
        Value value{};
        std::size_t next = 0;
        for_each_field(value, [&](auto&... fields) { (restore(state[next++], fields), ...); });
        return value;
      });
}

Accumulator of_block(const Sweep& sweep, const py::handle& data, Index first, int threads) {
  const StoredMatrix block = stored_matrix(data);
  return without_gil([&] {
    Team team(thread_count(threads), check_signals);
    return sweep.of_block(team, block, first);
  });
}

/// A scheduler may run a task again, so the parts are left as they were.
Accumulator merged(const Sweep& sweep, const std::vector<const Accumulator*>& parts) {
  return without_gil([&] {
    Accumulator total;
    for (const Accumulator* part : parts) sweep.merge(total, copy_of(*part));
    return total;
  });
}

}  // namespace

void bind_sweeps(py::module_& module) {
  py::class_<Accumulator>(module, "Accumulator").def(pickling<Accumulator>());
  py::class_<Sweep>(module, "Sweep")
      .def_property_readonly("sum_bytes", &Sweep::sum_bytes)
      .def("of_block", &of_block)
      .def("merged", &merged)
      .def(pickling<Sweep>());
}

}  // namespace topsvd::bindings
