// Combines one value from each thread of a cluster, in a fixed order, and gives the result to all of them.
#pragma once
#include "reduce.cuh"

template <class T>
union Message {
  u64 word;
  T value;
};

/// Each warp sends its total to each of the `Blocks`. `inbox` has a slot for every warp of the cluster.
template <int Blocks, int Warps, class T, class Combine>
DEVICE void publish_to_cluster(Inbox<Warps>& inbox, T x, Combine combine) {
  Message<T> message{0};
  message.value = reduce_lanes<32>(x, combine);
  const u32 lane = threadIdx.x % 32;
  if (lane < Blocks) send(inbox, lane, blockIdx.x % Blocks * (Warps / Blocks) + threadIdx.x / 32, message.word);
}

template <int Warps, class T, class Combine>
DEVICE T reduce_cluster(Inbox<Warps>& inbox, T identity, Combine combine) {
  const u64* words = receive(inbox);
  T x = identity;
#pragma unroll
  for (int first = 0; first < Warps; first += 32) {
    const u32 warp = first + threadIdx.x % 32;
    if (warp < Warps) x = combine(x, Message<T>{words[warp]}.value);
  }
  return reduce_lanes<32>(x, combine);
}
