"""`--device cuda`: the kernels of `tallywalk.chains.kernels`, compiled for an NVIDIA GPU by numba-cuda."""

from importlib.util import find_spec

from numba import config

from tallywalk.chains.device import Device
from tallywalk.errors import SpecError
from tallywalk.model import Model, PluginMove, Proposal
from tallywalk.options import CountOptions

USE_CPU = "Use --device cpu."


def open_gpu(options: CountOptions, model: Model, proposal: Proposal) -> Device:
    """The GPU, if there is one and the whole request can run there."""
    if options.scheduler is not None:
        raise SpecError("--device cuda runs on this machine's GPU, so not with --scheduler", hint="Drop one of them.")
    if options.certify:
        raise SpecError("--certify cannot run with --device cuda: its samplers are for the CPU", hint=USE_CPU)
    if model.compiled:
        raise cpu_only(f"the factor {model.compiled[0].name!r}")
    for move in proposal.moves or ():
        if isinstance(move, PluginMove):
            raise cpu_only(f"the move {move.name!r}").at(move.place)
    _require_gpu()
    from tallywalk.chains.cuda.device import CudaDevice

    return CudaDevice()


def cpu_only(what: str) -> SpecError:
    return SpecError(f"{what} is a plugin's compiled code, which cannot run with --device cuda", hint=USE_CPU)


def _require_gpu() -> None:
    if vars(config)["ENABLE_CUDASIM"]:
        return
    if find_spec("numba_cuda") is None:
        hint = "Install the extra, with `pip install '.[cuda]'` in Tallywalk's folder."
        raise SpecError("--device cuda needs numba-cuda, which is not installed", hint=hint)
    from numba import cuda

    if not cuda.is_available():
        hint = "It needs an NVIDIA driver for CUDA 13; `nvidia-smi` shows what there is. Or use --device cpu."
        raise SpecError("--device cuda found no usable GPU", hint=hint)
