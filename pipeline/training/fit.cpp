#include "pipeline/training/fit.hpp"

#include <algorithm>

#include "pipeline/kernels/matched_distance.hpp"
#include "pipeline/options/baseline.hpp"
#include "pipeline/rows/decide.hpp"
#include "pipeline/runtime/stored_record.hpp"

namespace imk {
namespace {

constexpr std::size_t kSampledPerClass = 6;  // at least: two for each inner fold

io::Key first_key(const Workspace& workspace, const Options& options, const Indices& train) {
  const Describer& describer = workspace.store.describer();
  const io::Key key = describer.key().with(options.key(Stage::kCluster), workspace.contents(train));
  // Revision 1 ignored --components for imported descriptors, and its other results still hold.
  const bool reduced = describer.imported_dimension() > 0 && options.components.usual > 0;
  return key.at_revision("imported", reduced ? 2 : 1);
}

}  // namespace

Fit::Fit(const Workspace& workspace, Options options, Plan plan, std::optional<std::size_t> fold, std::string name)
    : workspace_(workspace),
      options_(std::move(options)),
      plan_(std::move(plan)),
      fold_(fold),
      name_(std::move(name)),
      key_(first_key(workspace, options_, partition().train)),
      labelled_key_(
          key_.with(options_.key(Stage::kSelect), workspace.labels(partition().train).flat(), workspace.class_count())),
      sets_(center_set_count(options_, workspace.class_count())) {
  partition_.reset();  // a run has all its fits from the start, and works on one at a time
}

void Fit::inherit(const Inheritance& earlier) {
  key_ = key_.with(earlier.key());
  labelled_key_ = labelled_key_.with(earlier.key());
  centers_ = earlier.centers(workspace_);
  tuning_ = earlier.tuning(workspace_);
  update_.emplace(earlier, workspace_, partition().train);
  calibrated_images_ = earlier.calibrated_images(plan_.tune_sample);
  workspace_.job.note("update: " + update_->summary());
}

const Partition& Fit::partition() const {
  const Dataset& dataset = workspace_.dataset;
  if (!partition_) partition_ = fold_ ? dataset.fold(*fold_) : Partition{first_indices(dataset.size())};
  return *partition_;
}

Journal& Fit::journal() {
  workspace_.job.activity = name_;
  if (!journal_) journal_ = std::make_unique<Journal>(workspace_.job, workspace_.run.checkpoints() / key_.hex());
  return *journal_;
}

io::Key Fit::center_key(std::size_t set) const {
  return sets_ == 1 ? key_ : key_.with(workspace_.labels(partition().train).flat(), set);
}

// The best sigma shrinks as support images are added, so a small sample asks for too wide a one.
bool Fit::leans_narrow() const {
  return plan_.spread_tuning && plan_.solver().traits.exact && partition().train.size() >= 2 * plan_.tune_sample;
}

io::Key Fit::tuning_key() {
  const auto& [images, units] = tuning_sample();
  const io::Key key = labelled_key_.with(options_.key(Stage::kTune), workspace_.contents(images), units);
  if (leans_narrow()) return key.with("batched SMO", "narrow");
  return plan_.spread_tuning ? key.with("batched SMO") : key;
}

SvmProblem Fit::problem(std::size_t set, const Indices& train) {
  const Tuning& tuned = tuning();
  SvmProblem problem{.dataset = workspace_.dataset,
                     .train = train,
                     .plan = plan_,
                     .classes = classes_of(set),
                     .terms = tuned.terms(set),
                     .layers = tuned.terms(set),
                     .mix = only_layer(),
                     .cost = tuned.cost,
                     .seed = options_.seed};
  // Where tuning saw every training image, it has computed the solver's matrix already. A job that resumes after it
  // asks for the same layers, since a sigma's last digits depend on its place in the ladder.
  if (plan_.solver().traits.whole_gram && sets_ == 1 && tuned.images == train.size()) {
    const Grid grid(options_);
    const auto sigma = std::find(grid.sigmas.begin(), grid.sigmas.end(), tuned.sigma) - grid.sigmas.begin();
    problem.layers = grid.layers(tuned.distances[set]);
    problem.mix = grid.mix(tuned.weights, static_cast<std::size_t>(sigma));
  }
  return problem;
}

io::Key Fit::solution_key() {
  if (solution_key_) return *solution_key_;
  const Solver& solver = plan_.solver();
  io::Key key = solver.revised(labelled_key_.with(tuning().cost, plan_.solver_number(), plan_.landmarks));
  key = key.at_revision("stage", revision_of(Stage::kSolve));
  for (std::size_t set = 0; set < sets_; ++set) {
    key = key.with(key_of(tuning().terms(set)), key_of(problem(set, partition().train).layers));
  }
  solution_key_ = key;
  return key;
}

Indices Fit::classes_of(std::size_t set) const {
  return sets_ == 1 ? first_indices(workspace_.class_count()) : Indices{set};
}

Indices Fit::own_sample_of(const Indices& images, std::size_t size) const {
  return pick(images, stratified_sample(workspace_.labels(images).strata(), workspace_.contents(images), size,
                                        kSampledPerClass, options_.seed));
}

Indices Fit::sample_of(const Indices& images, std::size_t size) const {
  Indices sample = workspace_.job.world.is_root() ? own_sample_of(images, size) : Indices();
  workspace_.job.world.broadcast(sample);
  return sample;
}

const TuningSample& Fit::tuning_sample() {
  auto& [images, units] = tuning_sample_;
  if (!images.empty()) return tuning_sample_;
  images = sample_of(partition().train, plan_.tune_sample);
  if (workspace_.job.world.is_root()) units = pick(workspace_.dataset.units, images);
  workspace_.job.world.broadcast(units);
  return tuning_sample_;
}

const std::vector<CenterSet>& Fit::centers() {
  if (centers_.size() == sets_) return centers_;
  const auto timer = workspace_.job.time("cluster");
  std::optional<Clustering> clustering;
  for (std::size_t set = centers_.size(); set < sets_; ++set) {
    centers_.push_back(stored_record(workspace_.job, workspace_.run.fits(), "centers", center_key(set), [&] {
      if (!clustering) clustering.emplace(workspace_, options_, partition().train, journal());
      return clustering->fit(set, center_key(set));
    }));
  }
  return centers_;
}

BlockSource& Fit::source(std::size_t set) {
  Journal& checkpoints = journal();
  if (!source_ || source_set_ != set) {
    source_.reset();
    source_ = std::make_unique<BlockSource>(workspace_,
                                            Encoder(options_, workspace_.store.describer().types(), centers()[set]),
                                            center_key(set).with(options_.key(Stage::kSelect)), checkpoints);
    source_set_ = set;
  }
  return *source_;
}

std::vector<double> Fit::matched_distances(BlockSource& blocks) {
  Job& job = workspace_.job;
  const auto timer = job.time("select");
  const Indices& sample = tuning_sample().images;
  const Indices features = first_indices(workspace_.store.feature_count());
  const Team team{job.world.rank(), job.world.size(), job.reduction()};
  std::vector<MatchedDistance> measures;
  for (const std::size_t f : features) measures.emplace_back(options_.kernel.kind, blocks.encoder().dimension(f), team);
  if (!plan_.spread_tuning) blocks.gather(sample, features);
  blocks.in_pieces(sample, features, [&](Range /*piece*/, const Encoded& items) {
    for (const std::size_t f : features) measures[f].add(items.features[f]);
  });
  std::vector<double> distances;
  distances.reserve(measures.size());
  for (const MatchedDistance& measure : measures) distances.push_back(measure.value());
  return distances;
}

Tuning Fit::tune(CrossValidation* validation) {
  const Grid grid(options_);
  Tuning tuning{
      .weights = {1}, .sigma = grid.sigmas[0], .cost = grid.costs[0], .images = tuning_sample().images.size()};
  for (std::size_t set = 0; set < sets_; ++set) {
    BlockSource& blocks = source(set);
    const auto& distances = tuning.distances.emplace_back(matched_distances(blocks));
    if (validation != nullptr) validation->add(blocks, classes_of(set), distances);
    if (plan_.spread_tuning && !plan_.solver().traits.spread) blocks.drop_items();
  }
  if (validation != nullptr) validation->choose(tuning, leans_narrow());
  return tuning;
}

Tuning Fit::stored_tuning(const io::Key& key, bool validated) {
  return stored_record(workspace_.job, workspace_.run.fits(), "tuning", key, [&] {
    if (!validated) return tune(nullptr);
    CrossValidation validation(workspace_, options_, plan_, tuning_sample(), {});
    return tune(&validation);
  });
}

const Tuning& Fit::tuning() {
  if (tuning_) return *tuning_;
  const bool validated = needs_inner_folds(options_, workspace_.store.feature_count());
  tuning_ = stored_tuning(tuning_key().with(validated), validated);
  return *tuning_;
}

bool Fit::is_tuned() {
  const io::Key key = tuning_key().with(needs_inner_folds(options_, workspace_.store.feature_count()));
  return workspace_.job.world.any(std::filesystem::exists(record_path(workspace_.run.fits(), "tuning", key)));
}

Confidence Fit::tuned_confidence() {
  if (update_ || tuning().familiarity.known()) return {tuning().calibration, tuning().familiarity};
  // A record from before format 3 has no familiarity, so its inner folds are run again.
  return {tuning().calibration, stored_tuning(tuning_key().with("familiarity"), /*validated=*/true).familiarity};
}

// Those of `images` that give nearly the SVMs that all of them would. Images outside the margin have no say in an exact
// SVM, so there it is the support.
Indices Fit::stand_ins(const Indices& images, std::size_t set) {
  if (!plan_.solver().traits.exact) return sample_of(images, kCalibratingImagesPerLandmark * plan_.landmarks);
  const Indices support = support_images(workspace_.job, partition().train, machines()[set]);
  Indices both;
  std::ranges::set_intersection(images, support, std::back_inserter(both));
  return both.empty() ? images : both;
}

Confidence Fit::measured_confidence() {
  Job& job = workspace_.job;
  Partition parts =
      job.world.is_root() ? calibration_partition(workspace_, partition().train, options_.seed) : Partition();
  job.share(parts.train, parts.test);
  if (parts.train.empty()) return tuned_confidence();  // one group holds all images
  Matrix values(job.world.is_root() ? parts.test.size() : 0, workspace_.class_count());
  for (std::size_t set = 0; set < sets_; ++set) {
    const Indices rest = stand_ins(parts.train, set);
    SvmProblem own = problem(set, rest);
    // A sample's loss counts for that of all images.
    if (!plan_.solver().traits.exact)
      own.cost *= static_cast<double>(partition().train.size()) / static_cast<double>(rest.size());
    const Machines solved = plan_.solver().solve(source(set), own);
    const Matrix own_values = decide(source(set), parts.test, rest, own.terms, solved);
    if (job.world.is_root()) place_columns(own_values, own.classes, values);
  }
  if (!job.world.is_root()) return {};
  return {refit_calibration(tuning().calibration, values, workspace_.labels(parts.test), options_.balance),
          Familiarity::of_held_out(values, values.rows)};
}

bool Fit::outgrew_calibration() {
  if (update_ && update_->changes_nothing()) return false;
  const std::size_t calibrated = update_ ? calibrated_images_ : tuning().images;
  return outgrows_calibration(static_cast<double>(partition().train.size()), static_cast<double>(calibrated));
}

const Confidence& Fit::confidence() {
  if (confidence_) return *confidence_;
  if (!outgrew_calibration()) return confidence_.emplace(tuned_confidence());
  const Indices& train = partition().train;
  io::Key key = solution_key().with(tuning().calibration.slopes, tuning().calibration.offsets, options_.balance);
  if (workspace_.job.world.is_root()) key = key.with(pick(workspace_.dataset.units, train));
  workspace_.job.share(key);
  const auto measure = [&] { return measured_confidence(); };
  return confidence_.emplace(first_ranks_record(workspace_.job, workspace_.run.fits(), "calibration", key, measure));
}

Lineage Fit::lineage() {
  const std::size_t inherited = update_ ? calibrated_images_ : tuning().images;
  Lineage lineage{.cost = tuning().cost,
                  .calibrated_images = outgrew_calibration() ? partition().train.size() : inherited,
                  .updated = update_.has_value()};
  if (plan_.solver().traits.exact) lineage.marks = marks_of(workspace_.dataset, partition().train);
  return lineage;
}

void Fit::store_blocks() {
  const bool solved =
      workspace_.job.world.any(std::filesystem::exists(record_path(workspace_.run.fits(), "svms", solution_key())));
  if (solved || !plan_.solver().traits.whole_gram) return;
  for (std::size_t set = 0; set < sets_; ++set) {
    const KernelTerms layers = problem(set, partition().train).layers;
    source(set).gram(partition().train, layers);
    journal().flush();
  }
}

const std::vector<Machines>& Fit::machines() {
  if (!machines_.empty()) return machines_;
  machines_ = first_ranks_record(workspace_.job, workspace_.run.fits(), "svms", solution_key(), [&] {
    std::vector<Machines> solved;
    for (std::size_t set = 0; set < sets_; ++set) {
      SvmProblem own = problem(set, partition().train);  // tunes, which may change the source
      if (update_) own.starts = update_->svms(own.classes);
      const bool known = update_ && update_->changes_nothing();
      solved.push_back(known ? merge_svms(own.classes, own.starts) : plan_.solver().solve(source(set), own));
    }
    return solved;
  });
  machines_.resize(sets_);
  if (workspace_.job.world.is_root()) review_machines();
  return machines_;
}

void Fit::review_machines() {
  support_counts_.assign(workspace_.class_count(), 0);
  for (const Machines& own : machines_) {
    converged_ = converged_ && own.converged;
    const Coefficients& coefficients = own.coefficients;
    for (std::size_t value = 0; value < coefficients.values.size(); ++value) {
      if (coefficients.values[value] != 0) ++support_counts_[own.classes[coefficients.row_of(value)]];
    }
  }
  if (converged_) return;
  workspace_.job.warn(fmt::format(
      "{}: the {} solver stopped at its limit of steps before it converged, which may cost accuracy; lower --cost",
      name_, plan_.solver_name));
}

io::Key Fit::decisions_key() { return solution_key().with(workspace_.contents(partition().test)); }

const Matrix& Fit::decisions() {
  if (decisions_) return *decisions_;
  decisions_ = first_ranks_record(workspace_.job, workspace_.run.fits(), "decisions", decisions_key(), [&] {
    const auto decide_set = [&](std::size_t set) {
      const Machines& own = machines()[set];  // solves, which may change the source
      return decide(source(set), partition().test, partition().train, tuning().terms(set), own);
    };
    if (sets_ == 1) return decide_set(0);
    Matrix all(workspace_.job.world.is_root() ? partition().test.size() : 0, workspace_.class_count());
    for (std::size_t set = 0; set < sets_; ++set) {
      const Matrix values = decide_set(set);
      if (workspace_.job.world.is_root()) place_columns(values, {set}, all);
    }
    return all;
  });
  return *decisions_;
}

void Fit::release(bool finished) {
  source_.reset();
  machines_.clear();
  partition_.reset();
  if (finished) journal().discard();
  journal_.reset();
  workspace_.job.activity.clear();
}

}  // namespace imk
