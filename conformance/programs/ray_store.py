"""Usage: ray_store.py URL STORAGE_OPTIONS. Tasks get the secret only from their `runtime_env`."""

import json
import os
import sys
import warnings

import ray
from local_ray import start_local_ray

import recstream.ray
from recstream._commit import shares

url, options = sys.argv[1], json.loads(sys.argv[2])
keys = {"AWS_ACCESS_KEY_ID": options.pop("key"), "AWS_SECRET_ACCESS_KEY": options.pop("secret")}
start_local_ray(log_to_driver=False)
os.environ |= keys
shares.FEWEST_FILES = 4
warnings.filterwarnings("error", ".*the driver copied them instead")
try:
    written = recstream.ray.write(
        ray.data.range(100, override_num_blocks=2),
        url,
        {"id": "int64"},
        ray_remote_args={"runtime_env": {"env_vars": keys}},
        shard_records=10,
        storage_options=options,
    )
finally:
    ray.shutdown()
print(json.dumps(written.shards))
