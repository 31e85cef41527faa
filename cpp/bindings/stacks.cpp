// Solves for each matrix of an array with more than two axes.
#include "bound_request.hpp"
#include "gil.hpp"
#include "module.hpp"
#include "stack.hpp"

namespace topsvd::bindings {
namespace {

using namespace py::literals;

/// `first` is the array's first member. Each result has one row, or one entry, for each member.
py::dict decompose_each(const py::array& stack, const py::array& first, const py::handle& given) {
  const BoundRequest bound(given, py::none(), py::none());
  const Request& request = bound.request;
  const RawMatrix layout = raw_matrix(first);
  const Index count = stack.size() / first.size();
  const std::vector<Index> extents(stack.shape(), stack.shape() + stack.ndim() - 2);
  const std::vector<Index> steps(stack.strides(), stack.strides() + stack.ndim() - 2);
  const auto member = [&](Index index) {
    RawMatrix matrix = layout;
    for (Index axis = length(extents) - 1; axis >= 0; index /= extents[axis--]) {
      matrix.data += index % extents[axis] * steps[axis];
    }
    return matrix;
  };

  py::dict results;
  const auto output = [&](const char* name, Index rows, Index cols, bool in_float) {
    const auto [array, out] = new_output(count * rows, cols, in_float);
    results[name] = array;
    return out;
  };
  const bool in_float = info(layout.element).float_results;
  const Output left = output("U", request.compute_u ? layout.rows : 0, request.k, in_float);
  const Output right = output("Vt", request.k, layout.cols, in_float);
  const Output values = output("s", 1, request.k, in_float);
  const Output residuals = output("residuals", 1, request.k, in_float);
  const Output centres = output("mean", 1, layout.cols, false);
  const Output scales = output("scale", 1, layout.cols, false);
  const Output facts = output("facts", 1, 4, false);
  const auto keep = [&](Index i, const Decomposition& found) {
    if (request.compute_u) left.write(i * layout.rows, 0, transposed<double>(found.left));
    right.write(i * request.k, 0, strided<double>(found.right));
    values.write(i, 0, strided(as_row(found.values)));
    residuals.write(i, 0, strided(as_row(found.residuals)));
    centres.write(i, 0, strided(as_row(found.centre)));
    scales.write(i, 0, strided(as_row(found.scale)));
    const double own[] = {found.frobenius_error, real(found.passes),
                          real(static_cast<Index>(found.method)),
                          found.reason == Reason::converged ? 1.0 : 0.0};
    std::ranges::copy(own, &facts.doubles(i, 0));
  };
  try {
    without_gil([&] {
      Team team(thread_count(request.threads), check_signals);
      decompose_stack(team, count, member, request, keep);
    });
  } catch (const MemberError& error) {
    return py::dict("member"_a = error.member, "error"_a = error.what());
  }
  return results;
}

}  // namespace

void bind_stacks(py::module_& module) { module.def("decompose_each", &decompose_each); }

}  // namespace topsvd::bindings
