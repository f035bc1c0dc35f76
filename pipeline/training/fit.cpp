#include "pipeline/training/fit.hpp"

#include <algorithm>

#include "pipeline/kernels/matched_distance.hpp"
#include "pipeline/options/baseline.hpp"
#include "pipeline/options/presets.hpp"
#include "pipeline/rows/decide.hpp"
#include "pipeline/rows/positive_classes.hpp"
#include "pipeline/runtime/stored_record.hpp"
#include "pipeline/training/weighting.hpp"

namespace imk {
namespace {

constexpr bool kOnInnerFolds = true;         // part of the key of every stored tuning
constexpr std::size_t kSampledPerClass = 6;  // at least: two for each inner fold

io::Key first_key(const Workspace& workspace, const Options& options, Images train) {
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
      key_(first_key(workspace, options_, train())),
      labelled_key_(key_.with(options_.key(Stage::kSelect), workspace.labels(train()).flat(), workspace.class_count())),
      sets_(center_set_count(options_, workspace.class_count())),
      positive_(positive_classes(options_, workspace.dataset)) {
  if (searches_centers(options_)) {  // these decide which images choose, and for which inner folds
    labelled_key_ = labelled_key_.with(pick(workspace.dataset.units, train()), plan_.tune_sample, plan_.is_exact());
  }
  train_.reset();  // a run has all its fits from the start, and works on one at a time
}

void Fit::inherit(const Inheritance& earlier) {
  key_ = key_.with(earlier.key());
  labelled_key_ = labelled_key_.with(earlier.key());
  centers_ = earlier.centers(workspace_);
  searched_.choosers = earlier.model().lineage.choosers;
  tuning_ = earlier.tuning(workspace_);
  update_.emplace(earlier, workspace_, train());
  if (update_->changes_nothing()) unchanged_confidence_ = earlier.confidence(workspace_.dataset, positive_);
  workspace_.job.note("update: " + update_->summary());
}

Images Fit::train() const {
  const Dataset& dataset = workspace_.dataset;
  const auto trains = [&](std::size_t image) { return !fold_ || dataset.folds[image] != static_cast<int>(*fold_); };
  if (!train_) train_ = images_where(workspace_.job.world, EveryImage{dataset.size()}, trains);
  return *train_;
}

Journal& Fit::journal() {
  workspace_.job.activity = name_;
  if (!journal_) journal_ = std::make_unique<Journal>(workspace_.job, workspace_.run.checkpoints() / key_.hex());
  return *journal_;
}

io::Key Fit::center_key(std::size_t set) const {
  return sets_ == 1 ? key_ : key_.with(workspace_.labels(train()).flat(), set);
}

io::Key Fit::tuning_key() {
  const auto& [images, units] = tuning_sample();
  const io::Key key = labelled_key_.with(options_.key(Stage::kTune), workspace_.contents(images), units);
  if (plan_.leans_narrow(train_size())) return key.with("batched SMO", "narrow");
  return plan_.spread_tuning ? key.with("batched SMO") : key;
}

// Where tuning saw every training image, it has computed their matrix already. A job that resumes after it asks for the
// same layers, since a sigma's last digits depend on its place in the ladder.
TunedKernel Fit::kernel(std::size_t set, std::size_t images) {
  const Tuning& tuned = tuning();
  const bool known = sets_ == 1 && tuned.images == images && !searches_centers(options_);
  if (!known) return {tuned.terms(set), tuned.terms(set), only_layer()};
  const Grid grid(options_);
  const auto sigma = std::find(grid.sigmas.begin(), grid.sigmas.end(), tuned.sigma) - grid.sigmas.begin();
  return {tuned.terms(set), grid.layers(tuned.distances[set]),
          grid.mix(tuned.weights, static_cast<std::size_t>(sigma))};
}

TrainingRows Fit::rows(std::size_t set, Images images) {
  TunedKernel tuned = kernel(set, images.size());  // tunes, which may change the source
  return {source(set), images, std::move(tuned)};
}

Solution Fit::solve(std::size_t set, Images images, const SvmProblem& problem) {
  TrainingRows own = rows(set, images);
  const auto timer = workspace_.job.time("svm");
  return problem.plan.solver().solve(own, problem);
}

// An update keeps its model's cost, and a single cost that is not the preset's is the user's own choice.
bool Fit::cost_is_open() const {
  const Settings preset = preset_settings(options_.settings.at("preset"), /*sweep=*/false);
  return !update_ && (options_.costs.size() > 1 || options_.settings.at("cost") == preset.at("cost"));
}

// The first center set settles the cost.
std::vector<Solution> Fit::solve(const Plan& plan, Images images) {
  std::vector<Solution> solutions;
  const Indices held_out = plan.is_exact() ? Indices() : spare_part(images);
  for (std::size_t set = 0; set < sets_; ++set) {
    const SvmProblem problem{.plan = plan,
                             .classes = classes_of(set),
                             .cost = set == 0 ? tuning().cost : solutions[0].cost,
                             .cost_is_open = set == 0 && cost_is_open(),
                             .seed = options_.seed,
                             .starts = update_ ? update_->svms(classes_of(set)) : std::vector<Svm>(),
                             .held_out = held_out};
    const bool known = update_ && update_->changes_nothing();
    solutions.push_back(known ? Solution{merge_svms(problem.classes, problem.starts), problem.cost}
                              : solve(set, images, problem));
  }
  return solutions;
}

// A solution that an earlier revision of the solver has stored still stands, since a run's results must not change.
io::Key Fit::solution_key() {
  if (solution_key_) return *solution_key_;
  const Solver& solver = plan_.solver();
  const auto completed = [&](io::Key key) {
    key = key.at_revision("stage", revision_of(Stage::kSolve));
    for (std::size_t set = 0; set < sets_; ++set) {
      key = key.with(key_of(tuning().terms(set)), key_of(solver.layers_of(kernel(set, train_size()))));
    }
    return key;
  };
  io::Key key = labelled_key_.with(tuning().cost, plan_.solver_number(), plan_.landmarks);
  solved_by_earlier_revision_ = solver.traits.revision > 1 && is_stored("svms", completed(key));
  if (!solved_by_earlier_revision_) key = solver.revised(key);
  if (!solved_by_earlier_revision_ && !plan_.is_exact()) {
    key = key.with(cost_is_open(), plan_.tune_sample, pick(workspace_.dataset.units, train()));
  }
  return solution_key_.emplace(completed(key));
}

bool Fit::is_stored(const std::string& kind, const io::Key& key) const {
  return workspace_.job.ask_first(
      [&] { return std::filesystem::exists(record_path(workspace_.run.fits(), kind, key)); });
}

Indices Fit::classes_of(std::size_t set) const {
  return sets_ == 1 ? first_indices(workspace_.class_count()) : Indices{set};
}

Indices Fit::sample_of(Images images, std::size_t size) const {
  return workspace_.sample_of(images, {.size = size, .least_of_class = kSampledPerClass, .seed = options_.seed});
}

const TuningSample& Fit::tuning_sample() {
  auto& [images, units] = tuning_sample_;
  if (!images.empty()) return tuning_sample_;
  images = sample_of(train(), plan_.tune_sample);
  units = pick(workspace_.dataset.units, images);
  return tuning_sample_;
}

const std::vector<CenterSet>& Fit::centers() {
  if (centers_.size() == sets_) return centers_;
  const auto timer = workspace_.job.time("cluster");
  std::optional<Clustering> clustering;
  for (std::size_t set = centers_.size(); set < sets_; ++set) {
    centers_.push_back(stored_record(workspace_.job, workspace_.run.fits(), "centers", center_key(set), [&] {
      if (!clustering) clustering.emplace(workspace_, options_, train(), journal());
      return clustering->fit(set, center_key(set));
    }));
  }
  clustering.reset();
  if (!searches_centers(options_)) return centers_;
  searched_ = searched_centers(first_indices(workspace_.store.feature_count()));
  centers_[0] = searched_.put_into(centers_[0], kInnerFolds);
  return centers_;
}

SearchedCenters Fit::searched_centers(const Indices& features) {
  return stored_record(workspace_.job, workspace_.run.fits(), "search", labelled_key_, [&] {
    const Indices spare = spare_part(train());
    const auto may_choose = [&](std::size_t i) { return !std::ranges::binary_search(spare, train()[i]); };
    const Choosers choosers(workspace_, images_where(workspace_.job.world, train(), may_choose), tuning_sample(),
                            options_.seed);
    const BlockSource plain(workspace_, Encoder(options_, workspace_.store.describer().types(), centers_[0]), key_,
                            journal());
    return search_centers(plain, options_, features, choosers, labelled_key_);
  });
}

// An update keeps its model's centers, which hold none that an inner fold had no say in.
void Fit::search_blind_centers() {
  if (!update_ || !searches_centers(options_) || !searched_.centers.empty()) return;
  const auto timer = workspace_.job.time("cluster");
  searched_.centers = searched_centers(features_of(tuning().terms(0))).centers;
  for (std::size_t f = 0; f < searched_.centers.size(); ++f) {
    if (!searched_.centers[f].empty()) searched_.centers[f][kInnerFolds] = centers_[0][f].centers;
  }
}

BlockSource& Fit::source_for(const io::Key& key, const std::function<Encoder()>& make_encoder) {
  Journal& checkpoints = journal();
  if (!source_ || source_key_.value() != key.value()) {
    source_.reset();
    source_ = std::make_unique<BlockSource>(workspace_, make_encoder(), key, checkpoints);
    source_key_ = key;
  }
  return *source_;
}

BlockSource& Fit::source(std::size_t set) {
  const io::Key key = searches_centers(options_) ? labelled_key_.with(judged_fold_)
                                                 : center_key(set).with(options_.key(Stage::kSelect));
  return source_for(key, [&] {
    const CenterSet& own = centers()[set];
    return Encoder(options_, workspace_.store.describer().types(), searched_.put_into(own, judged_fold_));
  });
}

BlockSource& Fit::source_for_tuning(std::size_t set) {
  if (!searches_centers(options_)) return source(set);
  return source_for(labelled_key_.with("inner centers"), [&] {
    CenterSet all = centers()[0];
    Indices reads = first_indices(all.size());
    for (std::size_t fold = 0; fold < kInnerFolds; ++fold) {
      const CenterSet blind = searched_.put_into(centers()[0], fold);
      for (std::size_t f = 0; f < searched_.centers.size(); ++f) {
        if (searched_.centers[f].empty()) continue;
        all.push_back(blind[f]);
        reads.push_back(f);
      }
    }
    return Encoder(options_, workspace_.store.describer().types(), all, reads);
  });
}

std::vector<double> Fit::matched_distances(BlockSource& blocks) {
  Job& job = workspace_.job;
  const auto timer = job.time("select");
  // Where a few images come first, some types will never be selected for the others.
  const Indices screened = screening_images(workspace_, options_, tuning_sample().images);
  const Indices sample = screened.empty() ? tuning_sample().images : pick(tuning_sample().images, screened);
  const Indices features = first_indices(workspace_.store.feature_count());
  const Indices selected = first_indices(blocks.encoder().size());  // tuning will need them all
  const Team team{job.world.rank(), job.world.size(), job.reduction()};
  std::vector<MatchedDistance> measures;
  for (const std::size_t f : features) measures.emplace_back(options_.kernel.kind, blocks.encoder().dimension(f), team);
  if (!plan_.spread_tuning || !screened.empty()) blocks.gather(sample, selected);
  blocks.in_pieces(sample, selected, [&](Range /*piece*/, const Encoded& items) {
    for (const std::size_t f : features) measures[f].add(items.features[f]);
  });
  std::vector<double> distances;
  distances.reserve(measures.size());
  for (const MatchedDistance& measure : measures) distances.push_back(measure.value());
  return distances;
}

Tuning Fit::tune(CrossValidation& validation) {
  Tuning tuning{.images = tuning_sample().images.size()};
  for (std::size_t set = 0; set < sets_; ++set) {
    BlockSource& blocks = source_for_tuning(set);
    validation.add(blocks, classes_of(set), tuning.distances.emplace_back(matched_distances(blocks)));
  }
  validation.choose(tuning, plan_.leans_narrow(train_size()));
  return tuning;
}

const Tuning& Fit::tuning() {
  if (tuning_) return *tuning_;
  return tuning_.emplace(
      stored_record(workspace_.job, workspace_.run.fits(), "tuning", tuning_key().with(kOnInnerFolds), [&] {
        CrossValidation validation(workspace_, options_, plan_, tuning_sample(), {});
        Tuning tuned = tune(validation);
        if (needs_blind_tuning()) blind_tuning(&validation);  // while their matrices are at hand
        return tuned;
      }));
}

bool Fit::is_tuned() { return is_stored("tuning", tuning_key().with(kOnInnerFolds)); }

Lineage Fit::lineage() {
  Lineage lineage{.cost = cost_, .updated = update_.has_value(), .choosers = searched_.choosers};
  if (plan_.is_exact()) lineage.marks = marks_of(workspace_.dataset, train());
  return lineage;
}

void Fit::store_blocks() {
  const bool solved = is_stored("svms", solution_key());
  for (std::size_t set = 0; set < sets_ && !solved; ++set) {
    TrainingRows own = rows(set, train());
    plan_.solver().prepare(own);
  }
}

const std::vector<Solution>& Fit::machines() {
  if (!machines_.empty()) return machines_;
  machines_ = first_ranks_record(workspace_.job, workspace_.run.fits(), "svms", solution_key(),
                                 [&] { return solve(plan_, train()); });
  machines_.resize(sets_);
  if (workspace_.job.world.is_root()) review_machines();
  return machines_;
}

void Fit::review_machines() {
  cost_ = machines_[0].cost > 0 ? machines_[0].cost : tuning().cost;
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

io::Key Fit::decisions_key() { return solution_key().with(workspace_.contents(test())); }

SpreadRows Fit::decide(Images images, Images train, const std::vector<Solution>& solutions) {
  SpreadRows all;
  for (std::size_t set = 0; set < sets_; ++set) {
    SpreadRows own = imk::decide(source(set), images, train, tuning().terms(set), solutions[set]);
    if (sets_ == 1) return own;
    if (set == 0) all = {Matrix(own.local.rows, workspace_.class_count()), own.first, own.total};
    place_columns(own.local, {set}, all.local);
  }
  return all;
}

SpreadRows Fit::decide_inner_fold(std::size_t inner_fold, const Plan& plan, Images train, Images test) {
  judged_fold_ = inner_fold;
  SpreadRows decided = decide(test, train, solve(plan, train));
  judged_fold_ = kInnerFolds;
  return decided;
}

const SpreadRows& Fit::decisions() {
  const auto compute = [&] { return decide(test(), train(), machines()); };
  if (!decisions_)
    decisions_ = spread_record(workspace_.job, workspace_.run.fits(), "decisions", decisions_key(), compute);
  return *decisions_;
}

void Fit::release(bool finished) {
  source_.reset();
  machines_.clear();
  train_.reset();
  if (finished) journal().discard();
  journal_.reset();
  workspace_.job.activity.clear();
}

}  // namespace imk
