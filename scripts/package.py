"""Pack the plugin as a ZIP, or install it in a QGIS profile. Needs no QGIS."""

from __future__ import annotations

import argparse
import configparser
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHIPPED = (
    *("__init__.py", "__init__.pyi", "py.typed", "metadata.txt", "LICENSE", "README.md"),
    *("algorithms/**/*.py", "rbnc_plugin/**/*.py", "resources/**/*.*", "docs/**/*.*"),
)


def write_zip(folder: Path) -> Path:
    metadata = configparser.ConfigParser()
    metadata.read(ROOT / "metadata.txt", encoding="utf-8")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"rbnc-{metadata['general']['version']}.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for pattern in SHIPPED:
            for file in sorted(ROOT.glob(pattern)):
                archive.write(file, Path("rbnc", file.relative_to(ROOT)))
    return path


def active_profile() -> Path:
    """The profile that QGIS opens, in the newest version that has been started."""
    home = Path.home()
    data = {
        "win32": home / "AppData/Roaming",
        "darwin": home / "Library/Application Support",
    }.get(sys.platform, Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share"))
    version = max(data.glob("QGIS/QGIS[34]"), default=data / "QGIS/QGIS3")
    profiles = Path(os.environ.get("QGIS_CUSTOM_CONFIG_PATH") or version, "profiles")
    settings = configparser.ConfigParser(interpolation=None)
    settings.read(profiles / "profiles.ini", encoding="utf-8")
    # From 3.32 on, QGIS opens the profile that was closed last, unless told to open the default.
    last = _qt_text(settings.get("core", "lastProfile", fallback=""))
    always_default = settings.get("core", "selectionPolicy", fallback="0") == "1"
    if last and not always_default and (profiles / last).is_dir():
        return profiles / last
    return profiles / _qt_text(settings.get("core", "defaultProfile", fallback="default"))


def _qt_text(value: str) -> str:
    """Qt 5 writes a letter beyond ASCII as \\x and its code, and quotes text with a comma."""
    return re.sub(r"\\x([0-9a-f]+)", lambda code: chr(int(code[1], 16)), value.strip('"'))


def install(archive: Path, profile: Path) -> Path:
    plugin = profile / "python/plugins/rbnc"
    if plugin.is_symlink() or (plugin / ".git").exists() or plugin.resolve() == ROOT:
        sys.exit(
            f"{plugin} is a link or a checkout, and is left as it is. QGIS runs it from there."
        )
    if plugin.exists():
        shutil.rmtree(plugin)
    shutil.unpack_archive(archive, plugin.parent)
    return plugin


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["zip", "install"])
    parser.add_argument(
        "--profile", type=Path, help="a profile's folder, if not the one that QGIS opens"
    )
    arguments = parser.parse_args()
    archive = write_zip(ROOT / "dist")
    print(f"Wrote {archive}")
    if arguments.action == "install":
        print(f"Installed {install(archive, arguments.profile or active_profile())}")
        print(
            "Restart QGIS and tick RBNC Georeferencer under Plugins > Manage and Install Plugins."
        )


if __name__ == "__main__":
    main()
