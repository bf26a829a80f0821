"""What a user would write without nextstate. Each is sent the requests that nextstate built."""

import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import openai
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, StopStringCriteria

# The build that nextstate embeds, so both sides have the same kernels. conda-forge's is slower.
SERVER = """
import signal, sys, xllamacpp
params = xllamacpp.CommonParams()
params.model.path, params.hostnames, params.port = sys.argv[1], ["127.0.0.1"], int(sys.argv[2])
params.n_parallel = -1  # as the command `llama-server` sets it
server = xllamacpp.Server(params)
signal.pause()
"""


def timed(work, *arguments):
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def generate_loop(folder, requests):
    """The seconds that Transformers takes in fp32, and each reply."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    model.generate(**tokenizer("Warm up.", return_tensors="pt"), max_new_tokens=4)
    stops = {r.stop: [StopStringCriteria(tokenizer, r.stop)] for r in requests[:1] if r.stop}

    def reply(request):
        chat = tokenizer.apply_chat_template(
            request.messages, tokenize=False, add_generation_prompt=True
        )
        inputs = tokenizer(chat + request.prefill, return_tensors="pt")
        limits = {
            "max_new_tokens": request.max_tokens,
            "stopping_criteria": stops.get(request.stop),
        }
        written = model.generate(**inputs, **limits, do_sample=False)[0, inputs.input_ids.numel() :]
        text = tokenizer.decode(written, skip_special_tokens=True)
        return text.partition(request.stop)[0] if request.stop else text

    return timed(lambda: [reply(request) for request in requests])


def default_server(gguf, episodes):
    """The seconds that llama.cpp's server takes with its defaults, and each reply."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-c", SERVER, gguf, str(port)]
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="EMPTY")

    def reply(messages, **limits):
        answer = client.chat.completions.create(
            model="", messages=messages, temperature=0, **limits
        )
        return answer.choices[0].message.content

    def play(requests):
        return [reply(r.messages, max_tokens=r.max_tokens) for r in requests]

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(openai.APIConnectionError, openai.InternalServerError):
                    reply([{"role": "user", "content": "Warm up."}], max_tokens=4)
                    break
            with ThreadPoolExecutor(len(episodes)) as pool:
                return timed(lambda: [text for texts in pool.map(play, episodes) for text in texts])
        finally:
            server.kill()


def memory_bandwidth():
    """Bytes a second that all cores can read, at the best of five passes over 1 GiB."""
    block = torch.ones(2**14, 2**14)
    return block.nbytes / min(timed(torch.mv, block, block[0])[0] for _ in range(5))
