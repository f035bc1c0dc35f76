#include "pipeline/model/model.hpp"

#include "io/error.hpp"
#include "io/store/stored_texts.hpp"
#include "pipeline/model/stored_bases.hpp"
#include "pipeline/options/config.hpp"
#include "pipeline/options/table.hpp"

namespace imk {

void describe(io::Like<ModelPart> auto& record, const auto& member) {
  member("vocabularies", record.vocabularies);
  member("terms", record.terms);
  member("machines", record.svms);
  member("contents", record.contents, io::Since{4});
}

void describe(io::Like<InputKinds> auto& record, const auto& member) {
  member("least_size", record.least_size);
  member("largest_size", record.largest_size);
  member("stray_share", record.stray_share);
}

void describe(io::Like<Lineage> auto& record, const auto& member) {
  member("cost", record.cost);
  member("marks", record.marks);
  member("updated", record.updated, io::Since{4});
  member("choosers", record.search_images, io::Since{4});
}

namespace {

// The options as TOML, without those of the job or the corpus, so that a model names no path and no host.
std::string method_options(const Options& options) {
  Config config = default_config(false);
  for (const OptionSpec& spec : option_table()) {
    if (spec.stage != Stage::kIndex && spec.stage != Stage::kJob) {
      config.settings[spec.name] = options.settings.at(spec.name);
    }
  }
  for (const char* name : {"preset", "model-precision"}) config.settings[name] = options.settings.at(name);
  config.settings["network"].clear();
  return to_toml(config);
}

void write_encodings(io::FileWriter& file, const std::string& group, const std::vector<Support>& of_types) {
  write_record(file, group + "/count", of_types.size());
  for (std::size_t f = 0; f < of_types.size(); ++f) of_types[f].write(file, fmt::format("{}/{}", group, f));
}

void write_network(io::FileWriter& file, const NetworkFiles& network) {
  file.write("network/names", network.names);
  for (std::size_t i = 0; i < network.contents.size(); ++i)
    file.write(fmt::format("network/{}", i), network.contents[i]);
}

NetworkFiles network_in(const io::FileReader& file) {
  NetworkFiles network{.names = file.texts("network/names")};
  for (std::size_t i = 0; i < network.names.size(); ++i) {
    network.contents.push_back(file.read<std::byte>(fmt::format("network/{}", i)));
  }
  return network;
}

Options options_in(const io::FileReader& file, const io::Path& path) {
  Config config = default_config(false);
  config.apply(parse_config(file.texts("options").at(0), path).settings, "");
  return parse_options(config.settings);
}

}  // namespace

std::uint64_t labelled_image_hash(std::uint64_t content, const std::string& labels) {
  return io::Key().with(content, labels).value();
}

void write_model(const Model& model, const io::Path& path) {
  io::FileWriter file(path, "model");
  file.write("options", std::vector{method_options(model.options)});
  file.write("classes", model.classes);
  write_record(file, "imported_dimension", model.shape.imported_dimension);
  write_bases(file, "bases", model.shape.bases);
  write_record(file, "calibration", model.calibration);
  write_record(file, "familiarity", model.familiarity);
  write_record(file, "operating_point", model.operating_point);
  write_record(file, "lineage", model.lineage);
  file.write("training_images", model.training_images);
  file.write("input_kinds/kinds", model.input_kinds.kinds);
  write_record(file, "input_kinds", model.input_kinds);
  write_record(file, "band_count", model.shape.band_count);
  file.write("types", model.types);
  if (model.options.uses_network()) write_network(file, model.network);
  write_record(file, "parts", model.parts);
  for (std::size_t p = 0; p < model.parts.size(); ++p) {
    io::write_texts(file, fmt::format("parts/{}/paths", p), model.parts[p].paths);
    write_encodings(file, fmt::format("parts/{}/support", p), model.parts[p].support);
    write_encodings(file, fmt::format("parts/{}/linear", p), model.parts[p].linear);
  }
  file.commit();
}

Model read_model(const io::Path& path, const SupportMemory& memory) try {
  const io::FileReader file(path, "model");
  Model model;
  model.options = options_in(file, path);
  model.classes = file.texts("classes");
  read_record(file, "imported_dimension", model.shape.imported_dimension);
  read_record(file, "calibration", model.calibration);
  if (file.version() >= 2) {
    read_record(file, "band_count", model.shape.band_count);
    model.types = file.texts("types");
  }
  if (file.version() >= 3) {
    read_record(file, "familiarity", model.familiarity);
    read_record(file, "lineage", model.lineage);
  }
  if (file.version() >= 4) {
    model.shape.bases = read_bases(file, "bases", /*of_format_4=*/"set_basis");
    read_record(file, "operating_point", model.operating_point);
    const std::size_t count = file.shape("training_images").at(0);
    model.training_images = as_values<std::uint64_t>(memory(count * sizeof(std::uint64_t), [&](std::byte* to) {
      file.read_into("training_images", std::span(reinterpret_cast<std::uint64_t*>(to), count));
    }));
  }
  if (file.version() >= 5) {
    model.input_kinds.kinds = file.texts("input_kinds/kinds");
    read_record(file, "input_kinds", model.input_kinds);
  }
  if (model.options.uses_network()) model.network = network_in(file);
  read_record(file, "parts", model.parts);
  for (std::size_t p = 0; p < model.parts.size(); ++p) {
    ModelPart& part = model.parts[p];
    const std::string paths = fmt::format("parts/{}/paths", p);
    if (file.version() >= 3) part.paths = io::with_long_texts(file, paths, /*first_row=*/0, file.texts(paths));
    for (std::size_t f = 0; f < part.vocabularies.size(); ++f) {
      const auto encodings = [&](const char* name) {
        return Support(file, fmt::format("parts/{}/{}/{}", p, name, f), model.options.model_precision, memory);
      };
      part.support.push_back(encodings("support"));
      if (!part.svms.reach.empty()) part.linear.push_back(encodings("linear"));
    }
  }
  return model;
} catch (const io::DamagedFile& damage) {
  throw io::InputError("{}; copy the model again, or write it anew with 'imk train RUN'", damage.what());
}

bool is_update(const io::Path& model) try {
  const io::FileReader file(model, "model");
  if (file.version() < 3) return false;
  return file.version() == 3 ? file.read<std::size_t>("lineage/unchecked").at(0) > 0
                             : file.read<std::int8_t>("lineage/updated").at(0) != 0;
} catch (const io::DamagedFile&) {
  return false;
}

}  // namespace imk
