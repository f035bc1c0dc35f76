#pragma once

#include "pipeline/model/input_kinds.hpp"
#include "pipeline/model/support.hpp"
#include "pipeline/model/svm_set.hpp"
#include "pipeline/svm/calibration/familiarity.hpp"
#include "pipeline/svm/calibration/operating_point.hpp"

namespace imk {

// The classes that share a center set. Their support is stored once for all of them.
struct ModelPart {
  CenterSet vocabularies;
  KernelTerms terms;
  SvmSet svms;
  std::vector<Support> support;  // for each feature type
  std::vector<Support> linear;   // SvmSet::linear for each feature type; or none
  // The support images' hashes (from format 4 on) and paths (in format 3, or with --keep-paths).
  std::vector<std::uint64_t> contents;
  std::vector<std::string> paths;

  [[nodiscard]] std::vector<SupportRange> ranges() const {
    return support_ranges(svms.support.size(), svms.reach, terms);
  }
};

// What an update needs to know of a model's training. Empty before format 3.
struct Lineage {
  double cost = 0;
  // For each training image, a digest of its bytes and labels. Empty if the solver was approximate.
  std::vector<std::uint64_t> marks;
  bool updated = false;                      // the model has another model's centers and tuning
  std::vector<std::uint64_t> search_images;  // the hashes of the images whose labels chose the centers
};

// All that prediction needs.
struct Model {
  Options options;
  InputShape shape;
  NetworkFiles network;
  // The names of the feature types, in the order of each part's vocabularies. Empty means all types of the options.
  std::vector<std::string> types;
  std::vector<std::string> classes;
  Calibration calibration;
  Familiarity familiarity;
  OperatingPoint operating_point;
  Lineage lineage;
  Shared<std::uint64_t> training_images;  // their hashes, ascending; none before format 4
  InputKinds input_kinds;                 // none before format 5
  std::vector<ModelPart> parts;
};

void describe(io::Like<Calibration> auto& record, const auto& member) {
  member("slopes", record.slopes);
  member("offsets", record.offsets);
  member("thresholds", record.thresholds, io::Since{3});
  member("never_empty", record.never_empty, io::Since{3});
}

void describe(io::Like<Familiarity> auto& record, const auto& member) { member("scores", record.scores); }

void describe(io::Like<OperatingPoint> auto& record, const auto& member) {
  member("classes", record.classes);
  member("scores", record.scores);
  member("threshold", record.threshold);
}

// The hash of a training image and its labels, as in Lineage::marks.
std::uint64_t labelled_image_hash(std::uint64_t content, const std::string& labels);

void write_model(const Model& model, const io::Path& path);
// Throws InputError for a damaged model, or one from a later release.
Model read_model(const io::Path& path, const SupportMemory& memory = private_memory);

// Whether the model says that 'imk train --from' made it. False for a model that cannot be read.
bool is_update(const io::Path& model);

}  // namespace imk
