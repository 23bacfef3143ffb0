#pragma once

/// What a kernel that was compiled for the host asks of the simulator.
struct Hooks {
  unsigned block;
  unsigned thread;
  unsigned cluster;  // how many blocks it has
  void (*barrier)();
  unsigned (*exchange)(unsigned word, int distance);
  void (*fault)(const char* what);
};
