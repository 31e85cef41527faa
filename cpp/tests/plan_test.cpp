// The first plan and the later ones, for every row of the machine table.
#include "plan/plan.hpp"

#include <gtest/gtest.h>

#include "plan/cost_model.hpp"

namespace topsvd {
namespace {

using enum Step;
using Verdict = Outcome::Verdict;
constexpr Precision f32 = Precision::float32;
constexpr Precision f64 = Precision::float64;
constexpr PassBudget ample{5000};

Storage dense(Index rows, Index cols, Element element = Element::float64) {
  const double entries = real(rows) * real(cols);
  return {.rows = rows,
          .cols = cols,
          .element = element,
          .entries = entries,
          .bytes = entries * info(element).bits / 8,
          .slow_across = true};
}

Storage floats(Index rows, Index cols) { return dense(rows, cols, Element::float32); }

Storage sparse(Index rows, Index cols, double entries) {
  return {.rows = rows, .cols = cols, .entries = entries, .bytes = 12 * entries, .sparse = true};
}

Storage with(bool Storage::* flag, Storage storage) {
  storage.*flag = true;
  storage.slow_across = false;
  return storage;
}

Task task(const Storage& storage, Index k, SpectrumEstimate spectrum = {}) {
  const double tol = storage.float_results() ? 1e-4 : 1e-6;
  return {.storage = storage, .k = k, .tol = tol, .spectrum = spectrum};
}

SpectrumEstimate ratio(double value) { return {.eigenvalue_ratio = value, .knows_ratio = true}; }
SpectrumEstimate over_noise(double value) {
  return {.eigenvalue_ratio = 0.02, .noise_ratio = value, .local_ratio = 0.02};
}

template <class Field, class Value>
Task with(Field Task::* field, Value value, Task given) {
  given.*field = value;
  return given;
}

class Plans : public testing::TestWithParam<std::tuple<const Profile*, int>> {
 protected:
  const Profile& cpu = *std::get<0>(GetParam());
  const Machine machine{cpu, std::get<1>(GetParam())};

