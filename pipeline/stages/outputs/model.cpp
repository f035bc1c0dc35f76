#include "pipeline/stages/outputs/model.hpp"

#include "pipeline/options/config.hpp"
#include "pipeline/options/table.hpp"

namespace imk {

void describe(Like<SupportItems> auto& record, const auto& member) {
  member("values", record.values);
  member("offsets", record.offsets);
}

void describe(Like<ModelPart> auto& record, const auto& member) {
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

SupportItems copy_of(const Items& items) {
  SupportItems support;
  for (const Item& item : items) support.offsets.push_back(support.offsets.back() + item.size());
  support.values.reserve(support.offsets.back());
  for (const Item& item : items) support.values.insert(support.values.end(), item.begin(), item.end());
  return support;
}

}  // namespace

void write_model(Fit& fit, const io::Path& path) {
  const Workspace& workspace = fit.workspace();
  const auto& machines = fit.machines();
  std::vector<ModelPart> parts;
  for (std::size_t set = 0; set < machines.size(); ++set) {
    const Encoded support = fit.source(set).gather(pick(fit.partition().train, machines[set].support));
    if (!workspace.job.world.is_root()) continue;
    ModelPart& part = parts.emplace_back(ModelPart{fit.centers()[set], fit.tuning().terms(set), machines[set]});
    for (const Items& items : support.features) part.support.push_back(copy_of(items));
  }
  if (!workspace.job.world.is_root()) return;
  io::FileWriter file(path, "model");
  file.write("options", std::vector{method_options(fit.options())});
  file.write("classes", workspace.dataset.classes);
  write_record(file, "imported_dimension", workspace.store.describer().imported_dimension());
  write_record(file, "calibration", fit.tuning().calibration);
  write_record(file, "parts", parts);
  file.commit();
}

Model read_model(const io::Path& path) try {
  const io::FileReader file(path, "model");
  Model model{.options = file.texts("options").at(0), .classes = file.texts("classes")};
  read_record(file, "imported_dimension", model.imported_dimension);
  read_record(file, "calibration", model.calibration);
  read_record(file, "parts", model.parts);
  return model;
} catch (const io::DamagedFile& damage) {
  throw io::InputError("{}; copy the model again, or write it anew with 'imk train RUN'", damage.what());
}

}  // namespace imk
