def start_local_spark(master="local[2,2]", **settings):
    """Starts Spark on 127.0.0.1 with this Python for workers. By default a task is tried twice."""
    import os
    import sys

    from pyspark.sql import SparkSession

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        **settings,
    }
    return SparkSession.builder.master(master).config(map=settings).getOrCreate()
