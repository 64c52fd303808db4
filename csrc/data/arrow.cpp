#include "data/arrow.hpp"

#include <memory>
#include <string_view>
#include <unordered_set>

#include "runtime/error.hpp"
#include "runtime/system_resources.hpp"

namespace gbdt {
namespace {

// A table with fewer values is read faster than a thread starts.
constexpr size_t kMinParallelValueCount = 100'000;

// Allocates an empty ArrowSchema or ArrowArray for a producer to fill. The deleter calls the
// producer's release callback.
template <class T>
std::shared_ptr<T> allocate_arrow_struct() {
  return {new T{}, [](T* arrow_struct) {
            if (arrow_struct->release != nullptr) arrow_struct->release(arrow_struct);
            delete arrow_struct;
          }};
}

void check_stream_status(ArrowArrayStream& stream, int status) {
  if (status == 0) return;
  const char* message = stream.get_last_error(&stream);
  throw_input_error(ErrorArgument{"X"}, " could not be read: ",
                    message != nullptr ? message : "its Arrow stream failed");
}

std::shared_ptr<ArrowSchema> read_stream_type(ArrowArrayStream& stream) {
  const auto type = allocate_arrow_struct<ArrowSchema>();
  check_stream_status(stream, stream.get_schema(&stream, type.get()));
  return type;
}

// Returns the stream's non-empty arrays.
std::vector<ArrowChunk> read_stream_chunks(ArrowArrayStream& stream, SharedOwners& owners,
                                           const ThreadPool::CancellationCallback& callback) {
  ThreadPool polling_pool(1, callback);
  std::vector<ArrowChunk> chunks;
  while (true) {
    polling_pool.throw_if_cancelled();
    const auto array = allocate_arrow_struct<ArrowArray>();
    check_stream_status(stream, stream.get_next(&stream, array.get()));
    if (array->release == nullptr) return chunks;
    owners.push_back(array);
    const auto offset = static_cast<size_t>(array->offset);
    if (array->length > 0) chunks.push_back({array.get(), {offset, offset + array->length}});
  }
}

// Returns the indices of the children that `expected_schema` names, or of all children if it has no
// column names.
std::vector<int64_t> select_children(const ArrowSchema& struct_type,
                                     const Schema* expected_schema) {
  std::unordered_set<std::string_view> expected_names;
  if (expected_schema != nullptr && expected_schema->has_column_names) {
    for (const ColumnSchema& column : expected_schema->columns) expected_names.insert(column.name);
  }
  std::vector<int64_t> child_indices;
  for (int64_t child_index = 0; child_index < struct_type.n_children; ++child_index) {
    const char* name = struct_type.children[child_index]->name;
    if (expected_names.empty() || expected_names.contains(name != nullptr ? name : ""))
      child_indices.push_back(child_index);
  }
  return child_indices;
}

}  // namespace

InputColumn read_arrow_chunked_array(ArrowArrayStream& stream, std::string_view name,
                                     SharedOwners& owners) {
  const auto type = read_stream_type(stream);
  return read_arrow_column(*type, name, read_stream_chunks(stream, owners, {}), owners);
}

InputTable read_arrow_table(ArrowArrayStream& stream, const Schema* expected_schema,
                            long long n_jobs, const ThreadPool::CancellationCallback& callback) {
  const auto type = read_stream_type(stream);
  if (std::string_view(type->format) != "+s")
    throw_input_error(ErrorArgument{"X"}, " is a single column, and must be a table");
  InputTable input;
  input.has_column_names = true;
  const std::vector<ArrowChunk> batches = read_stream_chunks(stream, input.owners, callback);
  for (const ArrowChunk& batch : batches) input.row_count += batch.rows.size();
  const uint8_t* missing_rows = read_arrow_nulls(batches, input.owners);
  const std::vector<int64_t> child_indices = select_children(*type, expected_schema);
  const size_t column_count = child_indices.size();
  input.columns.resize(column_count);
  std::vector<SharedOwners> column_owners(column_count);
  const bool is_small = input.row_count * column_count < kMinParallelValueCount;
  ThreadPool pool(is_small ? 1 : resolve_thread_count(n_jobs), callback);
  pool.parallel_for(column_count, [&](size_t column, size_t) {
    input.columns[column] = read_arrow_child(*type, child_indices[column], batches,
                                             column_owners[column], missing_rows);
  });
  keep_alive(input.owners, std::move(column_owners));
  return input;
}

}  // namespace gbdt
