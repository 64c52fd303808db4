#include "model/rounds.hpp"

#include <charconv>

#include "model/linear_leaves.hpp"
#include "model/metadata.hpp"

namespace gbdt {
namespace {

// How the rounds' outputs are combined.
enum class RoundAggregation : uint8_t { sum, mean, weighted_vote, weighted_median };

struct RoundLayout {
  size_t ensemble_index = 0;  // in Model::nodes
  size_t trees_per_round = 1;
  size_t round_count = 0;
  RoundAggregation aggregation = RoundAggregation::sum;
};

// Returns the index of the only ensemble node. The graph of a stack has several ensemble or link
// nodes, or no ensemble node.
std::optional<size_t> find_single_ensemble(const Model& model) {
  const auto is_ensemble = [](const Node& node) {
    return std::holds_alternative<EnsembleNode>(node);
  };
  const auto is_link = [](const Node& node) { return std::holds_alternative<LinkNode>(node); };
  if (std::ranges::count_if(model.nodes, is_ensemble) != 1 ||
      std::ranges::count_if(model.nodes, is_link) != 1)
    return std::nullopt;
  return std::ranges::find_if(model.nodes, is_ensemble) - model.nodes.begin();
}

// An imported model's divisor includes constant factors, so its importer records the exceptions to
// one tree for each output and round, and to summed rounds.
void read_imported_layout(const Model& model, const EnsembleNode& ensemble, RoundLayout& layout) {
  if (const std::string* count = find_metadata_value(model, "trees_per_round"))
    std::from_chars(count->data(), count->data() + count->size(), layout.trees_per_round);
  const std::string* averages_rounds = find_metadata_value(model, "averages_rounds");
  const bool divides_by_round_count =  // decides for an older file, which has no such entry
      ensemble.divisor > 1 && ensemble.divisor * static_cast<double>(layout.trees_per_round) ==
                                  static_cast<double>(ensemble.trees.size());
  if (averages_rounds != nullptr ? *averages_rounds == "True" : divides_by_round_count)
    layout.aggregation = RoundAggregation::mean;
}

std::optional<RoundLayout> find_round_layout(const Model& model) {
  const std::optional<size_t> ensemble_index = find_single_ensemble(model);
  if (!ensemble_index) return std::nullopt;
  const auto& ensemble = std::get<EnsembleNode>(model.nodes[*ensemble_index]);
  const size_t tree_count = ensemble.trees.size();
  RoundLayout layout{.ensemble_index = *ensemble_index};
  if (tree_count == 0) return layout;
  layout.trees_per_round = ensemble.output_count() / ensemble.trees[0].output_count;
  if (const auto* median = std::get_if<WeightedMedianNode>(&model.nodes[*ensemble_index + 1])) {
    if (median->weights.size() != tree_count || *ensemble_index + 3 != model.nodes.size())
      return std::nullopt;
    layout.trees_per_round = 1;
    layout.aggregation = RoundAggregation::weighted_median;
  } else if (find_metadata_value(model, "imported_from") != nullptr) {
    read_imported_layout(model, ensemble, layout);
  } else if (find_metadata_value(model, "loss") != nullptr) {  // the divisor is the fold count
    layout.trees_per_round *=
        static_cast<size_t>(std::min(ensemble.divisor, static_cast<double>(tree_count + 1)));
  } else {
    layout.aggregation = model.link().kind == LinkKind::identity ? RoundAggregation::mean
                                                                 : RoundAggregation::weighted_vote;
  }
  if (layout.trees_per_round == 0 || tree_count % layout.trees_per_round != 0) return std::nullopt;
  layout.round_count = tree_count / layout.trees_per_round;
  return layout;
}

// Returns `group_size` consecutive elements of `values` for each round in `slice`.
template <class T>
std::vector<T> select_rounds(const std::vector<T>& values, RoundSlice slice, size_t group_size) {
  std::vector<T> selected;
  for (size_t round = slice.begin; round < slice.end; round += slice.step) {
    const auto group = std::span(values).subspan(round * group_size, group_size);
    selected.insert(selected.end(), group.begin(), group.end());
  }
  return selected;
}

// The largest leaf magnitude of an AdaBoost tree is proportional to its estimator weight.
double sum_vote_weights(const std::vector<Tree>& trees) {
  double weight_sum = 0;
  for (const Tree& tree : trees) {
    double weight = 0;
    for (const double value : tree.values) weight = std::max(weight, std::abs(value));
    weight_sum += weight;
  }
  return weight_sum;
}

EnsembleNode slice_ensemble(const EnsembleNode& ensemble, const RoundLayout& layout,
                            RoundSlice slice) {
  EnsembleNode sliced{.base_scores = ensemble.base_scores,
                      .trees = select_rounds(ensemble.trees, slice, layout.trees_per_round),
                      .divisor = ensemble.divisor};
  if (layout.aggregation == RoundAggregation::mean) {
    sliced.divisor = ensemble.divisor * static_cast<double>(sliced.trees.size()) /
                     static_cast<double>(ensemble.trees.size());
  } else if (layout.aggregation == RoundAggregation::weighted_vote) {
    sliced.divisor *= sum_vote_weights(sliced.trees) / sum_vote_weights(ensemble.trees);
  } else if (layout.aggregation == RoundAggregation::weighted_median) {
    sliced.base_scores.assign(sliced.trees.size(), 0);
    for (uint32_t index = 0; index < sliced.trees.size(); ++index)
      sliced.trees[index].first_output = index;
  }
  return sliced;
}

}  // namespace

std::optional<size_t> get_round_count(const Model& model) {
  const std::optional<RoundLayout> layout = find_round_layout(model);
  return layout ? std::optional(layout->round_count) : std::nullopt;
}

Model slice_rounds(const Model& model, RoundSlice slice) {
  const std::optional<RoundLayout> layout = find_round_layout(model);
  if (!layout) throw_input_error("a stack has no rounds to select");
  if (slice.begin > slice.end || slice.end > layout->round_count || slice.step == 0) {
    throw_input_error("cannot select the rounds from ", slice.begin, " to ", slice.end,
                      " with step ", slice.step, " of a model that has ", layout->round_count);
  }
  slice.step = std::min(slice.step, layout->round_count + 1);  // prevents overflow
  const bool is_empty = slice.begin == slice.end;
  if (is_empty && layout->aggregation != RoundAggregation::sum)
    throw_input_error("this model averages its rounds, so at least one must be selected");

  const auto ensemble_node = model.nodes.begin() + static_cast<ptrdiff_t>(layout->ensemble_index);
  Model sliced{.schema = model.schema,
               .nodes = {model.nodes.begin(), ensemble_node},
               .classes = model.classes,
               .metadata = model.metadata};
  LinkNode link = model.link();
  const std::vector<SlotIndex> ensemble_slots =
      sliced.add_node(slice_ensemble(std::get<EnsembleNode>(*ensemble_node), *layout, slice));
  if (layout->aggregation == RoundAggregation::weighted_median) {
    const std::vector<double>& weights = std::get<WeightedMedianNode>(ensemble_node[1]).weights;
    link.inputs =
        sliced.add_node(WeightedMedianNode{ensemble_slots, select_rounds(weights, slice, 1)});
  } else if ((slice.begin == 0 && !is_empty) || has_linear_leaves(model)) {
    // The remaining nodes add the linear term, or apply the leaves' slopes.
    sliced.nodes.insert(sliced.nodes.end(), ensemble_node + 1, model.nodes.end() - 1);
  } else {
    link.inputs = ensemble_slots;
  }
  sliced.add_node(std::move(link));
  validate_model(sliced);
  return sliced;
}

}  // namespace gbdt
