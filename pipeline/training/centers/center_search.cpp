// The ranks make three passes over the search sample:
// 1. The reference images give a background sample of descriptors.
// 2. Some images of each class, the proposers, propose as candidates their descriptors farthest from the background.
// 3. The sampled images report their distances to the candidates.
// The rank that owns a class then chooses among its candidates, once without each inner fold and once with all folds.
#include "pipeline/training/centers/center_search.hpp"

#include <mutex>

#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/random.hpp"
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/cluster/discriminative.hpp"
#include "pipeline/cluster/probes.hpp"
#include "pipeline/model/feature_settings.hpp"
#include "pipeline/shards/descriptor_sample.hpp"
#include "pipeline/training/centers/center_axes.hpp"

namespace imk {
namespace {

constexpr std::size_t kMostCandidatesOfImage = 16;  // candidates that one image may propose
constexpr std::size_t kMostOverEvenSplit = 4;  // a class gets at most this multiple of an even split of the centers

// One image's result for one class in one pass: a matrix of descriptors or distances for each searched feature type.
struct Report {
  std::size_t searched = 0, sampled = 0;  // indices into SearchSample::classes and SearchSample::images
  std::vector<Matrix> of_types;

  static auto fields(auto& self) { return std::tie(self.searched, self.sampled, self.of_types); }
};
using Reports = std::vector<Report>;

Reports in_order(Reports reports) {
  std::ranges::sort(reports, {}, [](const Report& report) { return std::pair(report.searched, report.sampled); });
  return reports;
}

// The candidates of one feature type, ordered by class.
struct Candidates {
  Matrix descriptors;
  Indices origins;                // the image that proposed each candidate
  std::vector<Range> of_classes;  // the rows of each class's candidates
};

struct Choice {
  std::size_t type = 0, held_out_fold = 0, candidate = 0;
  bool is_first = false;  // whether this is the first choice of its class
  double gain = 0;
};

Matrix farthest_rows(const Matrix& set, const Matrix& background, std::size_t count) {
  const std::vector<Range> pieces = runs_of(set.rows, kRowsOfPiece);
  std::vector<float> distances(set.rows);
  with_idle_threads(pieces.size(), [&](std::size_t p) {
    const Matrix of_piece = Probes(rows_of(set, indices_in(pieces[p]))).distances_to(background);
    std::ranges::copy(of_piece.values, &distances[pieces[p].first]);
  });
  Indices rows = first_indices(set.rows);
  std::ranges::stable_sort(rows, std::greater<>(), [&](std::size_t row) { return distances[row]; });
  rows.resize(std::min(count, rows.size()));
  return rows_of(set, rows);
}

class Search {
 public:
  Search(const KernelSource& source, const Options& options, const Indices& features, const SearchSample& sample,
         const io::Key& key)
      : source_(source),
        job_(source.job()),
        sample_(sample),
        size_(source.workspace().class_count()),
        key_(key),
        seed_(options.seed) {
    const auto& types = source.workspace().store.describer().types();
    for (const std::size_t f : features) {
      const FeatureSettings settings(options, types[f]);
      if (!settings.discriminative) continue;
      features_.push_back(f);
      wanted_.push_back(settings.centers);
    }
  }

  DiscriminativeCenters run() {
    if (features_.empty()) return {};
    const Reports background_sample = in_order(job_.world.allgather(background()));
    candidates_ = candidates_in(in_order(job_.world.allgather(proposals(background_sample))));
    const auto owner = [&](const Report& report) { return job_.world.owner(report.searched, sample_.classes.size()); };
    std::vector<Choice> choices = job_.world.allgather(choose(in_order(job_.world.alltoall(distances(), owner))));
    std::ranges::sort(choices, {}, [](const Choice& c) { return std::tuple(!c.is_first, -c.gain, c.candidate); });

    const Workspace& workspace = source_.workspace();
    DiscriminativeCenters found{.search_images = workspace.contents(sorted_set(workspace.originals(sample_.images)))};
    found.centers.resize(source_.encoder().size());
    for (std::size_t t = 0; t < features_.size(); ++t) {
      for (std::size_t fold = 0; fold <= kInnerFolds; ++fold) {
        found.centers[features_[t]].push_back(centers_of(choices, t, fold));
      }
    }
    return found;
  }

 private:
  using ReportOn = std::function<Reports(std::size_t sampled, const StoredImage& image)>;

