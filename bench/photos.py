"""Real photographs, from the files that scikit-image ships."""

import numpy as np
from PIL import Image, ImageOps
from skimage import data


def photos():
    """Distinct RGB arrays, 500 wide and 375 high."""
    originals = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket()]
    return [
        np.array(ImageOps.fit(Image.fromarray(pixels), (500, 375), Image.Resampling.LANCZOS))
        for pixels in originals
    ]
