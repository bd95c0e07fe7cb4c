"""Each way to install, on each Python, with the newest dependencies, and with every extra."""

from collections.abc import Callable
from pathlib import Path

import pytest

from environments import EXTRAS, NEWEST, PREBUILT, PYTHONS, QUICKLY, ROOT, Environment

# Which extras work depends on the Python, and whether pip finds them depends on the route. The
# extras take over a gigabyte, so each Python and each route gets them, but not each pair.
CASES = [
    *(("wheel", python, extras) for python in PYTHONS for extras in ("plain", "extras")),
    *(
        (route, python, "extras" if python == NEWEST else "plain")
        for route in ("sdist", "git")
        for python in PYTHONS
    ),
]


@pytest.mark.parametrize(("route", "python", "extras"), CASES)
def test_install(
    route: str,
    python: str,
    extras: str,
    clean: Callable[[str], Environment],
    photos: Path,
    sdist: Path,
    wheel_for: Callable[[str], Path],
) -> None:
    """The git route installs the last commit, without any uncommitted changes."""
    if route == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    if route == "wheel":
        url, options = wheel_for(python).as_uri(), PREBUILT
    else:
        url, options = sdist.as_uri() if route == "sdist" else f"git+{ROOT.as_uri()}", []
    wanted = list(EXTRAS) if extras == "extras" else []
    environment = clean(python)
    # An old pip accepts a git URL without a host only if no name comes before it.
    requirement = f"recstream[{','.join(wanted)}] @ {url}" if wanted else url
    environment.install(*options, requirement, **QUICKLY)
    environment.convert(photos)
    for extra in wanted:
        environment.use_extra(extra)
