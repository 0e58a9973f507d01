// __device__, __constant__ and __managed__ variables. Each is an allocation from when it is first used.
#pragma once
#include "memory.h"

struct Variable {
  std::string name;
  size_t size;
  uintptr_t base;
};
static std::map<const void*, Variable> variables;  // by the address that stands for each in host code
static std::map<int64_t, uintptr_t> variable_bases;

// The answer is the variable's number, then its initial bytes.
static Allocation& add_variable(const std::string& name, size_t size, char* shared) {
  const Numbers& answer = ask("variable " + name);
  Allocation& added = add_allocation(size, shared);
  memcpy(added.contents(), answer.data() + 1, std::min(size, (answer.size() - 1) * sizeof(int64_t)));
  variable_bases[added.variable = answer[0]] = added.base;
  return added;
}

static char* variable_address(const void* symbol) {
  ALONE;
  auto found = variables.find(symbol);
  if (found == variables.end()) return allocation_at(symbol) ? (char*)symbol : nullptr;
  Variable& variable = found->second;
  return (char*)(variable.base = variable.base ?: add_variable(variable.name, variable.size, nullptr).base);
}

// A kernel that writes a variable makes it a result, even before the host has used it.
static Allocation* numbered_variable(int64_t number, bool is_written) {
  if (is_written && !variable_bases.count(number))
    for (auto& [symbol, variable] : variables)
      if (ask("variable " + variable.name)[0] == number) variable_address(symbol);
  auto found = variable_bases.find(number);
  return found == variable_bases.end() ? nullptr : &allocations[found->second];
}

extern "C" void __cudaRegisterVar(void**, char* symbol, char*, const char* name, int, size_t size, int, int) {
  variables[symbol] = {name, size, 0};
}
extern "C" void __cudaRegisterManagedVar(void**, void** place, char*, const char* name, int, size_t size, int, int) {
  *place = add_variable(name, size, (char*)calloc(size + 1, 1)).bytes;
}
API cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return (*pointer = variable_address(symbol)) ? cudaSuccess : cudaErrorInvalidSymbol;
}
API cudaGetSymbolSize(size_t* size, const void* symbol) {
  ALONE;
  Allocation* found = allocation_at(variable_address(symbol));
  return found ? (*size = found->size, cudaSuccess) : cudaErrorInvalidSymbol;
}
