// The little of ONNX's encoding that imk reads itself. The functions throw std::invalid_argument for other bytes.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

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
  Text content, whole;
};

std::vector<Field> fields_of(Text message);
// Of the fields with that number.
std::vector<Text> contents_of(Text message, std::uint64_t number);
// What stands before a field's content.
std::string head_of_field(std::uint64_t number, std::size_t size);

// The files in which a model's tensors lie.
struct WeightFiles {
  std::set<std::string> of_graph;
  std::set<std::string> of_branches;  // and of loops and functions
};
WeightFiles weight_files(Text model);

// The operator of an 8-bit product that gives its weights no zero point; or empty.
Text product_without_zero_point(Text model);

}  // namespace imk::onnx
