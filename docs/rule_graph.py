"""Draw the workflow's rules: `./run python docs/rule_graph.py`. It needs Graphviz's `dot`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
IMAGE_PATH = ROOT / "docs/images/rule_graph.png"
STYLE = """
    graph [rankdir=LR, dpi=130, nodesep=0.2, ranksep=0.35, pad=0.1]
    node [shape=box, style="rounded,filled", fillcolor="#E8F1F8", color="#0072B2", height=0.35]
    node [fontname="DejaVu Sans", fontsize=11]
    edge [color="#777777", arrowsize=0.7]
"""


def list_rule_edges() -> list[tuple[str, str]]:
    """Return the (upstream, downstream) pairs of rules in the default run."""
    command = [sys.executable, "-m", "snakemake", "--rulegraph"]
    graph = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    names = dict(re.findall(r'(\d+)\[label = "(\w+)"', graph))
    edges = re.findall(r"(\d+) -> (\d+)", graph)
    return sorted({(names[upstream], names[downstream]) for upstream, downstream in edges})


def format_dot_graph(edges: list[tuple[str, str]]) -> str:
    """Return the graph in DOT, without the edges to `all` that a longer path implies."""
    intermediate_rules = {upstream for upstream, downstream in edges if downstream != "all"}
    edge_lines = [
        f"{upstream} -> {downstream}"
        for upstream, downstream in edges
        if downstream != "all" or upstream not in intermediate_rules
    ]
    return "\n".join(["digraph {", STYLE, *edge_lines, "}"])


if __name__ == "__main__":
    if not shutil.which("dot"):
        sys.exit("Install Graphviz first.")
    source = format_dot_graph(list_rule_edges())
    subprocess.run(["dot", "-Tpng", "-o", IMAGE_PATH], input=source, text=True, check=True)
