#include <doctest/doctest.h>

#include "model/importance.hpp"
#include "model/model.hpp"
#include "support/example_model.hpp"

namespace gbdt::testing {
namespace {

TEST_CASE("validate_model rejects each defect that would make evaluation unsafe") {
  Model model = make_single_tree_model();
  Tree& tree = std::get<EnsembleNode>(model.nodes[0]).trees[0];
  REQUIRE_NOTHROW(validate_model(model));
  SUBCASE("a cycle") { tree.splits[3].left = 1; }
  SUBCASE("a leaf index out of range") { tree.splits[3].left = encode_leaf(5); }
  SUBCASE("a leaf with two parents") { tree.splits[3].left = encode_leaf(0); }
  SUBCASE("a split on the ensemble's output") { tree.splits[0].slot = 3; }
  SUBCASE("a missing category set") { tree.splits[0].category_set_index = 0; }
  SUBCASE("a missing leaf value") { tree.values.pop_back(); }
  SUBCASE("an output index out of range") { tree.first_output = 1; }
  SUBCASE("no link node") { model.nodes.pop_back(); }
  CHECK_THROWS_AS(validate_model(model), InputError);
}

TEST_CASE("split covers and slot importances are sums over the tree") {
  const Model model = make_single_tree_model();
  const Tree& tree = std::get<EnsembleNode>(model.nodes[0]).trees[0];
  CHECK(tree.compute_split_covers() == std::vector<double>{100, 50, 50, 30});
  std::vector<double> importances =
      compute_slot_importances(model, [](double gain) { return gain; });
  importances.resize(model.column_count());
  CHECK(importances == std::vector<double>{9, 4, 2});
}

}  // namespace
}  // namespace gbdt::testing
