"""The names of the standards, which the command line needs before numpy is loaded."""

from typing import Literal

StandardName = Literal["cn-2026", "cn-2012", "us-epa", "eu"]