  [[nodiscard]] bool has_class(std::size_t sampled, std::size_t searched) const {
    return sample_.labels.has(sampled, sample_.classes[searched]);
  }

  // The image's normalized descriptors, which are valid until this thread's next call.
  [[nodiscard]] const Matrix& set_of(const StoredImage& image, std::size_t type) const {
    return source_.encoder().normalized(image, features_[type]);
  }

  // Collective. Calls `report_on` for the images at `positions` of the sample, and returns the reports that were made
  // on this rank. `title` appears in the progress line, and is also part of the checkpoints' keys.
  [[nodiscard]] Reports run_pass(const std::string& title, const Indices& positions, const ReportOn& report_on) const {
    std::mutex mutex;
    Reports local;
    const auto visit = [&](std::size_t position, const StoredImage& image) {
      const std::size_t sampled = positions[position];
      Reports reports =
          source_.journal().remember(key_.with(title, sampled), [&] { return report_on(sampled, image); });
      const std::lock_guard lock(mutex);
      std::ranges::move(reports, std::back_inserter(local));
    };
    visit_images(source_.workspace(), title, pick(sample_.images, positions), visit);
    return local;
  }

  [[nodiscard]] Reports background() const {
    const std::size_t each = divide_up(kInnerFolds * SearchSize::kBackground, sample_.reference_count());
    const Encoder& encoder = source_.encoder();
    const auto draw = [&](std::size_t sampled, const StoredImage& image) {
      Report report{.sampled = sampled};
      Random random(seed_, sampled);
      for (const std::size_t f : features_) {
        const std::size_t stored = encoder.stored_type_of(f);
        const Normalization& normalization = encoder.vocabularies()[f].normalization;
        Indices rows(each);
        for (std::size_t& row : rows) row = random.below(image.count(stored));
        rows = sorted_set(rows);
        Matrix raw(rows.size(), normalization.mean.size() + 2);  // a raw descriptor is followed by its x and y
        for (std::size_t r = 0; r < rows.size(); ++r) image.copy_row(stored, rows[r], raw.at(r));
        normalization.apply(raw, report.of_types.emplace_back());
      }
      return Reports{report};
    };
    return run_pass("sampling rivals", first_indices(sample_.reference_count()), draw);
  }

  // A proposer is compared only with the reference images of its inner fold, so that no other fold's labels affect its
  // candidates.
  [[nodiscard]] Reports proposals(const Reports& background) const {
    const std::size_t classes = sample_.classes.size();
    std::vector<Indices> proposers(classes);
    Indices all;
    for (std::size_t searched = 0; searched < classes; ++searched) {
      proposers[searched] = proposers_of(searched);
      all.insert(all.end(), proposers[searched].begin(), proposers[searched].end());
    }
    const auto propose = [&](std::size_t sampled, const StoredImage& image) {
      Reports reports;
      for (std::size_t searched = 0; searched < classes; ++searched) {
        if (std::ranges::binary_search(proposers[searched], sampled)) reports.push_back({searched, sampled});
      }
      for (std::size_t t = 0; t < features_.size(); ++t) {
        const Matrix& set = set_of(image, t);
        for (Report& report : reports) {
          const std::size_t quota = divide_up(size_.candidates / classes, proposers[report.searched].size());
          Matrix others;
          for (const Report& reference : background) {
            const bool same_fold = sample_.folds[reference.sampled] == sample_.folds[sampled];
            if (same_fold && !has_class(reference.sampled, report.searched)) append_rows(others, reference.of_types[t]);
          }
          report.of_types.push_back(farthest_rows(set, others, std::min(quota, kMostCandidatesOfImage)));
        }
      }
      return reports;
    };
    return run_pass("proposing centers", sorted_set(all), propose);
  }

  // The proposers of a class: equally many from each inner fold, as far as the fold has images of the class.
  [[nodiscard]] Indices proposers_of(std::size_t searched) const {
    const std::size_t most = divide_up(size_.proposers, kInnerFolds * sample_.classes.size());
    Indices proposers, taken(kInnerFolds);
    for (std::size_t sampled = 0; sampled < sample_.images.size(); ++sampled) {
      if (!has_class(sampled, searched)) continue;
      if (taken[sample_.folds[sampled]]++ < most) proposers.push_back(sampled);
    }
    return proposers;
  }

