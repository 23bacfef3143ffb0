#include "lowering/foreach.h"

#include <map>

#include "support/ranges.h"

namespace ferrite {
namespace {

/// The operator for one tensor. It takes the same arguments, and perhaps a factor of one after them.
struct Single {
  std::string name;
  bool takes_factor = false;
};

std::map<std::string, Single> make_singles() {
  std::map<std::string, Single> singles;
  const auto add = [&](const std::string& many, const std::string& one, bool takes_factor = false) {
    singles.emplace("aten::_foreach_" + many, Single{"aten::" + one, takes_factor});
  };
  const auto add_for_numbers = [&](const std::string& many, const std::string& one, bool takes_factor = false) {
    for (const char* overload : {".Scalar", ".ScalarList"}) add(many + overload, one, takes_factor);
  };
  for (const std::string name :
       {"abs",   "acos",  "asin",    "atan", "ceil",   "clone", "copy",  "cos",   "cosh", "erf",   "erfc",
        "exp",   "expm1", "floor",   "frac", "lgamma", "log",   "log10", "log1p", "log2", "neg",   "reciprocal",
        "round", "rsqrt", "sigmoid", "sign", "sin",    "sinh",  "sqrt",  "tan",   "tanh", "trunc", "zero"}) {
    add(name + ".default", name + ".default");
  }
  for (const std::string name : {"add", "sub", "mul", "div"}) {
    add(name + ".List", name + ".Tensor");
    if (name != "sub") add(name + ".Tensor", name + ".Tensor");
    add_for_numbers(name, name + ".Scalar", name == "add" || name == "sub");
  }
  for (const auto& [name, clamp] : std::map<std::string, std::string>{{"clamp_min", "clamp_min"},
                                                                      {"maximum", "clamp_min"},
                                                                      {"clamp_max", "clamp_max"},
                                                                      {"minimum", "clamp_max"}}) {
    add(name + ".List", clamp + ".Tensor");
    add_for_numbers(name, clamp + ".default");
  }
  add_for_numbers("addcmul", "addcmul.default");
  add_for_numbers("addcdiv", "addcdiv.default");
  add_for_numbers("lerp", "lerp.Scalar");
  add("lerp.List", "lerp.Tensor");
  add_for_numbers("pow", "pow.Tensor_Scalar");
  add("pow.List", "pow.Tensor_Tensor");
  add("pow.ScalarAndTensor", "pow.Scalar");
  return singles;
}

const std::map<std::string, Single>& singles() {
  static const std::map<std::string, Single> kSingles = make_singles();
  return kSingles;
}

}  // namespace

std::vector<Node> expand_foreach(const Node& node) {
  const auto found = singles().find(node.name);
  if (found == singles().end() || node.effect != Effect::none) return {};
  return mapped(sequence(0, length(node.results)), [&](int k) {
    Node one{.op = Op::call, .results = {node.results[k]}, .name = found->second.name, .source = node.source};
    for (const Argument& given : node.arguments) {
      const auto* list = given.get<Argument::List>();
      Argument& own = one.arguments.emplace_back(list != nullptr ? list->at(k) : given);
      if (const auto* operand = own.get<OperandRef>()) {
        one.operands.push_back(node.operands[operand->position]);
        own = {OperandRef{length(one.operands) - 1}};
      }
    }
    if (found->second.takes_factor) one.arguments.push_back({Expr(1)});
    return one;
  });
}

std::vector<std::string> foreach_operators() {
  return mapped(singles(), [](const auto& entry) { return entry.first; });
}

}  // namespace ferrite
