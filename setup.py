"""Installs the four top-level folders as subpackages of `worldstep`."""

from setuptools import find_packages, setup

LAYERS = ("data", "models", "components", "pipeline")

setup(
    packages=["worldstep"]
    + [f"worldstep.{layer}" for layer in LAYERS]
    + [f"worldstep.{layer}.{name}" for layer in LAYERS for name in find_packages(layer)],
    package_dir={"worldstep": "src/worldstep"} | {f"worldstep.{layer}": layer for layer in LAYERS},
    package_data={
        "worldstep": ["py.typed"],
        "worldstep.components.llm": ["templates/*"],
        "worldstep.components.report": ["*.html", "*.js"],
        "worldstep.components.server": ["static/*"],
        "worldstep.models": ["weights/*/*", "weights/*/*/*"],
        "worldstep.pipeline": ["presets/*.toml"],
    },
    include_package_data=False,
)
