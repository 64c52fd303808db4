#include <doctest/doctest.h>

#include <atomic>
#include <set>
#include <stdexcept>

#include "runtime/random.hpp"
#include "runtime/thread_pool.hpp"
#include "support/barrier.hpp"

namespace gbdt::testing {
namespace {

TEST_CASE("parallel_for runs each task once, on a worker index that no other task is using") {
  for (const size_t thread_count : {1, 2, 5, 70}) {
    ThreadPool pool(thread_count);
    for (const size_t task_count : {0, 1, 3, 1000}) {
      std::vector<int> run_counts(task_count);
      std::vector<std::atomic<int>> active_counts(thread_count);
      std::atomic<bool> has_overlap = false;
      pool.parallel_for(task_count, [&](size_t task_index, size_t worker_index) {
        if (++active_counts.at(worker_index) > 1) has_overlap = true;
        ++run_counts[task_index];
        --active_counts[worker_index];
      });
      CHECK(run_counts == std::vector<int>(task_count, 1));
      CHECK_FALSE(has_overlap.load());
    }
  }
}

TEST_CASE("parallel_for rethrows a task's exception, and the pool remains usable") {
  ThreadPool pool(3);
  const auto fail_task_17 = [](size_t task_index, size_t) {
    if (task_index == 17) throw std::out_of_range("task 17");
  };
  CHECK_THROWS_WITH_AS(pool.parallel_for(100, fail_task_17), "task 17", std::out_of_range);
  std::atomic<size_t> index_sum = 0;
  pool.parallel_for(100, [&](size_t task_index, size_t) { index_sum += task_index; });
  CHECK(index_sum.load() == 4950);
}

TEST_CASE("the cancellation callback runs on the calling thread and stops nested pools") {
  const std::thread::id caller_id = std::this_thread::get_id();
  ThreadPool pool(3, [&] {
    throw std::runtime_error(std::this_thread::get_id() == caller_id ? "caller" : "worker");
  });
  const auto run_until_cancelled = [&](size_t, size_t) {
    NestedThreadPool nested(pool, 1);
    while (true) {
      nested.get_pool().throw_if_cancelled();
      std::this_thread::yield();
    }
  };
  CHECK_THROWS_WITH(pool.parallel_for(3, run_until_cancelled), "caller");
}

TEST_CASE("nested pools run each task once, on no more threads than the top-level pool has") {
  constexpr size_t kThreadCount = 4;
  constexpr size_t kJobCount = 50;
  ThreadPool pool(kThreadCount);
  std::mutex mutex;
  std::set<std::thread::id> thread_ids;
  std::vector<int> run_counts(size_t{5} * 3 * 7);
  std::atomic<bool> has_overlap = false;
  pool.parallel_for(5, [&](size_t trial, size_t) {
    ThreadPool trial_pool(pool, 3);
    trial_pool.parallel_for(3, [&](size_t fold, size_t) {
      ThreadPool fold_pool(trial_pool, 2);
      std::vector<std::atomic<int>> active_counts(fold_pool.size());
      for (size_t job = 0; job < kJobCount; ++job) {
        fold_pool.parallel_for(7, [&](size_t task_index, size_t worker_index) {
          if (++active_counts.at(worker_index) > 1) has_overlap = true;
          ++run_counts[(trial * 3 + fold) * 7 + task_index];
          --active_counts[worker_index];
          const std::scoped_lock lock(mutex);
          thread_ids.insert(std::this_thread::get_id());
        });
      }
    });
  });
  CHECK(run_counts == std::vector<int>(run_counts.size(), kJobCount));
  CHECK_FALSE(has_overlap.load());
  CHECK(thread_ids.size() <= kThreadCount);
}

TEST_CASE("a nested pool gets the threads of finished tasks, including the top-level caller") {
  constexpr size_t kThreadCount = 3;
  ThreadPool pool(kThreadCount);
  for (size_t nesting_worker = 0; nesting_worker < kThreadCount; ++nesting_worker) {
    // Each barrier opens only if its tasks run on kThreadCount threads at once.
    Barrier outer_barrier(kThreadCount);
    Barrier inner_barrier(kThreadCount);
    pool.parallel_for(kThreadCount, [&](size_t, size_t worker_index) {
      outer_barrier.arrive_and_wait();
      if (worker_index != nesting_worker) return;
      ThreadPool(pool, kThreadCount).parallel_for(kThreadCount, [&](size_t, size_t) {
        inner_barrier.arrive_and_wait();
      });
    });
    CHECK(inner_barrier.get_completed_phase_count() == 1);
  }
}

TEST_CASE("an exception in a nested pool cancels its siblings and reaches the top-level caller") {
  ThreadPool pool(4);
  const auto run_nested_jobs = [&](size_t outer_index, size_t) {
    ThreadPool nested_pool(pool, 2);
    while (true) {
      nested_pool.parallel_for(4, [&](size_t inner_index, size_t) {
        if (outer_index == 0 && inner_index == 3) throw std::out_of_range("nested task");
      });
    }
  };
  CHECK_THROWS_WITH_AS(pool.parallel_for(2, run_nested_jobs), "nested task", std::out_of_range);
}

TEST_CASE("parallel_sum_blocks is bit-identical for every thread count") {
  constexpr size_t kRowCount = 50'001;
  const auto sum_rows = [](IndexRange rows) {
    double sum = 0;
    for (size_t row = rows.begin; row < rows.end; ++row) sum += sample_uniform(1, row);
    return sum;
  };
  const double expected = ThreadPool(1).parallel_sum_blocks(kRowCount, sum_rows);
  CHECK(expected == doctest::Approx(sum_rows({0, kRowCount})).epsilon(1e-12));
  for (const size_t thread_count : {2, 7})
    CHECK(ThreadPool(thread_count).parallel_sum_blocks(kRowCount, sum_rows) == expected);
}

}  // namespace
}  // namespace gbdt::testing
