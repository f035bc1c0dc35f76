// Three passes over the choosers, which all ranks share. The rivals give a background of descriptors. Some images of
// each class propose those of their descriptors that lie farthest from it. Then the images report how near they come to
// these candidates, and the rank that owns a class chooses among them, once for each inner fold and once for the fit.
#include "pipeline/training/centers/center_search.hpp"

#include <mutex>

#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/random.hpp"
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/cluster/discriminative.hpp"
#include "pipeline/model/feature_settings.hpp"
#include "pipeline/shards/descriptor_sample.hpp"
#include "pipeline/training/tuning/inner_svms.hpp"

namespace imk {
namespace {

constexpr std::size_t kMostOfImage = 16;  // candidates
constexpr std::size_t kMostShares = 4;    // a class gets at most so many times its even share of the centers

// What one chooser has to say about one class, for each of the searched feature types.
struct Report {
  std::size_t searched = 0, chooser = 0;  // places among the choosers' classes and images
  std::vector<Matrix> of_types;

  static auto fields(auto& self) { return std::tie(self.searched, self.chooser, self.of_types); }
};
using Reports = std::vector<Report>;

Reports in_order(Reports reports) {
  std::ranges::sort(reports, {}, [](const Report& report) { return std::pair(report.searched, report.chooser); });
  return reports;
}

// Of one feature type, class after class.
struct Candidates {
  Matrix descriptors;
  Indices choosers;
  std::vector<Range> of_classes;
};

struct Choice {
  std::size_t type = 0, judged_fold = 0, candidate = 0;
  bool is_first = false;  // of its class
  double gain = 0;
};

// Points, for the squared distance from each to its nearest row in a set.
class Probes {
 public:
  explicit Probes(Matrix points) : points_(std::move(points)), selector_(points_, /*neighbors=*/1) {}

  [[nodiscard]] Matrix distances_to(const Matrix& set) const {
    Matrix distances(points_.rows, 1);
    if (set.rows == 0) return distances;
    std::vector<std::uint32_t> nearest;
    selector_.nearest(set, nearest);
    for (std::size_t p = 0; p < points_.rows; ++p) {
      distances.values[p] = squared_distance(points_.row(p), set.row(nearest[p]));
    }
    return distances;
  }

 private:
  Matrix points_;
  Selector selector_;
};

Matrix farthest_rows(const Matrix& set, const Matrix& background, std::size_t count) {
  const std::vector<Range> pieces = runs_of(set.rows, kRowsOfPiece);
  std::vector<float> distances(set.rows);
  with_idle_threads(pieces.size(), [&](std::size_t p) {
    const Matrix own = Probes(rows_of(set, indices_in(pieces[p]))).distances_to(background);
    std::ranges::copy(own.values, &distances[pieces[p].first]);
  });
  Indices rows = first_indices(set.rows);
  std::ranges::stable_sort(rows, std::greater<>(), [&](std::size_t row) { return distances[row]; });
  rows.resize(std::min(count, rows.size()));
  return rows_of(set, rows);
}

class Search {
 public:
  Search(const KernelSource& source, const Options& options, const Indices& features, const SearchSample& choosers,
         const io::Key& key)
      : source_(source),
        job_(source.job()),
        choosers_(choosers),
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
    candidates_ =
        candidates_in(in_order(job_.world.allgather(proposals(in_order(job_.world.allgather(background()))))));
    const auto owner = [&](const Report& report) {
      return job_.world.owner(report.searched, choosers_.classes.size());
    };
    std::vector<Choice> choices = job_.world.allgather(choose(in_order(job_.world.alltoall(distances(), owner))));
    std::ranges::sort(choices, {}, [](const Choice& c) { return std::tuple(!c.is_first, -c.gain, c.candidate); });

    DiscriminativeCenters found{.search_images = source_.workspace().contents(choosers_.images)};
    found.centers.resize(source_.encoder().size());
    for (std::size_t t = 0; t < features_.size(); ++t) {
      for (std::size_t fold = 0; fold <= kInnerFolds; ++fold) {
        found.centers[features_[t]].push_back(centers_of(choices, t, fold));
      }
    }
    return found;
  }

 private:
  using Ask = std::function<Reports(std::size_t chooser, const StoredImage& image)>;

  [[nodiscard]] bool has(std::size_t chooser, std::size_t searched) const {
    return choosers_.labels.has(chooser, choosers_.classes[searched]);
  }

  // Valid until this thread's next call.
  [[nodiscard]] const Matrix& set_of(const StoredImage& image, std::size_t type) const {
    return source_.encoder().normalized(image, features_[type]);
  }

