#include "pipeline/options/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "io/text/text.hpp"
#include "pipeline/features/extractor.hpp"
#include "pipeline/options/presets.hpp"
#include "pipeline/options/values.hpp"

namespace imk {
namespace {

constexpr std::size_t kMostThreads = 1024;

using Text = const std::string&;
using Parser = std::function<void(Options&, Text)>;

auto count(std::size_t least, const char* zero_word = "") {
  return [=](Text text) { return parse_count(text, least, zero_word); };
}

auto real(double least, const char* zero_word = "") {
  return [=](Text text) { return parse_real(text, least, zero_word); };
}

auto real_up_to(int most) {
  return [=](Text text) {
    if (parse_real(text, 0) > most) throw std::invalid_argument("a number from 0 to " + std::to_string(most));
    return parse_real(text, 0);
  };
}

template <class T, class Parse>
Parser into(T Options::*member, Parse parse) {
  return [=](Options& options, Text text) { options.*member = parse(text); };
}

// Parses a per-feature option. `further` are the names that the option accepts besides the extractors' names.
template <class T, class Parse>
Parser into(PerFeature<T> Options::*member, Parse parse, const std::vector<const char*>& further = {}) {
  return [=](Options& options, Text text) {
    const auto parts = io::split(text, ':');
    options.*member = {parse(parts[0])};
    for (const auto& part : std::span(parts).subspan(1)) {
      const auto sides = io::split(part, '=');
      if (sides.size() != 2) throw std::invalid_argument("VALUE, or VALUE:FEATURE=VALUE as in 2:dense-sift=4");
      (options.*member).special[parse_features(sides[0], further)[0]] = parse(sides[1]);
    }
  };
}

template <class Enum, std::size_t kCount>
Enum choice(Text text, const std::array<const char*, kCount>& names) {
  return static_cast<Enum>(parse_choice(text, names));
}

std::string extractor_names() {
  std::vector<std::string> names;
  for (const ExtractorKind& kind : extractor_kinds()) names.push_back(kind.name);
  return io::join(names, ", ");
}

std::vector<OptionSpec> make_table() {
  using enum Stage;
  return {
      {"preset", "WORD", "fast", kJob,
       "fast, paper, accurate, network or sets; it starts afresh, and other options override it",
       [](Options& /*options*/, Text text) { parse_choice(text, kPresets); }},
      {"image-size", "WORD", "auto", kJob, "small or large, which fast and accurate suit their features to",
       [](Options& /*options*/, Text text) {
         parse_choice(text, std::array{"auto", "small", "large"});
       }},

      {"labels", "SHEET", "", kIndex, "labels and groups, by file, folder or patient; it repeats, and a later one wins",
       [](Options& o, Text text) { o.corpus.labels = repeated_values(text); }},
      {"with-unlabelled", "", "false", kIndex, "extract images without a label too, for pick, count and predict RUN",
       [](Options& o, Text text) { o.corpus.columns.with_unlabelled = parse_flag(text); }},
      {"path-column", "NAME", "", kIndex, "the sheet's column of paths, if not 'path'",
       [](Options& o, Text text) { o.corpus.columns.path = text; }},
      {"label-column", "NAME", "", kIndex, "its column of labels, or that field of samples' .json, if not 'label'",
       [](Options& o, Text text) { o.corpus.columns.label = text; }},
      {"multi-label", "", "false", kIndex, "labels are lists such as sea|sunset, or --label-column names 0/1 columns",
       [](Options& o, Text text) { o.corpus.columns.several_labels = parse_flag(text); }},
      {"group-column", "NAME", "", kIndex, "its column of groups, if not 'group'; a group stays in one fold",
       [](Options& o, Text text) { o.corpus.columns.group = text; }},
      {"split-column", "NAME", "", kIndex, "its column of train, val and test, where it has several; or none",
       [](Options& o, Text text) { o.corpus.columns.split = text; }},
      {"bag-column", "NAME", "", kIndex, "rows that share its value are one example, such as a patient's slides",
       [](Options& o, Text text) { o.corpus.columns.bag = text; }},
      {"report-by", "NAME", "", kIndex, "a column such as the site, for each value of which the figures are given",
       [](Options& o, Text text) { o.corpus.columns.stratum = text; }},
      {"image-root", "DIR", "", kIndex, "where a manifest's paths start, if not beside it",
       [](Options& o, Text text) { o.corpus.image_root = text; }},
      {"class-level", "N", "auto", kIndex, "which folder below the corpus names the class, from 1; or none",
       [](Options& o, Text text) {
         o.corpus.class_level = text == "none" ? io::kNoClassLevel : parse_count(text, 1, "auto");
       }},
      {"include", "GLOB", "", kIndex, "take only these files, even if they look like masks; it repeats",
       [](Options& o, Text text) { o.corpus.filter.include = repeated_values(text); }},
      {"exclude", "GLOB", "", kIndex, "leave these files or folders out; it repeats",
       [](Options& o, Text text) { o.corpus.filter.exclude = repeated_values(text); }},
      {"limit", "N", "all", kIndex, "use a stratified subset; a larger one holds every smaller one",
       into(&Options::limit, count(2, "all"))},
      {"min-class-size", "N", "1", kDataset, "drop classes with fewer images",
       into(&Options::min_class_size, count(0))},
      {"max-skipped", "SHARE", "0.05", kDataset, "stop if more of the images are unusable",
       into(&Options::max_skipped, parse_share)},
      {"folds", "K", "4", kDataset, "folds, where the corpus gives no folds or split", into(&Options::folds, count(2))},
      {"near-copies", "WORD", "together", kDataset,
       "together keeps resized, turned or reshot copies in one fold; or ignore",
       [](Options& o, Text text) {
         o.joins_near_copies = parse_choice(text, std::array{"together", "ignore"}) == 0;
       }},

      {"features", "LIST", "jets2", kExtract, extractor_names() + "; a list sums kernels",
       [](Options& o, Text text) { o.features = parse_features(text); }},
      {"max-points", "N", "300", kExtract, "descriptors an image, at most (per feature)",
       into(&Options::max_points, count(1))},
      {"max-side", "PIXELS", "640", kExtract, "larger images are shrunk to this",
       [](Options& o, Text text) {
         o.reading.max_side = static_cast<int>(std::min<std::size_t>(parse_count(text, 1), INT_MAX));
       }},
      {"max-pixels", "N", "120000000", kExtract, "larger images are skipped before they are decoded",
       [](Options& o, Text text) { o.reading.max_pixels = static_cast<double>(parse_count(text, 1)); }},
      {"bands", "LIST", "auto", kExtract, "one or three bands, from 1, that color and gray features see",
       [](Options& o, Text text) { o.reading.rgb_bands = parse_bands(text); }},
      {"range", "LOW,HIGH", "auto", kExtract, "black and white in deep images; auto finds them once for the corpus",
       [](Options& o, Text text) {
         o.reading.as_first_release = text == "per-image";
         if (text != "auto" && !o.reading.as_first_release) o.reading.range = parse_range(text);
       }},
      // Stored files of format 3 or earlier have the value 3: see before_format_4 in ImageReading and NetworkSettings.
      {"pixel-rules", "N", "4", kExtract, /*help=*/"",
       [](Options& o, Text text) {
         o.reading.before_format_4 = parse_choice(text, std::array{"3", "4"}) == 0;
       }},
      {"network", "FILE", "", kExtract, "an ONNX network with one image input; alone, it brings --preset network",
       [](Options& o, Text text) { o.network_file = text; }},
      {"network-outputs", "NAMES", "", kExtract, "its maps, tokens or vectors to use, if not its metadata's or all",
       [](Options& o, Text text) { o.network.outputs = parse_names(text); }},
      {"network-mean", "LIST", "auto", kExtract, "1 or 3 numbers, for pixels from 0 to 1; auto reads its metadata",
       [](Options& o, Text text) { o.network.mean = parse_channel_values(text, /*positive=*/false); }},
      {"network-std", "LIST", "auto", kExtract, "likewise, what pixels are then divided by",
       [](Options& o, Text text) { o.network.deviation = parse_channel_values(text, /*positive=*/true); }},
      {"cell-components", "N", "128", kExtract, "of a network's cells that are stored, 4 bits each; all stores bytes",
       [](Options& o, Text text) { o.network.cell_components = parse_count(text, 1, "all"); }},
      {"descriptor-bits", "BITS", "16", kExtract, "16 or 32 for each stored float of an image's descriptors",
       [](Options& o, Text text) {
         o.compact_descriptors = parse_choice(text, std::array{"16", "32"}) == 0;
       }},
      {"set-components", "N", "all", kExtract, "of a set's descriptors that are stored, a byte each; all copies them",
       into(&Options::set_components, count(1, "all"))},
      {"set-mean", "", "false", kExtract, "add a kernel on each set's mean", into(&Options::set_mean, parse_flag)},

      {"kernel", "WORD", "im", kCluster, "im (Intermediate Matching) or matching",
       [](Options& o, Text text) {
         o.kernel.kind = choice<KernelKind>(text, std::array{"im", "matching"});
       }},
      {"components", "N", "auto", kCluster, "principal components to keep; jets keep all (per feature)",
       into(&Options::components, count(1, "auto"))},
      {"position-weight", "X", "1", kCluster, "weight of a descriptor's place in the image (per feature)",
       into(&Options::position_weight, real_up_to(100), {kDiscriminative})},
      {"whitening", "X", "0", kCluster, "at 1, the kernel gives all components the same variance (per feature)",
       into(&Options::whitening, real_up_to(1))},
      {"centers", "N", "256", kCluster, "the paper's virtual local features (per feature)",
       into(&Options::centers, count(1), {kDiscriminative})},
      {"centers-from", "WORD", "pooled", kCluster, "pooled, one-vs-rest, uniform or discriminative",
       [](Options& o, Text text) {
         o.centers_from = choice<CentersFrom>(text, std::array{"pooled", "one-vs-rest", "uniform", "discriminative"});
       }},
      {"also-discriminative", "LIST", "none", kCluster, "features that get a second kernel, on discriminative centers",
       [](Options& o, Text text) {
         o.also_discriminative = text == "none" ? std::vector<std::string>() : parse_features(text, {kImported});
       }},
      {"fuzzifier", "X", "auto", kCluster, "of fuzzy c-means; 1 is k-means (per feature)",
       into(&Options::fuzzifier, real(1, "auto"))},
      {"cluster-sample", "N", "65536", kCluster, "training descriptors to cluster, or all",
       into(&Options::cluster_sample, count(1, "all"))},
      {"cluster-iterations", "N", "30", kCluster, "of fuzzy c-means, at most",
       into(&Options::cluster_iterations, count(0))},
      {"views", "WORD", "plain", kCluster, "plain; mirrored or turned also trains on each image's 1 or 7 other views",
       [](Options& o, Text text) {
         constexpr std::array<std::size_t, 3> kViews{1, 2, 8};
         o.views = kViews.at(parse_choice(text, std::array{"plain", "mirrored", "turned"}));
       }},
      {"seed", "N", "0", kCluster, "of folds, samples and first centers", into(&Options::seed, count(0))},

      {"neighbors", "K", "5", kSelect, "a center selects the mean of this many descriptors (per feature)",
       into(&Options::neighbors, count(1), {kDiscriminative})},
      {"center-components", "N", "all", kSelect, "axes of its own onto which each center projects (per feature)",
       into(&Options::center_components, count(1, "all"), {kDiscriminative})},
      {"local-kernel", "WORD", "gaussian", kSelect, "gaussian, linear or polynomial",
       [](Options& o, Text text) {
         o.kernel.local = choice<LocalKernel>(text, std::array{"gaussian", "linear", "polynomial"});
       }},
      {"degree", "N", "2", kSelect, "of the polynomial local kernel",
       [](Options& o, Text text) {
         if (parse_count(text, 1) > 10) throw std::invalid_argument("a whole number from 1 to 10");
         o.kernel.degree = static_cast<int>(parse_count(text, 1));
       }},
      {"raw-kernel", "", "false", kSelect, "the paper's plain sums instead of means",
       [](Options& o, Text text) { o.kernel.raw = parse_flag(text); }},

      {"sigma", "LIST", "0.35,0.7,1.4", kTune, "Gaussian widths to try, in typical distances of matched descriptors",
       [](Options& o, Text text) { o.sigmas = parse_reals(text, 0.001, false); }},
      {"cost", "LIST", "3,30", kTune, "SVM costs C to try; inf is a hard margin",
       [](Options& o, Text text) { o.costs = parse_reals(text, 1e-9, true); }},
      {"rare-cost", "C", "0", kTune, "below this C, an SVM's rarer side gets a higher cost, up to this; 0 is never",
       into(&Options::rare_cost, real(0))},
      {"balance", "", "false", kTune, "tune and decide for balanced accuracy, for corpora with rare classes",
       into(&Options::balance, parse_flag)},
      {"tune-by", "WORD", "accuracy", kTune, "accuracy or loss, which is less noisy; it chooses sigma and C",
       [](Options& o, Text text) {
         o.tunes_by_loss = parse_choice(text, std::array{"accuracy", "loss"}) == 1;
       }},
      {"fixed-weight", "SHARE", "0", kTune,
       "of the kernel weights that is not learned, but divided among discriminative kernels",
       into(&Options::fixed_weight, parse_share)},
      {"tune-sample", "N", "auto", kTune, "training images on which sigma and C are chosen, at most",
       into(&Options::tune_sample, count(4, "auto"))},

      {"solver", "WORD", "auto", kSolve, "auto goes by the number of training images; or one of these:",
       [](Options& o, Text text) { o.solver = text == "auto" ? "" : text; }},
      {"landmarks", "N", "auto", kSolve, "of the nystrom solver", into(&Options::landmarks, count(1, "auto"))},
      {"positive", "NAMES", "", kSolve,
       "the classes that must not be missed; the model gets a threshold that flags them",
       [](Options& o, Text text) { o.positive = text; }},
      {"sensitivity", "SHARE", "0.95", kSolve, "the share of those that the threshold is to find",
       into(&Options::sensitivity,
            [](Text text) {
              const double share = io::parse_number(text).value_or(0);
              if (!(share > 0 && share <= 1)) throw std::invalid_argument("a share above 0 and up to 1, such as 0.95");
              return share;
            })},

      {"threads", "N", "auto", kJob, "threads a rank; auto is its share of the cores it may use",
       into(&Options::threads,
            [](Text text) {
              if (parse_count(text, 1, "auto") > kMostThreads)
                throw std::invalid_argument(fmt::format("at most {}", kMostThreads));
              return parse_count(text, 1, "auto");
            })},
      {"device", "WORD", "cpu", kJob, "cpu, or gpu: each rank of a node runs the network on one of the node's GPUs",
       [](Options& o, Text text) {
         o.network.on_gpu = parse_choice(text, std::array{"cpu", "gpu"}) == 1;
       }},
      {"memory", "SIZE", "auto", kJob, "memory a node, as 16G; auto is the least of the node's, cgroup's and Slurm's",
       into(&Options::memory, parse_memory)},
      {"checkpoint-seconds", "S", "20", kJob, "how often unfinished work is stored",
       into(&Options::checkpoint_seconds, real(0))},
      {"model-precision", "BITS", "8", kJob, "8 or 32 for each support value of model.h5; 32 repeats the run exactly",
       [](Options& o, Text text) {
         parse_choice(text, std::array{"8", "32"});
         o.model_precision = parse_count(text, 1);
       }},
      {"keep-paths", "", "false", kJob, "store the support images' paths in model.h5",
       into(&Options::keep_paths, parse_flag)},
      {"no-model", "", "false", kJob, "do not train model.h5", into(&Options::no_model, parse_flag)},
      {"no-report", "", "false", kJob, "do not write report.html", into(&Options::no_report, parse_flag)},
  };
}

}  // namespace

const std::vector<OptionSpec>& option_table() {
  static const std::vector<OptionSpec> table = make_table();
  return table;
}

std::vector<std::string> repeated_values(const std::string& text) {
  std::vector<std::string> values = io::split(text, kBetweenRepeats[0]);
  std::erase(values, "");
  return values;
}

const OptionSpec* find_option(const std::string& name) {
  const auto& table = option_table();
  const auto found =
      std::find_if(table.begin(), table.end(), [&](const OptionSpec& spec) { return spec.name == name; });
  return found == table.end() ? nullptr : &*found;
}

}  // namespace imk
