"""Exact arithmetic, written as people and models type it."""

from langchain_core.tools import ArgsSchema, ToolException
from pydantic import BaseModel, ConfigDict

from reactgraph.tools.base import ReadOnlyTool
from reactgraph.tools.calculator.arithmetic import calculate


class _Arguments(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    expression: str


class Calculator(ReadOnlyTool):
    """Works out an expression in exact fractions. The text is parsed, never run as code."""

    shape = "aid"

    name: str = "calculator"
    description: str = "Work out an arithmetic expression, such as (12.5 + 3) * 4."
    args_schema: ArgsSchema | None = _Arguments

    def _run(self, expression: str) -> str:
        try:
            return calculate(str(expression))
        except ZeroDivisionError:
            raise ToolException("Division by zero. Check the numbers.") from None
        except ValueError as error:
            raise ToolException(str(error)) from None
