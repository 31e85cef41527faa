// Checks a request, and turns it into a task.
#pragma once

#include "plan/plan.hpp"

namespace topsvd {

/// Throws std::invalid_argument, with the value and what is allowed.
Task checked_task(const Storage& storage, const Request& request);

/// Throws unless the plan's workspace can fit in memory.
void check_memory(const Task& task, const Plan& plan);
/// Throws unless the statistics and the first plan fit in `max_passes`.
void check_passes(const Request& request, const Plan& plan);

Index pass_cap(const Storage& storage, const Request& request);

Task checked_symmetric_task(const Storage& storage, const Request& request, Which which);
[[noreturn]] void refuse_asymmetry(double share);
/// Throws unless a value this large fits the results' type.
void require_in_range(const Storage& storage, double norm);

}  // namespace topsvd
