// Evaluates pair slots in hybrid rows, which take one input of the pair from a block of explained
// rows and the other from a synthetic background row.
#pragma once

#include <map>
#include <vector>

#include "explain/category_hybrids.hpp"
#include "explain/sample_masks.hpp"
#include "explain/tree_shap.hpp"

namespace gbdt {

class PairHybrids {
 public:
  PairHybrids(const Model& model, const ShapFeatureMap& features, const SlotMatrix& explained,
              const SlotMatrix& background);

  // Writes the samples that go left at `split`, which reads a pair slot. Sample i has background
  // row first_background_row + i. It takes the pair's first input from the explained row if its bit
  // is set in `is_first_explained`, and otherwise the second.
  void compute_left_masks(const Tree& tree, const Tree::Split& split, size_t first_background_row,
                          SampleMask is_first_explained, uint64_t* left_masks);

  // Returns, for each explained row, the mean of `term` over the background, with pair input
  // `explained_side` (0 or 1) from the explained row.
  std::vector<double> compute_term_means(const AdditiveForm::LinearTerm& term,
                                         size_t explained_side);

 private:
  struct SlotSource {
    const Node* node = nullptr;
    size_t output = 0;
  };

  struct InputCategories {
    CategoryIndex explained;
    CategoryIndex background;
  };

  // The values of a CategoryCombinationNode's output, or of a lookup of one.
  struct CategoryPair {
    const CategoryLookupNode* lookup;  // null for the combination itself
    size_t output;
    uint32_t unseen_id;
    std::array<const InputCategories*, 2> inputs;
    const std::array<SeenHybridLists, 2>* seen_hybrids;  // by explained side

    double get_value(uint32_t combination_id) const {
      return lookup != nullptr ? double{lookup->get_values(combination_id)[output]}
                               : combination_id;
    }
  };

  std::array<const double*, 2> get_inputs(const SlotMatrix& matrix, SlotIndex slot) const;
  CategoryPair get_category_pair(SlotIndex slot);

  const ShapFeatureMap& features_;
  const SlotMatrix& explained_;
  const SlotMatrix& background_;
  std::vector<SlotSource> slot_sources_;  // by slot
  // The entries of these two are created on first use.
  std::map<ColumnIndex, InputCategories> input_categories_;
  std::map<SlotIndex, std::array<SeenHybridLists, 2>> seen_hybrids_;  // by combination slot
  std::array<std::vector<SampleMask>, 2> category_masks_;  // by explained side and category index
};

}  // namespace gbdt