  // The reports of those choosers that this rank has read.
  [[nodiscard]] Reports ask_each(const std::string& title, const Indices& some, const Ask& ask) const {
    std::mutex mutex;
    Reports own;
    const auto visit = [&](std::size_t position, const StoredImage& image) {
      const std::size_t chooser = some[position];
      Reports reports = source_.journal().remember(key_.with(title, chooser), [&] { return ask(chooser, image); });
      const std::lock_guard lock(mutex);
      std::ranges::move(reports, std::back_inserter(own));
    };
    visit_images(source_.workspace(), title, pick(choosers_.images, some), visit);
    return own;
  }

  [[nodiscard]] Reports background() const {
    const std::size_t each = divide_up(kInnerFolds * SearchSize::kBackground, choosers_.rivals());
    const Encoder& encoder = source_.encoder();
    const auto draw = [&](std::size_t chooser, const StoredImage& image) {
      Report report{.chooser = chooser};
      Random random(seed_, chooser);
      for (const std::size_t f : features_) {
        const std::size_t stored = encoder.stored_type_of(f);
        const Normalization& normalization = encoder.vocabularies()[f].normalization;
        Indices rows(each);
        for (std::size_t& row : rows) row = random.below(image.count(stored));
        rows = sorted_set(rows);
        Matrix raw(rows.size(), normalization.mean.size() + 2);  // each with its position
        for (std::size_t r = 0; r < rows.size(); ++r) image.copy_row(stored, rows[r], raw.at(r));
        normalization.apply(raw, report.of_types.emplace_back());
      }
      return Reports{report};
    };
    return ask_each("sampling rivals", first_indices(choosers_.rivals()), draw);
  }

  // A proposer meets only the rivals of its own inner fold, so no other fold's labels have a say in its candidates.
  [[nodiscard]] Reports proposals(const Reports& background) const {
    const std::size_t classes = choosers_.classes.size();
    std::vector<Indices> proposers(classes);
    Indices all;
    for (std::size_t searched = 0; searched < classes; ++searched) {
      proposers[searched] = proposers_of(searched);
      all.insert(all.end(), proposers[searched].begin(), proposers[searched].end());
    }
    const auto propose = [&](std::size_t chooser, const StoredImage& image) {
      Reports reports;
      for (std::size_t searched = 0; searched < classes; ++searched) {
        if (std::ranges::binary_search(proposers[searched], chooser)) reports.push_back({searched, chooser});
      }
      for (std::size_t t = 0; t < features_.size(); ++t) {
        const Matrix& set = set_of(image, t);
        for (Report& report : reports) {
          const std::size_t share = divide_up(size_.candidates / classes, proposers[report.searched].size());
          Matrix others;
          for (const Report& rival : background) {
            const bool same_fold = choosers_.folds[rival.chooser] == choosers_.folds[chooser];
            if (same_fold && !has(rival.chooser, report.searched)) append_rows(others, rival.of_types[t]);
          }
          report.of_types.push_back(farthest_rows(set, others, std::min(share, kMostOfImage)));
        }
      }
      return reports;
    };
    return ask_each("proposing centers", sorted_set(all), propose);
  }

  // Equally many of each inner fold, where it has them.
  [[nodiscard]] Indices proposers_of(std::size_t searched) const {
    const std::size_t most = divide_up(size_.proposers, kInnerFolds * choosers_.classes.size());
    Indices proposers, taken(kInnerFolds);
    for (std::size_t chooser = 0; chooser < choosers_.images.size(); ++chooser) {
      if (has(chooser, searched) && taken[choosers_.folds[chooser]]++ < most) proposers.push_back(chooser);
    }
    return proposers;
  }

  [[nodiscard]] std::vector<Candidates> candidates_in(const Reports& proposals) const {
    std::vector<Candidates> all(features_.size(), {.of_classes = std::vector<Range>(choosers_.classes.size())});
    for (const Report& proposal : proposals) {
      for (std::size_t t = 0; t < all.size(); ++t) {
        auto& [descriptors, choosers, of_classes] = all[t];
        Range& of_class = of_classes[proposal.searched];
        if (of_class.size() == 0) of_class.first = descriptors.rows;
        append_rows(descriptors, proposal.of_types[t]);
        of_class.last = descriptors.rows;
        choosers.resize(descriptors.rows, proposal.chooser);
      }
    }
    return all;
  }

  // A rival meets all candidates, and any other image those of its own classes.
  [[nodiscard]] Reports distances() const {
    std::vector<Probes> of_all;
    std::vector<std::vector<Probes>> of_classes(candidates_.size());
    for (std::size_t t = 0; t < candidates_.size(); ++t) {
      of_all.emplace_back(candidates_[t].descriptors);
      for (const Range rows : candidates_[t].of_classes) {
        of_classes[t].emplace_back(rows_of(candidates_[t].descriptors, indices_in(rows)));
      }
    }
    const auto measure = [&](std::size_t chooser, const StoredImage& image) {
      const bool is_rival = chooser < choosers_.rivals();
      Reports reports;
      for (std::size_t searched = 0; searched < choosers_.classes.size(); ++searched) {
        if (is_rival || has(chooser, searched)) reports.push_back({searched, chooser});
      }
      for (std::size_t t = 0; t < features_.size(); ++t) {
        const Matrix& set = set_of(image, t);
        const Matrix all = is_rival ? of_all[t].distances_to(set) : Matrix();
        for (Report& report : reports) {
          report.of_types.push_back(is_rival ? rows_of(all, indices_in(candidates_[t].of_classes[report.searched]))
                                             : of_classes[t][report.searched].distances_to(set));
        }
      }
      return reports;
    };
    return ask_each("trying centers", first_indices(choosers_.images.size()), measure);
  }

