#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>

#include "json_schema/document.hpp"

namespace weir::json_schema {

/// The schemas that have an address: a document, what has an `$id`, and `address#anchor`.
using Addresses = absl::flat_hash_map<std::string, const Node*>;

/// A linked document that another may refer to.
struct Import {
  ByteView name;
  const Node* root = nullptr;
  const Addresses* addresses = nullptr;
};

/// Checks that `root` is a schema of any draft from 4 to 2020-12, and sets the target of each
/// `$ref` to a part of it or of an import. Nothing is ever fetched.
[[nodiscard]] Result<Addresses> link(Node& root, std::span<const Import> imports);

}  // namespace weir::json_schema
