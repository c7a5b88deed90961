// Between the shim and libcultivar_cuda.so, which holds all that can't be compiled without NVIDIA's headers.
//
// The shim loads that library if it is there, and libtorch's CUDA half with it. So one binary serves both images.
#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

struct Gpu {
  // Domain, bus and device.
  int pci_address[3];
  bool has_bfloat16;
};

// Both functions may throw.
struct Cuda {
  Gpu (*describe)(int index);
  c10::intrusive_ptr<c10d::Backend> (*nccl)(c10::intrusive_ptr<c10d::Store> store, int rank, int size,
                                            std::chrono::milliseconds timeout);
};

extern "C" const Cuda cultivar_cuda;