  // `distances` are those of this rank's classes.
  [[nodiscard]] std::vector<Choice> choose(Reports distances) const {
    const std::size_t classes = choosers_.classes.size(), first = job_.world.block(classes).first;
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
                                               std::size_t judged_fold) const {
    const auto has_say = [&](std::size_t chooser) { return choosers_.folds[chooser] != static_cast<int>(judged_fold); };
    const Candidates& candidates = candidates_[type];
    const Range all = candidates.of_classes[searched];
    Indices rows = first_indices(all.size());
    std::erase_if(rows, [&](std::size_t row) { return !has_say(candidates.choosers[all.first + row]); });
    if (rows.empty()) return {};

    CandidateDistances distances;
    for (const std::size_t row : rows) {
      distances.candidate_units.push_back(choosers_.units[candidates.choosers[all.first + row]]);
    }
    Matrix of_class(0, rows.size()), of_rest(0, rows.size());
    for (const Report& report : reports) {
      if (!has_say(report.chooser)) continue;
      const bool in_class = has(report.chooser, searched);
      append_rows(in_class ? of_class : of_rest, transpose_of(rows_of(report.of_types[type], rows)));
      if (in_class) distances.image_units.push_back(choosers_.units[report.chooser]);
    }
    distances.of_class = transpose_of(of_class);
    distances.of_rest = transpose_of(of_rest);

    std::vector<Choice> choices;
    const std::size_t most = divide_up(kMostShares * wanted_[type], choosers_.classes.size());
    for (const auto& [row, gain] : choose_candidates(distances, std::min(most, wanted_[type]))) {
      choices.push_back({type, judged_fold, all.first + rows[row], choices.empty(), gain});
    }
    return choices;
  }

  // Where a fold leaves no image to choose from, one center lies at the mean.
  [[nodiscard]] Matrix centers_of(const std::vector<Choice>& best_first, std::size_t type,
                                  std::size_t judged_fold) const {
    Indices rows;
    for (const Choice& choice : best_first) {
      const bool own = choice.type == type && choice.judged_fold == judged_fold;
      if (own && rows.size() < wanted_[type]) rows.push_back(choice.candidate);
    }
    if (rows.empty()) return {1, source_.encoder().dimension(features_[type])};
    return rows_of(candidates_[type].descriptors, rows);
  }

  const KernelSource& source_;
  Job& job_;
  const SearchSample& choosers_;
  SearchSize size_;
  io::Key key_;
  std::uint64_t seed_;
  Indices features_, wanted_;  // the feature types that are searched, and their numbers of centers
  std::vector<Candidates> candidates_;
};

}  // namespace

CenterSet DiscriminativeCenters::put_into(CenterSet set, std::size_t judged_fold) const {
  for (std::size_t f = 0; f < centers.size(); ++f) {
    if (!centers[f].empty()) set[f].centers = centers[f][judged_fold];
  }
  return set;
}

DiscriminativeCenters search_centers(const KernelSource& source, const Options& options, const Indices& features,
                                     const SearchSample& choosers, const io::Key& key) {
  return Search(source, options, features, choosers, key).run();
}

double search_memory(const Workload& work) {
  constexpr double kCandidateCopies = 7;  // as proposed and joined, and twice as probes with their transposes
  constexpr double kDistanceCopies = 3, kReportBytes = 128;
  if (!searches_centers(work.options)) return 0;
  const SearchSize size(whole(work.classes));
  const auto classes = static_cast<double>(size.classes);
  const double reports = SearchSize::kRivals * classes + std::min<double>(size.sample, work.largest_train);
  const auto candidates = static_cast<double>(size.candidates);
  const double table = candidates / classes * kFloatBytes;  // of one report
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
  const double rivals = std::min<double>(SearchSize::kRivals, train);
  const double proposers = std::min<double>(size.proposers, train);
  const double images = std::min<double>(size.sample, train);
  const double candidates = std::min<double>(size.candidates, kMostOfImage * proposers);
  const double probes = proposers * SearchSize::kBackground + (rivals + images / work.classes) * candidates;
  double seconds = speeds.select * (rivals + proposers + images);
  for (const Workload::Feature& feature : work.features) {
    if (feature.discriminative) seconds += speeds.multiply * probes * feature.points * feature.dimension;
  }
  return seconds;
}

}  // namespace imk
