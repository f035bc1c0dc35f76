#include <algorithm>
#include <map>
#include <set>

#include "pipeline/features/network/onnx_fields.hpp"

namespace imk::onnx {
namespace {

// The values that a node reads. An If's branches and a Loop's body may read any outer value, so their inputs count too.
std::vector<Text> inputs_of(Text node) {
  std::vector<Text> names, nodes{node};
  for (std::size_t next = 0; next < nodes.size(); ++next) {
    std::ranges::copy(contents_of(nodes[next], kNodeInput), std::back_inserter(names));
    for (const Text attribute : contents_of(nodes[next], kNodeAttribute)) {
      for (const Field& graph : fields_of(attribute)) {
        if (graph.number != kAttributeGraph && graph.number != kAttributeGraphs) continue;
        std::ranges::copy(contents_of(graph.content, kGraphNode), std::back_inserter(nodes));
        for (const Text output : contents_of(graph.content, kGraphOutput)) {
          std::ranges::copy(contents_of(output, kValueName), std::back_inserter(names));
        }
      }
    }
  }
  return names;
}

// The graph's nodes and outputs that `outputs` do not need, by the addresses of their contents.
std::set<const char*> needless_parts(Text graph, const std::vector<std::string>& outputs) {
  std::set<const char*> needless;
  std::map<Text, Text> producers;
  for (const Text node : contents_of(graph, kGraphNode)) {
    needless.insert(node.data());
    for (const Text name : contents_of(node, kNodeOutput)) producers[name] = node;
  }
  producers.erase("");  // stands for an optional value that is left out
  std::vector<Text> needed(outputs.begin(), outputs.end());
  for (std::size_t next = 0; next < needed.size(); ++next) {
    const auto producer = producers.find(needed[next]);
    if (producer == producers.end() || needless.erase(producer->second.data()) == 0) continue;
    std::ranges::copy(inputs_of(producer->second), std::back_inserter(needed));
  }
  // An output that is computed anyway stays, so that the engine fuses the nodes around it as in the whole network.
  for (const Text output : contents_of(graph, kGraphOutput)) {
    const auto producer = producers.find(contents_of(output, kValueName).at(0));
    if (producer != producers.end() && needless.contains(producer->second.data())) needless.insert(output.data());
  }
  return needless;
}

}  // namespace

std::optional<NetworkFiles> pruned_to(const NetworkFiles& files, const std::vector<std::string>& outputs) {
  const Text whole = text_of(files.contents[0]);
  const std::vector<Text> graphs = contents_of(whole, kModelGraph);
  const std::set<const char*> needless =
      graphs.size() == 1 ? needless_parts(graphs[0], outputs) : std::set<const char*>();
  if (needless.empty()) return std::nullopt;

  std::vector<Field> kept = fields_of(graphs[0]);
  std::erase_if(kept, [&](const Field& field) { return needless.contains(field.content.data()); });
  std::size_t size = 0;
  for (const Field& field : kept) size += field.whole.size();
  std::string head;
  for (const Field& field : fields_of(whole)) {
    if (field.number != kModelGraph) head += field.whole;
  }
  head += head_of_field(kModelGraph, size);

  NetworkFiles pruned = files;
  std::vector<std::byte>& model = pruned.contents[0];
  model.clear();
  const auto append = [&](Text text) {
    const auto bytes = std::as_bytes(std::span(text));
    model.insert(model.end(), bytes.begin(), bytes.end());
  };
  append(head);
  for (const Field& field : kept) append(field.whole);
  return pruned;
}

}  // namespace imk::onnx
