from recstream._images.job import Job
from recstream._images.picture import Pixels

def encode(pixels: Pixels, quality: int, job: Job) -> bytes: ...
