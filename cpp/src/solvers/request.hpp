// Checks a request, and turns its options into numbers.
#pragma once

#include "operators/source.hpp"
#include "topsvd/topsvd.hpp"

namespace topsvd {

const char* name_of(Method method);

/// Throws std::invalid_argument, with the value and what is allowed.
void check_request(const Traits& traits, const Options& options);

/// Throws unless `method` suits the source and can fit in memory.
void check_feasible(const Traits& traits, const Options& options, Method method, Index k);

double epsilon_of_results(const Traits& traits);
double tolerance_of(const Traits& traits, const Options& options);

/// 1 if the results need a product with the long side, else 0.
Index closing_passes(const Traits& traits, const Options& options);
/// Whether the first pass can form the Gram matrix as well.
bool survey_forms_gram(const Traits& traits);
Index minimum_passes(const Traits& traits, const Options& options, Method method);
Index pass_cap(const Traits& traits, const Options& options);

}  // namespace topsvd
