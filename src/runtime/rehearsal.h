#pragma once
#include <any>
#include <vector>

#include "runtime/run.h"
#include "runtime/stretch.h"

namespace ferrite {

/// What a plain run of a stretch shows about replaying it at these sizes.
struct Rehearsal {
  /// It can be done, and the GPU would otherwise wait for launches.
  bool is_worthwhile = false;
  std::vector<std::any> blueprints;  // of the kept results
};

/// Runs the stretch in the program's order. That also lets the libraries set themselves up, which a graph cannot do.
Rehearsal rehearse(const Stretch& stretch, Run& run, ReplayHost& host);

}  // namespace ferrite
