"""64 clients at once, a quarter of them misbehaving, while the daemon's children are killed.

FAULTMAP_SOAK_REQUESTS sets how many requests the well-behaved clients send in all.
"""

import contextlib
import os
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

from harness import json_lines, run
from serving import ONE_PASS, serving, wait_until

REQUESTS = int(os.environ.get("FAULTMAP_SOAK_REQUESTS", 6000))
ROUNDS = 10 if REQUESTS >= 100000 else 3
GOOD_CLIENTS = 48
# Loads, a store, a null access and a division by zero, each taking a 32-bit displacement.
SHAPES = ["488b87%s", "488b86%s488b18", "48899b%s", "488b87%s31c0488b18", "488b87%s31c948f7f1"]


def make_cases(count):
    """Pairs of a request and its record, both from just after the id."""
    requests = [{"id": "x", "hex": SHAPES[n % len(SHAPES)] % (8 * n).to_bytes(4, "little").hex(),
                 "options": ONE_PASS} for n in range(count)]
    lines = json_lines(requests).encode()
    answers = run("annotate", stdin=lines).stdout.splitlines(True)
    return [(request.split(b'"x"', 1)[1], answer.split(b'"x"', 1)[1])
            for request, answer in zip(lines.splitlines(True), answers, strict=True)]


def behave(client, cases):
    def write():
        for start in range(0, len(cases), 100):
            some = enumerate(cases[start:start + 100], start)
            client.socket.sendall(b"".join(b'{"id":"%d"%s' % (n, case[0]) for n, case in some))
        client.socket.shutdown(socket.SHUT_WR)

    writer = threading.Thread(target=write)
    writer.start()
    for n, (answer, case) in enumerate(zip(client.answers, cases, strict=True)):
        assert answer == b'{"schema":1,"index":%d,"id":"%d"%s' % (n, n, case[1])
    writer.join()
    return len(cases)


def flood_without_reading(client, _, over):
    while not over.is_set():
        with contextlib.suppress(TimeoutError):
            client.socket.sendall(b'{"hex":"488b07"}\n{"hex":"4831c0"}\n' * 200)


def send_garbage(client, generator, over):
    while not over.wait(0.02):
        with contextlib.suppress(TimeoutError):
            client.socket.sendall(generator.randbytes(8000))
            client.socket.recv(1 << 20)


def never_end_a_line(client, _, over):
    while not over.wait(0.02):
        with contextlib.suppress(TimeoutError):
            client.socket.sendall(b"9" * 200000)


def vanish(client, generator, over):
    while not over.wait(generator.uniform(0, 0.1)):
        with socket.socket(socket.AF_UNIX) as another:
            another.connect(client.socket.getpeername())
            another.sendall(b'{"hex":"ebfe","options":{"timeout":2}}\n{"op":"status"}\n'[
                :generator.randrange(60)])


MANNERS = [flood_without_reading, send_garbage, never_end_a_line, vanish]


def misbehave(daemon, manner, seed, over):
    with daemon.connect() as client:
        client.socket.settimeout(0.1)
        manner(client, random.Random(seed), over)


def kill_children(daemon, seed, over):
    generator, killed = random.Random(seed), 0
    while not over.wait(generator.uniform(0.02, 0.2)):
        if children := daemon.children():
            killed += daemon.kill_child(generator.choice(children))
    return killed


def run_round(daemon, cases, generator):
    """Returns the requests answered, the children killed, and the memory in use at the end."""
    def good_client(its_cases):
        with daemon.connect() as client:
            return behave(client, its_cases)

    each = -(-REQUESTS // (ROUNDS * GOOD_CLIENTS))
    over = threading.Event()
    with ThreadPoolExecutor(65) as threads:
        try:
            killer = threads.submit(kill_children, daemon, generator.random(), over)
            bad = [threads.submit(misbehave, daemon, manner, generator.random(), over)
                   for manner in MANNERS * 4]
            answered = sum(threads.map(
                good_client, [generator.choices(cases, k=each) for _ in range(GOOD_CLIENTS)]))
            memory = daemon.resident_mib()
        finally:
            over.set()
    for client in bad:
        client.result()
    return answered, killer.result(), memory


def test_soak():
    generator = random.Random(1)
    cases = make_cases(min(REQUESTS // 2, 50000))
    # A small cache is soon full, and leaves most requests to the children.
    with serving("--cache-size", 1) as daemon:
        at_start = len(daemon.descriptors())
        memories = []
        for _ in range(ROUNDS):
            answered, killed, under_load = run_round(daemon, cases, generator)
            wait_until(lambda: daemon.status()["clients"] == 1)
            descriptors, at_rest = len(daemon.descriptors()), daemon.resident_mib()
            print(f"{answered} answered, {killed} killed, {under_load:.1f} MiB under load, "
                  f"{at_rest:.1f} MiB and {descriptors} descriptors after", flush=True)
            # Two workers, each with a child and an LLVM helper, which may have just been killed.
            assert descriptors <= at_start + 16
            assert under_load < 128
            memories.append(at_rest)
        status = daemon.status()
        print(f"{status['done']} done in all, {status['replaced_children']} children replaced")
        assert status["counts"]["internal-error"] == 0
        assert ROUNDS < 10 or max(memories[5:]) < max(memories[:5]) + 4
        daemon.begin_stopping()
        assert daemon.wait() == 0
