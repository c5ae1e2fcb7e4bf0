"""The package works as users install it, in a new virtual environment outside the checkout."""

import csv
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = {
    "cds_gym": "cds_gym",
    "cds_agents": "agents/cds_agents",
    "cds_experiments": "experiments/cds_experiments",
}


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


def compare(home, agents):
    """Run a short comparison with the installed command, in a folder with a space and an accent."""
    assert run(home / "bin/python", "-c", "import cds_gym; print(cds_gym.__file__)", cwd=home).startswith(
        str(home)
    )
    out = home / "mes résultats"
    options = ["--steps", 300, "--seeds", 1, "--episodes", 4, "--jobs", 1, "--out", out]
    run(home / "bin/cds-gym", "compare", "--agents", ",".join(agents), *options, cwd=home)
    with (out / "results.csv").open() as file:
        assert [row["agent"] for row in csv.DictReader(file) if float(row["oracle_share"]) < 1] == agents
    assert (out / "report.html").exists()


def test_the_wheel_holds_every_file_of_the_packages(wheel):
    wanted = {
        f"{package}/{path.relative_to(ROOT / folder)}"
        for package, folder in PACKAGES.items()
        for path in (ROOT / folder).rglob("*.*")
        if path.suffix in (".py", ".npz", ".toml", ".html", ".typed")
    }
    assert wanted <= set(zipfile.ZipFile(wheel).namelist())


def test_the_wheel_runs_a_comparison(wheel, tmp_path):
    """It borrows this environment's dependencies, which saves minutes."""
    venv.create(tmp_path)
    (next(tmp_path.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        tmp_path / "bin/python",
        "install",
        "--no-deps",
        "--ignore-installed",
        wheel,
        cwd=tmp_path,
    )
    compare(tmp_path, ["cds", "random"])


@pytest.mark.install
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_full_installation_runs_every_command(source, wheel, tmp_path):
    venv.create(tmp_path, with_pip=True)
    target = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    run(tmp_path / "bin/pip", "install", "--no-compile", "-c", ROOT / "constraints.txt", target, cwd=tmp_path)
    compare(tmp_path, ["cds", "ppo", "dqn"])
    for paper in ("fiber", "radio", "learning", "scann"):
        run(tmp_path / "bin/cds-gym", "reproduce", paper, "--quick", "--out", paper, cwd=tmp_path)
        assert (tmp_path / paper / "report.html").exists()
