import os

# TensorFlow reads these when it is imported. The first two keep it from looking for cloud hosts.
os.environ["NO_GCE_CHECK"] = "true"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
