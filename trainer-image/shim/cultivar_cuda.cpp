// libcultivar_cuda.so: see cultivar_cuda.h. cuda-library.sh builds it.

#include "cultivar_cuda.h"

#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

namespace {

Gpu describe(int index) {
  const cudaDeviceProp* gpu = at::cuda::getDeviceProperties(index);
  // Before Ampere, bfloat16 is emulated.
  return {{gpu->pciDomainID, gpu->pciBusID, gpu->pciDeviceID}, gpu->major >= 8};
}

c10::intrusive_ptr<c10d::Backend> nccl(c10::intrusive_ptr<c10d::Store> store, int rank, int size,
                                       std::chrono::milliseconds timeout) {
  auto options = c10d::ProcessGroupNCCL::Options::create();
  options->timeout = timeout;
  return c10::make_intrusive<c10d::ProcessGroupNCCL>(store, rank, size, options);
}

}  // namespace

const Cuda cultivar_cuda{describe, nccl};
