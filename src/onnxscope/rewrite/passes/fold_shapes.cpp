#include <algorithm>
#include <unordered_map>
#include <utility>

#include "onnxscope/base/limits.h"
#include "onnxscope/rewrite/passes/passes.h"
#include "onnxscope/rewrite/passes/support.h"

// Inference knows the elements of the small tensors that are computed from shapes, as numbers or as formulas in the
// open sizes. Numbers become constants. Formulas are not needed where Reshape and Expand can say the same with a
// constant. The rest are computed once each, and from the first Shape node that has their sizes.
namespace onnxscope {
namespace {

constexpr int64_t kMostKnownElements = 256;
constexpr size_t kLargestCone = 64;

bool is_known(const Editor& editor, ValueId value) { return editor.is_stored(value) || editor.fact(value).constant; }

// What follows from constants alone is for fold_constants, which minds the file's size.
bool fold_known_outputs(Editor& editor, const Node& node) {
  bool any = false;
  for (const ValueId output : node.outputs) {
    if (!editor.is_read(output)) continue;
    const Tensor* contents = editor.fact(output).constant.get();
    if (contents == nullptr || contents->size() > kMostKnownElements || contents->type() == DataType::kString)
      return false;
    any = true;
  }
  if (!any ||
      std::ranges::all_of(node.inputs, [&](ValueId input) { return input == kAbsent || is_known(editor, input); }))
    return false;
  editor.fold(node, [&](ValueId output) { return *editor.fact(output).constant; });
  return true;
}

bool fix_reshape_target(Editor& editor, const Node& reshape) {
  if (!reshape.has_input(1) || is_known(editor, reshape.inputs[1])) return false;
  const std::optional<Dims>& source = editor.fact(reshape.inputs[0]).shape;
  std::optional<Dims> asked = editor.fact(reshape.inputs[1]).values();
  const bool zero_copies = !Attributes(reshape).flag("allowzero");
  for (size_t axis = 0; asked && source && zero_copies && axis < std::min(asked->size(), source->size()); ++axis) {
    if ((*asked)[axis] == 0) (*asked)[axis] = (*source)[axis];
  }
  std::optional<Shape> target = asked ? constant_target(source, *asked) : std::nullopt;
  if (const auto& result = editor.fact(reshape.outputs[0]).shape; !target && result)
    target = constant_target(source, *result);
  if (target) replace_with_reshape(editor, reshape, reshape.inputs[0], *target);
  return target.has_value();
}

// A 1 keeps the size that is there.
bool fix_expand_target(Editor& editor, const Node& expand) {
  const std::optional<Dims>& source = editor.fact(expand.inputs[0]).shape;
  std::optional<Dims> asked =
      is_known(editor, expand.inputs[1]) ? std::nullopt : editor.fact(expand.inputs[1]).values();
  if (!source || !asked) return false;
  for (size_t i = 1; i <= std::min(asked->size(), source->size()); ++i) {
    if (Dim& size = asked->end()[-i]; size == source->end()[-i]) size = 1;
  }
  const std::optional<Shape> target = to_constants(*asked);
  if (!target) return false;
  editor.replace(expand,
                 Editor::node_like(expand, "Expand", {expand.inputs[0], add_list(editor, expand, "shape", *target)}));
  return true;
}

// A tensor need not be computed just to be measured.
bool measure_earlier(Editor& editor, const Node& shape) {
  ValueId measured = shape.inputs[0];
  while (const Node* source = editor.private_producer(measured)) {
    if (source->outputs.size() > 1 || !have_same_shape(editor, source->inputs[0], measured)) break;
    measured = source->inputs[0];
  }
  if (measured == shape.inputs[0]) return false;
  editor.replace(shape, Editor::node_like(shape, "Shape", {measured}));
  return true;
}

// The elements of a scalar or a list of integers, where each is known and some is a formula.
const Dims* formulas_in(const Fact& fact) {
  if (!fact.symbolic || fact.symbolic->denominator != 1 || !is_integer(fact.type) || !fact.shape ||
      fact.shape->size() > 1)
    return nullptr;
  const Dims& sizes = fact.symbolic->numerators;
  return sizes.size() <= limits::kRank && std::ranges::none_of(sizes, &Dim::is_unknown) ? &sizes : nullptr;
}

// Computes each list of formulas once, and with few nodes.
class SizeTable {
 public:
  explicit SizeTable(Editor& editor) : editor_(editor) {}

