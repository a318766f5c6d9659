"""An ament_python package that pip installs too, without ROS."""

from glob import glob

from setuptools import find_packages, setup

PACKAGE = "riem_planner"
CELLS = ("palletising.yaml", "machine_tending.yaml", "dispensing.yaml", "dispensing.csv")

setup(
    name=PACKAGE,
    version="0.1.0",
    description="Optimal motions for robot arms, from the Riemannian geometry of their dynamics",
    python_requires=">=3.11",
    packages=find_packages(include=[PACKAGE, f"{PACKAGE}.*"]),
    package_data={"": ["*.html", "*.xml", "py.typed"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        (f"share/{PACKAGE}/examples", [f"examples/{name}" for name in CELLS]),
        *(
            (f"share/{PACKAGE}/{name}", glob(f"{name}/*.*"))
            for name in ("config", "launch", "urdf")
        ),
    ],
    # ROS and Gazebo are left out: whoever has them uses their own.
    install_requires=[
        "beautifulsoup4>=4.10",
        "click>=8",
        "defusedxml",
        "jinja2",
        "lxml",
        "matplotlib",
        "mcap>=1.2",
        "networkx",
        "numba>=0.59",
        "numpy>=1.26",
        "pin>=3",
        "pycollada",
        "pydantic>=2.12",
        "pypcd4>=1.3",
        "pyyaml",
        "rosbags>=0.11",
        "ruamel.yaml>=0.17",
        "scipy>=1.11",
        "tqdm",
        "trimesh>=4.6",
        "typing-extensions",
        "viser>=1.1.1,<1.2",  # pages/scenery/player.html speaks this release's messages
        "xacro",
        "zstandard",
    ],
    extras_require={"dask": ["distributed"]},
    entry_points={
        "console_scripts": [
            "riem-planner = riem_planner.cli.main:main",
            "planner_node = riem_planner.ros.planner_node:main",
            "controller_node = riem_planner.ros.controller_node:main",
            "simulator_node = riem_planner.ros.simulator_node:main",
        ]
    },
)
