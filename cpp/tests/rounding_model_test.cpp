// Holds the rounding model against errors measured in extended precision.
#include "accuracy/rounding_model.hpp"

#include <gtest/gtest.h>

#include <random>

#include "linalg/blocks.hpp"
#include "linalg/symmetric.hpp"
#include "operator/gram_matrix.hpp"
#include "sources/dense/source.hpp"
#include "support/random.hpp"

namespace topsvd::rounding_model_test {
namespace {

constexpr Index rows = 20'000;
constexpr Index cols = 24;

/// Equal terms round alike, so few distinct values are the hard case.
enum class Data : std::uint8_t {
  noise,
  factor,
  two_values,
  repeated_rows,
  mixed_units,
  heavy_tails
};

std::vector<float> entries_of(Data data) {
  std::mt19937 engine(1);
  const auto uniform = [&] { return std::ldexp(static_cast<double>(engine()), -31) - 1; };
  std::vector<float> entries(rows * cols);
  for (Index i = 0; i < rows; ++i) {
    const double shared = uniform();
    for (Index c = 0; c < cols; ++c) {
      const double own = uniform();
      const double choices[] = {own,
                                shared + own / 100,
                                own + shared > 0 ? 0.7 : 0.1,
                                std::sin(real(i % 3 * cols + c)),
                                own * std::pow(0.6, real(c)),
                                shared / (std::abs(own) + 1e-4)};
      entries[i * cols + c] = static_cast<float>(choices[static_cast<int>(data)]);
    }
  }
  return entries;
}

class RoundingModel : public testing::TestWithParam<std::tuple<Data, Precision>> {
 protected:
  /// ||image - B^T B v||
  double error_of(const double* image, const double* vector) const {
    std::vector<long double> exact(cols);
    for (Index i = 0; i < rows; ++i) {
      long double product = 0;
      for (Index c = 0; c < cols; ++c) product += entry(i, c) * vector[c];
      for (Index c = 0; c < cols; ++c) exact[c] += product * entry(i, c);
    }
    long double squares = 0;
    for (Index c = 0; c < cols; ++c) squares += (image[c] - exact[c]) * (image[c] - exact[c]);
    return static_cast<double>(std::sqrt(squares));
  }
  long double entry(Index i, Index c) const {
    return static_cast<long double>(entries[i * cols + c]) * stats.factor[c];
  }

  Precision precision = std::get<Precision>(GetParam());
  std::vector<float> entries = entries_of(std::get<Data>(GetParam()));
  DenseSource source{{reinterpret_cast<const std::byte*>(entries.data()), rows, cols, 4 * cols, 4,
                      Element::float32}};
  Team team{2};
  PassLog log{source.storage(), 100, {}};
  ColumnStats stats = column_stats(source, team, log, {}, 1e-4, nullptr);
  Machine machine = this_machine(team.size());
  Context context{source, stats, team, log, machine};
  GramMatrix gram = form_gram(context, false, {precision}, {});
  Spectrum pairs = top_eigenpairs(team, gram.matrix, cols);
};

INSTANTIATE_TEST_SUITE_P(Each, RoundingModel,
                         testing::Combine(testing::Values(Data::noise, Data::factor,
                                                          Data::two_values, Data::repeated_rows,
                                                          Data::mixed_units, Data::heavy_tails),
                                          testing::Values(Precision::float32, Precision::float64)));

TEST_P(RoundingModel, CoversAProduct) {
  const Operator matrix(context, {precision, false}, false);
  const double first = std::sqrt(pairs.values[0]);
  const Matrix images(cols, cols);
  matrix.apply_normal(pairs.vectors, images);
  for (Index i = 0; i < cols; ++i) {
    // The model follows a product to where the larger values are deflated; this is before that.
    const double bound = matrix.rounding()(first, first, first);
    EXPECT_LE(error_of(images.row(i), pairs.vectors.row(i)), bound) << i;
  }
}

TEST_P(RoundingModel, CoversAGramMatrixAndItsEigensolver) {
  double nearest = 0;
  for (Index i = 0; i < cols; ++i) {
    Vector image(cols);
    double squares = 0;
    double sum = 0;
    for (Index c = 0; c < cols; ++c) {
      image[c] = pairs.values[i] * pairs.vectors(i, c);
      const double part = std::abs(pairs.vectors(i, c)) * gram.summed_lengths[c];
      squares += part * part;
      sum += part;
    }
    const double bound = gram.rounding(pairs.values[0], std::sqrt(squares), sum) +
                         eigensolver_error(pairs.values[0]);
    const double error = error_of(image.data(), pairs.vectors.row(i));
    EXPECT_LE(error, bound) << i;
    nearest = std::max(nearest, error / bound);
  }
  // A bound far above the truth would pay for passes that nothing needs.
  EXPECT_GT(nearest, 1e-3);
}

TEST_P(RoundingModel, CoversAQuantizedGramMatrix) {
  const GramMatrix rounded = form_gram(context, false, {precision, GramPanel::quantized}, {});
  const Spectrum own = top_eigenpairs(team, rounded.matrix, cols);
  const double top = std::sqrt(own.values[0]);
  double nearest = 0;
  for (Index i = 0; i < cols; ++i) {
    const double* vector = own.vectors.row(i);
    const double length = std::sqrt(std::max(own.values[i], 0.0));
    const double error = error_of(scaled(own.vectors, own.values[i]).row(i), vector);
    const double bound = rounded.quantization.along(vector, top, length);
    EXPECT_LE(error, bound + FLT_EPSILON * top * top) << i;
    EXPECT_LE(error, rounded.quantization.largest(top)) << i;
    nearest = std::max(nearest, error / bound);
  }
  EXPECT_GT(nearest, 0.01);
}

}  // namespace
}  // namespace topsvd::rounding_model_test
