"""How llama.cpp is set up: private, quiet, and tuned for a few CPU cores."""

import os
from pathlib import Path
from typing import Any

SLOTS = 5


def server_settings(llama: Any, model: Path, n_ctx: int, threads: int | None) -> Any:
    params = llama.CommonParams()
    params.model.path = str(model)
    params.verbosity = 3 if os.environ.get("REACTGRAPH_LLAMA_LOG") else -1
    params.ui = False
    params.endpoint_slots = False
    params.warmup = False
    params.fit_params = False
    params.n_ctx = n_ctx
    params.n_parallel = SLOTS
    params.kv_unified = True
    params.cache_ram_mib = 1024
    if llama.get_system_info().startswith("CPU"):  # a build with no GPU support
        # A batch cannot be interrupted, so its size is the wait after Ctrl-C.
        params.n_batch = params.n_ubatch = 32
        # Plain attention writes faster on a CPU at the lengths of an agent's prompts.
        params.flash_attn_type = llama.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        # The weights are repacked for the CPU, so a mapped file would be a second copy.
        params.load_mode = llama.llama_load_mode.LLAMA_LOAD_MODE_NONE
    # A step copies much from its prompt. Guess three tokens from there, and check four at once.
    params.speculative.types = [llama.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
    params.speculative.ngram_simple.size_n = 2
    params.speculative.ngram_simple.size_m = 3
    for cpu in (params.cpuparams, params.cpuparams_batch):
        cpu.n_threads = threads or _usable_cores()
        cpu.poll = 0
    return params


def limit_spinning() -> None:
    """Call before importing xllamacpp: OpenMP reads its settings when it loads.

    By default its threads spin for milliseconds while they wait for each other, which ruins
    speed as soon as another program wants a core.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")


def _usable_cores() -> int:
    """Count the cores we may run on. More threads than that only wait for each other."""
    if not hasattr(os, "sched_getaffinity"):
        count = os.cpu_count() or 1
        return count if count <= 4 else max(4, count // 2)
    cpus = os.sched_getaffinity(0)
    topology = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    physical = {_read(topology.format(cpu)) or cpu for cpu in cpus}
    cores = max(len(physical), min(len(cpus), 2))
    match _read("/sys/fs/cgroup/cpu.max").split():  # a container's quota
        case [quota, period] if quota.isdigit():
            return max(1, min(cores, int(quota) // int(period)))
    return cores


def _read(file: str) -> str:
    try:
        return Path(file).read_text("ascii")
    except OSError:
        return ""
