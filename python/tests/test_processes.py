"""The examples that need processes of their own: two ranks on loopback, each with an agent, and Hydra."""

import json
import re
import shutil
import socket
import subprocess
import sys

from frameworks import EXAMPLES, INSTALLED, OFFLINE, FrameworkTest, reports
from harness import CONTINUE, PACKAGE

# Runs an example once for each set of variables, as a reused process would, and prints each run's rates.
RUNS = """
import json, os, runpy, sys, cultivar
from torch.optim.optimizer import register_optimizer_step_pre_hook

def note(optimizer, *_):
    rates[-1].append(optimizer.param_groups[0]["lr"])
    if len(rates[-1]) == 3 and "CULTIVAR_INTERRUPT_FILE" in os.environ:
        open(os.environ.pop("CULTIVAR_INTERRUPT_FILE"), "w").close()

register_optimizer_step_pre_hook(note)
rates = []
for variables in json.loads(sys.argv[2]):
    rates.append([])
    os.environ.update(variables)
    cultivar._process._current = None
    try:
        runpy.run_path(sys.argv[1], run_name="__main__")
    except cultivar.Error as error:
        rates[-1] = str(error)
print(json.dumps(rates))
"""


class Processes(FrameworkTest):
    def start(self, arguments, variables, folder=None):
        paths = f"{PACKAGE / 'src'}:{INSTALLED}"
        usual = {"PYTHONPATH": paths, "HOME": str(self.folder), "GLOO_SOCKET_IFNAME": "lo", **OFFLINE}
        process = subprocess.Popen(
            [sys.executable, "-sB", *arguments],
            env=usual | variables,
            cwd=folder or self.new_folder(),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(process.terminate)
        return process

    def output_of(self, process):
        stdout, stderr = process.communicate(timeout=300)
        self.assertEqual(process.returncode, 0, stderr)
        return stdout

    def pods(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = str(free.getsockname()[1])
        shared = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
        return [shared | {"GROUP_RANK": rank} for rank in "01"]

    def check_two_ranks(self, example, params, steps):
        """A donor, its clone that only rank 1 sees an interrupt in, the clone's resume, and a save on rank 0 alone.

        Gives the rates of the donor's first iteration, and those of the clone's second.
        """
        processes, agents, first = [], [], None
        for rank, pod in enumerate(self.pods()):
            (donor, donated), (clone, interrupted) = self.leaves_after(1), self.leaves_after(1)
            first = first or (donated, interrupted)
            alone = self.leaves_after(1)[0] if rank == 0 else [CONTINUE]
            agents.append([self.agent(*replies) for replies in (donor, clone, self.leaves_after(1)[0], alone)])
            runs = [
                {
                    "CULTIVAR_SOCKET": agent.path,
                    "CULTIVAR_PARAMS": json.dumps(params | {"lr": lr}),
                    "CULTIVAR_RESTORE_DIR": str(restore),
                }
                for agent, lr, restore in zip(agents[rank], [0.1, 0.02, 0.02, 0.1], ["", *first, ""])
            ]
            if rank == 1:
                runs[1]["CULTIVAR_INTERRUPT_FILE"] = str(self.folder / "interrupt")
            own = {"RANK": str(rank), "LOCAL_RANK": "0", "TORCHELASTIC_RUN_ID": "test"}
            processes.append(self.start(["-c", RUNS, EXAMPLES / example / "train.py", json.dumps(runs)], pod | own))
        rates = [json.loads(self.output_of(process).splitlines()[-1]) for process in processes]
        self.assertEqual(rates[0], rates[1])
        donor, clone, resumed, alone = rates[0]
        self.assertEqual([len(donor), len(clone), len(resumed)], [steps, 3, steps - 3])
        self.assertEqual([own[1].requests[0] for own in agents], [{"saveAndLeave": {"offer": "lazy"}}] * 2)
        self.assertIn("metrics.ranks: First", alone)
        return donor, clone + resumed

    def test_a_lightning_clone_trains_at_its_own_rate_on_both_ranks(self):
        self.assertEqual(self.check_two_ranks("lightning", {}, 8), ([0.1] * 8, [0.02 * 0.9] * 8))

    def test_a_transformers_clone_trains_at_its_own_rate_on_both_ranks(self):
        import tiny_llama

        tiny_llama.write(self.folder / "base")
        params = {"model": str(self.folder / "base"), "steps": 20, "eval_steps": 5}
        _, clone = self.check_two_ranks("transformers", params, 5)
        for step, rate in enumerate(clone, 5):
            self.assertAlmostEqual(rate, 0.02 * (1 - step / 20))

    def test_the_manifests_accelerate_flags_join_two_pods_which_then_resume(self):
        flags = re.findall(r"(?m)^ +- (--.*)", (EXAMPLES / "accelerate/launch.yaml").read_text())
        saved = [self.leaves_after(1) for _ in range(2)]
        for iteration in [0, 1]:
            processes, agents = [], []
            for rank, pod in enumerate(self.pods()):
                agents.append(self.agent(*[CONTINUE] if iteration else saved[rank][0]))
                own = {"CULTIVAR_SOCKET": agents[rank].path, "CULTIVAR_ITERATION": str(iteration)}
                if iteration:
                    restored = self.new_folder()
                    for source in (0, rank):
                        shutil.copytree(saved[source][1], restored, dirs_exist_ok=True)
                    own["CULTIVAR_RESTORE_DIR"] = str(restored)
                pod |= {
                    "PET_NNODES": "2",
                    "CULTIVAR_RANKS": json.dumps({rank: own}),
                    "CULTIVAR_PARAMS": '{"epochs": 2}',
                }
                expanded = [re.sub(r"\$\((\w+)\)", r"{\1}", flag).format(**pod) for flag in flags]
                command = [INSTALLED / "bin/accelerate", "launch", *expanded, EXAMPLES / "accelerate/train.py"]
                processes.append(self.start(command, pod))
            for process in processes:
                self.output_of(process)
            [first], [second] = map(reports, agents)
            self.assertEqual(first, second, "the ranks train one model")
            self.assertEqual((first["metrics"]["processes"], first["last"]), (2, bool(iteration)))

    def test_the_hydra_script_goes_on_from_its_file(self):
        folder = self.new_folder()
        for epochs in "12":
            arguments = [EXAMPLES / "hydra/train.py", "samples=256", f"epochs={epochs}", "hydra.run.dir=."]
            printed = self.output_of(self.start(arguments, {}, folder))
            self.assertEqual(re.findall(r"epoch=(\d) accuracy=0\.\d+", printed), [epochs])

    def test_the_package_imports_no_framework(self):
        script = "import cultivar, sys; print({'torch', 'lightning', 'transformers', 'xgboost'} & set(sys.modules))"
        self.assertEqual(self.output_of(self.start(["-c", script], {})), "set()\n")

    def test_the_callback_follows_lightnings_older_name(self):
        script = (
            "import pytorch_lightning as pl, cultivar.lightning as ours; print(issubclass(ours.Callback, pl.Callback))"
        )
        self.assertEqual(self.output_of(self.start(["-c", script], {})), "True\n")
