"""NVIDIA's compilers and pycuda, from PyPI, on a machine with no CUDA toolkit and no driver.

They are kept in the user's cache, where ordinary runs of Helixbox do not see them.
`python -m tests.rig.toolchain` installs them.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path

RIG = Path(__file__).parent
CUDA_PINS = RIG / "requirements-cuda.txt"
PYCUDA_PINS = RIG / "requirements-pycuda.txt"
LOCK = RIG.parents[1] / "requirements.lock"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "helixbox"


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)


def pip(*arguments: str | Path) -> None:
    run(sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments)


def made_once(path: Path, make: Callable[[Path], object]) -> Path:
    """`make` fills a path that then gets this name. An interrupted run leaves nothing."""
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f"{path.name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # `tests.rig.bundle` runs where Helixbox is not installed
        if not path.exists():
            print(f"Preparing {path}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                Path(scratch).chmod(0o755)  # apt downloads under an account of its own
                make(unfinished := Path(scratch, path.name))
                unfinished.rename(path)
    return path


def cached(name: str, pins: Path, fill: Callable[[Path], None]) -> Path:
    return made_once(CACHE / f"{name}-{hashlib.sha256(pins.read_bytes()).hexdigest()[:8]}", fill)


def nvidia_packages() -> Path:
    def install(folder: Path) -> None:
        pip("install", "--no-deps", "--target", folder, "-r", CUDA_PINS)

    return cached("cuda", CUDA_PINS, install) / "nvidia"


def cuda_root() -> Path:
    return nvidia_packages() / "cu13"


def build_pycuda(wheels: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        pip("download", "--no-deps", "--no-binary=pycuda", "-c", PYCUDA_PINS, "-d", name, "pycuda")
        (archive,) = scratch.glob("pycuda-*.tar.gz")
        shutil.unpack_archive(archive, scratch)
        source = scratch / archive.name.removesuffix(".tar.gz")
        # The linker needs only the driver's name, and one symbol so that it keeps that name.
        (scratch / "stub.c").write_text("void cuInit(void) {}\n")
        stub = ["-shared", "-Wl,-soname,libcuda.so.1", "-o", f"{name}/libcuda.so"]
        run("gcc", *stub, scratch / "stub.c")
        settings = {
            "CUDA_ROOT": str(cuda_root()),
            "CUDADRV_LIB_DIR": [name],
            "CUDA_ENABLE_CURAND": False,
            "CXXFLAGS": ["-O1", "-g0"],  # builds sooner; it only passes calls on to the driver
        }
        lines = (f"{key} = {value!r}\n" for key, value in settings.items())
        (source / "siteconf.py").write_text("".join(lines))
        pip("wheel", "--no-deps", "--wheel-dir", wheels, source)


def pycuda_wheel() -> Path:
    name = f"pycuda-wheel-{sysconfig.get_config_var('SOABI')}"
    (wheel,) = cached(name, PYCUDA_PINS, build_pycuda).glob("pycuda-*.whl")
    return wheel


def pycuda_site() -> Path:
    """A folder for PYTHONPATH that holds pycuda and what it needs.

    It hides the environment's packages of the same names, so their versions must be the lock's.
    """

    def install(folder: Path) -> None:
        pip("install", "--target", folder, "-c", PYCUDA_PINS, "-c", LOCK, pycuda_wheel())

    return cached(f"{pycuda_wheel().parent.name}-site", LOCK, install)


if __name__ == "__main__":
    print(f"nvcc and NVRTC are in {nvidia_packages()}\npycuda is in {pycuda_site()}")
