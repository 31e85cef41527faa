#include "plan/validate.hpp"

#include <cfloat>
#include <cmath>
#include <iomanip>
#include <numeric>
#include <sstream>
#include <stdexcept>

#include "accuracy/rounding_model.hpp"
#include "eigen/problem.hpp"

namespace topsvd {
namespace {

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::invalid_argument(message.str());
}

void check_size(const Storage& storage, const Options& options) {
  const Index most = least(storage.rows, storage.cols);
  if (most < 1) {
    refuse("X has shape (", storage.rows, ", ", storage.cols, "); it needs a row and a column");
  }
  if (options.energy == 0 && (options.k < 1 || options.k > most)) {
    refuse("k=", options.k, " is out of range; use 1 to min(n, p) = ", most);
  }
  if (options.energy != 0 && options.k != 0) refuse("give k or energy, not both");
  if (!(options.energy >= 0 && options.energy <= 1)) {
    refuse("energy=", options.energy, " is out of range; use a share in (0, 1]");
  }
}

void check_weights(const Storage& storage, std::span<const double> weights) {
  if (std::ssize(weights) != storage.rows) {
    refuse("sample_weight has ", weights.size(), " entries; it needs one for each of ",
           storage.rows, " rows");
  }
  for (Index i = 0; i < storage.rows; ++i) {
    if (!(weights[i] >= 0 && weights[i] <= DBL_MAX)) {
      refuse("sample_weight[", i, "] is ", weights[i], "; weights must be finite and not negative");
    }
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (total == 0) refuse("sample_weight is all zero; at least one weight must be above zero");
  if (!gives_variances(total) || total > DBL_MAX) {
    refuse(
        "sample_weight sums to ", total,
        ", but weights count repeats of rows, so their sum must be finite and above 1.01; rescale "
        "them, for example to sum to the number of rows");
  }
}

void check_start(const Storage& storage, std::span<const double> start) {
  if (std::ssize(start) % storage.cols != 0) {
    refuse("start must hold whole rows of ", storage.cols, " entries");
  }
  if (!std::ranges::all_of(start, [](double x) { return std::isfinite(x); })) {
    refuse("start has a NaN or an infinity; give finite rows, such as an earlier Vt");
  }
}

void check_per_column(const Storage& storage, const char* name, std::span<const double> values) {
  if (!values.empty() && std::ssize(values) != storage.cols) {
    refuse(name, " has ", values.size(), " entries; it needs one for each of ", storage.cols,
           " columns");
  }
}

/// Only the statistics can tell whether a NaN belongs to a column with nothing observed.
void check_standardization(const Storage& storage, const Options& options) {
  check_per_column(storage, "center", options.center_values);
  check_per_column(storage, "scale", options.scale_values);
  for (Index c = 0; c < std::ssize(options.center_values); ++c) {
    if (std::isinf(options.center_values[c])) {
      refuse("center[", c, "] is ", options.center_values[c], "; its entries must be finite");
    }
  }
  for (Index c = 0; c < std::ssize(options.scale_values); ++c) {
    if (options.scale_values[c] <= 0) {
      refuse("scale[", c, "] is ", options.scale_values[c], "; its entries must be above zero");
    }
  }
  if (options.binomial_scale && !options.scale_values.empty()) {
    refuse("give scale_values or binomial_scale, not both");
  }
  if (options.missing_value && std::isinf(*options.missing_value)) {
    refuse("missing_values is an infinity, which never means missing; give a finite code");
  }
  if (options.missing_value == 0 && storage.sparse) {
    refuse(
        "missing_values=0 would make every absent entry of a sparse matrix missing; store "
        "NaN for the missing entries, or pass a dense array");
  }
}

void check_method(const Storage& storage, const Request& request) {
  if (storage.matrix_free) {
    if (request.scales_by_deviations() || request.binomial_scale || request.energy != 0) {
      refuse(request.energy == 0 ? "scale" : "energy",
             " needs X's entries, which a LinearOperator cannot supply cheaply; ",
             request.energy == 0 ? "give the divisors themselves" : "give a number of components");
    }
    if (request.missing != Missing::refuse || request.missing_value) {
      refuse(
          "missing values need X's entries, which a LinearOperator does not give; fill them "
          "inside the operator");
    }
    if (request.method == Method::gram || request.method == Method::full) {
      refuse("method='", name_of(request.method), "' needs X's entries, which a LinearOperator ",
             "does not give; use 'auto', 'krylov', 'randomized' or 'power'");
    }
  }
  const double dense_bytes = 8 * real(storage.rows) * real(storage.cols);
  if (storage.sparse && request.method == Method::full && dense_bytes > 4e9) {
    refuse("method='full' would treat this sparse matrix as ", std::llround(dense_bytes / 1e9),
           " GB of dense numbers, and its limit is 4; use method='auto' or 'krylov'");
  }
}

/// How many vectors of the inner side's length the step keeps.
Index workspace_rows(const Plan& plan, Index size) {
  switch (plan.step) {
    case Step::lanczos:
      return lanczos_capacity(plan.k, plan.block_width, size) + 2 * plan.k;
    case Step::polish:
      return least(size, 8 * plan.k) + 2 * plan.k;
    case Step::subspace_iteration:
      return 6 * least(size, plan.block_width);
    case Step::power:
      return 4 * plan.k + 8;
    case Step::dense_eigensolver:
      return 3 * size;
    case Step::qr:
      return 8 * size;
    default:
      return plan.iterates_on_gram ? size + 6 * plan.k : 4 * size + 2 * plan.k;
  }
}

}  // namespace

Task checked_task(const Storage& storage, const Request& request) {
  check_size(storage, request);
  if (request.tol && !(*request.tol >= 0 && *request.tol < 1)) {
    refuse("tol=", *request.tol, " is out of range; use a number in [0, 1)");
  }
  if (request.power_steps.value_or(0) < 0 || request.oversamples.value_or(0) < 0) {
    refuse("power steps and oversamples must not be negative");
  }
  if (!request.weights.empty()) check_weights(storage, request.weights);
  check_start(storage, request.start);
  check_standardization(storage, request);
  check_method(storage, request);
  return {.storage = storage,
          .k = request.k,
          .method = request.method,
          .tol = request.tol.value_or(default_tolerance(storage.float_results())),
          .compute_u = request.compute_u,
          .capped = request.max_passes.has_value(),
          .power_steps = request.method == Method::randomized ? request.power_steps : std::nullopt,
          .oversamples = request.oversamples,
          .guesses = std::ssize(request.start) / storage.cols,
          .weighted = !request.weights.empty(),
          .scaled = request.scales(),
          .given_centre = !request.center_values.empty(),
          .one_of_many = request.one_of_many,
          .has_missing = request.missing != Missing::refuse};
}

Task checked_symmetric_task(const Storage& storage, const Request& request, Which which) {
  if (storage.rows != storage.cols) {
    refuse("A has shape (", storage.rows, ", ", storage.cols,
           "); eigh needs a square, symmetric matrix, and svd takes any other");
  }
  const Index minimum = which == Which::magnitude ? 5 + storage.passes_per_product() : 4;
  if (request.max_passes.value_or(minimum) < minimum) {
    refuse("max_passes=", request.max_passes.value_or(0), " is too few; eigh needs at least ",
           minimum, " on this input");
  }
  return checked_task(storage, request);
}

void refuse_asymmetry(double share) {
  refuse("A is not symmetric: it differs from its transpose by about ", std::setprecision(1), share,
         " of its norm; pass (A + A.T) / 2 if that is only noise, or else use svd");
}

void require_in_range(const Storage& storage, double norm) {
  if (norm > (storage.float_results() ? FLT_MAX : DBL_MAX)) {
    refuse("X's largest singular value overflows ", storage.float_results() ? "float32" : "float64",
           "; rescale X");
  }
}

void check_memory(const Task& task, const Plan& plan) {
  const Storage storage = task.storage.oriented(plan.transposed);
  const double long_side = real(plan.closing_passes * storage.outer()) * real(plan.k);
  require_memory(8 * real(storage.inner()) * real(workspace_rows(plan, storage.inner())) +
                 (storage.float_results() ? 12 : 16) * long_side);
}

void check_passes(const Request& request, const Plan& plan) {
  const Index minimum = 1 + plan.passes + plan.closing_passes;
  if (request.max_passes.value_or(minimum) < minimum) {
    refuse("max_passes=", request.max_passes.value_or(0), " is too few; method='",
           name_of(plan.method()), "' needs at least ", minimum, " on this input");
  }
}

Index pass_cap(const Storage& storage, const Request& request) {
  const Index k = request.k > 0 ? request.k : storage.shorter();
  const Index products = request.method == Method::power ? 10'000 + 4000 * k : 5000 + 50 * k;
  return request.max_passes.value_or(products * storage.on_short_side().passes_per_product());
}

}  // namespace topsvd
