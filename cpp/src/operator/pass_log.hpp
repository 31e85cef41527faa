// Counts the reads of X, and reports each one.
#pragma once

#include <cmath>
#include <stdexcept>
#include <string>

#include "plan/pass_budget.hpp"
#include "sources/storage.hpp"
#include "topsvd/topsvd.hpp"

namespace topsvd {

class PassLog {
 public:
  PassLog(const Storage& storage, Index cap, std::function<void(const Progress&)> report)
      : bytes_per_pass_(static_cast<Index>(storage.bytes)),
        budget_{cap},
        report_(std::move(report)) {}

  const PassBudget& budget() const { return budget_; }

  /// Plans keep within the budget, so only the statistics can run into this.
  void require(Index passes) const {
    if (!budget_.can_afford(passes)) {
      throw std::invalid_argument("max_passes=" + std::to_string(budget_.cap) +
                                  " is too few: the size or offset of X's values takes extra "
                                  "passes to measure; raise max_passes");
    }
  }

  /// Call before a sweep. Earlier passes are reported now, when their residual is known.
  void begin(Index passes = 1) {
    require(passes);
    flush();
    budget_.used += passes;
  }

  void note_residual(double residual) { residual_ = residual; }

  void flush() {
    while (report_ && reported_ < budget_.used) {
      ++reported_;
      report_({reported_, reported_ * bytes_per_pass_, residual_});
    }
  }

 private:
  Index bytes_per_pass_;
  PassBudget budget_;
  std::function<void(const Progress&)> report_;
  Index reported_ = 0;
  double residual_ = HUGE_VAL;
};

}  // namespace topsvd
