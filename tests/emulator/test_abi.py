"""Our ABI headers against NVIDIA's, and the emulator's exports against the real driver's.

Every check is derived from the text of our headers, so a new declaration is covered at once.
"""

import ctypes
import re
import subprocess
from pathlib import Path

import pytest

from emulated import emulator_folder

ROOT = Path(__file__).parents[2]
HEADERS = {
    "cuda.h": ("cuda_abi.h", "cuda_*.h"),
    "nvml.h": ("nvml_abi.h", "nvml_*.h"),
}
# With these, NVIDIA's headers declare every form of a function under its exported name.
UNRENAMED = ["-D__CUDA_API_VERSION_INTERNAL", "-DNVML_NO_UNVERSIONED_FUNC_DEFS"]


def our_text(header):
    paths = [path for path in sorted((ROOT / "src" / "gpu").glob(HEADERS[header][1]))
             if re.search(r"_(abi|types|constants)$", path.stem)]
    return re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in paths), flags=re.S)


def fields_of(body):
    """Lists a structure's members, those of nested ones included."""
    def flatten(nested):
        prefix = nested[2] + "." if nested[2] else ""
        return "".join(f" {prefix}{name};" for name in fields_of(nested[1]))

    body = re.sub(r"(?:struct|union) \{(.*?)\} ?(\w*);", flatten, body, flags=re.S)
    return re.findall(r"([\w.]+)(?:\[\w+\])?;", body)


def expressions_for(text):
    constants = re.findall(r"^ +(\w+) = ", text, re.M) + re.findall(r"^#define (\w+) ", text, re.M)
    scalars = re.findall(r"^typedef (?!struct)[\w ]+ (\w+);", text, re.M)
    yield from constants
    yield from (f"sizeof({name})" for name in scalars)
    for kind, body, name in re.findall(r"^typedef (\w+) \{(.*?)^\} (\w+);", text, re.M | re.S):
        yield from (f"sizeof({name})", f"_Alignof({name})")
        for field in fields_of(body) if kind == "struct" else []:
            yield from (f"offsetof({name}, {field})", f"sizeof((({name} *)0)->{field})")


def compile_c(source, include, *options):
    done = subprocess.run(["cc", "-xc", "-", f"-I{include}", *UNRENAMED, *options],
                          input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def evaluate(expressions, header, include, program):
    prints = "".join(f'printf("%lld\\n", (long long)({each}));\n' for each in expressions)
    compile_c(f"#include <stddef.h>\n#include <stdio.h>\n#include <{header}>\n"
              f"int main(void) {{\n{prints}}}\n", include, "-o", program)
    return dict(zip(expressions, subprocess.check_output([program], text=True).split()))


@pytest.fixture
def nvidia_include(conda_env):
    return next(conda_env("cuda13").glob("targets/*/include"))


@pytest.mark.parametrize("header", HEADERS)
def test_constants_and_layouts_match(header, nvidia_include, tmp_path):
    expressions = list(expressions_for(our_text(header)))
    ours = evaluate(expressions, HEADERS[header][0], ROOT / "src" / "gpu", tmp_path / "ours")
    assert len(ours) > 80
    assert ours == evaluate(expressions, header, nvidia_include, tmp_path / "theirs")


@pytest.mark.parametrize("header", HEADERS)
def test_prototypes_match(header, nvidia_include):
    found = re.findall(r"^(\w[\w *]*?\b((?:cu|nvml)[A-Z]\w+)\([^;]*;)", our_text(header), re.M)
    assert len(found) > 30
    # Using a name fails if NVIDIA does not declare it, and declaring it again fails if it differs.
    checks = "".join(f"void *use_{name} = {name};\n{prototype}\n" for prototype, name in found)
    compile_c(f"#include <{header}>\n{checks}", nvidia_include, "-fsyntax-only", "-w")


def exports_of(path):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True)
    return set(re.findall(r" [TW] (cu[A-Z]\w+)", listing))


def look_up_everything(path):
    """Maps each request to the lookup's result, its status and the export that it gives."""
    library, names = ctypes.CDLL(str(path)), exports_of(path)
    name_at = {ctypes.cast(library[name], ctypes.c_void_p).value: name for name in names}
    assert len(name_at) == len(names)
    versions = [0, 2000, 3020, 4000, 7000, 10000, 10010, 11030, 12000, 12080, 13000, 13020, 13030]
    answers = {}
    for name in {name.split("_")[0] for name in names} | {"", "cuMemAlloc_v2", "cuNothing"}:
        for version in versions:
            for flags in (0, 2):
                address, status = ctypes.c_void_p(), ctypes.c_int()
                result = library.cuGetProcAddress_v2(name.encode(), ctypes.byref(address), version,
                                                     ctypes.c_uint64(flags), ctypes.byref(status))
                answers[name, version, flags] = result, status.value, name_at.get(address.value)
        answers[name] = library.cuGetProcAddress(name.encode(), ctypes.byref(ctypes.c_void_p()),
                                                 11030, ctypes.c_uint64(0))
    return answers


def test_lookups_give_what_the_real_driver_gives(conda_env):
    real = conda_env("cuda13") / "cuda-compat" / "libcuda.so.1"
    emulated = emulator_folder() / "libcuda.so.1"
    assert exports_of(emulated) == exports_of(real)
    assert look_up_everything(emulated) == look_up_everything(real)