  Index width_for(const Task& given, const Machine& on) const {
    return make_plan(with(&Task::method, Method::krylov, given), on, ample).block_width;
  }
};

INSTANTIATE_TEST_SUITE_P(
    Machines, Plans, testing::Combine(testing::ValuesIn(profiles::all), testing::Values(1, 2, 64)),
    [](const auto& given) {
      return std::get<0>(given.param)->name + ("_" + std::to_string(std::get<1>(given.param)));
    });

TEST_P(Plans, IterateOnAGramMatrixForFewDigitsIfForMany) {
  for (const Index size : {64, 256, 1000, 4000}) {
    const Task given = with(&Task::method, Method::gram, task(dense(20'000, size), 10));
    const auto iterates = [&](double tol) {
      return make_plan(with(&Task::tol, tol, given), machine, ample).iterates_on_gram;
    };
    EXPECT_GE(iterates(1e-4), iterates(1e-14)) << size;
    EXPECT_TRUE(size < 4000 || iterates(1e-14));
  }
}

TEST_P(Plans, NameAPanelThatTheMachineAndTheStorageAllow) {
  const auto panel_for = [&](const Storage& storage) {
    return make_plan(with(&Task::method, Method::gram, task(storage, 10)), machine, ample)
        .gram.panel;
  };
  const Storage pixels = dense(30'000, 2000, Element::uint8);
  const bool integers = cpu.integers.has_pairs;
  EXPECT_EQ(panel_for(pixels), integers ? GramPanel::bytes : GramPanel::floats);
  EXPECT_EQ(panel_for(with(&Storage::irregular, pixels)),
            integers ? GramPanel::quantized : GramPanel::floats);
  EXPECT_EQ(panel_for(sparse(900'000, 1500, 1e8)), GramPanel::sparse);
  EXPECT_EQ(panel_for(sparse(900'000, 150, 1e8)), GramPanel::floats);
}

TEST_P(Plans, NameTheFusedKernelOnlyWhereItCanRunAndPriceTheOthersHigher) {
  const auto kernel_for = [&](const Storage& storage, Arithmetic arithmetic, Index vectors) {
    return choose_kernels(machine, storage, arithmetic).for_normal(vectors);
  };
  const auto time_for = [&](const Storage& storage) {
    return machine.time(product_cost(machine, storage, {f32, true}, 4));
  };
  const Storage plain = floats(50'000, 3000);
  Storage irregular = plain;
  irregular.irregular = true;
  EXPECT_EQ(kernel_for(plain, {f32, true}, 4), ProductKernel::fused_rows);
  EXPECT_EQ(kernel_for(plain, {f64, true}, 4), ProductKernel::thin);
  EXPECT_EQ(kernel_for(plain.oriented(true), {f32, false}, 4), ProductKernel::thin);
  EXPECT_EQ(kernel_for(irregular, {f32, false}, 4), ProductKernel::thin);
  EXPECT_EQ(kernel_for(plain, {f32, false}, 100), ProductKernel::packed);
  EXPECT_LT(time_for(plain), time_for(irregular));
}

TEST_P(Plans, First) {
  struct Case {
    const char* why;
    Task task;
    Step step;
    Precision precision;
    bool transposed = false;
    PassBudget budget = ample;
  };
  const Storage file = with(&Storage::streamed, dense(80'000, 1500));
  const Case cases[] = {
      {"large and square", task(dense(30'000, 6000), 20), lanczos, f64},
      {"in float", task(floats(30'000, 6000), 20), lanczos, f32},
      {"too steep for float", task(floats(30'000, 6000), 20, ratio(1e-8)), lanczos, f64},
      {"out of float's range", with(&Task::fits_float, false, task(floats(30'000, 6000), 20)),
       lanczos, f64},
      {"narrow", task(dense(1'000'000, 60), 5), gram, f64},
      {"narrow, in float", task(floats(1'000'000, 60), 5), gram, f32},
      {"narrow, in mixed units", task(floats(1'000'000, 60), 5, ratio(1e-9)), gram, f64},
      {"all of a table", task(floats(20'000, 400), 400, over_noise(1e-2)), gram, f32},
      {"whose noise float would lose", task(floats(20'000, 400), 400, over_noise(1e-5)), gram, f64},
      {"or whose tail", task(floats(200'000, 100), 30, {.tail_cancels = true}), gram, f64},
      {"unless that is quickly measured",
       with(&Task::method, Method::gram, task(floats(200'000, 900), 5, {.tail_cancels = true})),
       gram, f32},
      {"values that fade away", task(dense(200'000, 100), 100, {.fades = true}), qr, f64},
      {"bytes are summed exactly", task(dense(70'000, 500, Element::uint8), 50), gram, f32},
      {"short and wide", task(dense(100, 200'000), 30), gram, f64, true},
      {"k is large against the short side", task(dense(80'000, 700), 200), gram, f64},
      {"k is small against it", task(dense(80'000, 4000), 2), lanczos, f64},
      {"but few passes are allowed", task(dense(80'000, 1500), 2), gram, f64, false, {2}},
      {"or passes are dear", task(file, 2), gram, f64},
      {"no room for a Gram matrix", task(with(&Storage::streamed, dense(50'000, 40'000)), 9),
       lanczos, f64},
      {"all of a square", task(dense(900, 800), 800), gram, f64},
      {"tiny", task(dense(30, 10), 2), qr, f64},
      {"very sparse", task(sparse(200'000, 90'000, 4e6), 50), lanczos, f64},
      {"sparse but narrow", task(sparse(1'000'000, 40, 1e7), 20), gram, f64},
      {"sparse, with a few full columns",
       task(sparse(900'000, 1500, 1e8), 30, {.fuller_share = 0.1}), gram, f64},
      {"the same with even ones, and k small", task(sparse(900'000, 1500, 1e8), 3), lanczos, f64},
      {"no entries to be had", task(with(&Storage::matrix_free, dense(1000, 20)), 15), lanczos,
       f64},
      {"a guess for every triplet", with(&Task::guesses, 5, task(dense(30'000, 6000), 5)), lanczos,
       f64},
      {"a method is named", with(&Task::method, Method::power, task(dense(9000, 60), 5)), power,
       f64},
  };
  for (const Case& given : cases) {
    const Plan plan = make_plan(given.task, machine, given.budget);
    SCOPED_TRACE(std::string(given.why) + ": " + describe(given.task, machine, plan));
    EXPECT_EQ(plan.step, given.step);
    EXPECT_EQ(plan.step == gram ? plan.gram.precision : plan.arithmetic.precision, given.precision);
    EXPECT_EQ(plan.transposed, given.transposed);
    EXPECT_TRUE(given.budget.can_afford(plan.passes + plan.closing_passes));
  }
}

TEST_P(Plans, QuantizeWhereThatIsExactOrCheapToMend) {
  const auto quantizes = [&](const Task& given, PassBudget budget = ample) {
    return make_plan(with(&Task::method, Method::gram, given), machine, budget).gram.quantizes();
  };
  const SpectrumEstimate mild{
      .eigenvalue_ratio = 0.1, .knows_ratio = true, .column_ratio = 0.05, .last_share = 0.003};
  SpectrumEstimate steep = mild;
  steep.last_share = 1e-6;
  const Task tall = task(floats(200'000, 800), 40, mild);
  EXPECT_EQ(quantizes(tall), cpu.integers.has_pairs);
  EXPECT_EQ(quantizes(task(dense(200'000, 800), 40, mild)), cpu.integers.has_pairs);
  EXPECT_EQ(quantizes(task(dense(200'000, 800), 800, {.short_integers = true})),
            cpu.integers.has_pairs);
  EXPECT_FALSE(quantizes(task(dense(200'000, 800), 800)));
  EXPECT_FALSE(quantizes(task(floats(200'000, 800), 40, steep)));
  EXPECT_FALSE(quantizes(task(floats(200'000, 800), 40)));  // Nothing is known of its spectrum.
  EXPECT_FALSE(quantizes(with(&Task::fits_float, false, tall)));
  EXPECT_FALSE(quantizes(tall, {1}));
}

TEST_P(Plans, Escalation) {
  struct Case {
    const char* why;
    Task task;
    Outcome outcome;
    std::optional<Step> step;
    Precision precision = f64;
    PassBudget left = ample;
  };
  const auto by = [](Method method, Task given) { return with(&Task::method, method, given); };
  const Task krylov32 = by(Method::krylov, task(floats(9000, 6000), 20));
  const Task krylov64 = by(Method::krylov, task(dense(9000, 6000), 20));
  const Task randomized = by(Method::randomized, task(dense(9000, 6000), 20));
  const Task gram32 = task(floats(200'000, 300), 100);
  const Task gram64 = task(dense(200'000, 300), 100);
  const Outcome rounding{.verdict = Verdict::rounding};
  const Outcome some_small{.verdict = Verdict::rounding, .unresolved = {90, 105}, .known = 105};
  const Case cases[] = {
      {"an accurate outcome ends the solve", krylov64, {}, {}},
      {"float gives way to double", krylov32, rounding, polish},
      {"but not without passes", krylov32, rounding, {}, f64, {2}},
      {"double deflates", krylov64, {.verdict = Verdict::rounding, .lockable = 3}, polish},
      {"unless that cannot help", krylov64, rounding, {}},
      {"a plateau goes to Lanczos", randomized, {.verdict = Verdict::on_plateau}, lanczos},
      {"but capped power steps stay capped",
       with(&Task::power_steps, 2, randomized),
       {.verdict = Verdict::on_plateau},
       {}},
      {"a flat spectrum goes to the Gram matrix",
       task(dense(5000, 4000), 5),
       {.verdict = Verdict::out_of_products},
       gram},
      {"but not from a named method", krylov64, {.verdict = Verdict::out_of_products}, {}},
      {"too small a share asks for more", with(&Task::k, 0, krylov64), {.next_k = 40}, lanczos},
      {"a few small values are refined", gram32, some_small, refine, f32},
      {"in double too", gram64, some_small, refine},
      {"zeros are probed",
       gram64,
       {.verdict = Verdict::rounding, .rank = 40, .known = 105},
       probe_remainder},
      {"what cannot be refined in float is formed in double", gram32, rounding, gram},
      {"and in double, factored", gram64, rounding, qr},
      {"the last pass goes to the sure way", gram32, some_small, qr, f64, {1}},
  };
  for (const Case& given : cases) {
    const Plan first = make_plan(given.task, machine, ample);
    const auto next = escalate(with(&Task::statistics_done, true, given.task), machine, given.left,
                               first, given.outcome);
    SCOPED_TRACE(std::string(given.why) + ": " +
                 (next ? describe(given.task, machine, *next) : "nothing"));
    EXPECT_EQ(next ? std::optional(next->step) : std::nullopt, given.step);
    if (!next) continue;
    EXPECT_EQ(next->step == gram ? next->gram.precision : next->arithmetic.precision,
              given.precision);
    EXPECT_TRUE(given.left.can_afford(next->passes + next->closing_passes));
  }
}

TEST_P(Plans, ASymmetricSolveIsPolishedInDoubleOnce) {
  const Task given = task(floats(5000, 5000), 20);
  const Outcome rounding{.verdict = Verdict::rounding};
  const Plan first = symmetric_plan(given, machine, ample);
  EXPECT_EQ(std::pair(first.step, first.arithmetic.precision), std::pair(lanczos, f32));
  const Plan second = escalate_symmetric(given, machine, ample, first, rounding).value_or(first);
  EXPECT_EQ(std::pair(second.step, second.arithmetic.precision), std::pair(polish, f64));
  EXPECT_FALSE(escalate_symmetric(given, machine, ample, second, rounding));
  EXPECT_FALSE(escalate_symmetric(given, machine, {2}, first, rounding));
}

TEST_P(Plans, ASlowSymmetricSolveTurnsToTheDenseEigensolverIfThatFits) {
  for (const Index size : {2000, 90'000}) {
    const Task given = task(dense(size, size), 5);
    const Plan first = symmetric_plan(given, machine, ample);
    const auto next =
        escalate_symmetric(given, machine, ample, first, {.verdict = Verdict::out_of_products});
    EXPECT_EQ(first.step, lanczos);
    EXPECT_EQ(next.value_or(first).step == Step::dense_eigensolver, size == 2000);
  }
  EXPECT_EQ(symmetric_plan(task(dense(900, 900), 400), machine, ample).step,
            Step::dense_eigensolver);
}

TEST_P(Plans, GuessesGetABlockOfTheirOwnWherePassesAreFew) {
  const Task guessed = with(&Task::guesses, 5, task(dense(30'000, 6000), 5));
  const Task given = with(&Task::capped, true, with(&Task::method, Method::krylov, guessed));
  EXPECT_EQ(make_plan(given, machine, PassBudget{6}).step, polish);
  EXPECT_EQ(symmetric_plan(with(&Task::guesses, 5, task(dense(6000, 6000), 5)), machine, {6}).step,
            polish);
}

TEST_P(Plans, AWidthNeverFallsAsPassesGrowDearerOrKGrows) {
  for (const Storage& storage :
       {floats(400'000, 500), floats(400'000, 3000), dense(50'000, 40'000)}) {
    Index before = 0;
    for (const Index k : {2, 10, 30, 100}) {
      const Task given = task(storage, k);
      const Index width = width_for(given, machine);
      SCOPED_TRACE(testing::Message() << storage.cols << " columns, k=" << k);
      EXPECT_EQ(width % 4, 0);
      EXPECT_GE(width, std::exchange(before, width));
      EXPECT_GE(width_for(given, {cpu, 4 * machine.threads}), width);
      EXPECT_GE(width_for(with(&Task::capped, true, given), machine), width);
      EXPECT_GE(width_for(with(&Task::guesses, k, given), machine), width);
      EXPECT_GT(width_for(task(with(&Storage::streamed, storage), k), machine), k);
    }
  }
}

TEST_P(Plans, ASparseWidthNeverFallsAsColumnsFill) {
  for (const Index k : {5, 20, 40}) {
    const auto width_at = [&](double per_column) {
      return width_for(task(sparse(200'000, 100'000, 100'000 * per_column), k), machine);
    };
    EXPECT_LE(width_at(30), width_at(1000));
    EXPECT_LE(width_at(1000), 16);
  }
}

TEST_P(Plans, ReadAlongTheLinesUnlessThatSidesVectorsAreTooDear) {
  const auto is_transposed = [&](Index rows, Index cols) {
    const Task wide = with(&Task::method, Method::krylov, task(dense(rows, cols), 5));
    return make_plan(wide, machine, ample).transposed;
  };
  EXPECT_FALSE(is_transposed(6000, 7000));
  EXPECT_TRUE(is_transposed(200, 900'000));
}

}  // namespace
}  // namespace topsvd
