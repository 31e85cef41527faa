// The variances that the estimators report. In a small fit, NumPy's many calls would show.
#include "arrays.hpp"
#include "module.hpp"

namespace topsvd::bindings {
namespace {

template <class T, class Entry>
py::array tabulated(Index count, Entry entry) {
  py::array_t<T> array(count);
  T* const data = array.mutable_data();
  for (Index i = 0; i < count; ++i) data[i] = static_cast<T>(entry(i));
  return array;
}

/// For the first `count` components: the values, residuals, variances and shares of `total` squared
/// in the results' type, and in double the scores' deviations, which are `spreads / divisor`, and
/// their reciprocals. What overflows is infinite.
py::tuple variances(const py::handle& given_values, const py::handle& given_residuals,
                    const py::handle& given_spreads, Index count, double divisor, double total,
                    bool in_float) {
  const DoubleSpan held[] = {DoubleSpan(given_values), DoubleSpan(given_residuals),
                             DoubleSpan(given_spreads)};
  for (const std::span<const double> each : held) {
    if (std::ssize(each) < count) throw py::value_error("expected an entry for each component");
  }
  const std::span<const double> values = held[0];
  const std::span<const double> residuals = held[1];
  const std::span<const double> spreads = held[2];
  const auto rounded = [&](auto entry) {
    return in_float ? tabulated<float>(count, entry) : tabulated<double>(count, entry);
  };
  const auto deviation = [&](Index i) { return spreads[i] / divisor; };
  const auto squared_in = [&](double unit) {
    return rounded([&](Index i) { return (deviation(i) / unit) * (deviation(i) / unit); });
  };
  return py::make_tuple(rounded([&](Index i) { return values[i]; }),
                        rounded([&](Index i) { return residuals[i]; }), squared_in(1),
                        squared_in(total == 0 ? 1 : total), tabulated<double>(count, deviation),
                        tabulated<double>(count, [&](Index i) { return divisor / spreads[i]; }));
}

}  // namespace

void bind_variances(py::module_& module) { module.def("variances", &variances); }

}  // namespace topsvd::bindings
