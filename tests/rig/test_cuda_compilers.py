"""NVIDIA's own compilers accept the source for each Jetson and for the H100."""

import ctypes

import pytest

from helixbox.kernels.cuda import protein_scores
from helixbox.kernels.cuda.device import kernel_source
from helixbox.kernels.cuda.pairs import BLOCK_THREADS, BLOCKS_PER_MULTIPROCESSOR
from tests.rig.sass import (
    ARCHITECTURES,
    cells_in,
    compile_for,
    compile_search_for,
    disassemble,
    partner_sweeps,
)
from tests.rig.toolchain import nvidia_packages

REGISTERS_PER_MULTIPROCESSOR = 65_536
ORIN_SHARED_BYTES = 164 * 1024
MOST_PER_CELL = {"sm_87": 11, "sm_90": 8.8, "sm_110": 11}  # instructions, in strips of 24
# The cells in one step of each sweep, and the most instructions for a cell of the widest.
SEARCH_SWEEPS = {
    "gapless_scores": (range(32, 257, 32), {"sm_87": 0.96, "sm_90": 0.88, "sm_110": 0.95}),
    "smith_waterman_scores": (range(16, 65, 16), {"sm_87": 5.6, "sm_90": 5.2, "sm_110": 5.7}),
}
KERNELS = {
    "align": ["pair_identities"],
    "partners": ["likely_partners"],
    "search": list(SEARCH_SWEEPS),
}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_nvcc_makes_tight_sweeps_that_do_not_spill(architecture):
    kernel = compile_for(architecture)
    assert [sweep.width for sweep in kernel.sweeps] == [*range(4, 33, 4), *range(4, 29, 4)]
    assert [sweep.width for sweep in kernel.sweeps if sweep.spills] == []
    longest = max(len(sweep.opcodes) for sweep in kernel.sweeps if sweep.width == 24)
    assert longest / 24 <= MOST_PER_CELL[architecture]
    threads = BLOCK_THREADS * BLOCKS_PER_MULTIPROCESSOR
    assert kernel.registers * threads <= REGISTERS_PER_MULTIPROCESSOR
    assert kernel.shared_bytes * BLOCKS_PER_MULTIPROCESSOR <= ORIN_SHARED_BYTES


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_nvcc_makes_tight_search_sweeps_that_do_not_spill(architecture):
    kernels, blocks = compile_search_for(architecture), protein_scores.BLOCKS_PER_MULTIPROCESSOR
    assert sorted(kernels) == sorted(KERNELS["search"])
    for name, kernel in kernels.items():
        widths, most_per_cell = SEARCH_SWEEPS[name]
        assert [cells_in(step) for step in kernel.steps] == list(widths)
        assert len(kernel.steps[-1]) / widths[-1] <= most_per_cell[architecture]
        assert kernel.stack_bytes == 0
        threads = protein_scores.BLOCK_THREADS * blocks
        assert kernel.registers * threads <= REGISTERS_PER_MULTIPROCESSOR
        assert kernel.shared_bytes * blocks <= ORIN_SHARED_BYTES


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_nvcc_makes_tight_sweeps_for_partners_and_fuses_nothing(architecture):
    """Only the one division may use fused steps, and it rounds as the CPU's does."""
    listing = disassemble("partners", architecture)
    sweeps = listing[: listing.index("MUFU.RCP")]
    assert sweeps.count("FMUL") > 40
    assert "FFMA" not in sweeps
    assert "FTZ" not in sweeps
    assert "STL" not in listing
    forward, backward = (len(turn) / turn.count("LDS") for turn in partner_sweeps(listing))
    assert forward <= 23
    assert backward <= 33


def test_spills_are_noticed_when_registers_are_short():
    kernel = compile_for("sm_87", "-Xptxas=--override-directive-values,--maxrregcount=64")
    assert any(sweep.spills for sweep in kernel.sweeps)


@pytest.mark.parametrize("kernels", KERNELS)
@pytest.mark.parametrize("architecture", ["sm_53", "sm_72"])
def test_nvrtc_11_compiles_for_the_jetsons_that_nvcc_13_has_dropped(architecture, kernels):
    folder = nvidia_packages() / "cuda_nvrtc/lib"
    ctypes.CDLL(str(folder / "libnvrtc-builtins.so.11.8"))
    nvrtc = ctypes.CDLL(str(folder / "libnvrtc.so.11.2"))
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    source = kernel_source(kernels).encode()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernel.cu", 0, None, None) == 0
    # Unlike nvcc, NVRTC has to be told that generic lambdas are device code.
    flags = b"-std=c++14", b"-default-device", f"-arch={architecture}".encode()
    options = (ctypes.c_char_p * len(flags))(*flags)
    status = nvrtc.nvrtcCompileProgram(program, len(options), options)

    def fetch(part):
        assert getattr(nvrtc, f"nvrtcGet{part}Size")(program, ctypes.byref(size)) == 0
        buffer = ctypes.create_string_buffer(size.value)
        assert getattr(nvrtc, f"nvrtcGet{part}")(program, buffer) == 0
        return buffer.raw

    assert status == 0, fetch("ProgramLog").decode()
    assert all(f".text.{name}".encode() in fetch("CUBIN") for name in KERNELS[kernels])
