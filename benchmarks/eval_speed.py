"""`eval infer` on a data set of AgentWorldBench's size, with 250 ms a reply.

    python benchmarks/eval_speed.py

One request at a time is timed on 40 rows, without start-up, and scaled to all 2,170.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

ROWS = 2170
REPLY = json.dumps({"choices": [{"message": {"content": "ok"}, "finish_reason": "stop"}]}).encode()
arrivals = []


async def serve(reader, writer):
    while not reader.at_eof():
        try:
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
        except asyncio.IncompleteReadError:
            break
        if head.startswith(b"post"):
            await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
            arrivals.append(time.perf_counter())
            await asyncio.sleep(0.25)
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n")
        writer.write(b"Content-Length: %d\r\n\r\n%s" % (len(REPLY), REPLY))
    writer.close()


def infer(port, rows, row_bytes, *flags):
    """Seconds, and the peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        with (Path(folder) / "mcp_test.jsonl").open("w") as file:
            for n in range(rows):
                turns = [f"{n // 5} {turn} ".ljust(row_bytes // 10, "x") for turn in range(5)]
                row = {"id": n // 5, "prompt": turns, "response": turns, "turn_idx": n % 5 + 1}
                file.write(json.dumps({"task": "mcp", **row}) + "\n")
        model = ["--model-name", "m", "--model-base-url", f"http://127.0.0.1:{port}/v1"]
        command = ["eval", "infer", "--data-dir", folder, "--output-dir", folder, *model, *flags]
        started = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", "nextstate", *command], stdout=2)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return time.perf_counter() - started, usage.ru_maxrss / 1024


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(serve, "127.0.0.1", 0, limit=2**22))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    port = server.sockets[0].getsockname()[1]
    infer(port, 41, 2000, "--concurrency", "1")
    serial = (arrivals[-1] - arrivals[0]) / 40 * ROWS
    print(f"one at a time: {serial:.0f} s")
    for row_bytes in (2000, 400_000_000 // ROWS):
        seconds, megabytes = infer(port, ROWS, row_bytes)
        size = row_bytes * ROWS / 1e6
        print(
            f"{size:.0f} MB: {seconds:.1f} s, {serial / seconds:.1f} times, peak {megabytes:.0f} MB"
        )


if __name__ == "__main__":
    main()
