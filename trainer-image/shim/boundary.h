// No exception crosses into Rust: a function that can fail returns null, or a message for cultivar_free_message.
// A tensor handle of tch is an at::Tensor*.
#pragma once

#include <ATen/ATen.h>

#include <cstring>

struct Tensors {
  const at::Tensor* const* items;
  size_t count;

  std::vector<at::Tensor> list() const {
    std::vector<at::Tensor> list;
    list.reserve(count);
    for (size_t i = 0; i < count; i++) list.push_back(*items[i]);
    return list;
  }
};

template <class Body>
char* guarded(Body body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const c10::Error& error) {
    return strdup(error.what_without_backtrace());
  } catch (const std::exception& error) {
    return strdup(error.what());
  } catch (...) {
    return strdup("unknown C++ exception");
  }
}
