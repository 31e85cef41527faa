// Counts the reads of X, holds them to their cap, and reports each one.
#pragma once

#include <cmath>
#include <stdexcept>
#include <string>

#include "operators/source.hpp"
#include "topsvd/topsvd.hpp"

namespace topsvd {

class PassLog {
 public:
  PassLog(const Traits& traits, Index cap, std::function<void(const Progress&)> report)
      : bytes_per_pass_(static_cast<Index>(traits.bytes)), cap_(cap), report_(std::move(report)) {}

  Index passes() const { return passes_; }
  Index left() const { return cap_ - passes_; }

  void require(Index reads) const {
    if (reads > left()) {
      throw std::invalid_argument("max_passes=" + std::to_string(cap_) +
                                  " is too few: the size or offset of X's values takes extra "
                                  "passes to measure; raise max_passes");
    }
  }

  /// Call before a sweep. Earlier passes are reported now, when their residual is known.
  void begin(Index reads = 1) {
    require(reads);
    flush();
    passes_ += reads;
  }

  void note_residual(double residual) { residual_ = residual; }

  void flush() {
    while (report_ && reported_ < passes_) {
      ++reported_;
      report_({reported_, reported_ * bytes_per_pass_, residual_});
    }
  }

 private:
  Index bytes_per_pass_;
  Index cap_;
  std::function<void(const Progress&)> report_;
  Index passes_ = 0;
  Index reported_ = 0;
  double residual_ = HUGE_VAL;
};

}  // namespace topsvd
