#pragma once
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ferrite {

/// Programs and machine code on disk, which any number of threads and processes may share.
///
/// An entry is one file, named by its key's digest, that appears by a rename and starts with a checksum over its name
/// and its bytes. One that is damaged, or that another user could have written, is a miss. A failure to write is
/// ignored.
class Cache {
 public:
  static constexpr int64_t kDefaultLimit = int64_t{2} << 30;

  /// Keeps nothing.
  Cache() = default;
  /// Entries lie in a folder of `root` that is this user's alone.
  explicit Cache(const std::filesystem::path& root, int64_t limit = kDefaultLimit);

  /// Returns what this build of Ferrite has kept for `key`.
  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;
  void keep(std::string_view key, const std::string& bytes) const;
  std::string find_or_make(std::string_view key, const std::function<std::string()>& make) const;

  struct Entry {
    std::string name;
    int64_t bytes;  // on disk
    std::filesystem::file_time_type last_use;
  };
  /// Includes what killed writers have left.
  [[nodiscard]] std::vector<Entry> entries() const;
  /// Removes the least recently used entries until at most `bytes` are left.
  void shrink_to(int64_t bytes) const;

  /// These move whole files between caches. Both refuse a damaged one.
  [[nodiscard]] std::optional<std::string> read_file(const std::string& name) const;
  [[nodiscard]] bool write_file(const std::string& name, std::string_view contents) const;

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] int64_t limit() const { return limit_; }

 private:
  [[nodiscard]] bool has_private_folder() const;
  void account_for(int64_t bytes) const;

  std::filesystem::path folder_;
  int64_t limit_ = 0;
};

}  // namespace ferrite
