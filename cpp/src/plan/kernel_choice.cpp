// Which kernels multiply a dense matrix.
#include "plan/cost_model.hpp"

namespace topsvd {

KernelChoice choose_kernels(const Machine& machine, const Storage& storage, Arithmetic arithmetic) {
  const Crossovers& crossovers = machine.cpu.crossovers;
  KernelChoice choice{.most_thin = storage.strided() ? crossovers.most_thin_vectors_across
                                                     : crossovers.most_thin_vectors};
  if (storage.sparse || !storage.along()) return choice;
  choice.multiplies_calls = crossovers.multiplies_calls && storage.element == Element::genotype &&
                            storage.transposed && arithmetic.precision == Precision::float32;
  // The fused kernel can shift each place in a line, but not each line.
  const bool in_registers = !is_converted(storage, arithmetic.precision) && !storage.irregular &&
                            (storage.lines_are_rows || !arithmetic.centres_first);
  if (!in_registers || !storage.has_room_to_fuse()) return choice;
  const Index fitting = storage.inner() < crossovers.fused_block_cols
                            ? 0
                            : crossovers.fused_block_bytes / storage.inner_bytes();
  choice.most_fused =
      std::max(crossovers.fused_group, least(fitting, crossovers.most_fused_vectors));
  return choice;
}

}  // namespace topsvd
