// Many matrices of one shape, which the threads share out.
#pragma once

#include "decompose.hpp"

namespace topsvd {

/// The refusal of one member of a stack.
struct MemberError : std::invalid_argument {
  MemberError(Index index, const char* what) : std::invalid_argument(what), member(index) {}

  Index member;
};

/// Several workers may call `member` and `keep` at once. Throws for the first member at fault.
void decompose_stack(Team& team, Index count, const std::function<RawMatrix(Index)>& member,
                     const Request& request,
                     const std::function<void(Index, const Decomposition&)>& keep);

}  // namespace topsvd
