// A source whose sweeps are made in Python: a file, a Dask array or a LinearOperator.
#pragma once

#include "arrays.hpp"

namespace topsvd::bindings {

/// Call with the GIL. The source takes it for each sweep, so it can be used without.
std::unique_ptr<Source> python_source(const py::handle& object);

}  // namespace topsvd::bindings
