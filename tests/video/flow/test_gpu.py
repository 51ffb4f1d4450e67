import os
import subprocess
import sys

import numpy as np
import pytest

from mlbcli import tvl1
from mlbcli.core.gpu_survey import survey
from mlbcli.running.workers import follow_parent
from mlbcli.video.flow.service import flow_service
from mlbcli.video.flow.tvl1 import tvl1_levels
from tests.support.scenes import drifting, end_point_error

triton = pytest.importorskip("triton", reason="Triton exists only for Linux")
needs_gpu = pytest.mark.skipif(not survey().usable, reason="there is no GPU")


@pytest.mark.parametrize(
    "check", ["each_kernel", pytest.param("whole_solve", marks=pytest.mark.slow)]
)
def test_the_gpu_kernels_match_the_cpus_in_the_interpreter(check):
    command = [sys.executable, "-m", "tests.video.flow.interpreted", check]
    done = subprocess.run(
        command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["fill_texture", "warp", "median", "iterate"])
@pytest.mark.parametrize("capability", [70, 90])
def test_the_gpu_kernels_compile_for_a_v100_and_an_h100(name, capability, monkeypatch):
    monkeypatch.setenv("TRITON_DEFAULT_FP_FUSION", "0")
    from triton.backends.compiler import GPUTarget

    from mlbcli.video.flow import gpu

    launcher = getattr(gpu.GpuKernels("cpu"), name)
    *arguments, lanes = launcher.kernel.arg_names
    kinds = {"jobs": "*i64", "duals": "*fp16", "linear": "*fp16"} | dict.fromkeys(
        ("height", "width", "rows"), "i32"
    )
    signature = {argument: kinds.get(argument, "*fp32") for argument in arguments} | {
        lanes: "constexpr"
    }
    aligned = {
        (n,): [["tt.divisibility", 16]] for n, kind in enumerate(signature.values()) if "*" in kind
    }
    source = triton.compiler.ASTSource(launcher.kernel, signature, {lanes: launcher.lanes}, aligned)
    compiled = triton.compile(source, GPUTarget("cuda", capability, 32), launcher.options)
    assert f".target sm_{capability}" in compiled.asm["ptx"]
    assert compiled.metadata.enable_fp_fusion
    assert compiled.asm["cubin"]
    assert compiled.metadata.shared == 0, "neighbours must be exchanged in registers"


@pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda:0", marks=[pytest.mark.gpu, needs_gpu])]
)
def test_the_flow_service_gives_what_a_direct_call_does(tmp_path, device):
    frames = drifting(4, 40, 60)
    with flow_service(device, tmp_path, follow_parent) as solver:
        assert np.array_equal(solver(frames), tvl1_levels(frames, device, 1))
    assert not list(tmp_path.iterdir())


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("size", [(16, 16), (37, 50), (256, 454), (720, 1280)])
def test_a_gpu_matches_the_cpu(size):
    frames = drifting(3, *size)
    assert end_point_error(tvl1(frames, "cuda"), tvl1(frames)) < 0.03


@pytest.mark.gpu
@needs_gpu
def test_on_a_gpu_a_pair_does_not_depend_on_its_batch():
    frames = np.concatenate([drifting(150, 90, 130, (0.2, 0.1)), drifting(9, 90, 130, seed=1)])
    together = tvl1(frames, "cuda")
    for pair in (0, 149, 155):
        assert np.array_equal(together[pair], tvl1(frames[pair : pair + 2], "cuda")[0])
