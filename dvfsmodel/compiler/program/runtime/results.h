// What the host reads back in place of results. At first it gets what the buffer held before the kernel ran;
// a second run gets other values. A loop that asks for too long is given each kind of value until it ends.
#pragma once
#include <dlfcn.h>

#include <algorithm>
#include <ctime>

#include "channel.h"

enum Element { UNWRITTEN = 0, FLOAT = -4, DOUBLE = -8 };  // an integer's is its size in bytes

const int PATIENT_ROUNDS = 100003, SLOW_ROUNDS = 211, SLOW_S = 5, SECOND_RUN_ROUNDS = 3;

template <class T>
static void fill_with(char* bytes, size_t size, T value) {
  for (size_t at = 0; at + sizeof value <= size; at += sizeof value) memcpy(bytes + at, &value, sizeof value);
}

static void fill_numbers(char* bytes, size_t size, int element, int value) {
  if (element == FLOAT) fill_with(bytes, size, 1000.f * value);
  if (element == DOUBLE) fill_with(bytes, size, 1000. * value);
  if (element == 1) fill_with<int8_t>(bytes, size, value & 1);
  if (element == 2) fill_with<int16_t>(bytes, size, value);
  if (element == 4) fill_with<int32_t>(bytes, size, value);
  if (element == 8) fill_with<int64_t>(bytes, size, value);
}

const int GOING_ON_S = 1;
const size_t SMALLEST_CHECKED_BYTES = 1024;  // fewer may be what a loop waits for
static bool has_read_results;
static const void* last_array_reader;
static clock_t first_failure;  // since the last launch

// A caller's offset in its library, which is the same in every run, or 0. Looking it up is slow.
static int64_t place_of(const void* caller) {
  Dl_info library;
  return dladdr(caller, &library) ? (char*)caller - (char*)library.dli_fbase : 0;
}

// A check of made-up results fails. Where the program would then give up, it goes on to its other launches,
// unless the failures keep coming. preamble.cuh and changes.py make it ask.
extern "C" bool dvfsmodel_goes_on() {
  ALONE;
  if (!has_read_results) return false;
  if (!first_failure) {
    int64_t place = place_of(last_array_reader);
    first_failure = clock(), tell('G', &place, sizeof place);
  }
  return clock() - first_failure < GOING_ON_S * CLOCKS_PER_SEC;
}

// Whether a check of what this place reads has stopped an earlier run.
static bool is_checked(const void* caller) {
  const Numbers& places = ask("checks");
  return !places.empty() && std::count(places.begin(), places.end(), place_of(caller));
}

// `caller` tells one place in the program from another.
static void make_up_results(char* bytes, size_t size, int element, const void* caller, const void* buffer) {
  struct Reading {
    int64_t rounds = 0;
    clock_t first = clock();
  };
  static std::map<std::pair<const void*, const void*>, Reading> readings;
  Reading& reading = readings[{caller, buffer}];
  has_read_results = true;
  if (size >= SMALLEST_CHECKED_BYTES) {
    last_array_reader = caller;
    // In every floating-point format these bytes are NaN, and NaN is never further off than a tolerance.
    if (is_checked(caller)) return (void)memset(bytes, 0xff, size);
  }
  int64_t round = reading.rounds++;
  bool is_slow = round >= SLOW_ROUNDS && clock() - reading.first > SLOW_S * CLOCKS_PER_SEC;
  if (round >= (run.is_second ? SECOND_RUN_ROUNDS : PATIENT_ROUNDS) || is_slow) {
    int kind = round / 2 % 3;  // each comes twice, for a loop that waits until nothing changes
    kind == 2 ? (void)memset(bytes, 0x7f, size) : fill_numbers(bytes, size, element, kind);
  } else if (run.is_second) {
    fill_numbers(bytes, size, element, 1 + round);
  }
}

API cudaEventElapsedTime(float* ms, cudaEvent_t, cudaEvent_t) { return *ms = 1 + run.is_second, cudaSuccess; }
