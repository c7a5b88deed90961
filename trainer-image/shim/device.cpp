// CUDA and autocast.

#include <ATen/DeviceAccelerator.h>
#include <ATen/autocast_mode.h>
#include <dlfcn.h>

#include "boundary.h"
#include "cultivar_cuda.h"

const Cuda* loaded_cuda = nullptr;

extern "C" {

// libtorch looks for its CUDA half once, so this must come before any other use of it.
char* cultivar_load_cuda(bool* found) {
  return guarded([&] {
    const std::string name = "libcultivar_cuda.so";
    void* library = dlopen(name.c_str(), RTLD_LAZY);
    if (library) loaded_cuda = static_cast<const Cuda*>(dlsym(library, "cultivar_cuda"));
    *found = loaded_cuda;
    if (loaded_cuda) return;
    // To be without it is ordinary. To be without a library that it needs is not.
    const std::string cause = dlerror();
    TORCH_CHECK(cause.starts_with(name + ": "), cause);
  });
}

char* cultivar_describe_gpu(int index, Gpu* out) {
  return guarded([&] {
    TORCH_CHECK(loaded_cuda, "a GPU needs libcultivar_cuda.so");
    *out = loaded_cuda->describe(index);
  });
}

char* cultivar_use_gpu(int index) {
  return guarded([&] {
    // Or every rank of a pod would also make a context on its first GPU.
    at::accelerator::setDeviceIndex(index);
    // What an earlier trial of this process left in the cache is of no use to the others on this GPU.
    at::accelerator::emptyCache();
    // A resume can't be exact with convolutions that add in any order.
    at::globalContext().setDeterministicCuDNN(true);
  });
}

// For this thread. Returns whether it was on.
bool cultivar_autocast(bool gpu, bool on) {
  const auto type = gpu ? c10::kCUDA : c10::kCPU;
  const bool before = at::autocast::is_autocast_enabled(type);
  at::autocast::set_autocast_dtype(type, c10::kBFloat16);
  at::autocast::set_autocast_enabled(type, on);
  // It holds casts of the weights, which the next step changes.
  at::autocast::clear_cache();
  return before;
}

}  // extern "C"
