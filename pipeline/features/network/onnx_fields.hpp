// Reads and prunes ONNX files as raw protocol buffers. The functions throw std::invalid_argument for malformed bytes.
#pragma once

#include <optional>
#include <set>
#include <string_view>

#include "pipeline/features/network/engine.hpp"

namespace imk::onnx {

// Numbers of the fields in onnx.proto.
constexpr std::uint64_t kModelGraph = 7, kModelFunction = 25;
constexpr std::uint64_t kGraphNode = 1, kGraphOutput = 12;
constexpr std::uint64_t kNodeInput = 1, kNodeOutput = 2, kNodeOperator = 4, kNodeAttribute = 5;
constexpr std::uint64_t kAttributeGraph = 6, kAttributeGraphs = 11;
constexpr std::uint64_t kValueName = 1;

using Text = std::string_view;
inline Text text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

struct Field {
  std::uint64_t number = 0;
  Text content, whole;  // `whole` includes the field's tag and length
};

std::vector<Field> fields_of(Text message);
// The contents of the fields that have this number.
std::vector<Text> contents_of(Text message, std::uint64_t number);
// The tag and length that precede `size` bytes of content.
std::string head_of_field(std::uint64_t number, std::size_t size);

// The names of the external files that hold a model's tensors.
struct WeightFiles {
  std::set<std::string> of_graph;
  std::set<std::string> of_branches;  // of If branches, Loop bodies and functions
};
WeightFiles weight_files(Text model);

// The operator of an 8-bit product that gives its weights no zero point; or empty.
Text product_without_zero_point(Text model);
bool has_eight_bit_products(Text model);
// Files of get-network.sh define their fused attention in plain ONNX too. This renames the operator and its definition,
// so that an engine runs the definition. Returns false if the model has none.
bool unfuse_attention(std::vector<std::byte>& model);

// The network without the nodes that `outputs` do not need, since the engine runs every node that it is given. Empty if
// all nodes are needed. The engine must already have loaded the files, which shows that they are valid.
std::optional<NetworkFiles> pruned_to(const NetworkFiles& files, const std::vector<std::string>& outputs);

}  // namespace imk::onnx
