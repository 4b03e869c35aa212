#pragma once

#include <functional>
#include <set>

#include "lake/checked_file.hpp"

namespace weir::catalog {
struct Stream;
}
namespace weir::streams {
class Streams;
}

namespace weir::lake {

struct Columns;

constexpr const char* folder = "lake";

/// A table, and how its stream stands for one reader.
struct View {
  /// Null if the stream has no Parquet.
  TableHandle table;
  Present present;
};

/// Which Parquet files each stream has, and the objects of the folder `lake`. Thread-safe. Its
/// calls block unless they say otherwise.
class Lake {
 public:
  [[nodiscard]] static Result<std::unique_ptr<Lake>> open(streams::Streams& streams);
  /// Destroy it only once `streams` runs no more callbacks.
  ~Lake();

  /// Null unless the stream's Parquet is kept current. Does not block.
  [[nodiscard]] TableHandle find(StreamId stream) const;
  /// Does not block.
  [[nodiscard]] std::vector<StreamId> list() const;

  /// For a reader that found these columns at this cut. It costs nothing for a stream that has no
  /// table. See `usable_runs`.
  [[nodiscard]] Result<View> view(const catalog::Stream& stream, LogicalTime cut,
                                  const Columns& columns);
  /// As `CheckedFile::open`.
  [[nodiscard]] Result<std::shared_ptr<const CheckedFile>> open_file(FileHandle file) const;

  /// Call these two before anything is built. `changed` is told of each change to a stream's table,
  /// on any thread, and must not block.
  void follow(std::function<void(StreamId)> changed);
  /// A file that has left its table is deleted once no handle of it lives and its object is not
  /// among those that `named` gives for its stream, also after a restart. That may block.
  void keep_named(std::function<Result<std::set<std::string>>(StreamId)> named);

  // The rest is for the builder, which makes one change to a stream at a time.

  /// The table's, which has no columns if there is none or its object is lost.
  [[nodiscard]] Result<std::shared_ptr<const Schema>> schema_of(const Table& table);
  /// As a reader's, and also for a stream that has no table yet.
  [[nodiscard]] Result<Present> present_of(const Table& table, const catalog::Stream& stream,
                                           LogicalTime cut, const Columns& columns);
  /// Names the file's object and stores it. Unless it joins a table, it is deleted with its handle.
  [[nodiscard]] Status store(StreamId stream, const std::shared_ptr<File>& file, ByteView contents);
  /// Durably replaces the stream's table, and its schema unless that is null.
  [[nodiscard]] Result<TableHandle> commit(Table table, const Schema* schema);
  [[nodiscard]] Status remove(StreamId stream);

  /// Lists the folder, to find objects that nothing refers to and those that are missing. Returns
  /// the streams that have missing or damaged files.
  [[nodiscard]] Result<std::vector<StreamId>> sweep();
  /// Deletes the objects that are no longer needed, of one stream or all. Returns the names of
  /// those that have left their tables but are still in use.
  [[nodiscard]] Result<std::vector<std::string>> collect(std::optional<StreamId> stream);

 private:
  struct State;
  explicit Lake(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace weir::lake
