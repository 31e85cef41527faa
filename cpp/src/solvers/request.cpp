#include "solvers/request.hpp"

#include <cfloat>
#include <cmath>
#include <numeric>
#include <sstream>
#include <stdexcept>

#include "solvers/cost_model.hpp"
#include "solvers/search.hpp"

namespace topsvd {
namespace {

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::invalid_argument(message.str());
}

void check_size(const Traits& traits, const Options& options) {
  const Index most = least(traits.rows, traits.cols);
  if (most < 1) {
    refuse("X has shape (", traits.rows, ", ", traits.cols, "); it needs a row and a column");
  }
  if (options.energy == 0 && (options.k < 1 || options.k > most)) {
    refuse("k=", options.k, " is out of range; use 1 to min(n, p) = ", most);
  }
  if (options.energy != 0 && options.k != 0) refuse("give k or energy, not both");
  if (!(options.energy >= 0 && options.energy <= 1)) {
    refuse("energy=", options.energy, " is out of range; use a share in (0, 1]");
  }
}

void check_weights(const Traits& traits, std::span<const double> weights) {
  if (std::ssize(weights) != traits.rows) {
    refuse("sample_weight has ", weights.size(), " entries; it needs one for each of ", traits.rows,
           " rows");
  }
  for (Index i = 0; i < traits.rows; ++i) {
    if (!(weights[i] >= 0 && weights[i] <= DBL_MAX)) {
      refuse("sample_weight[", i, "] is ", weights[i], "; weights must be finite and not negative");
    }
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (total == 0) refuse("sample_weight is all zero; at least one weight must be above zero");
  if (total <= 1 || total > DBL_MAX) {
    refuse("sample_weight sums to ", total,
           ", but weights count repeats of rows, so their sum must be finite and above 1; rescale "
           "them, for example to sum to the number of rows");
  }
}

void check_start(const Traits& traits, std::span<const double> start) {
  if (std::ssize(start) % traits.cols != 0) {
    refuse("start must hold whole rows of ", traits.cols, " entries");
  }
  if (!std::ranges::all_of(start, [](double x) { return std::isfinite(x); })) {
    refuse("start has a NaN or an infinity; give finite rows, such as an earlier Vt");
  }
}

/// In short-side vectors.
Index workspace_rows(const Traits& traits, const Options& options, Method method, Index k) {
  const Index size = traits.inner();
  switch (method) {
    case Method::power:
      return 4 * k + 8;
    case Method::randomized:
      return 5 * least(size, randomized_width(k, options.oversamples));
    case Method::gram:
      return iterates_on_gram(size, k) ? size + 6 * k : 4 * size;
    case Method::full:
      return 8 * size;
    default:
      return krylov_capacity(k, block_width(traits, k), size) + 2 * k;
  }
}

}  // namespace

const char* name_of(Method method) {
  constexpr const char* names[] = {"auto", "power", "randomized", "krylov", "gram", "full"};
  return names[static_cast<int>(method)];
}

void check_request(const Traits& traits, const Options& options) {
  check_size(traits, options);
  if (options.tol && !(*options.tol >= 0 && *options.tol < 1)) {
    refuse("tol=", *options.tol, " is out of range; use a number in [0, 1)");
  }
  if (options.power_steps.value_or(0) < 0 || options.oversamples.value_or(0) < 0) {
    refuse("power steps and oversamples must not be negative");
  }
  if (!options.weights.empty()) check_weights(traits, options.weights);
  check_start(traits, options.start);
  if (traits.matrix_free && (options.scale || options.energy != 0)) {
    refuse(options.scale ? "scale" : "energy",
           " needs X's sums of squares, which a LinearOperator cannot supply cheaply; ",
           options.scale ? "scale inside the operator" : "give a number of components");
  }
}

void check_feasible(const Traits& traits, const Options& options, Method method, Index k) {
  const auto size = static_cast<double>(traits.inner());
  if (traits.matrix_free && (method == Method::gram || method == Method::full)) {
    refuse("method='", name_of(method), "' needs X's entries, which a LinearOperator does not ",
           "give; use 'auto', 'krylov', 'randomized' or 'power'");
  }
  const double dense_bytes = 8 * size * static_cast<double>(traits.outer());
  if (traits.sparse && options.method == Method::full && dense_bytes > 4e9) {
    refuse("method='full' would treat this sparse matrix as ", std::llround(dense_bytes / 1e9),
           " GB of dense numbers, and its limit is 4; use method='auto' or 'krylov'");
  }
  const Index minimum = minimum_passes(traits, options, method);
  if (options.max_passes.value_or(minimum) < minimum) {
    refuse("max_passes=", options.max_passes.value_or(0), " is too few; method='", name_of(method),
           "' needs at least ", minimum, " on this input");
  }
  const auto long_side = static_cast<double>(closing_passes(traits, options) * traits.outer());
  require_memory(8 * size * static_cast<double>(workspace_rows(traits, options, method, k)) +
                 (traits.single() ? 12 : 16) * long_side * static_cast<double>(k));
}

double epsilon_of_results(const Traits& traits) {
  return traits.single() ? FLT_EPSILON : DBL_EPSILON;
}

double tolerance_of(const Traits& traits, const Options& options) {
  return options.tol.value_or(traits.single() ? 1e-4 : 1e-6);
}

Index closing_passes(const Traits& traits, const Options& options) {
  return options.compute_u || traits.transposed ? 1 : 0;
}

bool survey_forms_gram(const Traits& traits) { return !traits.transposed && !traits.sparse; }

Index minimum_passes(const Traits& traits, const Options& options, Method method) {
  Index solving = traits.reads_per_product;
  if (method == Method::gram) solving = survey_forms_gram(traits) ? 0 : 1;
  if (method == Method::full) solving = 1;
  return 1 + solving + closing_passes(traits, options);
}

Index pass_cap(const Traits& traits, const Options& options) {
  const Index k = options.k > 0 ? options.k : least(traits.rows, traits.cols);
  const Index products = options.method == Method::power ? 10'000 + 4000 * k : 5000 + 50 * k;
  return options.max_passes.value_or(products * traits.reads_per_product);
}

}  // namespace topsvd
