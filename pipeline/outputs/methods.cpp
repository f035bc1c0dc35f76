#include "pipeline/outputs/methods.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/text/text.hpp"
#include "pipeline/model/feature_settings.hpp"

namespace imk {
namespace {

std::string data_sentences(const Dataset& dataset) {
  const Copies& copies = dataset.copies;
  std::string text =
      fmt::format("We classified {} examples into {} {} with imk {}. ", dataset.size(), dataset.classes.size(),
                  dataset.labels.exclusive() ? "classes" : "labels", IMK_VERSION);
  if (dataset.protocol == Protocol::kSplit) {
    text += fmt::format("The given split held out {} of them. ", dataset.held_out.size());
  } else if (dataset.protocol == Protocol::kGivenFolds) {
    text += fmt::format("Each of {} given folds was held out in turn. ", dataset.fold_count());
  } else {
    text += fmt::format("Each of {} stratified folds was held out in turn, and no fold split {}identical copies. ",
                        dataset.fold_count(), dataset.protocol == Protocol::kGrouped ? "a given group or " : "");
  }
  if (!copies.were_looked_for) return text;
  if (copies.images == 0) return text + "A search found no near-copies. ";
  const char* folds = dataset.protocol < Protocol::kGivenFolds ? "folds and inner folds" : "inner folds";
  return text + fmt::format("A search found {} copies and near-copies in {}, which the {} kept together{}. ",
                            copies.images, io::counted(copies.groups.size(), "group"), folds,
                            copies.class_sized.empty() && copies.group_merging.empty()
                                ? ""
                                : ", unless a group was most of its class or would have joined many given groups");
}

std::string centers_text(const Options& options, const FeatureType& type) {
  const FeatureSettings settings(options, type);
  if (type.whole_image) return "one vector an example";
  if (options.kernel.kind == KernelKind::kMatching) return "all descriptors";
  const char* kind = "centers by fuzzy c-means";
  if (options.centers_from == CentersFrom::kOneVsRest) kind = "centers for each class by fuzzy c-means";
  if (options.centers_from == CentersFrom::kUniform) kind = "uniformly drawn centers";
  const std::string axes =
      settings.center_components == 0 ? "" : fmt::format(" along {} axes", settings.center_components);
  if (settings.discriminative)
    return fmt::format("discriminative centers, each selecting {}{}", settings.neighbors, axes);
  return fmt::format("{} {}, each selecting {}{}", settings.centers, kind,
                     io::counted(settings.neighbors, "descriptor"), axes);
}

std::string kernel_sentences(Folds folds) {
  const Options& options = folds[0].options;
  std::vector<std::string> kernels;
  for (const FitResult& fit : folds) {
    for (const FeatureType& type : pick(fit.workspace.store.describer().types(), features_of(fit.tuning.terms(0)))) {
      const std::string text = fmt::format("{} ({})", type.name, centers_text(fit.options, type));
      if (std::ranges::count(kernels, text) == 0) kernels.push_back(text);
    }
  }
  std::string text;
  if (options.uses_network()) {
    text = fmt::format("The network {} stayed frozen. ", io::Path(options.network_file).filename().string());
  }
  const Describer& describer = folds[0].workspace.store.describer();
  if (const Indices reduced = describer.types_with_bases(); !reduced.empty()) {
    const bool of_sets = describer.imported_dimension() > 0,
               has_split = folds[0].workspace.dataset.protocol == Protocol::kSplit;
    text += fmt::format("{} stored as {} principal components, which were found without labels in a sample of {} {}. ",
                        of_sets ? "Descriptors were" : "Its cells were", describer.types()[reduced[0]].dimension,
                        has_split ? "the training" : "all", of_sets ? "sets" : "images");
  }
  const bool intermediate = options.kernel.kind == KernelKind::kIntermediate;
  const std::string local =
      options.kernel.local == LocalKernel::kGaussian ? "Gaussian" : options.settings.at("local-kernel");
  return text + fmt::format("Examples were compared by the {}, with a {} local kernel, on {}{}. ",
                            intermediate ? "Intermediate Matching kernel (Boughorbel, Tarel and Boujemaa, IJCNN 2005)"
                                         : "Matching kernel",
                            local, io::join(kernels, "; "), kernels.size() > 1 ? "; their weights were learned" : "");
}

std::string training_sentences(const FitResult& fit, bool sweep) {
  const Options& options = fit.options;
  std::string text;
  if (options.views > 1) {
    text = fmt::format(
        "Each training image also trained {}, within its own fold; held-out images were used as they were. ",
        options.views == 2 ? "as its mirror image" : "in its seven other quarter turns and mirrors");
  }
  text += "An SVM separated each class from the rest";
  text +=
      fit.solver.exact ? ". " : fmt::format(", on a Nyström approximation with {} landmarks. ", fit.solver.landmarks);
  std::vector<std::string> chosen;
  if (sweep) chosen.emplace_back("the setting among those swept");
  if (options.sigmas.size() > 1) chosen.push_back(fmt::format("σ among {}", fmt::join(options.sigmas, ", ")));
  if (options.costs.size() > 1) chosen.push_back(fmt::format("C among {}", fmt::join(options.costs, ", ")));
  if (!options.positive.empty())
    chosen.push_back(fmt::format("a threshold for a sensitivity of {:g}", options.sensitivity));
  if (chosen.empty()) return text;
  return text + fmt::format("Inner folds of the training examples alone chose {}{}. ", io::join(chosen, ", and "),
                            options.balance ? ", for balanced accuracy" : "");
}

}  // namespace

std::string methods_paragraph(Folds folds, bool sweep) {
  const std::vector<FeatureType>& types = folds[0].workspace.store.describer().types();
  const bool has_vectors = std::ranges::any_of(types, &FeatureType::whole_image);
  const char* vectors = folds[0].options.set_mean ? "each set's mean" : "the network's pooled vectors";
  return data_sentences(folds[0].workspace.dataset) + kernel_sentences(folds) + training_sentences(folds[0], sweep) +
         fmt::format(
             "The baseline was L2-regularized logistic regression on {}, in the same folds. Figures pool all held-out "
             "examples. The AUC is that of each class against the rest within the folds, averaged over the classes. "
             "The 95% intervals take groups and copies as the independent units, with DeLong's variance for the AUC.",
             has_vectors ? vectors : "the mean and deviation of each example's descriptors");
}

}  // namespace imk
