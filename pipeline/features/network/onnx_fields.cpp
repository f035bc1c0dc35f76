#include "pipeline/features/network/onnx_fields.hpp"

#include <map>
#include <stdexcept>

namespace imk::onnx {
namespace {

// Protocol buffers write a number as a varint, 7 bits a byte. A field's tag holds its number and its wire type.
constexpr unsigned kDigitBits = 7, kMoreBit = 1U << kDigitBits, kKindBits = 3;
enum WireType { kVarint = 0, kEightBytes = 1, kLengthDelimited = 2, kFourBytes = 5 };

void require(bool valid) {
  if (!valid) throw std::invalid_argument("not an ONNX network");
}

std::uint64_t take_varint(Text& rest) {
  std::uint64_t number = 0;
  for (unsigned shift = 0;; shift += kDigitBits) {
    require(!rest.empty() && shift < 64);
    const auto byte = static_cast<unsigned char>(rest.front());
    rest.remove_prefix(1);
    number |= std::uint64_t{byte % kMoreBit} << shift;
    if (byte < kMoreBit) return number;
  }
}

void append_varint(std::string& to, std::uint64_t number) {
  for (; number >= kMoreBit; number >>= kDigitBits) to += static_cast<char>(kMoreBit + number % kMoreBit);
  to += static_cast<char>(number);
}

enum class Message { kModel, kFunction, kGraph, kNode, kAttribute, kSparseTensor, kTensor };

// For each kind of message, the fields that can lead to tensors, by their numbers in onnx.proto.
const std::map<std::uint64_t, Message>& fields_toward_tensors(Message kind) {
  using enum Message;
  static const std::map<Message, std::map<std::uint64_t, Message>> fields{
      {kModel, {{kModelGraph, kGraph}, {kModelFunction, kFunction}}},
      {kFunction, {{7, kNode}, {11, kAttribute}}},
      {kGraph, {{kGraphNode, kNode}, {5, kTensor}, {15, kSparseTensor}}},
      {kNode, {{kNodeAttribute, kAttribute}}},
      {kAttribute,
       {{5, kTensor},
        {10, kTensor},
        {kAttributeGraph, kGraph},
        {kAttributeGraphs, kGraph},
        {22, kSparseTensor},
        {23, kSparseTensor}}},
      {kSparseTensor, {{1, kTensor}, {2, kTensor}}},
      {kTensor, {}}};
  return fields.at(kind);
}

void add_location(Text tensor, std::set<std::string>& names) {
  constexpr std::uint64_t kTensorExternalData = 13, kEntryKey = 1, kEntryValue = 2;
  for (const Text entry : contents_of(tensor, kTensorExternalData)) {
    if (contents_of(entry, kEntryKey) != std::vector<Text>{"location"}) continue;
    for (const Text name : contents_of(entry, kEntryValue)) names.emplace(name);
  }
}

}  // namespace

std::vector<Field> fields_of(Text message) {
  Text rest = message;
  std::vector<Field> fields;
  while (!rest.empty()) {
    const Text start = rest;
    const std::uint64_t tag = take_varint(rest), kind = tag % (1U << kKindBits);
    if (kind == kVarint) take_varint(rest);
    std::size_t size = 0;
    if (kind == kLengthDelimited) size = take_varint(rest);
    if (kind == kEightBytes) size = 8;
    if (kind == kFourBytes) size = 4;
    require(size <= rest.size());
    fields.push_back({tag >> kKindBits, rest.substr(0, size), start.substr(0, start.size() - rest.size() + size)});
    rest.remove_prefix(size);
  }
  return fields;
}

std::vector<Text> contents_of(Text message, std::uint64_t number) {
  std::vector<Text> contents;
  for (const Field& field : fields_of(message)) {
    if (field.number == number) contents.push_back(field.content);
  }
  return contents;
}

std::string head_of_field(std::uint64_t number, std::size_t size) {
  std::string head;
  append_varint(head, number << kKindBits | kLengthDelimited);
  append_varint(head, size);
  return head;
}

WeightFiles weight_files(Text model) {
  struct Part {
    Text content;
    Message kind = Message::kModel;
    bool in_branch = false;
  };
  WeightFiles files;
  for (std::vector<Part> open{{model}}; !open.empty();) {
    const Part part = open.back();
    open.pop_back();
    if (part.kind == Message::kTensor) add_location(part.content, part.in_branch ? files.of_branches : files.of_graph);
    for (const Field& field : fields_of(part.content)) {
      const auto child = fields_toward_tensors(part.kind).find(field.number);
      if (child == fields_toward_tensors(part.kind).end()) continue;
      const bool branches =
          child->second == Message::kFunction || (child->second == Message::kGraph && part.kind != Message::kModel);
      open.push_back({field.content, child->second, part.in_branch || branches});
    }
  }
  return files;
}

Text product_without_zero_point(Text model) {
  static const std::map<Text, std::size_t> places_of_zero_points{
      {"MatMulInteger", 3}, {"DynamicQuantizeMatMul", 3}, {"MatMulIntegerToFloat", 5}, {"QGemm", 5}, {"QAttention", 7}};
  for (const Text graph : contents_of(model, kModelGraph)) {
    for (const Text node : contents_of(graph, kGraphNode)) {
      const std::vector<Text> inputs = contents_of(node, kNodeInput);
      for (const Text name : contents_of(node, kNodeOperator)) {
        const auto place = places_of_zero_points.find(name);
        if (place == places_of_zero_points.end()) continue;
        if (inputs.size() <= place->second || inputs[place->second].empty()) return name;
      }
    }
  }
  return {};
}

bool has_eight_bit_products(Text model) {
  for (const Text graph : contents_of(model, kModelGraph)) {
    for (const Text node : contents_of(graph, kGraphNode)) {
      for (const Text name : contents_of(node, kNodeOperator)) {
        if (name.starts_with('Q') && name != "QuickGelu") return true;
        if (name.find("Integer") != Text::npos || name.starts_with("DynamicQuantize")) return true;
      }
    }
  }
  return false;
}

bool unfuse_attention(std::vector<std::byte>& model) {
  constexpr std::uint64_t kFunctionName = 1;
  const Text whole = text_of(model);
  const auto rename = [&](Text parent, std::uint64_t kind_of_part, std::uint64_t field_of_name) {
    bool found = false;
    for (const Text part : contents_of(parent, kind_of_part)) {
      const std::vector<Text> name = contents_of(part, field_of_name);
      if (name != std::vector<Text>{"MultiHeadAttention"}) continue;
      model[static_cast<std::size_t>(name[0].data() - whole.data())] = std::byte{'_'};
      found = true;
    }
    return found;
  };
  return rename(whole, kModelFunction, kFunctionName) &&
         rename(contents_of(whole, kModelGraph).at(0), kGraphNode, kNodeOperator);
}

}  // namespace imk::onnx
