#include "input.hpp"

#include "gil.hpp"
#include "sources/complex.hpp"
#include "sources/products.hpp"

namespace topsvd::bindings {
namespace {

Element element_of_attribute(const py::handle& data) {
  const auto element = element_for(data.attr("dtype").cast<py::dtype>());
  if (!element) throw py::type_error("expected a source of real numbers");
  return *element;
}

/// From a topsvd._native.Residual.
Regression regression_of(const py::handle& data) {
  const auto [rows, cols] = data.attr("shape").cast<std::pair<Index, Index>>();
  const auto per_column = [&, size = cols](const char* name) {
    return to_vector(data.attr(name), size);
  };
  Regression regression{
      .entries = {.shift = per_column("shift"),
                  .fill = per_column("fill"),
                  .missing_code = data.attr("missing_code").cast<double>()},
      .left = Matrix::copy_of(as_block(data.attr("left").cast<Doubles>(), rows)),
      .right = Matrix::copy_of(as_block(data.attr("right").cast<Doubles>(), cols)),
      .gains = per_column("gains"),
      .lengths = per_column("lengths"),
      .subtracted_ratio = data.attr("subtracted_ratio").cast<double>()};
  regression.entries.allows_missing = !regression.entries.fill.empty();
  if (regression.left.rows != regression.right.rows) throw py::value_error("the ranks differ");
  return regression;
}

}  // namespace

Input::Input(const py::handle& data) : data_(data) {
  if (py::isinstance<py::list>(data)) {
    const auto parts = py::reinterpret_borrow<py::list>(data);
    stored_ = stored_matrix(parts[0]);
    imaginary_ = stored_matrix(parts[1]);
  } else if (py::isinstance<py::tuple>(data) && py::hasattr(data, "gains")) {
    stored_ = stored_matrix(data.attr("block"));
    regression_ = regression_of(data);
  } else if (py::isinstance<py::array>(data) || py::isinstance<py::tuple>(data)) {
    stored_ = stored_matrix(data);
  } else if (py::hasattr(data, "multiply")) {
    open_products();
  } else {
    open_blocks();
  }
}

const Source& Input::open(Team& team) {
  if (imaginary_) source_ = std::make_unique<ComplexSource>(team, stored_, *imaginary_);
  if (regression_)
    source_ = std::make_unique<ResidualSource>(team, stored_, *std::move(regression_));
  if (!source_) source_ = open_source(team, stored_);
  return *source_;
}

void Input::open_products() {
  const auto [rows, cols] = data_.attr("shape").cast<std::pair<Index, Index>>();
  source_ = std::make_unique<ProductSource>(
      rows, cols, element_of_attribute(data_), !data_.attr("takes_blocks").cast<bool>(),
      [this](bool transposed, ConstBlock vectors, Block products) {
        with_gil([&] {
          const auto result = data_.attr("multiply")(transposed, to_array(vectors)).cast<Doubles>();
          const ConstBlock block = as_block(result, products.cols);
          if (block.rows != products.rows) throw py::value_error("a product has the wrong shape");
          copy(block, products);
        });
      });
}

void Input::open_blocks() {
  const auto [rows, cols] = data_.attr("shape").cast<std::pair<Index, Index>>();
  const py::object first = data_.attr("first_block")();
  const py::object density = first.attr("density");
  const py::object lines = data_.attr("lines_are_rows");
  const bool sparse = !density.is_none();
  Storage storage{.rows = rows,
                  .cols = cols,
                  .element = element_of_attribute(data_),
                  .entries = real(rows) * real(cols) * (sparse ? density.cast<double>() : 1),
                  .sparse = sparse,
                  .streamed = true,
                  .lines_are_rows = lines.is_none() || lines.cast<bool>(),
                  .slow_across = !lines.is_none()};
  storage.bytes = storage.entries * (info(storage.element).bits / 8.0 + (sparse ? 4 : 0));
  head_ = first.attr("head");
  const RawMatrix head = head_.is_none() ? RawMatrix() : std::get<RawMatrix>(stored_matrix(head_));
  if (head.rows > 0 && head.cols != cols) throw py::value_error("a block has the wrong shape");
  const bool travels = py::hasattr(data_, "reduce");
  if (travels) storage.scattered_blocks = data_.attr("block_count").cast<Index>();
  source_ = std::make_unique<BlockSource>(storage, head, [this, travels](Team& team, Sweep sweep) {
    return travels ? send_to_blocks(std::move(sweep)) : read_in_turn(team, sweep);
  });
}

void Input::read_next(HeldBlock& into) {
  with_gil([&] {
    into = {};
    const auto item = py::reinterpret_steal<py::object>(PyIter_Next(blocks_.ptr()));
    if (PyErr_Occurred() != nullptr) throw py::error_already_set();
    if (!item) return;
    const auto [first, block] = item.cast<std::pair<Index, py::object>>();
    into = {block, stored_matrix(block), first};
  });
}

/// Each block is swept while the next is read.
Accumulator Input::read_in_turn(Team& team, const Sweep& sweep) {
  if (!sweepers_ || sweepers_->size() != team.size()) sweepers_.emplace(team.size());
  sweepers_->share_cores();
  with_gil([&] { blocks_ = py::iter(data_.attr("native_blocks")(sweep.storage.transposed)); });
  Accumulator total;
  MemoryPool pool;  // Without one, each block's sums would leave holes in the sweeper's heap.
  for (read_next(next_); next_.first >= 0;) {
    with_gil([&] { std::swap(current_, next_); });  // The reader frees the block that is spent.
    team.checkpoint();
    pipeline_.run(2, [&](int worker) {
      if (worker == 0) return read_next(next_);
      const MemoryPool::Use pooled(pool);
      sweep.merge(total, sweep.of_block(*sweepers_, current_.block, current_.first));
    });
  }
  with_gil([&] { current_ = {}; });
  return total;
}

Accumulator Input::send_to_blocks(Sweep sweep) const {
  Accumulator total;
  with_gil([&] {
    const bool transposed = sweep.storage.transposed;
    total = copy_of(data_.attr("reduce")(transposed, std::move(sweep)).cast<const Accumulator&>());
  });
  return total;
}

}  // namespace topsvd::bindings
