"""Usage: loopback.py COMMAND...

Runs COMMAND in a network namespace that has only loopback, so no client can reach a cloud host. If
the system cannot create such a namespace, COMMAND runs without one, and only the clients' own
settings keep them offline.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

UNSHARE = ["unshare", "--net", "--map-root-user"]
SIOCSIFFLAGS, IFF_UP = 0x8914, 1

if __name__ == "__main__":
    command = sys.argv[1:]
    if command[0] == "--inside":
        with socket.socket() as handle:
            fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        command = command[1:]
    elif shutil.which("unshare") and not subprocess.run([*UNSHARE, "true"]).returncode:
        command = [*UNSHARE, sys.executable, __file__, "--inside", *command]
    os.execvp(command[0], command)
