"""The steps from a node's capacity to its allocatable, laid out as a subtraction."""

from webhook.capacity.allocatable import AllocatableCalculation
from webhook.reports.amounts import exact
from webhook.reports.tables import Column, bold, table
from webhook.text import printable


def render(report: AllocatableCalculation, width: int) -> list[str]:
    resources = list(report.capacity)
    lines = {"  capacity": report.capacity}
    lines |= {f"- {name}": amounts for name, amounts in report.deductions.items()}
    rows = [[name, *(exact(r, each.get(r, 0)) for r in resources)] for name, each in lines.items()]
    result = ["= allocatable", *(exact(r, report.allocatable[r]) for r in resources)]
    columns = [Column(""), *(Column(printable(r), right=True) for r in resources)]
    return table(columns, [*rows, list(map(bold, result))], width)
