"""The child process that runs llama.cpp.

It reads its settings from the first line of stdin, and exits when stdin closes, so it cannot
outlive its parent. It is run as a script and imports nothing of nextstate, to start quickly.
"""

import json
import os
import shutil
import sys

# When the last so many tokens occurred before, so many that followed them are drafted. On a CPU a
# drafted token costs a third of a decoded one, so a long draft needs a long match.
LONG_DRAFT = 10, 15
SHORT_DRAFT = 3, 3


def serve() -> None:
    import psutil
    import xllamacpp

    settings = json.loads(sys.stdin.readline())
    ready = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    params = xllamacpp.CommonParams()
    params.model.path = settings["path"]
    params.hostnames = [settings["socket"]]
    params.api_keys = [settings["key"]]
    params.ui = False
    params.endpoint_slots = False
    params.warmup = False
    params.verbosity = 1
    params.n_parallel = settings["slots"]
    params.n_ctx = settings["slots"] * settings["context_length"]
    has_gpu = any(device["type"] for device in xllamacpp.get_device_info())
    if not has_gpu:  # on a CPU it reads a long prompt a quarter faster, and writes slower
        params.flash_attn_type = int(settings["mostly_reads"])
    params.cache_ram_mib = 2048
    # No slot is ever alike enough, so each request saves its slot and loads the best saved prompt.
    params.slot_prompt_similarity = 1.0
    params.cache_idle_slots = False
    if hasattr(os, "sched_getaffinity"):  # llama.cpp counts cores that it may not be allowed
        cores = min(len(os.sched_getaffinity(0)), psutil.cpu_count(logical=False) or 1)
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = cores
    if settings["drafts"]:
        kinds = xllamacpp.common_speculative_type
        long, short = params.speculative.ngram_simple, params.speculative.ngram_mod
        params.speculative.types = [
            kinds.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE,  # llama.cpp tries this one first
            kinds.COMMON_SPECULATIVE_TYPE_NGRAM_MOD,
        ]
        long.size_n, long.size_m = LONG_DRAFT
        (short.n_match, short.n_max), short.n_min = SHORT_DRAFT, 1
    _server = xllamacpp.Server(params)  # it stops when it is let go
    print("gpu" if has_gpu else "cpu", file=ready, flush=True)
    sys.stdin.read()
    shutil.rmtree(os.path.dirname(settings["socket"]), ignore_errors=True)  # noqa: PTH120
    os._exit(0)


if __name__ == "__main__":
    serve()