  bool simplify(const Node& node) {
    const ValueId value = node.outputs[0];
    const Fact& fact = editor_.fact(value);
    const Dims* sizes = node.outputs.size() == 1 ? formulas_in(fact) : nullptr;
    if (sizes == nullptr) return false;
    ValueId& first = lists_.try_emplace(key_of(fact.type, fact.shape->size(), *sizes), kAbsent).first->second;
    if (is_at_hand(first, node)) return editor_.bypass(node, first);
    first = value;
    const bool rebuilt =
        !node.is("Shape") && fact.type == DataType::kInt64 && (narrow(node, *sizes) || rebuild(node, *sizes));
    for (size_t i = 0; node.is("Shape") && i < sizes->size(); ++i) {
      if ((*sizes)[i].is_constant()) continue;
      ValueId& source = sources_.try_emplace((*sizes)[i].text(), kAbsent).first->second;
      if (!is_at_hand(source, node)) source = value;
    }
    return rebuilt;
  }

 private:
  // Part of a list: a value that is there already, elements of one, or numbers.
  struct Piece {
    ValueId source = kAbsent;
    Shape numbers;  // indices into the source, if there is one

    bool needs_node() const { return source != kAbsent && !numbers.empty(); }
  };

  static std::string key_of(DataType type, size_t rank, std::span<const Dim> sizes) {
    return fmt::format("{} {} {}", static_cast<int>(type), rank, text_of(sizes));
  }

  bool is_at_hand(ValueId value, const Node& reader) const {
    return value != kAbsent && value != reader.outputs[0] && editor_.is_visible(value, reader.scope);
  }

  ValueId look_up(const std::unordered_map<std::string, ValueId>& table, const std::string& key,
                  const Node& reader) const {
    const auto found = table.find(key);
    return found != table.end() && is_at_hand(found->second, reader) ? found->second : kAbsent;
  }

  // From opset 15 on, Shape can give a part of the shape by itself.
  bool narrow(const Node& node, const Dims& sizes) {
    const Node* shape = editor_.private_producer(node.inputs[0]);
    if (shape == nullptr || !shape->is("Shape") || node.opset < 15 || editor_.rank(node.outputs[0]) != 1) return false;
    const std::optional<Dims>& all = editor_.fact(shape->inputs[0]).shape;
    if (!all) return false;
    const auto window = std::ranges::search(*all, sizes);
    if (window.empty()) return false;
    Node narrowed = Editor::node_like(*shape, "Shape", shape->inputs);
    editor_.set_attribute(narrowed, "start", AttributeType::kInt).i = window.begin() - all->begin();
    editor_.set_attribute(narrowed, "end", AttributeType::kInt).i = window.end() - all->begin();
    editor_.replace(node, std::move(narrowed));
    return true;
  }

  std::optional<Piece> gathered(const Node& node, std::span<const Dim> sizes) const {
    for (const Dim& lead : sizes) {
      Piece piece{lead.is_constant() ? kAbsent : look_up(sources_, lead.text(), node)};
      if (piece.source == kAbsent) continue;
      const Dims& offered = editor_.fact(piece.source).symbolic->numerators;
      for (const Dim& size : sizes) piece.numbers.push_back(std::ranges::find(offered, size) - offered.begin());
      if (std::ranges::count(piece.numbers, std::ssize(offered)) == 0) return piece;
    }
    return std::nullopt;
  }

  // For a run of formulas. False where one of them is nowhere to be had.
  bool add_pieces(const Node& node, std::span<const Dim> run, std::vector<Piece>& pieces) const {
    if (const ValueId whole = look_up(lists_, key_of(DataType::kInt64, 1, run), node); whole != kAbsent) {
      pieces.push_back({whole});
    } else if (std::optional<Piece> piece = gathered(node, run)) {
      pieces.push_back(std::move(*piece));
    } else {
      return run.size() > 1 && add_pieces(node, run.first(1), pieces) && add_pieces(node, run.subspan(1), pieces);
    }
    return true;
  }

