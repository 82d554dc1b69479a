"""The search kernels under sanitizers, as older GPUs run them, and with planted bugs."""

import re

import pytest

from tests.rig.standin import sanitized
from tests.rig.test_standin import python

WRONG = "Arrays are not equal"
ROUNDED = "a half was rounded"


def altered(environment, old, new):
    return python(environment, "-m", "tests.rig.planted_bug", "search", old, new)


@pytest.fixture(scope="module")
def sanitized_environment(standin_environment):
    return sanitized(standin_environment)


def test_sanitizers_find_nothing(sanitized_environment):
    tests = "test_protein_scores.py", "test_search_commands.py::test_device_gpu[blastp]"
    result = python(sanitized_environment, "-m", "pytest", *(f"tests/gpu/{each}" for each in tests))
    assert result.returncode == 0, result.stdout
    assert "skipped" not in result.stdout


def test_sanitizers_find_a_read_just_past_a_buffer(sanitized_environment):
    result = altered(sanitized_environment, "< unsigned(sequence.", "<= unsigned(sequence.")
    assert re.search(r"AddressSanitizer.*\nREAD of size 1.*\n.* in code_at", result.stdout)


def test_the_maximum_for_gpus_that_lack_the_instruction(standin_environment):
    result = altered(standin_environment, "__CUDA_ARCH__ >= 800", "0")
    assert result.returncode == 0, result.stdout


def test_the_best_score_as_gpus_with_a_maximum_of_three_find_it(standin_environment):
    result = altered(standin_environment, "__CUDA_ARCH__ / 100 == 9", "true")
    assert result.returncode == 0, result.stdout


PLANTED_BUGS = {
    "a missing barrier": ("__syncthreads();  // the profile", "//", f"{WRONG}|{ROUNDED}"),
    "edges lost between tiles": ("(!first_tile &&", "(false &&", WRONG),
    "the last row left out": ("k < kWidth; k += 2", "false; k += 2", WRONG),
    "sums that are not clamped": ("fma.rn.sat.f16x2", "fma.rn.f16x2", WRONG),
    "a factor just over 1": ("kOnlyLow = 0x00003c00", "kOnlyLow = 0x00003c01", ROUNDED),
}


@pytest.mark.parametrize(("old", "new", "symptom"), PLANTED_BUGS.values(), ids=PLANTED_BUGS)
def test_a_planted_bug_is_caught(standin_environment, old, new, symptom):
    result = altered(standin_environment, old, new)
    assert result.returncode != 0
    assert re.search(symptom, result.stdout), result.stdout
