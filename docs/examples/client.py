#!/usr/bin/python3
"""Asks a running daemon about blocks of hex: client.py SOCKET HEX..."""

import json
import socket
import sys

with socket.socket(socket.AF_UNIX) as daemon:
    daemon.connect(sys.argv[1])
    answers = daemon.makefile("rb")
    for block in sys.argv[2:]:
        daemon.sendall(json.dumps({"hex": block}).encode() + b"\n")
        record = json.loads(answers.readline())
        print(block, record["status"], record.get("message") or json.dumps(record["registers"]))
