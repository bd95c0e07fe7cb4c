"""Usage: spark_twins.py FOLDER. Makes Spark start a speculative copy of a slow task.

Spark starts such a copy only on another host, so the two workers use different names for 127.0.0.1.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

import psutil
import pyspark
from local_spark import start_local_spark

import recstream.spark

folder, home = Path(sys.argv[1]), Path(pyspark.__file__).parent


@contextlib.contextmanager
def running(kind, host, *arguments):
    command = [home / "bin/spark-class", f"org.apache.spark.deploy.{kind}", "--host", host]
    environment = {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": host,
    }
    environment["SPARK_DAEMON_JAVA_OPTS"] = "-Dspark.master.rest.enabled=false"
    process = psutil.Popen(
        [*command, "--webui-port", "0", *arguments],
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        yield
    finally:
        for each in [*process.children(recursive=True), process]:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()


def write(plan, names, batches):
    from recstream.spark import _write

    context = pyspark.TaskContext.get()
    (folder / f"attempt-{context.partitionId()}-{context.attemptNumber()}").touch()

    def rows():
        for number, batch in enumerate(batches):
            if (context.partitionId(), context.attemptNumber(), number) == (1, 0, 5):
                time.sleep(200)
            yield batch

    return _write(plan, names, rows())


with socket.create_server(("127.0.0.1", 0)) as free:
    port = str(free.getsockname()[1])
master = f"spark://127.0.0.1:{port}"
with contextlib.ExitStack() as stack:
    stack.enter_context(running("master.Master", "127.0.0.1", "--port", port))
    for host in ("127.0.0.1", "localhost"):
        own = ["--cores", "1", "--memory", "1g", "--work-dir", folder / host]
        stack.enter_context(running("worker.Worker", host, *own, master))
    settings = {
        "spark.speculation": "true",
        "spark.speculation.quantile": "0.5",
        "spark.speculation.efficiency.enabled": "false",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "100",
    }
    spark = stack.enter_context(start_local_spark(master, **settings))
    with patch("recstream.spark._write", write):
        rows = spark.range(4000, numPartitions=4)
        written = recstream.spark.write(rows, folder / "out/t", shard_records=200)
print(json.dumps(written.records))