  // Empty where there is no way.
  std::vector<Piece> plan(const Node& node, const Dims& sizes) const {
    if (std::optional<Piece> whole = gathered(node, sizes)) return {std::move(*whole)};
    std::vector<Piece> pieces;
    for (auto begin = sizes.begin(); begin != sizes.end() && editor_.rank(node.outputs[0]) == 1;) {
      const auto end =
          std::find_if(begin, sizes.end(), [&](const Dim& size) { return size.is_constant() != begin->is_constant(); });
      if (begin->is_constant()) pieces.push_back({kAbsent, *to_constants({begin, end})});
      if (!begin->is_constant() && !add_pieces(node, {begin, end}, pieces)) return {};
      begin = end;
    }
    return pieces;
  }

  // The nodes that would go with this one, itself included, if the pieces' sources stay.
  size_t cone_size(const Node& node, std::span<const Piece> pieces) const {
    std::vector<const Node*> cone{&node};
    std::vector<ValueId> read;
    for (size_t next = 0; next < cone.size() && cone.size() < kLargestCone; ++next) {
      for (const ValueId input :
           std::span(cone[next]->inputs).first(std::min(cone[next]->inputs.size(), kLargestCone))) {
        const Node* source = editor_.producer(input);
        if (source == nullptr || source->outputs.size() > 1 || std::ranges::count(pieces, input, &Piece::source) > 0)
          continue;
        read.push_back(input);
        if (std::ranges::count(read, input) == editor_.reads(input)) cone.push_back(source);
      }
    }
    return cone.size();
  }

  Node gather(const Node& beside, const Piece& piece, Shape shape) {
    const Tensor indices = Tensor::from_ints(piece.numbers, std::move(shape));
    Node node = Editor::node_like(
        beside, "Gather", {piece.source, editor_.add_constant(beside.scope, indices, beside.outputs[0], "axes")});
    node.attributes.clear();
    return node;
  }

  ValueId value_of(const Node& beside, const Piece& piece) {
    if (piece.source == kAbsent) return add_list(editor_, beside, "sizes", piece.numbers);
    return piece.needs_node()
               ? editor_.insert_before(beside, gather(beside, piece, {std::ssize(piece.numbers)}), "part")
               : piece.source;
  }

  bool rebuild(const Node& node, const Dims& sizes) {
    const std::vector<Piece> pieces = plan(node, sizes);
    const size_t nodes = std::ranges::count_if(pieces, &Piece::needs_node) + (pieces.size() > 1 ? 1 : 0);
    if (nodes == 0 || nodes >= cone_size(node, pieces)) return false;
    if (pieces.size() == 1) {
      editor_.replace(node, gather(node, pieces[0], *to_constants(*editor_.fact(node.outputs[0]).shape)));
      return true;
    }
    Node joined = Editor::node_like(node, "Concat", {});
    for (const Piece& piece : pieces) joined.inputs.push_back(value_of(node, piece));
    editor_.set_attribute(joined, "axis", AttributeType::kInt);
    editor_.replace(node, std::move(joined));
    return true;
  }

  Editor& editor_;
  std::unordered_map<std::string, ValueId> lists_;    // by their elements
  std::unordered_map<std::string, ValueId> sources_;  // of each size, the output of a Shape that has it
};

}  // namespace

int64_t fold_shapes(Editor& editor) {
  int64_t folded = 0;
  editor.for_each_node([&](const Node& node) { folded += fold_known_outputs(editor, node) ? 1 : 0; });
  // Targets go first, so that no effort is spent on lists that nothing will read.
  folded += editor.edit_each_plain_node([&](const Node& node) {
    if (node.is("Shape")) return measure_earlier(editor, node);
    return node.is("Reshape") ? fix_reshape_target(editor, node) : node.is("Expand") && fix_expand_target(editor, node);
  });
  SizeTable table(editor);
  return folded + editor.edit_each_plain_node([&](const Node& node) { return table.simplify(node); });
}

}  // namespace onnxscope
