"""Installs the package as users do, but offline: it is built with this Python's own setuptools."""

import re
import shutil
import subprocess
import sys
import zipfile

from harness import PACKAGE, ScriptTest

OFFLINE = ["--quiet", "--no-index", "--no-build-isolation", "--no-cache-dir"]
VERSION = re.search(r'(?m)^version = "(.*)"', (PACKAGE.parent / "Cargo.toml").read_text())[1]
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
        self.assertEqual(self.call(python, "-c", USE), [f"True True {VERSION}", "[] False", "iteration 1: loss=1"])

    def test_pip_installs_a_built_wheel_into_an_empty_environment(self):
        self.call(sys.executable, "-m", "pip", "wheel", *OFFLINE, self.repository / "python")
        [wheel] = self.folder.glob("cultivar-*-py3-none-any.whl")
        self.check_install(wheel)

    def test_pip_installs_from_a_git_url(self):
        git = ["git", "-C", self.repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for command in [["init"], ["add", "."], ["commit", "--message=Package"]]:
            self.call(*git, *command)
        self.check_install(f"cultivar @ git+file://{self.repository}#subdirectory=python", "--system-site-packages")

    def write_empty_wheel(self, folder, name, version):
        (self.folder / folder).mkdir(exist_ok=True)
        stem = f"{name.replace('-', '_')}-{version}"
        with zipfile.ZipFile(self.folder / folder / f"{stem}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
            wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{stem}.dist-info/RECORD", "")

    def test_the_documented_command_takes_our_wheel_though_the_index_has_a_newer_namesake(self):
        pages = [PACKAGE.parent / "README.md", PACKAGE / "README.md", *PACKAGE.parent.glob("docs/*.md")]
        text = "".join(path.read_text() for path in [*pages, *PACKAGE.glob("src/**/*.py")]).replace("FOLDER", "dist")
        [arguments] = set(re.findall(r"pip install ([^`\n]*'cultivar\[client\]')", text))
        self.call(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir=dist", self.repository / "python")
        self.write_empty_wheel("dist", "cultivar-cli", VERSION)
        for name in ["cultivar", "cloudpickle", "pandas"]:
            self.write_empty_wheel("index", name, "99")
        self.call(sys.executable, "-m", "venv", "--without-pip", "venv")
        install = f'"$0" -m pip --python venv/bin/python install --no-index --find-links index {arguments}'
        installed = self.call("sh", "-c", install, sys.executable)[-1].split()[2:]
        self.assertEqual(installed, ["cloudpickle-99", f"cultivar-{VERSION}", f"cultivar-cli-{VERSION}", "pandas-99"])
