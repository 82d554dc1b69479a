"""The GPU tests pass on the stand-in, and fail on it when they should."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig.toolchain import cuda_root

ROOT = Path(__file__).parents[2]
WRONG_COUNTS = "Arrays are not equal"
CRASH = "Segmentation fault"


def python(environment, *arguments):
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=ROOT,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=480,
    )


def test_the_gpu_tests_pass(standin_environment):
    result = python(standin_environment, "-m", "pytest", "tests/gpu", "--quiet")
    assert result.returncode == 0, result.stdout
    assert "skipped" not in result.stdout
    assert "PyCUDA" not in result.stdout  # its complaints about cleaning up


@pytest.mark.parametrize("architecture", [530, 900])
def test_distances_as_older_and_newer_gpus_compute_them(standin_environment, architecture):
    environment = standin_environment | {"STANDIN_FLAGS": f"-D__CUDA_ARCH__={architecture}"}
    tests = "tests/gpu/test_pairs.py", "-k", "afresh or round_a_strip or of_zero or equal_best"
    result = python(environment, "-m", "pytest", *tests, "--quiet")
    assert result.returncode == 0, result.stdout


PLANTED_BUGS = {
    "a missing barrier": ("__syncthreads();", "", WRONG_COUNTS),
    "shared memory left unwritten": ("<= kPadCode;", "< kPadCode;", f"{WRONG_COUNTS}|{CRASH}"),
    "a count added to unwritten memory": ("[index] = count", "[index] += count", WRONG_COUNTS),
    "a shuffle that one lane skips": (
        "bar = max(bar, warp_max(record.score));",
        "if (lane_index()) bar = max(bar, warp_max(record.score));",
        "LaunchError",
    ),
    "a read past a buffer": ("index >= pair_count", "index > pair_count", CRASH),
    "an argument of the wrong size": ("int gap_extend)", "long gap_extend)", "invalid argument"),
    "warps that share scratch memory": ("warp_index * scratch_per_warp", "0", WRONG_COUNTS),
    "too few floors": ("k % 2 == 0", "k % 4 == 0", WRONG_COUNTS),
    "the wrong tie at a crossing": ("score == plain && wins_tie", "false", WRONG_COUNTS),
    "the wrong tie between tiles": ("found.row < end.row", "false", WRONG_COUNTS),
}


@pytest.mark.parametrize(("old", "new", "symptom"), PLANTED_BUGS.values(), ids=PLANTED_BUGS)
def test_a_planted_bug_is_caught(standin_environment, old, new, symptom):
    result = python(standin_environment, "-m", "tests.rig.planted_bug", "align", old, new)
    assert result.returncode != 0
    assert re.search(symptom, result.stdout), result.stdout


def test_partners_summed_in_another_order_are_caught(standin_environment):
    change = "plus(plus(paired, down), across)", "plus(paired, plus(down, across))"
    result = python(standin_environment, "-m", "tests.rig.planted_bug", "partners", *change)
    assert WRONG_COUNTS in result.stdout


def refusal(environment, preparation=""):
    code = f"{preparation}\nfrom helixbox.kernels.cuda.device import require_gpu\nrequire_gpu()"
    output = python(environment, "-c", code).stdout
    assert "PyCUDA" not in output
    return output.partition("helixbox.kernels.cpu.UnusableDeviceError: ")[2]


def test_a_missing_pycuda_is_named(standin_environment):
    hide = "import sys; sys.modules['pycuda'] = None"
    assert "pip install '.[cuda]'" in refusal(standin_environment, hide)


def test_a_driver_that_cannot_be_loaded_is_named(standin_environment, tmp_path):
    (tmp_path / "libcuda.so.1").touch()
    environment = standin_environment | {"LD_LIBRARY_PATH": str(tmp_path)}
    assert "the NVIDIA driver is missing" in refusal(environment)


def test_a_missing_device_is_named(standin_environment):
    assert "found no GPU" in refusal(standin_environment | {"CUDA_VISIBLE_DEVICES": ""})


def test_a_missing_nvcc_is_named(standin_environment, tmp_path):
    environment = standin_environment | {"PATH": str(tmp_path), "CUDA_HOME": str(tmp_path)}
    assert "nvcc, is neither on PATH nor in" in refusal(environment)


def test_a_failing_nvcc_is_quoted(standin_environment, tmp_path):
    nvcc = tmp_path / "bin/nvcc"
    nvcc.parent.mkdir()
    nvcc.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && echo old && exit\necho "no such GPU" >&2\nexit 1\n'
    )
    nvcc.chmod(0o755)
    message = refusal(standin_environment | {"PATH": str(tmp_path), "CUDA_HOME": str(tmp_path)})
    assert message.startswith(f"{nvcc} could not compile the GPU code for sm_87")
    assert "no such GPU" in message


def test_pycuda_drives_the_real_nvcc_whose_code_the_stand_in_cannot_load(standin_environment):
    path = os.pathsep.join([str(cuda_root() / "bin"), os.environ["PATH"]])
    assert "could not load the GPU code" in refusal(standin_environment | {"PATH": path})


@pytest.mark.parametrize(("required", "outcome"), [("", "1 skipped"), ("1", "1 error")])
def test_without_a_gpu_its_tests_skip_unless_one_is_required(required, outcome):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "HELIXBOX_REQUIRE_GPU": required}
    test = "tests/gpu/test_pairs.py::test_the_gpu_has_a_name"
    assert outcome in python(environment, "-m", "pytest", test).stdout
