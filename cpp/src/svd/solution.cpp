#include "linalg/factorizations.hpp"
#include "svd/steps.hpp"

namespace topsvd {

void Solution::append(double value, double bound, double error) {
  values.push_back(value);
  bounds.push_back(bound);
  errors.push_back(error);
}

void Solution::keep_first(Index count) {
  for (Index i = count; remainder && i < size(); ++i) {
    remainder->sum += values[i] * values[i];
    remainder->error += errors[i];
  }
  for (Vector* field : {&values, &bounds, &errors}) field->resize(count);
  vectors.rows = count;
}

void Solution::sort() {
  if (std::ranges::is_sorted(values, std::greater{})) return;
  const std::vector<Index> order = descending_order(values);
  vectors = largest_first(values, vectors, size()).vectors;
  for (Vector* field : {&values, &bounds, &errors}) {
    const Vector before = *field;
    for (Index i = 0; i < size(); ++i) (*field)[i] = before[order[i]];
  }
}

}  // namespace topsvd
