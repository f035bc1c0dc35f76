#include "pipeline/model/network_files.hpp"

#include <algorithm>
#include <set>

#include "io/error.hpp"
#include "io/input_memory.hpp"
#include "io/text.hpp"

namespace imk {
namespace {

constexpr std::uint64_t kLargestOnnxFile = (std::uint64_t{2} << 30U) - 1;  // the limit of protocol buffers
constexpr double kCopiesOnARank = 3;  // as read, as parsed, and as the engine packs the weights

// `held` adds up the bytes of the network's files.
io::Bytes bytes_of(const io::Path& path, const std::string& fix, double& held) {
  const io::FileState state = io::file_state(path);
  held += static_cast<double>(state.size);
  io::require_memory(kCopiesOnARank * held * io::ranks_on_node(),
                     path.string() + ": holding this network on each rank");
  io::Bytes bytes;
  try {
    if (!state.problem.empty()) throw io::BadImage("{}", state.problem);
    io::InputFile(path).read(0, state.size, bytes);
  } catch (const io::BadImage& unreadable) {
    throw io::InputError("{}: {}; {}", path.string(), unreadable.what(), fix);
  }
  return bytes;
}

// A tensor that lies in another file has an entry whose key is "location" and whose value is that file's name. In
// protocol buffers these are the fields 1 and 2, each a tag, a length of 7 bits a byte, and the text.
std::set<std::string> weight_files(const io::Bytes& onnx) {
  constexpr std::string_view kKeyAndNextTag = "\x0a\x08location\x12";
  constexpr std::size_t kMoreBit = 0x80;
  std::string_view rest(reinterpret_cast<const char*>(onnx.data()), onnx.size());
  const auto take_byte = [&]() -> std::size_t {
    const auto byte = static_cast<unsigned char>(rest.front());
    rest.remove_prefix(1);
    return byte;
  };
  std::set<std::string> names;
  for (std::size_t at = rest.find(kKeyAndNextTag); at != std::string_view::npos; at = rest.find(kKeyAndNextTag)) {
    rest.remove_prefix(at + kKeyAndNextTag.size());
    if (rest.size() < 2) break;
    std::size_t length = take_byte();
    if (length >= kMoreBit) length = length - kMoreBit + kMoreBit * take_byte();
    names.emplace(rest.substr(0, length));
  }
  return names;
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
        "or "
        "export it with external data",
        path.string(), io::byte_size(static_cast<double>(size)));
  }
  double held = 0;
  NetworkFiles files{.names = {"network.onnx"}};
  files.contents.push_back(bytes_of(path, "give --network the path of an ONNX file", held));
  for (const std::string& name : weight_files(files.contents[0])) {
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
