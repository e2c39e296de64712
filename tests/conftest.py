import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from trodden._core.seeds import generator
from trodden.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--reseed", type=int, default=0, help="add this to the seed of each neural fit"
    )


@pytest.fixture(scope="session", autouse=True)
def reseed(request):
    """Another processor's rounding acts on training as a new seed does, and leaves the data be."""
    shift = request.config.getoption("reseed")
    with pytest.MonkeyPatch.context() as patch:
        for module in ("methods", "retraining") if shift else ():
            patch.setattr(
                f"trodden.neural.{module}.generator", lambda seed: generator(seed + shift)
            )
        yield shift


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("TRODDEN_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("TRODDEN_REQUIRE_DATA") else pytest.skip
        stop(f"the public data sets are not in {folder}; set TRODDEN_DATA to their folder")
    return folder


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} in JSON"))


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder. Text is split at spaces; paths are kept whole."""
    monkeypatch.chdir(tmp_path)

    def run(*parts):
        words = [w for part in parts for w in (part.split() if isinstance(part, str) else [part])]
        return Run(main([str(word) for word in words]), *capsys.readouterr())

    return run
