// How many more times X may be read.
#pragma once

#include "support/view.hpp"

namespace topsvd {

struct PassBudget {
  Index cap = 0;
  Index used = 0;

  Index left() const { return cap - used; }
  bool can_afford(Index passes) const { return passes <= left(); }
  /// What remains with `passes` set aside.
  PassBudget after(Index passes) const { return {cap, used + passes}; }
};

}  // namespace topsvd
