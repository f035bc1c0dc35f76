#include "pipeline/model/model.hpp"

#include "io/error.hpp"
#include "pipeline/options/config.hpp"
#include "pipeline/options/table.hpp"

namespace imk {

void describe(io::Like<SupportItems> auto& record, const auto& member) {
  member("values", record.values);
  member("offsets", record.offsets);
}

void describe(io::Like<ModelPart> auto& record, const auto& member) {
  member("vocabularies", record.vocabularies);
  member("terms", record.terms);
  member("machines", record.machines);
  member("support", record.support);
}

namespace {

// Without what only concerns the job or the corpus, so that the model names no path and no machine.
std::string method_options(const Options& options) {
  Config config = default_config(false);
  for (const OptionSpec& spec : option_table()) {
    if (spec.stage != Stage::kIndex && spec.stage != Stage::kJob) {
      config.settings[spec.name] = options.settings.at(spec.name);
    }
  }
  config.settings["preset"] = options.settings.at("preset");
  return to_toml(config);
}

Options options_in(const io::FileReader& file, const io::Path& path) {
  Config config = default_config(false);
  config.apply(parse_config(file.texts("options").at(0), path).settings, "");
  return parse_options(config.settings);
}

}  // namespace

SupportItems::SupportItems(const Items& items) {
  for (const Item& item : items) offsets.push_back(offsets.back() + item.size());
  values.reserve(offsets.back());
  for (const Item& item : items) values.insert(values.end(), item.begin(), item.end());
}

Items SupportItems::views() const {
  Items items;
  for (std::size_t i = 0; i + 1 < offsets.size(); ++i)
    items.emplace_back(&values[offsets[i]], offsets[i + 1] - offsets[i]);
  return items;
}

void write_model(const Model& model, const io::Path& path) {
  io::FileWriter file(path, "model");
  file.write("options", std::vector{method_options(model.options)});
  file.write("classes", model.classes);
  write_record(file, "imported_dimension", model.imported_dimension);
  write_record(file, "calibration", model.calibration);
  write_record(file, "parts", model.parts);
  file.commit();
}

Model read_model(const io::Path& path) try {
  const io::FileReader file(path, "model");
  Model model{.options = options_in(file, path), .classes = file.texts("classes")};
  read_record(file, "imported_dimension", model.imported_dimension);
  read_record(file, "calibration", model.calibration);
  read_record(file, "parts", model.parts);
  return model;
} catch (const io::DamagedFile& damage) {
  throw io::InputError("{}; copy the model again, or write it anew with 'imk train RUN'", damage.what());
}

}  // namespace imk