  [[nodiscard]] std::vector<Candidates> candidates_in(const Reports& proposals) const {
    std::vector<Candidates> all(features_.size(), {.of_classes = std::vector<Range>(sample_.classes.size())});
    for (const Report& proposal : proposals) {
      for (std::size_t t = 0; t < all.size(); ++t) {
        auto& [descriptors, origins, of_classes] = all[t];
        Range& of_class = of_classes[proposal.searched];
        if (of_class.size() == 0) of_class.first = descriptors.rows;
        append_rows(descriptors, proposal.of_types[t]);
        of_class.last = descriptors.rows;
        origins.resize(descriptors.rows, proposal.sampled);
      }
    }
    return all;
  }

  // A reference image measures its distance to all candidates, and any other image only to those of its classes.
  [[nodiscard]] Reports distances() const {
    std::vector<Probes> of_all;
    std::vector<std::vector<Probes>> of_classes(candidates_.size());
    for (std::size_t t = 0; t < candidates_.size(); ++t) {
      of_all.emplace_back(candidates_[t].descriptors);
      for (const Range rows : candidates_[t].of_classes) {
        of_classes[t].emplace_back(rows_of(candidates_[t].descriptors, indices_in(rows)));
      }
    }
    const auto measure = [&](std::size_t sampled, const StoredImage& image) {
      const bool is_reference = sampled < sample_.reference_count();
      Reports reports;
      for (std::size_t searched = 0; searched < sample_.classes.size(); ++searched) {
        if (is_reference || has_class(sampled, searched)) reports.push_back({searched, sampled});
      }
      for (std::size_t t = 0; t < features_.size(); ++t) {
        const Matrix& set = set_of(image, t);
        const Matrix all = is_reference ? of_all[t].distances_to(set) : Matrix();
        for (Report& report : reports) {
          report.of_types.push_back(is_reference ? rows_of(all, indices_in(candidates_[t].of_classes[report.searched]))
                                                 : of_classes[t][report.searched].distances_to(set));
        }
      }
      return reports;
    };
    return run_pass("trying centers", first_indices(sample_.images.size()), measure);
  }

  // Chooses the centers of this rank's classes, from the `distances` of those classes.
  [[nodiscard]] std::vector<Choice> choose(Reports distances) const {
    const std::size_t classes = sample_.classes.size(), first = job_.world.block(classes).first;
    std::vector<Reports> of_classes(classes);
    for (Report& report : distances) of_classes[report.searched].push_back(std::move(report));
    const std::size_t choices_of_class = features_.size() * (kInnerFolds + 1);
    std::vector<std::vector<Choice>> parts((job_.world.block(classes).last - first) * choices_of_class);
    job_.world.for_each("choosing centers", parts.size(), [&](std::size_t part) {
      const std::size_t searched = first + part / choices_of_class, within = part % choices_of_class;
      parts[part] = choose_for(searched, of_classes[searched], within % features_.size(), within / features_.size());
    });
    std::vector<Choice> choices;
    for (const auto& part : parts) choices.insert(choices.end(), part.begin(), part.end());
    return choices;
  }

  [[nodiscard]] std::vector<Choice> choose_for(std::size_t searched, const Reports& reports, std::size_t type,
                                               std::size_t held_out_fold) const {
    const auto is_included = [&](std::size_t sampled) {
      return sample_.folds[sampled] != static_cast<int>(held_out_fold);
    };
    const Candidates& candidates = candidates_[type];
    const Range all = candidates.of_classes[searched];
    Indices rows = first_indices(all.size());
    std::erase_if(rows, [&](std::size_t row) { return !is_included(candidates.origins[all.first + row]); });
    if (rows.empty()) return {};

    CandidateDistances distances;
    for (const std::size_t row : rows) {
      distances.candidate_units.push_back(sample_.units[candidates.origins[all.first + row]]);
    }
    Matrix of_class(0, rows.size()), of_rest(0, rows.size());
    for (const Report& report : reports) {
      if (!is_included(report.sampled)) continue;
      const bool in_class = has_class(report.sampled, searched);
      append_rows(in_class ? of_class : of_rest, transpose_of(rows_of(report.of_types[type], rows)));
      if (in_class) distances.image_units.push_back(sample_.units[report.sampled]);
    }
    distances.of_class = transpose_of(of_class);
    distances.of_rest = transpose_of(of_rest);

    std::vector<Choice> choices;
    const std::size_t most = divide_up(kMostOverEvenSplit * wanted_[type], sample_.classes.size());
    for (const auto& [row, gain] : choose_candidates(distances, std::min(most, wanted_[type]))) {
      choices.push_back({type, held_out_fold, all.first + rows[row], choices.empty(), gain});
    }
    return choices;
  }

