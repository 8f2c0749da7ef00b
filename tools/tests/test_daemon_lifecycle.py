"""How the daemon starts and stops, whom it admits, and how it bears a shortage."""

import contextlib
import errno
import fcntl
import json
import os
import resource
import signal
import socket
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import json_lines, run
from serving import LOAD, Client, Daemon, serving, socket_path, spin, wait_until

# Passes standard input as systemd passes a socket.
ACTIVATE = ["sh", "-c", 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null', "sh"]


@pytest.fixture
def path():
    with socket_path() as made:
        yield made


def refusal(*arguments, **options):
    result = run("serve", *arguments, **options)
    assert result.returncode == 2
    return result.stderr


def write_until_blocked(client):
    client.socket.settimeout(0.3)
    with contextlib.suppress(TimeoutError):
        while True:
            client.send(*[LOAD] * 500)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_stopping_finishes_accepted_work(how):
    with serving(wrapper=["env", "--default-signal"]) as daemon, \
            daemon.connect() as busy, daemon.connect() as idle:
        busy.send(spin(100), *[LOAD] * 2000)
        busy.socket.sendall(b'{"hex":"9')
        daemon.begin_stopping(how)
        assert not os.listdir(daemon.path.parent)
        with contextlib.suppress(BrokenPipeError):
            busy.socket.sendall(b'0"}\n')
        assert [json.loads(line)["status"] for line in busy.answers] == ["timeout"] + ["ok"] * 2000
        assert idle.answers.read() == b""
        assert daemon.wait() == 0


def test_status_signal_and_ignored_hangup_stop_nothing():
    with serving(wrapper=["env", "--ignore-signal=HUP"]) as daemon, daemon.connect() as client:
        client.ask(LOAD)
        daemon.process.send_signal(signal.SIGHUP)
        daemon.process.send_signal(signal.SIGUSR1)
        wait_until(lambda: daemon.log().endswith("}\n"))
        _, logged = daemon.log().splitlines()
        assert json.loads(logged.removeprefix("faultmap: "))["counts"]["ok"] == 1
        assert daemon.status()["done"] == 1


def test_requests_that_are_costly_to_parse_do_not_go_in_one_turn():
    costly = {"op": "verify", "hex": "90", "memory": [{"name": "m", "size": 4096}],
              "mappings": [{"address": "0x10000000", "size": 65000 * 4096, "memory": "m"}]}
    with serving() as daemon, daemon.connect() as greedy, daemon.connect() as other:
        other.ask({"op": "status"})
        daemon.process.send_signal(signal.SIGSTOP)
        greedy.send(*[costly] * 60)
        other.send({"op": "status"})
        daemon.process.send_signal(signal.SIGCONT)
        status = other.receive()
        assert status["done"] + status["queue_depth"] < 10
        assert len(greedy.finish()) == 60


def test_stopping_serves_a_client_that_was_not_yet_accepted():
    with serving() as daemon:
        daemon.process.send_signal(signal.SIGSTOP)
        with daemon.connect() as client:
            client.socket.sendall(b'{"hex":"90"}')
            client.socket.shutdown(socket.SHUT_WR)
            daemon.process.terminate()
            daemon.process.send_signal(signal.SIGCONT)
            assert client.receive()["status"] == "ok"
        assert daemon.wait() == 0


def test_client_that_never_reads_holds_up_nothing():
    with serving("--grace", 0) as daemon, daemon.connect() as deaf:
        before = daemon.resident_mib()
        write_until_blocked(deaf)
        assert daemon.resident_mib() < before + 32
        with daemon.connect() as other:
            assert other.ask({"hex": "90"})["status"] == "ok"
        daemon.begin_stopping()
        assert daemon.wait() == 0
        assert f"client {os.getpid()}: dropped" in daemon.log()


def test_second_signal_stops_at_once():
    with serving() as daemon, daemon.connect() as client:
        client.send(*[spin(100)] * 2000)
        daemon.begin_stopping()
        daemon.process.terminate()
        assert daemon.wait() == 2


def test_newcomer_overtakes_a_backlog_and_a_vanished_client_leaves_none():
    with serving() as daemon:
        with daemon.connect() as greedy, daemon.connect() as newcomer:
            greedy.send(*[spin(20)] * 1000)
            greedy.receive()
            assert newcomer.ask(LOAD)["status"] == "ok"
            assert daemon.status()["counts"]["timeout"] < 200
        wait_until(lambda: daemon.status()["queue_depth"] == 0)
        assert daemon.status()["counts"]["timeout"] < 400


def test_live_socket_stays_and_stale_one_is_replaced(path):
    with Daemon(path) as first:
        assert "a daemon is already listening" in refusal("--socket", path)
        assert first.status()["done"] == 0
    assert path.is_socket()
    with Daemon(path) as second:
        assert second.status()["done"] == 0


def test_one_of_several_racing_daemons_wins(path):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    with ThreadPoolExecutor(6) as threads, contextlib.ExitStack() as stack:
        racers = [stack.enter_context(each) for each in threads.map(Daemon, [path] * 6)]
        (winner,) = [each for each in racers if each.process.poll() is None]
        assert all("already" in each.log() for each in racers if each is not winner)
        assert winner.status()["done"] == 0
        assert os.listdir(path.parent) == [path.name]


def test_daemon_that_is_starting_is_left_alone(path):
    with open(f"{path}.starting", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another daemon is already starting" in refusal("--socket", path)


def test_successors_socket_is_not_removed(path):
    with Daemon(path) as old:
        path.unlink()
        with Daemon(path) as new:
            old.begin_stopping()
            assert old.wait() == 0
            assert new.status()["done"] == 0


@pytest.mark.parametrize("make", [Path.touch, Path.mkdir, lambda link: link.symlink_to("nowhere")])
def test_what_is_not_a_socket_is_kept(path, make):
    make(path)
    before = path.lstat()
    assert f"{path}: exists and is not a socket" in refusal("--socket", path)
    assert path.lstat() == before


@pytest.mark.parametrize("arguments, message", [
    ([], "serve needs --socket PATH"),
    (["--socket", ""], "--socket needs a value"),
    (["--socket", "s" * 108], "from 1 to 107 bytes"),
    (["--socket", "absent/s"], "No such file or directory"),
    (["--socket", "s", "--group", "no-such-group"], "there is no group 'no-such-group'"),
    (["--socket", "s", "extra"], "unexpected argument 'extra'")])
def test_bad_arguments(tmp_path, arguments, message):
    assert message in refusal(*arguments, cwd=tmp_path)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("arguments, mode", [([], 0o600), (["--group", os.getgid()], 0o660)])
def test_mode(arguments, mode):
    with serving(*arguments, umask=0) as daemon:
        assert stat.S_IMODE(daemon.path.stat().st_mode) == mode


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")
@pytest.mark.parametrize("arguments, primary, others, answer", [
    ([], 61001, [], "has no --group"),
    (["--group", 61001], 61001, [], '"status":"ok"'),
    (["--group", 61001], 61002, [61003, 61001], '"status":"ok"'),
    (["--group", 61001], 61002, [61003], "user 61000 is not in the daemon's group 61001")])
def test_credentials_decide_whatever_the_mode(arguments, primary, others, answer):
    with serving(*arguments) as daemon:
        daemon.path.parent.chmod(0o755)
        daemon.path.chmod(0o666)
        # Only the admitted write: socat does not read once a write has failed.
        request = json_lines([LOAD]) if "ok" in answer else ""
        assert answer in subprocess.run(
            ["socat", "-t60", "-", f"UNIX-CONNECT:{daemon.path}"], input=request, text=True,
            stdout=subprocess.PIPE, user=61000, group=primary, extra_groups=others).stdout


def test_socket_activation(path):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        for _ in range(2):
            with Client(path) as early, Daemon(path, wrapper=ACTIVATE, stdin=listener) as daemon:
                assert early.ask(LOAD)["status"] == "ok"
                daemon.begin_stopping()
                assert daemon.wait() == 0


def test_activation_takes_no_network_socket(path):
    with socket.create_server(("127.0.0.1", 0)) as listener, \
            Daemon(path, wrapper=ACTIVATE, stdin=listener) as daemon:
        assert daemon.wait() == 2
        assert "one listening Unix stream socket" in daemon.log()


def test_activation_meant_for_another_process_is_ignored():
    with serving(env={**os.environ, "LISTEN_PID": "1", "LISTEN_FDS": "1"}) as daemon:
        assert daemon.status()["clients"] == 1


@pytest.mark.parametrize("arguments, wrapper", [
    (["--max-clients", 3], []), ([], ["prlimit", "--nofile=50"])])
def test_surplus_clients_wait_their_turn(arguments, wrapper):
    with serving(*arguments, wrapper=wrapper) as daemon:
        clients = [daemon.connect() for _ in range(60)]
        for client in clients:
            client.send({"asm": "nop"}, {"op": "status"})
        for client in clients:
            with client:
                record, status = client.finish()
                assert record["status"] == "ok"
                assert status["clients"] <= 5


def test_accepting_resumes_after_descriptors_ran_out():
    with serving() as daemon:
        pid = daemon.process.pid
        usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, usual[1]))
        with daemon.connect() as client:
            wait_until(lambda: os.strerror(errno.EMFILE) in daemon.log())
            resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)
            assert client.ask(LOAD)["status"] == "ok"
        assert daemon.log().count("new clients must wait") == 1
