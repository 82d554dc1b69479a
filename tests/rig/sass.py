"""Compiles the CUDA source with the real nvcc and counts the instructions of its sweeps.

`python -m tests.rig.sass` prints them for every width of sweep, and the opcodes of the widest.
"""

import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from helixbox.kernels.cuda.device import COMPILER_OPTIONS, kernel_source
from tests.rig.toolchain import cuda_root

ARCHITECTURES = ("sm_87", "sm_90", "sm_110")
USAGE = r"REG:(\d+) STACK:(\d+) SHARED:(\d+)"


@dataclass(frozen=True)
class SweepLoop:
    """One step of a strip, without the branch that inspects a row for a new best."""

    local: bool
    opcodes: list[str]
    inspection: int  # the instructions in that branch

    @property
    def width(self) -> int:
        return self.opcodes.count("LDS")

    @property
    def spills(self) -> bool:
        return not {"LDL", "STL"}.isdisjoint(self.opcodes)


@dataclass(frozen=True)
class Compiled:
    registers: int
    stack_bytes: int
    shared_bytes: int
    sweeps: list[SweepLoop]


@dataclass(frozen=True)
class SearchKernel:
    """`steps` has the opcodes of one step of each sweep, the narrowest first."""

    registers: int
    stack_bytes: int
    shared_bytes: int
    steps: list[list[str]]


def cells_in(step: list[str]) -> int:
    """Each read of the profile brings 8 scores."""
    return 8 * step.count("LDS")


def compile_for(architecture: str, *options: str) -> Compiled:
    listing = disassemble("align", architecture, *options)
    (usage,) = re.findall(USAGE, listing)
    registers, stack_bytes, shared_bytes = map(int, usage)
    return Compiled(registers, stack_bytes, shared_bytes, find_sweeps(listing))


def compile_search_for(architecture: str) -> dict[str, SearchKernel]:
    listing, kernels = disassemble("search", architecture), {}
    for part in listing.split("Function : ")[1:]:
        name = part.split()[0]
        (usage,) = re.findall(rf"Function {name}:\s+{USAGE}", listing)
        opcodes, _, loops = innermost_loops(part)
        bodies = [[opcodes[address] for address in body] for body in loops]
        steps = [body for body in bodies if "LDS" in body and body.count("SHFL") == 2]
        kernels[name] = SearchKernel(*map(int, usage), sorted(steps, key=len))
    return kernels


def partner_sweeps(listing: str) -> list[list[str]]:
    """The opcodes of a turn of the forward and backward sums. Each cell reads its odds once."""
    opcodes, _, loops = innermost_loops(listing)
    bodies = [[opcodes[address] for address in body] for body in loops]
    return [body for body in bodies if "LDS" in body]


def disassemble(program: str, architecture: str, *options: str) -> str:
    tools = cuda_root() / "bin"
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "kernel.cu"), Path(folder, "kernel.cubin")
        source.write_text(kernel_source(program))
        command = [tools / "nvcc", "--cubin", *COMPILER_OPTIONS, "-arch", architecture, *options]
        subprocess.run([*command, "-Werror", "all-warnings", "-o", cubin, source], check=True)
        return subprocess.check_output(
            [tools / "cuobjdump", "--dump-sass", "--dump-resource-usage", cubin],
            env={"PATH": str(tools)},  # where it looks for nvdisasm
            text=True,
        )


def innermost_loops(listing: str) -> tuple[dict[int, str], dict[int, int], list[list[int]]]:
    """Opcodes and branches' targets by address, and the addresses of each loop."""
    opcodes, branches = {}, {}
    pattern = r"/\*([0-9a-f]{4,})\*/\s+(?:@!?\w+ )?([\w.]+)(.*?);"
    for address, opcode, operands in re.findall(pattern, listing):
        opcodes[int(address, 16)] = opcode.split(".")[0]
        if opcode in ("BRA", "BRA.U"):
            branches[int(address, 16)] = int(operands.split("0x")[-1], 16)
    loops = [(start, end) for end, start in branches.items() if start < end]
    bodies = [
        [address for address in opcodes if start <= address <= end]
        for start, end in loops
        if not any(start <= inner and inner_end < end for inner, inner_end in loops)
    ]
    return opcodes, branches, bodies


def find_sweeps(listing: str) -> list[SweepLoop]:
    """The innermost loops that both shuffle and read scores."""
    opcodes, branches, bodies = innermost_loops(listing)
    sweeps = []
    for body in bodies:
        whole = len(body)
        vote = next((address for address in body if opcodes[address] == "VOTE"), None)
        if vote is not None:
            skip = min(address for address in branches if address > vote)
            body = [address for address in body if not skip < address < branches[skip]]
        step = [opcodes[address] for address in body]
        sweep = SweepLoop(vote is not None, step, whole - len(step))
        if sweep.width and "SHFL" in sweep.opcodes:
            sweeps.append(sweep)
    return sorted(sweeps, key=lambda sweep: (not sweep.local, sweep.width))


def breakdown(opcodes: list[str]) -> str:
    return ", ".join(f"{count} {opcode}" for opcode, count in Counter(opcodes).most_common())


if __name__ == "__main__":
    for name in ARCHITECTURES:
        kernel = compile_for(name)
        print(f"{name}: {kernel.registers} registers, {kernel.stack_bytes} bytes of stack")
        for loop in kernel.sweeps:
            count, kind = len(loop.opcodes), "local" if loop.local else "global"
            spills = ", spills" if loop.spills else ""
            print(f"  {kind} {loop.width}: {count} a step, {count / loop.width:.1f} a cell{spills}")
        for loop in {loop.local: loop for loop in kernel.sweeps}.values():
            inspection = f"; {loop.inspection} more to inspect a row" if loop.local else ""
            print(f"  width {loop.width}: {breakdown(loop.opcodes)}{inspection}")
        for title, search in compile_search_for(name).items():
            print(f"{name} {title}: {search.registers} registers, {search.stack_bytes} of stack")
            for step in search.steps:
                cells = cells_in(step)
                print(f"  {cells} cells: {len(step)} a step, {len(step) / cells:.2f} a cell")
            print(f"  the widest: {breakdown(search.steps[-1])}")
