#pragma once
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ferrite {

/// The size of the one parameter of a batched CUDA kernel.
inline constexpr size_t kLaunchTableWords = 2048;

/// Several launches of one kernel, whose blocks follow each other in one grid. The words are the number of entries,
/// and then for each its first block and its arguments.
class LaunchTable {
 public:
  [[nodiscard]] bool has_room_for(std::span<const int64_t> arguments, int64_t blocks) const {
    return used_ + 1 + arguments.size() <= kLaunchTableWords && blocks_ + blocks <= INT32_MAX;
  }

  void add(std::span<const int64_t> arguments, int64_t blocks) {
    ++words_[0];
    words_.at(used_++) = blocks_;
    for (int64_t word : arguments) words_.at(used_++) = word;
    blocks_ += blocks;
  }

  [[nodiscard]] int64_t blocks() const { return blocks_; }
  [[nodiscard]] std::span<int64_t> words() { return words_; }

 private:
  std::vector<int64_t> words_ = std::vector<int64_t>(kLaunchTableWords);
  size_t used_ = 1;
  int64_t blocks_ = 0;
};

}  // namespace ferrite
