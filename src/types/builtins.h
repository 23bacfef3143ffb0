#pragma once
#include <string_view>

/// The callees that a host provides beside its operators.
namespace ferrite::builtin {

inline constexpr std::string_view kPrefix = "builtin:";

/// Returns its arguments: how a number or `None` gets into a slot.
inline constexpr std::string_view kIdentity = "builtin:identity";
/// A CPU tensor with a row of 64 booleans for each argument. Like a mask, it survives a hook that rounds saved tensors.
inline constexpr std::string_view kPackIntegers = "builtin:pack_integers";
inline constexpr std::string_view kUnpackIntegers = "builtin:unpack_integers";

/// After the prefix may also stand the name of one of Python's functions on integers, such as `lt` or `floordiv`.

/// Takes a device, and gives the state of its generator.
inline constexpr std::string_view kGeneratorState = "builtin:generator_state";
/// Takes a state and a device, sets the device's generator, and gives the state that it had.
inline constexpr std::string_view kExchangeGeneratorState = "builtin:exchange_generator_state";

inline constexpr std::string_view kNewList = "builtin:new_list";
/// Takes a list and a tensor.
inline constexpr std::string_view kAppend = "builtin:append";
/// Takes a list, and a tensor to stack instead if the list is empty.
inline constexpr std::string_view kStack = "builtin:stack";

/// Takes frozen weights. Gives whether tensors are kept for them, and the record that holds these or is to hold them.
inline constexpr std::string_view kFindFolded = "builtin:find_folded";
/// Takes a new record, and the tensors to keep.
inline constexpr std::string_view kKeepFolded = "builtin:keep_folded";
inline constexpr std::string_view kRecallFolded = "builtin:recall_folded";

/// Only in a graph, and assembled into an Allocate: a tensor whose elements are undefined.
inline constexpr std::string_view kAllocate = "builtin:allocate";

/// Only in a joint graph, and never run: ends the forward pass, and gives the gradients of its results.
inline constexpr std::string_view kAwaitGradients = "builtin:await_gradients";

}  // namespace ferrite::builtin
