"""The flags that say how a table's numbers and dates are written."""

from typing import Annotated

import typer

DecimalFlag = Annotated[
    str | None,
    typer.Option(metavar=".|,", help="The decimal mark, for cells such as 1,234 and 1.234."),
]
DatesFlag = Annotated[
    str | None,
    typer.Option(metavar="dmy|mdy", help="Day or month first, for cells such as 1/2/2024."),
]
