"""The costs of a graphmart's steps and queries, and the Markdown that shows them."""

from dataclasses import dataclass

from benchmarks import markdown

MOST_SLOWDOWN = 2


@dataclass(frozen=True)
class StepCost:
    layer: str
    kind: str
    triples: int
    hidden: int
    seconds: float


@dataclass(frozen=True)
class BlendTimes:
    """Medians in seconds. A query that needs the derived layers has no time on the edition."""

    name: str
    graphmart: float
    edition: float | None


def render(source: str, steps: list[StepCost], queries: list[BlendTimes]) -> str:
    return "\n\n".join(
        [
            f"The steps of a graphmart of two editions of {source}:",
            markdown.table(["Layer", "Step", "Triples", "Hidden", "Time"], map(_step_row, steps)),
            "Warm queries on it, all columnar, as medians in milliseconds:",
            markdown.table(["Query", "Graphmart", "Edition", "Ratio", "Target"], map(_query_row, queries)),
        ]
    )


def _step_row(step: StepCost) -> list[str]:
    return [step.layer, step.kind, f"{step.triples:,}", f"{step.hidden:,}", f"{step.seconds:.2f} s"]


def _query_row(query: BlendTimes) -> list[str]:
    against = ["", "", ""]
    if query.edition is not None:
        ratio = query.graphmart / query.edition
        verdict = markdown.verdict(f"within {MOST_SLOWDOWN}x", ratio <= MOST_SLOWDOWN)
        against = [markdown.milliseconds(query.edition), f"{ratio:.2f}x", verdict]
    return [query.name, markdown.milliseconds(query.graphmart), *against]
