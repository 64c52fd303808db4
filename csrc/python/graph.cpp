#include "python/graph.hpp"

#include "model/fields.hpp"
#include "python/input.hpp"

namespace gbdt::python {
namespace {

class GraphWriter {
 public:
  void operator()(const char* name, const auto& value) { dict_[name] = convert_to_object(value); }

  template <class T>
  static py::object convert_to_object(const T& value) {
    if constexpr (Arithmetic<T>) {
      return py::cast(value);
    } else if constexpr (std::is_enum_v<T>) {
      return py::cast(get_enum_names(value)[static_cast<size_t>(value)]);
    } else {
      GraphWriter writer;
      visit_fields(writer, value);
      return writer.dict_;
    }
  }

  static py::object convert_to_object(const std::string& text) { return convert_to_python(text); }
  static py::object convert_to_object(const Category& category) {
    return convert_to_python(category);
  }

  static py::object convert_to_object(const Node& node) {
    py::object dict =
        std::visit([](const auto& alternative) { return convert_to_object(alternative); }, node);
    dict["kind"] = kNodeNames[node.index()];
    return dict;
  }

  template <class T>
  static py::object convert_to_object(const std::vector<T>& values) {
    if constexpr (Arithmetic<T>) {
      return py::array_t<T>(std::ssize(values), values.data());
    } else {
      py::list list;
      for (const T& value : values) list.append(convert_to_object(value));
      return list;
    }
  }

 private:
  py::dict dict_;
};

size_t find_name_index(const auto& names, const py::handle& name) {
  const size_t index = std::ranges::find(names, name.cast<std::string>()) - names.begin();
  require_valid(index < names.size(), "it has an unknown node kind or enum value");
  return index;
}

struct GraphReader {
  py::dict dict;

  void operator()(const char* name, auto& value) const {
    if (dict.contains(name)) read(dict[name], value);
  }

  template <class T>
  static void read(const py::object& object, T& value) {
    if constexpr (Arithmetic<T>) {
      value = convert_exactly<T>(object.cast<double>());
    } else if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(find_name_index(get_enum_names(value), object));
    } else {
      const GraphReader reader{object};
      visit_fields(reader, value);
    }
  }

  static void read(const py::object& object, std::string& text) {
    text = object.cast<std::string>();
  }

  static void read(const py::object& object, Category& category) {
    std::optional<Category> converted = convert_to_category(object);
    if (!converted) throw_input_error("a category or a class label cannot be a missing value");
    category = std::move(*converted);
  }

  // A bound Schema is copied directly, which is much faster than reading a dictionary per column.
  static void read(const py::object& object, Schema& schema) {
    if (py::isinstance<Schema>(object)) {
      schema = object.cast<const Schema&>();
      return;
    }
    const GraphReader reader{object};
    visit_fields(reader, schema);
  }

  static void read(const py::object& object, Node& node) {
    emplace_alternative(node, find_name_index(kNodeNames, object["kind"]),
                        [&](auto& alternative) { read(object, alternative); });
  }

  template <class T>
  static void read(const py::object& object, std::vector<T>& values) {
    if constexpr (Arithmetic<T>) {
      const py::array_t<double, py::array::c_style | py::array::forcecast> numbers(object);
      values.resize(numbers.size());
      std::transform(numbers.data(), numbers.data() + numbers.size(), values.begin(),
                     convert_exactly<T>);
    } else {
      for (const py::handle& item : object)
        read(py::reinterpret_borrow<py::object>(item), values.emplace_back());
    }
  }
};

}  // namespace

py::object convert_to_graph(const Model& model) { return GraphWriter::convert_to_object(model); }

py::object convert_to_graph(const std::vector<Node>& nodes) {
  return GraphWriter::convert_to_object(nodes);
}

Node convert_to_node(const py::dict& node_dict) {
  Node node;
  GraphReader::read(node_dict, node);
  return node;
}

Model convert_from_graph(const py::dict& graph, std::vector<Node> initial_nodes) {
  Model model{.schema = {}, .nodes = std::move(initial_nodes)};
  GraphReader::read(graph, model);
  validate_model(model);
  return model;
}

}  // namespace gbdt::python
