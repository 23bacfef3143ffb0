#include "cache/cache.h"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "support/parallel.h"

namespace ferrite {
namespace {

namespace fs = std::filesystem;

class CacheTest : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root_); }

  [[nodiscard]] const fs::path& root() const { return root_; }

  static std::string code_for(const std::string& key) { return std::string(5000, key.back()) + key; }

  static bool hits(const Cache& cache, const std::string& key) {
    bool is_made = false;
    const std::string found = cache.find_or_make(key, [&] {
      is_made = true;
      return code_for(key);
    });
    EXPECT_EQ(found, code_for(key));
    return !is_made;
  }

  static fs::path only_entry(const Cache& cache) { return cache.folder() / cache.entries().at(0).name; }

 private:
  fs::path root_ = fs::path(testing::TempDir()) / ("ferrite-cache-" + std::to_string(getpid()));
};

TEST_F(CacheTest, KeepsEachKeyApartAndPrivate) {
  EXPECT_FALSE(hits(Cache(root()), "a"));
  EXPECT_TRUE(hits(Cache(root()), "a"));
  EXPECT_FALSE(hits(Cache(root()), "b"));
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(root())) {
    EXPECT_EQ(file.status().permissions() & ~fs::perms::owner_all, fs::perms::none) << file;
  }
}

TEST_F(CacheTest, DamagedEntryCostsOneBuild) {
  const Cache cache(root());
  hits(cache, "a");
  const fs::path file = only_entry(cache);
  const std::vector<std::function<void()>> damages{
      [&] { fs::resize_file(file, 0); }, [&] { fs::resize_file(file, 1000); }, [&] { fs::resize_file(file, 9000); },
      [&] { std::fstream(file, std::ios::in | std::ios::out).seekp(2000).put('!'); },
      [&] { fs::permissions(file, fs::perms::others_write, fs::perm_options::add); }};
  for (const auto& damage : damages) {
    damage();
    EXPECT_FALSE(hits(cache, "a"));
    EXPECT_TRUE(hits(cache, "a"));
  }
}

TEST_F(CacheTest, EntryUnderAnotherNameIsRefused) {
  const Cache cache(root());
  hits(cache, "a");
  const std::string name = cache.entries().at(0).name;
  const std::string contents = cache.read_file(name).value_or("");
  EXPECT_TRUE(cache.write_file(name, contents));
  EXPECT_FALSE(cache.write_file(std::string(32, '0'), contents));
  EXPECT_FALSE(cache.write_file("../" + name, contents));
}

TEST_F(CacheTest, FolderThatOthersCanWriteToIsNotUsed) {
  const Cache cache(root());
  hits(cache, "a");
  fs::permissions(cache.folder(), fs::perms::all);
  EXPECT_FALSE(hits(cache, "a"));
  EXPECT_FALSE(hits(cache, "a"));
}

TEST_F(CacheTest, FullDiskLeavesNothingBehind) {
  const Cache cache(root());
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{100, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const bool is_hit = hits(cache, "a");
  setrlimit(RLIMIT_FSIZE, &usual);
  std::ignore = std::signal(SIGXFSZ, handler);
  EXPECT_FALSE(is_hit);
  EXPECT_TRUE(cache.entries().empty());
}

TEST_F(CacheTest, FolderThatCannotBeMadeKeepsNothing) {
  std::ofstream(root()).put('x');
  EXPECT_FALSE(hits(Cache(root() / "below"), "a"));
  EXPECT_FALSE(hits(Cache(root() / "below"), "a"));
}

TEST_F(CacheTest, StaysWithinItsLimitAndKeepsWhatIsUsed) {
  constexpr int64_t kLimit = 160 << 10;
  const Cache cache(root(), kLimit);
  hits(cache, "used");
  for (int k = 0; k < 100; ++k) {
    // The file system's clock is coarse.
    for (const Cache::Entry& entry : cache.entries())
      fs::last_write_time(cache.folder() / entry.name, entry.last_use - std::chrono::seconds(1));
    EXPECT_TRUE(hits(cache, "used"));
    hits(cache, std::to_string(k));
    int64_t total = 0;
    for (const Cache::Entry& entry : cache.entries()) total += entry.bytes;
    EXPECT_LE(total, kLimit);
  }
  EXPECT_TRUE(hits(cache, "95"));
  EXPECT_FALSE(hits(cache, "0"));
}

TEST_F(CacheTest, RacingWritersAndEvictionsGiveWholeEntries) {
  run_in_parallel(2000, 8, [&](size_t k) { hits(Cache(root(), 100 << 10), std::to_string(k / 4 % 30)); });
  EXPECT_FALSE(Cache(root()).entries().empty());
}

}  // namespace
}  // namespace ferrite
