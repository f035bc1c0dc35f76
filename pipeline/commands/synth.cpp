#include "pipeline/commands/synth.hpp"

#include <fstream>

#include "io/archive/tar_writer.hpp"
#include "io/error.hpp"
#include "io/image/encode.hpp"
#include "io/run_folder/output_guard.hpp"
#include "io/text/text.hpp"
#include "pipeline/runtime/tasks.hpp"
#include "pipeline/synthetic/scenes.hpp"

namespace imk {
namespace {

constexpr std::size_t kWantedParts = 4, kLargestPart = 5000;
constexpr int kJpegQuality = 90;

std::string padded(std::size_t number, std::size_t count) {
  return fmt::format("{:0{}}", number, std::to_string(count).size());
}

// Unlike a run's files, the images are not synced to disk: there may be a million, and they can be made again.
void write_image(const io::Path& path, const Bytes& bytes) {
  io::make_folder(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  file.write(reinterpret_cast<const char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
  if (!file.flush()) io::fail_to_write(path, errno);
}

}  // namespace

void synthesize(mpi::World& world, const Options& options, const SynthRequest& request) {
  Job job(world, options);
  if (request.test_per_class >= request.per_class) {
    throw io::InputError("--test-per-class must be less than --per-class");
  }
  if (world.is_root() && std::filesystem::exists(request.folder) && !std::filesystem::is_empty(request.folder)) {
    throw io::InputError("{} is not empty, so it is left alone; give -o a new or empty folder",
                         request.folder.string());
  }
  io::guard_outputs(job.world, request.folder, {request.folder});
  std::vector<SyntheticObject> objects;
  for (std::size_t label = 0; label < request.classes; ++label) {
    objects.emplace_back(label, cv::Size(request.width, request.height), options.seed);
  }
  const std::size_t total = request.classes * request.per_class;
  const std::size_t size = std::min(kLargestPart, divide_up(total, kWantedParts)), parts = divide_up(total, size);
  run_tasks(job, equal_tasks("drawing", parts), [&](std::size_t part) {
    std::optional<io::TarWriter> tar;
    if (request.tar) tar.emplace(request.folder / fmt::format("shard-{}.tar", padded(part, parts)));
    for (std::size_t i = part * size; i < std::min(total, (part + 1) * size); ++i) {
      const std::size_t label = i % request.classes, number = i / request.classes;
      const char* side = number + request.test_per_class < request.per_class ? "train/" : "test/";
      const std::string name = fmt::format("{}class-{}/{}.jpg", request.test_per_class > 0 ? side : "",
                                           padded(label, request.classes), padded(number, request.per_class));
      const Bytes jpeg = io::encode_jpeg(objects[label].picture(number), kJpegQuality);
      if (tar) {
        tar->add(name, jpeg);
      } else {
        write_image(request.folder / name, jpeg);
      }
    }
    if (tar) tar->commit();
  });
  if (world.is_root()) {
    io::say(stdout,
            fmt::format("Wrote {} images in {} classes to {}\n", total, request.classes, request.folder.string()));
  }
}

}  // namespace imk
