// Several threads predict with one shared model. Each thread has a separate Row for single
// requests, and also scores a batch. The argument is the model file that train_and_score writes.
#include <future>
#include <gbdt/gbdt.hpp>
#include <iostream>
#include <vector>

namespace {

constexpr size_t kRequestCount = 20'000;

// Returns the number of single-row predictions that equal the batch predictions.
size_t count_matching_requests(const gbdt::Model& model, size_t worker_index) {
  std::vector<double> months;
  std::vector<const char*> plans;
  for (size_t i = worker_index; i < worker_index + kRequestCount; ++i) {
    months.push_back(static_cast<double>(i % 50));
    plans.push_back(i % 3 == 0 ? "monthly" : "unseen category");
  }
  gbdt::Table batch(kRequestCount);
  batch.add("plan", plans.data());
  batch.add("months", months.data());
  const std::vector<double> expected = model.predict(batch, {2, nullptr, nullptr});

  gbdt::Row row(model);
  const size_t months_column = model.column("months");
  const size_t plan_column = model.column("plan");
  size_t match_count = 0;
  for (size_t i = 0; i < kRequestCount; ++i) {
    row.set(months_column, months[i]);
    row.set(plan_column, plans[i]);
    match_count += row.predict()[1] == expected[2 * i + 1] ? 1 : 0;
  }
  return match_count;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: score_in_threads MODEL");
  const gbdt::Model model = gbdt::Model::load(argv[1]);
  std::vector<std::future<size_t>> workers(4);
  for (size_t w = 0; w < workers.size(); ++w)
    workers[w] = std::async(std::launch::async, count_matching_requests, std::cref(model), w);
  size_t match_count = 0;
  for (std::future<size_t>& worker : workers) match_count += worker.get();
  std::cout << match_count << " of " << workers.size() * kRequestCount
            << " requests match the batch predictions\n";
  return match_count == workers.size() * kRequestCount ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
