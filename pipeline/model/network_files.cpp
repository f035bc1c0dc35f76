#include "pipeline/model/network_files.hpp"

#include <algorithm>

#include "io/error.hpp"
#include "io/system/input_memory.hpp"
#include "io/text/text.hpp"
#include "pipeline/features/network/onnx_fields.hpp"

namespace imk {
namespace {

constexpr std::uint64_t kLargestOnnxFile = (std::uint64_t{2} << 30U) - 1;  // the limit of protocol buffers
constexpr double kCopiesOnARank = 3;  // as read, as parsed, and as the engine packs the weights

// `held` adds up the bytes of the network's files.
Bytes bytes_of(const io::Path& path, const std::string& fix, double& held) {
  const io::FileState state = io::file_state(path);
  held += static_cast<double>(state.size);
  io::require_memory(kCopiesOnARank * held * io::ranks_on_node(),
                     path.string() + ": holding this network on each rank");
  Bytes bytes;
  try {
    if (!state.problem.empty()) throw io::BadImage("{}", state.problem);
    io::InputFile(path).read(0, state.size, bytes);
  } catch (const io::BadImage& unreadable) {
    throw io::InputError("{}: {}; {}", path.string(), unreadable.what(), fix);
  }
  return bytes;
}

onnx::WeightFiles weight_files(const Bytes& model) try {
  return onnx::weight_files(onnx::text_of(model));
} catch (const std::invalid_argument&) {
  return {};  // the engine will say what is wrong
}

bool leaves_its_folder(const io::Path& name) {
  return name.is_absolute() || std::find(name.begin(), name.end(), "..") != name.end();
}

}  // namespace

NetworkFiles read_network(const Options& options) {
  if (!options.uses_network()) return {};
  if (options.network_file.empty()) {
    throw io::InputError("network features need --network FILE.onnx; 'get-network.sh -o FILE.onnx' gets one");
  }
  const io::Path path = options.network_file;
  if (const std::uint64_t size = io::file_state(path).size; size > kLargestOnnxFile) {
    throw io::InputError(
        "{} has {}, and an ONNX file holds at most 2 GB; give --network the small .onnx file that names its weights, "
        "or export it with external data",
        path.string(), io::byte_size(static_cast<double>(size)));
  }
  double held = 0;
  NetworkFiles files{.names = {"network.onnx"}};
  files.contents.push_back(bytes_of(path, "give --network the path of an ONNX file", held));
  const onnx::WeightFiles weights = weight_files(files.contents[0]);
  if (!weights.of_branches.empty()) {
    throw io::InputError(
        "{} keeps weights of a branch, a loop or a function in '{}', which the engine would read from the current "
        "folder; export it again with those weights inside the file",
        path.string(), *weights.of_branches.begin());
  }
  for (const std::string& name : weights.of_graph) {
    if (leaves_its_folder(name)) {
      throw io::InputError("{} keeps weights in '{}', outside its own folder; export it again", path.string(), name);
    }
    files.names.push_back(name);
    const std::string fix =
        fmt::format("it holds the weights of {}, so keep the two together", path.filename().string());
    files.contents.push_back(bytes_of(path.parent_path() / name, fix, held));
  }
  return files;
}

}  // namespace imk