  // If holding out the fold leaves no candidate, the result is a single center at the mean.
  [[nodiscard]] Matrix centers_of(const std::vector<Choice>& best_first, std::size_t type,
                                  std::size_t held_out_fold) const {
    Indices rows;
    for (const Choice& choice : best_first) {
      const bool matches = choice.type == type && choice.held_out_fold == held_out_fold;
      if (matches && rows.size() < wanted_[type]) rows.push_back(choice.candidate);
    }
    if (rows.empty()) return {1, source_.encoder().vocabularies()[features_[type]].normalization.dimension()};
    return rows_of(candidates_[type].descriptors, rows);
  }

  const KernelSource& source_;
  Job& job_;
  const SearchSample& sample_;
  SearchSize size_;
  io::Key key_;
  std::uint64_t seed_;
  Indices features_, wanted_;  // the feature types that are searched, and their numbers of centers
  std::vector<Candidates> candidates_;
};

}  // namespace

CenterSet DiscriminativeCenters::put_into(CenterSet set, std::size_t held_out_fold) const {
  for (std::size_t f = 0; f < centers.size(); ++f) {
    if (centers[f].empty()) continue;
    set[f].centers = centers[f][held_out_fold];
    set[f].axes = axes[f][held_out_fold];
  }
  return set;
}

DiscriminativeCenters search_centers(const KernelSource& source, const Options& options, const Indices& features,
                                     const SearchSample& sample, const io::Key& key) {
  DiscriminativeCenters found = Search(source, options, features, sample, key).run();
  found.axes.resize(found.centers.size());
  for (std::size_t f = 0; f < found.centers.size(); ++f) {
    Vocabulary vocabulary = source.encoder().vocabularies()[f];
    for (std::size_t fold = 0; fold < found.centers[f].size(); ++fold) {
      vocabulary.centers = found.centers[f][fold];
      found.axes[f].push_back(
          fit_center_axes(source.workspace(), options, f, vocabulary, sample.first_without(fold, kImagesForAxes)));
    }
  }
  return found;
}

double search_memory(const Workload& work) {
  constexpr double kCandidateCopies = 7;  // as proposed, as merged, and twice as probes with their transposes
  constexpr double kDistanceCopies = 3, kReportBytes = 128;
  if (!searches_centers(work.options)) return 0;
  const SearchSize size(whole(work.classes));
  const auto classes = static_cast<double>(size.classes);
  const double reports = SearchSize::kReferenceImages * classes + std::min<double>(size.sample, work.largest_train);
  const auto candidates = static_cast<double>(size.candidates);
  const double table = candidates / classes * kFloatBytes;  // the bytes of one report
  double bytes = 0;
  for (const Workload::Feature& feature : work.features) {
    if (!feature.discriminative) continue;
    const double descriptor = kFloatBytes * feature.dimension;
    bytes += work.ranks_per_node * kCandidateCopies * candidates * descriptor;
    bytes += work.workers_per_node() * 2 * (SearchSize::kBackground + std::min<double>(feature.points, kRowsOfPiece)) *
             descriptor;
    bytes += kDistanceCopies * reports * (table + kReportBytes);
  }
  const double choosing = std::min(work.workers_per_node(), classes * (kInnerFolds + 1));
  return bytes + choosing * kDistanceCopies * reports / classes * table + work.journals();
}

double search_seconds(const Workload& work, double train, const Speeds& speeds) {
  const SearchSize size(whole(work.classes));
  const double reference_count = std::min<double>(SearchSize::kReferenceImages, train);
  const double proposers = std::min<double>(size.proposers, train);
  const double images = std::min<double>(size.sample, train);
  const double candidates = std::min<double>(size.candidates, kMostCandidatesOfImage * proposers);
  const double probes = proposers * SearchSize::kBackground + (reference_count + images / work.classes) * candidates;
  double seconds = speeds.select * (reference_count + proposers + images);
  for (const Workload::Feature& feature : work.features) {
    if (feature.discriminative) seconds += speeds.multiply * probes * feature.points * feature.dimension;
  }
  return seconds;
}

}  // namespace imk
