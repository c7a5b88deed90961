"""Installs the package as users do, but offline: it is built with this Python's own setuptools."""

import re
import shutil
import subprocess
import sys

from harness import PACKAGE, ScriptTest

OFFLINE = ["--quiet", "--no-index", "--no-build-isolation", "--no-cache-dir"]
USE = """
import cultivar, importlib.metadata as metadata, pathlib, sys
folder = pathlib.Path(cultivar.__file__).parent
print(folder.is_relative_to(sys.prefix), (folder / "py.typed").exists(), metadata.version("cultivar"))
print([it for it in metadata.requires("cultivar") if "extra ==" not in it], "cultivar.client" in sys.modules)
cultivar.run(lambda trial: trial.report({"loss": 1}))
"""


class Packaging(ScriptTest):
    def setUp(self):
        super().setUp()
        self.repository = self.folder / "repository"
        shutil.copytree(PACKAGE, self.repository / "python", ignore=shutil.ignore_patterns("build", "*.egg-info"))

    def call(self, *command):
        variables = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(self.folder), "PIP_CONFIG_FILE": "/dev/null"}
        done = subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout.splitlines()

    def check_install(self, requirement, *venv_options):
        self.call(sys.executable, "-m", "venv", "--without-pip", *venv_options, "venv")
        python = self.folder / "venv/bin/python"
        self.call(sys.executable, "-m", "pip", "--python", python, "install", *OFFLINE, requirement)
        version = re.search(r'(?m)^version = "(.*)"', (PACKAGE.parent / "Cargo.toml").read_text())[1]
        self.assertEqual(self.call(python, "-c", USE), [f"True True {version}", "[] False", "iteration 1: loss=1"])

    def test_pip_installs_a_built_wheel_into_an_empty_environment(self):
        self.call(sys.executable, "-m", "pip", "wheel", *OFFLINE, self.repository / "python")
        [wheel] = self.folder.glob("cultivar-*-py3-none-any.whl")
        self.check_install(wheel)

    def test_pip_installs_from_a_git_url(self):
        git = ["git", "-C", self.repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for command in [["init"], ["add", "."], ["commit", "--message=Package"]]:
            self.call(*git, *command)
        self.check_install(f"cultivar @ git+file://{self.repository}#subdirectory=python", "--system-site-packages")
