"""A build hook that copies the browser libraries from npm into the web app, which can do without them."""

import filecmp
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# For each folder of static/vendor, the npm package and those of its files that pages use.
LIBRARIES = {
    "codemirror": (
        "codemirror",
        "lib/codemirror.js",
        "lib/codemirror.css",
        "mode/sparql/sparql.js",
        "addon/edit/matchbrackets.js",
        "addon/hint/show-hint.js",
    ),
    "dagre": ("@dagrejs/dagre", "dist/dagre.esm.js"),
    "graphlib": ("@dagrejs/graphlib",),  # Its code is inside dagre's.
    "inter": ("@fontsource-variable/inter", "files/inter-latin-wght-normal.woff2"),
    "jetbrains-mono": ("@fontsource-variable/jetbrains-mono", "files/jetbrains-mono-latin-wght-normal.woff2"),
}
LOCK = "package-lock.json"
_NPM = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]


class BrowserLibraries(BuildHookInterface):
    """Runs for wheels, editable installs and sdists. An sdist carries the libraries, so it needs no npm."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        web = Path(self.root, "graphingest", "web")
        vendor = web / "static" / "vendor"
        build_data["artifacts"].append("**/static/vendor/**")
        if (vendor / LOCK).is_file() and filecmp.cmp(web / LOCK, vendor / LOCK, shallow=False):
            return
        shutil.rmtree(vendor, ignore_errors=True)
        try:
            _install(web, vendor)
        except (OSError, subprocess.SubprocessError) as error:
            self.app.display_warning(f"The web app is built without its browser libraries: {error}")


def _install(web: Path, vendor: Path) -> None:
    with TemporaryDirectory() as scratch:
        for name in ("package.json", LOCK):
            shutil.copy(web / name, scratch)
        subprocess.run(_NPM, cwd=scratch, check=True, timeout=120)
        chosen = Path(scratch, "vendor")
        for folder, (package, *files) in LIBRARIES.items():
            (chosen / folder).mkdir(parents=True)
            for file in ("LICENSE", *files):
                shutil.copy(Path(scratch, "node_modules", package, file), chosen / folder)
        shutil.copy(web / LOCK, chosen)
        shutil.copytree(chosen, vendor)
