#include "pipeline/training/centers/clustering.hpp"

#include <fmt/format.h>

#include "mpi/communicator/partition.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/cluster/fuzzifier.hpp"
#include "pipeline/cluster/seeding.hpp"
#include "pipeline/model/feature_settings.hpp"
#include "pipeline/runtime/progress.hpp"

namespace imk {

Clustering::Clustering(const Workspace& workspace, const Options& options, Images train, Journal& journal)
    : workspace_(workspace),
      options_(options),
      train_(train),
      journal_(journal),
      types_(workspace.store.describer().types()) {
  auto raw = sample_descriptors(workspace, train, options.cluster_sample, options.seed);
  for (std::size_t f = 0; f < types_.size(); ++f) {
    const FeatureSettings settings(options, types_[f]);
    const Reduction sum = workspace.job.reduction();
    Vocabulary& blank = blank_.emplace_back();
    if (const std::optional<std::size_t> original = types_[f].variant_of) {
      blank = blank_[*original];
      blank.normalization.position_weight = static_cast<float>(settings.position_weight);
      if (!blank.gains.empty()) blank.gains.resize(blank.normalization.dimension(), 1);  // positions keep their scale
    } else {
      blank.normalization =
          fit_normalization(raw[f].local, settings.scaling, settings.components, settings.position_weight, sum);
      blank.gains = whitening_gains(raw[f].local, blank.normalization, settings.whitening, sum);
    }
  }
  if (center_set_count(options, workspace.class_count()) == 1) pooled_ = normalized(std::move(raw));
}

std::vector<DistributedMatrix> Clustering::normalized(std::vector<DistributedMatrix> raw) const {
  for (std::size_t f = 0; f < raw.size(); ++f) {
    Matrix rows;
    blank_[f].normalization.apply(raw[f].local, rows);
    raw[f].local = std::move(rows);
  }
  return raw;
}

CenterSet Clustering::fit(std::size_t set, const io::Key& key) {
  CenterSet fitted = blank_;
  if (options_.kernel.kind == KernelKind::kMatching) return fitted;
  for (std::size_t f = 0; f < types_.size(); ++f) {
    if (types_[f].whole_image) fitted[f].centers = Matrix(1, fitted[f].normalization.dimension());  // at the mean
  }
  if (options_.centers_from == CentersFrom::kDiscriminative) return fitted;
  if (options_.centers_from == CentersFrom::kUniform) {
    add_uniform_centers(fitted);
    return fitted;
  }
  // One-vs-rest takes half of the centers from the class's own images, and half from the rest.
  std::vector<Shared<std::size_t>> sides;
  if (pooled_.empty()) {
    for (const bool of_class : {false, true}) {
      const auto on_side = [&](std::size_t i) { return workspace_.dataset.has_label(train_[i], set) == of_class; };
      if (auto images = images_where(workspace_.job.world, train_, on_side); !images.empty()) sides.push_back(images);
    }
  } else {
    sides.resize(1);
  }
  for (std::size_t side = 0; side < sides.size(); ++side) {
    std::vector<DistributedMatrix> local;
    if (pooled_.empty()) {
      local = normalized(sample_descriptors(workspace_, sides[side], options_.cluster_sample, options_.seed));
    }
    Indices counts;
    for (const FeatureType& type : types_) {
      const std::size_t centers = type.whole_image || type.variant_of ? 0 : FeatureSettings(options_, type).centers;
      counts.push_back(mpi::even_block(centers, side, sides.size()).size());
    }
    const std::vector<DistributedMatrix>& rows = local.empty() ? pooled_ : local;
    const std::vector<Seeds> seeds = seeds_of(rows, counts);
    for (std::size_t f = 0; f < types_.size(); ++f) {
      if (counts[f] > 0) add_clusters(rows[f], f, seeds[f], key.with(side, f), fitted[f]);
    }
  }
  return fitted;
}

void Clustering::add_uniform_centers(CenterSet& set) {
  const Encoder encoder(options_, types_, blank_);
  for (std::size_t f = 0; f < types_.size(); ++f) {
    if (types_[f].whole_image || types_[f].variant_of) continue;
    const std::size_t d = blank_[f].normalization.dimension();
    std::vector<double> extremes(2 * d, -HUGE_VAL);  // the largest -x in each dimension, then the largest x
    std::mutex mutex;
    visit_images(workspace_, "bounding descriptors", train_, [&](std::size_t /*position*/, const StoredImage& image) {
      const Matrix& rows = encoder.normalized(image, f);
      const std::lock_guard lock(mutex);
      for (std::size_t i = 0; i < rows.values.size(); ++i) {
        extremes[i % d] = std::max<double>(extremes[i % d], -rows.values[i]);
        extremes[d + i % d] = std::max<double>(extremes[d + i % d], rows.values[i]);
      }
    });
    workspace_.job.world.allreduce_maxima(extremes);
    for (std::size_t k = 0; k < d; ++k) extremes[k] = -extremes[k];
    set[f].centers = uniform_centers(std::span(extremes).first(d), std::span(extremes).last(d),
                                     FeatureSettings(options_, types_[f]).centers, options_.seed);
  }
}

// k-means++ is sequential, so the work is parallel over the feature types instead.
std::vector<Seeds> Clustering::seeds_of(const std::vector<DistributedMatrix>& rows, const Indices& counts) const {
  const Job& job = workspace_.job;
  std::vector<Matrix> pools(rows.size());
  for (std::size_t f = 0; f < rows.size(); ++f) {
    if (counts[f] == 0) continue;
    const std::size_t step = std::max<std::size_t>(1, rows[f].total / seed_pool_size(counts[f]));
    pools[f] = rows[f].gathered(job.world, step, /*receiver=*/job.world.owner(f, rows.size()));
  }
  const mpi::Block types = job.world.block(rows.size());
  std::vector<Seeds> local(types.size());
  parallel_for(local.size(), [&](std::size_t i) {
    const std::size_t f = types.first + i;
    if (counts[f] > 0) local[i] = seeds_in(pools[f], counts[f], options_.seed);
  });
  return job.world.allgather(std::move(local));
}

void Clustering::add_clusters(const DistributedMatrix& rows, std::size_t feature, const Seeds& seeds,
                              const io::Key& key, Vocabulary& to) {
  Job& job = workspace_.job;
  const std::size_t count = seeds.centers.rows;
  const double given = FeatureSettings(options_, types_[feature]).fuzzifier, bound = seeds.collapse_bound;
  const Clusters clusters = distinct_centers(seeds, given, [&](FuzzyCMeansState& state, double fuzzifier, int attempt) {
    journal_.restore(key.with(attempt), state);
    Progress progress(job, "clustering", options_.cluster_iterations);
    fuzzy_c_means(rows.local, state, {fuzzifier, options_.cluster_iterations}, job.reduction(), [&] {
      progress.show(static_cast<std::int64_t>(state.movements.size()));
      journal_.save(key.with(attempt), state);
    });
  });
  if (given > 1 && (clusters.too_many_merged() || (given > bound && count > 1)) && !std::exchange(warned_, true)) {
    job.warn(
        fmt::format("--fuzzifier {} merges centers of {}, which costs accuracy: {} of {} lie on another so far{}. "
                    "Use --fuzzifier {:.4g} or auto",
                    given, types_[feature].name, clusters.merged, count,
                    given > bound ? fmt::format(", and above {:.3g} all tend to one point", bound) : "",
                    std::min(safe_fuzzifier(bound), (1 + given) / 2)));
  }
  append_rows(to.centers, clusters.state.centers);
  to.fuzzifier = clusters.fuzzifier;
  to.movements = clusters.state.movements;
}

double clustering_memory(const Workload& work) {
  constexpr double kRawCopies = 1.5;  // the sample, and the part of the sample that is in transit
  double floats = 0, covariance = 0;
  for (const auto& feature : work.features) {
    if (feature.is_variant) continue;
    floats += work.cluster_sample(feature) * (kRawCopies * (feature.raw_dimension + 2) + feature.dimension);
    if (feature.principal_components)
      covariance = std::max(covariance, covariance_bytes(feature.raw_dimension, work.threads));
  }
  return kFloatBytes * floats / work.nodes + work.ranks_per_node * covariance;
}

}  // namespace imk
