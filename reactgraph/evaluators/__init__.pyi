from .grounding import grounded as grounded
from .judge import Judge as Judge
from .python_tests import PythonTests as PythonTests
from .sql_runs import SqlRuns as SqlRuns
