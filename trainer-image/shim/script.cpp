// TorchScript modules. tch's own binding can't reach their buffers.

#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/python/update_graph_executor_opt.h>
#include <torch/csrc/jit/serialization/import.h>

#include "boundary.h"

using Module = torch::jit::Module;

namespace {

// Whether the operation differs between training and evaluation, and has been told for good which to do.
bool has_fixed_mode(torch::jit::Node* node) {
  const auto* schema = node->maybeSchema();
  if (!schema) return false;
  const auto constant = [&](const char* name) -> std::optional<c10::IValue> {
    const auto place = schema->argumentIndexWithName(name);
    return place ? torch::jit::toIValue(node->input(*place)) : std::nullopt;
  };
  for (const char* name : {"p", "dropout", "dropout_p"}) {
    const auto rate = constant(name);
    if (rate && rate->isDouble() && rate->toDouble() == 0) return false;
  }
  // Batch norm without running statistics is the same in both.
  const auto statistics = constant("running_mean");
  return !(statistics && statistics->isNone()) && (constant("train") || constant("training") || constant("dropout_p"));
}

void refuse_fixed_modes(torch::jit::Block* block) {
  for (auto* node : block->nodes()) {
    TORCH_CHECK(!has_fixed_mode(node), "its ", node->kind().toUnqualString(),
                " can't switch between training and evaluation, as after torch.jit.trace; "
                "export it with torch.jit.script");
    for (auto* inner : node->blocks()) refuse_fixed_modes(inner);
  }
}

// Has the graph use linear.cpp and pool.cpp.
void use_our_kernels(torch::jit::Graph& graph) {
  const auto all = [&](const char* name) { return torch::jit::findAllNodes(*graph.block(), c10::Symbol::aten(name), true); };
  // Ours have no second derivative.
  if (!all("grad").empty() || !all("backward").empty()) return;
  for (const char* name : {"linear", "max_pool2d"}) {
    for (auto* node : all(name)) {
      // A fourth input of `linear` is the tensor to write to.
      if (node->kind() == c10::aten::linear && node->inputs().size() != 3) continue;
      node->replaceWithNewSymbol(c10::Symbol::fromQualString(std::string("cultivar::") + name));
      node->destroy();
    }
  }
}

}  // namespace

extern "C" {

// `gpu` is an index, or -1 for the CPU.
char* cultivar_load_script(const char* path, int gpu, Module** out) {
  return guarded([&] {
    auto module = torch::jit::load(std::string(path), gpu < 0 ? c10::Device(c10::kCPU) : c10::Device(c10::kCUDA, gpu));
    // The method's own graph, which is not compiled until it is first called.
    auto graph = module.get_method("forward").graph();
    torch::jit::Inline(*graph);
    refuse_fixed_modes(graph->block());
    if (gpu < 0) use_our_kernels(*graph);
    *out = new Module(module);
  });
}

void cultivar_free_script(Module* module) { delete module; }

// Hands over each parameter and buffer.
char* cultivar_script_state(Module* module, void* context, void (*take)(void*, const char* name, at::Tensor*)) {
  return guarded([&] {
    for (const auto& it : module->named_parameters()) take(context, it.name.c_str(), new at::Tensor(it.value));
    for (const auto& it : module->named_buffers()) take(context, it.name.c_str(), new at::Tensor(it.value));
  });
}

char* cultivar_script_forward(Module* module, const at::Tensor* input, bool training, at::Tensor** out) {
  return guarded([&] {
    // It would rewrite the graph after the first few calls, and so round differently just after a resume.
    torch::jit::setGraphExecutorOptimize(false);
    if (module->is_training() != training) module->train(training);
    const auto output = module->forward({*input});
    TORCH_CHECK(output.isTensor(), "forward returns a ", output.tagKind(), ", and must return one tensor");
    *out = new at::Tensor(output.toTensor());
  });
}

}  // extern "C"
