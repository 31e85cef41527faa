// What is asked of the core, as Python gives it.
#pragma once

#include "arrays.hpp"
#include "request.hpp"

namespace topsvd::bindings {

/// A topsvd._native.Request, with the arrays that its spans view. The callbacks may be None.
class BoundRequest {
 public:
  BoundRequest(const py::handle& given, const py::handle& progress, const py::handle& log);

  Request request;

 private:
  DoubleSpan start_;
  DoubleSpan weights_;
  DoubleSpan centre_;
  DoubleSpan scale_;
};

}  // namespace topsvd::bindings
