"""The checks, in the order in which they run. Each is a function of a Context that raises if it fails."""

from dataclasses import dataclass, field


@dataclass
class Check:
    # By name, so that only a check that needs PyTorch imports it, and under its own time limit.
    module: str
    function: str
    # What is kept for it, however long those before it take.
    seconds: int
    only_measures: bool = False
    variables: dict[str, str] = field(default_factory=dict)


# For PyTorch and the trainer alike. cuDNN would otherwise round a float32 convolution's inputs to 10 bits.
NO_TF32 = {"NVIDIA_TF32_OVERRIDE": "0"}

CHECKS = {
    "libraries": Check("libraries", "check", 15),
    "step-float32": Check("step", "in_float32", 25, variables=NO_TF32),
    "step-bfloat16": Check("step", "in_bfloat16", 25, variables=NO_TF32),
    "nccl": Check("groups", "nccl", 35, variables=NO_TF32),
    "shared-gpu": Check("groups", "shared_gpu", 25, variables=NO_TF32),
    "resume": Check("resume", "check", 25),
    "clone": Check("clone", "check", 25),
    "memory": Check("memory", "check", 30),
    "pbt": Check("pbt", "check", 30),
    "packed": Check("packed", "check", 55),
    "speed-eager": Check("speed", "beside_eager", 30, only_measures=True),
    "speed-compiled": Check("speed", "beside_compiled", 80, only_measures=True),
}
